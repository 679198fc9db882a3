"""The operations that make a view of an array, and that say where a view lies in its array."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Self, TypeAlias

from xdsl.dialects.builtin import ArrayAttr, IntAttr, NoneType, StringAttr, UnitAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.access import AxisQuery, defined_value, index_styles, parse_defined
from pumice.dialects.types import ArrayType, array_type
from pumice.language import records

Integer: TypeAlias = SSAValue | int
"""An `i64` value, or a literal."""


class Slice(NamedTuple):
    """Python's `start:stop:step`, in which only a literal counts from the end."""

    start: Integer | None = None
    stop: Integer | None = None
    step: Integer | None = None


class Span(NamedTuple):
    """`length` indices from `start` on, which are `step` apart."""

    start: Integer
    step: Integer
    length: Integer


Entry: TypeAlias = SSAValue | Slice | Span
"""What a view takes of one axis. A value is one index."""

WHOLE_AXIS = Slice()
CHECKED = "checked"
"""Marks a view that faults where it is made, if an index that it has chosen is out of range."""

OF_SHAPE = "of_shape"
"""Marks a division or a maximum that gives a length of a view. If the launch knows its operands,
the host computes it, and checks against it can be made once for the launch."""

_LITERALS: dict[str, tuple[type[Attribute], ...]] = {
    "index": (),
    "slice": (IntAttr, NoneType),
    "span": (IntAttr,),
}
"""For each kind of entry, what `key` may hold in place of an operand."""


@irdl_op_definition
class ViewOp(IRDLOperation):
    """A part of an array, which loads, stores, atomics, `kernel.extent` and other views accept.

        %row = kernel.view %a[%i, :] {checked}
        %part = kernel.view %row[2:%n:3]
        %heights = kernel.view %bodies[span(%start, 1, %length), %k] field "position"

    There is an entry for each axis of the array, and then of its `field`:

    - An index removes the axis.
    - A slice is Python's, except that only a literal counts from the end. A bound that is a
      negative value, or a step that is a value below 1, is a fault, and the slice is then empty.
    - `span(start, step, length)` takes exactly those indices.

    An index that is past the end of a slice or a span is a fault where it is used. Any other index
    is checked by each access, and under `checked` by the view too. `written` is as on an access.
    """

    name = "kernel.view"

    source = operand_def(ArrayType)
    values = var_operand_def(i64)
    key = prop_def(ArrayAttr[ArrayAttr[Attribute]])
    field = opt_prop_def(StringAttr)
    result = result_def(ArrayType)
    traits = traits_def(MemoryWriteEffect())  # It may record a fault.

    @classmethod
    def of(cls, source: SSAValue, entries: Sequence[Entry], field: str = "") -> Self:
        """Return a view that is not yet in a block."""
        values: list[SSAValue] = []

        def encode(part: Integer | None) -> Attribute:
            if isinstance(part, SSAValue):
                values.append(part)
                return UnitAttr()
            return NoneType() if part is None else IntAttr(part)

        key = ArrayAttr(
            ArrayAttr[Attribute]([StringAttr(kind), *map(encode, parts)])
            for kind, parts in map(_kind_and_parts, entries)
        )
        return cls.create(
            operands=[source, *values],
            result_types=[_result_type(source, entries, field)],
            properties={"key": key} | ({"field": StringAttr(field)} if field else {}),
        )

    @property
    def entries(self) -> list[Entry]:
        values = iter(self.values)
        return [_decode(entry.data, values) for entry in self.key]

    @property
    def field_path(self) -> str:
        return self.field.data if self.field else ""

    @property
    def index_styles(self) -> list[str]:
        return index_styles(self, len(self.key))

    def verify_(self) -> None:
        if not all(_is_well_formed(entry.data) for entry in self.key):
            raise VerifyException("each entry must be an index, a slice or a span")
        if sum(entry.data.count(UnitAttr()) for entry in self.key) != len(self.values):
            raise VerifyException("the entries do not match the operands")
        if len(self.index_styles) != len(self.key):
            raise VerifyException("`written` needs an entry for each axis")
        entries = self.entries
        if any(isinstance(entry, Slice) and entry.step == 0 for entry in entries):
            raise VerifyException("the step of a slice must not be zero")
        if self.result.type != (type := _result_type(self.source, entries, self.field_path)):
            raise VerifyException(f"this view is a {type}")

    def print(self, printer: Printer) -> None:
        def print_part(part: Integer | None) -> None:
            if isinstance(part, SSAValue):
                printer.print_operand(part)
            elif part is not None:
                printer.print_int(part)

        def print_entry(entry: Entry) -> None:
            if isinstance(entry, Slice):
                printer.print_list(entry[:2] if entry.step is None else entry, print_part, ":")
            elif isinstance(entry, Span):
                printer.print_string("span")
                with printer.in_parens():
                    printer.print_list(entry, print_part)
            else:
                printer.print_operand(entry)

        printer.print_string(" ")
        printer.print_operand(self.source)
        with printer.in_square_brackets():
            printer.print_list(self.entries, print_entry)
        if self.field:
            printer.print_string(" field ")
            printer.print_string_literal(self.field.data)
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parse_defined(parser)
        entries = parser.parse_comma_separated_list(
            parser.Delimiter.SQUARE, lambda: _parse_entry(parser)
        )
        field = parser.parse_str_literal() if parser.parse_optional_keyword("field") else ""
        op = cls.of(source, entries, field)
        op.attributes.update(parser.parse_optional_attr_dict())
        return op


