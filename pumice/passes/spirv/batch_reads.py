"""Make several trips of a reading loop at once, so that their waits for memory overlap.

    for i in a .. b step s:      ->    for i in a .. b - 7s step 8s:
        t += x[i]                          t += x[i];  t += x[i + s];  ...;  t += x[i + 7s]
                                       for i in i .. b step s:
                                           t += x[i]

NVRTC does this itself. NVIDIA's Vulkan driver leaves many loops as they are, whatever their hints.
The order of the arithmetic stays. Only a short, straight body that reads global memory and writes
nothing is copied, since no read could move past a branch or a write.

Needs: flat accesses, and indices of their final width.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from pumice.dialects import low
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space, bit_width
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.effects import is_removable
from pumice.passes.rewriting import body_of, find, inline, select


@dataclass(frozen=True)
class BatchReads(KernelPass):
    name = "batch-reads"

    trips: int = 8
    max_ops: int = 32
    """The most operations that a loop's body may have and still be copied."""

    def run(self, context: Context, function: FuncOp) -> None:
        for loop in find(function, scf.ForOp):
            body = body_of(loop.body.block)
            if low.ROLLED in loop.attributes or len(body) > self.max_ops:
                continue
            is_global = any(op.array_type.space == Space.GLOBAL for op in select(body, Access))
            if is_global and all(is_removable(op) for op in body):
                _batch(loop, self.trips)


def _batch(loop: scf.ForOp, trips: int) -> None:
    """Insert a loop that makes `trips` trips at once. The original stays, for the remainder."""
    w, (start, stop, step, *initial) = Writer.before(loop), loop.operands

    def several(w: Writer, counter: SSAValue, _: SSAValue, *carried: SSAValue) -> list[SSAValue]:
        for _trip in range(trips):
            carried = tuple(inline(w, loop.body.block, [counter, *carried]))
            counter = w.add(counter, step)
        return [counter, *carried]

    longest_step = (2 ** (bit_width(step.type) - 1) - 1) // trips
    cannot_wrap = w.and_(w.compare("sle", step, longest_step), w.compare("sge", stop, 0))
    last = w.select(cannot_wrap, w.subtract(stop, w.multiply(step, trips - 1)), start)
    reached, *carried = w.loop(
        (start, last, w.multiply(step, trips)), several, start, *initial
    ).results
    loop.operands = [reached, stop, step, *carried]
    loop.attributes[low.ROLLED] = UnitAttr()
