"""Let the device say which vertex or ray a stage is running for.

    global_id(1)    ->    graphics.read "vertex_id"

Until here a stage is a launch by size, so that its checks could be hoisted as a kernel's are.

Needs: removed checks. Leaves: one block of one thread, whose grid means nothing.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import DenseArrayBase, StringAttr, i32

from pumice.dialects import graphics, kernel
from pumice.dialects.function import FuncOp
from pumice.dialects.writer import Writer
from pumice.language.signature import Form
from pumice.language.stages import TRACING
from pumice.passes.base import KernelPass
from pumice.passes.rewriting import find, replace
from pumice.plan.formulas import leaf


class NumberInvocations(KernelPass):
    name = "number-invocations"

    def run(self, context: Context, function: FuncOp) -> None:
        if (kind := graphics.stage_of(function)) is None:
            return
        for op in find(function, kernel.GlobalIdOp):
            w, port, at = Writer.before(op), "launch_id", None
            if kind in TRACING:
                at = DenseArrayBase.from_list(i32, [len(function.domain) - 1 - op.axis.data])
            else:
                port = ("instance_id", "vertex_id")[op.axis.data]
            read = w.insert(graphics.ReadOp, (), [i32], port=StringAttr(port), at=at)
            replace(op, w.resize(read.result, op.result.type, signed=False))
        function.set_form(Form(block=(1, 1, 1)))
        function.grid_formulas = [leaf("number", 1)] * 3
