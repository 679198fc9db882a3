"""Proves that an integer expression is not negative, or finds what the launch must meet for that.

The goal's newest atom is eliminated with a bound that its definition or an enclosing condition
gives, again and again, until intervals settle the matter or only values of the launch are left:

    shape(a, 0) - 1 - i >= 0    given    size(0) - 1 - i >= 0    needs    size(0) <= shape(a, 0)
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.integers.conditions import Comparison, choice_of, implied, on_entry
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.launch import grid_of
from pumice.passes.analyses.integers.polynomial import Monomial, Polynomial
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.base import assume
from pumice.passes.channels import LOOPS, channels_of
from pumice.plan.formulas import Formula, binary, chain

_MAX_STEPS = 120
_MAX_ALTERNATIVES = 3
_USEFUL_BOUND = 1 << 24
"""A bound from this size up comes from a type's width, and would ask for an array that long."""

Proof: TypeAlias = list[tuple[Polynomial, ...]]
"""Alternative ways to meet a goal.

Each is a tuple of polynomials in the values of the launch, and holds if none of them is negative.
"""
PROVEN: Proof = [()]


class Fact(NamedTuple):
    """The fact that `polynomial >= 0`. With `given`, it holds only where `given >= 0`."""

    polynomial: Polynomial
    given: Polynomial | None = None


