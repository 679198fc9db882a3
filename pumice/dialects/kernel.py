"""The `kernel` dialect: what one work item does. Arithmetic and control flow are `arith`, `math`
and `scf`; the operations here add the launch, memory, and Python's own arithmetic.
"""

from __future__ import annotations

from collections.abc import Sequence
from string import Formatter
from typing import ClassVar, Self

from xdsl.dialects.builtin import (
    AnyFloatConstr,
    ArrayAttr,
    IntAttr,
    IntegerType,
    StringAttr,
    UnitAttr,
    i1,
    i32,
    i64,
)
from xdsl.ir import BlockArgument, Dialect, SSAValue
from xdsl.irdl import (
    AnyAttr,
    AnyOf,
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_result_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryAllocEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.access import Access, AccessEffects, AxisQuery, index_styles
from pumice.dialects.calls import CallOp, ReturnOp
from pumice.dialects.collectives import COLLECTIVE_OPS
from pumice.dialects.collectives import BarrierOp as BarrierOp
from pumice.dialects.collectives import Collective as Collective
from pumice.dialects.function import FuncOp
from pumice.dialects.locations import location_of
from pumice.dialects.types import ArrayType, RecordType, Space, array_type, is_integer
from pumice.dialects.views import IndexSpaceOp, PlacementOp, ViewOp
from pumice.language.functions import FUNCTIONS
from pumice.plan.artifact import FAULT_VALUES, IMAGINARY, MESSAGE_TYPES, Message
from pumice.plan.texts import CHOICE

INDEX = AnyOf.get(i64, i32)

INDEX_CHECK = "index"
"""Marks a `kernel.assert` that checks an index, which an `unchecked` kernel leaves out."""


class LaunchIndex(IRDLOperation):
    """A position or a size along one axis of the launch: `%x = kernel.thread_idx x : i64`."""

    axis = prop_def(IntAttr)
    result = result_def(INDEX)
    traits = traits_def(Pure())

    AXIS_NAMES: ClassVar[tuple[str, ...]] = ("x", "y", "z")

    def verify_(self) -> None:
        if self.axis.data < 0 or (self.AXIS_NAMES and self.axis.data >= len(self.AXIS_NAMES)):
            raise VerifyException(f"there is no axis {self.axis.data}")

    def print(self, printer: Printer) -> None:
        axis = self.AXIS_NAMES[self.axis.data] if self.AXIS_NAMES else self.axis.data
        printer.print_string(f" {axis}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(f" : {self.result.type}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = cls.AXIS_NAMES
        axis = names.index(parser.parse_keyword_in(names)) if names else parser.parse_integer()
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls.create(
            result_types=[parser.parse_type()],
            properties={"axis": IntAttr(axis)},
            attributes=attributes,
        )


@irdl_op_definition
class GlobalIdOp(LaunchIndex):
    """The index of this work item."""

    name = "kernel.global_id"
    AXIS_NAMES: ClassVar = ()


@irdl_op_definition
class GlobalSizeOp(LaunchIndex):
    """The number of work items."""

    name = "kernel.global_size"
    AXIS_NAMES: ClassVar = ()


@irdl_op_definition
class ThreadIdxOp(LaunchIndex):
    """The index of this thread in its block."""

    name = "kernel.thread_idx"


@irdl_op_definition
class BlockIdxOp(LaunchIndex):
    """The index of this block in the grid."""

    name = "kernel.block_idx"


@irdl_op_definition
class BlockDimOp(LaunchIndex):
    """The number of threads in a block."""

    name = "kernel.block_dim"


@irdl_op_definition
class GridDimOp(LaunchIndex):
    """The number of blocks in the grid."""

    name = "kernel.grid_dim"


class Allocation(IRDLOperation):
    """An operation that makes an array in the memory space `SPACE`."""

    result = result_def(ArrayType)
    traits = traits_def(MemoryAllocEffect())
    assembly_format = "attr-dict `:` type($result)"

    SPACE: ClassVar[Space]
    SIZED: ClassVar[bool] = True

    @property
    def array_type(self) -> ArrayType:
        return array_type(self.result)

    def verify_(self) -> None:
        if self.array_type.space != self.SPACE:
            raise VerifyException(f"`{self.name}` makes an array in {self.SPACE.value} memory")
        if self.SIZED and not self.array_type.size:
            raise VerifyException("each axis needs a fixed, positive extent")
        if not self.SIZED and self.array_type.shape != (None,):
            raise VerifyException("this array has one axis, whose extent is `?`")


@irdl_op_definition
class SharedOp(Allocation):
    """An array that a block shares. Each run of the operation gives the same one."""

    name = "kernel.shared"
    SPACE: ClassVar = Space.SHARED


@irdl_op_definition
class DynamicSharedOp(Allocation):
    """The shared memory that the launch asked for."""

    name = "kernel.dynamic_shared"
    SPACE: ClassVar = Space.SHARED
    SIZED: ClassVar = False


@irdl_op_definition
class LocalOp(Allocation):
    """An array of this work item's own, filled with zeros."""

    name = "kernel.local"
    SPACE: ClassVar = Space.LOCAL


@irdl_op_definition
class ConstantOp(Allocation):
    """An array with fixed contents: its bytes, little-endian, in hexadecimal."""

    name = "kernel.constant"
    SPACE: ClassVar = Space.CONSTANT

    hex = prop_def(StringAttr)
    assembly_format = "$hex attr-dict `:` type($result)"

    @property
    def contents(self) -> bytes:
        return bytes.fromhex(self.hex.data)

    def verify_(self) -> None:
        Allocation.verify_(self)
        digits = 2 * self.array_type.nbytes
        if len(self.hex.data) != digits or self.hex.data.strip("0123456789abcdefABCDEF"):
            raise VerifyException(f"this array needs {digits} hexadecimal digits")


@irdl_op_definition
class ExtentOp(AxisQuery):
    """The length of an array along an axis: `%n = kernel.extent %a, 0`."""

    name = "kernel.extent"

    array = operand_def(ArrayType)
    result = result_def(i64)
    traits = traits_def(Pure())

    def verify_(self) -> None:
        if self.axis.data not in range(len(array_type(self.array).shape)):
            raise VerifyException(f"this array has no axis {self.axis.data}")


@irdl_op_definition
class DisjointOp(IRDLOperation):
    """Whether two parameters are sure to share no memory: `%apart = kernel.disjoint %a, %b`."""

    name = "kernel.disjoint"

    first = operand_def(ArrayType)
    second = operand_def(ArrayType)
    result = result_def(i1)
    traits = traits_def(Pure())
    assembly_format = "$first `,` $second attr-dict `:` type($first) `,` type($second)"

    def verify_(self) -> None:
        if not all(isinstance(x, BlockArgument) for x in self.operands):
            raise VerifyException("both arrays must be parameters")


class IndexedAccess(Access):
    """An access with an `i64` index for each axis of the array, and then of its field.

    An index that is out of range is a fault: no memory is touched, and the result is 0. The axes
    listed under `safe` are not checked. The attribute `written`, with "from_end", "unsigned" or ""
    for each axis, lets the fault give an index as the user wrote it.
    """

    source = operand_def(ArrayType)
    rest = var_operand_def()
    safe = opt_prop_def(ArrayAttr[IntAttr])
    field = opt_prop_def(StringAttr)
    traits = traits_def(AccessEffects())

    @property
    def shape(self) -> tuple[int | None, ...]:
        return *self.array_type.shape, *(length for length, _ in self.part.axes)

    @property
    def index_styles(self) -> list[str]:
        return index_styles(self, self.index_count)

    def verify_(self) -> None:
        Access.verify_(self)
        if len(self.index_styles) != self.index_count:
            raise VerifyException("`written` needs an entry for each index")
        if any(index.type != i64 for index in self.indices):
            raise VerifyException("an index must be an i64")
        if any(axis not in range(self.index_count) for axis in self.safe_axes):
            raise VerifyException("`safe` lists an axis that has no index")


@irdl_op_definition
class LoadOp(IndexedAccess):
    """Read an element: `%v = kernel.load %a[%i, %j] : f32`."""

    name = "kernel.load"
    READS: ClassVar = True
    result = result_def()


@irdl_op_definition
class StoreOp(IndexedAccess):
    """Write an element: `kernel.store %a[%i, %j], %v`.

    With the attribute `update`, the value is computed from a load of the same element, as in
    `a[i, j] += x`. In a launch by size, no other work item's update then comes between the two.
    """

    name = "kernel.store"
    WRITES: ClassVar = True


@irdl_op_definition
class AtomicOp(IndexedAccess):
    """Update an element, and give its old value: `%old = kernel.atomic add %a[%i], %v : f32`."""

    name = "kernel.atomic"
    READS: ClassVar = True
    WRITES: ClassVar = True
    kind = prop_def(StringAttr)
    order = opt_prop_def(StringAttr)
    scope = opt_prop_def(StringAttr)
    result = opt_result_def()


class Reporting(IRDLOperation):
    """An operation that has the host format a text, like `str.format`, from `i64` words.

    Each `{}` in the text takes a word. `types` says what the words' bits are, such as
    "numpy.float32". Without it they are "int".
    """

    template = prop_def(StringAttr)
    types = opt_prop_def(ArrayAttr[StringAttr])
    traits = traits_def(MemoryWriteEffect())

    @property
    def words(self) -> Sequence[SSAValue]:
        return [operand for operand in self.operands if operand.type == i64]

    @property
    def message(self) -> Message:
        types = [type.data for type in self.types] if self.types else ["int"] * len(self.words)
        return Message(self.template.data, tuple(types), location_of(self))

    def verify_(self) -> None:
        message, count = self.message, len(self.words)
        numeric = {x for x in message.types if not x.startswith(CHOICE)}
        if len(message.types) != count or not numeric <= set(MESSAGE_TYPES):
            raise VerifyException(f"each value needs a type, one of {', '.join(MESSAGE_TYPES)}")
        try:
            fields = [field for _, field, _, _ in Formatter().parse(message.template)]
            if (
                fields.count("") != count - message.types.count(IMAGINARY)
                or any(fields)
                or count > FAULT_VALUES
            ):
                raise ValueError(f"each value needs a `{{}}`, and there are {FAULT_VALUES} at most")
            message.format([0] * count)
        except (ValueError, TypeError, IndexError, KeyError, AttributeError) as error:
            raise VerifyException(str(error)) from None


@irdl_op_definition
class AssertOp(Reporting):
    """Record a fault unless the condition holds, and go on."""

    name = "kernel.assert"

    condition = operand_def(i1)
    values = var_operand_def(i64)
    assembly_format = "$condition `,` $template (`(` $values^ `)`)? (`as` $types^)? attr-dict"


@irdl_op_definition
class PrintOp(Reporting):
    """Have the host print a text, once it next waits for the device."""

    name = "kernel.print"

    values = var_operand_def(i64)
    assembly_format = "$template (`(` $values^ `)`)? (`as` $types^)? attr-dict"


class Division(IRDLOperation):
    """Python's division, on integers or floats. An integer divisor of 0 gives 0."""

    T: ClassVar = VarConstraint("T", AnyAttr())

    lhs = operand_def(T)
    rhs = operand_def(T)
    unsigned = opt_prop_def(UnitAttr)
    result = result_def(T)
    traits = traits_def(Pure())
    assembly_format = "(`unsigned` $unsigned^)? $lhs `,` $rhs attr-dict `:` type($result)"

    def verify_(self) -> None:
        type = self.result.type
        if type == i1 or isinstance(type, ArrayType) or (self.unsigned and not is_integer(type)):
            raise VerifyException(f"`{self.name}` cannot take {type}")


@irdl_op_definition
class FloorDivOp(Division):
    """`lhs // rhs`."""

    name = "kernel.floordiv"


@irdl_op_definition
class ModOp(Division):
    """`lhs % rhs`."""

    name = "kernel.mod"


@irdl_op_definition
class PowerOp(IRDLOperation):
    """`base ** exponent` on integers. It wraps, and the exponent is unsigned."""

    name = "kernel.power"

    T: ClassVar = VarConstraint("T", base(IntegerType))

    lhs = operand_def(T)
    rhs = operand_def(T)
    result = result_def(T)
    traits = traits_def(Pure())
    assembly_format = "$lhs `,` $rhs attr-dict `:` type($result)"


@irdl_op_definition
class ToIntOp(IRDLOperation):
    """Truncate a float to an integer. It saturates, and NaN gives 0."""

    name = "kernel.to_int"

    input = operand_def(AnyFloatConstr)
    unsigned = opt_prop_def(UnitAttr)
    result = result_def(IntegerType)
    traits = traits_def(Pure())
    assembly_format = (
        "(`unsigned` $unsigned^)? $input attr-dict `:` type($input) `to` type($result)"
    )


@irdl_op_definition
class TripCountOp(IRDLOperation):
    """`len(range(start, stop, step))`, at most 2**63 - 1.

    For an empty range, or a step of 0, it is some number that is not positive.
    """

    name = "kernel.trip_count"

    start = operand_def(i64)
    stop = operand_def(i64)
    step = operand_def(i64)
    result = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "$start `,` $stop `,` $step attr-dict"


LIBM_ARITIES = {x.libm_name: x.arity for x in FUNCTIONS.values() if x.libm_name}


@irdl_op_definition
class LibmOp(IRDLOperation):
    """A function of C's maths library that the `math` dialect lacks."""

    name = "kernel.libm"

    T: ClassVar = VarConstraint("T", AnyFloatConstr)

    function = prop_def(StringAttr)
    arguments = var_operand_def(T)
    result = result_def(T)
    traits = traits_def(Pure())
    assembly_format = "$function `(` $arguments `)` attr-dict `:` type($result)"

    def verify_(self) -> None:
        if LIBM_ARITIES.get(self.function.data) != len(self.arguments):
            raise VerifyException(f"the functions and their arities are {LIBM_ARITIES}")


Kernel = Dialect(
    "kernel",
    [
        *(FuncOp, CallOp, ReturnOp),
        *(GlobalIdOp, GlobalSizeOp, ThreadIdxOp, BlockIdxOp, BlockDimOp, GridDimOp),
        *(SharedOp, DynamicSharedOp, LocalOp, ConstantOp, ExtentOp, DisjointOp),
        *(ViewOp, PlacementOp, IndexSpaceOp),
        *(LoadOp, StoreOp, AtomicOp, AssertOp, PrintOp),
        *COLLECTIVE_OPS,
        *(FloorDivOp, ModOp, PowerOp, ToIntOp, TripCountOp, LibmOp),
    ],
    [ArrayType, RecordType],
)
