"""Gives an array's strides as launch formulas, which are constants wherever the launch allows."""

import math
from collections.abc import Sequence

from xdsl.context import Context
from xdsl.ir import SSAValue

from pumice.dialects.function import FuncOp
from pumice.dialects.kernel import IndexedAccess
from pumice.dialects.types import Space, array_type
from pumice.dialects.writer import constant_of
from pumice.passes.base import assume, prefer
from pumice.plan.formulas import Formula, leaf

_MAX_PACKED = 8
_SHORT_STRIDES = -1, 2, 3, 4
_LARGE_SPAN = 1 << 16
"""Smaller arrays share one variant for all their strides."""


def strides_of(context: Context, function: FuncOp, array: SSAValue) -> list[Formula]:
    """Return the stride of each axis, in elements. Call it before accesses are lowered.

    For an argument, the launch is asked whether the last stride is 1. If only small constants
    index that axis, as in `rgb[y, x, 2]`, it is also asked whether those short rows are packed one
    after another. Neighbouring work items then access neighbouring memory. If the last stride is
    not 1, it is asked whether another is, and whether the last is short, as in `a[::-1]`.
    """
    type = array_type(array)
    axes = range(len(type.shape))
    if type.space != Space.GLOBAL or not axes:
        dense = (math.prod(n or 0 for n in type.shape[axis + 1 :]) for axis in axes)
        return [leaf("number", stride) for stride in dense]
    strides = [leaf("stride", function.name_of(array), axis) for axis in axes]
    if not assume(context, function, strides[-1].equals(1)):
        for axis in axes[-2::-1]:  # as in `a.T` or `a.mT`
            if assume(context, function, strides[axis].equals(1)):
                strides[axis] = leaf("number", 1)
                break
        strides[-1] = _short_stride(context, function, array, strides[-1])
        return strides
    strides[-1] = leaf("number", 1)
    if type.shape[-1] is not None:
        return _with_packed_items(context, function, type.shape, strides)
    for length in _likely_row_lengths(array):
        if assume(context, function, strides[-2].equals(length)):
            strides[-2] = leaf("number", length)
            break
    return strides


def _with_packed_items(
    context: Context, function: FuncOp, shape: Sequence[int | None], strides: list[Formula]
) -> list[Formula]:
    """Return strides that are constants as far as vectors or matrices lie one after another."""
    step = 1
    for axis in reversed(range(len(shape) - 1)):
        if (length := shape[axis + 1]) is None:
            break
        # Three numbers are often padded to four.
        likely = (3, 4) if (length, step) == (3, 1) else (length * step,)
        found = (n for n in likely if assume(context, function, strides[axis].equals(n)))
        if not (step := next(found, 0)):
            break
        strides[axis] = leaf("number", step)
    return strides


def _short_stride(context: Context, function: FuncOp, array: SSAValue, stride: Formula) -> Formula:
    """Return a last stride as a constant, if a vector can then be loaded whole and shuffled."""
    if assume(context, function, stride.equals(0)):
        return leaf("number", 0)
    if prefer(context, function, leaf("span", function.name_of(array)).at_least(_LARGE_SPAN)):
        for number in _SHORT_STRIDES:
            if assume(context, function, stride.equals(number)):
                return leaf("number", number)
    return stride


def _likely_row_lengths(array: SSAValue) -> tuple[int, ...]:
    last = len(array_type(array).shape) - 1
    users = (use.operation for use in array.uses)
    columns = {constant_of(op.indices[last]) for op in users if isinstance(op, IndexedAccess)}
    if not last or len(columns) < 2 or not columns <= set(range(_MAX_PACKED)):
        return ()
    length = max(columns) + 1
    return (3, 4) if length == 3 else (length,)  # Three numbers are often padded to four.
