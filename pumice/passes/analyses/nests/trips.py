"""Finds how the trips of a loop depend on each other, through its variables and through memory.

for k in range(n):
    e = exp(a[i, k])          the head needs no earlier trip
    count += e > 1            a total combines exactly, in any order
    s += e                    the chain must run in order
    out[i, k] = s             the rest of the trip waits for the chain
"""

from dataclasses import dataclass

from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low, schedule
from pumice.dialects.access import Access
from pumice.dialects.function import array_name
from pumice.dialects.types import Space, is_integer
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.dependence import computation_of, inputs_of, is_inside
from pumice.passes.analyses.integers.conditions import choice_of
from pumice.passes.analyses.nests.folds import fold_of
from pumice.passes.analyses.nests.nest import Nest, Obstacle, exit_of
from pumice.passes.channels import channels_of, controls_of
from pumice.passes.effects import can_fault
from pumice.passes.rewriting import body_of, find, select, yielded

Kind = type[Operation]

_IDEMPOTENT = (
    *(arith.AndIOp, arith.OrIOp),
    *(arith.MinSIOp, arith.MaxSIOp, arith.MinUIOp, arith.MaxUIOp),
)
# Each operation that may update a total: how totals combine, and where the total may stand.
_EXACT: dict[Kind, tuple[Kind, tuple[int, ...]]] = {
    **{kind: (kind, (0, 1)) for kind in (arith.AddiOp, arith.MuliOp, arith.XOrIOp, *_IDEMPOTENT)},
    arith.SubiOp: (arith.AddiOp, (0,)),
}
_ROUNDED: dict[Kind, tuple[Kind, tuple[int, ...]]] = {
    **{kind: (kind, (0, 1)) for kind in (arith.AddfOp, arith.MulfOp)},
    arith.SubfOp: (arith.AddfOp, (0,)),
    math.FmaOp: (arith.AddfOp, (2,)),
}


@dataclass(frozen=True)
class Trip:
    """The parts of a loop's body. Its variables are known by their positions."""

    head: list[Operation]
    """What may run for several trips at once."""
    rest: list[Operation]
    """All else, which includes the chain."""
    chain: list[Operation]
    """What computes the next values of the `chained` variables from the head's results."""
    chained: list[int]
    totals: dict[int, Kind]
    """The variables of which each thread may keep a part, with the operation that joins parts."""
    selects: bool
    """Whether a trip either leaves the chained variables as they are, or replaces them."""

    @property
    def is_relayed(self) -> bool:
        """Whether threads that share the loop must take turns."""
        return bool(self.chained) and not self.selects


def trip_of(nest: Nest, loop: scf.ForOp) -> Trip:
    block, updates = loop.body.block, _EXACT | (_ROUNDED if nest.function.fastmath else {})
    variables, following = block.args[1:], yielded(block)
    reached = [{x for x in nest.dependences.on([v]) if is_inside(x, loop)} for v in variables]
    kinds = (_total_kind(loop, n, reached[n], updates) for n in range(len(variables)))
    totals = {n: kind for n, kind in enumerate(kinds) if kind}
    chained = [n for n in range(len(variables)) if n not in totals]

    waiting: set[SSAValue] = set(variables)
    head, rest, memory_waits = list[Operation](), list[Operation](), False
    for op in body_of(block):
        accesses = select([op, *find(op, Access)], Access)
        is_ordered = any(x.array in nest.written for x in accesses)
        if (is_ordered and memory_waits) or not waiting.isdisjoint(inputs_of(op)):
            memory_waits |= is_ordered
            waiting.update(op.results)
            rest += [] if isinstance(op, schedule.ExitOp) else [op]
        elif not isinstance(op, schedule.ExitOp):
            head.append(op)
    chain = computation_of((following[n] for n in chained), waiting.__contains__)
    selects = all(_is_selection(following[n], variables[n], reached[n]) for n in chained)
    return Trip(head, rest, chain, chained, totals, selects)


def _total_kind(
    loop: scf.ForOp,
    position: int,
    forms: set[SSAValue],
    updates: dict[Kind, tuple[Kind, tuple[int, ...]]],
) -> Kind | None:
    """Return the operation of which a variable is a total, if the loop uses it for nothing else.

    `forms` are the values in the loop that depend on the variable.
    """
    end, kinds = loop.body.block.last_op, set[Kind]()
    for op in find(loop, Operation):
        places = [n for n, operand in enumerate(op.operands) if operand in forms]
        if op is end:
            if places != [position]:
                return None
        elif op.regions:
            passing = (x for x in channels_of(op) if x.values[0] in forms)
            if not forms.isdisjoint(controls_of(op)) or any({*x.sources} - forms for x in passing):
                return None
        elif places and type(op) is not scf.YieldOp:
            kind, allowed = updates.get(type(op), (None, ()))
            if kind and len(places) == 1 and places[0] in allowed:
                kinds.add(kind)
            elif type(op) is not arith.SelectOp or places != [1, 2]:
                return None
    return kinds.pop() if len(kinds) == 1 else None


