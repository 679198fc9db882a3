"""The sizes and the data of the twenty kernels in `wide_kernels.py`."""

import numpy as np

from benchmarks.plain import wide_kernels as kernels
from benchmarks.plain.case import Case, Problem, sizes
from benchmarks.plain.data import integers, normal, output, pixels, row_starts, uniform


def batches(count, m, n, k):
    return Problem((count, m, n), [output(count, m, n), normal(count, m, k), normal(count, k, n)])


def triangle(m, n):
    a, b = normal(m, m, dtype=np.float64), normal(m, n, dtype=np.float64)
    return Problem((m, n), [output(m, n, dtype=np.float64), a, b])


def channels(outputs, inputs, h, w):
    arrays = [normal(inputs, h + 2, w + 2), normal(outputs, inputs, 3, 3), normal(outputs)]
    return Problem((outputs, h, w), [output(outputs, h, w), *arrays])


def windows(count, h, w, window, stride):
    image = normal(count, (h - 1) * stride + window, (w - 1) * stride + window)
    return Problem((count, h, w), [output(count, h, w), image, window, stride])


def graph(nodes, mean_degree):
    """Most nodes have few edges and some have many, from anywhere in the graph."""
    degrees = np.random.default_rng(0).geometric(1 / mean_degree, nodes)
    edges = row_starts(degrees), integers(int(degrees.sum()), below=nodes)
    ranks = uniform(nodes, high=2 / nodes), uniform(nodes, low=1.0, high=2.0 * mean_degree)
    return Problem((nodes,), [output(nodes), *edges, *ranks, 0.85])


def bases(*shape):
    """Strings of four letters, as DNA is."""
    return integers(*shape, below=4, dtype=np.uint8)


