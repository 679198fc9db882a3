"""Where the elements of a tile are: spread over the threads' registers, or in shared memory.

Lengths are powers of two, so a spread only says which bit of an element's row or column each bit of
a register's number, and of a thread's, stands for.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from xdsl.ir import SSAValue

from pumice.dialects.tile import Shape, TileType, tile_type
from pumice.dialects.types import bit_width

ROWS, COLUMNS = 0, 1
CHUNK_BYTES, PANEL_BYTES = 16, 128
"""A swizzle moves chunks within a line of a panel, which is as wide as all the banks."""


class Bit(NamedTuple):
    axis: int
    power: int

    def __str__(self) -> str:
        return f"{'rc'[self.axis]}{self.power}"


def log2(n: int) -> int:
    return n.bit_length() - 1


def bits(axis: int, start: int, stop: int) -> list[Bit]:
    return [Bit(axis, power) for power in range(start, stop)]


def all_bits(shape: Shape, along: int = COLUMNS) -> list[Bit]:
    """Return all the bits of an element's position: the axis `along` first, then the other."""
    return [bit for axis in (along, 1 - along) for bit in bits(axis, 0, log2(shape[axis]))]


def element_bytes(type: TileType) -> int:
    return -(-bit_width(type.element) // 8)


@dataclass(frozen=True)
class Spread:
    """A tile's layout over registers and threads, written like "c0 r3 / c1 c2 r0 _".

    Threads whose numbers differ only at a `None` hold the same elements.
    """

    registers: tuple[Bit, ...]
    threads: tuple[Bit | None, ...]

    @staticmethod
    def of(first: Iterable[Bit], threads: Iterable[Bit | None], shape: Shape) -> Spread:
        """Build a spread in which the bits that neither list has go to later registers."""
        first, threads = tuple(first), tuple(threads)
        rest = (bit for bit in all_bits(shape) if bit not in first and bit not in threads)
        return Spread((*first, *rest), threads)

    @property
    def count(self) -> int:
        """How many elements a thread holds."""
        return 1 << len(self.registers)

    @property
    def turned(self) -> Spread:
        registers = tuple(Bit(1 - x.axis, x.power) for x in self.registers)
        return Spread(registers, tuple(x and Bit(1 - x.axis, x.power) for x in self.threads))

    def within(self, shape: Shape) -> Spread:
        """Return the spread of a smaller tile, broadcast to or reduced from one with this one."""
        own = all_bits(shape)
        registers = tuple(x for x in self.registers if x in own)
        return Spread(registers, tuple(x if x in own else None for x in self.threads))

    def run(self, axis: int) -> int:
        """How many neighbours along an axis a thread holds in neighbouring registers."""
        others = (n for n, bit in enumerate(self.registers) if bit != (axis, n))
        return 1 << next(others, len(self.registers))

    def register(self, row: int, column: int) -> int:
        """Return the number of the register that holds an element, in whichever thread."""
        at = row, column
        return sum((at[x.axis] >> x.power & 1) << n for n, x in enumerate(self.registers))

    def __str__(self) -> str:
        threads = (str(x or "_") for x in self.threads)
        return " ".join([*map(str, self.registers), "/", *threads])


@dataclass(frozen=True)
class Lines:
    """A tile's layout in shared memory, contiguous along one axis: "lines c swizzled".

    A swizzled tile is cut across its lines into panels, one after another. In each, a line's chunks
    change places by its number, so that eight lines' chunks fall in different banks. The tensor
    cores and the copy engine of Hopper know this form.
    """

    along: int
    is_swizzled: bool = False

    def span(self, type: TileType) -> int:
        """How many elements of a line are in one panel."""
        length = type.shape[self.along]
        return min(length, PANEL_BYTES // element_bytes(type)) if self.is_swizzled else length

    def start(self, type: TileType, at: Sequence[int]) -> int:
        """Return an element's offset before the swizzle."""
        span, (panel, inside) = self.span(type), divmod(at[self.along], self.span(type))
        return (panel * type.shape[1 - self.along] + at[1 - self.along]) * span + inside

    def __str__(self) -> str:
        text = f"lines {'rc'[self.along]}"
        return f"{text} swizzled" if self.is_swizzled else text


Place = Spread | Lines


@lru_cache(maxsize=1024)
def _parse(text: str) -> Place:
    def read(word: str) -> Bit:
        return Bit("rc".index(word[0]), int(word[1:]))

    if (words := text.split())[0] == "lines":
        return Lines("rc".index(words[1]), "swizzled" in words)
    middle = words.index("/")
    threads = tuple(None if word == "_" else read(word) for word in words[middle + 1 :])
    return Spread(tuple(map(read, words[:middle])), threads)


def place_of(value: SSAValue) -> Place:
    return _parse(tile_type(value).place.data)


def spread_of(value: SSAValue) -> Spread:
    place = place_of(value)
    assert isinstance(place, Spread)
    return place


def lines_of(value: SSAValue) -> Lines:
    place = place_of(value)
    assert isinstance(place, Lines)
    return place


def placed(type: TileType, place: Place) -> TileType:
    return TileType.get(type.shape, type.element, place)
