"""Copies of a tile from global to shared memory by `cp.async`, shared among some threads."""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import SSAValue

from pumice.dialects import cuda, staging
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.arrays import extent
from pumice.passes.tile.placements import CHUNK_BYTES, all_bits, element_bytes, log2
from pumice.passes.tile.ptx import ptx
from pumice.passes.tile.storage import Index, Shared, each, field, offsets, times, total, value_of
from pumice.plan.formulas import leaf

_COPY_OR_CLEAR = """{{
.reg .pred outside;
setp.ge.u32 outside, %2, %3;
cp.async.ca.shared.global [%0], [%1], {}, outside;
}}"""


def by_chunks(
    w: Writer, function: FuncOp, op: staging.SendOp, buffer: Shared, sender: SSAValue, senders: int
) -> None:
    """Copy 16 bytes at a time, from an array whose lines are contiguous and aligned."""
    type, own, size = buffer.type, buffer.lines.along, element_bytes(buffer.type)
    chunk, along = CHUNK_BYTES // size, op.along.data
    in_line = log2(type.shape[own] // chunk)
    base = w.insert(cuda.AddressOp, [op.array], [i64]).result

    def copy(w: Writer, number: SSAValue) -> None:
        inside, line = times(w, field(w, number, 0, in_line), chunk), field(w, number, in_line)
        index, lengths = _index(w, op, inside, line), _lengths(w, function, op)
        exists = reduce(w.and_, (w.compare("ult", *x) for x in zip(index, lengths, strict=True)))
        left = w.apply(arith.MinSIOp, w.subtract(lengths[along], index[along]), chunk)
        offset = w.select(exists, w.multiply(_offset(w, function, op, index), size), 0)
        nbytes = w.select(exists, w.multiply(w.resize(left, i32), size), 0)
        to = buffer.address(w, (line, inside) if own else (inside, line))
        ptx(w, "cp.async.cg.shared.global [%0], [%1], 16, %2;", to, w.add(base, offset), nbytes)

    w.loop((sender, type.size // chunk, senders), copy)


def by_elements(
    w: Writer, function: FuncOp, op: staging.SendOp, buffer: Shared, sender: SSAValue, senders: int
) -> None:
    """Copy numbers of 4 or 8 bytes, from an array of any strides.

    A sender stays at one place in the lines and steps across them, which takes few instructions.
    """
    type, own, size = buffer.type, buffer.lines.along, element_bytes(buffer.type)
    order, lengths, across = all_bits(type.shape, own), _lengths(w, function, op), op.across.data
    first = offsets(w, sender, [*order, *[None] * log2(senders)][: log2(senders)])
    lines, length = type.shape[1 - own], type.shape[own]
    apart = max(senders // length, 1)
    stride = w.launch_value(leaf("stride", function.name_of(op.array), across))
    base = w.insert(cuda.AddressOp, [op.array], [i64]).result

    def clamped(w: Writer, x: SSAValue) -> SSAValue:
        return w.resize(w.apply(arith.MinSIOp, w.apply(arith.MaxSIOp, x, 0), lines), i32)

    def at_one_place(w: Writer, turn: Index) -> None:
        further = times(w, turn, senders)
        index = _index(w, op, total(w, first[own], further), first[1 - own])
        others = (w.compare("ult", x, lengths[n]) for n, x in enumerate(index) if n != across)
        low = clamped(w, w.subtract(0, index[across]))
        high = clamped(w, w.subtract(lengths[across], index[across]))
        count = w.select(reduce(w.and_, others), w.subtract(high, low), 0)

        def copy(w: Writer, number: Index, source: SSAValue) -> list[SSAValue]:
            line = times(w, number, apart)
            to = buffer.split_address(w, first, (line, further) if own else (further, line))
            place = w.subtract(value_of(w, line), low)
            ptx(w, _COPY_OR_CLEAR.format(size), to, source, place, count)
            # As PTX, or the compiler would keep every multiple of the stride in registers.
            step = w.multiply(stride, apart * size)
            return [*ptx(w, "add.s64 %0, %1, %2;", source, step, gives=[i64])]

        start = w.add(base, w.multiply(_offset(w, function, op, index), size))
        each(w, max(lines // apart, 1), copy, start)

    each(w, max(length // senders, 1), at_one_place)


def _index(w: Writer, op: staging.SendOp, inside: Index, line: Index) -> list[SSAValue]:
    """Return the array's index for a place in one of the tile's lines."""
    index = list(op.indices)
    for axis, offset in ((op.along.data, inside), (op.across.data, line)):
        index[axis] = w.add(index[axis], w.resize(value_of(w, offset), i64))
    return index


def _lengths(w: Writer, function: FuncOp, op: staging.SendOp) -> list[SSAValue]:
    return [extent(w, function, op.array, n) for n in range(len(op.indices))]


def _offset(w: Writer, function: FuncOp, op: staging.SendOp, index: Sequence[SSAValue]) -> SSAValue:
    name = function.name_of(op.array)
    steps = (w.multiply(x, w.launch_value(leaf("stride", name, n))) for n, x in enumerate(index))
    return reduce(w.add, steps)
