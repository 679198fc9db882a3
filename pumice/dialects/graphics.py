"""The `graphics` dialect: what a stage of drawing or of tracing does that a kernel cannot.

It is private. Stages hand each other words of 32 bits, into which the front end packs records.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from xdsl.dialects.builtin import (
    ArrayAttr,
    DenseArrayBase,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    f32,
    i1,
    i32,
)
from xdsl.ir import Attribute, Dialect, Operation
from xdsl.irdl import (
    AnyOf,
    IRDLOperation,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
    var_result_def,
)
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

# Attributes of a `kernel.func`.
STAGE = "graphics.stage"
"""The kind of the stage, such as "fragment"."""
SETTINGS = "graphics.settings"
"""The stage's tessellation domain and spacing, or the kind of strips that it emits."""
VERTICES, MAX_VERTICES = "graphics.vertices", "graphics.max_vertices"
"""How many vertices the stage is handed at once, and how many it may emit."""
INPUTS, OUTPUTS = "graphics.inputs", "graphics.outputs"
"""The type of each group of four words. Floats are interpolated, and integers are not."""
PAYLOAD, ATTRIBUTES = "graphics.payload", "graphics.attributes"
"""The number of words in a ray's payload, and in a hit's attributes."""
GIVES = "graphics.gives"
"""The record that the stage hands on."""

WORD = AnyOf.get(i32, f32)
RAY_NUMBERS = 9
"""A ray is its mask, and then as floats its origin, `near`, its direction and `far`."""


def stage_of(function: Operation) -> str | None:
    kind = function.attributes.get(STAGE)
    return kind.data if isinstance(kind, StringAttr) else None


def listed(function: Operation, key: str) -> tuple[Any, ...]:
    items: Any = function.attributes.get(key)
    return items.data if isinstance(items, ArrayAttr) else ()


class Port(NamedTuple):
    type: Attribute | None
    """The type of the port's numbers, or `None` if it takes either kind of word."""
    shape: tuple[int | None, ...] = ()
    """The port's shape, in which `None` is a length that the stage decides."""


PORTS = {
    **dict.fromkeys(("vertex_id", "instance_id", "primitive_id", "shape_id"), Port(i32)),
    **dict.fromkeys(("point_size", "depth", "hit_distance"), Port(f32)),
    "front_facing": Port(i1),
    **dict.fromkeys(("point_coord", "inner"), Port(f32, (2,))),
    **dict.fromkeys(("tess_coord", "ray_origin", "ray_direction"), Port(f32, (3,))),
    **dict.fromkeys(("object_origin", "object_direction"), Port(f32, (3,))),
    **dict.fromkeys(("position", "frag_coord", "outer"), Port(f32, (4,))),
    **dict.fromkeys(("object_to_world", "world_to_object"), Port(f32, (4, 3))),
    **dict.fromkeys(("input", "output"), Port(None, (None,))),
    **dict.fromkeys(("payload", "attributes"), Port(i32, (None,))),
    "vertex_input": Port(i32, (None, None)),
    "barycentrics": Port(f32, (2,)),
    "launch_id": Port(i32, (3,)),
    "hit_kind": Port(i32),
}
OF_A_PRIMITIVE = ("primitive_id", "front_facing")
"""The ports, besides flat inputs, on which neighbouring fragments agree."""


class PortOp(IRDLOperation):
    port = prop_def(StringAttr)
    at = opt_prop_def(DenseArrayBase.constr(i32))

    @property
    def indices(self) -> tuple[int, ...]:
        return tuple(self.at.get_values()) if self.at else ()

    @property
    def type(self) -> Attribute:
        return (*self.operand_types, *self.result_types)[0]

    def verify_(self) -> None:
        if (port := PORTS.get(self.port.data)) is None:
            raise VerifyException(f"the ports are {', '.join(PORTS)}")
        if self.type not in ((port.type,) if port.type else (i32, f32)):
            raise VerifyException(f"{self.port} does not carry {self.type}")
        pairs = zip(self.indices, port.shape, strict=False)
        if len(self.indices) != len(port.shape) or any(not 0 <= x < (n or x + 1) for x, n in pairs):
            raise VerifyException(f"{self.port} has no element {list(self.indices)}")


