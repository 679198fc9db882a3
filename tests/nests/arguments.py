"""Gives a written kernel's arrays their shapes, their places in memory and their contents."""

import math

import numpy as np

from tests.differential.cases import numbers_in
from tests.nests.cases import BadIndex, View
from tests.nests.values import kind


def make_arguments(writer):
    """Return the views and the pitches of flat arrays, each by name, and the bad index if any."""
    is_plain, has_specials = writer.maybe(0.45), writer.maybe(0.35)
    shapes, pitches = {}, {}
    is_launch_smaller = writer.maybe(0.25)
    for array in writer.arrays:
        shape = [n + writer.pick(0, 1, 3, 4) * is_launch_smaller for n in array.extents]
        if array.role == "table":
            shape = array.contents.shape
        if array.is_flat:
            pitches |= {f"{array.name}_pitch{axis}": n for axis, n in enumerate(shape) if axis}
            shape = [math.prod(shape)]
        shapes[array] = list(shape)
    bad_index = _plant(writer, shapes) if writer.maybe(0.12) else None

    views = {}
    for array, shape in shapes.items():
        if is_plain or writer.maybe(0.4):
            offset, steps, length = _dense(shape)
        else:
            offset, steps, length = _scattered(writer, shape, may_broadcast=array.role == "input")
        inputs = [views[x.name].memory for x in shapes if x.name in views and x.role == "input"]
        shareable = [x for x in inputs if x.dtype == array.dtype and x.size >= length]
        if array.role == "input" and shareable and writer.maybe(0.2):
            memory = writer.pick(*shareable)
        else:
            memory = _filled(writer, length, array.dtype, has_specials)
        view = views[array.name] = View(memory, offset, tuple(shape), steps)
        if array.role == "table":
            view.numpy()[...] = array.contents
        if array.alias:
            views[array.alias] = _alias(writer, array, view)
    return views, pitches, bad_index


def _plant(writer, shapes):
    """Spoil an entry of a table, or shorten an array that only one access uses."""
    single = [
        x
        for x in shapes
        if x.accesses == 1 and x.role != "table" and all(x.extents)
        if not x.alias and not x.is_viewed
        if not x.is_flat or shapes[x] == [math.prod(x.extents)]
    ]
    if bounded := [x for x in single if x.bounded_axis is not None]:
        array = writer.pick(*bounded)
        shapes[array][array.bounded_axis] = array.extents[array.bounded_axis] - 1
        return BadIndex(array.name, array.bounded_axis, "a bound in a table is one past its end")
    if (gathers := [x for x in writer.gathers if x.table.contents.size]) and writer.maybe(0.8):
        gather = writer.pick(*gathers)
        contents, extent = gather.table.contents, shapes[gather.array][gather.axis]
        bad = writer.pick(extent, extent + 1000, *[-1] * (contents.dtype.kind == "i"))
        contents[at := writer.chance.randrange(contents.size)] = bad
        return BadIndex(gather.array.name, gather.axis, f"{gather.table.name}[{at}] is {bad}")
    if not single:
        return None
    array = writer.pick(*single)
    axis = writer.chance.randrange(len(shapes[array]))
    shapes[array][axis] = (math.prod(array.extents) if array.is_flat else array.extents[axis]) - 1
    return BadIndex(array.name, axis, "it is one too short")


def _dense(shape):
    """Return the offset, the steps and the length in memory of an array as NumPy makes it."""
    steps = tuple(math.prod(max(n, 1) for n in shape[axis + 1 :]) for axis in range(len(shape)))
    return 0, steps, max(math.prod(shape), 1)


def _scattered(writer, shape, may_broadcast):
    """As `_dense`, but with gaps, and perhaps transposed, reversed, misaligned or broadcast."""
    order = list(reversed(range(len(shape))))
    if writer.maybe(0.35):
        writer.chance.shuffle(order)
    offset, steps, length = 0, [0] * len(shape), 1
    for axis in order:
        if may_broadcast and writer.maybe(0.08):
            continue
        step = writer.pick(1, 1, 1, 1, 1, -1, *[2, 3, -2] * (math.prod(shape) < 100_000))
        steps[axis], extent = step * length, max(shape[axis], 1)
        offset += max(-steps[axis], 0) * (extent - 1)
        length *= extent * abs(step) + writer.pick(0, 0, 0, 1, 4)
    margin = writer.pick(0, 0, 1, 2, 3, 4)
    return offset + margin, tuple(steps), length + 2 * margin


def _alias(writer, array, view):
    """Return a view in which each work item has the same elements, perhaps in reverse order."""
    if array.is_flat or None not in array.owners or 0 in view.shape or writer.maybe(0.7):
        return view
    axis, steps = array.owners.index(None), list(view.steps)
    offset = view.offset + steps[axis] * (view.shape[axis] - 1)
    steps[axis] *= -1
    return View(view.memory, offset, view.shape, tuple(steps))


def _filled(writer, length, dtype, has_specials):
    memory = np.zeros(length, dtype)
    for part in numbers_in(memory):
        part[...] = _numbers(writer, length, part.dtype, has_specials)
    return memory


def _numbers(writer, length, dtype, has_specials):
    numbers = writer.numbers
    if kind(dtype) == "bool":
        return numbers.random(length) < writer.pick(0.1, 0.5, 0.9)
    if kind(dtype) == "integer":
        low, high = (-(2**63), 2**63) if writer.maybe(0.2) else (-3 * (dtype.kind == "i"), 13)
        return numbers.integers(low, high, length).astype(dtype)
    found = numbers.standard_normal(length)
    if writer.maybe(0.3):  # Rounding makes ties, and zeros of both signs.
        found = np.round(found * 2) / 2
        found = writer.pick(
            found, found, np.where(found < 0, -0.0, found), np.where(found > 0, 0.0, found)
        )
    if has_specials and writer.maybe(0.6):  # They are few, or else every sum would be NaN.
        count = 1 + int(length * writer.pick(0.001, 0.005, 0.03))
        specials = numbers.choice([math.nan, math.inf, -math.inf, -0.0], count)
        found[numbers.integers(length, size=count)] = specials
    return found.astype(dtype)
