"""Writes each integer of a kernel as a polynomial.

The variables of the polynomials, called atoms, are the values that are not expanded as sums or
products themselves: thread ids, loaded values, sizes and so on.
"""

import operator
from collections.abc import Callable, Hashable

from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.types import is_integer
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.analyses.integers.polynomial import Monomial, Polynomial
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.rewriting import find
from pumice.plan.formulas import Formula, chain, leaf

_MAX_TERMS = 12
_MAX_DEGREE = 3


def _shift_left(a: Polynomial, count: Polynomial) -> Polynomial | None:
    return a * (1 << count.constant) if not count.atoms and 0 <= count.constant < 64 else None


ARITHMETIC: dict[type[Operation], Callable[..., Polynomial]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
}
_RING: dict[type[Operation], Callable[..., Polynomial | None]] = {
    **ARITHMETIC,
    arith.ShLIOp: _shift_left,
    arith.TruncIOp: lambda a: a,
}
_EXTENSIONS = (arith.ExtSIOp, arith.ExtUIOp)


class LaunchAtoms:
    """Numbers the values of the launch, as negative atoms, and turns polynomials into formulas."""

    def __init__(self) -> None:
        self._numbers: dict[Formula, int] = {}
        self.formulas: dict[int, Formula] = {}

    def of_formula(self, formula: Formula) -> Polynomial:
        if formula.head == "number":
            return Polynomial.of(formula.args[0])
        number = self._numbers.setdefault(formula, -1 - len(self._numbers))
        self.formulas[number] = formula
        return Polynomial.atom(number)

    def to_formula(self, polynomial: Polynomial) -> Formula:
        """Return the formula for a polynomial in launch values, whose terms must be positive."""

        def term(monomial: Monomial, factor: int) -> Formula:
            atoms = sorted((self.formulas[atom] for atom in monomial), key=str)
            return chain("*", atoms) * factor if atoms else leaf("number", factor)

        terms = sorted((term(*item) for item in polynomial.terms.items()), key=str, reverse=True)
        return chain("+", terms or [leaf("number", 0)])

    def inequality(self, goal: Polynomial) -> Formula:
        """Return the condition `goal >= 0` as a formula. `goal` must use only launch values."""
        larger = Polynomial(term for term in goal.terms.items() if term[1] > 0)
        return self.to_formula(larger - goal).at_most(self.to_formula(larger))


class Expressions(LaunchAtoms):
    """The polynomial of each integer in a function.

    With `ranges`, a value equals its polynomial exactly. Without, the two are equal modulo 2 to the
    power of the value's width.

    Atoms for launch values have negative numbers. The others count up from 0 in program order.
    """

    def __init__(self, function: FuncOp, ranges: Ranges | None = None) -> None:
        super().__init__()
        self._function = function
        self._ranges = ranges
        self._polynomials: dict[SSAValue, Polynomial] = {}
        self._ids: dict[Hashable, SSAValue] = {}
        self.values: list[SSAValue] = []
        for op in (function, *find(function, Operation)):
            if type(op) is scf.ConditionOp:
                self._forward(op)
            elif type(op) is not arith.ConstantOp:  # which makes no atom, and so can wait
                for value in op.regions[0].block.args if op.regions else op.results:
                    if is_integer(value.type):
                        self.of(value)

    def of(self, value: SSAValue) -> Polynomial:
        if (known := self._polynomials.get(value)) is None:
            known = self._polynomials[value] = self._expand(value) or self._new_atom(value)
        return known

    def _forward(self, test: scf.ConditionOp) -> None:
        """Give each argument of a `while` body the polynomial of the value that the test passes."""
        loop = test.parent_op()
        assert loop is not None
        for argument, value in zip(loop.regions[1].block.args, test.operands[1:], strict=True):
            if is_integer(value.type):
                self._polynomials[argument] = self.of(value)

    def _new_atom(self, value: SSAValue) -> Polynomial:
        self.values.append(value)
        return Polynomial.atom(len(self.values) - 1)

    def _expand(self, value: SSAValue) -> Polynomial | None:
        if (number := constant_of(value)) is not None:
            return Polynomial.of(number)
        if formula := formula_of(self._function, value):
            return self.of_formula(formula)
        op = value.owner
        if type(op) is kernel.BlockDimOp and (block := self._function.block_shape):
            return Polynomial.of(block[op.axis.data])
        if isinstance(op, kernel.LaunchIndex):  # One id is one atom, wherever it is asked for.
            first = self._ids.setdefault((type(op), op.axis.data, value.type), value)
            return None if first is value else self.of(first)
        if not isinstance(op, Operation) or (self._ranges and not self._ranges.is_exact(op)):
            return None
        if self._ranges and type(op) in _EXTENSIONS:
            return self.of(op.operands[0])
        rule = _RING.get(type(op))
        found = rule and rule(*map(self.of, op.operands))
        if (
            found
            and len(found.terms) <= _MAX_TERMS
            and all(len(m) <= _MAX_DEGREE for m in found.terms)
        ):
            return found
        return None
