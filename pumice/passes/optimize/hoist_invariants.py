"""Move arithmetic that is the same in every trip out of its loop.

    for k in range(n):            base = row * width
        s += a[row * width + k]   ->    for k in range(n): s += a[base + k]

A loop may make no trips, so only what cannot trap or fault moves: no division, and no load.

Needs: nothing. Leaves: the loops as they are otherwise.
"""

from xdsl.context import Context
from xdsl.ir import Block, Operation

from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.passes.base import KernelPass
from pumice.passes.channels import LOOPS
from pumice.passes.effects import can_speculate
from pumice.passes.rewriting import blocks_of, find, select


class HoistInvariants(KernelPass):
    name = "hoist-invariants"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        hoist_invariants(function)


def hoist_invariants(root: Operation) -> None:
    """Hoist from the loops inside `root`, and from `root` itself if it is one."""
    for loop in reversed(select([root, *find(root, Operation)], LOOPS)):  # inner loops first
        outside = Writer.before(loop)
        for block in blocks_of(loop):
            for op in list(block.ops):
                homes = (
                    x.owner if isinstance(x.owner, Block) else x.owner.parent for x in op.operands
                )
                if can_speculate(op) and block not in homes:
                    outside.place(op)
