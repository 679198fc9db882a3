"""The types and the attribute of the `array` dialect."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from xdsl.ir import Attribute, Data, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.types import VALUE_TYPES, dtype_of, element_type
from pumice.language import records
from pumice.language.dtypes import DType
from pumice.language.signature import MAX_RANK

Axes = tuple[str, ...]


def parse_axes(parser: AttrParser) -> Axes:
    axes = parser.parse_comma_separated_list(parser.Delimiter.SQUARE, parser.parse_identifier)
    if len(set(axes)) < len(axes) or len(axes) > MAX_RANK:
        parser.raise_error(f"these must be up to {MAX_RANK} different axes")
    return tuple(axes)


def spell(axes: Sequence[str]) -> str:
    return f"[{', '.join(axes)}]"


class Elements(NamedTuple):
    dtype: DType
    axes: Axes

    @property
    def parts(self) -> list[Attribute]:
        """The types of the scalars that stand for one element in a region."""
        return [VALUE_TYPES[part] for _, part, _ in records.leaves(self.dtype)]


@irdl_attr_definition
class OfType(Data[Elements], TypeAttribute):
    """Elements along named axes: `!array.of<f32 [i, j]>`.

    Axes of one name have one length, which the call supplies. Arrays meet by these names, so one
    that lacks an axis is broadcast along it. A parameter may be any view.
    """

    name = "array.of"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Elements:
        with parser.in_angle_brackets():
            return Elements(dtype_of(parser.parse_type()), parse_axes(parser))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{element_type(self.data.dtype)} {spell(self.data.axes)}>")


@irdl_attr_definition
class NumberType(Data[Elements], TypeAttribute):
    """One element that is passed by value: `!array.number<f32>`."""

    name = "array.number"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Elements:
        with parser.in_angle_brackets():
            return Elements(dtype_of(parser.parse_type()), ())

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{element_type(self.data.dtype)}>")


def of(dtype: DType, axes: Sequence[str]) -> OfType:
    return OfType(Elements(dtype, tuple(axes)))


def elements(value: SSAValue) -> Elements:
    if not isinstance(value.type, OfType | NumberType):
        raise VerifyException(f"expected an array or a number, not {value.type}")
    return value.type.data


@dataclass(frozen=True)
class Along:
    axes: Axes
    most: int
    count: int = 1
    width: int = 1
    in_order: bool = False
    into: str | None = None
    piece: int = 0


@irdl_attr_definition
class AlongAttr(Data[Along]):
    """The rows of a reduction: `along [j] most 4096 count 256 width 8`.

    The rows run along these axes, in row-major order. With `in_order`, their items do not commute.
    With `into k by 256`, each 256 items have a total of their own, along the new axis `k`.

    The figures are rounded, so that new lengths seldom need new code. No row has more items than
    `most`, and there are at least `count` rows. A row's last axis has at least `width` items. That
    is 0 instead where neighbours in memory belong to different rows.
    """

    name = "array.along"

    @classmethod
    def parse_inline(cls, parser: AttrParser) -> Along:
        def figure(word: str, least: int = 1) -> int:
            parser.parse_keyword(word)
            if (number := parser.parse_integer(allow_boolean=False)) < least:
                parser.raise_error(f"`{word}` is at least {least}")
            return number

        along = Along(parse_axes(parser), figure("most"), figure("count"), figure("width", 0))
        along = replace(along, in_order=parser.parse_optional_keyword("in_order") is not None)
        if parser.parse_optional_keyword("into") is None:
            return along
        return replace(along, into=parser.parse_identifier(), piece=figure("by"))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Along:
        with parser.in_angle_brackets():
            return cls.parse_inline(parser)

    @property
    def inline(self) -> str:
        along = self.data
        text = f"{spell(along.axes)} most {along.most} count {along.count} width {along.width}"
        if along.in_order:
            text += " in_order"
        if along.into:
            text += f" into {along.into} by {along.piece}"
        return text

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.inline}>")
