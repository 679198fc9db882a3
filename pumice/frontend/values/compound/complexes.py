"""Arithmetic on complex numbers, in terms of their parts."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block

from pumice.frontend.values.compound.aggregates import Complex, part_type
from pumice.frontend.values.scalars.arithmetic import choose, converted, operate
from pumice.frontend.values.scalars.conversions import cast
from pumice.frontend.values.scalars.value import Numeric, Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import INT32
from pumice.language.functions import FUNCTIONS
from pumice.language.signature import Scalar
from pumice.library import body_named

Pair = tuple[Any, Any]

_MULTIPLIED_BELOW = 100


def _real(name: str, *operands: Numeric) -> Any:
    first = operands[0]
    assert isinstance(first, Value)
    return operate(first.trace, name, *operands)


def _where(condition: Value, then: Pair, otherwise: Pair) -> Pair:
    real, imag = (
        choose(condition.trace, condition, *arms) for arms in zip(then, otherwise, strict=True)
    )
    return real, imag


def _multiply(x: Pair, y: Pair) -> Pair:
    (a, b), (c, d) = x, y
    return a * c - b * d, a * d + b * c


def _square(x: Pair) -> Pair:
    a, b = x
    return a * a - b * b, (a + a) * b


def _divide(x: Pair, y: Pair) -> Pair:
    """Divide by Smith's method, which scales by the larger part so that nothing overflows."""
    (a, b), (c, d) = x, y
    is_wide = abs(c) >= abs(d)
    large, small = _where(is_wide, (c, d), (d, c))
    ratio = small / large
    scale = 1 / (large + small * ratio)
    real, imag = _where(is_wide, (a + b * ratio, b - a * ratio), (a * ratio + b, b * ratio - a))
    return _where((c == 0) & (d == 0), (a / abs(c), b / abs(c)), (real * scale, imag * scale))


def _exp(x: Pair) -> Pair:
    size = _real("exp", x[0])
    return _where(x[1] == 0, (size, x[1]), (size * _real("cos", x[1]), size * _real("sin", x[1])))


def _log(x: Pair) -> Pair:
    return _real("log", _real("hypot", *x)), _real("arctan2", x[1], x[0])


def _sqrt(x: Pair) -> Pair:
    a, b = x
    large = _real("sqrt", 0.5 * abs(a) + _real("hypot", 0.5 * a, 0.5 * b))
    small = choose(a.trace, large == 0, 0, abs(b) / (2 * large))
    real, imag = _where(a >= 0, (large, small), (small, large))
    return real, _real("copysign", imag, b)


def _constant(like: Value, real: float, imag: float) -> Pair:
    t, type = like.trace, like.type
    return Value(t, cast(t, real, type.dtype), type), Value(t, cast(t, imag, type.dtype), type)


def _power(x: Pair, y: Pair, exponent: Numeric | Complex) -> Pair:
    """Raise `x` to the power `y`. `exponent` is `y` as it was given, which may be a constant.

    A small whole exponent multiplies, as in NumPy, so that `1j ** 2` is exactly -1.
    """
    if isinstance(exponent, Value | Complex):
        is_whole = (y[1] == 0) & (y[0] == _real("rint", y[0])) & (abs(y[0]) < _MULTIPLIED_BELOW)
        result = _either(is_whole, lambda: _squarings(x, y[0]), lambda: _by_logarithm(x, y))
    elif float(exponent).is_integer() and abs(float(exponent)) < _MULTIPLIED_BELOW:
        result = _whole_power(x, int(exponent), _constant(x[0], 1, 0))
        if int(exponent) >= 0:
            return result
    else:
        result = _by_logarithm(x, y)
    of_zero = _where(y[0] > 0, _constant(x[0], 0, 0), _constant(x[0], math.nan, math.nan))
    return _where((x[0] == 0) & (x[1] == 0) & ((y[0] != 0) | (y[1] != 0)), of_zero, result)