@irdl_op_definition
class ReadOp(PortOp):
    """One number that the stage is given: `%y = graphics.read "frag_coord" [1] : f32`."""

    name = "graphics.read"

    result = result_def()
    traits = traits_def(Pure())
    assembly_format = "$port ($at^)? attr-dict `:` type($result)"


@irdl_op_definition
class WriteOp(PortOp):
    """One number that the stage gives."""

    name = "graphics.write"

    value = operand_def()
    traits = traits_def(MemoryWriteEffect())
    assembly_format = "$port ($at^)? `,` $value attr-dict `:` type($value)"


class Action(IRDLOperation):
    traits = traits_def(MemoryWriteEffect())
    assembly_format = "attr-dict"


@irdl_op_definition
class EmitOp(Action):
    """Add a vertex with what has been written, which is then forgotten."""

    name = "graphics.emit"


@irdl_op_definition
class EndPrimitiveOp(Action):
    name = "graphics.end_primitive"


@irdl_op_definition
class DiscardOp(Action):
    """Give up this fragment, or this hit."""

    name = "graphics.discard"


@irdl_op_definition
class IsHelperOp(IRDLOperation):
    """Whether this fragment runs only for its neighbours' derivatives."""

    name = "graphics.is_helper"

    result = result_def(i1)
    traits = traits_def(MemoryReadEffect())
    assembly_format = "attr-dict"


@irdl_op_definition
class DerivativeOp(IRDLOperation):
    """The derivative of a value along a row of pixels, or `down` a column."""

    name = "graphics.derivative"

    value = operand_def(f32)
    down = opt_prop_def(UnitAttr)
    result = result_def(f32)
    traits = traits_def(Pure())
    assembly_format = "(`down` $down^)? $value attr-dict"


class Bound(IRDLOperation):
    """An operation that uses the texture or the scene bound to a slot."""

    slot = prop_def(IntegerAttr.constr(i32))


@irdl_op_definition
class SampleOp(Bound):
    """Sample a texture's four channels. With no `level`, the coordinates' derivatives choose it."""

    name = "graphics.sample"

    u = operand_def(f32)
    v = operand_def(f32)
    level = opt_operand_def(f32)
    channels = var_result_def(WORD)
    traits = traits_def(Pure())
    assembly_format = "$slot `(` $u `,` $v `)` (`at` $level^)? attr-dict `:` type($channels)"

    def verify_(self) -> None:
        if len(self.channels) != 4 or len(set(self.result_types)) != 1:
            raise VerifyException("a sample is four numbers of one type")


@irdl_op_definition
class ImageShapeOp(Bound):
    """The height and width of a texture whose channels are of the type `texel`."""

    name = "graphics.image_shape"

    texel = prop_def(WORD)
    height = result_def(i32)
    width = result_def(i32)
    traits = traits_def(Pure())
    assembly_format = "$slot `of` $texel attr-dict"


@irdl_op_definition
class TraceOp(Bound):
    """Trace a ray. It takes the ray and its payload's words, and gives the words that come back."""

    name = "graphics.trace"

    miss = prop_def(IntegerAttr.constr(i32))
    flags = prop_def(ArrayAttr[StringAttr])
    values = var_operand_def(WORD)
    payload = var_result_def(i32)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = (
        "$slot `miss` $miss $flags `(` $values `)` attr-dict `:` functional-type($values, $payload)"
    )

    def verify_(self) -> None:
        if self.operand_types != (i32, *[f32] * (RAY_NUMBERS - 1), *self.result_types):
            raise VerifyException("a trace takes a mask, eight floats, and the words that it gives")


@irdl_op_definition
class ReportHitOp(IRDLOperation):
    """Offer a hit, with the words of its attributes."""

    name = "graphics.report_hit"

    distance = operand_def(f32)
    words = var_operand_def(i32)
    accepted = result_def(i1)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())
    assembly_format = "$distance (`(` $words^ `)`)? attr-dict"


def needs_neighbours(op: Operation) -> bool:
    return isinstance(op, DerivativeOp) or (isinstance(op, SampleOp) and op.level is None)


Graphics = Dialect(
    "graphics",
    [
        *(ReadOp, WriteOp, EmitOp, EndPrimitiveOp, DiscardOp, IsHelperOp, DerivativeOp),
        *(SampleOp, ImageShapeOp, TraceOp, ReportHitOp),
    ],
)
