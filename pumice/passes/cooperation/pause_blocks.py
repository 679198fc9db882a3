"""Make a kernel return at each barrier of the grid, and go on from there when it is called again.

    f();  grid_barrier();  g()    ->    if state == 0: f();  state = 1 | PAUSED
                                        if state == 1: g();  state = FINISHED

The CPU's workers then call the kernel for each block in rounds, until all have finished, so no
thread ever waits inside it. Each block has a pool of its own for the whole launch, and its state
lies just before that: see `plan.artifact`. What outlasts a pause moves into shared arrays.

Needs: lowered accesses, and narrowed indices. Leaves: no `low.grid_barrier`, and under
`low.max_blocks` how many blocks a launch may have.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, i32, i64

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import ArrayType, Space
from pumice.dialects.writer import Writer
from pumice.language.dtypes import INT32
from pumice.passes.base import KernelPass
from pumice.passes.cooperation.states import StateMachine
from pumice.passes.rewriting import find, replace
from pumice.passes.threads import Threads, multiply_array, read, write
from pumice.plan.artifact import STATE_BYTES

_MAX_BLOCKS, _MAX_THREADS = 1 << 13, 1 << 19
"""More than any GPU holds at once, so that a launch that fits there fits here."""
_MAX_BYTES = 1 << 28
"""For the shared arrays of all the blocks."""


class PauseBlocks(KernelPass):
    name = "pause-blocks"

    def run(self, context: Context, function: FuncOp) -> None:
        if not (barriers := find(function, low.GridBarrierOp)):
            return
        machine, threads = StateMachine(function), Threads(function)
        w = Writer(function.body.block, function.location)
        type, offset = ArrayType.get([2], INT32, Space.SHARED), IntegerAttr(-STATE_BYTES, i64)
        header = w.insert(low.PooledOp, (), [type], offset=offset).result
        header.name_hint = "state"
        write(w, header, 0, machine.write(w, read(w, header, 0, i32)))
        for op in barriers:
            w = Writer.before(op)
            replace(op, w.compare("eq", read(w, header, 1, i32), 0))
        for op in (x for x in machine.kept if x.SPACE == Space.LOCAL):
            if op in machine.uniform:
                multiply_array(op, Writer.before(op), Space.SHARED, 1, lambda w: w.constant(0, i32))
            else:
                multiply_array(op, Writer.before(op), Space.SHARED, threads.count, threads.number)
        nbytes = STATE_BYTES + sum(x.array_type.nbytes for x in find(function, kernel.SharedOp))
        most = min(_MAX_BLOCKS, _MAX_THREADS // threads.count, _MAX_BYTES // nbytes)
        function.attributes[low.MAX_BLOCKS] = IntegerAttr(max(most, 1), i64)
