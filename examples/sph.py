"""A dam break by smoothed-particle hydrodynamics (SPH), with neighbours from a hash grid.

    python examples/sph.py [-o sph.jpg] [--side 32]

It needs Pillow: `pip install '.[examples]'`.
"""

import argparse
import math

import numpy as np

import pumice as pm
from pumice.spatial import HashGrid

SPACING, RADIUS = 0.02, 0.04  # in metres: between particles, and as far as each one acts
DENSITY, SOUND_SPEED, VISCOSITY, GRAVITY = 1000.0, 20.0, 0.1, 9.8
SECONDS = 4e-4

MASS = DENSITY * SPACING**3
POLY6 = MASS * 315 / (64 * math.pi * RADIUS**9)
SPIKY = MASS * 45 / (math.pi * RADIUS**6)
DRAG = VISCOSITY * SOUND_SPEED / DENSITY


@pm.struct
class Particle:
    velocity: pm.vec[pm.float32, 3]
    push: pm.float32
    """Its pressure over the square of its density."""
    position: pm.vec[pm.float32, 3]
    density: pm.float32


@pm.kernel(float=pm.float32)
def weigh(particles, grid):
    i = grid.order[pm.global_id()]  # cell by cell, so that neighbouring threads share neighbours
    total = 0.0
    for _, offset in grid.offsets(particles[i].position, RADIUS):
        room = RADIUS**2 - offset.dot(offset)
        total += room * room * room
    density = POLY6 * total
    particles[i].density = density
    particles[i].push = SOUND_SPEED**2 * max(density - DENSITY, 0) / (density * density)


@pm.kernel(float=pm.float32)
def move(moved, particles, grid, tank):
    own = particles[grid.order[pm.global_id()]]
    acceleration = pm.vec(0.0, -GRAVITY, 0.0)
    for j, offset in grid.offsets(own.position, RADIUS):
        other, squared = particles[j], offset.dot(offset)
        closeness = pm.rsqrt(squared + 1e-12)  # A particle's offset from itself is 0.
        approach = (own.velocity - other.velocity).dot(offset) * closeness
        push, room = own.push + other.push + DRAG * max(approach, 0), RADIUS - squared * closeness
        acceleration -= offset * (SPIKY * push * room * room * closeness)

    # The walls are springs.
    outside = own.position - np.minimum(np.maximum(own.position, 0), pm.vec(tank))
    own.velocity += (acceleration - outside * (SOUND_SPEED / RADIUS) ** 2) * SECONDS
    own.position += own.velocity * SECONDS
    moved[pm.global_id()] = own  # This keeps the particles sorted by cell.


def step(moved, particles, grid, tank):
    """None of this waits for the device."""
    grid.rebuild(particles["position"])
    weigh.over(len(particles))(particles, grid)
    move.over(len(particles))(moved, particles, grid, tank)


def dam(side):
    """A column of `side` cubed particles, and the size of a tank in whose end it stands."""
    places = np.indices((side, 2 * side, side // 2)).reshape(3, -1).T
    particles = np.zeros(len(places), Particle.dtype)
    jitter = np.random.default_rng(0).uniform(-0.05, 0.05, places.shape)
    particles["position"] = (places + jitter) * SPACING
    return particles, (4 * side * SPACING, 4 * side * SPACING, (side // 2 - 1) * SPACING)


def draw(particles, tank, width=1200):
    """Discs from the back to the front, which are whiter where the water is faster."""
    from PIL import Image, ImageDraw

    picture = Image.new("RGB", (width, width), (16, 20, 30))
    particles = particles[np.argsort(particles["position"][:, 2])]
    x, y, z = particles["position"].T / tank[0]
    columns, rows = (0.12 + 0.84 * x - 0.6 * z) * width, (0.89 - 0.84 * y + 0.5 * z) * width
    speed = np.linalg.norm(particles["velocity"], axis=1) / math.sqrt(GRAVITY * tank[1])
    colors = np.array([20, 90, 200]) + np.minimum(speed, 1)[:, None] ** 2 * [235, 165, 55]
    colors *= (0.6 + 0.4 * z / z.max()).clip(0, 1)[:, None]
    pen, size = ImageDraw.Draw(picture), 0.6 * SPACING / tank[0] * width
    for column, row, color in zip(columns, rows, colors.astype(int).tolist(), strict=True):
        pen.ellipse((column - size, row - size, column + size, row + size), tuple(color))
    return np.asarray(picture.reduce(3))


def main(argv=None):
    from PIL import Image

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", default="sph.jpg")
    parser.add_argument("--side", type=int, default=32, help="the cube root of the particles")
    arguments = parser.parse_args(argv)
    start, tank = dam(arguments.side)
    particles, spare = pm.asarray(start), pm.empty(len(start), Particle)
    grid = HashGrid(particles["position"], cell_size=RADIUS)

    pictures, steps = [], round(0.7 * math.sqrt(tank[1] / GRAVITY) / SECONDS)
    for _ in range(3):
        for _ in range(steps):
            step(spare, particles, grid, tank)
            particles, spare = spare, particles
        pictures.append(draw(particles.numpy(), tank))
    Image.fromarray(np.hstack(pictures)).save(arguments.output, quality=85)

    end = particles.numpy()
    assert np.all(end["position"] > -RADIUS) and np.all(end["position"] < np.add(tank, RADIUS))
    assert end["position"][:, 1].mean() < start["position"][:, 1].mean()
    print(f"wrote {arguments.output}, after {3 * steps} steps on {particles.device}")


if __name__ == "__main__":
    main()
