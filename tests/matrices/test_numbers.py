"""Rounding to places, `cmath`, and the methods of numbers."""

import cmath

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG


@pm.kernel
def rounded(out, x, places, kind: pm.Const):
    i = pm.global_id()
    out[0, i] = round(kind(x[i]), places[i])
    out[1, i], out[2, i] = round(kind(x[i]), 2), round(kind(x[i]), ndigits=-1)


def check_rounding(x, places, kind):
    rounded.over(len(x))(out := np.zeros((3, len(x)), x.dtype), x, places, kind)
    with np.errstate(all="ignore"):
        rows = zip(x, places.tolist(), strict=True)
        expected = np.array([[round(kind(y), k) for k in (n, 2, -1)] for y, n in rows], x.dtype)
    np.testing.assert_array_equal(out, expected.T)
    np.testing.assert_array_equal(np.signbit(out[out == 0]), np.signbit(expected.T[out == 0]))


@WITH_DEBUG
def test_python_floats_round_their_exact_values(device, rng):
    count = 60 if device.name == "debug" else 5000
    places = np.concatenate([rng.integers(-5, 8, count), rng.integers(-290, 290, count)])
    ties = (rng.integers(-(10**6), 10**6, 2 * count) + 0.5) * 10.0**-places
    wide = rng.normal(size=2 * count) * 10.0 ** (rng.integers(-1, 18, 2 * count) - places)
    x = np.concatenate([ties, wide, [2.675, 25, -0.001, np.inf, np.nan, 1.5, 1.5, 1e-300]])
    check_rounding(x, np.concatenate([places, places, [2, -1, 1, 1, 1, 999, -999, 310]]), float)


@WITH_DEBUG
def test_python_integers_round_to_even(device):
    x = np.array([25, 35, -25, -26, 1250, 7, 2**62 + 50, -(2**63) + 999, 4 * 10**18, 5])
    check_rounding(x, np.array([-1, -1, -1, -1, -2, 3, -2, -1, -19, -50]), int)


@pytest.mark.parametrize("kind", [np.float16, np.float32, np.float64, np.int16])
@WITH_DEBUG
def test_typed_numbers_round_as_numpy_does(device, rng, kind):
    x = (rng.integers(-4000, 4000, 50) / 8).astype(kind)
    check_rounding(x, rng.integers(-3, 5, 50), kind)


NAMES = "tan tanh sinh cosh asin acos atan asinh acosh atanh log10"


@WITH_DEBUG
def test_cmath_and_numpy_on_complex_numbers(device):
    pythons = tuple(getattr(cmath, name) for name in NAMES.split())
    numpys = np.tan, np.arccosh, np.expm1, np.exp2, np.log1p, np.log2, np.sign, np.rint

    @pm.kernel
    def k(out, z):
        i = pm.global_id()
        for n, function in enumerate((*pythons, *numpys)):
            out[i, n] = function(z[i])
        out[i, -3:] = cmath.log(z[i], 2j), np.round(z[i], 1), cmath.isclose(z[i], 1 + 2j)

    z = np.complex64([1 + 2j, complex(-3, 0.0), complex(-3, -0.0), 0.03 - 0.52j])
    k.over(4)(out := np.zeros((4, len(pythons) + len(numpys) + 3), np.complex64), z)
    rest = lambda y: cmath.log(y, 2j), lambda y: np.round(y, 1), lambda y: y == 1 + 2j
    expected = [[function(y) for function in (*pythons, *numpys, *rest)] for y in z]
    np.testing.assert_allclose(out, expected, 1e-5, 1e-6)


@pytest.mark.parametrize("kind", [int, np.int8, np.uint64])
@WITH_DEBUG
def test_the_methods_of_integers(device, kind):
    def answers(n):
        return n.bit_count(), n.bit_length(), n.numerator == n, n.denominator, n.conjugate() == n

    @pm.kernel
    def k(out, x):
        i = pm.global_id()
        out[i] = answers(kind(x[i]))

    limits = np.iinfo(kind)
    x = np.array([0, 1, 7, 64, limits.max, limits.min, limits.min // 3], kind)
    k.over(len(x))(out := np.zeros((len(x), 5), np.int32), x)
    assert out.tolist() == [list(answers(n)) for n in x.tolist()]


@WITH_DEBUG
def test_the_methods_of_floats(device):
    @pm.kernel
    def k(out, x):
        i = pm.global_id()
        y = x[i]
        out[i, :3] = y.is_integer(), isinstance(y.item(), float), y.clip(0, 9).astype(pm.int8)
        out[i, 3:] = np.float32(2.5).astype(np.int32), y.clip(-5, 5).round(1)

    k.over(3)(out := np.zeros((3, 5), np.float32), np.float32([3, 2.25, np.inf]))
    assert (
        out.tolist() == np.float32([[1, 1, 3, 2, 3], [0, 1, 2, 2, 2.2], [0, 1, 9, 2, 5]]).tolist()
    )
