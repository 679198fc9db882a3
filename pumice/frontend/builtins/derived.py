"""Inlines the bodies in `pumice.library.derived`, on operands typed as `math` or NumPy would."""

import math
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import partial, reduce
from typing import Any

import numpy as np

from pumice.frontend.values.compound import shapes
from pumice.frontend.values.compound.aggregates import Complex
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.operators import apply
from pumice.frontend.values.scalars.arithmetic import as_float, converted, operate
from pumice.frontend.values.scalars.conversions import adopt, type_of
from pumice.frontend.values.scalars.value import Value, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes
from pumice.language.functions import FUNCTIONS, REAL, REAL_TO_BOOL
from pumice.language.signature import BOOLEAN, INT, Scalar
from pumice.library import body_named, derived

Handler = Callable[..., Any]

_REAL_OPERATIONS = {1: "fabs", 2: "copysign", 3: "fma"}
"""For each arity, an operation with the rule `REAL`, from which a body takes its operands' type."""


def as_numpy(name: str, t: Trace, *operands: Traced) -> Traced:
    """Inline the body of the function `name`, as NumPy would apply it."""
    return _each(partial(_ufunc, _body_of(name), _REAL_OPERATIONS[len(operands)]), t, *operands)


def as_math(name: str, t: Trace, *operands: Traced) -> Traced:
    """Inline the body of the function `name`, as `math` would apply it."""
    return _math(_body_of(name), t, operands)


def dist(t: Trace, p: Traced, q: Traced, /) -> Traced:
    return _inline(t, derived.dist, p, q)


def _body_of(name: str) -> Callable[..., object]:
    function = FUNCTIONS[name]
    assert function.body and function.rule in (REAL, REAL_TO_BOOL)
    return body_named(function.body)


def _inline(t: Trace, function: Callable[..., object], *operands: Traced) -> Traced:
    return t.dispatch.inline(t, function, operands, {})


def _integer(t: Trace, x: Traced) -> Traced:
    if dtypes.is_float((type := type_of(t, x)).dtype):
        raise t.error("type", f"this takes an integer, not {type}")
    dtype = dtypes.INT8 if type.dtype == dtypes.BOOL else type.dtype
    return converted(t, x, Scalar(dtype), checked=True)


def _like(t: Trace, operation: str, *operands: Traced) -> list[Any]:
    """Convert the operands to the type that the ufunc of that name gives for them."""
    type = type_of(t, operate(t, operation, *operands, as_ufunc=True))
    return [converted(t, x, type) for x in operands]


def _each(handler: Handler, t: Trace, *operands: Traced) -> Traced:
    """Call a handler as a ufunc is applied: on each number of the vectors among the operands."""
    return shapes.each(t, partial(handler, t), operands, "a ufunc")


def _ufunc(function: Callable[..., object], like: str, t: Trace, *operands: Traced) -> Traced:
    return _inline(t, function, *_like(t, like, *operands))


def _of_integers(function: Callable[..., object], t: Trace, x: Traced, y: Traced) -> Traced:
    return _inline(t, function, *(_integer(t, z) for z in _like(t, "maximum", x, y)))


def _reciprocal(t: Trace, x: Traced) -> Traced:
    if isinstance(x, Complex):
        return apply(t, "divide", 1, x, as_ufunc=True)
    return _ufunc(derived.reciprocal, "square", t, x)


def _float_power(t: Trace, x: Traced, y: Traced) -> Traced:
    double = Scalar(t.float_type or dtypes.FLOAT64)
    return operate(t, "power", converted(t, x, double), converted(t, y, double))


def _math(
    function: Callable[..., object], t: Trace, floats: tuple[Traced, ...], *others: Traced
) -> Traced:
    """Inline a function of `math`.

    A float that comes back has the type in which `floats` meet, and an integer is Python's.
    """
    numbers = [as_float(t, x) for x in floats]
    type = type_of(t, reduce(partial(operate, t, "copysign"), numbers[1:] or numbers, numbers[0]))

    def returned(x: Traced) -> Traced:
        dtype = type_of(t, x).dtype
        return (
            x if dtype == dtypes.BOOL else converted(t, x, type if dtypes.is_float(dtype) else INT)
        )

    result = _inline(t, function, *(converted(t, x, Scalar(type.dtype)) for x in numbers), *others)
    return tuple(map(returned, result)) if isinstance(result, tuple) else returned(result)


def _of_magnitudes(
    function: Callable[..., object], neutral: int, t: Trace, /, *integers: Traced
) -> Traced:
    sizes = [_inline(t, derived.magnitude, _integer(t, x)) for x in integers]
    return converted(t, reduce(partial(_inline, t, function), sizes) if sizes else neutral, INT)


def _isclose(
    t: Trace, a: Traced, b: Traced, *, rel_tol: Traced = 1e-9, abs_tol: Traced = 0.0
) -> Traced:
    return _math(derived.isclose, t, (a, b), rel_tol, abs_tol)


def _power(t: Trace, base: Traced, exp: Traced, mod: Traced = None) -> Traced:
    if mod is None:
        return apply(t, "power", base, exp)
    operands: list[Any] = [base, exp, mod]
    if not all(is_numeric(x) and type_of(t, x) in (INT, BOOLEAN) for x in operands):
        message = "`pow` with a modulus takes only Python's integers"
        raise t.error("type", message, "convert each argument with `int(...)`")
    constants = [x for x in operands if isinstance(x, int)]
    if len(constants) == len(operands):
        with suppress(ValueError):  # which is then a fault
            return pow(*constants)
    if not all(-(2**63) <= x < 2**63 for x in constants):
        message = "`pow` with a modulus needs arguments that fit int64, unless all are constants"
        raise t.error("integer-range", message, "for a modulus of 2**64, multiply `np.uint64`s")
    return _inline(t, derived.power_modulo, *(Value(t, adopt(t, x, INT), INT) for x in operands))


def _unary(handler: Handler) -> Handler:
    return lambda t, x, /: _each(handler, t, x)


def _binary(handler: Handler) -> Handler:
    return lambda t, x, y, /: _each(handler, t, x, y)


IRREGULAR: dict[Hashable, Handler] = {
    pow: _power,
    math.gcd: partial(_of_magnitudes, derived.gcd, 0),
    math.lcm: partial(_of_magnitudes, derived.lcm, 1),
    math.isqrt: lambda t, n, /: _inline(t, derived.isqrt, _integer(t, n)),
    math.ldexp: lambda t, x, i, /: _math(derived.ldexp, t, (x,), _integer(t, i)),
    math.isclose: _isclose,
    np.gcd: _binary(partial(_of_integers, derived.gcd)),
    np.lcm: _binary(partial(_of_integers, derived.lcm)),
    np.bitwise_count: _unary(lambda t, x: _inline(t, derived.bitwise_count, _integer(t, x))),
    np.reciprocal: _unary(_reciprocal),
    np.float_power: _binary(_float_power),
    np.ldexp: _binary(
        lambda t, x, i: _inline(t, derived.ldexp, *_like(t, "fabs", x), _integer(t, i))
    ),
    # These two return tuples, which a vector cannot hold.
    np.frexp: lambda t, x, /: _ufunc(derived.frexp, "fabs", t, x),
    np.modf: lambda t, x, /: _ufunc(derived.modf, "fabs", t, x),
}
"""The handlers of the spellings whose parameters or types are their own."""
