"""Pumice on CUDA beside the same loops in CUDA C++, and beside a library call or a copy.

Every contender runs on the default stream, and reads the same tensors.
"""

import time
from functools import cache, partial
from pathlib import Path

import cupy
import numpy as np
import torch

import pumice as pm
from benchmarks import timing

PEER = "CUDA C++"
BATCH_SECONDS = 0.003
LARGEST_BATCH = 100
"""Well within the number of launches that the driver queues without blocking."""
CYCLES_PER_SECOND = 2e9
THREADS = 256

LIBRARY_CALLS = {
    "matmul": ("cuBLAS", torch.matmul),
    "matvec": ("cuBLAS", torch.matmul),
    "softmax": ("torch", lambda a: a.softmax(1)),
    "column_sums": ("torch", lambda a: a.sum(0)),
    "distances": ("torch", torch.cdist),
    "nearest": ("torch", lambda a, b: torch.cdist(a, b).argmin(1)),
}
BOUND_BY_MEMORY = "transpose", "convolve", "gray", "laplace"


def torch_dtype(dtype):
    return getattr(torch, np.dtype(dtype).name)


class TorchSource:
    """Makes seeded tensors on the GPU, with the methods of `data.HostSource`."""

    def __init__(self):
        torch.manual_seed(0)

    def zeros(self, shape, dtype):
        return torch.zeros(shape, dtype=torch_dtype(dtype), device="cuda")

    def normal(self, shape, dtype):
        return torch.randn(shape, dtype=torch_dtype(dtype), device="cuda")

    def uniform(self, shape, dtype):
        return torch.rand(shape, dtype=torch_dtype(dtype), device="cuda")

    def integers(self, low, high, shape, dtype):
        return torch.randint(low, high, shape, dtype=torch_dtype(dtype), device="cuda")

    def arange(self, n):
        return torch.arange(n, dtype=torch.int32, device="cuda")

    def upload(self, array):
        return torch.from_numpy(array).cuda()


@cache
def peers():
    return cupy.RawModule(code=Path(__file__).with_name("peers.cu").read_text())


def grid_and_block(case, problem):
    """Blocks are 256 or 32 x 8 threads, reshaped where a thin launch would leave most idle."""
    extents = (*(problem.over if case.is_x_first else problem.over[::-1]), 1, 1)[:3]
    x, y, z = (1 << (n - 1).bit_length() for n in extents)
    x = min(x, 32)
    y = min(y, THREADS // x)
    z = min(z, THREADS // (x * y), 64)
    block = THREADS // (y * z), y, z
    return tuple(-(-n // b) for n, b in zip(extents, block, strict=True)), block


def peer_launcher(case, problem, size, arguments):
    given = [
        np.float32(x) if isinstance(x, float) else cupy.from_dlpack(x)
        for x in arguments
        if not isinstance(x, int)
    ]
    function = peers().get_function(case.name)
    return partial(function, *grid_and_block(case, problem), (*given, *map(np.int32, size)))


def copy_launcher(tensors):
    """A copy that moves as many bytes as the tensors hold."""
    source = torch.zeros(sum(x.nbytes for x in tensors) // 8, device="cuda")
    return partial(torch.empty_like(source).copy_, source)


def device_clock(launch):
    """A timer of batches by the GPU's clock. `launch` must have run once already.

    The GPU spins while the host queues a batch, so the host's cost of a launch is left out.
    """
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    host_seconds = 50e-6

    def seconds(count):
        nonlocal host_seconds
        torch.cuda._sleep(int((2 * count * host_seconds + 2e-4) * CYCLES_PER_SECOND))
        start.record()
        began = time.perf_counter()
        for _ in range(count):
            launch()
        host_seconds = min((time.perf_counter() - began) / count, 5e-4)
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3 / count

    return partial(seconds, min(max(1, round(BATCH_SECONDS / seconds(1))), LARGEST_BATCH))


def measure(case, size):
    """The seconds of a launch, by contender."""
    problem = case.problem(*size)
    ours = problem.build(TorchSource())
    theirs = problem.with_own_outputs(ours, torch.clone)
    launches = {
        PEER: peer_launcher(case, problem, size, theirs),
        "Pumice": partial(case.kernel.over(*problem.over), *ours),
    }
    for launch in launches.values():
        launch()
    pm.device("cuda").synchronize()
    case.check(problem, "Pumice", ours, theirs)

    if case.name in LIBRARY_CALLS:
        name, function = LIBRARY_CALLS[case.name]
        launches[name] = partial(function, *ours[1:])
        case.check(problem, name, [launches[name]()], theirs)
    elif case.name in BOUND_BY_MEMORY:
        launches["copy"] = copy_launcher(ours)
        launches["copy"]()
    return timing.medians({name: device_clock(launch) for name, launch in launches.items()})
