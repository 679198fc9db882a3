"""The product of matrices."""

from typing import Any

from pumice.jit.kernel import kernel
from pumice.language import tiles as tile
from pumice.language.names import block_idx, grid_dim
from pumice.language.signature import Const
from pumice.library.templates.elements import unflatten, work_item

SIDE = 4
"""A work item keeps a square of results with this side in registers."""

_RUN = 128
_GROUP = 8
"""So many rows of tiles are worked on together, so that their operands stay in the cache."""


@kernel
def multiply_tiles(
    c: Any, a: Any, b: Any, cast: Any, count: int, sizes: Const[tuple], tf32: Const[bool]
) -> None:
    """The blocks share out `count` tiles. An axis of the batch may be 1 long in `a` or `b`."""
    (high, wide, deep), (*batch, height, width) = sizes, c.shape
    rows, columns = -(-height // high), -(-width // wide)
    for number in range(block_idx.x, count, grid_dim.x):
        *index, place = unflatten(number, (*batch, rows * columns))
        group, place = divmod(place, _GROUP * columns)
        column, row = divmod(place, min(rows - group * _GROUP, _GROUP))
        m, n = (group * _GROUP + row) * high, column * wide
        left, right = (
            tuple(min(i, length - 1) for i, length in zip(index, x.shape[:-2], strict=True))
            for x in (a, b)
        )
        total = tile.zeros((high, wide), cast)
        for k in range(0, a.shape[-1], deep):
            x = tile.load(a, (*left, m, k), (high, deep))
            total += tile.dot(x, tile.load(b, (*right, k, n), (deep, wide)), tf32=tf32)
        tile.store(c, (*index, m, n), total)


@kernel
def multiply(c: Any, a: Any, b: Any, cast: Any) -> None:
    """Over the axes of the batch, which all three have, and then those of the squares.

    A square's columns are far apart, so that neighbouring work items read neighbours.
    """
    index = work_item(c.ndim)
    batch, (height, width), depth = index[:-2], c.shape[-2:], a.shape[-1]
    rows = tuple(index[-2] * SIDE + n for n in (*range(SIDE),))
    columns = tuple(index[-1] + n * ((width + SIDE - 1) // SIDE) for n in (*range(SIDE),))
    totals = zeros = tuple(cast(0) for _ in (*range(SIDE * SIDE),))
    # Rounding errors grow more slowly when each run is added up by itself.
    for start in range(0, depth, _RUN):
        sums = zeros
        for k in range(start, min(start + _RUN, depth)):
            # Past an edge the last row or column repeats, for results that are not kept.
            left = tuple(cast(a[(*batch, min(i, height - 1), k)]) for i in rows)
            right = tuple(cast(b[(*batch, k, min(j, width - 1))]) for j in columns)
            sums = tuple(x + left[n // SIDE] * right[n % SIDE] for n, x in enumerate(sums))
        totals = tuple(x + y for x, y in zip(totals, sums, strict=True))
    for n, total in enumerate(totals):
        if rows[n // SIDE] < height and columns[n % SIDE] < width:
            c[(*batch, rows[n // SIDE], columns[n % SIDE])] = total
