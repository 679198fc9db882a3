"""What the stages of tracing are handed, what their `return` does, and the names that they use.

A payload travels behind one word that counts the traces around it, since a device that is asked to
nest them too deeply may crash.
"""

import math
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from xdsl.dialects import math as math_dialect
from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, i1, i32
from xdsl.ir import SSAValue

from pumice.dialects import graphics
from pumice.dialects.writer import Writer
from pumice.frontend.stages import ports
from pumice.frontend.stages.ports import require_stage
from pumice.frontend.values.compound.aggregates import Record, Vector
from pumice.frontend.values.kinds import Resource, Traced
from pumice.frontend.values.scalars.conversions import as_index, cast, constant_index, truth
from pumice.frontend.values.scalars.value import Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language import graphics as names
from pumice.language.dtypes import BOOL, INT32, INT64
from pumice.language.signature import BOOLEAN
from pumice.language.stages import MAX_ATTRIBUTE_WORDS, TRACING, Kind, Stage

_HITS: tuple[Kind, ...] = ("any-hit", "closest-hit")
_AT_A_SHAPE: tuple[Kind, ...] = ("intersection", *_HITS)


@dataclass(frozen=True)
class Scene(Resource):
    DESCRIPTION = "a scene"

    slot: int


def begin(t: Trace, stage: Stage) -> Record | None:
    t.on_return = partial(_return, t, stage)
    if stage.attributes is not None:
        _note_words(t, graphics.ATTRIBUTES, ports.word_count(stage.attributes))
    if stage.takes is None:
        return None
    _note_words(t, graphics.PAYLOAD, 1 + ports.word_count(stage.takes))
    return ports.read_record(t, stage.takes, "payload", first=1)


def _note_words(t: Trace, key: str, count: int) -> None:
    t.function.attributes[key] = IntegerAttr(count, i32)


def _return(t: Trace, stage: Stage, given: Traced) -> None:
    if stage.takes is None:
        if given is not None:
            help = (
                "call `graphics.report_hit`" if stage.on_boxes else "write the result to an array"
            )
            raise t.error("interface", f"the {stage.kind} stage returns nothing", help)
        return
    counts = None
    if stage.kind == "any-hit":
        if given is None or isinstance(given, Record):
            help = "return `True` or `False`, or a tuple of that and the payload"
            raise t.error("interface", "an any-hit stage says whether the hit counts", help)
        counts, given = given if isinstance(given, tuple) and len(given) == 2 else (given, None)
    if given is not None or counts is None:
        _, words = ports.pack(t, ports.same_record(t, given, stage.takes, "the payload"))
        ports.write_all(t, "payload", words, 1)
    if counts is not None:
        is_ignored = t.not_(cast(t, truth(t, counts), BOOL))
        t.branch(is_ignored, lambda w: w.insert(graphics.DiscardOp).results)


def _flag(t: Trace, given: Traced, name: str) -> bool:
    if isinstance(known := truth(t, given), Value):
        raise t.error("not-constant", f"`{name}` must be known when the stage is compiled")
    return known


def _is_sound(
    t: Trace, start: list[SSAValue], way: list[SSAValue], ends: list[SSAValue]
) -> SSAValue:
    """Write the test for a ray that is finite and starts at 0 or later. Vulkan defines no other."""
    near, far = ends
    sizes = (t.apply(math_dialect.AbsFOp, x) for x in (*start, *way, near))
    tests = [t.compare("olt", size, math.inf) for size in sizes]
    return reduce(t.and_, tests, t.and_(t.compare("oge", near, 0.0), t.compare("ord", far, far)))