@irdl_op_definition
class PlacementOp(AxisQuery):
    """Where a view lies in its whole array: `%start, %step = kernel.placement %view, 1`.

    The number is an axis of the whole array, or of its field. If the view has chosen one index
    there, that is `start`. Branches and loops carry only numbers, so a view passes through one as
    its placement and extents, from which a `span` makes it again.
    """

    name = "kernel.placement"

    view = operand_def(ArrayType)
    start = result_def(i64)
    step = result_def(i64)
    traits = traits_def(Pure())


@irdl_op_definition
class IndexSpaceOp(IRDLOperation):
    """An array with a shape and no memory. Views of it can only be asked where they lie.

        %space = "kernel.index_space"(%n) : (i64) -> !kernel.array<?x3xf32, local>

    There is an operand for each `?`. The front end slices this in place of an array whose indices
    it maps itself, such as `a.reshape(-1, 3)`, and `kernel.placement` gives it those indices.
    """

    name = "kernel.index_space"

    lengths = var_operand_def(i64)
    result = result_def(ArrayType)
    traits = traits_def(Pure())

    def length(self, axis: int) -> Integer:
        shape = array_type(self.result).shape
        return self.lengths[shape[:axis].count(None)] if (n := shape[axis]) is None else n

    def verify_(self) -> None:
        if array_type(self.result).shape.count(None) != len(self.lengths):
            raise VerifyException("there must be an operand for each `?` of the shape")


def whole_array(array: SSAValue) -> SSAValue:
    """Return the array that a view looks into, or `array` itself if it is no view."""
    while isinstance(op := array.owner, ViewOp):
        array = op.source
    return array


def _result_type(source: SSAValue, entries: Sequence[Entry], field: str) -> ArrayType:
    type = array_type(source)
    try:
        part = records.find_field(type.dtype, field)
    except KeyError:
        raise VerifyException(f"{type.element} has no field `{field}`") from None
    if len(entries) != (rank := len(type.shape) + len(part.axes)):
        raise VerifyException(f"this view needs {rank} entries, one for each axis")
    shape = [None for entry in entries if not isinstance(entry, SSAValue)]
    return ArrayType.get(shape, part.dtype, type.space, type.read_only)


def _kind_and_parts(entry: Entry) -> tuple[str, Sequence[Integer | None]]:
    if isinstance(entry, SSAValue):
        return "index", [entry]
    return "slice" if isinstance(entry, Slice) else "span", entry


def _is_well_formed(entry: Sequence[Attribute]) -> bool:
    kind = entry[0].data if entry and isinstance(entry[0], StringAttr) else ""
    if kind not in _LITERALS or len(entry) != (2 if kind == "index" else 4):
        return False
    return all(isinstance(part, (UnitAttr, *_LITERALS[kind])) for part in entry[1:])


def _decode(entry: Sequence[Any], values: Iterator[SSAValue]) -> Entry:
    kind, *encoded = entry
    if kind.data == "index":
        return next(values)
    parts: list[Any] = [
        next(values) if x == UnitAttr() else None if x == NoneType() else x.data for x in encoded
    ]
    return Slice(*parts) if kind.data == "slice" else Span(*parts)


def _parse_part(parser: Parser) -> Integer | None:
    if (operand := parser.parse_optional_unresolved_operand()) is None:
        return parser.parse_optional_integer(allow_boolean=False)
    return defined_value(parser, operand)


def _parse_entry(parser: Parser) -> Entry:
    def required() -> Integer:
        return parser.expect(lambda: _parse_part(parser), "expected a value or an integer")

    if parser.parse_optional_keyword("span"):
        numbers = parser.parse_comma_separated_list(parser.Delimiter.PAREN, required)
        if len(numbers) != len(Span._fields):
            parser.raise_error("a span has a start, a step and a length")
        return Span(*numbers)
    parts = [_parse_part(parser)]
    while len(parts) < len(Slice._fields) and parser.parse_optional_punctuation(":"):
        parts.append(_parse_part(parser))
    if len(parts) > 1:
        return Slice(*parts)
    if not isinstance(parts[0], SSAValue):
        parser.raise_error("expected an index, which is a value, or a slice or a span")
    return parts[0]
