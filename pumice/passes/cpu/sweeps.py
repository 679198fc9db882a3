"""Vectorizes a loop whose lanes have ranges that overlap, by giving them one counter.

    for k in range(start, stop):    ->    for k in the union of the lanes' ranges:
        total += f(x, a[k])                   total += f(x, a[k])  where start <= k < stop

A read at the counter is then one scalar load, where it would have been a gather. Each lane still
makes its own trips, in its own order. If few neighbouring lanes overlap, the union is about as long
as all the ranges together, so each lane instead runs the scalar loop in turn.
"""

from collections.abc import Callable, Sequence

from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import SSAValue

from pumice.dialects.lanes import element_of
from pumice.dialects.writer import Writer
from pumice.passes import threads
from pumice.passes.cpu.lane_values import LaneValues
from pumice.passes.cpu.vectors import Mask, Vectors, lowest_lane

Values = Sequence[SSAValue]
Trip = Callable[[Writer, Mask, Values], Values]
"""From the counter and the carried vectors, to the next of those vectors."""


def sweep(w: Writer, values: LaneValues, loop: scf.ForOp, mask: Mask, trip: Trip) -> Values:
    """Emit `loop` under a mask, and return its results."""
    v, zero = values.vectors, w.constant(0, loop.lb.type)
    starts, stops = (v.blend(w, mask, values.vector(w, x), zero) for x in (loop.lb, loop.ub))

    def together(w: Writer) -> Values:
        initial = [values.vector(w, x) for x in loop.iter_args]
        return _union(w, v, starts, stops, initial, trip)

    def in_turn(w: Writer) -> Values:
        values.lane_by_lane(w, loop, mask)
        return [values[x] if x.uses else v.filled(w, 0, x.type) for x in loop.results]

    return w.branch(_mostly_overlap(w, v, starts, stops), together, in_turn).results


def _less(
    w: Writer, v: Vectors, left: SSAValue, right: SSAValue, predicate: str = "slt"
) -> SSAValue:
    return v.map(w, arith.CmpiOp, [left, right], i1, predicate)


def _mostly_overlap(w: Writer, v: Vectors, starts: SSAValue, stops: SSAValue) -> SSAValue:
    """Emit whether at least half of the lanes that have trips share some with the next lane."""
    following = [(lane + 1) % v.width for lane in range(v.width)]
    next_starts, next_stops = (v.shuffle(w, [x], following) for x in (starts, stops))
    busy = v.bits(w, _less(w, v, starts, stops))
    shared = v.where(w, _less(w, v, starts, next_stops), _less(w, v, next_starts, stops))
    counts = [w.apply(math.CtPopOp, x) for x in (busy, w.and_(busy, v.bits(w, shared)))]
    return w.compare("sle", counts[0], w.multiply(counts[1], 2))


def _union(
    w: Writer, v: Vectors, starts: SSAValue, stops: SSAValue, initial: Values, trip: Trip
) -> Values:
    """Run what is left of the lowest busy lane's range, until no lane is busy.

    Another lane joins in if its own next trip lies in that range.
    """
    type, last_of = element_of(starts.type), v.spill(w, stops)

    def test(w: Writer, nexts: SSAValue, *carried: SSAValue) -> Values:
        busy = v.bits(w, _less(w, v, nexts, stops))
        return [w.compare("ne", busy, 0), busy, nexts, *carried]

    def stretch(w: Writer, busy: SSAValue, nexts: SSAValue, *carried: SSAValue) -> Values:
        leader = lowest_lane(w, busy)
        start, stop = (threads.read(w, x, leader, type) for x in (v.spill(w, nexts), last_of))
        joins = v.where(w, _less(w, v, start, nexts, "sle"), _less(w, v, nexts, stop))
        ends = v.blend(w, joins, stops, start)

        def masked(w: Writer, counter: SSAValue, *carried: SSAValue) -> Values:
            active = v.where(w, _less(w, v, nexts, counter, "sle"), _less(w, v, counter, ends))
            following = trip(w, active, [counter, *carried])
            return [v.blend(w, active, *pair) for pair in zip(following, carried, strict=True)]

        results = w.loop((start, stop, 1), masked, *carried).results
        return [v.blend(w, joins, stop, nexts), *results]

    return w.repeat([starts, *initial], test, stretch).results[2:]
