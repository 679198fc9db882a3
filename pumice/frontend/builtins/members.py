"""The attributes and methods of numbers, vectors and arrays, and rounding to decimal places."""

from collections.abc import Callable, Hashable
from types import MethodType
from typing import Any

import numpy as np

from pumice.frontend.builtins.constructors import part
from pumice.frontend.builtins.matrices.operands import as_value, inline
from pumice.frontend.values.compound import shapes
from pumice.frontend.values.compound.aggregates import Complex, Record, Vector
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.arithmetic import converted, extreme
from pumice.frontend.values.scalars.conversions import as_index, as_number, python_type, type_of
from pumice.frontend.values.scalars.value import Numeric, Value, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, methods
from pumice.language.dtypes import BOOL, INT8, KINDS
from pumice.language.names import Constant
from pumice.language.python.classes import MISSING, is_users
from pumice.language.signature import BOOLEAN, FLOAT, INT, Scalar
from pumice.library import numbers

Handler = Callable[..., Any]

_ROUNDINGS = {
    (True, True): "numbers.round_float",
    (True, False): "numbers.round_integer",
    (False, True): "numbers.round_as_numpy",
    (False, False): "numbers.round_integer_as_numpy",
}
"""By whether the number is Python's, and whether it is a float."""


def _integer(t: Trace, x: Traced, name: str) -> Numeric:
    """Return `x` as a typed integer, for an attribute that only integers have."""
    if isinstance(x, Complex) or dtypes.is_float((type := type_of(t, x)).dtype):
        message = f"only an integer has `{name}`"
        raise t.error("attribute", message, "cast first, with `int(x)` or `pm.bitcast`")
    return converted(t, x, Scalar(INT8 if type.dtype == BOOL else type.dtype))


def _numerator(t: Trace, x: Any) -> Traced:
    typed = _integer(t, x, "numerator")
    return converted(t, x, INT) if type_of(t, x).weak else typed


def _denominator(t: Trace, x: Any) -> int:
    _integer(t, x, "denominator")
    return 1


_OF_NUMBERS: dict[str, Handler] = {
    "dtype": lambda t, x: x.dtype,
    "real": lambda t, x: part(t, x, "real"),
    "imag": lambda t, x: part(t, x, "imag"),
    "numerator": _numerator,
    "denominator": _denominator,
}
_OF_VECTORS: dict[str, Handler] = {
    **{name: _OF_NUMBERS[name] for name in ("dtype", "real", "imag")},
    "shape": lambda t, x: x.shape,
    "ndim": lambda t, x: x.ndim,
    "size": lambda t, x: x.size,
    "T": lambda t, x: x.T,
}


def member(t: Trace, owner: Any, name: str) -> Any:
    """Return `owner.name` of a number, an aggregate or an array, or else `MISSING`."""
    if isinstance(owner, Vector):
        attributes, known = _OF_VECTORS, methods.OF_VECTORS
    elif isinstance(owner, Record):
        attributes, known = {"dtype": _OF_NUMBERS["dtype"]}, Record.METHODS
    elif isinstance(owner, Value | Complex):
        attributes, known = _OF_NUMBERS, methods.OF_NUMBERS
    elif isinstance(owner, ArrayValue | Constant):
        attributes, known = {}, methods.OF_ARRAYS
    elif is_numeric(owner) and not is_users(type(owner)):
        # A Python constant answers for itself where it can, so that the answer is a constant.
        is_own = not isinstance(owner, np.generic) and hasattr(owner, name)
        attributes, known = {}, {} if is_own else methods.OF_NUMBERS
    else:
        return MISSING
    if name in attributes:
        return attributes[name](t, owner)
    return MethodType(known[name], owner) if name in known else MISSING


def round_to(t: Trace, x: Traced, places: Traced) -> Traced:
    """Implement `round(x, places)`: as Python does for its numbers, and as NumPy does for typed."""
    x, digits = as_number(t, x), as_index(t, places, "the number of places")
    type = type_of(t, x)
    if type.weak and isinstance(x, int | float) and isinstance(digits, int):
        return round(x, max(digits, -(1 << 16)))
    if type == Scalar(BOOL):
        raise t.error("type", "a NumPy bool cannot be rounded", "cast first, as with `int(x)`")
    limited: Any = extreme(t, "maximum", [digits, -numbers.MAX_DIGITS])
    limited = extreme(t, "minimum", [limited, numbers.MAX_DIGITS])
    powers = numbers.powers_of_ten()
    power = (as_array(t, powers) if isinstance(limited, Value) else powers)[abs(limited)]
    power = tuple(power) if isinstance(power, np.ndarray) else power
    body = _ROUNDINGS[type.weak, dtypes.is_float(type.dtype)]
    return inline(t, body, converted(t, x, INT) if type == BOOLEAN else x, limited, power)


def round_as_numpy(t: Trace, a: Traced, decimals: Traced = 0) -> Traced:
    """Implement `np.round`, which rounds each part of a complex number by itself."""

    def rounded(x: Any) -> Any:
        if isinstance(x, Complex):
            return Complex(t, [rounded(half) for half in x.parts])
        return round_to(t, converted(t, x, Scalar(type_of(t, x).dtype)), decimals)

    return shapes.each(t, rounded, [as_value(t, a)], "round")


def _item(t: Trace, x: Traced, /) -> Any:
    first, *others = shapes.elements(x)
    if others:
        raise t.error("shape", "only a value of one number has an `item()`", "index it")
    if isinstance(first, Complex):
        return Complex(t, [_item(t, half) for half in first.parts])
    weak = {"bool": BOOLEAN, "float": FLOAT}.get(KINDS[type_of(t, first).dtype], INT)
    return converted(t, first, python_type(t, weak))


def _is_integer(t: Trace, x: Traced, /) -> Traced:
    return inline(t, "numbers.is_integer", x) if dtypes.is_float(type_of(t, x).dtype) else True


def _of_bits(name: str) -> Handler:
    return lambda t, x, /: inline(t, f"numbers.{name}", _integer(t, x, name))


HANDLERS: dict[Hashable, Handler] = {
    np.ndarray.item: _item,
    float.is_integer: _is_integer,
    int.bit_count: _of_bits("bit_count"),
    int.bit_length: _of_bits("bit_length"),
}
