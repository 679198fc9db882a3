"""Recognises two accesses to one element, even if `share-expressions` has not run."""

from collections.abc import Sequence

from xdsl.ir import OpResult, SSAValue

from pumice.dialects.kernel import IndexedAccess
from pumice.dialects.views import ViewOp
from pumice.passes.effects import is_pure


def is_same_element(first: IndexedAccess, second: IndexedAccess) -> bool:
    """Return whether two accesses surely touch one element, their indices being computed alike."""
    if (first.array, first.field) != (second.array, second.field):
        return False
    return are_alike(first.indices, second.indices)


def are_alike(first: Sequence[SSAValue], second: Sequence[SSAValue]) -> bool:
    """Return whether each pair of values is computed in the same way, and so is equal."""
    pairs = list(zip(first, second, strict=False))
    seen = set[tuple[SSAValue, SSAValue]]()
    for a, b in pairs:
        if a is b or (a, b) in seen:
            continue
        if not (isinstance(a, OpResult) and isinstance(b, OpResult) and _is_same_operation(a, b)):
            return False
        seen.add((a, b))
        pairs += zip(a.op.operands, b.op.operands, strict=False)
    return True


def _is_same_operation(a: OpResult, b: OpResult) -> bool:
    first, second = ((type(x.op), x.op.properties, x.index, x.type) for x in (a, b))
    # A view may fault, but its result depends only on its operands.
    return (is_pure(a.op) or type(a.op) is ViewOp) and first == second
