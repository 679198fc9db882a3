"""Lower Python's arithmetic to machine operations, as cheaply as the operands' ranges allow.

    i // 4         ->    i >> 2
    i % n          ->    remui(i, n)       (i >= 0 and n > 0; otherwise with the signs corrected)
    (i + 1) % n    ->    i + 1 - n if i + 1 >= n else i + 1      (see `wrapping`)

Needs: promoted narrow floats. Leaves: no `floordiv`, `mod`, `power` or `to_int`, and no division
that can trap.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import StringAttr, i32
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width, is_integer
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.base import KernelPass
from pumice.passes.lowering.wrapping import find_wraps
from pumice.passes.rewriting import find, replace


@dataclass(frozen=True)
class LowerArithmetic(KernelPass):
    name = "lower-arithmetic"
    takes_functions = True

    saturates: bool = False
    """Whether the target's own conversions to int32 and int64 saturate, so that they may stay."""

    def run(self, context: Context, function: FuncOp) -> None:
        divisions = find(function, kernel.Division)
        if integral := [op for op in divisions if is_integer(op.result.type)]:
            ranges = Ranges(function)
            wraps = find_wraps(context, ranges, integral)
            for op, known in [(op, [ranges.at(op, x) for x in op.operands]) for op in integral]:
                if op in wraps:
                    _replace_division(op, *wraps[op].divide(Writer.before(op), *op.operands))
                else:
                    _replace_division(op, *_divide_integers(Writer.before(op), op, *known))
        for op in find(function, kernel.Division):
            _replace_division(op, *_divide_floats(Writer.before(op), *op.operands))
        for op in find(function, kernel.PowerOp):
            replace(op, _power(Writer.before(op), *op.operands))
        for op in find(function, math.PowFOp):
            # A few products are within the error that `pow` is allowed.
            if (exponent := constant_of(op.operands[1])) in (-2, -1, 1, 2, 3, 4):
                w, base = Writer.before(op), op.operands[0]
                base = base if exponent > 0 else w.apply(arith.DivfOp, 1, base)
                replace(op, _product(w, arith.MulfOp, base, int(abs(exponent))))
        for op in find(function, kernel.ToIntOp):
            is_native = not op.unsigned and bit_width(op.result.type) >= 32
            if not (self.saturates and is_native):
                replace(op, _saturate(Writer.before(op), op))


def _replace_division(op: Operation, quotient: SSAValue, remainder: SSAValue) -> None:
    replace(op, quotient if isinstance(op, kernel.FloorDivOp) else remainder)


def _divide_integers(
    w: Writer, op: kernel.Division, dividends: Interval, divisors: Interval
) -> tuple[SSAValue, SSAValue]:
    a, b = op.operands
    unsigned = op.unsigned is not None or min(dividends.low, divisors.low) >= 0
    if divisors.low == divisors.high > 0 and divisors.low.bit_count() == 1:
        shift = arith.ShRUIOp if unsigned else arith.ShRSIOp
        return w.apply(shift, a, divisors.low.bit_length() - 1), w.and_(a, divisors.low - 1)
    if unsigned:
        if divisors.low > 0:
            return w.apply(arith.DivUIOp, a, b), w.apply(arith.RemUIOp, a, b)
        safe = w.apply(arith.MaxUIOp, b, 1)
        quotient = w.select(w.compare("eq", b, 0), 0, w.apply(arith.DivUIOp, a, safe))
        return quotient, w.apply(arith.RemUIOp, a, safe)
    if divisors.low > 0:
        quotient, remainder = w.apply(arith.DivSIOp, a, b), w.apply(arith.RemSIOp, a, b)
        is_over = w.compare("slt", remainder, 0)
    else:
        # Dividing by 0 traps, and so can dividing by -1. For both, a // b is a * b.
        is_trivial = w.compare("ule", w.add(b, 1), 1)
        safe = w.select(is_trivial, 1, b)
        quotient = w.select(is_trivial, w.multiply(a, b), w.apply(arith.DivSIOp, a, safe))
        remainder = w.apply(arith.RemSIOp, a, safe)
        signs_differ = w.compare("slt", w.apply(arith.XOrIOp, remainder, b), 0)
        is_over = w.and_(w.compare("ne", remainder, 0), signs_differ)
    floored = w.subtract(quotient, w.resize(is_over, a.type, signed=False))
    return floored, w.select(is_over, w.add(remainder, b), remainder)


