"""C's name for each maths function, which both CUDA and a CPU's maths library use."""

from xdsl.dialects import arith, math
from xdsl.ir import Operation

from pumice.dialects import kernel

_RENAMED: dict[type[Operation], str] = {
    math.AbsFOp: "fabs",
    math.PowFOp: "pow",
    math.RoundEvenOp: "rint",
    arith.MinnumfOp: "fmin",
    arith.MaxnumfOp: "fmax",
}


def libm_name(op: Operation) -> str | None:
    """Return the name of C's function on doubles that computes this operation, if any does."""
    if isinstance(op, kernel.LibmOp):
        return op.function.data
    dialect, _, name = op.name.partition(".")
    return _RENAMED.get(type(op), name if dialect == "math" and name != "ctpop" else None)
