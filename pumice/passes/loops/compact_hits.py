"""Split a loop over a cell list in two: one finds the trips that pass its test, and one makes them.

    for k in range(a, b):    ->    for base in range(a, b, 32):
        if is_near(x[k]):              hits = a bit for each k from base on where is_near(x[k])
            interact(k)                for k in hits:
                                           interact(k)

A thread passes such a test on few trips, but on most trips some thread of its warp does. So the
warp would run the long arm nearly every time, with most of its threads idle. Now it runs the arm as
often as its busiest thread needs it. Each thread still makes its own trips in their order.

Needs: lowered accesses. Leaves: a second copy of the test's computation, which is partly dead.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from pumice.dialects import low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import bit_width
from pumice.dialects.writer import Writer
from pumice.passes.analyses.cell_lists import LONG_ARM, WORD_TRIPS, cell_loops, long_branch
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.analyses.overlap import unwritten_arrays
from pumice.passes.base import KernelPass
from pumice.passes.effects import written
from pumice.passes.optimize.tidy import tidy
from pumice.passes.remarks import remark
from pumice.passes.rewriting import body_of, replace, select, yielded


@dataclass(frozen=True)
class CompactHits(KernelPass):
    name = "compact-hits"

    min_cost: int = LONG_ARM
    """A loop whose arm has fewer operations stays as it is."""

    def run(self, context: Context, function: FuncOp) -> None:
        is_changed = False
        for loop in reversed(cell_loops(function)):  # inner loops first
            branch = long_branch(loop, self.min_cost)
            if branch and _can_test_ahead(context, function, loop):
                remark(context, loop, "this loop first finds the trips that pass its test")
                _compact(loop, branch)
                is_changed = True
        if is_changed:
            tidy(context, function)


def _can_test_ahead(context: Context, function: FuncOp, loop: scf.ForOp) -> bool:
    """Return whether no trip changes what a later test reads, and no `base + 32` wraps."""
    reads = select(body_of(loop.body.block), low.ReadOp)
    stop = Ranges(function).at(loop, loop.ub)
    if not (stop + Interval(WORD_TRIPS, WORD_TRIPS)).within(
        Interval.signed(bit_width(loop.ub.type))
    ):
        return False
    if not written(loop):
        return True
    steady = [function.parameters[name] for name in unwritten_arrays(context, function)]
    return all(op.array in steady for op in reads)


def _compact(loop: scf.ForOp, branch: scf.IfOp) -> None:
    (counter, *variables), before = loop.body.block.args, body_of(loop.body.block)[:-1]

    def computed(w: Writer, k: SSAValue) -> dict[SSAValue, SSAValue]:
        copies: dict[SSAValue, SSAValue] = {counter: k}
        for op in before:
            w.copy(op, copies)
        return copies

    def test(w: Writer, k: SSAValue, hits: SSAValue, bit: SSAValue) -> Sequence[SSAValue]:
        passes = computed(w, k).get(branch.cond, branch.cond)
        return w.select(passes, w.or_(hits, bit), hits), w.apply(arith.ShLIOp, bit, 1)

    def any_left(w: Writer, hits: SSAValue, *carried: SSAValue) -> Sequence[SSAValue]:
        return w.compare("ne", hits, 0), hits, *carried

    def stretch(w: Writer, base: SSAValue, *carried: SSAValue) -> Sequence[SSAValue]:
        def hit(w: Writer, hits: SSAValue, *carried: SSAValue) -> Sequence[SSAValue]:
            below = w.subtract(hits, 1)
            skipped = w.apply(math.CtPopOp, w.and_(below, w.not_(hits)))
            copies = computed(w, w.add(base, w.resize(skipped, base.type)))
            copies |= zip(variables, carried, strict=True)
            for op in body_of(arm := branch.true_region.block):
                w.copy(op, copies)
            return w.and_(hits, below), *(copies.get(x, x) for x in yielded(arm))

        zero, one = w.constant(0, i32), w.constant(1, i32)
        end = w.apply(arith.MinSIOp, w.add(base, WORD_TRIPS), loop.ub)
        hits = w.loop((base, end, 1), test, zero, one).results[0]
        # A counted loop would be unrolled, and a warp would then wait for its remainders too.
        return w.repeat((hits, *carried), any_left, hit).results[1:]

    bounds = loop.lb, loop.ub, WORD_TRIPS
    replace(loop, *Writer.before(loop).loop(bounds, stretch, *loop.iter_args).results)
