"""Moving elements from and to the places that arrays of indices name.

`x` has an axis for each array of indices, and then those of the selection's axes along which it
moves by itself. As in `element`, every other array has only the axes along which it varies:

    x[i, :]    has the shape (n, width)    out[a, b] = x[i[a], b]

A *pick* is an element of the indices, and its *target* is the place that it names. An index that is
out of range counts as 0, so no kernel here leaves its arrays. Unless `named` is `None`, such an
index is a fault too, and `named` has the axis that its message names for each array.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pumice.array.kernels.elements import element, element_at, unflatten, work_item
from pumice.array.kernels.indexing.posting import add_up, raise_flag
from pumice.jit.kernel import kernel
from pumice.language.names import block, block_dim, block_idx, grid_dim, thread_idx, uniform
from pumice.language.signature import Const

STRETCH_ITEMS, _IN_FLIGHT = 8, 4
"""The elements that a thread of a stretch takes, and how many it loads before it stores any."""


class Walk(NamedTuple):
    """The axes of a selection along which each array varies."""

    ndim: int
    x: tuple[int, ...]
    other: tuple[int, ...] | None
    """It is `None` for a number."""
    picks: tuple[int, ...]
    """The indices taken together. In a scatter, these axes are neighbours."""
    indices: tuple[tuple[int, ...], ...]

    @property
    def first_pick(self) -> int:
        return self.picks[0] if self.picks else 0


class Operands(NamedTuple):
    """The run-time side of a selection."""

    x: Any
    other: Any
    """The result of a gather, or the values of a scatter."""
    indices: tuple[Any, ...]
    shape: tuple[int, ...]


def _resolved(index: Any, length: int, axis: int | None) -> tuple[int, Any]:
    """Return an index counted from 0, and whether it is in range."""
    at = int(index) + (length if index < 0 else 0)
    is_good = np.uint64(at) < np.uint64(length)
    if axis is not None:
        assert is_good, f"index {index} is out of bounds for axis {axis} with size {length}"
    return at if is_good else 0, is_good


def target_of(item: Any, x: Any, indices: Any, walk: Walk, named: Any = None) -> tuple[Any, bool]:
    """Return what the indices say at a place of the selection, and whether that is in range."""
    target, are_good = (), True
    for n, (own, axes) in enumerate(zip(indices, walk.indices, strict=True)):
        axis = None if named is None else named[n]
        at, is_good = _resolved(element(own, axes, item), x.shape[n], axis)
        target, are_good = (*target, at), are_good & is_good
    return target, are_good


def place_of(item: Any, target: Any, walk: Walk) -> Any:
    """Return the index in `x` of a place of the selection."""
    return (*target, *tuple(item[axis] for axis in walk.x))


@kernel(checked=False)
def gather(tally: Any, operands: Operands, walk: Const[Walk], named: Const[Any]) -> None:
    """If there is a `tally`, a bad index raises its flag."""
    x, out, indices, _ = operands
    item = work_item(walk.ndim)
    target, are_good = target_of(item, x, indices, walk, named)
    out[item[: out.ndim]] = x[place_of(item, target, walk)]
    if tally is not None and not are_good:
        raise_flag(tally)


def capped(count: int, most: int | None) -> int:
    """Apply a limit that is never passed, but which shows a CPU that the launch is small."""
    return count if most is None else min(count, most)


def _any_in_block(condition: Any) -> Any:
    """A lone thread does without the collective, whose cost a CPU cannot foresee."""
    return np.int32(condition) if block_dim.x == 1 else block.max(np.int32(condition))


def of_picks(whole: Any, walk: Walk) -> Any:
    return tuple(whole[axis] for axis in walk.picks)


def item_of_pick(pick: int, shape: Any, walk: Walk) -> tuple[int, ...]:
    """Return the first place of the selection that has a pick, given by its row-major number."""
    lengths = tuple(shape[axis] if axis in walk.picks else 1 for axis in (*range(walk.ndim),))
    return unflatten(pick, lengths)


def target_of_pick(
    pick: int, operands: Operands, walk: Walk, named: Any = None
) -> tuple[Any, bool]:
    x, _, indices, shape = operands
    return target_of(item_of_pick(pick, shape, walk), x, indices, walk, named)


def check_in_block(slot: Any, operands: Operands, walk: Walk, named: Any, most: int | None) -> bool:
    """Return whether all the indices are in range. Tell `slot` too, unless it is `None`."""
    picks, are_good = math.prod(of_picks(operands.shape, walk)), True
    for pick in range(thread_idx.x, capped(picks, most), block_dim.x):
        are_good &= target_of_pick(pick, operands, walk, named)[1]
    is_bad = _any_in_block(not are_good)
    if slot is not None and thread_idx.x == 0:
        slot[0] = is_bad
    return not uniform(is_bad)


def _item_in(word: Any, number: int, shape: Any) -> tuple[int, ...]:
    return tuple(int(n) for n in unflatten(word(number), tuple(word(n) for n in shape)))


@kernel(checked=False)
def gather_in_stretches(
    tally: Any, operands: Operands, walk: Const[Walk], named: Const[Any], word: Const[type]
) -> None:
    """`gather`, with a block for each stretch of the selection in row-major order.

    Rows of any length then fill the warps, and a block that picks from one row has it in its cache.
    The size fits the integer type `word`, in which it is divided: 64 bits take a GPU long.
    """
    x, out, indices, shape = operands
    stretch, size = STRETCH_ITEMS * block_dim.x, math.prod(shape)
    start = block_idx.x * stretch + thread_idx.x
    for first in range(start, min(start + stretch, size), _IN_FLIGHT * block_dim.x):
        numbers = tuple(first + n * block_dim.x for n in (*range(_IN_FLIGHT),))
        values, are_good = (), True
        for number in numbers:  # Past the end the last repeats, so that no branch parts the loads.
            item = _item_in(word, min(number, size - 1), shape)
            target, is_good = target_of(item, x, indices, walk, named)
            values, are_good = (*values, x[place_of(item, target, walk)]), are_good & is_good
        for number, value in zip(numbers, values, strict=True):
            if number < size:
                out[_item_in(word, number, shape)] = value
        if tally is not None and not are_good:
            raise_flag(tally)


@kernel(checked=False)
def gather_in_block(slot: Any, operands: Operands, walk: Const[Walk], most: Const[Any]) -> None:
    x, out, indices, shape = operands
    check_in_block(slot, operands, walk, None, most)
    for number in range(thread_idx.x, capped(math.prod(shape), most), block_dim.x):
        item = unflatten(number, shape)
        out[item[: out.ndim]] = x[place_of(item, target_of(item, x, indices, walk)[0], walk)]


def _share(size: int) -> tuple[int, int]:
    """Return this thread's first place among `size`, and how many it has, a block's width apart."""
    share = -(-size // (grid_dim.x * block_dim.x)) * block_dim.x
    first = block_idx.x * share + thread_idx.x
    return first, -((first - min(size, (block_idx.x + 1) * share)) // block_dim.x)


@kernel(checked=False)
def check(
    slot: Any,
    tally: Any,
    refused: Any,
    lengths: tuple[int, ...],
    indices: tuple[Any, ...],
    cleared: tuple[Any, ...],
    named: Const[Any],
    most: Const[Any],
) -> None:
    """Tell `slot` and `refused` whether `tally` is flagged or any index is out of range.

    Each array of indices is for an axis of one of the `lengths`. The `cleared` vectors get zeros.
    """
    are_good = True
    for n, (length, own) in enumerate(zip(lengths, indices, strict=True)):
        first, trips = _share(own.size)
        for trip in range(capped(trips, most)):
            index = element_at(own, first + trip * block_dim.x)
            are_good &= _resolved(index, length, None if named is None else named[n])[1]
    is_bad = _any_in_block(not are_good)
    if (total := add_up(tally, is_bad) if thread_idx.x == 0 else -1) >= 0:
        for answer in (slot, refused):
            if answer is not None:
                answer[0] = total > 0
    for vector in cleared:
        first, trips = _share(len(vector))
        for trip in range(trips):
            vector[first + trip * block_dim.x] = 0
