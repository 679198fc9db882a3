"""Have a block fetch a chunk of an operand into shared memory, in coalesced pieces.

    for k in range(n):          for base in range(0, n, 16):
        t += a[i, k] * ...  ->      barrier();  s[:, :] = a[first : first+128, base : base+16].T
                                    barrier()
                                    for k in range(16): t += s[k, i - first] * ...

A buffer has an axis for each of the ids and counters on which the access depends, so the indices
may be any function of those. Staged stores go out the same way after the chunk. On a CPU this is
cache blocking, and a buffer's rows are what the lanes of a vector read.

Every chunk is fetched whole. If the trips do not divide evenly, the first chunk makes fewer of
them, and the second overlaps it. A load outside any loop is fetched once, where it stands.

Needs: formed blocks. Leaves: shared arrays, barriers, and `schedule.round` for `share-out`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import ArrayAttr, IntAttr, UnitAttr, f32, i64
from xdsl.ir import SSAValue

from pumice.dialects import kernel, low, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.schedule import Schedule
from pumice.dialects.types import DTYPES, ArrayType, Space
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.nests.estimates import exact_count, is_multiple
from pumice.passes.analyses.nests.legality import PADDING, coordinates_of, index_computation
from pumice.passes.analyses.nests.nest import Coordinate, Nest, is_formed
from pumice.passes.analyses.strides import strides_of
from pumice.passes.base import KernelPass, assume
from pumice.passes.rewriting import erase, find, guard, inline, replace, select
from pumice.passes.schedule.staging.buffers import Buffer, Copier, Places
from pumice.passes.threads import Threads
from pumice.plan.formulas import Formula

_CPU_RUN_BYTES, _GPU_RUN_BYTES = 64, 16
_MAX_UNROLLED = 16


@dataclass(frozen=True)
class Stage(KernelPass):
    name = "stage"

    has_lanes: bool = False
    """Whether the target is a CPU, whose vectors move whole cache lines and transpose them."""

    def run(self, context: Context, function: FuncOp) -> None:
        if not is_formed(function):
            return
        plan = Schedule.read(function)
        if not plan.staged and not plan.chunks:
            return
        stager = _Stager(context, Nest(function), plan, Copier(Threads(function), self.has_lanes))
        staged = zip(
            select((op for op, _ in plan.staged), kernel.IndexedAccess), plan.staged, strict=True
        )
        buffers = [stager.buffer_for(op, along) for op, (_, along) in staged]
        chunks = [_Chunking(loop, n, stager.unit_of(loop, n)) for loop, n in plan.chunks]
        for buffer in [x for x in buffers if x.access.parent_op() is function]:
            stager.fetch_once(buffer)
        for chunking in reversed(chunks):  # inner loops first
            stager.cut(chunking, [x for x in buffers if x.access.parent_op() is chunking.loop])


class _Axis(NamedTuple):
    value: SSAValue
    """The id or the counter."""
    origin: SSAValue
    """Its value at the start of a buffer."""
    place: SSAValue
    """Where in a buffer this work item or trip finds its element."""


class _Chunking(NamedTuple):
    loop: scf.ForOp
    length: int
    unit: int
    """A number that divides the loop's trips: a whole chunk, or else enough to align runs."""


