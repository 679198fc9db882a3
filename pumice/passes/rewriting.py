"""Searches and small edits of the IR. The edits keep names and locations."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from typing import Any, TypeVar, cast

from xdsl.ir import Block, Operation, OpResult, SSAValue

from pumice.dialects.building import erase as erase
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.channels import Channel
from pumice.passes.effects import is_terminator

Op = TypeVar("Op", bound=Operation)


def blocks_of(op: Operation) -> Iterator[Block]:
    for region in op.regions:
        if block := region.first_block:
            yield block


class _Matches(dict[type[Operation], bool]):
    """A cache of whether each type of operation is a subclass of one of `kinds`.

    xDSL's classes are abstract base classes, for which an `isinstance` that fails is slow.
    """

    def __init__(self, kinds: Any) -> None:
        self._kinds = kinds

    def __missing__(self, kind: type[Operation]) -> bool:
        return self.setdefault(kind, issubclass(kind, self._kinds))


_matches = cache(_Matches)


def select(ops: Iterable[Operation], kinds: type[Op] | tuple[type[Op], ...]) -> list[Op]:
    matches = _matches(kinds)
    return cast("list[Op]", [op for op in ops if matches[type(op)]])


def find(root: Operation, kinds: type[Op] | tuple[type[Op], ...]) -> list[Op]:
    """Return the operations of some kinds inside `root`, in order.

    The list is a snapshot, so the caller may edit the IR as it goes through it.
    """
    ops = _gather(root, [])
    return cast("list[Op]", ops) if kinds is Operation else select(ops, kinds)


def _gather(root: Operation, found: list[Operation]) -> list[Operation]:
    for region in root.regions:
        block = region.first_block
        op = block and block.first_op
        while op is not None:
            found.append(op)
            if op.regions:
                _gather(op, found)
            op = op.next_op
    return found


def ops_of(block: Block) -> list[Operation]:
    """Return a block's operations. `list(block.ops)` would walk the block twice, and slowly."""
    ops: list[Operation] = []
    op = block.first_op
    while op is not None:
        ops.append(op)
        op = op.next_op
    return ops


def body_of(block: Block) -> list[Operation]:
    """Return a block's operations without its terminator."""
    ops = ops_of(block)
    return ops[:-1] if ops and is_terminator(ops[-1]) else ops


def yielded(block: Block) -> Sequence[SSAValue]:
    assert block.last_op is not None
    return block.last_op.operands[:]


def defining_op(value: SSAValue, kinds: type[Op] | tuple[type[Op], ...]) -> Op | None:
    return value.op if isinstance(value, OpResult) and isinstance(value.op, kinds) else None


def substitute(old: SSAValue, new: SSAValue) -> None:
    """Replace every use of `old` with `new`.

    Unless `new` is a constant or has a name of its own, it takes the name of `old`.
    """
    name = new.name_hint
    old.replace_all_uses_with(new)
    if constant_of(new) is not None:
        new.name_hint = name


def replace(op: Operation, *values: SSAValue) -> None:
    for result, value in zip(op.results, values, strict=True):
        substitute(result, value)
    erase(op)


def guard(op: Operation, condition: SSAValue) -> None:
    """Make an operation run only if a condition holds. Nothing may use its results."""
    branch = Writer.before(op).branch(condition, lambda _: None)
    Writer.at_start(branch.true_region.block, op.location).place(op)


def drop_channels(op: Operation, channels: Collection[Channel]) -> Operation:
    """Rebuild an `scf` operation without some of the values that it carries, which nothing uses."""
    dropped_inputs = {source for channel in channels for source in channel.inputs}
    dropped = [value for channel in channels for value in channel.values]
    for user in {user for user, _ in dropped_inputs}:
        user.operands = [x for i, x in enumerate(user.operands) if (user, i) not in dropped_inputs]
    for value in dropped:
        if isinstance(value.owner, Block):
            value.owner.erase_arg(value, safe_erase=False)  # pyright: ignore[reportArgumentType]
    kept = [result for result in op.results if result not in dropped]
    rebuilt = op.create(
        operands=op.operands[:],
        result_types=[result.type for result in kept],
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
        location=op.location,
    )
    Writer.before(op).place(rebuilt)
    for old, new in zip(kept, rebuilt.results, strict=True):
        substitute(old, new)
    erase(op)
    return rebuilt


def carry_more(
    loop: Op, initial: Sequence[SSAValue], following: Sequence[SSAValue]
) -> tuple[Op, list[SSAValue]]:
    """Rebuild an `scf.for` with more variables. Return it, and those as its body sees them."""
    body, types = loop.regions[0].block, [value.type for value in initial]
    assert body.last_op is not None
    body.last_op.operands = [*body.last_op.operands, *following]
    variables: list[SSAValue] = [body.insert_arg(type, len(body.args)) for type in types]
    w = Writer.before(loop)
    longer = w.insert(type(loop), [*loop.operands, *initial], [*loop.result_types, *types])
    longer.add_region(loop.detach_region(0))
    longer.attributes |= loop.attributes
    replace(loop, *longer.results[: len(loop.results)])
    return longer, variables


def inline(w: Writer, block: Block, arguments: Sequence[SSAValue]) -> list[SSAValue]:
    """Emit a copy of a block's body for these arguments, and return the values that it yields."""
    copies = dict[SSAValue, SSAValue](zip(block.args, arguments, strict=True))
    for op in body_of(block):
        w.copy(op, copies)
    return [copies.get(value, value) for value in yielded(block)]
