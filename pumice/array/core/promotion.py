"""The dtype in which operands meet. The rules are NumPy 2's, and a kernel's for narrow floats."""

from collections.abc import Sequence
from functools import cache, reduce
from typing import Any

import numpy as np

from pumice.array.core.base import BaseArray
from pumice.language.dtypes import (
    BOOL,
    COMPLEX,
    FLOAT32,
    FLOAT64,
    INT64,
    KINDS,
    DType,
    as_numpy_operand,
    is_subclass_number,
)

Type = DType | str
"""A dtype, or the name of a class of Python number. The class itself would equal a dtype."""

_COMPLEX64 = np.dtype(np.complex64)
_PYTHON: dict[type, str] = {bool: "Python bool", int: "Python int", float: "Python float"}
_PYTHON[complex] = "Python complex"
_DEFAULTS = dict(zip(_PYTHON.values(), (BOOL, INT64, FLOAT64, np.dtype(complex)), strict=True))
_RANKS = {"bool": 0, "signed": 1, "unsigned": 1, "float": 2, "complex": 3}


def kind_of(dtype: DType) -> str:
    """Return "bool", "signed", "unsigned", "float", "complex" or "record"."""
    return KINDS.get(dtype) or ("complex" if dtype in COMPLEX else "record")


def rank_of(dtype: DType) -> int:
    """Return 0 for bools, 1 for integers, 2 for floats and 3 for complex numbers."""
    if dtype.names:
        raise TypeError(f"a record is not a number: {dtype}")
    return _RANKS[kind_of(dtype)]


def type_of(x: Any) -> Type:
    if isinstance(x, BaseArray):
        return x.layout.spec.dtype
    if name := _PYTHON.get(type(x)):
        return name
    if isinstance(x, np.generic) and (x.dtype.names or kind_of(x.dtype) != "record"):
        return x.dtype
    if is_subclass_number(x):
        return type_of(as_numpy_operand(x))
    remedy = ": put it on the device with `pm.asarray`" * isinstance(x, np.ndarray | list | tuple)
    raise TypeError(f"an operand must be a `pm.Array` or a number, not {type(x).__name__}{remedy}")


def _is_narrow(dtype: DType) -> bool:
    return kind_of(dtype) == "float" and dtype.itemsize < 4


@cache
def _promote_two(a: DType, b: DType) -> DType:
    if a == b:
        return a
    low, high = sorted((a, b), key=rank_of)
    if _is_narrow(high) and rank_of(low) < rank_of(high) and low.itemsize == 1:
        return high
    return np.promote_types(*(FLOAT32 if _is_narrow(x) else x for x in (a, b)))


def promote(types: Sequence[Type]) -> DType:
    """Return the common dtype. A Python number counts only if it outranks all the dtypes."""
    strong = [x for x in types if not isinstance(x, str)]
    weak = max((_DEFAULTS[x] for x in types if isinstance(x, str)), key=rank_of, default=None)
    if not strong:
        assert weak is not None
        return weak
    if len(set(strong)) > 1:  # floats first, or int8 and uint8 would widen them as int16 does
        strong.sort(key=rank_of, reverse=True)
    common = reduce(_promote_two, strong)
    if weak is None or rank_of(weak) <= rank_of(common):
        return common
    return _promote_two(common, _COMPLEX64) if kind_of(common) == "float" else weak
