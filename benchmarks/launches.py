"""What a launch on three arrays costs the host, and what a kernel costs in a graph."""

import time

import cupy
import numpy as np

import pumice as pm
from benchmarks.compile_time import BY_HAND
from benchmarks.costs import compare, verdict
from examples.add import add

N, BATCH, ROUNDS = 1024, 2048, 41
"""The kernel is short enough for the GPU to keep up, and a batch long enough to hold the periodic
bookkeeping of either side."""

A, B = np.random.default_rng(0).random((2, N), np.float32)


def _three(upload):
    return upload(np.zeros_like(A)), upload(A), upload(B)


def _trial(batch, result):
    """The seconds that one of the batch's launches takes, which starts on an idle device."""
    device = pm.device()

    def trial():
        device.synchronize()
        start = time.perf_counter()
        batch()
        return (time.perf_counter() - start) / BATCH

    trial()
    device.synchronize()
    np.testing.assert_array_equal(result(), A + B)
    return trial


def _reused(c, a, b):
    launch = add.over(N)

    def batch():
        for _ in range(BATCH):
            launch(c, a, b)

    return _trial(batch, pm.from_dlpack(c).numpy)


def _written_out(c, a, b):
    def batch():
        for _ in range(BATCH):
            add.over(N)(c, a, b)

    return _trial(batch, pm.from_dlpack(c).numpy)


def _raw_kernel():
    """A batch at its cheapest, with the tuples made beforehand, and how to read its result."""
    kernel, arguments = cupy.RawKernel(BY_HAND, "add"), (*_three(cupy.asarray), np.int32(N))
    grid, block = (N // 256,), (256,)

    def batch():
        for _ in range(BATCH):
            kernel(grid, block, arguments)

    return batch, arguments[0].get


def on_own_arrays(case="launch"):
    ours = {
        "Pumice, reused launcher": _reused(*_three(pm.asarray)),
        "Pumice, written out": _written_out(*_three(pm.asarray)),
    }
    peers = {"CuPy RawKernel": _trial(*_raw_kernel())}
    return compare(case, "µs", ROUNDS, ours, peers, dict.fromkeys(ours, 1.0))


def after_torch_compile():
    """Each launch then asks torch for its stream, and the process may have an audit hook."""
    import torch

    torch.compile(lambda x: x.sin() + 1)(torch.ones(N, device="cuda"))
    return on_own_arrays("after torch.compile")


def on_vulkan():
    """Recording a launch, with its barrier and its share of a submission."""
    with pm.device("vulkan"):
        ours = {"Pumice on Vulkan": _reused(*_three(pm.asarray))}
    peers = {"Pumice on CUDA": _reused(*_three(pm.asarray))}
    return compare("launch on Vulkan", "µs", ROUNDS, ours, peers, dict.fromkeys(ours, 1.0))


def on_tensors():
    import torch

    from benchmarks import triton_peers

    def upload(x):
        return torch.from_numpy(x).cuda()

    (c, a, b), kernel, grid = _three(upload), triton_peers.add, (N // 1024,)

    def batch():
        for _ in range(BATCH):
            kernel[grid](c, a, b, N, 1024)

    ours = {
        "Pumice, reused launcher": _reused(*_three(upload)),
        "Pumice, written out": _written_out(*_three(upload)),
    }
    peers = {"Triton": _trial(batch, lambda: c.cpu().numpy())}
    return compare("launch on tensors", "µs", ROUNDS, ours, peers, dict.fromkeys(ours, 0.75))


def in_a_graph(replays=4):
    """By the host's clock, from the first replay until the last has ended."""

    def timed(replay, stream, result):
        def batch():
            for _ in range(replays):
                replay()
            stream.synchronize()

        trial = _trial(batch, result)
        return lambda: trial() / replays

    (c, a, b), stream = _three(pm.asarray), pm.device().stream()
    with stream.capture() as graph:
        for _ in range(BATCH):
            add.over(N)(c, a, b)

    (batch, result), theirs = _raw_kernel(), cupy.cuda.Stream(non_blocking=True)
    _raw_kernel()[0]()  # which compiles it
    with theirs:
        theirs.begin_capture()
        batch()
        their_graph = theirs.end_capture()

    ours = {"Pumice": timed(graph.replay, stream, c.numpy)}
    peers = {"CuPy RawKernel": timed(lambda: their_graph.launch(theirs), theirs, result)}
    own, peer = compare("kernel in a graph", "µs", 21, ours, peers, {})
    return own | {"verdict": verdict(own["median"], 1.2, " µs")}, peer
