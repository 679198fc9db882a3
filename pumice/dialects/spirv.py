"""The `spirv` dialect: SPIR-V's instructions, inside `scf`'s structured control flow.

It is private. Types are still the kernel's: a narrow float stands for the integer of its bits.
"""

from __future__ import annotations

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, UnitAttr, i32, i64
from xdsl.ir import Attribute, Dialect, ParametrizedAttribute, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    opt_result_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import MemoryAllocEffect, MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.spirv_numbers import EXTENDED, OPCODES, WORDS
from pumice.dialects.types import ArrayType

# The parameters that a kernel reads and writes, once its accesses no longer name them.
READS, WRITES = "spirv.reads", "spirv.writes"

# Of a stage of drawing or tracing: its execution model, and its execution modes.
MODEL, MODES = "spirv.model", "spirv.modes"

GLOBAL = "PhysicalStorageBuffer"
BUILT_INS = ("WorkgroupId", "LocalInvocationIndex", "SubgroupId", "SubgroupLocalInvocationId")


@irdl_attr_definition
class PointerType(ParametrizedAttribute, TypeAttribute):
    """A pointer into a storage class, to a number or vector or, for a variable, to an array."""

    name = "spirv.pointer"

    element: Attribute
    storage: StringAttr


def pointer(element: Attribute, storage: str) -> PointerType:
    return PointerType(element, StringAttr(storage))


@irdl_attr_definition
class CompositeType(ParametrizedAttribute, TypeAttribute):
    """An "Array" or a "Matrix" of `count` parts of one type."""

    name = "spirv.composite"

    kind: StringAttr
    part: Attribute
    count: IntegerAttr


def composite(kind: str, part: Attribute, count: int) -> CompositeType:
    return CompositeType(StringAttr(kind), part, IntegerAttr(count, i32))


@irdl_attr_definition
class OpaqueType(ParametrizedAttribute, TypeAttribute):
    """A handle: a "scene", an image like "f32_image", or a sampled one like "f32_texture"."""

    name = "spirv.opaque"

    kind: StringAttr


def opaque(kind: str) -> OpaqueType:
    return OpaqueType(StringAttr(kind))


@irdl_op_definition
class InstructionOp(IRDLOperation):
    """An instruction of SPIR-V, or with `glsl` of GLSL.std.450. `literals` follow the operands.

    An `exact` instruction may not be fused or reordered with others.
    """

    name = "spirv.op"

    opcode = prop_def(StringAttr)
    glsl = opt_prop_def(UnitAttr)
    exact = opt_prop_def(UnitAttr)
    literals = opt_prop_def(StringAttr)
    values = var_operand_def()
    result = opt_result_def()
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = (
        "(`exact` $exact^)? (`glsl` $glsl^)? $opcode `(` $values `)` (`with` $literals^)? "
        "attr-dict `:` functional-type($values, $result)"
    )

    def verify_(self) -> None:
        if self.opcode.data not in (EXTENDED if self.glsl else OPCODES):
            raise VerifyException(f"there is no instruction {self.opcode}")
        words = self.literals.data.replace("|", " ").split() if self.literals else ()
        if not all(word in WORDS or word.isdecimal() for word in words):
            raise VerifyException(f"{self.literals} holds an unknown word")


@irdl_op_definition
class VariableOp(IRDLOperation):
    """An array variable, initialised with the bytes in `hex` if there are any.

    With no length, it is the launch's dynamic shared memory.
    """

    name = "spirv.variable"

    length = opt_prop_def(IntegerAttr.constr(i32))
    hex = opt_prop_def(StringAttr)
    result = result_def(PointerType)
    traits = traits_def(MemoryAllocEffect())
    assembly_format = "(`of` $length^)? (`=` $hex^)? attr-dict `:` type($result)"


@irdl_op_definition
class BuiltInOp(IRDLOperation):
    """An input of the shader, or one component of it."""

    name = "spirv.built_in"

    variable = prop_def(StringAttr)
    component = opt_prop_def(IntegerAttr.constr(i32))
    result = result_def(i32)
    traits = traits_def(Pure())
    assembly_format = "$variable (`at` $component^)? attr-dict"

    def verify_(self) -> None:
        if self.variable.data not in BUILT_INS:
            raise VerifyException(f"the built-ins are {', '.join(BUILT_INS)}")


@irdl_op_definition
class InterfaceOp(IRDLOperation):
    """A variable that a stage shares with the device or with other stages."""

    name = "spirv.interface"

    variable = prop_def(StringAttr)
    decorations = prop_def(ArrayAttr[StringAttr])
    result = result_def(PointerType)
    traits = traits_def(MemoryAllocEffect())
    assembly_format = "$variable $decorations attr-dict `:` type($result)"


@irdl_op_definition
class AddressOp(IRDLOperation):
    """The device address of a parameter, from the argument block."""

    name = "spirv.address"

    array = operand_def(ArrayType)
    result = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "$array attr-dict `:` type($array)"


@irdl_op_definition
class TableOp(IRDLOperation):
    """The device address of these bytes, which the driver uploads with the module."""

    name = "spirv.table"

    hex = prop_def(StringAttr)
    result = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "$hex attr-dict"


@irdl_op_definition
class SoftwareMaskOp(IRDLOperation):
    """A mask of all ones, or of 0 if whoever makes the pipeline knows the device to be a GPU."""

    name = "spirv.software_mask"

    result = result_def(i32)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"


Spirv = Dialect(
    "spirv",
    [
        InstructionOp,
        VariableOp,
        BuiltInOp,
        InterfaceOp,
        AddressOp,
        TableOp,
        SoftwareMaskOp,
    ],
    [PointerType, CompositeType, OpaqueType],
)
