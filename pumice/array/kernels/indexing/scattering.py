"""Scatters in which the last value of a repeated index stays. `selecting.py` explains the terms.

Picks elect each target's last writer by an atomic maximum, whose outcome is the same in any order.
An entry of `table` starts as 0, and becomes 1 more than the latest pick of its target.

- Where targets are few, each has its entry, and then fetches the winner's value.
- Otherwise the table is hashed. Of two picks that meet in it, the earlier is marked as `lost`.

On a CPU, atomics cost far more than reading the indices again. Unless each pick writes much, each
thread there owns some targets, goes through all the picks in order, and writes those that are its.
"""

import math
from typing import Any

import numpy as np

from pumice.array.kernels.elements import element, unflatten, work_item
from pumice.array.kernels.hashing import first_slot
from pumice.array.kernels.indexing.compacting import lowest_bit
from pumice.array.kernels.indexing.selecting import (
    Operands,
    Walk,
    capped,
    check_in_block,
    item_of_pick,
    of_picks,
    place_of,
    target_of,
    target_of_pick,
)
from pumice.jit.kernel import kernel
from pumice.language.names import (
    atomic,
    barrier,
    block_dim,
    block_idx,
    global_id,
    global_size,
    grid_dim,
    popcount,
    shared,
    thread_idx,
    warp,
)
from pumice.language.signature import Const

MOST_SHARED_PICKS = 2048
"""How many picks an election in shared memory takes."""


def _flatten(index: Any, shape: Any) -> int:
    number = 0
    for at, length in zip(index, shape, strict=True):
        number = number * length + at
    return number


def _target(pick: int, operands: Operands, walk: Walk) -> int:
    """Return a pick's target as one number."""
    target = target_of_pick(pick, operands, walk)[0]
    return _flatten(target, operands.x.shape[: len(target)])


def _holder(table: Any, entry: int, own: Any) -> int:
    """Return the pick in an entry of a hashed table. If there is none, `own` takes the entry."""
    held = atomic.load(table, entry) or atomic.compare_exchange(table, entry, 0, own) or own
    return int(held) - 1


def _stand(pick: int, table: Any, lost: Any, operands: Operands, walk: Walk) -> None:
    """Enter a pick in a hashed table, whose length is a power of two and twice the picks'."""
    target, own = _target(pick, operands, walk), table.dtype.type(pick + 1)
    entry = first_slot(np.uint64(target), popcount(len(table) - 1))
    other = _holder(table, entry, own)
    while other != pick and _target(other, operands, walk) != target:
        entry = (entry + 1) & (len(table) - 1)
        other = _holder(table, entry, own)
    if other < pick:
        other = int(atomic.max(table, entry, own)) - 1
    if other != pick:
        lost[min(other, pick)] = True


@kernel(checked=False)
def elect_in_hashed(table: Any, lost: Any, operands: Operands, walk: Const[Walk]) -> None:
    """A work item for each pick. The last go first, so that most of those that lose only read."""
    _stand(len(lost) - 1 - global_id(), table, lost, operands, walk)


@kernel(checked=False)
def elect(table: Any, first: int, operands: Operands, walk: Const[Walk]) -> None:
    """A work item for each pick. `table` is the part for the targets from `first` on."""
    pick, last = global_id(), global_size() - 1
    target = _target(pick, operands, walk)
    # Updates of one entry queue up, so a run of equal indices makes only its last.
    ends_run = (pick == last) | (_target(min(pick + 1, last), operands, walk) != target)
    if ends_run & (first <= target) & (target < first + len(table)):
        atomic.max(table, target - first, table.dtype.type(pick + 1))


