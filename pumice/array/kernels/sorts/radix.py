"""A stable radix sort of each row, one digit at a time from the least significant.

A block sorts its tile by one digit in shared memory, so that it writes runs of neighbours. It has a
thread for each digit, which must learn where the tile's keys with that digit go:

- If blocks may wait for each other, it learns that from the blocks before it, and one launch has
  counted the digits for all passes. This is the method known as Onesweep.
- Otherwise, each pass first counts the digits in each tile, and scans those counts.
"""

import operator
from typing import Any

import numpy as np

from pumice.array.kernels.chaining import take_ticket
from pumice.array.kernels.sorts.keys import Order, key_of
from pumice.jit.kernel import kernel
from pumice.language.names import (
    atomic,
    barrier,
    block,
    block_dim,
    block_idx,
    local,
    popcount,
    shared,
    thread_idx,
    warp,
)
from pumice.language.signature import Const

COUNTED = 16
"""How many keys a thread has in flight while it counts."""
WINDOW = 4
"""How many earlier tiles a thread reads at once."""


def _bits_for(digits: int) -> int:
    return (digits - 1).bit_length()


def shifts(order: Order, digits: int) -> tuple[int, ...]:
    """Where the digit of each pass starts in a key."""
    return (*range(0, order.bits, _bits_for(digits)),)


def _digit_of(x: Any, order: Order, number: int) -> int:
    # The mask shows that the shift is less than the width, which spares a test.
    shift = number * _bits_for(block_dim.x) & max(order.bits, 32) - 1
    return int(key_of(x, order) >> order.key_type(shift) & block_dim.x - 1)


def _for_each_key(use: Any, line: Any, first: int, share: int) -> None:
    """The threads of a block take turns, and each loads its `share` of keys before it uses one."""
    if first + (share - 1) * block_dim.x < len(line):
        items = local(share, line.dtype)
        for n in range(share):
            items[n] = line[first + n * block_dim.x]
        for item in items:
            use(item)
    else:
        for i in range(first, len(line), block_dim.x):
            use(line[i])


@kernel(checked=False)
def count_all_digits(counts: Any, x: Any, parts: int, order: Const[Order]) -> None:
    """Add to `counts[row, pass, digit]`. So many blocks share a row."""
    (row, part), t, size = divmod(block_idx.x, parts), thread_idx.x, COUNTED * block_dim.x
    passes = (*range(len(shifts(order, block_dim.x))),)
    own = shared((len(passes), block_dim.x), np.int32)
    for number in passes:
        own[number, t] = 0
    barrier()

    def count(item: Any) -> None:
        for number in passes:
            atomic.add(own, (number, _digit_of(item, order, number)), 1, scope="block")

    for first in range(part * size + t, x.shape[1], parts * size):
        _for_each_key(count, x[row], first, COUNTED)
    barrier()
    for number in passes:
        if own[number, t]:
            atomic.add(counts, (row, number, t), own[number, t])


@kernel(checked=False)
def count_in_tiles(
    counts: Any, x: Any, number: int, order: Const[Order], share: Const[int]
) -> None:
    """Fill `counts[row, tile, digit]` for the pass with this `number`."""
    (row, tile), t = divmod(block_idx.x, counts.shape[1]), thread_idx.x
    own = shared(block_dim.x, np.int32)
    own[t] = 0
    barrier()

    def count(item: Any) -> None:
        atomic.add(own, _digit_of(item, order, number), 1, scope="block")

    _for_each_key(count, x[row], tile * share * block_dim.x + t, share)
    barrier()
    counts[row, tile, t] = own[t]


def _lanes_alike(digit: int) -> Any:
    """A bit for each lane of the warp that has the same digit."""
    mask = np.uint64 if warp.size > 32 else np.uint32
    unlike = mask(0)
    for bit in (*range(_bits_for(block_dim.x)),):
        # Asked whether a bit is set, NVRTC 13.0 takes twice as many instructions.
        is_clear = digit & 1 << bit == 0
        votes = mask(warp.ballot(is_clear))
        unlike |= ~votes if is_clear else votes
    return ~unlike & mask((1 << warp.size) - 1)


def _look_back(posts: Any, tile: int) -> Any:
    """Where this tile's keys of one digit begin. `posts` has a word for each tile of the row: 0 at
    first, then 1 + its count, and at last `~end`, where `end` is the place after its keys.

    A word is all that its reader needs, so relaxed accesses are enough.
    """
    total, is_found = posts.dtype.type(0), False
    while not is_found:
        goes_on = True
        for word in tuple(atomic.load(posts, max(tile - 1 - n, 0)) for n in (*range(WINDOW),)):
            if goes_on and word != 0:
                total += word - 1 if word > 0 else ~word
                tile, is_found = tile - 1, word < 0
            goes_on = goes_on and word > 0
    return total


