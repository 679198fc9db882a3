"""Range analysis: computes the interval of every integer in a kernel, read as signed.

The analysis walks the kernel in program order. Inside a branch or a loop, the condition tightens
what is known. A loop is walked again until the intervals of the values that it carries stop
growing.
"""

import operator
from collections.abc import Callable, Iterable

from xdsl.dialects import arith, math, scf
from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width, is_integer
from pumice.dialects.writer import constant_of
from pumice.language.signature import MAX_BLOCK
from pumice.passes.analyses.integers.conditions import Comparison, implied, on_entry
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.launch import LaunchBounds, formula_of, grid_of
from pumice.passes.rewriting import ops_of, yielded

_MAX_CHANGES = 4

Transfer = Callable[..., Interval | None]


def _if_not_negative(transfer: Transfer) -> Transfer:
    """Reuse a signed transfer function for an unsigned operation, if no operand is negative."""
    return lambda *operands: transfer(*operands) if min(x.low for x in operands) >= 0 else None


def _minimum(a: Interval, b: Interval) -> Interval:
    return Interval(min(a.low, b.low), min(a.high, b.high))


def _unsigned_minimum(a: Interval, b: Interval) -> Interval | None:
    highs = [x.high for x in (a, b) if x.low >= 0]
    return Interval(max(min(a.low, b.low), 0), min(highs)) if highs else None


def _maximum(a: Interval, b: Interval) -> Interval:
    return Interval(max(a.low, b.low), max(a.high, b.high))


def _and(a: Interval, b: Interval) -> Interval | None:
    masks = [x.high for x in (a, b) if x.low >= 0]
    return Interval(0, min(masks)) if masks else _any_bits(a, b)


def _any_bits(a: Interval, b: Interval) -> Interval:
    limit = 1 << max(a.magnitude, b.magnitude).bit_length()
    return Interval(0 if min(a.low, b.low) >= 0 else -limit, limit - 1)


def _shift(by: Callable[[Interval, Interval], Interval]) -> Transfer:
    return lambda a, n: (
        by(a, Interval(1 << n.low, 1 << n.high)) if n.within(Interval(0, 63)) else None
    )


def _quotient(a: Interval, b: Interval) -> Interval:
    return Interval(-a.magnitude, a.magnitude)


def _remainder(a: Interval, b: Interval) -> Interval:
    return Interval(-b.magnitude if a.low < 0 else 0, b.magnitude)


def _unsigned_remainder(a: Interval, b: Interval) -> Interval | None:
    return a % b if b.low >= 0 else None


# The result over unbounded integers. Where that does not fit its type, the operation may wrap.
_TRANSFERS: dict[type[Operation], Transfer] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    kernel.FloorDivOp: operator.floordiv,
    kernel.ModOp: operator.mod,
    arith.DivSIOp: _quotient,
    arith.RemSIOp: _remainder,
    arith.DivUIOp: _if_not_negative(operator.floordiv),
    arith.RemUIOp: _unsigned_remainder,
    arith.MinSIOp: _minimum,
    arith.MaxSIOp: _maximum,
    arith.MinUIOp: _unsigned_minimum,
    arith.MaxUIOp: _if_not_negative(_maximum),
    arith.AndIOp: _and,
    arith.OrIOp: _any_bits,
    arith.XOrIOp: _any_bits,
    arith.ShLIOp: _shift(operator.mul),
    arith.ShRSIOp: _shift(operator.floordiv),
    arith.ShRUIOp: _if_not_negative(_shift(operator.floordiv)),
    arith.ExtSIOp: lambda a: a,
    arith.ExtUIOp: _if_not_negative(lambda a: a),
    arith.TruncIOp: lambda a: a,
}
_COMPARISONS = (arith.CmpiOp, arith.CmpfOp)


def whole_range(value: SSAValue) -> Interval:
    return Interval.signed(bit_width(value.type))


