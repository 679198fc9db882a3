"""Saves, restores and merges the variables of the paths through one call of a function.

Besides its own variables, a function may change those of the loop that consumes its `yield`s, and
those that an inner function declares `nonlocal`. A saved state has them under `Foreign` keys.
"""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from pumice.debug.type_inference.expressions import Scope, State, meet
from pumice.debug.type_inference.machine import TypeInference


class Foreign(NamedTuple):
    scope: Scope
    name: str


class Paths:
    def __init__(self, m: TypeInference, scope: Scope, borrowed: Sequence[Foreign] = ()) -> None:
        self.m, self.scope, self.borrowed = m, scope, borrowed

    def _foreign(self) -> list[Any]:
        return [x for x in (*self.borrowed, *self.m.cells) if x.scope is not self.scope]

    def save(self) -> State:
        others = {x: x.scope.state[x.name] for x in self._foreign() if x.name in x.scope.state}
        return self.scope.state | others

    def restore(self, state: State) -> None:
        self.scope.state = own = dict(state)
        for key in self._foreign():
            if key in own:
                key.scope.state[key.name] = own.pop(key)

    def changed(self, states: Sequence[State]) -> list[Any]:
        """Return the keys in which states differ although this function's syntax may not say so."""
        own = (x.name for x in self.m.cells if x.scope is self.scope)
        keys = (*own, *self._foreign())
        return [key for key in keys if len({id(state.get(key)) for state in states}) > 1]

    def merge(
        self, states: Sequence[State], names: Iterable[Any], jumps: Sequence[State] = ()
    ) -> State:
        """Merge paths that come together. Foreign variables also meet those of paths that jump."""
        foreign = [{key: x[key] for key in self._foreign() if key in x} for x in jumps]
        return meet(self.m, [*states, *foreign], [*names, *self.changed([*states, *jumps])])
