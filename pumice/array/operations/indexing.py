"""Indexing with masks and arrays of integers, by NumPy's rules."""

import math
import operator
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core import copying, deferral
from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.operands import axis_number, common_device, unchanged
from pumice.array.core.plans import convert, planned
from pumice.array.core.traces import NUMBERS
from pumice.array.engine.indexing import compacting, scattering, selecting
from pumice.array.engine.indexing.selections import Indexing
from pumice.array.engine.mapping import apply_into
from pumice.array.engine.numbers import is_nonzero
from pumice.array.kernels import copying as kernels
from pumice.array.operations.datatypes import coerced
from pumice.array.operations.importing import as_array, staged
from pumice.language.dtypes import BOOL, INT64, KINDS, DType

__all__ = ["take", "take_along_axis"]

_ALL = slice(None)
_LONG_ROW = 64
"""From this length, it pays to leave the rows alone that a mask does not choose."""


class _Key(NamedTuple):
    """A key, taken apart."""

    view: Any
    """What its basic parts select."""
    how: Indexing
    """What its arrays mean in that view. A mask stands for an array for each of its axes."""
    arrays: tuple[Any, ...]
    has_masks: bool
    is_one_mask: bool
    """Whether the only array is a mask of the whole view."""

    def indices(self) -> tuple[Any, ...]:
        """Return the arrays with coordinates in place of each mask, whose number this waits for."""
        if not self.has_masks:
            return self.arrays
        return sum([compacting.coordinates(x) if _is_mask(x) else (x,) for x in self.arrays], ())


def _is_integer(dtype: DType) -> bool:
    return KINDS.get(dtype) in ("signed", "unsigned")


def _check_index_type(dtype: DType) -> None:
    if dtype != BOOL and not _is_integer(dtype):
        raise IndexError(f"an index must hold integers or bools, not {dtype.name}")


def _part(x: BaseArray[A], part: Any) -> Any:
    """Turn a key's part into `None`, `...`, a slice, an integer, or an array on the device."""
    if part is None or part is ... or isinstance(part, (BaseArray, slice)):
        return part
    if not isinstance(part, bool | np.bool_ | np.ndarray) and hasattr(part, "__index__"):
        return operator.index(part)
    values = np.asarray(part)
    values = values if values.size or values is part else values.astype(INT64)
    _check_index_type(values.dtype)
    return as_array(x.array_class, values, device=x.device)


def _key(x: BaseArray[A], key: Any) -> _Key:
    if isinstance(key, tuple):
        return _split(x, *[_part(x, part) for part in key])
    return _split(x, key if isinstance(key, BaseArray) else _part(x, key))


def _is_mask(part: Any) -> bool:
    return isinstance(part, BaseArray) and part.dtype == BOOL


def _width(part: Any) -> int:
    """Return how many of the array's axes a part of a key stands for."""
    return 0 if part is None or part is ... else part.ndim if _is_mask(part) else 1


@planned
def _split(x: BaseArray[A], *parts: Any) -> _Key:
    arrays = tuple(checked(part) for part in parts if isinstance(part, BaseArray))
    for part in arrays:
        _check_index_type(part.dtype)
    common_device([checked(x), *arrays])
    spare = x.ndim - sum(map(_width, parts))
    if spare < 0:
        raise IndexError(f"too many indices for the shape {x.shape}: {x.ndim - spare} were given")
    if sum(part is ... for part in parts) > 1:
        raise IndexError("an index can have only one ellipsis")
    basic: list[Any] = []
    axes: list[int] = []
    named: list[int] = []
    places: dict[int, int] = {}
    given = axis = 0
    for number, part in enumerate(parts):
        width = spare if part is ... else _width(part)
        if isinstance(part, int | BaseArray):
            places[number] = axis
        if isinstance(part, BaseArray):
            plain = [_ALL] * width or [None]
            axes += range(axis, axis + len(plain))
            named += range(given, given + len(plain))
        else:
            plain = [_ALL] * spare if part is ... else [part]
        if isinstance(part, BaseArray) and _is_mask(part):
            covered = x.shape[given : given + width]
            if any(own not in (0, n) for own, n in zip(part.shape, covered, strict=True)):
                raise IndexError(
                    f"a mask of shape {part.shape} does not match the shape {x.shape} "
                    f"from axis {given} on"
                )
        basic += plain
        given, axis = given + width, axis + (0 if isinstance(part, int) else len(plain))
    view = x if all(part is _ALL or part == _ALL for part in basic) else x[(*basic, ...)]
    are_together = bool(places) and max(places) - min(places) == len(places) - 1
    masks = [part for part in arrays if _is_mask(part)]
    # Masks give coordinates that are in range and distinct, even where they broadcast.
    doubted = (*named,) if len(masks) < len(arrays) else None
    how = Indexing((*axes,), min(places.values()) if are_together else 0, doubted)
    is_one_mask = len(masks) == len(arrays) == 1 and masks[0].shape == view.shape
    return _Key(view, how, arrays, bool(masks), is_one_mask)


