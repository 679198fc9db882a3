"""Follows the records and vectors that were read from an array, and the changes made to them.

    for body in bodies:
        body.mass *= 2      # Python would change `bodies`, and a kernel changes only `body`

Such a value carries its changes with it through names, calls, branches and loops. A change
is kept once a value that carries it is stored, or is returned to a caller that uses it. It does no
harm either if its place in the array is written afterwards, which `write_backs` notices.
"""

from collections.abc import Iterator
from itertools import zip_longest
from typing import Any

from pumice.frontend.values.compound.aggregates import Changes, Record, Vector, changes_of, numbers
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language.errors import Location
from pumice.language.python.classes import items_of


def as_read(x: object) -> Any:
    """Mark the records and vectors in `x` as read from an array, and not yet changed."""
    return _with_changes(x, frozenset())


def copy(x: object) -> Any:
    """Return what `x.copy()` gives: a value that stands for no part of an array."""
    return _with_changes(x, None)


def _with_changes(x: object, changes: Changes) -> Any:
    if isinstance(x, tuple):
        return tuple(_with_changes(part, changes) for part in x)
    if not isinstance(x, Record | Vector):
        return x
    return type(x)(x.trace, _with_changes(x.parts, changes), x.kind, changes)


def changed(old: Any, new: Any, change: Location) -> Any:
    """Return `new`, in which the parts that differ from those of `old` carry one more change."""
    if type(new) is not type(old):
        return new
    if is_unchanged(old, new):
        return old
    if isinstance(old, tuple):
        return tuple(changed(*pair, change) for pair in zip(old, new, strict=True))
    if (changes := changes_of(old)) is None:
        return new
    parts = changed(old.parts, new.parts, change) if len(old.parts) == len(new.parts) else new.parts
    return type(new)(new.trace, parts, new.kind, changes | {change})


def is_unchanged(old: object, new: object) -> bool:
    pairs = zip_longest(numbers(old), numbers(new))
    return all(
        a is b
        or (isinstance(a, Value) and isinstance(b, Value) and (a.ssa, a.type) == (b.ssa, b.type))
        for a, b in pairs
    )


def changes_in(x: object) -> Iterator[Location]:
    """Yield the changes that a value carries, or that the items of a tuple carry."""
    if isinstance(x, tuple):
        for item in items_of(x):
            yield from changes_in(item)
    else:
        yield from changes_of(x) or ()


def note_stored(t: Trace, x: object) -> None:
    t.stored_changes.update(changes_in(x))


def is_kept(t: Trace, change: Location) -> bool:
    """Return whether a change has been stored, or its elements have been overwritten since."""
    return change in t.stored_changes or t.write_backs.has_replaced(change)
