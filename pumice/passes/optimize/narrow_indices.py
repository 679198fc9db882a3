"""Compute in 32 bits the 64-bit integers that fit, and mark the arithmetic that cannot wrap.

    i = block_idx * 256 + thread_idx  (i64)    ->    (i32, overflow<nsw>)

A GPU's registers have 32 bits. Where intervals do not show that a value fits, the launch is asked.
A division of 32 bits by a value of the launch becomes a multiplication (see `reciprocals`).

Needs: lowered arithmetic and launch. Leaves: conversions where the two widths meet, for `fold`.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import Rewriter

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width, is_integer
from pumice.dialects.writer import NO_SIGNED_WRAP, Writer, constant_of, may_wrap
from pumice.passes.analyses.integers.bounds import Bounds
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.base import KernelPass, assume
from pumice.passes.channels import channels_of
from pumice.passes.optimize.reciprocals import DIVISIONS, LaunchDivision
from pumice.passes.rewriting import find, select

_INT32 = Interval.signed(32)
_NATURAL = Interval(0, _INT32.high)
_LARGE_FACTOR = 1 << 16
"""A product with a factor above this is a hash, and would fit 32 bits only in a tiny launch."""

_RING = (arith.AddiOp, arith.SubiOp, arith.MuliOp)
# The low half of the result depends only on the low halves of the operands.
_MODULAR = (*_RING, arith.AndIOp, arith.OrIOp, arith.XOrIOp, arith.SelectOp)
_SIGNED = (arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp, arith.CmpiOp, arith.SIToFPOp)
_SHIFTS = (arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp)
_UNSIGNED = (arith.DivUIOp, arith.RemUIOp, arith.ShRUIOp)
_DIVISIONS = (arith.DivSIOp, arith.RemSIOp)

Use = tuple[Operation, int]


class Group(NamedTuple):
    """Operands and values that must have one type."""

    uses: Sequence[Use]
    values: Sequence[SSAValue]


class NarrowIndices(KernelPass):
    name = "narrow-indices"

    def run(self, context: Context, function: FuncOp) -> None:
        ops = find(function, Operation)
        planner = _Planner(context, function)
        groups = [group for op in ops for group in planner.narrow_groups(op)]
        meets = partial(assume, context, function)
        divisions = [LaunchDivision.of(op, planner.ranges, meets) for op in select(ops, DIVISIONS)]
        narrow_uses = {use for group in groups for use in group.uses}
        for op in select(ops, _RING):
            if planner.ranges.is_exact(op):
                stays_wide = (op, 0) not in narrow_uses
                if stays_wide or planner.operands_fit(op):
                    op.properties["overflowFlags"] = NO_SIGNED_WRAP

        wide_uses = [(op, i) for op in ops for i, x in enumerate(op.operands) if _is_wide(x)]
        for group in groups:
            for value in group.values:
                Rewriter.replace_value_with_new_type(value, i32)
        for op, index in wide_uses:
            operand, type = op.operands[index], i32 if (op, index) in narrow_uses else i64
            if operand.type != type:
                op.operands[index] = _resize(Writer.before(op), operand, type)
        for division in filter(None, divisions):  # last, since their ranges are lost
            division.rewrite()


def _is_wide(value: SSAValue) -> bool:
    return is_integer(value.type) and bit_width(value.type) == 64


def _resize(w: Writer, value: SSAValue, type: Attribute) -> SSAValue:
    if (number := constant_of(value)) is not None:
        return w.constant(number, type)
    return w.resize(value, type)


class _Planner:
    def __init__(self, context: Context, function: FuncOp) -> None:
        self.context = context
        self.ranges = Ranges(function)
        self._bounds: Bounds | None = None
        self._fitting: set[SSAValue] = set()
        self._unproven: set[Polynomial] = set()

    def narrow_groups(self, op: Operation) -> Iterator[Group]:
        if op.regions:
            for channel in channels_of(op):
                if _is_wide(channel.values[0]) and all(map(self._fits, channel.values)):
                    yield Group(channel.inputs, channel.values)
            if isinstance(op, scf.ForOp) and _is_wide(op.operands[0]) and self._counter_fits(op):
                yield Group([(op, 0), (op, 1), (op, 2)], [op.body.block.args[0]])
            return
        uses = [(op, index) for index, operand in enumerate(op.operands) if _is_wide(operand)]
        results = [result for result in op.results if _is_wide(result)]
        if (uses or results) and self._can_narrow(op):
            yield Group(uses, results)

    def operands_fit(self, op: Operation, interval: Interval = _INT32) -> bool:
        return all(
            self.ranges.at(op, x).within(interval) or (interval == _INT32 and x in self._fitting)
            for x in op.operands
            if _is_wide(x)
        )

    def _fits(self, value: SSAValue) -> bool:
        return not _is_wide(value) or self.ranges.of(value).within(_INT32)

    def _can_narrow(self, op: Operation) -> bool:
        if not may_wrap(op):
            return False  # an offset, whose width `lower-accesses` has chosen
        result_fits = all(map(self._fits, op.results))
        if (
            type(op) in _RING
            and not result_fits
            and self.ranges.is_exact(op)
            and self.operands_fit(op)
        ):
            result_fits = self._launch_allows(op, self._expression(op.results[0]))
            if result_fits:
                self._fitting.add(op.results[0])
        if not result_fits:
            return False
        if type(op) in _SHIFTS and not self.ranges.at(op, op.operands[1]).within(Interval(0, 31)):
            return False
        if type(op) in _UNSIGNED:
            return self.operands_fit(op, _NATURAL)
        if type(op) in _DIVISIONS:
            return self.operands_fit(op, Interval(-_INT32.high, _INT32.high))
        if type(op) in (*_SIGNED, *_SHIFTS):
            return self.operands_fit(op)
        return type(op) in _MODULAR or isinstance(op, kernel.LaunchIndex | low.LaunchValueOp)

    def _counter_fits(self, loop: scf.ForOp) -> bool:
        """Return whether a loop's counter fits 32 bits, even one step past the last trip."""
        _, stop, step = loop.operands[:3]
        beyond = self.ranges.at(loop, stop).high - 1 + self.ranges.at(loop, step).high
        if not all(
            self.ranges.at(loop, x).within(_INT32) or x in self._fitting for x in loop.operands[:3]
        ):
            return False
        return beyond <= _INT32.high or self._launch_allows(
            loop, self._expression(stop) - 1 + self._expression(step)
        )

    def _expression(self, value: SSAValue) -> Polynomial:
        self._bounds = self._bounds or Bounds(self.ranges)
        return self._bounds.expressions.of(value)

    def _launch_allows(self, op: Operation, value: Polynomial) -> bool:
        assert self._bounds is not None
        if any(
            monomial and abs(factor) > _LARGE_FACTOR for monomial, factor in value.terms.items()
        ):
            return False
        # The copies of a jammed index differ by constants, and a proof that fails is slow.
        if (variable := value - value.constant) in self._unproven:
            return False
        fits = self._bounds.holds(self.context, op, value - _INT32.low, -value + _INT32.high)
        if not fits:
            self._unproven.add(variable)
        return fits