class Bounds:
    """A prover of inequalities between the integers of one kernel."""

    def __init__(self, ranges: Ranges) -> None:
        self.ranges = ranges
        self.expressions = Expressions(ranges.function, ranges)
        self._facts: dict[Block, tuple[Fact, ...]] = {}
        self._definitions: dict[int, list[Fact]] = {}
        self._proofs: dict[tuple[Block, Polynomial, tuple[SSAValue, ...]], Proof] = {}
        self._intervals: dict[Monomial, Interval] = {}
        self._steps = 0

    def condition(
        self, op: Operation, *goals: Polynomial, given: tuple[SSAValue, ...] = ()
    ) -> Formula | bool:
        """Return the condition under which no goal is negative at `op`.

        The result is `True` if that always holds, a formula if it holds in the launches that meet
        the formula, and `False` if there is no proof. The conditions in `given` are taken to be
        true.
        """
        block, proof = op.parent, PROVEN
        assert block is not None
        for goal in goals:
            if proof and (block, goal, given) not in self._proofs:
                self._steps = 0
                more = self._facts_from(known for test in given for known in implied(test, True))
                facts = (*self._facts_in(block), *more)
                self._proofs[block, goal, given] = self._prove(goal, facts, ())
            proof = proof and self._conjunction(proof, self._proofs[block, goal, given])
        if proof == PROVEN or not proof:
            return bool(proof)
        inequality = self.expressions.inequality
        return chain("or", [chain("and", list(map(inequality, needs))) for needs in proof])

    def holds(self, context: Context, op: Operation, *goals: Polynomial) -> bool:
        """Return whether no goal is negative at `op`. The launch is asked if that depends on it."""
        return assume(context, self.ranges.function, self.condition(op, *goals))

    def interval(self, polynomial: Polynomial) -> Interval:
        low = high = 0
        for monomial, factor in polynomial.terms.items():
            term = self._intervals.get(monomial) or self._interval_of(monomial)
            low += factor * (term.low if factor > 0 else term.high)
            high += factor * (term.high if factor > 0 else term.low)
        return Interval(low, high)

    def _interval_of(self, monomial: Monomial) -> Interval:
        term = Interval.exactly(1)
        for atom in monomial:
            if atom < 0:
                term *= self.ranges.launch.of(self.expressions.formulas[atom])
            else:
                term *= self.ranges.of(self.expressions.values[atom])
        return self._intervals.setdefault(monomial, term)

    def _prove(self, goal: Polynomial, facts: tuple[Fact, ...], used: tuple[Fact, ...]) -> Proof:
        self._steps += 1
        known = self.interval(goal)
        if known.low >= 0:
            return PROVEN
        if known.high < 0 or self._steps > _MAX_STEPS:
            return []
        atom = max(goal.atoms)
        if atom < 0:
            plain = (fact.polynomial for fact in facts if fact.given is None)
            return PROVEN if self._follows(goal, plain) else [(goal.reduced(),)]
        proof: Proof = []
        for attempt in self._attempts(goal, atom, facts, used):
            if attempt == PROVEN:
                return PROVEN
            proof = self._simplest(proof + attempt)
        return proof

    def _attempts(
        self, goal: Polynomial, atom: int, facts: tuple[Fact, ...], used: tuple[Fact, ...]
    ) -> Iterator[Proof]:
        if (linear := goal.split(atom)) is None:
            return
        slope, rest = linear
        slopes = self.interval(slope)
        if sign := 1 if slopes.low >= 0 else -1 if slopes.high <= 0 else 0:
            for fact in (*reversed(facts), *self._definition(atom)):
                bound = None if fact in used else fact.polynomial.split(atom)
                if bound is None or self.interval(weight := bound[0] * sign).low < 1:
                    continue
                # A definition speaks only of older atoms, so it can be used again.
                spent = (*used, fact) if fact in facts else used
                # `weight * goal` is at least this, less the slack that integers leave.
                remainder = weight * rest - slope * sign * bound[1] + weight - 1
                proof = self._prove(remainder, facts, spent)
                if proof and fact.given:
                    proof = self._conjunction(proof, self._prove(fact.given, facts, spent))
                yield proof
        if cases := self._cases(self.expressions.values[atom]):
            proof = PROVEN
            for value, extra in cases:
                case = slope * self.expressions.of(value) + rest
                proof = proof and self._conjunction(
                    proof, self._prove(case, (*facts, *extra), used)
                )
            yield proof

    def _follows(self, goal: Polynomial, known: Iterable[Polynomial]) -> bool:
        return any(self.interval(goal - other).low >= 0 for other in known)

    def _conjunction(self, first: Proof, second: Proof) -> Proof:
        def merge(
            some: Sequence[Polynomial], others: Sequence[Polynomial]
        ) -> tuple[Polynomial, ...]:
            fresh = [goal for goal in others if not self._follows(goal, some)]
            return *(goal for goal in some if not self._follows(goal, fresh)), *fresh

        return self._simplest([merge(some, others) for some in first for others in second])

    def _simplest(self, proof: Proof) -> Proof:
        """Drop each alternative of a proof that asks more of the launch than another does."""
        kept: Proof = []
        for needs in proof:
            if not any(all(self._follows(goal, needs) for goal in other) for other in kept):
                kept = [other for other in kept if not all(self._follows(g, other) for g in needs)]
                kept.append(needs)
        return kept[:_MAX_ALTERNATIVES]

    def _facts_in(self, block: Block) -> tuple[Fact, ...]:
        if block not in self._facts:
            outer = block.parent_block()
            inherited = self._facts_in(outer) if outer else ()
            self._facts[block] = (*inherited, *self._facts_from(on_entry(block)))
        return self._facts[block]

    def _facts_from(self, comparisons: Iterable[Comparison]) -> Iterator[Fact]:
        for comparison in comparisons:
            left, right = map(self.expressions.of, comparison[1:])
            match comparison.predicate:
                case "eq":
                    yield from (Fact(right - left), Fact(left - right))
                case "ne":
                    yield from (
                        Fact(right - left - 1, right - left),
                        Fact(left - right - 1, left - right),
                    )
                case "slt" | "sle":
                    yield Fact(right - left - comparison.gap)
                case _:
                    yield from (Fact(left, right), Fact(right - left - comparison.gap, right))

    def _cases(self, value: SSAValue) -> list[tuple[SSAValue, Iterable[Fact]]]:
        """Return the alternatives of a choice, `min` or `max`, each with the facts that pick it."""
        op = value.owner
        if choice := choice_of(value):
            test, then, otherwise = choice
            if constant_of(test):
                return [(then, ())]
            return [
                (then, self._facts_from(implied(test, True))),
                (otherwise, self._facts_from(implied(test, False))),
            ]
        if isinstance(op, arith.MinSIOp | arith.MaxSIOp):
            a, b = op.operands
            lead = self.expressions.of(a) - self.expressions.of(b)
            lead = lead if isinstance(op, arith.MaxSIOp) else -lead
            return [(a, [Fact(lead)]), (b, [Fact(-lead)])]
        return []

    def _definition(self, atom: int) -> list[Fact]:
        if atom not in self._definitions:
            value, x = self.expressions.values[atom], Polynomial.atom(atom)
            low, high = self.ranges.of(value).low, self.ranges.of(value).high
            numeric = [
                Fact(f) for f, n in ((x - low, low), (-x + high, high)) if abs(n) < _USEFUL_BOUND
            ]
            self._definitions[atom] = [*self._defining_facts(value, x), *numeric]
        return self._definitions[atom]

    def _defining_facts(self, value: SSAValue, x: Polynomial) -> Iterator[Fact]:
        function, of = self.ranges.function, self.expressions.of
        if isinstance(value, BlockArgument):
            yield from self._loop_facts(value, x)
            return
        op = value.owner
        assert isinstance(op, Operation)
        exact = self.ranges.is_exact(op)
        match op:
            case kernel.GlobalIdOp() if function.over:
                yield Fact(self.expressions.of_formula(function.domain[op.axis.data]) - 1 - x)
            case kernel.BlockIdxOp():
                yield Fact(self.expressions.of_formula(grid_of(function)[op.axis.data]) - 1 - x)
            case kernel.FloorDivOp() | arith.DivUIOp() if exact:
                yield from _quotient_facts(x, *map(of, op.operands))
            case arith.ShRSIOp() | arith.ShRUIOp() if exact and (n := constant_of(op.operands[1])):
                yield from _quotient_facts(x, of(op.operands[0]), Polynomial.of(1 << n))
            case kernel.ModOp() | arith.RemUIOp():
                divisor = of(op.operands[1])
                yield from (Fact(x, divisor), Fact(divisor - 1 - x, divisor - 1))
            case arith.MaxSIOp() | arith.MinSIOp():
                sign = 1 if isinstance(op, arith.MaxSIOp) else -1
                yield from (Fact((x - of(operand)) * sign) for operand in op.operands)
            case arith.AndIOp() | arith.MinUIOp():
                for mask in map(of, op.operands):
                    yield from (Fact(x, mask), Fact(mask - x, mask))
            case _:
                pass

    def _loop_facts(self, argument: BlockArgument, x: Polynomial) -> Iterator[Fact]:
        loop, of = argument.block.parent_op(), self.expressions.of
        if isinstance(loop, scf.ForOp) and argument.index == 0:
            # With a step, the last trip may be well short of the stop.
            start, stop, step = map(of, loop.operands[:3])
            distance = stop - start - 1
            if step.constant <= 1 or step.atoms:
                return
            if self._is_multiple(stop - start, step.constant):
                yield Fact(stop - step - x)
            elif max(distance.atoms, default=-1) < 0:
                larger = Polynomial(term for term in distance.terms.items() if term[1] > 0)
                sides = map(self.expressions.to_formula, (larger, larger - distance))
                trips = self.expressions.of_formula(binary("-", *sides) // step.constant)
                last = (
                    trips if distance.atoms else Polynomial.of(distance.constant // step.constant)
                )
                yield Fact(start + last * step - x)
        elif isinstance(loop, LOOPS):
            # A value that only ever moves one way stays on that side of where it began.
            channel = next(c for c in channels_of(loop) if argument in c.values)
            first, following = map(of, channel.sources)
            change = self.interval(following - x)
            if change.low >= 0:
                yield Fact(x - first)
            if change.high <= 0:
                yield Fact(first - x)

    def _is_multiple(self, polynomial: Polynomial, factor: int) -> bool:
        """Return whether a polynomial is a multiple of `factor`, as `n - n % 4` is of 4."""
        for atom in [atom for atom in polynomial.atoms if atom >= 0]:
            op = self.expressions.values[atom].owner
            if isinstance(op, kernel.ModOp) and not op.unsigned:
                if (divisor := constant_of(op.rhs)) and divisor % factor == 0:
                    polynomial = polynomial.substitute(atom, self.expressions.of(op.lhs))
            elif isinstance(op, arith.AndIOp):
                if (mask := constant_of(op.rhs)) and (mask & -mask) % factor == 0:
                    polynomial = polynomial.substitute(atom, Polynomial())
        return all(coefficient % factor == 0 for coefficient in polynomial.terms.values())


def _quotient_facts(quotient: Polynomial, dividend: Polynomial, divisor: Polynomial) -> list[Fact]:
    remainder = dividend - quotient * divisor
    return [Fact(remainder, divisor - 1), Fact(divisor - 1 - remainder, divisor - 1)]