def _claim(places: Any, digit: int, lane: int) -> Any:
    """The next free places for their digits, which the lanes of a warp get in order.

    No lane passes the shuffle until the atomics have returned, so a later claim gets later places.
    """
    alike = _lanes_alike(digit)
    rank, start = popcount(alike & alike.dtype.type((1 << lane) - 1)), np.int32(0)
    if rank == 0:
        start = atomic.add(places, digit, popcount(alike), scope="block")
    return warp.shuffle(start, popcount(alike - 1 & ~alike)) + rank


@kernel(checked=False)
def sweep(
    values: Any,
    indices: Any,
    x: Any,
    earlier: Any,
    counts: Any,
    tickets: Any,
    board: Any,
    number: int,
    order: Const[Order],
    share: Const[int],
) -> None:
    """The pass with this `number`. A thread takes a `share` of keys. One result may be `None`.

    `earlier` has the indices so far, unless this is pass 0. The type of `board[row, tile, digit]`
    holds any place in a row. With `tickets`, it starts as zeros, and `counts` comes from
    `count_all_digits`. Without, it has the running sums of `count_in_tiles` over the tiles.
    """
    t, length, digits, offset = thread_idx.x, x.shape[1], block_dim.x, board.dtype.type
    (w, lane), warps, size = divmod(t, warp.size), digits // warp.size, digits * share
    places = shared((warps, digits), np.int32)
    for n in range(warps):
        places[n, t] = 0
    if tickets is None:
        row, tile = divmod(block_idx.x, board.shape[1])
        barrier()
    else:
        row, tile = divmod(take_ticket(tickets), board.shape[1])

    # A warp takes a stretch of the tile, and its lanes take turns. The loops over a share are left
    # for the toolchain to unroll, which gives the same code in a quarter of the time.
    first = tile * size + w * warp.size * share + lane
    items, origins = local(share, x.dtype), local(share, offset)

    def take(own: Any, source: Any) -> None:
        # With a branch around each load, NVIDIA's Vulkan driver waits for one before the next.
        if (tile + 1) * size <= length:
            for n in range(share):
                own[n] = source[row, first + n * warp.size]
        else:
            for n in range(share):
                own[n] = source[row, min(first + n * warp.size, length - 1)]

    def put(at: Any, item: Any, origin: Any) -> None:
        if values is not None:
            values[row, at] = item
        if indices is not None:
            indices[row, at] = origin

    def digit_at(n: int) -> int:
        """What lies past the end sorts last, and so is at the end of the sorted tile too."""
        digit = _digit_of(items[n], order, number)
        return digit if n * warp.size < length - first else digits - 1

    in_row = board[row, -1] if tickets is None else counts[row, number]
    if order.kind != "float" and in_row[_digit_of(x[row, 0], order, number)] == length:
        # All keys have one digit, as small integers do in their high bits, so none changes place.
        for i in range(tile * size + t, min((tile + 1) * size, length), digits):
            put(i, x[row, i], i if indices is None or number == 0 else earlier[row, i])
        return
    # These are loaded long before their use, so that nothing waits for them.
    of_digit, in_earlier = (
        (in_row[t], board[row, max(tile - 1, 0), t]) if tickets is None else (0, 0)
    )
    take(items, x)
    if indices is not None:
        for n in range(share):
            origins[n] = first + n * warp.size
        if number > 0:
            take(origins, earlier)
    for n in range(share):
        atomic.add(places, (w, digit_at(n)), 1, scope="block")
    barrier()

    of_warps = tuple(places[n, t] for n in (*range(warps),))
    count = sum(of_warps)
    if tickets is not None and tile > 0:  # before the slow part, so that later tiles seldom wait
        atomic.store(board, (row, tile, t), count + 1)
    start = place = block.scan(count, operator.add, exclusive=True)
    for n, own in enumerate(of_warps):
        places[n, t] = place
        place += own
    barrier()

    ordered = shared(size, x.dtype)
    ordered_origins: Any = None if indices is None else shared(size, offset)
    for n in range(share):
        place = _claim(places[w], digit_at(n), lane)
        ordered[place] = items[n]
        if indices is not None:
            ordered_origins[place] = origins[n]

    moves = shared(digits, offset)
    if tickets is None:
        before = block.scan(of_digit, operator.add, exclusive=True)
        before += in_earlier if tile > 0 else 0
    else:
        if tile == 0:
            before = block.scan(in_row[t], operator.add, exclusive=True)
        else:
            before = _look_back(board[row, :, t], tile)
        atomic.store(board, (row, tile, t), ~(before + count))
    moves[t] = before - start
    barrier()

    def move(place: int) -> None:
        item, origin = ordered[place], None if indices is None else ordered_origins[place]
        put(moves[_digit_of(item, order, number)] + place, item, origin)

    if (tile + 1) * size <= length:
        for n in range(0, size, digits):
            move(t + n)
    else:
        for place in range(t, length - tile * size, digits):
            move(place)
