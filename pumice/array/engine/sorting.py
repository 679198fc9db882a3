"""A stable sort along an axis."""

import math
import operator
from typing import Any

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray
from pumice.array.engine import operands as shapes
from pumice.array.engine.chaining import chains_blocks, cleared_board
from pumice.array.engine.scanning import scan
from pumice.array.kernels import onesweep, sorting
from pumice.language.dtypes import INT32, INT64, KINDS, DType
from pumice.runtime.views import transfers

_SHORT_ROW = 256

_MAX_SHARE, _THREAD_BYTES = 20, 96
"""In a sweep, the most keys that a thread takes, and the most bytes of keys and indices. With more,
a multiprocessor has registers for only two blocks."""
_SMALL_SHARE = 4
"""The keys that a thread takes in rows that would leave most of a tile empty."""
_COUNTING_BLOCKS = 8
"""How many blocks count digits on each multiprocessor."""
_LONGEST_IN_32_BITS = 1 << 30


def sort(x: BaseArray[A], axis: int, descending: bool, with_indices: bool) -> tuple[A, A | None]:
    """Return the sorted values and, if asked, where each came from. NaN is the largest."""
    axis = shapes.axis_number(axis, x.ndim)
    if x.dtype not in KINDS:
        raise TypeError(f"{x.dtype.name} has no order to sort by")
    lines = x.view_like(np.moveaxis(x.model(), axis, -1))
    shape = math.prod(lines.shape[:-1]), lines.shape[-1]
    rows = (lines if lines.layout.is_dense else copying.clone(lines)).dense_view(shape)
    order = np.dtype(f"u{x.dtype.itemsize}").type, KINDS[x.dtype], bool(descending)
    if shape[1] <= _SHORT_ROW or not rows.size:
        values, indices = _new_results(rows, with_indices)
        sorting.by_counting.over(shape)(values, indices, rows, order)
    elif chains_blocks(x.device):
        values, indices = _in_sweeps(rows, order, with_indices)
    else:
        values, indices = rows, None
        for shift in range(0, 8 * x.dtype.itemsize, 8):
            values, indices = _by_digit(values, indices, shift, order, with_indices)

    def restored(y: BaseArray[A]) -> A:
        return y.view_like(np.moveaxis(y.model().reshape(lines.shape), -1, axis))

    return restored(values), None if indices is None else restored(indices)


def _new_results(rows: BaseArray[A], with_indices: bool) -> tuple[A, A | None]:
    indices = rows.new(INT64, rows.shape) if with_indices else None
    return rows.new(rows.dtype, rows.shape), indices


def _by_digit(
    rows: BaseArray[A], earlier: BaseArray[A] | None, shift: int, order: Any, with_indices: bool
) -> tuple[A, A | None]:
    (count, length), device = rows.shape, rows.device
    tiles = math.ceil(length / sorting.TILE)
    counts = rows.new(INT32, (count, sorting.DIGITS, tiles))
    if device.driver.properties.has_lanes:
        count_digits = sorting.count_digits_serially[count * tiles, 1]
        move = sorting.move_by_digit_serially[count * tiles, 1]
        if with_indices and earlier is None:  # `None` would take a kernel of its own.
            earlier = rows.new(INT64, rows.shape)
    else:
        count_digits = sorting.count_digits[count * tiles, sorting.DIGITS]
        move = sorting.move_by_digit[count * tiles, device.warp_size]
    count_digits(counts, rows, shift, order)
    by_row = counts.dense_view((count, sorting.DIGITS * tiles))
    ends = scan(operator.add, INT64, by_row, 1).dense_view(counts.shape)
    values, indices = _new_results(rows, with_indices)
    move(values, indices, rows, earlier, ends, counts, shift, order)
    return values, indices


def _in_sweeps(rows: A, order: Any, with_indices: bool) -> tuple[A, A | None]:
    (count, length), size = rows.shape, rows.dtype.itemsize
    offset = INT32 if length <= _LONGEST_IN_32_BITS else INT64
    share = min(_THREAD_BYTES // (max(size, 4) + with_indices * offset.itemsize), _MAX_SHARE)
    if length <= _SMALL_SHARE * sorting.DIGITS:
        share = _SMALL_SHARE
    tiles = math.ceil(length / (share * sorting.DIGITS))
    counts = _all_counts(rows, order, offset) if tiles > 1 else None
    indices = rows.new(offset, rows.shape) if with_indices else None
    sweep, tickets, board = onesweep.sweep[count * tiles, sorting.DIGITS], None, None
    for byte in range(size):
        x, earlier = rows, indices
        rows = rows.new(x.dtype, x.shape)
        if with_indices:
            indices = rows.new(INT64 if byte == size - 1 else offset, x.shape)
        if tiles > 1:
            tickets, board = cleared_board(rows, offset, (count, tiles, sorting.DIGITS))
        sweep(rows, indices, x, earlier, counts, tickets, board, byte, order, share)
    return rows, indices


def _all_counts(rows: BaseArray[A], order: Any, dtype: DType) -> A:
    (count, length), device = rows.shape, rows.device
    counts = rows.new(dtype, (count, rows.dtype.itemsize, sorting.DIGITS))
    transfers.clear(counts, device.timeline_for(None))
    enough = math.ceil(_COUNTING_BLOCKS * device.multiprocessors / count)
    parts = max(enough, math.ceil(length / _LONGEST_IN_32_BITS))
    parts = min(parts, math.ceil(length / (onesweep.COUNTED * sorting.DIGITS)))
    onesweep.count_all_digits[count * parts, sorting.DIGITS](counts, rows, parts, order)
    return counts
