"""Proves that no two work items of a launch by size meet at one element of an array.

Suppose that two items meet. Then their indices are equal, and from that we work out which other
integers they must share. If that takes in every id, then they are one item. The main step reads an
index as a number with two digits:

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

_MAX_PAIRED = 24
"""More accesses than this are proven all at once, or not at all."""
_MAX_WRAPS = 6
"""How deep into an index's sums and products the launch is asked whether they wrap."""

Equation: TypeAlias = tuple[Polynomial, ...]
"""A polynomial for each of some sites. Where two of the sites meet, theirs have one value."""


@dataclass(frozen=True)
class _Site:
    """An access, as far as it decides where memory is touched."""

    block: Block
    indices: tuple[Polynomial, ...]
    given: tuple[SSAValue, ...] = ()
    """Conditions without which it touches nothing, besides those that lead to its block."""


class Meetings:
    def __init__(self, bounds: Bounds, launch_meets: Callable[[Formula], bool]) -> None:
        """The answers hold for the launches that meet whatever `launch_meets` has agreed to."""
        self.bounds, self.expressions = bounds, bounds.expressions
        self._function, self._launch_meets = bounds.ranges.function, launch_meets

    def may_meet(self, accesses: Sequence[kernel.IndexedAccess]) -> bool:
        """Whether two work items may use the same indices, at one of the accesses or at two."""
        sites = list(dict.fromkeys(map(self._site, accesses)))
        if self._only_one_item(sites):
            return False
        if not 1 < len(sites) <= _MAX_PAIRED:
            return True
        return not all(
            self._only_one_item(pair) or self._lie_apart(*pair)
            for pair in combinations_with_replacement(sites, 2)
        )

    def is_single(self, axis: int) -> bool:
        """Whether the launch has just one item along an axis. The usual launch is asked first."""
        size, meets = self._function.domain[axis], self._launch_meets
        if size.head == "number":
            return size.args[0] <= 1
        return not meets(size.at_least(2)) and meets(size.at_most(1))

    def proves(self, site: _Site, *goals: Polynomial) -> bool:
        """Whether no goal is negative where the site touches memory."""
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
        """What is known of a value in one branch need not be true in another."""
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

    def _unwrapped(self, site: _Site, index: Polynomial, depth: int = _MAX_WRAPS) -> Polynomial:
        """An index with each sum or product written out that could wrap, but not in this launch.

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
        """An index in trips, less each `min` or `max` that never bites, as at a slice's start."""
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
        """Whether these atoms, with the values of the launch, decide a polynomial's value."""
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
        """Whether items that meet at any two of the sites are one and the same."""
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
        """What is 0 in a block, because of guards such as `i == 0` or `i == j`."""
        found: list[Polynomial] = []
        while block is not None:
            equal = (known for known in on_entry(block) if known.predicate == "eq")
            found += (self.value(known.left) - self.value(known.right) for known in equal)
            block = block.parent_block()
        return found

    def _lie_apart(self, first: _Site, second: _Site) -> bool:
        """Whether, along some axis, a value of the launch lies between the two sites' indices."""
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
    """What two items have in common if they meet."""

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
        """Learn one more thing, if there is one. What asks nothing of the launch comes first."""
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
        """`3 * x + shared`, at every site, gives `x`."""
        own = equation[0] - self._shared_part(equation[0])
        if len(set(equation)) > 1 or [len(monomial) for monomial in own.terms] != [1]:
            return False
        self.shared |= own.atoms
        return True

    def _join_divisions(self) -> bool:
        """`x // n` and `x % n` together give `x`."""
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
        """The ways to read the equation as `base * high + low`, where `low` spans under `base`."""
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
        """The shared factors of what is not yet shared, and the sites' distances. Largest first."""
        first, shared = equation[0], self._shared_part
        splits = (first.split(atom) for atom in sorted((first - shared(first)).atoms))
        found = [split[0] for split in splits if split]
        found += [shared(other - first) for other in equation[1:2] if (other - first).atoms]
        bases = [x if x.leading[1] > 0 else -x for x in found if x.terms and shared(x) == x]
        bases = [base for base in dict.fromkeys(bases) if base != Polynomial.of(1)]
        return sorted(bases, key=lambda x: (len(x.leading[0]), x.leading[1]), reverse=True)

    def _least_values(self, lows: Equation, base: Polynomial) -> list[Polynomial]:
        """Where the range of a low digit may start."""
        fixed = [self._shared_part(low) for low in lows]
        common, constants = fixed[0] - fixed[0].constant, [x.constant for x in fixed]
        factors = (lows[0] - fixed[0]).terms.values()
        if factors and max(factors) < 0:  # It counts down, as in `n - 1 - j`.
            return [common + max(constants) - base + 1]
        return list(dict.fromkeys([common + min(constants), Polynomial()]))


def _is_degenerate(condition: Formula) -> bool:
    """Such as `m <= 1`, for `y[i + j]` with `j < m`. Asking would give it a variant for nothing."""
    if condition.head in ("and", "or"):
        return (any if condition.head == "and" else all)(map(_is_degenerate, condition.args))
    return condition.args[1] in (leaf("number", 0), leaf("number", 1))
