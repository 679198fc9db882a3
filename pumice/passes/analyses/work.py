"""Estimates what a block costs on a CPU, to tell a small launch from a large one."""

import math

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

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
                total += _repeated(op, sum(cost(inner, share) for inner in blocks_of(op)))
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
        total += 1 + (inside and _repeated(op, inside))
    return total


def most_trips(op: Operation) -> int | None:
    """Return the most times that an operation runs its regions, or `None` if that is unknown."""
    if type(op) is scf.ForOp:
        start, stop, step = bounds = constant_of(op.lb), _upper_limit(op.ub), constant_of(op.step)
        return None if None in bounds or step <= 0 else max(-((start - stop) // step), 0)
    if type(op) is scf.WhileOp:
        return WARP_SIZE if low.OVER_LANES in op.attributes else None
    return None if type(op) is lanes.BlocksOp else 1


def _upper_limit(value: SSAValue) -> int | None:
    """Return a constant, or the one in `min(n, constant)`."""
    parts = value.owner.operands if type(value.owner) is arith.MinSIOp else [value]
    return min((x for x in map(constant_of, parts) if x is not None), default=None)


def _repeated(op: Operation, cost: float) -> float:
    """Return the cost of all the trips of an operation, counting at least one."""
    trips = most_trips(op)
    return math.inf if trips is None else cost * max(trips, 1)


def find_blocks(function: FuncOp) -> Block:
    """Return the part of a kernel's IR that runs once for each block of threads."""
    loops = (op.body.block for op in function.body.block.ops if type(op) is lanes.BlocksOp)
    return next(loops, function.body.block)
