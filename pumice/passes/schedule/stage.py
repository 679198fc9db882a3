"""Have a block fetch a chunk of an operand into shared memory, in coalesced pieces.

    for k in range(n):          for base in range(0, n, 16):
        t += a[i, k] * ...  ->      barrier();  s[0:16, 0:128] = a[origin : origin+128, base : base+16].T
                                    barrier()
                                    for k in range(16): t += s[k, i - origin] * ...

A buffer has an axis for each of the ids and counters on which the access depends, so the indices may
be any function of those. Staged stores go out the same way after the chunk. On a CPU this is cache
blocking, and a buffer's rows are what the lanes of a vector read.

Every chunk is fetched whole. If the trips do not divide evenly, the first chunk makes fewer of them,
and the second overlaps it. A load outside any loop is fetched once, where it stands.

Needs: formed blocks. Leaves: shared arrays, barriers, and `schedule.round` for `share-out`.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.schedule import Schedule
from pumice.dialects.types import DTYPES, ArrayType, Space
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.nests.estimates import exact_count
from pumice.passes.analyses.nests.legality import PADDING, coordinates_of, index_computation
from pumice.passes.analyses.nests.nest import Coordinate, Nest
from pumice.passes.analyses.strides import strides_of
from pumice.passes.base import KernelPass, assume
from pumice.passes.rewriting import erase, find, guard, inline, replace
from pumice.passes.threads import Threads

Places = dict[Coordinate, SSAValue]
"""A position in a buffer, along each of its axes."""

_SEGMENT_BYTES = 64


class _Axis(NamedTuple):
    value: SSAValue
    """The id or the counter."""
    origin: SSAValue
    """Its value at the start of a buffer."""
    place: SSAValue
    """Where in a buffer this work item or trip finds its element."""


@dataclass(frozen=True)
class _Buffer:
    array: SSAValue
    access: kernel.IndexedAccess
    lengths: dict[Coordinate, int]
    along: Coordinate
    """The axis along which elements are neighbours in global memory."""
    indexing: list[Operation]


@dataclass(frozen=True)
class Stage(KernelPass):
    name = "stage"

    has_lanes: bool = False
    """Whether the target is a CPU, whose vectors move whole cache lines and transpose them."""

    def run(self, context: Context, function: FuncOp) -> None:
        if not find(function, schedule.ItemOp):
            return
        plan = Schedule.read(function)
        if not plan.staged and not plan.chunks:
            return
        stager = _Stager(context, Nest(function), plan, self.has_lanes)
        buffers = [stager.buffer_for(op, along) for op, along in plan.staged]  # pyright: ignore
        if at_top := [x for x in buffers if x.access.parent_op() is function]:
            stager.fetch_once(at_top)
        counts = [exact_count(stager.expressions, loop) for loop, _ in plan.chunks]
        for (loop, length), count in reversed(list(zip(plan.chunks, counts, strict=True))):
            own = [x for x in buffers if x.access.parent_op() is loop]
            units = (length, min(4, length)) if count else ()
            evens = (n for n in units if count and assume(context, function, count.multiple_of(n)))
            stager.chunk(loop, length, next(evens, 1), own)


class _Stager:
    def __init__(self, context: Context, nest: Nest, plan: Schedule, has_lanes: bool) -> None:
        self._context, self._nest, self._plan, self._has_lanes = context, nest, plan, has_lanes
        self._threads, self.expressions = Threads(nest.function), nest.bounds.expressions
        self._items = {op.axis.data: op for op in find(nest.function, schedule.ItemOp)}
        self._axes: dict[Coordinate, _Axis] = {
            axis: _Axis(op.id, op.origin, op.place) for axis, op in self._items.items()
        }
        self._arrays: dict[object, SSAValue] = {}

    def buffer_for(self, op: kernel.IndexedAccess, along: str) -> _Buffer:
        lengths, function = coordinates_of(self._nest, self._plan, op), self._nest.function
        *_, last = lengths
        named = (x for x in lengths if along == self._name(x))
        contiguous, shape = next(named, last), list(lengths.values())
        if contiguous is not last and not self._has_lanes:
            shape[-1] += PADDING // op.dtype.itemsize
        # A load and a store of one element share a buffer, so that what is not stored is kept.
        key = op.array, op.parent, op.word("field"), *op.indices
        if key not in self._arrays:
            dtype = DTYPES[(*op.results, *op.values)[0].type]
            top = Writer.at_start(function.body.block, op.location)
            made = top.insert(kernel.SharedOp, (), [ArrayType.get(shape, dtype, Space.SHARED)])
            made.result.name_hint = f"{op.array.name_hint or 'array'}_staged"
            self._arrays[key] = made.result
        indexing = index_computation(self._nest, self._plan, op)
        return _Buffer(self._arrays[key], op, lengths, contiguous, indexing)

    def _name(self, coordinate: Coordinate) -> str:
        if isinstance(coordinate, int):
            return str(coordinate)
        return "chunk" if schedule.CHUNK in coordinate.attributes else "trips"

    def fetch_once(self, buffers: Sequence[_Buffer]) -> None:
        for buffer in buffers:
            # `aggregate-atomics` may have one block do the work of several, one after another.
            if find(self._nest.function, kernel.AtomicOp):
                Writer.before(buffer.access).insert(kernel.BarrierOp)
            self._move(Writer.before(buffer.access), [buffer], self._fetch)
            Writer.before(buffer.access).insert(kernel.BarrierOp)
            self._redirect(buffer)
            erase(buffer.access)

    def chunk(self, loop: scf.ForOp, length: int, unit: int, buffers: Sequence[_Buffer]) -> None:
        """Cut a loop into chunks. Its trips are a multiple of `unit`."""
        w, body = Writer.before(loop), loop.body.block
        for outer in {x for buffer in buffers for x in buffer.lengths} - {loop, *self._axes}:
            assert isinstance(outer, scf.ForOp)
            counter = outer.body.block.args[0]
            top = Writer.at_start(outer.body.block, outer.location)
            self._axes[outer] = _Axis(
                counter, *top.insert(schedule.RoundOp, [counter], [i64] * 2).results
            )
        trips = w.subtract(loop.ub, loop.lb)
        count = w.apply(arith.ShRSIOp, w.add(trips, length - 1), length.bit_length() - 1)
        spare = w.subtract(w.multiply(count, length), trips)
        spare_units = w.apply(arith.ShRSIOp, spare, unit.bit_length() - 1)

        def one_chunk(w: Writer, number: SSAValue, *carried: SSAValue) -> Sequence[SSAValue]:
            units, stop = w.multiply(number, length // unit), w.constant(length, i64)
            if unit < length:
                units = w.apply(arith.MaxSIOp, w.subtract(units, spare_units), 0)
                stop = w.select(w.compare("eq", number, 0), w.subtract(stop, spare), stop)
            base = w.add(loop.lb, w.multiply(units, unit))
            self._axes[loop] = _Axis(
                body.args[0], base, place := body.insert_arg(i64, len(body.args))
            )
            w.insert(kernel.BarrierOp)
            if loads := [x for x in buffers if x.access.reads]:
                self._move(w, loads, self._fetch)
                w.insert(kernel.BarrierOp)
            for buffer in buffers:
                self._redirect(buffer)
                buffer.access.detach()

            def trip(w: Writer, at: SSAValue, *carried: SSAValue) -> Sequence[SSAValue]:
                at.name_hint = place.name_hint = body.args[0].name_hint
                return inline(w, body, [w.add(base, at), *carried, at])

            inner = w.loop((w.constant(0, i64), stop, 1), trip, *carried)
            if unit == length and length <= 16 and not self._has_lanes:
                inner.attributes[low.UNROLLED] = UnitAttr()
            if stores := [x for x in buffers if x.access.writes]:
                w.insert(kernel.BarrierOp)
                self._move(w, stores, self._flush)
            return inner.results

        chunks = w.loop((w.constant(0, i64), count, 1), one_chunk, *loop.operands[3:])
        chunks.attributes[low.ROLLED] = UnitAttr()
        if schedule.AHEAD in loop.attributes:
            chunks.attributes[schedule.AHEAD] = UnitAttr()
        if any(x.access.writes for x in buffers):
            w.insert(kernel.BarrierOp)
        for buffer in buffers:
            buffer.access.drop_all_references()
        replace(loop, *chunks.results)

    def _redirect(self, buffer: _Buffer) -> None:
        """Put an access to its buffer in the place of a staged access, which then has no uses."""
        op, places = buffer.access, {x: self._axes[x].place for x in buffer.lengths}
        made = _in_buffer(Writer.before(op), buffer, places, *op.values)
        for old, new in zip(op.results, made, strict=True):
            old.replace_all_uses_with(new)

    def _in_argument(
        self, w: Writer, buffer: _Buffer, places: Places, *values: SSAValue
    ) -> Operation:
        """Emit the access as the work item and trip at some position of the buffer would make it."""
        axes = ((self._axes[x], place) for x, place in places.items())
        copies = {axis.value: w.add(axis.origin, place) for axis, place in axes}
        for op in buffer.indexing:
            w.copy(op, copies)
        made = w.copy(buffer.access, copies)
        made.operands = [made.array, *made.indices, *values]
        del made.attributes[schedule.STAGED]
        return made

    def _fetch(self, w: Writer, buffer: _Buffer, places: Places) -> Callable[[Writer], object]:
        (value,) = self._in_argument(w, buffer, places).results
        return lambda w: _in_buffer(w, buffer, places, value)

    def _flush(self, w: Writer, buffer: _Buffer, places: Places) -> Callable[[Writer], object]:
        values = _in_buffer(w, buffer, places)
        items = ((self._items[x], at) for x, at in places.items() if isinstance(x, int))
        shifted = [(op, at) for op, at in items if constant_of(op.repeated) is None]

        def store(w: Writer) -> None:
            made = self._in_argument(w, buffer, places, *values)
            made.attributes[schedule.FOR_BLOCK] = UnitAttr()
            if shifted:
                at = Writer.before(made)
                guard(
                    made, reduce(at.and_, (at.compare("sge", x, op.repeated) for op, x in shifted))
                )

        return store

    def _move(
        self,
        w: Writer,
        buffers: Sequence[_Buffer],
        read: Callable[[Writer, _Buffer, Places], Callable[[Writer], object]],
    ) -> None:
        """Have the block's threads copy some buffers, each thread a run of elements at a time.

        `read` emits the read of one element, and returns what emits its write.
        """
        threads, writes = self._threads.count, list[Callable[[Writer], object]]()
        thread = w.resize(self._threads.number(w), i64)
        for buffer in buffers:
            digits, run = self._digits(buffer)
            pieces = math.prod(buffer.lengths.values()) // run

            def piece(
                w: Writer,
                round: SSAValue | int,
                buffer: _Buffer = buffer,
                digits=digits,
                run=run,
                pieces=pieces,
            ) -> Callable[[Writer], object]:
                first = _places(w, digits, thread, threads, round)
                moved = (first | {buffer.along: w.add(first[buffer.along], n)} for n in range(run))
                pending = [read(w, buffer, places) for places in moved]
                return partial(_write_all, pending, thread, pieces if pieces < threads else None)

            if self._has_lanes:
                bounds = w.constant(0, i64), max(pieces // threads, 1), 1
                loop = w.loop(bounds, lambda w, round: piece(w, round)(w) and None)  # pyright: ignore
                loop.attributes[low.ROLLED] = UnitAttr()
            else:
                writes += (piece(w, round) for round in range(max(pieces // threads, 1)))
        for write in writes:  # after all the reads, so that those overlap
            write(w)

    def _is_aligned(self, array: SSAValue, run: int) -> bool:
        """Ask whether an argument's rows are aligned for runs. If not, a run would be scattered."""
        context, function = self._context, self._nest.function
        pitches = (x for x in strides_of(context, function, array) if x.head != "number")
        return run == 1 or all(assume(context, function, x.multiple_of(run)) for x in pitches)

    def _digits(self, buffer: _Buffer) -> tuple[list["_Digit"], int]:
        """Return how the number of a piece gives its position, and the length of a piece."""
        lengths, along, size = buffer.lengths, buffer.along, buffer.access.dtype.itemsize
        *_, last = lengths
        others = [_Digit(x, 1, lengths[x]) for x in reversed(lengths) if x is not along]
        if self._has_lanes:
            run = 1 if along is last else min(_SEGMENT_BYTES // size, lengths[along], 16)
        else:
            each = max(math.prod(lengths.values()) // self._threads.count, 1)
            run = min(16 // size, lengths[along], each, 8)
            run = run if self._is_aligned(buffer.access.array, run) else 1
        runs = lengths[along] // run
        # Where the copy transposes, a few threads cover a segment of global memory, and the next
        # few take the next row, whose place in the buffer is in another bank.
        near = runs if along is last else min(runs, max(_SEGMENT_BYTES // (run * size), 1))
        near = 1 if self._has_lanes and along is not last else near
        return [_Digit(along, run, near), *others, _Digit(along, run * near, runs // near)], run


class _Digit(NamedTuple):
    axis: Coordinate
    scale: int
    count: int  # pyright: ignore[reportIncompatibleMethodOverride]


def _places(
    w: Writer, digits: Sequence[_Digit], thread: SSAValue, threads: int, round: SSAValue | int
) -> Places:
    """Emit the position of piece number `round * threads + thread`, whose lowest digit is first."""
    places, below = dict[Coordinate, SSAValue](), 1
    round = w.constant(round, i64) if isinstance(round, int) else round
    for axis, scale, count in digits:
        own = min(count, max(threads // below, 1))  # the part of the digit that the thread gives
        parts = [
            (thread, below, own, scale),
            (round, max(below // threads, 1), count // own, scale * own),
        ]
        for number, unit, base, factor in parts:
            if base > 1:
                digit = w.and_(w.apply(arith.ShRUIOp, number, unit.bit_length() - 1), base - 1)
                term = w.multiply(digit, factor)
                places[axis] = w.add(places[axis], term) if axis in places else term
        below *= count
    return {axis: places.get(axis) or w.constant(0, i64) for axis, _, _ in digits}


def _write_all(
    writes: Sequence[Callable[[Writer], object]], thread: SSAValue, busy: int | None, w: Writer
) -> None:
    """Emit a thread's writes. With `busy`, only that many threads have any to make."""

    def write_all(w: Writer) -> None:
        for write in writes:
            write(w)

    w.branch(w.compare("slt", thread, busy), write_all) if busy else write_all(w)


def _in_buffer(w: Writer, buffer: _Buffer, places: Places, *values: SSAValue) -> Sequence[SSAValue]:
    """Emit a load from a buffer, or with a value, a store."""
    operands = [buffer.array, *(places[x] for x in buffer.lengths), *values]
    type = (*buffer.access.results, *buffer.access.values)[0].type
    op = w.insert(kernel.StoreOp, operands) if values else w.insert(kernel.LoadOp, operands, [type])
    op.mark_safe(range(len(buffer.lengths)))
    return op.results
