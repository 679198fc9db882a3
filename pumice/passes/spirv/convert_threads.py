"""Turn a thread's place in the launch, and what it does with other threads, into SPIR-V.

    thread_idx.y    ->    LocalInvocationIndex // 16        (in blocks of 16 by 16)

A block is a workgroup of one axis, and a warp is a subgroup. Vulkan does not say which invocations
share a subgroup, so a kernel that uses warps numbers its threads by their subgroups.

Needs: a folded grid. Leaves: no index of a thread or a block, and no collective.
"""

import math

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, StringAttr, VectorType, i32
from xdsl.ir import SSAValue

from pumice.dialects import collectives, kernel, low, spirv
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, replace
from pumice.passes.spirv.instructions import barrier, fence, instruction, scope
from pumice.passes.threads import Threads


class ConvertThreads(KernelPass):
    name = "convert-threads"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        threads, has_warps = Threads(function), bool(find(function, low.WARP_OPS))
        for op in find(function, kernel.ThreadIdxOp):
            w = Writer.before(op)
            replace(
                op, w.resize(_thread_index(w, threads, op.axis.data, has_warps), op.result.type)
            )
        for op in find(function, kernel.BlockIdxOp):
            w = Writer.before(op)
            replace(op, w.resize(_built_in(w, "WorkgroupId", op.axis.data), op.result.type))
        for op in find(function, low.ShuffleOp):
            operands = [scope(w := Writer.before(op), "Subgroup"), op.value, op.lane]
            replace(op, instruction(w, "GroupNonUniformShuffle", operands, op.result.type))
        for op in find(function, low.BallotOp):
            replace(op, _ballot(Writer.before(op), op))
        for op in find(function, low.WarpBarrierOp):
            barrier(Writer.before(op), "Subgroup")
            erase(op)
        for op in find(function, (collectives.BarrierOp, collectives.FenceOp)):
            w = Writer.before(op)
            fence(w, op.scope.data) if isinstance(op, collectives.FenceOp) else barrier(w)
            erase(op)


def _built_in(w: Writer, name: str, axis: int | None = None) -> SSAValue:
    component = None if axis is None else IntegerAttr(axis, i32)
    return w.insert(
        spirv.BuiltInOp, (), [i32], variable=StringAttr(name), component=component
    ).result


def _thread_index(w: Writer, threads: Threads, axis: int, has_warps: bool) -> SSAValue:
    if has_warps:
        first = w.multiply(_built_in(w, "SubgroupId"), threads.size)
        number = w.add(first, _built_in(w, "SubgroupLocalInvocationId"))
    else:
        number = _built_in(w, "LocalInvocationIndex")
    if (below := math.prod(threads.shape[:axis])) > 1:
        number = w.apply(arith.DivUIOp, number, below)
    is_last = math.prod(threads.shape[axis + 1 :]) == 1
    return number if is_last else w.apply(arith.RemUIOp, number, threads.shape[axis])


def _ballot(w: Writer, op: low.BallotOp) -> SSAValue:
    type, operands = op.result.type, [scope(w, "Subgroup"), op.condition]
    words = instruction(w, "GroupNonUniformBallot", operands, VectorType(i32, [4]))

    def word(number: int) -> SSAValue:
        return w.resize(instruction(w, "CompositeExtract", [words], i32, str(number)), type, False)

    return word(0) if bit_width(type) == 32 else w.or_(word(0), w.apply(arith.ShLIOp, word(1), 32))
