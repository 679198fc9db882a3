"""Indexing and the operators of lists. Unknowns pass through these functions as such."""

import operator
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial, reduce
from types import MethodType
from typing import Any

from pumice.debug.machine import Machine
from pumice.debug.operations import vectors
from pumice.debug.operations.operators import join, to_unknown
from pumice.debug.values.kinds import Unknown, map_parts
from pumice.debug.values.lists import List, new_list
from pumice.debug.values.memory import Array


class Chosen(List):
    """In type inference, one of several lists, which a run-time index has chosen."""

    def __init__(self, m: Machine, options: Sequence[List]) -> None:
        super().__init__(())
        self._m, self._options = m, options

    @property
    def items(self) -> tuple[Any, ...]:
        columns = zip(*(x.items for x in self._options), strict=True)
        return tuple(any_of(self._m, column) for column in columns)

    def at_first(self) -> tuple[Any, ...]:
        return self.items

    def replace(self, items: Iterable[Any]) -> None:
        self.update(dict(enumerate(items)))

    def update(self, changes: dict[int, Any]) -> None:
        for option in self._options:
            option.update({k: _either(self._m, x, option.items[k]) for k, x in changes.items()})


def _either(m: Machine, *values: Any) -> Any:
    return to_unknown(m, reduce(partial(join, m), values))


def any_of(m: Machine, items: Sequence[Any]) -> Any:
    """Return what is known of the item at a run-time index."""
    return Chosen(m, items) if all(isinstance(x, List) for x in items) else _either(m, *items)


def step(m: Machine, owner: List, key: Any) -> Any:
    """Return an item, a slice or a method."""
    if isinstance(key, str):
        return MethodType(getattr(list, key.removeprefix(".")), owner)
    if isinstance(key, slice):
        return new_list(m, owner.items[key])
    if isinstance(key, Unknown):
        return any_of(m, owner.items)
    position = vectors.position(m, key, len(owner), "list")
    return map_parts(_detached, owner.items[0]) if position is None else owner.items[position]


def _detached(x: Any) -> Any:
    """Return what stands for an item after a fault. Nothing can be changed through it."""
    if isinstance(x, List):
        return List(map_parts(_detached, x.items))
    return replace(x, memory=None) if isinstance(x, Array) else x


def set_item(m: Machine, owner: List, key: Any, value: Any) -> None:
    """Write `owner[key] = value`. For a slice, the value is a tuple of the new items."""
    if isinstance(key, slice):
        items = list(owner.items)
        items[key] = value
        owner.replace(items)
    elif isinstance(key, Unknown):
        owner.update({k: _either(m, value, x) for k, x in enumerate(owner.items)})
    elif (position := vectors.position(m, key, len(owner), "list")) is not None:
        owner.update({position: value})


def operate(m: Machine, op: str, left: Any, right: Any, in_place: bool = False) -> List:
    """Apply `+` or `*` with a list on either side. For `+=`, the right side may be a tuple."""
    if not isinstance(left, List):
        left, right, in_place = right, left, False
    if op == "Add":
        items = left.items + (right.items if isinstance(right, List) else right)
    else:
        items = left.items * operator.index(right)
    if not in_place:
        return new_list(m, items)
    left.replace(items)
    return left
