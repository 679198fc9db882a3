"""Finds the guards, clamps and index checks that matter only near the edges of a launch.

    a[min(x + u, w - 1)]    is    a[x + u]    wherever    w - 1 - x - (the last u) >= 0

Each such test is linear in one id, and perhaps in the counters of loops.
"""

from dataclasses import dataclass, field

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import BlockArgument, Operation, SSAValue

from pumice.dialects import kernel
from pumice.passes.analyses.dependence import computation_of
from pumice.passes.analyses.integers.conditions import Comparison
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.nests.estimates import typical
from pumice.passes.analyses.nests.nest import Nest, is_rare
from pumice.passes.arrays import access_extent
from pumice.passes.base import prefer
from pumice.passes.effects import can_speculate
from pumice.passes.rewriting import defining_op
from pumice.plan.formulas import Formula, binary, chain, leaf

_NO_OVERFLOW = Interval.signed(60)
_LEAST_SIZE = 96
"""Along a shorter axis, most blocks touch an edge."""
_SMALL = 64
"""A constant up to this size does not decide whether a test mostly holds."""


@dataclass
class Interior:
    """The part of a launch that is away from its edges, and what is known there."""

    goals: dict[Polynomial, int] = field(default_factory=dict)
    """It is where `polynomial + constant >= 0` for each of these."""
    truths: dict[Operation, bool] = field(default_factory=dict)
    """The result of some comparisons."""
    choices: dict[Operation, int] = field(default_factory=dict)
    """The operand that some minima and maxima give."""
    safe: dict[kernel.IndexedAccess, list[int]] = field(default_factory=dict)
    loops: set[Operation] = field(default_factory=set)
    """The loops whose counters take part in a test, or whose bounds are clamped."""
    is_thin: bool = False
    """Whether some test is along an axis that is too short to have an interior."""


