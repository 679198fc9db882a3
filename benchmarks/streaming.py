"""Long runs of work with no waits written: a pipeline, and a million temporary arrays."""

import time
from functools import partial

import cupy
import numpy as np

import pumice as pm
from benchmarks.costs import compare, resident_bytes, row, verdict
from examples.add import add
from examples.pipeline import ECCENTRICITY, solve_in_chunks

MIB = 1 << 20


def pipeline(items=1 << 26, chunks=16):
    """With 256 steps the kernel takes about as long as a transfer, and with one next to nothing."""
    device, means = pm.device(), np.random.default_rng(0).random(1 << 16, np.float32) * 6
    source, result = pm.pinned(items, pm.float32), pm.pinned(items, pm.float32)
    shifts = np.arange(0, items, means.size) // means.size
    # Each row is rotated by its number, so that no chunk is like another.
    rotations = np.lib.stride_tricks.sliding_window_view
    source.numpy().reshape(-1, means.size)[...] = rotations(np.tile(means, 2), means.size)[shifts]
    streams = [device.stream() for _ in range(3)]

    def trial(chunk, streams, steps):
        start = time.perf_counter()
        solve_in_chunks(result, source, chunk, streams, steps)
        streams[-1].synchronize()
        return time.perf_counter() - start

    for steps in (256, 1):
        solved = means.astype(np.float64)
        for _ in range(steps):
            solved = means + ECCENTRICITY * np.sin(solved)
        expected = rotations(np.tile(solved.astype(np.float32), 2), means.size)[shifts].ravel()
        ours = {"three streams": partial(trial, items // chunks, streams, steps)}
        peers = {
            "one stream, in chunks": partial(trial, items // chunks, streams[:1] * 3, steps),
            "one stream, whole": partial(trial, items, streams[:1] * 3, steps),
        }
        for name, run in (ours | peers).items():
            result[...] = np.nan
            run()
            assert np.abs(result.numpy() - expected).max() < 1e-4, f"{name} gave a wrong result"
        limits = {"three streams": 1 / 1.5}
        yield from compare(f"pipeline, steps={steps}", "ms", 11, ours, peers, limits)


def _memory():
    """In MiB: what the process has resident, and what the driver says is taken on the GPU."""
    free, total = cupy.cuda.runtime.memGetInfo()
    return np.array([resident_bytes(), total - free]) / MIB


def temporaries(launches=1_000_000, n=1024):
    """Each launch makes an array and drops another. Growth is from after the first twentieth."""
    ones, total, launch = pm.full(n, 1, pm.float32), pm.zeros(n, pm.float32), add.over(n)
    samples, start = [], time.perf_counter()
    for _ in range(20):
        for _ in range(launches // 20):
            previous, total = total, pm.empty(n, pm.float32)
            launch(total, previous, ones)
        samples.append(_memory())
    seconds = time.perf_counter() - start
    np.testing.assert_array_equal(total.numpy(), launches)
    yield row("temporaries", "allocation and launch", 1e6 * seconds / launches, "µs")
    for place, growth in zip(("host", "device"), np.max(samples, 0) - samples[0], strict=True):
        judged = verdict(growth, 1, " MiB")
        yield row("temporaries", f"growth on the {place}", growth, "MiB", verdict=judged)
