"""Join the accesses by which each lane takes a run of elements, whatever their alignment.

    a[i, k];  a[i, k + 1];  ...;  a[i, k + 15]    ->    a[i, k : k+16]
    p[i].x;  p[i].y;  p[i].z                      ->    p[i]

Where the lanes' runs are far apart, `vectorize` then moves one run for each lane, and transposes
them in registers. Otherwise it would gather each element. Where short runs follow one another, it
moves all of them at once and shuffles. Otherwise it would pass over them once for each field.

Needs: a launch by blocks, and lowered accesses. Leaves: accesses that are marked `low.unaligned`.
"""

from collections.abc import Sequence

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

_TRANSPOSED, _INTERLEAVED = (16, 8, 4), (2, 3)
"""The lengths of the runs of each kind."""


class JoinRuns(KernelPass):
    name = "join-runs"

    def run(self, context: Context, function: FuncOp) -> None:
        if Rows.of(function).width == 1:
            return
        expressions = Expressions(function)
        blocks = function.walk_blocks()
        runs = [run for x in blocks for _, run in runs_in(x, expressions, (Space.GLOBAL,))]
        if not (runs := [run for run in runs if len(run) > 1]):
            return
        shapes = Shapes(function)
        for run, widths in [(run, _widths(run[0][1], shapes)) for run in runs]:
            for group, start, width in groups_in(run, widths, lambda *_: True):
                merge(group, start, width).attributes[low.UNALIGNED] = UnitAttr()


def _widths(op: low.FlatAccess, shapes: Shapes) -> Sequence[int]:
    if shapes.is_uniform(op.offset):
        return ()
    if (shape := shapes.of(op.offset)) and is_run(op, shape):
        # LLVM picks out one field of bytes in fewer instructions than all of them at once.
        gains = op.writes or op.dtype.itemsize > 1
        return [shape.step] if gains and shape.step in _INTERLEAVED else ()
    return _TRANSPOSED
