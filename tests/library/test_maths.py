"""Pumice's own maths functions keep to their error bounds, and to C99's special cases.

As a script, this measures the largest errors: over every float32, and over many random float64
and pairs for `pow`.

    python tests/library/test_maths.py [--stride N] [--rounds N] [names]
"""

import argparse
import functools
import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
import scipy.special

import pumice as pm
from pumice.language.functions import FUNCTIONS
from pumice.library import body_named
from pumice.library.maths import huge_angles

VECTORIZED = {
    body.__name__: body
    for body in (body_named(x.on_cpu(False)) for x in FUNCTIONS.values() if x.vectorized)
}

# The largest error in ulp, whether or not `a * b + c` fuses.
BOUNDS = {
    "exp": {np.float32: 1.0, np.float64: 1.0},
    "log": {np.float32: 1.0, np.float64: 1.0},
    "sin": {np.float32: 1.5, np.float64: 1.5},
    "cos": {np.float32: 1.5, np.float64: 1.5},
    "tanh": {np.float32: 1.5, np.float64: 1.5},
    "pow": {np.float32: 0.6, np.float64: 1.2},
    "erf": {np.float32: 1.5, np.float64: 1.5},
}
WORDS = {np.float32: np.uint32, np.float64: np.uint64}
WIDER = {np.float32: np.float64, np.float64: np.longdouble}
HAS_WIDER = np.finfo(np.longdouble).nmant > np.finfo(np.float64).nmant

each_function = pytest.mark.parametrize("name", BOUNDS)
each_type = pytest.mark.parametrize("real", WORDS)


@functools.cache
def kernel_for(name, device):
    """The debug device would use NumPy's function, so it is given ours, and fuses nothing."""
    function = VECTORIZED[name] if device == "debug" else getattr(math, name)

    @pm.kernel
    def unary(result, x):
        i = pm.global_id()
        result[i] = function(x[i])

    @pm.kernel
    def binary(result, x, y):
        i = pm.global_id()
        result[i] = function(x[i], y[i])

    return binary if name == "pow" else unary


def evaluate(name, *arguments, device="cpu"):
    arguments = [np.array(a).ravel() for a in np.broadcast_arrays(*arguments)]
    result = np.empty_like(arguments[0])
    with pm.device(device):
        kernel_for(name, device).over(result.size)(result, *arguments)
    return result


def wide_erf(x):
    """SciPy has none for long doubles. All terms of this series are positive, so none cancel."""
    if x.dtype == np.float64:
        return scipy.special.erf(x)
    size = np.minimum(abs(x), 7)
    square, total = size * size, 1
    for n in range(301, 1, -2):
        total = 1 + total * square * 2 / n
    erf = size * total * np.exp(-square) / np.sqrt(np.arctan(np.longdouble(1)))
    return np.copysign(erf, x)


def reference(name, *arguments):
    real = arguments[0].dtype.type
    if real is np.float64 and not HAS_WIDER:
        pytest.skip("long double is no wider than float64 here")
    function = {"erf": wide_erf, "pow": np.power}.get(name) or getattr(np, name)
    with np.errstate(all="ignore"):
        return function(*(a.astype(WIDER[real]) for a in arguments))


def errors_in_ulp(result, exact):
    """Infinity counts as the next float after the largest. A wrong sign or NaN is infinite."""
    info = np.finfo(result.dtype)
    with np.errstate(all="ignore"):
        end = np.ldexp(exact.dtype.type(1), info.maxexp)
        got, exact = np.clip(result.astype(exact.dtype), -end, end), np.clip(exact, -end, end)
        exponent = np.frexp(np.clip(abs(exact), info.smallest_normal, info.max))[1]
        errors = np.ldexp(abs(got - exact), info.nmant + 1 - exponent).astype(np.float64)
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(exact))] = np.inf
    errors[np.isnan(got) & np.isnan(exact)] = 0
    return errors


def largest_error(name, *arguments, device="cpu"):
    """The error, and the arguments that give it."""
    errors = errors_in_ulp(evaluate(name, *arguments, device=device), reference(name, *arguments))
    worst = errors.argmax()
    return float(errors[worst]), [float(a[worst]) for a in arguments]


def any_floats(rng, real, count):
    """Random bits, so every exponent is as likely as any other."""
    return np.frombuffer(rng.bytes(count * np.dtype(real).itemsize), real)


