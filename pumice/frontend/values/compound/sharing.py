"""Follows which records and vectors would be one object in Python, or parts of one.

A kernel passes them by value. Where a function changes one that its caller still holds, Python
would change both, and `overlaps` finds the numbers that the caller's copy then has wrong.

A value's "homes" are the places where Python might keep it: each is a token for an object, and then
the steps into that object. A value has several homes once paths with different values have met.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from pumice.frontend.values.compound import copies
from pumice.frontend.values.compound.aggregates import (
    COMPONENTS,
    Homes,
    Record,
    Vector,
    changes_of,
    homes_of,
    numbers,
)
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.frontend.values.write_backs import Located, Reading
from pumice.language.python.classes import items_of

Path = tuple[str | int | None, ...]
"""A name, then the fields and positions that lead into it. `None` may be any of them."""


def step_for(key: object) -> str | int | None:
    """Return the step of a path for an attribute or an index.

    `v.y` and `v[1]` take the same step.
    """
    if key in tuple(COMPONENTS):
        return COMPONENTS.index(str(key))
    return key if isinstance(key, str | int) else None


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
    return frozenset().union(*(_inside(homes_of(old), steps) for steps in changed))


def overlaps(x: object, changed: Homes) -> Iterator[Path]:
    """Yield the steps to each number of `x` that may have one of the `changed` homes."""
    if isinstance(x, tuple):
        for n, item in enumerate(items_of(x)):
            step = n if type(x) is tuple else None  # A class has other ways to its items.
            yield from ((step, *steps) for steps in overlaps(item, changed))
    elif {home[0] for home in homes_of(x)} & {home[0] for home in changed}:
        for steps, _ in _numbers(x):
            if any(_may_be_same(a, b) for a in _inside(homes_of(x), steps) for b in changed):
                yield steps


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
    for a, b in zip(first, second, strict=False):
        if a is ... or b is ...:
            return True
        if a != b and a is not None and b is not None:
            return False
    return True
