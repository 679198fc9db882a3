"""Deal the trips of a loop out to a team of threads, and leave only its true chain in order.

    for k in range(n):           for k in range(4 * lane, n, 32):       (8 lanes, 4 trips each)
        s += exp(a[i, k])  ->        e0, e1, e2, e3 = exp(a[i, k : k+4])
                                     for each lane in turn: s = s + e0 + e1 + e2 + e3

A row is then read in coalesced pieces, and the sum is still added up in order. A total that
combines exactly is kept in parts, as is a fold, and a float sum under `fastmath`. All lanes run the
code outside such loops, and lane 0 alone makes its writes. With one thread, this is unroll-and-jam
of the loop.

Needs: formed blocks, and staged accesses. Leaves: the `low` warp operations, and no
`schedule.round` or `schedule.term`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import zip_longest

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import UnitAttr, i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.schedule import Schedule, Split
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.dependence import inputs_of
from pumice.passes.analyses.nests.folds import fold_of
from pumice.passes.analyses.nests.legality import is_wide, needs_barriers
from pumice.passes.analyses.nests.nest import Nest, exit_of, is_formed, is_ragged
from pumice.passes.analyses.nests.trips import Trip, is_free, trip_of
from pumice.passes.base import KernelPass
from pumice.passes.optimize.share_expressions import share_expressions
from pumice.passes.optimize.tidy import tidy
from pumice.passes.rewriting import find, guard, replace, yielded
from pumice.passes.schedule.lockstep import Copies, Lockstep, is_for_each_item
from pumice.passes.schedule.sharing.folding import Rounds
from pumice.passes.schedule.sharing.teams import Team, Values

_SHORT_RUN = 4


class ShareOut(KernelPass):
    name = "share-out"

    def run(self, context: Context, function: FuncOp) -> None:
        if is_formed(function) and (plan := Schedule.read(function)).trips:
            _share(context, function, plan)
        for op in find(function, schedule.TermOp):  # A fold that is left runs in order.
            replace(op, op.value)


def _share(context: Context, function: FuncOp, plan: Schedule) -> None:
    team = _form_team(Nest(function), plan) if plan.team > 1 else None
    nest = Nest(function)
    free = {loop for loop, _ in plan.trips if is_free(nest, loop)}
    while loops := [x for x in find(function, scf.ForOp) if schedule.TRIPS in x.attributes]:
        loop, nest = loops[-1], Nest(function)  # inner loops first
        split = schedule.split_of(loop) or Split()
        del loop.attributes[schedule.TRIPS]
        own = team if split.threads > 1 else None
        if loop in free:
            Rounds(context, nest, loop, fold_of(loop), own).write(split)
        else:
            _Sharing(nest, loop, trip_of(nest, loop), own).write(split)
    if free:  # A schedule's results overlap no other argument, so the others keep their values.
        tidy(context, function)
        share_expressions(function, {*function.body.block.args} - Nest(function).written)


def _form_team(nest: Nest, plan: Schedule) -> Team:
    shared = [loop for loop, split in plan.trips if split.threads > 1]
    outside = [op for op in nest.accesses if not any(loop.is_ancestor(op) for loop in shared)]
    read_back = [op for op in outside if isinstance(op, kernel.LoadOp) and op.array in nest.written]
    team = Team(nest.function, plan.team, plan.team_is_outer)
    for loop in [x for x in shared if needs_barriers(nest, x)]:
        for w in (Writer.before(loop), Writer.after(loop)):
            w.insert(kernel.BarrierOp)
    for op in filter(is_for_each_item, outside):
        guard(op, Writer.before(op).compare("eq", team.lane, 0))
    for op in read_back:  # Only lane 0 is sure to see what lane 0 has written.
        if is_wide(nest, plan):
            for w in (Writer.before(op), Writer.after(op)):
                w.insert(kernel.BarrierOp)
            continue
        uses, w = list(op.result.uses), Writer.after(op)
        taken = team.take(w, op.result, w.constant(0, i32))
        for use in uses:
            use.operation.operands[use.index] = taken
    return team


@dataclass(frozen=True)
class _Sharing:
    """Rewrites one loop. A round is the trips that run together."""

    nest: Nest
    loop: scf.ForOp
    trip: Trip
    team: Team | None

    def write(self, split: Split) -> None:
        loop, team, totals = self.loop, self.team, self.trip.totals if self.team else {}
        w, step = Writer.before(loop), constant_of(loop.step)
        # The distance is exact as an unsigned number, wherever the loop runs at all.
        distance = w.subtract(w.apply(arith.MaxSIOp, loop.ub, loop.lb), loop.lb)
        trips = distance if step == 1 else _ceil_divide(w, distance, step)
        state = list(loop.operands[3:])
        for n, kind in totals.items():
            state[n] = team.own_part(w, state[n], kind) if team else state[n]
        if find(loop, scf.ForOp):
            state = self._overlapping_rounds(w, trips, split, state)
        elif team and is_ragged(self.nest, loop):
            state = self._ragged_rounds(w, team, trips, split, state)
        else:
            state = self._rounds_and_remainder(w, trips, split, state)
        for n, kind in totals.items():
            state[n] = team.join(w, state[n], kind) if team else state[n]
        replace(loop, *state)

    def _overlapping_rounds(
        self, w: Writer, trips: SSAValue, split: Split, state: Values
    ) -> list[SSAValue]:
        """Write a long body just once. The last round is moved back, and skips what it repeats."""
        last = w.subtract(trips, split.extent)

        def round(w: Writer, number: SSAValue, *state: SSAValue) -> Values:
            nominal = w.multiply(number, split.extent)
            origin = w.apply(arith.MinSIOp, nominal, last)
            skipped = w.subtract(nominal, origin)
            return self._leave_if_done(w, self._round(w, origin, split, state, skipped))

        count = _ceil_divide(w, trips, split.extent)
        rounds = w.loop((w.constant(0, i64), count, 1), round, *state)
        rounds.attributes[low.ROLLED] = UnitAttr()
        return list(rounds.results)

    def _rounds_and_remainder(
        self, w: Writer, trips: SSAValue, split: Split, state: Values
    ) -> list[SSAValue]:
        """Write the full rounds, and then short ones for the trips that are left."""
        # Each turn of a relay costs a shuffle, so there a lane takes a few trips even at the end.
        run = min(split.run, _SHORT_RUN) if self.team and self.trip.is_relayed else 1
        short = Split(split.threads, run, run)
        full = w.apply(arith.ShRUIOp, trips, split.extent.bit_length() - 1)

        def round(w: Writer, number: SSAValue, *state: SSAValue) -> Values:
            origin = w.multiply(number, split.extent)
            return self._leave_if_done(w, self._round(w, origin, split, state))

        def short_round(w: Writer, origin: SSAValue, *state: SSAValue) -> Values:
            limit = trips if self.team else None
            return self._leave_if_done(w, self._round(w, origin, short, state, limit=limit))

        rounds = w.loop((w.constant(0, i64), full, 1), round, *state)
        rounds.attributes[low.ROLLED] = UnitAttr()
        if schedule.AHEAD in self.loop.attributes:
            rounds.attributes[schedule.AHEAD] = UnitAttr()
        bounds = w.multiply(full, split.extent), trips, short.extent
        remainder = w.loop(bounds, short_round, *rounds.results)
        remainder.attributes[low.ROLLED] = UnitAttr()
        return list(remainder.results)

    def _ragged_rounds(
        self, w: Writer, team: Team, trips: SSAValue, split: Split, state: Values
    ) -> list[SSAValue]:
        """Write rounds that may each be cut short, until no team of the warp has any left."""

        def round(w: Writer, origin: SSAValue, *state: SSAValue) -> Values:
            following = self._round(w, origin, split, state, limit=trips, may_be_empty=True)
            return w.add(origin, split.extent), *following

        def test(w: Writer, origin: SSAValue, *state: SSAValue) -> Values:
            is_over = w.compare("sge", origin, trips)
            if (done := self._flag) is not None:
                is_over = w.or_(is_over, state[done])
            return w.not_(team.in_all_teams(w, is_over)), origin, *state

        rounds = w.repeat([w.constant(0, i64), *state], test, round)
        rounds.attributes[low.ROLLED] = UnitAttr()
        return list(rounds.results[1:])

    def _leave_if_done(self, w: Writer, state: Values) -> Values:
        if (done := self._flag) is not None:
            flag = self.team.in_all_teams(w, state[done]) if self.team else state[done]
            w.insert(schedule.ExitOp, [flag])
        return state

    @property
    def _flag(self) -> int | None:
        """The position of the variable that says when the loop may end, if there is one."""
        exit, following = exit_of(self.loop), yielded(self.loop.body.block)
        return next((n for n in self.trip.chained if exit and following[n] is exit.done), None)

    def _round(
        self,
        w: Writer,
        origin: SSAValue,
        split: Split,
        state: Values,
        skipped: SSAValue | None = None,
        limit: SSAValue | None = None,
        may_be_empty: bool = False,
    ) -> Values:
        """Emit the round that begins with trip number `origin`, and return the variables after it.

        Its first `skipped` trips, and those from number `limit` on, have no effect.
        """
        loop, body = self.loop, self.loop.body.block
        copies: list[Copies] = [{} for _ in split.offsets]
        lockstep = Lockstep(copies, self.nest.varying(loop), self.nest.written)
        lane = w.resize(self.team.lane, i64) if self.team else w.constant(0, i64)
        first = w.multiply(lane, split.run)
        start = w.add(loop.lb, w.multiply(origin, loop.step))
        own_start = w.add(start, w.multiply(first, loop.step))
        places = [lockstep.offset(w, first, offset) for offset in split.offsets]
        masks = [w.compare("sge", place, skipped) for place in places] if skipped else []
        counters = [
            lockstep.offset(w, own_start, n * constant_of(loop.step)) for n in split.offsets
        ]
        if limit:  # A trip that does not exist reads what the round's first one does.
            left = w.apply(arith.MinSIOp, w.subtract(limit, origin), split.extent)
            left = w.apply(arith.MaxSIOp, left, 0)
            masks = [w.compare("slt", place, left) for place in places]
            counters = [w.select(mask, x, start) for mask, x in zip(masks, counters, strict=True)]
        for own, counter in zip(copies, counters, strict=True):
            own[body.args[0]] = counter

        def number_trips(w: Writer, op: Operation) -> bool:
            is_own = op.operands[0] is body.args[0]
            for own, place in zip(copies, places, strict=True) if is_own else ():
                own.update(zip(op.results, (start, place), strict=True))
            return is_own

        lockstep.masks = masks
        lockstep.special[schedule.RoundOp] = number_trips
        if limit and may_be_empty:
            self._head_if(w, w.compare("slt", origin, limit), lockstep)
        else:
            lockstep.emit(w, self.trip.head)
        trips = list(zip_longest(copies, masks))
        for at in range(0, len(trips), split.run):
            state = self._run(w, trips[at : at + split.run], state)
        return state

    def _head_if(self, w: Writer, condition: SSAValue, lockstep: Lockstep) -> None:
        """Emit the heads under a condition. Where it is false, their results are 0."""
        used = {
            *yielded(self.loop.body.block),
            *(x for op in self.trip.rest for x in inputs_of(op)),
        }
        given = [x for op in self.trip.head for x in op.results if x in used]
        pairs = [(copies, value) for copies in lockstep.copies for value in given]

        def head(w: Writer) -> Values:
            lockstep.emit(w, self.trip.head)
            return [copies[value] for copies, value in pairs]

        branch = w.branch(condition, head, lambda w: [w.constant(0, x.type) for _, x in pairs])
        for (copies, value), result in zip(pairs, branch.results, strict=True):
            copies[value] = result

    def _run(
        self, w: Writer, trips: Sequence[tuple[Copies, SSAValue | None]], state: Values
    ) -> Values:
        """Finish one run of neighbouring trips in each lane, whose heads have been written."""
        everything, chained = range(len(state)), self.trip.chained
        if not self.team or not chained:
            return self._in_order(w, self.trip.rest, trips, everything, state)

        def advance(w: Writer, before: Values) -> Values:
            return self._in_order(w, self.trip.chain, trips, chained, before)

        pass_on = self.team.settle if self.trip.selects else self.team.relay
        after, came = pass_on(w, [state[n] for n in chained], advance)
        own = dict(enumerate(state)) | dict(zip(chained, came, strict=True))
        own = dict(enumerate(self._in_order(w, self.trip.rest, trips, everything, [*own.values()])))
        return [*(own | dict(zip(chained, after, strict=True))).values()]

    def _in_order(
        self,
        w: Writer,
        ops: Sequence[Operation],
        trips: Sequence[tuple[Copies, SSAValue | None]],
        positions: Sequence[int],
        state: Values,
    ) -> Values:
        """Emit part of the body for one trip after another. It takes and gives some variables."""
        body = self.loop.body.block
        variables, following = ([x[n] for n in positions] for x in (body.args[1:], yielded(body)))

        def advance(w: Writer, heads: Copies, state: Values) -> Values:
            copies = heads | dict(zip(variables, state, strict=True))
            for op in ops:
                w.copy(op, copies)
            return [copies.get(x, x) for x in following]

        for heads, mask in trips:
            if mask is None:
                state = advance(w, heads, state)
            else:
                arms = (lambda w, h=heads, s=state: advance(w, h, s)), (lambda _, s=state: s)
                state = w.branch(mask, *arms).results
        return state


def _ceil_divide(w: Writer, count: SSAValue, divisor: int) -> SSAValue:
    whole = w.apply(arith.DivUIOp, count, divisor)
    return w.add(whole, w.resize(w.compare("ne", w.multiply(whole, divisor), count), i64, False))
