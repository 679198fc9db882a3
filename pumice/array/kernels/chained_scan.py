"""A scan in one pass: each block scans a tile, and learns from the others what comes before it.

Blocks post results on a board of three levels:

    0   the total of each tile
    1   the total of each group of `FAN` tiles, posted by its last tile
    2   all up to the end of each span of `FAN` groups, posted by its last tile

A tile combines the earlier tiles of its group, the earlier groups of its span, and the span before.
Which slots it reads and how it brackets them follow from its number alone, so the bits never depend
on timing. Only level 2 is a chain, with one link for `FAN * FAN` tiles.
"""

from typing import Any

import numpy as np

from pumice.array.kernels.chaining import clear_after_use, take_ticket, within
from pumice.array.kernels.scanning import after, scan_in_warp, scan_lanes
from pumice.jit.kernel import kernel
from pumice.language.names import (
    atomic,
    barrier,
    bitcast,
    block_dim,
    fence,
    shared,
    thread_idx,
    warp,
)
from pumice.language.signature import Const

LEVELS = 3
"""A warp reads each, so a block has at least this many."""
FAN = 32
"""At most the lanes of a warp."""

_POSTED = np.uint64(1 << 32)


def _post(board: Any, totals: Any, bits: Any, slot: Any, value: Any) -> None:
    """A number goes on the board itself, 32 bits beside each flag, and so needs no fence. Any
    other value goes in `totals`, and its flag releases it."""
    if bits is None:
        totals[slot] = value
        atomic.store(board, (*slot, 0), _POSTED, order="release")
        return
    whole = np.uint64(bitcast(value, bits))
    for n in (*range(-(-np.dtype(bits).itemsize // 4)),):
        atomic.store(board, (*slot, n), np.uint64(np.uint32(whole >> 32 * n)) | _POSTED)


def _await(board: Any, totals: Any, bits: Any, slot: Any, dtype: Any) -> Any:
    last = 0 if bits is None or np.dtype(bits).itemsize <= 4 else 1
    low = high = np.uint64(0)
    while low & high < _POSTED:
        low = atomic.load(board, (*slot, 0))
        high = atomic.load(board, (*slot, last)) if last else low
    if bits is None:
        fence()
        return totals[slot]
    return bitcast(bits(high << 32 | np.uint64(np.uint32(low))), dtype)


def first_slot(level: int, tiles: int) -> int:
    """Where a level starts among a row's slots. For the level after the last, it is their end."""
    return sum(tiles // FAN**n + 1 if n < level else 0 for n in (*range(LEVELS),))


def _earlier_slots(level: int, tile: int) -> tuple[int, int]:
    """The first slot that a tile reads at a level, and how many."""
    own = tile if level == 0 else tile // FAN if level == 1 else tile // (FAN * FAN)
    count = own % FAN if level < 2 else min(own, 1)
    return own - count, count


@kernel(checked=False)
def scan(
    out: Any,
    x: Any,
    tickets: Any,
    board: Any,
    totals: Any,
    op: Any,
    cast: Any,
    bits: Any,
    runs: Const[int],
    run: Const[int],
    clears: Const[bool],
) -> None:
    """Along each row. A thread takes so many `runs` of `run` neighbouring items.

    `board[row, slot, word]` starts as zeros, and ends so if the launch `clears` it. For real
    numbers, `bits` is the unsigned type of their size. For other values it is `None`, and they go
    through `totals[row, slot]`.
    """
    (rows, length), size = x.shape, block_dim.x * runs * run
    tiles = (length + size - 1) // size
    i, tile = divmod(take_ticket(tickets), tiles)
    i = within(i, rows)
    source, result = x[i], out[i]
    (w, lane), warps = divmod(thread_idx.x, warp.size), block_dim.x // warp.size

    def combine(earlier: Any, later: Any) -> Any:
        return cast(op(earlier, later))

    def slot_of(level: int, number: int) -> tuple[int, int]:
        return i, within(first_slot(level, tiles) + number, board.shape[1])

    def post(level: int, number: int, value: Any) -> None:
        _post(board, totals, bits, slot_of(level, number), value)

    first = (tile * warps + w) * (warp.size * runs * run) + lane * run
    offsets = tuple(n // run * warp.size * run + n % run for n in (*range(runs * run),))
    if first + offsets[-1] < length:
        items = tuple(cast(source[first + n]) for n in offsets)
    else:  # The last element repeats, which reaches only results that are not kept.
        items = tuple(cast(source[min(first + n, length - 1)]) for n in offsets)
    items = scan_in_warp(items, combine, run, lane, warp.size)

    of_warps, of_levels = shared(warps, out.dtype), shared(LEVELS, out.dtype)
    if lane == warp.size - 1:
        of_warps[w] = items[-1]
    barrier()
    through = scan_lanes(of_warps[min(lane, warps - 1)], combine, lane, warps)
    before, total = warp.shuffle(through, max(w - 1, 0)), warp.shuffle(through, warps - 1)
    if thread_idx.x == 0:
        post(0, tile, total)

    if w < LEVELS:
        (start, count), value = _earlier_slots(w, tile), total
        if lane < count:
            value = _await(board, totals, bits, slot_of(w, start + lane), out.dtype)
        value = scan_lanes(value, combine, lane, FAN)
        if lane == count - 1:
            of_levels[w] = value
        if w == 0 and lane == count == FAN - 1:  # It must not wait for the other levels.
            post(1, tile // FAN, value)
    barrier()

    # From the nearest to the farthest, so that a sum adds its small parts first.
    has_earlier = w > 0
    for level in (*range(LEVELS),):
        if _earlier_slots(level, tile)[1] > 0:
            before = combine(of_levels[level], before) if has_earlier else of_levels[level]
            has_earlier = True
    if has_earlier:
        items = after(before, items, combine)
    if thread_idx.x == block_dim.x - 1 and (tile + 1) % (FAN * FAN) == 0:
        post(2, tile // (FAN * FAN), items[-1])
    if clears:
        clear_after_use(tickets, board)

    if first + offsets[-1] < len(result):
        for n, item in zip(offsets, items, strict=True):
            result[first + n] = item
    else:
        for n, item in zip(offsets, items, strict=True):
            if first + n < len(result):
                result[first + n] = item
