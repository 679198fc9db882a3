"""Products of floats on a GPU with tensor cores, by a kernel on tiles."""

import math

from pumice.array.core.base import A, BaseArray
from pumice.array.kernels.linear import multiply_tiles
from pumice.array.products import tilings
from pumice.array.products.stacks import Product, added_up, alignment_for, packed
from pumice.array.products.tilings import Route
from pumice.runtime.views.view import ALIGNMENT


def by_tiles(product: Product[A], other_launches: int = 0) -> A:
    """Multiply the operands as numbers of the result's dtype."""
    operands = (product.a, -1), (product.b, -2)
    problem = tilings.Problem(
        matrices=math.prod(product.batch),
        height=product.height,
        width=product.width,
        depth=product.depth,
        itemsize=product.result.itemsize,
        tf32=product.tf32,
        operand_sizes=(product.a.size, product.b.size),
        routes=tuple(_routes(product, *x) for x in operands),
        other_launches=other_launches,
        multiprocessors=product.a.device.multiprocessors,
        shared_bytes=product.a.device.max_shared_bytes,
    )
    division = tilings.quickest(problem)
    tiling, pieces = division.tiling, division.pieces
    a, b = (
        packed(x, product.result, _along(product, x, axis) == -2) if route is Route.PACKED else x
        for (x, axis), route in zip(operands, division.routes, strict=True)
    )
    c = a.new(product.result if pieces == 1 else product.working, (pieces, *product.shape))
    count, blocks = division.tiles * pieces, division.blocks(problem.multiprocessors)
    launch = multiply_tiles.tiles(blocks, warps=tiling.warps, stages=tiling.stages)
    launch(c, a, b, product.working.type, count, division.steps, tiling.sizes, product.tf32)
    return c.dense_view(product.shape) if pieces == 1 else added_up(c, product.result)


def _routes(product: Product[A], x: BaseArray[A], depth_axis: int) -> tuple[Route, ...]:
    if x.dtype != product.result:
        return (Route.PACKED,)
    along, is_wide = _along(product, x, depth_axis), x.dtype.itemsize >= 4 and not product.tf32
    if not _is_aligned(x, along, ALIGNMENT):
        return Route.PACKED, Route.SINGLY if is_wide else Route.BY_WORKERS
    # Only narrow floats are multiplied so fast that the loads set the pace.
    if is_wide or _is_aligned(x, along, alignment_for(x.shape[along], x.dtype)):
        return (Route.DIRECT,)
    return Route.PACKED, Route.STRADDLING


def _along(product: Product[A], x: BaseArray[A], depth_axis: int) -> int:
    """Return the axis along which an operand should be contiguous."""
    if product.result.itemsize == 1 or product.tf32:  # Tensor cores cannot transpose these.
        return depth_axis
    return -2 if abs(x.layout.steps[-2]) < abs(x.layout.steps[-1]) else -1


def _is_aligned(x: BaseArray[A], along: int, nbytes: int) -> bool:
    """Return whether `x` is made of contiguous lines, a multiple of `nbytes` apart."""
    axes, unit = list(zip(x.shape, x.layout.steps, strict=True)), nbytes // x.dtype.itemsize
    if axes.pop(along)[1] != 1 or x.layout.misalignment:
        return False
    return all(n == 1 or (step > 0 and step % unit == 0) for n, step in axes)
