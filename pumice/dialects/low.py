"""The `low` dialect: what every target's code is made of once indices have become offsets.

It is private, as the targets' own dialects are.
"""

from __future__ import annotations

from typing import ClassVar

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, UnitAttr, i1, i32, i64
from xdsl.ir import Dialect, SSAValue
from xdsl.irdl import (
    AnyAttr,
    AnyOf,
    IRDLOperation,
    VarConstraint,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_result_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import MemoryAllocEffect, MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.access import Access, AccessEffects
from pumice.dialects.calls import Call
from pumice.dialects.function import enclosing_kernel
from pumice.dialects.kernel import Allocation, Collective
from pumice.dialects.locations import location_of
from pumice.dialects.types import ArrayType, Space
from pumice.language.dtypes import KINDS, DType
from pumice.plan import formulas
from pumice.plan.artifact import DEVICE_WORDS, Message

# Attributes that carry the passes' decisions to the emitters.
POOL_BYTES = "low.pool_bytes"
MAX_BLOCKS = "low.max_blocks"
UNWRITTEN = "low.unwritten"
BROADCAST = "low.broadcast"
ROLLED = "low.rolled"
UNROLLED = "low.unrolled"
SHARED_BYTES = "low.shared_bytes"
STRICT = "low.strict"
RARE = "low.rare"
ESTIMATE = "low.estimate"
NATIVE = "low.native"
UNIFORM = "low.uniform"
WORK = "low.work"
OVER_LANES = "low.over_lanes"
CONTRACTED = "low.contracted"
UNALIGNED = "low.unaligned"

_MASK = AnyOf.get(i32, i64)
_DTYPES = {dtype.name: dtype for dtype in KINDS}


@irdl_op_definition
class LaunchValueOp(IRDLOperation):
    """A value that the host computes and passes: `low.launch_value "shape(a, 0)" : i32`."""

    name = "low.launch_value"

    text = prop_def(StringAttr)
    result = result_def()
    traits = traits_def(Pure())
    assembly_format = "$text attr-dict `:` type($result)"

    @property
    def formula(self) -> formulas.Formula:
        return formulas.parse(self.text.data)

    def verify_(self) -> None:
        enclosing_kernel(self).check_formula(self.text.data)


@irdl_op_definition
class AllocaOp(Allocation):
    """A local array with unspecified contents."""

    name = "low.alloca"
    SPACE: ClassVar = Space.LOCAL


@irdl_op_definition
class PooledOp(IRDLOperation):
    """A shared array at a byte offset in the memory that the launch supplies to each block."""

    name = "low.pooled"

    offset = prop_def(IntegerAttr.constr(i64))
    result = result_def(ArrayType)
    traits = traits_def(Pure())
    assembly_format = "$offset attr-dict `:` type($result)"


class FlatAccess(Access):
    """An unchecked access at an offset, in elements, from the array's address.

    An access to several values takes neighbouring elements, and is aligned to its whole size unless
    it is marked `low.unaligned`. With `element`, the array's bytes are taken as elements of that
    dtype.
    """

    source = operand_def(ArrayType)
    rest = var_operand_def()
    element = opt_prop_def(StringAttr)
    traits = traits_def(AccessEffects())

    @property
    def dtype(self) -> DType:
        return _DTYPES[self.element.data] if self.element else self.array_type.dtype

    @property
    def offset(self) -> SSAValue:
        return self.operands[1]

    @property
    def width(self) -> int:
        return len(self.results or self.values) if self.atomic_kind in ("", "add") else 1

    @property
    def index_count(self) -> int:
        return 1

    @property
    def checked_axes(self) -> list[int]:
        return []

    def verify_(self) -> None:
        Access.verify_(self)
        if len(self.operands) < 2 or self.offset.type not in (i32, i64):
            raise VerifyException("the offset must be an i32 or an i64")
        size = self.width * self.dtype.itemsize
        fits = size in (1, 2, 4, 8, 16) or UNALIGNED in self.attributes
        if not fits or (self.values and not self.writes):
            raise VerifyException(f"one access cannot take {self.width} elements")


@irdl_op_definition
class ReadOp(FlatAccess):
    """`%x, %y = low.read %a[%offset] : 2 x f64`"""

    name = "low.read"
    READS: ClassVar = True
    elements = var_result_def()


@irdl_op_definition
class WriteOp(FlatAccess):
    """`low.write %a[%offset], %x, %y`"""

    name = "low.write"
    WRITES: ClassVar = True


@irdl_op_definition
class UpdateOp(FlatAccess):
    """`%old = low.update add %a[%offset], %x : f32`

    An `add` with no result may take several values, and is then atomic for each element by itself.
    """

    name = "low.update"
    READS: ClassVar = True
    WRITES: ClassVar = True
    kind = prop_def(StringAttr)
    order = opt_prop_def(StringAttr)
    scope = opt_prop_def(StringAttr)
    result = opt_result_def()


@irdl_op_definition
class PollOp(IRDLOperation):
    """Give false once this kernel has faulted, perhaps after a delay. It then stays false."""

    name = "low.poll"

    result = result_def(i1)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = "attr-dict"


@irdl_op_definition
class BlockPollOp(Collective):
    """As `low.poll`, with one answer for the whole block."""

    name = "low.block_poll"

    result = result_def(i1)
    assembly_format = "attr-dict"


@irdl_op_definition
class ClusterPollOp(Collective):
    """As `low.poll`, with one answer for the whole cluster."""

    name = "low.cluster_poll"
    LEVEL: ClassVar = "cluster"

    result = result_def(i1)
    assembly_format = "attr-dict"


@irdl_op_definition
class ShuffleOp(Collective):
    """Give `value` as it is in `lane`, which must exist.

    `members` has a bit for each lane that exists, up to 32.
    """

    name = "low.shuffle"
    LEVEL: ClassVar = "warp"

    T: ClassVar = VarConstraint("T", AnyAttr())

    value = operand_def(T)
    lane = operand_def(i32)
    members = operand_def(i32)
    result = result_def(T)
    assembly_format = "$value `,` $lane `,` $members attr-dict `:` type($result)"


@irdl_op_definition
class BallotOp(Collective):
    """A bit for each of the `members` whose condition holds."""

    name = "low.ballot"
    LEVEL: ClassVar = "warp"

    M: ClassVar = VarConstraint("M", _MASK)

    condition = operand_def(i1)
    members = operand_def(M)
    result = result_def(M)
    assembly_format = "$condition `,` $members attr-dict `:` type($result)"


@irdl_op_definition
class WarpBarrierOp(Collective):
    """Wait for the `members` of the warp, which are as for `low.shuffle`."""

    name = "low.warp_barrier"
    LEVEL: ClassVar = "warp"

    members = operand_def(i32)
    assembly_format = "$members attr-dict"


@irdl_op_definition
class GridBarrierOp(Collective):
    """Wait for every thread of the grid, and give true. Give false if some block has finished.

    The blocks need not agree on the answer, so this is a collective of the block.
    """

    name = "low.grid_barrier"

    result = result_def(i1)
    assembly_format = "attr-dict"


@irdl_op_definition
class PureCallOp(Call):
    """A call of a function that always terminates, and has no side effects."""

    name = "low.pure_call"
    traits = traits_def(Pure())


@irdl_op_definition
class DeviceWordOp(IRDLOperation):
    """One of the words that end the arguments of a kernel with messages: see `Plan.slots`."""

    name = "low.device_word"

    word = prop_def(StringAttr)
    result = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "$word attr-dict"

    def verify_(self) -> None:
        if self.word.data not in DEVICE_WORDS:
            raise VerifyException(f"the words are {', '.join(DEVICE_WORDS)}")


@irdl_op_definition
class ArrayAtOp(IRDLOperation):
    """The global array that begins at an address. It overlaps none of the kernel's parameters."""

    name = "low.array_at"

    address = operand_def(i64)
    result = result_def(ArrayType)
    traits = traits_def(Pure())
    assembly_format = "$address attr-dict `:` type($result)"


@irdl_op_definition
class MessageOp(IRDLOperation):
    """The number by which the host knows a message: a constant that the launch plan assigns."""

    name = "low.message"

    template = prop_def(StringAttr)
    types = prop_def(ArrayAttr[StringAttr])
    prints = opt_prop_def(UnitAttr)
    result = result_def(i64)
    traits = traits_def(MemoryAllocEffect())  # so that two with different locations stay two
    assembly_format = "(`prints` $prints^)? $template `of` $types attr-dict"

    @property
    def message(self) -> Message:
        return Message(self.template.data, tuple(x.data for x in self.types), location_of(self))


POLLS = (PollOp, BlockPollOp, ClusterPollOp)
WARP_OPS = (ShuffleOp, BallotOp, WarpBarrierOp)

Low = Dialect(
    "low",
    [
        *(LaunchValueOp, AllocaOp, PooledOp, ReadOp, WriteOp, UpdateOp, *POLLS, *WARP_OPS),
        *(GridBarrierOp, PureCallOp, DeviceWordOp, ArrayAtOp, MessageOp),
    ],
)
