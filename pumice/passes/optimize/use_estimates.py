"""Use a GPU's approximate instructions, which flush denormals, where that loses no accuracy.

    exp(x)  (bfloat16)      ->    root = exp2(x * log2(e) / 2);  root * root
    rsqrt(x * x + 0.01)     ->    the same, with no care for a denormal argument

The first rewrite errs by under a hundredth of a narrow float's last place, and its `root` is a
normal number wherever the result is not 0.

Needs: shared expressions, and narrow floats that are not yet promoted. Leaves: `low.estimate` on
some `math.exp2` and `math.rsqrt`.
"""

from math import e, log2

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import UnitAttr, f32
from xdsl.ir import Operation, SSAValue

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import is_narrow_float
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace

_LEAST_NORMAL = 2.0**-126
_BOUNDED: tuple[type[Operation], ...] = (
    arith.ConstantOp,
    arith.AddfOp,
    arith.MulfOp,
    math.AbsFOp,
    math.FmaOp,
)


class UseEstimates(KernelPass):
    name = "use-estimates"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        for op in find(function, math.ExpOp):
            if is_narrow_float(op.result.type):
                replace(op, _narrow_exp(Writer.before(op), op.operand))
        roots = [op for op in find(function, math.RsqrtOp) if op.result.type == f32]
        bounds = _lower_bounds(function) if roots else {}
        for op in roots:
            if bounds.get(op.operand, 0) >= _LEAST_NORMAL:
                op.attributes[low.ESTIMATE] = UnitAttr()


def _narrow_exp(w: Writer, x: SSAValue) -> SSAValue:
    half = w.apply(arith.MulfOp, w.convert(arith.ExtFOp, x, f32), log2(e) / 2)
    root = w.insert(math.Exp2Op, [half], [f32])
    root.attributes[low.ESTIMATE] = UnitAttr()
    return w.convert(arith.TruncFOp, w.apply(arith.MulfOp, root.result, root.result), x.type)


def _lower_bounds(function: FuncOp) -> dict[SSAValue, float]:
    """Return a lower bound for each float32 value that is known never to be negative."""
    bounds: dict[SSAValue, float] = {}
    for op in find(function, _BOUNDED):
        if (result := op.results[0]).type != f32:
            continue
        known = [bounds[x] for x in op.operands if x in bounds]
        if (number := constant_of(result)) is not None:
            bounds |= {result: number} if number >= 0 else {}
        elif isinstance(op, arith.AddfOp):
            bounds |= {result: max(known)} if len(known) == 2 else {}
        elif isinstance(op, math.FmaOp):
            a, b, added = op.operands
            if added in bounds and (a is b or len(known) == 3):
                bounds[result] = bounds[added]
        elif len(known) == 2 or len(set(op.operands)) == 1:
            bounds[result] = 0
    return bounds
