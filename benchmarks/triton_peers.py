"""The peers that are written in Triton."""

import triton
import triton.language as tl


@triton.jit
def add(c, a, b, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = i < n
    tl.store(c + i, tl.load(a + i, inside) + tl.load(b + i, inside), inside)


@triton.jit
def _softmax(out, x, WIDTH: tl.constexpr):
    places = tl.program_id(0) * WIDTH + tl.arange(0, WIDTH)
    row = tl.load(x + places).to(tl.float32)
    weights = tl.exp(row - tl.max(row, 0))
    tl.store(out + places, weights / tl.sum(weights, 0))


def softmax(out, x, warps):
    """One row a program."""
    _softmax[(len(x),)](out, x, x.shape[1], num_warps=warps)
    return out


@triton.jit
def _layer_norm(out, x, weight, bias, WIDTH: tl.constexpr):
    columns = tl.arange(0, WIDTH)
    places = tl.program_id(0) * WIDTH + columns
    row = tl.load(x + places).to(tl.float32)
    centred = row - tl.sum(row, 0) / WIDTH
    scale = tl.rsqrt(tl.sum(centred * centred, 0) / WIDTH + 1e-5)
    tl.store(out + places, centred * scale * tl.load(weight + columns) + tl.load(bias + columns))


def layer_norm(out, x, weight, bias, warps):
    _layer_norm[(len(x),)](out, x, weight, bias, x.shape[1], num_warps=warps)
    return out


# The peers of the tile examples, whose compile times `tile_compiles.py` compares.


@triton.jit
def matmul(c, a, b, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = tl.program_id(0) * BM + tl.arange(0, BM)[:, None]
    columns = tl.program_id(1) * BN + tl.arange(0, BN)[None, :]
    total = _product(a, b, rows, columns, M, N, K, BM, BN, BK)
    tl.store(c + rows * N + columns, total, (rows < M) & (columns < N))


@triton.jit
def _product(a, b, rows, columns, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    total = tl.zeros((BM, BN), tl.float32)
    for k in range(0, K, BK):
        depths = k + tl.arange(0, BK)
        left = tl.load(a + rows * K + depths[None, :], (rows < M) & (depths[None, :] < K), 0.0)
        right = tl.load(
            b + depths[:, None] * N + columns, (depths[:, None] < K) & (columns < N), 0.0
        )
        total = tl.dot(left, right, total)
    return total


@triton.jit
def dense(c, a, b, bias, M, N, K, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    """Each program takes many tiles, and adds a bias and applies GELU to each."""
    down, across = tl.cdiv(M, BM), tl.cdiv(N, BN)
    for number in range(tl.program_id(0), down * across, tl.num_programs(0)):
        group, place = number // (8 * across), number % (8 * across)
        height = min(down - group * 8, 8)
        rows = (group * 8 + place % height) * BM + tl.arange(0, BM)[:, None]
        columns = place // height * BN + tl.arange(0, BN)[None, :]
        x = _product(a, b, rows, columns, M, N, K, BM, BN, BK)
        x += tl.load(bias + columns, columns < N, 0.0)
        x *= tl.sigmoid(2 * 0.7978845608 * (x + 0.044715 * x * x * x))
        tl.store(c + rows * N + columns, x, (rows < M) & (columns < N))


@triton.jit
def attention(out, q, k, v, T, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    """Causal, on arrays of (heads, T, D)."""
    first, features = tl.program_id(0) * BM, tl.program_id(1) * T * D + tl.arange(0, D)[None, :]
    rows = first + tl.arange(0, BM)[:, None]
    queries = tl.load(q + rows * D + features, rows < T, 0.0)
    sums, total = tl.zeros((BM, D), tl.float32), tl.zeros((BM, 1), tl.float32)
    top = tl.full((BM, 1), -1e30, tl.float32)
    for n in range(0, min(T, first + BM), BN):
        keys = n + tl.arange(0, BN)
        places, exists = keys[:, None] * D + features, keys[:, None] < T
        scores = tl.dot(queries, tl.load(k + places, exists, 0.0).T) * (1.44269504 / D**0.5)
        scores = tl.where(keys[None, :] <= rows, scores, -1e30)
        higher = tl.maximum(top, tl.max(scores, 1, keep_dims=True))
        weights, fading = tl.exp2(scores - higher), tl.exp2(top - higher)
        top, total = higher, total * fading + tl.sum(weights, 1, keep_dims=True)
        sums = tl.dot(weights.to(queries.dtype), tl.load(v + places, exists, 0.0), sums * fading)
    tl.store(out + rows * D + features, sums / total, rows < T)
