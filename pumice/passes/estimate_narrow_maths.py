"""Take the exponential of a float of under 32 bits from the processor's estimate.

    exp(x)  (bfloat16)    ->    root = exp2(x * log2(e) / 2);  root * root

The error is under a hundredth of the result's last place. The root is a normal number wherever
the result is not 0, so the estimate may flush denormals.

Needs: narrow floats that are not yet promoted. Leaves: `math.exp2` marked `low.estimate`.
"""

from dataclasses import dataclass
from math import e, log2

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import UnitAttr, f32

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import is_narrow_float
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace


@dataclass(frozen=True)
class EstimateNarrowMaths(KernelPass):
    name = "estimate-narrow-maths"

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, math.ExpOp):
            if is_narrow_float(op.result.type):
                w = Writer.before(op)
                half = w.apply(arith.MulfOp, w.convert(arith.ExtFOp, op.operand, f32), log2(e) / 2)
                root = w.insert(math.Exp2Op, [half], [f32])
                root.attributes[low.ESTIMATE] = UnitAttr()
                square = w.apply(arith.MulfOp, root.result, root.result)
                replace(op, w.convert(arith.TruncFOp, square, op.result.type))
