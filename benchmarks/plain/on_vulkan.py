"""Pumice on Vulkan beside Pumice on CUDA, on one GPU."""

from functools import partial

import torch

import pumice as pm
from benchmarks import timing
from benchmarks.plain.on_gpu import BATCH_SECONDS, LARGEST_BATCH, TorchSource

PEER = "Pumice on CUDA"


def graph_clock(device, launch):
    """A timer that replays a batch as a graph, which leaves out the host's cost of a launch."""
    launch()
    once = timing.seconds_each(launch, 1, device.synchronize)
    count = min(max(1, round(BATCH_SECONDS / once)), LARGEST_BATCH)
    with device.stream().capture() as graph:
        for _ in range(count):
            launch()

    def seconds():
        graph.replay()  # The GPU takes a while to turn from one API's work to the other's.
        return timing.seconds_each(graph.replay, 1, device.synchronize) / count

    return seconds


def measure(case, size):
    """The seconds of a launch, by contender."""
    problem = case.problem(*size)
    tensors = problem.build(TorchSource())
    timers, results = {}, {}
    for name, device in (PEER, pm.device("cuda")), ("Pumice", pm.device("vulkan")):
        arrays = [
            pm.asarray(x, device=device, copy=True) if torch.is_tensor(x) else x for x in tensors
        ]
        launch = partial(case.kernel.over(*problem.over), *arrays)
        launch()
        results[name] = {n: torch.from_numpy(arrays[n].numpy()).cuda() for n in problem.outputs}
        timers[name] = graph_clock(device, launch)
    case.check(problem, "Pumice on Vulkan", results["Pumice"], results[PEER])
    return timing.medians(timers)
