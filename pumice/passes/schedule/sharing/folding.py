"""Shares out the loops of a kernel that has folds, for `share-out`.

    for k in range(n):             for each round:  part = f(part, f(f(x0, x1), f(x2, x3)))
        total = f(total, x)   ->   total = the team's parts, joined by shuffles and shared memory

No trip of such a loop waits for another, so the trips that are left over make one masked round.
A row that fits one round needs no loop at all. It then stays in registers for the kernel's later
loops, and what they compute again is computed once.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects import math as math_ops
from xdsl.dialects.builtin import UnitAttr, i32, i64
from xdsl.ir import SSAValue

from pumice.dialects import kernel, low, schedule
from pumice.dialects.schedule import Split
from pumice.dialects.writer import Writer
from pumice.passes.analyses.nests.estimates import multiple_condition
from pumice.passes.analyses.nests.folds import Fold, Values
from pumice.passes.analyses.nests.nest import Nest, is_ragged
from pumice.passes.base import assume
from pumice.passes.rewriting import body_of, find, replace, select
from pumice.passes.schedule.lockstep import Copies, Lockstep
from pumice.passes.schedule.sharing.teams import Team
from pumice.passes.threads import Threads, in_loop, read, where, write
from pumice.plan.formulas import Formula

_BATCH = 8
"""How many rounds of a float sum are added up before they join the total."""
_RADIX = 8
"""How many parts a thread takes from shared memory between two barriers."""


@dataclass(frozen=True)
class Rounds:
    """Rewrites a fold, or else a loop that has no variables. Either counts from 0 by 1."""

    context: Context
    nest: Nest
    loop: scf.ForOp
    fold: Fold | None
    team: Team | None

    def write(self, split: Split) -> None:
        w, trips, fold = Writer.before(self.loop), self.loop.ub, self.fold
        zero, state = w.constant(0, i64), fold.identity if fold else ()
        if self._is_one_round(split):
            state = self._last_round(w, zero, split, state, is_only=True)
        else:
            full = w.apply(
                arith.ShRSIOp, w.apply(arith.MaxSIOp, trips, 0), split.extent.bit_length() - 1
            )
            state = self._full_rounds(w, full, split, state)
            state = self._remainder(w, w.multiply(full, split.extent), split, state)
        replace(self.loop, *(self._join(w, state) if fold and not fold.in_order else state))

    @property
    def _has_lanes(self) -> bool:
        return self.nest.function.lanes is not None

    def _meets(self, condition: Formula | bool) -> bool:
        return assume(self.context, self.nest.function, condition)

    def _is_one_round(self, split: Split) -> bool:
        """Where only some items' trips end within a run, the others should have wide accesses."""
        is_even = not is_ragged(self.nest, self.loop) or self._is_multiple(split.run)
        return is_even and not self._has_lanes and self._has_at_most(split.extent)

    def _has_at_most(self, trips: int) -> bool:
        bounds = self.nest.bounds
        return self._meets(
            bounds.condition(self.loop, -bounds.expressions.of(self.loop.ub) + trips)
        )

    def _is_multiple(self, factor: int) -> bool:
        return self._meets(
            factor == 1 or multiple_condition(self.nest.function, self.loop.ub, factor)
        )

    def _full_rounds(self, w: Writer, count: SSAValue, split: Split, state: Values) -> Values:
        """A float sum of many rounds is added up in batches, so that its error grows slowly."""

        def rounds(w: Writer, start: SSAValue, stop: SSAValue, state: Values) -> Values:
            def round(w: Writer, number: SSAValue, *state: SSAValue) -> Values:
                counters = self._counters(w, w.multiply(number, split.extent), split)
                return self._advance(w, state, self._heads(w, counters))

            return _rolled(w.loop((start, stop, 1), round, *state)).results

        zero, fold = w.constant(0, i64), self.fold
        adds = fold and select(fold.function, (arith.AddfOp, math_ops.FmaOp))
        if not (fold and adds) or self._has_at_most(_BATCH * split.extent):
            return rounds(w, zero, count, state)

        def batch(w: Writer, start: SSAValue, *state: SSAValue) -> Values:
            stop = w.apply(arith.MinSIOp, w.add(start, _BATCH), count)
            return fold.combine(w, state, rounds(w, start, stop, fold.identity))

        return _rolled(w.loop((zero, count, _BATCH), batch, *state)).results

    def _remainder(self, w: Writer, origin: SSAValue, split: Split, state: Values) -> Values:
        if not self._has_lanes:
            return self._last_round(w, origin, split, state)
        # A vector's lanes read neighbours under a mask, where clamped places would be gathered.
        short = Split(split.threads)

        def round(w: Writer, origin: SSAValue, *state: SSAValue) -> Values:
            (counter,) = self._counters(w, origin, short)
            if not self.team:
                return self._advance(w, state, self._heads(w, [counter]))
            exists, identity = w.compare("slt", counter, self.loop.ub), self._identity
            terms = w.branch(exists, lambda w: self._heads(w, [counter])[0], lambda _: identity)
            return self._advance(w, state, [terms.results])

        # The limit is never passed, but shows the estimate of the kernel's work how few these are.
        stop = w.apply(arith.MinSIOp, w.add(origin, split.extent), self.loop.ub)
        return _rolled(w.loop((origin, stop, short.extent), round, *state)).results

    @property
    def _identity(self) -> Values:
        return self.fold.identity if self.fold else ()

    def _lane(self, w: Writer) -> SSAValue:
        return w.resize(self.team.lane, i64) if self.team else w.constant(0, i64)

    def _counters(self, w: Writer, origin: SSAValue, split: Split) -> list[SSAValue]:
        first = w.add(origin, w.multiply(self._lane(w), split.run))
        return [w.add(first, offset) for offset in split.offsets]

    def _last_round(
        self, w: Writer, origin: SSAValue, split: Split, state: Values, is_only: bool = False
    ) -> Values:
        """Emit a round whose later trips may not exist. Those read what the last trip does.

        Where the trips are a multiple of a run, whole runs exist or not, so accesses stay wide.
        """
        unit = split.run if self._is_multiple(split.run) else 1
        left = w.subtract(self.loop.ub, origin)
        last = w.subtract(w.apply(arith.ShRSIOp, left, unit.bit_length() - 1), 1)

        def masked(w: Writer) -> Values:
            first, groups = w.multiply(self._lane(w), split.run // unit), list[_Group]()
            for offset in split.offsets[::unit]:
                number = w.add(first, offset // unit)
                start = w.add(origin, w.multiply(w.apply(arith.MinSIOp, number, last), unit))
                counters = [w.add(start, n) for n in range(unit)]
                groups.append(_Group(w.compare("sle", number, last), counters))
            return self._masked(w, groups, state)

        has_trips = self.nest.bounds.expressions.of(self.loop.ub) - 1
        if is_only and self._meets(self.nest.bounds.condition(self.loop, has_trips)):
            return masked(w)
        return w.branch(w.compare("sgt", left, 0), masked, lambda _: state).results

    def _masked(self, w: Writer, groups: Sequence["_Group"], state: Values) -> Values:
        if not (fold := self.fold):
            for group in groups:
                w.branch(group.exists, lambda w, group=group: self._heads(w, group.counters)[0])
            return ()
        heads, size = (
            self._heads(w, [x for y in groups for x in y.counters]),
            len(groups[0].counters),
        )
        totals: list[Values] = []
        for n, group in enumerate(groups):
            pairs = fold.combine_all(w, heads[n * size : (n + 1) * size]), fold.identity
            totals.append([w.select(group.exists, *x) for x in zip(*pairs, strict=True)])
        return self._advance(w, state, totals)

    def _heads(self, w: Writer, counters: Sequence[SSAValue]) -> list[Values]:
        """Emit some trips in step, and return the terms of each."""
        body, fold = self.loop.body.block, self.fold
        copies: list[Copies] = [{body.args[0]: counter} for counter in counters]
        lockstep = Lockstep(copies, self._varying, self.nest.written)
        lockstep.emit(w, fold.head if fold else body_of(body))
        terms = [op.value for op in fold.terms] if fold else []
        return [[own.get(x, x) for x in terms] for own in copies]

    @property
    def _varying(self) -> set[SSAValue]:
        arrays = self.nest.dependences.on(x.result for x in find(self.loop, kernel.LocalOp))
        return self.nest.varying(self.loop) | arrays

    def _advance(self, w: Writer, state: Values, terms: Sequence[Values]) -> Values:
        if not (fold := self.fold):
            return ()
        total = fold.combine_all(w, terms)
        return fold.combine(w, state, self._join(w, total) if fold.in_order else total)

    def _join(self, w: Writer, part: Values) -> Values:
        """Emit the total of a team's parts, in the order of its threads. Each thread gets it."""
        if not (team := self.team) or not (fold := self.fold):
            return part
        in_warp = team.size_in_warp
        for distance in (1 << n for n in range(in_warp.bit_length() - 1)):
            other = w.and_(w.apply(arith.XOrIOp, team.lane, distance), in_warp - 1)
            later = [team.take(w, x, other) for x in part]
            if fold.is_harmless:
                part = fold.combine(w, part, later)
            else:
                is_needed = w.compare("eq", w.and_(team.lane, 2 * distance - 1), 0)
                part = where(w, is_needed, fold.combine, part, later, part)
        if team.size == in_warp:
            return [team.take(w, x, w.constant(0, i32)) for x in part]
        covered = in_warp
        while covered < team.size:
            radix = min(_RADIX, team.size // covered)
            part = fold.combine_all(w, self._exchange(w, team, part, covered, radix))
            covered *= radix
        return part

    def _exchange(
        self, w: Writer, team: Team, part: Values, covered: int, radix: int
    ) -> list[Values]:
        """Emit the parts of `radix` groups of `covered` threads, each held by a group's first."""
        threads, items = Threads(self.nest.function), find(self.nest.function, schedule.ItemOp)
        count = math.prod(op.split.data.extent for op in items)
        place = w.constant(0, i32)
        for op in items:
            place = w.add(w.multiply(place, op.split.data.extent), w.resize(op.place, i32))
        arrays = [threads.scratch(x.type, count * team.size // covered, "parts") for x in part]
        group = w.apply(arith.ShRUIOp, team.lane, covered.bit_length() - 1)

        def publish(w: Writer) -> None:
            for array, value in zip(arrays, part, strict=True):
                write(w, array, w.add(w.multiply(group, count), place), value)

        if in_loop(self.loop.parent_op()) or (self.fold and self.fold.in_order):
            w.insert(kernel.BarrierOp)  # until all have read what the last trip put there
        w.branch(w.compare("eq", w.and_(team.lane, covered - 1), 0), publish)
        w.insert(kernel.BarrierOp)
        first = w.add(w.multiply(w.and_(group, -radix), count), place)
        load = partial(read, w)
        return [
            [load(x, w.add(first, n * count), y.type) for x, y in zip(arrays, part, strict=True)]
            for n in range(radix)
        ]


def _rolled(loop: scf.ForOp) -> scf.ForOp:
    loop.attributes[low.ROLLED] = UnitAttr()
    return loop


@dataclass(frozen=True)
class _Group:
    """Neighbouring trips that exist together or not at all."""

    exists: SSAValue
    counters: list[SSAValue]
