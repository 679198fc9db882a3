"""The kernels that the C programs here call."""

import numpy as np

import pumice as pm
from pumice import tile

SQUARES = pm.constant(np.arange(3000, dtype=np.int32) ** 2)


@pm.struct
class Inner:
    flag: pm.bool
    half: pm.float16


@pm.struct
class Mixed:
    tag: pm.uint8
    wide: pm.int64
    inner: Inner
    grid: pm.mat[pm.int16, 2, 3]
    z: pm.complex64


@pm.export(over="y")
def saxpy(y: pm.Array[pm.float32], x: pm.In[pm.float32], a: pm.float32):
    i = pm.global_id()
    y[i] += a * x[i]


@pm.export(over=1)
def carry(to: pm.Array[pm.int32], origin: pm.In[pm.int32]):
    """Its result depends on how the two overlap."""
    for i in range(origin.size):
        to[i] = origin[i] + 1


@pm.export
def stamp(items: pm.Array[Mixed], given: Mixed, small: pm.int8, half: pm.float16, big: pm.uint64):
    i = pm.global_id()
    items[i] = given
    items[i].tag = small
    items[i].wide = pm.int64(big >> 1)
    items[i].inner.half += half
    items[i].grid[1, 2] = i


def checked(value):
    assert value >= 0, f"{value} is negative"  # the assert
    return value


@pm.export(over="out")
def look_up(out: pm.Array[pm.int32], keys: pm.In[pm.int32]):
    i = pm.global_id()
    out[i] = SQUARES[checked(keys[i])]  # the look-up


@pm.export(ndim={"x": 2}, grid=lambda x: x.shape[0], block=64, shared_bytes=lambda words: 4 * words)
def row_sums(sums: pm.Array[pm.int32], x: pm.In[pm.int32], words: pm.int32):
    parts, own = pm.dynamic_shared(pm.int32), pm.int32(0)
    for column in range(pm.thread_idx.x, x.shape[1], 64):
        own += x[pm.block_idx.x, column]
    parts[pm.thread_idx.x] = own
    pm.barrier()
    total = pm.warp.sum(parts[63 - pm.thread_idx.x])
    if pm.warp.lane() == 0:
        pm.atomic.add(sums, pm.block_idx.x, total)


@pm.export(ndim=2, tiles=lambda out: (-(-out.shape[1] // 16), -(-out.shape[0] // 16)))
def transpose(out: pm.Array[pm.int32], x: pm.In[pm.int32]):
    row, column = 16 * pm.block_idx.x, 16 * pm.block_idx.y
    tile.store(out, (column, row), tile.load(x, (row, column), (16, 16)).T)


@pm.export(over=1)
def report(n: int, x: pm.float32, h: pm.float16):
    print("n is", n, n > 1, x, h, pm.uint8(n), x * 1j, sep=", ")
    print(f"{x:.2f} {x!r} {x:+12.3e} {n:06d} {n:*^9x} {(n, h)}", end="|\n")
    print('quotes " \\ 100% {braces} ??/ größe')


@pm.export(over=lambda count: count)
def flood(count: int):
    print(*(pm.global_id(),) * 31)
