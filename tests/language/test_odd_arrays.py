"""Arrays with no elements or no axes, and records whose fields are out of order."""

import math

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from tests.devices import WITH_DEBUG


@WITH_DEBUG
def test_an_empty_constant(device):
    table, rows = pm.constant(np.zeros(0)), pm.constant(np.zeros((2, 0), "i4"))

    @pm.kernel
    def k(out, i):
        out[0] = len(table) + 1 + sum(table) + sum(sum(row) for row in rows)
        if i:
            out[0] = table[i]

    k.over(1)(out := np.zeros(1), 0)
    assert out.tolist() == [1]
    with pytest.raises(pm.KernelError, match="index 1 is out of range"):
        k.over(1)(out, 1)


@WITH_DEBUG
def test_fields_picked_in_another_order(device):
    whole = np.array([(1, 2, 3, 4), (5, 6, 7, 8)], "f4,i2,i2,f4")
    picked = whole[["f3", "f1", "f0"]]
    table = pm.constant(picked)

    @pm.kernel
    def k(out, records, one):
        out[:] = records[0].f3, records[1].f0, one.f3, one.f0, table[1].f1
        records[0] = records[1]
        records[1] = (10, 20, 30)

    assert pm.asarray(picked)[::-1].copy().tolist() == picked[::-1].tolist()
    k.over(1)(out := np.zeros(5, "f4"), picked, picked.copy()[1])
    assert (out.tolist(), whole.tolist()) == ([4, 5, 8, 5, 6], [(5, 6, 3, 8), (30, 20, 7, 10)])
    with pytest.raises(TypeError, match="`a` and `b` overlap"):
        pm.zeros(1, {"names": ["a", "b"], "formats": ["i4", "i2"], "offsets": [0, 2]})


def test_a_result_with_no_axes_is_a_number_to_python(device):
    mean, large = pm.asarray(np.float32([-1.126])).mean(), pm.asarray([2**60 + 1])[0]
    assert (round(mean, 2), round(mean)) == (np.float32(-1.13), -1)
    assert [f(mean) for f in (math.floor, math.ceil, math.trunc)] == [-2, -1, -1]
    assert {f(large) for f in (round, math.floor, math.ceil, math.trunc)} == {2**60 + 1}
    assert (divmod(large, 2), divmod(7, pm.asarray(2))) == ((2**59, 1), (3, 1))
    with pytest.raises(TypeError, match="is not a number"):
        round(pm.asarray([1.5]))


def test_repeat_of_no_axes(device):
    for axis in (0, -1, None):
        assert xp.repeat(pm.asarray(1), 2, axis=axis).tolist() == [1, 1]
