"""The base class of the operations that access an array's elements: their operands and syntax."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self, get_args

from xdsl.dialects.builtin import ArrayAttr, IntAttr, StringAttr, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import IRDLOperation, prop_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.hints import isa

from pumice.dialects.function import FuncOp
from pumice.dialects.types import VALUE_TYPES, ArrayType, array_type
from pumice.language import dtypes, records
from pumice.language.dtypes import DType
from pumice.language.names import Order, Scope

# Each kind of atomic access, and how many values it takes.
ATOMIC_KINDS: dict[str, int] = dict.fromkeys(
    ("add", "sub", "min", "max", "and", "or", "xor", "exchange", "store"), 1
)
ATOMIC_KINDS |= {"load": 0, "compare_exchange": 2}
_WORDS = ("field", "element", "order", "scope")
UPDATE = "update"
"""Marks the store that ends `a[...] += x`, or `-=`, `&=`, `|=` or `^=`. In a launch by size, it
loses no update. An atomic that stands for one has the mark too: it takes numbers of any width, and
keeps subnormals."""
QUIET = "quiet"
"""Marks a load that is no fault where an index is out of range, and just gives 0. It can therefore
run where the program would not have run it."""
ORDERS, SCOPES = get_args(Order), get_args(Scope)


def atomic_problem(kind: str, dtype: DType, order: str = "relaxed") -> str | None:
    """Return why there is no such atomic access, or `None` if there is one."""
    is_float = dtypes.is_float(dtype)
    if dtype.itemsize < (2 if is_float else 4) or (is_float and kind in ("and", "or", "xor")):
        return f"there is no atomic `{kind}` on {dtype.name}"
    if order in {"load": ("release", "acq_rel"), "store": ("acquire", "acq_rel")}.get(kind, ()):
        return f"an atomic `{kind}` cannot have the order {order!r}"
    return None


def parse_defined(parser: Parser) -> SSAValue:
    """Parse an operand that is defined further up, so that its type need not be written again."""
    return defined_value(parser, parser.parse_unresolved_operand())


def defined_value(parser: Parser, operand: UnresolvedOperand) -> SSAValue:
    defined = parser.ssa_values.get(operand.operand_name, ())
    if operand.index >= len(defined):
        parser.raise_error(f"%{operand.operand_name} is not defined before this use", operand.span)
    return defined[operand.index]


def index_styles(op: Operation, count: int) -> list[str]:
    """Return the attribute `written`, or `count` empty styles if the operation has none."""
    styles = op.attributes.get("written")
    if styles is not None and isa(styles, ArrayAttr[StringAttr]):
        return [x.data for x in styles]
    return [""] * count


class AccessEffects(MemoryEffect):
    """Reads and writes of the array. An index that is still checked may record a fault."""

    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        assert isinstance(op, Access)
        effects = [
            (op.reads, EffectInstance(MemoryEffectKind.READ, op.array)),
            (op.writes, EffectInstance(MemoryEffectKind.WRITE, op.array)),
            (op.may_fault or op.atomic_kind, EffectInstance(MemoryEffectKind.WRITE)),
        ]
        return {effect for present, effect in effects if present}


class Access(IRDLOperation):
    """An operation whose operands are an array, indices into it, and the values that it writes.

        %old = kernel.atomic add %a[%i, %j] safe [0], %value order "acquire" : f32

    In an array of records or complex numbers, `field "position.x"` says which number is meant.
    """

    READS: ClassVar[bool] = False
    WRITES: ClassVar[bool] = False

    def word(self, key: str, default: str = "") -> str:
        found = self.properties.get(key)
        return found.data if type(found) is StringAttr else default

    @property
    def atomic_kind(self) -> str:
        return self.word("kind")

    @property
    def reads(self) -> bool:
        return self.READS and self.atomic_kind != "store"

    @property
    def writes(self) -> bool:
        return self.WRITES and self.atomic_kind != "load"

    @property
    def part(self) -> records.Field:
        """The field of the array's element that is accessed, which may be the whole element."""
        return records.find_field(self.array_type.dtype, self.word("field"))

    @property
    def dtype(self) -> DType:
        return self.part.dtype

    @property
    def array(self) -> SSAValue:
        return self.operands[0]

    @property
    def array_type(self) -> ArrayType:
        return array_type(self.array)

    @property
    def index_count(self) -> int:
        return len(self.operands) - 1 - ATOMIC_KINDS.get(self.atomic_kind, self.WRITES)

    @property
    def indices(self) -> Sequence[SSAValue]:
        return self.operands[1 : 1 + self.index_count]

    @property
    def values(self) -> Sequence[SSAValue]:
        return self.operands[1 + self.index_count :]

    @property
    def safe_axes(self) -> list[int]:
        """The axes whose index is known to be in range."""
        safe = self.properties.get("safe")
        return [axis.data for axis in safe] if isinstance(safe, ArrayAttr) else []

    @property
    def checked_axes(self) -> list[int]:
        safe = self.safe_axes
        return [axis for axis in range(self.index_count) if axis not in safe]

    @property
    def may_fault(self) -> bool:
        return QUIET not in self.attributes and bool(self.checked_axes)

    def mark_safe(self, axes: Sequence[int]) -> None:
        if axes:
            self.properties["safe"] = ArrayAttr(map(IntAttr, sorted({*axes, *self.safe_axes})))

    def verify_(self) -> None:
        try:
            element = VALUE_TYPES[self.dtype]
        except KeyError:
            raise VerifyException(
                f"{self.array_type.element} has no number at this field"
            ) from None
        for value in (*self.values, *self.results):
            if value.type != element:
                raise VerifyException(f"this array holds {element}, not {value.type}")
        if self.index_count < 0 or (self.writes and not self.values):
            raise VerifyException("there is no value to write")
        if kind := self.atomic_kind:
            order, scope = self.word("order", "relaxed"), self.word("scope", "device")
            if kind not in ATOMIC_KINDS or order not in ORDERS or scope not in SCOPES:
                raise VerifyException(f"there is no atomic {kind!r}, {order!r}, {scope!r}")
            takes_any = self.word("element") or UPDATE in self.attributes
            if not takes_any and (problem := atomic_problem(kind, self.dtype, order)):
                raise VerifyException(problem)
            is_wide = kind == "add" and len(self.values) > 1 and not self.results
            if not is_wide and (len(self.values), len(self.results)) != (
                ATOMIC_KINDS[kind],
                self.reads,
            ):
                raise VerifyException(f"an atomic `{kind}` has the wrong values or results")

    def print(self, printer: Printer) -> None:
        kind = self.properties.get("kind")
        printer.print_string(f" {kind.data} " if isinstance(kind, StringAttr) else " ")
        printer.print_operand(self.array)
        with printer.in_square_brackets():
            printer.print_list(self.indices, printer.print_operand)
        if self.safe_axes:
            printer.print_string(f" safe {self.safe_axes}")
        for value in self.values:
            printer.print_string(", ")
            printer.print_operand(value)
        for key in _WORDS:
            if word := self.word(key):
                printer.print_string(f" {key} ")
                printer.print_string_literal(word)
        printer.print_op_attributes(self.attributes)
        if self.results:
            count = f"{len(self.results)} x " if len(self.results) > 1 else ""
            printer.print_string(f" : {count}{self.results[0].type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        if cls.READS and cls.WRITES:
            properties["kind"] = StringAttr(parser.parse_keyword_in(ATOMIC_KINDS))
        operands = [parse_defined(parser)]
        operands += parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: parse_defined(parser)
        )
        if parser.parse_optional_keyword("safe"):
            axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_integer)
            properties["safe"] = ArrayAttr(map(IntAttr, axes))
        indexed = len(operands)
        while parser.parse_optional_punctuation(","):
            operands.append(parse_defined(parser))
        while key := parser.parse_optional_keyword_in(_WORDS):
            properties[key] = StringAttr(parser.parse_str_literal())
        attributes = parser.parse_optional_attr_dict()
        types: list[Attribute] = []
        is_wide_add = properties.get("kind") == StringAttr("add") and len(operands) > indexed + 1
        if cls.READS and properties.get("kind") != StringAttr("store") and not is_wide_add:
            parser.parse_punctuation(":")
            if count := parser.parse_optional_integer(allow_boolean=False, allow_negative=False):
                parser.parse_keyword("x")
            types = [parser.parse_type()] * min(count or 1, 64)
        op = cls.create(
            operands=operands, result_types=types, properties=properties, attributes=attributes
        )
        if op.index_count != indexed - 1:
            parser.raise_error(f"`{cls.name}` has the wrong number of indices or values")
        return op


