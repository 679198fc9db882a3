"""A stable sort of each row: by counting where rows are short, and otherwise a byte at a time."""

from typing import Any

import numpy as np

from pumice.jit.kernel import kernel
from pumice.language.names import (
    atomic,
    barrier,
    bitcast,
    block_dim,
    block_idx,
    global_id,
    local,
    popcount,
    shared,
    thread_idx,
    warp,
)
from pumice.language.signature import Const

DIGITS, TILE = 256, 2048


def key_of(x: Any, order: Any) -> Any:
    """An unsigned integer that sorts as the number does: -0.0 with 0.0, and NaN last."""
    word, kind, is_descending = order
    if kind == "bool":
        key = word(x)
    else:
        key, top = bitcast(x, word), word(1 << 8 * np.dtype(word).itemsize - 1)
        if kind == "signed":
            key ^= top
        elif kind == "float":
            key = ~word(0) if x != x else ~key if x < 0 else key | top
    return ~key if is_descending else key


def _place(result: Any, indices: Any, at: Any, value: Any, index: Any) -> None:
    result[at] = value
    if indices is not None:
        indices[at] = index


@kernel
def by_counting(result: Any, indices: Any, x: Any, order: Const[tuple]) -> None:
    row, i = global_id(0), global_id(1)
    own, rank = key_of(x[row, i], order), 0
    for j in range(x.shape[1]):
        other = key_of(x[row, j], order)
        rank += other < own or (other == own and j < i)
    _place(result, indices, (row, rank), x[row, i], i)


def digit_of(x: Any, order: Any, shift: int) -> int:
    # The mask shows that the shift is less than the width, which spares a test.
    wide, mask = (np.uint64, 63) if order[0] is np.uint64 else (np.uint32, 31)
    return int(wide(key_of(x, order)) >> wide(shift & mask) & DIGITS - 1)


def lanes_alike(digit: int) -> Any:
    """A bit for each lane of the warp that has the same digit."""
    unlike = np.uint32(0)
    for bit in (*range(8),):
        # Asked whether a bit is set, NVRTC 13.0 takes twice as many instructions.
        is_clear = digit & 1 << bit == 0
        votes = np.uint32(warp.ballot(is_clear))
        unlike |= ~votes if is_clear else votes
    return ~unlike


@kernel
def count_digits(counts: Any, x: Any, shift: int, order: Const[tuple]) -> None:
    """`counts[row, digit, tile]`. A block takes a tile."""
    row, tile = divmod(block_idx.x, counts.shape[2])
    own = shared(DIGITS, np.int32)
    for digit in range(thread_idx.x, DIGITS, block_dim.x):
        own[digit] = 0
    barrier()
    for i in range(tile * TILE + thread_idx.x, min((tile + 1) * TILE, x.shape[1]), block_dim.x):
        atomic.add(own, digit_of(x[row, i], order, shift), 1, scope="block")
    barrier()
    for digit in range(thread_idx.x, DIGITS, block_dim.x):
        counts[row, digit, tile] = own[digit]


@kernel
def move_by_digit(
    result: Any,
    indices: Any,
    x: Any,
    earlier: Any,
    ends: Any,
    counts: Any,
    shift: int,
    order: Const[tuple],
) -> None:
    """`ends` is the running sum of a row's `counts`, and `earlier` the indices so far, if any.

    A block is one warp, which goes through its tile in order.
    """
    (row, tile), lane = divmod(block_idx.x, counts.shape[2]), thread_idx.x
    places = shared(DIGITS, np.int64)
    for digit in range(lane, DIGITS, block_dim.x):
        places[digit] = ends[row, digit, tile] - counts[row, digit, tile]
    barrier()
    for start in range(tile * TILE, min((tile + 1) * TILE, x.shape[1]), block_dim.x):
        i, exists = min(start + lane, x.shape[1] - 1), start + lane < x.shape[1]
        digit = digit_of(x[row, i], order, shift)
        alike = lanes_alike(digit) & np.uint32(warp.ballot(exists))
        rank = popcount(alike & np.uint32((1 << lane) - 1))
        place = places[digit] + rank
        if exists:
            _place(
                result, indices, (row, place), x[row, i], i if earlier is None else earlier[row, i]
            )
        barrier()
        if exists and rank == popcount(alike) - 1:
            places[digit] = place + 1
        barrier()


@kernel(checked=False, lanes=1)
def count_digits_serially(counts: Any, x: Any, shift: int, order: Const[tuple]) -> None:
    """`count_digits` for a CPU, where a block of one thread needs no atomics."""
    row, tile = divmod(block_idx.x, counts.shape[2])
    own = local(DIGITS, np.int32)
    for digit in range(DIGITS):
        own[digit] = 0
    for i in range(tile * TILE, min((tile + 1) * TILE, x.shape[1])):
        own[digit_of(x[row, i], order, shift)] += 1
    for digit in range(DIGITS):
        counts[row, digit, tile] = own[digit]


@kernel(lanes=1)
def move_by_digit_serially(
    result: Any,
    indices: Any,
    x: Any,
    earlier: Any,
    ends: Any,
    counts: Any,
    shift: int,
    order: Const[tuple],
) -> None:
    """`move_by_digit` for a CPU, with a block of one thread. At shift 0, `earlier` is not read."""
    row, tile = divmod(block_idx.x, counts.shape[2])
    places = local(DIGITS, np.int64)
    for digit in range(DIGITS):
        places[digit] = ends[row, digit, tile] - counts[row, digit, tile]
    for i in range(tile * TILE, min((tile + 1) * TILE, x.shape[1])):
        item = x[row, i]
        digit = digit_of(item, order, shift)
        place = places[digit]
        places[digit] = place + 1
        result[row, place] = item
        if indices is not None:
            indices[row, place] = earlier[row, i] if shift > 0 else i
