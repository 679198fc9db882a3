"""`pm.convert` gives what exact arithmetic gives, for every pair of types and way of rounding."""

import itertools
import math
import re
from fractions import Fraction
from functools import cache

import ml_dtypes
import numpy as np
import pytest

import pumice as pm
from pumice.library.conversion import convert
from tests.denormals import may_be_flushed

INTEGERS = [pm.int8, pm.uint8, pm.int16, pm.uint16, pm.int32, pm.uint32, pm.int64, pm.uint64]
FLOATS = [pm.float8_e4m3fn, pm.float8_e5m2, pm.float16, pm.bfloat16, pm.float32, pm.float64]
CODES = (pm.uint8, pm.uint16, pm.uint32, pm.uint64)
TO_WHOLE = {"nearest": round, "zero": math.trunc, "up": math.ceil, "down": math.floor}
ALL_TO_WHOLE = {"nearest": np.rint, "zero": np.trunc, "up": np.ceil, "down": np.floor}


@cache
def limits(dtype):
    """Of a float: its digits after the point, its least normal exponent and its largest value."""
    info = ml_dtypes.finfo(dtype)
    return info.nmant, info.minexp, int(float(info.max))


def exact(x, dtype, rounding, saturate):
    """The definition, on one Python number."""
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if isinstance(x, int) and not saturate:
            return (x - low) % (high - low + 1) + low
        return 0 if math.isnan(x) else TO_WHOLE[rounding](min(max(x, low), high))
    digits, least, largest = limits(dtype)
    size = abs(x)
    if math.isfinite(x):
        exponent = size.bit_length() if isinstance(x, int) else math.frexp(x)[1]
        ulp = Fraction(2) ** (max(exponent - 1, least) - digits)
        size = abs(TO_WHOLE[rounding](Fraction(x) / ulp)) * ulp
    if size > largest:
        inwards = rounding in ("zero", "down" if x > 0 else "up") and math.isfinite(x)
        infinity = math.nan if dtype == pm.float8_e4m3fn else math.inf
        size = largest if saturate or inwards else infinity
    return math.copysign(size, x)


def exact_for_all(x, dtype, rounding, saturate):
    """The same on a whole array, for sources so narrow that float64 computes it without error."""
    is_integer, x = x.dtype.type in INTEGERS, x.astype(float)
    if dtype in INTEGERS:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        if is_integer and not saturate:
            return x.astype(np.int64).astype(dtype)
        whole = np.clip(ALL_TO_WHOLE[rounding](np.nan_to_num(x)), low, high)
        return np.where(whole >= high, dtype(high), whole.astype(dtype))
    digits, least, largest = limits(dtype)
    ulp = 2.0 ** (np.maximum(np.frexp(x)[1] - 1, least) - digits)
    result, largest = ALL_TO_WHOLE[rounding](x / ulp) * ulp, float(largest)
    inwards = {"nearest": False, "zero": True, "up": x < 0, "down": x > 0}[rounding]
    overflow = np.where(saturate | inwards & np.isfinite(x), largest, np.inf)
    return np.where(np.abs(result) > largest, np.copysign(overflow, x), result).astype(dtype)


@cache
def samples(source):
    """Numbers at and around the limits, the ties and the neighbours of every type."""
    rng = np.random.default_rng(0)
    marks = {Fraction(k, 2) for k in range(6)}
    marks |= {np.iinfo(dtype).max + Fraction(k, 2) for dtype in INTEGERS for k in range(4)}
    for digits, least, largest in map(limits, FLOATS):
        marks |= {k * Fraction(2) ** (least - digits - 1) for k in (1, 2, 3, 2 << digits)}
        top = largest.bit_length() - 1
        marks |= {largest + k * Fraction(2) ** (top - digits - 1) for k in (0, 1, 2)}
        for power in (0, digits + 1, 30, 62):
            marks |= {2**power * (1 + Fraction(k, 2 << digits)) for k in (1, 2, 3)}
    marks = sorted(sign * mark for mark in marks if mark < 2**1024 - 2**970 for sign in (1, -1))
    if source in INTEGERS:
        info = np.iinfo(source)
        near = [int(mark) + d for mark in marks for d in (-1, 0, 1)]
        edges = np.unique(np.array([x for x in near if info.min <= x <= info.max], source))
        noise = np.frombuffer(rng.bytes(64 * edges.itemsize), source)
        return np.concatenate([edges, noise >> rng.integers(0, info.bits, 64).astype(source)])
    code = f"u{np.dtype(source).itemsize}"
    codes = np.array([*map(float, marks), -0.0, math.inf, -math.inf]).astype(source).view(code)
    noise = (rng.normal(size=64) * 2.0 ** rng.integers(-30, 70, 64)).astype(source).view(code)
    return np.unique(np.concatenate([codes - 1, codes, codes + 1, noise])).view(source)


