"""Prints a kernel in the `spirv` dialect as SPIR-V's text."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import StringAttr, VectorType, f32, i1, i8, i32, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pumice.codegen.interface import Interface
from pumice.codegen.listing import Listing
from pumice.codegen.spirv.declarations import Declarations
from pumice.dialects import low, spirv
from pumice.dialects.calls import Call
from pumice.dialects.function import FuncOp
from pumice.dialects.graphics import listed
from pumice.dialects.locations import location_of
from pumice.dialects.types import bit_width
from pumice.dialects.writer import constant_of
from pumice.language.errors import Location
from pumice.language.vulkan import Features
from pumice.passes.rewriting import blocks_of, body_of, yielded
from pumice.plan.artifact import DEVICE_WORDS

WARP_CAPABILITIES = "GroupNonUniformShuffle", "GroupNonUniformBallot"
"""A module has one of these if the threads of a warp work together."""

_NEEDS = {
    "GroupNonUniformShuffle": ("GroupNonUniform", "GroupNonUniformShuffle"),
    "GroupNonUniformBallot": ("GroupNonUniform", "GroupNonUniformBallot"),
    "SubgroupId": ("GroupNonUniform",),
    "SubgroupLocalInvocationId": ("GroupNonUniform",),
    "FmaKHR": ("FMAKHR",),
    "ImageQuerySizeLod": ("ImageQuery",),
    **dict.fromkeys(("DPdxFine", "DPdyFine"), ("DerivativeControl",)),
    **dict.fromkeys(
        ("DemoteToHelperInvocation", "IsHelperInvocationEXT"), ("DemoteToHelperInvocation",)
    ),
    # Execution models, and the variables that ask more of them.
    **dict.fromkeys(("TessellationControl", "TessellationEvaluation"), ("Tessellation",)),
    **dict.fromkeys(("Geometry", "Fragment InputPrimitiveId"), ("Geometry",)),
    "Geometry OutputPointSize": ("GeometryPointSize",),
    **dict.fromkeys(
        ("RayGenerationKHR", "IntersectionKHR", "AnyHitKHR", "ClosestHitKHR", "MissKHR"),
        ("RayTracingKHR",),
    ),
}
_ENDINGS = ("Kill", "IgnoreIntersectionKHR")
"""The instructions that end a block: nothing may follow them in it."""
_EXTENSIONS = {
    "FMAKHR": "SPV_KHR_fma",
    "RayTracingKHR": "SPV_KHR_ray_tracing",
    "DemoteToHelperInvocation": "SPV_EXT_demote_to_helper_invocation",
    "AtomicFloat32AddEXT": "SPV_EXT_shader_atomic_float_add",
    "AtomicFloat64AddEXT": "SPV_EXT_shader_atomic_float_add",
}


class _Loop(NamedTuple):
    """The labels of a loop's blocks, and the line at which its `OpPhi`s begin."""

    head: str
    trip: str
    next: str
    done: str
    first_phi: int


def emit(features: Features, interface: Interface) -> Listing:
    return _Emitter(features, interface).listing()


