"""Checks what the host gives a grid or a tree, and converts what a kernel asks of one."""

import math
from typing import Any

import numpy as np

from pumice.array import Array, asarray
from pumice.array.operations.importing import Place
from pumice.language.errors import PumiceError
from pumice.language.records import vec

MAX_COUNT = 1 << 29
"""The most points or primitives. With so few, every index and every sum of two fits an int32."""
REALS = np.dtype(np.float32), np.dtype(np.float64)
LENGTHS = (1e-13, 1e18), (1e-130, 1e150)
"""For each of `REALS`, the lengths whose squares do not overflow, nor those of their rounding
errors underflow."""

Shape = tuple[int | None, ...]


def shaped(name: str, given: Any, device: Place, *shapes: Shape) -> Array[Any]:
    """Return `given` as a device array, if it has one of `shapes`, where `None` is any length."""
    array = asarray(given, device=device)
    pairs = (zip(shape, array.shape, strict=True) for shape in shapes if len(shape) == array.ndim)
    if not any(all(wanted in (None, n) for wanted, n in pair) for pair in pairs):
        wanted = " or ".join(map(str, shapes)).replace("None", "n")
        raise ValueError(f"`{name}` must have the shape {wanted}, not {array.shape}")
    if len(array) > MAX_COUNT:
        raise ValueError(f"`{name}` may have at most {MAX_COUNT:,} rows, not {len(array):,}")
    return array


def coordinates(name: str, given: Any, device: Place, *shapes: Shape) -> Array[Any]:
    """Return `given` as a device array of floats, if it has one of `shapes`."""
    array = shaped(name, given, device, *shapes)
    if array.dtype not in REALS:
        raise TypeError(f"`{name}` must hold float32 or float64, not {array.dtype.name}")
    return array


def replacement(name: str, given: Any, like: Array[Any], shape: Shape) -> Array[Any]:
    """Return new coordinates for a structure that holds the dtype and the device of `like`."""
    if isinstance(given, Array) and given.device is not like.device:
        raise ValueError(f"`{name}` must be on {like.device}, as before, not on {given.device}")
    array = coordinates(name, given, like.device, shape)
    if array.dtype != like.dtype:
        raise TypeError(f"`{name}` must hold {like.dtype}, as before, not {array.dtype}")
    return array


def refuse_host(held: Any) -> None:
    """Raise unless a kernel is asking. To a kernel, a structure's array is no `pm.Array`."""
    if isinstance(held, Array):
        raise PumiceError("a grid or a tree can be searched only inside a `@pm.kernel` function")


def as_vector(given: Any, real: Any, length: int) -> Any:
    """In a kernel, convert a vector, a tuple or a row to a vector of `real`."""
    # This is a `CompileError` if the length is known. Otherwise `checked=False` leaves it out.
    assert len(given) == length, "a point needs one coordinate for each axis of the grid or tree"
    return vec(real(given[axis]) for axis in range(length))


def is_finite(vector: Any) -> bool:
    return all(math.isfinite(x) for x in vector)


def length_limits(like: Any) -> tuple[float, float]:
    """In a kernel, return the least and the greatest of `LENGTHS` for a vector's dtype."""
    return LENGTHS[like.dtype == np.float64]
