"""The maths functions for targets without a library keep to their bounds, and to C99.

As a script, this measures the largest errors, on random arguments.

    python tests/library/test_portable_maths.py [--rounds N] [--device NAME] [names]
"""

import argparse
import functools
import math
from fractions import Fraction

import numpy as np
import pytest

import pumice as pm
from pumice.codegen.library import portable
from pumice.language.dtypes import FLOAT32
from pumice.language.functions import FUNCTIONS
from pumice.language.vulkan import Features
from pumice.library import body_named
from pumice.library.maths import huge_angles
from pumice.library.maths.portable.division import divide_with
from pumice.library.maths.portable.roots import sqrt_with

PORTABLE = {
    body.__name__: body
    for body in (body_named(x.portable) for x in FUNCTIONS.values() if x.portable)
}

# The largest error in ulp, for either type, whether or not `a * b + c` fuses. That of `lgamma`
# below 0, where it has zeros, is in ulp of the result or of 8, whichever is larger.
BOUNDS = {
    "exp": 1, "exp2": 1.5, "expm1": 1.5, "log": 1, "log2": 2, "log10": 2.5, "log1p": 1, "pow": 1.5,
    "sin": 1.5, "cos": 1.5, "tan": 2, "asin": 2.5, "acos": 1.5, "atan": 1.5, "atan2": 2,
    "sinh": 2, "cosh": 2, "tanh": 1.5, "asinh": 2, "acosh": 2.5, "atanh": 2,
    "erf": 1.5, "erfc": 5, "lgamma": 8, "tgamma": 5,
    "rsqrt": 2, "cbrt": 1.5, "hypot": 1.5, "fmod": 0,
}  # fmt: skip
# These keep their bounds for denormals even where the device's arithmetic flushes them.
UNFLUSHED = ("log", "log2", "log10", "cbrt", "fmod")
WORDS = {np.float32: np.uint32, np.float64: np.uint64}
LONG = np.longdouble
PI = 4 * np.arctan(LONG(1))
HAS_WIDER = np.finfo(LONG).nmant > np.finfo(np.float64).nmant
OPERATIONS = {"divide": np.divide, "rsqrt": pm.rsqrt, "fma": pm.fma, "tgamma": math.gamma}

each_function = pytest.mark.parametrize("name", BOUNDS)
each_type = pytest.mark.parametrize(
    "real", [np.float32, pytest.param(np.float64, marks=pytest.mark.needs("float64"))]
)


@functools.cache
def kernel_for(function, arity):
    def unary(result, x):
        i = pm.global_id()
        result[i] = function(x[i])

    def binary(result, x, y):
        i = pm.global_id()
        result[i] = function(x[i], y[i])

    def ternary(result, x, y, z):
        i = pm.global_id()
        result[i] = function(x[i], y[i], z[i])

    return pm.kernel((unary, binary, ternary)[arity - 1])


def run(function, *arguments, device="cpu"):
    arguments = [np.array(a).ravel() for a in np.broadcast_arrays(*arguments)]
    result = np.empty_like(arguments[0])
    kernel_for(function, len(arguments)).over(result.size, device=device)(result, *arguments)
    return result


def evaluate(name, *arguments, device):
    """Vulkan uses the table by itself. Other devices have their own functions, so are given it."""
    if device.name.startswith("vulkan"):
        return run(OPERATIONS.get(name) or getattr(math, name), *arguments, device=device)
    return run(PORTABLE[name], *arguments, device=device)


def bound(name, real):
    """Most of the error of float32's `exp` is that of the device's own."""
    return 5 if (name, real) == ("exp", np.float32) else BOUNDS[name]


def arity(name):
    return PORTABLE[name].__code__.co_argcount


def long_erf(x):
    """All terms of this series are positive, so none cancel."""
    size = np.minimum(abs(x), 7)
    square, total = size * size, 1
    for n in range(301, 1, -2):
        total = 1 + total * square * 2 / n
    return np.copysign(2 * size * total * np.exp(-square) / np.sqrt(PI), x)