CASES = [
    Case(
        kernels.batched_matmul,
        batches,
        tiny=(2, 3, 9, 5),
        gpu=sizes((32, 100, 100, 128), (64, 512, 512, 512), (500_009, 4, 4, 4)),
        cpu=sizes((16, 30, 30, 32), (32, 128, 128, 128), (100_003, 4, 4, 4)),
    ),
    Case(
        kernels.gram,
        lambda m, n: Problem((n, n), [output(n, n), normal(m, n)]),
        tiny=(7, 9),
        gpu=sizes((1000, 150), (8192, 2001), (100_003, 24)),
        cpu=sizes((200, 50), (500, 401), (50_021, 24)),
    ),
    Case(
        kernels.min_plus,
        lambda m, n, k: Problem((m, n), [output(m, n), uniform(m, k), uniform(k, n)]),
        tiny=(5, 9, 7),
        gpu=sizes((300, 300, 300), (2500, 2500, 2500), (5001, 5001, 4)),
        cpu=sizes((75, 75, 75), (400, 400, 400), (2001, 2001, 4)),
    ),
    Case(
        kernels.matmul_add,
        lambda m, n, k: Problem((m, n), [normal(m, n, is_output=True), normal(m, k), normal(k, n)]),
        tiny=(5, 9, 7),
        gpu=sizes((250, 300, 350), (2048, 2048, 2048), (48, 48, 50_021)),
        cpu=sizes((60, 70, 80), (384, 384, 384), (48, 48, 10_007)),
    ),
    Case(
        kernels.triangular,
        triangle,
        tiny=(7, 9),
        gpu=sizes((400, 300), (3000, 3000), (5001, 8)),
        cpu=sizes((100, 90), (500, 500), (2001, 8)),
    ),
    Case(
        kernels.fir,
        lambda n, taps: Problem((n,), [output(n), normal(n + taps - 1), normal(taps), n]),
        tiny=(37, 5),
        gpu=sizes((960_000, 63), (1 << 24, 255), (30_000_001, 3)),
        cpu=sizes((8000, 63), (1 << 18, 255), (5_000_011, 3)),
    ),
    Case(
        kernels.padded_convolve,
        lambda h, w, side: Problem((h, w), [output(h, w), normal(h, w), normal(side, side)]),
        tiny=(5, 9, 3),
        gpu=sizes((720, 1280, 5), (4320, 7680, 9), (100, 120, 63)),
        cpu=sizes((100, 150, 5), (720, 1280, 7), (100, 120, 63)),
    ),
    Case(
        kernels.conv_layer,
        channels,
        tiny=(3, 2, 2, 9),
        gpu=sizes((32, 32, 56, 56), (128, 128, 254, 254), (512, 512, 7, 7)),
        cpu=sizes((16, 8, 20, 20), (32, 32, 94, 94), (256, 256, 7, 7)),
    ),
    Case(
        kernels.cumulative_sum,
        lambda m, n: Problem((m,), [output(m, n, dtype=np.int32), integers(m, n, below=100)]),
        tiny=(19, 13),
        gpu=sizes((1000, 200), (32768, 2000), (64, 50_021)),
        cpu=sizes((1000, 200), (8192, 2000), (64, 100_003)),
    ),
    Case(
        kernels.moving_average,
        lambda m, n: Problem((m,), [output(m * n), normal(m * n), 0.1, m, n]),
        tiny=(19, 13),
        gpu=sizes((2000, 150), (50_000, 1024), (3_000_017, 8)),
        cpu=sizes((500, 250), (10_000, 1024), (1_000_003, 8)),
    ),
    Case(
        kernels.queue_lengths,
        lambda m, n: Problem((m,), [output(m, n), normal(m, n)]),
        tiny=(19, 13),
        gpu=sizes((1500, 120), (20_000, 3001), (200, 20_011)),
        cpu=sizes((500, 120), (3000, 3001), (50, 100_003)),
    ),
    Case(
        kernels.layer_norm,
        lambda m, n: Problem((m,), [output(m, n), normal(m, n), normal(n), normal(n)]),
        tiny=(19, 7),
        gpu=sizes((1024, 96), (65536, 768), (32, 30_011)),
        cpu=sizes((512, 128), (8192, 768), (32, 100_003)),
    ),
    Case(
        kernels.argmax,
        lambda m, n: Problem((m,), [output(m, dtype=np.int32), normal(m * n), m, n]),
        tiny=(19, 13),
        gpu=sizes((2000, 365), (100_000, 1000), (32, 50_257)),
        cpu=sizes((500, 365), (16384, 1000), (32, 50_257)),
    ),
    Case(
        kernels.max_pool,
        windows,
        tiny=(2, 3, 9, 3, 2),
        gpu=sizes((512, 55, 55, 3, 2), (2048, 111, 111, 3, 2), (200_003, 3, 3, 4, 4)),
        cpu=sizes((32, 27, 27, 3, 2), (256, 111, 111, 3, 2), (50_021, 3, 3, 4, 4)),
    ),
    # The first `m` bodies are pulled by all `n`.
    Case(
        kernels.nbody,
        lambda m, n: Problem((m,), [output(m, 3), normal(n, 3), uniform(n)]),
        tiny=(11, 13),
        gpu=sizes((500, 500), (50_000, 50_000), (100, 100_003)),
        cpu=sizes((300, 300), (4096, 4096), (100, 100_003)),
    ),
    Case(
        kernels.pagerank,
        graph,
        tiny=(37, 4),
        gpu=sizes((200_000, 8), (4_000_037, 16), (10_007, 500)),
        cpu=sizes((10_000, 8), (500_009, 16), (10_007, 500)),
    ),
    Case(
        kernels.find_pattern,
        lambda m, n, length: Problem((m,), [output(m, dtype=np.int32), bases(m, n), bases(length)]),
        tiny=(19, 13, 2),
        gpu=sizes((2000, 150, 4), (100_000, 2000, 6), (64, 50_021, 8)),
        cpu=sizes((500, 150, 4), (5000, 2000, 6), (64, 50_021, 8)),
    ),
    Case(
        kernels.hamming,
        lambda m, n, d: Problem((m, n), [output(m, n, dtype=np.int32), bases(m, d), bases(n, d)]),
        tiny=(5, 9, 7),
        gpu=sizes((700, 500, 32), (4096, 4096, 150), (16, 1_000_003, 20)),
        cpu=sizes((150, 100, 32), (1024, 1024, 150), (16, 100_003, 20)),
    ),
    Case(
        kernels.sobel,
        lambda h, w: Problem((w, h), [output(h, w), uniform(h, w)]),
        tiny=(7, 11),
        gpu=sizes((1440, 2560), (8000, 8000), (300_007, 30)),
        cpu=sizes((240, 320), (3000, 4000), (100_003, 30)),
        is_x_first=True,
    ),
    Case(
        kernels.box_blur,
        lambda h, w, radius: Problem(
            (h, w), [output(h, w, 3, dtype=np.uint8), pixels(h, w, 3), radius]
        ),
        tiny=(4, 9, 1),
        gpu=sizes((480, 640, 2), (4000, 6000, 4), (90, 120, 40)),
        cpu=sizes((100, 150, 1), (480, 640, 3), (60, 80, 25)),
    ),
]
