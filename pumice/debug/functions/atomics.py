"""The functions of `pm.atomic`."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import access, views
from pumice.debug.values.kinds import Vector, store_into
from pumice.debug.values.memory import Array, value_of
from pumice.language import names, records

Op = Callable[[Any, Any], Any]


def _atomically(
    m: Machine,
    array: Any,
    index: Any,
    values: Sequence[Any],
    update: Callable[..., Any],
    order: str,
    scope: str,
    reads: bool = True,
) -> Any:
    """Update each number at an index, one after another, and return what was there.

    `update` takes an old number and its part of each of the `values`. It gives the new number, or
    `None` to leave that one unwritten.
    """
    place = views.select(m, array, index)
    views.check(m, array, place, is_accessed=True)
    values = [*map(m.admit, values)]
    values = [access.load_row(m, x, [place]) if isinstance(x, Array) else x for x in values]
    shape = next((x.shape for x in values if isinstance(x, Vector)), place.shape)
    for count, length in zip(shape, place.shape, strict=True):
        if count != length:
            m.fault("shape", f"{count} items do not fill an axis of length {length}")
    held = np.zeros((1 + len(values), *shape), place.dtype)  # the old value, and then the others
    for n, value in enumerate(values, 1):
        store_into(held[n, ...], access.conform(m, value, np.dtype((place.dtype, shape))))
    for number, (old, *operands) in _numbers(m, place, [held[n, ...] for n in range(len(held))]):
        if reads:
            m.begin_access(number, writes=False, is_atomic=True)
        if m.is_inferring:
            m.begin_access(number, writes=bool(values), is_atomic=True)
            number = replace(number, memory=None)
        old[()] = data = number.numpy()
        new = update(old[()], *(x[()] for x in operands))
        if new is not None and m.begin_access(number, writes=True, is_atomic=True):
            data[()] = new
        changed = data.tobytes() != old.tobytes()
        m.after_atomic(number, reads, new is not None, changed, order, scope)
    return value_of(held[0, ...])


def _numbers(m: Machine, place: Array, others: list[Any]) -> Iterator[tuple[Array, list[Any]]]:
    """Yield a view of each real number in a place, and the same view of some NumPy arrays."""
    if place.shape:
        for k in range(len(others[0])):
            yield from _numbers(m, views.select(m, place, k), [x[k, ...] for x in others])
    elif fields := records.fields(place.dtype):
        for name in fields:
            parts = [x[name] if place.dtype.names else getattr(x, name) for x in others]
            yield from _numbers(m, place.field(name), parts)
    else:
        yield place if m.is_inferring else place.pieces()[0], others


def _update(combine: Op) -> Handler:
    def handler(
        m: Machine,
        array: Any,
        index: Any,
        value: Any,
        *,
        order: str = "relaxed",
        scope: str = "device",
    ) -> Any:
        return _atomically(m, array, index, [value], combine, order, scope)

    return handler


def _compare_exchange(
    m: Machine,
    array: Any,
    index: Any,
    expected: Any,
    new: Any,
    *,
    order: str = "relaxed",
    scope: str = "device",
) -> Any:
    def update(old: Any, wanted: Any, replacement: Any) -> Any:
        return replacement if old.tobytes() == wanted.tobytes() else None

    return _atomically(m, array, index, [expected, new], update, order, scope)


def _load(
    m: Machine, array: Any, index: Any, *, order: str = "relaxed", scope: str = "device"
) -> Any:
    return _atomically(m, array, index, [], lambda old: None, order, scope)


def _store(
    m: Machine, array: Any, index: Any, value: Any, *, order: str = "relaxed", scope: str = "device"
) -> None:
    _atomically(m, array, index, [value], lambda old, new: new, order, scope, reads=False)


_UPDATES: dict[str, Op] = {
    "add": np.add,
    "sub": np.subtract,
    "min": min,  # Python's keeps `old` unless the value beats it
    "max": max,
    "and_": np.bitwise_and,
    "or_": np.bitwise_or,
    "xor": np.bitwise_xor,
    "exchange": lambda old, value: value,
}


ATOMICS: dict[Hashable, Handler] = {
    **{getattr(names.atomic, name): _update(combine) for name, combine in _UPDATES.items()},
    names.atomic.compare_exchange: _compare_exchange,
    names.atomic.load: _load,
    names.atomic.store: _store,
}
