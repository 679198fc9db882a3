"""Checks a graphics stage: it uses no block, and its derivatives are in uniform control flow."""

from collections.abc import Iterator, Sequence

from xdsl.ir import Operation

from pumice.dialects import collectives, graphics, kernel
from pumice.dialects.function import FuncOp
from pumice.language.errors import Diagnostic
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.finding import finding, note
from pumice.passes.rewriting import select
from pumice.passes.validation.launch import origin_of, spelling

_OF_BLOCKS = (
    *(kernel.ThreadIdxOp, kernel.BlockIdxOp, kernel.BlockDimOp, kernel.GridDimOp),
    *(kernel.SharedOp, kernel.DynamicSharedOp, collectives.Collective, collectives.Position),
)


def check(function: FuncOp, ops: Sequence[Operation]) -> Iterator[Diagnostic]:
    if graphics.stage_of(function) is None:
        for op in select(ops, tuple(graphics.Graphics.operations))[:1]:
            yield finding(op, "wrong-stage", f"`{op.name}` has no meaning in a kernel")
        return
    for op in select(ops, _OF_BLOCKS):
        yield finding(op, "wrong-stage", f"{spelling(op)} needs a block, and a stage has none")
    for op in select(ops, (kernel.AtomicOp, collectives.FenceOp)):
        if op.scope and op.scope.data == "block":
            yield finding(op, "wrong-stage", "this scope is a block, and a stage has none")
    for op in select(ops, (kernel.GlobalIdOp, kernel.GlobalSizeOp)):
        if (rank := function.form.rank) and op.axis.data >= rank:
            message = f"{spelling(op)} asks for axis {op.axis.data} of a {rank}-D launch"
            yield finding(op, "launch-form", message, "give `over` a size for each axis")
    if together := [op for op in ops if graphics.needs_neighbours(op)]:
        uniformity = Uniformity(function)
        for op in together:
            if control := uniformity.divergence(op):
                help = "move it before the branch or the `return`"
                if isinstance(op, graphics.SampleOp):
                    help += ", or give a `level`"
                yield finding(
                    op,
                    "divergent-derivative",
                    "this needs the neighbouring fragments, which may not reach it",
                    help,
                    note(origin_of(control, uniformity), "this differs between fragments"),
                )
