"""Replace maths functions with the target's own code for them, which works on vectors too.

    y = math.exp(x)    ->    n = rint(x / ln 2);  r = x - n * ln 2;  y = (1 + r + ...) * 2**n

A rare path of that code, such as for the sine of a huge angle, is a function that all its uses
call. So is the whole of the code, where the kernel has many uses of it.

Needs: promoted narrow floats, and accesses that are not yet lowered, if the code reads tables.
Leaves: the functions that the target's library lacks.
"""

from collections import Counter
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, math
from xdsl.ir import Operation

from pumice.dialects import kernel, low
from pumice.dialects.calls import CallOp, callee_of
from pumice.dialects.function import FuncOp
from pumice.dialects.types import DTYPES
from pumice.passes.analyses.calls import with_callees
from pumice.passes.base import Compilation, KernelPass
from pumice.passes.calls.inliner import Inliner, Limits
from pumice.passes.rewriting import find

_CALLS = (*math.Math.operations, kernel.LibmOp, arith.DivfOp, CallOp)


@dataclass(frozen=True)
class InlineMaths(KernelPass):
    name = "inline-maths"

    min_ops: int | None = 48
    """Shorter code is seldom kept out of line. With none, not even a rare path is."""
    max_growth: int = 160
    """Code is inlined if its second and later copies add at most so many operations."""
    min_uses: int = 1
    """A function with fewer uses is left as it is. That suits a target whose toolchain has it."""

    def run(self, context: Context, function: FuncOp) -> None:
        if not isinstance(context, Compilation):
            return
        callers, rare_paths = with_callees(function), dict[str, FuncOp]()

        def code_for(op: Operation) -> FuncOp | None:
            if isinstance(op, CallOp):
                return rare_paths.get(op.callee_name)
            if not op.attributes.keys().isdisjoint((low.ESTIMATE, low.NATIVE, low.CONTRACTED)):
                return None
            name = f"math.{op.function.data}" if isinstance(op, kernel.LibmOp) else op.name
            is_rough = function.fastmath is not None and low.STRICT not in op.attributes
            code = context.library(name, DTYPES[op.results[0].type], is_rough)
            if code and code not in seen:
                seen.add(code)
                rare_paths.update((x.callee_name, callee_of(x)) for x in find(code, CallOp))
            return None if code in seldom_used else code

        seen, seldom_used = set[FuncOp](), set[FuncOp | None]()
        if self.min_uses > 1:
            uses = Counter(code_for(op) for caller in callers for op in find(caller, _CALLS))
            seldom_used.update(code for code, count in uses.items() if count < self.min_uses)
        limits = None if self.min_ops is None else Limits(self.min_ops, self.max_growth)
        inliner = Inliner(_CALLS, code_for, limits)
        for caller in callers:
            inliner.settle(caller)