@kernel(checked=False)
def by_picks(refused: Any, lost: Any, operands: Operands, walk: Const[Walk]) -> None:
    """Write nothing if `refused[0]` is set, and no pick that has `lost`. Either may be `None`."""
    x, values, indices, _ = operands
    item = work_item(walk.ndim)
    # The loads come before any branch, so that they are wide and are all in flight at once.
    target, value = target_of(item, x, indices, walk)[0], element(values, walk.other, item)
    is_refused = refused is not None and refused[0]
    if not (is_refused | (lost is not None and element(lost, walk.picks, item))):
        x[place_of(item, target, walk)] = value


@kernel(checked=False)
def by_targets(refused: Any, table: Any, operands: Operands, walk: Const[Walk]) -> None:
    """The launch has an axis of targets in place of the picks' axes."""
    x, values, indices, shape = operands
    item, axis = work_item(walk.ndim - len(walk.picks) + 1), walk.first_pick
    target, winner = unflatten(item[axis], x.shape[: len(indices)]), int(table[item[axis]]) - 1
    item = (*item[:axis], *unflatten(max(winner, 0), of_picks(shape, walk)), *item[axis + 1 :])
    value = element(values, walk.other, item)
    if (winner >= 0) & (not refused[0]):
        x[place_of(item, target, walk)] = value


def _elect_in_block(picks: int, operands: Operands, walk: Walk) -> Any:
    table, lost = shared(2 * MOST_SHARED_PICKS, np.int32), shared(MOST_SHARED_PICKS, np.int32)
    for vector in (table, lost):
        for entry in range(thread_idx.x, len(vector), block_dim.x):
            vector[entry] = 0
    barrier()
    for pick in range(thread_idx.x, picks, block_dim.x):
        _stand(pick, table, lost, operands, walk)
    barrier()
    return lost


@kernel(checked=False)
def in_block(
    slot: Any,
    operands: Operands,
    walk: Const[Walk],
    most: Const[Any],
    named: Const[Any],
    elects: Const[bool],
) -> None:
    """Check the indices, tell any `slot`, and write. A lone thread writes in order, unelected."""
    x, values, indices, shape = operands
    if not check_in_block(slot, operands, walk, named, most):
        return
    lost = _elect_in_block(math.prod(of_picks(shape, walk)), operands, walk) if elects else None
    size = math.prod(shape)
    # Two at a time, or LLVM makes vector scatters of the loop, which take half as long again.
    for first in range(thread_idx.x, capped(size, most), 2 * block_dim.x):
        for number in (first, first + block_dim.x):
            if number < size:
                item = unflatten(number, shape)
                pick = _flatten(of_picks(item, walk), of_picks(shape, walk))
                if lost is None or not lost[pick]:
                    target = target_of(item, x, indices, walk)[0]
                    x[place_of(item, target, walk)] = element(values, walk.other, item)


def _write_pick(pick: int, operands: Operands, walk: Walk) -> None:
    x, values, indices, shape = operands
    lengths = tuple(1 if axis in walk.picks else shape[axis] for axis in (*range(walk.ndim),))
    start = item_of_pick(pick, shape, walk)
    target = target_of(start, x, indices, walk)[0]
    for number in range(math.prod(lengths)):
        item = tuple(a + b for a, b in zip(start, unflatten(number, lengths), strict=True))
        x[place_of(item, target, walk)] = element(values, walk.other, item)


@kernel(checked=False)
def by_owners(refused: Any, operands: Operands, walk: Const[Walk], shift: Const[int]) -> None:
    """Each of a power of two of blocks is one vector, and owns runs of `2 ** shift` targets."""
    picks = math.prod(of_picks(operands.shape, walk))
    for first in range(0, 0 if refused[0] else picks, block_dim.x):
        pick = first + thread_idx.x
        target = _target(pick, operands, walk) if pick < picks else 0
        owner = (target >> shift) & (grid_dim.x - 1)
        bits = warp.ballot((owner == block_idx.x) & (pick < picks))
        for _ in range(popcount(bits)):
            if thread_idx.x == 0:
                _write_pick(first + lowest_bit(bits), operands, walk)
            bits &= bits - 1
