"""Follows which records and vectors would be one object in Python, or parts of one.

A kernel passes them by value. Where a function changes one that its caller still holds, Python
would change both, and `overlaps` finds the numbers that the caller's copy then has wrong.

A value's "homes" are the places where Python might keep it: each is a token for an object, and then
the steps into that object. A value has several homes once paths with different values have met.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from pumice.frontend.values.compound import copies
from pumice.frontend.values.compound.aggregates import (
    COMPONENTS,
    Homes,
    Moves,
    Record,
    Vector,
    changes_of,
    homes_of,
    numbers,
)
from pumice.frontend.values.compound.lists import Items, List
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.frontend.values.write_backs import Located, Reading
from pumice.language.python.classes import items_of


@dataclass(frozen=True)
class AnyBut:
    """The step to a field of a named tuple or a state. A method may lead there as well."""

    others: frozenset[str | int | None]
    """The steps to its other fields."""


Path = tuple[str | int | AnyBut | None, ...]
"""A name, then the fields and positions that lead into it. `None` may be any of them."""


def step_for(key: object) -> str | int | None:
    """Return the step of a path for an attribute or an index.

    `v.y` and `v[1]` take the same step.
    """
    if key in tuple(COMPONENTS):
        return COMPONENTS.index(str(key))
    return key if isinstance(key, str | int) else None


def may_be_same_step(a: object, b: object) -> bool:
    if isinstance(b, AnyBut):
        return a not in b.others
    return a == b or a is None or b is None


def at_homes(x: object, homes: Homes) -> Any:
    """Return `x` with other homes. A tuple here is an array inside a record."""
    if isinstance(x, tuple):
        return tuple(at_homes(part, _inside(homes, (n,))) for n, part in enumerate(x))
    if not isinstance(x, Record | Vector):
        return x
    moved = object.__new__(type(x))
    vars(moved).update(vars(x), python_homes=homes)
    return moved


def as_part(owner: object, position: int | None, part: object) -> Any:
    """Return `part` with its homes inside `owner`.

    A position of `None` is known only at run time.
    """
    if isinstance(owner, Record | Vector) and isinstance(part, tuple | Record | Vector):
        return at_homes(part, _inside(homes_of(owner), (_step(owner, position),)))
    return part


def as_read(x: object, loads: Iterable[Located]) -> Any:
    """Return `x` with its home in an array, from which these loads have read its numbers."""
    if not isinstance(x, tuple | Record | Vector):
        return x
    paths = (steps for steps, number in _numbers(x) for _ in numbers(number))  # two if complex
    reading = Reading(list(zip(paths, loads, strict=True)))
    return at_homes(copies.as_read(x), frozenset([(reading,)]))


def changed(t: Trace, old: object, new: object) -> Any:
    """Return what stands for `old` once it is changed to `new`, at the place being written."""
    if isinstance(old, Vector) and isinstance(new, Vector) and new.size > old.size:
        message = f"an update in place cannot turn the shape {old.shape} into {new.shape}"
        raise t.error("shape", message, "write `v = v + m`")
    if changes_of(old) is not None:
        t.write_backs.note_change(t.here, _loads_at(changed_homes(old, new)))
    return at_homes(copies.changed(old, new, t.here), homes_of(old))


def update_vector(t: Trace, old: Vector, new: Vector) -> Vector:
    """Return the value of `v` after the builder's `v += x`, and note that it must be used."""
    if changes_of(old) is not None:
        if copies.is_unchanged(old, new):
            return old
        t.updates.append((t.here, []))
        result = changed(t, old, new)
        vars(result)["updated_from"] = new.updated_from
        return result
    if values := [x.ssa for x in numbers(new) if isinstance(x, Value)]:
        t.updates.append((t.here, values))
    return new


def _loads_at(homes: Homes) -> Iterator[Located]:
    for start, *steps in homes:
        if isinstance(start, Reading):
            yield from (load for own, load in start.loads if _may_be_same(own, tuple(steps)))


