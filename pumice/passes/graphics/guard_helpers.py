"""Keep a fragment that runs only for its neighbours' derivatives from spinning for ever.

    while atomic.add(a, 0, 1) < n: ...    ->    while not helper() and ...

Such a helper's stores are lost and its atomics give anything, so it would never see the flag of its
own fault, nor win a compare-and-swap. A discarded fragment may go on as one.

Needs: lowered accesses and bounded loops. Leaves: atomics that no helper runs.
"""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from pumice.dialects import graphics, kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import ArrayType, Space
from pumice.dialects.writer import Writer
from pumice.language.dtypes import BOOL
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace
from pumice.passes.threads import read, write


class GuardHelpers(KernelPass):
    name = "guard-helpers"

    def run(self, context: Context, function: FuncOp) -> None:
        if graphics.stage_of(function) != "fragment":
            return
        loops = find(function, scf.WhileOp)
        _leave_after(function, kernel.AssertOp, [x for x in loops if find(x, low.PollOp)])
        _leave_after(
            function, graphics.DiscardOp, [x for x in loops if find(x, graphics.DiscardOp)]
        )
        for loop in loops:
            if _atomics(loop):
                _go_on_only_if(loop, _is_real(_at_test(loop)))
        for op in _atomics(function):
            _skip_in_helpers(op)


def _atomics(outer: Operation) -> list[low.FlatAccess]:
    found = find(outer, low.FlatAccess)
    return [op for op in found if op.atomic_kind and op.array_type.space == Space.GLOBAL]


def _is_real(w: Writer) -> SSAValue:
    return w.not_(w.insert(graphics.IsHelperOp, (), [i1]).result)


def _at_test(loop: scf.WhileOp) -> Writer:
    assert loop.before_region.block.last_op is not None
    return Writer.before(loop.before_region.block.last_op)


def _go_on_only_if(loop: scf.WhileOp, condition: SSAValue) -> None:
    test = (w := _at_test(loop)).anchor
    assert test is not None
    test.operands[0] = w.and_(test.operands[0], condition)


def _leave_after(function: FuncOp, kind: type[Operation], loops: Sequence[scf.WhileOp]) -> None:
    """End these loops once this fragment has itself faulted, or been discarded."""
    if not loops:
        return
    top = Writer.at_start(function.body.block, function.location)
    going = top.insert(low.AllocaOp, (), [ArrayType.get([1], BOOL, Space.LOCAL)]).result
    write(top, going, 0, top.constant(True, i1))
    for op in find(function, kind):
        w = Writer.before(op)
        holds = op.condition if isinstance(op, kernel.AssertOp) else w.constant(False, i1)
        write(w, going, 0, w.and_(read(w, going, 0, i1), holds))
    for loop in loops:
        _go_on_only_if(loop, read(_at_test(loop), going, 0, i1))


def _skip_in_helpers(op: Operation) -> None:
    w = Writer.before(op)
    guard = w.branch(
        _is_real(w),
        lambda w: w.copy(op, {}).results,
        (lambda w: [w.constant(0, x) for x in op.result_types]) if op.results else None,
    )
    replace(op, *guard.results)
