"""The product of matrices."""

from typing import Any

import numpy as np

from pumice.array.kernels.elements import unflatten, work_item
from pumice.jit.kernel import kernel
from pumice.language import tiles as tile
from pumice.language.names import block_idx, grid_dim
from pumice.language.signature import Const

ROWS = 8
_GROUP = 8
"""So many rows of tiles are worked on together, so that their operands stay in the cache."""
_quick: Any = np.uint32
"""A GPU divides these much faster than Python's integers."""


@kernel(checked=False)
def multiply(c: Any, a: Any, b: Any, cast: Any) -> None:
    """Over the shape of `c`, whose batch `a` and `b` have too. The compiler schedules the loop."""
    *batch, i, j = work_item(c.ndim)
    total = cast(0)
    for k in range(a.shape[-1]):
        total += cast(a[(*batch, i, k)]) * cast(b[(*batch, k, j)])
    c[(*batch, i, j)] = total


@kernel(checked=False)
def multiply_complex(c: Any, a: Any, b: Any, cast: Any) -> None:
    """As `multiply`. With the parts kept apart, each of the four products fuses with a sum."""
    *batch, i, j = work_item(c.ndim)
    real = imaginary = cast(0).real
    for k in range(a.shape[-1]):
        x, y = cast(a[(*batch, i, k)]), cast(b[(*batch, k, j)])
        real = real + x.real * y.real - x.imag * y.imag
        imaginary = imaginary + x.real * y.imag + x.imag * y.real
    c[(*batch, i, j)] = complex(real, imaginary)


@kernel(checked=False)
def multiply_rows(c: Any, a: Any, b: Any, cast: Any) -> None:
    """As `multiply`, but a work item takes `ROWS` results of one column."""
    *batch, i, j = work_item(c.ndim)
    # Past the edge the last row repeats, for results that are not kept.
    rows = tuple(min(i * ROWS + n, c.shape[-2] - 1) for n in (*range(ROWS),))
    totals = tuple(cast(0) for _ in rows)
    for k in range(a.shape[-1]):
        y = cast(b[(*batch, k, j)])
        totals = tuple(x + cast(a[(*batch, rows[n], k)]) * y for n, x in enumerate(totals))
    for n, total in enumerate(totals):
        if i * ROWS + n < c.shape[-2]:
            c[(*batch, i * ROWS + n, j)] = total


@kernel(checked=False)
def transform_points(
    c: Any, a: Any, b: Any, cast: Any, depth: Const[int], width: Const[int]
) -> None:
    """As `multiply`, for a tiny `b`. A work item takes a whole row, so a vector takes many."""
    *batch, i = work_item(c.ndim - 1)
    point = tuple(cast(a[(*batch, i, k)]) for k in (*range(depth),))
    for j in (*range(width),):
        total = cast(0)
        for k, x in enumerate(point):
            total += x * cast(b[(*batch, k, j)])
        c[(*batch, i, j)] = total


@kernel(checked=False)
def multiply_tiles(
    c: Any,
    a: Any,
    b: Any,
    cast: Any,
    count: int,
    steps: int,
    sizes: Const[tuple],
    tf32: Const[bool],
) -> None:
    """The blocks share out `count` tiles. An axis of the batch may be 1 long in `a` or `b`.

    The depth is cut into pieces of `steps` tiles, and `c[n]` is the product over piece `n`.
    """
    high, wide, deep = sizes
    pieces, *batch, height, width = tuple(_quick(n) for n in c.shape)
    rows, columns = (height + high - 1) // high, (width + wide - 1) // wide
    all_steps = (a.shape[-1] + deep - 1) // deep
    for number in range(block_idx.x, count, grid_dim.x):
        piece, *index, place = unflatten(_quick(number), (pieces, *batch, rows * columns))
        group, place = divmod(place, _GROUP * columns)
        column, row = divmod(place, min(rows - group * _GROUP, _GROUP))
        m, n, first = int(group * _GROUP + row) * high, int(column) * wide, int(piece) * steps
        left, right = (
            tuple(min(int(i), length - 1) for i, length in zip(index, x.shape[:-2], strict=True))
            for x in (a, b)
        )
        total = tile.zeros((high, wide), cast)
        for step in range(first, min(first + steps, all_steps)):
            x = tile.load(a, (*left, m, step * deep), (high, deep))
            total += tile.dot(x, tile.load(b, (*right, step * deep, n), (deep, wide)), tf32=tf32)
        tile.store(c, (piece, *index, m, n), total)


@kernel(checked=False)
def add_pieces(c: Any, pieces: Any, sizes: Const[tuple]) -> None:
    """Add up the rows of `pieces`. A block takes as many columns as a tile of `sizes` has."""
    start = block_idx.x * sizes[1]
    total = tile.load(pieces, (0, start), sizes)
    for n in range(sizes[0], len(pieces), sizes[0]):
        total += tile.load(pieces, (n, start), sizes)
    tile.store(c, start, tile.sum(total, axis=0))


@kernel(checked=False)
def with_turned_rows(doubled: Any, x: Any) -> None:
    """Follow each row of the complex matrices `x` with that row times i."""
    *batch, i, j = work_item(x.ndim)
    value = doubled.dtype.type(x[(*batch, i, j)])
    doubled[(*batch, 2 * i, j)] = value
    doubled[(*batch, 2 * i + 1, j)] = complex(-value.imag, value.real)