def _divide_floats(w: Writer, a: SSAValue, b: SSAValue) -> tuple[SSAValue, SSAValue]:
    """Emit `divmod(a, b)` for floats.

    The remainder is exact, and the quotient is the whole number that goes with it.
    """
    exact = w.apply(kernel.LibmOp, a, b, function=StringAttr("fmod"))
    is_inexact = w.compare("une", exact, 0)
    signs_differ = w.compare("ne", w.compare("olt", b, 0), w.compare("olt", exact, 0))
    is_over = w.and_(is_inexact, signs_differ)
    remainder = w.select(is_over, w.apply(arith.AddfOp, exact, b), exact)
    remainder = w.select(is_inexact, remainder, w.apply(math.CopySignOp, 0, b))

    near = w.apply(arith.DivfOp, w.apply(arith.SubfOp, a, exact), b)
    near = w.select(is_over, w.apply(arith.SubfOp, near, 1), near)
    whole = w.apply(math.FloorOp, near)
    is_short = w.compare("ogt", w.apply(arith.SubfOp, near, whole), 0.5)
    whole = w.select(is_short, w.apply(arith.AddfOp, whole, 1), whole)
    ratio = w.apply(arith.DivfOp, a, b)
    whole = w.select(w.compare("une", near, 0), whole, w.apply(math.CopySignOp, 0, ratio))
    return w.select(w.compare("oeq", b, 0), ratio, whole), remainder


def _product(w: Writer, multiply: type[Operation], base: SSAValue, count: int) -> SSAValue:
    if count <= 1:
        return base if count else w.constant(1, base.type)
    half = _product(w, multiply, base, count // 2)
    square = w.apply(multiply, half, half)
    return w.apply(multiply, square, base) if count % 2 else square


def _power(w: Writer, base: SSAValue, exponent: SSAValue) -> SSAValue:
    width = bit_width(base.type)
    if (count := constant_of(exponent)) is not None:
        return _product(w, arith.MuliOp, base, count % (1 << width))

    def square_and_multiply(
        w: Writer, bit: SSAValue, total: SSAValue, square: SSAValue
    ) -> list[SSAValue]:
        is_set = w.compare("ne", w.and_(w.apply(arith.ShRUIOp, exponent, bit), 1), 0)
        return [w.select(is_set, w.multiply(total, square), total), w.multiply(square, square)]

    bits = w.constant(0, base.type), width, 1
    return w.loop(bits, square_and_multiply, w.constant(1, base.type), base).results[0]


def _saturate(w: Writer, op: kernel.ToIntOp) -> SSAValue:
    x, type = op.operands[0], op.result.type
    size = 1 << bit_width(type)
    low, limit = (0, size) if op.unsigned else (-size // 2, size // 2)  # both exact as floats
    if op.unsigned and bit_width(type) < 24:  # Then the greatest integer is exact as a float too.
        x = w.select(w.compare("ogt", x, 0), x, 0)
        x = w.select(w.compare("olt", x, limit - 1), x, limit - 1)
        return w.resize(w.convert(arith.FPToSIOp, x, i32), type)
    is_inside = w.and_(w.compare("oge", x, low), w.compare("olt", x, limit))
    result = w.convert(
        arith.FPToUIOp if op.unsigned else arith.FPToSIOp, w.select(is_inside, x, 0), type
    )
    return w.select(
        w.compare("oge", x, limit), limit - 1, w.select(w.compare("olt", x, low), low, result)
    )
