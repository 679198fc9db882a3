"""Issue a loop's loads one trip before they are needed, so that work hides their latency.

    for t in range(n):        x = a[0]
        x = a[t]        ->    for t in range(n):
        work(x)                   following = a[min(t + 1, n - 1)];  work(x);  x = following

In a loop over staged chunks, the next chunk is on its way into registers while this one is used.
That works on every target, and lets the copy into shared memory transpose.

Needs: jammed items. Leaves: none of a schedule's attributes.
"""

from functools import partial

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.schedule import Schedule
from pumice.dialects.types import Space
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.dependence import computation_of, is_inside
from pumice.passes.analyses.nests.nest import Nest
from pumice.passes.base import KernelPass
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import body_of, carry_more, find, replace, select


class Prefetch(KernelPass):
    name = "prefetch"

    def run(self, context: Context, function: FuncOp) -> None:
        if schedule.AXES not in function.attributes:
            return
        if loops := [x for x in find(function, scf.ForOp) if schedule.AHEAD in x.attributes]:
            written = Nest(function).written
            for loop in reversed(loops):
                if constant_of(loop.step) == 1 and (loads := _known_ahead(loop, written)):
                    _prefetch(loop, loads)
        Schedule.erase(function)


def _known_ahead(loop: scf.ForOp, written: set[SSAValue]) -> list[kernel.LoadOp]:
    """Return the loads of every trip that follow from the counter alone, and cannot fault."""
    body = loop.body.block
    later: set[SSAValue] = set(body.args[1:])
    found: list[kernel.LoadOp] = []
    for op in body_of(body):
        is_known = later.isdisjoint(op.operands)
        if is_known and isinstance(op, kernel.LoadOp) and not op.may_fault:
            found += [op] if op.array_type.space == Space.GLOBAL and op.array not in written else []
        if not (is_known and is_pure(op)):
            later.update(op.results)
    return found


def _prefetch(loop: scf.ForOp, loads: list[kernel.LoadOp]) -> None:
    w, body = Writer.before(loop), loop.body.block
    steps: list[Operation] = computation_of((x.result for x in loads), partial(is_inside, op=loop))

    def load_for(w: Writer, counter: SSAValue) -> list[SSAValue]:
        copies: dict[SSAValue, SSAValue] = {body.args[0]: counter}
        for op in steps:
            w.copy(op, copies)
        return [copies[op.result] for op in loads]

    first = w.branch(
        w.compare("slt", loop.lb, loop.ub),
        lambda w: load_for(w, loop.lb),
        lambda w: [w.constant(0, op.result.type) for op in loads],
    ).results
    # After the last barrier, the registers that held this trip's elements are free again.
    barriers = select(body_of(body), kernel.BarrierOp)
    at = Writer.after(barriers[-1]) if barriers else Writer.at_start(body, loop.location)
    following = at.apply(arith.MinSIOp, at.add(body.args[0], 1), w.subtract(loop.ub, 1))
    _, variables = carry_more(loop, first, load_for(at, following))
    for op, variable in zip(loads, variables, strict=True):
        replace(op, variable)
