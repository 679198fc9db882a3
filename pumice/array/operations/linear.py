"""Products of matrices, vectors and tensors."""

import math
import operator
from collections.abc import Sequence

import numpy as np

from pumice.array.core import operands as shapes
from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.plans import planned
from pumice.array.core.promotion import promote
from pumice.array.engine.numbers import number_type
from pumice.array.operations.functional import sum_types
from pumice.array.operations.manipulation import moveaxis, permute_dims, reshape
from pumice.array.products.methods import dot, multiply
from pumice.array.products.stacks import Product, stacked
from pumice.language.dtypes import COMPLEX, FLOAT32, KINDS, DType

__all__ = ["matmul", "matrix_transpose", "tensordot", "vecdot"]


def _types(name: str, x1: BaseArray[A], x2: BaseArray[A]) -> tuple[DType, DType]:
    """Return the dtype in which products are added up, and the dtype of the result."""
    result = promote([number_type(name, x1), number_type(name, x2)])
    shapes.common_device([x1, x2])
    return sum_types(result)[0] if KINDS.get(result) == "float" else result, result


@planned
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
    shape = *batch, *x1.shape[-2:-1], *(x2.shape[-1:] if x2.ndim > 1 else ())
    if not shape:
        return dot(x1, x2, 0, *types)
    if 0 in (*shape, a.shape[-1]):
        return dot(a[..., None], b[..., None, :, :], -2, *types).dense_view(shape)
    product = Product(*stacked(a, b, batch), *types, bool(tf32) and types[1] == FLOAT32)
    return multiply(product).dense_view(shape)


@planned
def matrix_transpose(x: BaseArray[A], /) -> A:
    """A view with the last two axes swapped."""
    if checked(x).ndim < 2:
        raise ValueError(f"an array of shape {x.shape} holds no matrix")
    return moveaxis(x, -1, -2)


@planned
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


@planned
def vecdot(x1: BaseArray[A], x2: BaseArray[A], /, *, axis: int = -1) -> A:
    """The sum along an axis of the conjugate of `x1` times `x2`, while the others broadcast."""
    types = _types("vecdot", x1, x2)
    a, b = (moveaxis(x, shapes.axis_number(axis, x.ndim), -1) for x in (x1, x2))
    if a.shape[-1] != b.shape[-1]:
        raise ValueError(f"the shapes {x1.shape} and {x2.shape} differ along axis {axis}")
    return dot(a, b, -1, *types, x1.dtype in COMPLEX)