def long_erfc(x):
    """By Laplace's continued fraction, where 1 - erf(x) would cancel."""
    size = np.clip(x, 1, 30)
    total, head = size, size.astype(np.float32).astype(LONG)
    for n in range(300, 0, -1):
        total = size + n / (2 * total)
    tail = np.exp(-head * head) * np.exp((head - size) * (head + size)) / (total * np.sqrt(PI))
    return np.where(x > 1, tail, 1 - long_erf(x))


def stirling_tail(x):
    terms = [(1, 12), (-1, 360), (1, 1260), (-1, 1680), (1, 1188), (-691, 360360), (1, 156)]
    return sum(LONG(a) / b * (1 / x) ** (2 * n + 1) for n, (a, b) in enumerate(terms))


def long_sine_of_half_turns(x):
    whole = np.rint(x)
    return np.sin(PI * (x - whole)) * (1 - 2 * abs(np.fmod(whole, 2)))


def long_tgamma(x):
    size = np.minimum(abs(x), 1000)
    steps = np.where(size < 24, 24, 0)
    z = size + steps
    y = z ** (z - 0.5) * np.exp(-z) * np.exp(stirling_tail(z)) * np.sqrt(2 * PI)
    y /= np.where(steps, math.prod(size + n for n in range(24)), 1)
    reflected = PI / (long_sine_of_half_turns(x) * size * y)
    y = np.where(x < 0, np.where(x == np.rint(x), np.nan, reflected), y)
    return np.where(x == 0, 1 / x, y)


def long_lgamma(x):
    size = abs(x)
    y = (size - 0.5) * (np.log(size) - 1) + (np.log(2 * PI) - 1) / 2 + stirling_tail(size)
    # Near the zeros, this is lgamma(zero + t) - lgamma(zero), with the terms taken in pairs.
    zero = np.where(size < 1.5, 1, 2).astype(LONG)
    t, z = size - zero, zero + 40
    growth = np.log1p(t / z)
    near = (z - 0.5) * growth + t * (np.log(z + t) - 1)
    for n, (a, b) in enumerate([(1, 12), (-1, 360), (1, 1260), (-1, 1680), (1, 1188)]):
        near += LONG(a) / b / z ** (2 * n + 1) * np.expm1(-(2 * n + 1) * growth)
    near -= sum(np.log1p(t / (zero + n)) for n in range(40))
    y = np.where(size < 24, np.log(long_tgamma(size)), y)
    y = np.where((size > 0.5) & (size < 3), near, y)
    y = np.where(x < 0, np.log(PI / abs(long_sine_of_half_turns(x) * x)) - y, y)
    return np.where(np.isinf(x), np.inf, y)


REFERENCES = {
    "erf": long_erf, "erfc": long_erfc, "tgamma": long_tgamma, "lgamma": long_lgamma,
    "rsqrt": lambda x: 1 / np.sqrt(x), "pow": np.power,
}  # fmt: skip


def reference(name, *arguments):
    if not HAS_WIDER:
        pytest.skip("long double is no wider than float64 here")
    function = REFERENCES.get(name) or getattr(np, "arc" + name[1:] if name[0] == "a" else name)
    with np.errstate(all="ignore"):
        return function(*(a.astype(LONG) for a in arguments))


def errors_in_ulp(result, exact, least):
    """Infinity counts as the next float after the largest. A wrong zero or NaN is infinite."""
    info = np.finfo(result.dtype)
    with np.errstate(all="ignore"):
        end = np.ldexp(LONG(1), info.maxexp)
        got, exact = np.clip(result.astype(LONG), -end, end), np.clip(exact, -end, end)
        exponent = np.frexp(np.clip(abs(exact), np.maximum(least, info.tiny), info.max))[1]
        errors = np.ldexp(abs(got - exact), info.nmant + 1 - exponent).astype(np.float64)
    errors[np.isnan(errors) | (np.signbit(got) != np.signbit(exact)) & (least == 0)] = np.inf
    errors[np.isnan(got) & np.isnan(exact)] = 0
    return errors


