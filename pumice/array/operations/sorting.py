"""Sorting along an axis."""

from typing import Any

from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import axis_number
from pumice.array.core.plans import planned
from pumice.array.engine import sorting
from pumice.array.engine.indexing.selecting import picked
from pumice.array.engine.mapping import apply
from pumice.array.engine.numbers import number_type
from pumice.array.kernels.searching import nan_parts
from pumice.language.dtypes import COMPLEX, UINT8

__all__ = ["argsort", "sort"]


def _real(z: Any) -> Any:
    return z.real


def _imag(z: Any) -> Any:
    return z.imag


@planned
def with_order(x: BaseArray[A], axis: int, descending: bool) -> tuple[A, A]:
    """Return the sorted values, and where each came from."""
    if x.dtype not in COMPLEX:
        return sorting.sort(x, axis, descending, True, True)
    order = _order(x, axis, descending)
    return picked(x, order, axis_number(axis, x.ndim)), order


def _order(x: BaseArray[A], axis: int, descending: bool) -> A:
    if x.dtype not in COMPLEX:
        return sorting.sort(x, axis, descending, False, True)[1]
    # A stable sort by each key in turn, from the one that matters least.
    axis, part = axis_number(axis, x.ndim), COMPLEX[x.dtype]
    order = _order(apply(_imag, part, x), axis, descending)
    for key, dtype in ((_real, part), (nan_parts, UINT8)):
        further = _order(picked(apply(key, dtype, x), order, axis), axis, descending)
        order = picked(order, further, axis)
    return order


@planned
def sort(x: BaseArray[A], /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> A:
    """A sorted copy, in which NaN counts as the greatest. It is always stable."""
    if number_type("sort", x) in COMPLEX:
        return with_order(x, axis, descending)[0]
    return sorting.sort(x, axis, descending, True, False)[0]


@planned
def argsort(
    x: BaseArray[A], /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> A:
    """The index that each element of `sort(x)` has in `x`."""
    number_type("argsort", x)
    return _order(x, axis, descending)
