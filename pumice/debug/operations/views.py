"""Indexes and slices arrays, and says what is wrong with an index that is out of range."""

from collections.abc import Sequence
from typing import Any

from pumice.debug.machine import Machine
from pumice.debug.values.kinds import NegativeConstant, Refusal, Vector, map_parts
from pumice.debug.values.memory import Array
from pumice.debug.values.numbers import as_index
from pumice.language import records
from pumice.language.dtypes import DType
from pumice.language.items import as_item


def item_type(m: Machine, dtype: Any) -> DType:
    """Return the dtype of a new array's items, which may be vectors or matrices."""
    return as_item(m.numbers.resolve(dtype) if isinstance(dtype, type) else dtype)


def select(m: Machine, array: Array, key: Any) -> Array:
    """The view that `array[key]` means, which has no axes if it is one element.

    A bad index leaves it no memory, for `check` to report once all the indices are known.
    """
    if isinstance(key, str):
        return array.field(key)
    keys = key if isinstance(key, tuple) else key.items if isinstance(key, Vector) else (key,)
    for split in [k for k, part in enumerate(keys) if part is Ellipsis][:1]:
        filler = [slice(None)] * (array.ndim - sum(x is not None for x in keys) + 1)
        keys = (*keys[:split], *filler, *keys[split + 1 :])
    if any(x is None for x in keys):
        return _with_new_axes(m, array, keys)
    if len(keys) > array.ndim:
        raise Refusal("rank", f"this has {array.ndim} axes, but gets {len(keys)} indices")
    offset, shape, strides, taken, is_valid = array.offset, [], [], [], True
    for part, extent, stride in zip(keys, array.shape, array.strides, strict=False):
        if isinstance(part, slice):
            taken.append(bounds := _bounds(m, part))
            kept = range(extent)[bounds]
            shape.append(len(kept))
            strides.append(stride * kept.step if len(kept) > 1 else stride)
            offset += stride * kept.start if kept else 0
        else:
            taken.append(index := as_index(part))
            is_valid &= _is_inside(index, extent)
            offset += stride * (index + extent if type(index) is NegativeConstant else index)
    return Array(
        array.memory if is_valid or m.is_inferring else None,
        array.dtype,
        (*shape, *array.shape[len(keys) :]),
        (*strides, *array.strides[len(keys) :]),
        offset,
        array.unknown_axes - sum(not isinstance(x, slice) for x in keys[: array.unknown_axes]),
        (*array.steps, tuple(taken)),
        array if array.whole is None else array.whole,
        _item_ndim(array, keys) if array.item_ndim else 0,
        array.source,
    )


def _with_new_axes(m: Machine, array: Array, keys: Sequence[Any]) -> Array:
    inner = select(m, array, tuple(x for x in keys if x is not None))
    check(m, array, inner, is_accessed=False)
    old = iter(range(inner.ndim))
    order = [None if x is None else next(old) for x in keys if x is None or isinstance(x, slice)]
    return inner.with_axes([*order, *old])


def _item_ndim(array: Array, keys: Sequence[Any]) -> int:
    """Return how many of the axes that a key leaves are those of a vector or a matrix."""
    leading = array.ndim - array.item_ndim
    kept = [k for k in range(array.ndim) if k >= len(keys) or isinstance(keys[k], slice)]
    if all(k >= leading for k in kept):
        return len(kept)
    are_whole = all(isinstance(x, slice) and x == slice(None) for x in keys[leading:])
    return array.item_ndim if are_whole else 0


def _is_inside(index: int, extent: int) -> bool:
    return (-extent if type(index) is NegativeConstant else 0) <= index < extent


def _bounds(m: Machine, key: slice) -> slice:
    """Return a slice with Python's integers as its bounds, or an empty one after a fault."""
    bounds = map_parts(lambda x: x if x is None else as_index(x, "a slice's bound"), key)
    if (step := bounds.step) is not None and step <= 0 and type(step) is not NegativeConstant:
        m.fault("index", f"a slice's step must be positive unless it is a constant, not {step}")
        return slice(0)
    for bound in (bounds.start, bounds.stop):
        if bound is not None and bound < 0 and type(bound) is not NegativeConstant:
            m.fault("index", f"the bound {bound} of a slice is negative, and not a constant")
            return slice(0)
    return bounds


def asked_length(view: Array) -> int:
    """Return the length that slices ask of the first axis, as in `a[:3]`, or else its real one."""
    return len(view) if (asked := fixed_length(view)) is None else asked


def fixed_length(view: Array) -> int | None:
    """Return the length of the first axis, if no array that the kernel is given could change it."""
    return view.asked_shape[0]


def check(m: Machine, array: Array, view: Array, is_accessed: bool) -> None:
    """Fault if there was a bad index on the way from an array to its view."""
    if view.memory is None and array.memory is not None and view.whole is not None:
        m.fault("index", _describe_bad_index(view.whole, view.steps, is_accessed))


def _describe_bad_index(whole: Array, steps: tuple[Any, ...], is_accessed: bool) -> str:
    """Describe a bad index as compiled code does, which sees an access to the whole array."""
    dtype, shape, sliced = whole.dtype, whole.shape, set()
    axes: list[range | int] = list(map(range, shape))
    for step in steps:
        if isinstance(step, str):
            field = records.fields(dtype)[step][0]
            dtype, shape = field.base, shape + field.shape
            axes += map(range, field.shape)
            continue
        kept = [(k, axis) for k, axis in enumerate(axes) if isinstance(axis, range)]
        for (k, axis), part in zip(kept, step, strict=False):
            if isinstance(part, slice):
                axes[k] = axis[part]
                sliced |= {k} if part != slice(None) else set()
            elif k in sliced and not _is_inside(part, len(axis)):
                return f"index {part} is out of range for a slice of length {len(axis)}"
            else:
                axes[k] = axis[part] if k in sliced else part
    for k, (axis, extent) in enumerate(zip(axes, shape, strict=True)):
        if not is_accessed and isinstance(axis, int) and not _is_inside(axis, extent):
            return f"index {axis} is out of range for axis {k}, of length {extent}"
    first, *others = (axis.start if isinstance(axis, range) else axis for axis in axes)
    shown = (first, *others) if others else first
    return f"index {shown} is out of range for {whole.name} with shape {shape}"
