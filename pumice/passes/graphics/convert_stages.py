"""Turn what a stage does into SPIR-V's instructions, on the variables of its interface.

    graphics.write "position" [1], %y    ->    OpStore (OpAccessChain %Position 1) %y

Needs: numbered invocations. Leaves: no `graphics` operation, and on the kernel its execution model
and modes.
"""

from collections.abc import Iterator, Sequence

from xdsl.context import Context
from xdsl.dialects.builtin import ArrayAttr, StringAttr, VectorType, f32, i1, i32
from xdsl.ir import Operation, SSAValue

from pumice.dialects import graphics, spirv
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.graphics.variables import Variables, number_in
from pumice.passes.rewriting import find, replace
from pumice.passes.spirv.instructions import instruction

_MODELS = {
    "vertex": "Vertex",
    "control": "TessellationControl",
    "evaluation": "TessellationEvaluation",
    "geometry": "Geometry",
    "fragment": "Fragment",
    "generation": "RayGenerationKHR",
    "intersection": "IntersectionKHR",
    "any-hit": "AnyHitKHR",
    "closest-hit": "ClosestHitKHR",
    "miss": "MissKHR",
}
_MODES = {
    "triangle": "Triangles",
    "quad": "Quads",
    "isolines": "Isolines",
    "equal": "SpacingEqual",
    "even": "SpacingFractionalEven",
    "odd": "SpacingFractionalOdd",
    "points": "OutputPoints",
    "line_strip": "OutputLineStrip",
    "triangle_strip": "OutputTriangleStrip",
}
_PRIMITIVES = {1: "InputPoints", 2: "InputLines", 3: "Triangles"}
_RAY_FLAGS = {"opaque": 1, "first": 4, "no-closest-hit": 8}


class ConvertStages(KernelPass):
    name = "convert-stages"

    def run(self, context: Context, function: FuncOp) -> None:
        if (kind := graphics.stage_of(function)) is None:
            return
        ops = find(function, tuple(graphics.Graphics.operations))
        function.attributes[spirv.MODEL] = StringAttr(_MODELS[kind])
        function.attributes[spirv.MODES] = ArrayAttr(map(StringAttr, _modes(function, kind, ops)))
        variables, ending = Variables(function), "IgnoreIntersectionKHR"
        if kind == "fragment":
            has_derivatives = any(map(graphics.needs_neighbours, ops))
            ending = "DemoteToHelperInvocation" if has_derivatives else "Kill"
        if _sets_depth(ops):  # Vulkan wants it set on every path.
            top = Writer.at_start(function.body.block, function.location)
            own = variables.pointer(top, "frag_coord", [2], f32, False).load(top)
            variables.pointer(top, "depth", [], f32, True).store(top, own)
        for op in ops:
            replace(op, *_convert(Writer.before(op), op, variables, ending))
        variables.place()


def _sets_depth(ops: Sequence[Operation]) -> bool:
    return any(isinstance(op, graphics.WriteOp) and op.port.data == "depth" for op in ops)


def _modes(function: FuncOp, kind: str, ops: Sequence[Operation]) -> Iterator[str]:
    yield from (_MODES[x.data] for x in graphics.listed(function, graphics.SETTINGS))
    match kind:
        case "control":
            yield "OutputVertices 1"
        case "evaluation":
            yield "VertexOrderCw"  # Vulkan's v runs down, so this is anticlockwise where v runs up.
        case "geometry":
            yield from ("Invocations 1", _PRIMITIVES[number_in(function, graphics.VERTICES)])
            yield f"OutputVertices {number_in(function, graphics.MAX_VERTICES)}"
        case "fragment":
            yield "OriginUpperLeft"
            if _sets_depth(ops):
                yield "DepthReplacing"
            elif not any(isinstance(op, graphics.DiscardOp) for op in ops):
                yield "EarlyFragmentTests"  # or a check that may fault would turn them off
        case _:
            pass


