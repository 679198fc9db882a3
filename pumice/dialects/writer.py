"""Makes operations at a place in the IR, each with the location of the Python that it serves."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import (
    ArrayAttr,
    FloatAttr,
    IntAttr,
    IntegerAttr,
    LocationAttr,
    StringAttr,
    SymbolRefAttr,
    i1,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from pumice.dialects import building, kernel, low
from pumice.dialects.calls import Call, CallOp, ReturnOp
from pumice.dialects.function import FuncOp
from pumice.dialects.types import VALUE_TYPES, array_type, bit_width, is_integer
from pumice.plan.formulas import Formula

Operand: TypeAlias = SSAValue | int | float
"""A value, or a number that takes the type of the value beside it."""
Arm: TypeAlias = "Callable[[Writer], Sequence[SSAValue] | None]"
Op = TypeVar("Op", bound=Operation)

NO_SIGNED_WRAP = arith.IntegerOverflowAttr([arith.IntegerOverflowFlag.NSW])

_PREDICATES: dict[type[Operation], Sequence[str]] = {
    arith.CmpiOp: arith.CMPI_COMPARISON_OPERATIONS,
    arith.CmpfOp: arith.CMPF_COMPARISON_OPERATIONS,
}


def constant_of(value: SSAValue) -> Any:
    """Return the constant that `value` is, or `None`. Integers are signed, but true is 1."""
    if type(op := value.owner) is arith.ConstantOp:
        attribute: Any = op.properties["value"]
        number = attribute.value.data
        return number & 1 if isinstance(number, int) and bit_width(value.type) == 1 else number
    return None


def predicate_of(comparison: Operation) -> str:
    attribute: Any = comparison.properties["predicate"]
    return _PREDICATES[type(comparison)][int(attribute.value.data)]


def may_wrap(op: Operation) -> bool:
    return op.properties.get("overflowFlags") != NO_SIGNED_WRAP


def name_value(value: SSAValue, name: str) -> None:
    """Give `value` as much of a name as xDSL takes: ASCII, and no `_1` at the end."""
    plain = (
        unicodedata.normalize("NFKD", name.replace("ß", "ss")).encode("ascii", "ignore").decode()
    )
    plain = re.sub(r"_+(?=[\d_]*\d$)", "", re.sub(r"\W", "_", plain))
    value.name_hint = plain if re.match(r"[A-Za-z_]", plain) else f"v{plain}"


def verbatim(text: str) -> str:
    """Escape a text's braces, to give a message template that prints just that text."""
    return text.replace("{", "{{").replace("}", "}}")


def type_list(types: Sequence[str]) -> Attribute | None:
    return None if set(types) <= {"int"} else ArrayAttr(map(StringAttr, types))


@lru_cache(maxsize=512)
def _integer(value: int, type: Any) -> Attribute:
    return IntegerAttr(value, type, truncate_bits=True)


def number_attribute(value: Any, type: Any) -> Attribute:
    return _integer(int(value), type) if is_integer(type) else FloatAttr(float(value), type)


