"""Turns `schedule.arrive` into a ticket that is drawn from a counter, for `form-blocks`."""

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr, UnitAttr, i1, i32, i64
from xdsl.ir import SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.rewriting import find, replace
from pumice.passes.threads import Threads, read, write
from pumice.plan.formulas import Formula


def arrive_by_items(function: FuncOp) -> None:
    for op in find(function, schedule.ArriveOp):
        w, sizes = Writer.before(op), function.domain
        ids = [w.index(kernel.GlobalIdOp, axis) for axis in range(len(sizes))]
        replace(op, _draw(w, op, ids, sizes))


def arrive_by_blocks(
    function: FuncOp, numbers: Sequence[SSAValue], counts: Sequence[Formula]
) -> None:
    """One thread draws for all of a block's items. Each axis has `counts` of blocks."""
    for op in find(function, schedule.ArriveOp):
        w, threads = Writer.before(op), Threads(function)
        answer = threads.scratch(i1, 1, "is_last")
        w.insert(kernel.BarrierOp)
        drawing = w.branch(
            w.compare("eq", threads.number(w), 0),
            lambda w, op=op, answer=answer: write(w, answer, 0, _draw(w, op, numbers, counts)),
        )
        for access in find(drawing, kernel.IndexedAccess):
            access.attributes[schedule.FOR_BLOCK] = UnitAttr()
        w.insert(kernel.BarrierOp)
        replace(op, read(w, answer, 0, i1))


def _draw(
    w: Writer, op: schedule.ArriveOp, places: Sequence[SSAValue], counts: Sequence[Formula]
) -> SSAValue:
    """Emit whether this is the last ticket of its counter, which is then set back to 0."""
    counter = w.constant(0, i64)
    for axis, (place, count) in enumerate(zip(places, counts, strict=True)):
        if axis != op.axis.value.data:
            counter = w.add(w.multiply(counter, w.launch_value(count)), place)
    words = {"kind": StringAttr("add"), "order": StringAttr("acq_rel")}
    atomic = w.insert(
        kernel.AtomicOp, [op.counters, counter, w.constant(1, i32)], [i32], (), **words
    )
    last = w.subtract(w.launch_value(counts[op.axis.value.data]), 1)
    is_last = w.compare("eq", w.resize(atomic.results[0], i64), last)
    resetting = w.branch(is_last, lambda w: w.store(op.counters, [counter], 0))
    for access in (atomic, *find(resetting, kernel.StoreOp)):
        access.mark_safe([0])
    return is_last
