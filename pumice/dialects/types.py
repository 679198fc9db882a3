"""The types of the `kernel` dialect, and how NumPy's dtypes map to them.

Values are signless, as in `arith`: the operation says how to read the bits. An array's element
type keeps its sign, because a launch checks it.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import StrEnum, auto
from typing import Any

import numpy as np
from xdsl.dialects import builtin
from xdsl.dialects.builtin import ArrayAttr, IntAttr, IntegerType, Signedness, StringAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from pumice.language import dtypes, records
from pumice.language.dtypes import DType
from pumice.language.signature import MAX_RANK

_WIDTHS = (8, 16, 32, 64)
INTEGERS: dict[int, Attribute] = {bits: IntegerType(bits) for bits in (1, *_WIDTHS)}

ELEMENT_TYPES: dict[DType, Attribute] = {
    dtypes.BOOL: builtin.i1,
    **{np.dtype(f"int{bits}"): INTEGERS[bits] for bits in _WIDTHS},
    **{np.dtype(f"uint{bits}"): IntegerType(bits, Signedness.UNSIGNED) for bits in _WIDTHS},
    np.dtype(dtypes.float8_e4m3fn): builtin.f8E4M3FN,
    np.dtype(dtypes.float8_e5m2): builtin.f8E5M2,
    dtypes.FLOAT16: builtin.f16,
    np.dtype(dtypes.bfloat16): builtin.bf16,
    dtypes.FLOAT32: builtin.f32,
    dtypes.FLOAT64: builtin.f64,
}
DTYPES = {element: dtype for dtype, element in ELEMENT_TYPES.items()}
VALUE_TYPES = {
    dtype: INTEGERS[8 * dtype.itemsize] if dtypes.is_integer(dtype) else element
    for dtype, element in ELEMENT_TYPES.items()
}
SCALAR_TYPES = frozenset(VALUE_TYPES.values())
_NARROW_FLOATS = {
    type(element)
    for dtype, element in ELEMENT_TYPES.items()
    if dtypes.is_float(dtype) and dtype.itemsize < 4
}


def is_integer(type: Attribute) -> bool:
    """Return whether a type is an integer type, `i1` included."""
    return type.__class__ is IntegerType  # an `isinstance` that fails is slow on xDSL's classes


def bit_width(type: Any) -> int:
    return type.bitwidth


def is_narrow_float(type: Attribute) -> bool:
    return type.__class__ in _NARROW_FLOATS


@irdl_attr_definition
class RecordType(Data[DType], TypeAttribute):
    """An element with fields: `!kernel.record<24, flag: ui8 at 0, position: 3xf32 at 4>`.

    Its size and the offsets of its fields are in bytes.
    """

    name = "kernel.record"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> DType:
        layout: Any = {"names": [], "formats": [], "offsets": []}
        with parser.in_angle_brackets():
            layout["itemsize"] = parser.parse_integer()
            while parser.parse_optional_punctuation(","):
                layout["names"].append(parser.parse_identifier_or_str_literal())
                parser.parse_punctuation(":")
                shape, element = parser.parse_ranked_shape()
                layout["formats"].append((dtype_of(element), tuple(shape)))
                parser.parse_keyword("at")
                layout["offsets"].append(parser.parse_integer())
        try:
            return records.as_element(np.dtype(layout))
        except (TypeError, ValueError) as error:
            raise VerifyException(str(error)) from None

    def print_parameter(self, printer: Printer) -> None:
        with printer.in_angle_brackets():
            printer.print_int(self.data.itemsize)
            for name, (part, offset) in records.fields(self.data).items():
                printer.print_string(", ")
                printer.print_identifier_or_string_literal(name)
                shape = "".join(f"{n}x" for n in part.shape)
                printer.print_string(f": {shape}{element_type(part.base)} at {offset}")


def element_type(dtype: DType) -> Attribute:
    if dtype in dtypes.COMPLEX:
        return builtin.ComplexType(ELEMENT_TYPES[dtypes.COMPLEX[dtype]])  # pyright: ignore
    return RecordType(dtype) if dtype.names else ELEMENT_TYPES[dtype]


_NUMBER_DTYPES = DTYPES | {element_type(dtype): dtype for dtype in dtypes.COMPLEX}


def dtype_of(element: Attribute) -> DType:
    if type(element) is RecordType:
        return element.data
    if (dtype := _NUMBER_DTYPES.get(element)) is None:
        raise VerifyException(f"an array cannot hold {element}")
    return dtype


class Space(StrEnum):
    GLOBAL = auto()
    SHARED = auto()
    LOCAL = auto()
    CONSTANT = auto()


@irdl_attr_definition
class ArrayType(ParametrizedAttribute, TypeAttribute):
    """An array in a memory space: `!kernel.array<?x?xf32, global, readonly>`.

    A global array has any shape and strides, which the launch supplies. Its last lengths may be
    fixed, as in `?x3xf32`, and the launch must then have them. All other arrays are dense, in
    row-major order.
    """

    name = "kernel.array"

    extents: ArrayAttr[IntAttr]
    element: Attribute
    memory: StringAttr
    frozen: IntAttr

    @staticmethod
    def get(
        shape: Sequence[int | None], dtype: DType, space: Space, read_only: bool = False
    ) -> ArrayType:
        extents = ArrayAttr(IntAttr(builtin.DYNAMIC_INDEX if n is None else n) for n in shape)
        return ArrayType(
            extents, element_type(dtype), StringAttr(space.value), IntAttr(int(read_only))
        )

    @property
    def shape(self) -> tuple[int | None, ...]:
        return tuple(None if n.data == builtin.DYNAMIC_INDEX else n.data for n in self.extents)

    @property
    def dtype(self) -> DType:
        return dtype_of(self.element)

    @property
    def space(self) -> Space:
        return Space(self.memory.data)

    @property
    def read_only(self) -> bool:
        return bool(self.frozen.data)

    @property
    def size(self) -> int:
        """The number of elements, or 0 if only the launch knows it."""
        return math.prod(n or 0 for n in self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def padded_bytes(self) -> int:
        """The array's size rounded up to 16 bytes, since arrays are aligned for wide accesses."""
        return -(-self.nbytes // 16) * 16

    def verify(self) -> None:
        dtype_of(self.element)
        if self.memory.data not in tuple(Space):
            raise VerifyException(f"there is no memory space {self.memory}")
        if len(self.shape) > MAX_RANK:
            raise VerifyException(f"an array has at most {MAX_RANK} axes")
        if self.space == Space.GLOBAL and None in self.shape[self.shape.count(None) :]:
            raise VerifyException("only the last lengths of a global array can be fixed")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            shape, element = parser.parse_ranked_shape()
            parser.parse_punctuation(",")
            space = Space(parser.parse_keyword_in([space.value for space in Space]))
            read_only = parser.parse_optional_punctuation(",") and parser.parse_keyword("readonly")
        extents = ArrayAttr(map(IntAttr, shape))
        return extents, element, StringAttr(space.value), IntAttr(int(bool(read_only)))

    def print_parameters(self, printer: Printer) -> None:
        shape = "".join(f"{'?' if n is None else n}x" for n in self.shape)
        access = ", readonly" if self.read_only else ""
        printer.print_string(f"<{shape}{self.element}, {self.space.value}{access}>")


def array_type(value: SSAValue) -> ArrayType:
    if not isinstance(value.type, ArrayType):
        raise VerifyException(f"expected an array, not {value.type}")
    return value.type
