"""Decide how many threads share a vector.

    kernel.func @add(...)    ->    kernel.func @add(...) lanes 32

Lanes run in step, so one that spins until another releases a lock would spin for ever. A kernel
with a loop that may wait on an atomic therefore gets one lane, whatever it asked for.

Needs: nothing. Leaves: `lanes` on the kernel.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import IntAttr

from pumice.dialects.function import FuncOp
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.atomics import may_spin
from pumice.passes.base import KernelPass
from pumice.passes.remarks import remark


class ChooseLanes(KernelPass):
    name = "choose-lanes"

    def run(self, context: Context, function: FuncOp) -> None:
        if may_spin(function):
            remark(
                context, function, "this runs as scalar code, since a loop may wait on an atomic"
            )
            function.lanes = IntAttr(1)
        function.lanes = function.lanes or IntAttr(WARP_SIZE)
