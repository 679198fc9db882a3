"""Estimates what a block costs on a CPU, to tell a small launch from a large one."""

import math
from collections import defaultdict
from collections.abc import Sequence

from xdsl.dialects import arith, scf
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import lanes, low
from pumice.dialects.calls import callee_of
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width
from pumice.dialects.writer import constant_of
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import blocks_of, body_of
from pumice.plan.formulas import Formula, chain, leaf

_USEFUL_LANES, _MAX_TERMS = 8, 16
_CALL_COST = 40
"""The cost in instructions of a call, such as one to the C library, or of an atomic update."""
_FOR_THE_DIVIDER, _DIVIDED_BITS = (arith.DivfOp, math_ops.SqrtOp, math_ops.RsqrtOp), 4
"""Each of these takes about as long as an instruction for every so many bits of its result."""


class _Unbounded(Exception):
    pass


def work_of(function: FuncOp, width: int) -> Formula | None:
    """Return a bound on a block's cost in instructions, if the launch's sizes bound its loops."""
    threads = math.prod(function.block_shape or ())
    costs: defaultdict[tuple[Formula, ...], float] = defaultdict(float)
    """For some numbers of trips, what is spent for each of their product."""

    def count(block: Block, times: float, trips: tuple[Formula, ...], share: float) -> None:
        for op in body_of(block):
            if type(op) is lanes.ThreadsOp:
                count(op.regions[0].block, times * threads, trips, 1 / min(width, _USEFUL_LANES))
            elif op.regions:
                most = most_trips(op)
                more = (_trips_in_launch(function, op),) if most is None else ()
                for inner in blocks_of(op):
                    count(inner, times * max(most or 0, 1), (*trips, *more), share)
            elif type(op) is low.PureCallOp:
                costs[trips] += times * _CALL_COST
                count(callee_of(op).body.block, times, trips, share)
            else:
                costs[trips] += times * _cost_of(op, share)

    try:
        count(find_blocks(function), 1, (), 1)
    except _Unbounded:
        return None
    if len(costs) > _MAX_TERMS or sum(costs.values()) >= 1 << 40:
        return None
    terms = [chain("*", [leaf("number", math.ceil(n)), *trips]) for trips, n in costs.items()]
    return chain("+", terms or [leaf("number", 0)])


def _cost_of(op: Operation, share: float) -> float:
    """Return what an operation costs one thread, whose `share` of an instruction is below 1 if the
    threads are lanes."""
    if type(op) is low.UpdateOp:  # one lane at a time
        return 1 if op.kind.data in ("load", "store") else _CALL_COST
    if op.operands and is_pure(op) and op.name not in lanes.MAPPED:
        return _CALL_COST
    if isinstance(op, _FOR_THE_DIVIDER):
        return share * bit_width(op.results[0].type) / _DIVIDED_BITS
    return 0 if type(op) is arith.ConstantOp else share


def _trips_in_launch(function: FuncOp, loop: Operation) -> Formula:
    if isinstance(loop, scf.ForOp) and (step := constant_of(loop.step) or 0) > 0:
        if (span := _span(loop)) is not None:
            return leaf("number", span).ceil_divide(step)
        start, stop = _magnitude(function, loop.lb), _magnitude(function, loop.ub, is_signed=False)
        if start and stop:
            return (stop if constant_of(loop.lb) == 0 else start + stop).ceil_divide(step)
    raise _Unbounded


def _span(loop: scf.ForOp) -> int | None:
    """Return the constant in `range(start, min(start + constant, n))`."""
    for end in map(_narrowest, _ends(loop.ub)):
        if type(op := end.owner) is arith.AddiOp and _narrowest(op.lhs) is _narrowest(loop.lb):
            return None if (span := constant_of(op.rhs)) is None else max(span, 0)
    return None


def _narrowest(value: SSAValue) -> SSAValue:
    return value.owner.input if type(value.owner) is arith.ExtSIOp else value


def _ends(value: SSAValue) -> Sequence[SSAValue]:
    """Return the values of which this is the least."""
    return value.owner.operands if type(value.owner) is arith.MinSIOp else [value]


def _magnitude(
    function: FuncOp, value: SSAValue, depth: int = 8, is_signed: bool = True
) -> Formula | None:
    """Return a bound on an integer's size that holds for all launches on the same layouts.

    Unless it `is_signed`, only how far the integer may exceed 0 matters.
    """
    if isinstance(number := constant_of(value), int):
        return leaf("number", abs(number))
    if known := formula_of(function, value):
        return known if known.head in ("shape", "size") else None
    if not isinstance(op := value.owner, Operation) or not depth or not op.operands:
        return None
    is_monotone = isinstance(op, arith.MinSIOp | arith.MaxSIOp | arith.ShRSIOp)
    has_floor = isinstance(op, arith.MaxSIOp) and constant_of(op.rhs) is not None
    counts_sign = (is_signed and not has_floor) or not is_monotone
    sides = [_magnitude(function, x, depth - 1, counts_sign) for x in op.operands[:2]]
    first, last, shift = sides[0], sides[-1], constant_of(op.operands[-1]) or 0
    match op:
        case arith.ExtSIOp() | arith.TruncIOp():
            return _magnitude(function, op.operands[0], depth, is_signed)
        case arith.MinSIOp() if not is_signed:
            return last if last and (shift or not first) else first
        case arith.AddiOp() | arith.SubiOp() | arith.MinSIOp() | arith.MaxSIOp():
            return first and last and first + last
        case arith.MuliOp():
            return first and last and first * last
        case arith.ShRSIOp() if 0 < shift < 32:
            return first and first.ceil_divide(1 << shift)
        case _:
            return None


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
    return min((x for x in map(constant_of, _ends(value)) if x is not None), default=None)


def _repeated(op: Operation, cost: float) -> float:
    """Return the cost of all the trips of an operation, counting at least one."""
    trips = most_trips(op)
    return math.inf if trips is None else cost * max(trips, 1)


def find_blocks(function: FuncOp) -> Block:
    """Return the part of a kernel's IR that runs once for each block of threads."""
    loops = (op.body.block for op in function.body.block.ops if type(op) is lanes.BlocksOp)
    return next(loops, function.body.block)
