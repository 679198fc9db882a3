"""Elementwise functions and operators give NumPy's values and dtypes."""

import enum
import fractions
import itertools
import math
import operator

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.array.core.promotion import type_of
from pumice.array.operations.elementwise import OPERATIONS
from tests.denormals import may_be_flushed

STANDARD = list(xp.__array_namespace_info__().dtypes().values())
ANALYTIC = "sqrt exp expm1 log log1p log2 log10 sin cos tan asin acos atan"
ANALYTIC = f"{ANALYTIC} sinh cosh tanh asinh acosh atanh".split()
INF, NAN = math.inf, math.nan


def arity(name):
    return getattr(getattr(np, name), "nin", 1)


def samples(dtype):
    """The edges of a dtype, and some ordinary numbers."""
    dtype, rng = np.dtype(dtype), np.random.default_rng(1)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        return np.array([0, 1, 2, 3, 7, 64, -1, -2, info.min, info.max // 2]).astype(dtype)
    info = xp.finfo(dtype)
    sizes = [0, 0.5, 1, 1 + info.eps, 2, 2.5, 89, 711, 1e-5, 1e10, INF, *rng.uniform(0, 3, 4)]
    sizes += [info.max, info.smallest_normal, info.smallest_normal * info.eps]
    if may_be_flushed(np.array(sizes[-1], info.dtype)):  # as may a step on the way
        sizes[-2:] = [info.smallest_normal / info.eps]
    with np.errstate(over="ignore"):
        parts = np.array([*sizes, *(-float(x) for x in sizes), NAN]).astype(info.dtype)
    if dtype.kind != "c":
        return parts
    return np.stack(np.meshgrid(parts, parts), -1).view(dtype).ravel()


def assert_matches(array, expected, ulps=0, signs=True):
    """Also in the signs of zeros. The error of a complex part is measured against the whole."""
    found, expected = array.numpy(), np.asarray(expected)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    if expected.dtype.kind in "biu":
        return np.testing.assert_array_equal(found, expected)
    info, found, expected = xp.finfo(found.dtype), found.astype(complex), expected.astype(complex)
    pairs = (found.real, expected.real), (found.imag, expected.imag)
    size = np.maximum(*(np.where(np.isfinite(part), abs(part), 0) for _, part in pairs))
    for ours, theirs in pairs:
        with np.errstate(all="ignore"):
            is_near = abs(ours - theirs) <= ulps * info.eps * np.maximum(size, info.smallest_normal)
        is_right = is_near | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
        is_right &= ~(
            signs & (ours == 0) & (theirs == 0) & (np.signbit(ours) != np.signbit(theirs))
        )
        with np.errstate(all="ignore"):
            is_right |= (ours == 0) & may_be_flushed(theirs.astype(info.dtype))
        assert is_right.all(), (np.argwhere(~is_right)[:4], found[~is_right], expected[~is_right])
    return None


def check_real(name, dtype):
    values = samples(dtype)
    operands = [values[:, None], values][: arity(name)]
    if name == "pow" and values.dtype.kind == "i":
        operands[1] = values[values >= 0]
    if name == "reciprocal" and values.dtype.kind != "f":
        operands[0] = values[values != 0]
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(*operands)
        if name == "floor_divide" and values.dtype.kind == "f":  # as the standard prefers
            x, y = operands
            expected = np.where(np.isinf(x) | np.isinf(y), x / y, expected)
        if name == "nextafter":  # NumPy's float16 keeps the first of two zeros
            expected = np.where(operands[0] == operands[1], operands[1], expected)
    ulps = 6 if name in (*ANALYTIC, "pow", "atan2", "hypot") else 0
    ulps = 64 if name == "logaddexp" else ulps  # whose last sum may cancel
    found = getattr(xp, name)(*map(xp.asarray, operands))
    assert_matches(found, expected, ulps, signs=name not in ("minimum", "maximum"))


@pytest.mark.parametrize("name", OPERATIONS)
def test_each_function_gives_numpy_s_values(device, name):
    operation = OPERATIONS[name]
    check_real(name, np.float32 if operation.floats else np.int16)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *[(name, np.int8) for name in ("floor_divide", "remainder", "pow", "reciprocal", "sqrt")],
        *[(name, np.float64) for name in ("nextafter", "logaddexp")],
        *[(name, np.float16) for name in ("nextafter", "logaddexp")],
        ("signbit", np.int32),
        ("add", np.bool_),
    ],
)
def test_functions_that_differ_by_dtype(device, name, dtype):
    check_real(name, dtype)


