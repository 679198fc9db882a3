"""Give each thread several neighbouring work items, so that its accesses can be 16 bytes wide.

    c[i] = a[i] + b[i]    ->    c[4*i : 4*i+4] = a[4*i : 4*i+4] + b[4*i : 4*i+4]

Each operation is repeated for every item before the next begins. Work items are unordered and each
keeps its own order, so this is right however the arrays overlap. Where the arrays are not aligned,
a thread's items lie a warp apart instead: its accesses stay coalesced, and several are in flight.

A kernel with a loop is left alone: its items are long enough to hide latency by themselves.

Needs: a launch by size, and lowered accesses. Leaves: a scalar tail, and runs of accesses for
`merge-accesses`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer
from pumice.passes.analyses.alignment import alignment_condition
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.work import length_of
from pumice.passes.base import KernelPass, assume
from pumice.passes.channels import LOOPS
from pumice.passes.effects import is_removable
from pumice.passes.remarks import remark
from pumice.passes.rewriting import blocks_of, body_of, erase, find, yielded
from pumice.plan.formulas import leaf

_WARP = 32
_UNALIGNED_ITEMS = 4

Copies = dict[SSAValue, SSAValue]


@dataclass(frozen=True)
class Widen(KernelPass):
    name = "widen"

    bytes: int = 16
    max_ops: int = 1024
    """A thread takes fewer items if its copies of the body would be longer than this."""

    def run(self, context: Context, function: FuncOp) -> None:
        if function.over is None and function.grid:
            return  # A schedule has mapped it.
        if function.over is None:
            remark(context, function, "not widened, since only a launch with `over` can be")
        elif loops := find(function, LOOPS):
            remark(context, loops[0], "not widened, since this loop hides latency by itself")
        else:
            remark(context, function, self._widen_if_possible(context, function))

    def _widen_if_possible(self, context: Context, function: FuncOp) -> str:
        """Widen the kernel if that is possible, and return a remark that says what was done."""
        axis = len(function.domain) - 1
        ids = [op for op in find(function, kernel.GlobalIdOp) if op.axis.data == axis]
        if any(x.head != "size" for x in function.domain[axis].leaves()):
            return "not widened again"
        expressions = Expressions(function)
        if not (streams := _unit_stride_accesses(function, expressions, [op.result for op in ids])):
            return "not widened, since no access moves on by one element from item to item"
        if (most := self.max_ops // sum(map(length_of, find(function, Operation)))) < 2:
            return "not widened, since the kernel is too long to copy"
        widest = max(op.dtype.itemsize for op in streams)
        items, gap = min(self.bytes // widest, 1 << most.bit_length() - 1), 1
        if items < 2:
            return f"not widened, since its elements have {widest} bytes already"

        def is_aligned(op: low.FlatAccess) -> bool:
            condition = alignment_condition(function, op, streams[op], expressions, items)
            return condition is not None and assume(context, function, condition)

        # Unaligned reads of neighbouring items meet in the cache, but unaligned writes would not.
        if not (
            all(is_aligned(op) for op in streams if op.writes) and any(map(is_aligned, streams))
        ):
            items, gap = min(items, _UNALIGNED_ITEMS), _WARP
        if axis and not assume(context, function, leaf("size", axis).at_least(items * gap)):
            return f"not widened, since the last axis has fewer than {items * gap} items"
        _widen(function, ids, set(streams), items, gap)
        if gap > 1:
            return f"widened to {items} items a thread, a warp apart: the arrays are not aligned"
        return f"widened to {items} items a thread, with accesses of up to {items * widest} bytes"


def _unit_stride_accesses(
    function: FuncOp, expressions: Expressions, ids: Sequence[SSAValue]
) -> dict[low.FlatAccess, Polynomial]:
    """Map each global access with unit stride in the work item to the rest of its offset."""
    varying = set(ids)
    for op in function.body.walk(region_first=True):
        if not varying.isdisjoint(op.operands) or not is_removable(op):
            varying.update(op.results)
    found: dict[low.FlatAccess, Polynomial] = {}
    for op in find(function, (low.ReadOp, low.WriteOp)):
        for item in ids if op.array_type.space == Space.GLOBAL else ():
            rest = expressions.of(op.offset) - expressions.of(item)
            if not any(atom >= 0 and expressions.values[atom] in varying for atom in rest.atoms):
                found[op] = rest
    return found


def _widen(
    function: FuncOp,
    ids: list[kernel.GlobalIdOp],
    streams: set[low.FlatAccess],
    items: int,
    gap: int,
) -> None:
    axis, block = ids[0].axis.data, function.body.block
    body, size = list(block.ops), function.domain[axis]
    function.domain = [*function.domain[:axis], size.ceil_divide(items * gap) * gap]

    w = Writer(block, function.location)
    thread = w.index(kernel.GlobalIdOp, axis)
    within = w.and_(thread, gap - 1)
    first = (
        w.add(w.multiply(w.subtract(thread, within), items), within)
        if gap > 1
        else w.multiply(thread, items)
    )
    first.name_hint = "first"
    count = w.launch_value(size)

    def numbered(w: Writer, item: SSAValue) -> Copies:
        item.name_hint = ids[0].result.name_hint
        return {op.result: w.resize(item, op.result.type) for op in ids}

    def all_items(w: Writer) -> None:
        _repeat(w, body, [numbered(w, w.add(first, n * gap)) for n in range(items)], streams)

    def tail(w: Writer) -> None:
        loop = w.loop(
            (first, count, gap), lambda w, item: _repeat(w, body, [numbered(w, item)], streams)
        )
        loop.attributes[low.ROLLED] = UnitAttr()  # it is short and rare: unrolling only costs

    for op in ids:
        op.detach()
    body = [op for op in body if op.parent]
    w.branch(w.compare("slt", w.add(first, (items - 1) * gap), count), all_items, tail)
    for op in reversed(body):
        erase(op)


def _repeat(
    w: Writer, ops: Sequence[Operation], items: list[Copies], streams: set[low.FlatAccess]
) -> None:
    """Copy each operation once for every item, or just once if all items get the same result."""
    for op in ops:
        same = all(x.get(value) is items[0].get(value) for x in items for value in op.operands)
        if same and is_removable(op) and not isinstance(op, low.AllocaOp):
            copy = w.copy(op, items[0])
            for copies in items:
                copies.update(zip(op.results, copy.results, strict=True))
        elif (
            isinstance(op, scf.IfOp)
            and len(items) > 1
            and (same or not streams.isdisjoint(op.walk()))
        ):
            _repeat_branch(w, op, items, streams, same)
        else:
            for copies in items:
                w.copy(op, copies)


def _repeat_branch(
    w: Writer, op: scf.IfOp, items: list[Copies], streams: set[low.FlatAccess], same: bool
) -> None:
    """Copy a branch for several items.

    If they all take one arm, they go through it together. Otherwise each branches by itself.
    """

    def together(w: Writer, arm: Block | None) -> list[SSAValue]:
        if arm is None:
            return []
        _repeat(w, body_of(arm), items, streams)
        return [copies.get(value, value) for copies in items for value in yielded(arm)]

    def apart(w: Writer) -> list[SSAValue]:
        return [result for copies in items for result in w.copy(op, copies).results]

    then, otherwise = (*blocks_of(op), None)[:2]
    tests = [copies.get(op.operands[0], op.operands[0]) for copies in items]
    if same:
        branch = w.branch(tests[0], lambda w: together(w, then), lambda w: together(w, otherwise))
    elif then and not streams.isdisjoint(then.walk()):
        branch = w.branch(reduce(w.and_, tests), lambda w: together(w, then), apart)
    else:
        branch = w.branch(reduce(w.or_, tests), apart, lambda w: together(w, otherwise))
    results = iter(branch.results)
    for copies in items:
        copies.update((result, next(results)) for result in op.results)
