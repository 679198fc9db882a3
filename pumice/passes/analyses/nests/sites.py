"""Describes how each access moves through memory, from item to item and from trip to trip.

    a[i, k]    ->    along axis 0: far;  along the loop over k: by 1 element

From that follow coalescing and reuse. The description is for choices that decide only speed, so it
looks through clamps and wrapping: `min(x + 1, n - 1)` counts as `x + 1`.
"""

from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.access import Access
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.integers.conditions import choice_of
from pumice.passes.analyses.integers.expressions import ARITHMETIC
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.analyses.nests.nest import Coordinate, Nest, is_rare
from pumice.passes.analyses.strides import strides_of
from pumice.passes.rewriting import select
from pumice.plan.formulas import Formula

FAR = 1 << 20
"""The step of an access that moves to another row, or by an amount that depends on data."""
_TYPICAL_TRIPS = 64
_MAX_TERMS = 16
_SHORT_ROW = 8

_FIRST_OPERAND = (
    *(arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.RemUIOp, arith.RemSIOp),
    *(arith.ShRSIOp, arith.ShRUIOp, arith.AndIOp),
)


@dataclass(frozen=True, eq=False)
class Site:
    """An access to an argument."""

    op: Access
    loops: tuple[scf.ForOp, ...]
    """Those around it, from the outermost."""
    steps: dict[Coordinate, int]
    """For each coordinate on which its place depends, by how many elements a step moves it."""
    family: Hashable
    """Accesses of one family differ only in their `offsets`, and so may read the same elements."""
    offsets: tuple[int, ...]
    """The constant in each index."""
    slopes: dict[Coordinate, tuple[int, ...] | None]
    """For each coordinate in `steps`, what a step adds to each index, if that is constant."""

    pitches: tuple[Formula, ...]
    """The array's strides that only the launch knows."""
    can_widen: bool
    """Whether it is unchecked, and its last index is made of ids, counters and a constant alone."""

    def is_near(self, coordinate: Coordinate) -> bool:
        """Return whether steps along a coordinate move to memory nearby."""
        return 0 < self.steps.get(coordinate, 0) <= 4

    def is_far(self, coordinate: Coordinate) -> bool:
        return self.steps.get(coordinate, 0) > 4


def weight_of(op: Operation) -> int:
    """Return roughly how often a work item runs an operation."""
    weight = int(not is_rare(op))
    for outer in enclosing(op):
        if not isinstance(outer, scf.IfOp):
            bounds = [constant_of(x) for x in outer.operands[:2]]
            is_known = isinstance(outer, scf.ForOp) and None not in bounds
            weight *= max(bounds[1] - bounds[0], 1) if is_known else _TYPICAL_TRIPS
    return weight


def sites_of(context: Context, nest: Nest) -> list[Site]:
    """Describe a kernel's accesses to its arguments, but for those on the way to a fault."""
    indices = _Indices(nest)
    accesses = [op for op in nest.accesses if not is_rare(op)]
    arrays = dict.fromkeys(op.array for op in accesses)
    strides = {array: strides_of(context, nest.function, array) for array in arrays}
    return [indices.describe(op, strides[op.array]) for op in accesses]


