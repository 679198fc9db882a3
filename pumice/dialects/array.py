"""The `array` dialect: operations on whole arrays, and the kernels that they are gathered into.

Slices and transposes exist only in the front end, which passes each view as a parameter.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, Self

from xdsl.dialects.builtin import (
    ArrayAttr,
    FloatAttr,
    IntegerAttr,
    ModuleOp,
    StringAttr,
    SymbolRefAttr,
    UnitAttr,
)
from xdsl.ir import Attribute, Block, Dialect, Operation, Region, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsolatedFromAbove, IsTerminator, NoTerminator, Pure, SymbolOpInterface
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.access import parse_defined
from pumice.dialects.array_types import (
    Along,
    AlongAttr,
    Axes,
    NumberType,
    OfType,
    elements,
    parse_axes,
    spell,
)
from pumice.language.dtypes import INT64


def _print_values(printer: Printer, values: Sequence[SSAValue]) -> None:
    with printer.in_parens():
        printer.print_list(values, printer.print_operand)


def _parse_values(parser: Parser) -> list[SSAValue]:
    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, lambda: parse_defined(parser))


def _parse_along(parser: Parser) -> dict[str, Attribute]:
    is_given = parser.parse_optional_keyword("along")
    return {"along": AlongAttr(AlongAttr.parse_inline(parser))} if is_given else {}


def is_memory(value: SSAValue) -> bool:
    return isinstance(value.type, OfType) and isinstance(value.owner, Block | EmptyOp)


@irdl_op_definition
class FuncOp(IRDLOperation):
    """A function of arrays, whose results are stored in some of its parameters.

        array.func @double(%x: !array.of<f32 [i]>, %out: !array.of<f32 [i]>) {
        }

    Its stores are simultaneous: every operation reads what the parameters held before any of them.
    Once they stand in `array.kernel`s, that holds of each kernel, and the kernels run in order.
    """

    name = "array.func"

    sym_name = prop_def(StringAttr)
    fastmath = opt_prop_def(UnitAttr)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove(), NoTerminator(), SymbolOpInterface())

    def verify_(self) -> None:
        for parameter in self.body.block.args:
            elements(parameter)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_symbol_name(self.sym_name)
        with printer.in_parens():
            printer.print_list(self.body.block.args, printer.print_block_argument)
        printer.print_string(" fastmath " if self.fastmath else " ")
        printer.print_region(self.body, print_entry_block_args=False, print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {"sym_name": parser.parse_symbol_name()}
        found = parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_argument)
        if parser.parse_optional_keyword("fastmath"):
            properties["fastmath"] = UnitAttr()
        return cls.create(properties=properties, regions=[_parse_block(parser, found)])


def _parse_block(parser: Parser, arguments: Sequence[Parser.Argument] = ()) -> Region:
    region = parser.parse_region(arguments)
    return region if region.blocks else Region(Block())


class Computing(IRDLOperation):
    """An operation that computes an array.

    Its region is a function of elements, written in the operations of a kernel. It has a scalar for
    each real number of an element: two for a complex number, and so on.
    """

    sources = var_operand_def()
    result = result_def(OfType)
    body = region_def("single_block")
    traits = traits_def(IsolatedFromAbove())

    def check_region(self, takes: Sequence[Attribute]) -> None:
        block, gives = self.body.block, elements(self.result).parts
        if [*block.arg_types] != [*takes]:
            raise VerifyException(f"its region must take ({', '.join(map(str, takes))})")
        if not isinstance(block.last_op, YieldOp) or [*block.last_op.operand_types] != gives:
            listed = ", ".join(map(str, gives))
            raise VerifyException(f"its region must end in `array.yield` of ({listed})")

    def check_axes(self, expected: set[str]) -> None:
        if set(elements(self.result).axes) != expected:
            raise VerifyException(f"its result has the axes {spell(sorted(expected))}")

    def print(self, printer: Printer) -> None:
        _print_values(printer, self.sources)
        if isinstance(along := self.properties.get("along"), AlongAttr):
            printer.print_string(f" along {along.inline}")
        if identity := self.properties.get("identity"):
            printer.print_string(f" from {identity}")
        printer.print_string(f" : {self.result.type} ")
        printer.print_region(self.body)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        sources, properties = _parse_values(parser), _parse_along(parser)
        if parser.parse_optional_keyword("from"):
            properties["identity"] = parser.parse_attribute()
        parser.parse_punctuation(":")
        types, body = [parser.parse_type()], parser.parse_region()
        return cls.create(
            operands=sources, result_types=types, properties=properties, regions=[body]
        )


@irdl_op_definition
class MapOp(Computing):
    """Apply the region to the operands' elements, along all their axes."""

    name = "array.map"

    def verify_(self) -> None:
        self.check_region([part for x in self.sources for part in elements(x).parts])
        self.check_axes({axis for x in self.sources for axis in elements(x).axes})


