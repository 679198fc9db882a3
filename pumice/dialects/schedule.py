"""The `schedule` dialect: how a launch by size is mapped to threads.

A schedule is a set of attributes, on the kernel, its loops and its accesses. A front end may
write `term` and `arrive`. The other operations stand in the IR only while the scheduler runs.
"""

from __future__ import annotations

from dataclasses import asdict, dataclass, fields
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    I64,
    ArrayAttr,
    IntAttr,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    f32,
    i1,
    i64,
)
from xdsl.dialects.scf import ForOp
from xdsl.ir import Data, Dialect, Operation
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    VarConstraint,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import HasParent, MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.function import FuncOp, enclosing_kernel
from pumice.dialects.types import ArrayType, array_type
from pumice.language.dtypes import INT32

WANTED = "schedule.wanted"
"""On a kernel: its launch is large enough to be worth a schedule."""
AXES = "schedule.axes"
"""On a kernel: a `Split` for each axis of the launch."""
LANES = "schedule.lanes"
"""On a kernel: the axis along which neighbouring threads lie."""
OUTER = "schedule.outer"
"""On a kernel: the threads that share a loop lie in different warps, and not side by side."""
TRIPS = "schedule.trips"
"""On a loop: the `Split` of its trips."""
CHUNK = "schedule.chunk"
"""On a loop: for how many trips at a time its staged accesses are made."""
AHEAD = "schedule.ahead"
"""On a loop: its loads are issued one chunk before they are needed."""
CORES = "schedule.cores"
"""On a loop: the tensor cores make each chunk's trips."""
STAGED = "schedule.staged"
"""On an access: it goes through shared memory. The value says along what its elements are
neighbours in global memory: "chunk", "trips", or the number of an axis of the launch."""
EDGE = "schedule.edge"
"""On a branch that few work items take: a thread runs it for one of its items after another."""
FEW = "schedule.few"
"""On a loop: it makes too few trips to matter."""
FOR_BLOCK = "schedule.for_block"
"""On a store that a thread makes for its whole block, and not for each of its work items."""


