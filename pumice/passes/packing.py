"""Packs small integers into words, and unpacks them."""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects import arith
from xdsl.ir import Attribute, SSAValue

from pumice.dialects.types import INTEGERS, bit_width
from pumice.dialects.writer import Operand, Writer


def split(w: Writer, word: SSAValue, bits: int) -> list[SSAValue]:
    """Split a word into integers of `bits` bits each, the lowest first."""
    starts = range(0, bit_width(word.type), bits)
    return [
        field(w, word, start, INTEGERS[bits]) if start else w.resize(word, INTEGERS[bits])
        for start in starts
    ]


def join(w: Writer, parts: Sequence[SSAValue]) -> SSAValue:
    bits = bit_width(parts[0].type)
    first, *rest = (w.resize(part, INTEGERS[bits * len(parts)], signed=False) for part in parts)
    return reduce(w.or_, (w.apply(arith.ShLIOp, x, bits * n) for n, x in enumerate(rest, 1)), first)


def field(w: Writer, word: SSAValue, start: Operand, type: Attribute) -> SSAValue:
    return w.resize(w.apply(arith.ShRUIOp, word, start), type)