def is_flushed(device, real, *arrays):
    """Where any of the arrays has a denormal that the device may take for 0."""
    flag = f"denormal{np.finfo(real).bits}"
    flushes = device.name.startswith("vulkan") and not getattr(Features.parse(device.target), flag)
    return flushes & np.any([(a != 0) & (abs(a) < np.finfo(real).tiny) for a in arrays], axis=0)


def largest_error(name, *arguments, device):
    """The error, and the arguments that give it."""
    least = 8 * (np.signbit(arguments[0]) & (name == "lgamma"))
    result = evaluate(name, *arguments, device=device)
    exact = reference(name, *arguments)
    errors = errors_in_ulp(result, exact, least)
    if name not in UNFLUSHED and (name, result.dtype) != ("rsqrt", np.float32):
        errors[is_flushed(device, result.dtype, exact, *arguments)] = 0
    worst = errors.argmax()
    return float(errors[worst]), [float(a[worst]) for a in arguments]


def assert_same_bits(result, expected, *arguments):
    word = WORDS[result.dtype.type]
    wrong = (result.view(word) != expected.view(word)) & ~(np.isnan(result) & np.isnan(expected))
    assert not wrong.any(), [a[wrong][:3].tolist() for a in (*arguments, result, expected)]


def any_floats(rng, real, count):
    """Random bits, so every exponent is as likely as any other."""
    return np.frombuffer(rng.bytes(count * np.dtype(real).itemsize), real)


def sparse_floats(rng, real, count, lowest, highest):
    """Floats with long runs of 0 or of 1, whose sums and quotients are often ties, or nearly."""
    digits = np.finfo(real).nmant + 1
    bits = 2.0 ** -rng.integers(1, digits, (3, count)) * rng.integers(-1, 2, (3, count))
    sizes = np.ldexp(1 + bits.sum(axis=0) / 2, rng.integers(lowest, highest, count))
    return (sizes * rng.choice([-1, 1], count)).astype(real)


def special_values(real, arity=1):
    """Every combination of so many."""
    info = np.finfo(real)
    whole = 2.0**info.nmant
    sizes = [0, info.smallest_subnormal, info.smallest_normal, 0.5, 1 - info.epsneg, 1]
    sizes += [1 + info.eps, 1.5, 2, 2.5, 3, 4, 4.5, whole - 0.5, whole + 1, 2 * whole - 1]
    sizes = np.array([*sizes, 2 * whole, 2.0**-60, 2.0**60, info.max, np.inf, np.nan], real)
    return [a.ravel() for a in np.meshgrid(*[np.concatenate([sizes, -sizes])] * arity)]


@np.errstate(all="ignore")
def random_arguments(name, real, rng, count):
    """Eight kinds of argument, `count` of each, some of which every function finds hard."""
    info = np.finfo(real)

    def numbers():
        offsets = rng.choice([-1, 1], count) * 2 ** rng.uniform(-info.nmant, -1, count)
        span = -1.01 * math.log(info.smallest_subnormal)
        sizes = [
            2 ** rng.uniform(info.minexp - info.nmant, info.minexp + 2, count),
            2 ** rng.uniform(-30, 30, count),
            np.rint(2 ** rng.uniform(-1, 7.5, count) ** 3 / 7.5**2) + offsets,
            *(rng.uniform(0, end, count) for end in (1, 2, 8)),
            rng.uniform(0, rng.choice([span / 4, span, span * 1.5], count)),
        ]
        parts = [(rng.choice([-1, 1], count) * size).astype(real) for size in sizes]
        return np.concatenate([any_floats(rng, real, count), *parts])

    x = numbers()
    if arity(name) == 1:
        return [x]
    y = numbers()
    if name == "pow":
        # Most pairs overflow or vanish, so half of them aim at results all over the range.
        aims = rng.uniform(info.minexp - info.nmant - 3, info.maxexp + 2, x.size)
        x[::2] = abs(x[::2])
        y[::2] = (aims / np.log2(x))[::2]
        y[1::4] = np.rint(y[1::4])
    else:
        y[::4] = rng.permutation(y[::4])
    return [x, y]


