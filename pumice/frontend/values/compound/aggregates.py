"""Values made of several numbers: complex numbers, vectors, matrices and records.

They exist only in the front end. The IR sees their numbers one by one.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from types import FunctionType
from typing import Any, ClassVar, TypeAlias

import numpy as np

from pumice.frontend.values.scalars.arithmetic import converted
from pumice.frontend.values.scalars.conversions import promote, python_type, type_of
from pumice.frontend.values.scalars.value import Numeric, Operators, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, methods, names, records
from pumice.language.dtypes import COMPLEX, FLOAT32, FLOAT64, KINDS, DType
from pumice.language.errors import Location
from pumice.language.python.classes import MISSING, items_of, own_member
from pumice.language.signature import FLOAT, Scalar

COMPONENTS = "xyzw"

Changes: TypeAlias = frozenset[Location] | None
"""The places that have changed a value since it was read from an array, or `None` if it was not."""

Homes: TypeAlias = frozenset[tuple[object, ...]]
"""Where Python might keep a value: a token for an object, and then the steps into that. `None` is
any step, and `Moves` leads into a view. See `sharing`."""


@dataclass(frozen=True)
class Moves:
    """The step of a home from a vector or a matrix into a view of it, such as its transpose."""

    pairs: tuple[tuple[tuple[int, ...], tuple[int, ...]], ...]
    """The position of each number in the view, and its position in the original."""


class Aggregate(Operators):
    """An immutable value made of parts. Two can stand for each other if class and `kind` agree."""

    DESCRIPTION: ClassVar[str]
    METHODS: ClassVar[methods.Methods] = {"copy": names.copy}
    """Not Python's methods, which would hide a record's field of the same name."""

    def __init__(
        self,
        trace: Trace,
        parts: Sequence[Data],
        kind: Hashable = None,
        changes: Changes = None,
        homes: Homes = frozenset(),
    ) -> None:
        vars(self).update(trace=trace, _loop=trace.open_loop, parts=tuple(parts), kind=kind)
        vars(self).update(
            changes_since_read=changes, python_homes=homes or frozenset([(object(),)])
        )

    parts: tuple[Any, ...]
    kind: Any
    # In the builder, an attribute hides a record's field of the same name, so these names are long.
    changes_since_read: Changes
    python_homes: Homes

    def index_of(self, name: str) -> int | None:
        """Return the position of the part that an attribute names, or `None`."""
        return None

    def name_of(self, position: int) -> str:
        known = (*getattr(self.kind, "names", ()), "real", "imag", *COMPONENTS)
        return next((name for name in known if self.index_of(name) == position), str(position))

    def __getattr__(self, name: str) -> Any:
        if (position := self.index_of(name)) is not None:
            return self[name] if isinstance(self, Record) else self.parts[position]
        if name in self.METHODS:
            return partial(self.trace.invoke, self.METHODS[name], self)
        raise AttributeError(f"{self.DESCRIPTION} has no attribute `{name}`")

    def __getitem__(self, key: object) -> Any:
        return self.trace.dispatch.item(self.trace, self, key)

    def __setitem__(self, key: object, value: object) -> None:
        position = self.index_of(key) if isinstance(key, str) else key
        if isinstance(self, Vector):
            shown = position if isinstance(position, int) else "k"
            place = f'`array[index, {shown}] = ...`, or `array["field"][index, {shown}] = ...`'
        else:
            place = f'`array["{key if isinstance(key, str) else "field"}"][index] = ...`'
        help = f"store with {place}, or change a `b.variable(...)` of it"
        raise self.trace.error("lost-change", "the builder cannot change this copy", help)

    def __setattr__(self, name: str, value: object) -> None:
        self[name] = value


class Proxy:
    """A builder's variable of several numbers, whose aggregate depends on where it is used."""

    def get(self) -> Any:
        raise NotImplementedError


class Complex(Aggregate):
    DESCRIPTION = "a complex number"
    METHODS = methods.OF_NUMBERS

    def index_of(self, name: str) -> int | None:
        return {"real": 0, "imag": 1}.get(name)

    @property
    def dtype(self) -> DType:
        return np.result_type(type_of(self.trace, self.parts[0]).dtype, np.complex64)


