"""The variables of one call of a function, on each of the paths through it.

Besides its own variables, a function may change those of the loop that consumes its `yield`s, and
those that an inner function declares `nonlocal`. A saved state has them under `Foreign` keys.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from pumice.debug.operations.operators import join
from pumice.debug.type_inference.machine import TypeInference
from pumice.debug.values.kinds import Foreign, Refusal, rebuild_tuple
from pumice.debug.values.lists import List, holds_list
from pumice.language.python.classes import items_of

State = dict[Any, Any]
"""The variables on one path. One that holds a `Refusal` raises it if it is read."""


@dataclass(eq=False)
class Scope:
    m: TypeInference
    local: set[str]
    state: State
    outer: Scope | None
    borrowed: Sequence[Foreign] = ()
    """In a generator, the variables that the loop over it may change at each `yield`."""

    def owner_of(self, name: str) -> Scope | None:
        """Return the scope in which a name is local: this one, or one around it."""
        scope = self
        while scope and name not in scope.local:
            scope = scope.outer
        return scope

    def is_cell(self, name: str) -> bool:
        """Return whether some function declares a name `nonlocal`."""
        return (self.owner_of(name), name) in self.m.cells

    def _foreign(self) -> list[Foreign]:
        return [x for x in (*self.borrowed, *self.m.cells) if x.scope is not self]

    def save(self) -> State:
        others = {x: x.scope.state[x.name] for x in self._foreign() if x.name in x.scope.state}
        return self.state | others

    def restore(self, state: State) -> None:
        self.state = own = dict(state)
        for key in self._foreign():
            if key in own:
                key.scope.state[key.name] = own.pop(key)
            elif isinstance(key.scope, List):
                key.scope.state.clear()

    def changed(self, states: Sequence[State]) -> list[Any]:
        """Return the keys in which states differ although this function's syntax may not say so."""
        keys = (*(x.name for x in self.m.cells if x.scope is self), *self._foreign())
        return [key for key in keys if len({id(state.get(key)) for state in states}) > 1]

    def merge(
        self, states: Sequence[State], names: Iterable[Any], jumps: Sequence[State] = ()
    ) -> State:
        """Merge paths that come together. Of their own variables, only `names` differ and matter.

        Foreign variables also meet what they hold on the paths that have jumped.
        """
        changed = self.changed([*states, *jumps])
        states = [*states, *({key: x[key] for key in self._foreign() if key in x} for x in jumps)]
        merged = dict(ChainMap(*states))
        for name in (*names, *changed):
            holders = [state for state in states if name in state]
            values = _as_on_paths([state[name] for state in holders], holders)
            if refused := [x for x in values if isinstance(x, Refusal)]:
                merged[name] = refused[0]
            elif values:
                try:
                    merged[name] = reduce(partial(join, self.m), values)
                except Refusal as refusal:
                    merged[name] = refusal
        return merged


def _as_on_paths(values: Sequence[Any], states: Sequence[State]) -> Sequence[Any]:
    """Where paths bring different lists, replace each with a copy of what it holds on its path."""
    if len(values) < 2 or not all(map(holds_list, values)):
        return values
    if all(isinstance(x, List) for x in values):
        keys = [Foreign(x, "items") for x in values]
        if len(set(keys)) == 1 and all(keys[0] in state for state in states):
            return values
        rows = [
            state[x] if x in state else x.scope.at_first()
            for x, state in zip(keys, states, strict=True)
        ]
        return [x if isinstance(x, Refusal) else List(x) for x in _as_on_paths(rows, states)]
    if len({isinstance(x, tuple) and len(items_of(x)) for x in values}) > 1:
        return values
    columns = [_as_on_paths(column, states) for column in zip(*map(items_of, values), strict=True)]
    return [rebuild_tuple(x, row) for x, *row in zip(values, *columns, strict=True)]
