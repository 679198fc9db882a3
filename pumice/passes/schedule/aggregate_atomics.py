"""Gather the atomic updates whose results nobody reads, and apply them once, as the kernel ends.

    atomic.add(total, 0, x)    ->    own += x    ...    atomic.add(total, 0, warp.sum(own))
    atomic.add(bins, b, 1)     ->    atomic.add(shared, b, 1)    ...    bins += shared

That is safe where the kernel does nothing else with the array, and orders nothing between threads.
A launch by size then gets few blocks, each with many items, so that there is little to apply.

Needs: a launch by blocks, and lowered accesses. Leaves: the `low` warp operations, and barriers.
"""

import math

from xdsl.context import Context
from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from pumice.dialects import collectives, kernel, low
from pumice.dialects.access import copy_update_mark
from pumice.dialects.function import FuncOp
from pumice.dialects.types import VALUE_TYPES, ArrayType, Space, is_integer
from pumice.dialects.writer import Writer, constant_of
from pumice.language import dtypes
from pumice.passes.analyses.atomics import (
    TABLE_BYTES,
    Updates,
    deferrable_updates,
    fits_table,
    totals_among,
)
from pumice.passes.analyses.integers.conditions import on_entry
from pumice.passes.base import KernelPass, assume
from pumice.passes.lowering.lower_atomics import make_additive, updated
from pumice.passes.remarks import remark
from pumice.passes.rewriting import erase, find, replace
from pumice.passes.threads import Threads, in_loop, read, write
from pumice.plan.formulas import binary, leaf

_MAX_BLOCKS = 2048
"""The most blocks that a launch by size keeps: enough to fill a large GPU twice over."""


class AggregateAtomics(KernelPass):
    name = "aggregate-atomics"

    def run(self, context: Context, function: FuncOp) -> None:
        if function.block is None:
            return
        is_sized = bool(function.grid_formulas)
        totals: list[Updates] = []
        tables: list[tuple[Updates, int]] = []
        for name, updates in deferrable_updates(context, function):
            if found := totals_among(updates):
                totals += found if is_sized or not all(map(_is_rare, updates)) else ()
            elif not tables and (is_sized or _table_pays(function, updates)):
                if length := _table_length(context, function, name, updates[0]):
                    tables.append((updates, length))
        for updates in totals:
            remark(context, updates[0], "these updates are gathered in a register, then by warp")
        for updates, _ in tables:
            remark(context, updates[0], "these updates are gathered in shared memory")
        if is_sized and (totals or tables):
            _loop_over_blocks(function)
        for updates in totals:
            _total_in_register(Threads(function), updates)
        for updates, length in tables:
            _table_in_shared(Threads(function), updates, length)


def _is_rare(op: low.UpdateOp) -> bool:
    """Return whether an update is under an equality test and in no loop.

    In `if t == 0: atomic.add(...)`, for example, the user has gathered the updates already.
    """
    block = op.parent
    while block is not None and not any(known.predicate == "eq" for known in on_entry(block)):
        block = block.parent_block()
    return block is not None and not in_loop(op)


def _table_pays(function: FuncOp, updates: Updates) -> bool:
    """Return whether to add a shared table to a kernel whose blocks the user chose.

    The table pays only for updates in a loop, and must not crowd out the user's own shared arrays.
    """
    return any(map(in_loop, updates)) and not find(
        function, (kernel.SharedOp, kernel.DynamicSharedOp)
    )


