"""A fused function on the CPU beside the same in NumPy. Each allocates its result."""

import time

import numpy as np

import pumice as pm
from benchmarks import costs

ITEMS, ROUNDS = 1 << 24, 15


def five_operations(a, b, c):
    return (a * b + c) * a - b / c


def fused():
    cpu, ours = pm.device("cpu"), pm.fuse(five_operations)
    hosts = list(1 + np.random.default_rng(0).random((3, ITEMS), np.float32))
    arrays = [pm.asarray(x, device=cpu) for x in hosts]
    np.testing.assert_allclose(ours(*arrays).numpy(), five_operations(*hosts), rtol=1e-5)

    def timer(function, arguments):
        def seconds():
            start = time.perf_counter()
            function(*arguments)
            cpu.synchronize()
            return time.perf_counter() - start

        return seconds

    contenders = {"Pumice": timer(ours, arrays)}, {"NumPy": timer(five_operations, hosts)}
    return costs.compare("five operations", "ms", ROUNDS, *contenders, {"Pumice": 1 / 3})
