"""Products of matrices, vectors and tensors."""

import math
import operator
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.promotion import promote
from pumice.array.engine import operands as shapes
from pumice.array.engine.numbers import converted, number_type
from pumice.array.engine.reducing import reduce
from pumice.array.kernels.linear import SIDE, multiply, multiply_tiles
from pumice.array.operations.functional import sum_types
from pumice.array.operations.manipulation import moveaxis, permute_dims, reshape
from pumice.language.dtypes import COMPLEX, FLOAT32, KINDS, DType
from pumice.language.signature import MAX_GRID

__all__ = ["matmul", "matrix_transpose", "tensordot", "vecdot"]

_FEW_RESULTS, _LEAST_FOR_TILES = 1024, 48
_ROOMY = 160 << 10
"""With this much shared memory, a GPU has tensor cores and room for several large tiles."""


def _types(name: str, x1: BaseArray[A], x2: BaseArray[A]) -> tuple[DType, DType]:
    """Return the dtype in which products are added up, and the dtype of the result."""
    result = promote([number_type(name, x1), number_type(name, x2)])
    shapes.common_device([x1, x2])
    return sum_types(result)[0] if KINDS.get(result) == "float" else result, result


def _times(cast: Any, conjugates: bool, a: Any, b: Any) -> Any:
    return (cast(a).conjugate() if conjugates else cast(a)) * cast(b)


@cache
def _product(dtype: DType, conjugates: bool) -> Callable[..., Any]:
    return partial(_times, dtype.type, conjugates)


def _dot(
    a: BaseArray[A],
    b: BaseArray[A],
    axis: int,
    types: tuple[DType, DType],
    conjugates: bool = False,
) -> A:
    working, result = types
    total = reduce(_product(working, conjugates), operator.add, working, [a, b], axis, empty=0)
    return converted(total, result)


