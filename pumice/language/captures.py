"""The Python values that a kernel read while it was compiled.

Globals, closure variables and attributes are compile-time constants. The front end records each
one as it reads it, and also each operation that it has Python perform on a user's objects. A launch
checks the records, so that it always sees the current values, and the cache follows the same paths
in another process.

A captured array is no constant. It becomes a hidden argument, which each launch reads from where
the front end found it: see `jit.hidden`.
"""

import weakref
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import CellType
from typing import Any, Literal, NamedTuple

import numpy as np

from pumice.language.errors import CompileError
from pumice.language.python.classes import MISSING, items_of
from pumice.language.signature import MAX_ITEMS, Fixed, Spec

Kind = Literal["name", "attribute", "cell"]


def contents(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return MISSING


_READERS: dict[Kind, Callable[[Any, str], object]] = {
    "name": lambda namespace, name: namespace.get(name, MISSING),
    "attribute": lambda owner, name: getattr(owner, name, MISSING),
    "cell": lambda cell, _: contents(cell),
}


class Record(NamedTuple):
    kind: Kind
    owner: Any
    name: str
    seen: Any


@dataclass(frozen=True, eq=False)
class Evaluation:
    """An operation that may run a user's code. Reading `result` performs it again."""

    operation: Callable[..., Any]
    operands: tuple[Any, ...]

    @property
    def result(self) -> Any:
        return self.operation(*self.operands)


class Captured:
    """The place of a captured array, or of a tuple or dict with arrays in it.

    `parameter` is the name of the hidden parameter that it is passed for. An object whose attribute
    is the place is not kept alive, and nothing is read from it once it has gone.
    """

    def __init__(self, kind: Kind, owner: Any, name: str, parameter: str) -> None:
        self.kind: Kind = kind
        self.name, self.parameter = name, parameter
        is_weak = type(owner).__weakrefoffset__ and not isinstance(owner, Evaluation)
        self._owner = weakref.ref(owner) if is_weak else lambda: owner

    @property
    def owner(self) -> Any:
        return self._owner()

    def read(self) -> Any:
        return MISSING if (owner := self.owner) is None else _READERS[self.kind](owner, self.name)


def _inside(value: object) -> Iterator[object]:
    """Yield a value and, up to the limit on an argument's items, what its containers hold."""
    found = [value]
    for x in found:
        yield x
        if len(found) <= MAX_ITEMS and isinstance(x, tuple | list | dict):
            found += items_of(x) if isinstance(x, tuple) else x.values() if type(x) is dict else x


def holds_array(value: object) -> bool:
    """Return whether a value is an array of any library or a record, or a container of one."""
    return any(
        isinstance(x, np.void)
        or hasattr(type(x), "__dlpack__")
        or hasattr(type(x), "__cuda_array_interface__")
        for x in _inside(value)
    )


class Unlisted(CompileError):
    """A kernel reads what the launch has not passed. A launch passes it and tries again."""

    def __init__(self, error: CompileError) -> None:
        super().__init__(error.diagnostics)
        self.error = error


class UnlistedAttribute(Unlisted):
    """It reads the attribute `name` of an object, which it holds as a tuple of the class `kind`."""

    def __init__(self, error: CompileError, kind: type, name: str) -> None:
        super().__init__(error)
        self.kind, self.name = kind, name


class UnlistedCapture(Unlisted):
    """It reads an array through `record`, and calls it `name`. It has read those in `earlier`."""

    def __init__(
        self, error: CompileError, captures: "Captures", record: Record, name: str
    ) -> None:
        super().__init__(error)
        self.earlier, self.place, self.name = tuple(captures.used), record[:3], name


class Captures:
    def __init__(self, passed: Mapping[Captured, Spec] | None = None) -> None:
        self.passed = passed or {}
        """The captured arrays that the launch passes, with their types."""
        self.used: dict[Captured, None] = {}
        """Those of them that have been read."""
        self._shown: dict[tuple[int, str], tuple[Captured, Any]] = {}
        self._records: dict[tuple[int, str], Record] = {}
        self._evaluations: dict[tuple[Any, ...], Evaluation] = {}

    @property
    def records(self) -> list[Record]:
        """In the order that they were read."""
        return list(self._records.values())

    def name(self, namespace: dict[str, Any], name: str) -> Any:
        """A global, or `MISSING`. That it is missing counts too: it may come to hide a built-in."""
        return self.read("name", namespace, name)

    def attribute(self, owner: object, name: str) -> Any:
        return self.read("attribute", owner, name)

    def cell(self, cell: CellType) -> Any:
        """A closure's variable, or `MISSING`."""
        return self.read("cell", cell, "")

    def evaluate(self, operation: Callable[..., Any], operands: tuple[Any, ...]) -> Any:
        key = operation, *map(id, operands)
        evaluation = self._evaluations.setdefault(key, Evaluation(operation, operands))
        result = self.attribute(evaluation, "result")
        # If so, the user's code has raised `AttributeError`, which the user should see.
        return evaluation.result if result is MISSING else result

    def read(self, kind: Kind, owner: object, name: str) -> Any:
        key = id(owner), name
        if key in self._shown:
            captured, value = self._shown[key]
            self.used[captured] = None
            return value
        if key not in self._records:
            self._records[key] = Record(kind, owner, name, _READERS[kind](owner, name))
        return self._records[key].seen

    def show(self, values: Mapping[Captured, Any]) -> None:
        """From now on, give the front end these values for what the launch passes."""
        self._shown = {(id(x.owner), x.name): (x, value) for x, value in values.items()}

    def passes(self, owner: object, name: str) -> bool:
        """Return whether an attribute is a hidden argument."""
        return (id(owner), name) in self._shown

    def record_holding(self, value: object) -> Record | None:
        """Return the latest record of a value, or else of a container that has it inside."""
        latest = self.records[::-1]
        holding = (x for x in latest if any(part is value for part in _inside(x.seen)))
        return next((x for x in latest if x.seen is value), None) or next(holding, None)

    def current(self) -> bool:
        """Whether every value is still what the front end saw."""
        for kind, owner, name, seen in self._records.values():
            value = _READERS[kind](owner, name)
            if value is not seen and Fixed(value) != Fixed(seen):
                return False
        return True
