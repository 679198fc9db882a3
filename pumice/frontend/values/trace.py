"""The kernel that is being written: where its next operation goes, and for which line of Python."""

from __future__ import annotations

import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from types import FrameType
from typing import Any, NamedTuple, Protocol

from xdsl.dialects.builtin import UNKNOWN_LOC, IntAttr, LocationAttr, StringAttr, UnitAttr
from xdsl.ir import Block, SSAValue

from pumice.dialects import kernel
from pumice.dialects.collectives import OF_A_WARP
from pumice.dialects.function import FuncOp
from pumice.dialects.locations import to_attribute
from pumice.dialects.writer import Op, Writer
from pumice.frontend.values.write_backs import WriteBacks
from pumice.language.captures import Captures
from pumice.language.dtypes import DType
from pumice.language.errors import CompileError, Diagnostic, Location
from pumice.language.names import Constant
from pumice.language.signature import WARP_SIZE, Dim3, Options

MAX_NESTING = 64
MAX_OPERATIONS = 200_000

_EFFECTS = (kernel.StoreOp, kernel.AtomicOp, kernel.PrintOp)


class Dispatch(NamedTuple):
    """The functions of higher layers that values call. Each takes the trace first.

    `x + y` may give a value of any kind, so no class of value can implement it without importing
    all the others. Whoever makes a trace passes these functions in.
    """

    apply: Callable[..., Any]
    """Applies the operation of some name, such as "add", to operands of any kind."""
    item: Callable[..., Any]
    """Reads a part of an aggregate, as `v[k]` does."""
    update_vector: Callable[..., Any]
    """Takes a vector and the result of `+=` on it, and returns the vector's new value."""
    call_builtin: Callable[..., Any]
    """Calls a function that kernels know, such as `np.sin`."""
    inline: Callable[..., Any]
    """Inlines a Python function, given a sequence of arguments and a dict of keywords."""


class Cursor(Protocol):
    """A place in the source that moves, and works out its location only when it is asked."""

    @property
    def location(self) -> Location: ...


