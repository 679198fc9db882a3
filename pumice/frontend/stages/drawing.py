"""What the stages of drawing are handed, what their `return` does, and the names that they use."""

from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, UnitAttr, f32, i1, i32
from xdsl.ir import Attribute

from pumice.dialects import graphics, kernel
from pumice.dialects.types import ArrayType, Space
from pumice.dialects.writer import Writer
from pumice.frontend.stages import ports
from pumice.frontend.stages.ports import require_stage
from pumice.frontend.values.compound.aggregates import (
    Record,
    Vector,
    conform,
    numbers,
    with_numbers,
)
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import cast, type_of
from pumice.frontend.values.scalars.value import Value, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import graphics as names
from pumice.language import stages
from pumice.language.dtypes import FLOAT32, FLOAT64, INT32, DType
from pumice.language.signature import BOOLEAN, INT, Scalar
from pumice.language.stages import DOMAINS, Stage, Texel

_HITS: tuple[stages.Kind, ...] = ("intersection", "any-hit", "closest-hit")
_BUILT_IN_WORDS = 8
"""The position, the size of a point and the primitive's number, in whole groups of four."""


def begin(t: Trace, stage: Stage) -> Traced:
    attributes, takes = t.function.attributes, stage.takes
    if settings := [x for x in (stage.domain, stage.spacing, stage.emits) if x]:
        attributes[graphics.SETTINGS] = ArrayAttr(map(StringAttr, settings))
    counts = {graphics.VERTICES: stage.vertices, graphics.MAX_VERTICES: stage.max_vertices}
    attributes |= {key: IntegerAttr(count, i32) for key, count in counts.items() if count}
    t.on_return = partial(_RETURNS[stage.kind], t, stage)
    if stage.kind == "fragment":
        attributes[graphics.OUTPUTS] = ArrayAttr(
            f32 if x.dtype == FLOAT32 else i32 for x in stage.colors
        )
    if takes is None:
        return None
    smooth = ports.smooth_parts(t, takes, stage.flat) if stage.kind == "fragment" else []
    first_word = _declare(t, graphics.INPUTS, takes, smooth)
    if stage.vertices:
        return tuple(ports.read_record(t, takes, "vertex_input", n) for n in range(stage.vertices))
    interpolated = [ports.read(t, "input", n) for n in range(sum(smooth))]
    flat = range(first_word, first_word + ports.word_count(takes) - sum(smooth))
    words = [ports.read(t, "input", n, type=i32) for n in flat]
    return ports.unpack(t, takes, words, interpolated, smooth)


