"""Estimates a kernel's integers from its launch, for choices that decide only speed.

    for k in range(i + 1, a.shape[1])    ->    shape(a, 1) - (size(0) // 2 + 1) trips

An id or a counter is taken at the middle of its range.
"""

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space, is_integer
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.rewriting import find, select
from pumice.plan.formulas import Formula, binary, chain, leaf

_SYMBOLS = {arith.AddiOp: "+", arith.SubiOp: "-", arith.MuliOp: "*"}
_RESIZES = (arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp)
_MAX_DEPTH = 8
_UNKNOWN_TRIPS = 8


def typical(function: FuncOp, value: SSAValue, depth: int = _MAX_DEPTH) -> Formula | None:
    """Return a typical value of an integer, or `None` if it depends on data or is too intricate."""
    if not is_integer(value.type):
        return None
    if (number := constant_of(value)) is not None:
        return leaf("number", number)
    if known := formula_of(function, value):
        return known
    if not isinstance(op := value.owner, Operation):
        loop = op.parent_op()
        if not isinstance(loop, scf.ForOp) or value is not loop.body.block.args[0] or not depth:
            return None
        start, stop = (typical(function, x, depth - 1) for x in loop.operands[:2])
        return start and stop and (start + stop) // 2
    if isinstance(op, kernel.GlobalIdOp | schedule.SpanOp):
        return function.domain[op.axis.data] // 2
    if not depth or not op.operands or isinstance(op, kernel.IndexedAccess) or op.regions:
        return None
    first, last = (typical(function, op.operands[n], depth - 1) for n in (0, -1))
    number = constant_of(op.operands[-1]) or 0
    match op:
        case _ if type(op) in _RESIZES:
            return first
        case _ if type(op) in _SYMBOLS:
            return first and last and binary(_SYMBOLS[type(op)], first, last)
        case kernel.FloorDivOp() | arith.DivUIOp() | arith.DivSIOp() if number > 0:
            return first and first // number
        case arith.ShRSIOp() | arith.ShRUIOp() if 0 < number < 32:
            return first and first // (1 << number)
        case arith.MinSIOp() | arith.MaxSIOp() if first and last:
            # A limit is seldom reached, unless it is a constant that caps a size.
            is_capped = isinstance(op, arith.MinSIOp) and "number" in (first.head, last.head)
            return (min if is_capped else max)(first, last, key=_intricacy)
        case _:
            return None


def _intricacy(formula: Formula) -> int:
    return 0 if formula.head == "number" else len(list(formula.leaves()))


def item_count(function: FuncOp) -> Formula:
    return chain("*", list(function.domain))


def exact_count(expressions: Expressions, loop: scf.ForOp) -> Formula | None:
    """Return `stop - start` for a loop that steps by 1, if the launch alone decides that."""
    distance = expressions.of(loop.ub) - expressions.of(loop.lb)
    if constant_of(loop.step) != 1 or max(distance.atoms, default=-1) >= 0:
        return None
    positive = Polynomial(term for term in distance.terms.items() if term[1] > 0)
    sides = [expressions.to_formula(x) for x in (positive, positive - distance)]
    if not distance.atoms:
        return leaf("number", max(distance.constant, 0))
    return sides[0] if positive == distance else binary("-", *sides)


def is_multiple(expressions: Expressions, loop: scf.ForOp, factor: int) -> bool:
    """Return whether `stop - start` is a multiple of a factor in every launch."""
    distance = expressions.of(loop.ub) - expressions.of(loop.lb)
    return all(n % factor == 0 for n in distance.terms.values())


def multiple_condition(function: FuncOp, value: SSAValue, factor: int) -> Formula | bool:
    """Return a launch condition under which an integer is a multiple of a power of two."""
    if (number := constant_of(value)) is not None:
        return number % factor == 0
    if known := formula_of(function, value):
        return known.multiple_of(factor)
    op = value.owner
    if isinstance(op, Block) or type(op) not in (*_SYMBOLS, arith.MinSIOp, arith.MaxSIOp):
        return False
    sides = [multiple_condition(function, x, factor) for x in op.operands]
    asked = [x for x in sides if isinstance(x, Formula)]
    if isinstance(op, arith.MuliOp):
        return any(x is True for x in sides) or (bool(asked) and chain("or", asked))
    return all(x is not False for x in sides) and (not asked or chain("and", asked))


def trips_of(function: FuncOp, loop: scf.ForOp) -> Formula:
    """Return how many trips a loop typically makes.

    If its bounds are data, as for the rows of a sparse matrix, the work items are taken to share
    out the array that its counter indexes.
    """
    start, stop = (typical(function, bound) for bound in loop.operands[:2])
    if start and stop:
        distance = stop if start == leaf("number", 0) else binary("-", stop, start)
        return distance // (constant_of(loop.operands[2]) or 1)
    is_outermost = not select(enclosing(loop), scf.ForOp)
    for op in find(loop, kernel.IndexedAccess) if is_outermost else ():
        if op.array_type.space == Space.GLOBAL and op.indices[:1] == (loop.body.block.args[0],):
            # One is added since a launch may be empty.
            items = item_count(function) + 1
            return binary("//", leaf("shape", function.name_of(op.array), 0) + items, items)
    return leaf("number", _UNKNOWN_TRIPS)


def work_at_least(function: FuncOp, least: int) -> Formula:
    """Return the condition that some loop's body, or else the kernel's, runs `least` times."""
    innermost = [x for x in find(function, scf.ForOp) if not find(x, scf.ForOp)]
    counts: dict[Formula, None] = {}
    for loop in innermost:
        around = select([*enclosing(loop), loop], scf.ForOp)
        trips = [trips_of(function, x) for x in around]
        counts[chain("*", [item_count(function), *trips])] = None
    return chain("or", [count.at_least(least) for count in counts or [item_count(function)]])