class Vector(Aggregate):
    """A vector of numbers of one type, or a matrix, whose parts are its rows."""

    DESCRIPTION = "a vector or a matrix"
    METHODS = methods.OF_VECTORS

    def index_of(self, name: str) -> int | None:
        known = len(name) == 1 and name in COMPONENTS[: len(self.parts)] and len(self.shape) == 1
        return COMPONENTS.index(name) if known else None

    @property
    def shape(self) -> tuple[int, ...]:
        first = self.parts[0]
        return len(self.parts), *(first.shape if isinstance(first, Vector) else ())

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def dtype(self) -> DType:
        first = self.parts[0]
        return first.dtype if isinstance(first, Aggregate) else type_of(self.trace, first).dtype

    @property
    def T(self) -> Vector:
        return self if self.ndim == 1 else self.moved(np.transpose)

    def moved(self, move: Callable[[Any], Any]) -> Vector:
        """Return the view that `move` would take of a NumPy array. It has 1 or 2 axes."""
        shape, changes = self.shape, changes_of(self)
        flat = [x for row in self.parts for x in row.parts] if len(shape) == 2 else self.parts
        grid = move(np.arange(len(flat)).reshape(shape))
        taken, places = grid.ravel().tolist(), list(product(*map(range, shape)))
        own = (places[k] for k in taken)
        moves = Moves(tuple(zip(product(*map(range, grid.shape)), own, strict=True)))
        parts = [flat[k] for k in taken]
        if grid.ndim == 2:
            parts = [Vector(self.trace, [flat[k] for k in x], None, changes) for x in grid.tolist()]
        homes = frozenset((*home, moves) for home in homes_of(self))
        return Vector(self.trace, parts, None, changes, homes)

    def apply_in_place(self, name: str, other: object) -> Any:
        t = self.trace
        return t.dispatch.update_vector(t, self, super().apply_in_place(name, other))

    def __len__(self) -> int:
        return len(self.parts)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.parts)


class Record(Aggregate):
    """A value of a structured dtype, which is its `kind`."""

    DESCRIPTION = "a record"

    def __getattr__(self, name: str) -> Any:
        """In the builder, a struct's methods and properties are inlined."""
        struct = None if name in self.kind.names else records.struct_of(self.kind)
        member = own_member(struct, name) if struct else MISSING
        if member is MISSING or struct is None:
            return super().__getattr__(name)
        t = self.trace
        if isinstance(member, FunctionType):
            return lambda *args, **keywords: t.dispatch.inline(t, member, (self, *args), keywords)
        if isinstance(member, property):
            return t.dispatch.inline(t, member.fget, (self,), {})
        found = getattr(struct, name)
        if isinstance(member, staticmethod | classmethod):
            return lambda *args, **keywords: t.dispatch.inline(t, found, args, keywords)
        return found

    def index_of(self, name: str) -> int | None:
        return self.kind.names.index(name) if name in self.kind.names else None

    @property
    def dtype(self) -> DType:
        return self.kind


Data: TypeAlias = Numeric | Aggregate | tuple["Data", ...]
"""Numbers in a structure. A tuple may stand for a fixed-size array inside a record."""


def changes_of(x: object) -> Changes:
    return x.changes_since_read if isinstance(x, Aggregate) else None


def homes_of(x: object) -> Homes:
    return x.python_homes if isinstance(x, Record | Vector) else frozenset()


def numbers(x: object) -> Iterator[Any]:
    """Yield the numbers of an aggregate or a tuple, depth first. Anything else yields itself."""
    if isinstance(x, Aggregate | tuple):
        for part in x.parts if isinstance(x, Aggregate) else items_of(x):
            yield from numbers(part)
    else:
        yield x


def with_numbers(x: object, replacements: Iterator[Numeric]) -> Any:
    """Return a value with the structure of `x`, and with the next `replacements` as its numbers."""
    if isinstance(x, Aggregate):
        return type(x)(x.trace, [with_numbers(part, replacements) for part in x.parts], x.kind)
    return (
        tuple(with_numbers(part, replacements) for part in items_of(x))
        if isinstance(x, tuple)
        else next(replacements)
    )


def assemble(t: Trace, dtype: DType, leaves: Iterator[Numeric]) -> Any:
    """Build a value of a dtype from its numbers, in order."""
    if dtype.shape:
        items = [
            assemble(t, np.dtype((dtype.base, dtype.shape[1:])), leaves)
            for _ in range(dtype.shape[0])
        ]
        return tuple(items) if dtype.base.names or len(dtype.shape) > 2 else Vector(t, items)
    parts = [assemble(t, part, leaves) for part, _ in records.fields(dtype).values()]
    return (
        Complex(t, parts)
        if dtype in COMPLEX
        else Record(t, parts, dtype)
        if parts
        else next(leaves)
    )


