"""Let each CPU thread gather the atomic updates whose results nobody reads, and apply them once.

    for each block:                      own = [0] * lanes
        atomic.add(total, 0, x)    ->    for each block: own[lane] += x
                                         atomic.add(total, 0, sum(own))

Updates of a table go to a copy that the CPU thread has to itself, and so need not be atomic.

Needs: `lanes.blocks`. Leaves: a loop before it and one after it, for each array.
"""

from xdsl.context import Context
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from pumice.dialects import kernel, lanes, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import VALUE_TYPES, ArrayType, Space
from pumice.dialects.writer import Writer, constant_of
from pumice.passes.analyses.atomics import Updates, deferrable_updates, fits_table, totals_among
from pumice.passes.analyses.integers.launch import grid_of
from pumice.passes.analyses.shapes import Rows
from pumice.passes.base import KernelPass, assume
from pumice.passes.lowering.lower_atomics import make_additive, updated
from pumice.passes.remarks import remark
from pumice.passes.rewriting import erase, find
from pumice.passes.schedule.aggregate_atomics import apply_gathered, identity_of
from pumice.passes.threads import Threads, read, write
from pumice.plan.formulas import chain, leaf

_SMALL_TABLE, _LARGE_TABLE = 1 << 12, 1 << 18
_THREADS_FOR_EACH_ENTRY = 16
"""A large table pays for its clearing and applying only with this many threads per entry."""


class PrivatizeAtomics(KernelPass):
    name = "privatize-atomics"

    def run(self, context: Context, function: FuncOp) -> None:
        for blocks in find(function, lanes.BlocksOp):
            for name, updates in list(deferrable_updates(context, function)):
                if totals := totals_among(updates):
                    for own in totals:
                        _total(blocks, own, Rows.of(function).width)
                elif length := _table_length(context, function, name, updates[0]):
                    _table(blocks, updates, name, length)
                else:
                    continue
                remark(context, updates[0], "each CPU thread gathers these updates by itself")


def _table_length(context: Context, function: FuncOp, name: str, op: low.UpdateOp) -> int | None:
    if low.MAX_BLOCKS in function.attributes:  # Each turn of each block would clear the table.
        return None
    if assume(context, function, fits_table(name, op, _SMALL_TABLE)):
        return _SMALL_TABLE
    threads = chain("*", list(grid_of(function))) * Threads(function).count
    pays = (leaf("span", name) * _THREADS_FOR_EACH_ENTRY).at_most(threads)
    is_large = assume(context, function, chain("and", [fits_table(name, op, _LARGE_TABLE), pays]))
    return _LARGE_TABLE if is_large else None


def _total(blocks: lanes.BlocksOp, updates: Updates, width: int) -> None:
    for op in updates:
        make_additive(op)
    first, w = updates[0], Writer.before(blocks)
    type, zero, w.location = VALUE_TYPES[first.dtype], w.constant(0, i32), first.location
    own = w.insert(low.AllocaOp, (), [ArrayType.get([width], first.dtype, Space.LOCAL)]).result
    own.name_hint = "own"
    w.loop((zero, width, 1), lambda w, lane: write(w, own, lane, identity_of(w, first)))

    def add(w: Writer, lane: SSAValue, total: SSAValue) -> list[SSAValue]:
        return [updated(w, first, total, read(w, own, lane, type))]

    w = Writer(w.block, first.location, blocks.next_op)
    (total,) = w.loop((zero, width, 1), add, identity_of(w, first)).results
    place = w.constant(constant_of(first.offset), first.offset.type)
    apply_gathered(w, first, first.array, place, total)
    for op in updates:
        w = Writer.before(op)
        lane = w.insert(lanes.IndexOp, (), [i32]).result
        write(w, own, lane, updated(w, op, read(w, own, lane, type), op.values[0]))
        erase(op)


def _table(blocks: lanes.BlocksOp, updates: Updates, name: str, length: int) -> None:
    for op in updates:
        make_additive(op)
    first, w = updates[0], Writer.before(blocks)
    array, type, w.location = first.array, VALUE_TYPES[first.dtype], first.location
    table = w.insert(
        kernel.SharedOp, (), [ArrayType.get([length], first.dtype, Space.SHARED)]
    ).result
    table.name_hint = "table"
    entries = w.constant(0, i32), w.launch_value(leaf("span", name), i32), 1
    w.loop(entries, lambda w, k: write(w, table, k, identity_of(w, first)))
    for op in updates:
        op.operands[0] = table
    w = Writer(w.block, first.location, blocks.next_op)
    w.loop(entries, lambda w, k: apply_gathered(w, first, array, k, read(w, table, k, type)))
