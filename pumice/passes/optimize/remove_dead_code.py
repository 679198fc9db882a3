"""Remove what nothing observable depends on, even where it is carried around a loop.

    for k in range(n):                for k in range(n):
        unused = unused + k     ->        a[k] = 0
        a[k] = 0

A load whose index is still checked stays, since it may fault. So does a `while`, which may not end.

Needs: nothing. Leaves: only operations and functions that are needed.
"""

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation, OpResult, SSAValue

from pumice.dialects import lanes, tile
from pumice.dialects.calls import ReturnOp, functions
from pumice.dialects.function import FuncOp, kernels
from pumice.passes.analyses.calls import with_callees
from pumice.passes.base import KernelPass
from pumice.passes.channels import CONTROL_FLOW, Channel, channels_of, controls_of
from pumice.passes.effects import is_removable, is_terminator
from pumice.passes.rewriting import blocks_of, body_of, drop_channels, erase, find, yielded


class RemoveDeadCode(KernelPass):
    name = "remove-dead-code"
    takes_functions = True

    def run(self, context: Context, function: FuncOp) -> None:
        _sweep(function.body.block, _mark(function))

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        remove_unused_functions(op)


def remove_unused_functions(module: ModuleOp) -> None:
    if known := functions(module):
        used = {function for x in kernels(module) for function in with_callees(x)}
        for function in known.values():
            if function not in used:
                erase(function)


def _has_effect(op: Operation) -> bool:
    if type(op) in (scf.IfOp, scf.ForOp, lanes.ThreadsOp):
        return False  # unless something inside has
    return not is_removable(op) and (type(op) is ReturnOp or not is_terminator(op))


def _mark(function: FuncOp) -> set[Operation | SSAValue]:
    ops = find(function, Operation)
    carrier: dict[SSAValue, Channel] = {
        value: channel
        for op in ops
        if op.regions
        for channel in channels_of(op)
        for value in channel.values
    }
    live: set[Operation | SSAValue] = {function}
    pending: list[SSAValue] = []

    def keep(op: Operation | None) -> None:
        while op is not None and op not in live:
            live.add(op)
            pending.extend(controls_of(op) if type(op) in CONTROL_FLOW else op.operands)
            if op.regions and isinstance(op, tile.TileOp):
                pending.extend(yielded(op.regions[0].block))
            op = op.parent and op.parent.parent_op()

    for op in filter(_has_effect, ops):
        keep(op)
    while pending:
        if (value := pending.pop()) not in live:
            live.add(value)
            keep(value.op if isinstance(value, OpResult) else value.owner.parent_op())
            if channel := carrier.get(value):
                pending += (*channel.sources, *channel.values)
    return live


def _sweep(block: Block, live: set[Operation | SSAValue]) -> None:
    for op in reversed(body_of(block)):
        if op not in live:
            erase(op)
        elif op.regions:
            if dead := [channel for channel in channels_of(op) if channel.values[0] not in live]:
                op = drop_channels(op, dead)
            for inner in blocks_of(op):
                _sweep(inner, live)
            if isinstance(op, scf.IfOp) and not op.results:
                otherwise = op.regions[1].first_block
                if otherwise and not body_of(otherwise):
                    op.regions[1].erase_block(otherwise)
