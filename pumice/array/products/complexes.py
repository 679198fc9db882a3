"""A complex product as one real product, with the same four multiplications for each pair.

A contiguous row of complex numbers is also a real row, of real and imaginary parts in turn. To use
that, one of the three matrices is doubled: whichever moves least memory.
"""

from dataclasses import replace
from typing import Any

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray
from pumice.array.engine.mapping import apply
from pumice.array.kernels.linear import with_turned_rows
from pumice.array.products.stacks import Product, as_real, packed, padded, transposed
from pumice.array.products.tiled import by_tiles
from pumice.language.dtypes import COMPLEX


def by_real_tiles(product: Product[A]) -> A:
    def copied(x: BaseArray[A]) -> int:
        return 0 if _has_rows(product, x) else 2 * x.size

    a, b = product.a, product.b
    moved = {
        _with_doubled_right: 4 * b.size + copied(a),
        _with_doubled_left: 4 * a.size + copied(transposed(b)) + 2 * product.size,
        _with_doubled_result: 4 * product.size + copied(transposed(a)) + copied(b),
    }
    return min(moved, key=moved.__getitem__)(product)


def _with_doubled_right(product: Product[A]) -> A:
    """A real part of `a` meets a row of `b`, and its imaginary part meets that row times i."""
    *batch, depth, width = product.b.shape
    doubled = padded(product.b, product.result, (*batch, 2 * depth, width))
    with_turned_rows.over(*product.b.shape)(doubled, product.b)
    return _real_product(product, _real_rows(product, product.a), as_real(doubled))


def _with_doubled_left(product: Product[A]) -> A:
    turned = _with_doubled_right(replace(product, a=transposed(product.b), b=transposed(product.a)))
    copying.assign(c := turned.new(product.result, product.shape), transposed(turned))
    return c


def _with_doubled_result(product: Product[A]) -> A:
    """The real and the imaginary parts of `a` each give a row, and those two are then joined."""
    left = transposed(_real_rows(product, transposed(product.a)))
    parts = _real_product(product, left, _real_rows(product, product.b))
    return apply(_joined, product.result, parts[..., 0::2, :], parts[..., 1::2, :])


def _joined(of_real: Any, of_imaginary: Any) -> Any:
    return complex(of_real.real - of_imaginary.imag, of_real.imag + of_imaginary.real)


def _has_rows(product: Product[A], x: BaseArray[A]) -> bool:
    return x.dtype == product.result and x.layout.steps[-1] == 1


def _real_rows(product: Product[A], x: BaseArray[A]) -> BaseArray[A]:
    return as_real(x if _has_rows(product, x) else packed(x, product.result, by_columns=False))


def _real_product(product: Product[A], a: BaseArray[A], b: BaseArray[A]) -> A:
    """Multiply real matrices, and view the rows of the result as complex."""
    part = COMPLEX[product.result]
    c = by_tiles(replace(product, a=a, b=b, working=part, result=part), other_launches=1)
    return c.alias(c.address, product.result, (*c.shape[:-1], product.width), None)