def check_complex(name, dtype):
    values = samples(dtype)
    is_finite = np.isfinite(values)
    with np.errstate(all="ignore"):
        wide = values.astype(np.clongdouble)
        expected = getattr(np, name)(wide)
        if name in ("expm1", "log1p"):  # NumPy's lose accuracy near 0, and C's special cases
            whole = np.exp(wide) - 1 if name == "expm1" else np.log(wide - complex(-1, 0))
            series = wide + (1 if name == "expm1" else -1) * wide**2 / 2
            series += wide**3 / (6 if name == "expm1" else 3)
            expected = np.where(abs(wide) < 1e-4, series, whole)
        expected = expected.astype(dtype)
    found = getattr(xp, name)(xp.asarray(values))
    if name in ("sin", "sinh"):  # the sign of an infinity beside a NaN is open
        found = xp.where(xp.isnan(found), xp.asarray(expected), found)
    assert_matches(found, expected, 16, signs=is_finite & (name not in ("expm1", "log1p")))


@pytest.mark.parametrize("name", [*ANALYTIC, "round"])
def test_complex_functions_keep_their_cuts_infinities_and_accuracy(device, name):
    check_complex(name, np.complex64)


@pytest.mark.parametrize("name", ["sqrt", "log", "tanh", "asinh", "acos", "atanh"])
def test_the_thresholds_of_complex_functions_suit_float64_too(device, name):
    check_complex(name, np.complex128)


@pytest.mark.parametrize(
    ("name", "given", "expected"),
    [
        ("expm1", (-0.0, 0), (0, 0)),
        ("expm1", (-INF, INF), (-1, 0)),
        ("expm1", (NAN, 0), (NAN, 0)),
        ("log1p", (-1, 0), (-INF, 0)),
        ("tanh", (INF, 2), (1, 0)),
        ("sqrt", (-INF, -1), (0, -INF)),
        ("acos", (INF, 1), (0, -INF)),
        ("atanh", (INF, 1), (0, math.pi / 2)),
        ("cosh", (INF, 0), (INF, 0)),
        ("sign", (3e38, -3e38), (0.5**0.5, -(0.5**0.5))),
        ("sign", (0, 0), (0, 0)),
        ("sign", (INF, NAN), (NAN, NAN)),
    ],
)
def test_the_standard_s_complex_special_cases(device, name, given, expected):
    found = getattr(xp, name)(xp.full(64, complex(*given), xp.complex64))
    assert_matches(found, np.full(64, complex(*expected), np.complex64), 2)


def test_complex_arithmetic_and_parts(device, rng):
    host = rng.normal(size=(5, 6)).view(complex)
    z = xp.asarray(host)
    assert_matches(abs(1j / z + z**2), abs(1j / host + host**2), 16)
    xp.imag(z.T)[0] = host.T.imag[0] = 7
    assert_matches(xp.conj(z), host.conj())
    assert_matches(xp.real(z[::-1]), host[::-1].real)
    assert_matches(xp.imag(xp.real(z)), np.zeros(host.shape))


@pytest.mark.parametrize("name", OPERATIONS)
def test_dtypes_are_numpy_s(name):
    """On empty arrays, which compile nothing."""
    hosts = [np.empty(0, dtype) for dtype in (*STANDARD, np.float16)]
    pairs = [(x, xp.asarray(x, device="cpu")) for x in hosts] + [(x, x) for x in (True, 1, 1.0, 1j)]
    for chosen in itertools.product(pairs, repeat=arity(name)):
        theirs, ours = zip(*chosen, strict=True)
        if not any(isinstance(x, pm.Array) for x in ours):
            continue
        is_ordered = name.startswith(("less", "greater", "minimum", "maximum"))
        try:
            expected = getattr(np, name)(*theirs).dtype
        except TypeError:
            expected = None
        if expected is None or (is_ordered and np.result_type(*theirs).kind == "c"):
            with pytest.raises(TypeError, match=name):
                getattr(xp, name)(*ours)
        else:
            assert getattr(xp, name)(*ours).dtype == expected, list(map(type_of, ours))