@dataclass(frozen=True)
class Split:
    """How the work items along an axis, or the trips of a loop, are dealt out to threads.

    Each of `threads` threads takes `items` of them, in runs of `run` neighbours. With
    `Split(threads=2, items=4, run=2)`, one thread takes 0, 1, 4 and 5, and the other 2, 3, 6 and 7.
    """

    threads: int = 1
    items: int = 1
    run: int = 1

    def __post_init__(self) -> None:
        if min(self.threads, self.items, self.run) < 1 or self.items % self.run:
            raise ValueError("a split's numbers are positive, and its `run` divides its `items`")

    @property
    def extent(self) -> int:
        return self.threads * self.items

    @property
    def offsets(self) -> list[int]:
        """The first thread's items. Those of thread `t` are `t * run` further on."""
        return [n // self.run * self.run * self.threads + n % self.run for n in range(self.items)]


@irdl_attr_definition
class SplitAttr(Data[Split]):
    """A `Split`: `#schedule.split<threads 16, items 8, run 4>`. Each number is 1 if left out."""

    name = "schedule.split"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Split:
        def entry() -> tuple[str, int]:
            return parser.parse_keyword_in([x.name for x in fields(Split)]), parser.parse_integer()

        try:
            return Split(**dict(parser.parse_comma_separated_list(parser.Delimiter.ANGLE, entry)))
        except ValueError as error:
            parser.raise_error(str(error))

    def print_parameter(self, printer: Printer) -> None:
        said = (f"{name} {n}" for name, n in asdict(self.data).items() if n > 1)
        printer.print_string(f"<{', '.join(said)}>")


@dataclass(frozen=True)
class Schedule:
    """All of a kernel's schedule. See the attributes above for what each part means."""

    axes: tuple[Split, ...]
    lanes: int
    trips: tuple[tuple[ForOp, Split], ...] = ()
    chunks: tuple[tuple[ForOp, int], ...] = ()
    staged: tuple[tuple[Operation, str], ...] = ()
    ahead: tuple[ForOp, ...] = ()
    cores: tuple[ForOp, ...] = ()
    team_is_outer: bool = False

    @property
    def team(self) -> int:
        """How many threads share each work item."""
        return max((split.threads for _, split in self.trips), default=1)

    @property
    def order(self) -> list[int]:
        """The axes of the launch, from the one whose threads are nearest to each other."""
        return sorted(range(len(self.axes)), key=lambda axis: (axis != self.lanes, -axis))

    @property
    def block(self) -> list[int]:
        counts = [self.axes[axis].threads for axis in self.order]
        counts.insert(len(counts) if self.team_is_outer else 0, self.team)
        return [n for n in counts if n > 1]

    def write(self, function: Operation) -> None:
        """Put the schedule in the IR, as attributes."""
        function.attributes[AXES] = ArrayAttr(map(SplitAttr, self.axes))
        function.attributes[LANES] = IntegerAttr(self.lanes, i64)
        if self.team_is_outer:
            function.attributes[OUTER] = UnitAttr()
        for loop, split in self.trips:
            loop.attributes[TRIPS] = SplitAttr(split)
        for loop, length in self.chunks:
            loop.attributes[CHUNK] = IntegerAttr(length, i64)
        for access, along in self.staged:
            access.attributes[STAGED] = StringAttr(along)
        for loop in self.ahead:
            loop.attributes[AHEAD] = UnitAttr()
        for loop in self.cores:
            loop.attributes[CORES] = UnitAttr()

    @classmethod
    def read(cls, function: Operation) -> Self:
        """Return the schedule that a kernel's attributes state, or raise `ValueError`."""
        ops = [op for op in function.walk() if op.attributes]
        loops = [op for op in ops if isinstance(op, ForOp)]
        for op in ops:
            along = staging_of(op) or ""
            is_valid = {
                TRIPS: split_of(op) is not None and op in loops,
                CHUNK: chunk_of(op) is not None and op in loops,
                STAGED: along in ("chunk", "trips") or along.isdecimal(),
            }
            for key in (key for key in op.attributes if not is_valid.get(key, True)):
                raise ValueError(f"`{op.name}` cannot have `{key} = {op.attributes[key]}`")
        match function.attributes.get(AXES), function.attributes.get(LANES):
            case ArrayAttr() as listed, IntegerAttr() as lanes:
                axes = tuple(x.data for x in listed.data if isinstance(x, SplitAttr))
            case _:
                raise ValueError(f"a schedule needs `{AXES}` and `{LANES}` on the kernel")
        return cls(
            axes,
            lanes.value.data,
            tuple((loop, split) for loop in loops if (split := split_of(loop))),
            tuple((loop, length) for loop in loops if (length := chunk_of(loop))),
            tuple((op, along) for op in ops if (along := staging_of(op))),
            tuple(loop for loop in loops if AHEAD in loop.attributes),
            tuple(loop for loop in loops if CORES in loop.attributes),
            OUTER in function.attributes,
        )

    @staticmethod
    def erase(function: Operation) -> None:
        for op in function.walk():
            for key in (AXES, LANES, OUTER, TRIPS, CHUNK, AHEAD, CORES, STAGED):
                op.attributes.pop(key, None)


def split_of(loop: Operation) -> Split | None:
    return found.data if isinstance(found := loop.attributes.get(TRIPS), SplitAttr) else None


def chunk_of(loop: Operation) -> int | None:
    found = loop.attributes.get(CHUNK)
    return found.value.data if isinstance(found, IntegerAttr) else None


def staging_of(access: Operation) -> str | None:
    return found.data if isinstance(found := access.attributes.get(STAGED), StringAttr) else None


@irdl_op_definition
class ExitOp(IRDLOperation):
    """Ends the body of an `scf.for`. If `done`, later trips change nothing, so the loop may end.

    The loop means the same without it.
    """

    name = "schedule.exit"

    done = operand_def(i1)
    traits = traits_def(MemoryWriteEffect(), HasParent(ForOp))
    assembly_format = "$done attr-dict"

    def verify_(self) -> None:
        if self.parent and self.next_op is not self.parent.last_op:
            raise VerifyException("this must come last in its loop")


@irdl_op_definition
class TermOp(IRDLOperation):
    """Gives its operand, and marks it as what a trip adds to a variable of its loop.

        %term = schedule.term %x into %total : f32

    A loop with a term for each variable is a fold. What follows its terms must be an associative
    function of the variables and the terms alone, whose identity the variables start as. Its trips
    may then be combined in any grouping and, unless a term is `in_order`, in any order.
    """

    name = "schedule.term"
    T: ClassVar = VarConstraint("T", AnyAttr())

    value = operand_def(T)
    total = operand_def(T)
    in_order = opt_prop_def(UnitAttr)
    result = result_def(T)
    traits = traits_def(Pure())
    assembly_format = "$value `into` $total (`in_order` $in_order^)? attr-dict `:` type($result)"


@irdl_op_definition
class ArriveOp(IRDLOperation):
    """Whether this work item is the last to come here, of those that differ only along an axis.

        %last = schedule.arrive 1 with %counters : !kernel.array<?xi32, global>

    The last one sees all that the others have stored before. Every work item must come here once.
    `counters` has an `i32` for each such group of items. They are 0 before the launch, and after.
    """

    name = "schedule.arrive"

    counters = operand_def(ArrayType)
    axis = prop_def(IntegerAttr[I64])
    result = result_def(i1)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect(), HasParent(FuncOp))
    assembly_format = "$axis `with` $counters attr-dict `:` type($counters)"

    def verify_(self) -> None:
        _check_axis(self, self.axis.value.data)
        if (type := array_type(self.counters)).dtype != INT32 or len(type.shape) != 1:
            raise VerifyException("the counters must be a vector of i32")