def _convert(w: Writer, op: Operation, variables: Variables, ending: str) -> Sequence[SSAValue]:
    match op:
        case graphics.ReadOp():
            return [variables.pointer(w, op.port.data, op.indices, op.type, False).load(w)]
        case graphics.WriteOp():
            variables.pointer(w, op.port.data, op.indices, op.type, True).store(w, op.value)
        case graphics.EmitOp():
            instruction(w, "EmitVertex", [])
        case graphics.EndPrimitiveOp():
            instruction(w, "EndPrimitive", [])
        case graphics.DiscardOp():
            instruction(w, ending, [])
        case graphics.IsHelperOp():
            return [instruction(w, "IsHelperInvocationEXT", [], i1)]
        case graphics.DerivativeOp():
            return [instruction(w, "DPdyFine" if op.down else "DPdxFine", [op.value], f32)]
        case graphics.SampleOp():
            return _sample(w, op, variables)
        case graphics.ImageShapeOp():
            image = spirv.opaque(f"{op.texel}_image")
            bare = instruction(w, "Image", [variables.texture(w, op, op.texel)], image)
            operands = [bare, w.constant(0, i32)]
            size = instruction(w, "ImageQuerySizeLod", operands, VectorType(i32, [2]))
            return [instruction(w, "CompositeExtract", [size], i32, axis) for axis in "10"]
        case graphics.TraceOp():
            return _trace(w, op, variables)
        case _:
            assert isinstance(op, graphics.ReportHitOp)
            return [_report(w, op, variables)]
    return []


def _vector(w: Writer, parts: Sequence[SSAValue]) -> SSAValue:
    return instruction(w, "CompositeConstruct", parts, VectorType(f32, [len(parts)]))


def _sample(w: Writer, op: graphics.SampleOp, variables: Variables) -> list[SSAValue]:
    word = op.result_types[0]
    operands = [variables.texture(w, op, word), _vector(w, [op.u, op.v]), *op.operands[2:]]
    opcode = "ImageSampleImplicitLod" if op.level is None else "ImageSampleExplicitLod"
    color = instruction(w, opcode, operands, VectorType(word, [4]))
    return [instruction(w, "CompositeExtract", [color], word, str(n)) for n in range(4)]


def _trace(w: Writer, op: graphics.TraceOp, variables: Variables) -> list[SSAValue]:
    (mask, *ray), words = op.operands[: graphics.RAY_NUMBERS], op.operands[graphics.RAY_NUMBERS :]
    payload, places = variables.outgoing_payload(w)
    for place, word in zip(places, words, strict=True):
        place.store(w, word)
    flags = sum(_RAY_FLAGS[x.data] for x in op.flags)
    # An instance alone chooses its hit group, so the offset and the stride are 0.
    flags, offset, stride, miss = (w.constant(n, i32) for n in (flags, 0, 0, op.miss.value.data))
    numbers = [_vector(w, ray[:3]), ray[3], _vector(w, ray[4:7]), ray[7]]
    choices = [variables.scene(w, op), flags, mask, offset, stride, miss]
    instruction(w, "TraceRayKHR", [*choices, *numbers, payload])
    return [place.load(w) for place in places]


def _report(w: Writer, op: graphics.ReportHitOp, variables: Variables) -> SSAValue:
    """Emit the report of a ray's hit, and return whether the hit was accepted.

    On lavapipe a refused hit's attributes replace an accepted one's, so those are put back.
    """
    places = [variables.pointer(w, "attributes", [n], i32, True) for n in range(len(op.words))]
    earlier = [place.load(w) for place in places]
    for place, word in zip(places, op.words, strict=True):
        place.store(w, word)
    accepted = instruction(w, "ReportIntersectionKHR", [op.distance, w.constant(0, i32)], i1)
    for place, word, old in zip(places, op.words, earlier, strict=True):
        place.store(w, w.select(accepted, word, old))
    return accepted