def test_operands_are_cast_before_they_meet(device):
    big, small = np.array([2**64 - 1, 2**63, 3], np.uint64), np.array([-1, 2**63 - 1, 3])
    assert_matches(xp.asarray(big) + xp.asarray(small), big + small)
    assert_matches(xp.asarray(big) > xp.asarray(small), big > small)
    half = xp.full(3, 1.5, xp.bfloat16)
    assert_matches(half * 2, np.full(3, 3, xp.bfloat16))
    assert_matches(half + xp.ones(3, xp.float16), np.full(3, 2.5, np.float32))


def test_an_integer_past_the_dtype_compares_and_clips_but_does_not_add(device):
    x = xp.asarray([0, 255], xp.uint8)
    assert [(x < n).tolist() for n in (-1, 255, 256, 10**400)] == [[0, 0], [1, 0], [1, 1], [1, 1]]
    assert xp.clip(x, -5, 300).tolist() == [0, 255]
    assert xp.clip(xp.asarray([0, 2**63 + 1], xp.uint64), xp.asarray(1)).tolist() == [1, 2**63 + 1]
    with pytest.raises(OverflowError, match="256"):
        x + 256
    with pytest.raises(ValueError, match="negative power"):
        xp.arange(3) ** -1


@pytest.mark.parametrize(
    "name",
    [
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "and_",
        "or_",
        "xor",
        "lshift",
        "rshift",
        "lt",
        "le",
        "gt",
        "ge",
        "eq",
        "ne",
    ],
)
def test_operators_in_each_form(device, name):
    plain = getattr(operator, name)
    host = np.array([1, 2, 5], np.float32 if name == "truediv" else np.int16)
    x = xp.asarray(host)
    for number in (2, host.dtype.type(2)):
        assert_matches(plain(x, number), plain(host, number))
        assert_matches(plain(number, x), plain(number, host))
    if in_place := getattr(operator, f"i{name.rstrip('_')}", None):
        assert in_place(x, 2) is x
        assert_matches(x, in_place(host, 2))


def test_unary_operators(device):
    x = xp.asarray(host := np.array([[-3], [4]], np.int16))
    for function in (operator.neg, operator.pos, operator.abs, operator.invert):
        assert_matches(function(x), function(host))
    assert (+x).is_apart_from(x)


def test_views_broadcast_and_overlapping_updates_read_the_old_values(device, rng):
    host = rng.integers(-9, 9, (6, 6))
    x = xp.asarray(host)
    for update in (lambda a: a.T, lambda a: a[::-1], lambda a: a[2], lambda a: a):
        x += update(x)
        host += update(host)
    x[1:] -= x[:-1]
    host[1:] -= host[:-1]
    assert_matches(x, host)
    assert_matches(x[:0, None] * x[0, 0], host[:0, None])


def test_new_sizes_and_numbers_compile_nothing(device):
    def work(n):
        x = xp.arange(n, 2 * n, dtype=xp.float32)
        return xp.where(x > n / 3, x ** (n % 5), n)

    work(1000), work(1001)
    before = pm.cache.stats().compiles
    for n in (1002, 1003, 4096, 70_001):
        work(n)
    assert pm.cache.stats().compiles == before


def test_where_and_clip(device):
    host = np.array([NAN, -2, 0.5, 3], np.float32)
    x, low = xp.asarray(host), np.array([[0], [NAN]], np.float32)
    assert_matches(xp.where(x > 0, x, 7), np.where(host > 0, host, 7))
    assert_matches(xp.where(x, 1, 2j), np.where(host, 1, 2j))
    assert_matches(xp.clip(x, xp.asarray(low), 1), np.clip(host, low, 1))
    assert_matches(xp.clip(x, max=xp.asarray(1.0)), np.clip(host, None, 1))
    assert xp.clip(x).is_apart_from(x)


