"""Matrix products on tiles: a plain one, one with a bias and an activation, and one of fp8."""

import math

import numpy as np

import pumice as pm
from pumice import tile

GROUP = 8  # So many rows of tiles are worked on together, so that their operands stay in the cache.


@pm.kernel
def matmul(c, a, b, BM: pm.Const[int], BN: pm.Const[int], BK: pm.Const[int]):
    m, n = pm.block_idx.x * BM, pm.block_idx.y * BN
    acc = tile.zeros((BM, BN), pm.float32)
    for k in range(0, a.shape[1], BK):
        acc += tile.dot(tile.load(a, (m, k), (BM, BK)), tile.load(b, (k, n), (BK, BN)))
    tile.store(c, (m, n), acc)


@pm.kernel(fastmath=True)
def dense(c, a, b, bias, activation, BM: pm.Const[int], BN: pm.Const[int], BK: pm.Const[int]):
    """Each block takes many tiles, so the loads for one overlap the store of the one before."""
    rows, columns = -(-c.shape[0] // BM), -(-c.shape[1] // BN)
    for number in range(pm.block_idx.x, rows * columns, pm.grid_dim.x):
        group, place = divmod(number, GROUP * columns)
        column, row = divmod(place, min(rows - group * GROUP, GROUP))
        m, n = (group * GROUP + row) * BM, column * BN
        acc = tile.zeros((BM, BN), pm.float32)
        for k in range(0, a.shape[1], BK):
            acc += tile.load(a, (m, k), (BM, BK)) @ tile.load(b, (k, n), (BK, BN))
        if bias is not None:
            acc = tile.map(activation, acc + tile.load(bias, n, BN))
        tile.store(c, (m, n), acc)


def gelu(x):
    return 0.5 * x * (1 + math.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))


def main():
    rng, (m, k, n) = np.random.default_rng(0), (150, 208, 72)
    a, b, bias = rng.normal(size=(m, k)), rng.normal(size=(n, k)).T, rng.normal(size=n)
    c, sizes = pm.empty((m, n), pm.float32), (64, 64, 32)

    for dtype in (pm.bfloat16, pm.float8_e4m3fn):
        # The tensor cores take fp8 quickest where both operands are contiguous along the depth.
        x, y = pm.asarray(a.astype(dtype)), pm.asarray(b.T.astype(dtype)).T
        exact = a.astype(dtype).astype(float) @ b.astype(dtype).astype(float)
        matmul.tiles(-(-m // 64), -(-n // 64))(c, x, y, *sizes)
        np.testing.assert_allclose(c.numpy(), exact, atol=0.05)

    dense.tiles(c.device.multiprocessors)(c, x, y, pm.asarray(np.float32(bias)), gelu, *sizes)
    np.testing.assert_allclose(c.numpy(), np.vectorize(gelu)(exact + bias), atol=0.05)
    print(f"multiplied {x.shape} by {y.shape} on {c.device}")


if __name__ == "__main__":
    main()