def _table_length(context: Context, function: FuncOp, name: str, op: low.UpdateOp) -> int | None:
    for length in (size // op.dtype.itemsize for size in TABLE_BYTES):
        if assume(context, function, fits_table(name, op, length)):
            return length
    return None


def _loop_over_blocks(function: FuncOp) -> None:
    """Shrink the grid, and wrap the kernel in a grid-stride loop over the original blocks."""
    counts, block = function.grid_formulas, function.body.block
    axes = [axis for axis, count in enumerate(counts) if count != leaf("number", 1)]
    most = round(_MAX_BLOCKS ** (1 / len(axes)))
    grid = list(counts)
    for axis in axes:
        each = counts[axis].ceil_divide(most)
        grid[axis] = binary("-", counts[axis] + each, 1) // each
        body, indices = (
            list(block.ops),
            [x for x in find(function, kernel.BlockIdxOp) if x.axis.data == axis],
        )
        w = Writer(block, function.location)
        bounds = (
            w.index(kernel.BlockIdxOp, axis),
            w.launch_value(counts[axis]),
            w.index(kernel.GridDimOp, axis),
        )
        loop = w.loop(bounds, lambda *_: None)
        inside = Writer.at_start(loop.body.block, function.location)
        for op in body:
            inside.place(op)
        for op in indices:
            replace(op, Writer.before(op).resize(loop.body.block.args[0], op.result.type))
    function.grid_formulas = grid


def identity_of(w: Writer, op: low.UpdateOp) -> SSAValue:
    if dtypes.is_float(op.dtype):
        least, most, zero = -math.inf, math.inf, -0.0
    else:
        least, most, zero = dtypes.integer_range(op.dtype)[0], dtypes.integer_range(op.dtype)[-1], 0
    return w.constant(
        {"min": most, "max": least, "and": -1}.get(op.atomic_kind, zero), VALUE_TYPES[op.dtype]
    )


def apply_gathered(
    w: Writer, like: low.UpdateOp, array: SSAValue, offset: SSAValue, value: SSAValue
) -> None:
    """Emit the atomic update that applies a gathered value, unless that value is the identity.

    An element that was never updated must be left alone: it may be a gap in the array, or past its
    end.
    """

    def update(w: Writer) -> None:
        op = w.insert(
            low.UpdateOp, [array, offset, value], [value.type], kind=like.kind, scope=like.scope
        )
        copy_update_mark(like, op)

    w.branch(
        w.compare("ne" if is_integer(value.type) else "une", value, identity_of(w, like)), update
    )


def _total_in_register(threads: Threads, updates: Updates) -> None:
    for op in updates:
        make_additive(op)
    first, block = updates[0], threads.function.body.block
    array, place, type = first.array, constant_of(first.offset), VALUE_TYPES[first.dtype]
    w = Writer.at_start(block, first.location)
    own = w.insert(low.AllocaOp, (), [ArrayType.get([1], first.dtype, Space.LOCAL)]).result
    own.name_hint, offset = "own", w.constant(place, first.offset.type)
    write(w, own, 0, identity_of(w, first))

    w = Writer(block, first.location)
    (total,) = threads.reduce_warp(
        w, [read(w, own, 0, type)], lambda w, a, b: [updated(w, first, *a, *b)]
    )
    w.branch(
        w.compare("eq", threads.lane(w), 0),
        lambda w: apply_gathered(w, first, array, offset, total),
    )
    for op in updates:
        w = Writer.before(op)
        write(w, own, 0, updated(w, op, read(w, own, 0, type), op.values[0]))
        erase(op)


def _table_in_shared(threads: Threads, updates: Updates, length: int) -> None:
    for op in updates:
        make_additive(op)
    first, function = updates[0], threads.function
    array, type = first.array, VALUE_TYPES[first.dtype]
    w = Writer.at_start(function.body.block, first.location)
    table = w.insert(
        kernel.SharedOp, (), [ArrayType.get([length], first.dtype, Space.SHARED)]
    ).result
    table.name_hint = "table"

    def each_entry(w: Writer) -> tuple[SSAValue, SSAValue, int]:
        return (
            threads.number(w),
            w.launch_value(leaf("span", function.name_of(array)), i32),
            threads.count,
        )

    w.loop(each_entry(w), lambda w, k: write(w, table, k, identity_of(w, first)))
    w.insert(collectives.BarrierOp)
    for op in updates:
        op.operands[0] = table
    w = Writer(function.body.block, first.location)
    w.insert(collectives.BarrierOp)
    w.loop(each_entry(w), lambda w, k: apply_gathered(w, first, array, k, read(w, table, k, type)))
