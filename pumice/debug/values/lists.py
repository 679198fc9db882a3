"""Lists, which all their holders share.

Type inference keeps a list's items as a variable that any function may change. Execution keeps
them as they were stored, and converts them to their inferred types whenever a name gives the list.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pumice.debug.values.kinds import Foreign, Refusal, Shared, map_parts, parts

_MARK = "\0list"


class List(Shared):
    def __init__(self, items: Iterable[Any]) -> None:
        self.first = self.stored = tuple(items)
        """The items that it was made with, and those that it was last given."""
        self.state: dict[str, Any] = {"items": self.first}
        """In type inference, this has no entry on a path from before the list was made."""

    @property
    def items(self) -> tuple[Any, ...]:
        if isinstance(found := self.state.get("items", self.first), Refusal):
            raise found
        return found

    def at_first(self) -> tuple[Any, ...]:
        """Return the items on a path from before the list was made, as a loop's head may be."""
        return self.first

    def replace(self, items: Iterable[Any]) -> None:
        self.state["items"] = self.stored = tuple(items)

    def update(self, changes: dict[int, Any]) -> None:
        self.replace(changes.get(k, x) for k, x in enumerate(self.items))

    def __getitem__(self, key: Any) -> Any:
        return self.items[key]

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return repr(list(self.items))


@dataclass(frozen=True, eq=False)
class ListType(Shared):
    """What type inference knew of a list's items at one place."""

    items: tuple[Any, ...]


def lists_in(x: Any) -> Iterator[List]:
    """Yield `x` if it is a list, or else the lists in its tuples."""
    return (part for part in parts(x) if isinstance(part, List))


def holds_list(x: Any) -> bool:
    return isinstance(x, List) or (isinstance(x, tuple) and any(True for _ in lists_in(x)))


def _each_list(x: Any, change: Any) -> Any:
    if not holds_list(x):
        return x
    return map_parts(lambda y: change(_each_list(y.items, change)) if holds_list(y) else y, x)


def typed(x: Any) -> Any:
    """Return `x` with the `ListType` that each of its lists has now."""
    return _each_list(x, ListType)


def frozen(x: Any) -> Any:
    """Return `x` with a tuple in place of each list."""
    return _each_list(x, tuple)


def comparable(x: Any) -> Any:
    """Return `x` with tuples that compare as its lists do, and that equal no other tuple."""
    return _each_list(x, lambda items: (_MARK, *items))


def new_list(m: Any, items: Iterable[Any]) -> List:
    """Make a list. In type inference, branches and loops will merge its items."""
    made = List(items)
    if m.is_inferring:
        m.cells.append(Foreign(made, "items"))
    return made


def at_loop_head(x: Any, head: Container[Any]) -> Any:
    """Return `x` with its first items in place of each list that is not in a loop's `head` state.

    Each try at a loop makes such lists anew, where two lists meet at its head.
    """

    def described(part: Any) -> Any:
        is_new = isinstance(part, List) and Foreign(part, "items") not in head
        return (_MARK, *at_loop_head(part.at_first(), head)) if is_new else part

    return map_parts(described, x)
