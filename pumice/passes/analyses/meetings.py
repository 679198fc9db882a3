"""Proves that no two work items of a launch by size meet at one element of an array.

Two items "meet" if they access the same element. Suppose that two do. Then their indices are equal,
and from that we work out which other integers they must share. If that takes in every id, then they
are one item. The main step reads an index as a number with two digits:

    y[i * n + j]    with    0 <= j < n    ->    the two items share `i`, and they share `j`

Elements are told apart by their indices here. `overlap` asks whether memory agrees with that.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement, permutations
from typing import TypeAlias

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.types import is_integer
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.integers.bounds import Bounds
from pumice.passes.analyses.integers.conditions import on_entry
from pumice.passes.analyses.integers.divisions import readings
from pumice.passes.analyses.integers.expressions import ARITHMETIC
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.integers.progressions import FIRST_TRIP_ATOM, in_trips, in_variables
from pumice.passes.analyses.integers.ranges import whole_range
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import defining_op
from pumice.plan.formulas import Formula, leaf

_MAX_PAIRED_SITES = 24
"""With more access sites than this, a proof covers all of them at once: no pairs are tried."""
_MAX_UNWRAP_DEPTH = 6
"""How many levels of an index's sums and products may be proven not to wrap."""

Equation: TypeAlias = tuple[Polynomial, ...]
"""One polynomial for each site. Where two sites meet, their polynomials have the same value."""


@dataclass(frozen=True)
class _Site:
    """The parts of an access that decide which element it touches."""

    block: Block
    indices: tuple[Polynomial, ...]
    given: tuple[SSAValue, ...] = ()
    """Conditions without which the access touches nothing, besides those that guard its block."""


