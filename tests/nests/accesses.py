"""Loads and stores.

Nothing writes to an input. An output has every id among its indices, always on the same axes, so
each work item has its own elements, and may read and write them in any order without a race.
"""

import math

import numpy as np

from tests.nests.values import INT32, INT64, Value, derive, kind, ordered
from tests.nests.writer import Gather, Index

MAX_ELEMENTS = 1_500_000


def element(writer, array, indices):
    """Return the text of an access, and make the array large enough for it."""
    array.accesses += 1
    array.extents = [max(n, x.extent) for n, x in zip(array.extents, indices, strict=True)]
    name = array.alias if array.alias and writer.maybe(0.5) else array.name
    first, *rest = (index.unsigned for index in indices)
    if not array.is_flat:
        array.bounded_axis = next((n for n, x in enumerate(indices) if x.has_table_bound), None)
        return f"{name}[{', '.join(map(str, (first, *rest)))}]"
    for axis, index in enumerate(rest, 1):
        first = Index(f"{first.operand} * {array.name}_pitch{axis} + {index}", 0, 0)
    return f"{name}[{first}]"


def table(writer, stem, contents):
    """Add an array of indices or bounds. Return it, and a function that reads it as an index."""
    narrow = [np.dtype(np.int16), np.dtype(np.uint16)] if contents.max(initial=0) < 999 else []
    dtype = writer.pick(INT32, INT32, INT32, INT64, INT64, *narrow)
    array = writer.array(stem, dtype, "table", 1, contents=contents.astype(dtype))

    def read(index):
        text = element(writer, array, [index])
        return Index(f"int({text})" if dtype in narrow else text, 0, int(contents.max(initial=0)))

    return array, read


def gathered(writer, index):
    """Return a table, and its entry at `index`."""
    array, read = table(writer, "pick", writer.numbers.integers(writer.length(), size=index.extent))
    return array, read(index)


def mirrored(writer, index):
    index = index.unsigned
    return Index(f"{writer.size(index.extent)} - 1 - {index.operand}", 0, index.high - index.low)


def _varied(writer, index):
    """Return the index itself, or now and then another function of it."""
    if not writer.oddly(0.15):
        return index
    index, period = index.unsigned, writer.pick(2, 3, 4, 16)
    match writer.pick("shifted", "shifted", "spread", "mirrored", "divided", "wrapped"):
        case "shifted":
            return index + writer.pick(1, 2, 4)
        case "spread":
            return index * 2 + writer.pick(0, 1)
        case "mirrored":
            return mirrored(writer, index)
        case "divided":
            return Index(f"{index.operand} // {period}", 0, index.high // period)
    return Index(f"{index.operand} % {period}", 0, min(index.high, period - 1))


def input_element(writer, dtype, indices):
    """Return the text of a load from a new or a known input, indexed by some of `indices`."""
    indices = [_varied(writer, index) for index in indices]
    if writer.maybe(0.3):
        writer.chance.shuffle(indices)
    picks, axis = None, writer.pick(0, 0, len(indices) - 1)
    if writer.oddly(0.15):
        picks, indices[axis] = gathered(writer, indices[axis])
    while len(indices) > 4 or math.prod(x.extent for x in indices) > MAX_ELEMENTS:
        picks, indices = None, indices[1:]

    def fits(array):
        grown = (max(n, x.extent) for n, x in zip(array.extents, indices, strict=True))
        needed = math.prod(array.extents) + math.prod(x.extent for x in indices)
        return math.prod(grown) <= min(4 * needed, MAX_ELEMENTS)

    alike = [x for x in writer.arrays if x.role == "input" and x.dtype == dtype]
    known = [x for x in alike if len(x.extents) == len(indices) and fits(x)]
    if known and writer.maybe(0.4):
        array = writer.pick(*known)
    else:
        is_flat = len(indices) > 1 and writer.maybe(0.15)
        array = writer.array("a", dtype, "input", len(indices), is_flat=is_flat)
    text = element(writer, array, indices)
    if picks and not array.is_flat:
        writer.gathers.append(Gather(picks, array, axis))
    elif len(indices) == 2 and not array.is_flat and writer.maybe(0.05):
        array.is_viewed = True
        return f"{array.name}[{indices[0].unsigned}][{indices[1].unsigned}]"
    return text


def outputs(writer, free_axes):
    """List the outputs of numbers that have so many axes besides those of the ids."""
    found = (x for x in writer.arrays if x.role == "output" and not x.dtype.names)
    return [x for x in found if x.owners.count(None) == free_axes]


def output(writer, dtype, free_axes, reuse=0.0):
    """Return an output: with the probability `reuse`, one that the kernel has written before."""
    known = [x for x in outputs(writer, free_axes) if x.dtype == dtype]
    if known and writer.maybe(reuse):
        return writer.pick(*known)
    owners = [*(x.text for x in writer.scope.ids), *[None] * free_axes]
    if writer.maybe(0.25):
        writer.chance.shuffle(owners)
    is_flat = len(owners) > 1 and writer.maybe(0.12)
    array = writer.array("out", dtype, "output", len(owners), owners=(*owners,), is_flat=is_flat)
    if writer.oddly(0.3):
        array.alias = writer.name("same")
    return array


def own_element(writer, array, *free):
    """Return the text of one of this work item's elements of an output."""
    ids, free = {x.text: x for x in writer.scope.ids}, iter(free)
    return element(writer, array, [ids[x] if x else next(free) for x in array.owners])


def own_value(writer, array, *free):
    return Value.named(own_element(writer, array, *free), array.dtype, array.name)


def store(writer, value):
    """Store a value in an output, which in a loop usually has an element for each trip."""
    free = writer.scope.loops[-writer.pick(1, 1, 2) :] if writer.maybe(0.93) else ()
    items = math.prod(x.extent for x in writer.scope.ids)
    if items * math.prod(x.extent for x in free) > MAX_ELEMENTS:
        free = free[-1:]
    dtype = value.dtype
    if kind(dtype) == kind(writer.main_dtype) and writer.maybe(0.4):
        dtype = writer.main_dtype  # so the store may narrow it
    array = output(writer, dtype, len(free), reuse=0.3 * (len(free) == 1))
    is_update = dtype == value.dtype == ordered(dtype) and writer.maybe(0.12)
    writer.line(f"{own_element(writer, array, *free)} {'+=' if is_update else '='} {value}")
    writer.depends(array.name, derive("", dtype, value))


def store_unused(writer, outer):
    """Store each result that nothing has read, and that the scope `outer` cannot see."""
    for value in [x for x in writer.unused if x not in outer.values]:
        writer.unused.remove(value)
        store(writer, value)
