"""What a kernel can loop over or unpack.

These functions move values about without looking at them, so unknowns pass through them as such.
"""

from collections.abc import Generator, Iterable
from dataclasses import replace
from enum import EnumType
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.operations import access, lists, views
from pumice.debug.operations.operators import to_unknown
from pumice.debug.operations.tiles import Tile
from pumice.debug.values.kinds import LazySequence, Refusal, Unknown, Vector, is_constant, to_sample
from pumice.debug.values.lists import List, new_list
from pumice.debug.values.memory import Array
from pumice.debug.values.numbers import as_index
from pumice.language import names
from pumice.language.python.classes import items_of
from pumice.language.states import DictTuple


def as_sequence(m: Machine, x: Any) -> LazySequence:
    """View anything that a kernel can loop over as a count and a function from position to item."""
    match m.admit(x.sample if isinstance(x, Unknown) else x):
        case LazySequence() as sequence:
            return sequence
        case List() as held:
            return LazySequence(len(held), lambda k: _item_of(m, held.items, k), unrolls=True)
        case EnumType() | frozenset() | set() as members:
            return as_sequence(m, tuple(members))
        case names.Axes() as axes:
            values = tuple(access.read(m, axes, [f".{axis}"]) for axis in "xyz")
            return as_sequence(m, values if axes.name == "block_dim" else _loaded(m, values))
        case DictTuple() as entries:
            return as_sequence(m, entries.keys())
        case tuple() as given:
            items = items_of(given)
            return LazySequence(len(items), lambda k: _item_of(m, items, k), unrolls=True)
        case Vector(items):
            return as_sequence(m, to_unknown(m, items) if isinstance(x, Unknown) else items)
        case range(start=start, stop=stop, step=step):
            count = max(0, -((start - stop) // step))  # `len` cannot count past 2**63
            return LazySequence(
                _unknown_if_any(m, count, x),
                lambda k: _unknown_if_any(m, start + step * to_sample(k), (x, k)),
            )
        case Array(shape=(count, *_)) as array:
            return LazySequence(
                Unknown(count) if array.unknown_axes and m.is_inferring else count,
                lambda k: _loaded(m, access.read(m, array, [to_sample(k)])),
                asked=views.fixed_length(array),
            )
        case Generator() as generator:
            return as_sequence(m, tuple(generator))
        case _:
            message = f"a kernel cannot loop over a `{type(to_sample(x)).__name__}`"
            raise Refusal("type", message, "loop over a `range`, a tuple, a list or an array")


def _unknown_if_any(m: Machine, result: Any, sources: Any) -> Any:
    """Return `result`, as an `Unknown` if any of the values that it came from is one."""
    return result if is_constant(sources) else to_unknown(m, result)


def _loaded(m: Machine, value: Any) -> Any:
    return to_unknown(m, value) if m.is_inferring else value


def _item_of(m: Machine, items: tuple[Any, ...], position: Any) -> Any:
    if isinstance(position, Unknown):
        return lists.any_of(m, items)
    return m.admit(items[position])


def each_item(m: Machine, x: Any) -> Iterable[Any]:
    """Give a sequence's items one at a time, so that `any` reads no more than Python would."""
    if isinstance(x, Generator):
        return x
    sequence = as_sequence(m, x)
    if not is_constant(sequence.count):
        return [to_sample(sequence.item(Unknown(0)))]
    return (to_sample(sequence.item(k)) for k in range(sequence.count))


def fixed(m: Machine, x: Any, /) -> LazySequence:
    """Return a sequence whose length must be known when the kernel is compiled."""
    sequence = as_sequence(m, x)
    count, real = sequence.count, to_sample(sequence.count)
    if isinstance(x, Array) or sequence.asked is not None:
        count = real if sequence.asked is None else sequence.asked
    if isinstance(count, Unknown):
        message = "the length of this sequence must be known when it is compiled"
        raise Refusal("not-constant", message)
    if count != real:
        m.fault("index", f"this needs {count} items, but the array ends after {real}")
    return LazySequence(count, sequence.item, unrolls=True)


def unpack(m: Machine, x: Any = (), /) -> tuple[Any, ...]:
    sequence = fixed(m, x)
    return tuple(map(sequence.item, range(sequence.count)))


def unpack_into(m: Machine, x: Any, count: int, star: int | None) -> tuple[Any, ...]:
    """Return what each of some targets gets. The one at the position `star` gets a list."""
    if star is not None:
        items = unpack(m, x)
        end = star + len(items) - count + 1
        return *items[:star], new_list(m, items[star:end]), *items[end:]
    if not isinstance(to_sample(x), Array | range | LazySequence):
        return unpack(m, x)
    sequence = as_sequence(m, x)
    if sequence.asked not in (None, to_sample(sequence.count)):
        return unpack(m, x)  # which faults for a slice that the array cuts short
    if (length := to_sample(sequence.count)) != count:
        m.fault("index", f"{length} values cannot be unpacked into {count} names")
    return tuple(map(sequence.item, range(count)))


def shown_axes(m: Machine) -> dict[int, Any]:
    """Return stand-ins for `pm.thread_idx` and its kin, by identity, which print as tuples."""

    class Shown(names.Axes):
        def __repr__(self) -> str:
            return repr(unpack(m, self))

    every = names.thread_idx, names.block_idx, names.block_dim, names.grid_dim
    return {id(axes): Shown(axes.name) for axes in every}


def length(m: Machine, x: Any, /) -> Any:
    if isinstance(plain := to_sample(x), str | Vector):
        return len(plain)
    if isinstance(plain, Tile):
        return plain.shape[0]
    return as_sequence(m, x).count


def make_range(m: Machine, *bounds: Any) -> Any:
    numbers = [int(as_index(x, "an argument of `range`")) for x in to_sample(bounds)]
    if numbers[2:] == [0]:
        m.fault("range-step", "the step of a range must not be zero")
        numbers = [0]
    return _unknown_if_any(m, range(*numbers), bounds)


def enumerate_(m: Machine, iterable: Any, start: Any = 0) -> LazySequence:
    inner, first = as_sequence(m, iterable), as_index(to_sample(start), "the start of `enumerate`")

    def item(k: Any) -> tuple[Any, Any]:
        number = m.numbers.operate(np.add, first, to_sample(k))
        return _unknown_if_any(m, number, (start, k)), inner.item(k)

    return replace(inner, item=item)


def zip_(m: Machine, *iterables: Any, strict: Any = False) -> LazySequence:
    inner = [as_sequence(m, x) for x in iterables]
    counts = tuple(part.count for part in inner)
    if strict and len(set(to_sample(counts))) > 1:
        m.fault("zip", "the arguments of `zip` differ in length")
    if m.is_inferring:  # which alone can tell a constant length from one that the run finds
        lengths = (part.count if is_constant(part.count) else part.asked for part in inner)
        least = min((n for n in lengths if n is not None), default=None)
        m.notes.types[m.site, "asked"] = Unknown(least)
    return LazySequence(
        _unknown_if_any(m, min(to_sample(counts), default=0), counts),
        lambda k: tuple(part.item(k) for part in inner),
        any(part.unrolls for part in inner),
        to_sample(m.notes.types.get((m.site, "asked"))),
    )


def reversed_(m: Machine, sequence: Any, /) -> LazySequence:
    inner = as_sequence(m, sequence)

    def item(k: Any) -> Any:
        return inner.item(
            _unknown_if_any(m, to_sample(inner.count) - 1 - to_sample(k), (inner.count, k))
        )

    return replace(inner, item=item)