def _declare(t: Trace, key: str, dtype: DType, smooth: Sequence[bool]) -> int:
    """Declare a stage's inputs or outputs, and return the place of the first flat word.

    The interpolated numbers come first.
    """
    floats, words = (-(-n // 4) for n in (sum(smooth), ports.word_count(dtype) - sum(smooth)))
    t.function.attributes[key] = ArrayAttr[Attribute]([*[f32] * floats, *[i32] * words])
    return 4 * floats


def _hand_on(t: Trace, record: Record, what: str, limit: int, smooth: Sequence[bool] = ()) -> None:
    ports.declare_output(t, record, what)
    ports.check_size(t, record.dtype, limit, what)
    interpolated, words = ports.pack(t, record, smooth)
    ports.write_all(t, "output", interpolated)
    ports.write_all(t, "output", words, _declare(t, graphics.OUTPUTS, record.dtype, smooth))


def _field(t: Trace, record: Record, name: str, what: str) -> Traced:
    if record.index_of(name) is None:
        raise t.error("interface", f"{what} needs a field `{name}`")
    return getattr(record, name)


def _vertex(t: Trace, stage: Stage, given: Traced) -> None:
    if isinstance(given, Vector):
        given = conform(t, (tuple(ports.items(t, given, "a position", 4)),), ports.POSITION_ALONE)
    record, smooth = ports.as_record(t, given, "a vertex"), []
    if stage.rasterizes:
        smooth = ports.smooth_parts(t, record.dtype, stage.flat)
        position = _field(t, record, "position", "a vertex that is drawn")
        ports.write_all(t, "position", ports.floats(t, position, "`position`", 4))
    if stage.rasterizes == "points":
        (size,) = ports.floats(t, getattr(record, "point_size", 1), "`point_size`", 1)
        # Vulkan needs more than 0, and devices differ below 1.
        ports.write(t, "point_size", t.apply(arith.MaxnumfOp, size, 1.0))
    _hand_on(t, record, "a vertex", stages.MAX_VERTEX_WORDS, smooth)


def _patch(t: Trace, stage: Stage, given: Traced) -> None:
    record, domain = ports.as_record(t, given, "a patch"), DOMAINS[stage.domain]
    for name, count in (("outer", domain.outer), ("inner", domain.inner)):
        if count:
            levels = _field(t, record, name, "a patch")
            levels = (levels,) * count if is_numeric(levels) else levels
            what = f'`{name}` of the domain "{stage.domain}"'
            ports.write_all(t, name, ports.floats(t, levels, what, count))
    _hand_on(t, record, "a patch", stages.MAX_PATCH_WORDS)


def _nothing(t: Trace, stage: Stage, given: Traced) -> None:
    if given is not None:
        help = "call `graphics.emit(vertex)` for each vertex"
        raise t.error("interface", "a geometry stage returns nothing", help)


def _channels(t: Trace, given: Traced, texel: Texel) -> list[Any]:
    """Return a colour's four channels. Alpha may be left out, or given only for blending."""
    (count,) = texel.shape or (1,)
    found = ports.items(t, given, "this colour", *sorted({min(count, 3), 4}))
    return [*found, 0, 0][:3] + (found[3:] or [1])


def _colors(t: Trace, stage: Stage, given: Traced) -> None:
    if given is None and isinstance(t.block.last_op, graphics.DiscardOp):
        return
    is_several = isinstance(given, tuple) and (
        len(stage.colors) > 1 or all(isinstance(x, Vector | tuple) for x in given)
    )
    colors: Any = given if is_several else () if given is None else (given,)
    if len(colors) != len(stage.colors):
        message = f"the framebuffer takes {len(stage.colors)} colours, and this gives {len(colors)}"
        raise t.error("interface", message, "return one for each, as a tuple if there are several")
    for number, (color, texel) in enumerate(zip(colors, stage.colors, strict=True)):
        channels = [cast(t, x, texel.dtype) for x in _channels(t, color, texel)]
        ports.write_all(t, "output", channels, 4 * number)


_RETURNS = {
    "vertex": _vertex,
    "control": _patch,
    "evaluation": _vertex,
    "geometry": _nothing,
    "fragment": _colors,
}


def _vertex_id(t: Trace) -> Value:
    """Implement `vertex_id`. A draw that is not indexed is a launch over instances and vertices."""
    if require_stage(t, "vertex_id", "vertex").is_indexed:
        return ports.read_index(t, "vertex_id")
    return Value(t, t.index(kernel.GlobalIdOp, 1), INT)


def _instance_id(t: Trace) -> Value:
    if require_stage(t, "instance_id", "vertex", *_HITS).kind == "vertex":
        return Value(t, t.index(kernel.GlobalIdOp, 0), INT)
    return ports.read_index(t, "instance_id")


def _primitive_id(t: Trace) -> Value:
    require_stage(t, "primitive_id", *stages.DRAWING[1:], *_HITS)
    return ports.read_index(t, "primitive_id")


def _tess_coord(t: Trace) -> Vector:
    domain = DOMAINS[require_stage(t, "tess_coord", "evaluation").domain]
    return ports.read_vector(t, "tess_coord", domain.coordinates)


def _of_a_fragment(name: str, length: int) -> Callable[[Trace], Vector]:
    def handler(t: Trace) -> Vector:
        require_stage(t, name, "fragment")
        return ports.read_vector(t, name, length)

    return handler


def _front_facing(t: Trace) -> Value:
    stage = require_stage(t, "front_facing", "fragment", "any-hit", "closest-hit")
    if stage.on_boxes:
        raise t.error("wrong-stage", "a box has no front", "report that in the hit's attributes")
    if stage.kind == "fragment":
        return Value(t, ports.read(t, "front_facing", type=i1), BOOLEAN)
    front = 0xFE
    return Value(t, t.compare("eq", ports.read(t, "hit_kind", type=i32), front), BOOLEAN)


def _emit(t: Trace, vertex: Traced) -> None:
    stage = require_stage(t, "emit", "geometry")
    _vertex(t, stage, vertex)
    ports.write(t, "primitive_id", ports.read(t, "primitive_id", type=i32))
    words = 4 * len(graphics.listed(t.function, graphics.OUTPUTS)) + _BUILT_IN_WORDS
    if words * stage.max_vertices > stages.MAX_EMITTED_WORDS:
        message = f"`max_vertices` is {stage.max_vertices}, and there is room for only "
        raise t.error("too-large", f"{message}{stages.MAX_EMITTED_WORDS // words} such vertices")
    if t.emitted is None:
        type = ArrayType.get([1], INT32, Space.LOCAL)
        t.emitted = t.at_top().insert(kernel.LocalOp, (), [type]).result
    counter = t.emitted
    has_room = t.compare("slt", count := t.load(counter, 0), stage.max_vertices)
    t.assert_(has_room, f"this emits more than `max_vertices`, which is {stage.max_vertices}")

    def add(w: Writer) -> None:
        w.store(counter, [0], w.add(count, 1))
        w.insert(graphics.EmitOp)

    t.branch(has_room, add)


def _action(name: str, kind: stages.Kind, op: type[graphics.Action]) -> Callable[[Trace], None]:
    def handler(t: Trace) -> None:
        require_stage(t, name, kind)
        t.effects += 1
        t.insert(op)

    return handler


def _derivative(name: str) -> Callable[[Trace, Any], Any]:
    def of_number(t: Trace, x: Traced) -> Value:
        if type_of(t, x) == Scalar(FLOAT64):
            raise t.error("type", "a float64 has no derivative", "cast it to `pm.float32`")
        down = UnitAttr() if name == "dy" else None
        return ports.as_float(t, t.apply(graphics.DerivativeOp, cast(t, x, FLOAT32), down=down))

    def handler(t: Trace, value: Traced) -> Traced:
        require_stage(t, name, "fragment")
        if isinstance(value, Vector):
            return with_numbers(value, (of_number(t, x) for x in numbers(value)))
        return of_number(t, value)

    return handler


def _set_depth(t: Trace, depth: Traced) -> None:
    require_stage(t, "set_depth", "fragment")
    raised = t.apply(arith.MaxnumfOp, cast(t, depth, FLOAT32), 0.0)
    ports.write(t, "depth", t.apply(arith.MinnumfOp, raised, 1.0))


HANDLERS: dict[Hashable, Callable[..., Any]] = {
    names.vertex_id: _vertex_id,
    names.instance_id: _instance_id,
    names.primitive_id: _primitive_id,
    names.tess_coord: _tess_coord,
    names.emit: _emit,
    names.end_primitive: _action("end_primitive", "geometry", graphics.EndPrimitiveOp),
    names.frag_coord: _of_a_fragment("frag_coord", 4),
    names.point_coord: _of_a_fragment("point_coord", 2),
    names.front_facing: _front_facing,
    names.dx: _derivative("dx"),
    names.dy: _derivative("dy"),
    names.discard: _action("discard", "fragment", graphics.DiscardOp),
    names.set_depth: _set_depth,
}
