"""Maps the cells of an unbounded grid to the buckets of a table.

    bucket = (x + y * steps[0] + z * steps[1]) % size

The hash is linear, which gives a query two things. A row of cells is a run of buckets, so its
points are one range in memory. And whether two cells collide depends only on how far apart they
are. The steps are chosen so that no two cells collide within a large cube, whose side is the
table's *reach*. A query that fits such a cube visits no bucket twice, so it needs no test for that.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core.plans import own_key
from pumice.language.records import vec

_MIN_SIZE, _CANDIDATES = 1 << 9, 48
_IRRATIONALS = math.sqrt(2), math.sqrt(3)
"""The fractions of their multiples spread the candidates for the steps evenly."""


@own_key
class Table(NamedTuple):
    scale: Any
    """The cells in a unit of length, in the points' dtype."""
    mask: Any
    """The number of buckets, which is a power of two, less one."""
    steps: tuple[Any, ...]
    """The buckets from one cell to the next, along each axis but the first."""
    reach: Any

    @property
    def dimensions(self) -> int:
        return len(self.steps) + 1

    def cell_of(self, point: Any) -> Any:
        """Return a cell's coordinates as whole floats. They never decrease as the point's grow."""
        return vec(np.floor(x * self.scale) for x in point)

    def bucket_of(self, cell: Any) -> Any:
        x, *others = (int(coordinate) & int(self.mask) for coordinate in cell)
        return np.int32(
            x + sum(n * int(step) for n, step in zip(others, self.steps, strict=True))
            & int(self.mask)
        )


def table_for(count: int, dimensions: int, scale: Any) -> Table:
    """Return a table with at least two buckets for each of `count` points."""
    size = max(1 << (2 * count - 1).bit_length(), _MIN_SIZE)
    steps, reach = _best_steps(size, dimensions)
    return Table(scale, np.int32(size - 1), tuple(map(np.int32, steps)), np.int32(reach))


@cache
def _best_steps(size: int, dimensions: int) -> tuple[tuple[int, ...], int]:
    """Return the best of some odd steps, and their reach.

    The first is about the root of the size, so neighbouring rows lie near each other in memory.
    """
    fractions = ([n * x % 1 for x in _IRRATIONALS] for n in range(1, _CANDIDATES + 1))
    candidates = (
        (int((1 + row) * math.sqrt(size)) | 1, int(layer * size) | 1)[: dimensions - 1]
        for row, layer in fractions
    )
    steps = max(candidates, key=lambda steps: _evenness(steps, size))
    return steps, _reach(steps, size)


def _evenness(steps: Sequence[int], size: int) -> float:
    """Return the worst reach, as a part of the ideal, in space and in the planes of two axes.

    The planes count because points often lie in a thin layer.
    """
    lattices = [steps]
    if len(steps) == 2:
        lattices += [steps[0]], [steps[1]], [steps[1] * pow(steps[0], -1, size) % size]
    return min(_reach(x, size) / size ** (1 / (len(x) + 1)) for x in lattices)


def _reach(steps: Sequence[int], size: int) -> int:
    """Return the side of the largest cube of cells in which no two share a bucket."""
    limit = math.ceil(size ** (1 / (len(steps) + 1)))
    moves = np.ix_(*[np.arange(-limit, limit + 1)] * len(steps))
    landing = sum(move * step for move, step in zip(moves, steps, strict=True)) & size - 1
    # After each move along the other axes, this move along the first returns to the same bucket.
    distances = np.minimum(landing, size - landing)
    for move in moves:
        distances = np.maximum(distances, abs(move))
    return int(distances[distances > 0].min())
