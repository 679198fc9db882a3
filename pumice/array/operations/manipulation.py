"""The same elements in another shape or order. The result is a view wherever NumPy's is."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from pumice.array.core import copying, deferral, operands
from pumice.array.core.base import A, BaseArray, checked, keeping_items
from pumice.array.core.joining import join
from pumice.array.core.operands import Shape, axis_number, axis_numbers, common_device
from pumice.array.core.plans import planned
from pumice.array.core.promotion import promote
from pumice.array.core.striding import MANY_ITEMS
from pumice.array.kernels.copying import rotate
from pumice.language.dtypes import KINDS

Axes = int | Sequence[int]


def _integers(given: Any) -> Shape:
    is_one = not isinstance(given, tuple | list) and not np.ndim(given)
    numbers: Any = (given,) if is_one else given
    return tuple(map(operator.index, numbers))


def _extents(given: Any) -> Shape:
    if min(extents := _integers(given), default=0) < 0:
        raise ValueError(f"{extents} has a negative length")
    return extents


def _along(axis: int, key: Any) -> tuple[Any, ...]:
    return *[slice(None)] * axis, key


def _with_axes(x: BaseArray[A], axes: Sequence[int | None]) -> A:
    """Return a view with these axes of `x`. `None` is a new one, of length 1."""
    shape = tuple(1 if axis is None else x.shape[axis] for axis in axes)
    steps = tuple(0 if axis is None else x.steps[axis] for axis in axes)
    view, own = cast(A, x.subview(0, shape, steps)), range(x.ndim)[x.ndim - len(x.item_shape) :]
    return view.with_items(x.item_shape) if [*axes[len(axes) - len(own) :]] == [*own] else view


def broadcast_shapes(*shapes: Sequence[int]) -> Shape:
    return operands.broadcast_shape([_extents(shape) for shape in shapes])


@planned
def broadcast_to(x: BaseArray[A], /, shape: Sequence[int]) -> A:
    """A view, which as in NumPy is read-only."""
    shape = _extents(shape)
    pairs = zip(reversed(checked(x).shape), reversed(shape), strict=False)
    if x.ndim > len(shape) or any(own not in (1, wanted) for own, wanted in pairs):
        raise ValueError(f"cannot broadcast the shape {x.shape} to {shape}")
    steps = tuple(axis.steps[0] for axis in operands.axes_of(shape, [x]))
    return cast(A, x.subview(0, shape, steps, is_writable=False))


@planned
def broadcast_arrays(*arrays: BaseArray[A]) -> tuple[A, ...]:
    shape = operands.broadcast_shape([checked(x).shape for x in arrays])
    return tuple(checked(x) if x.shape == shape else broadcast_to(x, shape) for x in arrays)


@planned
def reshape(x: BaseArray[A], /, shape: Axes, *, copy: bool | None = None) -> A:
    """A view if the steps allow one, and otherwise a copy. One length may be -1."""
    given = _integers(shape)
    known = math.prod(n for n in given if n != -1)
    shape = tuple(checked(x).size // known if n == -1 and known else n for n in given)
    if given.count(-1) > 1 or min(shape, default=0) < 0 or math.prod(shape) != checked(x).size:
        raise ValueError(f"cannot reshape an array of shape {x.shape} into {given}")
    if not copy and (not x.layout.is_dense or (x.given_steps and shape == x.shape)):
        try:
            return keeping_items(x.view_like(x.model().reshape(shape, copy=False)), [x])
        except ValueError:
            if copy is not None:
                message = f"this view of shape {x.shape} can take the shape {shape} only as a copy"
                raise ValueError(message) from None
    if copy or not x.layout.is_dense:
        x = copying.clone(x)
    return keeping_items(x.dense_view(shape), [x])


@planned
def permute_dims(x: BaseArray[A], /, axes: Sequence[int]) -> A:
    if len(order := axis_numbers(tuple(axes), checked(x).ndim)) != x.ndim:
        raise ValueError(f"the axes {axes} do not match an array of shape {x.shape}")
    return _with_axes(x, order)


@planned
def moveaxis(x: BaseArray[A], source: Axes, destination: Axes, /) -> A:
    moved, places = (axis_numbers(_integers(y), checked(x).ndim) for y in (source, destination))
    if len(moved) != len(places):
        raise ValueError(f"the axes {source} and their places {destination} differ in number")
    placed = dict(zip(places, moved, strict=True))
    rest = (axis for axis in range(x.ndim) if axis not in moved)
    return _with_axes(x, [placed[n] if n in placed else next(rest) for n in range(x.ndim)])


@planned
def expand_dims(x: BaseArray[A], /, axis: Axes = 0) -> A:
    ndim = checked(x).ndim + len(given := _integers(axis))
    new, old = axis_numbers(given, ndim), iter(x.shape)
    return reshape(x, tuple(1 if n in new else next(old) for n in range(ndim)))


@planned
def squeeze(x: BaseArray[A], /, axis: Axes) -> A:
    dropped = axis_numbers(_integers(axis), checked(x).ndim)
    if any(x.shape[n] != 1 for n in dropped):
        raise ValueError(f"cannot squeeze axis {axis} of the shape {x.shape}: its length is not 1")
    return _with_axes(x, [n for n in range(x.ndim) if n not in dropped])


@planned
def flip(x: BaseArray[A], /, *, axis: Axes | None = None) -> A:
    flipped = axis_numbers(axis, checked(x).ndim)
    return x[*(slice(None, None, -1 if n in flipped else 1) for n in range(x.ndim)), ...]


def unstack(x: BaseArray[A], /, *, axis: int = 0) -> tuple[A, ...]:
    stacked = moveaxis(x, axis, 0)
    return tuple(stacked[n] for n in range(stacked.shape[0]))


@planned
def concat(arrays: Sequence[BaseArray[A]], /, *, axis: int | None = 0) -> A:
    """With no `axis`, the arrays are flattened first."""
    if not (arrays := [checked(x) for x in arrays]):
        raise ValueError("there must be at least one array to join")
    common_device(arrays)
    dtype = promote([x.dtype for x in arrays])
    if axis is None:
        arrays, axis = [reshape(x, -1) for x in arrays], 0
    axis = axis_number(axis, arrays[0].ndim)
    before, after = arrays[0].shape[:axis], arrays[0].shape[axis + 1 :]
    for x in arrays:
        if x.ndim != arrays[0].ndim or (x.shape[:axis], x.shape[axis + 1 :]) != (before, after):
            raise ValueError(
                f"cannot join the shapes {arrays[0].shape} and {x.shape} along axis {axis}"
            )
    result = arrays[0].new(dtype, (*before, sum(x.shape[axis] for x in arrays), *after))
    join(result, arrays, axis)
    return keeping_items(result, arrays)


@planned
def stack(arrays: Sequence[BaseArray[A]], /, *, axis: int = 0) -> A:
    arrays = list(arrays)
    if len(shapes := list(dict.fromkeys(checked(x).shape for x in arrays))) > 1:
        raise ValueError(f"cannot stack the shapes {shapes[0]} and {shapes[1]}")
    return concat([expand_dims(x, operator.index(axis)) for x in arrays], axis=axis)


@planned
def roll(x: BaseArray[A], /, shift: Axes, *, axis: Axes | None = None) -> A:
    """With no `axis`, the elements move in row-major order."""
    if axis is None:
        return reshape(roll(reshape(x, -1), shift, axis=0), x.shape)
    shifts, axes, totals = _integers(shift), _integers(axis), [0] * checked(x).ndim
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise ValueError(f"the shifts {shift} and the axes {axis} differ in number")
    is_paired = len(shifts) == len(axes)
    for by, number in (
        zip(shifts, axes, strict=True) if is_paired else itertools.product(shifts, axes)
    ):
        totals[axis_number(number, x.ndim)] += by
    cuts = [(n, cut) for n, by in enumerate(totals) if x.size and (cut := -by % x.shape[n])]
    if not cuts:
        return copying.clone(checked(x))
    result = x.new(x.dtype, x.shape)
    if x.size < MANY_ITEMS and x.dtype in KINDS and not deferral.thread.recorder:
        starts = tuple(dict(cuts).get(n, 0) for n in range(x.ndim))
        rotate.over(x.shape)(result, x, starts)  # which spares the host its views
    else:
        _roll_into(result, x, cuts)
    return result


def _roll_into(result: BaseArray[A], x: BaseArray[A], cuts: Sequence[tuple[int, int]]) -> None:
    """Cut `x` at a position along each of some axes, and swap the two parts."""
    (axis, cut), *others = cuts
    parts = x[_along(axis, slice(cut, None))], x[_along(axis, slice(cut))]
    if not others:
        join(result, parts, axis)
        return
    for place, part in zip((slice(-cut), slice(-cut, None)), parts, strict=True):
        _roll_into(result[_along(axis, place)], part, others)


@planned
def tile(x: BaseArray[A], repetitions: Sequence[int], /) -> A:
    counts = _extents(repetitions)
    ndim = max(checked(x).ndim, len(counts))
    counts, shape = ((1,) * (ndim - len(given)) + given for given in (counts, x.shape))
    lengths = [count * length for count, length in zip(counts, shape, strict=True)]
    if 0 in lengths:
        return x.new(x.dtype, lengths)
    # Each axis becomes two, as (length in `x`, length in the result). Those of 1 are left out.
    pairs = [
        pair
        for count, length in zip(counts, shape, strict=True)
        for pair in ((1, count), (length, length))
        if pair[1] > 1
    ]
    whole = broadcast_to(reshape(x, [own for own, _ in pairs]), [n for _, n in pairs])
    return reshape(whole, lengths, copy=True)
