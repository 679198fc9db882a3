"""Let one CPU thread play a whole block: run the code between barriers for each thread in turn.

    x = a[t];  s[t] = x             for t in threads: x[t] = a[t];  s[t] = x[t]
    barrier()                 ->    for t in threads: b[t] = x[t] + s[0]
    b[t] = x + s[0]

A branch or loop that holds a barrier is the same for all threads, so it stays outside and runs
once. A value that lives across a barrier is computed again if that is cheap, and otherwise kept
in an array with a place for each thread, or with one place if they all agree on it.

Needs: a launch by blocks with uniform barriers, and lowered accesses. Leaves: `lanes.threads`
inside `lanes.blocks`, no barriers, and more shared arrays.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import i1, i32
from xdsl.ir import Block, Operation, OpResult, SSAValue

from pumice.dialects import kernel, lanes, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import DTYPES, ArrayType, Space
from pumice.dialects.writer import Writer
from pumice.passes.analyses.uniformity import Uniformity
from pumice.passes.base import KernelPass
from pumice.passes.channels import CONTROL_FLOW, Channel, channels_of
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import (
    blocks_of,
    body_of,
    drop_channels,
    erase,
    find,
    ops_of,
    replace,
    substitute,
)
from pumice.passes.threads import Threads, multiply_array, read, write

_MAX_RECOMPUTED = 12


class SplitAtBarriers(KernelPass):
    name = "split-at-barriers"

    def run(self, context: Context, function: FuncOp) -> None:
        if find(function, lanes.BlocksOp) or function.block is None:
            return
        _store_varying_variables(function)
        storage = _Storage(function, _uniform_values(function))
        _split(function.body.block)
        for op in find(function, low.AllocaOp):
            if any(
                _threads_around(use.operation) is not _threads_around(op) for use in op.result.uses
            ):
                storage.move_array(op)
        for threads in find(function, lanes.ThreadsOp):
            for op in ops_of(threads.body.block):
                for result in op.results:
                    storage.carry(result, threads)
        body, w = ops_of(function.body.block), Writer(function.body.block, function.location)
        inside = Writer(w.insert(lanes.BlocksOp, blocks=[Block()]).body.block, w.location)
        for op in body:
            inside.place(op)


def _holds_barrier(op: Operation) -> bool:
    return bool(op.regions) and bool(find(op, (kernel.BarrierOp, low.BlockPollOp)))


def _uniform_values(function: FuncOp) -> set[OpResult]:
    if not _holds_barrier(function):
        return set()
    uniformity = Uniformity(function)
    return {x for op in find(function, Operation) for x in op.results if uniformity.is_uniform(x)}


def _store_varying_variables(function: FuncOp) -> None:
    """Move into local arrays the varying variables of each branch or loop that holds a barrier.

    Such control flow runs once for the block, so it can carry only uniform values.
    """
    holders = [op for op in find(function, CONTROL_FLOW) if _holds_barrier(op)]
    if not holders:
        return
    uniformity = Uniformity(function)
    varying = [
        [c for c in channels_of(op) if not uniformity.is_uniform(c.values[0])] for op in holders
    ]
    for op, channels in zip(holders, varying, strict=True):
        for channel in channels:
            _store_variable(op, channel)
        if channels:
            drop_channels(op, channels)


def _store_variable(op: Operation, channel: Channel) -> None:
    w, type = Writer.before(op), channel.values[0].type
    cell = w.insert(low.AllocaOp, (), [ArrayType.get([1], DTYPES[type], Space.LOCAL)]).result
    cell.name_hint, zero = channel.values[0].name_hint, w.constant(0, i32)
    for value in channel.values:
        owner = value.owner
        reader = (
            Writer.at_start(owner, op.location) if isinstance(owner, Block) else Writer.after(op)
        )
        substitute(value, reader.insert(low.ReadOp, [cell, zero], [type]).results[0])
    for user, index in channel.inputs:
        Writer.before(user).insert(low.WriteOp, [cell, zero, user.operands[index]])


def _split(block: Block) -> None:
    threads: lanes.ThreadsOp | None = None
    for op in body_of(block):
        if type(op) is kernel.BarrierOp:
            erase(op)
        elif type(op) is low.BlockPollOp:
            replace(op, Writer.before(op).insert(low.PollOp, (), [i1]).result)
        elif _holds_barrier(op):
            for inner in blocks_of(op):
                _split(inner)
        elif _is_for_whole_block(op):
            if threads:
                Writer.before(threads).place(op)
            continue
        else:
            threads = threads or Writer.before(op).insert(lanes.ThreadsOp, blocks=[Block()])
            Writer(threads.body.block, op.location).place(op)
            continue
        threads = None


def _is_for_whole_block(op: Operation) -> bool:
    if isinstance(op, kernel.Allocation):
        return op.SPACE != Space.LOCAL
    is_for_thread = (isinstance(x, OpResult) and _threads_around(x.op) for x in op.operands)
    return is_pure(op) and not isinstance(op, kernel.ThreadIdxOp) and not any(is_for_thread)


def _threads_around(op: Operation | None) -> lanes.ThreadsOp | None:
    while op is not None and type(op) is not lanes.ThreadsOp:
        op = op.parent_op()
    return op


class _Storage:
    """Arrays that hold something for each thread of the block."""

    def __init__(self, function: FuncOp, uniform: set[OpResult]) -> None:
        self._threads, self._uniform = Threads(function), uniform

    def move_array(self, op: low.AllocaOp) -> None:
        threads = self._threads
        w = Writer.at_start(threads.function.body.block, op.location)
        multiply_array(op, w, Space.SHARED, threads.count, threads.number)

    def carry(self, value: OpResult, home: lanes.ThreadsOp) -> None:
        """Carry a value to its uses outside `home`, by recomputing it or through an array."""
        far = [use for use in value.uses if _threads_around(use.operation) is not home]
        recipe, array = _recipe(value) if far else None, None
        for use in far:
            w, is_for_thread = (
                Writer.before(use.operation),
                _threads_around(use.operation) is not None,
            )
            if recipe and is_for_thread:
                copies: dict[SSAValue, SSAValue] = {}
                for op in recipe:
                    w.copy(op, copies)
                use.operation.operands[use.index] = copies[value]
                continue
            if array is None:
                length = 1 if value in self._uniform else self._threads.count
                array = self._threads.scratch(value.type, length, value.name_hint)
                after = Writer.after(value.op)
                write(after, array, self._place(after, value), value)
            # What the whole block uses, all its threads agree on.
            place = self._place(w, value) if is_for_thread else 0
            use.operation.operands[use.index] = read(w, array, place, value.type)

    def _place(self, w: Writer, value: SSAValue) -> SSAValue | int:
        return 0 if value in self._uniform else self._threads.number(w)


def _recipe(value: OpResult) -> list[Operation] | None:
    """Return a few pure operations, in order, that recompute `value` from the thread's index."""
    steps: list[Operation] = []
    visits = iter(range(2 * _MAX_RECOMPUTED))

    def gather(part: SSAValue) -> bool:
        if not isinstance(part, OpResult) or not _threads_around(part.op) or part.op in steps:
            return True
        if (
            next(visits, None) is None
            or not is_pure(part.op)
            or not all(map(gather, part.op.operands))
        ):
            return False
        steps.append(part.op)
        return True

    return steps if gather(value) and len(steps) <= _MAX_RECOMPUTED else None
