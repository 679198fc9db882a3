"""The variables of SPIR-V that stand behind a stage's ports, textures and scenes."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, VectorType, i32
from xdsl.ir import Attribute, Operation, SSAValue

from pumice.dialects import graphics, spirv
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.stages import MAX_PATCH_VERTICES
from pumice.passes.spirv.instructions import Pointer, instruction

_BUILT_INS = {
    "vertex_id": "VertexIndex",
    "instance_id": "InstanceId",
    "primitive_id": "PrimitiveId",
    "position": "Position",
    "point_size": "PointSize",
    "outer": "TessLevelOuter",
    "inner": "TessLevelInner",
    "tess_coord": "TessCoord",
    "frag_coord": "FragCoord",
    "point_coord": "PointCoord",
    "front_facing": "FrontFacing",
    "depth": "FragDepth",
    "launch_id": "LaunchIdKHR",
    "ray_origin": "WorldRayOriginKHR",
    "ray_direction": "WorldRayDirectionKHR",
    "object_origin": "ObjectRayOriginKHR",
    "object_direction": "ObjectRayDirectionKHR",
    "object_to_world": "ObjectToWorldKHR",
    "world_to_object": "WorldToObjectKHR",
    "shape_id": "InstanceCustomIndexKHR",
    "hit_distance": "RayTmaxKHR",
    "hit_kind": "HitKindKHR",
}


def number_in(function: Operation, key: str) -> int:
    number = function.attributes.get(key)
    return number.value.data if isinstance(number, IntegerAttr) else 0


class Variables:
    """Creates the interface variables of a stage, each once.

    All the inputs and outputs are created, used or not, so that stages match.
    """

    def __init__(self, function: FuncOp) -> None:
        self._function, self._kind = function, graphics.stage_of(function)
        self._made: dict[str, spirv.InterfaceOp] = {}
        for key, storage in ((graphics.INPUTS, "Input"), (graphics.OUTPUTS, "Output")):
            for location, word in enumerate(graphics.listed(function, key)):
                self._at_location(storage, location, word)

    def place(self) -> None:
        top = Writer.at_start(self._function.body.block, self._function.location)
        for op in self._made.values():
            top.place(op)

    def _variable(self, name: str, type: Attribute, storage: str, *decorations: str) -> SSAValue:
        if name not in self._made:
            self._made[name] = spirv.InterfaceOp.create(
                result_types=[spirv.pointer(type, storage)],
                properties={
                    "variable": StringAttr(name),
                    "decorations": ArrayAttr(map(StringAttr, decorations)),
                },
                location=self._function.location,
            )
        return self._made[name].result

    def _at_location(self, storage: str, location: int, word: Attribute) -> SSAValue:
        type, decorations = VectorType(word, [4]), [f"Location {location}"]
        match self._kind, storage:
            case "control", "Input":
                type = spirv.composite("Array", type, MAX_PATCH_VERTICES)
            case "geometry", "Input":
                type = spirv.composite("Array", type, number_in(self._function, graphics.VERTICES))
            case ("control", "Output") | ("evaluation", "Input"):
                decorations.append("Patch")
            case "fragment", "Input" if word == i32:
                decorations.append("Flat")
            case _:
                pass
        return self._variable(f"{storage}{location}", type, storage, *decorations)

    def _built_in(self, port: str, word: Attribute, storage: str) -> SSAValue:
        name, type = _BUILT_INS[port], word
        name = "InstanceIndex" if (port, self._kind) == ("instance_id", "vertex") else name
        decorations = [f"BuiltIn {name}"]
        match graphics.PORTS[port].shape:
            case (int(length),) if port in ("outer", "inner"):
                type = spirv.composite("Array", word, length)
                decorations.append("Patch")
            case (int(length),):
                type = VectorType(word, [length])
            case (int(columns), int(rows)):
                type = spirv.composite("Matrix", VectorType(word, [rows]), columns)
            case _:
                if word == i32 and self._kind == "fragment":
                    decorations.append("Flat")
        # Two pipelines with one vertex stage then cover the same pixels, at the same depths.
        if port == "position":
            decorations.append("Invariant")
        return self._variable(f"{storage}{name}", type, storage, *decorations)

    def _words(self, name: str, key: str, storage: str) -> SSAValue:
        # NVIDIA's 580 driver loses all that is written to a payload of over 32 members.
        type = spirv.composite("Array", i32, number_in(self._function, key))
        return self._variable(name, type, storage)

    def pointer(
        self, w: Writer, port: str, at: Sequence[int], word: Attribute, writes: bool
    ) -> Pointer:
        storage = "Output" if writes else "Input"
        match port:
            case "input" | "output" | "vertex_input":
                variable, at = self._at_location(storage, at[-1] // 4, word), [*at[:-1], at[-1] % 4]
            case "payload":
                variable = self._words("Incoming", graphics.PAYLOAD, "IncomingRayPayloadKHR")
            case "attributes":
                variable = self._words("Attributes", graphics.ATTRIBUTES, "HitAttributeKHR")
            case "barycentrics":
                variable = self._variable("Attributes", VectorType(word, [2]), "HitAttributeKHR")
            case _:
                variable = self._built_in(port, word, storage)
        return _element(w, variable, at, word)

    def outgoing_payload(self, w: Writer) -> tuple[SSAValue, list[Pointer]]:
        variable = self._words("Outgoing", graphics.PAYLOAD, "RayPayloadKHR")
        count = number_in(self._function, graphics.PAYLOAD)
        return variable, [_element(w, variable, [n], i32) for n in range(count)]

    def _bound(self, w: Writer, op: graphics.Bound, name: str) -> SSAValue:
        slot, type = op.slot.value.data, spirv.opaque(name)
        decorations = "DescriptorSet 0", f"Binding {slot}"
        variable = self._variable(f"Bound{slot}", type, "UniformConstant", *decorations)
        return Pointer(variable, type).load(w)

    def texture(self, w: Writer, op: graphics.Bound, word: Attribute) -> SSAValue:
        return self._bound(w, op, f"{word}_texture")

    def scene(self, w: Writer, op: graphics.Bound) -> SSAValue:
        return self._bound(w, op, "scene")


def _element(w: Writer, variable: SSAValue, at: Sequence[int], word: Attribute) -> Pointer:
    assert isinstance(variable.type, spirv.PointerType)
    if at:
        type = spirv.pointer(word, variable.type.storage.data)
        variable = instruction(
            w, "AccessChain", [variable, *(w.constant(n, i32) for n in at)], type
        )
    return Pointer(variable, word)
