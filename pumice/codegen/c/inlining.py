"""Which values are printed where they are used, as a person would write them."""

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation

from pumice.dialects import low
from pumice.dialects.writer import predicate_of
from pumice.passes.effects import is_pure

_MAX_DEPTH = 6


def inlined(block: Block) -> set[Operation]:
    """Return the operations whose one unnamed value is used once, further down the same block.

    A read is among them only if no statement with an effect stands between it and the statement
    that it becomes part of.
    """
    ops = list(block.ops)
    effects, count = {}, 0
    for op in ops:
        effects[op] = count
        count += not (is_pure(op) or isinstance(op, low.ReadOp))
    places: dict[Operation, tuple[Operation, int]] = {}
    for op in reversed(ops):
        is_expression = len(op.results) == 1 and (is_pure(op) or isinstance(op, low.ReadOp))
        use = op.results[0].get_unique_use() if is_expression else None
        if use is None or use.operation.parent is not block or _repeats(use.operation, use.index):
            continue
        if op.results[0].name_hint and not isinstance(use.operation, scf.YieldOp):
            continue  # What is yielded is assigned to a variable, which has the name.
        statement, depth = places.get(use.operation, (use.operation, 0))
        if depth < _MAX_DEPTH and (is_pure(op) or effects[op] == effects[statement]):
            places[op] = statement, depth + 1
    return set(places)


def _repeats(user: Operation, index: int) -> bool:
    """Whether the user would evaluate this operand more than once."""
    if isinstance(user, arith.CmpfOp):
        return predicate_of(user) in ("ord", "uno", "one", "ueq")
    return isinstance(user, scf.ForOp) and index in (1, 2)
