"""Finds the divisions that only wrap an index around, as a periodic boundary's do.

    (x - 1) % n    ->    x - 1 + n if x - 1 < 0 else x - 1

Such a dividend is at most one period outside `range(n)`, so a comparison stands for the division.
"""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.integers.bounds import Bounds
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.rewriting import defining_op


class Wrap(NamedTuple):
    """Whether the dividend may be in the period below `range(n)`, and in the one above."""

    below: bool
    above: bool

    def divide(self, w: Writer, a: SSAValue, n: SSAValue) -> tuple[SSAValue, SSAValue]:
        """Emit the quotient and the remainder."""
        quotient, remainder = w.constant(0, a.type), a
        if not (self.below or self.above):
            return quotient, remainder
        if self.below:
            is_below = w.compare("slt", a, 0)
            quotient = w.select(is_below, -1, quotient)
            remainder = w.select(is_below, w.add(a, n), remainder)
        if self.above:
            is_above = w.compare("sge", a, n)
            quotient = w.select(is_above, 1, quotient)
            remainder = w.select(is_above, w.subtract(a, n), remainder)
        # This changes no value, but the remainder's range would be lost without it.
        return quotient, w.apply(arith.MinUIOp, remainder, n)


def find_wraps(
    context: Context, ranges: Ranges, divisions: Sequence[kernel.Division]
) -> dict[kernel.Division, Wrap]:
    """The launch is asked only about a divisor that takes the remainder of some sum.

    Each question can cost a variant, and one about `i % width` would seldom get a yes.
    """
    signed = [op for op in divisions if not op.unsigned and constant_of(op.rhs) is None]
    sums = [
        op
        for op in signed
        if isinstance(op, kernel.ModOp) and defining_op(op.lhs, (arith.AddiOp, arith.SubiOp))
    ]
    if not sums:
        return {}
    bounds = Bounds(ranges)
    polynomial = bounds.expressions.of
    periods = {op.rhs for op in sums if _is_plain_sum(polynomial(op.lhs))}

    found: dict[kernel.Division, Wrap] = {}
    for op in signed:
        a, n = polynomial(op.lhs), polynomial(op.rhs)
        if op.rhs not in periods or not _is_plain_sum(a) or ranges.at(op, op.rhs).low < 1:
            continue
        if bounds.holds(context, op, a + n):
            # Without its constant, the question is the same for `x`, `x - 1` and `x - 2`.
            is_above = a.constant > 0 or not bounds.holds(context, op, n - 1 - a + a.constant)
            if not is_above or bounds.holds(context, op, n * 2 - 1 - a):
                found[op] = Wrap(ranges.at(op, op.lhs).low < 0, is_above)
    return found


def _is_plain_sum(a: Polynomial) -> bool:
    return all(len(atoms) == 1 and abs(factor) == 1 for atoms, factor in a.terms.items() if atoms)
