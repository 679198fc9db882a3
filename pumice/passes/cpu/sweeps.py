"""Vectorizes a loop whose lanes have ranges that overlap, by giving them one counter.

    for k in range(start, stop):    ->    for k in the union of the lanes' ranges:
        total += f(x, a[k])                   total += f(x, a[k])  where start <= k < stop

A read at the counter is then one scalar load, where it would have been a gather. Each lane still
makes its own trips, in its own order. If few neighbouring lanes overlap, the union is about as long
as all the ranges together, so each lane instead runs the scalar loop in turn.

Where a trip is a test and a long arm, whether some lane passes changes at random, and a branch on
that would often be mispredicted. So a first loop, with no branch, finds the trips that some lane
needs, and a second makes only those.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import i1, i32
from xdsl.ir import SSAValue

from pumice.dialects.writer import Writer
from pumice.passes import threads
from pumice.passes.analyses.cell_lists import WORD_TRIPS
from pumice.passes.cpu.lane_values import LaneValues
from pumice.passes.cpu.vectors import Mask, Vectors, lowest_lane

Values = Sequence[SSAValue]
Active = Callable[[Writer, SSAValue], SSAValue]
"""From a counter to the mask of the lanes that make that trip."""


@dataclass(frozen=True)
class Sweep:
    values: LaneValues
    loop: scf.ForOp
    trip: Callable[[Writer, Mask, Values], Values]
    """From the counter and the carried vectors, to the next of those vectors."""
    test: Callable[[Writer, Mask, SSAValue], SSAValue] | None
    """From the counter to the lanes for which the trip does anything, if that is worth asking."""

    @property
    def _vectors(self) -> Vectors:
        return self.values.vectors

    def emit(self, w: Writer, mask: Mask) -> Values:
        """Emit the loop under a mask, and return its results."""
        values, v, loop = self.values, self._vectors, self.loop
        zero = w.constant(0, loop.lb.type)
        starts, stops = (v.blend(w, mask, values.vector(w, x), zero) for x in (loop.lb, loop.ub))

        def in_turn(w: Writer) -> Values:
            values.lane_by_lane(w, loop, mask)
            return [values[x] if x.uses else v.filled(w, 0, x.type) for x in loop.results]

        busy, linked = self._links(w, starts, stops)
        links = w.multiply(w.apply(math.CtPopOp, linked), 2)
        mostly_overlap = w.compare("sle", w.apply(math.CtPopOp, busy), links)
        return w.branch(mostly_overlap, partial(self._union, starts, stops), in_turn).results

    def _compare(self, w: Writer, predicate: str, left: SSAValue, right: SSAValue) -> SSAValue:
        return self._vectors.map(w, arith.CmpiOp, [left, right], i1, predicate)

    def _links(self, w: Writer, starts: SSAValue, stops: SSAValue) -> tuple[SSAValue, SSAValue]:
        """Emit the bits of the lanes that have trips, and of those in which the next one starts."""
        v = self._vectors
        following = v.shuffle(w, [starts], [(lane + 1) % v.width for lane in range(v.width)])
        is_later = self._compare(w, "sle", starts, following)
        inside = v.bits(w, v.where(w, is_later, self._compare(w, "slt", following, stops)))
        busy = v.bits(w, self._compare(w, "slt", starts, stops))
        return busy, w.and_(inside, w.apply(arith.ShRUIOp, busy, 1))

    def _union(self, starts: SSAValue, stops: SSAValue, w: Writer) -> Values:
        """Run the ranges of the lowest busy lane and those linked to it, until no lane is busy.

        Those ranges leave no gap, so each trip has an active lane. Any other lane joins in if its
        own next trip lies among them.
        """
        v, type = self._vectors, self.loop.lb.type
        stop_of = v.spill(w, stops)

        def is_busy(w: Writer, nexts: SSAValue, *carried: SSAValue) -> Values:
            busy, linked = self._links(w, nexts, stops)
            return [w.compare("ne", busy, 0), busy, linked, nexts, *carried]

        def stretch(
            w: Writer, busy: SSAValue, linked: SSAValue, nexts: SSAValue, *carried: SSAValue
        ) -> Values:
            first, last = (lowest_lane(w, x) for x in (busy, w.and_(busy, w.not_(linked))))
            start = threads.read(w, v.spill(w, nexts), first, type)
            stop = threads.read(w, stop_of, last, type)
            if self.test:  # The difference of the two cannot wrap as an unsigned number.
                length = w.apply(arith.MinUIOp, w.subtract(stop, start), WORD_TRIPS)
                stop = w.add(start, length)
            joins = v.where(
                w, self._compare(w, "sle", start, nexts), self._compare(w, "slt", nexts, stop)
            )
            ends = v.blend(w, joins, stops, start)

            def active(w: Writer, k: SSAValue) -> SSAValue:
                return v.where(
                    w, self._compare(w, "sle", nexts, k), self._compare(w, "slt", k, ends)
                )

            run = self._needed_trips if self.test else self._all_trips
            return [v.blend(w, joins, stop, nexts), *run(w, start, stop, active, carried)]

        initial = (self.values.vector(w, x) for x in self.loop.iter_args)
        return w.repeat([starts, *initial], is_busy, stretch).results[3:]

    def _trip(self, active: Active, w: Writer, k: SSAValue, *carried: SSAValue) -> Values:
        following = self.trip(w, mask := active(w, k), [k, *carried])
        return [self._vectors.blend(w, mask, *x) for x in zip(following, carried, strict=True)]

    def _all_trips(
        self, w: Writer, start: SSAValue, stop: SSAValue, active: Active, carried: Values
    ) -> Values:
        return w.loop((start, stop, 1), partial(self._trip, active), *carried).results

    def _needed_trips(
        self, w: Writer, start: SSAValue, stop: SSAValue, active: Active, carried: Values
    ) -> Values:
        def note(w: Writer, k: SSAValue, needed: SSAValue) -> Values:
            assert self.test is not None
            passes = self._vectors.any(w, self.test(w, active(w, k), k))
            # LLVM would turn a select of the bit back into a branch.
            place = w.resize(w.subtract(k, start), i32)
            return [
                w.or_(needed, w.apply(arith.ShLIOp, w.resize(passes, i32, signed=False), place))
            ]

        def make(w: Writer, needed: SSAValue, *carried: SSAValue) -> Values:
            k = w.add(start, w.resize(lowest_lane(w, needed), start.type))
            return [w.and_(needed, w.subtract(needed, 1)), *self._trip(active, w, k, *carried)]

        def has_more(w: Writer, needed: SSAValue, *carried: SSAValue) -> Values:
            return [w.compare("ne", needed, 0), needed, *carried]

        found = w.loop((start, stop, 1), note, w.constant(0, i32))
        return w.repeat([found.results[0], *carried], has_more, make).results[1:]
