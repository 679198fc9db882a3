"""Which keys select a view, and where that view lies."""

import operator
from collections.abc import Hashable, Sequence
from functools import lru_cache
from types import EllipsisType, NoneType
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pumice.language.python.addresses import address_of
from pumice.runtime.views.view import View

_ORIGIN = np.zeros(1, np.uint8)
_ORIGIN_ADDRESS = address_of(_ORIGIN)
_LONGEST_STEP = 1 << 32
"""A slice of one element with a longer step gets the step 1, so that its stride fits 64 bits."""
_BASIC = frozenset([int, slice, NoneType, EllipsisType])
_ANY_LENGTH = 3**55
"""Slices that are the same for an axis so long are the same for every axis. It is far from the
powers of 2 and 10 that programs use as bounds, which could be taken for counted from its end."""


@lru_cache(maxsize=1024)
def model_of(shape: tuple[int, ...], steps: tuple[int, ...]) -> np.ndarray:
    """Return a NumPy array of bytes with these steps, to be reshaped for its layout, never read."""
    return as_strided(_ORIGIN, shape, steps, writeable=False)


def offset_of(model: np.ndarray) -> int:
    """Return how many elements a view of a model starts after that model."""
    return address_of(model) - _ORIGIN_ADDRESS


def name_of(key: Any) -> Hashable | None:
    """Return what stands for a key of `int`s, slices, `None` and `...`, or `None` for another."""
    if (kind := type(key)) is slice:
        return (key.indices(_ANY_LENGTH),)
    if kind is not tuple:
        return (key,) if kind in _BASIC else None
    name = ()
    for part in key:
        if (kind := type(part)) not in _BASIC:
            return None
        name += (part.indices(_ANY_LENGTH) if kind is slice else part,)
    return name


def select(
    shape: tuple[int, ...], steps: tuple[int, ...], key: Any
) -> tuple[int, tuple[int, ...], tuple[int, ...]]:
    """Return the offset, the shape and the steps of the view that a key with a name selects."""
    parts, offset, axis = key if type(key) is tuple else (key,), 0, 0
    new_shape = new_steps = ()
    if len(parts) > len(shape) or ... in parts:
        parts = _without_ellipsis(parts, len(shape))
    for part in parts:
        if part is None:
            new_shape, new_steps = (*new_shape, 1), (*new_steps, 0)
            continue
        length, step = shape[axis], steps[axis]
        if type(part) is slice:
            start, stop, by = part.indices(length)
            if count := stop - start if by == 1 and start <= stop else len(range(start, stop, by)):
                offset += start * step
                step *= by if count > 1 or abs(by) < _LONGEST_STEP else 1
            new_shape += (count,)
            new_steps += (step,)
        elif -length <= part < length:
            offset += part % length * step
        else:
            raise IndexError(f"index {part} is out of bounds for axis {axis} with size {length}")
        axis += 1
    return offset, new_shape + shape[axis:], new_steps + steps[axis:]


def _without_ellipsis(parts: Sequence[Any], ndim: int) -> Sequence[Any]:
    if (ellipses := parts.count(...)) > 1:
        raise IndexError("an index can only have a single ellipsis ('...')")
    if (spare := ndim - len(parts) + ellipses + parts.count(None)) < 0:
        raise IndexError(
            f"too many indices for array: array is {ndim}-dimensional, "
            f"but {ndim - spare} were indexed"
        )
    at = parts.index(...) if ellipses else len(parts)
    return (*parts[:at], *(slice(None),) * spare, *parts[at + 1 :])


def basic(key: Any) -> tuple[Any, ...] | None:
    """Return a key with a name that selects the same view, or `None` if the key gathers."""
    parts: list[Any] = []
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, View | np.ndarray | list | tuple | range | bool | np.bool_):
            return None
        if type(part) not in _BASIC and not hasattr(part, "__index__"):
            raise IndexError(
                "a `pm.Array` takes integers, slices, `None`, `...`, and arrays of integers or "
                f"bools, not a {type(part).__name__}"
            )
        parts.append(part if type(part) in _BASIC else operator.index(part))
    return tuple(parts)


def spares_last(key: Any, ndim: int, count: int) -> bool:
    """Return whether any valid key leaves the last `count` of `ndim` axes whole, and last."""
    taken: list[bool] = []  # for each axis and each `None`, whether the key has a bare `:` there
    parts = key if isinstance(key, tuple) else (key,)
    widths = [0 if x is None or x is ... else _axes_taken_by(x) for x in parts]
    rest = [True] * (ndim - sum(widths))
    for part, width in zip(parts, widths, strict=True):
        if part is ...:
            taken, rest = taken + rest, []
        else:
            taken += [isinstance(part, slice) and part == slice(None)] * max(width, 1)
    return all((taken + rest)[-count:])


def _axes_taken_by(index: Any) -> int:
    """A mask takes as many axes as it has."""
    given = np.asarray(index) if isinstance(index, list | tuple | bool) else index
    return given.ndim if getattr(given, "dtype", None) == np.bool_ else 1
