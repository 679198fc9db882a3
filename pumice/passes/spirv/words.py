"""Converts numbers to and from their form in memory, and emits atomics on less than a word."""

from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.dialects.builtin import i1, i8
from xdsl.ir import Attribute, SSAValue

from pumice.dialects.types import INTEGERS, bit_width, is_narrow_float
from pumice.dialects.writer import Writer
from pumice.passes.packing import field
from pumice.passes.spirv.instructions import Pointer


def stored_type(type: Attribute) -> Attribute:
    """Return the type that holds a value in memory. A bool is a byte, which need not be 0 or 1."""
    return i8 if type == i1 else INTEGERS[bit_width(type)] if is_narrow_float(type) else type


def to_stored(w: Writer, value: SSAValue, type: Attribute) -> SSAValue:
    """Convert a value to its form in memory. `type` must be as wide as the stored value."""
    value = w.resize(value, i8, signed=False) if value.type == i1 else value
    return value if value.type == type else w.convert(arith.BitcastOp, value, type)


def from_stored(w: Writer, value: SSAValue, type: Attribute) -> SSAValue:
    if type == i1:
        return w.compare("ne", value, 0)
    return value if value.type == type else w.convert(arith.BitcastOp, value, type)


def with_field(w: Writer, word: SSAValue, start: SSAValue, value: SSAValue) -> SSAValue:
    changes = w.apply(arith.XOrIOp, field(w, word, start, value.type), value)
    placed = w.apply(arith.ShLIOp, w.resize(changes, word.type, signed=False), start)
    return w.apply(arith.XOrIOp, word, placed)


def update_field(
    w: Writer,
    word: Pointer,
    within: str,
    start: SSAValue,
    type: Attribute,
    change: Callable[[Writer, SSAValue], SSAValue],
) -> SSAValue:
    """Atomically `change` some bits of a word, and return their old value.

    Other threads may be updating the rest of the word.
    """

    def attempt(w: Writer, expected: SSAValue) -> list[SSAValue]:
        new = with_field(w, expected, start, change(w, field(w, expected, start, type)))
        seen = word.atomic(w, "CompareExchange", within, new, expected)
        return [w.compare("ne", seen, expected), seen]

    loop = w.repeat([word.atomic(w, "Load", within)], attempt, lambda _, seen: [seen])
    return field(w, loop.results[0], start, type)
