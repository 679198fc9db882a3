"""Split a triangular loop into the trips that all work items of a block make, and the others.

    for k in range(i + 1):    ->    for k in range(common): ...      common <= lowest i + 1
        ...                         for k in range(common, i + 1): ...

The first loop is the same for all the items, so they can share its loads. Its trips are a multiple
of 16, which lets it be staged.

Needs: a kernel that `weigh-launch` has marked, with several axes. Leaves: `schedule.span` for
`form-blocks`.
"""

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntAttr, UnitAttr, i64
from xdsl.ir import SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.dependence import computation_of
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.nests.estimates import trips_of
from pumice.passes.analyses.nests.legality import why_unschedulable
from pumice.passes.analyses.nests.nest import Nest, exit_of, is_ragged, is_rare, wants_schedule
from pumice.passes.base import KernelPass, prefer
from pumice.passes.channels import LOOPS
from pumice.passes.effects import can_speculate
from pumice.passes.rewriting import defining_op, find, replace

_MULTIPLE = 16
_LEAST_TRIPS = 48


class AlignTrips(KernelPass):
    name = "align-trips"

    def run(self, context: Context, function: FuncOp) -> None:
        if not wants_schedule(function) or len(function.domain) < 2:
            return
        nest = Nest(function)
        found = [(x, axis) for x in nest.loops if (axis := _triangular_axis(nest, x)) is not None]
        if found and not why_unschedulable(context, nest):
            for loop, axis in found:
                if prefer(context, function, trips_of(function, loop).at_least(_LEAST_TRIPS)):
                    _split(nest, loop, axis)


def _triangular_axis(nest: Nest, loop: scf.ForOp) -> int | None:
    """Return the axis in whose id an innermost loop's bounds are linear, if it shares a load."""
    is_plain = constant_of(loop.step) == 1 and not (exit_of(loop) or find(loop, LOOPS))
    if (
        not is_plain
        or loop.step.type != i64
        or is_rare(loop)
        or not is_ragged(nest, loop)
        or not nest.is_together(loop)
    ):
        return None
    expressions, axes = nest.bounds.expressions, set[int]()
    for bound in (loop.lb, loop.ub):
        polynomial = expressions.of(bound)
        for atom in (x for x in polynomial.atoms if x >= 0 and expressions.values[x] in nest.own):
            item, linear = (
                defining_op(expressions.values[atom], kernel.GlobalIdOp),
                polynomial.split(atom),
            )
            if item is None or linear is None:
                return None
            axes.add(item.axis.data)
        steps = computation_of([bound], nest.own.__contains__)
        if not (
            all(map(can_speculate, steps))
            and nest.bounds.ranges.of(bound).within(Interval.signed(62))
        ):
            return None
    if len(axes) != 1:
        return None
    ids = [op.result for op in find(nest.function, kernel.GlobalIdOp) if op.axis.data in axes]
    indices = (op.indices for op in find(loop, kernel.LoadOp))
    uses = (computation_of(x, lambda _: True) for x in indices)
    return min(axes) if any(all(x.results[0] not in ids for x in steps) for steps in uses) else None


def _split(nest: Nest, loop: scf.ForOp, axis: int) -> None:
    w = Writer.before(loop)
    span = w.insert(schedule.SpanOp, (), [i64] * 2, axis=IntAttr(axis))

    def extreme(bound: SSAValue, kind: type[arith.MinSIOp | arith.MaxSIOp]) -> SSAValue:
        """A linear bound has its extremes at the ends of the span."""
        steps, ends = computation_of([bound], nest.own.__contains__), list[SSAValue]()
        for end in span.results if steps else ():
            copies: dict[SSAValue, SSAValue] = {}
            for op in steps:
                if isinstance(op, kernel.GlobalIdOp):
                    copies[op.result] = w.resize(end, op.result.type)
                else:
                    w.copy(op, copies)
            ends.append(copies[bound])
        return w.apply(kind, *ends) if ends else bound

    low, high = extreme(loop.lb, arith.MaxSIOp), extreme(loop.ub, arith.MinSIOp)
    whole = w.apply(arith.ShRSIOp, w.subtract(high, low), _MULTIPLE.bit_length() - 1)
    high = w.add(low, w.multiply(w.apply(arith.MaxSIOp, whole, 0), _MULTIPLE))
    ranges = [(low, high), (high, loop.ub)]
    if low is not loop.lb:
        ranges.insert(0, (loop.lb, w.apply(arith.MinSIOp, low, loop.ub)))
    state = loop.operands[3:]
    for start, stop in ranges:
        part = w.copy(loop, {})
        part.operands = [start, stop, loop.step, *state]
        if start is not low:
            part.attributes[schedule.FEW] = UnitAttr()
        state = part.results
    replace(loop, *state)
