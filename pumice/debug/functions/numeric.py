"""The functions of numbers that a kernel can call without source: Python's, NumPy's and ours."""

import cmath
import math
import operator
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import ml_dtypes
import numpy as np

from pumice.debug.functions import containers, matrices, members, vectors
from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import access, operators, sequences
from pumice.debug.operations.operators import apply, truth
from pumice.debug.values.kinds import Refusal, Unknown, Vector, is_constant, to_sample
from pumice.debug.values.numbers import (
    OPERATORS,
    WEAK,
    dtype_of,
    is_inexact,
    kind_of,
    range_of,
    wrap,
)
from pumice.language import dtypes, names, records


def _cast_to(type: type) -> Handler:
    def handler(m: Machine, x: Any = 0, /) -> Any:
        if isinstance(x, Vector):
            return x.map(partial(handler, m))
        return m.numbers.cast(x, m.numbers.resolve(type))

    return handler


def _as_float(m: Machine, x: Any) -> Any:
    """`math` reads any integer as a Python float, and leaves a typed float its width."""
    type = m.numbers.type_of(x)
    return m.numbers.cast(x, type if is_inexact(type) else m.numbers.resolve(float))


def _math(ufunc: np.ufunc) -> Handler:
    def handler(m: Machine, *operands: Any) -> Any:
        result = m.numbers.operate(ufunc, *(_as_float(m, x) for x in operands))
        return bool(result) if isinstance(result, np.bool_) else result

    return handler


def _via_python_math(function: Callable[[float], float], where_it_raises: Handler) -> Handler:
    """Make the handler of a function that NumPy lacks, and that `math` computes in doubles."""

    def handler(m: Machine, x: Any, /) -> Any:
        x = _as_float(m, x)
        try:
            result = function(float(x))
        except (ValueError, OverflowError):
            result = where_it_raises(float(x))
        return m.numbers.cast(np.float64(result), m.numbers.type_of(x))

    return handler


def _gamma_limit(x: float) -> float:
    return math.nan if x <= -1 else math.copysign(math.inf, x)


def _to_int(ufunc: np.ufunc) -> Handler:
    def handler(m: Machine, x: Any, /) -> int:
        if is_inexact(m.numbers.type_of(x)):
            if not -(2.0**63) <= float(x) < 2.0**63:
                m.fault("range", f"no 64-bit integer holds {x!s}")
            x = m.numbers.operate(ufunc, x)
        elif isinstance(x, np.unsignedinteger) and int(x) >= 2**63:
            m.fault("range", f"no signed 64-bit integer holds {x!s}")
        return m.numbers.cast(x, int)

    return handler


def _log(m: Machine, x: Any, base: Any = None, /) -> Any:
    result = _math(np.log)(m, x)
    return result if base is None else apply(m, np.divide, result, _math(np.log)(m, base))


def _hypot(m: Machine, first: Any, /, *others: Any) -> Any:
    return reduce(partial(_math(np.hypot), m), others or (0.0,), first)


def _fma(m: Machine, a: Any, b: Any, c: Any) -> Any:
    operands = [_as_float(m, x) for x in (a, b, c)]
    type = m.numbers.common_type(*operands)
    x, y, z = (float(m.numbers.cast(operand, type)) for operand in operands)
    if not math.isfinite(x) or not math.isfinite(y):
        result = x * y + z
    elif not math.isfinite(z):
        result = z
    elif exact := Fraction(x) * Fraction(y) + Fraction(z):
        result = _round_to(exact, np.promote_types(dtype_of(type), np.float32))
    else:
        result = x * y + z  # for the sign of the zero
    return m.numbers.cast(np.float64(result), type)


def _round_to(exact: Fraction, dtype: dtypes.DType) -> float:
    """Round to the nearest number of a float type, with ties to even."""
    format = ml_dtypes.finfo(dtype)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    quantum = Fraction(2) ** (max(exponent, int(format.minexp)) - int(format.nmant))
    size = abs(round(exact / quantum) * quantum)
    magnitude = math.inf if size >= 2**1024 else float(size)
    return -magnitude if exact < 0 else magnitude


def _rsqrt(m: Machine, x: Any) -> Any:
    x = _as_float(m, x)
    return m.numbers.cast(1 / np.sqrt(np.float64(x)), m.numbers.type_of(x))


