"""Applies the type rules: which type two numbers meet in, and which an operation computes in.

The rules are NumPy 2's, and a test holds them to NumPy for every operation and pair of types.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.language import dtypes
from pumice.language.dtypes import FLOAT16, FLOAT32, FLOAT64, INT8, INT64, KINDS, DType
from pumice.language.functions import COMPARISON, FUNCTIONS, As, Rule
from pumice.language.signature import FLOAT, INT, Scalar

_RANKS = {"bool": 0, "signed": 1, "unsigned": 1, "float": 2}
_FLOAT_FOR_INTEGER = {1: FLOAT16, 2: FLOAT32, 4: FLOAT64, 8: FLOAT64}
"""By the integer's size in bytes: the float that NumPy takes to hold it."""

RULES: dict[str, Rule] = {name: x.rule for name, x in FUNCTIONS.items() if x.rule}
COMPARISONS: dict[str, Callable[..., Any]] = {
    name: x.operator for name, x in FUNCTIONS.items() if x.rule == COMPARISON and x.operator
}


def promote(a: Scalar, b: Scalar, float_type: DType | None = None) -> Scalar | None:
    """Return the type in which two numbers meet, or `None` for uint64 and a signed type.

    `float_type` is the kernel's `float=` option, the type of every float result of integers.
    """
    if a.is_subclass or b.is_subclass:
        return _promote_subclass(a, b, float_type)
    if (_RANKS[KINDS[a.dtype]], a.weak) < (_RANKS[KINDS[b.dtype]], b.weak):
        a, b = b, a
    if _RANKS[KINDS[a.dtype]] == _RANKS[KINDS[b.dtype]] and a.weak:
        return b
    if a.weak and not b.weak:
        return Scalar(INT64 if a == INT else float_type or FLOAT64)
    if b.weak or KINDS[b.dtype] == "bool" or a == b:
        return a
    if not dtypes.is_float(a.dtype):
        promoted = np.promote_types(a.dtype, b.dtype)
        return Scalar(promoted) if dtypes.is_integer(promoted) else None
    if dtypes.is_float(b.dtype):
        return Scalar(_wider_float(a.dtype, b.dtype))
    if b.dtype.itemsize == 1:
        return a
    return Scalar(_wider_float(a.dtype, _float_for(b.dtype, float_type)))


def _promote_subclass(a: Scalar, b: Scalar, float_type: DType | None) -> Scalar | None:
    """Promote an `IntEnum` or its like, which meets a typed number as int64 or float64 does."""
    if a.weak and b.weak and not (float_type and FLOAT64 in (a.dtype, b.dtype)):
        return max(a, b, key=lambda x: (_RANKS[KINDS[x.dtype]], x.is_subclass))

    def typed(x: Scalar) -> Scalar:
        if x.weak and float_type and x.dtype == FLOAT64:
            return Scalar(float_type)
        return Scalar(x.dtype) if x.is_subclass else x

    return promote(typed(a), typed(b), float_type)


def _wider_float(a: DType, b: DType) -> DType:
    """Return the float that holds both. Two different narrow floats meet in float32."""
    return a if a == b else max(FLOAT32, a, b, key=lambda dtype: dtype.itemsize)


def _float_for(integer: DType, float_type: DType | None) -> DType:
    return float_type or _FLOAT_FOR_INTEGER[integer.itemsize]


def computes_in(rule: Rule, common: Scalar, float_type: DType | None = None) -> Scalar | None:
    """Return the type in which an operation takes its operands, or `None` if it refuses them."""
    if common.weak and KINDS[common.dtype] == "bool" and not rule.is_bitwise:
        common = INT
    match (rule.on_bools, rule.on_integers, rule.on_floats)[_RANKS[KINDS[common.dtype]]]:
        case As.SAME:
            return common
        case As.INTEGER:
            return Scalar(INT8)
        case As.SMALL_FLOAT | As.DOUBLE if common.weak and not float_type:
            return FLOAT
        case As.SMALL_FLOAT:
            return Scalar(_float_for(common.dtype, float_type))
        case As.DOUBLE:
            return Scalar(float_type or FLOAT64)
        case As.REFUSED:
            return None