def _multiply(
    a: BaseArray[A],
    b: BaseArray[A],
    batch: shapes.Shape,
    types: tuple[DType, DType],
    tf32: bool = False,
) -> A:
    (height, depth), width = a.shape[-2:], b.shape[-1]
    # A reduction shares a long sum between threads, which pays where there are few results.
    if min(height, width) < SIDE or height * width < min(depth, _FEW_RESULTS) or not depth:
        return _dot(a[..., None], b[..., None, :, :], -2, types)
    c = a.new(types[1], (*batch, height, width))
    if c.size:
        corners = (x.subview(0, x.shape[:-2], x.layout.steps[:-2]) for x in (c, a, b))
        axes = shapes.merged(shapes.axes_of(batch, list(corners))) if batch else []
        has_tiles = min(height, width) >= _LEAST_FOR_TILES and KINDS.get(c.dtype) == "float"

        def stacked(x: BaseArray[A], position: int) -> BaseArray[A]:
            steps = *(axis.steps[position] for axis in axes), *x.layout.steps[-2:]
            lengths = (axis.length if axis.steps[position] or not has_tiles else 1 for axis in axes)
            return x.subview(0, (*lengths, *x.shape[-2:]), steps)

        operands = stacked(c, 0), stacked(a, 1), stacked(b, 2), types[0].type
        if has_tiles:
            _by_tiles(*operands, tf32 and c.dtype == FLOAT32)
        else:
            squares = -(-height // SIDE), -(-width // SIDE)
            multiply.over(*shapes.lengths(axes), *squares)(*operands)
    return c


def _by_tiles(c: BaseArray[A], a: BaseArray[A], b: BaseArray[A], cast: Any, tf32: bool) -> None:
    """Multiply with the largest tiles that leave enough of them to fill the device."""
    device, size, (*batch, height, width) = c.device, c.dtype.itemsize, c.shape
    most_blocks = MAX_GRID[0]
    if device.driver.properties.has_lanes:
        choices = [(128, 128, 128), (64, 64, 128)]
    elif (size > 2 and not tf32) or device.max_shared_bytes < _ROOMY:
        choices = [(128, 128, 16)] * (size < 8) + [(64, 64, 16)]
    else:  # A product of fp8 takes registers of its own, beside those of the total.
        choices = [(128, 256, 64)] * (size == 2) + [(128, x, 128 // size) for x in (128, 64)]
        # One block fills a multiprocessor, so it should stay, and load ahead for its next tile.
        most_blocks = device.multiprocessors

    def count(sizes: Sequence[int]) -> int:
        return math.prod(batch) * -(-height // sizes[0]) * -(-width // sizes[1])

    sizes = next((x for x in choices if 4 * count(x) >= 3 * device.multiprocessors), choices[-1])
    multiply_tiles.tiles(min(count(sizes), most_blocks))(c, a, b, cast, count(sizes), sizes, tf32)


def matmul(x1: BaseArray[A], x2: BaseArray[A], /, *, tf32: bool = False) -> A:
    """The product of the matrices in the last two axes, while the others broadcast.

    A vector counts as a row on the left and as a column on the right, and that axis is dropped.
    With `tf32`, a GPU may use only the first 11 bits of each float32, on its tensor cores.
    """
    types = _types("matmul", x1, x2)
    problem = f"the shapes {x1.shape} and {x2.shape} cannot be multiplied as matrices"
    if not (x1.ndim and x2.ndim):
        raise ValueError(problem)
    a, b = x1[None] if x1.ndim == 1 else x1, x2[:, None] if x2.ndim == 1 else x2
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(problem)
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise ValueError(problem) from None
    product = _multiply(a, b, batch, types, bool(tf32))
    if min(x1.ndim, x2.ndim) > 1:
        return product
    return product[..., *(0 if x.ndim == 1 else slice(None) for x in (x1, x2))]


def matrix_transpose(x: BaseArray[A], /) -> A:
    """A view with the last two axes swapped."""
    if checked(x).ndim < 2:
        raise ValueError(f"an array of shape {x.shape} holds no matrix")
    return moveaxis(x, -1, -2)


def tensordot(
    x1: BaseArray[A], x2: BaseArray[A], /, *, axes: int | tuple[Sequence[int], Sequence[int]] = 2
) -> A:
    """The sum of products over pairs of axes: those listed for each array or, given a number,
    that many of the last of `x1` and the first of `x2`."""
    _types("tensordot", x1, x2)
    problem = f"the shapes {x1.shape} and {x2.shape} cannot be contracted with `axes={axes}`"
    if not isinstance(axes, Sequence):
        if not 0 <= operator.index(axes) <= min(x1.ndim, x2.ndim):
            raise ValueError(problem)
        axes = range(x1.ndim - axes, x1.ndim), range(axes)
    first, second = (
        shapes.axis_numbers(tuple(own) if np.iterable(own) else (own,), x.ndim)
        for own, x in zip(axes, (x1, x2), strict=True)
    )
    if (summed := [x1.shape[n] for n in first]) != [x2.shape[n] for n in second]:
        raise ValueError(problem)
    a = permute_dims(x1, (*(n for n in range(x1.ndim) if n not in first), *first))
    b = permute_dims(x2, (*second, *(n for n in range(x2.ndim) if n not in second)))
    left, depth, right = a.shape[: a.ndim - len(first)], math.prod(summed), b.shape[len(second) :]
    product = matmul(reshape(a, (math.prod(left), depth)), reshape(b, (depth, math.prod(right))))
    return reshape(product, (*left, *right))


def vecdot(x1: BaseArray[A], x2: BaseArray[A], /, *, axis: int = -1) -> A:
    """The sum along an axis of the conjugate of `x1` times `x2`, while the others broadcast."""
    types = _types("vecdot", x1, x2)
    a, b = (moveaxis(x, shapes.axis_number(axis, x.ndim), -1) for x in (x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"the shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    return _dot(a, b, -1, types, x1.dtype in COMPLEX)
