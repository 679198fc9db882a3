"""Make a short loop's trips a constant of the variant, and unroll it.

    for v in range(y - r, y + r + 1):    ->    requires ["r + r + 1 == 3"]
        s += a[v]                              s += a[y - r];  s += a[y - r + 1];  s += a[y - r + 2]

A filter whose size is an argument then shares loads between work items, as one of a fixed size
does. A longer loop whose trips are the same for all work items is made to count from 0. Nothing is
fixed that would give a maths function a constant, since `x ** 3` need not round as `x ** k` does.

Needs: a kernel that `weigh-launch` has marked, and resolved launch values. Leaves: folded
arithmetic.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import math, scf
from xdsl.dialects.builtin import AnyFloat
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.dependence import Dependences
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.analyses.nests.estimates import exact_count
from pumice.passes.analyses.nests.folds import fold_of
from pumice.passes.analyses.nests.nest import exit_of, wants_schedule
from pumice.passes.base import KernelPass, assume, prefer
from pumice.passes.channels import LOOPS
from pumice.passes.optimize.tidy import tidy
from pumice.passes.optimize.unroll import unroll
from pumice.passes.remarks import remark
from pumice.passes.rewriting import find, replace, substitute
from pumice.plan.formulas import LEAVES, Formula, leaf

_EXACT = math.AbsFOp, math.CopySignOp, math.FmaOp, math.SqrtOp, math.FloorOp, math.CeilOp
_INEXACT = {*math.Math.operations, kernel.LibmOp} - {*_EXACT}


@dataclass(frozen=True)
class FixTrips(KernelPass):
    name = "fix-trips"

    max_trips: int = 15
    max_ops: int = 640
    """The most operations that one loop may become."""

    def run(self, context: Context, function: FuncOp) -> None:
        loops = find(function, scf.ForOp)
        if not wants_schedule(function) or not loops:
            return
        expressions = Expressions(function, Ranges(function))
        counts = {loop: exact_count(expressions, loop) for loop in loops}
        starts = {loop: loop.lb for loop in loops}
        settled: dict[Formula, int] = {}
        sensitive, arrives = _sensitive_values(function), find(function, schedule.ArriveOp)
        for loop in reversed(loops):  # inner loops first
            if (count := counts[loop]) is None:
                continue
            is_straight = not find(loop, LOOPS) and not exit_of(loop)
            is_straight &= not (arrives and fold_of(loop))  # Its trips are the launch's pieces.
            is_straight &= sensitive.isdisjoint(loop.body.block.args)
            most = min(self.max_trips, self.max_ops // len(find(loop, Operation)))
            trips = _value_of(context, function, count, most) if is_straight else None
            if trips is not None:
                _count_from_zero(loop, leaf("number", trips))
                remark(context, loop, f"unrolled, since this launch makes {trips} trips")
                for term in find(loop, schedule.TermOp):
                    replace(term, term.value)
                unroll(loop, range(trips))
                settled |= _solve(count, trips)
            elif max(expressions.of(loop.lb).atoms, default=-1) >= 0:
                _count_from_zero(loop, count)
        if any(loop.parent is None or loop.lb is not starts[loop] for loop in loops):
            _substitute(function, settled, sensitive)
            tidy(context, function)


def _sensitive_values(function: FuncOp) -> set[SSAValue]:
    """Return the values from which alone an operand of an inexact maths function may come."""
    data: set[SSAValue] = {x for x in function.body.block.args if isinstance(x.type, AnyFloat)}
    operands: list[SSAValue] = []
    for op in find(function, Operation):
        operands += op.operands if type(op) in _INEXACT else ()
        is_computed = not op.regions and not data.isdisjoint(op.operands)
        if isinstance(op, kernel.GlobalIdOp | kernel.LoadOp) or is_computed:
            data.update(op.results)
    foldable = [x for x in operands if x not in data and constant_of(x) is None]
    return Dependences(function).behind(foldable) if foldable else set()


def _solve(count: Formula, trips: int) -> dict[Formula, int]:
    """Return the value of the launch that a count of trips gives away, if the count is linear."""
    unknown = {part for part in count.leaves() if part.head != "number"}
    if len(unknown) != 1 or not _is_linear(count):
        return {}
    at_0, at_1 = (count.evaluate(lambda x, n=n: n if x in unknown else x.args[0]) for n in (0, 1))
    return {unknown.pop(): (trips - at_0) // (at_1 - at_0)} if at_1 != at_0 else {}


def _is_linear(formula: Formula) -> bool:
    if formula.head in LEAVES:
        return True
    is_scaling = formula.head == "*" and any(x.head == "number" for x in formula.args)
    return (is_scaling or formula.head in ("+", "-")) and all(map(_is_linear, formula.args))


def _substitute(function: FuncOp, settled: dict[Formula, int], kept: set[SSAValue]) -> None:
    """Put constants for some values of the launch, such as a radius, wherever they are used."""
    w = Writer.at_start(function.body.block, function.location)
    passed = (op.result for op in find(function, low.LaunchValueOp))
    for value in (*function.body.block.args, *passed) if settled else ():
        if value not in kept and (formula := formula_of(function, value)) in settled:
            substitute(value, w.constant(settled[formula], value.type))


def _value_of(context: Context, function: FuncOp, count: Formula, most: int) -> int | None:
    """Return a loop's trips in this launch, if they are from 1 to `most`."""
    if count.head == "number":
        return count.args[0] if count.args[0] <= most else None
    if not most or prefer(context, function, count.at_least(most + 1)):
        return None
    found = (n for n in range(1, most + 1) if assume(context, function, count.equals(n)))
    return next(found, None)


def _count_from_zero(loop: scf.ForOp, count: Formula) -> None:
    w, start, counter = Writer.before(loop), loop.lb, loop.body.block.args[0]
    loop.operands = [
        w.constant(0, start.type),
        w.launch_value(count, start.type),
        *loop.operands[2:],
    ]
    uses = list(counter.uses)
    shifted = Writer.at_start(loop.body.block, loop.location).add(start, counter)
    shifted.name_hint = counter.name_hint
    for use in uses:
        use.operation.operands[use.index] = shifted
