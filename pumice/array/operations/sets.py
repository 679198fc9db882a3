"""Distinct elements, and membership. The distinct ones come sorted, and each NaN is one."""

import math
from typing import Any, Generic, NamedTuple

from pumice.array.core.base import A, BaseArray
from pumice.array.core.plans import planned
from pumice.array.engine.chaining import cleared
from pumice.array.engine.indexing.compacting import compact
from pumice.array.engine.numbers import number_type
from pumice.array.kernels import sets as kernels
from pumice.array.operations.importing import filled
from pumice.array.operations.manipulation import reshape
from pumice.array.operations.searching import comparable
from pumice.array.operations.sorting import sort, with_order
from pumice.language.dtypes import BOOL, INT32, INT64, KINDS

__all__ = ["isin", "unique_all", "unique_counts", "unique_inverse", "unique_values"]

_FEW_MEMBERS, _SOME_MEMBERS, _FEW_PAIRS = 16, 512, 1 << 18
"""`isin` compares each element with every member if those are few, or the pairs are."""
_CACHED_SLOTS, _SPARSE = 1 << 17, 32
"""A hash table that still fits a cache has so many slots for each member, to make probes short."""
_CPU_STRETCH = 256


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


@planned
def _flat(name: str, x: BaseArray[A]) -> A:
    number_type(name, x)
    return reshape(x, (x.size,))


def _starts_run(place: int, ordered: Any, *_: Any) -> Any:
    return (ordered[place] != ordered[max(place - 1, 0)]) | (place == 0)


def _value(place: int, ordered: Any) -> Any:
    return (ordered[place],)


def _value_and_start(place: int, ordered: Any) -> Any:
    return ordered[place], place


def _value_start_and_index(place: int, ordered: Any, order: Any) -> Any:
    return ordered[place], place, order[place]


def _runs(ordered: BaseArray[A]) -> tuple[A, ...]:
    """Return the first element of each run of equal ones, and where it is."""
    return compact(ordered.size, _starts_run, _value_and_start, (ordered.dtype, INT64), ordered)


@planned
def _lengths(starts: BaseArray[A], end: int) -> A:
    lengths = starts.new(INT64, starts.shape)
    if end:
        kernels.run_lengths.over(starts.size)(lengths, starts, end)
    return lengths


@planned
def _inverse(starts: BaseArray[A], order: BaseArray[A], shape: tuple[int, ...]) -> A:
    numbers = order.new(INT64, order.shape)
    stretch = _CPU_STRETCH if order.device.driver.properties.has_lanes else 1
    if order.size:
        kernels.number_runs.over(math.ceil(order.size / stretch))(numbers, starts, order, stretch)
    return numbers.dense_view(shape)


def unique_values(x: BaseArray[A], /) -> A:
    """The distinct elements. It waits for their number, as the other `unique` functions do."""
    ordered = sort(_flat("unique_values", x))
    return compact(x.size, _starts_run, _value, (x.dtype,), ordered)[0]


def unique_counts(x: BaseArray[A], /) -> UniqueCountsResult[A]:
    """The distinct elements, and how often each occurs."""
    values, starts = _runs(sort(_flat("unique_counts", x)))
    return UniqueCountsResult(values, _lengths(starts, x.size))


def unique_inverse(x: BaseArray[A], /) -> UniqueInverseResult[A]:
    """The distinct elements, and the index among them of each element of `x`."""
    ordered, order = with_order(_flat("unique_inverse", x), 0, False)
    values, starts = _runs(ordered)
    return UniqueInverseResult(values, _inverse(starts, order, x.shape))


def unique_all(x: BaseArray[A], /) -> UniqueAllResult[A]:
    """What `unique_inverse` and `unique_counts` give, and the flat index where each first is."""
    ordered, order = with_order(_flat("unique_all", x), 0, False)
    values, starts, indices = compact(
        x.size, _starts_run, _value_start_and_index, (x.dtype, INT64, INT64), ordered, order
    )
    inverse = _inverse(starts, order, x.shape)
    return UniqueAllResult(values, indices, inverse, _lengths(starts, x.size))


@planned
def isin(x1: BaseArray[A] | float, x2: BaseArray[A] | float, /, *, invert: bool = False) -> A:
    """Whether each element of `x1` equals some element of `x2` or, with `invert`, none."""
    x1, x2 = comparable("isin", x1, x2)
    if not x1.size or not x2.size:
        return filled(x1.array_class, x1.shape, bool(invert), device=x1.device)
    x, members, found = _flat("isin", x1), _flat("isin", x2), x1.new(BOOL, (x1.size,))
    if members.size <= max(_FEW_MEMBERS, min(_SOME_MEMBERS, _FEW_PAIRS // x.size)):
        kernels.compare_with_all.over(x.size)(found, x, members, bool(invert))
    else:
        slots = max(2 * members.size, min(_SPARSE * members.size, _CACHED_SLOTS))
        bits, kind = (slots - 1).bit_length(), KINDS.get(x.dtype, "complex")
        (table,) = cleared(x, (INT32 if bits < 32 else INT64, (1 << bits,)))
        kernels.insert.over(members.size)(table, members, bits, kind)
        kernels.look_up.over(x.size)(found, x, members, table, bits, bool(invert), kind)
    return found.dense_view(x1.shape)
