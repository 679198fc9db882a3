"""Indexes, changes and broadcasts vectors and matrices, as NumPy's arrays of their numbers."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.values.kinds import NegativeConstant, Vector
from pumice.debug.values.memory import Array
from pumice.debug.values.numbers import WEAK, as_index, class_of, dtype_of, is_number
from pumice.language import methods
from pumice.language.dtypes import as_plain
from pumice.language.python.classes import MISSING, is_users


def to_grid(x: Any) -> np.ndarray:
    """Return an array of objects, in which each number keeps its class."""
    grid = np.empty(x.shape if isinstance(x, Vector) else (), object)
    for index in np.ndindex(grid.shape):
        number = x
        for k in index:
            number = number[k]
        grid[index] = number
    return grid


def from_grid(grid: Any) -> Any:
    if not isinstance(grid, np.ndarray):
        return grid
    return Vector(tuple(map(from_grid, grid))) if grid.ndim else grid[()]


def broadcast(*operands: Any) -> list[Any]:
    """Give the vectors and matrices among the operands one shape."""
    shape = np.broadcast_shapes(*(x.shape for x in operands if isinstance(x, Vector)))
    return [
        from_grid(np.broadcast_to(to_grid(x), shape)) if isinstance(x, Vector) else x
        for x in operands
    ]


def position(m: Machine, key: Any, count: int, noun: str = "vector") -> int | None:
    """Return which of `count` items an index means, or `None` after a fault."""
    index = as_index(key, "a position")
    if (-count if type(index) is NegativeConstant else 0) <= index < count:
        return index % count
    m.fault("index", f"index {index} is out of range for a {noun} of {count}")
    return None


def _checked(m: Machine, owner: Vector, key: Any) -> tuple[tuple[Any, ...], bool]:
    """Return a key that NumPy takes, with 0 for each bad index, and whether there was none."""
    keys = list(key) if isinstance(key, tuple) else [key]
    named = sum(x is not None and x is not ... for x in keys)
    axis, is_valid = 0, True
    for k, part in enumerate(keys):
        if part is None or part is ...:
            axis += 0 if part is None else len(owner.shape) - named
            continue
        if not isinstance(part, slice):
            index = position(m, part, owner.shape[axis])
            keys[k], is_valid = index or 0, is_valid and index is not None
        axis += 1
    return tuple(keys), is_valid


def select(m: Machine, owner: Vector, key: Any) -> Any:
    """Return `owner[key]`, which is zeros after a fault."""
    if type(key) is int and 0 <= key < len(owner):
        return owner[key]
    keys, is_valid = _checked(m, owner, key)
    owner = owner if is_valid else owner.map(lambda x: class_of(x)(0))
    return from_grid(to_grid(owner)[keys])


def with_selection(m: Machine, owner: Vector, key: Any, value: Any) -> Vector:
    """Return the vector that `owner[key] = value` leaves.

    A typed vector casts the new numbers, as an array does. One of Python's numbers is promoted.
    """
    keys, is_valid = _checked(m, owner, key)
    new, type = Vector((_as_vector(m, value),)), m.numbers.type_of(next(owner.numbers()))
    if type in WEAK:
        type = m.numbers.common_type(*owner.numbers(), *new.numbers())
    else:
        new = new.map(lambda x: m.numbers.cast(x, type))
    grid = to_grid(owner)
    if is_valid:
        grid[keys if any(x is ... for x in keys) else (*keys, ...)] = to_grid(new[0])
    return from_grid(grid).map(lambda x: m.numbers.adopt(x, type))


def _as_vector(m: Machine, x: Any) -> Any:
    if is_number(x := m.admit(x)) or isinstance(x, Vector):
        return x
    if isinstance(x, tuple):
        return Vector(tuple(_as_vector(m, item) for item in x))
    return m.invoke(np.array, x)


def _part(x: Any, name: str) -> Any:
    if isinstance(x, Vector):
        return x.map(lambda number: _part(number, name))
    if np.iscomplexobj(x):
        return getattr(x, name)
    return as_plain(x) if name == "real" else class_of(x)(0)


def _first(x: Any) -> Any:
    return next(x.numbers()) if isinstance(x, Vector) else x


_OF_BOTH: dict[str, Callable[[Any], Any]] = {
    "dtype": lambda x: dtype_of(class_of(_first(x))),
    "real": lambda x: _part(x, "real"),
    "imag": lambda x: _part(x, "imag"),
}
_OF_VECTORS: dict[str, Callable[[Any], Any]] = {
    **_OF_BOTH,
    "ndim": lambda x: len(x.shape),
    "size": lambda x: math.prod(x.shape),
}
_OF_NUMBERS: dict[str, Callable[[Any], Any]] = {
    **_OF_BOTH,
    "numerator": lambda x: np.int8(x) if isinstance(x, np.bool_) else x.numerator,
    "denominator": lambda x: 1,
}


def member(owner: Any, name: str) -> Any:
    """Return `owner.name` of a number, a vector or an array, or `MISSING` if it is not here."""
    if isinstance(owner, Vector):
        attributes, known = _OF_VECTORS, methods.OF_VECTORS
    elif isinstance(owner, Array):
        attributes, known = {}, methods.OF_ARRAYS
    elif is_number(owner):
        attributes, known = _OF_NUMBERS, methods.OF_NUMBERS
    else:
        return MISSING
    if name in attributes:
        return attributes[name](owner)
    is_own = is_users(type(owner)) and hasattr(owner, name)
    return partial(known[name], owner) if name in known and not is_own else MISSING
