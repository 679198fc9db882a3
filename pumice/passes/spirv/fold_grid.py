"""Fit a grid that is too long for the device's dispatches, by cutting x into layers along z.

    block_idx.x    ->    x = block_idx.x + block_idx.z % layers * width
                         if x < blocks: ...

Needs: a launch by blocks. Leaves: no `grid_dim`, and at most `blocks` along x.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import i32

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.signature import MAX_GRID
from pumice.passes.analyses.integers.launch import grid_of
from pumice.passes.base import KernelPass, assume
from pumice.passes.rewriting import find, ops_of, replace
from pumice.plan.formulas import binary


@dataclass(frozen=True)
class FoldGrid(KernelPass):
    name = "fold-grid"

    blocks: int = 65535

    def run(self, context: Context, function: FuncOp) -> None:
        x, y, z = grid = grid_of(function)
        for op in find(function, kernel.GridDimOp):
            replace(op, Writer.before(op).launch_value(grid[op.axis.data], op.result.type))
        if self.blocks >= MAX_GRID[0] or assume(context, function, x.at_most(self.blocks)):
            return
        layers = x.ceil_divide(self.blocks)
        width = binary("-", x + layers, 1) // layers
        function.grid_formulas = [width, y, binary("*", z, layers)]

        body, indices = ops_of(function.body.block), find(function, kernel.BlockIdxOp)
        w = Writer(function.body.block, function.location)
        across, _, up = own = [w.index(kernel.BlockIdxOp, axis, i32) for axis in range(3)]
        count = w.resize(w.launch_value(layers), i32)
        start = w.multiply(w.apply(arith.RemUIOp, up, count), w.launch_value(width, i32))
        own[0], own[2] = w.add(start, across), w.apply(arith.DivUIOp, up, count)

        def move_body(w: Writer) -> None:
            for op in body:
                w.place(op)

        w.branch(w.compare("ult", own[0], w.resize(w.launch_value(x), i32)), move_body)
        for op in indices:
            replace(op, Writer.before(op).resize(own[op.axis.data], op.result.type))
