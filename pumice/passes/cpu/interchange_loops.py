"""Let the whole block make each trip of a strided loop together, so that it sweeps memory in order.

    for i in range(t, n, 256):    ->    for first in range(0, n, 256):
        s += a[i]                           if first + t < n: s += a[first + t]
                                            barrier()

Otherwise each vector would run through all its trips alone, in jumps that defeat the prefetcher.

Needs: lowered accesses, and indices that are not yet narrowed. Leaves: more barriers.
"""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.ir import OpResult, SSAValue

from pumice.dialects import collectives, kernel, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import Space, bit_width
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.analyses.shapes import Rows, Shapes
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.base import KernelPass
from pumice.passes.channels import LOOPS
from pumice.passes.rewriting import body_of, find, replace, substitute, yielded


class InterchangeLoops(KernelPass):
    name = "interchange-loops"

    def run(self, context: Context, function: FuncOp) -> None:
        rows = Rows.of(function)
        loops = [x for x in find(function, scf.ForOp) if not find(x, (*LOOPS, kernel.Collective))]
        if function.block is None or not loops or not 1 < rows.width < rows.length:
            return
        uniformity = Uniformity(function)
        loops = [
            loop
            for loop in loops
            if [uniformity.is_uniform(bound) for bound in loop.operands[:3]] == [False, True, True]
            and not uniformity.divergence(loop)
        ]
        if loops:
            shapes, ranges = Shapes(function), Ranges(function)
            for loop in [
                x
                for x in loops
                if _has_strided_access(x, shapes) and _bounds_cannot_wrap(x, ranges)
            ]:
                if first := _least(Writer.before(loop), loop.lb, uniformity, ranges):
                    _interchange(Writer.before(loop), loop, first)


def _has_strided_access(loop: scf.ForOp, shapes: Shapes) -> bool:
    accesses = find(loop, (low.ReadOp, low.WriteOp))
    offsets = (shapes.of(op.offset) for op in accesses if op.array_type.space == Space.GLOBAL)
    return any(shape and shape.step for shape in offsets)


def _bounds_cannot_wrap(loop: scf.ForOp, ranges: Ranges) -> bool:
    """Return whether sums and differences of a loop's bounds cannot wrap."""
    room = Interval.signed(bit_width(loop.lb.type) - 2)
    return all(ranges.at(loop, bound).within(room) for bound in loop.operands[:3])


def _least(w: Writer, value: SSAValue, uniformity: Uniformity, ranges: Ranges) -> SSAValue | None:
    """Emit the first thread's `value`, or return `None` if another thread may have less."""
    if uniformity.is_uniform(value):
        return value
    if not isinstance(value, OpResult):
        return None
    if isinstance(op := value.op, kernel.ThreadIdxOp):
        return w.constant(0, value.type)
    is_scaled = isinstance(op, arith.MuliOp) and (constant_of(op.operands[1]) or 0) > 0
    if not ranges.is_exact(op) or not (is_scaled or isinstance(op, arith.AddiOp)):
        return None
    a, b = (_least(w, operand, uniformity, ranges) for operand in op.operands)
    return a and b and w.apply(type(op), a, b)


def _interchange(w: Writer, loop: scf.ForOp, first: SSAValue) -> None:
    (start, stop, step, *initial), body = loop.operands, loop.body.block
    ahead = w.subtract(start, first)

    def trip(w: Writer, least: SSAValue, *carried: SSAValue) -> Sequence[SSAValue]:
        def own(w: Writer) -> Sequence[SSAValue]:
            for old, new in zip(body.args, (counter, *carried), strict=True):
                substitute(old, new)
            for op in body_of(body):
                w.place(op)
            return yielded(body)

        counter = w.add(least, ahead)
        results = w.branch(w.compare("slt", counter, stop), own, lambda _: carried).results
        w.insert(collectives.BarrierOp)
        return results

    replace(loop, *w.loop((first, stop, step), trip, *initial).results)
