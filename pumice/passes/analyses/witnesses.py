"""Runs one chosen work item symbolically, to show that it surely does something.

The item's ids are numbers and every loop is on its first trip, so most indices and guards come down
to numbers, or to polynomials in the values of the launch:

    if i < n: a[i // 2] = ...    ->    for item 1: stores to a[0], if 2 <= n
"""

from collections.abc import Hashable, Mapping
from typing import TypeAlias

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1, i64
from xdsl.ir import Block, BlockArgument, Operation, SSAValue

from pumice.dialects import collectives, kernel
from pumice.dialects.access import Access
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space, bit_width, is_integer
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.integers.conditions import Comparison, choice_of
from pumice.passes.analyses.integers.expressions import ARITHMETIC, LaunchAtoms
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.analyses.integers.polynomial import Polynomial
from pumice.passes.arrays import extent_formula
from pumice.passes.channels import LOOPS, channels_of, controls_of
from pumice.passes.effects import is_pure
from pumice.passes.evaluation import evaluate
from pumice.plan.formulas import Formula, leaf

Axis: TypeAlias = tuple[type[kernel.LaunchIndex], int]
"""A kind of id, such as `thread_idx`, and one of its axes."""
Needs: TypeAlias = list[Polynomial] | None
"""A condition on the launch: polynomials that must all be at least 0, or `None` for never."""

_MAX_TERMS = 12
_MAX_DEPTH = 48


def all_of(*parts: Needs) -> Needs:
    return None if None in parts else [goal for part in parts for goal in part or ()]


def _any_of(*parts: Needs) -> Needs:
    return min((part for part in parts if part is not None), key=len, default=None)


def not_negative(goal: Polynomial) -> Needs:
    if not goal.atoms:
        return [] if goal.constant >= 0 else None
    return [goal.reduced()] if max(goal.atoms) < 0 else None


class Symbols(LaunchAtoms):
    """The atoms that the witnesses of one kernel share. Equal atoms stand for equal values."""

    def __init__(self) -> None:
        super().__init__()
        self._opaque: dict[Hashable, int] = {}

    def opaque(self, key: Hashable) -> Polynomial:
        return Polynomial.atom(self._opaque.setdefault(key, len(self._opaque)))