def _integer(m: Machine, x: Any) -> int:
    if is_inexact(type := m.numbers.type_of(x)):
        raise Refusal("type", f"this takes an integer, not {type.__name__}")
    return int(_typed(m, x))


def _of_integers(function: Callable[..., int]) -> Handler:
    return lambda m, *given: wrap(function(*(_integer(m, x) for x in given)))


def _isqrt(m: Machine, n: Any, /) -> int:
    if _integer(m, n) < 0:
        m.fault("assert", "assertion failed: `isqrt` takes no negative number")
    return math.isqrt(max(int(n), 0))


def _in_double(function: Callable[..., Any], take: Handler = _as_float) -> Handler:
    """Make the handler of a function that is exact in doubles, and so right for any float type."""

    def handler(m: Machine, *operands: Any) -> Any:
        type = m.numbers.common_type(*(taken := [take(m, x) for x in operands]))
        whole = int if take is _as_float else np.int32
        result = function(*(float(m.numbers.cast(x, type)) for x in taken))

        def cast(x: Any) -> Any:
            return whole(x) if isinstance(x, int) else m.numbers.cast(np.float64(x), type)

        return tuple(map(cast, result)) if isinstance(result, tuple) else cast(result)

    return handler


def _as_ufuncs_float(m: Machine, x: Any) -> Any:
    return m.numbers.operate(np.copysign, x, x, as_ufunc=True)


def _ldexp(take: Handler, m: Machine, x: Any, i: Any, /) -> Any:
    if isinstance(x, Vector) or isinstance(i, Vector):
        return operators.componentwise(partial(_ldexp, take, m), x, i)
    power = np.int32(max(-4096, min(_integer(m, i), 4096)))
    return _in_double(lambda x: np.ldexp(x, power), take)(m, x)


def _remainder(x: float, y: float) -> float:
    return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)


def _ulp(m: Machine, x: Any, /) -> Any:
    format = ml_dtypes.finfo(dtype_of(m.numbers.type_of(_as_float(m, x))))
    scale, least = 2.0 ** (52 - int(format.nmant)), float(format.smallest_subnormal)
    return _in_double(lambda x: max(math.ulp(x) * scale, least))(m, x)


