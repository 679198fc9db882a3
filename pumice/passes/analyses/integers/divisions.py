"""Reads an integer as a quotient or a remainder, in each of the ways that it is one.

    x >> 4    ->    x // 16              x // (m * n)    ->    (x // m) // n
    x & 15    ->    x % 16               x % m           ->    (x % (m * n)) % m

The two rules on the right let the quotients and remainders that split a flat index into three be
paired up, however they were computed.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.ir import Operation

from pumice.dialects import kernel
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.integers.polynomial import Polynomial


@dataclass(frozen=True)
class Reading:
    """An integer read as `dividend // divisor` or `dividend % divisor`.

    The reading is valid if all `factors` are positive.
    """

    is_quotient: bool
    dividend: Polynomial
    divisor: Polynomial
    factors: tuple[Polynomial, ...]

    def pairs_with(self, remainder: "Reading") -> bool:
        """Return whether this reading is the quotient of the division that leaves `remainder`."""
        is_one_division = (self.dividend, self.divisor) == (remainder.dividend, remainder.divisor)
        return self.is_quotient and not remainder.is_quotient and is_one_division


def readings(expressions: Expressions, atom: int) -> Iterator[Reading]:
    if (own := _as_written(expressions, atom)) is None:
        return
    yield own
    for other in range(len(expressions.values)):
        step = _as_written(expressions, other) if other != atom else None
        if step is None or (step.is_quotient, step.dividend) != (own.is_quotient, own.dividend):
            continue
        pair = own.divisor, step.divisor
        large, small = pair if own.is_quotient else pair[::-1]
        ratio, left_over = large.divide(small)
        if not left_over.terms:
            divisor = ratio if own.is_quotient else small
            yield Reading(own.is_quotient, Polynomial.atom(other), divisor, (small, ratio))


def _as_written(expressions: Expressions, atom: int) -> Reading | None:
    op = expressions.values[atom].owner
    if not isinstance(op, Operation) or len(op.operands) != 2 or "unsigned" in op.properties:
        return None
    number = constant_of(op.operands[1])
    match op:
        case kernel.Division():
            divisor = expressions.of(op.operands[1])
        case arith.ShRSIOp() if number is not None and 0 <= number < 64:
            divisor = Polynomial.of(1 << number)
        case arith.AndIOp() if number is not None and number > 0 and not number & (number + 1):
            divisor = Polynomial.of(number + 1)
        case _:
            return None
    is_quotient = isinstance(op, kernel.FloorDivOp | arith.ShRSIOp)
    return Reading(is_quotient, expressions.of(op.operands[0]), divisor, (divisor,))
