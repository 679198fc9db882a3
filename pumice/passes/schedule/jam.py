"""Give each thread its block of work items, which run in step and share what they have in common.

    t += a[i, k] * b[k, j]    ->    p0, p1 = a[i, k], a[i + 1, k];  q0, q1 = b[k, j], b[k, j + 1]
                                    t00 += p0 * q0;  t01 += p0 * q1
                                    t10 += p1 * q0;  t11 += p1 * q1

This is unroll-and-jam, and on a CPU, register blocking. Each item keeps its own order of
operations. A branch or a loop that differs between items along an axis is repeated for each of
them.

Needs: formed blocks. Leaves: no `schedule.item`, and runs of accesses for `merge-accesses`.
"""

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import low, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.dependence import computation_of, inputs_of, is_inside
from pumice.passes.analyses.nests.nest import Nest
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import body_of, erase, find, ops_of, replace
from pumice.passes.schedule.lockstep import Copies, Lockstep


class Jam(KernelPass):
    name = "jam"

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, schedule.ItemOp):
            if op.split.data.items == 1:
                replace(op, Writer.before(op).add(op.origin, op.first), op.first)
        while items := find(function, schedule.ItemOp):
            _jam(function, items[-1])  # The lanes' axis comes last, so its runs stay together.


def _jam(function: FuncOp, item: schedule.ItemOp) -> None:
    nest, offsets, original = Nest(function), item.split.data.offsets, ops_of(function.body.block)
    lockstep = Lockstep([{} for _ in offsets], nest.varying(item.axis.data), nest.written)

    def number_items(w: Writer, op: Operation) -> bool:
        if op is item:
            origin, first = (lockstep.copies[0].get(x, x) for x in (item.origin, item.first))
            start = w.add(origin, first)
            for copies, offset in zip(lockstep.copies, offsets, strict=True):
                copies[item.id] = lockstep.offset(w, start, offset)
                copies[item.id].name_hint = item.id.name_hint
                copies[item.place] = lockstep.offset(w, first, offset)
        return op is item

    def take_turns(w: Writer, op: Operation) -> bool:
        if schedule.EDGE in op.attributes:
            _one_by_one(w, op, item, lockstep.copies[0], nest.varying(item.axis.data))
        return schedule.EDGE in op.attributes

    lockstep.special = {schedule.ItemOp: number_items, scf.IfOp: take_turns}
    lockstep.emit(Writer(function.body.block, function.location), original)
    for op in reversed(original):
        erase(op)


def _one_by_one(
    w: Writer, branch: Operation, item: schedule.ItemOp, shared: Copies, varying: set[SSAValue]
) -> None:
    """Copy a branch that all of a thread's items take or leave, with a loop over them inside."""
    split, outside = item.split.data, (x for x in inputs_of(branch) if not is_inside(x, branch))
    steps = computation_of(outside, lambda x: x in varying and x.owner is not item)

    def one_item(w: Writer, number: SSAValue) -> None:
        run, within = (w.apply(kind, number, split.run) for kind in (arith.DivUIOp, arith.RemUIOp))
        place = w.add(
            shared.get(item.first, item.first),
            w.add(w.multiply(run, split.run * split.threads), within),
        )
        copies = shared | {
            item.id: w.add(shared.get(item.origin, item.origin), place),
            item.place: place,
        }
        for op in (*steps, *body_of(branch.regions[0].block)):
            w.copy(op, copies)

    def all_items(w: Writer) -> None:
        w.loop((w.constant(0, i64), split.items, 1), one_item).attributes[low.ROLLED] = UnitAttr()

    w.branch(
        shared.get(branch.operands[0], branch.operands[0]), all_items
    ).attributes |= branch.attributes
