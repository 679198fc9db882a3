"""Moves the operations that one call has written into a function of their own."""

import re
from collections.abc import Iterator, Sequence
from typing import cast

from xdsl.dialects import arith, math, scf
from xdsl.dialects.builtin import UNKNOWN_LOC, CallSiteLoc, LocationAttr, ModuleOp
from xdsl.ir import Attribute, Block, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.calls import CallOp
from pumice.dialects.function import FuncOp
from pumice.dialects.text import new_module
from pumice.dialects.views import PlacementOp, ViewOp
from pumice.dialects.writer import Writer
from pumice.frontend.values.trace import Trace

_OF_NUMBERS = frozenset(
    (
        *(*arith.Arith.operations, *math.Math.operations),
        *(scf.IfOp, scf.ForOp, scf.WhileOp, scf.ConditionOp, scf.YieldOp),
        *(kernel.FloorDivOp, kernel.ModOp, kernel.PowerOp, kernel.ToIntOp, kernel.LibmOp),
        *(kernel.TripCountOp, kernel.AssertOp, kernel.ExtentOp, kernel.LoadOp, CallOp),
        *(ViewOp, PlacementOp),
    )
)
"""The operations that may move into a function. A function with any other is inlined."""


def written_after(last: Operation | None, block: Block) -> list[Operation]:
    """Return the operations after `last`, without the tables, which belong to the whole kernel."""
    ops: list[Operation] = []
    op = last.next_op if last else block.first_op
    while op is not None:
        if type(op) is not kernel.ConstantOp:
            ops.append(op)
        op = op.next_op
    return ops


def with_nested(ops: Sequence[Operation]) -> list[Operation]:
    """Return some operations and all those inside them, in no particular order."""
    found = list(ops)
    for op in found:
        for region in op.regions:
            for block in region.blocks:
                found += block.ops
    return found


def is_self_contained(everything: Sequence[Operation], arguments: Sequence[SSAValue]) -> bool:
    """Return whether operations compute only from the arguments and from constant tables."""
    if not _OF_NUMBERS.issuperset(map(type, everything)):
        return False
    own = {*arguments, *_defined_by(everything)}
    return all(x in own or _is_table(x) for op in everything for x in op.operands)


def _is_table(x: SSAValue) -> bool:
    return type(x.owner) is kernel.ConstantOp


def _defined_by(ops: Sequence[Operation]) -> Iterator[SSAValue]:
    for op in ops:
        yield from op.results
        for region in op.regions:
            for block in region.blocks:
                yield from block.args


def extract(
    t: Trace,
    name: str,
    ops: Sequence[Operation],
    arguments: dict[SSAValue, str],
    results: Sequence[SSAValue],
) -> FuncOp:
    """Move self-contained operations into a new function. `t` must be at the call that wrote them.

    `arguments` has a name for each. The function's locations are relative to the call.
    """
    parameters = {name: x.type for x, name in arguments.items()}
    function = FuncOp.of_numbers(_unused_name(t, name), parameters, [x.type for x in results])
    t.callees[function.sym_name.data] = function
    w = Writer(function.body.block, UNKNOWN_LOC)
    inside = dict[SSAValue, SSAValue](zip(arguments, function.body.block.args, strict=True))
    everything = with_nested(ops)
    depth, relative = _depth(t.locate()), dict[int, tuple[LocationAttr, LocationAttr]]()
    for op in everything:
        for position, x in enumerate(op.operands):
            if type(x.owner) is kernel.ConstantOp and x not in inside:
                w.place(x.owner.clone(inside)).location = UNKNOWN_LOC
            if x in inside:
                op.operands[position] = inside[x]
        if (key := id(op.location)) not in relative:  # The entry keeps the `id` from being reused.
            relative[key] = op.location, _innermost(op.location, _depth(op.location) - depth)
        op.location = relative[key][1]
    for op in ops:
        w.place(op)
    w.return_(results)
    return function


def _depth(location: Attribute) -> int:
    return 1 + _depth(location.caller) if type(location) is CallSiteLoc else 1


def _innermost(location: Attribute, steps: int) -> LocationAttr:
    """Return the first steps of a trace of calls. With none, it stands for the call's own place."""
    if steps <= 0:
        return UNKNOWN_LOC
    assert type(location) is CallSiteLoc
    if steps == 1:
        return cast(LocationAttr, location.callee)
    return CallSiteLoc(location.callee, _innermost(location.caller, steps - 1))


def _unused_name(t: Trace, wanted: str) -> str:
    name = plain = re.sub(r"\W", "", wanted, flags=re.ASCII).lstrip("0123456789") or "function"
    number = 0
    while name in t.callees or name == t.function.sym_name.data:
        name = f"{plain}_{(number := number + 1)}"
    return name


def finished_module(t: Trace) -> ModuleOp:
    """Return the kernel, followed by the functions that it calls.

    The others were called only in a pass over a loop that has been discarded.
    """
    reached = [t.function]
    if t.callees:
        for table in t.constants.values():
            if not table.uses and isinstance(op := table.owner, Operation):
                t.function.body.block.erase_op(op)
        waiting = dict(t.callees)
        for function in reached:
            calls = (x for x in with_nested([function]) if type(x) is CallOp)
            reached += (waiting.pop(x.callee_name) for x in calls if x.callee_name in waiting)
    return new_module(*reached)
