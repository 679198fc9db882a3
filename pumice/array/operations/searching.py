"""Finding where elements are."""

import operator
from collections.abc import Callable
from functools import partial
from typing import Any, Literal

import numpy as np

from pumice.array.core.base import A, BaseArray, Operand
from pumice.array.core.operands import common_device
from pumice.array.core.plans import planned
from pumice.array.core.promotion import promote, type_of
from pumice.array.engine.extremes import first_extreme
from pumice.array.engine.indexing.compacting import coordinates
from pumice.array.engine.numbers import converted, is_nonzero, number_type
from pumice.array.engine.reducing import reduce
from pumice.array.kernels import searching
from pumice.array.operations.importing import filled
from pumice.array.operations.indexing import take
from pumice.array.operations.manipulation import reshape
from pumice.language.dtypes import COMPLEX, INT64, integer_range

__all__ = ["argmax", "argmin", "count_nonzero", "nonzero", "searchsorted"]

_SEARCHING_BLOCKS, _SEARCHING_THREADS = 4, 512
"""What fills one multiprocessor."""


@planned
def argmax(x: BaseArray[A], /, *, axis: int | None = None, keepdims: bool = False) -> A:
    """The index of the first greatest element, or of the first NaN. With no axis, it is flat."""
    return first_extreme("argmax", x, axis, keepdims, seeks_least=False)


@planned
def argmin(x: BaseArray[A], /, *, axis: int | None = None, keepdims: bool = False) -> A:
    """The index of the first least element, or of the first NaN. With no axis, it is flat."""
    return first_extreme("argmin", x, axis, keepdims, seeks_least=True)


@planned
def count_nonzero(
    x: BaseArray[A], /, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> A:
    """How many elements are not zero."""
    number_type("count_nonzero", x)
    return reduce(is_nonzero, operator.add, INT64, [x], axis, keepdims, 0)


def nonzero(x: BaseArray[A], /) -> tuple[A, ...]:
    """For each axis, the indices of the elements that are not zero. It waits for their number."""
    number_type("nonzero", x)
    if not x.ndim:
        raise ValueError("`nonzero` takes an array of at least one axis, and the shape is ()")
    return coordinates(x)


def comparable(name: str, x1: Operand[A], x2: Operand[A]) -> tuple[A, A]:
    """Return two operands, of which one may be a number, as arrays of one device and dtype.

    Integers keep their own dtypes: a kernel compares uint64 and int64 exactly, as promotion cannot.
    """
    device = common_device([x1, x2])

    def as_array(x: Any, other: Any) -> A:
        if not isinstance(x, int | float | complex | np.generic):
            number_type(name, x)
            return x
        dtype = promote([number_type(name, other), type_of(x)])
        fits = dtype.kind not in "iu" or int(x.real) in integer_range(dtype)
        return filled(other.array_class, (), x, dtype if fits else None, device=device)

    x1, x2 = as_array(x1, x2), as_array(x2, x1)
    if x1.dtype.kind in "iu" and x2.dtype.kind in "iu":
        return x1, x2
    dtype = promote([x1.dtype, x2.dtype])
    return converted(x1, dtype), converted(x2, dtype)


def _searcher(ordered: BaseArray[A], count: int) -> Callable[..., None]:
    """Samples pay on a GPU, if each block makes about as many searches as it takes samples."""
    device, samples = ordered.device, searching.SAMPLE_BYTES // ordered.dtype.itemsize
    blocks = _SEARCHING_BLOCKS * device.multiprocessors
    has_lanes = device.driver.properties.has_lanes
    if has_lanes or min(ordered.size, count // blocks) < samples // 2:
        steps = ordered.size.bit_length() if has_lanes else None
        return partial(searching.search.over(count), steps=steps)
    block = min(_SEARCHING_THREADS, device.driver.properties.max_block_size)
    return searching.search_from_samples[blocks, block]


@planned
def searchsorted(
    x1: BaseArray[A],
    x2: BaseArray[A] | float,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: BaseArray[A] | None = None,
) -> A:
    """Where each of `x2` would go in the sorted vector `x1`, on that `side` of its equals.

    `x1` may be in any order if `sorter` holds the indices that sort it.
    """
    if side not in ("left", "right"):
        raise ValueError(f'`side` must be "left" or "right", not {side!r}')
    x1, x2 = comparable("searchsorted", x1, x2)
    if x1.ndim != 1:
        raise ValueError(f"`searchsorted` looks in a vector, not in an array of shape {x1.shape}")
    if sorter is not None:
        number_type("searchsorted", sorter)
        if sorter.shape != x1.shape:
            raise ValueError(f"a `sorter` of shape {sorter.shape} cannot sort the shape {x1.shape}")
        x1 = take(x1, sorter)
    places = x1.new(INT64, (x2.size,))
    less = searching.complex_precedes if x1.dtype in COMPLEX else searching.precedes
    if x2.size:
        _searcher(x1, x2.size)(places, x1, reshape(x2, (x2.size,)), less, side == "right")
    return places.dense_view(x2.shape)
