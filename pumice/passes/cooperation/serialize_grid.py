"""Let one workgroup play every block of a grid that has a barrier, since Vulkan has no such thing.

    f();  grid_barrier();  g()    ->    while some block is unfinished:
                                            for block in grid:
                                                run it up to its next barrier of the grid

Vulkan does not promise that one workgroup goes on while another waits for it. So only one runs,
and it has a copy for each block of whatever outlasts a barrier. The room for those limits the grid.

Needs: lowered accesses, and narrowed indices. Leaves: a grid of one workgroup, no
`low.grid_barrier`, and under `low.max_blocks` how many blocks a launch may have.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i32, i64
from xdsl.ir import SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.integers.launch import grid_of
from pumice.passes.base import KernelPass, assume
from pumice.passes.cooperation.states import StateMachine
from pumice.passes.rewriting import find, replace, select
from pumice.passes.threads import Threads, multiply_array, read, write
from pumice.plan.artifact import FINISHED
from pumice.plan.formulas import chain, leaf

_MAX_BLOCKS = 1024
_SMALL_GRIDS = 16, 128
"""A grid of at most so many blocks gets a variant that has room for no more."""
_MAX_LOCAL_BYTES = 4 * 1024
"""For all the copies of one thread. NVIDIA's driver does not compile a kernel with 16 KiB."""
_SPARE_BYTES = 64
"""Shared memory that is left for later passes, and for the alignment of the states."""


@dataclass(frozen=True)
class SerializeGrid(KernelPass):
    name = "serialize-grid"

    shared_bytes: int = 32768

    def run(self, context: Context, function: FuncOp) -> None:
        if not find(function, low.GridBarrierOp):
            return
        machine, grid = StateMachine(function), grid_of(function)
        most, blocks = self._most_blocks(function, machine.kept), chain("*", list(grid))
        small = (
            n for n in _SMALL_GRIDS if n < most and assume(context, function, blocks.at_most(n))
        )
        _take_turns(Threads(function), machine, next(small, most))
        function.grid_formulas = [leaf("number", 1)] * 3
        function.attributes[low.MAX_BLOCKS] = IntegerAttr(most, i64)

    def _most_blocks(self, function: FuncOp, kept: Sequence[kernel.Allocation]) -> int:
        if find(function, kernel.DynamicSharedOp):  # The launch supplies it for one block only.
            return 1

        def size(arrays: Sequence[kernel.Allocation]) -> int:
            return sum(op.array_type.nbytes for op in arrays)

        shared, own = find(function, kernel.SharedOp), select(kept, kernel.SharedOp)
        room = self.shared_bytes - _SPARE_BYTES - 16 * len(shared) - size(shared) + size(own)
        in_local = _MAX_LOCAL_BYTES // max(size(select(kept, low.AllocaOp)), 1)
        return max(min(_MAX_BLOCKS, in_local, room // (size(own) + 4)), 1)  # 4 bytes for its state


def _take_turns(threads: Threads, machine: StateMachine, copies: int) -> None:
    function, states = threads.function, threads.scratch(i32, copies, "states")
    w = Writer(function.body.block, function.location)
    grid = [w.launch_value(count, i32) for count in grid_of(function)]
    blocks, zero = w.multiply(w.multiply(grid[0], grid[1]), grid[2]), w.constant(0, i32)
    w.loop((threads.number(w), blocks, threads.count), lambda w, k: write(w, states, k, zero))
    w.insert(kernel.BarrierOp)

    def turn(w: Writer, block: SSAValue, finished: SSAValue) -> list[SSAValue]:
        state = read(w, states, block, i32)

        def resume(w: Writer) -> None:
            following, is_first = machine.write(w, state), w.compare("eq", threads.number(w), 0)
            w.branch(is_first, lambda w: write(w, states, block, following))
            w.insert(kernel.BarrierOp)

        w.branch(w.compare("ne", state, FINISHED), resume)
        has_finished = w.compare("eq", read(w, states, block, i32), FINISHED)
        return [w.add(finished, w.resize(has_finished, i32, signed=False))]

    rounds = w.repeat(
        [zero],
        lambda w, finished: [w.compare("slt", finished, blocks), finished],
        lambda w, _: w.loop((zero, blocks, 1), turn, zero).results,
    )
    finished_before = rounds.after_region.block.args[0]
    block = find(rounds, scf.ForOp)[0].body.block.args[0]
    block.name_hint = "block"
    for op in find(function, low.GridBarrierOp):
        replace(op, Writer.before(op).compare("eq", finished_before, 0))
    for op in find(function, (kernel.BlockIdxOp, kernel.GridDimOp)):
        w, axis = Writer.before(op), op.axis.data
        value = grid[axis] if type(op) is kernel.GridDimOp else _index(w, block, grid, axis)
        replace(op, w.resize(value, op.result.type))
    for op in machine.kept if copies > 1 else ():
        multiply_array(op, Writer.before(op), op.SPACE, copies, lambda _: block)


def _index(w: Writer, block: SSAValue, grid: Sequence[SSAValue], axis: int) -> SSAValue:
    """Emit a block's index along an axis, from its number."""
    for count in grid[:axis]:
        block = w.apply(arith.DivUIOp, block, count)
    return w.apply(arith.RemUIOp, block, grid[axis])