def get(array: BaseArray[A], key: Any) -> A:
    """`array[key]`, for a key that has a mask or an array of integers. It is a copy."""
    key = _key(array, key)
    if key.is_one_mask:
        return compacting.masked(key.view, key.arrays[0])
    return selecting.gather(key.view, key.how, key.indices())


def _choose(is_chosen: Any, new: Any, old: Any) -> Any:
    return new if is_chosen else old


@planned(numbers=["value"])
def _fill(view: BaseArray[A], mask: BaseArray[A], axis: int, value: Any) -> None:
    """Write one value where a mask is true. That needs no count, and so no wait."""
    row = view.shape[axis + mask.ndim :]
    is_plain = isinstance(value, np.generic) and mask.is_apart_from(view)
    if is_plain and math.prod(row) >= _LONG_ROW and view.size and not deferral.thread.recorder:
        kernels.fill_rows.over(view.shape)(view, mask, axis, value)
    else:
        apply_into(view, _choose, mask[..., *[None] * len(row)], value, view)


def _values_for(array: BaseArray[A], value: Any) -> Any:
    """Return an assigned value as a NumPy number, or else an array on the device of `array`."""
    if not isinstance(value, BaseArray):
        value = staged(value, array.dtype)
        if not isinstance(value, BaseArray):
            if not value.shape and not array.dtype.names:
                return value[()]
            value = as_array(array.array_class, value, device=array.device)
    if value.home_device is not array.home_device:
        common_device([array, value])
    return value if value.dtype == array.dtype else coerced(value, array.dtype)


def set(array: BaseArray[A], key: Any, value: Any) -> None:
    """`array[key] = value`. Where an index repeats, its last value stays."""
    if type(value) in NUMBERS and _is_mask(key) and not array.dtype.names:
        _set_to_number(array, key, value)
    else:
        array.check_writable()
        _set(_key(array, key), _values_for(array, value))


@planned(numbers=["number"])
def _set_to_number(array: BaseArray[A], mask: BaseArray[A], number: Any) -> None:
    array.check_writable()
    dtype = array.dtype
    _set(_key(array, mask), convert(lambda x: np.asarray(x, dtype)[()], number))


def _set(key: _Key, values: Any) -> None:
    if key.has_masks and len(key.arrays) == 1 and not values.ndim and key.arrays[0].size:
        _fill(key.view, key.arrays[0], key.how.axes[0], values)
    else:
        scattering.scatter(key.view, key.how, key.indices(), values)


def assign(view: BaseArray[Any], value: Any) -> None:
    """Do `view[...] = value`, with NumPy's casts and broadcasting."""
    if type(value) in NUMBERS:
        copying.fill(view, value)
    else:
        _assign_elements(view, value if isinstance(value, BaseArray) else staged(value, view.dtype))


@planned
def _assign_elements(view: BaseArray[Any], value: BaseArray[Any] | np.ndarray) -> None:
    if isinstance(value, BaseArray) and value.dtype != view.dtype:
        are_real = value.dtype in KINDS and view.dtype in KINDS
        if are_real and value.shape == view.shape and value.device is view.device:
            apply_into(view, is_nonzero if view.dtype == BOOL else unchanged, value)
            return
        value = coerced(value, view.dtype)
    spare = max(value.ndim - view.ndim, 0)  # as in NumPy, leading axes of 1 may go
    are_ones = spare and value.shape[:spare] == (1,) * spare
    copying.assign(view, value[*[0] * spare, ...] if are_ones else value)


def _check(name: str, x: BaseArray[A], indices: BaseArray[A]) -> None:
    if not _is_integer(dtype := checked(indices).dtype):
        raise TypeError(f"`{name}` takes indices that are integers, not {dtype.name}")
    common_device([checked(x), indices])


@planned
def _taking(x: BaseArray[A], indices: BaseArray[A], axis: int | None) -> Indexing:
    _check("take", x, indices)
    if axis is None and x.ndim != 1:
        raise ValueError(f"`take` from an array of shape {x.shape} needs an `axis`")
    axis = axis_number(0 if axis is None else axis, x.ndim)
    return Indexing((axis,), axis, (axis,))


def take(x: BaseArray[A], indices: BaseArray[A], /, *, axis: int | None = None) -> A:
    """The slices of `x` at some indices along an axis, which only a vector may leave out."""
    return selecting.gather(x, _taking(x, indices, axis), (indices,))


@planned
def _taking_along(x: BaseArray[A], indices: BaseArray[A], axis: int) -> Indexing:
    _check("take_along_axis", x, indices)
    axis = axis_number(axis, x.ndim)
    problem = f"indices of shape {indices.shape} do not suit axis {axis} of the shape {x.shape}"
    if indices.ndim != x.ndim:
        raise ValueError(problem)
    try:
        shape = np.broadcast_shapes((*x.shape[:axis], 1, *x.shape[axis + 1 :]), indices.shape)
    except ValueError:
        raise IndexError(problem) from None
    return Indexing((axis,), None, None if 0 in shape else (axis,))


def take_along_axis(x: BaseArray[A], indices: BaseArray[A], /, *, axis: int = -1) -> A:
    """From each line of `x` along an axis, the elements that its line of `indices` names."""
    return selecting.gather(x, _taking_along(x, indices, axis), (indices,))
