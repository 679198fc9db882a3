"""Warns when a captured number keeps changing, since each new value compiles the kernel again."""

import warnings
from collections import defaultdict
from collections.abc import Hashable
from types import ModuleType
from weakref import WeakKeyDictionary

from pumice.jit.definitions import FunctionDefinition
from pumice.language import dtypes
from pumice.language.captures import Captures, Record
from pumice.language.errors import PerformanceWarning
from pumice.language.records import vec
from pumice.language.signature import Fixed

MANY_VALUES = 5
"""So many values of one number are a sweep or a schedule, and no longer a choice among modes."""

_seen: WeakKeyDictionary[object, dict[Hashable, set[Fixed]]] = WeakKeyDictionary()
"""The values that each name has had: for a kernel's code, or for one kernel that was made of it."""


def note_captures(definition: FunctionDefinition, captures: Captures) -> None:
    """Count the numbers that a kernel has been compiled for. Each name is warned of once.

    A float counts for all the kernels that one `def` makes, and in any closure. An integer counts
    only where it has changed in its place, since a kernel for each size is often made on purpose.
    """
    now: dict[tuple[object, str, object], list[object]] = defaultdict(list)
    for record in captures.records:
        if numbers := _numbers_in(record.seen):
            is_whole = all(hasattr(x, "__index__") for x in numbers)
            home, place = (
                (definition, id(record.owner)) if is_whole else (definition.source.code, 0)
            )
            now[home, _name_of(record, captures), place].append(record.seen)
    for (home, name, place), found in now.items():
        values = _seen.setdefault(home, {}).setdefault((name, place), set())
        if len(values) < MANY_VALUES:
            values.add(Fixed(tuple(found)))
            if len(values) == MANY_VALUES:
                _warn(definition, name)


def _warn(definition: FunctionDefinition, name: str) -> None:
    text = (
        f"`{definition.name}` has been compiled for {MANY_VALUES} values of `{name}`, which it "
        "captures as a constant: pass it as an argument, or read it through `self`"
    )
    place = definition.location
    warnings.warn_explicit(text, PerformanceWarning, place.file, place.line)


def _name_of(record: Record, captures: Captures) -> str:
    owner = record.owner
    if record.kind == "attribute":
        home = owner if isinstance(owner, type | ModuleType) else type(owner)
        return f"{home.__name__}.{record.name}"
    if record.kind == "name":
        return record.name
    # A cell does not know its name, but the function that closes over it does.
    for function in (x.owner for x in captures.records if x.name == "__code__"):
        names, cells = function.__code__.co_freevars, function.__closure__ or ()
        for name, cell in zip(names, cells, strict=False):
            if cell is owner:
                return name
    return "a closure's variable"


def _numbers_in(value: object) -> list[object]:
    """Return the numbers of a value that holds nothing else, or else none."""
    if type(value) is tuple or isinstance(value, vec):
        parts = [_numbers_in(x) for x in (value.items if isinstance(value, vec) else value)]
        return [x for part in parts for x in part] if all(parts) else []
    return [value] if dtypes.is_number(value) or isinstance(value, complex) else []
