"""Decides whether a kernel keeps its meaning under a schedule, and what the launch must meet."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low, schedule
from pumice.dialects.access import Access
from pumice.dialects.function import array_name
from pumice.dialects.schedule import Schedule, Split
from pumice.dialects.types import Space, bit_width
from pumice.dialects.writer import constant_of
from pumice.language.signature import MAX_BLOCK, MAX_BLOCK_SIZE
from pumice.passes.analyses.atomics import TABLE_BYTES
from pumice.passes.analyses.dependence import computation_of, enclosing, is_inside
from pumice.passes.analyses.nests.estimates import is_multiple
from pumice.passes.analyses.nests.folds import fold_of
from pumice.passes.analyses.nests.nest import Coordinate, Nest, Obstacle, exit_of, is_ragged
from pumice.passes.analyses.nests.products import DEPTH, narrow_factors, suits_tensor_cores
from pumice.passes.analyses.nests.trips import are_apart_by_trip, is_free, trip_of, why_not_split
from pumice.passes.analyses.overlap import are_disjoint, has_distinct_elements
from pumice.passes.base import assume
from pumice.passes.channels import CONTROL_FLOW, controls_of
from pumice.passes.effects import is_removable, is_terminator
from pumice.passes.rewriting import find, select
from pumice.plan.formulas import Formula

_PLAIN_EFFECTS = (
    *(kernel.LoadOp, kernel.StoreOp, kernel.AssertOp),
    *(low.PollOp, schedule.ExitOp, schedule.ArriveOp),
)
PADDING = 16
"""The most bytes by which each row of a staged buffer is made longer, against bank conflicts."""


def why_unschedulable(context: Context, nest: Nest) -> Obstacle | None:
    """Return why a kernel can have no schedule at all in this launch, or `None` if it can."""
    for op in nest.ops:
        if schedule.FOR_BLOCK in op.attributes or not _is_sound_edge(nest, op):
            return Obstacle(op, "this has a mark that only the scheduler's own passes may set")
        if isinstance(op, kernel.AtomicOp):
            is_ordered = op.order or op.atomic_kind in ("store", "load", "compare_exchange")
            if is_ordered or any(x.uses for x in op.results):
                return Obstacle(op, "this atomic may order work items, or its result is used")
        elif not (
            type(op) in CONTROL_FLOW
            or isinstance(op, _PLAIN_EFFECTS)
            or is_terminator(op)
            or is_removable(op)
        ):
            return Obstacle(op, "this has an effect that the scheduler does not know")
    function, meets = nest.function, partial(assume, context, nest.function)
    used = dict.fromkeys(op.array for op in nest.accesses)
    for store in {op.array: op for op in nest.accesses if op.writes}.values():
        name = function.name_of(store.array)
        used.pop(store.array)
        for other in map(function.name_of, used):
            if not are_disjoint(function, min(name, other), max(name, other), meets):
                help = "pass an array of its own for the result"
                return Obstacle(store, f"`{name}` overlaps `{other}` in this launch", help)
    return None


def _is_sound_edge(nest: Nest, op: Operation) -> bool:
    """An edge is a branch with one arm, on a condition that all of a thread's items share."""
    if schedule.EDGE not in op.attributes:
        return True
    is_plain = isinstance(op, scf.IfOp) and not op.results and op.false_region.first_block is None
    return is_plain and op.operands[0] not in nest.own


@dataclass(frozen=True)
class Limits:
    """What a block may have on a device."""

    threads: int
    shared_bytes: int
    has_tensor_cores: bool = False


def why_not(nest: Nest, plan: Schedule, limits: Limits) -> Obstacle | None:
    """Return why a kernel, or a device with these limits, cannot have a schedule in any launch."""
    function, block = nest.function, plan.block
    if len(plan.axes) != len(function.domain) or plan.lanes not in range(len(plan.axes)):
        return Obstacle(function, "the schedule's axes are not those of the launch")
    is_too_long = len(block) > 3 or any(map(int.__gt__, block, MAX_BLOCK))
    if is_too_long or math.prod(block) > min(limits.threads, MAX_BLOCK_SIZE):
        return Obstacle(function, "the schedule's block is too large for the device")
    numbers = [*(x.extent for _, x in plan.trips), *(length for _, length in plan.chunks)]
    is_in_warps = plan.team > 1 and not plan.team_is_outer
    numbers += (x.extent for x in plan.axes if plan.staged or is_in_warps)
    if any(n < 1 or n.bit_count() > 1 for n in numbers):
        return Obstacle(function, "staging and sharing out work on powers of two")
    found = (
        *(_why_not_arrival(plan, op) for op in select(nest.ops, schedule.ArriveOp)),
        *(_why_not_trips(nest, plan, loop, split) for loop, split in plan.trips),
        *(_why_not_chunk(nest, plan, loop, length) for loop, length in plan.chunks),
        *(_why_not_staged(nest, plan, op) for op, _ in plan.staged),
        *(_why_not_cores(nest, plan, loop, limits) for loop in plan.cores),
    )
    if obstacle := next(filter(None, found), None):
        return obstacle
    room = limits.shared_bytes - (max(TABLE_BYTES) if select(nest.ops, kernel.AtomicOp) else 0)
    buffers = sum(_buffer_bytes(nest, plan, op) for op in _staged(plan))
    if buffers + _parts_bytes(nest, plan) > max(room, 0):
        return Obstacle(function, "the schedule needs more shared memory than the device has")
    return None


