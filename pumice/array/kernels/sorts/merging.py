"""A stable merge sort: a block sorts runs in shared memory, and later launches merge several runs.

What moves is each element's key and its origin, which is its index in the row. The last launch
fetches the numbers themselves, since a key keeps neither the sign of a zero nor the bits of a NaN.
"""

from typing import Any

import numpy as np

from pumice.array.kernels.sorts.keys import Order, key_of, put
from pumice.jit.kernel import kernel
from pumice.language.names import barrier, block_dim, block_idx, local, shared, thread_idx
from pumice.language.signature import Const

SHARE = 9
"""How many neighbouring keys a thread holds. An odd number spreads a warp over all the banks."""
WAYS = 8
"""How many runs one launch merges."""


def _sort_own(keys: Any, origins: Any) -> None:
    """Sort a thread's keys. Only neighbours are swapped, so equal keys stay in order."""
    for sweep in (*range(SHARE),):
        for n in (*range(sweep % 2, SHARE - 1, 2),):
            a, b, of_a, of_b = keys[n], keys[n + 1], origins[n], origins[n + 1]
            keys[n], origins[n] = (b, of_b) if b < a else (a, of_a)
            keys[n + 1], origins[n + 1] = (a, of_a) if b < a else (b, of_b)


def _from_left(keys: Any, start: int, middle: int, end: int, count: int) -> int:
    """The runs `keys[start:middle]` and `keys[middle:end]` are to be merged. Return how many of the
    first `count` results come from the left one."""
    low, high = max(count - (end - middle), 0), min(count, middle - start)
    while low < high:
        guess = (low + high) >> 1
        if keys[middle + count - 1 - guess] < keys[start + guess]:
            high = guess
        else:
            low = guess + 1
    return low


@kernel(checked=False)
def sort_runs(
    keys: Any, values: Any, indices: Any, x: Any, team: np.int32, order: Const[Order]
) -> None:
    """A `team` of threads sorts each run of `team * SHARE` elements of a row.

    A block takes as many runs as it has whole teams. Any of the three results may be `None`.
    """
    t, size, (rows, length) = np.int32(thread_idx.x), block_dim.x * SHARE, x.shape
    run, inverse = team * SHARE, (1 << 20) // team + 1

    def team_of(thread: Any) -> Any:
        """`thread // team`, which for numbers under 1,024 a product gives exactly."""
        return thread * inverse >> 20

    runs = (np.int32(length) + run - 1) // run
    first_row = block_idx.x // runs * team_of(block_dim.x)
    first = np.int32(block_idx.x % runs) * run
    height = np.int32(min(rows - first_row, team_of(block_dim.x)))

    def element_in(slot: Any) -> tuple[Any, Any, Any]:
        """Its row and its index, and whether it exists. Teams share a block only for whole rows.

        If it does not, they are still in range, so that a load needs no branch.
        """
        number = team_of(np.int32(np.uint32(slot) // SHARE))
        index = first + slot - number * run
        exists = (number < height) & (index < length)
        return first_row + min(number, height - 1), min(index, np.int32(length - 1)), exists

    # The greatest key fills the gaps, and stays at the end. A merge reads one slot ahead.
    all_keys, all_origins = shared(size + 1, order.key_type), shared(size, np.uint16)
    own_keys, own_origins = local(SHARE, order.key_type), local(SHARE, np.int32)
    items = local(SHARE, x.dtype)
    for n in range(SHARE):
        row, index, _ = element_in(t + n * block_dim.x)
        items[n] = x[row, index]
    for n in range(SHARE):
        exists = element_in(t + n * block_dim.x)[2]
        all_keys[t + n * block_dim.x] = key_of(items[n], order) if exists else ~order.key_type(0)
    if t == 0:
        all_keys[size] = 0
    barrier()

    def publish() -> None:
        barrier()
        for n in range(SHARE):
            all_keys[t * SHARE + n], all_origins[t * SHARE + n] = own_keys[n], own_origins[n]
        barrier()

    member = t - team_of(t) * team
    for n in range(SHARE):
        own_keys[n], own_origins[n] = all_keys[t * SHARE + n], member * SHARE + n
    _sort_own(own_keys, own_origins)
    publish()

    # In each round, `2 * width` threads merge two runs, and each makes its own share of the result.
    last, width = min((t - member) * SHARE + run, size), np.int32(1)
    while width < team:
        count = (member & 2 * width - 1) * SHARE
        start = t * SHARE - count
        middle, end = min(start + width * SHARE, last), min(start + 2 * width * SHARE, last)
        left = start + _from_left(all_keys, start, middle, end, count)
        right = middle + count - (left - start)
        a, b = all_keys[left], all_keys[right]
        for n in range(SHARE):
            is_right = (right < end) & ((left >= middle) | (b < a))
            slot = right if is_right else left
            own_keys[n], own_origins[n] = b if is_right else a, all_origins[slot]
            following = all_keys[slot + 1]
            left, a = (left, a) if is_right else (slot + 1, following)
            right, b = (slot + 1, following) if is_right else (right, b)
        publish()
        width *= 2

    # All the loads come before the stores, so that their waits overlap.
    for n in range(SHARE):
        row, _, exists = element_in(t + n * block_dim.x)
        own_origins[n] = first + all_origins[t + n * block_dim.x] if exists else 0
        if values is not None:
            items[n] = x[row, own_origins[n]]
    for n in range(SHARE):
        row, index, exists = element_in(t + n * block_dim.x)
        if exists:
            if keys is not None:
                keys[row, index] = all_keys[t + n * block_dim.x]
            if values is not None:
                values[row, index] = items[n]
            if indices is not None:
                indices[row, index] = own_origins[n]


@kernel(checked=False)
def merge_runs(
    keys: Any, values: Any, indices: Any, x: Any, old_keys: Any, origins: Any, run: np.int32
) -> None:
    """Merge each `WAYS` neighbouring runs. Any of the three results may be `None`.

    A thread takes one element, and counts those before it in the other runs, by binary searches
    that go in step. That is more work than a plain merge, but no thread waits for another.
    """
    length = np.int32(x.shape[1])
    row, part = divmod(block_idx.x, (x.shape[1] + block_dim.x - 1) // block_dim.x)
    i = np.int32(part * block_dim.x + thread_idx.x)
    if i >= length:
        return
    key, origin, (number, place) = old_keys[row, i], origins[row, i], divmod(i, run)
    own = number % WAYS
    others = tuple((own + n) % WAYS for n in (*range(1, WAYS),))
    starts = tuple(min((number - own + other) * run, length) for other in others)

    # In each run, the keys up to its bound come before this one. Ties go to the earlier run.
    bounds = tuple(key if other < own else max(key, 1) - 1 for other in others)
    ends = tuple(
        min(start + run, length) if other < own or key > 0 else start
        for other, start in zip(others, starts, strict=True)
    )
    found, left, line = local(WAYS - 1, np.int32), run + 1, old_keys[row]
    for n, start in enumerate(starts):
        found[n] = start
    while left > 1:
        half = left >> 1
        for n, bound in enumerate(bounds):
            probe = min(found[n] + half, ends[n])
            found[n] = probe if line[int(probe) - 1] <= bound else found[n]
        left -= half
    place += (number - own) * run + sum(found[n] - start for n, start in enumerate(starts))
    if keys is not None:
        keys[row, place] = key
    put(values, indices, x, row, place, origin)
