"""The Python values that a kernel read while it was compiled.

Globals, closure variables and attributes are compile-time constants. The front end records each
one as it reads it, and also each operation that it has Python perform on a user's objects. A launch
checks the records, so that it always sees the current values, and the cache follows the same paths
in another process.
"""

from collections.abc import Callable
from dataclasses import dataclass
from types import CellType
from typing import Any, Literal, NamedTuple

from pumice.language.python.classes import MISSING
from pumice.language.signature import Fixed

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


class Captures:
    def __init__(self) -> None:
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
        if key not in self._records:
            self._records[key] = Record(kind, owner, name, _READERS[kind](owner, name))
        return self._records[key].seen

    def current(self) -> bool:
        """Whether every value is still what the front end saw."""
        for kind, owner, name, seen in self._records.values():
            value = _READERS[kind](owner, name)
            if value is not seen and Fixed(value) != Fixed(seen):
                return False
        return True
