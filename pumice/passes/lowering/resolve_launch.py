"""Replace queries of the launch's sizes with constants, or with values that the host passes.

    a.shape[0]     ->    low.launch_value "shape(a, 0)"
    global_id()    ->    block_idx.x * 256 + thread_idx.x       (in a launch by blocks of 256)

Needs: the form of the launch. Leaves: no `extent`, `global_size` or `block_dim`, and `global_id`
only in a launch by size.
"""

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.ir import BlockArgument, SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.errors import CompileError
from pumice.passes.arrays import extent
from pumice.passes.base import KernelPass
from pumice.passes.finding import finding
from pumice.passes.rewriting import find, replace
from pumice.plan.formulas import leaf


class ResolveLaunch(KernelPass):
    name = "resolve-launch"

    def run(self, context: Context, function: FuncOp) -> None:
        if function.over is None and function.block is None:
            message = "this kernel does not say how it is launched"
            help = 'add `over ["size(0)"]` or `block [256, 1, 1]` after its parameters'
            raise CompileError([finding(function, "launch-form", message, help)])
        for op in find(function, kernel.ExtentOp):
            replace(op, extent(Writer.before(op), function, op.array, op.axis.data))
        for op in find(function, kernel.LaunchIndex):
            if value := _resolve(op, function):
                replace(op, value)
        for op in find(function, arith.TruncFOp):
            # The host rounds a Python float, so that a GPU need not touch a float64 to do so.
            argument = op.operands[0]
            if isinstance(argument, BlockArgument) and argument.block is function.body.block:
                rounded = leaf("scalar", function.name_of(argument))
                replace(op, Writer.before(op).launch_value(rounded, op.result.type))


def _resolve(op: kernel.LaunchIndex, function: FuncOp) -> SSAValue | None:
    w, axis, type, block = Writer.before(op), op.axis.data, op.result.type, function.block_shape
    if block is None:
        return (
            w.launch_value(leaf("size", axis), type)
            if isinstance(op, kernel.GlobalSizeOp)
            else None
        )
    match op:
        case kernel.BlockDimOp():
            return w.constant(block[axis], type)
        case kernel.ThreadIdxOp() if block[axis] == 1:
            return w.constant(0, type)
        case kernel.GlobalSizeOp():
            return w.multiply(w.index(kernel.GridDimOp, 0, type), block[0])
        case kernel.GlobalIdOp():
            first = w.multiply(w.index(kernel.BlockIdxOp, 0, type), block[0])
            return w.add(first, w.index(kernel.ThreadIdxOp, 0, type))
        case _:
            return None
