"""The debug device warns of integer overflow exactly where the same Python on NumPy does."""

import math
import operator
import warnings

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice import tile

EDGES = [np.int8([100, -128, -1]), np.uint8([200, 1, 2]), np.int64([2**62, -(2**63), -1])]


def warnings_of(function, *args):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        function(*args)
    return [(x.category, str(x.message), x.filename, x.lineno) for x in caught]


def operators(x):
    for k in range(3):
        _ = x[0] + x[k]
        _ = x[1] - x[k]
        _ = x[k] * 3
        _ = -x[k]
        _ = x[k] // x[2]
        _ = x[k] % x[2], x[k] ** 3, x[k] << 7, ~x[k], x[k] * 2.5
        _ = np.uint8(255) * np.int8(127), True + x[k], (x[k] > 0) * x[k]


def functions(x):
    for k in range(3):
        _ = abs(x[k])
        _ = divmod(x[k], x[2])
        _ = operator.mul(x[k], x[k])
        _ = np.floor_divide(x[k], x[2])
        _ = np.add(x[k], x[k]), np.multiply(x[k], x[k]), np.abs(x[k]), np.negative(x[k])
    _ = sum((x[0], x[0], x[0]), x[0])
    _ = math.prod((item for item in x), start=x[0])


def constants(x):
    _ = np.int8(100) + np.int8(100)
    _ = abs(np.int16(-32768))
    _ = sum((np.uint32(2**31), np.uint32(2**31)))


def updates(x):
    total = x[0]
    total += x[0]
    x[0] *= x[0]


@pytest.mark.parametrize("x", EDGES, ids=lambda x: x.dtype.name)
@pytest.mark.parametrize("function", [operators, functions, constants, updates])
def test_the_warnings_are_numpys_and_name_the_same_lines(function, x):
    expected = warnings_of(function, x.copy())
    assert expected
    assert warnings_of(pm.kernel(lambda x: function(x))[1, 1], x.copy()) == expected


def test_what_stands_for_an_array_or_for_hardware_wraps_in_silence():
    @pm.kernel
    def threads(x, k):
        big = pm.int32(k)
        x[1] = (pm.vec(big, big) * big).x + pm.dot(pm.vec(big, big), pm.vec(2, 2))
        x[2] = pm.block.sum(big) ^ pm.warp.sum(big) ^ pm.block.scan(big, operator.add)
        x[3] = k * k * k * k
        pm.atomic.add(x, 0, big)

    @pm.kernel
    def tiles(x):
        part = tile.load(x, 0, 4)
        tile.store(x, 0, abs(part * part) + tile.sum(part))

    threads[1, 1](x := np.full(4, 2**30, np.int32), 2**30)
    assert x.tolist() == [-(2**31), 0, 2**30, 0]
    tiles.tiles(1)(x := np.full(4, 2**30, np.int32))
    assert not x.any()


def test_pumices_own_code_wraps_in_silence():
    @pm.kernel
    def draw(x):
        x[0] = pm.convert(pm.random.normal(2**63 - 1, 2**62), pm.bfloat16, rounding="up")

    draw.over(1)(np.zeros(1))
    x = pm.asarray(np.full(4, 2**62))
    assert ((x * x + x + x).tolist(), int(x.sum())) == ([-(2**63)] * 4, 0)
    assert xp.map(lambda item: item * 4, x).tolist() == [0] * 4


def test_errstate_at_the_launch_holds_in_every_thread():
    @pm.kernel
    def double(x):
        pm.barrier()
        x[pm.thread_idx.x] *= 2

    with np.errstate(over="ignore"):
        double[1, 2](x := np.int8([1, 100]))
    assert x.tolist() == [2, -56]
    with np.errstate(over="raise"), pytest.raises(FloatingPointError, match="scalar multiply"):
        double[1, 2](np.int8([1, 100]))