def _trace(
    t: Trace,
    scene: Traced,
    origin: Traced,
    direction: Traced,
    payload: Traced,
    near: Traced = 0.0,
    far: Traced = math.inf,
    *,
    mask: Traced = 255,
    miss: Traced = 0,
    first: Traced = False,
    closest_hit: Traced = True,
) -> Record:
    stage = require_stage(t, "trace", "generation", "closest-hit", "miss")
    if not isinstance(scene, Scene):
        message = f"`trace` takes a scene that is an argument, not {describe(scene)}"
        raise t.error("type", message, "give the stage a parameter for a `graphics.Scene`", True)
    if (miss := constant_index(t, miss, "`miss`")) not in range(stage.misses):
        message = f"there is no miss stage {miss}: the pipeline has {stage.misses}"
        raise t.error("interface", message)
    if stage.takes is None:
        ports.declare_output(t, record := ports.as_record(t, payload, "the payload"), "the payload")
        depth = t.constant(1, i32)
    elif stage.depth == 1:
        help = "give the pipeline `depth=2`, or return, and trace again from the generation stage"
        raise t.error("too-deep", "this is a trace inside a trace", help)
    else:
        record = ports.same_record(t, payload, stage.takes, "the payload")
        depth = t.add(ports.read(t, "payload", 0, type=i32), 1)
    start, way = (
        ports.floats(t, origin, "`origin`", 3),
        ports.floats(t, direction, "`direction`", 3),
    )
    nearest, farthest = ends = ports.floats(t, (near, far), "`near` and `far`", 2)
    is_sound, has_room = _is_sound(t, start, way, ends), t.compare("sle", depth, stage.depth)
    t.assert_(is_sound, "a ray needs a finite origin and direction, and a `near` of 0 or more")
    t.assert_(has_room, f"traces nest past the pipeline's `depth`, which is {stage.depth}")

    mask = as_index(t, mask, "`mask`")
    t.assert_(t.compare("ule", cast(t, mask, INT64), 255), "a ray's `mask` is from 0 to 255")

    # A ray that ends before it begins sees no instance.
    is_empty = t.compare("olt", farthest, nearest)
    seen = t.select(is_empty, 0, t.and_(cast(t, mask, INT32), 255))
    ray = [seen, *start, nearest, *way, t.select(is_empty, nearest, farthest)]
    flags = {
        "opaque": stage.is_opaque,
        "first": _flag(t, first, "first"),
        "no-closest-hit": not _flag(t, closest_hit, "closest_hit"),
    }
    _, words = ports.pack(t, record)
    _note_words(t, graphics.PAYLOAD, 1 + len(words))

    def follow(w: Writer) -> list[SSAValue]:
        op = w.insert(
            graphics.TraceOp,
            [*ray, depth, *words],
            [i32] * (1 + len(words)),
            slot=IntegerAttr(scene.slot, i32),
            miss=IntegerAttr(miss, i32),
            flags=ArrayAttr(StringAttr(name) for name, is_set in flags.items() if is_set),
        )
        return list(op.results[1:])

    t.effects += 1
    returned = t.branch(t.and_(is_sound, has_room), follow, lambda _: words).results
    return ports.unpack(t, record.dtype, returned)


def _vector(name: str, *kinds: Kind) -> Callable[[Trace], Vector]:
    def handler(t: Trace) -> Vector:
        require_stage(t, name, *kinds)
        return ports.read_vector(t, name, 3)

    return handler


def _transform(name: str) -> Callable[[Trace], Vector]:
    def handler(t: Trace) -> Vector:
        require_stage(t, name, *_AT_A_SHAPE)
        rows = ([ports.read(t, name, column, row) for column in range(4)] for row in range(3))
        return Vector(t, [Vector(t, [ports.as_float(t, x) for x in row]) for row in rows])

    return handler


def _shape_id(t: Trace) -> Value:
    require_stage(t, "shape_id", *_AT_A_SHAPE)
    return ports.read_index(t, "shape_id")


def _hit_distance(t: Trace) -> Value:
    require_stage(t, "hit_distance", *_HITS)
    return ports.as_float(t, ports.read(t, "hit_distance"))


def _barycentrics(t: Trace) -> Vector:
    if require_stage(t, "barycentrics", *_HITS).on_boxes:
        message = "this group has an intersection stage, so its hits are not on triangles"
        raise t.error("wrong-stage", message, "use `graphics.attributes()`")
    return ports.read_vector(t, "barycentrics", 2)


def _report_hit(t: Trace, distance: Traced, attributes: Traced = None) -> Value:
    require_stage(t, "report_hit", "intersection")
    record = None if attributes is None else ports.as_record(t, attributes, "`attributes`")
    ports.declare_output(t, record, "`attributes`")
    words = [] if record is None else ports.pack(t, record)[1]
    if record is not None:
        ports.check_size(t, record.dtype, MAX_ATTRIBUTE_WORDS, "`attributes`")
        _note_words(t, graphics.ATTRIBUTES, len(words))
    (at,) = ports.floats(t, distance, "`distance`", 1)
    t.effects += 1
    offer = t.branch(
        t.compare("olt", t.apply(math_dialect.AbsFOp, at), math.inf),
        lambda w: w.insert(graphics.ReportHitOp, [at, *words], [i1]).results,
        lambda w: [w.constant(False, i1)],
    )
    return Value(t, offer.results[0], BOOLEAN)


def _attributes(t: Trace) -> Record:
    if (dtype := require_stage(t, "attributes", *_HITS).attributes) is None:
        help = "pass a struct to `graphics.report_hit`; a triangle has `graphics.barycentrics()`"
        raise t.error("interface", "no intersection stage reports attributes to this one", help)
    return ports.read_record(t, dtype, "attributes")


HANDLERS: dict[Hashable, Callable[..., Any]] = {
    names.trace: _trace,
    names.ray_origin: _vector("ray_origin", *TRACING[1:]),
    names.ray_direction: _vector("ray_direction", *TRACING[1:]),
    names.object_origin: _vector("object_origin", *_AT_A_SHAPE),
    names.object_direction: _vector("object_direction", *_AT_A_SHAPE),
    names.object_to_world: _transform("object_to_world"),
    names.world_to_object: _transform("world_to_object"),
    names.shape_id: _shape_id,
    names.hit_distance: _hit_distance,
    names.barycentrics: _barycentrics,
    names.report_hit: _report_hit,
    names.attributes: _attributes,
}