class Edges:
    def __init__(self, context: Context, nest: Nest) -> None:
        self._context, self._nest, self._expressions = context, nest, nest.bounds.expressions
        self._known: dict[int, Polynomial] = {}
        """What some atoms are in the interior."""
        self.interior = Interior()
        for op in nest.ops:
            if not nest.own.isdisjoint(op.operands) and not is_rare(op):
                self._decide(op)
        clamps = (op.results[0] for op in self.interior.choices)
        clipped = nest.dependences.on(clamps)
        self.interior.loops |= {x for x in nest.loops if not clipped.isdisjoint(x.operands[:2])}

    def axis_of(self, atom: int) -> int | None:
        value = self._expressions.values[atom] if atom >= 0 else None
        found = value and defining_op(value, kernel.GlobalIdOp)
        return found.axis.data if found else None

    def _of(self, value: SSAValue) -> Polynomial:
        found = self._expressions.of(value)
        for atom in found.atoms & self._known.keys():
            found = found.substitute(atom, self._known[atom])
        return found

    def _decide(self, op: Operation) -> None:
        interior = self.interior
        if isinstance(op, arith.CmpiOp) and op.lhs.type != i1:
            for truth in (True, False):
                test = Comparison.of(op, truth)
                left, right = self._of(test.left), self._of(test.right)
                signs = [left] if test.predicate[0] == "u" else []
                if test.predicate[1:] in ("lt", "le") and self._take(
                    right - left - test.gap, *signs
                ):
                    interior.truths[op] = truth
                    return
        elif isinstance(op, arith.MinSIOp | arith.MaxSIOp):
            lead = (self._of(op.lhs) - self._of(op.rhs)) * (1 if type(op) is arith.MaxSIOp else -1)
            for position, goal in enumerate((lead, -lead)):
                if self._take(goal):
                    interior.choices[op] = position
                    return self._alias(op.result, op.operands[position])
        elif isinstance(op, arith.SelectOp):
            if (test := defining_op(op.cond, arith.CmpiOp)) and test in interior.truths:
                self._alias(op.result, op.lhs if interior.truths[test] else op.rhs)
        elif isinstance(op, kernel.IndexedAccess):
            for axis in op.checked_axes:
                index = self._of(op.indices[axis])
                extent = self._expressions.of_formula(access_extent(self._nest.function, op, axis))
                if self._take(index, extent - 1 - index):
                    interior.safe.setdefault(op, []).append(axis)

    def _alias(self, value: SSAValue, same: SSAValue) -> None:
        if (
            value not in self._nest.loaded
            and value.type != i1
            and value in self._expressions.values
        ):
            self._known[self._expressions.values.index(value)] = self._of(same)

    def _take(self, *goals: Polynomial) -> bool:
        """Make some goals part of the interior, if they all hold for most of the launch."""
        loops: set[Operation] = set()
        found = [self._least_over_trips(goal, loops) for goal in goals]
        usable = [goal for goal in found if goal is not None and self._mostly_holds(goal)]
        if len(usable) < len(goals):
            return False
        for goal in usable:
            variable, known = goal - goal.constant, self.interior.goals
            known[variable] = min(goal.constant, known.get(variable, goal.constant))
        self.interior.loops |= loops
        return True

    def _least_over_trips(self, goal: Polynomial, loops: set[Operation]) -> Polynomial | None:
        """Put for each loop's counter the value at which a goal is least."""
        for atom in sorted((x for x in goal.atoms if x >= 0), reverse=True):
            value = self._expressions.values[atom]
            loop = value.block.parent_op() if isinstance(value, BlockArgument) else None
            if isinstance(loop, scf.ForOp) and value is loop.body.block.args[0]:
                if (linear := goal.split(atom)) is None or linear[0].atoms:
                    return None
                loops.add(loop)
                end = self._of(loop.lb) if linear[0].constant > 0 else self._of(loop.ub) - 1
                return self._least_over_trips(goal.substitute(atom, end), loops)
        return goal if self._nest.bounds.interval(goal).within(_NO_OVERFLOW) else None

    def _mostly_holds(self, goal: Polynomial) -> bool:
        """Return whether a goal in one id holds for all but an eighth of the launch, at most."""
        ids = [atom for atom in goal.atoms if self.axis_of(atom) is not None]
        if len(ids) != 1 or (linear := goal.split(ids[0])) is None or linear[0].atoms:
            return False
        function, sides = self._nest.function, ([leaf("number", 0)], [leaf("number", 0)])
        size = function.domain[self.axis_of(ids[0]) or 0]
        if not prefer(self._context, function, size.at_least(_LEAST_SIZE)):
            self.interior.is_thin = True
            return False
        worst = size // 8 if linear[0].constant > 0 else binary("-", size, size // 8)
        for monomial, factor in goal.terms.items():
            parts = [worst if atom in ids else self._formula(atom) for atom in monomial]
            if None in parts:
                return False
            if parts or abs(factor) > _SMALL:
                term = chain("*", [*filter(None, parts), leaf("number", abs(factor))])
                sides[factor < 0].append(term)
        larger, smaller = sides
        if len(smaller) == 1 or len(larger) == 1:
            return len(smaller) == 1
        return prefer(
            self._context, function, chain("+", smaller[1:]).at_most(chain("+", larger[1:]))
        )

    def _formula(self, atom: int) -> Formula | None:
        """Estimate an atom that can be computed at the start of the kernel."""
        if atom < 0:
            return self._expressions.formulas[atom]
        value = self._expressions.values[atom]
        steps = computation_of([value], lambda _: True)
        inputs = (x for op in steps for x in op.operands if isinstance(x, BlockArgument))
        is_early = all(x.block is self._nest.function.body.block for x in inputs)
        if (
            value in self._nest.own
            or not steps
            or not is_early
            or not all(map(can_speculate, steps))
        ):
            return None
        return typical(self._nest.function, value)
