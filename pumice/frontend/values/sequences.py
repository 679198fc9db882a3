"""Turns what a kernel can loop over, such as a range, a tuple or an array, into counted items."""

from collections.abc import Iterator, Sequence
from enum import EnumType
from typing import Any

from xdsl.dialects.builtin import i64

from pumice.dialects import kernel
from pumice.frontend.values import objects
from pumice.frontend.values.compound import axes
from pumice.frontend.values.compound.aggregates import Vector
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.compound.iterators import (
    Counted,
    GeneratorCall,
    HeldIterator,
    OneShot,
    Range,
)
from pumice.frontend.values.compound.launch_axes import read_axes
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.sharing import as_part
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.parts import item
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import adopt, constant_index
from pumice.frontend.values.scalars.value import Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language.names import Axes, Constant
from pumice.language.python.classes import items_of
from pumice.language.signature import INT

MAX_UNROLLED = 1024
MAX_COPIES = 16_384
"""The most copies that nested unrolled loops may make of one body."""


def as_tuple(t: Trace, x: Traced) -> Any:
    """Return the items of an enum, a frozenset, or `pm.thread_idx` and its kin, or else `x`."""
    if isinstance(x, EnumType):
        return tuple(t.captures.attribute(x, member.name) for member in list[Any](x))
    if isinstance(x, frozenset):
        return objects.admit(t, tuple(x), "this set")
    return read_axes(t, x) if isinstance(x, Axes) else x


class _Trips(Sequence[Any]):
    """The items of an unrolled loop. Each is read at its trip, which sees changes to a list."""

    def __init__(self, t: Trace, items: Counted, count: int) -> None:
        self._t, self._items, self._count = t, items, count
        self._lengths = list(_lengths_of_lists(items))

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, position: Any) -> Any:
        if list(_lengths_of_lists(self._items)) != self._lengths:
            message = "this loop changes the length of the list that it goes through"
            raise self._t.error("not-constant", message, "loop over a copy, as in `items[:]`")
        return self._items.item(range(self._count)[position])


def _lengths_of_lists(items: Counted) -> Iterator[int]:
    for source in items.sources:
        if isinstance(source, Counted):
            yield from _lengths_of_lists(source)
        elif isinstance(source, List):
            yield len(source.items)


def unrolled(t: Trace, x: Traced, must: bool = False) -> Sequence[Any] | None:
    """Return the items of a loop over `x` if that unrolls, as it `must` if they are unpacked."""
    if isinstance(x := as_tuple(t, x), List | Counted):
        items = counted(t, x)
        if items.unrolls and isinstance(items.stop, int):
            return _Trips(t, items, items.stop)
    return unpack(t, x) if must or isinstance(x, tuple | Vector) else None


def for_loop(t: Trace, x: Traced) -> Counted:
    """Return what `counted` does, but with the item as its own counter if that cannot overflow."""
    if isinstance(x, range | Range) and isinstance(x.step, int) and x.step > 0:
        if x.step == 1 or (isinstance(x.stop, int) and x.stop + x.step < 2**63):
            return Counted(x.stop, lambda counter: counter, (), x.start, x.step)
    return counted(t, x)


def counted(t: Trace, x: Traced) -> Counted:
    """Return `x` as a sequence whose counter goes 0, 1, 2 and so on."""
    match x := as_tuple(t, x):
        case Counted():
            return x
        case List():
            return Counted(len(x.items), lambda k: item(t, x.items, k), (x,), unrolls=True)
        case range() | Range():
            if isinstance(x, range):
                count: Any = min(-((x.start - x.stop) // x.step), 2**63 - 1)
                start, step = x.start, x.step
            else:
                bounds = [adopt(t, bound, INT) for bound in (x.start, x.stop, x.step)]
                count = Value(t, t.insert(kernel.TripCountOp, bounds, [i64]).result, INT)
                start, step = Value(t, bounds[0], INT), Value(t, bounds[2], INT)
            return Counted(
                count, lambda k: operate(t, "add", start, operate(t, "multiply", k, step)), (x,)
            )
        case tuple() | Vector():
            return Counted(len(x), lambda k: item(t, x, k), (x,))
        case ArrayValue() | Constant() if (array := as_array(t, x)).ndim:
            return Counted(array.extent(0), array.__getitem__, (array,), asked=array.asked_length())
        case GeneratorCall():
            help = "make a `tuple` of it if its length is fixed"
            raise t.error("type", "this needs a length, and a generator has none", help)
        case Tile():
            help = "use `tile.sum`, `tile.min`, `tile.max`, `tile.reduce` or `tile.map`"
            raise t.error("type", "a kernel cannot loop over a tile", help)
        case _:
            help = "loop over a `range`, a tuple, a list or an array"
            raise t.error("type", f"a kernel cannot loop over {describe(x)}", help)


def storable(t: Trace, x: Traced) -> Any:
    """Return `x`, unless it holds an iterator.

    Python uses one up, but here a second loop would not.
    """
    if isinstance(x, OneShot):
        message = "a kernel cannot keep an iterator in a variable"
        raise t.error("unsupported-syntax", message, "write it in the `for` that uses it")
    for part in items_of(x) if isinstance(x, tuple) else ():
        storable(t, part)
    return x


def unpack(t: Trace, x: Traced, wanted: int | None = None) -> tuple[Any, ...]:
    """Return the items of a sequence whose length is known while compiling.

    If a number of items is `wanted`, the length may be known only at run time, which checks it.
    """
    x = as_tuple(t, x.iterator if isinstance(x, HeldIterator) else x)
    if isinstance(x, List):
        return x.items
    if isinstance(x, tuple):
        return objects.iterated(t, x)
    if isinstance(x, Vector):
        return tuple(as_part(x, n, part) for n, part in enumerate(x.parts))
    if is_numeric(x):
        is_id = isinstance(x, Value) and isinstance(x.ssa.owner, kernel.GlobalIdOp)
        help = "`pm.global_ids()` gives an id for each axis" if is_id else None
        raise t.error("type", f"{describe(x)} is one number, and cannot be unpacked", help)
    items = counted(t, x)
    return tuple(map(items.item, range(fixed_length(t, x, items, wanted))))


def arrays_under(items: Counted) -> list[ArrayValue]:
    """Return the arrays that a sequence reads, as `zip(a, enumerate(b))` reads two."""
    inner = (arrays_under(x) if isinstance(x, Counted) else [x] for x in items.sources)
    return [x for found in inner for x in found if isinstance(x, ArrayValue)]


def fixed_length(t: Trace, x: Traced, items: Counted, wanted: int | None = None) -> int:
    """Return how many `items` a sequence has, and check that at run time if slices decide it."""
    length = x.fixed_length() if isinstance(x, ArrayValue) else items.stop
    if isinstance(length, Value) and items.asked is not None:
        message = f"this needs {items.asked} items, but the array ends after {{}}"
        axes.check(t, operate(t, "equal", length, items.asked), message, length)
        length = items.asked
    if isinstance(length, Value) and wanted is not None:
        message = f"{{}} values cannot be unpacked into {wanted} names"
        axes.check(t, operate(t, "equal", length, wanted), message, length)
        length = wanted
    if isinstance(length, Value) and arrays_under(items):
        message = "the length of this array is not known when the kernel is compiled"
        raise t.error("not-constant", message, "slice it, as in `a[i, :3]` or `a[k : k + 3]`")
    count = constant_index(t, length, "the length of this sequence")
    if count > MAX_UNROLLED:
        raise t.error(
            "too-large", f"this would unpack {count} items, and the limit is {MAX_UNROLLED}"
        )
    return count
