"""The builder's variables, which carry values round loops and out of branches."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NoReturn

from xdsl.ir import SSAValue

from pumice.frontend.values import parts
from pumice.frontend.values.compound import copies
from pumice.frontend.values.compound.aggregates import Proxy, lift
from pumice.frontend.values.control.scope import Scope, is_bound
from pumice.frontend.values.layouts import Layout, flatten, join, layout_of, rebuild, scalars_of
from pumice.frontend.values.scalars.conversions import type_of
from pumice.frontend.values.scalars.value import Operators, Value, describe, is_numeric
from pumice.frontend.values.trace import Trace


class Slot:
    """A variable's key in the scope. The variable cannot be that: its `==` writes a comparison."""

    def __init__(self, t: Trace, scope: Scope, initial: object, hint: str | None) -> None:
        self._t, self._scope, self.hint = t, scope, hint
        self._layout: Layout = layout_of(t, copies.copy(initial))
        self._bind(initial)

    def _bind(self, value: object) -> None:
        t = self._t
        copies.note_stored(t, value)
        self._scope[self] = rebuild(t, self._layout, iter(flatten(t, value, self._layout)))

    def get(self) -> Any:
        if not is_bound(binding := self._scope[self]):
            message = "this variable was made inside a branch or a loop that has ended"
            raise self._t.error("unbound", message, "make it before the `with`")
        return binding

    def set(self, value: object) -> None:
        t, held = self._t, self.get()
        given = layout_of(t, value := lift(t, value))
        if is_numeric(held):
            type_of(t, value)
        own, met = scalars_of(self._layout), scalars_of(join(t, self._layout, given))
        if [x.dtype for x in own] != [x.dtype for x in met]:
            lost = scalars_of(given)[0] if len(own) == len(met) else describe(value)
            message = f"this variable holds {own[0]}, which would lose something of {lost}"
            raise t.error("type", message, "give `b.variable` a `dtype`, or cast the value")
        self._bind(value)


def live_slots(scope: Scope) -> list[Slot]:
    """Return the variables that a loop which starts here must carry."""
    return [key for key, x in scope.bindings.items() if isinstance(key, Slot) and is_bound(x)]


class _Settable(Operators):
    """The base of the builder's variables. In an expression, one is what it holds at that place."""

    _slot: Slot

    def get(self) -> Any:
        """Return what the variable holds now, which a later `set` does not change."""
        return self._slot.get()

    def set(self, value: object) -> None:
        self._slot.set(value)

    def apply_in_place(self, name: str, other: object) -> NoReturn:
        message = "an augmented assignment would rebind the Python name, and leave the variable"
        raise self.trace.error("unsupported-syntax", message, "write `v.set(v + x)`")


class Variable(_Settable, Value):
    """A number that `set` changes."""

    def __init__(self, trace: Trace, slot: Slot) -> None:
        self.trace, self._slot, self.type = trace, slot, slot.get().type

    @property
    def ssa(self) -> SSAValue:
        return self.get().ssa


class AggregateVariable(_Settable, Proxy):
    """A complex number, vector, matrix or record that `set`, `v[k] = x` and `v.f = x` change."""

    DESCRIPTION = "a variable of several numbers"

    def __init__(self, trace: Trace, slot: Slot) -> None:
        vars(self).update(trace=trace, _slot=slot)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.get(), name)

    def __getitem__(self, key: object) -> Any:
        return self.get()[key]

    def __setitem__(self, key: object, value: object) -> None:
        self.set(parts.with_item(self.trace, self.get(), key, lift(self.trace, value)))

    def __setattr__(self, name: str, value: object) -> None:
        self[name] = value

    def __iter__(self) -> Iterator[Any]:
        return iter(self.get())

    def __len__(self) -> int:
        return len(self.get())
