"""`math.floor` and its like give Python's integer, or a fault if that needs more than 64 bits."""

import math

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG

ROUNDINGS = pytest.mark.parametrize("rounding", [math.floor, math.ceil, math.trunc, round])


@pm.kernel
def whole(out, x, rounding: pm.Const):
    i = pm.global_id()
    out[i] = rounding(x[i])


@ROUNDINGS
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
@WITH_DEBUG
def test_a_rounding_is_exact_or_a_fault(device, needs, rounding, dtype):
    if dtype is np.float64:
        needs("float64")
    with np.errstate(over="ignore"):
        limit = dtype(2.0**63)
    fitting = np.array([-2.5, 0.5, 3.5, np.nextafter(limit, 0), max(-limit, np.finfo(dtype).min)])
    fitting, out = fitting.astype(dtype), np.zeros(5, np.int64)
    whole.over(5)(out, fitting, rounding)
    assert out.tolist() == [rounding(float(x)) for x in fitting]

    for x in limit, np.nextafter(-limit, -np.inf), dtype("inf"), dtype("nan"):
        with pytest.raises(pm.KernelError) as caught:
            whole.over(1)(out, np.array([x]), rounding)
        assert caught.value.message == f"no 64-bit integer holds {x!s}"


@ROUNDINGS
@WITH_DEBUG
def test_a_uint64_is_exact_or_a_fault(device, rounding):
    whole.over(2)(out := np.ones(2, np.int64), np.array([0, 2**63 - 1], np.uint64), rounding)
    assert out.tolist() == [0, 2**63 - 1]
    for x in 2**63, 2**64 - 1:
        with pytest.raises(pm.KernelError) as caught:
            whole.over(1)(out, np.array([x], np.uint64), rounding)
        assert caught.value.message == f"no signed 64-bit integer holds {x}"


@pytest.mark.parametrize("x", [math.inf, np.float32(1e30), np.uint64(2**63)])
@WITH_DEBUG
def test_a_constant_that_does_not_fit_faults_only_where_it_runs(device, x):
    @pm.kernel
    def guarded(out, runs):
        if runs:
            out[0] = math.floor(x)

    guarded.over(1)(np.zeros(1), False)
    with pytest.raises(pm.KernelError, match="64-bit integer holds"):
        guarded.over(1)(np.zeros(1), True)


def test_round_takes_none_for_its_digits(device):
    whole.over(1)(out := np.zeros(1, np.int64), np.array([2.5]), lambda x: round(x, None))
    assert out[0] == 2
