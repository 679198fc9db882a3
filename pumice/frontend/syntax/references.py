"""What a chain such as `bodies[i].position[k]` names, to be read, or assigned in place."""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pumice.frontend.values import objects, parts
from pumice.frontend.values.compound.aggregates import COMPONENTS, Aggregate, Record
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.trace import Trace
from pumice.language import records
from pumice.language.names import Constant

ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "dtype")


@dataclass(frozen=True)
class Held:
    """A value, and how to put a changed copy of it where it came from."""

    value: Any
    put: Callable[[Any], None]

    def get(self) -> Any:
        return self.value


@dataclass(frozen=True)
class InMemory:
    view: ArrayValue
    key: Any
    is_element: bool
    """Whether the chain has reached an element, whose parts are values and no longer views."""

    def get(self) -> Any:
        return self.view.read() if self.is_element else self.view.checked()

    def put(self, value: Any) -> None:
        objects.check_plain(self.view.trace, value)
        self.view.write(value) if self.is_element else self.view.store(self.key, value)


Reference = Held | InMemory


def temporary(t: Trace, value: Any) -> Held:
    def put(_: Any) -> None:
        message = (
            "a kernel can assign only to names, and to elements and fields of arrays and of names"
        )
        raise t.error("unsupported-syntax", message, "write the value to an array")

    return Held(value, put)


def uncopied(reference: Reference) -> Any:
    """What it names, but with a record's array, such as `bodies[i].position`, left in memory."""
    if isinstance(reference, InMemory) and reference.is_element and reference.view.ndim:
        return reference.view
    return reference.get()


def _view(t: Trace, owner: Reference) -> tuple[ArrayValue | None, bool]:
    if isinstance(owner, InMemory):
        return owner.view, owner.is_element
    return as_array(t, owner.value) if isinstance(
        owner.value, ArrayValue | Constant
    ) else None, False


def at_key(t: Trace, owner: Reference, key: Any) -> Reference:
    if isinstance(owner, Held):
        own = objects.overloaded(t, operator.getitem, owner.value, key)
        if own is not NotImplemented:
            return temporary(t, own)
    objects.check_plain(t, key)
    view, is_element = _view(t, owner)
    if view is not None and (view.ndim or not is_element or isinstance(key, str)):
        inner = view.select(key)
        return InMemory(inner, key, is_element or not inner.ndim)
    return _part(t, owner, owner.get(), key)


def at_name(
    t: Trace, owner: Reference, name: str, attribute: Callable[[Any, str], Any]
) -> Reference:
    view, is_element = _view(t, owner)
    if (
        view is not None
        and name in records.fields(view.dtype)
        and (is_element or name not in ARRAY_ATTRIBUTES)
    ):
        return at_key(t, owner, name)
    if view is not None and is_element and view.ndim == 1 and name in tuple(COMPONENTS):
        return at_key(t, owner, COMPONENTS.index(name))
    value = owner.get()
    if isinstance(value, Aggregate) and value.index_of(name) is not None:
        return _part(t, owner, value, name)
    return temporary(t, attribute(value, name))


def _part(t: Trace, owner: Reference, value: Any, key: Any) -> Held:
    def put(new: Any) -> None:
        if isinstance(value, tuple) and not isinstance(owner, _InRecord):
            raise t.error(
                "type", "a tuple cannot be changed", "use `pm.vec(...)` or `pm.local(...)`"
            )
        objects.check_plain(t, new)
        owner.put(parts.with_item(t, value, key, new))

    is_in_record = isinstance(value, Record) or isinstance(owner, _InRecord)
    return (_InRecord if is_in_record else Held)(parts.item(t, value, key), put)


class _InRecord(Held):
    """Here a tuple stands for an array, such as one of records, and so it can be changed."""
