"""Vectors, records and sequences, and the markers that type inference puts on values."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from pumice.language.dtypes import DType
from pumice.language.python.classes import items_of, methods_for
from pumice.language.records import struct_of

_PROBES = random.Random(0)


class Refusal(Exception):
    """Raised for code that the language does not allow. It becomes a located `CompileError`."""

    def __init__(self, code: str, message: str, help: str | None = None) -> None:
        super().__init__(message)
        self.code, self.message, self.help = code, message, help


@dataclass(frozen=True, eq=False)
class Unknown:
    """In type inference, a value that is known only at run time. `sample` has its type."""

    sample: Any
    probe: int = field(default_factory=lambda: _PROBES.getrandbits(128))
    """A random value that sums and products follow, which shows that `k + 3` is 3 past `k`."""


class Shared:
    """The base of lists. Their items may change, so a list is never a constant."""


class Foreign(NamedTuple):
    """In type inference, the key of a variable that some other scope, or a list, holds."""

    scope: Any
    name: str


class NegativeConstant(int):
    """A negative constant. Unlike a run-time number, it counts from the end as an index."""


@dataclass(frozen=True)
class Vector:
    """A `pm.vec`, or a `pm.mat` if its items are vectors. Changing one makes another."""

    items: tuple[Any, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        first = self.items[0]
        return len(self.items), *(first.shape if isinstance(first, Vector) else ())

    @property
    def T(self) -> Vector:
        if len(self.shape) == 1:
            return self
        return Vector(tuple(map(Vector, zip(*(row.items for row in self.items), strict=True))))

    def numbers(self) -> Iterator[Any]:
        for item in self.items:
            yield from item.numbers() if isinstance(item, Vector) else (item,)

    def map(self, change: Callable[[Any], Any]) -> Vector:
        return Vector(
            tuple(x.map(change) if isinstance(x, Vector) else change(x) for x in self.items)
        )

    def __getitem__(self, index: int) -> Any:
        return self.items[index]

    def __len__(self) -> int:
        return len(self.items)

    def __repr__(self) -> str:
        return f"{'vec' if len(self.shape) == 1 else 'mat'}({', '.join(map(str, self.items))})"


@dataclass(frozen=True)
class Record:
    """A copy of a record. Changing one makes another, so two names never share one."""

    record_dtype: DType
    record_fields: dict[str, Any]
    __hash__ = None  # pyright: ignore[reportAssignmentType]

    def __getattr__(self, name: str) -> Any:
        """Let a debugger read `body.mass`. Kernels use `field_of`, which no member can shadow."""
        if name.startswith("__"):
            raise AttributeError(name)
        return field_of(self, name)

    def __bool__(self) -> bool:
        method = next(methods_for(bool, [struct_of(self.record_dtype) or object]), None)
        return method is None or bool(method.function(self))

    def __repr__(self) -> str:
        store_into(data := np.zeros((), self.record_dtype), self)
        return str(data[()])


def field_of(record: Record, name: str) -> Any:
    if name not in record.record_fields:
        raise AttributeError(f"this record has no field `{name}`")
    return record.record_fields[name]


def store_into(data: np.ndarray, value: Any) -> None:
    """Store a value of the right type number by number, which leaves a record's padding alone."""
    if isinstance(value, Record):
        for name, part in value.record_fields.items():
            store_into(data[name], part)
    elif isinstance(value, Vector | tuple):
        for position in range(len(value)):
            store_into(data[position, ...], value[position])
    else:
        data[()] = value


@dataclass(frozen=True, eq=False)
class LazySequence:
    """A sequence whose items are made on demand from their positions."""

    count: Any
    item: Callable[[Any], Any]
    unrolls: bool = False
    """Whether a tuple is behind it, so that a loop of a constant length sees each item's type."""
    asked: int | None = None
    """The length that a slice behind it asked for, which unpacking must find."""


def is_tuple_type(cls: Any) -> bool:
    """Return whether a class is `tuple` or a named tuple, whose parts a kernel holds separately."""
    return cls is tuple or (
        isinstance(cls, type) and issubclass(cls, tuple) and hasattr(cls, "_fields")
    )


def rebuild_tuple(like: tuple[Any, ...], items: Iterable[Any]) -> tuple[Any, ...]:
    """Return a tuple of the same class as `like`, with other items."""
    return tuple.__new__(type(like), items)


def map_parts(change: Callable[[Any], Any], x: Any) -> Any:
    """Apply `change` to each leaf of a nest of tuples and slices."""
    if isinstance(x, tuple) and is_tuple_type(type(x)):
        return rebuild_tuple(x, [map_parts(change, part) for part in items_of(x)])
    if isinstance(x, slice):
        return slice(change(x.start), change(x.stop), change(x.step))
    return change(x)


def parts(x: Any) -> Iterator[Any]:
    """Yield the leaves that `map_parts` visits, in the same order."""
    if isinstance(x, tuple) and is_tuple_type(type(x)):
        for part in items_of(x):
            yield from parts(part)
    elif isinstance(x, slice):
        yield from (x.start, x.stop, x.step)
    else:
        yield x


def to_sample(x: Any) -> Any:
    """Replace each `Unknown` in `x` with its sample."""
    return map_parts(lambda part: part.sample if isinstance(part, Unknown) else part, x)


def mark_negatives(x: Any, marks: list[bool] | None) -> Any:
    """Turn each part of `x` whose mark is true into a `NegativeConstant`."""
    if marks is None:
        return x
    remaining = iter(marks)
    return map_parts(lambda part: NegativeConstant(part) if next(remaining) else part, x)


def is_constant(x: Any) -> bool:
    return not any(isinstance(part, Unknown | Shared) for part in parts(x))
