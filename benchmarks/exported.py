"""Kernels of the examples, with the types and the launches that a build needs."""

import pumice as pm
from examples import add, histogram, nbody, reduction, stencil

BLOCKS, THREADS = 1024, 256
Out, In = pm.Array[pm.float32], pm.In[pm.float32]


@pm.export(over="c")
def added(c: Out, a: In, b: In):
    add.add.__wrapped__(c, a, b)


@pm.export(over="out", ndim=2)
def diffused(out: Out, u: In):
    stencil.diffuse.__wrapped__(out, u)


@pm.export(grid=BLOCKS, block=THREADS, shared_bytes=4 * THREADS)
def summed(total: Out, x: In):
    reduction.block_sum.__wrapped__(total, x)


@pm.export(over="x")
def counted(counts: pm.Array[pm.int32], x: In):
    histogram.histogram.__wrapped__(counts, x)


@pm.export(over="bodies", ndim={"out": 2})
def attracted(out: Out, bodies: pm.In[nbody.Body]):
    nbody.gravity.__wrapped__(out, bodies)