def around(points, real, reach):
    """The floats within some steps of each point."""
    bits = np.array(points, real).view(WORDS[real])
    return (bits[:, None] + np.arange(-reach, reach + 1).astype(bits.dtype)).view(real).ravel()


def special_values(real):
    info = np.finfo(real)
    whole = 2.0**info.nmant
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1 - info.epsneg, 1]
    sizes += [1 + info.eps, 1.5, 2, 3, 4, whole - 0.5, whole + 1, 2 * whole - 1, 2 * whole]
    sizes = np.array([*sizes, info.max, np.inf, np.nan], real)
    return np.concatenate([sizes, -sizes])


def seams(name, real):
    """Where a function changes its method, or its result leaves the normal numbers."""
    info = np.finfo(real)
    ends = [float(end) for end in (info.smallest_subnormal, info.smallest_normal, info.max)]
    logs = [*map(math.log, ends), math.log(ends[0]) - math.log(2)]
    angles = [*np.arange(1, 17) * math.pi / 4, 3 << 12, 1 << 23]
    return {
        "exp": [*logs, *np.arange(-9, 10) * math.log(2) / 2],
        "log": [*ends, *2 ** (np.arange(-4, 5) / 2)],
        "sin": angles,
        "cos": angles,
        "tanh": [9 / 16, 20, *np.arange(1, 9) * math.log(2) / 4],
        "erf": [1, 4, 6],
    }[name]


def random_arguments(name, real, rng, count):
    """Arguments of every size, of ordinary sizes, and near the seams."""
    if name == "pow":
        return random_powers(real, rng, count)
    signs = rng.choice([-1, 1], count)
    span = {"exp": -1.01 * math.log(np.finfo(real).smallest_subnormal), "tanh": 21}.get(name, 7)
    with np.errstate(over="ignore"):
        near_seams = rng.choice(seams(name, real), count) * rng.uniform(0.95, 1.05, count)
        sizes = [2 ** rng.uniform(-30, 30, count), rng.uniform(0, span, count), near_seams]
        parts = [(signs * size).astype(real) for size in sizes]
    return (np.concatenate([any_floats(rng, real, count), *parts]),)


def random_powers(real, rng, count):
    """Most pairs overflow or vanish, so these exponents aim at results all over the range."""
    info = np.finfo(real)
    near_one = 1 + rng.choice([-1, 1], count) * 2 ** rng.uniform(-info.nmant, -1, count)
    bases = [abs(any_floats(rng, real, count)), near_one, rng.uniform(0.5, 2, count)]
    with np.errstate(all="ignore"):
        x = np.concatenate([base.astype(real) for base in bases])
        aims = rng.uniform(info.minexp - info.nmant - 3, info.maxexp + 2, x.size)
        y = (aims / np.log2(x)).astype(real)
        x = [x, -x[::3], any_floats(rng, real, count), rng.uniform(0, 10, count).astype(real)]
        y = [y, np.rint(y[::3]), any_floats(rng, real, count), rng.normal(0, 3, count).astype(real)]
    return np.concatenate(x), np.concatenate(y)


def nearest_to_quarter_turns(real):
    """For each exponent, the floats that lose the most digits in a reduction by pi / 2."""
    info, bits = np.finfo(real), 1300
    half_pi = Fraction(2 * sum(huge_angles._scaled_arctangent(n, bits) for n in (2, 3)), 1 << bits)
    angles = []
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        turns = Fraction(2) ** exponent / half_pi % 1
        angles.append(
            math.ldexp(turns.limit_denominator((2 << info.nmant) - 1).denominator, exponent)
        )
    return np.array(angles, real)


@each_function
@each_type
def test_errors_are_within_the_bound(name, real, rng):
    error, where = largest_error(name, *random_arguments(name, real, rng, 40_000))
    assert error <= BOUNDS[name][real], where


@each_function
@each_type
def test_errors_are_within_the_bound_when_nothing_fuses(name, real, rng):
    error, where = largest_error(name, *random_arguments(name, real, rng, 40), device="debug")
    assert error <= BOUNDS[name][real], where


@pytest.mark.parametrize("name", [name for name in BOUNDS if name != "pow"])
@each_type
def test_errors_are_within_the_bound_at_the_seams(name, real):
    error, where = largest_error(name, around(seams(name, real), real, 200))
    assert error <= BOUNDS[name][real], where