@irdl_op_definition
class ReduceOp(Computing):
    """Each row of its operand, combined by an associative function of two elements.

    `from [0 : i32]` gives the numbers of the function's identity, which makes it faster.
    """

    name = "array.reduce"

    along = prop_def(AlongAttr)
    identity = opt_prop_def(ArrayAttr[IntegerAttr | FloatAttr])

    @property
    def kept(self) -> Axes:
        return tuple(x for x in elements(self.result).axes if x != self.along.data.into)

    def verify_(self) -> None:
        along, dtype = self.along.data, elements(self.result).dtype
        if [elements(x).dtype for x in self.sources] != [dtype] or not along.axes:
            raise VerifyException("it takes one array of its result's type, and at least one axis")
        self.check_region(elements(self.result).parts * 2)
        if self.identity and [x.type for x in self.identity] != elements(self.result).parts:
            raise VerifyException("its identity must have the types of an element's numbers")
        own = set(elements(self.sources[0]).axes)
        if along.into in {*own, *along.axes}:
            raise VerifyException(f"the axis `{along.into}` must be a new one")
        self.check_axes(own - set(along.axes) | ({along.into} if along.into else set()))


@irdl_op_definition
class PlaceOp(IRDLOperation):
    """The place of each element in row-major order: `%k = array.place : !array.of<i64 [i, j]>`."""

    name = "array.place"

    result = result_def(OfType)
    assembly_format = "attr-dict `:` type($result)"

    def verify_(self) -> None:
        if elements(self.result).dtype != INT64:
            raise VerifyException("a place is an i64")


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends the region of a map or a reduction."""

    name = "array.yield"

    values = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())
    assembly_format = "$values attr-dict `:` type($values)"


@irdl_op_definition
class StoreOp(IRDLOperation):
    """Write an array, broadcast, into a parameter or a temporary: `array.store %y to %out`.

    `overlaps(...)` lists the other parameters that may share memory with that one. None of them may
    be stored to.
    """

    name = "array.store"

    value = operand_def()
    target = operand_def(OfType)
    overlaps = var_operand_def(OfType)

    def verify_(self) -> None:
        value, target = elements(self.value), elements(self.target)
        if not all(map(is_memory, self.operands[1:])):
            raise VerifyException("only a parameter or a temporary can be stored to, or overlap")
        if value.dtype != target.dtype or not set(value.axes) <= set(target.axes):
            raise VerifyException(f"{self.value.type} does not fit {self.target.type}")

    def print(self, printer: Printer) -> None:
        for word, operand in ((" ", self.value), (" to ", self.target)):
            printer.print_string(word)
            printer.print_operand(operand)
        if self.overlaps:
            printer.print_string(" overlaps")
            _print_values(printer, self.overlaps)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value, _, target = parse_defined(parser), parser.parse_keyword("to"), parse_defined(parser)
        overlaps = _parse_values(parser) if parser.parse_optional_keyword("overlaps") else []
        return cls.create(operands=[value, target, *overlaps])


@irdl_op_definition
class EmptyOp(IRDLOperation):
    """A dense temporary, through which one kernel passes values to another."""

    name = "array.empty"

    result = result_def(OfType)
    assembly_format = "attr-dict `:` type($result)"


class Spanning(IRDLOperation):
    """An operation that covers the `kept` axes, and the rows that any reductions are `along`."""

    kept = prop_def(ArrayAttr[StringAttr])
    along = opt_prop_def(AlongAttr)

    @property
    def kept_axes(self) -> Axes:
        return tuple(axis.data for axis in self.kept)

    @property
    def rows(self) -> Along | None:
        return self.along.data if self.along else None

    @staticmethod
    def span(kept: Axes, along: Along | None) -> dict[str, Any]:
        properties = {"kept": ArrayAttr(map(StringAttr, kept))}
        return properties | ({"along": AlongAttr(along)} if along else {})

    def print_span(self, printer: Printer) -> None:
        along = f" along {self.along.inline}" if self.along else ""
        printer.print_string(f" {spell(self.kept_axes)}{along}")

    @classmethod
    def parse_span(cls, parser: Parser) -> dict[str, Any]:
        return cls.span(parse_axes(parser), None) | _parse_along(parser)


@irdl_op_definition
class KernelOp(Spanning):
    """Maps, reductions and stores that one launch does. It reads only numbers and memory."""

    name = "array.kernel"

    body = region_def("single_block")
    traits = traits_def(NoTerminator())

    def verify_(self) -> None:
        kept, rows, ops = set(self.kept_axes), self.rows, list(self.body.block.ops)
        shapes = [kept] if not rows else [kept | {*rows.axes}, kept | {rows.into or ""} - {""}]
        for op in ops:
            if not isinstance(op, Computing | PlaceOp | StoreOp):
                raise VerifyException(f"`{op.name}` cannot stand in it")
            if any(
                isinstance(x.owner, Computing | PlaceOp) and x.owner not in ops for x in op.operands
            ):
                raise VerifyException("a value from outside must come through memory")
            if isinstance(op, ReduceOp) and (set(op.kept), op.along.data) != (kept, rows):
                raise VerifyException("its reductions must keep its axes, and be along its rows")
            if isinstance(op, StoreOp) and set(elements(op.target).axes) not in shapes:
                raise VerifyException("a store must write once for each item, or for each row")
            if not all(set(elements(x).axes) <= set.union(*shapes) for x in op.operands):
                raise VerifyException("an operand has an axis that it does not cover")

    def print(self, printer: Printer) -> None:
        self.print_span(printer)
        printer.print_string(" ")
        printer.print_region(self.body, print_empty_block=False)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.create(properties=cls.parse_span(parser), regions=[_parse_block(parser)])


@irdl_op_definition
class LaunchOp(Spanning):
    """Run a `kernel.func` by size, with a work item for each row, or for each piece of one.

    It is passed these operands, and then the length of each axis that none of them has. One that is
    `chained` also gets the counters that `schedule.arrive` needs.
    """

    name = "array.launch"

    callee = prop_def(SymbolRefAttr)
    is_chained = opt_prop_def(UnitAttr)
    arguments = var_operand_def()

    @property
    def launch_axes(self) -> Axes:
        """The axes of the launch. Neighbouring work items write neighbouring totals."""
        if not self.rows or not self.rows.into:
            return self.kept_axes
        kept, piece = self.kept_axes, self.rows.into
        return (*kept, piece) if self.rows.width else (piece, *kept)

    @property
    def loose_axes(self) -> Axes:
        """The axes of the rows that no operand has."""
        had = {axis for x in self.arguments for axis in elements(x).axes}
        return tuple(x for x in (self.rows.axes if self.rows else ()) if x not in had)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.callee}")
        _print_values(printer, self.arguments)
        self.print_span(printer)
        printer.print_string(" chained" if self.is_chained else "")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        callee, arguments = SymbolRefAttr(parser.parse_symbol_name()), _parse_values(parser)
        properties = {"callee": callee, **cls.parse_span(parser)}
        if parser.parse_optional_keyword("chained"):
            properties["is_chained"] = UnitAttr()
        return cls.create(operands=arguments, properties=properties)


Array = Dialect(
    "array",
    [FuncOp, MapOp, ReduceOp, PlaceOp, YieldOp, StoreOp, EmptyOp, KernelOp, LaunchOp],
    [OfType, NumberType, AlongAttr],
)


def inputs_of(op: Operation) -> Sequence[SSAValue]:
    """Return the operands whose elements an operation reads."""
    return op.operands[:1] if isinstance(op, StoreOp) else op.operands


def functions(module: ModuleOp) -> list[FuncOp]:
    return [op for op in module.ops if isinstance(op, FuncOp)]
