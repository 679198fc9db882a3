"""Keeping some places of a range, in order. The engine says what `keep` and `emit` are.

The first pass notes the kept places as bits, in `marks`, and each block leaves their number in
`counts`. The second adds up the counts of the blocks before it, and writes what `emit` gives. It
reads only the marks, so it stays within the results even if the operands have changed meanwhile.
"""

import operator
from typing import Any, NamedTuple

import numpy as np

from pumice.array.kernels.indexing.posting import add_up
from pumice.jit.kernel import kernel
from pumice.language.names import (
    barrier,
    block,
    block_dim,
    block_idx,
    popcount,
    shared,
    thread_idx,
    warp,
)
from pumice.language.signature import Const

SMALL = 4096
"""The most places that one launch takes."""

THREAD_BITS = 16
"""On a GPU, the places in a word of marks. A thread reads that many bools in one access."""
_IN_FLIGHT = 4
"""How many elements a thread loads before it stores the first."""

LANE_BITS = 32
"""On a CPU, the places in a word of marks: one for each lane of a vector."""


class Marked(NamedTuple):
    """What the first pass leaves for the second."""

    counts: Any
    marks: Any
    share: int
    """How many neighbouring words of marks a block takes."""


def lowest_bit(bits: Any) -> Any:
    """Return the position of the lowest bit that is set."""
    return popcount(~bits & (bits - 1))


def _store(results: Any, rank: Any, values: Any) -> None:
    for result, value in zip(results, values, strict=True):
        result[rank] = value


def _post_count(slot: Any, tally: Any, counts: Any, count: Any) -> None:
    if thread_idx.x == 0:
        counts[block_idx.x] = count
        if (total := add_up(tally, count)) >= 0:
            slot[0] = total


def _mark_word(word: int, length: int, keep: Any, operands: Any) -> Any:
    first, bits = word * THREAD_BITS, np.uint32(0)
    if first + THREAD_BITS <= length:
        for n in (*range(THREAD_BITS),):
            bits |= np.uint32(bool(keep(first + n, *operands))) << n
    else:
        for n in range(length - first):
            bits |= np.uint32(bool(keep(first + n, *operands))) << np.uint32(n)
    return bits


def _write_tile(bits: Any, first: int, rank: int, emit: Any, results: Any, operands: Any) -> int:
    """Write the kept places of a word from each thread, from `first` on. Return their number.

    The threads first list the places, so that neighbouring threads write neighbouring elements.
    """
    places, total = shared(block_dim.x * THREAD_BITS, np.uint16), shared(1, np.int32)
    through = block.scan(np.int32(popcount(bits)), operator.add)
    end = through - popcount(bits)
    for n in (*range(THREAD_BITS),):
        if bits >> n & 1:
            places[end] = thread_idx.x * THREAD_BITS + n
            end += 1
    if thread_idx.x == block_dim.x - 1:
        total[0] = through
    barrier()
    count = int(total[0])
    for start in range(thread_idx.x, count, _IN_FLIGHT * block_dim.x):
        own = tuple(start + n * block_dim.x for n in (*range(_IN_FLIGHT),))
        # Past the end the last place repeats, so that no branch holds the loads apart.
        values = tuple(emit(first + int(places[min(n, count - 1)]), *operands) for n in own)
        for n, value in zip(own, values, strict=True):
            if n < count:
                _store(results, rank + n, value)
    barrier()
    return count


@kernel(checked=False)
def in_one_block(
    slot: Any, results: Any, operands: Any, keep: Const[Any], emit: Const[Any]
) -> None:
    """Both passes, for as many places as the results are long."""
    length, rank = len(results[0]), 0
    for first in range(0, length, block_dim.x * THREAD_BITS):
        bits = _mark_word(first // THREAD_BITS + thread_idx.x, length, keep, operands)
        rank += _write_tile(bits, first, rank, emit, results, operands)
    if thread_idx.x == 0:
        slot[0] = rank


@kernel(checked=False)
def mark(
    slot: Any, tally: Any, marked: Marked, length: int, operands: Any, keep: Const[Any]
) -> None:
    counts, marks, share = marked
    start, count = block_idx.x * share, np.uint32(0)
    for word in range(start + thread_idx.x, min(start + share, len(marks)), block_dim.x):
        marks[word] = bits = _mark_word(word, length, keep, operands)
        count += np.uint32(popcount(bits))
    _post_count(slot, tally, counts, block.sum(count))


@kernel(checked=False)
def write(marked: Marked, results: Any, operands: Any, emit: Const[Any]) -> None:
    counts, marks, share = marked
    start, rank = block_idx.x * share, 0
    for earlier in range(thread_idx.x, block_idx.x, block_dim.x):
        rank += int(counts[earlier])
    rank = int(block.sum(rank))
    for first in range(start, min(start + share, len(marks)), block_dim.x):
        word = first + thread_idx.x
        bits = np.uint32(marks[word] if word < len(marks) else 0)
        rank += _write_tile(bits, first * THREAD_BITS, rank, emit, results, operands)


@kernel(checked=False)
def in_one_loop(slot: Any, results: Any, operands: Any, keep: Const[Any], emit: Const[Any]) -> None:
    """`in_one_block` for a CPU. Each place is written, and the next overwrites one that is not
    kept, which is quicker than a branch that cannot be predicted."""
    rank = 0
    for place in range(min(len(results[0]), SMALL)):
        _store(results, rank, emit(place, *operands))
        rank += bool(keep(place, *operands))
    slot[0] = rank


@kernel(checked=False)
def mark_by_lanes(
    slot: Any, tally: Any, marked: Marked, length: int, operands: Any, keep: Const[Any]
) -> None:
    """`mark` for a CPU, on which a block is one vector."""
    counts, marks, share = marked
    start, count = block_idx.x * share, 0
    for word in range(start, min(start + share, len(marks))):
        place = word * LANE_BITS + thread_idx.x
        bits = warp.ballot(place < length and keep(place, *operands))
        count += popcount(bits)
        if thread_idx.x == 0:
            marks[word] = bits
    _post_count(slot, tally, counts, count)


@kernel(checked=False)
def write_in_loop(marked: Marked, results: Any, operands: Any, emit: Const[Any]) -> None:
    """`write` for a CPU, on which a block is one thread. It visits only the bits that are set."""
    counts, marks, share = marked
    start, rank = block_idx.x * share, 0
    for earlier in range(block_idx.x):
        rank += int(counts[earlier])
    # Two words at a time, since the end of the inner loop is mispredicted.
    for word in range(start, min(start + share, len(marks)), 2):
        bits = np.uint64(marks[word])
        if word + 1 < len(marks):
            bits |= np.uint64(marks[word + 1]) << LANE_BITS
        for _ in range(popcount(bits)):
            _store(results, rank, emit(word * LANE_BITS + lowest_bit(bits), *operands))
            bits, rank = bits & (bits - 1), rank + 1