class _Indices:
    def __init__(self, nest: Nest) -> None:
        self._nest = nest
        self._atoms: dict[Coordinate | SSAValue, int] = {}
        self._known: dict[SSAValue, Polynomial] = {}

    def describe(self, op: Access, strides: list[Formula]) -> Site:
        loops = tuple(select(enclosing(op), scf.ForOp))
        indices = [self._of(index) for index in op.indices]
        coordinates = [*range(len(self._nest.function.domain)), *loops]
        slopes = {
            x: self._slopes(indices, x)
            for x in coordinates
            if not self._nest.varying(x).isdisjoint(op.indices)
        }
        sizes = [x.args[0] if x.head == "number" else FAR for x in strides]
        sizes += [1] * len(indices)  # for the axes of a field
        guesses = {
            x: slopes[x] or self._slopes([self._smooth(i, x) for i in indices], x) for x in slopes
        }
        steps = {
            x: FAR if found is None else sum(map(abs, map(int.__mul__, found, sizes)))
            for x, found in guesses.items()
        }
        family = (
            op.array,
            op.word("field"),
            op.writes,
            op.parent,
            *(x - x.constant for x in indices),
        )
        offsets, pitches = (
            tuple(x.constant for x in indices),
            (x for x in strides if x.head != "number"),
        )
        is_plain = all(self._moving_atoms(x) == len(x.atoms) for x in indices[-1:])
        can_widen = is_plain and not op.checked_axes and not op.word("field")
        return Site(op, loops, steps, family, offsets, slopes, tuple(pitches), can_widen)

    def _slopes(self, indices: list[Polynomial], coordinate: Coordinate) -> tuple[int, ...] | None:
        own, varying = self._number(coordinate), self._nest.varying(coordinate)
        opaque = {n for value, n in self._atoms.items() if value in varying}
        splits = [None if index.atoms & opaque else index.split(own) for index in indices]
        slopes = [split[0].constant for split in splits if split and not split[0].atoms]
        return tuple(slopes) if len(slopes) == len(indices) else None

    def _smooth(self, index: Polynomial, coordinate: Coordinate) -> Polynomial:
        """Take what is computed from a coordinate alone, such as `int(x * s)`, to follow it."""
        for value, atom in list(self._atoms.items()):
            if atom in index.atoms and value in self._nest.varying(coordinate):
                if isinstance(value, SSAValue) and value not in self._nest.loaded:
                    like = Polynomial.of(0) if _seldom_changes(value) else self._atom(coordinate)
                    index = index.substitute(atom, like)
        return index

    def _number(self, key: Coordinate | SSAValue) -> int:
        return self._atoms.setdefault(key, len(self._atoms))

    def _of(self, value: SSAValue) -> Polynomial:
        if value not in self._known:
            found = self._expand(value)
            is_short = found is not None and len(found.terms) <= _MAX_TERMS
            self._known[value] = found if found and is_short else self._atom(value)
        return self._known[value]

    def _atom(self, key: Coordinate | SSAValue) -> Polynomial:
        return Polynomial.atom(self._number(key))

    def _expand(self, value: SSAValue) -> Polynomial | None:
        if (number := constant_of(value)) is not None:
            return Polynomial.of(int(number))
        if not isinstance(op := value.owner, Operation):
            loop = op.parent_op()
            if isinstance(loop, scf.ForOp) and value is loop.body.block.args[0]:
                return self._of(loop.lb) + self._atom(loop) * self._of(loop.step)
            return None
        if isinstance(op, kernel.GlobalIdOp):
            return self._atom(op.axis.data)
        if type(op) in ARITHMETIC:
            return ARITHMETIC[type(op)](*map(self._of, op.operands))
        if type(op) in _FIRST_OPERAND and value not in self._nest.loaded:
            return self._of(op.operands[0])
        is_clamp = isinstance(op, arith.MinSIOp | arith.MaxSIOp)
        arms = op.operands if is_clamp else (choice_of(value) or ())[1:]
        arms = [x for x in arms if _seldom_changes(x)] or arms
        return max(map(self._of, arms), key=self._moving_atoms, default=None)

    def _moving_atoms(self, index: Polynomial) -> int:
        fixed = (n for key, n in self._atoms.items() if isinstance(key, SSAValue))
        return len(index.atoms.difference(fixed))


def _seldom_changes(value: SSAValue) -> bool:
    """Return whether a value is a flag, or a quotient such as the row `id // n` of a flat id."""
    if isinstance(op := value.owner, arith.DivUIOp | arith.DivSIOp):
        return (constant_of(op.rhs) or FAR) > _SHORT_ROW
    return value.type == i1
