"""Warns when a captured number keeps changing, since each new value compiles the kernel again."""

import warnings
from types import ModuleType

from pumice.jit.definitions import Definition, FunctionDefinition
from pumice.language import dtypes
from pumice.language.captures import Captures, Record
from pumice.language.errors import PerformanceWarning
from pumice.language.records import vec
from pumice.language.signature import Fixed

MANY_VALUES = 5
"""So many values of one number are a sweep or a schedule, and no longer a choice among modes."""


class Recompiles:
    """The values that one kernel's captured numbers have had."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        self._values: dict[str, set[Fixed]] = {}

    def note(self, stale: Captures) -> None:
        """Count the numbers that have changed since `stale` was read. Each is warned of once."""
        for record, now in stale.changes():
            if not _is_numbers(now):
                continue
            name = _name_of(record, stale)
            values = self._values.setdefault(name, set())
            if len(values) < MANY_VALUES:
                values |= {Fixed(record.seen), Fixed(now)}
                if len(values) >= MANY_VALUES:
                    self._warn(name)

    def _warn(self, name: str) -> None:
        definition = self._definition
        assert isinstance(definition, FunctionDefinition)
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
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=False
        ):
            if cell is owner:
                return name
    return "a closure's variable"


def _is_numbers(value: object) -> bool:
    if isinstance(value, tuple):
        return bool(value) and all(map(_is_numbers, value))
    return dtypes.is_number(value) or isinstance(value, complex | vec)
