"""Do warp operations through shared memory, where a vector is not a warp.

    y = shuffle(x, lane)    ->    s[thread] = x;  barrier();  y = s[first of warp + lane]

Needs: converged warps. Leaves: no warp barrier, and other warp operations only where each vector
is a warp.
"""

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import i1, i32
from xdsl.ir import SSAValue

from pumice.dialects import collectives, low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.shapes import Rows
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, replace
from pumice.passes.threads import Threads, in_loop, read, write


class EmulateWarps(KernelPass):
    name = "emulate-warps"

    def run(self, context: Context, function: FuncOp) -> None:
        are_warps = Rows.of(function).are_warps
        for op in find(function, low.WarpBarrierOp):
            if not are_warps:  # The lanes of a vector are in step already.
                Writer.before(op).insert(collectives.BarrierOp)
            erase(op)
        for op in () if are_warps else find(function, (low.ShuffleOp, low.BallotOp)):
            replace(op, _emulate(Writer.before(op), Threads(function), op))


def _emulate(w: Writer, threads: Threads, op: low.ShuffleOp | low.BallotOp) -> SSAValue:
    value = op.operands[0]
    values = threads.scratch(value.type, threads.count, "lanes")
    if in_loop(op):
        w.insert(collectives.BarrierOp)
    write(w, values, threads.number(w), value)
    w.insert(collectives.BarrierOp)
    first = w.and_(threads.number(w), -WARP_SIZE)
    if isinstance(op, low.ShuffleOp):
        return read(w, values, w.add(first, op.lane), value.type)

    def gather(w: Writer, lane: SSAValue, bits: SSAValue) -> list[SSAValue]:
        bit = w.resize(read(w, values, w.add(first, lane), i1), i32, signed=False)
        return [w.or_(bits, w.apply(arith.ShLIOp, bit, lane))]

    zero = w.constant(0, i32)
    return w.loop((zero, threads.lanes(w), 1), gather, zero).results[0]
