"""Count the trips of a `range`, or let the loop step through it where that cannot overflow.

    for t in 0 .. trip_count(a, b, s):        ->    for i in a .. b step s:     (s > 0)
        i = a + t * s

Needs: to run before folding, which would take the pattern apart. Leaves: no `trip_count`.
"""

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import erase, find, replace

_NO_OVERFLOW = Interval.signed(62)


class LowerRanges(KernelPass):
    name = "lower-ranges"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        if not (counts := find(function, kernel.TripCountOp)):
            return
        ranges = Ranges(function)
        for op, known in [(op, [ranges.at(op, x) for x in op.operands]) for op in counts]:
            _, _, step_range = known
            w, (start, stop, step) = Writer.before(op), op.operands
            cannot_overflow = all(interval.within(_NO_OVERFLOW) for interval in known)
            if cannot_overflow and step_range.low > 0:
                if not _step_directly(op):
                    replace(op, _ceil_divide(w, w.subtract(stop, start), step))
            elif cannot_overflow and step_range.high < 0:
                replace(op, _ceil_divide(w, w.subtract(start, stop), w.subtract(0, step)))
            else:
                replace(op, _count_any(w, start, stop, step))


def _step_directly(count: kernel.TripCountOp) -> bool:
    start, _, step = count.operands
    loop = count.result.get_user_of_unique_use()
    if not isinstance(loop, scf.ForOp) or [constant_of(x) for x in loop.operands[:3]] != [
        0,
        None,
        1,
    ]:
        return False
    trip = loop.body.block.args[0]
    product = trip.get_user_of_unique_use()
    if not isinstance(product, arith.MuliOp) or product.operands[:] != (trip, step):
        return False
    item = product.result.get_user_of_unique_use()
    if not isinstance(item, arith.AddiOp) or item.operands[:] != (start, product.result):
        return False
    loop.operands = [*count.operands, *loop.operands[3:]]
    replace(item, trip)
    erase(product)
    erase(count)
    return True


def _ceil_divide(w: Writer, distance: SSAValue, step: SSAValue) -> SSAValue:
    return w.apply(kernel.FloorDivOp, w.add(distance, w.subtract(step, 1)), step)


def _count_any(w: Writer, start: SSAValue, stop: SSAValue, step: SSAValue) -> SSAValue:
    """Emit the trip count of a `range` with any bounds and step.

    The distance and the step's magnitude always fit 64 unsigned bits, so nothing overflows.
    """
    rising = w.compare("sgt", step, 0)
    low, high = w.select(rising, start, stop), w.select(rising, stop, start)
    stride = w.apply(arith.MaxUIOp, w.select(rising, step, w.subtract(0, step)), 1)
    later_trips = w.apply(arith.DivUIOp, w.subtract(w.subtract(high, low), 1), stride)
    trips = w.add(w.apply(arith.MinUIOp, later_trips, 2**63 - 2), 1)
    return w.select(w.and_(w.compare("slt", low, high), w.compare("ne", step, 0)), trips, 0)
