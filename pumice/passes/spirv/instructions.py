"""Short ways to write `spirv` operations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from xdsl.dialects.builtin import StringAttr, UnitAttr, i32
from xdsl.ir import Attribute, SSAValue

from pumice.dialects import spirv
from pumice.dialects.spirv_numbers import SCOPES, SEMANTICS
from pumice.dialects.writer import Writer

_SCOPES = {"block": "Workgroup", "device": "QueueFamily", "system": "QueueFamily"}
_EVERY_EFFECT = (
    "AcquireRelease",
    "UniformMemory",
    "WorkgroupMemory",
    "MakeAvailable",
    "MakeVisible",
)


def instruction(
    w: Writer,
    opcode: str,
    operands: Sequence[SSAValue],
    type: Attribute | None = None,
    literals: str = "",
    exact: bool = False,
) -> Any:
    """Insert an instruction, and return its result if it has a `type`.

    An opcode that begins with "glsl." is one of GLSL.std.450.
    """
    return w.insert(
        spirv.InstructionOp,
        operands,
        [type] if type else [],
        opcode=StringAttr(opcode.removeprefix("glsl.")),
        glsl=UnitAttr() if opcode.startswith("glsl.") else None,
        exact=UnitAttr() if exact else None,
        literals=StringAttr(literals) if literals else None,
    ).result


def scope(w: Writer, name: str) -> SSAValue:
    """Emit the constant for a scope, named as a kernel or as SPIR-V names it."""
    return w.constant(SCOPES[_SCOPES.get(name, name)], i32)


def _semantics(w: Writer, *names: str) -> SSAValue:
    return w.constant(sum(SEMANTICS[name] for name in names), i32)


def barrier(w: Writer, within: str = "block") -> None:
    instruction(w, "ControlBarrier", [*[scope(w, within)] * 2, _semantics(w, *_EVERY_EFFECT)])


def fence(w: Writer, name: str) -> None:
    instruction(w, "MemoryBarrier", [scope(w, name), _semantics(w, *_EVERY_EFFECT)])


class Pointer(NamedTuple):
    value: SSAValue
    type: Attribute
    access: str = ""
    """The memory operands of the loads and stores through this pointer."""

    def load(self, w: Writer) -> SSAValue:
        return instruction(w, "Load", [self.value], self.type, self.access)

    def store(self, w: Writer, value: SSAValue) -> None:
        instruction(w, "Store", [self.value, value], None, self.access)

    def atomic(self, w: Writer, name: str, within: str, *values: SSAValue) -> Any:
        """Emit a relaxed atomic. "CompareExchange" takes the new value, and then the expected."""
        # A loop that waits must load each time round.
        semantics = _semantics(w, "Volatile") if name == "Load" else _semantics(w)
        orders = [semantics] * max(len(values), 1)
        operands = [self.value, scope(w, within), *orders, *values]
        return instruction(w, f"Atomic{name}", operands, None if name == "Store" else self.type)


def at_address(
    w: Writer, address: SSAValue, type: Attribute, alignment: int, is_shared: bool = True
) -> Pointer:
    """Return a pointer to a global address.

    Unless it `is_shared`, no other thread writes there, and barriers need not order it.
    """
    value = instruction(w, "ConvertUToPtr", [address], spirv.pointer(type, spirv.GLOBAL))
    flags = "Aligned|NonPrivatePointer" if is_shared else "Aligned"
    return Pointer(value, type, f"{flags} {alignment}")