class Meetings:
    def __init__(self, bounds: Bounds, launch_meets: Callable[[Formula], bool]) -> None:
        """Set up a prover that may ask `launch_meets` to assume conditions on the launch.

        Its answers hold for the launches that meet every condition so assumed.
        """
        self.bounds, self.expressions = bounds, bounds.expressions
        self._function, self._launch_meets = bounds.ranges.function, launch_meets

    def may_meet(self, accesses: Sequence[kernel.IndexedAccess]) -> bool:
        """Return whether two work items may use the same indices, at one access or at two."""
        sites = list(dict.fromkeys(map(self._site, accesses)))
        if self._only_one_item(sites):
            return False
        if not 1 < len(sites) <= _MAX_PAIRED_SITES:
            return True
        return not all(
            self._only_one_item(pair) or self._lie_apart(*pair)
            for pair in combinations_with_replacement(sites, 2)
        )

    def is_single(self, axis: int) -> bool:
        """Return whether the launch has just one work item along an axis.

        The usual case, of two items or more, is asked about first.
        """
        size, meets = self._function.domain[axis], self._launch_meets
        if size.head == "number":
            return size.args[0] <= 1
        return not meets(size.at_least(2)) and meets(size.at_most(1))

    def proves(self, site: _Site, *goals: Polynomial) -> bool:
        """Return whether no goal is negative wherever the site touches memory."""
        plain = [in_variables(self.expressions, goal) for goal in goals]
        usable = [x for x in plain if x and all(self._is_visible(a, site) for a in x.atoms)]
        if len(usable) < len(goals):
            return False
        assert site.block.first_op is not None
        condition = self.bounds.condition(site.block.first_op, *usable, given=site.given)
        if isinstance(condition, bool):
            return condition
        return not _is_degenerate(condition) and self._launch_meets(condition)

    def _is_visible(self, atom: int, site: _Site) -> bool:
        """Return whether an atom is in scope at a site.

        Facts from another branch need not hold there.
        """
        owner = self.expressions.values[atom].owner if atom >= 0 else None
        if owner is None or isinstance(owner, kernel.LaunchIndex):
            return True
        home = owner if isinstance(owner, Block) else owner.parent
        return home is not None and home.is_ancestor(site.block)

    def _site(self, op: kernel.IndexedAccess) -> _Site:
        assert op.parent is not None
        indices, given = list(op.indices), list[SSAValue]()
        for axis in range(len(indices)):
            # An index outside a slice becomes -1, which touches nothing.
            while choice := defining_op(indices[axis], arith.SelectOp):
                if axis in op.safe_axes or (constant_of(choice.operands[2]) or 0) >= 0:
                    break
                given.append(choice.operands[0])
                indices[axis] = choice.operands[1]
        site = _Site(op.parent, (), tuple(given))
        exact = (self._unwrapped(site, self.expressions.of(index)) for index in indices)
        return _Site(site.block, tuple(self._unclamped(site, x) for x in exact), site.given)

    def _unwrapped(
        self, site: _Site, index: Polynomial, depth: int = _MAX_UNWRAP_DEPTH
    ) -> Polynomial:
        """Expand the sums and products in an index that could wrap, but do not in this launch.

        Intervals alone cannot tell that `(i * n + j) * m` fits 64 bits, or `i * n` 32.
        """
        for atom in sorted(x for x in index.atoms if x >= 0 and depth):
            value = self.expressions.values[atom]
            if op := defining_op(value, tuple(ARITHMETIC)):
                operands = (self.expressions.of(x) for x in op.operands)
                exact = ARITHMETIC[type(op)](
                    *(self._unwrapped(site, x, depth - 1) for x in operands)
                )
                limits = whole_range(value)
                if self.proves(site, exact - limits.low, -exact + limits.high):
                    index = index.substitute(atom, exact)
        return index

    def _unclamped(self, site: _Site, index: Polynomial) -> Polynomial:
        """Rewrite an index in trips, dropping each `min` or `max` whose limit is never passed.

        The clamp on a slice's start is the usual example.
        """
        index, of = in_trips(self.expressions, index), self.expressions.of
        for atom in sorted(x for x in index.atoms if 0 <= x < FIRST_TRIP_ATOM):
            clamp = defining_op(self.expressions.values[atom], (arith.MinSIOp, arith.MaxSIOp))
            if clamp and not self.is_function_of(Polynomial.atom(atom), set()):
                free, limit = map(of, clamp.operands)
                if self.is_function_of(free, set()):
                    free, limit = limit, free
                slack = limit - free if isinstance(clamp, arith.MinSIOp) else free - limit
                if self.proves(site, slack):
                    return self._unclamped(site, index.substitute(atom, free))
        return index

    def is_function_of(self, polynomial: Polynomial, atoms: set[int]) -> bool:
        """Return whether `atoms`, with the values of the launch, decide a polynomial's value."""
        pending, seen = list(polynomial.atoms), set(atoms)
        while pending:
            if (atom := pending.pop()) < 0 or atom in seen:
                continue
            seen.add(atom)
            op = self.expressions.values[atom].owner if atom < FIRST_TRIP_ATOM else None
            if not isinstance(op, Operation) or not is_pure(op) or not op.operands:
                return False
            if not all(is_integer(operand.type) for operand in op.operands):
                return False
            for operand in op.operands:
                pending += self.value(operand).atoms
        return True

    def value(self, integer: SSAValue) -> Polynomial:
        return in_trips(self.expressions, self.expressions.of(integer))

    def _only_one_item(self, sites: Sequence[_Site]) -> bool:
        """Return whether work items that meet at any two of the sites must be the same item."""
        zeros = [self._zeros(site.block) for site in sites]
        equations = [*zip(*(site.indices for site in sites), strict=True)]
        equations += [(x,) * len(sites) for x in zeros[0] if all(x in other for other in zeros)]
        deduction = _Deduction(self, sites, equations)
        axes = range(len(self._function.domain))
        while True:
            owners = (self.expressions.values[x].owner for x in deduction.shared_values)
            found = {op.axis.data for op in owners if isinstance(op, kernel.GlobalIdOp)}
            if len(found) == len(axes) or not deduction.advance():
                return all(axis in found or self.is_single(axis) for axis in axes)

    def _zeros(self, block: Block | None) -> list[Polynomial]:
        """Return the polynomials that are 0 in a block, under guards like `i == 0` or `i == j`."""
        found: list[Polynomial] = []
        while block is not None:
            equal = (known for known in on_entry(block) if known.predicate == "eq")
            found += (self.value(known.left) - self.value(known.right) for known in equal)
            block = block.parent_block()
        return found

    def _lie_apart(self, first: _Site, second: _Site) -> bool:
        """Return whether a launch value separates the indices of two sites along some axis."""
        if first == second:
            return False
        for below, above in (first, second), (second, first):
            for low, high in zip(below.indices, above.indices, strict=True):
                border = self.part_decided_by(high, set())
                if self.proves(above, high - border) and self.proves(below, border - 1 - low):
                    return True
        return False

    def part_decided_by(self, polynomial: Polynomial, atoms: set[int]) -> Polynomial:
        terms = polynomial.terms.items()
        return Polynomial(x for x in terms if self.is_function_of(Polynomial([x]), atoms))


