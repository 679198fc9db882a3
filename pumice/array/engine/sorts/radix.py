"""A radix sort for GPUs, for rows too long or too many to merge."""

import math
import operator
from typing import Any

from pumice.array.core.base import BaseArray
from pumice.array.engine.chaining import TICKETS, chains_blocks, cleared
from pumice.array.engine.scanning import scan
from pumice.array.kernels.sorts import radix
from pumice.array.kernels.sorts.keys import Order
from pumice.language.dtypes import INT32, INT64, DType
from pumice.runtime.device import Device

_MOST_DIGITS, _WARPS = 256, 8
"""A block has a thread for each digit, and a table of digits for each warp. So a device with small
warps takes fewer bits at a time."""
_MAX_SHARE, _THREAD_BYTES = 20, 96
"""In a sweep, the most keys that a thread takes, and the most bytes of keys and indices. With more,
a multiprocessor has registers for only two blocks."""
_MAX_UNCHAINED_SHARE = 12
"""Tiles that wait for no others gain less by being few, and more by leaving registers free."""
_TABLE_BYTES = 48
"""The shared memory that a thread needs beside its keys and indices."""
_COUNTING_BLOCKS = 8
"""How many blocks count digits on each multiprocessor."""
_LONGEST_IN_32_BITS = 1 << 30


def sort(values: Any, indices: Any, rows: BaseArray[Any], order: Order) -> None:
    (count, length), device = rows.shape, rows.device
    digits = min(_WARPS * device.warp_size, _MOST_DIGITS, device.driver.properties.max_block_size)
    offset = INT32 if length <= _LONGEST_IN_32_BITS else INT64
    key_bytes = max(rows.dtype.itemsize, 4) + (0 if indices is None else offset.itemsize)
    share = _share(device, digits, key_bytes)
    tiles, passes = math.ceil(length / (share * digits)), len(radix.shifts(order, digits))
    table = count, tiles, digits

    boards = counts = None
    if chains_blocks(device):
        for_each_pass = [TICKETS, (offset, table)] * passes
        counts, *boards = cleared(rows, (offset, (count, passes, digits)), *for_each_pass)
        parts = _parts(rows, digits)
        radix.count_all_digits[count * parts, digits](counts, rows, parts, order)

    def new_pair() -> tuple[Any, Any]:
        origins = None if indices is None else rows.new(offset, rows.shape)
        return rows.new(rows.dtype, rows.shape), origins

    # The first pass reads no indices, but `None` would take a kernel of its own.
    pairs, sweep = (new_pair(), new_pair()), radix.sweep[count * tiles, digits]
    source = rows, pairs[1][1]
    for number in range(passes):
        if boards is None:
            tickets, board = None, _running_counts(source[0], table, offset, number, order, share)
        else:
            tickets, board = boards[2 * number : 2 * number + 2]
        made = (values, indices) if number == passes - 1 else pairs[number % 2]
        sweep(*made, *source, counts, tickets, board, number, order, share)
        source = made


def _share(device: Device, threads: int, key_bytes: int) -> int:
    room = min(device.max_shared_bytes // threads - _TABLE_BYTES, _THREAD_BYTES)
    return min(room // key_bytes, _MAX_SHARE if chains_blocks(device) else _MAX_UNCHAINED_SHARE)


def _parts(rows: BaseArray[Any], threads: int) -> int:
    """Return how many blocks share the counting of a row."""
    count, length = rows.shape
    enough = math.ceil(_COUNTING_BLOCKS * rows.device.multiprocessors / count)
    parts = max(enough, math.ceil(length / _LONGEST_IN_32_BITS))
    return min(parts, math.ceil(length / (radix.COUNTED * threads)))


def _running_counts(
    rows: BaseArray[Any],
    table: tuple[int, int, int],
    dtype: DType,
    number: int,
    order: Order,
    share: int,
) -> BaseArray[Any]:
    """Return how often each digit occurs in a row, up to the end of each tile."""
    (count, tiles, digits), counts = table, rows.new(dtype, table)
    radix.count_in_tiles[count * tiles, digits](counts, rows, number, order, share)
    return scan(operator.add, dtype, counts, 1)
