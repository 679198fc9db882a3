"""An `IntEnum`, or any subclass of `int` or `float`, promotes as it does in NumPy 2."""

import enum
import math

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG


class Code(enum.IntEnum):
    two = 2
    three = 3


class Count(int):
    pass


class Ratio(float):
    pass


pytestmark = pytest.mark.filterwarnings("ignore:overflow encountered")  # from the debug device


def mixtures(n, byte, single, one):
    """`one` is a Python 1 that is known only at run time."""
    return (
        byte * n,
        n * byte,
        single / n,
        byte * (n * one),
        byte * +n,
        byte * (n if one else Code.two),
        byte * max(n, n),
        single * math.sqrt(n),
        single * np.sqrt(n),
        byte < n,
    )


@pytest.mark.parametrize(
    "number", [Code.three, Count(3), Ratio(3.0)], ids=lambda x: type(x).__name__
)
@pytest.mark.needs("float64")
@WITH_DEBUG
def test_a_captured_or_passed_number_promotes_as_in_numpy(device, number):
    @pm.kernel
    def kernel(out, passed, byte, single, one):
        for row, n in enumerate((number, passed)):
            for k, result in enumerate(mixtures(n, byte, single, one)):
                out[row, k] = result

    rest = np.uint8(130), np.float32(0.1), 1
    with np.errstate(over="ignore"):
        expected = [float(x) for x in mixtures(number, *rest)]
    kernel.over(1)(out := np.zeros((2, len(expected))), number, *rest)
    assert out.tolist() == [expected, expected]


@WITH_DEBUG
def test_a_plain_int_and_an_int_enum_get_different_code(device):
    @pm.kernel
    def kernel(out, x, n):
        out[0] = x * n

    out, results = pm.zeros(1, pm.int64), []
    for n in (2, 2, Code.two, Code.two, 2):
        kernel.over(1)(out, np.uint8(130), n)
        results += out.tolist()
    assert results == [4, 4, 260, 260, 4]


@WITH_DEBUG
def test_the_float_option_covers_a_subclass_of_float(device):
    tenth = Ratio(0.1)

    @pm.kernel(float=pm.float32)
    def kernel(out, x, passed):
        out[0], out[1] = x * tenth, x * passed

    kernel.over(1)(out := np.zeros(2), np.float32(3), tenth)
    assert out.tolist() == [float(np.float32(3) * 0.1)] * 2
