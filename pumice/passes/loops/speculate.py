"""Run the usual arm of a guard for all work items, and guard only its effects.

    if 0 <= x - 1:               v = a[x - 1]  (quiet: 0 if out of range)
        s += a[x - 1]      ->    s = s + v if 0 <= x - 1 else s

Neighbouring work items, or trips, can then run in step and share their loads. A guard is a branch
on the ids, on a loop's counter, or on whether the loop is done. Branches on data stay. A guard that
holds for the whole launch, such as `if i < n`, is removed.

Needs: a kernel that `weigh-launch` has marked, and removed checks. Leaves: quiet loads.
"""

from collections import Counter

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UnitAttr, i1
from xdsl.ir import Block, SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.access import QUIET
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.integers.conditions import Comparison
from pumice.passes.analyses.nests.estimates import typical
from pumice.passes.analyses.nests.nest import Nest, exit_of, wants_schedule
from pumice.passes.arrays import access_extent
from pumice.passes.base import KernelPass, assume, prefer
from pumice.passes.channels import controls_of
from pumice.passes.effects import can_fault, can_speculate, is_terminator
from pumice.passes.optimize.tidy import tidy
from pumice.passes.rewriting import blocks_of, body_of, defining_op, find, guard
from pumice.plan.formulas import chain

_STENCIL_ACCESSES = 3


class Speculate(KernelPass):
    name = "speculate"

    def run(self, context: Context, function: FuncOp) -> None:
        branches = [x for x in find(function, scf.IfOp) if find(x, kernel.LoadOp)]
        if not wants_schedule(function) or not branches:
            return
        nest = Nest(function)
        usual = [(op, truth) for op in branches if (truth := _usual(context, nest, op)) is not None]
        certain = {op for op, truth in usual if _always_holds(context, nest, op, truth)}
        hoisted = [
            (op, truth) for op, truth in usual if _pays(nest, op) and _can_run(nest, op, truth)
        ]
        for op, truth in usual:
            if op in certain:
                op.operands[0] = Writer.before(op).constant(truth, i1)
        for op, truth in reversed(hoisted):  # inner branches first
            if op not in certain:
                _hoist(op, truth)
        if any(op not in certain for op, _ in hoisted):
            _prove_again(context, function)
        if certain or hoisted:
            tidy(context, function)


def _arm(op: scf.IfOp, truth: bool) -> Block:
    return op.regions[0 if truth else 1].block


def _clauses(condition: SSAValue, truth: bool) -> list[Comparison] | None:
    """Return comparisons that all hold just when a condition is `truth`, if there are such."""
    op = condition.owner
    if isinstance(op, arith.CmpiOp) and op.lhs.type != i1:
        return [Comparison.of(op, truth)]
    if isinstance(op, arith.XOrIOp) and constant_of(op.rhs) == 1:
        return _clauses(op.lhs, not truth)
    if isinstance(op, arith.AndIOp if truth else arith.OrIOp):
        first, second = (_clauses(x, truth) for x in op.operands)
        return first and second and first + second
    return None


def _guards_a_trip(op: scf.IfOp) -> bool:
    """Return whether a branch is the one that skips the trips after a loop's exit."""
    loop = op.parent_op()
    exit = exit_of(loop) if isinstance(loop, scf.ForOp) else None
    negation = defining_op(op.cond, arith.XOrIOp)
    if not (loop and exit and negation and negation.lhs in loop.regions[0].block.args):
        return False
    return exit.done in op.results


def _usual(context: Context, nest: Nest, op: scf.IfOp) -> bool | None:
    """Return the value that a guard mostly has, or `None` if the branch is no guard."""
    loops = [x for x in enclosing(op) if isinstance(x, scf.ForOp)]
    if _guards_a_trip(op):
        return True
    varying = [nest.own, *map(nest.varying, loops)]
    if op.cond in nest.loaded or not any(op.cond in x for x in varying):
        return None
    lengths = [sum(1 for _ in arm.walk()) for arm in blocks_of(op)]
    truth = lengths[0] == max(lengths)
    clauses = _clauses(op.cond, truth)
    if clauses is None or any(x.predicate == "eq" for x in clauses):
        return None
    if loops and op.cond in nest.own and not find(op, scf.ForOp):
        return truth
    # So much work is at stake that the launch is asked about its middle work item and trip.
    sides = [
        (typical(nest.function, x.left), typical(nest.function, x.right), x.gap)
        for x in clauses
        if x.predicate != "ne"
    ]
    needs = [(left + gap).at_most(right) for left, right, gap in sides if left and right]
    if len(needs) < len(sides):
        return None
    return truth if not needs or prefer(context, nest.function, chain("and", needs)) else None


def _always_holds(context: Context, nest: Nest, op: scf.IfOp, truth: bool) -> bool:
    clauses = _clauses(op.cond, truth)
    if not clauses or any(x.predicate not in ("slt", "sle") for x in clauses):
        return False
    of = nest.bounds.expressions.of
    condition = nest.bounds.condition(op, *(of(x.right) - of(x.left) - x.gap for x in clauses))
    return assume(context, nest.function, condition)


def _pays(nest: Nest, op: scf.IfOp) -> bool:
    """Return false for the guards of a stencil with no loop, which `peel-edges` removes."""
    if find(op, scf.ForOp) or not all(isinstance(outer, scf.IfOp) for outer in enclosing(op)):
        return True
    return max(Counter(x.array for x in nest.accesses).values(), default=0) < _STENCIL_ACCESSES


def _can_run(nest: Nest, branch: scf.IfOp, truth: bool) -> bool:
    """Return whether an arm ends, and cannot fault, for an item that would not have taken it."""
    for op in _arm(branch, truth).walk():
        if isinstance(op, schedule.ExitOp):
            if not _guards_a_trip(branch):  # With no real data, this loop may never find its exit.
                return False
        elif isinstance(op, scf.ForOp):
            if constant_of(op.step) is None or not nest.loaded.isdisjoint(controls_of(op)):
                return False
        elif can_fault(op) or not (
            isinstance(op, (scf.IfOp, kernel.LoadOp, kernel.StoreOp, kernel.Allocation))
            or can_speculate(op)
            or is_terminator(op)
        ):
            return False
    return True


def _hoist(op: scf.IfOp, truth: bool) -> None:
    w, arm = Writer.before(op), _arm(op, truth)
    condition = op.cond if truth else w.not_(op.cond)
    for inner in list(arm.walk()):
        if isinstance(inner, kernel.LoadOp):
            inner.properties.pop("safe", None)
            inner.attributes[QUIET] = UnitAttr()
        elif isinstance(inner, kernel.StoreOp):
            guard(inner, condition)
    for inner in body_of(arm):
        w.place(inner)


def _prove_again(context: Context, function: FuncOp) -> None:
    """Mark as safe the indices of quiet loads that are in range without their guards."""
    bounds = Nest(function).bounds
    for op in find(function, kernel.LoadOp):
        for axis in op.checked_axes if QUIET in op.attributes else ():
            index = bounds.expressions.of(op.indices[axis])
            extent = bounds.expressions.of_formula(access_extent(function, op, axis))
            if assume(context, function, bounds.condition(op, index, extent - 1 - index)):
                op.mark_safe([axis])