def _is_selection(value: SSAValue, variable: SSAValue, forms: set[SSAValue]) -> bool:
    def is_one(value: SSAValue, depth: int) -> bool:
        op = value.owner
        is_extreme = isinstance(op, (*_IDEMPOTENT, arith.MinnumfOp, arith.MaxnumfOp))
        arms = op.operands[:] if is_extreme else (choice_of(value) or ())[1:]
        if value is variable or not arms or not depth:
            return value is variable
        keeps = [is_one(arm, depth - 1) for arm in arms]
        return any(keeps) and all(x or arm not in forms for x, arm in zip(keeps, arms, strict=True))

    return is_one(value, 6)


def why_not_split(nest: Nest, loop: scf.ForOp, among_threads: bool) -> Obstacle | None:
    """Return why the heads of several trips cannot run at once, or `None` if they can."""
    if constant_of(loop.step) is None:
        return Obstacle(loop, "the loop's step is not a constant")
    if loop.step.type != i64:
        return Obstacle(loop, "the loop does not count in 64 bits")
    inside = find(loop, Operation)
    if is_free(nest, loop):
        return _why_not_apart(nest, loop)
    for op in inside:
        if can_fault(op):
            help = "a guard that implies the range, or `checked=False`, would remove the check"
            return Obstacle(op, "this is checked in each trip", help)
        if isinstance(op, (scf.WhileOp, *low.POLLS)):
            return Obstacle(op, "the loop holds a `while`")
        if isinstance(op, Access) and op.writes and op.array_type.space == Space.LOCAL:
            return Obstacle(op, "the loop writes a local array")
    if not nest.can_run_twice:
        return Obstacle(loop, "a loop or a check depends on an array that the kernel writes")
    if obstacle := _why_not_apart(nest, loop):
        return obstacle
    for op in trip_of(nest, loop).chain if among_threads else ():
        if loads := select([op, *find(op, Access)], Access):
            return Obstacle(loads[0], "this access waits for the trip before")
    return None


def is_free(nest: Nest, loop: scf.ForOp) -> bool:
    """Return whether a loop is a fold, or has no variables and stands beside folds.

    Which of its trips comes first means nothing, even to a fault.
    """
    counts_from_zero = (constant_of(loop.lb), constant_of(loop.step)) == (0, 1)
    if not counts_from_zero or exit_of(loop) or not nest.has_folds:
        return False
    stores = (x for x in find(loop, Access) if x.writes and x.array_type.space == Space.LOCAL)
    has_own_arrays = all(is_inside(op.array, loop) for op in stores)
    return has_own_arrays and (not loop.results or fold_of(loop) is not None)


def _why_not_apart(nest: Nest, loop: scf.ForOp) -> Obstacle | None:
    accesses = [x for x in find(loop, kernel.IndexedAccess) if not is_inside(x.array, loop)]
    for array in dict.fromkeys(op.array for op in accesses if op.writes):
        own = [op for op in accesses if op.array is array]
        if not (_commute(own) or are_apart_by_trip(nest, loop, own)):
            reason = f"two trips may meet at an element of {array_name(array)}"
            help = "keep what a later trip needs in a variable, and store a result after the loop"
            return Obstacle(next(op for op in own if op.writes), reason, help)
    return None


def _commute(accesses: list[kernel.IndexedAccess]) -> bool:
    kinds = {op.atomic_kind.replace("sub", "add") for op in accesses}
    are_exact = all(is_integer(x.type) for op in accesses for x in op.values)
    return len(kinds) == 1 and kinds < {"add", "min", "max", "and", "or", "xor"} and are_exact


def are_apart_by_trip(nest: Nest, loop: scf.ForOp, accesses: list[kernel.IndexedAccess]) -> bool:
    """Return whether some accesses to an array have one index that tells which trip makes them."""
    expressions = nest.bounds.expressions
    (counter,) = expressions.of(loop.body.block.args[0]).atoms
    for axis in range(len(accesses[0].array_type.shape)):
        first, *others = {expressions.of(op.indices[axis]) for op in accesses}
        if others or (linear := first.split(counter)) is None:
            continue
        slope, rest = linear
        known = nest.bounds.interval(slope)
        values = (expressions.values[atom] for atom in (slope.atoms | rest.atoms) if atom >= 0)
        is_fixed = not any(is_inside(x, loop) for x in values)
        if is_fixed and (known.low > 0 or known.high < 0):
            return True
    return False
