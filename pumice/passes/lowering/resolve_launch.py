"""Replace queries of the launch's sizes with constants, or with values that the host passes.

    a.shape[0]     ->    low.launch_value "shape(a, 0)"
    global_id()    ->    block_idx.x * 256 + thread_idx.x       (in a launch by blocks of 256)
    a.shape[0] // 3  ->  low.launch_value "shape(a, 0) // 3"    (if it is marked `of_shape`)

Needs: the form of the launch. Leaves: no `extent`, `disjoint`, `global_size` or `block_dim`, and
`global_id` only in a launch by size.
"""

from functools import partial

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.ir import BlockArgument, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.views import OF_SHAPE
from pumice.dialects.writer import Writer, constant_of
from pumice.language.errors import CompileError
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.analyses.overlap import are_disjoint
from pumice.passes.arrays import extent
from pumice.passes.base import KernelPass, assume
from pumice.passes.finding import finding
from pumice.passes.rewriting import find, replace
from pumice.plan.formulas import Formula, binary, chain, leaf

_LONGEST = 1 << 48
"""A length that is within this has not wrapped, so the host computes what the kernel would."""


class ResolveLaunch(KernelPass):
    name = "resolve-launch"

    def run(self, context: Context, function: FuncOp) -> None:
        if function.over is None and function.block is None:
            message = "this kernel does not say how it is launched"
            help = 'add `over ["size(0)"]` or `block [256, 1, 1]` after its parameters'
            raise CompileError([finding(function, "launch-form", message, help)])
        for op in find(function, kernel.ExtentOp):
            replace(op, extent(Writer.before(op), function, op.array, op.axis.data))
        for op in find(function, kernel.DisjointOp):
            first, second = map(function.name_of, op.operands)
            holds = are_disjoint(function, first, second, partial(assume, context, function))
            replace(op, Writer.before(op).constant(holds, op.result.type))
        for op in find(function, kernel.LaunchIndex):
            if value := _resolve(op, function):
                replace(op, value)
        for op in find(function, (kernel.Division, arith.MaxSIOp)):
            if op.attributes.pop(OF_SHAPE, None) and (length := _length(context, function, op)):
                replace(op, Writer.before(op).launch_value(length))
        for op in find(function, arith.TruncFOp):
            # The host rounds a Python float, so that a GPU need not touch a float64 to do so.
            argument = op.operands[0]
            if isinstance(argument, BlockArgument) and argument.block is function.body.block:
                rounded = leaf("scalar", function.name_of(argument))
                replace(op, Writer.before(op).launch_value(rounded, op.result.type))


def _length(context: Context, function: FuncOp, op: Operation) -> Formula | None:
    """Return the formula of a division or a maximum in a view's shape, if the launch knows it."""
    left, right = (_size(function, x) for x in op.operands)
    if left is None or right is None:
        return None
    if isinstance(op, arith.MaxSIOp):
        fits = chain("and", [left.at_least(right), left.at_most(_LONGEST)])
        return left if assume(context, function, fits) else None
    fits = chain("and", [right.at_least(1), *(x.at_most(_LONGEST) for x in (left, right))])
    if not assume(context, function, fits):
        return None
    return binary("//" if isinstance(op, kernel.FloorDivOp) else "%", left, right)


def _size(function: FuncOp, value: SSAValue) -> Formula | None:
    """Return the formula of a sum or a product of constants and of values of the launch."""
    if (number := constant_of(value)) is not None:
        return leaf("number", number)
    if isinstance(op := value.owner, arith.MuliOp | arith.AddiOp):
        left, right = (_size(function, x) for x in op.operands)
        return left and right and (left * right if isinstance(op, arith.MuliOp) else left + right)
    return formula_of(function, value)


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
