"""Remove the checks that cannot fail, and hoist to the launch those that only its sizes decide.

    kernel.load %a[%i]    ->    kernel.load %a[%i] safe [0]
                                requires ["size(0) <= shape(a, 0)"]

A hoisted check never faults. A launch that fails it gets a variant in which the check is still at
the access, so it faults only if that access runs.

Needs: assumed bounds. Leaves: the checks that depend on data.
"""

from collections.abc import Iterator
from functools import partial

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp, array_name
from pumice.dialects.kernel import INDEX_CHECK
from pumice.dialects.writer import Writer
from pumice.passes.analyses.integers.bounds import Bounds
from pumice.passes.analyses.integers.conditions import Comparison
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.arrays import access_extent
from pumice.passes.base import KernelPass
from pumice.passes.remarks import remark, wants_remarks
from pumice.passes.rewriting import erase, find, replace, select


class RemoveChecks(KernelPass):
    name = "remove-checks"

    def run(self, context: Context, function: FuncOp) -> None:
        bounds = Bounds(Ranges(function))
        expressions = bounds.expressions
        holds = partial(bounds.holds, context)

        def in_range(op: kernel.IndexedAccess, axis: int) -> bool:
            index = expressions.of(op.indices[axis])
            extent = expressions.of_formula(access_extent(function, op, axis))
            return holds(op, index, extent - 1 - index)

        # First, since an index into a view is in range only where the view's own check holds.
        settled: list[arith.SelectOp] = []
        for op in find(function, kernel.AssertOp):
            if (function.unchecked and INDEX_CHECK in op.attributes) or holds(
                op, *_goals(op.operands[0], bounds)
            ):
                settled += _take_as_true(op)
        for op in find(function, kernel.IndexedAccess):
            op.mark_safe(
                [axis for axis in op.checked_axes if function.unchecked or in_range(op, axis)]
            )
        for op in settled:  # only now, since `bounds` refers to them
            replace(op, op.operands[1])
        if wants_remarks(context):
            _describe(context, function)


def _describe(context: Context, function: FuncOp) -> None:
    help = "a guard that implies the range, or `checked=False`, would remove it"
    accesses = [op for op in find(function, kernel.IndexedAccess) if op.checked_axes]
    views = [op for op in find(function, kernel.AssertOp) if INDEX_CHECK in op.attributes]
    for op in accesses:
        axes = " and ".join(map(str, op.checked_axes))
        noun = "axes" if " " in axes else "axis"
        which = f" along {noun} {axes}" if op.index_count > 1 else ""
        remark(context, op, f"the index into {array_name(op.array)}{which} is still checked", help)
    for op in views:
        remark(context, op, "this index is still checked", help)
    if not accesses and not views:
        remark(context, function, "no index check remains in the code")


def _take_as_true(check: kernel.AssertOp) -> list[arith.SelectOp]:
    """Remove a check, and return the selects whose condition has thereby become true."""
    users = (use.operation for use in check.condition.uses if use.index == 0)
    choices = [op for op in select(users, arith.SelectOp) if op.parent is check.parent]
    for op in choices:
        op.operands[0] = Writer.before(op).constant(True, i1)
    erase(check)
    return choices


def _goals(condition: SSAValue, bounds: Bounds) -> Iterator[Polynomial]:
    """Yield polynomials such that, if none is negative, `condition` is true."""
    clauses = [condition]
    for clause in clauses:
        op = clause.owner
        if isinstance(op, arith.AndIOp):
            clauses += (operand for operand in op.operands if operand not in clauses)
        elif isinstance(op, arith.CmpiOp) and op.operands[0].type != i1:
            comparison = Comparison.of(op)
            left, right = map(bounds.expressions.of, comparison[1:])
            match comparison.predicate:
                case "eq":
                    yield from (left - right, right - left)
                case "ne":
                    yield (
                        right - left if bounds.interval(left - right).high < 0 else left - right
                    ) - 1
                case "slt" | "sle":
                    yield right - left - comparison.gap
                case _:
                    yield from (left, right - left - comparison.gap)
        else:
            yield Polynomial.of(-1)