class _Stager:
    def __init__(self, context: Context, nest: Nest, plan: Schedule, copier: Copier) -> None:
        self._context, self._nest, self._plan, self._copier = context, nest, plan, copier
        self._function, self._expressions = nest.function, nest.bounds.expressions
        self._items = {op.axis.data: op for op in find(nest.function, schedule.ItemOp)}
        self._axes: dict[Coordinate, _Axis] = {
            axis: _Axis(op.id, op.origin, op.place) for axis, op in self._items.items()
        }
        self._arrays: dict[object, SSAValue] = {}

    def unit_of(self, loop: scf.ForOp, length: int) -> int:
        if is_multiple(self._expressions, loop, length):
            return length
        count, run = exact_count(self._expressions, loop), 8 if loop in self._plan.cores else 4
        units = (length, min(run, length)) if count else ()
        return next((n for n in units if count and self._holds(count.multiple_of(n))), 1)

    def _holds(self, condition: Formula) -> bool:
        return assume(self._context, self._function, condition)

    def buffer_for(self, op: kernel.IndexedAccess, along: str) -> Buffer:
        lengths = coordinates_of(self._nest, self._plan, op)
        *_, last = lengths
        contiguous = next((x for x in lengths if along == _name_of(x)), last)
        is_padded = contiguous is not last and not self._copier.has_lanes
        if op.parent_op() in self._plan.cores:  # They read a buffer either way round.
            lengths[contiguous], is_padded = lengths.pop(contiguous), True
        # A load and a store of one element share a buffer, so that what is not stored is kept.
        key = op.array, op.parent, op.word("field"), *op.indices
        if key not in self._arrays:
            *rows, length = lengths.values()
            shape = *rows, length + PADDING // op.dtype.itemsize * is_padded
            type = ArrayType.get(shape, DTYPES[(*op.results, *op.values)[0].type], Space.SHARED)
            top = Writer.at_start(self._function.body.block, op.location)
            self._arrays[key] = top.insert(kernel.SharedOp, (), [type]).result
            self._arrays[key].name_hint = f"{op.array.name_hint or 'array'}_staged"
        run, indexing = (
            self._run(op, lengths, contiguous),
            index_computation(self._nest, self._plan, op),
        )
        return Buffer(self._arrays[key], op, lengths, contiguous, run, indexing)

    def _run(
        self, op: kernel.IndexedAccess, lengths: dict[Coordinate, int], along: Coordinate
    ) -> int:
        """Return how many neighbours a thread copies at once."""
        size, (*_, last) = op.dtype.itemsize, lengths
        if self._copier.has_lanes:
            return 1 if along is last else min(_CPU_RUN_BYTES // size, lengths[along], 16)
        each = max(math.prod(lengths.values()) // self._copier.threads.count, 1)
        run = min(_GPU_RUN_BYTES // size, lengths[along], each, 8)
        # In rows that are not aligned, a run would be several accesses that are not coalesced.
        strides = strides_of(self._context, self._function, op.array) if run > 1 else ()
        pitches = (stride for stride in strides if stride.head != "number")
        return run if all(self._holds(pitch.multiple_of(run)) for pitch in pitches) else 1

    def fetch_once(self, buffer: Buffer) -> None:
        w = Writer.before(buffer.access)
        # `aggregate-atomics` may have one block do the work of several, one after another.
        if find(self._function, kernel.AtomicOp):
            w.insert(kernel.BarrierOp)
        self._copier.copy(w, [buffer], self._load, lambda w, x, *rest: x.store(w, *rest))
        w.insert(kernel.BarrierOp)
        self._redirect(buffer)
        erase(buffer.access)

    def cut(self, chunking: _Chunking, buffers: Sequence[Buffer]) -> None:
        """Replace a loop with one over its chunks."""
        (loop, length, unit), w = chunking, Writer.before(chunking.loop)
        around = {x for buffer in buffers for x in buffer.lengths if not isinstance(x, int)}
        for outer in around - {loop} - self._axes.keys():
            counter, top = (
                outer.body.block.args[0],
                Writer.at_start(outer.body.block, outer.location),
            )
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
            return self._chunk(
                w, loop, buffers, w.add(loop.lb, w.multiply(units, unit)), stop, carried
            )

        chunks = w.loop((w.constant(0, i64), count, 1), one_chunk, *loop.operands[3:])
        chunks.attributes[low.ROLLED] = UnitAttr()
        if loop in self._plan.ahead:
            chunks.attributes[schedule.AHEAD] = UnitAttr()
        if any(x.access.writes for x in buffers):
            w.insert(kernel.BarrierOp)
        for buffer in buffers:
            buffer.access.drop_all_references()
        replace(loop, *chunks.results)

    def _chunk(
        self,
        w: Writer,
        loop: scf.ForOp,
        buffers: Sequence[Buffer],
        base: SSAValue,
        stop: SSAValue,
        carried: Sequence[SSAValue],
    ) -> Sequence[SSAValue]:
        """Emit the chunk whose counter begins at `base`, and which makes `stop` trips."""
        body, is_on_cores = loop.body.block, loop in self._plan.cores
        self._axes[loop] = _Axis(body.args[0], base, body.insert_arg(i64, len(body.args)))

        def fill(w: Writer, buffer: Buffer, places: Places, value: SSAValue) -> None:
            if is_on_cores and constant_of(stop) is None:  # They multiply the whole chunk.
                value = w.select(w.compare("slt", places[loop], stop), value, 0)
            buffer.store(w, places, value)

        def trip(w: Writer, place: SSAValue, *carried: SSAValue) -> Sequence[SSAValue]:
            place.name_hint = body.args[0].name_hint
            return inline(w, body, [w.add(base, place), *carried, place])

        w.insert(kernel.BarrierOp)
        if loads := [x for x in buffers if x.access.reads]:
            self._copier.copy(w, loads, self._load, fill)
            w.insert(kernel.BarrierOp)
        for buffer in buffers:
            self._redirect(buffer)
            buffer.access.detach()
        if is_on_cores:
            return self._multiply(w, loop, buffers, *carried)
        inner = w.loop((w.constant(0, i64), stop, 1), trip, *carried)
        if (constant_of(stop) or math.inf) <= _MAX_UNROLLED and not self._copier.has_lanes:
            inner.attributes[low.UNROLLED] = UnitAttr()
        if stores := [x for x in buffers if x.access.writes]:
            w.insert(kernel.BarrierOp)
            self._copier.copy(w, stores, lambda w, x, places: x.load(w, places), self._store)
        return inner.results

    def _multiply(
        self, w: Writer, loop: scf.ForOp, buffers: Sequence[Buffer], total: SSAValue
    ) -> Sequence[SSAValue]:
        factors = sorted(buffers, key=lambda buffer: self._plan.lanes in buffer.lengths)
        places = (
            self._axes[x].place for buffer in factors for x in buffer.lengths if x is not loop
        )
        depths = ArrayAttr(IntAttr([*buffer.lengths].index(loop)) for buffer in factors)
        operands = [total, *(buffer.array for buffer in factors), *places]
        length = IntAttr(factors[0].lengths[loop])
        return w.insert(schedule.ProductOp, operands, [f32], depths=depths, length=length).results

    def _redirect(self, buffer: Buffer) -> None:
        """Put an access to its buffer in the place of a staged access, which then has no uses."""
        w, op = Writer.before(buffer.access), buffer.access
        places = {x: self._axes[x].place for x in buffer.lengths}
        if op.writes:
            buffer.store(w, places, op.values[0])
        else:
            op.results[0].replace_all_uses_with(buffer.load(w, places))

    def _access(self, w: Writer, buffer: Buffer, places: Places) -> kernel.IndexedAccess:
        """Emit the access as the work item and trip at some position of the buffer make it."""
        axes = ((self._axes[x], place) for x, place in places.items())
        copies = {axis.value: w.add(axis.origin, place) for axis, place in axes}
        for op in buffer.indexing:
            w.copy(op, copies)
        made = w.copy(buffer.access, copies)
        del made.attributes[schedule.STAGED]
        return made

    def _load(self, w: Writer, buffer: Buffer, places: Places) -> SSAValue:
        return self._access(w, buffer, places).results[0]

    def _store(self, w: Writer, buffer: Buffer, places: Places, value: SSAValue) -> None:
        items = ((self._items[x], place) for x, place in places.items() if isinstance(x, int))
        shifted = [(op.repeated, x) for op, x in items if constant_of(op.repeated) is None]
        are_own = [w.compare("sge", place, repeated) for repeated, place in shifted]
        is_own = reduce(w.and_, are_own) if are_own else None
        made = self._access(w, buffer, places)
        made.operands[len(made.operands) - 1] = value
        made.attributes[schedule.FOR_BLOCK] = UnitAttr()
        if is_own:
            guard(made, is_own)


def _name_of(coordinate: Coordinate) -> str:
    """Return a coordinate as the attribute `schedule.staged` names it."""
    if isinstance(coordinate, int):
        return str(coordinate)
    return "chunk" if schedule.CHUNK in coordinate.attributes else "trips"
