"""Indexing with masks and arrays of integers, by NumPy's rules."""

import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.operands import axis_number, common_device, unchanged
from pumice.array.core.plans import planned
from pumice.array.core.traces import NUMBERS
from pumice.array.engine import compacting, selecting
from pumice.array.engine.mapping import apply, apply_into
from pumice.array.engine.numbers import converted, is_nonzero
from pumice.array.engine.selecting import Selection
from pumice.array.operations.datatypes import coerced
from pumice.array.operations.importing import as_array, staged
from pumice.array.operations.manipulation import reshape
from pumice.array.operations.sorting import with_order
from pumice.language.dtypes import BOOL, INT64, KINDS, DType

__all__ = ["take", "take_along_axis"]

_ALL = slice(None)


class _Index(NamedTuple):
    values: BaseArray[Any]
    axis: int
    """The axis that it indexes in the view that the key's other parts leave."""
    given_axis: int | None
    """The array's own axis, for an error to name. A mask's indices are in range, and have none."""


def _is_integer(dtype: DType) -> bool:
    return KINDS.get(dtype) in ("signed", "unsigned")


def _out_of_range(index: int, axis: int, shape: tuple[int, ...]) -> IndexError:
    return IndexError(f"index {index} is out of bounds for axis {axis} of the shape {shape}")


def _part(x: BaseArray[A], part: Any) -> Any:
    """Turn a key's part into `None`, `...`, a slice, an integer, or an array on the device."""
    if part is None or part is ... or isinstance(part, slice):
        return part
    if not isinstance(part, BaseArray):
        if not isinstance(part, bool | np.bool_ | np.ndarray) and hasattr(part, "__index__"):
            return operator.index(part)
        values = np.asarray(part)
        part = values if values.size or values is part else values.astype(INT64)
    if part.dtype != BOOL and not _is_integer(part.dtype):
        raise IndexError(f"an index must hold integers or bools, not {part.dtype.name}")
    common_device([x, part])
    return part if isinstance(part, BaseArray) else as_array(x.array_class, part, device=x.device)


def _parts(x: BaseArray[A], key: Any) -> list[Any]:
    x.check_open()
    return [_part(x, part) for part in (key if isinstance(key, tuple) else (key,))]


def _is_mask(part: Any) -> bool:
    return isinstance(part, BaseArray) and part.dtype == BOOL


def _width(part: Any) -> int:
    """Return how many of the array's axes a part of a key stands for."""
    return 0 if part is None or part is ... else part.ndim if _is_mask(part) else 1


def _split(x: BaseArray[A], parts: Sequence[Any]) -> tuple[A, list[_Index], int]:
    """Return the view that a key's basic parts give, its arrays, and the axis for their shape."""
    spare = x.ndim - sum(map(_width, parts))
    if spare < 0:
        raise IndexError(f"too many indices for the shape {x.shape}: {x.ndim - spare} were given")
    if sum(part is ... for part in parts) > 1:
        raise IndexError("an index can have only one ellipsis")
    basic: list[Any] = []
    indices: list[_Index] = []
    places: dict[int, int] = {}
    given = axis = 0
    for number, part in enumerate(parts):
        width = spare if part is ... else _width(part)
        if isinstance(part, int | BaseArray):
            places[number] = axis
        if isinstance(part, BaseArray) and _is_mask(part):
            covered = x.shape[given : given + width]
            if any(own not in (0, n) for own, n in zip(part.shape, covered, strict=True)):
                raise IndexError(
                    f"a mask of shape {part.shape} does not match the shape {x.shape} "
                    f"from axis {given} on"
                )
            found = compacting.coordinates(part)
            indices += [_Index(values, axis + n, None) for n, values in enumerate(found)]
            plain = [_ALL] * width or [None]
        elif isinstance(part, BaseArray):
            indices.append(_Index(part, axis, given))
            plain = [_ALL]
        elif isinstance(part, int) and not -x.shape[given] <= part < x.shape[given]:
            raise _out_of_range(part, given, x.shape)
        else:
            plain = [_ALL] * spare if part is ... else [part]
        basic += plain
        given, axis = given + width, axis + (0 if isinstance(part, int) else len(plain))
    are_together = bool(places) and max(places) - min(places) == len(places) - 1
    return x[tuple(basic)], indices, min(places.values()) if are_together else 0


def _advance(offset: Any, index: Any, length: int, step: int) -> Any:
    """Add one axis to an offset. -1 stands for an index out of range, on this or an earlier one."""
    at = np.int64(index) + (length if index < 0 else 0)
    return offset + at * step if offset >= 0 and 0 <= at < length else -1


def _offsets(x: BaseArray[A], view: BaseArray[A], indices: Sequence[_Index]) -> A:
    """Turn indices into offsets in `view`. Unless they come from masks, wait to check them."""
    try:
        np.broadcast_shapes(*(index.values.shape for index in indices))
    except ValueError:
        listed = " ".join(str(index.values.shape) for index in indices)
        raise IndexError(f"indices of shapes {listed} cannot be broadcast together") from None
    if len(indices) == 1 and indices[0].given_axis is None and view.size:
        return cast(A, selecting.offsets_along(view, indices[0].values, indices[0].axis))
    offsets: Any = selecting.origin(view)
    for values, axis, _ in indices:
        step = view.layout.steps[axis] if view.size else 0
        offsets = apply(_advance, INT64, offsets, values, view.shape[axis], step)
    doubted = [(values, axis) for values, _, axis in indices if axis is not None]
    if not offsets.size:  # as in NumPy, only lone integers count when nothing is selected
        doubted = [(values, axis) for values, axis in doubted if not values.ndim]
    elif doubted and not selecting.has_negative(offsets):
        return offsets
    for values, axis in doubted:
        host = copying.read(values)
        if (bad := host[(host < -x.shape[axis]) | (host >= x.shape[axis])]).size:
            raise _out_of_range(bad[0], axis, x.shape)
    return offsets


