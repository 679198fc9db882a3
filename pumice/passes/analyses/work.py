"""Estimates what a block costs on a CPU, to tell a small launch from a large one."""

import math

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation

from pumice.dialects import lanes, low
from pumice.dialects.calls import callee_of
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import constant_of
from pumice.language.signature import WARP_SIZE
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import blocks_of, body_of

_USEFUL_LANES = 8
_CALL_COST = 40
"""The cost in instructions of a call, such as one to the C library, or of an atomic update."""


def work_of(function: FuncOp, width: int) -> int | None:
    """Return a block's cost in instructions, or `None` if a trip count is unknown or huge."""
    threads = math.prod(function.block_shape or ())

    def cost(block: Block, share: float) -> float:
        total = 0.0
        for op in body_of(block):
            if type(op) is lanes.ThreadsOp:
                total += threads * cost(op.regions[0].block, 1 / min(width, _USEFUL_LANES))
            elif op.regions:
                inside = sum(cost(inner, share) for inner in blocks_of(op))
                total += math.inf if (trips := _most_trips(op)) == math.inf else inside * trips
            elif type(op) is low.PureCallOp:
                total += _CALL_COST + cost(callee_of(op).body.block, share)
            elif type(op) is low.UpdateOp or (
                op.operands and is_pure(op) and op.name not in lanes.MAPPED
            ):
                total += _CALL_COST
            elif type(op) is not arith.ConstantOp:
                total += share
        return total

    total = cost(find_blocks(function), 1)
    return math.ceil(total) if total < 1 << 40 else None


def length_of(op: Operation) -> int:
    """Return how many instructions an operation stands for, if it says so, and otherwise 1."""
    known = op.attributes.get(low.WORK)
    return known.value.data if isinstance(known, IntegerAttr) else 1


def operations_run(block: Block) -> float:
    """Return the most operations that one run of a block runs, which is infinite if unknown."""
    total = 0.0
    for op in body_of(block):
        inside = sum(map(operations_run, blocks_of(op)))
        if type(op) is low.PureCallOp:
            inside = operations_run(callee_of(op).body.block)
        total += 1 + (inside and inside * _most_trips(op))
    return total


def _most_trips(op: Operation) -> float:
    if type(op) is scf.ForOp:
        start, stop, step = bounds = [constant_of(x) for x in op.operands[:3]]
        return math.inf if None in bounds else max((stop - start) / step, 1)
    if type(op) is scf.WhileOp:
        return WARP_SIZE if low.OVER_LANES in op.attributes else math.inf
    return 1


def find_blocks(function: FuncOp) -> Block:
    """Return the part of a kernel's IR that runs once for each block of threads."""
    loops = (op.body.block for op in function.body.block.ops if type(op) is lanes.BlocksOp)
    return next(loops, function.body.block)
