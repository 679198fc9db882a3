"""The threads that share one work item, and the ways in which they pass a loop's variables on.

A team is some neighbouring lanes of a warp, though the team for a fold may span a block. Lane 0
takes the first few trips of a round, lane 1 the next few, and so on. Between rounds, all the lanes
hold the same variables.

The teams of a warp take every path together. A GPU would otherwise run them one after another.
"""

from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import UnitAttr, i1, i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import INTEGERS, bit_width, is_integer
from pumice.dialects.writer import Writer
from pumice.passes.threads import Threads

Values = Sequence[SSAValue]
Advance = Callable[[Writer, Values], Values]
"""Emits a lane's own trips: from the variables before them to the variables after them."""

_IDENTITIES: dict[type[Operation], float] = {
    **{arith.AddiOp: 0, arith.XOrIOp: 0, arith.MuliOp: 1},
    **{arith.AddfOp: -0.0, arith.MulfOp: 1.0},
}
_MAX_UNROLLED = 8


class Team:
    def __init__(self, function: FuncOp, size: int, is_outer: bool = False) -> None:
        """An outer team lies along the block's last dimension, and uses no warp operations."""
        w, threads = Writer.at_start(function.body.block, function.location), Threads(function)
        self._lanes = min(threads.size, threads.count)
        self.size, self.size_in_warp = size, 1 if is_outer else min(size, self._lanes)
        self.is_warp = self.size_in_warp == self._lanes
        dimension = sum(n > 1 for n in threads.shape) - 1 if is_outer else 0
        self.lane = w.index(kernel.ThreadIdxOp, dimension, i32)
        self._first = w.constant(0, i32) if self.is_warp else w.and_(threads.lane(w), -size)
        bits = i64 if threads.size > 32 else i32
        self._all = w.constant((1 << self.size_in_warp) - 1, bits)
        self._members = w.constant((1 << self._lanes) - 1, bits)

    def in_all_teams(self, w: Writer, condition: SSAValue) -> SSAValue:
        """Emit whether a condition holds for every team of the warp."""
        return condition if self.is_warp else w.compare("eq", self._votes(w, w.not_(condition)), 0)

    def _votes(self, w: Writer, condition: SSAValue) -> SSAValue:
        return w.insert(low.BallotOp, [condition, self._members], [self._all.type]).result

    def take(self, w: Writer, value: SSAValue, lane: SSAValue) -> SSAValue:
        """Emit a value as it is in one lane of the team."""
        word = _bits(w, value)
        wide = w.resize(word, i32, signed=False) if bit_width(word.type) < 32 else word
        operands = [wide, w.add(self._first, lane), w.resize(self._members, i32)]
        moved = w.insert(low.ShuffleOp, operands, [wide.type]).result
        moved = w.compare("ne", moved, 0) if word.type == i1 else w.resize(moved, word.type)
        return moved if word is value else w.convert(arith.BitcastOp, moved, value.type)

    def relay(self, w: Writer, state: Values, advance: Advance) -> tuple[Values, Values]:
        """Emit a round in which each lane in turn advances the variables, and hands them on.

        Return the variables after the round, and as they came to this lane.
        """
        count = len(state)

        def turn(w: Writer, lane: SSAValue, *both: SSAValue) -> Values:
            state, is_mine = both[:count], w.compare("eq", lane, self.lane)
            came = [w.select(is_mine, *pair) for pair in zip(state, both[count:], strict=True)]
            return [*(self.take(w, x, lane) for x in advance(w, state)), *came]

        loop = w.loop((w.constant(0, i32), self.size, 1), turn, *state, *state)
        if self.size <= _MAX_UNROLLED:
            loop.attributes[low.UNROLLED] = UnitAttr()
        return loop.results[:count], loop.results[count:]

    def settle(self, w: Writer, state: Values, advance: Advance) -> tuple[Values, Values]:
        """As `relay`, for variables that few trips change, such as a maximum.

        All lanes advance the same variables at once. Up to the first lane that changes them, that
        was the right input. The lanes after it try again from its result, until none changes any.
        """
        count = len(state)

        def attempt(w: Writer, start: SSAValue, *both: SSAValue) -> Values:
            mine = advance(w, both[:count])
            pairs = zip(mine, both, strict=False)
            differs = reduce(w.or_, (w.compare("ne", _bits(w, a), _bits(w, b)) for a, b in pairs))
            changes = w.and_(differs, w.compare("sge", self.lane, start))
            votes = self._votes(w, changes)
            return w.compare("ne", votes, 0), votes, *mine, *both

        def adopt(w: Writer, votes: SSAValue, *three: SSAValue) -> Values:
            mine, state, came = three[:count], three[count : 2 * count], three[2 * count :]
            own = w.and_(
                w.apply(arith.ShRUIOp, votes, w.resize(self._first, votes.type)), self._all
            )
            below = w.and_(w.subtract(own, 1), w.and_(w.not_(own), self._all))
            first = w.resize(w.apply(math.CtPopOp, below), i32)  # or the size, if there is none
            taken = [self.take(w, x, w.and_(first, self.size - 1)) for x in mine]
            if not self.is_warp:  # Another team of the warp may be the one that goes on.
                has_changed = w.compare("ne", own, 0)
                taken = [w.select(has_changed, *x) for x in zip(taken, state, strict=True)]
            is_later = w.compare("sgt", self.lane, first)
            came = [w.select(is_later, *pair) for pair in zip(taken, came, strict=True)]
            return w.add(first, 1), *taken, *came

        results = w.repeat([w.constant(0, i32), *state, *state], attempt, adopt).results
        return results[1 + count : 1 + 2 * count], results[1 + 2 * count :]

    def own_part(self, w: Writer, total: SSAValue, kind: type[Operation]) -> SSAValue:
        """Emit this lane's first part of a total. If `x op x` is `x`, each starts from it all."""
        if kind not in _IDENTITIES:
            return total
        return w.select(w.compare("eq", self.lane, 0), total, _IDENTITIES[kind])

    def join(self, w: Writer, part: SSAValue, kind: type[Operation]) -> SSAValue:
        """Emit the total of all the lanes' parts."""
        for shift in range(self.size.bit_length() - 1):
            other = w.apply(arith.XOrIOp, self.lane, 1 << shift)
            part = w.apply(kind, part, self.take(w, part, other))
        # A toolchain that may reorder float arithmetic need not do so alike in every lane.
        return self.take(w, part, w.constant(0, i32))


def _bits(w: Writer, value: SSAValue) -> SSAValue:
    if is_integer(value.type):
        return value
    return w.convert(arith.BitcastOp, value, INTEGERS[bit_width(value.type)])