def _check_axis(op: Operation, axis: int) -> None:
    if axis not in range(len(enclosing_kernel(op).domain)):
        raise VerifyException(f"the launch has no axis {axis}")


@irdl_op_definition
class ItemOp(IRDLOperation):
    """Each of a thread's work items along an axis: its id, and its place among the block's items.

    The block's items begin at the id `origin`, and the thread's at the place `first`. The first
    `repeated` of the block's items belong to the block before, and must have no effect here.
    """

    name = "schedule.item"

    origin = operand_def(i64)
    first = operand_def(i64)
    repeated = operand_def(i64)
    axis = prop_def(IntAttr)
    split = prop_def(SplitAttr)
    id = result_def(i64)
    place = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "$axis $split `at` $origin `+` $first `repeating` $repeated attr-dict"


@irdl_op_definition
class SpanOp(IRDLOperation):
    """The lowest and the highest id, along an axis, of the work items that run together."""

    name = "schedule.span"

    axis = prop_def(IntAttr)
    lowest = result_def(i64)
    highest = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "$axis attr-dict"

    def verify_(self) -> None:
        _check_axis(self, self.axis.data)


@irdl_op_definition
class RoundOp(IRDLOperation):
    """In a loop whose trips are split: the counter in the first of the trips that run together,
    and this trip's place among them."""

    name = "schedule.round"

    counter = operand_def(i64)
    origin = result_def(i64)
    place = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "$counter attr-dict"


@irdl_op_definition
class ProductOp(IRDLOperation):
    """A total, plus the products of a row and a column of two staged buffers, over a chunk.

    `depths` says along which axis of each buffer the chunk's `length` trips lie.
    """

    name = "schedule.product"

    total = operand_def(f32)
    rows = operand_def(ArrayType)
    columns = operand_def(ArrayType)
    row = operand_def(i64)
    column = operand_def(i64)
    depths = prop_def(ArrayAttr[IntAttr])
    length = prop_def(IntAttr)
    result = result_def(f32)
    traits = traits_def(MemoryReadEffect())
    assembly_format = (
        "$total `,` $rows `[` $row `]` `,` $columns `[` $column `]` `for` $length `along` $depths "
        "attr-dict `:` type($rows) `,` type($columns)"
    )


Scheduling = Dialect(
    "schedule", [TermOp, ArriveOp, ExitOp, SpanOp, ItemOp, RoundOp, ProductOp], [SplitAttr]
)
