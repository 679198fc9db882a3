"""Convert a clamped float to an integer in 32 bits, and carry its limits over to that integer.

    i = int(min(max(x, 0), n - 1))    ->    i = min(int32(min(max(x, 0), n - 1)), n - 1)

The second `min` changes no value. It shows the range of `i` to `remove-checks`, and keeps `a[i]`
inside `a` whatever a target makes of NaN. The launch is asked whether a float holds `n` exactly.

Needs: folded branches, and assumed bounds. Leaves: the conversions of floats with no known limits,
and of those that were integers just before, on which NVIDIA's Vulkan driver can fail once narrowed.
"""

from functools import partial, reduce

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import i32
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width
from pumice.dialects.writer import Writer
from pumice.passes.analyses.integers.bounds import Bounds
from pumice.passes.analyses.integers.clamps import ABOVE, BELOW, MAX_EXACT, Limit, limits
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace


class NarrowConversions(KernelPass):
    name = "narrow-conversions"

    def run(self, context: Context, function: FuncOp) -> None:
        clamped = {
            op: lows + highs
            for op in find(function, kernel.ToIntOp)
            if bit_width(op.result.type) >= 32 and not op.unsigned
            if not isinstance(op.input.owner, arith.SIToFPOp | arith.UIToFPOp)
            if (lows := limits(op.input, BELOW)) and (highs := limits(op.input, ABOVE))
        }
        if not clamped:
            return
        bounds = Bounds(Ranges(function))

        def is_usable(op: Operation, limit: Limit) -> bool:
            """A limit that is not a constant must be exact as a float, and not negative."""
            if limit.base is None:
                return True
            base = bounds.expressions.of(limit.base)
            goals = base + limit.offset, -base + MAX_EXACT
            return all(bounds.holds(context, op, goal) for goal in goals)

        usable = [op for op, both in clamped.items() if all(is_usable(op, x) for x in both)]
        for op in usable:
            replace(op, _convert(Writer.before(op), op))


def _convert(w: Writer, op: kernel.ToIntOp) -> SSAValue:
    """NaN gives 0, so the integer's limits are widened to include that."""

    def emit(limit: Limit) -> SSAValue:
        if limit.base is None:
            return w.constant(max(limit.offset, 0), i32)
        return w.add(w.resize(limit.base, i32), limit.offset)

    low = min(0, *(0 if x.base else x.offset for x in limits(op.input, BELOW)))
    highs = [x for x in limits(op.input, ABOVE) if x.base or x.offset > 0] or [Limit(None, 0)]
    high = reduce(partial(w.apply, arith.MaxSIOp), map(emit, highs))
    number = w.select(w.compare("oge", op.input, low), op.input, 0)
    result = w.convert(arith.FPToSIOp, number, i32)
    if low:
        result = w.apply(arith.MaxSIOp, w.apply(arith.MinSIOp, result, high), low)
    else:
        result = w.apply(arith.MinUIOp, result, high)
    return w.resize(result, op.result.type)
