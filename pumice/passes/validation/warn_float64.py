"""Warn once if a kernel computes in float64, although none of its data is float64.

    out[i] = x[i] * math.sin(i / n)        (`i / n` is a Python float)

Most GPUs do that at a small fraction of their float32 speed.

Needs: folded constants, and Python floats rounded by the host. Leaves: the IR as it is.
"""

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import f64
from xdsl.ir import Operation

from pumice.dialects.access import Access
from pumice.dialects.calls import Call
from pumice.dialects.function import FuncOp, enclosing_kernel
from pumice.dialects.types import is_integer
from pumice.dialects.writer import constant_of
from pumice.passes.analyses.calls import with_callees
from pumice.passes.base import Compilation, KernelPass
from pumice.passes.effects import is_pure
from pumice.passes.finding import finding
from pumice.passes.remarks import remark, wants_remarks
from pumice.passes.rewriting import find


class WarnFloat64(KernelPass):
    name = "warn-float64"

    def run(self, context: Context, function: FuncOp) -> None:
        if not isinstance(context, Compilation):
            return
        ops = [
            op
            for x in with_callees(function)
            for op in find(x, Operation)
            if _computes_in_float64(op)
        ]
        if ops and not context.float64_is_meant:
            message = "this computes in float64, which is slow on a GPU, on no float64 data"
            help = "use `@pm.kernel(float=pm.float32)`, or `float=pm.float64` if it is meant"
            context.warnings.append(finding(ops[0], "float64", message, help))
        for op in ops if wants_remarks(context) else ():
            if cause := _cause(op):
                remark(context, op, f"float64 comes in here, {cause}")


def _computes_in_float64(op: Operation) -> bool:
    computes = bool(op.operands) and is_pure(op) and not isinstance(op, arith.SelectOp | Call)
    return computes and f64 in op.result_types


def _cause(op: Operation) -> str | None:
    """Return where an operation gets its float64 from, or `None` if from earlier arithmetic."""
    sources = [x.owner for x in op.operands if x.type == f64 and constant_of(x) is None]
    if not sources:
        is_integral = is_integer(op.operands[0].type)
        return "from an integer" if is_integral else "as a narrower float meets a float64"
    if all(isinstance(x, Access) for x in sources):
        return "from an array"
    function = enclosing_kernel(op)
    is_argument = (isinstance(x, Access) or x is function.body.block for x in sources)
    return "from an argument" if function.is_kernel and all(is_argument) else None
