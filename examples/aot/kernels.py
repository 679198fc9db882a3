"""Kernels for C programs. Nothing here, or in those programs, names a target.

pumice build kernels.py --profile cpu -o out      # or cuda, or vulkan
cmake -B build && cmake --build build
build/main && build/nbody
"""

import pumice as pm

SOFTENING = 1e-2


@pm.struct
class Body:
    position: pm.vec[pm.float32, 3]
    mass: pm.float32


@pm.struct
class Motion:
    velocity: pm.vec[pm.float32, 3]


@pm.export
def double_masses(bodies: pm.Array[Body]):
    """Doubles the mass of each body."""
    bodies[pm.global_id()].mass *= 2


@pm.export(over="motions")
def accelerate(motions: pm.Array[Motion], bodies: pm.In[Body], dt: pm.float32):
    """Adds to each velocity what the gravity of all the bodies gives it in the time `dt`."""
    i = pm.global_id()
    here = bodies[i].position
    total = pm.vec(0.0, 0.0, 0.0)
    for other in bodies:
        apart = other.position - here
        closeness = pm.rsqrt(SOFTENING + pm.dot(apart, apart))
        total += apart * (other.mass * closeness * closeness * closeness)
    motions[i].velocity += total * dt


@pm.export(over="bodies")
def drift(bodies: pm.Array[Body], motions: pm.In[Motion], dt: pm.float32):
    """Moves each body at its velocity for the time `dt`."""
    i = pm.global_id()
    bodies[i].position += motions[i].velocity * dt
