"""Build reductions and scans from shuffles, shared memory and barriers.

    block.sum(x)    ->    total = x summed over the warp by shuffles
                          if lane == 0: partial[warp] = total
                          barrier();  partial[0] + partial[1] + ...

The order depends only on the block's shape and the warp's size, so each run gives the same bits.

Needs: a launch by blocks. Leaves: barriers and the `low` warp operations as the only collectives.
"""

from collections.abc import Callable
from typing import Any

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import collectives
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.uniformity import lane_exists
from pumice.passes.base import KernelPass
from pumice.passes.effects import is_pure, is_terminator
from pumice.passes.rewriting import find, inline, replace
from pumice.passes.threads import Combine, Threads, Values, in_loop, read, where, write


class LowerCollectives(KernelPass):
    name = "lower-collectives"

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, tuple(_LOWERINGS)):
            replace(op, *_LOWERINGS[type(op)](Writer.before(op), Threads(function), op))


def combiner_of(op: Operation) -> Combine:
    return lambda w, earlier, later: inline(w, op.regions[0].block, (*earlier, *later))


def _shuffle(w: Writer, threads: Threads, op: collectives.ShuffleOp) -> Values:
    lane = w.resize(op.lane, i32)
    if not lane_exists(op.lane, threads.function):
        exists = w.compare("ult", op.lane, w.resize(threads.lanes(w), i64))
        lane = w.select(exists, lane, threads.lane(w))
    return threads.shuffle(w, [op.value], lane)


def _publish(
    w: Writer,
    threads: Threads,
    values: Values,
    condition: SSAValue,
    place: SSAValue | int,
    length: int,
) -> Callable[[Writer, SSAValue | int], Values]:
    """Store `values` in shared memory from the threads where `condition` holds, then synchronize.

    Return a function that emits the loads of the values at a given place.
    """
    arrays = [threads.scratch(value.type, length, "partial") for value in values]

    def store(w: Writer) -> None:
        for array, value in zip(arrays, values, strict=True):
            write(w, array, place, value)

    if in_loop(w.anchor):
        w.insert(collectives.BarrierOp)  # until all have read what the last trip put there
    w.branch(condition, store)
    w.insert(collectives.BarrierOp)
    return lambda w, k: [read(w, array, k, x.type) for array, x in zip(arrays, values, strict=True)]


def _fold_warps(
    w: Writer, totals: Callable[..., Values], count: SSAValue | int, combine: Combine
) -> Values:
    def step(w: Writer, k: SSAValue, *so_far: SSAValue) -> Values:
        return combine(w, so_far, totals(w, k))

    return w.loop((w.constant(1, i32), count, 1), step, *totals(w, 0)).results


def _reduce_to_first_lane(w: Writer, threads: Threads, op: Operation) -> Values:
    is_combiner_pure = all(
        is_pure(x) or is_terminator(x) or type(x) is scf.IfOp for x in find(op, Operation)
    )
    return threads.reduce_warp(w, op.operands[:], combiner_of(op), is_combiner_pure)


def _warp_reduce(w: Writer, threads: Threads, op: Operation) -> Values:
    return threads.shuffle(w, _reduce_to_first_lane(w, threads, op), w.constant(0, i32))


def _reduce(w: Writer, threads: Threads, op: Operation) -> Values:
    values = _reduce_to_first_lane(w, threads, op)
    is_first = w.compare("eq", threads.lane(w), 0)
    totals = _publish(w, threads, values, is_first, threads.warp(w), threads.warps)
    return _fold_warps(w, totals, threads.warps, combiner_of(op))


def _scan(w: Writer, threads: Threads, op: collectives.ScanOp) -> Values:
    combine, lane, warp = combiner_of(op), threads.lane(w), threads.warp(w)
    values: Values = op.operands[:]

    def from_below(step: int) -> tuple[SSAValue, Values]:
        exists = w.compare("sge", lane, step)
        return exists, threads.shuffle(w, values, w.select(exists, w.subtract(lane, step), lane))

    for step in threads.steps:
        exists, earlier = from_below(step)
        values = where(w, exists, combine, earlier, values, values)
    is_last = w.compare("eq", w.add(lane, 1), threads.lanes(w))
    totals = _publish(w, threads, values, is_last, warp, threads.warps)
    has_own, own = from_below(1) if op.exclusive else (None, values)

    def after_earlier_warps(w: Writer) -> Values:
        before = _fold_warps(w, totals, warp, combine)
        return (
            where(w, has_own, combine, before, own, before) if has_own else combine(w, before, own)
        )

    return w.branch(w.compare("sgt", warp, 0), after_earlier_warps, lambda _: own).results


def _broadcast(w: Writer, threads: Threads, op: Operation) -> Values:
    return _publish(w, threads, op.operands[:], w.compare("eq", threads.number(w), 0), 0, 1)(w, 0)


_LOWERINGS: dict[type[Operation], Callable[[Writer, Threads, Any], Values]] = {
    collectives.LaneOp: lambda w, threads, _: [w.resize(threads.lane(w), i64)],
    collectives.BallotOp: lambda w, threads, op: [
        w.resize(threads.ballot(w, op.condition), i64, False)
    ],
    collectives.ShuffleOp: _shuffle,
    collectives.WarpBarrierOp: lambda w, threads, _: threads.warp_barrier(w) or (),
    collectives.WarpReduceOp: _warp_reduce,
    collectives.ReduceOp: _reduce,
    collectives.ScanOp: _scan,
    collectives.BroadcastOp: _broadcast,
}
