"""How a thread reaches the elements of tiles, in its local arrays and in shared memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from itertools import groupby
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntAttr, StringAttr, UnitAttr, i32
from xdsl.ir import Attribute, SSAValue

from pumice.dialects import collectives, cuda, kernel, low, staging
from pumice.dialects.function import FuncOp
from pumice.dialects.tile import TileType, tile_type
from pumice.dialects.types import DTYPES, INTEGERS, ArrayType, Space, array_type
from pumice.dialects.writer import NO_SIGNED_WRAP, Writer
from pumice.language.dtypes import UINT8
from pumice.passes import packing
from pumice.passes.tile.placements import (
    CHUNK_BYTES,
    PANEL_BYTES,
    Bit,
    Lines,
    Spread,
    element_bytes,
    log2,
    spread_of,
)
from pumice.passes.tile.plan_shared import SWIZZLE_BYTES, needs_alignment
from pumice.passes.tile.ptx import ptx

Index = SSAValue | int
"""An i32 that is not negative."""
_SWIZZLED_BITS = PANEL_BYTES - CHUNK_BYTES


def value_of(w: Writer, x: Index) -> SSAValue:
    return w.constant(x, i32) if isinstance(x, int) else x


def total(w: Writer, *terms: Index) -> Index:
    fixed = sum(x for x in terms if isinstance(x, int))
    rest: list[Index] = [x for x in terms if not isinstance(x, int)]
    if fixed:
        rest.append(fixed)
    if len(rest) < 2:
        return rest[0] if rest else 0
    return reduce(lambda a, b: w.apply(arith.AddiOp, a, b, overflowFlags=NO_SIGNED_WRAP), rest)


def times(w: Writer, x: Index, factor: int) -> Index:
    if isinstance(x, int) or factor == 1:
        return x * factor if isinstance(x, int) else x
    return w.apply(arith.MuliOp, x, factor, overflowFlags=NO_SIGNED_WRAP)


def field(w: Writer, x: Index, start: int, length: int | None = None) -> Index:
    """Return `length` bits of `x` from bit `start`, or with no length all from there up."""
    if isinstance(x, int):
        return x >> start if length is None else x >> start & (1 << length) - 1
    x = w.apply(arith.ShRUIOp, x, start) if start else x
    return x if length is None else w.and_(x, (1 << length) - 1)


def moved(w: Writer, x: Index, places: Sequence[int | None]) -> Index:
    """Move each bit `n` of `x` to `places[n]`, or drop it where that is `None`.

    `x` must have no more bits than there are places.
    """
    terms: list[Index] = []
    kept = [(n, place) for n, place in enumerate(places) if place is not None]
    for _, run in groupby(
        enumerate(kept), lambda item: (item[1][0] - item[0], item[1][1] - item[0])
    ):
        (start, place), *rest = (pair for _, pair in run)
        is_last = start + len(rest) + 1 == len(places)
        terms.append(times(w, field(w, x, start, None if is_last else len(rest) + 1), 1 << place))
    return total(w, *terms)


def along(axis: int, bits: Sequence[Bit | None]) -> list[int | None]:
    return [x.power if x and x.axis == axis else None for x in bits]


def offsets(w: Writer, number: Index, bits: Sequence[Bit | None]) -> list[Index]:
    """Return what a thread's or a register's number adds to an element's row and column."""
    return [moved(w, number, along(axis, bits)) for axis in (0, 1)]


def each(
    w: Writer,
    count: int,
    body: Callable[..., Sequence[SSAValue] | None],
    *carried: SSAValue,
    start: int = 0,
) -> Sequence[SSAValue]:
    """Emit a loop over registers, marked so that a GPU unrolls it and keeps them out of memory."""
    if count - start <= 1:
        return (body(w, start, *carried) if count > start else carried) or ()
    loop = w.loop((w.constant(start, i32), count, 1), body, *carried)
    loop.attributes[low.UNROLLED] = UnitAttr()
    return loop.results


