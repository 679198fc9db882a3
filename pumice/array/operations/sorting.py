"""Sorting along an axis."""

from typing import Any

from pumice.array.core.base import A, BaseArray
from pumice.array.engine import sorting
from pumice.array.engine.mapping import apply
from pumice.array.engine.numbers import number_type
from pumice.array.engine.operands import axis_number
from pumice.array.engine.selecting import picked
from pumice.array.kernels.searching import nan_parts
from pumice.language.dtypes import COMPLEX, UINT8

__all__ = ["argsort", "sort"]


def _real(z: Any) -> Any:
    return z.real


def _imag(z: Any) -> Any:
    return z.imag


def with_order(x: BaseArray[A], axis: int, descending: bool) -> tuple[A, A]:
    """Return the sorted values, and where each came from."""
    if x.dtype not in COMPLEX:
        values, order = sorting.sort(x, axis, descending, True)
        assert order is not None
        return values, order
    # A stable sort by each key in turn, from the one that matters least.
    axis, part = axis_number(axis, x.ndim), COMPLEX[x.dtype]
    order = with_order(apply(_imag, part, x), axis, descending)[1]
    for key, dtype in ((_real, part), (nan_parts, UINT8)):
        further = with_order(picked(apply(key, dtype, x), order, axis), axis, descending)[1]
        order = picked(order, further, axis)
    return picked(x, order, axis), order


def sort(x: BaseArray[A], /, *, axis: int = -1, descending: bool = False, stable: bool = True) -> A:
    """A sorted copy, in which NaN counts as the greatest. It is always stable."""
    if number_type("sort", x) in COMPLEX:
        return with_order(x, axis, descending)[0]
    return sorting.sort(x, axis, descending, False)[0]


def argsort(
    x: BaseArray[A], /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> A:
    """The index that each element of `sort(x)` has in `x`."""
    number_type("argsort", x)
    return with_order(x, axis, descending)[1]
