"""The functions of `pm.atomic`."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import Any

import numpy as np

from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import access, views
from pumice.language import names

Op = Callable[[Any, Any], Any]


def _atomically(
    m: Machine,
    array: Any,
    index: Any,
    update: Callable[[Any], Any],
    order: str,
    scope: str,
    reads: bool = True,
    may_write: bool = True,
) -> Any:
    """Update an element and return its old value.

    `update` gives the new value, or `None` to leave the element unwritten.
    """
    element = views.select(m, array, index)
    views.check(m, array, element, is_accessed=True)
    if reads:
        m.begin_access(element, writes=False, is_atomic=True)
    if m.is_inferring:
        m.begin_access(element, writes=may_write, is_atomic=True)
        element = replace(element, memory=None)
    data = element.numpy()
    old = data[()]
    new = update(old)
    if new is not None and m.begin_access(element, writes=True, is_atomic=True):
        data[()] = new
    changed = data.tobytes() != old.tobytes()
    m.after_atomic(element, reads, new is not None, changed, order, scope)
    return old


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
        def update(old: Any) -> Any:
            return combine(old, access.conform(m, value, old.dtype))

        return _atomically(m, array, index, update, order, scope)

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
    def update(old: Any) -> Any:
        matches = old.tobytes() == access.conform(m, expected, old.dtype).tobytes()
        return access.conform(m, new, old.dtype) if matches else None

    return _atomically(m, array, index, update, order, scope)


def _load(
    m: Machine, array: Any, index: Any, *, order: str = "relaxed", scope: str = "device"
) -> Any:
    return _atomically(m, array, index, lambda old: None, order, scope, may_write=False)


def _store(
    m: Machine, array: Any, index: Any, value: Any, *, order: str = "relaxed", scope: str = "device"
) -> None:
    def update(old: Any) -> Any:
        return access.conform(m, value, old.dtype)

    _atomically(m, array, index, update, order, scope, reads=False)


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
