"""The operations of the `kernel` dialect through which threads work together."""

from typing import ClassVar, Literal, Self, TypeAlias

from xdsl.dialects.builtin import IntAttr, StringAttr, UnitAttr, i1, i64
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    RangeOf,
    RangeVarConstraint,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import IsTerminator, MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.access import SCOPES
from pumice.dialects.types import ArrayType, Space, array_type

Level: TypeAlias = Literal["warp", "block", "cluster", "grid"]
LEVELS: tuple[Level, ...] = ("warp", "block", "cluster", "grid")

MATCH_ANY = "kernel.match_any"
"""Marks the loop of shuffles that `pm.warp.match_any` is written as."""


class Collective(IRDLOperation):
    """An operation that all threads of a warp, a block, a cluster or a grid must reach together.

    xDSL has no notion of convergence. Reading and writing all memory keeps its passes from moving
    or merging these.
    """

    LEVEL: ClassVar[Level] = "block"
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())


@irdl_op_definition
class BarrierOp(Collective):
    """Wait for every thread of the block."""

    name = "kernel.barrier"
    assembly_format = "attr-dict"


@irdl_op_definition
class WarpBarrierOp(Collective):
    """Wait for every thread of the warp."""

    name = "kernel.warp_barrier"
    LEVEL: ClassVar = "warp"
    assembly_format = "attr-dict"


@irdl_op_definition
class GridBarrierOp(Collective):
    """Wait for every thread of the grid."""

    name = "kernel.grid_barrier"
    LEVEL: ClassVar = "grid"
    assembly_format = "attr-dict"


@irdl_op_definition
class FenceOp(IRDLOperation):
    """Order this thread's earlier accesses before its later ones, for all threads in a scope."""

    name = "kernel.fence"

    scope = prop_def(StringAttr)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = "$scope attr-dict"

    def verify_(self) -> None:
        if self.scope.data not in SCOPES:
            raise VerifyException(f"the scopes are {', '.join(SCOPES)}")


class Position(IRDLOperation):
    """A number that follows from the thread's place in the launch."""

    result = result_def(i64)
    traits = traits_def(Pure())


@irdl_op_definition
class NthIdOp(Position):
    """One id of this work item, in a launch of either form: `%j = kernel.nth_id 1 of 2`."""

    name = "kernel.nth_id"

    axis = prop_def(IntAttr)
    rank = prop_def(IntAttr)

    def verify_(self) -> None:
        if self.axis.data not in range(self.rank.data):
            raise VerifyException(f"there is no axis {self.axis.data} among {self.rank.data}")

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.axis.data} of {self.rank.data}")
        printer.print_op_attributes(self.attributes)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        axis, _, rank = parser.parse_integer(), parser.parse_keyword("of"), parser.parse_integer()
        return cls.create(
            result_types=[i64],
            properties={"axis": IntAttr(axis), "rank": IntAttr(rank)},
            attributes=parser.parse_optional_attr_dict(),
        )


@irdl_op_definition
class LaneOp(Position):
    """This thread's place in its warp."""

    name = "kernel.lane"
    assembly_format = "attr-dict"


@irdl_op_definition
class ShuffleOp(Collective):
    """The value that the thread at another lane has, or this thread's own if there is none."""

    name = "kernel.shuffle"
    LEVEL: ClassVar = "warp"

    T: ClassVar = VarConstraint("T", AnyAttr())

    value = operand_def(T)
    lane = operand_def(i64)
    result = result_def(T)
    assembly_format = "$value `,` $lane attr-dict `:` type($result)"


@irdl_op_definition
class BallotOp(Collective):
    """A bit for each lane of the warp, set where the condition holds."""

    name = "kernel.ballot"
    LEVEL: ClassVar = "warp"

    condition = operand_def(i1)
    result = result_def(i64)
    assembly_format = "$condition attr-dict"


@irdl_op_definition
class BroadcastOp(Collective):
    """The value that the first thread of the block has."""

    name = "kernel.broadcast"

    T: ClassVar = VarConstraint("T", AnyAttr())

    value = operand_def(T)
    result = result_def(T)
    assembly_format = "$value attr-dict `:` type($result)"


class Combining(Collective):
    """Combines the threads' values in order. The region is an associative function: it takes two
    lists of values, the earlier threads' first, and yields one."""

    T: ClassVar = RangeVarConstraint("T", RangeOf(AnyAttr()))

    values = var_operand_def(T)
    combined = var_result_def(T)
    body = region_def("single_block")
    assembly_format = "$values attr-dict-with-keyword `:` type($values) $body"


@irdl_op_definition
class WarpReduceOp(Combining):
    """Each thread gets the combination of all in its warp."""

    name = "kernel.warp_reduce"
    LEVEL: ClassVar = "warp"


@irdl_op_definition
class ReduceOp(Combining):
    """Each thread gets the combination of all in its block."""

    name = "kernel.reduce"


@irdl_op_definition
class ScanOp(Combining):
    """Each thread gets the combination of the threads up to itself, or, if `exclusive`, up to the
    one before. There the first thread gets its own values."""

    name = "kernel.scan"

    exclusive = opt_prop_def(UnitAttr)
    assembly_format = (
        "(`exclusive` $exclusive^)? $values attr-dict-with-keyword `:` type($values) $body"
    )


@irdl_op_definition
class YieldOp(IRDLOperation):
    """Ends the region of a reduction or a scan."""

    name = "kernel.yield"

    values = var_operand_def()
    traits = traits_def(IsTerminator(), Pure())
    assembly_format = "$values attr-dict `:` type($values)"


@irdl_op_definition
class ClusterSizeOp(Position):
    """The number of blocks in a cluster, which is 1 in a launch without clusters."""

    name = "kernel.cluster_size"
    assembly_format = "attr-dict"


@irdl_op_definition
class ClusterRankOp(Position):
    """This block's place in its cluster."""

    name = "kernel.cluster_rank"
    assembly_format = "attr-dict"


@irdl_op_definition
class ClusterBarrierOp(Collective):
    """Wait for every thread of the cluster."""

    name = "kernel.cluster_barrier"
    LEVEL: ClassVar = "cluster"
    assembly_format = "attr-dict"


@irdl_op_definition
class ClusterArrayOp(IRDLOperation):
    """A shared array, as the block at a rank of the cluster has it. The rank must exist."""

    name = "kernel.cluster_array"

    T: ClassVar = VarConstraint("T", base(ArrayType))

    array = operand_def(T)
    rank = operand_def(i64)
    result = result_def(T)
    traits = traits_def(Pure())
    assembly_format = "$array `,` $rank attr-dict `:` type($result)"

    def verify_(self) -> None:
        if array_type(self.array).space != Space.SHARED:
            raise VerifyException("only a shared array can be reached in another block")


OF_A_WARP = (LaneOp, ShuffleOp, BallotOp, WarpReduceOp, WarpBarrierOp)
"""The operations whose meaning depends on the size of a warp."""

BARRIERS = (WarpBarrierOp, BarrierOp, ClusterBarrierOp, GridBarrierOp)

COLLECTIVE_OPS = (
    *BARRIERS,
    *(FenceOp, NthIdOp, LaneOp, ShuffleOp, BallotOp, BroadcastOp),
    *(WarpReduceOp, ReduceOp, ScanOp, YieldOp),
    *(ClusterSizeOp, ClusterRankOp, ClusterArrayOp),
)
