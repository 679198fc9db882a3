"""A product of two stacks of matrices, and the views and copies that its methods share."""

import math
from dataclasses import dataclass
from typing import Generic

from pumice.array.core import copying
from pumice.array.core import operands as shapes
from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import Shape
from pumice.array.engine.mapping import apply_into
from pumice.array.kernels import linear as kernels
from pumice.language.dtypes import COMPLEX, DType
from pumice.runtime.views.view import ALIGNMENT

_CACHE_LINE_BYTES = 128
_FEW_PIECES = 16
_FOR_FEW_PIECES, _FOR_MANY_PIECES = (4, 512), (32, 32)


@dataclass(frozen=True)
class Product(Generic[A]):
    """`a @ b`. Each has the axes of the batch, which are 1 long where it is broadcast."""

    a: BaseArray[A]
    b: BaseArray[A]
    batch: Shape
    working: DType
    """The dtype in which products are added up."""
    result: DType
    tf32: bool = False

    @property
    def height(self) -> int:
        return self.a.shape[-2]

    @property
    def width(self) -> int:
        return self.b.shape[-1]

    @property
    def depth(self) -> int:
        return self.a.shape[-1]

    @property
    def shorter_side(self) -> int:
        return min(self.height, self.width)

    @property
    def shape(self) -> Shape:
        return *self.batch, self.height, self.width

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def work(self) -> int:
        """The number of multiplications."""
        return self.size * self.depth


def stacked(
    a: BaseArray[A], b: BaseArray[A], batch: Shape
) -> tuple[BaseArray[A], BaseArray[A], Shape]:
    """Return operands, and a batch with the fewest axes, that give the same results in order.

    Matrices that all meet the same right operand become one tall matrix.
    """
    if b.shape[-1] == 1:  # A column lies in memory as a row does, and only rows can be joined.
        a, b = transposed(b), transposed(a)
    a_axes, b_axes = (shapes.axes_of((*batch, *x.shape[-2:]), [x]) for x in (a, b))
    pairs = zip(a_axes[:-2], b_axes[:-2], strict=True)
    axes = shapes.merged([shapes.Axis(x.length, x.steps + y.steps) for x, y in pairs])
    if axes and not axes[-1].steps[1]:
        outer = shapes.Axis(axes[-1].length, axes[-1].steps[:1])
        if len(rows := shapes.merged([outer, a_axes[-2]])) == 1:
            axes, a_axes[-2] = axes[:-1], rows[0]

    def view(x: BaseArray[A], position: int, own: list[shapes.Axis]) -> BaseArray[A]:
        steps = [axis.steps[position] for axis in axes]
        lengths = [axis.length if step else 1 for axis, step in zip(axes, steps, strict=True)]
        return x.subview(0, (*lengths, *shapes.lengths(own)), (*steps, *(y.steps[0] for y in own)))

    return view(a, 0, a_axes[-2:]), view(b, 1, b_axes[-2:]), shapes.lengths(axes)


def transposed(x: BaseArray[A]) -> BaseArray[A]:
    (*batch, height, width), (*steps, down, across) = x.shape, x.layout.steps
    return x.subview(0, (*batch, width, height), (*steps, across, down))


def alignment_for(length: int, dtype: DType) -> int:
    """Return the multiple of bytes at which rows of some length should start."""
    return _CACHE_LINE_BYTES if length * dtype.itemsize >= 8 * _CACHE_LINE_BYTES else ALIGNMENT


def padded(like: BaseArray[A], dtype: DType, shape: Shape) -> BaseArray[A]:
    """Allocate matrices whose rows are aligned."""
    unit = alignment_for(shape[-1], dtype) // dtype.itemsize
    whole = like.new(dtype, (*shape[:-1], -(-shape[-1] // unit) * unit))
    return whole.subview(0, shape, whole.layout.dense_steps)


def packed(x: BaseArray[A], dtype: DType, by_columns: bool) -> BaseArray[A]:
    """Copy matrices into `padded` rows, or columns."""
    if by_columns:
        return transposed(packed(transposed(x), dtype, False))
    copy = padded(x, dtype, x.shape)
    if dtype == x.dtype:
        copying.assign(copy, x)
    else:
        apply_into(copy, shapes.unchanged, x)
    return copy


def as_real(x: BaseArray[A]) -> BaseArray[A]:
    """View complex rows, which must be contiguous, as real rows that are twice as long."""
    if x.dtype not in COMPLEX:
        return x
    steps = *(2 * step for step in x.layout.steps[:-1]), 1
    return x.alias(x.address, COMPLEX[x.dtype], (*x.shape[:-1], 2 * x.shape[-1]), steps)


def added_up(pieces: BaseArray[A], dtype: DType) -> A:
    """Add up, along the first axis, the products over each piece of the depth."""
    count, c = pieces.shape[0], pieces.new(dtype, pieces.shape[1:])
    total, rows = as_real(c.dense_view([c.size])), as_real(pieces.dense_view([count, c.size]))
    sizes = _FOR_FEW_PIECES if count <= _FEW_PIECES else _FOR_MANY_PIECES
    kernels.add_pieces.tiles(-(-total.size // sizes[1]))(total, rows, sizes)
    return c
