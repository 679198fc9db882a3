"""The variables of one function, and what each holds at the place being written.

A function may also change variables of other functions: those of the loop that consumes its
`yield`s, and those that some inner function declares `nonlocal`. Each stays in its own scope.
`save` and `restore` include them under `Foreign` keys, so branches and loops merge them too.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, TypeAlias

from pumice.dialects.writer import constant_of, name_value
from pumice.frontend.values.compound.aggregates import Aggregate, numbers
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import NOTHING
from pumice.frontend.values.scalars.value import Truth, Value, is_numeric
from pumice.language.errors import CompileError


class Hidden(Enum):
    """The keys of the compiler's own variables. `scf` has no jumps, so flags stand for them."""

    SKIPPING = auto()
    """The rest of this trip of the loop, or of this function, is jumped over."""
    BREAKING = auto()
    RETURNING = auto()
    RETURNED = auto()
    """The value that `return` gave."""


FLAGS = (Hidden.SKIPPING, Hidden.BREAKING, Hidden.RETURNING)

GENERATED = "\N{FULLWIDTH LOW LINE}"
"""The suffix of each variable in code that the compiler generates, such as the loop for a `sum`.

No source can hold such a name, since Python's parser would normalise this character.
"""


@dataclass(frozen=True)
class Jumped:
    """The key of what a name held on a path that has jumped, with a flag for whether one has.

    It is kept apart while its type would otherwise promote the name on the paths that go on.
    """

    name: str


@dataclass(frozen=True)
class Foreign:
    """The key, in any scope, of the variable that `scope` has under `key`."""

    scope: Scope
    key: Hashable

    def __str__(self) -> str:
        return str(self.key)


@dataclass(frozen=True, eq=False)
class PartlyBound:
    """The state of a variable that only some paths have bound, with what it holds on those."""

    content: Traced


@dataclass(frozen=True, eq=False)
class Conflict:
    """The state of a variable whose paths could not be merged. Reading it is an error."""

    error: CompileError


State: TypeAlias = Traced | PartlyBound | Conflict
"""What a scope has for a variable. For one that no path has bound, that is `NOTHING`."""


class Raised(Exception):
    """Unwinds the translation from a place that is never passed, since a `raise` comes first.

    The branch around that place goes on as if only its other arm existed.
    """


def content_of(binding: State) -> Any:
    return binding.content if isinstance(binding, PartlyBound) else binding


def is_bound(binding: State) -> bool:
    return binding is not NOTHING and not isinstance(binding, PartlyBound)


def may_hold_closure(x: object) -> bool:
    """Return whether the variables of a function that has returned may yet be read through `x`."""
    return not all(
        part is None or part is NOTHING or is_numeric(part) or isinstance(part, ArrayValue | Tile)
        for part in numbers(x)
    )


def _name(content: object, name: str) -> None:
    """Pass a variable's name on to the generated code."""
    if isinstance(content, Aggregate):
        for position, part in enumerate(content.parts):
            _name(part, f"{name}_{content.name_of(position)}")
    elif isinstance(content, Value | ArrayValue):
        for ssa in content.named_values() if isinstance(content, ArrayValue) else [content.ssa]:
            if not ssa.name_hint and constant_of(ssa) is None:
                name_value(ssa, name)


class Scope:
    def __init__(self, cells: list[Foreign] | None = None) -> None:
        self.bindings: dict[Hashable, Any] = dict.fromkeys(FLAGS, False)
        self.cells = [] if cells is None else cells
        """The variables, of every scope, that a call may change through `nonlocal`."""
        self.borrowed: Sequence[Foreign] = ()
        """In a generator, the variables that the loop over it may change at each `yield`."""
        self.nonlocals: dict[Hashable, Foreign] = {}
        """What each name means that this function declares `nonlocal`."""

    def __getitem__(self, key: Hashable) -> Any:
        if isinstance(key := self.nonlocals.get(key, key), Foreign):
            return key.scope[key.key]
        return self.bindings.get(key, NOTHING)

    def __setitem__(self, key: Hashable, binding: State) -> None:
        if isinstance(key := self.nonlocals.get(key, key), Foreign):
            key.scope[key.key] = binding
            return
        self.bindings[key] = binding
        if name := key if isinstance(key, str) else getattr(key, "hint", None):
            _name(content_of(binding), name)

    def key_of(self, variable: Foreign) -> Hashable:
        """Return the key that a variable of any scope has in what `save` returns."""
        return variable.key if variable.scope is self else variable

    def _foreign(self) -> list[Foreign]:
        return [x for x in (*self.borrowed, *self.cells) if x.scope is not self]

    def save(self) -> dict[Hashable, Any]:
        """Return the state of every variable that this function may change."""
        if not self.borrowed and not self.cells:
            return self.bindings.copy()
        return self.bindings | {key: self[key] for key in self._foreign()}

    def restore(self, saved: Mapping[Hashable, State]) -> None:
        self.bindings = dict(saved)
        for key in self._foreign() if self.borrowed or self.cells else ():
            if key in self.bindings and (binding := self.bindings.pop(key)) is not self[key]:
                key.scope.bindings[key.key] = binding
                if binding is NOTHING:
                    del key.scope.bindings[key.key]

    def set_flags(
        self, skipping: Truth = False, breaking: Truth = False, returning: Truth = False
    ) -> None:
        self.bindings.update(zip(FLAGS, (skipping, breaking, returning), strict=True))

    def take_jumped(self) -> dict[str, Any]:
        """Remove the `Jumped` variables, and return their contents by name."""
        keys = [key for key in self.bindings if isinstance(key, Jumped)]
        return {key.name: content_of(self.bindings.pop(key)) for key in keys}

    def bound(self) -> set[Hashable]:
        """Return the keys of the variables that are bound on every path."""
        return {key for key, binding in self.save().items() if is_bound(binding)}

    def mark_bound(self, keys: Iterable[Hashable]) -> None:
        """Mark variables as bound on every path that gets here, which the merges could not see."""
        for key in keys:
            if isinstance(binding := self[key], PartlyBound):
                self[key] = binding.content

    def mark_partly_bound(self, keys: Iterable[Hashable]) -> None:
        """Mark the user's variables among these as unbound on some path that gets here."""
        self.bindings.update({key: PartlyBound(self[key]) for key in keys if isinstance(key, str)})


class Cells:
    """Remembers what the `nonlocal` variables hold, to tell later whether a call has bound one."""

    def __init__(self, cells: Iterable[Foreign]) -> None:
        self._held = [(x, x.scope[x.key]) for x in cells]

    def changed(self) -> Foreign | None:
        """Return a variable that has changed, if any has."""
        return next((x for x, held in self._held if x.scope[x.key] is not held), None)
