"""The kernels of `benchmarks.plain` compute what the debug device computes."""

from dataclasses import replace
from functools import cache

import pytest

from benchmarks.plain import CASES


def run(case, device):
    problem = case.problem(*case.tiny)
    arguments = problem.build()
    case.kernel.over(*problem.over, device=device)(*arguments)
    return arguments


@cache
def expected(name):
    return run(CASES[name], "debug")


@pytest.mark.parametrize("name", CASES)
def test_a_plain_kernel_agrees_with_the_debug_device(device, needs, name):
    if name == "triangular":
        needs("float64")
    case = replace(CASES[name], tolerance=1e-5, outliers=0.0)
    problem = case.problem(*case.tiny)
    assert all(expected(name)[n].any() for n in problem.outputs)
    case.check(problem, device.name, run(case, device), expected(name))