def nearest_to_quarter_turns(real):
    """For each exponent, the floats that lose the most digits in a reduction by pi / 2."""
    info, bits = np.finfo(real), 1300
    half_pi = Fraction(2 * sum(huge_angles._scaled_arctangent(n, bits) for n in (2, 3)), 1 << bits)
    angles = []
    for exponent in range(-info.nmant, info.maxexp - info.nmant):
        turns = (Fraction(2) ** exponent / half_pi % 1).limit_denominator((2 << info.nmant) - 1)
        angles.append(math.ldexp(turns.denominator, exponent))
    return np.array(angles, real)


@each_function
@each_type
def test_errors_are_within_the_bound_and_special_values_follow_c99(name, real, device, rng):
    specials = special_values(real, arity(name))
    for arguments in (random_arguments(name, real, rng, 4000), specials):
        error, where = largest_error(name, *arguments, device=device)
        assert error <= bound(name, real), where

    expected = reference(name, *specials)
    exact = np.isin(abs(expected), [0, 1, np.inf]) & ~is_flushed(device, real, *specials)
    np.testing.assert_array_equal(evaluate(name, *specials, device=device)[exact], expected[exact])


@each_function
@each_type
def test_errors_are_within_the_bound_when_nothing_fuses(name, real, rng):
    arguments = random_arguments(name, real, rng, 6)
    error, where = largest_error(name, *arguments, device=pm.device("debug"))
    assert error <= bound(name, real), where


@pytest.mark.parametrize("name", [*BOUNDS, "divide", "sqrt", "fma"])
def test_float32_takes_neither_float64_nor_fma(name):
    operation = {"divide": "arith.divf", "pow": "math.powf"}.get(name, f"math.{name}")
    text = str(portable(False, operation, FLOAT32, False))
    assert "f32" in text
    assert "f64" not in text
    assert text.count("math.fma") == text.count("low.contracted")  # which need not be fused


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
@each_type
def test_angles_near_a_multiple_of_a_quarter_turn_keep_their_digits(name, real, device, rng):
    multiples = np.concatenate([np.arange(1, 10_000), rng.integers(1, 1 << 23, 10_000)])
    x = np.concatenate([(multiples * (math.pi / 2)).astype(real), nearest_to_quarter_turns(real)])
    error, where = largest_error(name, x, device=device)
    assert error <= bound(name, real), where


@each_type
def test_whole_powers_and_their_inverses_are_exact(real, device):
    on_device = functools.partial(evaluate, device=device)
    info = np.finfo(real)
    limit = 2 << info.nmant
    cases = [(x, y, x**y) for x in range(-3000, 3000) for y in range(54) if abs(x**y) < limit]
    cases += [(10, y, 10**y) for y in range(54) if 5**y < limit]
    x, y, power = np.array(cases, real).T
    np.testing.assert_array_equal(on_device("pow", x, y), power)
    np.testing.assert_array_equal(on_device("cbrt", power[y == 3]), x[y == 3])
    np.testing.assert_array_equal(on_device("log10", power[x == 10]), y[x == 10])

    n = np.arange(info.minexp - info.nmant, info.maxexp)
    n, power = n.astype(real), np.ldexp(real(1), n)
    kept = ~is_flushed(device, real, power)
    np.testing.assert_array_equal(on_device("pow", real(2), n[kept]), power[kept])
    np.testing.assert_array_equal(on_device("exp2", n[kept]), power[kept])
    np.testing.assert_array_equal(on_device("log2", power), n)


@each_type
def test_factorials_are_exact_where_they_fit(real, device):
    count = 14 if real is np.float32 else 23
    expected = np.array([math.factorial(n) for n in range(count)], real)
    x = np.arange(count, dtype=real) + 1
    np.testing.assert_array_equal(evaluate("tgamma", x, device=device), expected)


def moved(x, steps):
    return pm.bitcast(pm.bitcast(x, np.int32) + np.int32(steps), np.float32)


def rough_divide(x, y, steps):
    return divide_with(x, y, lambda divisor: moved(1 / divisor, steps))


