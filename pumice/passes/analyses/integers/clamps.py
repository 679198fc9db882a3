"""Finds the integers between which a float has been clamped.

    min(max(x, 0), float(n) - 1)    ->    at most n - 1, and at least the lesser of 0 and n - 1

A limit says nothing of NaN, which most clamps let through. Rounding keeps order, so a limit holds
as long as the float's type holds it exactly. The caller must see to that: see `MAX_EXACT`.
"""

import math
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects import math as maths
from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Operation, SSAValue

from pumice.dialects.writer import constant_of, predicate_of
from pumice.passes.rewriting import defining_op

MAX_EXACT = 1 << 23
"""No offset is larger than this, so a float32 holds each limit whose base is no larger either."""
ABOVE, BELOW = 1, -1

_MAX_DEPTH = 6
_KEEPING_INTEGERS = (
    *(arith.ExtFOp, arith.TruncFOp),
    *(maths.FloorOp, maths.CeilOp, maths.TruncOp, maths.RoundOp, maths.RoundEvenOp),
)
"""Operations that keep order, and change no integer."""
_SIDES = {"gt": ABOVE, "ge": ABOVE, "lt": BELOW, "le": BELOW}
_EXTREMES: dict[type[Operation], int] = {arith.MaxnumfOp: ABOVE, arith.MinnumfOp: BELOW}


class Limit(NamedTuple):
    """The integer `base + offset`, or just `offset`."""

    base: SSAValue | None
    offset: int


def limits(value: SSAValue, side: int, depth: int = _MAX_DEPTH) -> list[Limit]:
    """Return integers, the farthest of which a float does not pass on one side, or else none."""
    op = value.owner
    if value.type not in (f32, f64) or not depth or not isinstance(op, Operation):
        return []
    if (number := constant_of(value)) is not None:
        return _shifted([Limit(None, 0)], number, side)
    if isinstance(op, arith.SIToFPOp):
        return [Limit(op.operands[0], 0)]
    if isinstance(op, _KEEPING_INTEGERS):
        return limits(op.operands[0], side, depth - 1)
    if (shift := _shift(op)) is not None:
        return _shifted(limits(op.operands[0], side, depth - 1), shift, side)
    if not isinstance(op, (arith.SelectOp, *_EXTREMES)):
        return []
    arms = {arm: limits(arm, side, depth - 1) for arm in op.operands[-2:]}
    if _extreme(op) == -side:
        # A `min` may pass over a NaN, so only an arm that is never one limits it.
        for arm, found in arms.items():
            if found and _is_number(arm):
                return found
    return [limit for found in arms.values() for limit in found] if all(arms.values()) else []


def _shift(op: Operation) -> float | None:
    """Return the constant that an operation adds to its first operand, if it is such a sum."""
    sign = {arith.AddfOp: 1, arith.SubfOp: -1}.get(type(op))
    number = constant_of(op.operands[1]) if sign else None
    return sign * number if sign and number is not None else None


def _shifted(known: list[Limit], by: float, side: int) -> list[Limit]:
    if not math.isfinite(by):
        return []
    moved = [Limit(x.base, x.offset + side * math.ceil(side * by)) for x in known]
    return moved if all(abs(x.offset) <= MAX_EXACT for x in moved) else []


def _is_number(value: SSAValue) -> bool:
    """Return whether a float that has limits is certainly not NaN."""
    op = value.owner
    if isinstance(op, Operation) and (isinstance(op, _KEEPING_INTEGERS) or _shift(op) is not None):
        return _is_number(op.operands[0])
    return isinstance(op, arith.ConstantOp | arith.SIToFPOp)


def _extreme(op: Operation) -> int | None:
    """Return `ABOVE` for a `max` and `BELOW` for a `min`, whatever either makes of a NaN."""
    if not isinstance(op, arith.SelectOp):
        return _EXTREMES.get(type(op))
    test, then, otherwise = op.operands
    if either := defining_op(test, arith.OrIOp):  # NumPy's `minimum` also asks for NaN.
        unordered = defining_op(either.rhs, arith.CmpfOp)
        if not (unordered and predicate_of(unordered) == "uno"):
            return None
        if not {*unordered.operands} <= {then, otherwise}:
            return None
        test = either.lhs
    comparison = defining_op(test, arith.CmpfOp)
    if not comparison or not (side := _SIDES.get(predicate_of(comparison)[1:])):
        return None
    return {(then, otherwise): side, (otherwise, then): -side}.get((comparison.lhs, comparison.rhs))
