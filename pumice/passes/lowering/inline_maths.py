"""Replace maths functions with the target's own code for them, which works on vectors too.

    y = math.exp(x)    ->    n = rint(x / ln 2);  r = x - n * ln 2;  y = (1 + r + ...) * 2**n

The code is exempt from `fastmath`, which would undo its care about rounding. Where it calls the
very function that it stands for, it asks for the processor's estimate of that.

Needs: promoted narrow floats, and accesses that are not yet lowered. Leaves: the functions that the
target's library lacks.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import UnitAttr, f32, f64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import DTYPES
from pumice.dialects.writer import Writer
from pumice.passes.base import Compilation, KernelPass
from pumice.passes.rewriting import find, ops_of, replace

_CALLS = (*math.Math.operations, kernel.LibmOp, arith.DivfOp)


@dataclass(frozen=True)
class InlineMaths(KernelPass):
    name = "inline-maths"

    def run(self, context: Context, function: FuncOp) -> None:
        if not isinstance(context, Compilation):
            return
        calls = find(function, _CALLS)
        for op in calls:  # which grows by what the library's own code calls
            name = f"math.{op.function.data}" if isinstance(op, kernel.LibmOp) else op.name
            is_rough = function.fastmath is not None and low.STRICT not in op.attributes
            code = context.library(name, DTYPES[op.results[0].type], is_rough)
            if code and low.ESTIMATE not in op.attributes:
                replace(op, _inline(Writer.before(op), code, op, calls))


def _inline(w: Writer, code: FuncOp, call: Operation, calls: list[Operation]) -> SSAValue:
    """`code` takes an array and then the operands, and ends by storing its result in the array."""
    *body, store = ops_of(code.body.block)
    assert isinstance(store, kernel.StoreOp)
    copies = dict[SSAValue, SSAValue](zip(code.body.block.args[1:], call.operands, strict=True))
    for op in body:
        copy = w.place(op.clone(copies))
        for inner in (copy, *find(copy, Operation)):
            inner.location = call.location
            if isinstance(inner, scf.IfOp):
                inner.attributes[low.RARE] = UnitAttr()
            elif any(x.type in (f32, f64) for x in inner.results):
                inner.attributes[low.STRICT] = UnitAttr()
            calls += [inner] if isinstance(inner, _CALLS) else []
            if type(inner) is type(call) and not isinstance(call, kernel.LibmOp):
                inner.attributes[low.ESTIMATE] = UnitAttr()
    return copies[store.values[0]]
