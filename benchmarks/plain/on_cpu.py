"""Pumice on the CPU beside Numba's parallel loops, on the same NumPy arrays."""

from functools import partial

import numpy as np

from benchmarks import timing
from benchmarks.plain import numba_loops

PEER = "Numba"
BATCH_SECONDS = 0.01
PAUSE_SECONDS = 0.02
"""For the last contender's threads to stop spinning."""


def timer(launch):
    return timing.batch_timer(launch, BATCH_SECONDS, PAUSE_SECONDS)


def measure(case, size):
    """The seconds of a launch, by contender."""
    problem = case.problem(*size)
    arguments = problem.build()
    launches = {
        PEER: numba_loops.launcher(case, problem, arguments),
        "Pumice": partial(case.kernel.over(*problem.over, device="cpu"), *arguments),
    }
    if case.name == "matmul":
        launches["BLAS"] = partial(np.matmul, *arguments[1:], out=arguments[0])

    # All write to the same memory, so that none gains from where its pages happen to lie.
    initial, expected = problem.with_own_outputs(arguments, np.copy), None
    for name, launch in launches.items():
        for n in problem.outputs:
            arguments[n][...] = initial[n]
        launch()
        expected = expected or problem.with_own_outputs(arguments, np.copy)
        case.check(problem, name, arguments, expected)

    # BLAS's threads spin for far longer than the pause, so it takes its turns after the others.
    seconds = timing.medians({name: timer(launches.pop(name)) for name in (PEER, "Pumice")})
    return seconds | timing.medians({name: timer(launch) for name, launch in launches.items()})
