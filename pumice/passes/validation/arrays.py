"""Checks that a function of arrays is well formed."""

from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from pumice.dialects import array, kernel
from pumice.dialects.collectives import Position
from pumice.language.errors import Diagnostic
from pumice.passes.finding import finding
from pumice.passes.rewriting import body_of, find, ops_of, yielded
from pumice.passes.validation import structure
from pumice.passes.validation.stages import SOURCE

_STATEMENTS = (array.Computing, array.PlaceOp, array.StoreOp, array.EmptyOp, array.Spanning)
_OF_A_THREAD = (
    kernel.LaunchIndex,
    Position,
    kernel.Collective,
    kernel.SharedOp,
    kernel.DynamicSharedOp,
)


def check(function: array.FuncOp) -> Iterator[Diagnostic]:
    if problem := structure.unverified(function):
        yield finding(function, "ill-typed", problem)
    else:
        yield from _statements(function, set(function.body.block.args))


def _statements(owner: Operation, visible: set[SSAValue]) -> Iterator[Diagnostic]:
    for op in ops_of(owner.regions[0].block):
        yield from (structure.undominated(op, x) for x in op.operands if x not in visible)
        if not isinstance(op, _STATEMENTS):
            yield finding(op, "illegal-op", f"`{op.name}` cannot stand in a function of arrays")
        elif problem := structure.unverified(op):
            yield finding(op, "ill-typed", f"`{op.name}`: {problem}")
        elif isinstance(op, array.KernelOp):
            yield from _statements(op, set(visible))
        elif isinstance(op, array.Computing):
            yield from _region(op)
        visible.update(op.results)


def _region(op: array.Computing) -> Iterator[Diagnostic]:
    block = op.body.block
    for _, found in structure.check_ops(op, block, body_of(block), SOURCE):
        yield found
    own = {*block.args, *(x for inner in body_of(block) for x in inner.results)}
    yield from (structure.undominated(op, x) for x in yielded(block) if x not in own)
    for inner in find(op, _OF_A_THREAD):
        yield finding(inner, "illegal-op", f"a function of elements cannot use `{inner.name}`")
