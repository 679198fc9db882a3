"""What a schedule needs to know of the rows that are reduced."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pumice.array.engine.operands import Axis, size
from pumice.language.dtypes import DType
from pumice.plan import schedules
from pumice.plan.schedules import ACCESS_BYTES, LONGEST_HELD, SOME_ROWS, Rows

_COMMUTATIVE = (
    *(operator.add, operator.mul, operator.and_, operator.or_, operator.xor),
    *(np.add, np.multiply, np.minimum, np.maximum, np.logical_and, np.logical_or),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.fmin, np.fmax),
)

Start = tuple[DType, int]
"""An operand's dtype, and how far its first element is past a multiple of `ACCESS_BYTES`."""


def needs_order(op: Callable[..., Any]) -> bool:
    return not any(op is known for known in _COMMUTATIVE)


def closeness(axis: Axis) -> float:
    return min((abs(step) for step in axis.steps if step), default=math.inf)


def describe(
    kept: Sequence[Axis], along: Sequence[Axis], starts: Sequence[Start | None], in_order: bool
) -> Rows:
    """Describe a reduction's rows. The axes are in the order of the loops, the last fastest."""
    count, length = size(kept), size(along)
    if count >= SOME_ROWS and along and closeness(kept[-1]) <= closeness(along[-1]):
        width = 0
    else:
        width = _width(kept, along[0], starts) if len(along) == 1 and not in_order else 1
        width = 1 if length <= LONGEST_HELD and length % width else width
    return Rows(schedules.rounded_up(length), schedules.rounded_down(count), width, in_order)


def _width(kept: Sequence[Axis], along: Axis, starts: Sequence[Start | None]) -> int:
    read = {n: start for n, start in enumerate(starts) if start and along.steps[n]}
    if not read or any(along.steps[n] != 1 or dtype.names for n, (dtype, _) in read.items()):
        return 1
    width = ACCESS_BYTES // max(dtype.itemsize for dtype, _ in read.values())
    offsets = (
        offset
        for n, (dtype, misalignment) in read.items()
        for offset in (misalignment // dtype.itemsize, *(axis.steps[n] for axis in kept))
    )
    return math.gcd(width, *offsets)