@pytest.mark.parametrize("name", ["sin", "cos"])
@each_type
def test_angles_near_a_multiple_of_a_quarter_turn_keep_their_digits(name, real, rng):
    multiples = np.concatenate([np.arange(1, 10_000), rng.integers(1, 1 << 23, 30_000)])
    x = np.concatenate([around(multiples * (math.pi / 2), real, 1), nearest_to_quarter_turns(real)])
    error, where = largest_error(name, x)
    assert error <= BOUNDS[name][real], where


@each_function
@each_type
def test_special_values_follow_c99(name, real):
    values = special_values(real)
    arguments = [a.ravel() for a in np.meshgrid(values, values)] if name == "pow" else [values]
    error, where = largest_error(name, *arguments)
    assert error <= BOUNDS[name][real], where

    expected = reference(name, *arguments)
    exact = np.isin(abs(expected), [0, 1, np.inf])
    np.testing.assert_array_equal(evaluate(name, *arguments)[exact], expected[exact])


@each_type
def test_powers_of_two_are_exact(real):
    info = np.finfo(real)
    n = np.arange(info.minexp - info.nmant, info.maxexp)
    expected = np.ldexp(real(1), n)
    np.testing.assert_array_equal(evaluate("pow", real(2), n.astype(real)), expected)
    np.testing.assert_array_equal(evaluate("pow", real(0.5), -n.astype(real)), expected)


@each_type
def test_whole_powers_of_integers_are_exact_where_they_fit(real):
    limit = 2 << np.finfo(real).nmant
    cases = [(x, y, x**y) for x in range(-3000, 3000) for y in range(54) if abs(x**y) < limit]
    cases += [(10, y, 10**y) for y in range(54) if 5**y < limit]
    x, y, expected = np.array(cases, real).T
    np.testing.assert_array_equal(evaluate("pow", x, y), expected)


@each_type
def test_the_first_power_and_the_root_of_a_square_are_exact(real, rng):
    x, roots = any_floats(rng, real, 50_000), np.arange(4096, dtype=real)
    np.testing.assert_array_equal(evaluate("pow", x, real(1)), x)
    np.testing.assert_array_equal(evaluate("pow", roots * roots, real(0.5)), roots)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf"])
@each_type
def test_bounded_functions_reach_one_and_never_pass_it(name, real):
    peaks = around(np.arange(1, 2000) * (math.pi / 2), real, 20)
    x = np.concatenate([peaks, np.linspace(0, 25, 100_000, dtype=real)])
    assert abs(evaluate(name, x)).max() == 1


@pytest.mark.parametrize("lanes", [1, 4, 8, 32])
@pytest.mark.parametrize("fastmath", [False, True])
def test_rsqrt_refines_the_processors_estimate(lanes, fastmath, rng):
    @pm.kernel(lanes=lanes, fastmath=fastmath)
    def rsqrt(result, x):
        i = pm.global_id()
        result[i] = pm.rsqrt(x[i])

    x = np.concatenate([special_values(np.float32), any_floats(rng, np.float32, 200_000)])
    if fastmath:
        x = x[(x == 0) | ~(abs(x) < np.finfo(np.float32).smallest_normal)]
    result = np.empty_like(x)
    rsqrt.over(x.size, device="cpu")(result, x)
    with np.errstate(all="ignore"):
        assert errors_in_ulp(result, 1 / np.sqrt(x.astype(np.float64))).max() <= (
            4 if fastmath else 1.5
        )


def every_float32(stride, chunk=1 << 20):
    for start in range(0, 1 << 32, chunk * stride):
        bits = np.arange(start, min(start + chunk * stride, 1 << 32), stride)
        yield (bits.astype(np.uint32).view(np.float32),)


def main():
    parser = argparse.ArgumentParser(description="Measure the largest error of each function.")
    parser.add_argument("names", nargs="*", default=list(BOUNDS))
    parser.add_argument("--stride", type=int, default=1, help="take every Nth float32")
    parser.add_argument("--rounds", type=int, default=100, help="of a million random arguments")
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    for name, real in itertools.product(options.names, WORDS):
        if real is np.float32 and name != "pow":
            batches = every_float32(options.stride)
        else:
            batches = (random_arguments(name, real, rng, 250_000) for _ in range(options.rounds))
        error, where = max(largest_error(name, *batch) for batch in batches)
        bound = BOUNDS[name][real]
        print(f"{name:4} {real.__name__}: {error:.3f} ulp, of {bound}, at {where}", flush=True)


if __name__ == "__main__":
    main()
