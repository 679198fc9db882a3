"""Recognises two accesses to one element, even if `share-expressions` has not run."""

from xdsl.ir import OpResult, SSAValue

from pumice.dialects.kernel import IndexedAccess
from pumice.passes.effects import is_pure


def is_same_element(first: IndexedAccess, second: IndexedAccess) -> bool:
    """Return whether two accesses surely touch one element, their indices being computed alike."""
    if (first.array, first.field) != (second.array, second.field):
        return False
    pairs = list(zip(first.indices, second.indices, strict=False))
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
    return is_pure(a.op) and first == second