def copy_update_mark(source: Operation, target: Operation) -> None:
    if UPDATE in source.attributes:
        target.attributes[UPDATE] = source.attributes[UPDATE]


class Pointing(IRDLOperation):
    """An operation that gives an array's address, and so counts as reading the array."""


def accessed_arrays(function: FuncOp) -> tuple[list[str], list[str]]:
    """Return the names of the parameters that a kernel may read, and of those it may write."""
    users = {
        name: [use.operation for use in parameter.uses if isinstance(use.operation, Access)]
        for name, parameter in function.parameters.items()
        if isinstance(parameter.type, ArrayType)  # a scalar may be an access's index or value
    }
    seen = {
        name
        for name, parameter in function.parameters.items()
        if any(isinstance(use.operation, Pointing) for use in parameter.uses)
    }
    return (
        [name for name, ops in users.items() if name in seen or any(op.reads for op in ops)],
        [name for name, ops in users.items() if any(op.writes for op in ops)],
    )


class AxisQuery(IRDLOperation):
    """Gives numbers about one axis of an array, which is written `%a, 0`."""

    axis = prop_def(IntAttr)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_operand(self.operands[0])
        printer.print_string(f", {self.axis.data}")
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        array = parse_defined(parser)
        parser.parse_punctuation(",")
        return cls.create(
            operands=[array],
            result_types=[i64] * len(cls.get_irdl_definition().results),
            properties={"axis": IntAttr(parser.parse_integer())},
            attributes=parser.parse_optional_attr_dict(),
        )
