"""Inline calls of functions, so that the other passes see through them.

    y = square(x) + square(z)    ->    y = x * x + z * z

A long function with many calls stays out of line, and so is compiled once. That is only done where
it can neither fault nor print, has no local array, and runs a bounded number of operations. It is
inlined all the same if work on an argument could be hoisted or shared, or if it computes an index.

Needs: valid IR. Leaves: no `kernel.call`. The calls that remain are `low.pure_call`.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from pumice.dialects.calls import CallOp, functions
from pumice.dialects.function import FuncOp, kernels
from pumice.passes.calls.inliner import Inliner, Limits, by_name
from pumice.passes.lowering.lower_ranges import LowerRanges
from pumice.passes.optimize.fold import Fold
from pumice.passes.optimize.remove_checks import RemoveChecks
from pumice.passes.optimize.remove_dead_code import RemoveDeadCode, remove_unused_functions


@dataclass(frozen=True)
class InlineCalls(ModulePass):
    name = "inline-calls"

    min_ops: int | None = 48
    """A shorter function is seldom kept out of line. With none, every function is inlined."""
    max_growth: int = 256
    """A function is inlined if its second and later copies add at most so many operations."""
    weighs_losses: bool = True
    """Whether a call is inlined all the same where other passes would gain from seeing into it."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if not (known := functions(op)):
            return

        def simplify(function: FuncOp) -> None:
            for step in (LowerRanges(), Fold(), RemoveChecks(), RemoveDeadCode()):
                step.run(ctx, function)

        limits = (
            None
            if self.min_ops is None
            else Limits(self.min_ops, self.max_growth, self.weighs_losses)
        )
        for function in known.values():
            function.detach()  # which frees its name for the copy that may be kept
        for function in kernels(op):
            Inliner((CallOp,), by_name(known), limits, simplify, shows_indices=True).settle(
                function
            )
        remove_unused_functions(op)
