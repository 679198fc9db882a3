"""Give each thread its block of work items, which run in step and share what they have in common.

    t += a[i, k] * b[k, j]    ->    p0 = a[i, k];  p1 = a[i + 1, k];  q0 = b[k, j];  q1 = b[k, j + 1]
                                    t00 += p0 * q0;  t01 += p0 * q1;  t10 += p1 * q0;  t11 += p1 * q1

This is unroll-and-jam, and on a CPU, register blocking. Each item keeps its own order of operations.
A branch or a loop that differs between items along an axis is repeated for each of them.

Needs: formed blocks. Leaves: no `schedule.item`, and runs of accesses for `merge-accesses`.
"""

from xdsl.context import Context
from xdsl.ir import Operation

from pumice.dialects import schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.nests.nest import Nest
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, ops_of, replace
from pumice.passes.schedule.lockstep import Lockstep


class Jam(KernelPass):
    name = "jam"

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, schedule.ItemOp):
            if op.split.data.items == 1:
                replace(op, Writer.before(op).add(op.origin, op.first), op.first)
        while items := find(function, schedule.ItemOp):
            _jam(function, items[0])


def _jam(function: FuncOp, item: schedule.ItemOp) -> None:
    nest, offsets, original = Nest(function), item.split.data.offsets, ops_of(function.body.block)
    lockstep = Lockstep([{} for _ in offsets], nest.varying(item.axis.data), nest.written)

    def number_items(w: Writer, op: Operation) -> bool:
        if op is item:
            origin, first = (lockstep.copies[0][x] for x in (item.origin, item.first))
            start = w.add(origin, first)
            for copies, offset in zip(lockstep.copies, offsets, strict=True):
                copies[item.id] = lockstep.offset(w, start, offset)
                copies[item.id].name_hint = item.id.name_hint
                copies[item.place] = lockstep.offset(w, first, offset)
        return op is item

    lockstep.special[schedule.ItemOp] = number_items
    lockstep.emit(Writer(function.body.block, function.location), original)
    for op in reversed(original):
        erase(op)
