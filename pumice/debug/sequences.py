"""What a kernel can loop over or unpack.

These functions move values about without looking at them, so unknowns pass through them as such.
"""

from collections.abc import Generator
from functools import reduce
from typing import Any

import numpy as np

from pumice.debug import access, views
from pumice.debug.machine import Machine
from pumice.debug.memory import Array
from pumice.debug.numbers import as_index
from pumice.debug.operators import conceal, join
from pumice.debug.tiles import Tile
from pumice.debug.values import Counted, Refusal, Unknown, Vector, is_constant, reveal
from pumice.language.python.classes import items_of


def counted(m: Machine, x: Any) -> Counted:
    match m.admit(x.sample if isinstance(x, Unknown) else x):
        case Counted() as sequence:
            return sequence
        case tuple() as given:
            items = items_of(given)
            return Counted(len(items), lambda k: _item_of(m, items, k), unrolls=True)
        case Vector(items):
            return counted(m, conceal(m, items) if isinstance(x, Unknown) else items)
        case range(start=start, stop=stop, step=step):
            count = max(0, -((start - stop) // step))  # `len` cannot count past 2**63
            return Counted(
                _as_known_as(m, count, x),
                lambda k: _as_known_as(m, start + step * reveal(k), (x, k)),
            )
        case Array(shape=(count, *_)) as array:
            return Counted(
                Unknown(count) if array.unknown_axes and m.is_rehearsal else count,
                lambda k: _loaded(m, access.read(m, array, [reveal(k)])),
            )
        case Generator() as generator:
            return counted(m, tuple(generator))
        case _:
            message = f"a kernel cannot loop over a `{type(reveal(x)).__name__}`"
            raise Refusal("type", message, "loop over a `range`, a tuple or an array")


def _as_known_as(m: Machine, result: Any, sources: Any) -> Any:
    return result if is_constant(sources) else conceal(m, result)


def _loaded(m: Machine, value: Any) -> Any:
    return conceal(m, value) if m.is_rehearsal else value


def _item_of(m: Machine, items: tuple[Any, ...], position: Any) -> Any:
    if isinstance(position, Unknown):
        return conceal(m, reduce(lambda a, b: join(m, a, b), items))
    return m.admit(items[position])


def unpack(m: Machine, x: Any = (), /) -> tuple[Any, ...]:
    sequence = counted(m, x)
    count = sequence.count
    if isinstance(x, Array) and (count := views.asked_length(x)) != len(x):
        m.fault("index", f"this needs {count} items, but the array ends after {len(x)}")
    if isinstance(count, Unknown):
        message = "the length of this sequence must be known when it is compiled"
        raise Refusal("not-constant", message)
    return tuple(map(sequence.item, range(count)))


def length(m: Machine, x: Any, /) -> Any:
    if isinstance(plain := reveal(x), str | Vector):
        return len(plain)
    if isinstance(plain, Tile):
        return plain.shape[0]
    return counted(m, x).count


def make_range(m: Machine, *bounds: Any) -> Any:
    numbers = [int(as_index(x, "an argument of `range`")) for x in reveal(bounds)]
    if numbers[2:] == [0]:
        m.fault("range-step", "the step of a range must not be zero")
        numbers = [0]
    return _as_known_as(m, range(*numbers), bounds)


def enumerate_(m: Machine, iterable: Any, start: Any = 0) -> Counted:
    inner, first = counted(m, iterable), as_index(reveal(start), "the start of `enumerate`")

    def item(k: Any) -> tuple[Any, Any]:
        number = m.numbers.operate(np.add, first, reveal(k))
        return _as_known_as(m, number, (start, k)), inner.item(k)

    return Counted(inner.count, item, inner.unrolls)


def zip_(m: Machine, *iterables: Any, strict: Any = False) -> Counted:
    inner = [counted(m, x) for x in iterables]
    counts = tuple(part.count for part in inner)
    if strict and len(set(reveal(counts))) > 1:
        m.fault("zip", "the arguments of `zip` differ in length")
    return Counted(
        _as_known_as(m, min(reveal(counts), default=0), counts),
        lambda k: tuple(part.item(k) for part in inner),
        any(part.unrolls for part in inner),
    )


def reversed_(m: Machine, sequence: Any, /) -> Counted:
    inner = counted(m, sequence)

    def item(k: Any) -> Any:
        return inner.item(_as_known_as(m, reveal(inner.count) - 1 - reveal(k), (inner.count, k)))

    return Counted(inner.count, item, inner.unrolls)