def _why_not_arrival(plan: Schedule, op: schedule.ArriveOp) -> Obstacle | None:
    if plan.team == 1 or plan.axes[op.axis.value.data].extent > 1:
        return Obstacle(op, "a block arrives as a whole, so it needs a team and one place in line")
    return None


def is_wide(nest: Nest, plan: Schedule) -> bool:
    """Return whether the threads that share a work item lie in several warps."""
    return plan.team > (1 if plan.team_is_outer else nest.function.warp_size)


def _parts_bytes(nest: Nest, plan: Schedule) -> int:
    """Return a bound on the shared memory through which wide teams join their folds."""
    if not is_wide(nest, plan):
        return 0
    parts = plan.team // (1 if plan.team_is_outer else nest.function.warp_size)
    widths = (max(bit_width(x.type), 8) // 8 for loop, _ in plan.trips for x in loop.results)
    copies = 2 if any(op.in_order for op in select(nest.ops, schedule.TermOp)) else 1
    return sum(widths) * math.prod(x.extent for x in plan.axes) * parts * copies * 5 // 4


def can_be_partial(plan: Schedule, split: Split) -> bool:
    """Return whether the threads past the end of an axis can simply do nothing."""
    return split.items == 1 and not (plan.staged or plan.chunks) and plan.team == 1


def conditions(nest: Nest, plan: Schedule) -> Iterator[Formula | bool]:
    """Yield what a launch must meet for a schedule. Each block and each chunk must be full."""
    for size, split in zip(nest.function.domain, plan.axes, strict=True):
        if split.extent > 1 and not can_be_partial(plan, split):
            yield size.at_least(split.extent)
            yield nest.can_run_twice or size.multiple_of(split.extent)
    lengths = [(loop, x.extent) for loop, x in plan.trips if find(loop, scf.ForOp)]
    lengths = [(loop, length) for loop, length in lengths if not is_free(nest, loop)]
    for loop, length in (*plan.chunks, *lengths):
        start, stop, step = map(nest.bounds.expressions.of, loop.operands[:3])
        if (loop, length) in plan.chunks and is_multiple(nest.bounds.expressions, loop, length):
            continue
        yield nest.bounds.condition(loop, stop - start - step * (length - 1) - 1)


def meets_conditions(context: Context, nest: Nest, plan: Schedule) -> bool:
    """Ask whether the launch meets a schedule's conditions."""
    function, meets = nest.function, partial(assume, context, nest.function)
    if not all(map(meets, conditions(nest, plan))):
        return False
    # One work item's stores may be reordered only if different indices mean different memory.
    moved = [op for loop, _ in plan.trips for op in find(loop, Access)] + _staged(plan)
    arrays = dict.fromkeys(op.array for op in moved if op.writes and op.array in nest.written)
    return all(has_distinct_elements(function, function.name_of(x), meets) for x in arrays)


def _staged(plan: Schedule) -> list[kernel.IndexedAccess]:
    return select((op for op, _ in plan.staged), kernel.IndexedAccess)


def _why_not_trips(nest: Nest, plan: Schedule, loop: scf.ForOp, split: Split) -> Obstacle | None:
    is_shared = split.threads > 1
    if obstacle := why_not_split(nest, loop, is_shared):
        return obstacle
    around = [x for outer, x in plan.trips if outer in enclosing(loop)]
    if not is_shared:
        return None
    if is_free(nest, loop) and split.threads == plan.team and not around:
        return _why_not_free(nest, plan, loop, split)
    if split.threads not in range(plan.team, nest.function.warp_size + 1) or plan.team_is_outer:
        return Obstacle(loop, "all loops are shared among one number of threads, within a warp")
    if any(x.threads > 1 for x in around) or select(nest.ops, low.PollOp):
        return Obstacle(loop, "the threads that would share this loop do not reach it together")
    is_even = stays_together(nest, loop) and not (is_ragged(nest, loop) and find(loop, scf.ForOp))
    if split.threads < min(nest.function.warp_size, math.prod(plan.block)) and not is_even:
        return Obstacle(loop, "the work items of a warp do not reach this loop together")
    if needs_barriers(nest, loop) and (around or not _allows_barriers(nest, plan, loop)):
        return Obstacle(loop, "the loop needs a barrier, and not all work items reach it")
    return None


def _why_not_free(nest: Nest, plan: Schedule, loop: scf.ForOp, split: Split) -> Obstacle | None:
    if select(nest.ops, low.PollOp) or not stays_together(nest, loop):
        return Obstacle(loop, "the threads that would share this loop do not reach it together")
    if not _allows_barriers(nest, plan, loop):
        return Obstacle(loop, "the loop needs a barrier, and not all work items reach it")
    if (fold := fold_of(loop)) and fold.in_order:
        blocked = (nest.varying(axis) for axis, x in enumerate(plan.axes) if x.extent > 1)
        if split.run < split.items or any(loop.ub in varying for varying in blocked):
            return Obstacle(loop, "a fold in order needs one run to a thread, and equal trips")
    return None


def stays_together(nest: Nest, loop: scf.ForOp) -> bool:
    """Return whether all work items reach a loop together, and each place where they read back."""
    reads = (op for op in nest.accesses if op.array in nest.written and op.results)
    outside = [op for op in reads if not op.atomic_kind and not loop.is_ancestor(op)]
    return nest.is_together(loop) and all(map(nest.is_together, outside))


def _allows_barriers(nest: Nest, plan: Schedule, loop: scf.ForOp) -> bool:
    """Return whether a whole block provably reaches a loop. What a team computes is its own."""
    return nest.is_together(loop) and _from_teams(nest, plan).isdisjoint(
        x for op in enclosing(loop) for x in controls_of(op)
    )


def _from_teams(nest: Nest, plan: Schedule) -> set[SSAValue]:
    shared = (loop for loop, split in plan.trips if split.threads > 1)
    return nest.dependences.on(x for loop in shared for x in loop.results)


def needs_barriers(nest: Nest, loop: scf.ForOp) -> bool:
    """Return whether threads that share a loop must see each other's accesses before or after."""
    inside = {op.array for op in find(loop, Access) if op.array in nest.written}
    outside = {op.array for op in nest.accesses if not loop.is_ancestor(op)}
    is_repeated = not all(isinstance(outer, scf.IfOp) for outer in enclosing(loop))
    return bool(inside if is_repeated else inside & outside)


def _why_not_chunk(nest: Nest, plan: Schedule, loop: scf.ForOp, length: int) -> Obstacle | None:
    if loop in dict(plan.trips):
        return Obstacle(loop, "a loop cannot be both split and cut into chunks")
    if length < 2 or loop.step.type != i64:
        return Obstacle(loop, "a chunk has at least two trips, of a loop that counts in 64 bits")
    if constant_of(loop.step) != 1 or exit_of(loop):
        return Obstacle(loop, "the loop has a step, or may end early")
    around = [outer for outer, _ in plan.trips if outer in enclosing(loop)]
    deciding = [x for op in (*enclosing(loop), loop) for x in controls_of(op)]
    differing = [nest.own, _from_teams(nest, plan), *map(nest.varying, around)]
    if not nest.is_together(loop) or not all(x.isdisjoint(deciding) for x in differing):
        help = "give the loop, and those around it, the same bounds for all work items"
        return Obstacle(loop, "work items do not make the same trips of this loop", help)
    if any(op.is_ancestor(loop) for outer in around for op in trip_of(nest, outer).rest):
        return Obstacle(loop, "this loop waits for an earlier trip of the one around it")
    return None


def _why_not_cores(nest: Nest, plan: Schedule, loop: scf.ForOp, limits: Limits) -> Obstacle | None:
    if not limits.has_tensor_cores or not (factors := narrow_factors(loop)):
        return Obstacle(loop, "this device has no tensor cores for what this loop does")
    if not nest.function.fastmath:
        help = "`fastmath=True` would allow that"
        return Obstacle(loop, "the tensor cores would add up these products in another order", help)
    rows = [x for x, split in enumerate(plan.axes) if split.extent > 1 and x != plan.lanes]
    shapes = {frozenset(coordinates_of(nest, plan, op)) for op in factors}
    is_product = len(rows) == 1 and shapes == {frozenset((loop, x)) for x in (*rows, plan.lanes)}
    is_staged = {*factors} == {op for op in _staged(plan) if op.parent_op() is loop}
    is_deep = dict(plan.chunks).get(loop, 0) >= DEPTH and not plan.trips
    if (
        is_product
        and is_staged
        and is_deep
        and suits_tensor_cores(plan.axes[rows[0]], plan.axes[plan.lanes])
    ):
        return None
    return Obstacle(loop, "the threads do not hold their items as the tensor cores do")


def coordinates_of(nest: Nest, plan: Schedule, op: Access) -> dict[Coordinate, int]:
    """Return the axes of an access's buffer, with their lengths. Threads lie along the last."""
    lengths: dict[Coordinate, int] = {x: n for x, n in plan.chunks if x is op.parent_op()}
    lengths |= {axis: plan.axes[axis].extent for axis in reversed(plan.order)}
    lengths |= {x: split.extent for x, split in plan.trips if x.is_ancestor(op)}
    moving = (x for x, n in lengths.items() if n > 1 and not nest.varying(x).isdisjoint(op.indices))
    return {x: lengths[x] for x in moving}


def _buffer_bytes(nest: Nest, plan: Schedule, op: Access) -> int:
    *rows, last = 1, 1, *coordinates_of(nest, plan, op).values()
    size = math.prod(rows) * last
    shortest = min([last, *rows[2:]]) if op.parent_op() in plan.cores else last
    return size * op.dtype.itemsize + size // shortest * PADDING


def index_computation(nest: Nest, plan: Schedule, op: Access) -> list[Operation]:
    """Return what must be repeated to find an access's indices for another item or trip."""
    loop, moving = op.parent_op(), [nest.varying(x) for x in coordinates_of(nest, plan, op)]

    def is_repeated(value: SSAValue) -> bool:
        is_in_chunk = isinstance(loop, scf.ForOp) and is_inside(value, loop)
        is_id = isinstance(value.owner, kernel.GlobalIdOp | schedule.ItemOp)
        return not is_id and (is_in_chunk or any(value in x for x in moving))

    return computation_of(op.indices, is_repeated)


def _why_not_staged(nest: Nest, plan: Schedule, op: Operation) -> Obstacle | None:
    if not isinstance(op, kernel.LoadOp | kernel.StoreOp) or op.array_type.space != Space.GLOBAL:
        return Obstacle(op, "only a load or a store of an argument can be staged")
    name, loop = array_name(op.array), op.parent_op()
    if op.may_fault:
        help = "a guard that implies the range, or `checked=False`, would remove the check"
        return Obstacle(op, f"the index into {name} is checked", help)
    is_at_top = loop is nest.function and op.reads and op.array not in nest.written
    if not is_at_top and loop not in dict(plan.chunks):
        return Obstacle(op, f"this access to {name} is not made in every trip of a chunked loop")
    steps = index_computation(nest, plan, op)
    variables = [x for outer in enclosing(op) for x in outer.regions[0].block.args[1:]]
    is_plain = all(map(is_removable, steps)) and {*steps}.isdisjoint(_staged(plan))
    unsteady = nest.dependences.on(
        [*variables, *(x.result for x in find(nest.function, kernel.LocalOp))]
    )
    if not is_plain or not (unsteady | nest.read_back).isdisjoint(op.indices):
        return Obstacle(op, f"the index into {name} cannot be worked out ahead of its trip")
    if not coordinates_of(nest, plan, op):
        return Obstacle(op, f"all work items access one element of {name}")
    if not isinstance(loop, scf.ForOp) or op.array not in nest.written:
        return None
    if any(outer.is_ancestor(op) for outer, _ in plan.trips) or plan.team > 1:
        return Obstacle(op, f"{name} is written, so it cannot be staged where trips are split")
    return _why_not_written(nest, plan, loop, op)


def _why_not_written(
    nest: Nest, plan: Schedule, loop: scf.ForOp, op: kernel.IndexedAccess
) -> Obstacle | None:
    """A loop that writes an array may stage one store, and a load of the same element before it."""
    own = [x for x in find(loop, kernel.IndexedAccess) if x.array is op.array]
    if not any(x.writes for x in own):
        return None
    is_pair = [x.writes for x in own] in ([True], [False, True]) and {*own} <= {*_staged(plan)}
    is_alike = len({(*x.indices, x.word("field")) for x in own}) == 1
    axes = [axis for axis, split in enumerate(plan.axes) if split.extent > 1]
    is_own = {*axes} <= coordinates_of(nest, plan, op).keys()
    if is_pair and is_alike and is_own and are_apart_by_trip(nest, loop, own):
        return None
    return Obstacle(op, f"the loop does more with {array_name(op.array)} than update each element")
