"""The methods of numbers, and rounding to decimal places."""

import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from pumice.debug.machine import Handler, Machine
from pumice.debug.operations.operators import apply
from pumice.debug.values.kinds import Vector
from pumice.debug.values.numbers import WEAK, as_index, is_inexact, kind_of, wrap

_PYTHONS = {"bool": bool, "float": float, "complex": complex}


def round_to(m: Machine, x: Any, places: Any) -> Any:
    """Round Python's numbers as Python does, and typed ones as NumPy does."""
    type = m.numbers.type_of(x)
    digits = max(-400, min(int(as_index(places, "the number of places")), 400))
    if type is float:
        try:
            return round(x, digits)
        except OverflowError:
            return math.copysign(math.inf, x)
    if type in WEAK:
        return wrap(round(x, digits))
    x = m.numbers.cast(x, type)
    with np.errstate(all="ignore"):
        if is_inexact(type):
            return m.numbers.cast(np.round(x, digits), type)
        if digits >= 0:
            return x
        # NumPy's own cast of what does not fit depends on the processor.
        whole = np.uint64 if type is np.uint64 else np.int64
        return m.numbers.cast(m.numbers.cast(np.round(np.float64(x), digits), whole), type)


def _item(m: Machine, x: Any, /) -> Any:
    x = next(x.numbers()) if isinstance(x, Vector) else x
    return m.numbers.cast(x, m.numbers.resolve(_PYTHONS.get(kind_of(m.numbers.type_of(x)), int)))


FUNCTIONS: dict[Hashable, Handler] = {
    complex.conjugate: lambda m, z, /: apply(m, np.conjugate, z, as_ufunc=isinstance(z, Vector)),
    np.ndarray.item: _item,
    float.is_integer: lambda m, x, /: float(x).is_integer(),
    int.bit_count: lambda m, x, /: int(x).bit_count(),
    int.bit_length: lambda m, x, /: int(x).bit_length(),
}
