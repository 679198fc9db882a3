"""Join the accesses by which each lane takes a run of its own row, whatever their alignment.

    a[i, k];  a[i, k + 1];  ...;  a[i, k + 15]    ->    a[i, k : k+16]

`vectorize` then moves one run for each lane, and transposes them in registers. Otherwise it would
gather each element.

Needs: a scheduled launch, and lowered accesses. Leaves: accesses that are marked `low.unaligned`.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import UnitAttr

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space
from pumice.passes.analyses.integers.expressions import Expressions
from pumice.passes.analyses.shapes import Rows, Shapes
from pumice.passes.base import KernelPass
from pumice.passes.cpu.lane_accesses import is_run
from pumice.passes.schedule.merge_accesses import groups_in, merge, runs_in

_WIDTHS = (16, 8, 4)


class JoinRuns(KernelPass):
    name = "join-runs"

    def run(self, context: Context, function: FuncOp) -> None:
        if function.grid is None or Rows.of(function).width == 1:
            return
        expressions = Expressions(function)
        blocks = function.walk_blocks()
        runs = [run for x in blocks for _, run in runs_in(x, expressions, (Space.GLOBAL,))]
        if not (runs := [run for run in runs if len(run) >= min(_WIDTHS)]):
            return
        shapes = Shapes(function)
        for run in runs:
            op = run[0][1]
            if not shapes.is_uniform(op.offset) and not is_run(op, shapes.of(op.offset)):
                for group, start, width in groups_in(run, _WIDTHS, lambda *_: True):
                    merge(group, start, width).attributes[low.UNALIGNED] = UnitAttr()
