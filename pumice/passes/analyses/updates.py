"""Finds the arithmetic of an update such as `a[i] += x`, so that it can be done again."""

from collections.abc import Iterator

from xdsl.ir import Operation, SSAValue

from pumice.passes.effects import is_pure


def update_steps(old: SSAValue, new: SSAValue) -> list[Operation]:
    """Return the operations that lead from the old value to the new, in topological order."""
    dependent, pending = set[Operation](), [old]
    while pending:
        for op in (use.operation for use in pending.pop().uses):
            if op not in dependent and is_pure(op):
                dependent.add(op)
                pending += op.results
    ordered: dict[Operation, None] = {}
    path = [op for op in (new.owner,) if isinstance(op, Operation) and op in dependent]
    while path:
        inputs = (x.owner for x in path[-1].operands if isinstance(x.owner, Operation))
        if waiting := next((op for op in inputs if op in dependent and op not in ordered), None):
            path.append(waiting)
        else:
            ordered[path.pop()] = None
    return list(ordered)


def left_operands(new: SSAValue) -> Iterator[SSAValue]:
    """Yield what pure operations compute a value from, depth first and left operands first.

    So the old value of `a[i] += x` comes before anything on the right side.
    """
    pending, seen = [new], set[SSAValue]()
    while pending:
        if (value := pending.pop()) not in seen:
            seen.add(value)
            yield value
            if isinstance(op := value.owner, Operation) and is_pure(op):
                pending += reversed(op.operands[:])
