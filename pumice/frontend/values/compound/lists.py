"""Lists of a known length, which all their holders share, as in Python.

A list's items are in a cell of its own, which branches and loops merge as they do a variable. So
the items stay in registers, and a change is seen through every name and by every caller.

Where two lists meet under one name, only the run knows which of them the name holds:

    best = candidate if better else best

The name then gets a new, "merged" list, and all three become relatives. A change to one of them
may or may not be a change to another, so the others become `STALE`, and cannot be read again.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from enum import Enum
from typing import Any, Protocol

from pumice.frontend.values.trace import Trace
from pumice.language.python.classes import is_only_its_items, items_of


class Items(tuple[Any, ...]):
    """What a list's cell holds."""


class Unreadable(Enum):
    """What a list's cell holds if no items would be right, with the error's message and help."""

    STALE = (
        "this list may be the same as one that has been changed, which only the run could tell",
        "where a branch, a loop or a run-time index puts one list in place of another, "
        "copy its items, as in `a[:] = b`",
    )
    UNEVEN = (
        "the length of this list depends on the run",
        "make it at its full length, as with `[0.0] * 8`, and count the items that are in use; "
        "or change its length only under constant conditions, and in loops over tuples",
    )


class Cell(Protocol):
    content: Any
    """`Items`, an `Unreadable`, or a `Conflict` of `control.scope`."""


class List:
    """A list in a kernel. `new_cell` makes a cell that branches and loops will merge."""

    DESCRIPTION = "a list"
    instead_of_number = "index it, or make a `pm.vec` of it"

    def __init__(self, t: Trace, new_cell: Callable[[], Cell], items: Iterable[Any]) -> None:
        self.trace, self._new_cell, self.cell = t, new_cell, new_cell()
        self.cell.content = Items(items)
        self.block, self.relatives, self.is_merged = t.block, {self: None}, False

    @property
    def is_known(self) -> bool:
        """Whether this is one particular list, whichever way the run has gone."""
        return self.sources == (self,) and not self.is_merged

    @property
    def sources(self) -> tuple[List, ...]:
        """The lists that a change to this one changes."""
        return (self,)

    @property
    def contents(self) -> tuple[object, ...]:
        """All that can decide a type, without the error of an unreadable list."""
        return (tuple(x) if isinstance(x := self.cell.content, Items) else x,)

    @property
    def items(self) -> tuple[Any, ...]:
        if isinstance(content := self.cell.content, Unreadable):
            raise self.trace.error("merge", *content.value)
        if not isinstance(content, Items):  # Paths have brought items that cannot meet.
            raise content.error
        return tuple(content)

    def replace(self, items: Iterable[Any]) -> None:
        """Give the list other items, of any number."""
        content = Items(items)
        if any(self in x.sources for x in lists_in(content)):
            raise self.trace.error("type", "a list in a kernel cannot hold itself")
        self.cell.content, visible = content, self.trace.open_blocks
        for other in self.relatives:
            if other is not self and (self.is_merged or other.is_merged):
                if other.block in visible:
                    other.cell.content = Unreadable.STALE

    def update(self, changes: Mapping[int, Any]) -> None:
        """Change the items at some positions."""
        self.replace(changes.get(k, x) for k, x in enumerate(self.items))

    def like(self, items: Iterable[Any]) -> List:
        """Return a new list in the same kernel."""
        return List(self.trace, self._new_cell, items)

    def __pumice_truth__(self) -> bool:
        return bool(self.items)

    @staticmethod
    def relate(lists: Iterable[List]) -> None:
        """Note that some lists have met."""
        families = {id(x.relatives): x.relatives for x in lists}
        relatives = {other: None for family in families.values() for other in family}
        for relative in relatives:
            relative.relatives = relatives

    @staticmethod
    def merged(sources: Iterable[List], items: Iterable[Any]) -> List:
        """Return a list that stands for whichever of some lists the run has brought."""
        first, *others = sources
        made = first.like(items)
        made.is_merged = True
        List.relate([made, first, *others])
        return made


def lists_in(x: object) -> Iterable[List]:
    """Yield the lists in a value, at any depth."""
    if isinstance(x, List):
        yield x
        yield from lists_in(x.contents)
    elif isinstance(x, tuple):
        for part in items_of(x):
            yield from lists_in(part)


def frozen(x: Any) -> Any:
    """Return `x` with a tuple in place of each list, for code that only reads sequences."""
    if isinstance(x, List):
        return tuple(map(frozen, x.items))
    if is_only_its_items(x) and any(lists_in(x)):
        return tuple.__new__(type(x), map(frozen, items_of(x)))
    return x