def _either(condition: Value, then: Callable[[], Pair], otherwise: Callable[[], Pair]) -> Pair:
    """Select a pair as `_where` does, but compute only the side that is chosen."""
    t, blocks, parts = condition.trace, (Block(), Block()), []
    for block, arm in zip(blocks, (then, otherwise), strict=True):
        with t.inside(block):
            parts = arm()
            t.insert(scf.YieldOp, [part.ssa for part in parts])
    made = t.insert(scf.IfOp, [condition.ssa], [part.ssa.type for part in parts], blocks)
    real, imag = (Value(t, result, parts[0].type) for result in made.results)
    return real, imag


def _by_logarithm(x: Pair, y: Pair) -> Pair:
    return _exp(_multiply(y, _log(x)))


def _squarings(x: Pair, count: Value) -> Pair:
    bits = converted(count.trace, abs(count), Scalar(INT32))
    one = _constant(count, 1, 0)
    result = _where(_real("bitwise_and", bits, 1), x, one)
    for place in range(1, _MULTIPLIED_BELOW.bit_length()):
        x = _square(x)
        result = _where(_real("bitwise_and", bits, 1 << place), _multiply(result, x), result)
    return _where(count < 0, _divide(one, result), result)


def _whole_power(x: Pair, count: int, one: Pair) -> Pair:
    if count < 0:
        return _divide(one, _whole_power(x, -count, one))
    if count <= 1:
        return x if count else one
    half = _whole_power(x, count // 2, one)
    square = _square(half)
    return _multiply(square, x) if count % 2 else square


def _sin(x: Pair) -> Pair:
    return _real("sin", x[0]) * _real("cosh", x[1]), _real("cos", x[0]) * _real("sinh", x[1])


def _cos(x: Pair) -> Pair:
    return _real("cos", x[0]) * _real("cosh", x[1]), -(_real("sin", x[0]) * _real("sinh", x[1]))


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": lambda x, y: (x[0] + y[0], x[1] + y[1]),
    "subtract": lambda x, y: (x[0] - y[0], x[1] - y[1]),
    "multiply": _multiply,
    "square": _square,
    "divide": _divide,
    "power": _power,
    "negative": lambda x: (-x[0], -x[1]),
    "positive": lambda x: x,
    "conjugate": lambda x: (x[0], -x[1]),
    "absolute": lambda x: _real("hypot", *x),
    "angle": lambda x: _real("arctan2", x[1], x[0]),
    "equal": lambda x, y: (x[0] == y[0]) & (x[1] == y[1]),
    "not_equal": lambda x, y: (x[0] != y[0]) | (x[1] != y[1]),
    "isnan": lambda x: _real("isnan", x[0]) | _real("isnan", x[1]),
    "isinf": lambda x: _real("isinf", x[0]) | _real("isinf", x[1]),
    "isfinite": lambda x: _real("isfinite", x[0]) & _real("isfinite", x[1]),
    "exp": _exp,
    "log": _log,
    "sqrt": _sqrt,
    "sin": _sin,
    "cos": _cos,
}
"""The textbook formulas. Any other function inlines the body that array operations run."""


def operate_complex(t: Trace, name: str, *operands: object, as_ufunc: bool = False) -> Any:
    """Apply an operation to operands of which at least one is complex."""
    if name == "multiply" and operands[0] is operands[1]:
        name, operands = "square", operands[:1]
    body = FUNCTIONS[name].on_complex
    if name not in _OPERATIONS and not body:
        raise t.error(
            "type", f"`{name}` does not take a complex number", "use `.real`, `.imag` or `abs`"
        )
    given = [x.parts if isinstance(x, Complex) else (x, 0) for x in operands]
    type = part_type(t, *(part for pair in given for part in pair))
    type = replace(type, weak=False) if as_ufunc else type

    def typed(pair: Sequence[object]) -> Pair:
        real, imag = (Value(t, cast(t, part, type.dtype), type) for part in pair)
        return real, imag

    if body and name not in _OPERATIONS:
        z = Complex(t, [converted(t, part, Scalar(type.dtype)) for part in given[0]])
        return Complex(t, typed(t.dispatch.inline(t, body_named(body), [z], {}).parts))
    as_given = operands[1:] if name == "power" else ()
    result = _OPERATIONS[name](*map(typed, given), *as_given)
    return Complex(t, result) if isinstance(result, tuple) else result