def changed_homes(old: object, new: object) -> Homes:
    """Return the homes of the numbers in which `new` differs from `old`."""
    now = dict(_numbers(new))
    changed = (steps for steps, x in _numbers(old) if not copies.is_unchanged(x, now.get(steps)))
    return frozenset().union(*(_homes_at(old, steps) for steps in changed))


def overlaps(x: object, changed: Homes) -> Iterator[Path]:
    """Yield the steps to each number of `x` that may have one of the `changed` homes."""
    if isinstance(x, List) and isinstance(x.cell.content, Items):
        x = x.items
    if isinstance(x, tuple):
        for n, item in enumerate(items_of(x)):
            yield from ((_step_to_item(x, n), *steps) for steps in overlaps(item, changed))
    elif {home[0] for home in homes_of(x)} & {home[0] for home in changed}:
        for steps, _ in _numbers(x):
            if any(_may_be_same(a, b) for a in _homes_at(x, steps) for b in changed):
                yield steps


def outdated(x: object, old: object, new: object) -> Iterator[Path]:
    """Yield the steps to each number of `x` that a change from `old` to `new` surely replaces."""
    if len(homes_of(x)) != 1 or len(homes_of(old)) != 1:
        return
    before, now = dict(_numbers(old)), dict(_numbers(new))
    places = {home: steps for steps in before for home in _homes_at(old, steps) if None not in home}
    for steps, number in _numbers(x):
        (home,) = _homes_at(x, steps)
        if (place := places.get(home)) is not None:
            if not any(copies.is_unchanged(y, now[place]) for y in (before[place], number)):
                yield steps


def may_contain(x: object, part: object) -> bool:
    """Return whether `part` may have been taken out of `x`, given that the two overlap."""
    if not isinstance(x, Record | Vector):
        return True
    return any(len(a) < len(b) and _may_be_same(a, b) for a in homes_of(x) for b in homes_of(part))


def may_be_whole(x: object, other: object) -> bool:
    """Return whether two values may be one object that is no part of another, as after `s = r`."""
    return any(len(home) == 1 for home in homes_of(x) & homes_of(other))


def _step_to_item(owner: tuple[Any, ...], position: int) -> int | AnyBut:
    if type(owner) is tuple:
        return position
    names = [step_for(name) for name in getattr(type(owner), "_fields", ())]
    # `.x` and `[0]` are one step, so each may also mean the item that is at that position.
    return AnyBut(frozenset(names) - {position, *names[position : position + 1]})


def _homes_at(x: object, steps: Path) -> Homes:
    """Return the homes of one number of `x`, in terms of the objects under any views."""
    return frozenset(_without_views((*home, *steps)) for home in homes_of(x))


def _without_views(home: tuple[object, ...]) -> tuple[object, ...]:
    for n in reversed(range(len(home))):
        if isinstance(moves := home[n], Moves):
            found = [own for seen, own in moves.pairs if _may_be_same(seen, home[n + 1 :])]
            axes = map(set, zip(*found, strict=True))
            home = *home[:n], *(x.pop() if len(x) == 1 else None for x in axes)
    return home


def _step(owner: object, position: int | None) -> str | int | None:
    if isinstance(owner, Record) and position is not None:
        return step_for(owner.kind.names[position])
    return position


def _inside(homes: Homes, steps: Path) -> Homes:
    return frozenset((*home, *steps) for home in homes)


def _numbers(x: object) -> Iterator[tuple[Path, Any]]:
    if isinstance(x, tuple | Record | Vector):
        for n, part in enumerate(x if isinstance(x, tuple) else x.parts):
            yield from (((_step(x, n), *steps), number) for steps, number in _numbers(part))
    else:
        yield (), x


def _may_be_same(first: tuple[object, ...], second: tuple[object, ...]) -> bool:
    return all(map(may_be_same_step, first, second))
