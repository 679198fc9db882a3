"""Follows which records and vectors would be one object in Python, or parts of one.

A kernel passes them by value. Where a function changes one that its caller still holds, Python
would change both, and `overlaps` finds the numbers that the caller's copy then has wrong.
"""

from collections.abc import Iterator
from typing import Any

from pumice.frontend.aggregates import Homes, Record, Vector, homes_of
from pumice.frontend.copies import is_unchanged
from pumice.frontend.paths import Path, step_for
from pumice.language.classes import items_of


def at_homes(x: Any, homes: Homes) -> Any:
    """A tuple here is an array inside a record."""
    if isinstance(x, tuple):
        return tuple(at_homes(part, _inside(homes, (n,))) for n, part in enumerate(x))
    if not isinstance(x, Record | Vector):
        return x
    moved = object.__new__(type(x))
    vars(moved).update(vars(x), _homes=homes)
    return moved


def as_part(owner: Any, position: int | None, part: Any) -> Any:
    """`part` as it is read from `owner`. A position of `None` is known only at run time."""
    if isinstance(owner, Record | Vector) and isinstance(part, tuple | Record | Vector):
        return at_homes(part, _inside(homes_of(owner), (_step(owner, position),)))
    return part


def changed_homes(old: Any, new: Any) -> Homes:
    """Those of the numbers in which `new` differs from `old`."""
    now = dict(_numbers(new))
    changed = (steps for steps, x in _numbers(old) if not is_unchanged(x, now.get(steps)))
    return frozenset().union(*(_inside(homes_of(old), steps) for steps in changed))


def overlaps(x: Any, changed: Homes) -> Iterator[Path]:
    """The steps to each number of `x` that may have one of these homes."""
    if isinstance(x, tuple):
        for n, item in enumerate(items_of(x)):
            step = n if type(x) is tuple else None  # A class has other ways to its items.
            yield from ((step, *steps) for steps in overlaps(item, changed))
    elif {home[0] for home in homes_of(x)} & {home[0] for home in changed}:
        for steps, _ in _numbers(x):
            if any(_may_be_same(a, b) for a in _inside(homes_of(x), steps) for b in changed):
                yield steps


def _step(owner: Any, position: int | None) -> str | int | None:
    is_field = isinstance(owner, Record) and position is not None
    return step_for(owner.kind.names[position]) if is_field else position


def _inside(homes: Homes, steps: Path) -> Homes:
    return frozenset((*home, *steps) for home in homes)


def _numbers(x: Any) -> Iterator[tuple[Path, Any]]:
    if isinstance(x, tuple | Record | Vector):
        for n, part in enumerate(x if isinstance(x, tuple) else x.parts):
            yield from (((_step(x, n), *steps), number) for steps, number in _numbers(part))
    else:
        yield (), x


def _may_be_same(first: tuple[object, ...], second: tuple[object, ...]) -> bool:
    for a, b in zip(first, second, strict=False):
        if a is ... or b is ...:
            return True
        if a != b and a is not None and b is not None:
            return False
    return True
