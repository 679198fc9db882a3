"""Make a barrier of the grid give up, with a fault, once some block has finished.

    grid_barrier()    ->    assert low.grid_barrier()

`validate` has shown that all blocks reach the same barriers, but only in a kernel that has no race
and no fault. After a fault, each block leaves its `while` loops at a time of its own. So a barrier
never waits for a block that has finished, and its fault ends the loops of those that remain.

Needs: a launch by blocks. Leaves: `low.grid_barrier`, and `low.max_blocks` on a kernel with one.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import IntegerAttr, i1, i64

from pumice.dialects import collectives, low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find

_MAX_BLOCKS = (1 << 15) - 1
"""CUDA's barrier counts blocks in 15 bits. Every device has a lower limit of its own."""
_BROKEN = (
    "a block has finished without reaching this barrier of the grid: "
    "a data race may have given the blocks different values to decide on"
)


class GuardGridBarriers(KernelPass):
    name = "guard-grid-barriers"

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, collectives.GridBarrierOp):
            w = Writer.before(op)
            w.assert_(w.insert(low.GridBarrierOp, (), [i1]).result, _BROKEN)
            erase(op)
            function.attributes[low.MAX_BLOCKS] = IntegerAttr(_MAX_BLOCKS, i64)