class Trace(Writer):
    """A writer that holds one kernel's options, and what the front end notes while writing it."""

    def __init__(
        self,
        name: str,
        options: Options,
        dispatch: Dispatch,
        block_shape: Dim3 | None = None,
        warp_size: int = WARP_SIZE,
    ) -> None:
        self.function = FuncOp.empty(name)
        super().__init__(self.function.body.block, UNKNOWN_LOC)
        self.dispatch = dispatch
        self.float_type = options.float
        self.block_shape, self.warp_size = block_shape, warp_size
        self.rank: int | None = None
        """The number of axes, if the launch is known to be by size."""
        self.source: Location | Cursor | None = None
        """The Python being translated. With `None`, the place is the builder's caller."""
        self.constants: dict[Constant, SSAValue] = {}
        self.constant_names: dict[Constant, str] = {}
        self.element_types: dict[SSAValue, DType] = {}
        """The dtype of each array. The IR's type does not say which struct has its methods."""
        self.effects = 0
        """How many stores, atomics, prints and `assert` statements have been written."""
        self.choices = 0
        """How often a constant has chosen what to write, as that of an `if` does."""
        self.open_loop: object = None
        """A token for the builder's innermost open loop."""
        self.updates: list[tuple[Location, list[SSAValue]]] = []
        """Where the builder's user wrote `v += x` on a vector, and what must then be used."""
        self.stored_changes: set[Location] = set()
        """The changes to copies from arrays whose results have been stored. See `copies`."""
        self.write_backs = WriteBacks()
        self.invoke: Callable[..., Any] = lambda function, *args: function(*args)
        """Calls a function of the user's, as the builder or the translator would."""
        self.captures = Captures()
        """What has been read from Python, which must stay the same for this code to be right."""
        self.stage = options.stage
        self.on_return: Callable[[Any], None] | None = None
        """Writes what a `return` does in a graphics stage."""
        self.emitted: SSAValue | None = None
        """A local array that counts a geometry stage's vertices."""
        self.operations = 0
        self.callees: dict[str, FuncOp] = {}
        """The functions of numbers that have been written, by name."""
        self.deepest = 0
        """The most that `nesting` has been."""
        self._outer_blocks: list[Block] = []
        self.function.fastmath = UnitAttr() if options.fastmath else None
        self.function.unchecked = None if options.checked else UnitAttr()
        self.function.lineinfo = UnitAttr() if options.lineinfo else None
        self.function.lanes = IntAttr(options.lanes) if options.lanes else None

    @property
    def here(self) -> Location:
        """The location in the user's source of what is being written."""
        if self.source is None:
            return _caller_of_pumice()
        return self.source if isinstance(self.source, Location) else self.source.location

    @property
    def nesting(self) -> int:
        """How many branches and loops are around the place being written."""
        return len(self._outer_blocks)

    @property
    def open_blocks(self) -> list[Block]:
        """The block being written, and those around it."""
        return [*self._outer_blocks, self.block]

    def can_use(self, value: SSAValue) -> bool:
        """Return whether a value is defined on every path to the place being written."""
        owner = value.owner
        return (owner if isinstance(owner, Block) else owner.parent) in self.open_blocks

    def locate(self) -> LocationAttr:
        return to_attribute(self.here)

    def error(
        self, code: str, message: str, help: str | None = None, blames_argument: bool = False
    ) -> CompileError:
        return CompileError([Diagnostic(code, message, self.here, help, (), blames_argument)])

    def count_operations(self, count: int = 1, help: str | None = None) -> None:
        """Count operations or statements towards the limit on a kernel's size.

        A statement on constants counts too, since it takes time although it writes nothing.
        """
        self.operations += count
        self.check_size(self.operations, help)

    def check_size(self, operations: int, help: str | None = None) -> None:
        if operations > MAX_OPERATIONS:
            message = f"the kernel grows past {MAX_OPERATIONS} operations and statements"
            help = help or "loop over a `range`, in place of unrolling or of repeating calls"
            raise self.error("too-large", message, help)

    def place(self, op: Op) -> Op:
        self.count_operations()
        self.effects += isinstance(op, _EFFECTS)
        if isinstance(op, OF_A_WARP):
            self.function.warp_size = self.warp_size
        return super().place(op)

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        """Inside `with t.inside(block):`, operations go at the end of that nested block."""
        if self.nesting >= MAX_NESTING:
            message = f"branches and loops nest past {MAX_NESTING} levels here"
            help = "each `elif` counts, as does each conditional `return` or `break` further up"
            raise self.error("too-deep", message, help)
        self._outer_blocks.append(self.block)
        self.block, self.deepest = block, max(self.deepest, self.nesting)
        try:
            yield
        finally:
            self.block = self._outer_blocks.pop()

    def check_index(self, holds: SSAValue, template: str, *words: SSAValue) -> None:
        """Write an assertion about an index, which `checked=False` leaves out."""
        check = self.insert(kernel.AssertOp, [holds, *words], template=StringAttr(template))
        check.attributes[kernel.INDEX_CHECK] = UnitAttr()

    def at_top(self) -> Writer:
        """Return a writer at the start of the kernel, whose values every later place can use."""
        return Writer.at_start(self.function.body.block, self.locate())

    def discard(self, *blocks: Block) -> None:
        """Throw away blocks that were written, and will not be inserted."""
        for block in blocks:
            block.drop_all_references()


def span(
    file: str, line: int, text: str, start: int, end: int | None, caller: Location | None
) -> Location:
    """Return the location of the bytes `start` to `end` of a line, as Python counts columns.

    An `end` of `None` is the end of the line.
    """
    encoded = text.rstrip().encode()
    before, inside = (
        part.decode(errors="ignore") for part in (encoded[:start], encoded[start:end])
    )
    return Location(file, line, len(before) + 1, inside, caller)


def caller_frame() -> FrameType:
    """Return the innermost Python frame that is not Pumice's own."""
    frame: FrameType = sys._getframe()  # noqa: SLF001 (documented, despite its name)
    while frame.f_back and frame.f_globals.get("__name__", "").split(".")[0] in (
        "pumice",
        "contextlib",
    ):
        frame = frame.f_back
    return frame


def _caller_of_pumice() -> Location:
    frame = caller_frame()
    file = frame.f_code.co_filename
    line, last, start, end = next(islice(frame.f_code.co_positions(), frame.f_lasti // 2, None))
    line = line or frame.f_lineno
    return span(
        file, line, linecache.getline(file, line), start or 0, end if last == line else None, None
    )
