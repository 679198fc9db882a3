"""The ranges over which loops run. Each function takes the most trips that the budget allows."""

import math
from dataclasses import dataclass

import numpy as np

from tests.nests import accesses


@dataclass(frozen=True)
class Range:
    text: str
    low: int
    high: int
    trips: int
    is_window: bool = False
    """Whether it is meant to be added to an id."""
    has_table_bound: bool = False


def trip_count(writer, limit):
    """Loops often share a length, as the passes over one row do."""
    known = [n for n in writer.sizes.values() if limit // 8 < n <= limit]
    return writer.pick(*known) if known and writer.maybe(0.5) else writer.length(limit)


def _outer_index(writer):
    return writer.pick(*writer.scope.ids, *writer.scope.loops).unsigned


def plain(writer, limit):
    n = trip_count(writer, limit)
    return Range(f"range({writer.size(n)})", 0, n - 1, n)


def backward(writer, limit):
    n, step = trip_count(writer, limit), writer.pick(1, 1, 1, 2, 3)
    text = f"range({writer.size(n)} - 1, -1, -{step})"
    if step == 1 and writer.maybe(0.3):
        text = f"reversed(range({writer.size(n)}))"
    return Range(text, 0, n - 1, n)


def stepped(writer, limit):
    n, start, step = (
        trip_count(writer, limit),
        writer.pick(0, 1, 1, 2, 5),
        writer.pick(1, 1, 2, 3, 4),
    )
    first, stride = (writer.size(x) if writer.maybe(0.25) else x for x in (start, step))
    text = f"range({first}, {writer.size(n)}{f', {stride}' * (stride != 1)})"
    taken = range(start, n, step)
    return Range(text, start, max(taken, default=start), len(taken))


def empty(writer, limit):
    zero = writer.size(0)
    return Range(writer.pick(f"range({zero})", f"range({writer.size(3)}, {zero})"), 0, -1, 0)


def triangular(writer, limit):
    outer = _outer_index(writer)
    if outer.extent > limit:  # a band
        n, width = outer.extent, min(limit, 20) // 2
        text = f"range(max({outer} - {width}, 0), min({outer} + {width + 1}, {writer.size(n)}))"
        return Range(text, 0, n - 1, 2 * width + 1)
    n = outer.extent
    match writer.pick("below", "up to", "from", "above"):
        case "below":
            return Range(f"range({outer})", 0, n - 2, n)
        case "up to":
            return Range(f"range({outer} + 1)", 0, n - 1, n)
        case "from":
            return Range(f"range({outer}, {writer.size(n)})", 0, n - 1, n)
    return Range(f"range({outer} + 1, {writer.size(n)})", 1, n - 1, n)


def ragged(writer, limit):
    """Each row has its own length, and one row alone is the longest."""
    row, n = _outer_index(writer), trip_count(writer, limit)
    lengths = writer.numbers.integers(n, size=max(row.extent, 1))
    lengths[writer.chance.randrange(lengths.size)] = n
    _, read = accesses.table(writer, "lengths", lengths)
    return Range(f"range({read(row)})", 0, n - 1, n, has_table_bound=True)


def compressed(writer, limit):
    """The rows of a sparse matrix, of which some are empty."""
    row, items = _outer_index(writer), math.prod(x.extent for x in writer.scope.ids)
    room = accesses.MAX_ELEMENTS // max(items * row.extent, 1)  # for a store on each trip
    n = writer.length(min(limit, room))
    lengths = writer.numbers.integers(n + 1, size=row.extent)
    lengths[writer.numbers.random(row.extent) < 0.15] = 0
    starts = np.concatenate([[0], np.cumsum(lengths)])
    _, read = accesses.table(writer, "starts", starts)
    return Range(
        f"range({read(row)}, {read(row + 1)})", 0, int(starts[-1]) - 1, n, has_table_bound=True
    )


def window(writer, limit):
    """The taps of a stencil, whose number is a constant or is known only at run time."""
    taps = min(writer.pick(2, 3, 3, 4, 5, 7, 9, 17, 33), limit)
    spell = writer.pick(str, writer.size)
    if writer.maybe(0.5):
        return Range(f"range({spell(taps)})", 0, taps - 1, taps, is_window=True)
    radius = (taps - 1) // 2
    name = spell(radius)
    return Range(f"range(-{name}, {name} + 1)", -radius, radius, 2 * radius + 1, is_window=True)


RANGE_WEIGHTS = {
    plain: 14,
    backward: 2,
    stepped: 2.5,
    empty: 0.4,
    triangular: 2.5,
    ragged: 1,
    compressed: 1.5,
    window: 4,
}
