"""Products by a plain loop for each result, for any dtype on any device.

The compiler's scheduler blocks the loop for registers and caches, and keeps each sum in order.
"""

from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import caster
from pumice.array.engine.numbers import converted
from pumice.array.kernels import linear as kernels
from pumice.array.products.stacks import Product, added_up, transposed
from pumice.language.dtypes import COMPLEX

_ENOUGH_SUMS = 1 << 19
"""So many sums keep a large device busy."""
_SHORTEST_PIECE, _FEWEST_PIECES = 256, 4
_USES_WORTH_CONVERTING = 256
_CACHED_BYTES = 256 << 10
_MANY_POINTS, _POINT = 256, 4
"""The fewest rows that are worth a kernel of their own, and the most numbers in each."""


def by_loops(product: Product[A]) -> A:
    """With few results, a long depth is cut into pieces, which is also more accurate."""
    depth, a, b = product.depth, product.a, product.b
    if product.a.device.driver.properties.has_lanes:  # whose loop would convert them many times
        a, b = (
            converted(x, product.working) if product.work >= _USES_WORTH_CONVERTING * x.size else x
            for x in (a, b)
        )
    length = max(1 << (product.work // _ENOUGH_SUMS).bit_length(), _SHORTEST_PIECE)
    whole, rest = divmod(depth, length)
    if whole < _FEWEST_PIECES:
        _launch(product, c := a.new(product.result, product.shape), a, b)
        return c
    pieces = a.new(product.working, (whole + bool(rest), *product.shape))

    def launch(first: int, count: int, deep: int) -> None:
        c = pieces.subview(first * product.size, (count, *product.shape), None)
        start = first * length
        _launch(product, c, _cut(a, -1, start, count, deep), _cut(b, -2, start, count, deep))

    launch(0, whole, length)
    if rest:
        launch(whole, 1, rest)
    return added_up(pieces, product.result)


def _cut(x: BaseArray[A], axis: int, start: int, count: int, length: int) -> BaseArray[A]:
    """View `count` pieces of an axis, from `start` on, along a new first axis."""
    shape, step = list(x.shape), x.layout.steps[axis]
    shape[axis] = length
    return x.subview(start * step, (count, *shape), (length * step, *x.layout.steps))


def _launch(product: Product[A], c: BaseArray[A], a: BaseArray[A], b: BaseArray[A]) -> None:
    def broadcast(x: BaseArray[A]) -> BaseArray[A]:
        steps = [step * (n > 1) for n, step in zip(x.shape, x.layout.steps, strict=True)]
        return x.subview(0, (*c.shape[:-2], *x.shape[-2:]), steps)

    a, b, cast = broadcast(a), broadcast(b), caster(product.working)
    if has_many_points(product):
        if product.width > product.height:
            c, a, b = map(transposed, (c, b, a))
        kernels.transform_points.over(c.shape[:-1])(c, a, b, cast, *b.shape[-2:])
        return
    if product.working in COMPLEX:
        launch = kernels.multiply_complex.over(*c.shape)
    elif _streams_rows(product, a, b):
        bands = -(-product.height // kernels.ROWS)
        launch = kernels.multiply_rows.over(*c.shape[:-2], bands, product.width)
    else:
        launch = kernels.multiply.over(*c.shape)
    launch(c, a, b, cast)


def has_many_points(product: Product[A]) -> bool:
    """Return whether a CPU is to multiply many short rows, or columns, by a tiny matrix."""
    is_long = max(product.height, product.width) >= _MANY_POINTS
    is_thin = max(product.shorter_side, product.depth) <= _POINT
    return is_long and is_thin and product.a.device.driver.properties.has_lanes


def _streams_rows(product: Product[A], a: BaseArray[A], b: BaseArray[A]) -> bool:
    """Return whether a CPU's vectors can take `b` from the cache as it lies, with no packing."""
    is_cached = b.shape[-2] * product.width * b.dtype.itemsize <= _CACHED_BYTES
    is_roomy = product.height >= kernels.ROWS and min(product.width, product.depth) > 16
    has_rows = a.layout.steps[-1] == b.layout.steps[-1] == 1
    return b.device.driver.properties.has_lanes and has_rows and is_cached and is_roomy