def modes(source, dtype):
    """Every rounding where it can matter. Saturation is a step of its own, so it takes turns."""
    if dtype in INTEGERS:
        if source in INTEGERS:
            return ("up", False), ("nearest", True)
        return tuple(zip(TO_WHOLE, itertools.cycle((False, True))))
    if np.dtype(source).itemsize < np.dtype(dtype).itemsize > 2:
        return ("down", False), ("nearest", True)
    return *((rounding, False) for rounding in TO_WHOLE), ("up", True)


@pm.kernel
def convert_all(out, x, ways: pm.Const):
    i = pm.global_id()
    value = x[i]
    for row, (dtype, rounding, saturate) in enumerate(ways):
        result = convert(value, dtype, rounding, saturate)
        out[row, i] = pm.bitcast(result, CODES[result.dtype.itemsize.bit_length() - 1])


def converted(x):
    """Each way to convert `x`, and its result. One kernel does them all, to compile only once."""
    source = x.dtype.type
    ways = tuple((to, *mode) for to in INTEGERS + FLOATS for mode in modes(source, to))
    out = np.empty((len(ways), x.size), np.uint64)
    convert_all.over(x.size)(out, x, ways)
    for way, row in zip(ways, out, strict=True):
        yield way, row.astype(f"u{np.dtype(way[0]).itemsize}").view(way[0])


def assert_same(actual, expected, x, way):
    code = f"u{actual.itemsize}"
    wrong = (actual.view(code) != expected.view(code)) & ~(np.isnan(actual) & np.isnan(expected))
    # A float64 goes through float32, and there it may be too small even to be a denormal.
    through = np.maximum(abs(x) * 0.999, 1e-45).astype(np.float32) if x.dtype == np.float64 else x
    wrong &= ~may_be_flushed(x, expected, through * (x != 0))
    assert not wrong.any(), (way, x[wrong][:4], actual[wrong][:4], expected[wrong][:4])


@pytest.mark.parametrize("source", INTEGERS + FLOATS)
@np.errstate(all="ignore")
def test_every_conversion_is_the_exact_one(device, source):
    edges, size = samples(source), np.dtype(source).itemsize
    everything = np.arange(256**size if size <= 2 else 0).astype(f"u{size}").view(source)
    for way, result in converted(np.concatenate([edges, everything])):
        expected = np.array([exact(x.item(), *way) for x in edges], way[0])
        assert_same(result[: edges.size], expected, edges, way)
        assert_same(result[edges.size :], exact_for_all(everything, *way), everything, way)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ((2.5, pm.int32), 2),
        ((-2.5, pm.int8, "down"), -3),
        ((300, pm.uint8), 44),
        ((300, pm.uint8, "nearest", True), 255),
        ((True, pm.float16, "down"), 1),
        ((0.25, pm.bool), 1),
        ((1e9, pm.float16, "zero"), 65504),
        ((math.inf, pm.float8_e4m3fn, "nearest", True), 448),
        ((2**24 + 1, pm.float32, "up"), 2**24 + 2),
        ((1 + 2**-8 + 2**-40, pm.bfloat16), 1 + 2**-7),  # a plain cast gives 1
    ],
)
def test_a_python_number_converts_as_a_constant_and_as_an_argument(device, arguments, expected):
    @pm.kernel
    def both(out, x):
        out[0] = convert(*arguments)
        out[1] = convert(x, *arguments[1:])

    out = np.empty(2)
    both.over(1)(out, arguments[0])
    assert out.tolist() == [expected] * 2


def test_a_constant_beyond_int64_keeps_its_value(device):
    @pm.kernel
    def clamp(out):
        out[0] = convert(2**64 - 1, pm.int16, saturate=True)

    out = np.empty(1, np.int64)
    clamp.over(1)(out)
    assert out[0] == 32767


@pytest.mark.parametrize("source", [pm.int64, pm.float32])
def test_narrow_results_need_no_float64(source):
    ways = tuple((dtype, "up", True) for dtype in (pm.float16, pm.float32, pm.int64))
    arguments = pm.ArraySpec(pm.uint64, 2), pm.ArraySpec(source, 1), ways
    assert ".f64" not in convert_all.compile(*arguments, target="cuda:sm_90").assembly


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((1.0, pm.int8, "even"), "`rounding` must be"),
        ((1.0, pm.int8, "up", "yes"), "`saturate` must be"),
        ((1.0, pm.complex64), "converts to a bool, an integer or a float"),
        ((2**64, pm.float32), "at most 64 bits"),
    ],
)
def test_a_bad_argument_is_a_compile_error(arguments, message):
    @pm.kernel
    def call(out):
        out[0] = convert(*arguments)

    with pytest.raises(pm.CompileError, match=re.escape(message)):
        call.compile(pm.ArraySpec(pm.float32, 1), target="cpu")
