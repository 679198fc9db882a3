"""Arrays from data that need not be on a device: numbers, lists, and other libraries' arrays.

There may be no operand to ask which class to make, so these functions are told.
"""

import operator
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from pumice.array.core import copying, deferral
from pumice.array.core.base import A, BaseArray, keeping_items
from pumice.array.core.operands import common_device, unchanged
from pumice.array.operations.datatypes import coerced
from pumice.array.operations.manipulation import stack
from pumice.jit.arguments import host_spec
from pumice.language.dtypes import FLOAT64, DType
from pumice.language.items import as_item, check_ends_with
from pumice.language.signature import ArraySpec
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.interop import autograd, foreign

Shape = int | Sequence[int]
Place = str | Device | None


def dtype_and_shape(shape: Any, dtype: Any) -> tuple[DType, tuple[int, ...]]:
    """Check a user's shape and dtype, and return them as an allocation takes them.

    The axes of a vector or a matrix are added to the shape.
    """
    is_one = isinstance(shape, int) or not (isinstance(shape, tuple) or np.ndim(shape))
    lengths: Any = (shape,) if is_one else shape
    extents = tuple(map(operator.index, lengths))
    if min(extents, default=0) < 0:
        raise ValueError(f"the shape {extents} has a negative length")
    spec = ArraySpec(FLOAT64 if dtype is None else dtype, len(extents))
    return spec.item_type, extents + spec.item_shape


def new_array(
    array_class: type[A],
    shape: Shape,
    dtype: Any,
    place: Place,
    pinned: bool = False,
    mapped: bool = False,
) -> A:
    """Allocate an array with unspecified contents. A pinned or mapped one is in host memory."""
    device, (dtype, shape) = devices.device(place), dtype_and_shape(shape, dtype)
    if not (pinned or mapped):
        return array_class.allocate(device, dtype, shape, device.current_timeline.get())
    array = array_class.allocate(device, dtype, shape, None, on_host=True)
    array.owner.is_pinned, array.owner.is_mapped = pinned, mapped
    return array


def filled(
    array_class: type[A],
    shape: Shape,
    fill_value: Any,
    dtype: Any = None,
    *,
    device: Place = None,
    mapped: bool = False,
) -> A:
    """Do what `pm.full` does."""
    item = None if dtype is None else as_item(dtype)
    if item is not None and item.shape:
        shape = dtype_and_shape(shape, item)[1]
        array = filled(array_class, shape, fill_value, item.base, device=device, mapped=mapped)
        return array.with_items(item.shape)
    value = staged(fill_value, item)
    if isinstance(value, BaseArray):
        value = as_array(array_class, value, dtype, device=device)
        device = value.device
    elif (recorder := deferral.thread.recorder) and not (mapped or value.ndim):
        if recorder.takes(
            devices.device(device), (asked := dtype_and_shape(shape, value.dtype))[1]
        ):
            return recorder.map(unchanged, *asked, [value[()]])
    array = new_array(array_class, shape, value.dtype, device, mapped=mapped)
    array[...] = value
    return array


def _arrays_in(obj: Any) -> list[BaseArray[Any]]:
    if isinstance(obj, BaseArray):
        return [obj]
    # Looking at the classes first keeps this quick for a long list of numbers.
    if not isinstance(obj, list | tuple) or set(map(type, obj)) <= {bool, int, float, complex}:
        return []
    return [x for item in obj for x in _arrays_in(item)]


def staged(obj: Any, dtype: DType | None) -> BaseArray[Any] | np.ndarray:
    """The host's data as a NumPy array of `dtype`. Nested lists of arrays stay on their device."""
    if isinstance(obj, BaseArray):
        return obj
    if (dtype is not None and dtype.names) or not (arrays := _arrays_in(obj)):
        return np.asarray(obj, dtype)
    device = common_device(arrays)
    items = (
        x[...] if isinstance(x, BaseArray) else x for x in obj
    )  # Values need no writable copy.
    return stack([as_array(arrays[0].array_class, item, dtype, device=device) for item in items])


def shared(array_class: type[A], x: Any, device: Place) -> A:
    """Share another library's array. One on the host goes on `device`, if that can reach it."""
    if isinstance(x, BaseArray):
        return cast(A, x)
    if not foreign.is_array(x):
        raise TypeError(f"a {type(x).__name__} has no `__dlpack__`: use `pm.asarray`")
    if foreign.is_on_host(x):
        host_spec(values := foreign.to_numpy(x))
        place = devices.device(device or "cpu")
        is_in_reach = place.driver.properties.sees_host_memory
        array = array_class.of_host(place if is_in_reach else devices.device("cpu"), values)
        autograd.watch_writes(array, x)
        return array
    return foreign.adopt(array_class, x, None)[0]


def as_array(
    array_class: type[A],
    obj: Any,
    dtype: Any = None,
    *,
    device: Place = None,
    copy: bool | None = None,
    mapped: bool = False,
) -> A:
    """Do what `pm.asarray` does."""
    if type(obj) is array_class and dtype is device is copy is None and not mapped:
        obj.check_open()
        if not obj.is_element:
            return obj
    item = None if dtype is None else as_item(dtype)
    array = _as_numbers(array_class, obj, None if item is None else item.base, device, copy, mapped)
    if item is not None:
        check_ends_with(array.shape, item.shape)
        return array.with_items(item.shape)
    return array if array is obj else keeping_items(array, [obj])


def _as_numbers(
    array_class: type[A],
    obj: Any,
    dtype: DType | None,
    device: Place,
    copy: bool | None,
    mapped: bool,
) -> A:
    if hasattr(obj, "mask") and isinstance(obj, np.ndarray):
        raise TypeError("a device array has no mask: pass `.filled()`")
    if not isinstance(obj, BaseArray) and foreign.is_array(obj):
        is_shared = copy is False or not foreign.is_on_host(obj)
        obj = shared(array_class, obj, None) if is_shared else foreign.to_numpy(obj)
    if isinstance(obj, list | tuple) and copy is not False:
        obj, copy = staged(obj, dtype), None
    if isinstance(obj, BaseArray):
        obj.check_open()
        if copy is None and obj.is_value:  # As in NumPy, the array of a value can be written.
            copy = True
        device = obj.device if device is None else devices.device(device)
        is_cast = dtype is not None and dtype != obj.dtype
        if (
            dtype is not None
            and is_cast
            and copy is not False
            and not (dtype.names or obj.dtype.names)
        ):
            obj, copy, is_cast = coerced(obj, dtype), None, False
        if device is obj.device and not is_cast:
            if not copy and (not mapped or obj.owner.is_mapped):
                return cast(A, obj)
            if not mapped:
                return cast(A, copying.clone(obj))
    if copy is False:
        raise ValueError("`copy=False`, but this needs a copy: its device or its dtype differs")
    values = np.asarray(copying.read(obj) if isinstance(obj, BaseArray) else obj, dtype)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    array = new_array(array_class, values.shape, values.dtype, device, mapped=mapped)
    copying.assign(array, values)
    return array
