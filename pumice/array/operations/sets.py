"""Distinct elements, and membership. The distinct ones come sorted, and each NaN is one."""

import operator
from typing import Generic, NamedTuple

from pumice.array.core.base import A, BaseArray
from pumice.array.engine.mapping import apply, apply_into
from pumice.array.engine.numbers import number_type
from pumice.array.engine.selecting import picked, rises, running_count, unsorted
from pumice.array.operations.importing import filled
from pumice.array.operations.manipulation import reshape
from pumice.array.operations.searching import comparable, searchsorted
from pumice.array.operations.sorting import sort, with_order
from pumice.language.dtypes import BOOL, INT64

__all__ = ["isin", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAllResult(NamedTuple, Generic[A]):
    values: A
    indices: A
    inverse_indices: A
    counts: A


class UniqueCountsResult(NamedTuple, Generic[A]):
    values: A
    counts: A


class UniqueInverseResult(NamedTuple, Generic[A]):
    values: A
    inverse_indices: A


def _flat(name: str, x: BaseArray[A]) -> A:
    number_type(name, x)
    return reshape(x, (x.size,))


def _runs(ordered: BaseArray[A]) -> tuple[A, A]:
    """Return where each run of equal elements starts, and each element's run, counted from 1."""
    is_first = ordered.new(BOOL, ordered.shape)
    is_first[:1] = True
    apply_into(is_first[1:], operator.ne, ordered[1:], ordered[:-1])
    numbers = running_count(is_first)
    return rises(numbers), numbers


def _lengths(starts: BaseArray[A], end: int) -> A:
    lengths = starts.new(INT64, starts.shape)
    apply_into(lengths[:-1], operator.sub, starts[1:], starts[:-1])
    apply_into(lengths[-1:], operator.sub, end, starts[-1:])
    return lengths


def _inverse(numbers: BaseArray[A], order: BaseArray[A], shape: tuple[int, ...]) -> A:
    return unsorted(apply(operator.sub, INT64, numbers, 1), order).dense_view(shape)


def unique_values(x: BaseArray[A], /) -> A:
    """The distinct elements. It waits for their number, as the other `unique` functions do."""
    ordered = sort(_flat("unique_values", x))
    return picked(ordered, _runs(ordered)[0])


def unique_counts(x: BaseArray[A], /) -> UniqueCountsResult[A]:
    """The distinct elements, and how often each occurs."""
    ordered = sort(_flat("unique_counts", x))
    starts, _ = _runs(ordered)
    return UniqueCountsResult(picked(ordered, starts), _lengths(starts, x.size))


def unique_inverse(x: BaseArray[A], /) -> UniqueInverseResult[A]:
    """The distinct elements, and the index among them of each element of `x`."""
    ordered, order = with_order(_flat("unique_inverse", x), 0, False)
    starts, numbers = _runs(ordered)
    return UniqueInverseResult(picked(ordered, starts), _inverse(numbers, order, x.shape))


def unique_all(x: BaseArray[A], /) -> UniqueAllResult[A]:
    """What `unique_inverse` and `unique_counts` give, and the flat index where each first is."""
    ordered, order = with_order(_flat("unique_all", x), 0, False)
    starts, numbers = _runs(ordered)
    return UniqueAllResult(
        picked(ordered, starts),
        picked(order, starts),
        _inverse(numbers, order, x.shape),
        _lengths(starts, x.size),
    )


def isin(x1: BaseArray[A] | float, x2: BaseArray[A] | float, /, *, invert: bool = False) -> A:
    """Whether each element of `x1` equals some element of `x2` or, with `invert`, none."""
    x1, x2 = comparable("isin", x1, x2)
    if not x2.size:
        return filled(x1.array_class, x1.shape, bool(invert), device=x1.device)
    ordered = sort(_flat("isin", x2))
    # Without the last element, no place is past the end.
    nearest = picked(ordered, searchsorted(ordered[:-1], x1))
    return apply(operator.ne if invert else operator.eq, BOOL, x1, nearest)
