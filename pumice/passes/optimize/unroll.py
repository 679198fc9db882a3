"""Unroll short loops, so that their accesses can be merged, and their local arrays be registers.

    for d in range(3): s += a[i + d]    ->    s += a[i + 0];  s += a[i + 1];  s += a[i + 2]

In a launch by blocks, a loop that touches only shared memory is left to the target's toolchain. No
loop that holds a barrier or another collective is copied.

Needs: constant bounds. Leaves: arithmetic on constants, for `fold`.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.base import KernelPass
from pumice.passes.channels import LOOPS
from pumice.passes.rewriting import body_of, find, replace, yielded


@dataclass(frozen=True)
class Unroll(KernelPass):
    name = "unroll"
    takes_functions = True

    max_ops: int = 256
    """The most operations that one loop may become."""

    def run(self, context: Context, function: FuncOp) -> None:
        for loop in reversed(find(function, scf.ForOp)):  # inner loops first
            start, stop, step = bounds = [constant_of(bound) for bound in loop.operands[:3]]
            if None in bounds or find(loop, (*LOOPS, kernel.Collective, kernel.SharedOp)):
                continue
            spaces = {op.array_type.space for op in find(loop, Access)}
            if function.over is None and spaces.isdisjoint((Space.GLOBAL, Space.LOCAL)):
                continue
            if -((start - stop) // step) * len(find(loop, Operation)) <= self.max_ops:
                _unroll(loop, range(start, stop, step))


def _unroll(loop: scf.ForOp, trips: range) -> None:
    w, block = Writer.before(loop), loop.body.block
    counter, *arguments = block.args
    carried = list(loop.operands[3:])
    for trip in trips:
        copies: dict[SSAValue, SSAValue] = dict(zip(arguments, carried, strict=True))
        copies[counter] = w.constant(trip, counter.type)
        for op in body_of(block):
            w.copy(op, copies)
        carried = [copies.get(value, value) for value in yielded(block)]
    replace(loop, *carried)
