"""The `tile` dialect: small matrices that a whole block holds, and works on together."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IntAttr, StringAttr, i64
from xdsl.ir import Attribute, Block, Dialect, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_prop_def,
    opt_result_def,
    prop_def,
    region_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, MemoryReadEffect, MemoryWriteEffect
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.access import parse_defined
from pumice.dialects.types import SCALAR_TYPES, VALUE_TYPES, Space, array_type, is_narrow_float
from pumice.language.tiles import shape_problem

Shape = tuple[int, int]


@irdl_attr_definition
class TileType(ParametrizedAttribute, TypeAttribute):
    """A matrix whose rows and columns each number a power of two: `!tile.tile<128x64xbf16>`.

    The passes add a string that says where the numbers are. Its form is private.
    """

    name = "tile.tile"

    rows: IntAttr
    columns: IntAttr
    element: Attribute
    place: StringAttr

    @staticmethod
    def get(shape: Sequence[int], element: Attribute, place: object = "") -> TileType:
        return TileType(IntAttr(shape[0]), IntAttr(shape[1]), element, StringAttr(str(place)))

    @property
    def shape(self) -> Shape:
        return self.rows.data, self.columns.data

    @property
    def size(self) -> int:
        return self.rows.data * self.columns.data

    def verify(self) -> None:
        if problem := shape_problem(self.shape):
            raise VerifyException(problem)
        if self.element not in SCALAR_TYPES:
            raise VerifyException(f"a tile cannot hold {self.element}")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            shape, element = parser.parse_ranked_shape()
            place = parser.parse_optional_punctuation(",") and parser.parse_str_literal()
        if len(shape) != 2:
            parser.raise_error("a tile has two axes")
        return *map(IntAttr, shape), element, StringAttr(place or "")

    def print_parameters(self, printer: Printer) -> None:
        place = f", {self.place}" if self.place.data else ""
        printer.print_string(f"<{self.rows.data}x{self.columns.data}x{self.element}{place}>")


def is_tile(value: SSAValue) -> bool:
    return type(value.type) is TileType


def tile_type(value: SSAValue) -> TileType:
    if not isinstance(value.type, TileType):
        raise VerifyException(f"expected a tile, not {value.type}")
    return value.type


def require(holds: object, problem: str) -> None:
    if not holds:
        raise VerifyException(problem)


class TileOp(IRDLOperation):
    """Every operation on tiles is written alike: `%sums = tile.reduce(%x) {axis = 1} : TYPE {...}`.

    The whole block runs it, in a kernel that is launched by `tiles`.
    """

    values = var_operand_def()
    result = opt_result_def()

    @property
    def made(self) -> TileType:
        require(self.result, "it gives a tile")
        return tile_type(self.results[0])

    def number(self, key: str, default: int = 0) -> int:
        found = self.properties.get(key) or self.attributes.get(key)
        return found.data if isinstance(found, IntAttr) else default

    def print(self, printer: Printer) -> None:
        def print_setting(item: tuple[str, Attribute]) -> None:
            key, value = item
            printer.print_string(f"{key} = {value.data if isinstance(value, IntAttr) else value}")

        with printer.in_parens():
            printer.print_list(self.operands, printer.print_operand)
        if settings := self.properties | self.attributes:
            printer.print_string(" ")
            with printer.in_braces():
                printer.print_list(settings.items(), print_setting)
        if self.result:
            printer.print_string(f" : {self.result.type}")
        for region in self.regions:
            printer.print_string(" ")
            printer.print_region(region)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_setting() -> tuple[str, Attribute]:
            key, _ = parser.parse_identifier(), parser.parse_punctuation("=")
            number = parser.parse_optional_integer()
            return key, parser.parse_attribute() if number is None else IntAttr(number)

        kinds, definition = parser.Delimiter, cls.get_irdl_definition()
        operands = parser.parse_comma_separated_list(kinds.PAREN, lambda: parse_defined(parser))
        settings = parser.parse_optional_comma_separated_list(kinds.BRACES, parse_setting) or ()
        return cls.create(
            operands=operands,
            properties={key: x for key, x in settings if key in definition.properties},
            attributes={key: x for key, x in settings if key not in definition.properties},
            result_types=[parser.parse_type()] if parser.parse_optional_punctuation(":") else [],
            regions=[parser.parse_region() for _ in definition.regions],
        )


class Window(TileOp):
    """A load or store of a tile, on a global array, an i64 for each axis, and one more value.

    The tile begins at that index. Its columns run along the last axis, and its rows along the one
    before. It may reach past any edge.
    """

    WRITES: ClassVar[bool] = False

    @property
    def array(self) -> SSAValue:
        return self.operands[0]

    @property
    def indices(self) -> Sequence[SSAValue]:
        return self.operands[1:-1]

    def check_window(self, tile: TileType) -> None:
        array = array_type(self.array)
        require(array.space == Space.GLOBAL and array.shape, "it takes a global array with axes")
        require([x.type for x in self.indices] == [i64] * len(array.shape), "an axis lacks an i64")
        require(len(array.shape) > 1 or tile.shape[0] == 1, "one axis has room for only one row")
        require(VALUE_TYPES.get(array.dtype) == tile.element, f"the array holds {array.element}")


@irdl_op_definition
class LoadOp(Window):
    """`%x = tile.load(%a, %i, %j, %fill) : !tile.tile<64x32xf32>` has `fill` past the edges."""

    name = "tile.load"
    traits = traits_def(MemoryReadEffect())

    def verify_(self) -> None:
        require(len(self.operands) > 1, "it takes an array, its indices and a number")
        self.check_window(self.made)
        require(self.operands[-1].type == self.made.element, "the fill is of another type")


@irdl_op_definition
class StoreOp(Window):
    """`tile.store(%a, %i, %j, %x)` leaves out what lies past the edges."""

    name = "tile.store"
    WRITES: ClassVar = True
    traits = traits_def(MemoryWriteEffect())

    def verify_(self) -> None:
        require(len(self.operands) > 1 and not self.result, "it takes an array, indices and a tile")
        self.check_window(tile_type(self.operands[-1]))


@irdl_op_definition
class ArangeOp(TileOp):
    """One row of i64, which holds 0, 1, 2 and so on."""

    name = "tile.arange"

    def verify_(self) -> None:
        is_row = (self.made.shape[0], self.made.element) == (1, i64)
        require(is_row and not self.operands, "it takes nothing, and gives one row of i64")


@irdl_op_definition
class YieldOp(TileOp):
    """Ends the region of a `tile.map` or a `tile.reduce`, with one number."""

    name = "tile.yield"
    traits = traits_def(IsTerminator())


def _check_function(block: Block, takes: Sequence[Attribute], gives: Attribute) -> None:
    end = block.last_op
    require(block.arg_types == tuple(takes), "its region does not take the elements' types")
    require(isinstance(end, YieldOp) and end.operand_types == (gives,), f"it must yield {gives}")


@irdl_op_definition
class MapOp(TileOp):
    """A function of the elements of some tiles, or of none. An axis of length 1 is broadcast.

    The region may use numbers from outside. It writes nothing, and may run twice for an element.
    """

    name = "tile.map"
    body = region_def("single_block")

    def verify_(self) -> None:
        types = list(map(tile_type, self.operands))
        pairs = (x for type in types for x in zip(type.shape, self.made.shape, strict=True))
        require(all(own in (1, whole) for own, whole in pairs), "the shapes do not broadcast")
        _check_function(self.body.block, [x.element for x in types], self.made.element)


@irdl_op_definition
class ReduceOp(TileOp):
    """Combines along an axis, which keeps a length of 1. The region is a function of two elements,
    whose order and bracketing must not matter."""

    name = "tile.reduce"
    axis = prop_def(IntAttr)
    body = region_def("single_block")

    def verify_(self) -> None:
        require(len(self.operands) == 1 and self.axis.data in (0, 1), "it takes a tile and an axis")
        given = tile_type(self.operands[0])
        kept = tuple(1 if axis == self.axis.data else n for axis, n in enumerate(given.shape))
        require((self.made.shape, self.made.element) == (kept, given.element), f"it gives {kept}")
        _check_function(self.body.block, [given.element] * 2, given.element)


@irdl_op_definition
class TransposeOp(TileOp):
    """Rows become columns."""

    name = "tile.transpose"

    def verify_(self) -> None:
        turned = [(x.shape[::-1], x.element) for x in map(tile_type, self.operands)]
        require(turned == [(self.made.shape, self.made.element)], "it gives the transposed type")


@irdl_op_definition
class DotOp(TileOp):
    """The matrix product of two tiles, added to a third if there is one, in any order.

    Floats of under 32 bits give f32. All other types give their own. With `tf32 = 1`, a device may
    use only the first 11 bits of each f32.
    """

    name = "tile.dot"
    tf32 = opt_prop_def(IntAttr)

    def verify_(self) -> None:
        require(len(self.operands) in (2, 3), "it takes two tiles, and perhaps one to add to")
        a, b, *start = map(tile_type, self.operands)
        shape = a.shape[0], b.shape[1]
        require(a.shape[1] == b.shape[0], f"the shapes {a.shape} and {b.shape} do not match")
        is_wider = is_narrow_float(a.element) and str(self.made.element) == "f32"
        is_own = a.element == self.made.element and str(a.element) != "i1"
        require(not self.number("tf32") or str(a.element) == "f32", "`tf32` is for f32")
        require(a.element == b.element, "the tiles hold different types")
        require(is_wider if is_narrow_float(a.element) else is_own, "the result's type is wrong")
        require(self.made.shape == shape and set(start) <= {self.made}, f"it gives {shape}")


@irdl_op_definition
class ItemOp(TileOp):
    """The number in a tile of one element."""

    name = "tile.item"

    def verify_(self) -> None:
        given = [(x.size, x.element) for x in map(tile_type, self.operands)]
        require(
            given == [(1, *self.result_types)], "it takes a tile of one element, and gives that"
        )


Tile = Dialect(
    "tile",
    [LoadOp, StoreOp, ArangeOp, MapOp, ReduceOp, YieldOp, TransposeOp, DotOp, ItemOp],
    [TileType],
)
