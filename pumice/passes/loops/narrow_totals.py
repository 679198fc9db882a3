"""Keep a count in 32 bits where the loop's trips show that it fits.

    for k in range(n):                          for k in range(n):
        count += a[k] != b[k]   (i64)     ->        count += a[k] != b[k]   (i32)

`narrow-indices` would do that too, but not once a schedule has cut the loop into chunks. A thread
has room for twice as many such totals.

Needs: a kernel that `weigh-launch` has marked. Leaves: the loop's result as wide as it was.
"""

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import SSAValue

from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.integers.interval import Interval
from pumice.passes.analyses.integers.ranges import Ranges
from pumice.passes.analyses.nests.nest import wants_schedule
from pumice.passes.base import KernelPass
from pumice.passes.optimize.tidy import tidy
from pumice.passes.rewriting import carry_more, find, substitute, yielded


class NarrowTotals(KernelPass):
    name = "narrow-totals"

    def run(self, context: Context, function: FuncOp) -> None:
        loops = [x for x in find(function, scf.ForOp) if i64 in x.result_types]
        if not wants_schedule(function) or not loops:
            return
        ranges, small = Ranges(function), Interval.signed(32)
        found = {
            loop: [
                n
                for n, (x, last) in enumerate(
                    zip(loop.body.block.args[1:], yielded(loop.body.block), strict=True)
                )
                if x.type == i64 and ranges.of(x).within(small) and ranges.change(last, x)
            ]
            for loop in loops
        }
        for loop, positions in found.items():
            for position in positions:
                loop = _narrow(loop, position)
        if any(found.values()):
            tidy(context, function)


def _narrow(loop: scf.ForOp, position: int) -> scf.ForOp:
    body = loop.body.block
    variable, first = (
        body.args[1 + position],
        Writer.before(loop).resize(loop.operands[3 + position], i32),
    )
    loop, (narrow,) = carry_more(loop, [first], [first])
    assert body.last_op is not None
    w = Writer.before(body.last_op)

    def rewrite(value: SSAValue) -> SSAValue:
        if isinstance(op := value.owner, arith.SelectOp):
            return w.select(op.cond, rewrite(op.lhs), rewrite(op.rhs))
        return (
            w.add(rewrite(op.lhs), w.resize(op.rhs, i32))
            if isinstance(op, arith.AddiOp)
            else narrow
        )

    body.last_op.operands[len(loop.results) - 1] = rewrite(yielded(body)[position])
    substitute(variable, Writer.at_start(body, loop.location).resize(narrow, i64))
    substitute(loop.results[position], Writer.after(loop).resize(loop.results[-1], i64))
    return loop