def _isclose(m: Machine, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    type = m.numbers.common_type(_as_float(m, a), _as_float(m, b))
    a, b = (float(m.numbers.cast(x, type)) for x in (a, b))
    return math.isclose(a, b, rel_tol=max(float(rel_tol), 0), abs_tol=max(float(abs_tol), 0))


def _dist(m: Machine, p: Any, q: Any, /) -> Any:
    """Compute `math.dist` as a loop over `zip(p, q)`, which promotes items unless it unrolls."""
    site, points = m.site, [sequences.as_sequence(m, x) for x in (p, q)]
    if len({to_sample(point.count) for point in points}) > 1:
        m.fault("assert", "assertion failed: `dist` takes two points of one length")
    zipped, distance = sequences.zip_(m, *points), 0.0
    unrolls = is_constant(zipped.count)
    m.note_type(
        (site, "item"), None if unrolls else operators.to_unknown(m, zipped.item(Unknown(0)))
    )
    for pair in sequences.each_item(m, zipped):
        pair = operators.convert(m, pair, m.notes.types.get((site, "item")))
        a, b = (operators.at_least_float32(m, _as_float(m, x)) for x in pair)
        distance = _hypot(m, distance, apply(m, np.subtract, a, b))
    return distance


def _typed(m: Machine, x: Any) -> Any:
    type = m.numbers.type_of(x)
    return m.numbers.adopt(x, WEAK.get(type, type))


def _popcount(m: Machine, x: Any) -> int:
    return int.from_bytes(_typed(m, x).tobytes()).bit_count()


def _bitcast(m: Machine, x: Any, dtype: Any) -> Any:
    source, target = dtype_of(m.numbers.type_of(x)), element_type(m, dtype)
    return np.asarray(m.numbers.cast(x, source.type)).view(target)[()]


def element_type(m: Machine, dtype: Any) -> dtypes.DType:
    return records.as_element(m.numbers.resolve(dtype) if isinstance(dtype, type) else dtype)


def _where(m: Machine, condition: Any, x: Any, y: Any, /) -> Any:
    def one(test: Any, a: Any, b: Any) -> Any:
        return _typed(m, m.numbers.adopt(a if truth(test) else b, m.numbers.common_type(a, b)))

    return operators.componentwise(one, condition, *(matrices.as_value(m, z) for z in (x, y)))


def _ufunc(ufunc: np.ufunc) -> Handler:
    return lambda m, *operands: apply(m, ufunc, *operands, as_ufunc=True)


def _clip(m: Machine, a: Any, a_min: Any = None, a_max: Any = None, **named: Any) -> Any:
    bounds = named.get("min", a_min), named.get("max", a_max)
    operands = (x if x is None else matrices.as_value(m, x) for x in (a, *bounds))
    return operators.componentwise(partial(_clip_number, m), *operands)


def _clip_number(m: Machine, a: Any, a_min: Any, a_max: Any) -> Any:
    type = m.numbers.type_of(a)
    for ufunc, bound in ((np.maximum, a_min), (np.minimum, a_max)):
        if isinstance(bound, int) and kind_of(type) in ("signed", "unsigned"):
            valid = range_of(type)  # NumPy lets a bound be looser than the type's own
            bound = max(bound, valid[0]) if ufunc is np.maximum else min(bound, valid[-1])
        a = a if bound is None else m.numbers.operate(ufunc, a, bound, as_ufunc=True)
    return _typed(m, a)


def _logical(ufunc: np.ufunc) -> Handler:
    return lambda m, *given: operators.componentwise(lambda *x: ufunc(*map(truth, x)), *given)


def _round(m: Machine, number: Any, ndigits: Any = None) -> Any:
    return _to_int(np.rint)(m, number) if ndigits is None else members.round_to(m, number, ndigits)


def _round_as_numpy(m: Machine, a: Any, decimals: Any = 0) -> Any:
    def one(x: Any) -> Any:
        return members.round_to(m, _typed(m, x), decimals)

    return operators.componentwise(one, matrices.as_value(m, a))


def _complex(m: Machine, real: Any = 0, imag: Any = None) -> Any:
    """Make a complex number that keeps the width of typed floats, as `math` does."""
    parts = [_as_float(m, x) for x in (real, imag) if x is not None]
    type = m.numbers.resolve(m.numbers.promote(m.numbers.common_type(*parts), complex))
    return _complex_of(type)(m, *parts)


def _complex_of(type: type) -> Handler:
    def handler(m: Machine, real: Any = 0, imag: Any = None, /) -> Any:
        if imag is None:
            return operators.componentwise(lambda x: m.numbers.cast(x, type), real)
        return type(complex(*(m.numbers.cast(x, type).real for x in (real, imag))))

    return handler


def _cmath(ufunc: np.ufunc) -> Handler:
    def handler(m: Machine, z: Any, /) -> Any:
        result = m.numbers.operate(ufunc, _complex(m, z))
        return bool(result) if isinstance(result, np.bool_) else result

    return handler


def _complex_log(m: Machine, z: Any, base: Any = None, /) -> Any:
    result = _cmath(np.log)(m, z)
    return result if base is None else apply(m, np.divide, result, _cmath(np.log)(m, base))


def _complex_isclose(m: Machine, a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0) -> bool:
    a, b = _complex(m, a), _complex(m, b)
    a, b = (complex(m.numbers.cast(x, m.numbers.common_type(a, b))) for x in (a, b))
    return cmath.isclose(a, b, rel_tol=max(float(rel_tol), 0), abs_tol=max(float(abs_tol), 0))


def _phase(m: Machine, z: Any, /) -> Any:
    z = _complex(m, z)
    return m.numbers.operate(np.arctan2, z.imag, z.real)


def _rect(m: Machine, size: Any, angle: Any, /) -> Any:
    return _complex(m, *(apply(m, np.multiply, size, apply(m, f, angle)) for f in (np.cos, np.sin)))


_UFUNCS = [
    x for x in vars(np).values() if isinstance(x, np.ufunc) and x.nout == 1 and not x.signature
]
_SAME_IN_NUMPY = """fabs sqrt cbrt exp exp2 expm1 log2 log10 log1p sin cos tan sinh cosh tanh
    degrees radians isnan isinf isfinite copysign fmod asin acos atan atan2 asinh acosh atanh pow
    nextafter"""
_COMPLEX_IN_NUMPY = """exp log10 sqrt sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh
    isnan isinf isfinite"""


def _power(m: Machine, base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return apply(m, np.power, base, exp)
    try:
        return pow(int(base), int(exp), int(mod))
    except ValueError as error:
        m.fault("assert", f"assertion failed: {error}")
        return 0


ELEMENTWISE: dict[Hashable, Handler] = {
    # Python
    **{python: partial(lambda f, m, *x: apply(m, f, *x), f) for f, python in OPERATORS.items()},
    abs: lambda m, x, /: apply(m, np.absolute, x),
    pow: _power,
    divmod: lambda m, a, b, /: (apply(m, np.floor_divide, a, b), apply(m, np.remainder, a, b)),
    round: _round,
    # math and cmath
    **{getattr(math, name): _math(getattr(np, name)) for name in _SAME_IN_NUMPY.split()},
    **{getattr(math, name): _to_int(getattr(np, name)) for name in ("floor", "ceil", "trunc")},
    **{
        function: _via_python_math(function, lambda x: math.nan)
        for function in (math.erf, math.erfc)
    },
    math.gamma: _via_python_math(math.gamma, _gamma_limit),
    math.lgamma: _via_python_math(math.lgamma, lambda x: math.inf),
    math.log: _log,
    math.hypot: _hypot,
    **{function: _of_integers(function) for function in (math.gcd, math.lcm)},
    **{function: _in_double(function) for function in (math.frexp, math.modf)},
    getattr(math, "fma", names.fma): _fma,  # from Python 3.13
    math.isqrt: _isqrt,
    math.ldexp: partial(_ldexp, _as_float),
    math.remainder: _in_double(_remainder),
    math.ulp: _ulp,
    math.isclose: _isclose,
    **{getattr(cmath, name): _cmath(getattr(np, name)) for name in _COMPLEX_IN_NUMPY.split()},
    cmath.log: _complex_log,
    cmath.isclose: _complex_isclose,
    cmath.phase: _phase,
    cmath.polar: lambda m, z, /: (_cmath(np.absolute)(m, z), _phase(m, z)),
    cmath.rect: _rect,
    # NumPy
    **{ufunc: _ufunc(ufunc) for ufunc in _UFUNCS},
    **{f: _logical(f) for f in (np.logical_and, np.logical_or, np.logical_xor, np.logical_not)},
    np.frexp: _in_double(math.frexp, _as_ufuncs_float),
    np.modf: _in_double(math.modf, _as_ufuncs_float),
    np.ldexp: partial(_ldexp, _as_ufuncs_float),
    np.divmod: lambda m, *x: (_ufunc(np.floor_divide)(m, *x), _ufunc(np.remainder)(m, *x)),
    np.where: _where,
    np.clip: _clip,
    **dict.fromkeys((np.round, np.around), _round_as_numpy),
    np.angle: lambda m, z: _typed(m, _phase(m, z)),
    np.real: lambda m, val: access.read(m, val, ["real"]),
    np.imag: lambda m, val: access.read(m, val, ["imag"]),
    # Pumice
    names.fma: _fma,
    names.rsqrt: _rsqrt,
    names.popcount: _popcount,
    names.bitcast: _bitcast,
}
"""The meanings of the spellings in `pumice.language.functions`, written without that table."""

FUNCTIONS: dict[Hashable, Handler] = {
    **ELEMENTWISE,
    # Conversions
    **{type: _cast_to(type) for type in (bool, int, float)},
    **{dtype.type: _cast_to(dtype.type) for dtype in dtypes.KINDS},
    **{dtype.type: _complex_of(dtype.type) for dtype in dtypes.COMPLEX},
    complex: _complex,
    operator.not_: lambda m, x, /: not truth(x),
    # Effects
    print: lambda m, *args, **options: m.output(*args, **options),
    names.require: lambda m, condition, message: None,
    # Sequences, vectors and matrices
    **containers.FUNCTIONS,
    math.dist: _dist,
    operator.matmul: operators.matrix_product,
    np.matmul: _ufunc(np.matmul),
    records.vec: vectors.make_vector,
    records.mat: vectors.make_matrix,
    names.dot: lambda m, a, b: operators.matrix_product(m, a, b),
    names.cross: vectors.cross,
    names.length: vectors.length,
    names.copy: lambda m, x: x,  # No value is ever changed in place.
}

FOLDED_BY_PYTHON: set[Hashable] = {
    *(x for module in (math, cmath) for x in vars(module).values() if callable(x)),
    *OPERATORS.values(),
    *(int, float, complex, round, ord, abs, pow, divmod, sum),
    *(np.dtype, np.iinfo, np.finfo, ml_dtypes.finfo),
}
"""On Python's own constants these give Python's own result, unless it raises."""
