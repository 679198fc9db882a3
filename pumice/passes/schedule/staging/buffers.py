"""The buffers in shared memory through which accesses are staged, and the copies that fill them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.writer import Writer
from pumice.passes.analyses.nests.nest import Coordinate
from pumice.passes.threads import Threads

Places = dict[Coordinate, SSAValue]
"""A position in a buffer, along each of its axes."""
Read = Callable[[Writer, "Buffer", Places], SSAValue]
Write = Callable[[Writer, "Buffer", Places, SSAValue], object]

_SEGMENT_BYTES = 64


class _Digit(NamedTuple):
    """One digit of the number of a piece. It counts `base` steps of `scale` along an axis."""

    axis: Coordinate
    scale: int
    base: int


@dataclass(frozen=True)
class Buffer:
    array: SSAValue
    access: kernel.IndexedAccess
    lengths: dict[Coordinate, int]
    """Its axes, in order."""
    along: Coordinate
    """The axis along which elements are neighbours in global memory."""
    run: int
    """How many such neighbours a thread moves at once. They are one piece."""
    indexing: list[Operation]
    """What computes the access's indices from its ids and counters."""

    def load(self, w: Writer, places: Places) -> SSAValue:
        type = (*self.access.results, *self.access.values)[0].type
        op = w.insert(kernel.LoadOp, [self.array, *(places[x] for x in self.lengths)], [type])
        op.mark_safe(range(len(self.lengths)))
        return op.result

    def store(self, w: Writer, places: Places, value: SSAValue) -> None:
        op = w.insert(kernel.StoreOp, [self.array, *(places[x] for x in self.lengths), value])
        op.mark_safe(range(len(self.lengths)))

    @property
    def pieces(self) -> int:
        return math.prod(self.lengths.values()) // self.run

    def digits(self, has_lanes: bool) -> list[_Digit]:
        """Return how the number of a piece gives its position, from the lowest digit."""
        *_, last = self.lengths
        near = runs = self.lengths[self.along] // self.run
        if self.along is not last:
            # The copy transposes. A few threads cover a segment of global memory, and the next few
            # take the next row, whose place in the buffer is in another bank.
            in_segment = _SEGMENT_BYTES // (self.run * self.access.dtype.itemsize)
            near = 1 if has_lanes else min(runs, max(in_segment, 1))
        others = [_Digit(x, 1, n) for x, n in reversed(self.lengths.items()) if x is not self.along]
        first, rest = (self.along, self.run, near), (self.along, self.run * near, runs // near)
        return [_Digit(*first), *others, _Digit(*rest)]


@dataclass(frozen=True)
class Copier:
    """Has all the threads of a block copy buffers, in or out."""

    threads: Threads
    has_lanes: bool

    def copy(self, w: Writer, buffers: Sequence[Buffer], read: Read, write: Write) -> None:
        count, thread = self.threads.count, w.resize(self.threads.number(w), i64)

        def read_piece(w: Writer, buffer: Buffer, round: SSAValue) -> list[tuple[Places, SSAValue]]:
            first = _places(w, buffer.digits(self.has_lanes), thread, count, round)
            run = (first | {buffer.along: w.add(first[buffer.along], n)} for n in range(buffer.run))
            return [(places, read(w, buffer, places)) for places in run]

        def write_piece(w: Writer, buffer: Buffer, piece: list[tuple[Places, SSAValue]]) -> None:
            if buffer.pieces < count:  # The other threads have read one of the pieces again.
                branch = w.branch(w.compare("slt", thread, buffer.pieces), lambda _: None)
                w = Writer.at_start(branch.true_region.block, w.location)
            for places, value in piece:
                write(w, buffer, places, value)

        pending = []
        for buffer in buffers:
            rounds = max(buffer.pieces // count, 1)
            if self.has_lanes:
                loop = w.loop((w.constant(0, i64), rounds, 1), lambda *_: None)
                loop.attributes[low.ROLLED] = UnitAttr()
                inside = Writer.at_start(loop.body.block, w.location)
                write_piece(inside, buffer, read_piece(inside, buffer, loop.body.block.args[0]))
            else:
                pending += (
                    (buffer, read_piece(w, buffer, w.constant(n, i64))) for n in range(rounds)
                )
        for buffer, piece in pending:  # after all the reads, so that those overlap
            write_piece(w, buffer, piece)


def _places(
    w: Writer, digits: Sequence[_Digit], thread: SSAValue, threads: int, round: SSAValue
) -> Places:
    """Emit the position of piece number `round * threads + thread`."""
    places, below = dict[Coordinate, SSAValue](), 1
    for axis, scale, base in digits:
        own = min(base, max(threads // below, 1))  # the part of the digit that the thread gives
        parts = (
            (thread, below, own, scale),
            (round, max(below // threads, 1), base // own, scale * own),
        )
        for number, unit, count, factor in parts:
            if count > 1:
                digit = w.and_(w.apply(arith.ShRUIOp, number, unit.bit_length() - 1), count - 1)
                term = w.multiply(digit, factor)
                places[axis] = w.add(places[axis], term) if axis in places else term
        below *= base
    return {axis: places.get(axis) or w.constant(0, i64) for axis, _, _ in digits}