class Writer:
    """Inserts operations in `block`, before `anchor` or else at the end."""

    def __init__(
        self, block: Block, location: LocationAttr, anchor: Operation | None = None
    ) -> None:
        self.block = block
        self.anchor = anchor
        self.location = location

    @staticmethod
    def before(op: Operation) -> Writer:
        assert op.parent is not None
        return Writer(op.parent, op.location, op)

    @staticmethod
    def after(op: Operation) -> Writer:
        assert op.parent is not None
        return Writer(op.parent, op.location, op.next_op)

    @staticmethod
    def at_start(block: Block, location: LocationAttr) -> Writer:
        return Writer(block, location, block.first_op)

    def locate(self) -> LocationAttr:
        return self.location

    def place(self, op: Op) -> Op:
        """Insert an operation, or move one here. It keeps its own location."""
        if op.parent is not None:
            op.detach()
        if self.anchor is None:
            self.block.add_op(op)
        else:
            self.block.insert_op_before(op, self.anchor)
        return op

    def copy(self, op: Op, copies: dict[SSAValue, SSAValue]) -> Op:
        """Insert a copy of `op`. Its operands are mapped by `copies`, which gains its results."""
        return self.place(building.clone(op, copies))

    def insert(
        self,
        kind: type[Op],
        operands: Sequence[SSAValue] = (),
        types: Sequence[Attribute] = (),
        /,
        blocks: Sequence[Block | None] = (),
        **properties: Attribute | None,
    ) -> Op:
        given = {key: value for key, value in properties.items() if value is not None}
        op = building.create(kind, operands, types, given, self.locate())
        for block in blocks:
            op.add_region(Region(block or ()))
        return self.place(op)

    def constant(self, value: Any, type: Any) -> SSAValue:
        attribute = number_attribute(value, type)
        (result,) = self.insert(arith.ConstantOp, (), [type], value=attribute).results
        return result

    def _typed(self, operands: Sequence[Operand]) -> list[SSAValue]:
        type = next(x.type for x in operands if isinstance(x, SSAValue))
        return [x if isinstance(x, SSAValue) else self.constant(x, type) for x in operands]

    def apply(
        self, kind: type[Operation], *operands: Operand, **properties: Attribute | None
    ) -> SSAValue:
        """Insert an operation whose operands and result have one type, and return the result."""
        values = self._typed(operands)
        return self.insert(kind, values, [values[0].type], (), **properties).results[0]

    def convert(
        self,
        kind: type[Operation],
        value: SSAValue,
        type: Attribute,
        **properties: Attribute | None,
    ) -> SSAValue:
        return self.insert(kind, [value], [type], (), **properties).results[0]

    def resize(self, value: SSAValue, type: Attribute, signed: bool = True) -> SSAValue:
        """Truncate or extend an integer."""
        if value.type == type:
            return value
        if bit_width(type) < bit_width(value.type):
            return self.convert(arith.TruncIOp, value, type)
        return self.convert(arith.ExtSIOp if signed else arith.ExtUIOp, value, type)

    def add(self, a: Operand, b: Operand) -> SSAValue:
        return self.apply(arith.AddiOp, a, b)

    def subtract(self, a: Operand, b: Operand) -> SSAValue:
        return self.apply(arith.SubiOp, a, b)

    def multiply(self, a: Operand, b: Operand) -> SSAValue:
        return self.apply(arith.MuliOp, a, b)

    def and_(self, a: Operand, b: Operand) -> SSAValue:
        return self.apply(arith.AndIOp, a, b)

    def or_(self, a: Operand, b: Operand) -> SSAValue:
        return self.apply(arith.OrIOp, a, b)

    def not_(self, a: SSAValue) -> SSAValue:
        return self.apply(arith.XOrIOp, a, -1)

    def compare(self, predicate: str, a: Operand, b: Operand) -> SSAValue:
        values = self._typed((a, b))
        kind = arith.CmpiOp if is_integer(values[0].type) else arith.CmpfOp
        number = _integer(_PREDICATES[kind].index(predicate), i64)
        return self.insert(kind, values, [i1], predicate=number).results[0]

    def select(self, condition: SSAValue, a: Operand, b: Operand) -> SSAValue:
        values = self._typed((a, b))
        return self.insert(arith.SelectOp, [condition, *values], [values[0].type]).results[0]

    def index(self, kind: type[kernel.LaunchIndex], axis: int, type: Attribute = i64) -> SSAValue:
        return self.insert(kind, (), [type], axis=IntAttr(axis)).results[0]

    def launch_value(self, formula: Formula, type: Attribute = i64) -> SSAValue:
        if formula.head == "number":
            return self.constant(formula.args[0], type)
        text = StringAttr(str(formula))
        return self.insert(low.LaunchValueOp, (), [type], text=text).results[0]

    def _indices(self, indices: Sequence[SSAValue | int]) -> list[SSAValue]:
        return [self.constant(x, i64) if isinstance(x, int) else x for x in indices]

    def _element(self, array: SSAValue, value: Operand) -> SSAValue:
        if isinstance(value, SSAValue):
            return value
        return self.constant(value, VALUE_TYPES[array_type(array).dtype])

    def load(self, array: SSAValue, *indices: SSAValue | int) -> SSAValue:
        """Load an element. The indices are checked, as are those of `store` and `atomic`."""
        type = VALUE_TYPES[array_type(array).dtype]
        return self.insert(kernel.LoadOp, [array, *self._indices(indices)], [type]).result

    def store(self, array: SSAValue, indices: Sequence[SSAValue | int], value: Operand) -> None:
        self.insert(kernel.StoreOp, [array, *self._indices(indices), self._element(array, value)])

    def atomic(
        self, kind: str, array: SSAValue, indices: Sequence[SSAValue | int], value: Operand
    ) -> SSAValue:
        """Insert an atomic update such as "add" or "max", and return the old value."""
        operands = [array, *self._indices(indices), self._element(array, value)]
        op = self.insert(kernel.AtomicOp, operands, [operands[-1].type], kind=StringAttr(kind))
        return op.results[0]

    def assert_(
        self, condition: SSAValue, template: str, *words: SSAValue, types: Sequence[str] = ()
    ) -> None:
        self.insert(
            kernel.AssertOp,
            [condition, *words],
            template=StringAttr(template),
            types=type_list(types),
        )

    def call(
        self, function: FuncOp, arguments: Sequence[SSAValue], kind: type[Call] = CallOp
    ) -> Sequence[SSAValue]:
        callee = SymbolRefAttr(function.sym_name)
        return self.insert(kind, arguments, function.returned_types, callee=callee).results

    def return_(self, values: Sequence[SSAValue]) -> None:
        self.insert(ReturnOp, values)

    def _fill(self, block: Block, arm: Arm) -> Sequence[SSAValue]:
        inner = Writer(block, self.locate())
        values = arm(inner) or ()
        inner.insert(scf.YieldOp, values)
        return values

    def branch(self, condition: SSAValue, then: Arm, otherwise: Arm | None = None) -> scf.IfOp:
        """Insert an `scf.if`. Each arm takes a writer, and returns the values that it yields."""
        first, second = Block(), Block() if otherwise else None
        types = [value.type for value in self._fill(first, then)]
        if second and otherwise:
            self._fill(second, otherwise)
        return self.insert(scf.IfOp, [condition], types, [first, second])

    def loop(
        self,
        bounds: tuple[SSAValue, Operand, Operand],
        body: Callable[..., Sequence[SSAValue] | None],
        *carried: SSAValue,
    ) -> scf.ForOp:
        """Insert an `scf.for` over `bounds`, which are the start, the stop and the step.

        `body(writer, counter, *carried)` writes one trip, and returns the next carried values.
        """
        types = [value.type for value in carried]
        block = Block(arg_types=[bounds[0].type, *types])
        self._fill(block, lambda inner: body(inner, *block.args))
        return self.insert(scf.ForOp, [*self._typed(bounds), *carried], types, [block])

    def repeat(
        self,
        initial: Sequence[SSAValue],
        test: Callable[..., Sequence[SSAValue]],
        body: Callable[..., Sequence[SSAValue]],
    ) -> scf.WhileOp:
        """Insert an `scf.while` whose variables start as `initial`.

        `test(writer, *variables)` returns `[condition, *values]`. While the condition holds,
        `body(writer, *values)` returns the next variables. The last `values` are the results.
        """
        before = Block(arg_types=[value.type for value in initial])
        inner = Writer(before, self.locate())
        passed = inner.insert(scf.ConditionOp, test(inner, *before.args)).operand_types[1:]
        after = Block(arg_types=passed)
        self._fill(after, lambda inner: body(inner, *after.args))
        return self.insert(scf.WhileOp, initial, passed, [before, after])
