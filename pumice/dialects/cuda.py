"""The `cuda` dialect: what only PTX can say. All but `cuda.ptx` is private."""

from __future__ import annotations

import re

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, i32, i64
from xdsl.ir import Dialect
from xdsl.irdl import (
    AnyOf,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from pumice.dialects.access import Pointing
from pumice.dialects.types import SCALAR_TYPES, ArrayType, bit_width

RESIDENT = "cuda.resident"
"""On a kernel: how many of its blocks share the registers of a multiprocessor."""


def numbering_problem(text: str, count: int) -> str | None:
    last = max(map(int, re.findall(r"%(\d+)", text.replace("%%", ""))), default=-1)
    return f"the text has %{last}, but there are {count} values" if last >= count else None


@irdl_op_definition
class PtxOp(IRDLOperation):
    """Instructions of PTX, which may read and write any memory. In the text, `%0` is the first
    result, and the operands follow the results.

    The first `tied` results start as the last so many operands, which the text does not number.
    """

    name = "cuda.ptx"

    text = prop_def(StringAttr)
    tied = opt_prop_def(IntegerAttr.constr(i64))
    values = var_operand_def()
    given = var_result_def()
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = (
        "$text `(` $values `)` (`tied` $tied^)? attr-dict `:` functional-type($values, $given)"
    )

    @property
    def tied_count(self) -> int:
        return self.tied.value.data if self.tied else 0

    def verify_(self) -> None:
        types, tied = (*self.result_types, *self.operand_types), self.tied_count
        if not all(x in SCALAR_TYPES and bit_width(x) >= 16 for x in types):
            raise VerifyException("PTX's registers hold numbers of 16, 32 and 64 bits")
        if tied and self.result_types[:tied] != self.operand_types[-tied:]:
            raise VerifyException("the tied results and operands differ in type")
        if problem := numbering_problem(self.text.data, len(types) - tied):
            raise VerifyException(problem)


@irdl_op_definition
class AddressOp(Pointing):
    """The address of an array: an i32 for shared memory, or an i64 for one that is only read."""

    name = "cuda.address"

    array = operand_def(ArrayType)
    result = result_def(AnyOf.get(i32, i64))
    traits = traits_def(Pure())
    assembly_format = "$array attr-dict `:` type($array) `->` type($result)"


@irdl_op_definition
class TensorMapOp(Pointing):
    """The address of the description by which Hopper's copy engine reads boxes of a global array.

    `axes` are the array's, the contiguous one first. `box` has a length for each of them.
    """

    name = "cuda.tensor_map"

    array = operand_def(ArrayType)
    axes = prop_def(ArrayAttr[IntegerAttr])
    box = prop_def(ArrayAttr[IntegerAttr])
    result = result_def(i64)
    traits = traits_def(Pure())
    assembly_format = "$array `axes` $axes `box` $box attr-dict `:` type($array)"


Cuda = Dialect("cuda", [PtxOp, AddressOp, TensorMapOp])
