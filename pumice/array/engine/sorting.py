"""A stable sort along an axis, in the way that suits the device and the shape."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.array.core import copying
from pumice.array.core import operands as shapes
from pumice.array.core.base import A, BaseArray
from pumice.array.engine.scanning import around
from pumice.array.engine.sorts import merging, on_host, radix
from pumice.array.kernels.sorts.keys import Order, by_counting
from pumice.language.dtypes import INT64, KINDS
from pumice.runtime.views import host_calls

_SHORT_ROW, _FEW_PAIRS = 12, 1 << 14
"""Counting compares every pair of elements in a row. It is fastest if they are few, in each row or
in all."""
_WORTH_A_COPY = 1 << 15
"""From this size up, rows whose elements are not neighbours are first copied."""


def sort(
    x: BaseArray[A], axis: int, descending: bool, with_values: bool, with_indices: bool
) -> tuple[Any, Any]:
    """Return the sorted values and where each came from, or `None` for what is not asked for."""
    axis = shapes.axis_number(axis, x.ndim)
    if x.dtype not in KINDS:
        raise TypeError(f"{x.dtype.name} has no order to sort by")
    lines = x.view_like(np.moveaxis(x.model(), axis, -1))
    rows = _as_matrix(lines)
    values = rows.new(x.dtype, rows.shape) if with_values else None
    indices = rows.new(INT64, rows.shape) if with_indices else None
    if rows.size:
        order = Order(np.dtype(f"u{x.dtype.itemsize}").type, KINDS[x.dtype], bool(descending))
        _method(rows, order)(values, indices, rows, order)

    def restored(y: BaseArray[A] | None) -> A | None:
        if y is None:
            return None
        return y.view_like(np.moveaxis(y.model().reshape(lines.shape), -1, axis))

    return restored(values), restored(indices)


def _as_matrix(lines: BaseArray[A]) -> A:
    if lines.layout.steps[-1] != 1 and lines.shape[-1] > _SHORT_ROW and lines.size >= _WORTH_A_COPY:
        lines = copying.clone(lines)
    rows = around(lines, lines.ndim - 1)
    return rows.view_like(rows.model()[..., 0])


def _method(rows: BaseArray[Any], order: Order) -> Callable[..., None]:
    length = rows.shape[1]
    if length <= _SHORT_ROW or rows.size * length <= _FEW_PAIRS:
        return by_counting.over(rows.shape)
    if host_calls.is_available(rows.device):
        return on_host.sort
    return merging.sort if merging.suits(rows, order) else radix.sort
