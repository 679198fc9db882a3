"""Copies several arrays into one, side by side, with one launch for up to eight of them.

Whatever the axis, each array is seen as rows of words, and each row of the result as the same row
of all the arrays, one after another:

    (5, 2, 3) and (5, 4, 3) along axis 1    ->    5 rows of 6, and 5 rows of 12
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice.array.core import deferral
from pumice.array.core.base import BaseArray
from pumice.array.core.plans import planned
from pumice.array.core.striding import MANY_ITEMS, WIDEST_WORD
from pumice.array.kernels import copying as kernels
from pumice.runtime.views.view import Layout, View

_MOST_PARTS = 8
_LONGEST_PACKED_ROW = 8
"""The compiler merges the stores of rows that are no longer than this."""


@dataclass(frozen=True)
class _Rows:
    """An array's elements as rows, each of which is one run of memory."""

    count: int
    nbytes: int
    stride: int
    """From one row to the next, in bytes."""


def _rows_of(layout: Layout, axis: int) -> _Rows | None:
    """Return the rows that start at an axis, unless they have gaps or are unevenly spaced."""
    size, axes = layout.spec.dtype.itemsize, list(zip(layout.shape, layout.steps, strict=True))
    outer, inner = ([x for x in part if x[0] > 1] for part in (axes[:axis], axes[axis:]))
    for part in outer, [*inner, (1, 1)]:
        if any(step != n * next_step for (_, step), (n, next_step) in itertools.pairwise(part)):
            return None
    count, width = math.prod(layout.shape[:axis]), math.prod(layout.shape[axis:])
    return _Rows(count, width * size, outer[-1][1] * size if outer else 0)


def join(destination: BaseArray[Any], parts: Sequence[BaseArray[Any]], axis: int) -> None:
    """Fill a view of a new array with parts that follow one another along an axis."""
    # In a fused function, an assignment fuses with whatever computes the part.
    has_rows = not deferral.thread.recorder and _rows_of(destination.layout, axis)

    def can_share(x: BaseArray[Any]) -> bool:
        return bool(has_rows and x.dtype == destination.dtype and _rows_of(x.layout, axis))

    start = 0
    for is_shared, run in itertools.groupby((x for x in parts if x.layout.span), can_share):
        while group := list(itertools.islice(run, _MOST_PARTS if is_shared else 1)):
            stop = start + sum(x.shape[axis] for x in group)
            key = *[slice(None)] * axis, slice(start, stop)
            if len(group) == 1:
                destination[key] = group[0]
            else:
                _join_rows(destination[key], group, axis)
            start = stop


@planned  # for a list that is too long to be planned as a whole
def _join_rows(destination: View, parts: Sequence[View], axis: int) -> None:
    views = destination, *parts
    all_rows = [rows for x in views if (rows := _rows_of(x.layout, axis))]
    spacings = (n for rows in all_rows for n in (rows.nbytes, rows.stride))
    size = math.gcd(WIDEST_WORD, *(x.address for x in views), *spacings)
    count, word = all_rows[0].count, np.dtype(f"u{size}")
    whole, *widths = (rows.nbytes // size for rows in all_rows)
    is_interleaved = whole <= _LONGEST_PACKED_ROW and count >= MANY_ITEMS

    def as_words(x: View, rows: _Rows) -> View:
        if is_interleaved and rows.nbytes == size:  # As a vector, it gets wide loads.
            return x.alias(x.address, word, [count], [rows.stride // size])
        if count == 1:
            return x.alias(x.address, word, [rows.nbytes // size], None)
        return x.alias(x.address, word, [count, rows.nbytes // size], [rows.stride // size, 1])

    target, *sources = map(as_words, views, all_rows)
    if is_interleaved:
        kernels.interleave.over(count)(target, tuple(sources), tuple(widths))
    else:
        kernels.join.over(*target.layout.shape[:-1], max(widths))(target, tuple(sources))
