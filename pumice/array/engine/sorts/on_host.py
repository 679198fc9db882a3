"""A sort for CPUs that stands on NumPy's, which uses vector instructions and releases the GIL."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pumice.array.core.base import BaseArray
from pumice.array.engine.sorts.helpers import in_parallel
from pumice.array.kernels.sorts import packing
from pumice.array.kernels.sorts.keys import Order
from pumice.language.dtypes import INT32, INT64, UINT64
from pumice.runtime.views.host_calls import HostCall

_WORTH_A_THREAD = 1 << 16
"""Sorting so many elements takes some 200 µs, of which waking a thread may take half."""
_SMALL = 1 << 17
"""A sort of fewer elements runs on the calling thread, if its stream is idle."""


def sort(values: Any, indices: Any, rows: BaseArray[Any], order: Order) -> None:
    # NumPy has no vectorized sort for narrower numbers.
    if indices is None and order.bits >= (32 if order.kind == "float" else 16):
        _call(partial(_sort_copy, order.is_descending), values, rows)
    else:
        _with_indices(values, indices, rows, order)


def _with_indices(values: Any, indices: Any, rows: BaseArray[Any], order: Order) -> None:
    """Sort words that hold a key and an index. A key too long for that goes in several parts, the
    least significant first."""
    low_bits, earlier = (rows.shape[1] - 1).bit_length(), None
    words = rows.new(np.dtype(np.uint32) if order.bits + low_bits <= 32 else UINT64, rows.shape)
    shifts = range(0, order.bits, 8 * words.dtype.itemsize - low_bits)
    for shift in shifts:
        packing.pack.over(rows.shape)(words, rows, earlier, shift, low_bits, order)
        _call(_sort_in_place, words)
        made = (values, indices) if shift == shifts[-1] else (None, rows.new(INT64, rows.shape))
        packing.unpack.over(rows.shape)(*made, rows, earlier, words, low_bits)
        earlier = made[1]


def _call(function: Callable[..., None], *matrices: BaseArray[Any]) -> None:
    """Have `function(threads, *parts)` write the first matrix, for some of its rows at a time."""
    size = matrices[0].size
    threads = min(matrices[0].device.multiprocessors, size // _WORTH_A_THREAD)
    HostCall(partial(_share_rows, function, threads), 1, size < _SMALL)(*matrices)


def _share_rows(function: Callable[..., None], threads: int, *matrices: np.ndarray) -> None:
    if threads <= 1 or (count := len(matrices[0])) == 1:
        function(threads, *matrices)
        return
    middle = max(count * (threads // 2) // threads, 1)
    own = max(threads * middle // count, 1)
    in_parallel(
        partial(_share_rows, function, own, *(x[:middle] for x in matrices)),
        partial(_share_rows, function, threads - own, *(x[middle:] for x in matrices)),
    )


def _sort_in_place(threads: int, rows: np.ndarray) -> None:
    """Several threads share a row by partitioning it."""
    if threads <= 1:
        rows.sort()
        return
    own = threads // 2
    rows.partition(middle := rows.shape[1] * own // threads)
    in_parallel(
        partial(_sort_in_place, own, rows[:, :middle]),
        partial(_sort_in_place, threads - own, rows[:, middle:]),
    )


def _sort_copy(is_descending: bool, threads: int, values: np.ndarray, rows: np.ndarray) -> None:
    if is_descending:  # Ties that are reversed twice keep their order.
        _sort_copy(False, threads, values, rows[:, ::-1])
        values[...] = values[:, ::-1]
        return
    values[...] = rows
    is_float = values.dtype.kind == "f"
    has_negative_zero = is_float and _has_negative_zero(values)
    _sort_in_place(threads, values)

    # Only zeros and NaNs tie and yet differ. Each row gets its own back, in their first order.
    if has_negative_zero:
        values[values == 0] = rows[rows == 0]
    if is_float and math.isnan((last := values[:, -1])[last.argmax()]):
        values[np.isnan(values)] = rows[np.isnan(rows)]


def _has_negative_zero(floats: np.ndarray) -> bool:
    """Its bits are those of the least integer. `argmin` costs far less to call than `min`."""
    bits = floats.view(INT32 if floats.itemsize == 4 else INT64)
    return bits.item(bits.argmin()) == -1 << 8 * floats.itemsize - 1