def conform(t: Trace, x: object, dtype: DType) -> Any:
    """Cast to a dtype, as a store does. One number fills a fixed-size array."""
    x = lift(t, x)
    if dtype in KINDS:
        return converted(t, x, Scalar(dtype))
    if dtype in COMPLEX:
        return Complex(t, [conform(t, part, COMPLEX[dtype]) for part in as_complex(t, x).parts])
    if dtype.shape:
        wanted = [np.dtype((dtype.base, dtype.shape[1:]))] * dtype.shape[0]
    else:
        wanted = [part for part, _ in records.fields(dtype).values()]
    if not dtype.base.names and isinstance(x, Vector | tuple) and _depth(x) < dtype.ndim:
        x = (x,) * len(wanted)  # As in NumPy, a vector fills each row of a matrix.
    elif isinstance(x, Vector if dtype.shape else Record) and (
        dtype.shape or x.kind.names == dtype.names
    ):
        x = x.parts * len(wanted) if isinstance(x, Vector) and len(x) == 1 else x.parts
    elif is_numeric(x) or (dtype.shape and isinstance(x, Complex | Record)):
        x = (x,) * len(wanted)
    if not isinstance(x, tuple) or len(x) != len(wanted):
        needed = (
            f"{len(wanted)} items" if dtype.shape else f"a record of {', '.join(dtype.names or ())}"
        )
        given = f"{len(x)} items" if isinstance(x, tuple) else describe(x)
        raise t.error("type", f"this needs {needed}, not {given}")
    parts = tuple(conform(t, part, inner) for part, inner in zip(x, wanted, strict=True))
    return assemble(t, dtype, numbers(parts))


def _depth(x: object) -> int:
    return 1 + max(map(_depth, x), default=0) if isinstance(x, tuple | Vector | records.vec) else 0


def as_complex(t: Trace, x: object) -> Complex:
    return x if isinstance(x, Complex) else make_complex(t, x, False)


def part_type(t: Trace, *reals: object) -> Scalar:
    """Return the type of the parts of a complex number that is made from these real numbers."""
    type = promote(t, *(type_of(t, x) for x in reals), python_type(t, FLOAT))
    type = FLOAT if type.is_subclass else type
    return type if type.dtype in (FLOAT32, FLOAT64) else Scalar(FLOAT32)


def make_complex(t: Trace, real: object, imag: object) -> Complex:
    type = part_type(t, real, imag)
    return Complex(t, [converted(t, x, type) for x in (real, imag)])


def make_vector(t: Trace, items: Sequence[object]) -> Vector:
    """Build a vector from numbers or a matrix from rows, promoting all the numbers to one type."""
    vectors = [x for x in items if isinstance(x, Vector) and len(x.shape) == 1]
    rows = [len(x) for x in vectors]
    flat = [item for x in vectors for item in x.parts] if len(rows) == len(items) else list(items)
    if len(set(rows)) > 1 or not 0 < len(flat) <= records.MAX_RECORD_NUMBERS:
        message = (
            f"a vector or a matrix has 1 to {records.MAX_RECORD_NUMBERS} numbers, in equal rows"
        )
        raise t.error("shape", message)
    if any(isinstance(x, Complex) for x in flat):
        type = part_type(
            t, *(n for x in flat for n in (x.parts if isinstance(x, Complex) else [x]))
        )
        pairs = (x.parts if isinstance(x, Complex) else (x, 0) for x in flat)
        flat = [Complex(t, [converted(t, n, type) for n in pair]) for pair in pairs]
    else:
        type = promote(t, *(type_of(t, x) for x in flat))
        type = Scalar(type.dtype) if type.is_subclass else type
        flat = [converted(t, x, type, checked=True) for x in flat]
    if not rows:
        return Vector(t, flat)
    return Vector(t, [Vector(t, flat[n : n + rows[0]]) for n in range(0, len(flat), rows[0])])


def lift(t: Trace, x: object) -> Any:
    """Turn a constant complex number, a `pm.vec`, a small NumPy array or a proxy into an aggregate.

    Leave all else alone.
    """
    if isinstance(x, Proxy):
        return x.get()
    if isinstance(x, complex | np.complexfloating):
        number = dtypes.as_numpy_operand(x)
        return make_complex(t, number.real, number.imag)
    if isinstance(x, records.vec):
        return make_vector(t, [lift(t, item) for item in x.items])
    if type(x) is np.ndarray and x.ndim in (1, 2) and x.dtype in (*KINDS, *COMPLEX):
        if 0 < x.size <= records.MAX_RECORD_NUMBERS:  # which only the builder passes
            return make_vector(t, [lift(t, item) for item in x])
    return x
