"""A hash grid, which finds the points near a point.

    grid = HashGrid(points, cell_size=0.1)        # on the host
    for j in grid.near(points[i], 0.1): ...       # in a kernel

The grid holds a copy of the points, sorted by bucket, and where each bucket's points start.
"""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice.array import Array, empty, zeros
from pumice.array.core.plans import planned
from pumice.array.engine.scanning import scan_into
from pumice.array.operations.importing import Place
from pumice.jit.kernel import kernel
from pumice.language.host_only import host_only
from pumice.language.names import atomic, global_id
from pumice.language.records import vec
from pumice.spatial import inputs
from pumice.spatial.hashing import Table, table_for
from pumice.spatial.inputs import as_vector, is_finite

_MAX_ORDERED = 512
"""Ordering a bucket compares all pairs of its points, so a fuller one keeps their arrival order."""
_MARGIN = 1 + 2**-20
"""A search is wider than its radius by more than the rounding of a squared distance."""


@dataclass(init=False, repr=False, eq=False)
class HashGrid:
    """Sorts `points`, of shape (n, 2) or (n, 3), into cubic cells. It is a kernel's argument.

    Queries are fastest if `cell_size` is about their radius.
    """

    _table: Table
    _starts: Any
    """Bucket `b` has the entries from `_starts[b]` to `_starts[b + 1]`. One more bucket, which no
    query visits, has the points that are not finite."""
    _entries: Any
    """Records of a point's `position` and its `index`."""

    @host_only
    def __init__(self, points: Any, cell_size: float, *, device: Place = None) -> None:
        points = inputs.coordinates("points", points, device, (None, 2), (None, 3))
        limits = np.finfo(points.dtype)
        if not float(limits.tiny) <= cell_size <= 1 / float(limits.tiny):
            raise ValueError(f"`cell_size` must be a positive {points.dtype}, not {cell_size}")
        self._allocate(points, points.dtype.type(1 / cell_size))
        _sort(self._entries, self._starts, points, self._table)

    @host_only
    def rebuild(self, points: Any) -> None:
        """Take new points, without waiting. The memory is reused if their number is the same."""
        held = self._entries["position"]
        points = inputs.replacement("points", points, held, (None, held.shape[1]))
        if len(points) != len(held):
            self._allocate(points, self._table.scale)
        _sort(self._entries, self._starts, points, self._table)

    @property
    def order(self) -> Any:
        """The points' indices, cell by cell. Threads that take them so share their neighbours."""
        return self._entries["index"]

    def near(self, point: Any, radius: Any) -> Iterator[Any]:
        """In a kernel, yield the index of each point that is within `radius` of `point`."""
        for index, _ in self.offsets(point, radius):
            yield index

    def offsets(self, point: Any, radius: Any) -> Iterator[tuple[Any, Any]]:
        """In a kernel, yield `j, points[j] - point` for each point within `radius` of `point`."""
        inputs.refuse_host(self._entries)
        real = self._entries["position"].dtype.type
        point, radius = as_vector(point, real, self._table.dimensions), real(radius)
        least, greatest = inputs.length_limits(point)
        assert not (0 < radius < least or greatest < radius < np.inf), (
            "the square of this radius does not fit the grid's dtype: change the unit of length"
        )
        for start, stop in self._ranges(point, radius):
            for k in range(start, stop):
                entry = self._entries[k]
                offset = entry.position - point
                if offset.dot(offset) <= radius * radius:
                    yield self._clipped(entry.index), offset

    def _ranges(self, point: Any, radius: Any) -> Iterator[tuple[Any, Any]]:
        """Yield ranges of entries that do not overlap, and that hold all the points of a ball."""
        table, size = self._table, self._table.mask + 1
        low, high = table.cell_of(point - radius * _MARGIN), table.cell_of(point + radius * _MARGIN)
        sides, corner = high - low + 1, table.bucket_of(low)
        width, height, *others = (np.int32(side) for side in sides)
        depth = others[0] if others else 1
        if not (is_finite(point) and radius >= 0):
            depth = 0
        elif not all(sides <= sides.dtype.type(table.reach)):
            # Such a box covers much of the table, and perhaps some of it twice: take it all, once.
            corner, width, height, depth = 0, size, 1, 1
        for _ in range(depth):
            first = corner
            for _ in range(height):
                # A row that passes the end of the table goes on at its beginning.
                for lap in range(1 + (first + width > size)):
                    end = first + width - size if lap else min(first + width, size)
                    yield self._start_of(0 if lap else first), self._start_of(end)
                first = first + table.steps[0] & table.mask
            corner = corner + table.steps[-1] & table.mask

    # These clips change nothing, but from them the compiler proves that indices are in range. That
    # includes the caller's own `points[j]`, if its array is as long as the grid.

    def _clipped(self, index: Any) -> Any:
        return _at_most(index, len(self._entries) - 1)

    def _start_of(self, bucket: Any) -> Any:
        start = self._starts[_at_most(bucket, len(self._starts) - 1)]
        return _at_most(start, len(self._entries))

    def _allocate(self, points: Array[Any], scale: Any) -> None:
        (count, dimensions), device = points.shape, points.device
        entry = np.dtype([("position", points.dtype, dimensions), ("index", np.int32)], align=True)
        self._table = table_for(count, dimensions, scale)
        self._starts = empty(int(self._table.mask) + 3, np.int32, device=device)
        self._entries = empty(count, entry, device=device)


def _at_most(x: Any, limit: Any) -> Any:
    """Clip an int32 to the range from 0 to `limit`, in one instruction."""
    return np.int32(min(np.uint32(x), np.uint32(limit)))


@planned
def _sort(entries: Array[Any], starts: Array[Any], points: Array[Any], table: Table) -> None:
    """Sort by counting. Atomics give each point a ticket, in an order that varies."""
    count, device = len(points), points.device
    sizes = zeros(starts.shape, np.int32, device=device)
    buckets, tickets, arrivals = (empty(count, np.int32, device=device) for _ in range(3))
    _take_tickets.over(count)(buckets, tickets, sizes, points, table)
    scan_into(operator.add, starts, sizes, 0)
    _list_arrivals.over(count)(arrivals, starts, buckets, tickets)
    _place.over(count)(entries, starts, arrivals, buckets, tickets, points, table)


def _point(points: Any, i: int, table: Table) -> Any:
    return vec(points[i, axis] for axis in range(table.dimensions))


@kernel(checked=False)
def _take_tickets(buckets: Any, tickets: Any, sizes: Any, points: Any, table: Table) -> None:
    i = global_id()
    point = _point(points, i, table)
    bucket = table.bucket_of(table.cell_of(point)) if is_finite(point) else table.mask + 1
    buckets[i], tickets[i] = bucket, atomic.add(sizes, bucket + 1, 1)


@kernel(checked=False)
def _list_arrivals(arrivals: Any, starts: Any, buckets: Any, tickets: Any) -> None:
    i = global_id()
    arrivals[starts[buckets[i]] + tickets[i]] = i


@kernel(checked=False)
def _place(
    entries: Any, starts: Any, arrivals: Any, buckets: Any, tickets: Any, points: Any, table: Table
) -> None:
    """Order each bucket by index, so that a sum over neighbours is the same on every run."""
    i = global_id()
    start, stop, rank = starts[buckets[i]], starts[buckets[i] + 1], np.int32(0)
    if stop - start > _MAX_ORDERED:
        rank = tickets[i]
    else:
        for k in range(start, stop):
            rank += arrivals[k] < i
    entries[start + rank] = _point(points, i, table), i
