"""Chooses the method for a product of matrices."""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import caster
from pumice.array.engine.reducing import Finish, reduce
from pumice.array.products import blas
from pumice.array.products.complexes import by_real_tiles
from pumice.array.products.loops import by_loops, has_many_points
from pumice.array.products.stacks import Product
from pumice.array.products.tiled import by_tiles
from pumice.language.dtypes import COMPLEX, FLOAT32, FLOAT64, KINDS, DType
from pumice.runtime.views import host_calls

_SHORT = 16
"""A sum of up to so many products is quickest in one thread."""
_FEW_RESULTS = 32
_TINY_SIDE, _SHALLOWEST_TILE = 24, 8
_SMALL_WORK, _SMALL_DEPTH = 1 << 23, 256
"""On a GPU, such a product takes no longer than its launch, by any method."""
_WORTH_A_CALL, _WORTH_THREADS = 1 << 12, 1 << 17
"""The multiplications that pay for a call of BLAS, and those that pay for waking our threads."""
_LARGE_SIDE, _LARGE_FOR_A_VECTOR = 256, 1 << 21
_LONGEST_FOR_BLAS = 1 << 12
"""BLAS adds up a product with a vector nearly in order, so a long one would be less accurate."""


def multiply(product: Product[A]) -> A:
    """Return a dense array of the product's shape. None of its lengths may be 0."""
    device = product.a.device
    if host_calls.is_available(device) and _suits_blas(product):
        return blas.by_blas(product)
    if _suits_a_reduction(product):
        a, b = product.a[..., None], product.b[..., None, :, :]
        return dot(a, b, -2, product.working, product.result)
    if device.driver.properties.has_tensor_cores and _suits_tiles(product):
        is_complex = product.result in COMPLEX
        return by_real_tiles(product) if is_complex else by_tiles(product)
    return by_loops(product)


def _suits_blas(product: Product[A]) -> bool:
    """BLAS is quickest for a small product, or a middling one whose layout does not suit vectors.

    Elsewhere our loops are as fast or faster, and leave no threads spinning afterwards. BLAS shares
    out no batch or depth.
    """
    if product.batch or not (product.result in (FLOAT32, FLOAT64) or product.result in COMPLEX):
        return False
    if product.work > blas.SMALL_WORK:  # Our loops would transpose `b`, for little use.
        has_few_rows = 1 < product.height <= _SHORT and product.width >= _LARGE_SIDE
        return has_few_rows and product.b.layout.steps[-2] == 1
    if (
        product.work <= _WORTH_A_CALL
        or product.depth > _LONGEST_FOR_BLAS
        or has_many_points(product)
    ):
        return False
    if product.shorter_side == 1:
        return product.result in COMPLEX or product.work >= _LARGE_FOR_A_VECTOR
    is_turned = any(x.layout.steps[-1] != 1 for x in (product.a, product.b))
    is_narrow = product.width < (2 * _SHORT if product.result in COMPLEX else _SHORT)
    return is_turned or is_narrow or product.work < _WORTH_THREADS


def _suits_a_reduction(product: Product[A]) -> bool:
    has_few_sums = product.height * product.width <= min(_FEW_RESULTS, product.depth // _SHORT)
    return product.depth > _SHORT and (product.shorter_side == 1 or has_few_sums)


def _suits_tiles(product: Product[A]) -> bool:
    if KINDS.get(product.result) != "float" and product.result not in COMPLEX:
        return False
    scale = 2 if product.result in COMPLEX else 1  # for the further launch that tiles then need
    is_tiny = max(product.height, product.width, product.depth) <= scale * _TINY_SIDE
    is_small = product.work <= scale * _SMALL_WORK and product.depth <= _SMALL_DEPTH
    is_shallow = product.depth < (_SHALLOWEST_TILE if product.shorter_side > _SHORT else _SHORT + 1)
    return not (is_tiny or is_small or is_shallow)


def dot(
    a: BaseArray[A],
    b: BaseArray[A],
    axis: int,
    working: DType,
    result: DType,
    conjugates: bool = False,
) -> A:
    """Add up the products along an axis, by a reduction, which shares each sum among threads."""
    times = _times(working, conjugates)
    return reduce(times, operator.add, working, [a, b], axis, empty=0, finish=Finish(result))


@cache
def _times(dtype: DType, conjugates: bool) -> Callable[..., Any]:
    return partial(_one_product, caster(dtype), conjugates)


def _one_product(cast: Any, conjugates: bool, a: Any, b: Any) -> Any:
    return (cast(a).conjugate() if conjugates else cast(a)) * cast(b)
