"""Ten everyday kernels, each of which also has a library call or a copy as its ceiling."""

import math

import numpy as np

import pumice as pm
from benchmarks.plain.case import Case, Problem, sizes
from benchmarks.plain.data import normal, output, pixels


@pm.kernel
def matmul(c, a, b):
    i, j = pm.global_id(0), pm.global_id(1)
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    c[i, j] = total


@pm.kernel
def transpose(out, a):
    i, j = pm.global_id(0), pm.global_id(1)
    out[i, j] = a[j, i]


@pm.kernel
def matvec(y, a, x):
    i = pm.global_id()
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * x[k]
    y[i] = total


@pm.kernel
def softmax(out, a):
    i = pm.global_id()
    top = a[i, 0]
    for k in range(a.shape[1]):
        top = max(top, a[i, k])
    total = 0.0
    for k in range(a.shape[1]):
        total += math.exp(a[i, k] - top)
    for k in range(a.shape[1]):
        out[i, k] = math.exp(a[i, k] - top) / total


@pm.kernel
def distances(out, a, b):
    i, j = pm.global_id(0), pm.global_id(1)
    total = 0.0
    for k in range(a.shape[1]):
        total += (a[i, k] - b[j, k]) ** 2
    out[i, j] = math.sqrt(total)


@pm.kernel
def convolve(out, image, weights):
    y, x = pm.global_id(0), pm.global_id(1)
    total = 0.0
    for v in range(7):
        for u in range(7):
            total += image[y + v, x + u] * weights[v, u]
    out[y, x] = total


@pm.kernel
def column_sums(out, a):
    j = pm.global_id()
    total = 0.0
    for i in range(a.shape[0]):
        total += a[i, j]
    out[j] = total


@pm.kernel
def gray(out, rgb):
    y, x = pm.global_id(0), pm.global_id(1)
    out[y, x] = (77 * int(rgb[y, x, 0]) + 150 * int(rgb[y, x, 1]) + 29 * int(rgb[y, x, 2])) >> 8


@pm.kernel
def laplace(out, u):
    i, j, k = pm.global_id(0) + 1, pm.global_id(1) + 1, pm.global_id(2) + 1
    out[i, j, k] = (
        u[i - 1, j, k]
        + u[i + 1, j, k]
        + u[i, j - 1, k]
        + u[i, j + 1, k]
        + u[i, j, k - 1]
        + u[i, j, k + 1]
        - 6 * u[i, j, k]
    )


@pm.kernel
def nearest(labels, points, centres):
    i = pm.global_id()
    best, least = 0, math.inf
    for c in range(centres.shape[0]):
        total = 0.0
        for k in range(points.shape[1]):
            total += (points[i, k] - centres[c, k]) ** 2
        if total < least:
            best, least = c, total
    labels[i] = best


CASES = [
    Case(
        matmul,
        lambda m, n, k: Problem((m, n), [output(m, n), normal(m, k), normal(k, n)]),
        tiny=(5, 9, 7),
        gpu=sizes((384, 400, 300), (4096, 4096, 4096), (100_003, 16, 256)),
        cpu=sizes((96, 100, 75), (1024, 1024, 1024), (10_007, 16, 256)),
    ),
    Case(
        transpose,
        lambda m, n: Problem((m, n), [output(m, n), normal(n, m)]),
        tiny=(5, 9),
        gpu=sizes((2500, 1999), (8192, 8192), (24, 1_000_003)),
        cpu=sizes((500, 333), (4096, 4096), (24, 200_003)),
    ),
    Case(
        matvec,
        lambda m, n: Problem((m,), [output(m), normal(m, n), normal(n)]),
        tiny=(19, 13),
        gpu=sizes((1000, 333), (8192, 8192), (100, 100_003)),
        cpu=sizes((500, 333), (4096, 4096), (100, 100_003)),
    ),
    Case(
        softmax,
        lambda m, n: Problem((m,), [output(m, n), normal(m, n)]),
        tiny=(19, 7),
        gpu=sizes((1000, 100), (65536, 1024), (2_000_003, 10)),
        cpu=sizes((300, 100), (4096, 1024), (300_007, 10)),
    ),
    Case(
        distances,
        lambda m, n, d: Problem((m, n), [output(m, n), normal(m, d), normal(n, d)]),
        tiny=(5, 9, 7),
        gpu=sizes((500, 300, 50), (8192, 8192, 64), (4001, 5003, 3)),
        cpu=sizes((100, 90, 50), (1024, 1024, 64), (2001, 2503, 3)),
    ),
    Case(
        convolve,
        lambda h, w: Problem((h, w), [output(h, w), normal(h + 6, w + 6), normal(7, 7)]),
        tiny=(3, 9),
        gpu=sizes((720, 1280), (8192, 8192), (400_009, 20)),
        cpu=sizes((100, 150), (1024, 1024), (40_009, 20)),
    ),
    Case(
        column_sums,
        lambda m, n: Problem((n,), [output(n), normal(m, n)]),
        tiny=(13, 19),
        gpu=sizes((500, 1000), (65536, 1024), (100_003, 24)),
        cpu=sizes((300, 500), (8192, 1024), (100_003, 24)),
    ),
    Case(
        gray,
        lambda h, w: Problem((h, w), [output(h, w, dtype=np.uint8), pixels(h, w, 3)]),
        tiny=(5, 19),
        gpu=sizes((2160, 3840), (8192, 8192), (40, 500_009)),
        cpu=sizes((480, 640), (4096, 4096), (40, 100_003)),
    ),
    Case(
        laplace,
        lambda d, h, w: Problem((d - 2, h - 2, w - 2), [output(d, h, w), normal(d, h, w)]),
        tiny=(4, 5, 11),
        gpu=sizes((170, 160, 150), (512, 512, 512), (2001, 1001, 10)),
        cpu=sizes((50, 60, 70), (256, 256, 256), (1001, 501, 10)),
    ),
    Case(
        nearest,
        lambda n, m, d: Problem((n,), [output(n, dtype=np.int32), normal(n, d), normal(m, d)]),
        tiny=(19, 5, 3),
        gpu=sizes((20_000, 10, 16), (1 << 20, 256, 32), (500, 2000, 33)),
        cpu=sizes((2000, 10, 16), (8192, 256, 32), (100, 10_007, 33)),
        outliers=0.005,
    ),
]
