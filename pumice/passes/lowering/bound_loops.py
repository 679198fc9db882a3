"""End the loops that could spin once the kernel has faulted.

    while a[i] != 5: i += 1    ->    while a[i] != 5 and not faulted(): i += 1

After a fault a load gives 0 and a store is lost, so a `while` may never see what it waits for. A
loop that a warp, a block or a cluster runs together ends for all its threads at once.

Needs: removed checks, since a kernel that cannot fault pays nothing. Leaves: launches that end.
"""

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Operation

from pumice.dialects import low
from pumice.dialects.collectives import LEVELS, Collective, Level
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.base import KernelPass
from pumice.passes.effects import can_fault
from pumice.passes.rewriting import find
from pumice.passes.threads import Threads


class BoundLoops(KernelPass):
    name = "bound-loops"

    def run(self, context: Context, function: FuncOp) -> None:
        if not any(map(can_fault, find(function, Operation))):
            return
        used = {op.LEVEL for op in find(function, Collective)}
        analyses: dict[Level, Uniformity] = {
            level: Uniformity(function, level) for level in reversed(LEVELS) if level in used
        }
        loops = find(function, scf.WhileOp)
        for loop, level in [(loop, _widest_level(loop, analyses)) for loop in loops]:
            test = loop.before_region.block.last_op
            assert test is not None
            w = Writer.before(test)
            going = w.insert(_POLLS.get(level, low.PollOp), (), [i1]).results[0]
            if level == "warp":
                going = w.compare("eq", Threads(function).ballot(w, w.not_(going)), 0)
            test.operands[0] = w.and_(test.operands[0], going)


_POLLS: dict[str | None, type[Operation]] = {
    "block": low.BlockPollOp,
    "cluster": low.ClusterPollOp,
}


def _widest_level(loop: scf.WhileOp, analyses: dict[Level, Uniformity]) -> Level | None:
    """Return the widest group of threads that runs a loop together, and must leave together."""
    test, held = loop.before_region.block.last_op, {op.LEVEL for op in find(loop, Collective)}
    assert test is not None
    return next(
        (x for x, found in analyses.items() if x in held or not found.divergence(test)), None
    )
