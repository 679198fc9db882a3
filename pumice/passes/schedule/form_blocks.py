"""Check a kernel's schedule, and turn its launch by size into the blocks that the schedule names.

    i = global_id()    ->    origin = min(block_idx.x * 128, size - 128)
                             i = schedule.item at origin + thread_idx.x * 4

Every block is full: the last one along an axis is moved back, so that it ends at the edge. It then
repeats some items of the block before. Their writes are left out, unless they would only store the
same values again. So no load needs a guard, and all threads reach every barrier. Only where
threads have one item each, and do not cooperate, may those past the edge stay idle instead.

A schedule that would change the kernel's meaning or does not fit the device is dropped, with a
remark. So is one whose conditions the launch does not meet.

Needs: a schedule. Leaves: `schedule.item` for `jam`, the schedule's attributes, and no
`schedule.arrive`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntAttr, i64
from xdsl.ir import SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.schedule import Schedule, Split, SplitAttr
from pumice.dialects.writer import Writer
from pumice.language.signature import MAX_BLOCK_SIZE
from pumice.passes.analyses.nests.legality import (
    Limits,
    can_be_partial,
    meets_conditions,
    why_not,
    why_unschedulable,
)
from pumice.passes.analyses.nests.nest import Nest, Obstacle
from pumice.passes.base import KernelPass, assume
from pumice.passes.effects import is_pure
from pumice.passes.lowering.lower_over import launch_by_blocks
from pumice.passes.remarks import error, remark
from pumice.passes.rewriting import find, guard, replace, select
from pumice.passes.schedule.arrivals import arrive_by_blocks, arrive_by_items
from pumice.plan.formulas import Formula, binary

_RUNS = (4, 2)


@dataclass(frozen=True)
class FormBlocks(KernelPass):
    name = "form-blocks"

    threads: int = MAX_BLOCK_SIZE
    shared_bytes: int = 48 * 1024
    """The most threads, and the most shared memory, that a block may have."""
    has_tensor_cores: bool = False

    def run(self, context: Context, function: FuncOp) -> None:
        function.attributes.pop(schedule.WANTED, None)
        if function.over is not None and schedule.AXES in function.attributes:
            self._form_if_possible(context, function)
        arrive_by_items(function)
        for op in find(function, schedule.SpanOp):  # With no schedule, each item runs by itself.
            replace(op, *[Writer.before(op).index(kernel.GlobalIdOp, op.axis.data)] * 2)

    def _form_if_possible(self, context: Context, function: FuncOp) -> None:
        try:
            plan, nest = Schedule.read(function), Nest(function)
        except ValueError as problem:
            raise error(context, function, str(problem)) from None
        obstacle = why_unschedulable(context, nest)
        obstacle = obstacle or why_not(
            nest, plan, Limits(self.threads, self.shared_bytes, self.has_tensor_cores)
        )
        if not obstacle and not meets_conditions(context, nest, plan):
            obstacle = Obstacle(function, "this launch does not meet the schedule's conditions")
        if obstacle:
            remark(context, obstacle.op, f"not scheduled, since {obstacle.reason}", obstacle.help)
            Schedule.erase(function)
        else:
            _form(context, nest, plan)


def _form(context: Context, nest: Nest, plan: Schedule) -> None:
    function, sizes = nest.function, nest.function.domain
    w = Writer.at_start(function.body.block, function.location)
    counts = [sizes[axis].ceil_divide(plan.axes[axis].extent) for axis in plan.order]
    x, y, z = *plan.block, *[1] * (3 - len(plan.block))
    numbers = launch_by_blocks(context, function, w, (x, y, z), counts)

    dimension, items = int(plan.team > 1 and not plan.team_is_outer), dict[int, schedule.ItemOp]()
    exist, are_own = list[SSAValue](), list[SSAValue]()
    for axis, number in zip(plan.order, numbers, strict=True):
        split, size, edge = (
            plan.axes[axis],
            sizes[axis],
            _edge(context, nest, plan, axis, sizes[axis]),
        )
        first = repeated = w.constant(0, i64)
        if split.threads > 1:
            first = w.multiply(w.index(kernel.ThreadIdxOp, dimension), split.run)
            dimension += 1
        origin = nominal = w.multiply(number, split.extent)
        if edge in (_Edge.REPEATS, _Edge.SKIPS):
            origin = _moved_back(context, function, w, number, size, split)
        if edge is _Edge.SKIPS:
            repeated = w.subtract(nominal, origin)
        properties = {"axis": IntAttr(axis), "split": SplitAttr(split)}
        items[axis] = w.insert(
            schedule.ItemOp, [origin, first, repeated], [i64] * 2, (), **properties
        )
        if edge is _Edge.SKIPS:
            are_own.append(w.compare("sge", items[axis].place, repeated))
        elif edge is _Edge.IDLES:
            exist.append(w.compare("slt", w.add(origin, first), w.launch_value(size)))

    is_own = reduce(w.and_, are_own) if are_own else None
    if exist:
        branch = w.branch(reduce(w.and_, exist), lambda _: None)
        inside = Writer.at_start(branch.true_region.block, w.location)
        while branch.next_op:
            inside.place(branch.next_op)
    if is_own:
        _guard_writes(nest.accesses, is_own)
    places = [plan.order.index(axis) for axis in range(len(sizes))]
    arrive_by_blocks(function, [numbers[n] for n in places], [counts[n] for n in places])
    for op in select(nest.ops, kernel.GlobalIdOp):
        replace(op, Writer.before(op).resize(items[op.axis.data].id, op.result.type))
    for op in select(nest.ops, schedule.SpanOp):
        # A warp should take one path, and where there are barriers, so must the whole block.
        is_block_wide = (
            op.axis.data == plan.lanes or bool(plan.staged or plan.chunks) or plan.team > 1
        )
        replace(op, *_span(Writer.before(op), items[op.axis.data], is_block_wide))


class _Edge(Enum):
    """What the last block along an axis does about the items that it has too many of."""

    NOTHING = auto()
    IDLES = auto()
    REPEATS = auto()
    """It is moved back, and stores some values a second time."""
    SKIPS = auto()
    """It is moved back, and leaves out the writes of the items that it repeats."""


def _edge(context: Context, nest: Nest, plan: Schedule, axis: int, size: Formula) -> _Edge:
    function, split = nest.function, plan.axes[axis]
    if split.extent == 1:
        return _Edge.NOTHING
    if can_be_partial(plan, split):
        # On a CPU, a full block needs no masks.
        has_vectors = function.lanes is not None and function.lanes.data > 1
        if not (
            has_vectors
            and nest.is_idempotent
            and assume(context, function, size.at_least(split.extent))
        ):
            return _Edge.IDLES
    if nest.is_idempotent:
        return _Edge.REPEATS
    return (
        _Edge.NOTHING if assume(context, function, size.multiple_of(split.extent)) else _Edge.SKIPS
    )


def _span(w: Writer, item: schedule.ItemOp, is_block_wide: bool) -> tuple[SSAValue, SSAValue]:
    if is_block_wide:
        return item.origin, w.add(item.origin, item.split.data.extent - 1)
    lowest = w.add(item.origin, item.first)
    return lowest, w.add(lowest, item.split.data.offsets[-1])


def _moved_back(
    context: Context, function: FuncOp, w: Writer, number: SSAValue, size: Formula, split: Split
) -> SSAValue:
    """Emit a block's first id. It is written as a product, to show how it is aligned."""
    wanted = (n for n in _RUNS if split.extent % n == 0 and (split.run > 1 or split.threads >= 16))
    unit = next((n for n in wanted if assume(context, function, size.multiple_of(n))), 1)
    last = w.launch_value(binary("-", size, split.extent) // unit)
    return w.multiply(w.apply(arith.MinSIOp, w.multiply(number, split.extent // unit), last), unit)


def _guard_writes(accesses: Sequence[Access], is_own: SSAValue) -> None:
    """Stores to one array that follow each other share a guard, so that they can be merged."""
    latest: Access | None = None
    for op in accesses:
        if not op.writes or schedule.STAGED in op.attributes:
            continue
        before = op.prev_op
        while before is not None and is_pure(before):
            before = before.prev_op
        is_alike = latest is not None and latest.array is op.array and not latest.atomic_kind
        if is_alike and latest and before and before is latest.parent_op() and not op.atomic_kind:
            Writer.before(op).place(before)
            Writer.after(latest).place(op)
        else:
            guard(op, is_own)
        latest = op