class Registers(NamedTuple):
    array: SSAValue
    type: TileType

    def read(self, w: Writer, number: Index) -> SSAValue:
        operands = [self.array, value_of(w, number)]
        return w.insert(low.ReadOp, operands, [self.type.element]).results[0]

    def write(self, w: Writer, number: Index, value: SSAValue) -> None:
        w.insert(low.WriteOp, [self.array, value_of(w, number), value])

    def read_words(self, w: Writer, first: Index, count: int) -> list[SSAValue]:
        """Read `count` words of 32 bits, packed from the elements in neighbouring registers."""
        size = element_bytes(self.type)
        numbers = (self.read(w, total(w, first, n)) for n in range(count * 4 // size))
        parts = [w.convert(arith.BitcastOp, x, INTEGERS[8 * size]) for x in numbers]
        return [packing.join(w, parts[n : n + 4 // size]) for n in range(0, len(parts), 4 // size)]

    def write_words(self, w: Writer, first: Index, words: Sequence[SSAValue]) -> None:
        width = 8 * element_bytes(self.type)
        for n, part in enumerate(x for word in words for x in packing.split(w, word, width)):
            self.write(w, total(w, first, n), w.convert(arith.BitcastOp, part, self.type.element))

    def copy_from(self, w: Writer, other: Registers) -> None:
        count = array_type(self.array).size
        each(w, count, lambda w, number: self.write(w, number, other.read(w, number)))


class Shared(NamedTuple):
    pool: SSAValue
    start: Index
    """The tile's offset in the pool, in bytes."""
    type: TileType
    lines: Lines
    origin: Sequence[Index] = (0, 0)
    """The row and the column from which positions count."""

    def offset(self, w: Writer, at: Sequence[Index]) -> Index:
        """Return an element's offset from the start of the pool, in elements."""
        at = [total(w, x, y) if y != 0 else x for x, y in zip(at, self.origin, strict=True)]
        size, span = element_bytes(self.type), self.lines.span(self.type)
        inside, line = at[self.lines.along], at[1 - self.lines.along]
        terms = [field(w, self.start, log2(size)), times(w, line, span)]
        if span < self.type.shape[self.lines.along]:
            lines = self.type.shape[1 - self.lines.along]
            terms.append(times(w, field(w, inside, log2(span)), span * lines))
            inside = field(w, inside, 0, log2(span))
        if self.lines.is_swizzled and (chunks := span * size // CHUNK_BYTES) > 1:
            turn = field(w, line, log2(PANEL_BYTES // (span * size)), log2(chunks))
            turn = times(w, turn, CHUNK_BYTES // size)
            inside = w.apply(arith.XOrIOp, value_of(w, inside), value_of(w, turn))
        return total(w, *terms, inside)

    @property
    def _element(self) -> StringAttr:
        return StringAttr(DTYPES[self.type.element].name)

    def read(self, w: Writer, at: Sequence[Index]) -> SSAValue:
        operands = [self.pool, value_of(w, self.offset(w, at))]
        return w.insert(low.ReadOp, operands, [self.type.element], element=self._element).results[0]

    def write(self, w: Writer, at: Sequence[Index], value: SSAValue) -> None:
        operands = [self.pool, value_of(w, self.offset(w, at)), value]
        w.insert(low.WriteOp, operands, element=self._element)

    def address(self, w: Writer, at: Sequence[Index]) -> SSAValue:
        return address(w, self.pool, times(w, self.offset(w, at), element_bytes(self.type)))

    def split_address(self, w: Writer, own: Sequence[Index], fixed: Sequence[Index]) -> SSAValue:
        """Return the address of the element at `own + fixed`, which share no bit.

        A swizzle is linear over XOR, so the offset is that of a thread's `own` position, XOR that
        of the `fixed` one, which unrolling makes a constant. Only three bits of the two can meet,
        and the rest of the constant is an immediate. So eight addresses serve for a whole tile.
        """
        size, relative = element_bytes(self.type), self._replace(start=0)
        varying = value_of(w, times(w, relative._replace(origin=(0, 0)).offset(w, own), size))
        constant = value_of(w, times(w, relative.offset(w, fixed), size))
        swizzled = w.apply(arith.XOrIOp, varying, w.and_(constant, _SWIZZLED_BITS))
        base = address(w, self.pool, total(w, self.start, swizzled))
        return value_of(w, total(w, base, w.and_(constant, ~_SWIZZLED_BITS)))


def address(w: Writer, pool: SSAValue, nbytes: Index) -> SSAValue:
    return value_of(w, total(w, w.insert(cuda.AddressOp, [pool], [i32]).result, nbytes))


class Storage:
    """Records the registers or the shared memory in which each of a kernel's tiles is."""

    def __init__(self, function: FuncOp) -> None:
        self.function, block = function, function.body.block
        self.workers, nbytes = (_number(function, key) for key in (staging.WORKERS, staging.BYTES))
        self.registers: dict[SSAValue, Registers] = {}
        self.shared: dict[SSAValue, Shared] = {}
        w = Writer.at_start(block, function.location)
        self.thread = w.index(kernel.ThreadIdxOp, 0, i32)
        self.thread.name_hint = "thread"
        pool = ArrayType.get([max(nbytes, CHUNK_BYTES)], UINT8, Space.SHARED)
        self.pool = w.insert(kernel.SharedOp, (), [pool]).result
        self.pool.name_hint = "tiles"
        self._skew: Index = 0
        if needs_alignment(function):
            self._skew = w.and_(w.subtract(0, address(w, self.pool, 0)), SWIZZLE_BYTES - 1)

    def allocate(self, count: int, element: Attribute, name: str | None) -> SSAValue:
        w = Writer.at_start(self.function.body.block, self.function.location)
        array = w.insert(low.AllocaOp, (), [ArrayType.get([count], DTYPES[element], Space.LOCAL)])
        array.result.name_hint = name
        return array.result

    def like(self, value: SSAValue) -> Registers:
        """Allocate new registers for a tile like `value`."""
        type = tile_type(value)
        return Registers(self.allocate(spread_of(value).count, type.element, value.name_hint), type)

    def start(self, w: Writer, at: int) -> Index:
        return total(w, self._skew, at)

    def position(self, w: Writer, spread: Spread, register: Index) -> list[Index]:
        """Return the row and the column of the element in one of this thread's registers."""
        parts = offsets(w, register, spread.registers), offsets(w, self.thread, spread.threads)
        return [total(w, *terms) for terms in zip(*parts, strict=True)]

    def barrier(self, w: Writer) -> None:
        """Emit a barrier for the workers, which leaves out any warps that only send tiles."""
        if self.function.block_shape == (self.workers, 1, 1):
            w.insert(collectives.BarrierOp)
        else:
            ptx(w, f"bar.sync 1, {self.workers};")


def _number(function: FuncOp, key: str) -> int:
    found = function.attributes.pop(key)
    assert isinstance(found, IntAttr)
    return found.data
