"""Turn each counted loop that has an exit into a `while`.

    for k in range(n):           while k < n and not done:
        ...                ->        ...
        exit if done                 k += 1

As `bound-loops` does for other loops, it also makes such a loop end once the kernel has faulted.

Needs: an applied schedule, if there is one. Leaves: no `schedule.exit`.
"""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation, SSAValue

from pumice.dialects import low, schedule
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.base import KernelPass
from pumice.passes.effects import can_fault
from pumice.passes.optimize.tidy import tidy
from pumice.passes.rewriting import carry_more, erase, find, inline, replace, yielded


class LowerExits(KernelPass):
    name = "lower-exits"

    def run(self, context: Context, function: FuncOp) -> None:
        exits = find(function, schedule.ExitOp)
        may_fault = bool(exits) and any(map(can_fault, find(function, Operation)))
        # Threads that share a work item must leave its loops together, which a poll would spoil.
        polls = may_fault and not find(function, low.WARP_OPS)
        for op in exits:  # inner loops first
            loop = op.parent_op()
            assert isinstance(loop, scf.ForOp)
            _lower(loop, op, polls)
        if exits:
            tidy(context, function)


def _lower(loop: scf.ForOp, exit: schedule.ExitOp, polls: bool) -> None:
    w, body, (start, stop, step, *initial) = Writer.before(loop), loop.body.block, loop.operands
    # The loop's own flag serves, if it has one that starts as false.
    flags = (n for n, x in enumerate(yielded(body)) if x is exit.done)
    flag = next((n for n in flags if constant_of(initial[n]) == 0), len(initial))
    if flag == len(initial):
        initial.append(w.constant(False, i1))
        loop, _ = carry_more(loop, initial[-1:], [exit.done])
        w = Writer.before(loop)
    erase(exit)

    def test(w: Writer, counter: SSAValue, *state: SSAValue) -> Sequence[SSAValue]:
        going = w.and_(w.not_(state[flag]), w.compare("slt", counter, stop))
        if polls:
            going = w.and_(going, w.insert(low.PollOp, (), [i1]).result)
        return going, counter, *state

    def trip(w: Writer, counter: SSAValue, *state: SSAValue) -> Sequence[SSAValue]:
        counter.name_hint = body.args[0].name_hint
        known = *state[:flag], w.constant(False, i1), *state[flag + 1 :]
        following = inline(w, body, [counter, *known])
        return w.add(counter, step), *following

    lowered = w.repeat([start, *initial], test, trip)
    lowered.attributes |= loop.attributes
    replace(loop, *lowered.results[1 : 1 + len(loop.results)])
