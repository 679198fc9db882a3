"""Let each CPU thread add up its scattered float updates in a cache, and apply them on eviction.

    atomic.add(grid, k, x)    ->    slot = hash(k // 4)
                                    if tags[slot] != k // 4: apply and clear sums[slot]
                                    sums[slot, k % 4] += x

An atomic add of floats is a loop of compare-and-swap, some twenty times a plain add. Work items
that follow each other often update the same few elements, as particles do the nodes around them,
so most updates hit. An array that is small enough to copy is left to `privatize-atomics`.

Needs: `lanes.blocks`, and vectorized code. Leaves: loops before and after it, for each array.
"""

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, lanes, low
from pumice.dialects.function import FuncOp
from pumice.dialects.types import VALUE_TYPES, ArrayType, Space
from pumice.dialects.writer import Writer
from pumice.language import dtypes
from pumice.passes.analyses.atomics import Updates, deferrable_updates
from pumice.passes.analyses.integers.launch import grid_of
from pumice.passes.base import KernelPass, assume
from pumice.passes.lowering.lower_atomics import make_additive
from pumice.passes.remarks import remark
from pumice.passes.rewriting import find
from pumice.passes.schedule.aggregate_atomics import apply_gathered, identity_of
from pumice.passes.threads import Threads, read, write
from pumice.plan.formulas import chain

_LINE_BITS, _SLOT_BITS = 2, 13
_LINE, _SLOTS = 1 << _LINE_BITS, 1 << _SLOT_BITS
_SKEW = 3121
"""Moves each stretch of the array along the cache, so that the rows of a grid do not collide."""
_FEWEST_NUMBERS = 4
"""An item that updates fewer, as one of a histogram does, is not near the next item's place."""
_FEWEST_UPDATES = 1 << 18
"""A launch of fewer does not repay clearing and emptying the cache of each thread."""


class CombineUpdates(KernelPass):
    name = "combine-updates"

    def run(self, context: Context, function: FuncOp) -> None:
        if low.MAX_BLOCKS in function.attributes:  # Each turn of each block would clear the cache.
            return
        for blocks in find(function, lanes.BlocksOp):
            for _, every in list(deferrable_updates(context, function)):
                updates = [op for op in every if blocks.is_ancestor(op) and not _is_rare(op)]
                numbers = sum(op.width for op in updates)
                if numbers < _FEWEST_NUMBERS or not _are_float_adds(updates):
                    continue
                total = chain("*", list(grid_of(function))) * (Threads(function).count * numbers)
                if assume(context, function, total.at_least(_FEWEST_UPDATES)):
                    remark(context, updates[0], "each CPU thread adds up these updates in a cache")
                    _Cache(blocks, updates[0]).take(updates)


def _is_rare(op: Operation) -> bool:
    arm = op.parent_region()
    while arm is not None and (owner := arm.parent_op()) is not None:
        if low.RARE in owner.attributes and arm is owner.regions[0]:
            return True
        arm = owner.parent_region()
    return False


def _are_float_adds(updates: Updates) -> bool:
    return dtypes.is_float(updates[0].dtype) and updates[0].atomic_kind in ("add", "sub")


class _Cache:
    """A direct-mapped cache of the sums that are due to one array. An empty line holds zeros."""

    def __init__(self, blocks: lanes.BlocksOp, like: low.UpdateOp) -> None:
        make_additive(like)
        self._blocks, self._like, self._array = blocks, like, like.array
        w = Writer(blocks.parent_block(), like.location, blocks)  # pyright: ignore[reportArgumentType]
        self._tags, self._sums = (
            w.insert(kernel.SharedOp, (), [ArrayType.get([n], dtype, Space.SHARED)]).result
            for n, dtype in ((_SLOTS, dtypes.INT64), (_SLOTS * _LINE, like.dtype))
        )
        self._tags.name_hint, self._sums.name_hint = "tags", "sums"
        zero = w.constant(0, i64)
        w.loop((zero, _SLOTS, 1), lambda w, k: write(w, self._tags, k, zero))
        w.loop(
            (zero, _SLOTS * _LINE, 1), lambda w, k: write(w, self._sums, k, identity_of(w, like))
        )
        after = Writer(w.block, like.location, blocks.next_op)
        after.loop((zero, _SLOTS, 1), self._evict)

    def _evict(self, w: Writer, slot: SSAValue) -> None:
        start = w.multiply(read(w, self._tags, slot, i64), _LINE)

        def apply(w: Writer, k: SSAValue) -> None:
            place = w.add(w.multiply(slot, _LINE), k)
            due = read(w, self._sums, place, VALUE_TYPES[self._like.dtype])
            apply_gathered(w, self._like, self._array, w.add(start, k), due)
            write(w, self._sums, place, identity_of(w, self._like))

        w.loop((w.constant(0, i64), _LINE, 1), apply).attributes[low.ROLLED] = UnitAttr()

    def take(self, updates: Updates) -> None:
        """Send these updates to the cache. A wide one is aligned, and so lies in one line."""
        for op in updates:
            make_additive(op)
            w = Writer.before(op)
            offset = w.resize(op.offset, i64)
            line = w.apply(arith.ShRSIOp, offset, _LINE_BITS)
            skew = w.multiply(w.apply(arith.ShRSIOp, line, _SLOT_BITS), _SKEW)
            slot = w.and_(w.add(line, skew), _SLOTS - 1)

            def replace(w: Writer, slot: SSAValue = slot, line: SSAValue = line) -> None:
                self._evict(w, slot)
                write(w, self._tags, slot, line)

            miss = w.branch(w.compare("ne", read(w, self._tags, slot, i64), line), replace)
            miss.attributes[low.RARE] = UnitAttr()
            place = w.add(w.multiply(slot, _LINE), w.and_(offset, _LINE - 1))
            op.operands = [self._sums, place, *op.values]
