"""Products on the CPU by the BLAS that NumPy has."""

import numpy as np

from pumice.array.core.base import A, BaseArray
from pumice.array.products.stacks import Product, packed
from pumice.runtime.views.host_calls import HostCall

SMALL_WORK = 1 << 24
"""Up to some 200 µs of multiplications, which are done on the calling thread."""


def _multiply(c: np.ndarray, a: np.ndarray, b: np.ndarray) -> None:
    np.matmul(a, b, c)


_AT_ONCE, _IN_TURN = (HostCall(_multiply, 1, is_small) for is_small in (True, False))


def by_blas(product: Product[A]) -> A:
    c = product.a.new(product.result, product.shape)
    call = _AT_ONCE if product.work <= SMALL_WORK else _IN_TURN
    call(c, _suited(product, product.a), _suited(product, product.b))
    return c


def _suited(product: Product[A], x: BaseArray[A]) -> BaseArray[A]:
    """Return an operand, or a copy. With other strides, NumPy may fall back on a slow loop."""
    (height, width), (down, across) = x.shape[-2:], x.layout.steps[-2:]
    has_rows = across == 1 and (down >= width or height == 1)
    if x.dtype == product.result and (has_rows or (down == 1 and across >= height)):
        return x
    return packed(x, product.result, by_columns=abs(down) < abs(across))
