"""Checks the whole range of a loop's indices at once, before the loop.

    for k in range(a, b): x[2*k + c]    ->    2*a + c  and  2*(b - 1) + c  are in range

An index that is linear in the counter lies between its first and last values, unless it wraps.
"""

from dataclasses import dataclass
from functools import reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.writer import Writer, constant_of, predicate_of
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.arrays import access_extent
from pumice.passes.effects import can_speculate
from pumice.passes.rewriting import body_of, defining_op, erase, replace
from pumice.plan.formulas import Formula

# An index that moves less than the product of these two cannot leave an array and wrap back in.
_MAX_SLOPE, _MAX_DISTANCE = 1 << 31, 1 << 32
_RESIZES = (arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp)


@dataclass(frozen=True)
class _Check:
    """That `index` is below `extent`, for one axis of an access, or for an assertion."""

    op: Operation
    axis: int
    index: SSAValue
    extent: SSAValue | Formula


@dataclass(frozen=True)
class Outcome:
    """The values that a range check computes."""

    has_trips: SSAValue
    passes: SSAValue
    """Whether the loop has trips, and none of them fails one of the checks."""
    last: SSAValue
    """The counter on the last trip."""


class RangeCheck:
    """The checks that every trip of a loop makes, of indices that are linear in its counter."""

    def __init__(self, loop: scf.ForOp, ranges: Ranges) -> None:
        self._loop, self._ranges = loop, ranges
        self._counter, *carried = loop.body.block.args
        self._slopes: dict[SSAValue, int | None] = {**dict.fromkeys(carried), self._counter: 1}
        """For each value of the body, the most that it moves in a step of 1, if it is linear."""
        self._asserted: set[SSAValue] = set()
        self._checks: list[_Check] = []
        for op in body_of(loop.body.block) if self._counter.type == i64 else ():
            self._slopes |= dict.fromkeys(op.results, self._slope_of(op))
            self._checks += self._checks_of(op)

    def __bool__(self) -> bool:
        return bool(self._checks)

    @property
    def moves(self) -> bool:
        """Whether some index changes from trip to trip."""
        return any(self._slope(check.index) for check in self._checks)

    @property
    def is_of_counter(self) -> bool:
        """Whether every index is the counter itself."""
        return all(check.index is self._counter for check in self._checks)

    @property
    def narrows(self) -> bool:
        """Whether the counter is known to be small only once the check has passed."""
        bounds = (self._ranges.at(self._loop, bound) for bound in self._loop.operands[:2])
        is_narrow = all(bound.within(Interval.signed(32)) for bound in bounds)
        return not is_narrow and any(check.index is self._counter for check in self._checks)

    def emit(self, w: Writer) -> Outcome:
        start, stop, step = self._loop.operands[:3]
        has_trips, last = w.compare("slt", start, stop), w.subtract(stop, 1)
        if constant_of(step) != 1:
            last = w.subtract(last, w.apply(kernel.ModOp, w.subtract(last, start), step))
        tests = [has_trips]
        farthest = self._ranges.at(self._loop, stop) - self._ranges.at(self._loop, start)
        if farthest.high > _MAX_DISTANCE and not (self.is_of_counter and constant_of(step) == 1):
            tests.append(w.compare("ule", w.subtract(stop, start), _MAX_DISTANCE))
        at_start: dict[SSAValue, SSAValue] = {self._counter: start}
        at_last: dict[SSAValue, SSAValue] = {self._counter: last}
        for index, extent in dict.fromkeys((x.index, x.extent) for x in self._checks):
            is_formula = isinstance(extent, Formula)
            limit = w.launch_value(extent) if is_formula else self._copy(w, extent, at_start)
            if index is self._counter and constant_of(step) == 1 and not self.narrows:
                tests += w.compare("sge", start, 0), w.compare("sle", stop, limit)  # in 32 bits
            else:
                ends = (self._copy(w, index, copies) for copies in (at_start, at_last))
                tests += [w.compare("ult", end, limit) for end in ends]
        return Outcome(has_trips, reduce(w.and_, tests), last)

    def remove_from_loop(self) -> None:
        """The loop must then make trips only where the check has passed."""
        for check in self._checks:
            if isinstance(check.op, kernel.IndexedAccess):
                check.op.mark_safe([check.axis])
            else:
                erase(check.op)
        for op in body_of(self._loop.body.block):
            if self._is_settled(op):
                replace(op, op.operands[1])

    def _is_settled(self, op: Operation) -> bool:
        """An index into a view is chosen by the view's own check, and is -1 where that fails."""
        return isinstance(op, arith.SelectOp) and op.cond in self._asserted

    def _copy(self, w: Writer, value: SSAValue, copies: dict[SSAValue, SSAValue]) -> SSAValue:
        """Compute a linear value for the counter in `copies`."""
        op = defining_op(value, Operation)
        if value not in copies and value in self._slopes and op is not None:
            if self._is_settled(op):
                copies[value] = self._copy(w, op.operands[1], copies)
            else:
                for operand in op.operands:
                    self._copy(w, operand, copies)
                w.copy(op, copies)
        return copies.get(value, value)

    def _slope(self, value: SSAValue) -> int | None:
        return self._slopes.get(value, 0)

    def _slope_of(self, op: Operation) -> int | None:
        """Sums and products of 64 bits may wrap, since they stay linear modulo 2**64."""
        if self._is_settled(op):
            return self._slope(op.operands[1])
        slopes = [slope for x in op.operands if (slope := self._slope(x)) is not None]
        if len(slopes) < len(op.operands) or len(op.results) != 1 or not can_speculate(op):
            return None
        if not any(slopes):
            return 0
        is_wide = op.results[0].type == i64 and not isinstance(op, _RESIZES)
        if not (is_wide or self._ranges.is_exact(op)):
            return None
        if isinstance(op, (arith.AddiOp, arith.SubiOp, *_RESIZES)):
            return sum(slopes)
        if isinstance(op, arith.MuliOp) and not all(slopes):
            factor = op.operands[slopes.index(0)]
            return sum(slopes) * max(self._ranges.at(op, factor).magnitude, 1)
        return None

    def _is_linear(self, index: SSAValue) -> bool:
        slope = self._slope(index)
        return index.type == i64 and slope is not None and slope < _MAX_SLOPE

    def _checks_of(self, op: Operation) -> list[_Check]:
        if isinstance(op, kernel.IndexedAccess) and op.may_fault:
            return [
                _Check(op, axis, op.indices[axis], access_extent(self._ranges.function, op, axis))
                for axis in op.checked_axes
                if self._is_linear(op.indices[axis])
            ]
        test = isinstance(op, kernel.AssertOp) and defining_op(op.condition, arith.CmpiOp)
        if not test or predicate_of(test) != "ult" or not self._is_linear(test.lhs):
            return []
        if self._slope(test.rhs) != 0 or self._ranges.at(test, test.rhs).low < 0:
            return []
        self._asserted.add(test.result)
        return [_Check(op, 0, test.lhs, test.rhs)]