def rough_sqrt(x, steps):
    return sqrt_with(x, lambda square: moved(math.sqrt(square), steps))


@np.errstate(all="ignore")
def hard_quotients(rng, count):
    """Any pairs, pairs of few digits, and pairs whose quotient is nearly a tie, normal or not."""
    real = np.float32
    ties = np.ldexp(rng.integers(0, 2 ** rng.integers(1, 25, count)) + 0.5, -149)
    ties[::2] = rng.integers(1 << 23, 1 << 24, ties[::2].size) + 0.5
    divisors = (2 ** rng.uniform(0, 60, count)).astype(real)
    pairs = [
        special_values(real, 2),
        [any_floats(rng, real, count) for _ in "xy"],
        [sparse_floats(rng, real, count, -150, 127) for _ in "xy"],
        [(ties * divisors).astype(real), divisors],
    ]
    x, y = np.concatenate(pairs, axis=1)
    return x, y, x / y


@np.errstate(all="ignore")
def hard_roots(rng, count):
    real = np.float32
    ties = (rng.integers(1 << 23, 1 << 24, count) + 0.5) ** 2
    x = [any_floats(rng, real, count), sparse_floats(rng, real, count, -150, 127)]
    x = np.concatenate([*x, *special_values(real), ties.astype(real)])
    return x, np.sqrt(x)


def test_division_is_correctly_rounded(device, rng):
    x, y, expected = hard_quotients(rng, 200_000)
    assert_same_bits(evaluate("divide", x, y, device=device), expected, x, y)


def test_division_is_correctly_rounded_from_a_rough_reciprocal(rng):
    x, y, expected = hard_quotients(rng, 500_000)
    steps = rng.integers(-16, 17, x.size).astype(np.float32)
    assert_same_bits(run(rough_divide, x, y, steps), expected, x, y, steps)


def test_square_roots_are_correctly_rounded(device, rng):
    x, expected = hard_roots(rng, 200_000)
    assert_same_bits(evaluate("sqrt", x, device=device), expected, x)


def test_square_roots_are_correctly_rounded_from_a_rough_estimate(rng):
    x, expected = hard_roots(rng, 500_000)
    steps = rng.integers(-8, 9, x.size).astype(np.float32)
    assert_same_bits(run(rough_sqrt, x, steps), expected, x, steps)


@np.errstate(all="ignore")
def hard_sums(real, rng, count):
    """Any triples, and ones that cancel or tie: in the middle of the range, and at both ends."""
    info = np.finfo(real)
    triples = [special_values(real, 3), [any_floats(rng, real, count) for _ in "xyz"]]
    for middle in (0, info.minexp, info.maxexp - 2):
        reach = 2 * info.nmant
        x, y = (sparse_floats(rng, real, count, middle // 2 - 8, middle // 2 + 3) for _ in "xy")
        z = sparse_floats(rng, real, count, middle - reach, middle + reach)
        a, b = (factor * rng.uniform(1, 2, count).astype(real) for factor in (x, y))
        triples += [[x, y, z], [x, y, -x * y], [a, b, z], [a, b, -a * b], [a, b, z - a * b]]
    return np.concatenate(triples, axis=1)


@each_type
def test_software_fma_has_the_bits_of_the_processors(real, device, rng):
    x, y, z = hard_sums(real, rng, 50_000)
    assert_same_bits(evaluate("fma", x, y, z, device=device), run(pm.fma, x, y, z), x, y, z)


def main():
    parser = argparse.ArgumentParser(description="Measure the largest error of each function.")
    parser.add_argument("names", nargs="*", default=list(BOUNDS))
    parser.add_argument("--rounds", type=int, default=10, help="of 200,000 random arguments")
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    rng, device = np.random.default_rng(0), pm.device(options.device)
    for name in options.names:
        for real in WORDS:
            batches = (random_arguments(name, real, rng, 25_000) for _ in range(options.rounds))
            error, where = max(largest_error(name, *b, device=device) for b in batches)
            print(f"{name:6} {real.__name__}: {error:.2f} ulp, of {bound(name, real)}, at {where}")


if __name__ == "__main__":
    main()