def test_bad_operands_are_refused_before_anything_is_written(device):
    x = xp.zeros((2, 3), xp.int32)
    elsewhere = xp.zeros(3, xp.int32, device="debug")
    for other, error, text in [
        (xp.ones(4, xp.int32), ValueError, r"\(2, 3\).*\(4,\)"),
        (xp.ones((2, 2, 3), xp.int32), ValueError, r"\(2, 2, 3\).*\(2, 3\)"),
        (elsewhere, ValueError, f"{device} and debug"),
        (1.5, TypeError, "float64.*int32"),
        (np.ones(3), TypeError, "pm.asarray"),
        ("text", TypeError, "unsupported operand"),
    ]:
        with pytest.raises(error, match=text):
            x += other
    assert not x.numpy().any()
    with pytest.raises(TypeError, match=r"pm\.asarray"):
        _ = x == [0, 0, 0]
    with pytest.raises(TypeError, match="at least one"):
        xp.add(1, 2)


def test_the_debug_device_runs_the_same_functions():
    with pm.device("debug"):
        for name in ("nextafter", "logaddexp", "floor_divide", "pow"):
            check_real(name, np.float32)
        z = xp.linspace(-2, 2j, 5)
        assert_matches(xp.acos(z) + xp.arange(5), np.arccos(z.numpy()) + np.arange(5), 8)


def test_numpy_s_ufuncs_stay_on_the_device_or_refuse(device):
    x = xp.asarray([[1.0], [4.0]], xp.float32)
    assert_matches(np.sqrt(x), np.array([[1], [2]], np.float32))
    for use in (np.modf, np.add.reduce, lambda x: np.ones(2) + x, lambda x: np.abs(x, out=x)):
        with pytest.raises(TypeError, match=r"numpy\(\)|pm\.asarray"):
            use(x)


@pytest.mark.parametrize("other", [None, "text", object()])
def test_equality_with_what_is_no_number_is_elementwise(device, other):
    x = pm.asarray([1, 2], pm.int32)
    assert ((x == other).tolist(), (other != x).tolist()) == ([False] * 2, [True] * 2)
    assert other not in x


@pytest.mark.parametrize("other", [range(2), fractions.Fraction(1)])
def test_equality_with_numbers_of_another_kind_is_refused(other):
    with pytest.raises(TypeError, match="cannot be compared"):
        pm.asarray([1, 2], device="cpu") == other  # noqa: B015


class Code(enum.IntEnum):
    two = 2
    huge = 1 << 63


@pytest.mark.parametrize("code", Code)
@pytest.mark.parametrize(
    "function",
    [
        lambda xp, x, code: x * code,
        lambda xp, x, code: xp.maximum(code, x),
        lambda xp, x, code: xp.where(x > 100, x, code),
    ],
)
def test_an_int_enum_promotes_as_in_numpy(function, code):
    host = np.uint8([130, 1])
    expected, x = function(np, host, np.asarray(code)[()]), pm.asarray(host, device="cpu")
    for called in (function, function, pm.fuse(function)):
        result = called(xp, x, code)
        assert (result.dtype, result.tolist()) == (expected.dtype, expected.tolist())
    assert xp.result_type(x, code) == xp.map(operator.mul, x, code).dtype == expected.dtype


BEYOND_THE_STANDARD = "cbrt exp2 fabs fmax fmin fmod degrees deg2rad heaviside logaddexp2 rint"


@pytest.mark.parametrize("name", BEYOND_THE_STANDARD.split())
def test_a_ufunc_of_kernels_runs_on_arrays_though_the_standard_lacks_it(name):
    ufunc = getattr(np, name)
    for dtypes in itertools.product((*STANDARD, np.float16), repeat=ufunc.nin):
        if all(np.dtype(dtype).kind != "c" for dtype in dtypes):  # Empty arrays compile nothing.
            hosts = [np.empty(0, dtype) for dtype in dtypes]
            arrays = [xp.asarray(x, device="cpu") for x in hosts]
            assert ufunc(*arrays).dtype == ufunc(*hosts).dtype, dtypes
    hosts = [np.int16([-7, 0, 3, 9]), np.float32([2, 0.5, -4, 1])][: ufunc.nin]
    found = ufunc(*(xp.asarray(x, device="cpu") for x in hosts))
    np.testing.assert_allclose(found.numpy(), ufunc(*hosts), rtol=1e-6)
