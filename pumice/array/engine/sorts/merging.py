"""A merge sort for GPUs, which takes one launch for rows that fit a block, and few for others."""

import math
from typing import Any

import numpy as np

from pumice.array.core.base import BaseArray
from pumice.array.kernels.sorts.keys import Order
from pumice.array.kernels.sorts.merging import SHARE, WAYS, merge_runs, sort_runs
from pumice.language.dtypes import INT32

_BLOCKS = 128, 256, 512
_ORIGIN_BYTES = 2
_MOST_SHARED_BYTES = 48 * 1024
_MOST_MERGED = 1 << 18
"""For each byte of a key: how many elements may go through `merge_runs`, over all its launches,
before a radix sort is faster."""


def suits(rows: BaseArray[Any], order: Order) -> bool:
    merges = _merges(rows.shape[1], _block(rows, order))
    return merges * rows.size <= _MOST_MERGED * rows.dtype.itemsize


def sort(values: Any, indices: Any, rows: BaseArray[Any], order: Order) -> None:
    (count, length), block = rows.shape, _block(rows, order)
    team, merges = min(math.ceil(length / SHARE), block), _merges(length, block)

    def results(is_last: bool) -> tuple[Any, Any, Any]:
        if is_last:
            return None, values, indices
        return rows.new(np.dtype(order.key_type), rows.shape), None, rows.new(INT32, rows.shape)

    run, made = team * SHARE, results(merges == 0)
    blocks = math.ceil(count * math.ceil(length / run) / (block // team))
    sort_runs[blocks, block](*made, rows, np.int32(team), order)
    merge = merge_runs[count * math.ceil(length / _BLOCKS[0]), _BLOCKS[0]]
    for number in range(merges):
        (keys, _, origins), made = made, results(number == merges - 1)
        merge(*made, rows, keys, origins, np.int32(run * WAYS**number))


def _block(rows: BaseArray[Any], order: Order) -> int:
    """Choose the block that needs the fewest launches, then one with few idle threads."""
    device, length = rows.device, rows.shape[1]
    room = min(device.max_shared_bytes, _MOST_SHARED_BYTES)
    thread_bytes = SHARE * (np.dtype(order.key_type).itemsize + _ORIGIN_BYTES)
    most = min(room // thread_bytes, device.driver.properties.max_block_size)

    def cost(block: int) -> tuple[int, bool]:
        idle = block % min(math.ceil(length / SHARE), block)
        return _merges(length, block), rows.size > block * SHARE and idle > block // 4

    return min((block for block in _BLOCKS if block <= most), key=cost)


def _merges(length: int, block: int) -> int:
    count = 0
    while block * SHARE * WAYS**count < length:
        count += 1
    return count