class _Deduction:
    """Deduces which values two work items have in common if they meet."""

    def __init__(
        self, meetings: Meetings, sites: Sequence[_Site], equations: list[Equation]
    ) -> None:
        self._meetings, self._sites, self._equations = meetings, sites, equations
        self._seen = set(equations)
        self.shared: set[int] = set()
        """The atoms that have one value for both items."""

    @property
    def shared_values(self) -> list[int]:
        return sorted(atom for atom in self.shared if atom < FIRST_TRIP_ATOM)

    def advance(self) -> bool:
        """Make one more deduction, and return whether there was one to make.

        Deductions that assume nothing about the launch are tried first.
        """
        if any(map(self._solve, self._equations)) or self._join_divisions():
            return True
        for equation in self._equations:
            for digits in self._digits(equation):
                if not self._seen.issuperset(digits):
                    self._equations.remove(equation)
                    self._add(*digits)
                    return True
        return False

    def _add(self, *equations: Equation) -> None:
        self._equations += (x for x in equations if x not in self._seen)
        self._seen.update(equations)

    def _shared_part(self, polynomial: Polynomial) -> Polynomial:
        return self._meetings.part_decided_by(polynomial, self.shared)

    def _solve(self, equation: Equation) -> bool:
        """Deduce that `x` is shared from an equation that is `3 * x + shared` at every site."""
        own = equation[0] - self._shared_part(equation[0])
        if len(set(equation)) > 1 or [len(monomial) for monomial in own.terms] != [1]:
            return False
        self.shared |= own.atoms
        return True

    def _join_divisions(self) -> bool:
        """Deduce that `x` is shared if both `x // n` and `x % n` are."""
        meetings = self._meetings
        found = [x for atom in self.shared_values for x in readings(meetings.expressions, atom)]
        for quotient, remainder in permutations(found, 2):
            equation = (in_trips(meetings.expressions, quotient.dividend),) * len(self._sites)
            divisors = *quotient.factors, *remainder.factors
            if (
                quotient.pairs_with(remainder)
                and equation not in self._seen
                and all(meetings.is_function_of(x, self.shared) for x in divisors)
                and all(meetings.proves(site, *(x - 1 for x in divisors)) for site in self._sites)
            ):
                self._add(equation)
                return True
        return False

    def _digits(self, equation: Equation) -> Iterator[tuple[Equation, Equation]]:
        """Yield each way to read an equation as `base * high + low`, as `(highs, lows)`.

        `low` must stay within `base` consecutive values, so that both digits are shared.
        """
        for base in self._bases(equation):
            # The constant stays in the low digit: `4 * i + 1` and `4 * i + 4` share `i`.
            highs = tuple((x - x.constant).divide(base)[0] for x in equation)
            lows = tuple(x - high * base for x, high in zip(equation, highs, strict=True))
            for least in self._least_values(lows, base):
                if all(
                    self._meetings.proves(site, low - least, least + base - 1 - low)
                    for site, low in zip(self._sites, lows, strict=True)
                ):
                    yield highs, lows
                    break

    def _bases(self, equation: Equation) -> list[Polynomial]:
        """Return the candidate bases for `_digits`, largest first.

        They are the shared coefficients of atoms not yet shared, and the distance between sites.
        """
        first, shared = equation[0], self._shared_part
        splits = (first.split(atom) for atom in sorted((first - shared(first)).atoms))
        found = [split[0] for split in splits if split]
        found += [shared(other - first) for other in equation[1:2] if (other - first).atoms]
        bases = [x if x.leading[1] > 0 else -x for x in found if x.terms and shared(x) == x]
        bases = [base for base in dict.fromkeys(bases) if base != Polynomial.of(1)]
        return sorted(bases, key=lambda x: (len(x.leading[0]), x.leading[1]), reverse=True)

    def _least_values(self, lows: Equation, base: Polynomial) -> list[Polynomial]:
        """Return the candidates for the least value of a low digit."""
        fixed = [self._shared_part(low) for low in lows]
        common, constants = fixed[0] - fixed[0].constant, [x.constant for x in fixed]
        factors = (lows[0] - fixed[0]).terms.values()
        if factors and max(factors) < 0:  # It counts down, as in `n - 1 - j`.
            return [common + max(constants) - base + 1]
        return list(dict.fromkeys([common + min(constants), Polynomial()]))


def _is_degenerate(condition: Formula) -> bool:
    """Return whether a condition holds only in trivial launches, and so is not worth a variant.

    An example is `m <= 1`, which would keep the items of `y[i + j]` apart when `j < m`.
    """
    if condition.head in ("and", "or"):
        return (any if condition.head == "and" else all)(map(_is_degenerate, condition.args))
    return condition.args[1] in (leaf("number", 0), leaf("number", 1))
