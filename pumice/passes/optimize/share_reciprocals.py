"""Where many bfloat16 numbers have one divisor, multiply them by its reciprocal.

    a / d;  b / d; ...    ->    r = 1 / d;  a * r;  b * r; ...

The results have the same bits. A quotient of two numbers of 8 bits is never near enough to a tie
for float32's error to matter, and a divisor is first scaled so that its reciprocal is normal.

Needs: shared expressions, narrow floats that are not yet promoted, and a target that keeps
denormals. Leaves: a copy of the reciprocal for each division, for `share-expressions`.
"""

from collections import Counter
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import bf16, f32
from xdsl.ir import SSAValue

from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace

_SCALE = 2.0**64


@dataclass(frozen=True)
class ShareReciprocals(KernelPass):
    name = "share-reciprocals"
    takes_functions = True

    least: int = 4
    """The least number of divisions by one divisor, in one block, for which the rewrite pays."""

    def run(self, context: Context, function: FuncOp) -> None:
        divisions = [op for op in find(function, arith.DivfOp) if op.result.type == bf16]
        counts = Counter((op.parent, op.rhs) for op in divisions)
        for op in [op for op in divisions if counts[op.parent, op.rhs] >= self.least]:
            replace(op, _divide(Writer.before(op), op.lhs, op.rhs))


def _divide(w: Writer, dividend: SSAValue, divisor: SSAValue) -> SSAValue:
    a, b = (w.convert(arith.ExtFOp, x, f32) for x in (dividend, divisor))
    size = w.apply(math.AbsFOp, b)
    scale = w.select(w.compare("ogt", size, _SCALE), 1 / _SCALE, w.constant(1, f32))
    scale = w.select(w.compare("olt", size, 1 / _SCALE), _SCALE, scale)
    reciprocal = w.apply(arith.DivfOp, 1, w.apply(arith.MulfOp, b, scale))
    quotient = w.apply(arith.MulfOp, w.apply(arith.MulfOp, a, scale), reciprocal)
    return w.convert(arith.TruncFOp, quotient, bf16)
