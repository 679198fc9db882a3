"""Which keys select a view, and where that view lies. NumPy does the arithmetic of slices."""

import operator
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pumice.runtime.views.view import Layout, View

_ORIGIN = np.zeros(1, np.uint8)
_ORIGIN_ADDRESS = _ORIGIN.ctypes.data


@lru_cache(maxsize=1024)
def model_of(shape: tuple[int, ...], steps: tuple[int, ...]) -> np.ndarray:
    """Return a NumPy array of bytes with these steps, to be sliced for its layout, never read."""
    return as_strided(_ORIGIN, shape, steps, writeable=False)


def offset_of(model: np.ndarray) -> int:
    """Return how many elements a view of a model starts after that model."""
    return model.ctypes.data - _ORIGIN_ADDRESS


def element_offset(layout: Layout, indices: Sequence[int]) -> int:
    offset = 0
    for axis, (index, length) in enumerate(zip(indices, layout.shape, strict=True)):
        if not -length <= index < length:
            raise IndexError(f"index {index} is out of bounds for axis {axis} with size {length}")
        offset += index % length * layout.steps[axis]
    return offset


def basic(key: Any) -> str | list[Any] | None:
    """Return a field's name, the parts of a key that selects a view, or `None` if it gathers."""
    if type(key) is int:
        return [key]
    if isinstance(key, str):
        return key
    parts: list[Any] = []
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, View | np.ndarray | list | tuple | range | bool | np.bool_):
            return None
        if part is None or part is ... or isinstance(part, slice):
            parts.append(part)
        elif hasattr(part, "__index__"):
            parts.append(operator.index(part))
        else:
            raise IndexError(
                "a `pm.Array` takes integers, slices, `None`, `...`, and arrays of integers or "
                f"bools, not a {type(part).__name__}"
            )
    return parts