class Witness:
    """One work item with chosen ids, whose values are computed on demand."""

    def __init__(self, function: FuncOp, symbols: Symbols, ids: Mapping[Axis, Polynomial]) -> None:
        """Choose the item by `ids`. An id left out is 0, and a symbolic one must be positive."""
        self._function, self._symbols, self._ids = function, symbols, ids
        self._values: dict[SSAValue, Polynomial] = {}
        self._needs: dict[tuple[SSAValue, bool], Needs] = {}
        self._depth = 0

    def exists(self) -> Needs:
        """Return the condition under which the launch has this item."""
        given = [(self._count(*axis), own) for axis, own in self._ids.items() if own.terms]
        goals = (goal for count, own in given for goal in (own - 1, count - 1 - own))
        return all_of(*map(not_negative, goals))

    def reaches(self, op: Operation) -> Needs:
        """Return the condition under which this item runs `op`."""
        outer = op.parent_op()
        match outer:
            case FuncOp():
                return []
            case scf.IfOp():
                enters = self.finds(outer.operands[0], op.parent_region() is outer.regions[0])
            case scf.ForOp():
                enters = self._has_a_trip(outer)
            case scf.WhileOp() if op.parent_region() is outer.after_region:
                enters = self.finds(controls_of(outer)[0], True)
            case scf.WhileOp():
                enters = []
            case _:
                return None
        return None if enters is None else all_of(self.reaches(outer), enters)

    def _has_a_trip(self, loop: scf.ForOp) -> Needs:
        start, stop = map(self.value, loop.operands[:2])
        count = loop.operands[1].owner
        if start.terms or not isinstance(count, kernel.TripCountOp):
            return not_negative(stop - 1 - start)
        start, stop, step = map(self.value, count.operands)
        return _any_of(
            all_of(not_negative(step - 1), not_negative(stop - 1 - start)),
            all_of(not_negative(-step - 1), not_negative(start - 1 - stop)),
        )

    def finds(self, condition: SSAValue, truth: bool) -> Needs:
        """Return what the launch must meet for this item to find `condition` equal to `truth`."""
        if (condition, truth) not in self._needs:
            self._depth += 1
            is_deep = self._depth > _MAX_DEPTH
            self._needs[condition, truth] = None if is_deep else self._find(condition, truth)
            self._depth -= 1
        return self._needs[condition, truth]

    def _find(self, condition: SSAValue, truth: bool) -> Needs:
        op = condition.owner
        if not (known := self.value(condition)).atoms:
            return [] if bool(known.constant) == truth else None
        if source := _first_value(condition):
            return self.finds(source, truth)
        if isinstance(op, arith.CmpiOp) and op.operands[0].type != i1:
            return self._compares(Comparison.of(op, truth))
        if isinstance(op, arith.AndIOp | arith.OrIOp):
            join = all_of if isinstance(op, arith.AndIOp) == truth else _any_of
            return join(*(self.finds(operand, truth) for operand in op.operands))
        if isinstance(op, arith.XOrIOp) and constant_of(op.operands[1]) == 1:
            return self.finds(op.operands[0], not truth)
        if choice := choice_of(condition):
            test, then, otherwise = choice
            return _any_of(
                all_of(self.finds(test, True), self.finds(then, truth)),
                all_of(self.finds(test, False), self.finds(otherwise, truth)),
            )
        return None

    def _compares(self, comparison: Comparison) -> Needs:
        left, right = map(self.value, comparison[1:])
        lead = right - left
        match comparison.predicate:
            case "eq":
                return all_of(not_negative(lead), not_negative(-lead))
            case "ne":
                return not_negative((lead if lead.terms and lead.leading[1] > 0 else -lead) - 1)
            case "slt" | "sle":
                return not_negative(lead - comparison.gap)
            case _:
                return all_of(not_negative(left), not_negative(lead - comparison.gap))

    def place(self, op: Access) -> Hashable:
        """Return a key for the element that this item accesses. Equal keys mean one element."""
        return op.array, op.word("field"), *map(self.value, op.indices)

    def value(self, x: SSAValue) -> Polynomial:
        """Return the value of `x` for this item.

        A value that cannot be expanded, such as any float, becomes an opaque atom.
        """
        if x not in self._values:
            self._depth += 1
            found = self._compute(x) if self._depth <= _MAX_DEPTH else None
            self._values[x] = found or self._symbols.opaque((self, x))
            self._depth -= 1
        return self._values[x]

    def _compute(self, x: SSAValue) -> Polynomial | None:
        op, symbols = x.owner, self._symbols
        if is_integer(x.type) and (number := constant_of(x)) is not None:
            return Polynomial.of(number)
        if formula := formula_of(self._function, x):
            return symbols.of_formula(formula)
        if source := _first_value(x):
            return self.value(source)
        if isinstance(op, Block):
            return symbols.opaque(x) if op is self._function.body.block else None
        if isinstance(op, kernel.LaunchIndex):
            return self._launch_index(type(op), op.axis.data)
        if isinstance(op, collectives.LaneOp):
            return self._lane()
        if isinstance(op, kernel.ExtentOp):
            return symbols.of_formula(extent_formula(self._function, op.array, op.axis.data))
        if (choice := choice_of(x)) and not (test := self.value(choice[0])).atoms:
            return self.value(choice[1] if test.constant else choice[2])
        if isinstance(op, kernel.LoadOp) and _is_never_written(op.array):
            return symbols.opaque(self.place(op))
        return self._operation(op, x) if is_pure(op) and len(op.results) == 1 else None

    def _operation(self, op: Operation, result: SSAValue) -> Polynomial | None:
        if not op.operands and not isinstance(op, arith.ConstantOp):
            return None  # such as the rank in a cluster
        operands = list(map(self.value, op.operands))
        if operands and is_integer(result.type) and not any(x.atoms for x in operands):
            if (number := evaluate(op, [x.constant for x in operands])) is not None:
                return Polynomial.of(_wrapped(int(number), bit_width(result.type)))
        if isinstance(op, kernel.Division) and self._gives_zero(op, *operands):
            return Polynomial()
        if isinstance(op, arith.ExtSIOp):
            return operands[0]
        if result.type == i64 and type(op) in ARITHMETIC:
            if len((found := ARITHMETIC[type(op)](*operands)).terms) <= _MAX_TERMS:
                return found
        return self._symbols.opaque((type(op), result.type, *op.properties.items(), *operands))

    def _gives_zero(self, op: kernel.Division, dividend: Polynomial, divisor: Polynomial) -> bool:
        """Return whether a division is surely 0.

        That holds for `0 // n`, `0 % n` and `n % n`, and for `i // n` in the item `n - 1`.
        """
        if isinstance(op, kernel.ModOp):
            return not dividend.terms or dividend == divisor
        return not dividend.terms or (dividend == divisor - 1 and dividend in self._ids.values())

    def _launch_index(self, kind: type[kernel.LaunchIndex], axis: int) -> Polynomial:
        threads, blocks = kernel.ThreadIdxOp, kernel.BlockIdxOp
        by_size = self._function.over is not None
        if kind is kernel.BlockDimOp:
            return self._count(threads, axis)
        if kind is kernel.GlobalSizeOp and by_size:
            return self._symbols.of_formula(leaf("size", axis))
        if kind is kernel.GlobalSizeOp:
            return self._count(blocks, axis) * self._count(threads, axis)
        if kind is kernel.GlobalIdOp and not by_size:
            first = self._launch_index(blocks, axis) * self._count(threads, axis)
            return first + self._launch_index(threads, axis)
        return self._ids.get((kind, axis), Polynomial())

    def _lane(self) -> Polynomial | None:
        threads, size, number = kernel.ThreadIdxOp, self._function.warp_size, Polynomial()
        for axis in (2, 1, 0):
            number = number * self._count(threads, axis) + self._launch_index(threads, axis)
        return Polynomial.of(number.constant % size) if not number.atoms else None

    def _count(self, kind: type[kernel.LaunchIndex], axis: int) -> Polynomial:
        """Return how many values an id takes along an axis."""
        if kind is kernel.ThreadIdxOp:
            return Polynomial.of((self._function.block_shape or (1, 1, 1))[axis])
        count: Formula = (
            self._function.domain[axis] if kind is kernel.GlobalIdOp else leaf("grid", axis)
        )
        return self._symbols.of_formula(count)


def _first_value(x: SSAValue) -> SSAValue | None:
    """Return what a loop variable holds on the first trip, or `None` if `x` is not one."""
    loop = x.block.parent_op() if isinstance(x, BlockArgument) else None
    if not isinstance(loop, LOOPS):
        return None
    carrying = (channel.sources[0] for channel in channels_of(loop) if x in channel.values)
    return next(carrying, None) or loop.operands[0]


def _is_never_written(array: SSAValue) -> bool:
    users = (use.operation for use in array.uses)
    is_only_read = all(isinstance(op, kernel.LoadOp | kernel.ExtentOp) for op in users)
    return is_only_read and getattr(array.type, "space", None) in (Space.GLOBAL, Space.CONSTANT)


def _wrapped(number: int, bits: int) -> int:
    half = 1 << bits - 1
    return number & 1 if bits == 1 else (number + half) % (2 * half) - half
