"""Gives an array's strides as launch formulas, which are constants wherever the launch allows."""

import math

from xdsl.context import Context
from xdsl.ir import SSAValue

from pumice.dialects.function import FuncOp
from pumice.dialects.kernel import IndexedAccess
from pumice.dialects.types import Space, array_type
from pumice.dialects.writer import constant_of
from pumice.passes.base import assume
from pumice.plan.formulas import Formula, leaf

_MAX_PACKED = 8


def strides_of(context: Context, function: FuncOp, array: SSAValue) -> list[Formula]:
    """Return the stride of each axis, in elements. Call it before accesses are lowered.

    For an argument, the launch is asked whether the last stride is 1. If only small constants
    index that axis, as in `rgb[y, x, 2]`, it is also asked whether those short rows are packed one
    after another. Neighbouring work items then access neighbouring memory.
    """
    type = array_type(array)
    axes = range(len(type.shape))
    if type.space != Space.GLOBAL or not axes:
        dense = (math.prod(n or 0 for n in type.shape[axis + 1 :]) for axis in axes)
        return [leaf("number", stride) for stride in dense]
    strides = [leaf("stride", function.name_of(array), axis) for axis in axes]
    if not assume(context, function, strides[-1].equals(1)):
        if len(axes) > 1 and assume(context, function, strides[0].equals(1)):  # as in `a.T`
            strides[0] = leaf("number", 1)
        return strides
    strides[-1] = leaf("number", 1)
    for length in _likely_row_lengths(array):
        if assume(context, function, strides[-2].equals(length)):
            strides[-2] = leaf("number", length)
            break
    return strides


def _likely_row_lengths(array: SSAValue) -> tuple[int, ...]:
    last = len(array_type(array).shape) - 1
    users = (use.operation for use in array.uses)
    columns = {constant_of(op.indices[last]) for op in users if isinstance(op, IndexedAccess)}
    if not last or len(columns) < 2 or not columns <= set(range(_MAX_PACKED)):
        return ()
    length = max(columns) + 1
    return (3, 4) if length == 3 else (length,)  # Three numbers are often padded to four.
