"""Every operator and function gives NumPy's value on the edge values of every type."""

import itertools
import math
import operator
from typing import NamedTuple

import ml_dtypes
import numpy as np
import pytest
from scipy import special

import pumice as pm
from pumice.language.dtypes import KINDS
from tests.denormals import may_be_flushed

TYPES = pytest.mark.parametrize("dtype", KINDS, ids=str)
EXTRA_FLOATS = (pm.bfloat16, pm.float8_e4m3fn, pm.float8_e5m2)


class Case(NamedTuple):
    function: object
    arity: int
    reference: object
    ulps: int = 0
    signs_zero: bool = True


def each(module, names, arity, ulps=0):
    return [Case(f := getattr(module, name), arity, f, ulps) for name in names.split()]


def as_math_does(reference):
    """`math` reads integers as Python floats, and leaves a typed float its width."""

    def compute(*operands):
        kind = type(operands[0]) if isinstance(operands[0], np.floating) else np.float64
        result = reference(*map(np.float64, operands))
        return result if isinstance(result, np.bool_) else kind(result)

    return compute


def as_int_does(rounding):
    def compute(x):
        if not isinstance(x, np.floating):
            return np.int64(x.astype(np.int64))
        whole = float(rounding(x))
        return np.int64(0 if math.isnan(whole) else int(max(-(2**63), min(whole, 2**63 - 1))))

    return compute


def where_it_fits(function, rounding):
    """Elsewhere it faults, which test_whole_numbers.py checks."""

    def guarded(compute, zero):
        return lambda x: compute(x) if abs(float(x)) < 2.0**63 else zero

    return Case(guarded(function, 0), 1, guarded(as_int_does(rounding), np.int64(0)))


def small_power(a, b):
    return a ** (b & 7)


def float_power(a, b):
    return a**b if isinstance(a, np.floating) else None


def choice(a, b):
    return np.where(a > b, a, b)


def clip_to_itself(a, b):
    return np.clip(a, b, b)


def quotient_and_rest(a, b):
    return divmod(a, b)[0] if a > b else divmod(a, b)[1]


TRANSCENDENTAL = "cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh"
INVERSES = ["sin", "cos", "tan", "sinh", "cosh", "tanh"]

OPERATORS = [
    *each(operator, "add sub mul truediv floordiv mod lshift rshift and_ or_ xor", 2),
    *each(operator, "eq ne lt le gt ge", 2),
    *each(operator, "neg pos abs invert", 1),
    *(Case(f, 2, f) for f in (min, max, small_power, quotient_and_rest)),
    Case(pow, 2, float_power, 4),
    Case(abs, 1, abs),
    Case(bool, 1, np.bool_),
    Case(float, 1, np.float64),
    Case(int, 1, as_int_does(np.trunc)),
    where_it_fits(round, np.rint),
]
UFUNCS = [
    *each(np, "add subtract multiply divide floor_divide remainder fmod copysign", 2),
    *each(np, "left_shift right_shift bitwise_and bitwise_or bitwise_xor", 2),
    *each(np, "equal not_equal less less_equal greater greater_equal", 2),
    *each(np, "logical_and logical_or logical_xor", 2),
    *(case._replace(signs_zero=False) for case in each(np, "minimum maximum fmin fmax", 2)),
    *each(np, "negative positive absolute invert floor ceil trunc rint square sign fabs", 1),
    *each(np, "sqrt isnan isinf isfinite logical_not", 1),
    *each(np, TRANSCENDENTAL + " degrees radians rad2deg deg2rad", 1, 6),
    *each(np, " ".join(f"arc{name}" for name in INVERSES), 1, 6),
    *each(np, "arctan2 hypot", 2, 6),
    Case(np.signbit, 1, np.signbit),
    Case(np.power, 2, float_power, 6),
    Case(choice, 2, lambda a, b: choice(a, b)[()]),
    Case(clip_to_itself, 2, clip_to_itself, signs_zero=False),
]
MATH = [
    *(
        Case(getattr(math, name), 1, as_math_does(getattr(np, name)), 6)
        for name in f"{TRANSCENDENTAL} sqrt fabs degrees radians isnan isinf isfinite".split()
    ),
    *(
        Case(getattr(math, f"a{name}"), 1, as_math_does(getattr(np, f"arc{name}")), 6)
        for name in INVERSES
    ),
    *(where_it_fits(getattr(math, name), getattr(np, name)) for name in ("floor", "ceil", "trunc")),
    Case(math.erf, 1, as_math_does(special.erf), 6),
    Case(math.erfc, 1, as_math_does(special.erfc), 64),
    Case(math.gamma, 1, as_math_does(lambda x: special.gamma(x) if x != -np.inf else np.nan), 64),
    Case(math.lgamma, 1, as_math_does(lambda x: np.inf if np.isinf(x) else math_lgamma(x)), 64),
    Case(pm.rsqrt, 1, as_math_does(lambda x: 1 / np.sqrt(x)), 4),
    Case(math.copysign, 2, as_math_does(np.copysign)),
    Case(math.fmod, 2, as_math_does(np.fmod)),
    Case(math.atan2, 2, as_math_does(np.arctan2), 6),
    Case(math.hypot, 2, as_math_does(np.hypot), 6),
    Case(math.pow, 2, as_math_does(operator.pow), 6),
]
CASES = OPERATORS + UFUNCS + MATH


