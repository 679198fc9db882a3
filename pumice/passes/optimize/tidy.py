"""The passes that clean up after another."""

from xdsl.context import Context

from pumice.dialects.function import FuncOp
from pumice.passes.optimize.fold import Fold
from pumice.passes.optimize.remove_dead_code import RemoveDeadCode
from pumice.passes.optimize.share_expressions import ShareExpressions

TIDY = (Fold(), ShareExpressions(), RemoveDeadCode())


def tidy(context: Context, function: FuncOp) -> None:
    """Clean up a kernel. A pass that seldom acts calls this, so that other kernels pay nothing."""
    for step in TIDY:
        step.run(context, function)
