"""Checks that a kernel fits the form of its launch, and that whole blocks reach its barriers."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import BlockArgument, Operation, SSAValue

from pumice.dialects import collectives, kernel
from pumice.dialects.collectives import LEVELS, Collective
from pumice.dialects.function import FuncOp
from pumice.language.errors import Diagnostic
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.channels import channels_of, controls_of
from pumice.passes.finding import finding, note
from pumice.passes.rewriting import find, select

_ITEM_OPS = (kernel.GlobalIdOp, kernel.GlobalSizeOp)
_LAUNCH_OPS = (
    *(kernel.LaunchIndex, kernel.SharedOp, kernel.DynamicSharedOp),
    *(Collective, collectives.Position),
)
_INSTEAD_OF_OVER = (
    "split the kernel into two launches there, or launch it with `kernel[grid, block](...)` "
    "on at most `kernel.max_blocks(...)` blocks, and loop over "
    "`range(pm.global_id(), n, pm.global_size())`"
)
_SAME_IN_GRID = (
    "; to decide for the whole grid, read a global array after a `pm.grid.barrier()`, with a plain "
    "load and the same index in every thread"
)


def check(function: FuncOp, ops: Sequence[Operation], is_source: bool) -> Iterator[Diagnostic]:
    rank, block = function.form.rank, function.block_shape
    for op in select(ops, _LAUNCH_OPS):
        name = spelling(op)
        if isinstance(op, _ITEM_OPS):
            if rank is not None and op.axis.data >= rank:
                message = f"{name} asks for axis {op.axis.data} of a {rank}-D launch"
                yield finding(op, "launch-form", message, "give `over` a size for each axis")
            elif block is not None and (op.axis.data or block[1:] != (1, 1)):
                message = f"{name} is 1-D in a launch by blocks"
                help = "use `x, y, z = pm.global_ids()`, or launch with `over`"
                yield finding(op, "launch-form", message, help)
        elif rank is not None:
            message = f"{name} has no meaning under `over`, where the compiler picks the blocks"
            help = "launch with `kernel[grid, block](...)`, or give `compile` a `block=`"
            if isinstance(op, collectives.GridBarrierOp):
                help = _INSTEAD_OF_OVER
            yield finding(op, "launch-form", message, help)
        elif function.cluster and isinstance(op, collectives.GridBarrierOp):
            message = f"{name} cannot be used in a launch with clusters"
            yield finding(op, "launch-form", message, "launch without `cluster=`")
    together = select(ops, Collective)
    for op in together:
        if isinstance(op, collectives.Combining) and find(op, Collective):
            yield finding(
                op, "nested-collective", "the function that combines values holds a collective"
            )
    # Lowering hides the arithmetic that shows a value to be the same across a warp.
    for level in LEVELS if is_source else LEVELS[1:]:
        if rank is not None or not any(level == op.LEVEL for op in together):
            continue
        uniformity = Uniformity(function, level)
        for op in together:
            if level == op.LEVEL and (control := uniformity.divergence(op)):
                yield _divergent(op, control, origin_of(control, uniformity))


def spelling(op: Operation) -> str:
    name = op.name.partition(".")[2]
    return _SPELLINGS.get(name, f"`pm.{name.replace('cluster_', 'cluster.')}`")


_SPELLINGS = {
    **dict.fromkeys(("lane", "shuffle", "ballot", "warp_reduce"), "`pm.warp`"),
    **dict.fromkeys(("reduce", "scan"), "`pm.block`"),
    "broadcast": "`pm.uniform`",
    "warp_barrier": "`pm.warp.barrier`",
    "grid_barrier": "`pm.grid.barrier`",
}


def _divergent(op: Collective, control: SSAValue, origin: SSAValue) -> Diagnostic:
    what = "barrier" if op.name.endswith("barrier") else "collective"
    is_branch = any(isinstance(use.operation, scf.IfOp) for use in control.uses)
    cause = "this condition" if origin.type == i1 else "this loop bound"
    help = (
        f"move the {what} out of the `if`, and guard the work around it instead of leaving early"
        if is_branch
        else "give every thread the same trips of the loop, and guard the work inside"
    )
    return finding(
        op,
        f"divergent-{what}",
        f"this {what} is not reached by every thread of the {op.LEVEL}",
        help + _SAME_IN_GRID * (op.LEVEL == "grid"),
        note(origin, f"{cause} differs between threads"),
    )


def origin_of(control: SSAValue, uniformity: Uniformity) -> SSAValue:
    """Trace a flag that stands for `return` or `break` back to the condition the user wrote."""
    seen = {control}
    while control.type == i1:
        op = control.block.parent_op() if isinstance(control, BlockArgument) else control.owner
        if isinstance(op, arith.XOrIOp):
            causes = list(op.operands)
        elif isinstance(op, scf.IfOp | scf.WhileOp):
            channel = next(c for c in channels_of(op) if control in c.values)
            causes = [*controls_of(op), *channel.sources]
        else:
            break
        cause = next((x for x in causes if x not in seen and not uniformity.is_uniform(x)), None)
        if cause is None:
            break
        seen.add(control := cause)
    return control