def math_lgamma(x):
    """SciPy's overflows on subnormal numbers."""
    return -np.log(abs(x)) if abs(x) < 1e-300 else special.gammaln(x)


def edge_values(dtype):
    if KINDS[dtype] == "bool":
        return np.array([False, True])
    if KINDS[dtype] == "float":
        info = ml_dtypes.finfo(dtype)
        sizes = [0, 0.5, 0.75, 1, 1.5, 3, 7, info.smallest_subnormal, info.max, np.inf]
        values = [sign * float(size) for size in sizes for sign in (1, -1)]
        return np.array([*values, 2.5, np.nan]).astype(dtype)
    info = np.iinfo(dtype)
    values = [0, 1, 2, 5, 7, info.bits - 1, info.bits, info.max // 2 + 1, info.max]
    return np.array(values + ([-1, -2, -7, info.min + 1, info.min] if info.min else []), dtype)


def expected_of(case, operands):
    """ml_dtypes computes in float32 and rounds the result. `None` is for a refused type."""
    kind = type(operands[0])
    is_extra = kind in EXTRA_FLOATS and case.function is not np.sign  # which keeps a -0.0
    try:
        with np.errstate(all="ignore"):
            result = case.reference(*(np.float32(x) if is_extra else x for x in operands))
            return kind(result) if is_extra and isinstance(result, np.float32) else result
    except TypeError:
        return None


def agrees(case, got, expected):
    if KINDS[expected.dtype] != "float":
        return int(got) == int(expected) % 2**64
    info, got, expected = ml_dtypes.finfo(expected.dtype), float(got), float(expected)
    if case.ulps and math.isinf(got) and abs(expected) == info.max:
        return got * expected > 0  # one step past the largest number is infinity
    if not math.isfinite(expected):
        return got == expected or (math.isnan(got) and math.isnan(expected))
    if not case.ulps:
        same_sign = math.copysign(1, got) == math.copysign(1, expected)
        return got == expected and (same_sign or not case.signs_zero)
    ulp = max(abs(expected) * float(info.eps), float(info.smallest_subnormal))
    return abs(got - expected) <= (case.ulps if info.bits > 16 else 1) * ulp


@pm.kernel
def on_loaded(integers, floats, a, b, calls: pm.Const[tuple]):
    i = pm.global_id()
    operands = a[i], b[i]
    for row, (function, arity, is_float) in enumerate(calls):
        (floats if is_float else integers)[row, i] = function(*operands[:arity])


@pm.kernel
def on_literals(integers, floats, calls: pm.Const[tuple]):
    for row, (function, operands, is_float) in enumerate(calls):
        (floats if is_float else integers)[row] = function(*operands)


def mistakes(results):
    """The first wrong result of each function."""
    found = {}
    for case, operands, integer, real in results:
        expected = expected_of(case, operands)
        got = real if KINDS[expected.dtype] == "float" else integer
        sign_of_nan = case.function in (np.signbit, np.copysign, math.copysign) and np.isnan(
            float(operands[-1])
        )
        if not sign_of_nan and not agrees(case, got, expected):
            if may_be_flushed(*operands, expected):
                continue
            found.setdefault(case.function, f"{operands} gave {got}, not {expected!r}")
    return found


def accepting(cases, sample):
    """The cases that take operands of these types, and whether each gives a float."""
    results = [(case, expected_of(case, sample[: case.arity])) for case in cases]
    return [(case, KINDS[x.dtype] == "float") for case, x in results if x is not None]


def check_loaded(cases, pairs):
    cases = accepting(cases, pairs[0])
    integers, floats = (np.zeros((len(cases), len(pairs)), x) for x in (np.uint64, np.float64))
    calls = tuple((case.function, case.arity, is_float) for case, is_float in cases)
    on_loaded.over(len(pairs))(integers, floats, *map(np.array, zip(*pairs, strict=True)), calls)
    found = mistakes(
        (case, pair[: case.arity], integers[row, column], floats[row, column])
        for row, (case, _) in enumerate(cases)
        for column, pair in enumerate(pairs)
    )
    assert not found, "\n".join(f"{function}: {text}" for function, text in found.items())


@TYPES
def test_functions_of_loaded_values_match_numpy(device, dtype):
    check_loaded(CASES, list(itertools.product(edge_values(dtype), repeat=2)))


@TYPES
def test_functions_of_literals_match_numpy(device, rng, dtype):
    values = edge_values(dtype)
    trials = [
        (case, tuple(rng.choice(values, case.arity)), is_float)
        for case, is_float in accepting(CASES, tuple(values[:2]))
    ]
    integers, floats = (np.zeros(len(trials), x) for x in (np.uint64, np.float64))
    calls = tuple((case.function, *rest) for case, *rest in trials)
    on_literals.over(1)(integers, floats, calls)
    assert not mistakes(
        (case, operands, integers[row], floats[row])
        for row, (case, operands, _) in enumerate(trials)
    )


ARITHMETIC = each(
    operator, "add sub mul truediv floordiv mod lshift rshift and_ or_ xor lt ge eq", 2
)


def with_literal(case, literal, on_the_left):
    function = case.function
    bound = (lambda x: function(literal, x)) if on_the_left else (lambda x: function(x, literal))
    bound.__qualname__ = f"{function.__name__} with {literal} {on_the_left=}"
    return case._replace(function=bound, arity=1, reference=bound)


@pytest.mark.parametrize(
    ("kind", "literals"),
    [
        (pm.int8, (0, -1, 4, -128)),
        (pm.uint32, (1, 8, 7, 2**32 - 1)),
        (pm.int64, (1, -1, 4, -7)),
        (pm.float16, (0.1, 3, -1)),
        (pm.float32, (0.0, -0.0, 1, 2, 0.1, math.inf)),
    ],
)
def test_a_loaded_value_and_a_literal_match_numpy(device, kind, literals):
    cases = [with_literal(*x) for x in itertools.product(ARITHMETIC, literals, (True, False))]
    check_loaded(cases, [(x, x) for x in edge_values(np.dtype(kind))])


@pytest.mark.parametrize(
    "kinds",
    [
        (pm.int8, pm.uint8),
        (pm.uint32, pm.int16),
        (pm.bool, pm.int8),
        (pm.int16, pm.float16),
        (pm.float32, pm.uint64),
    ],
)
def test_values_of_two_types_match_numpy(device, kinds):
    check_loaded(ARITHMETIC, list(itertools.product(*(edge_values(np.dtype(x)) for x in kinds))))


def test_a_softened_reciprocal_root_keeps_its_accuracy_and_special_values(device):
    @pm.kernel
    def closeness(out, x):
        i = pm.global_id()
        out[i] = pm.rsqrt(x[i] * x[i] + 2e-38)

    x = np.float32([0, 1e-30, 0.3, -7, 1e19, 1e30, np.inf, np.nan])
    closeness.over(x.size)(out := np.empty_like(x), x)
    with np.errstate(all="ignore"):
        expected = np.float64(x * x + np.float32(2e-38)) ** -0.5
    np.testing.assert_allclose(out, expected, rtol=4e-7)


@pytest.mark.parametrize("dtype", [pm.float16, pm.bfloat16])
@np.errstate(all="ignore")
def test_exp_of_every_narrow_float_is_within_half_a_place_and_a_hundredth(device, dtype):
    @pm.kernel
    def exp(out, x):
        out[pm.global_id()] = math.exp(x[pm.global_id()])

    x = np.arange(1 << 16, dtype=np.uint16).view(dtype)
    exp.over(x.size)(out := np.empty_like(x), x)
    exact, found = np.exp(x.astype(float)), out.astype(float)
    slack = 0.01 * ml_dtypes.finfo(dtype).eps.astype(float) / 2
    low, high = ((exact * (1 + n * slack)).astype(dtype).astype(float) for n in (-1, 1))
    if device.name.startswith("vulkan"):
        low[exact < 2.0**-126] = 0
    assert ((low <= found) & (found <= high) | np.isnan(found) & np.isnan(exact)).all()
