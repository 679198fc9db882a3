"""The `lanes` dialect: how one CPU thread plays the threads of a block, as the lanes of vectors.

It is private. Its vectors are xDSL's `vector<32xf32>`, and a mask is a vector of `i1`.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import (
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    VectorType,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, Dialect, Operation, SSAValue
from xdsl.irdl import (
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import NoTerminator, Pure, RecursiveMemoryEffect
from xdsl.utils.exceptions import VerifyException

from pumice.dialects import low
from pumice.dialects.types import VALUE_TYPES, is_integer

_WITH_VECTOR_INSTRUCTIONS = (
    *(math.AbsFOp, math.CopySignOp, math.FloorOp, math.CeilOp, math.TruncOp, math.RoundEvenOp),
    *(math.SqrtOp, math.RsqrtOp, math.FmaOp, math.CtPopOp),
)
MAPPED: dict[str, type[Operation]] = {
    kind.name: kind for kind in (*arith.Arith.operations, *_WITH_VECTOR_INSTRUCTIONS)
}


@cache
def vector_of(element: Attribute, length: int) -> Attribute:
    return VectorType(element, [length])


def length_of(type: Any) -> int | None:
    """Return the number of lanes of a vector type, or `None` for a scalar type."""
    return type.shape.data[0].data if type.__class__ is VectorType else None


def element_of(type: Any) -> Attribute:
    return type.element_type if type.__class__ is VectorType else type


class Repeating(IRDLOperation):
    body = region_def("single_block")
    traits = traits_def(NoTerminator(), RecursiveMemoryEffect())
    assembly_format = "attr-dict-with-keyword $body"


@irdl_op_definition
class BlocksOp(Repeating):
    """Run the body for each block that this CPU thread takes. What stands outside runs once."""

    name = "lanes.blocks"


@irdl_op_definition
class ThreadsOp(Repeating):
    """Run the body for each thread of the block. What stands outside runs once for the block."""

    name = "lanes.threads"


@irdl_op_definition
class IndexOp(IRDLOperation):
    """Inside `lanes.threads`, the lane that will play this thread."""

    name = "lanes.index"

    result = result_def(i32)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"


@irdl_op_definition
class SpreadOp(IRDLOperation):
    """The vector of `first + step * lane`. With a step of 0 it may be of any type."""

    name = "lanes.spread"

    first = operand_def()
    step = prop_def(IntegerAttr.constr(i64))
    result = result_def(VectorType)
    traits = traits_def(Pure())
    assembly_format = "$first `:` type($first) `by` $step `to` type($result) attr-dict"

    def verify_(self) -> None:
        if element_of(self.result.type) != self.first.type:
            raise VerifyException("the lanes must be of the first one's type")
        if self.step.value.data and not is_integer(self.first.type):
            raise VerifyException("only integers can step")


@irdl_op_definition
class MapOp(IRDLOperation):
    """A scalar operation in each lane. An operand that is a scalar is the same in all of them.

    `%less = lanes.map "arith.cmpf" is "olt"(%x, %limit) : (vector<8xf32>, f32) -> vector<8xi1>`
    """

    name = "lanes.map"

    operation = prop_def(StringAttr)
    predicate = opt_prop_def(StringAttr)
    inputs = var_operand_def()
    result = result_def(VectorType)
    traits = traits_def(Pure())
    assembly_format = (
        "$operation (`is` $predicate^)? `(` $inputs `)` attr-dict "
        "`:` functional-type($inputs, $result)"
    )

    def verify_(self) -> None:
        if self.operation.data not in MAPPED:
            raise VerifyException(f"`{self.operation.data}` has no vector form")
        if {length_of(x.type) for x in self.inputs} - {None, length_of(self.result.type)}:
            raise VerifyException("its vectors differ in length")


@irdl_op_definition
class BitsOp(IRDLOperation):
    """A mask as a number, whose lowest bit is lane 0."""

    name = "lanes.bits"

    mask = operand_def(VectorType.constr(i1))
    result = result_def(i32)
    traits = traits_def(Pure())
    assembly_format = "$mask attr-dict `:` type($mask)"


@irdl_op_definition
class ShuffleOp(IRDLOperation):
    """Lanes picked from some vectors of one type, which are numbered as if laid end to end."""

    name = "lanes.shuffle"

    vectors = var_operand_def(VectorType)
    picks = prop_def(DenseArrayBase.constr(i32))
    result = result_def(VectorType)
    traits = traits_def(Pure())
    assembly_format = "$vectors `at` $picks attr-dict `:` functional-type($vectors, $result)"

    def verify_(self) -> None:
        picks, types = self.picks.get_values(), {x.type for x in self.vectors}
        if len(types) != 1 or self.result.type != vector_of(element_of(*types), len(picks)):
            raise VerifyException("it takes vectors of one type, and gives a lane for each pick")
        if not all(0 <= pick < len(self.vectors) * (length_of(*types) or 0) for pick in picks):
            raise VerifyException("it picks a lane that does not exist")


class VectorAccess(low.FlatAccess):
    """An access to neighbouring elements from an offset or, with a vector of offsets, to any.

    If it is `masked`, the mask follows the offset, and the other lanes touch no memory.
    """

    masked = opt_attr_def(UnitAttr)

    @property
    def index_count(self) -> int:
        return 1 + ("masked" in self.attributes)

    @property
    def mask(self) -> SSAValue | None:
        return self.operands[2] if "masked" in self.attributes else None

    @property
    def vector(self) -> SSAValue:
        data: Sequence[SSAValue] = (*self.results, *self.values)
        if len(data) != 1:
            raise VerifyException("it moves one vector")
        return data[0]

    def verify_(self) -> None:
        length, offsets = length_of(self.vector.type), self.offset.type
        if not length or element_of(self.vector.type) != VALUE_TYPES.get(self.dtype):
            raise VerifyException(f"this array holds {self.dtype}, not {self.vector.type}")
        if element_of(offsets) not in (i32, i64) or length_of(offsets) not in (None, length):
            raise VerifyException("the offset must be an i32 or an i64, or one for each lane")
        if self.mask and self.mask.type != vector_of(i1, length):
            raise VerifyException("the mask needs an i1 for each lane")


@irdl_op_definition
class ReadOp(VectorAccess):
    """`%x = lanes.read %a[%offset, %mask] {masked} : vector<32xf32>`"""

    name = "lanes.read"
    READS: ClassVar = True
    result = result_def(VectorType)


@irdl_op_definition
class WriteOp(VectorAccess):
    """`lanes.write %a[%offset], %x`"""

    name = "lanes.write"
    WRITES: ClassVar = True


VECTOR_OPS = (SpreadOp, MapOp, BitsOp, ShuffleOp, ReadOp, WriteOp)

Lanes = Dialect("lanes", [BlocksOp, ThreadsOp, IndexOp, *VECTOR_OPS])
