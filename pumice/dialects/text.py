"""Prints the IR as text, and parses it back."""

from io import StringIO
from itertools import accumulate

from xdsl.context import Context
from xdsl.dialects import arith, builtin, math, scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp, UnknownLoc
from xdsl.ir import BlockArgument, Operation
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Span

from pumice.dialects import (
    array,
    cuda,
    graphics,
    kernel,
    lanes,
    low,
    schedule,
    spirv,
    staging,
    tile,
)
from pumice.dialects.locations import location_of, to_attribute
from pumice.language.errors import CompileError, Diagnostic, Location
from pumice.language.python.characters import explain_odd_character

DIALECTS = (
    builtin.Builtin,
    arith.Arith,
    math.Math,
    scf.Scf,
    array.Array,
    tile.Tile,
    staging.Staging,
    schedule.Scheduling,
    cuda.Cuda,
    graphics.Graphics,
    kernel.Kernel,
    low.Low,
    lanes.Lanes,
    spirv.Spirv,
)

VERSION = 1
"""The version of the text format, which a module states as `kernel.version`. The default is 1."""


def load_dialects(context: Context) -> None:
    for dialect in DIALECTS:
        context.register_dialect(dialect.name, lambda dialect=dialect: dialect)


def new_module(*ops: Operation) -> ModuleOp:
    return ModuleOp(ops, {"kernel.version": IntegerAttr(VERSION, builtin.i32)})


def print_module(module: ModuleOp, locations: bool = False) -> str:
    stream = StringIO()
    _Printer(stream, print_debuginfo=locations).print_op(module)
    return stream.getvalue() + "\n"


def located_lines(module: ModuleOp, locations: bool = False) -> list[tuple[str, Location | None]]:
    """Return the lines of `print_module`, each with the location of the operation it starts."""
    stream, starts = StringIO(), dict[int, Location | None]()

    class Locating(_Printer):
        def print_op(self, op: Operation) -> None:
            starts[stream.tell()] = location_of(op)
            super().print_op(op)

    Locating(stream, print_debuginfo=locations).print_op(module)
    lines = stream.getvalue().split("\n")
    offsets = accumulate((len(line) + 1 for line in lines), initial=0)
    pairs = zip(lines, offsets, strict=False)
    return [(line, starts.get(at + len(line) - len(line.lstrip()))) for line, at in pairs]


def parse_module(context: Context, text: str, file: str = "<ir>") -> ModuleOp:
    """Read IR text. An operation with no `loc(...)` gets its place in the text."""
    text = StringIO(text.removeprefix("\ufeff"), newline=None).read()
    parser = None
    try:
        parser = _LocatingParser(context, text, file)
        module = parser.parse_module() if text.strip() else ModuleOp([])
    except ParseError as error:
        # xDSL gives only the end of the sentence for stray text.
        message = f"expected an operation{error.msg}" if error.msg.startswith(" ") else error.msg
        place = _locate(error.span)
        if cause := explain_odd_character(text, place.line, place.column):
            message = f"this cannot be read{cause}"
        raise _malformed(message, place) from None
    except (DiagnosticException, ValueError, OverflowError, RecursionError) as error:
        # Attributes check themselves as they are made, and do not know where they stand.
        message = "this nests too deeply" if isinstance(error, RecursionError) else str(error)
        raise _malformed(message, parser and parser.here()) from None
    if len(module.body.blocks) != 1:
        raise _malformed("a module has one block", Location(file, 1))
    match module.attributes.get("kernel.version"):
        case None:
            return module
        case IntegerAttr() as version if version.value.data == VERSION:
            return module
        case version:
            message = f"this text is of version {version}, and this Pumice reads version {VERSION}"
            help = "upgrade Pumice"
            raise CompileError([Diagnostic("ir-version", message, Location(file, 1), help)])


def _malformed(message: str, location: Location | None) -> CompileError:
    return CompileError([Diagnostic("malformed-ir", message, location)])


def _locate(span: Span[str] | Span[bytes]) -> Location:
    place = span.get_location()
    return Location(place.file, place.line, place.col, span.text.partition("\n")[0])


class _Printer(Printer):
    def print_string_literal(self, string: str) -> None:
        """Print plain text at once. xDSL takes a character at a time, and locations are long."""
        if string.isascii() and string.isprintable() and '"' not in string and "\\" not in string:
            self.print_string(f'"{string}"')
        else:
            super().print_string_literal(string)

    def print_block_argument(self, arg: BlockArgument, print_type: bool = True) -> None:
        """Print a block argument without its location, which we never set."""
        self.print_ssa_value(arg)
        if print_type:
            self.print_string(f": {arg.type}")

    def print_operation_type(self, op: Operation) -> None:
        if isinstance(op, scf.WhileOp):  # xDSL would print its location here, and not read it back
            self.print_function_type(op.operand_types, op.result_types)
        else:
            super().print_operation_type(op)


class _LocatingParser(Parser):
    _line = 1
    _counted = 0

    def here(self) -> Location:
        # `Span.get_location` counts lines from the top each time, which is quadratic.
        span = self._current_token.span
        content = span.input.content
        self._line += content.count("\n", self._counted, span.start)
        self._counted = span.start
        return Location(
            span.input.name, self._line, span.start - content.rfind("\n", 0, span.start)
        )

    def parse_optional_str_literal(self) -> str | None:
        # xDSL prints text that is not ASCII as escaped UTF-8, and would read that back as bytes.
        encoded = self.parse_optional_bytes_literal()
        return super().parse_optional_str_literal() if encoded is None else encoded.decode()

    def parse_operation(self) -> Operation:
        location = self.here()
        start = self._current_token.span
        try:
            op = super().parse_operation()
        except ParseError as error:
            # xDSL has moved on to the next token by the time that it finds a name unknown.
            if "is not registered" in error.msg and not hasattr(error, "placed"):
                error.span, error.placed = start, True  # pyright: ignore[reportAttributeAccessIssue]
            raise
        if isinstance(op.location, UnknownLoc) and not isinstance(op, ModuleOp):
            op.location = to_attribute(location)
        return op
