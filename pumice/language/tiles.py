"""The signatures of the functions on tiles. The front end gives them their meaning."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

from pumice.language.errors import PumiceError

MAX_ELEMENTS = 1 << 16

Shape = int | tuple[int] | tuple[int, int]
Index = Any


def shape_problem(shape: Sequence[int]) -> str | None:
    if len(shape) not in (1, 2):
        return f"a tile has one or two axes, and the shape {tuple(shape)} has {len(shape)}"
    if not all(n > 0 and n.bit_count() == 1 for n in shape):
        return f"each length of a tile must be a power of two, unlike those of {tuple(shape)}"
    if (size := math.prod(shape)) > MAX_ELEMENTS:
        return f"a tile has at most {MAX_ELEMENTS} elements, and {tuple(shape)} makes {size}"
    return None


def _outside_a_kernel(name: str) -> NoReturn:
    raise PumiceError(f"`tile.{name}` has a meaning only inside a `@pm.kernel` function")


def load(array: Any, index: Index, shape: Shape, fill: Any = 0) -> Any:
    """The tile that begins at an index, along the array's last axes. Past an edge it has `fill`."""
    _outside_a_kernel("load")


def store(array: Any, index: Index, x: Any) -> None:
    """Cast a tile to the array's dtype, and write what of it lies inside."""
    _outside_a_kernel("store")


def full(shape: Shape, value: Any, dtype: Any = None) -> Any:
    """With no `dtype`, it has the value's."""
    _outside_a_kernel("full")


def zeros(shape: Shape, dtype: Any) -> Any:
    _outside_a_kernel("zeros")


def arange(length: int, dtype: Any = int) -> Any:
    """0, 1, 2 and so on. As Python's integers do, they take the type that they meet."""
    _outside_a_kernel("arange")


def dot(a: Any, b: Any, *, tf32: bool = False) -> Any:
    """The matrix product. Narrow floats are multiplied and summed in float32, and narrow integers
    in 32 bits. So is a tile that the product is added to, in any order.

    With `tf32`, a device may use only the first 11 bits of each float32, on its tensor cores.
    """
    _outside_a_kernel("dot")


def where(condition: Any, x: Any, y: Any) -> Any:
    _outside_a_kernel("where")


def map(function: Callable[..., Any], /, *tiles: Any) -> Any:
    """A plain function of the tiles' elements, with broadcasting. It may branch and read arrays."""
    _outside_a_kernel("map")


def reduce(x: Any, op: Callable[..., Any], axis: int | None = None, keepdims: bool = False) -> Any:
    """Combine along an axis, or all. Neither order nor bracketing may matter to `op`."""
    _outside_a_kernel("reduce")


def sum(x: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    """Narrow floats are summed in float32, and bools and narrow integers in 32 bits."""
    _outside_a_kernel("sum")


def min(x: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    """It is NaN if an element is."""
    _outside_a_kernel("min")


def max(x: Any, axis: int | None = None, keepdims: bool = False) -> Any:
    """It is NaN if an element is."""
    _outside_a_kernel("max")
