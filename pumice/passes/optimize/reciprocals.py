"""Divides by a value of the launch with a multiplication, for `narrow-indices`.

    a // d    ->    a * M >> 62        where the host computes M = 2**62 // d + 1

`M * d` exceeds 2**62 by at most `d`, so the quotient is exact as long as `a * d < 2**62`. The host
passes `M` in two halves, which makes the product two multiplications of 32 bits.
"""

from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects.types import bit_width
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.launch import formula_of
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.rewriting import defining_op, replace
from pumice.plan.formulas import Formula, binary, leaf

_SIGNED = (arith.DivSIOp, arith.RemSIOp)
DIVISIONS = (arith.DivUIOp, arith.RemUIOp, *_SIGNED)

_MAX_DIVISOR = 1 << 30
_SYMBOLS: dict[type[Operation], str] = {arith.AddiOp: "+", arith.SubiOp: "-", arith.MuliOp: "*"}


@dataclass(frozen=True)
class LaunchDivision:
    """A division whose dividend has a magnitude under 2**32, by a formula from 1 to 2**30."""

    op: Operation
    divisor: Formula

    @staticmethod
    def of(
        op: Operation, ranges: Ranges, meets: Callable[[Formula], bool]
    ) -> "LaunchDivision | None":
        """Return `None` if `op` is no such division. `meets` asks the launch a condition."""
        dividend, divisor = op.operands
        width = bit_width(dividend.type)
        fitting = Interval.signed(32) if isinstance(op, _SIGNED) else Interval(0, 2**32 - 1)
        if width < 32 or (width > 32 and not ranges.at(op, dividend).within(fitting)):
            return None
        guard = defining_op(divisor, arith.MaxUIOp)  # which `lower-arithmetic` puts against 0
        formula = _formula(ranges, guard.lhs if guard and constant_of(guard.rhs) == 1 else divisor)
        if formula is None or all(part.head == "number" for part in formula.leaves()):
            return None
        # A variant's arguments are computed only for launches that meet its conditions, so the
        # host never divides by 0.
        known = ranges.launch.of(formula)
        if known.low < 1 and not meets(formula.at_least(1)):
            return None
        if known.high > _MAX_DIVISOR and not meets(formula.at_most(_MAX_DIVISOR)):
            return None
        return LaunchDivision(op, formula)

    def rewrite(self) -> None:
        op, w = self.op, Writer.before(self.op)
        dividend, is_signed = w.resize(op.operands[0], i32), isinstance(op, _SIGNED)
        if is_signed:
            is_negative = w.compare("slt", dividend, 0)
            size = self._quotient(w, w.select(is_negative, w.subtract(0, dividend), dividend))
            result = w.select(is_negative, w.subtract(0, size), size)
        else:
            result = self._quotient(w, dividend)
        if isinstance(op, arith.RemUIOp | arith.RemSIOp):
            result = w.subtract(dividend, w.multiply(result, w.launch_value(self.divisor, i32)))
        replace(op, w.resize(result, op.results[0].type, is_signed))

    def _quotient(self, w: Writer, dividend: SSAValue) -> SSAValue:
        magic = binary("//", 1 << 62, self.divisor) + 1
        # The host passes signed numbers.
        halves = magic // (1 << 32), binary("-", binary("%", magic + (1 << 31), 1 << 32), 1 << 31)
        wide = w.resize(dividend, i64, signed=False)
        high, low = (
            w.multiply(wide, w.resize(w.launch_value(half, i32), i64, signed=False))
            for half in halves
        )
        total = w.add(high, w.apply(arith.ShRUIOp, low, 32))
        return w.resize(w.apply(arith.ShRUIOp, total, 30), i32)


def _formula(ranges: Ranges, value: SSAValue, depth: int = 4) -> Formula | None:
    """Return a formula that equals an integer wherever the formula fits the integer's type."""
    op = value.owner
    if (number := constant_of(value)) is not None:
        return leaf("number", number) if number >= 0 else None
    if formula := formula_of(ranges.function, value):
        return formula
    if isinstance(op, arith.TruncIOp):
        return _formula(ranges, op.input, depth)
    if isinstance(op, arith.ExtSIOp):
        return formula_of(ranges.function, op.input)
    if isinstance(op, Operation) and type(op) in _SYMBOLS and depth:
        left = _formula(ranges, op.operands[0], depth - 1)
        right = left and _formula(ranges, op.operands[1], depth - 1)
        return left and right and binary(_SYMBOLS[type(op)], left, right)
    return None
