"""Mark the launches that are large enough to be worth a schedule.

    kernel.func @f(...) over ["size(0)"]    ->    ... attributes {schedule.wanted}

The passes that prepare loops for the scheduler, and `choose-schedule`, act only on a marked kernel.
So small launches compile quickly, and share one variant whatever their sizes.

Needs: counted loops. Leaves: the operations as they are.
"""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import UnitAttr

from pumice.dialects import schedule
from pumice.dialects.function import FuncOp
from pumice.passes.analyses.nests.estimates import trips_of, work_at_least
from pumice.passes.analyses.nests.folds import fold_of
from pumice.passes.analyses.nests.nest import is_nest, touches_memory
from pumice.passes.base import KernelPass, prefer
from pumice.passes.remarks import remark
from pumice.passes.rewriting import find
from pumice.plan.formulas import chain

_LONG_FOLD = 17
"""A fold of so many trips always wants a schedule, which also makes a float sum more accurate."""


@dataclass(frozen=True)
class WeighLaunch(KernelPass):
    name = "weigh-launch"

    trips: int = 1 << 14
    """The fewest trips of an innermost loop, over all work items, that are worth a schedule."""
    items: int = 1 << 16
    """The fewest work items that are worth one, in a kernel with no loop."""

    def run(self, context: Context, function: FuncOp) -> None:
        if not is_nest(function):
            return
        is_counted = bool(find(function, scf.ForOp))
        least = self.trips if is_counted else self.items
        folds = [trips_of(function, x) for x in find(function, scf.ForOp) if fold_of(x)]
        signs = [work_at_least(function, least), *(x.at_least(_LONG_FOLD) for x in folds[:1])]
        if not least or prefer(context, function, chain("or", signs)):
            function.attributes[schedule.WANTED] = UnitAttr()
        else:
            reason = "is small" if is_counted else "has few work items"
            remark(context, function, f"not scheduled, since this launch {reason}")
        for loop in filter(touches_memory, find(function, scf.WhileOp)):
            message = "no schedule can split this loop, since its trips are not counted"
            help = "write it as a `for` over a `range`, whose step is 1 if it may end early"
            remark(context, loop, message, help)