def _select(
    x: BaseArray[A], view: BaseArray[A], indices: Sequence[_Index], place: int
) -> Selection:
    offsets, indexed = _offsets(x, view, indices), [index.axis for index in indices]
    rest = [n for n in range(view.ndim) if n not in indexed]
    shape, steps = [view.shape[n] for n in rest], [view.layout.steps[n] for n in rest]
    shape[place:place], steps[place:place] = offsets.shape, [0] * offsets.ndim
    return Selection(tuple(shape), offsets[..., *[None] * (len(rest) - place)], tuple(steps))


def get(array: BaseArray[A], key: Any) -> A:
    """`array[key]`, which is a copy if the key has a mask or an array of integers."""
    parts = _parts(array, key)
    if len(parts) == 1 and _is_mask(mask := parts[0]) and mask.shape == array.shape:
        return compacting.masked(array, mask)
    view, indices, place = _split(array, parts)
    return selecting.gather(view, _select(array, view, indices, place)) if indices else view


def _choose(is_chosen: Any, new: Any, old: Any) -> Any:
    return new if is_chosen else old


def _unless_repeated(offset: Any, following: Any) -> Any:
    return -1 if offset == following else offset


def _last_of_each(offsets: BaseArray[A], span: int) -> A:
    """Replace each offset that comes again later with -1, so that no two writes race."""
    keys = converted(reshape(offsets, offsets.size), np.min_scalar_type(span))
    ordered, order = with_order(keys, 0, False)
    kept = converted(ordered, INT64)
    apply_into(kept[:-1], _unless_repeated, kept[:-1], ordered[1:])
    return selecting.unsorted(kept, order).dense_view(offsets.shape)


def _values_for(array: BaseArray[A], value: Any) -> A:
    """Return an assigned value as an array with the device and the dtype of `array`."""
    if not isinstance(value, BaseArray):
        value = as_array(array.array_class, staged(value, array.dtype), device=array.device)
    common_device([array, value])
    return coerced(value, array.dtype)


def set(array: BaseArray[A], key: Any, value: Any) -> None:
    """`array[key] = value`. Where an index repeats, its last value stays."""
    array.check_writable()
    parts, values = _parts(array, key), _values_for(array, value)
    if len(parts) == 1 and _is_mask(mask := parts[0]) and not values.ndim:
        if mask.shape == array.shape[: mask.ndim]:  # which needs no count, and so no wait
            apply_into(array, _choose, mask[..., *[None] * (array.ndim - mask.ndim)], values, array)
            return
    view, indices, place = _split(array, parts)
    if not indices:
        view[...] = values
        return
    selection = _select(array, view, indices, place)
    values = values if values.is_apart_from(array) else copying.clone(values)
    shape, offsets = selection.shape, selection.offsets
    spare = max(values.ndim - len(shape), 0)  # as in NumPy, leading axes of 1 may go
    pairs = zip(values.shape[::-1], (*shape[::-1], *[1] * spare), strict=False)
    if any(own not in (1, n) for own, n in pairs):
        raise ValueError(f"cannot copy the shape {values.shape} into the selected shape {shape}")
    may_repeat = any(index.given_axis is not None for index in indices)
    if may_repeat and offsets.size > 1:
        selection = selection._replace(offsets=_last_of_each(offsets, view.layout.span))
    selecting.scatter(view, selection, values[*[0] * spare, ...])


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


def take(x: BaseArray[A], indices: BaseArray[A], /, *, axis: int | None = None) -> A:
    """The slices of `x` at some indices along an axis, which only a vector may leave out."""
    _check("take", x, indices)
    if axis is None and x.ndim != 1:
        raise ValueError(f"`take` from an array of shape {x.shape} needs an `axis`")
    return get(x, (*[_ALL] * axis_number(0 if axis is None else axis, x.ndim), indices))


def take_along_axis(x: BaseArray[A], indices: BaseArray[A], /, *, axis: int = -1) -> A:
    """From each line of `x` along an axis, the elements that its line of `indices` names."""
    _check("take_along_axis", x, indices)
    axis = axis_number(axis, x.ndim)
    problem = f"indices of shape {indices.shape} do not suit axis {axis} of the shape {x.shape}"
    if indices.ndim != x.ndim:
        raise ValueError(problem)
    lines = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
    try:
        shape = np.broadcast_shapes(lines, indices.shape)
    except ValueError:
        raise IndexError(problem) from None
    steps = tuple(step * (n > 1) for n, step in zip(lines, x.layout.steps, strict=True))
    offsets = indices if 0 in shape else _offsets(x, x, [_Index(indices, axis, axis)])
    return selecting.gather(x, Selection(shape, offsets, steps))