class Ranges:
    def __init__(self, function: FuncOp) -> None:
        self.function = function
        self.launch = LaunchBounds(function)
        self._defined: dict[SSAValue, Interval] = {}
        self._tightened: dict[SSAValue, Interval] = {}
        self._at_use: dict[Operation, dict[SSAValue, Interval]] = {}
        self._exact: set[Operation] = set()
        for parameter in _integers(function.body.block.args):
            formula = formula_of(function, parameter)
            self._defined[parameter] = (
                self.launch.of(formula) if formula else whole_range(parameter)
            )
        self._walk(function.body.block)

    def of(self, value: SSAValue) -> Interval:
        """Return an interval that holds for an integer wherever it is used."""
        return self._defined.get(value) or whole_range(value)

    def at(self, op: Operation, operand: SSAValue) -> Interval:
        """Return the interval of `operand` at `op`, tightened by the conditions around `op`."""
        return self._at_use.get(op, {}).get(operand) or self.of(operand)

    def is_exact(self, op: Operation) -> bool:
        """Return whether the result of `op` is what unbounded, signed integers would give."""
        return op in self._exact

    def _current(self, value: SSAValue) -> Interval:
        return self._tightened.get(value) or self.of(value)

    def _walk(self, block: Block) -> None:
        for op in ops_of(block):
            self._at_use[op] = self._tightened
            match op:
                case _ if not op.regions:
                    for result in op.results if len(op.results) == 1 else ():
                        if is_integer(result.type):
                            self._defined[result] = self._compute(op, result)
                    if type(op) is schedule.SpanOp:
                        self._defined |= dict.fromkeys(op.results, self._ids(op.axis.data))
                case scf.IfOp():
                    self._branch(op)
                case scf.ForOp():
                    self._for(op)
                case scf.WhileOp():
                    self._while(op)
                case _:
                    for region in op.regions:
                        self._walk(region.block)

    def _compute(self, op: Operation, result: SSAValue) -> Interval:
        if (number := constant_of(result)) is not None:
            return Interval.exactly(number)
        whole = whole_range(result)
        self._exact.discard(op)
        if type(op) in _COMPARISONS:
            return whole
        if transfer := _TRANSFERS.get(type(op)):
            operands = list(map(self._current, op.operands))
            signs_agree = "unsigned" not in op.properties or min(x.low for x in operands) >= 0
            if signs_agree and (exact := transfer(*operands)) and exact.within(whole):
                self._exact.add(op)
                return exact
        found = self._known_result_range(op)
        return whole.clip(found.low, found.high) if found else whole

    def _known_result_range(self, op: Operation) -> Interval | None:
        function, operands = self.function, op.operands
        if formula := formula_of(function, op.results[0]):
            return self.launch.of(formula)
        match op:
            case kernel.ThreadIdxOp():
                return Interval(0, (function.block_shape or MAX_BLOCK)[op.axis.data] - 1)
            case kernel.BlockIdxOp():
                blocks = self.launch.of(grid_of(function)[op.axis.data])
                return Interval(0, min(blocks.high, 2**31 - 1) - 1)
            case kernel.GlobalIdOp() if function.over:
                return self._ids(op.axis.data)
            case arith.ExtUIOp():
                return Interval(0, (1 << bit_width(operands[0].type)) - 1)
            case arith.ShRUIOp() if (count := self._current(operands[1])).within(Interval(1, 63)):
                return Interval(0, ((1 << bit_width(operands[0].type)) - 1) >> count.low)
            case kernel.ModOp() if "unsigned" in op.properties:
                return _unsigned_remainder(*map(self._current, operands))
            case math.CtPopOp():
                return Interval(0, 64)
            case arith.SelectOp():
                then = self._interval_given(implied(operands[0], True), operands[1])
                return then.hull(self._interval_given(implied(operands[0], False), operands[2]))
            case _:
                return None

    def _ids(self, axis: int) -> Interval:
        return Interval(0, min(self.launch.of(self.function.domain[axis]).high, 2**63 - 1) - 1)

    def _interval_given(self, comparisons: Iterable[Comparison], value: SSAValue) -> Interval:
        outer = self._tighten(comparisons)
        interval, self._tightened = self._current(value), outer
        return interval

    def _tighten(self, comparisons: Iterable[Comparison]) -> dict[SSAValue, Interval]:
        """Take comparisons as true from here on, and return what was known before."""
        outer = self._tightened
        known = self._tightened = dict(outer)
        for comparison in comparisons:
            predicate, left, right = comparison
            a, b = self._current(left), self._current(right)
            if predicate == "eq":
                known[left] = known[right] = a.clip(b.low, b.high)
            elif predicate == "ne":
                known[left], known[right] = _excluding(a, b), _excluding(b, a)
            elif predicate.startswith("s") or b.low >= 0:
                known[left] = a = a.clip(
                    0 if predicate[0] == "u" else a.low, b.high - comparison.gap
                )
                known[right] = b.clip(a.low + comparison.gap, b.high)
        return outer

    def _walk_guarded(self, block: Block) -> list[Interval | None]:
        """Walk a block under the condition that leads to it, and give the intervals it yields."""
        outer = self._tighten(on_entry(block))
        self._walk(block)
        assert block.last_op is not None
        given = [self._current(x) if is_integer(x.type) else None for x in block.last_op.operands]
        self._tightened = outer
        return given

    def _define(self, values: Iterable[SSAValue], intervals: Iterable[Interval | None]) -> None:
        self._defined.update((x, i) for x, i in zip(values, intervals, strict=True) if i)

    def _branch(self, op: scf.IfOp) -> None:
        arms = [self._walk_guarded(region.block) for region in op.regions if region.first_block]
        self._define(op.results, _hulls(arms[0], arms[-1]))

    def _for(self, op: scf.ForOp) -> None:
        counter, *carried = op.body.block.args
        start, stop = self._current(op.operands[0]), self._current(op.operands[1])
        self._defined[counter] = Interval(start.low, max(start.low, stop.high - 1))
        self._iterate_to_fixed_point(
            carried, op.operands[3:], lambda: self._walk_guarded(op.body.block)
        )
        if self._bound_totals(op, max(stop.high - start.low, 0)):
            self._walk_guarded(op.body.block)
        self._define(op.results, map(self._defined.get, carried))

    def _bound_totals(self, op: scf.ForOp, trips: int) -> bool:
        """Tighten each variable that a trip changes by a bounded amount, and say if any was."""
        (_, *carried), is_tighter = op.body.block.args, False
        for variable, first, last in zip(
            carried, op.operands[3:], yielded(op.body.block), strict=True
        ):
            if is_integer(variable.type) and (change := self.change(last, variable)):
                reach = self._current(first) + change * Interval(0, trips)
                if reach.within(whole_range(variable)) and not self.of(variable).within(reach):
                    self._defined[variable], is_tighter = (
                        self.of(variable).clip(reach.low, reach.high),
                        True,
                    )
        return is_tighter

    def change(
        self, value: SSAValue, variable: SSAValue, depth: int = _MAX_CHANGES
    ) -> Interval | None:
        """Return the interval of `value - variable`, if it comes from sums and choices."""
        op = value.owner
        if value is variable or not depth:
            return Interval.exactly(0) if value is variable else None
        if type(op) is arith.AddiOp:
            change = self.change(op.lhs, variable, depth - 1)
            return change and change + self.of(op.rhs)
        if type(op) is arith.SelectOp:
            then, otherwise = (self.change(x, variable, depth - 1) for x in op.operands[1:])
            return then and otherwise and then.hull(otherwise)
        return None

    def _while(self, op: scf.WhileOp) -> None:
        before, after = op.before_region.block, op.after_region.block
        assert before.last_op is not None
        forwarded = before.last_op.operands[1:]

        def trip() -> list[Interval | None]:
            self._define(op.results, self._walk_guarded(before)[1:])
            passing = list(on_entry(after))
            entering = (
                self._interval_given(passing, x) if is_integer(x.type) else None for x in forwarded
            )
            self._define(after.args, entering)
            return self._walk_guarded(after)

        self._iterate_to_fixed_point(before.args, op.operands, trip)

    def _iterate_to_fixed_point(
        self,
        carried: Iterable[SSAValue],
        initial: Iterable[SSAValue],
        trip: Callable[[], list[Interval | None]],
    ) -> None:
        carried = list(carried)
        first = [self._current(x) if is_integer(x.type) else None for x in initial]
        # Starting from an earlier visit's answer keeps nested loops from taking exponential time.
        guess = _hulls(
            first, [self._defined.get(x, i) for x, i in zip(carried, first, strict=True)]
        )
        grown = False
        while True:
            self._define(carried, guess)
            reached = _hulls(first, trip())
            wider = list(map(_widen, carried, guess, reached))
            if wider == guess:
                break
            guess, grown = wider, True
        if grown and reached != guess:
            # Widening overshot, and the loop's own condition has shown by how much.
            self._define(carried, reached)
            trip()


def _integers(values: Iterable[SSAValue]) -> list[SSAValue]:
    return [value for value in values if is_integer(value.type)]


def _hulls(some: list[Interval | None], others: list[Interval | None]) -> list[Interval | None]:
    return [a and b and a.hull(b) for a, b in zip(some, others, strict=True)]


def _excluding(a: Interval, b: Interval) -> Interval:
    if b.low != b.high:
        return a
    return a.clip(a.low + (a.low == b.low), a.high - (a.high == b.low))


def _widen(value: SSAValue, old: Interval | None, new: Interval | None) -> Interval | None:
    """Widen each bound that has grown, to 0 or to the type's limit, so that the analysis ends."""
    if old is None or new is None:
        return None
    whole = whole_range(value)
    low = old.low if new.low >= old.low else 0 if new.low >= 0 else whole.low
    return Interval(low, old.high if new.high <= old.high else whole.high)
