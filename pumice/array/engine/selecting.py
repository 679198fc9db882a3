"""Reading and writing the elements at places that other arrays hold."""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core import copying
from pumice.array.core import operands as shapes
from pumice.array.core.base import A, BaseArray
from pumice.array.engine.mapping import apply
from pumice.array.engine.numbers import is_nonzero
from pumice.array.engine.scanning import scan
from pumice.array.kernels import selecting
from pumice.array.kernels.variadic import with_arguments
from pumice.language.dtypes import BOOL, INT32, INT64, KINDS
from pumice.language.signature import Options
from pumice.runtime.views import host


class Selection(NamedTuple):
    """Some elements of an array, laid out in a shape."""

    shape: shapes.Shape
    offsets: BaseArray[Any]
    """Each element's distance from the array's lowest one. They broadcast to the shape."""
    steps: tuple[int, ...]
    """What a step along each axis of the shape adds to an offset."""


def origin(x: BaseArray[A]) -> int:
    """Return the offset of the first element, which is 0 unless a stride is negative."""
    return -x.layout.below // x.dtype.itemsize


def gather(x: BaseArray[A], selection: Selection) -> A:
    result = x.new(x.dtype, selection.shape)
    _move(selecting.gather, x, selection, result)
    return result


def scatter(x: BaseArray[A], selection: Selection, values: BaseArray[A]) -> None:
    """`values` broadcast, and lie apart from `x`. Where an offset is negative, none is written."""
    _move(selecting.scatter, x, selection, values)


def _move(
    body: Callable[..., None], x: BaseArray[A], selection: Selection, other: BaseArray[A]
) -> None:
    shape, offsets, steps = selection
    if 0 in shape:
        return
    pairs = zip(shapes.axes_of(shape, [other, offsets]), steps, strict=True)
    axes = [shapes.Axis(axis.length, (*axis.steps, step)) for axis, step in pairs]
    axes = shapes.at_least_one(shapes.merged(axes), 3)
    lengths, (own, between, rest) = shapes.lengths(axes), zip(*(y.steps for y in axes), strict=True)
    # Numbers move as bits, so that all of one size share a kernel.
    dtype = np.dtype(f"u{x.dtype.itemsize}") if x.dtype in KINDS else x.dtype
    memory = x.alias(x.low_address, dtype, (x.layout.span,), None)
    other = other.alias(other.address, dtype, lengths, own)
    out, source = (other, memory) if body is selecting.gather else (memory, other)
    offsets = offsets.alias(offsets.address, INT64, lengths, between)
    checked = with_arguments(body, 3 + len(axes), Options())  # since the offsets are data
    checked.over(*lengths)((), out, source, offsets, *rest)


def _advance(index: Any, start: int, step: int) -> Any:
    return start + index * step


def offsets_along(x: BaseArray[A], indices: BaseArray[A], axis: int) -> BaseArray[A]:
    """Turn indices along an axis, which must be int64 and within its length, into offsets."""
    start, step = origin(x), x.layout.steps[axis]
    return indices if (start, step) == (0, 1) else apply(_advance, INT64, indices, start, step)


def has_negative(offsets: BaseArray[A]) -> bool:
    """Return whether any offset is negative. It waits for them."""
    flag = offsets.array_class.allocate(offsets.device, INT32, (1,), None, on_host=True)
    host.write(flag, np.zeros(1, INT32))
    selecting.flag_negative.over(offsets.size)(flag, offsets.dense_view((offsets.size,)))
    return bool(copying.read(flag))


def picked(x: BaseArray[A], indices: BaseArray[A], axis: int = 0) -> A:
    """Gather along an axis, at int64 indices that are known to be in range. If `x` has several
    axes, the indices have its shape."""
    steps = x.layout.steps
    rest = tuple(step * (n != axis) for n, step in enumerate(steps))
    offsets = offsets_along(x, indices, axis)
    return gather(x, Selection(indices.shape, offsets, rest if x.ndim > 1 else (0,) * indices.ndim))


def unsorted(values: BaseArray[A], order: BaseArray[A]) -> A:
    """Return the vector that has `values[i]` at `order[i]`. `order` is a permutation."""
    result = values.new(values.dtype, values.shape)
    scatter(result, Selection(order.shape, order, (0,)), values)
    return result


def running_count(x: BaseArray[A]) -> A:
    """Count the nonzero elements up to and with each one, as a vector in row-major order."""
    flags = x if x.dtype == BOOL and x.layout.is_dense else apply(is_nonzero, BOOL, x)
    return scan(operator.add, INT64, flags.dense_view((x.size,)), 0)


def rises(counts: BaseArray[A]) -> A:
    """Return the places where a `running_count` goes up. This waits to learn their number."""
    places = counts.new(INT64, (int(copying.read(counts[-1, ...])) if counts.size else 0,))
    if places.size:
        selecting.find_rises.over(counts.size)(places, counts)
    return places