class _Emitter:
    def __init__(self, features: Features, interface: Interface) -> None:
        self.features, self.interface, self.function = features, interface, interface.function
        self.module, model = Declarations(), self.function.attributes.get(spirv.MODEL)
        self.model = model.data if isinstance(model, StringAttr) else None
        self.module.capabilities |= dict.fromkeys(_NEEDS.get(self.model or "", ()))
        self.names: dict[SSAValue, str] = {}
        self.locals: list[str] = []
        self.lines: list[tuple[str, Location | None]] = []
        self.exact: list[str] = []
        self.label, self.location = "%entry", location_of(self.function)
        self.offsets: dict[SSAValue, int] = {}
        """Each argument's offset in the argument block, which is laid out as a C struct."""
        end = 0
        for value, slot in interface.arguments.items():
            self.offsets[value] = end = -(-end // slot.dtype.itemsize) * slot.dtype.itemsize
            end += slot.dtype.itemsize
        self.device_words = -(-end // 8) * 8
        self.arguments = "%arguments"
        """The address of the argument block, which each function takes as its first parameter."""
        self.callees = {
            x.sym_name.data: self.module.fresh(x.sym_name.data[:200]) for x in interface.callees
        }

    def listing(self) -> Listing:
        module, word = self.module, self.module.type(i64)
        block = module.once("%Push", f"OpTypeStruct {word}")
        module.decorate(f"OpDecorate {block} Block")
        module.decorate(f"OpMemberDecorate {block} 0 Offset 0")
        push, zero = module.variable("%push", block, "PushConstant"), module.constant(0, i32)
        self._line(f"%pushed = OpAccessChain {module.pointer(word, 'PushConstant')} {push} {zero}")
        self._line(f"{'%shared' if self.model else '%arguments'} = OpLoad {word} %pushed")
        if self.model:
            self._line(f"%arguments = OpIAdd {word} %shared {module.arguments_offset()}")
        self._block(self.function.body.block)
        body = self._finish(["%main = OpFunction %void None %Main", "%entry = OpLabel"], "OpReturn")
        for function in self.interface.callees:
            body += self._function(function)

        name = re.sub(r"\W", "_", self.function.sym_name.data, flags=re.ASCII)[:200]
        listing = Listing(f"{name}_kernel", self.function.fastmath is not None)
        head = [*self._head(listing.symbol), "%void = OpTypeVoid", "%Main = OpTypeFunction %void"]
        listing.add_text("\n".join([*head, *module.lines]))
        listing.lines += body
        return listing

    def _finish(self, head: Sequence[str], end: str) -> list[tuple[str, Location | None]]:
        """Return all the lines of the function whose body has just been printed."""
        lines: list[tuple[str, Location | None]] = [(x, None) for x in ("", *head, *self.locals)]
        lines += [*self.lines, (f"  {end}", None), ("OpFunctionEnd", None)]
        self.locals, self.lines = [], []
        return lines

    def _function(self, function: FuncOp) -> list[tuple[str, Location | None]]:
        module, block = self.module, function.body.block
        self.arguments, self.label = module.fresh("arguments"), module.fresh("entry")
        self.names |= {value: module.fresh(value.name_hint) for value in block.args}
        result = module.results(function.returned_types)
        types = [module.type(type) for type in (i64, *block.arg_types)]
        signature = module.once(
            module.fresh("Function"), f"OpTypeFunction {result} {' '.join(types)}"
        )
        head = [f"{self.callees[function.sym_name.data]} = OpFunction {result} None {signature}"]
        for name, type in zip((self.arguments, *self._all(block.args)), types, strict=True):
            head.append(f"{name} = OpFunctionParameter {type}")
        head.append(f"{self.label} = OpLabel")
        self._block(block)
        match self._all(yielded(block)):
            case []:
                return self._finish(head, "OpReturn")
            case [value]:
                return self._finish(head, f"OpReturnValue {value}")
            case values:
                value = module.fresh("results")
                self._line(f"{value} = OpCompositeConstruct {result} {' '.join(values)}")
                return self._finish(head, f"OpReturnValue {value}")

    def _call(self, op: Call) -> str | None:
        name = self.module.fresh(op.results[0].name_hint if len(op.results) == 1 else None)
        arguments = " ".join(
            [self.callees[op.callee_name], self.arguments, *self._all(op.operands)]
        )
        self._line(f"{name} = OpFunctionCall {self.module.results(op.result_types)} {arguments}")
        if len(op.results) == 1:
            return name
        for number, result in enumerate(op.results):
            self.names[result] = self._value(
                "CompositeExtract", result.type, name, str(number), hint=result.name_hint
            )
        return None

    def _head(self, symbol: str) -> Iterator[str]:
        module, features = self.module, self.features
        keeps = {32: features.denormal32, 64: features.denormal64}
        modes = [f"SignedZeroInfNanPreserve {bits}" for bits in sorted(module.floats)]
        modes += [f"DenormPreserve {bits}" for bits in sorted(module.floats) if keeps[bits]]
        modes += [f"RoundingModeRTE {bits}" for bits in sorted(module.floats) if features.nearest]
        capabilities = module.capabilities | dict.fromkeys(mode.split()[0] for mode in modes)
        extensions = [_EXTENSIONS[name] for name in capabilities if name in _EXTENSIONS]
        if features.reconvergence and not capabilities.keys().isdisjoint(WARP_CAPABILITIES):
            extensions.append("SPV_KHR_maximal_reconvergence")
            modes.append("MaximallyReconvergesKHR")
        modes += [x.data for x in listed(self.function, spirv.MODES)]
        if not self.model:
            modes.append(f"LocalSize {math.prod(self.function.block_shape or ())} 1 1")
        yield from (f"OpCapability {name}" for name in capabilities)
        yield from (f'OpExtension "{name}"' for name in dict.fromkeys(extensions))
        yield '%glsl = OpExtInstImport "GLSL.std.450"'
        yield "OpMemoryModel PhysicalStorageBuffer64 Vulkan"
        model = self.model or "GLCompute"
        yield f'OpEntryPoint {model} %main "{symbol}" {" ".join(module.interface)}'
        yield from (f"OpExecutionMode %main {mode}" for mode in modes)
        yield from module.decorations
        yield from (f"OpDecorate {name} NoContraction" for name in self.exact)

    def _line(self, text: str) -> None:
        self.lines.append((f"  {text}", self.location))

    def _value(self, opcode: str, type: Attribute, *rest: str, hint: str | None = None) -> str:
        name = self.module.fresh(hint)
        self._line(" ".join((name, "=", f"Op{opcode}", self.module.type(type), *rest)))
        return name

    def _begin(self, label: str) -> None:
        self.label = label
        self.lines.append((f"{label} = OpLabel", self.location))

    def _all(self, values: Sequence[SSAValue]) -> list[str]:
        return [self.names[value] for value in values]

    def _block(self, block: Block) -> None:
        outer = self.location
        for op in body_of(block):
            self.location = location_of(op)
            if (name := self._operation(op)) is not None:
                self.names[op.results[0]] = name
        self.location = outer

    def _operation(self, op: Operation) -> str | None:
        """Print an operation, and return the name of its result if it has just one."""
        match op:
            case spirv.InstructionOp() if op.opcode.data in _ENDINGS:
                return self._ending(op.opcode.data)
            case spirv.InstructionOp():
                return self._instruction(op)
            case arith.ConstantOp():
                return self.module.constant(constant_of(op.result), op.result.type)
            case low.LaunchValueOp():
                return self._argument(self.offsets[op.result], op.result)
            case spirv.AddressOp():
                return self._argument(self.offsets[op.array], op.result)
            case low.DeviceWordOp():
                offset = self.device_words + 8 * DEVICE_WORDS.index(op.word.data)
                return self._argument(offset, op.result)
            case spirv.TableOp():
                offset = self.module.constant(self.interface.tables[op.hex.data], i64)
                return self._value("IAdd", i64, self.module.tables_address(), offset)
            case spirv.SoftwareMaskOp():
                return self.module.software_mask()
            case low.MessageOp():
                return self.module.constant(self.interface.number_of(op), i64)
            case Call():
                return self._call(op)
            case spirv.BuiltInOp():
                return self._built_in(op)
            case spirv.InterfaceOp():
                return self._shared_variable(op)
            case spirv.VariableOp():
                return self._variable(op)
            case scf.IfOp():
                return self._if(op)
            case scf.ForOp():
                return self._for(op)
            case _:
                assert isinstance(op, scf.WhileOp)
                return self._while(op)

    def _instruction(self, op: spirv.InstructionOp) -> str | None:
        opcode, rest = op.opcode.data, self._all(op.values)
        rest += [op.literals.data] if op.literals else []
        if opcode == "ImageSampleExplicitLod":
            rest.insert(2, "Lod")
        needs = _NEEDS.get(opcode, ())
        if opcode.startswith("Atomic"):
            type = (op.result or op.values[-1]).type
            needs = ["Int64Atomics"] if type == i64 else []
            if opcode == "AtomicFAddEXT":
                needs = [f"AtomicFloat{32 if type == f32 else 64}AddEXT"]
        self.module.capabilities |= dict.fromkeys(needs)
        if op.glsl:
            opcode, rest = "ExtInst", ["%glsl", opcode, *rest]
        if op.result is None:
            return self._line(" ".join((f"Op{opcode}", *rest)))
        name = self._value(opcode, op.result.type, *rest, hint=op.result.name_hint)
        self.exact += [name] if op.exact else []
        return name

    def _ending(self, opcode: str) -> None:
        """Print a block-ending instruction, such as `OpKill`, in a branch that is always taken.

        The code that follows it then need not be unreachable.
        """
        leave, end = self.module.fresh("leave"), self.module.fresh("end")
        self._line(f"OpSelectionMerge {end} None")
        self._line(f"OpBranchConditional {self.module.constant(True, i1)} {leave} {end}")
        self._begin(leave)
        self._line(f"Op{opcode}")
        self._begin(end)

    def _shared_variable(self, op: spirv.InterfaceOp) -> str:
        module, name, pointer = self.module, op.variable.data, op.result.type
        module.capabilities |= dict.fromkeys(_NEEDS.get(f"{self.model} {name}", ()))
        for decoration in op.decorations:
            module.decorate(f"OpDecorate %{name} {decoration.data}")
        return module.variable(f"%{name}", module.type(pointer.element), pointer.storage.data)

    def _argument(self, offset: int, value: SSAValue) -> str:
        type = i8 if value.type == i1 else value.type
        address = self._value("IAdd", i64, self.arguments, self.module.constant(offset, i64))
        pointer = self._value("ConvertUToPtr", spirv.pointer(type, spirv.GLOBAL), address)
        name = self._value(
            "Load", type, pointer, f"Aligned {bit_width(type) // 8}", hint=value.name_hint
        )
        return (
            self._value("INotEqual", i1, name, self.module.constant(0, i8))
            if type != value.type
            else name
        )

    def _built_in(self, op: spirv.BuiltInOp) -> str:
        name, type = op.variable.data, i32 if op.component is None else VectorType(i32, [3])
        variable = self.module.variable(f"%{name}", self.module.type(type), "Input")
        self.module.decorate(f"OpDecorate {variable} BuiltIn {name}")
        self.module.capabilities |= dict.fromkeys(_NEEDS.get(name, ()))
        loaded = self._value("Load", type, variable)
        if op.component is None:
            return loaded
        return self._value("CompositeExtract", i32, loaded, str(op.component.value.data))

    def _variable(self, op: spirv.VariableOp) -> str:
        module, pointer = self.module, op.result.type
        size, contents = bit_width(pointer.element) // 8, list[str]()
        length = (
            module.constant(op.length.value.data, i32) if op.length else module.dynamic_length(size)
        )
        type = module.array(module.type(pointer.element), length)
        if op.hex:
            numbers = np.frombuffer(bytes.fromhex(op.hex.data), f"u{size}").tolist()
            contents = [
                module.composite(type, [module.of_bits(x, pointer.element) for x in numbers])
            ]
        name, storage = module.fresh(op.result.name_hint or "array"), pointer.storage.data
        if storage != "Function":
            return module.variable(name, type, storage, *contents)
        self.locals.append(f"  {name} = OpVariable {module.pointer(type, storage)} {storage}")
        return name

    def _if(self, op: scf.IfOp) -> None:
        arms, end = list(blocks_of(op)), self.module.fresh("end")
        labels = [self.module.fresh(name) for name in ("then", "else")[: len(arms)]]
        self._line(f"OpSelectionMerge {end} None")
        self._line(f"OpBranchConditional {self.names[op.cond]} {labels[0]} {[*labels, end][1]}")
        sources: list[list[str]] = []
        for label, arm in zip(labels, arms, strict=True):
            self._begin(label)
            self._block(arm)
            sources.append([f"{name} {self.label}" for name in self._all(yielded(arm))])
            self._line(f"OpBranch {end}")
        self._begin(end)
        for result, *pairs in zip(op.results, *sources, strict=True):
            self.names[result] = self._value("Phi", result.type, *pairs, hint=result.name_hint)

    def _open_loop(
        self, op: Operation, carried: Sequence[SSAValue], initial: Sequence[SSAValue]
    ) -> _Loop:
        head, trip, next, done = map(self.module.fresh, ("loop", "trip", "next", "done"))
        self._line(f"OpBranch {head}")
        before = self.label
        self._begin(head)
        loop = _Loop(head, trip, next, done, len(self.lines))
        for value, start in zip(carried, self._all(initial), strict=True):
            self.names[value] = self._value("Phi", value.type, start, before, hint=value.name_hint)
        control = "Unroll" if low.UNROLLED in op.attributes else "None"
        control = "DontUnroll" if low.ROLLED in op.attributes else control
        self._line(f"OpLoopMerge {loop.done} {loop.next} {control}")
        self._line(f"OpBranch {(test := self.module.fresh('test'))}")
        self._begin(test)
        return loop

    def _go_on_if(self, loop: _Loop, condition: str, body: Block) -> None:
        self._line(f"OpBranchConditional {condition} {loop.trip} {loop.done}")
        self._begin(loop.trip)
        self._block(body)
        self._line(f"OpBranch {loop.next}")
        self._begin(loop.next)

    def _close_loop(self, loop: _Loop, following: Sequence[str]) -> None:
        self._line(f"OpBranch {loop.head}")
        for number, name in enumerate(following, loop.first_phi):
            text, location = self.lines[number]
            self.lines[number] = f"{text} {name} {loop.next}", location
        self._begin(loop.done)

    def _for(self, op: scf.ForOp) -> None:
        body, (start, stop, step, *initial) = op.body.block, op.operands
        loop = self._open_loop(op, body.args, [start, *initial])
        counter, *carried = self._all(body.args)
        self._go_on_if(loop, self._value("SLessThan", i1, counter, self.names[stop]), body)
        advanced = self._value("IAdd", start.type, counter, self.names[step])
        self._close_loop(loop, [advanced, *self._all(yielded(body))])
        self.names.update(zip(op.results, carried, strict=True))

    def _while(self, op: scf.WhileOp) -> None:
        before, after = blocks_of(op)
        loop = self._open_loop(op, before.args, op.operands)
        self._block(before)
        test, *passed = self._all(yielded(before))
        for values in (after.args, op.results):
            self.names.update(zip(values, passed, strict=True))
        self._go_on_if(loop, test, after)
        self._close_loop(loop, self._all(yielded(after)))
