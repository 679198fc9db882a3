"""Places that a chain such as `bodies[i].position[k]` names, to be read or assigned."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import NamedTuple

from pumice.frontend.syntax.kernel_calls import refuse_if_kernel
from pumice.frontend.values import objects, parts
from pumice.frontend.values.compound import stores
from pumice.frontend.values.compound.aggregates import COMPONENTS, Aggregate, Record
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.trace import Trace
from pumice.language import records
from pumice.language.names import Constant

ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "dtype")


class InVariable(NamedTuple):
    """A place in a variable: its value, and how to put a changed copy back where it came from."""

    value: Traced
    put: Callable[[Traced], None]

    def get(self) -> Traced:
        return self.value


class InMemory(NamedTuple):
    """A place in an array, which `key` has selected."""

    view: ArrayValue
    key: Traced
    is_element: bool
    """Whether the chain has reached an element, whose parts are values and no longer views."""

    def get(self) -> Traced:
        return self.view.read() if self.is_element else self.view.checked()

    def put(self, value: Traced) -> None:
        objects.check_plain(self.view.trace, value)
        self.view.write(value) if self.is_element else stores.assign(self.view, self.key, value)


class InState(NamedTuple):
    """An item of a state whose class has a `__setitem__`, which writes to one of its arrays."""

    t: Trace
    state: Traced
    key: Traced

    @property
    def value(self) -> Traced:
        return objects.overloaded(self.t, operator.getitem, self.state, self.key)

    def get(self) -> Traced:
        return self.value

    def put(self, value: Traced) -> None:
        objects.set_item(self.t, self.state, self.key, value)


Reference = InVariable | InMemory | InState


def temporary(t: Trace, value: Traced) -> InVariable:
    """Return a place that holds a value, and that cannot be assigned."""

    def put(_: Traced) -> None:
        message = (
            "a kernel can assign only to names, and to elements and fields of arrays and of names"
        )
        raise t.error("unsupported-syntax", message, "write the value to an array")

    return InVariable(value, put)


def uncopied(reference: Reference) -> Traced:
    """Read a place, but leave an array in a record, such as `bodies[i].position`, in memory."""
    if isinstance(reference, InMemory) and reference.is_element and reference.view.ndim:
        return reference.view
    return reference.get()


def _once(t: Trace, owner: Reference) -> Reference:
    """Read a state's item before a chain goes on, so that its `__getitem__` runs only once."""
    return temporary(t, owner.get()) if isinstance(owner, InState) else owner


def _view(t: Trace, owner: Reference) -> tuple[ArrayValue | None, bool]:
    if isinstance(owner, InMemory):
        return owner.view, owner.is_element
    return as_array(t, owner.value) if isinstance(
        owner.value, ArrayValue | Constant
    ) else None, False


def at_key(t: Trace, owner: Reference, key: Traced) -> Reference:
    owner = _once(t, owner)
    if isinstance(owner, InVariable):
        refuse_if_kernel(t, owner.value)
        if objects.sets_items(t, owner.value):
            return InState(t, owner.value, key)
        own = objects.overloaded(t, operator.getitem, owner.value, key)
        if own is not NotImplemented:
            return temporary(t, own)
    objects.check_plain(t, key)
    view, is_element = _view(t, owner)
    if view is not None and (view.ndim or not is_element or isinstance(key, str)):
        inner = view.select(key)
        return InMemory(inner, key, is_element or inner.is_item)
    return _part(t, owner, owner.get(), key)


def at_name(
    t: Trace, owner: Reference, name: str, attribute: Callable[[Traced, str], Traced]
) -> Reference:
    owner = _once(t, owner)
    view, is_element = _view(t, owner)
    if (
        view is not None
        and name in records.fields(view.dtype)
        and (is_element or name not in ARRAY_ATTRIBUTES)
    ):
        return at_key(t, owner, name)
    if view is not None and is_element and view.ndim == 1 and name in tuple(COMPONENTS):
        return at_key(t, owner, COMPONENTS.index(name))
    if view is not None and not is_element and name in ("T", "mT"):
        return temporary(t, getattr(owner.get() if isinstance(owner, InMemory) else view, name))
    value = owner.get()
    if isinstance(value, Aggregate) and value.index_of(name) is not None:
        return _part(t, owner, value, name)
    return temporary(t, attribute(value, name))


def _part(t: Trace, owner: Reference, value: Traced, key: Traced) -> InVariable:
    def put(new: Traced) -> None:
        if isinstance(value, tuple) and not isinstance(owner, _InRecord):
            raise t.error(
                "type", "a tuple cannot be changed", "use `pm.vec(...)` or `pm.local(...)`"
            )
        objects.check_plain(t, new)
        owner.put(parts.with_item(t, value, key, new))

    is_in_record = isinstance(value, Record) or isinstance(owner, _InRecord)
    return (_InRecord if is_in_record else InVariable)(parts.item(t, value, key), put)


class _InRecord(InVariable):
    """A place inside a record. A tuple there stands for an array, and so it can be changed."""
