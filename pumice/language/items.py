"""The items of an array of vectors or matrices.

`pm.zeros(n, pm.vec[pm.float32, 3])` is an array of float32 with the shape `(n, 3)`, which remembers
that its last axis belongs to its *items*. In a kernel, `x[i]` is then a vector and not a view. The
other axes are the *leading* ones. An ordinary array has the item shape `()`.
"""

import math
from typing import Any

import numpy as np

from pumice.language.dtypes import DType
from pumice.language.records import MAX_RECORD_NUMBERS, as_element

Shape = tuple[int, ...]


def as_item(dtype: Any) -> DType:
    """Return the dtype of an array's items, or raise a `TypeError` that says why it cannot be one.

    For a vector or a matrix it is NumPy's subarray dtype, which has a `base` and a `shape`.
    """
    if dtype is None or not (found := np.dtype(dtype)).shape:
        return as_element(dtype)
    if found.base.names or found.base.shape or found.ndim > 2:
        raise TypeError(
            f"an array's items may be vectors or matrices of numbers, but not {found}: "
            "put these axes in the array's shape"
        )
    if not 0 < math.prod(found.shape) <= MAX_RECORD_NUMBERS:
        raise TypeError(
            f"a vector or a matrix has 1 to {MAX_RECORD_NUMBERS} numbers, not {found.shape}: "
            "put these axes in the array's shape"
        )
    return item_type(as_element(found.base), found.shape)


def item_type(element: DType, item_shape: Shape) -> DType:
    return np.dtype((element, item_shape)) if item_shape else element


def ends_with(shape: tuple[int | None, ...], item_shape: Shape) -> bool:
    return not item_shape or shape[-len(item_shape) :] == item_shape


def check_ends_with(shape: Shape, item_shape: Shape) -> None:
    """Raise a `ValueError` unless an array of this shape can have such items."""
    if not ends_with(shape, item_shape):
        kind = "vectors" if len(item_shape) == 1 else "matrices"
        wanted = ", ".join(map(str, item_shape))
        raise ValueError(f"an array of these {kind} has the shape (..., {wanted}), not {shape}")
