"""Let one thread do a block's reductions and scans, where a vector is not a warp.

    block.sum(x)    ->    s[thread] = x;  barrier()
                          if thread == 0: s[0] = the sum of s
                          barrier();  s[0]

Values combine in the order that `lower-collectives` gives, so the bits are the same.

Needs: chosen lanes, and a launch by blocks. Leaves: the other collectives.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from pumice.dialects import collectives
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.shapes import Rows
from pumice.passes.base import KernelPass
from pumice.passes.lowering.lower_collectives import combiner_of
from pumice.passes.rewriting import find, replace
from pumice.passes.threads import STEPS, Combine, Threads, Values, in_loop, read, write


class SerializeCollectives(KernelPass):
    name = "serialize-collectives"

    def run(self, context: Context, function: FuncOp) -> None:
        if function.block is not None and not Rows.of(function).are_warps:
            for op in find(function, (collectives.ReduceOp, collectives.ScanOp)):
                replace(op, *_serialize(Writer.before(op), Threads(function), op))


@dataclass(frozen=True)
class _Table:
    """Shared arrays that hold the operands of a collective, with an entry for every thread."""

    arrays: Values
    like: Values
    count: int
    combine: Combine

    def get(self, w: Writer, at: SSAValue | int) -> Values:
        return [read(w, array, at, x.type) for array, x in zip(self.arrays, self.like, strict=True)]

    def set(self, w: Writer, at: SSAValue | int, values: Values) -> None:
        for array, value in zip(self.arrays, values, strict=True):
            write(w, array, at, value)

    def join(
        self, w: Writer, into: SSAValue | int, earlier: SSAValue | int, later: SSAValue
    ) -> None:
        self.set(w, into, self.combine(w, self.get(w, earlier), self.get(w, later)))


def _serialize(w: Writer, threads: Threads, op: collectives.Combining) -> Values:
    arrays = [threads.scratch(value.type, threads.count, "values") for value in op.operands]
    table, is_scan = (
        _Table(arrays, op.operands[:], threads.count, combiner_of(op)),
        isinstance(op, collectives.ScanOp),
    )
    if in_loop(op):
        w.insert(collectives.BarrierOp)  # until all have read what the last trip left
    table.set(w, threads.number(w), op.operands[:])
    w.insert(collectives.BarrierOp)
    work = (
        (lambda w: _scan(w, table, "exclusive" in op.properties))
        if is_scan
        else lambda w: _reduce(w, table)
    )
    w.branch(w.compare("eq", threads.number(w), 0), work)
    w.insert(collectives.BarrierOp)
    return table.get(w, threads.number(w) if is_scan else 0)


def _reduce(w: Writer, table: _Table) -> None:
    zero = w.constant(0, i32)

    def level(w: Writer, power: SSAValue) -> None:
        step = w.apply(arith.ShLIOp, 1, power)
        pairs = zero, w.subtract(table.count, step), w.add(step, step)
        w.loop(pairs, lambda w, at: table.join(w, at, at, w.add(at, step)))

    w.loop((zero, len(STEPS), 1), level)
    warps = w.constant(WARP_SIZE, i32), table.count, WARP_SIZE
    w.loop(warps, lambda w, at: table.join(w, 0, 0, at))


def _scan(w: Writer, table: _Table, is_exclusive: bool) -> None:
    zero, last = w.constant(0, i32), table.count - 1

    def level(w: Writer, power: SSAValue) -> None:
        step = w.apply(arith.ShLIOp, 1, power)

        def one(w: Writer, from_end: SSAValue) -> None:
            at = w.subtract(last, from_end)
            has_earlier = w.compare("sge", w.and_(at, WARP_SIZE - 1), step)
            w.branch(has_earlier, lambda w: table.join(w, at, w.subtract(at, step), at))

        w.loop((zero, table.count, 1), one)

    def after_earlier_warps(w: Writer, at: SSAValue) -> None:
        table.join(w, at, w.subtract(w.and_(at, -WARP_SIZE), 1), at)

    def shift(w: Writer, from_end: SSAValue) -> None:
        at = w.subtract(last, from_end)
        table.set(w, at, table.get(w, w.subtract(at, 1)))

    w.loop((zero, len(STEPS), 1), level)
    w.loop((w.constant(WARP_SIZE, i32), table.count, 1), after_earlier_warps)
    if is_exclusive:
        w.loop((zero, last, 1), shift)
