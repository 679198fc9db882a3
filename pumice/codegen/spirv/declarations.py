"""Collects what a SPIR-V module declares ahead of its functions, each thing once."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import VectorType, f32, i1, i32, i64
from xdsl.ir import Attribute

from pumice.dialects import spirv
from pumice.dialects.types import DTYPES, bit_width, is_integer, is_narrow_float
from pumice.language import dtypes

_CAPABILITIES = {
    "i8": ("Int8", "StorageBuffer8BitAccess"),
    "i16": ("Int16", "StorageBuffer16BitAccess"),
    "i64": ("Int64",),
    "f64": ("Float64",),
}


class Declarations:
    def __init__(self) -> None:
        self.capabilities: dict[str, None] = dict.fromkeys(
            ("Shader", "VulkanMemoryModel", "PhysicalStorageBufferAddresses")
        )
        self.decorations: list[str] = []
        self.lines: list[str] = []
        self.interface: list[str] = []
        """The module's global variables, which the entry point lists."""
        self.floats: set[int] = set()
        self._known: dict[str, str] = {}
        self._taken: Counter[str] = Counter()

    def fresh(self, hint: str | None) -> str:
        """Return a new id. It ends in a number, so a user's name cannot clash with a fixed one."""
        stem = re.sub(r"\W", "_", hint or "v", flags=re.ASCII)
        self._taken[stem] += 1
        return f"%{stem}_{self._taken[stem]}"

    def once(self, name: str, definition: str) -> str:
        if definition not in self._known:
            self._known[definition] = name
            self.lines.append(f"{name} = {definition}")
        return self._known[definition]

    def type(self, type: Attribute) -> str:
        if isinstance(type, spirv.PointerType):
            return self.pointer(self.type(type.element), type.storage.data)
        if isinstance(type, spirv.CompositeType):
            return self._composite_type(type.kind.data, self.type(type.part), type.count.value.data)
        if isinstance(type, spirv.OpaqueType):
            return self._opaque_type(type.kind.data)
        if isinstance(type, VectorType):
            vector: Any = type
            element, count = self.type(vector.element_type), vector.element_count()
            return self.once(f"{element}x{count}", f"OpTypeVector {element} {count}")
        if type == i1:
            return self.once("%bool", "OpTypeBool")
        bits, is_int = bit_width(type), is_integer(type) or is_narrow_float(type)
        name = f"{'i' if is_int else 'f'}{bits}"
        self.capabilities |= dict.fromkeys(_CAPABILITIES.get(name, ()))
        self.floats |= set() if is_int else {bits}
        return self.once(f"%{name}", f"OpTypeInt {bits} 0" if is_int else f"OpTypeFloat {bits}")

    def results(self, types: Sequence[Attribute]) -> str:
        """Return the type that a function returns, which is a struct if it has several results."""
        names = [self.type(type) for type in types]
        if len(names) < 2:
            return names[0] if names else "%void"
        return self.once(self.fresh("Results"), f"OpTypeStruct {' '.join(names)}")

    def _composite_type(self, kind: str, part: str, count: int) -> str:
        if kind == "Array":
            return self.array(part, self.constant(count, i32))
        return self.once(f"%{kind}_of_{count}{part[1:]}s", f"OpType{kind} {part} {count}")

    def _opaque_type(self, kind: str) -> str:
        if kind == "scene":
            return self.once("%Scene", "OpTypeAccelerationStructureKHR")
        word = self.type(f32 if kind.startswith("f32") else i32)
        image = self.once(f"{word}_image", f"OpTypeImage {word} 2D 0 0 0 1 Unknown")
        is_bare = kind.endswith("image")
        return image if is_bare else self.once(f"{word}_texture", f"OpTypeSampledImage {image}")

    def pointer(self, element: str, storage: str) -> str:
        name = "global" if storage == spirv.GLOBAL else storage.lower()
        return self.once(f"{element}_{name}", f"OpTypePointer {storage} {element}")

    def array(self, element: str, length: str) -> str:
        return self.once(f"{element}_by_{length[1:]}s", f"OpTypeArray {element} {length}")

    def constant(self, value: Any, type: Attribute) -> str:
        if type == i1:
            word = str(bool(value))
            return self.once(f"%{word.lower()}", f"OpConstant{word} {self.type(i1)}")
        bits = bit_width(type)
        if not is_integer(type):
            value = np.asarray(dtypes.cast(value, DTYPES[type])).view(f"u{bits // 8}")
        return self.of_bits(int(value) % (1 << bits), type)

    def of_bits(self, number: int, type: Attribute) -> str:
        """Return a constant with these bits. In the text, `!` marks a word given as raw bits."""
        name, bits = self.type(type), bit_width(type)
        words = [number & 0xFFFFFFFF, number >> 32][: max(bits // 32, 1)]
        text = " ".join(f"!{word:#x}" for word in words)
        if name.startswith("%f"):
            shown = np.asarray(number, f"u{bits // 8}").view(DTYPES[type])[()]
            return self.once(f"{name}_x{number:x}h", f"OpConstant {name} {text} ; {shown!s}")
        return self.once(f"%c{number}_{name[1:]}", f"OpConstant {name} {text}")

    def composite(self, type: str, parts: Sequence[str]) -> str:
        return self.once(self.fresh("table"), f"OpConstantComposite {type} {' '.join(parts)}")

    def variable(self, name: str, type: str, storage: str, initial: str = "") -> str:
        if name not in self.interface:
            self.interface.append(name)
            pointer = self.pointer(type, storage)
            self.lines.append(f"{name} = OpVariable {pointer} {storage} {initial}".rstrip())
        return name

    def decorate(self, text: str) -> None:
        if text not in self.decorations:
            self.decorations.append(text)

    def dynamic_length(self, unit: int) -> str:
        """Return the dynamic shared array's length, in elements of `unit` bytes.

        The driver gives its size in bytes as specialisation constant 0.
        """
        word = self.type(i32)
        self.decorate("OpDecorate %dynamic_bytes SpecId 0")
        total = self.once("%dynamic_bytes", f"OpSpecConstant {word} 16")
        divided = f"OpSpecConstantOp {word} UDiv {total} {self.constant(unit, i32)}"
        return self.once("%dynamic_length", divided)

    def tables_address(self) -> str:
        """Return the address of the uploaded tables, which is specialisation constant 1."""
        self.decorate("OpDecorate %tables SpecId 1")
        return self.once("%tables", f"OpSpecConstant {self.type(i64)} !0 !0")

    def arguments_offset(self) -> str:
        """Return the offset of this stage's arguments, which is specialisation constant 2.

        The stages of a pipeline share one block of arguments.
        """
        self.decorate("OpDecorate %offset SpecId 2")
        return self.once("%offset", f"OpSpecConstant {self.type(i64)} !0 !0 ; of the arguments")

    def software_mask(self) -> str:
        """Return specialisation constant 3: all ones, but 0 in a prebuilt library on a GPU."""
        self.decorate("OpDecorate %software SpecId 3")
        return self.once("%software", f"OpSpecConstant {self.type(i32)} !0xffffffff")
