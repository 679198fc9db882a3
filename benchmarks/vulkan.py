"""The same kernels through Vulkan and through CUDA, on one GPU."""

import time

import numpy as np

import pumice as pm
from benchmarks import costs
from examples.add import add
from examples.histogram import histogram
from examples.nbody import Body, gravity
from examples.softmax import softmax

ITEMS, ROUNDS, LAUNCHES = 1 << 28, 9, 50


def _random(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def _race(case, least, launch, *hosts, tolerance=1e-5):
    """`launch` leaves its result in the first array. `least` is the speed wanted."""
    results, timers = {}, {}
    for name in ("vulkan", "cuda"):
        device = pm.device(name)
        arrays = [pm.asarray(x, device=device) for x in hosts]
        launch(*arrays)
        results[name] = arrays[0].numpy().astype(np.float32)

        def seconds(device=device, arrays=arrays):
            launch(*arrays)  # The GPU takes a while to turn from one API's work to the other's.
            device.synchronize()
            start = time.perf_counter()
            for _ in range(LAUNCHES):
                launch(*arrays)
            device.synchronize()
            return (time.perf_counter() - start) / LAUNCHES

        timers[name] = seconds
    if not abs(results["vulkan"] - results["cuda"]).max() <= tolerance * abs(results["cuda"]).max():
        raise AssertionError(f"Vulkan and CUDA differ on {case}")
    ours, peers = {"Pumice on Vulkan": timers["vulkan"]}, {"Pumice on CUDA": timers["cuda"]}
    return costs.compare(case, "ms", ROUNDS, ours, peers, dict.fromkeys(ours, 1 / least))


def add_case():
    x = _random(ITEMS)
    return _race("add", 0.95, add.over(ITEMS), np.zeros_like(x), x, x)


def softmax_case(rows=65536, width=4096):
    def launch(out, x):
        softmax[rows, 128](out, x, width)

    x = (8 * _random(rows, width)).astype(pm.bfloat16)
    return _race("row softmax", 0.85, launch, np.zeros_like(x), x, tolerance=2**-7)


def histogram_case():
    return _race("histogram", 0.85, histogram.over(ITEMS), np.zeros(256, np.int32), _random(ITEMS))


def nbody_case(n=1 << 16):
    out, bodies = np.zeros((n, 3), np.float32), _random(n, 4).view(Body.dtype)[:, 0]
    return _race("n-body", 0.85, gravity.over(n), out, bodies, tolerance=1e-3)
