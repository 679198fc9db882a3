"""Collects the lines of an LLVM function, and the name that each value has in them."""

from collections.abc import Sequence
from itertools import count

from xdsl.ir import Attribute, SSAValue

from pumice.dialects.lanes import element_of, length_of
from pumice.dialects.types import ArrayType, bit_width
from pumice.language.errors import Location
from pumice.language.processors import Processor

_FLOATS = {"f32": "float", "f64": "double"}


def type_name(type: Attribute) -> str:
    """Return LLVM's name for a type. Nothing computes in narrow floats, so they are integers."""
    if length := length_of(type):
        return f"<{length} x {type_name(element_of(type))}>"
    if type.__class__ is ArrayType:
        return "ptr"
    return _FLOATS.get(type.name) or f"i{bit_width(type)}"


def suffix(name: str) -> str:
    """Return the suffix by which the name of an intrinsic spells an LLVM type."""
    name = name.replace("float", "f32").replace("double", "f64").replace("ptr", "p0")
    return name.replace("<", "v").replace(" x ", "").removesuffix(">")


class Body:
    def __init__(self, processor: Processor) -> None:
        self.processor = processor
        self.names: dict[SSAValue, str] = {}
        self.declarations: dict[str, None] = {}
        self.slots: list[str] = []
        self.lines: list[tuple[str, Location | None]] = []
        self.location: Location | None = None
        self.numbers = count()

    def fresh(self, hint: str | None = None) -> str:
        return f"%{hint or 't'}.{next(self.numbers)}"

    def line(self, text: str) -> None:
        self.lines.append((f"  {text}", self.location))

    def label(self, label: str) -> None:
        self.lines.append((f"{label[1:]}:", None))

    def value(self, instruction: str, hint: str | None = None) -> str:
        self.line(f"{(name := self.fresh(hint))} = {instruction}")
        return name

    def typed(self, value: SSAValue) -> str:
        return f"{type_name(value.type)} {self.names[value]}"

    def slot(self, type: str, hint: str | None = None) -> str:
        self.slots.append(f"{(name := self.fresh(hint))} = alloca {type}")
        return name

    def call(
        self,
        result: str,
        function: str,
        arguments: Sequence[tuple[str, str]],
        is_pure: bool = False,
    ) -> str:
        """Declare a function, and return an instruction that calls it on `(type, name)` pairs."""
        attributes = " nounwind willreturn memory(none)" if is_pure else ""
        parameters = ", ".join(type for type, _ in arguments)
        self.declarations[f"declare {result} @{function}({parameters}){attributes}"] = None
        return f"call {result} @{function}({', '.join(map(' '.join, arguments))})"

    def finish(self, header: str, start: str, end: str) -> list[tuple[str, Location | None]]:
        """Return all the lines of the function that has just been written, and begin another."""
        before = "", header, *(f"  {slot}" for slot in self.slots), *start.splitlines()
        lines: list[tuple[str, Location | None]] = [(text, None) for text in before]
        lines += (*self.lines, *((text, None) for text in (*end.splitlines(), "}")))
        self.slots, self.lines = [], []
        return lines

    def splat(self, type: str, name: str, length: int) -> str:
        if not name.startswith("%"):
            return f"splat ({type} {name})"
        vector = f"<{length} x {type}>"
        first = self.value(f"insertelement {vector} poison, {type} {name}, i32 0")
        return self.value(
            f"shufflevector {vector} {first}, {vector} poison, <{length} x i32> zeroinitializer"
        )
