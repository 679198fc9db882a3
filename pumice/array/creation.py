"""Making arrays, and copying between them."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from pumice.array import copying
from pumice.array.array import Array, allocate, checked
from pumice.array.datatypes import coerced
from pumice.array.engine import deferral
from pumice.array.engine.operands import common_device, unchanged
from pumice.array.manipulation import stack
from pumice.jit.arguments import host_spec
from pumice.language.dtypes import FLOAT64, DType
from pumice.language.records import as_element
from pumice.language.signature import ArraySpec
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.interop import autograd, foreign
from pumice.runtime.memory import transfers
from pumice.runtime.stream import Stream

Shape = int | Sequence[int]
Place = str | Device | None


def _checked(shape: Any, dtype: Any) -> tuple[DType, tuple[int, ...]]:
    is_one = isinstance(shape, int) or not (isinstance(shape, tuple) or np.ndim(shape))
    lengths: Any = (shape,) if is_one else shape
    extents = tuple(map(operator.index, lengths))
    if min(extents, default=0) < 0:
        raise ValueError(f"the shape {extents} has a negative length")
    return ArraySpec(FLOAT64 if dtype is None else dtype, len(extents)).dtype, extents


def empty(
    shape: Shape, dtype: Any = None, *, device: Place = None, mapped: bool = False
) -> Array[Any]:
    """An array with unspecified contents. As in NumPy, the dtype is float64 unless it is given.

    A `mapped` one is in host memory that kernels reach directly, and `.numpy()` is a live view.
    """
    return allocate(devices.device(device), *_checked(shape, dtype), mapped=mapped)


def pinned(shape: Shape, dtype: Any = None, *, device: Place = None) -> Array[Any]:
    """An array in host memory that a device copies to and from while the host goes on."""
    return allocate(devices.device(device), *_checked(shape, dtype), pinned=True)


def zeros(
    shape: Shape, dtype: Any = None, *, device: Place = None, mapped: bool = False
) -> Array[Any]:
    if deferral.thread.recorder and not mapped:
        return full(shape, np.zeros((), _checked(shape, dtype)[0]), device=device)
    array = empty(shape, dtype, device=device, mapped=mapped)
    if mapped:
        array[...] = np.zeros((), array.dtype)
    elif array.size:
        transfers.clear(array, array.device.timeline_for(None))
    return array


def full(
    shape: Shape, fill_value: Any, dtype: Any = None, *, device: Place = None, mapped: bool = False
) -> Array[Any]:
    value = staged(fill_value, None if dtype is None else as_element(dtype))
    if isinstance(value, Array):
        value = asarray(value, dtype, device=device)
        device = value.device
    elif (recorder := deferral.thread.recorder) and not (mapped or value.ndim):
        if recorder.takes(devices.device(device), (asked := _checked(shape, value.dtype))[1]):
            return recorder.map(unchanged, *asked, [value[()]])
    array = empty(shape, value.dtype, device=device, mapped=mapped)
    array[...] = value
    return array


def ones(shape: Shape, dtype: Any = None, *, device: Place = None) -> Array[Any]:
    return full(shape, 1, FLOAT64 if dtype is None else dtype, device=device)


def empty_like(x: Array[Any], /, *, dtype: Any = None, device: Place = None) -> Array[Any]:
    return empty(checked(x).shape, x.dtype if dtype is None else dtype, device=device or x.device)


def zeros_like(x: Array[Any], /, *, dtype: Any = None, device: Place = None) -> Array[Any]:
    return zeros(checked(x).shape, x.dtype if dtype is None else dtype, device=device or x.device)


def ones_like(x: Array[Any], /, *, dtype: Any = None, device: Place = None) -> Array[Any]:
    return full_like(x, 1, dtype=dtype, device=device)


def full_like(
    x: Array[Any], /, fill_value: Any, *, dtype: Any = None, device: Place = None
) -> Array[Any]:
    shape = checked(x).shape
    return full(shape, fill_value, x.dtype if dtype is None else dtype, device=device or x.device)


def _arrays_in(obj: Any) -> list[Array[Any]]:
    if isinstance(obj, Array):
        return [obj]
    # Looking at the classes first keeps this quick for a long list of numbers.
    if not isinstance(obj, list | tuple) or set(map(type, obj)) <= {bool, int, float, complex}:
        return []
    return [x for item in obj for x in _arrays_in(item)]


def staged(obj: Any, dtype: DType | None) -> Array[Any] | np.ndarray:
    """The host's data as a NumPy array of `dtype`. Nested lists of arrays stay on their device."""
    if isinstance(obj, Array):
        return obj
    if (dtype is not None and dtype.names) or not (arrays := _arrays_in(obj)):
        return np.asarray(obj, dtype)
    device = common_device(arrays)
    items = (x[...] if isinstance(x, Array) else x for x in obj)  # Values need no writable copy.
    return stack([asarray(item, dtype, device=device) for item in items])


def from_dlpack(x: Any, /, *, device: Place = None, copy: bool | None = None) -> Array[Any]:
    """Another library's array, sharing its memory. It may also offer `__cuda_array_interface__`."""
    if isinstance(x, Array):
        shared = x
    elif not foreign.is_array(x):
        raise TypeError(f"a {type(x).__name__} has no `__dlpack__`: use `pm.asarray`")
    elif foreign.is_on_host(x):
        host_spec(values := foreign.to_numpy(x))
        place = devices.device(device or "cpu")
        is_in_reach = place.driver.properties.sees_host_memory
        shared = Array.of_host(place if is_in_reach else devices.device("cpu"), values)
        autograd.watch_writes(shared, x)
    else:
        shared, _ = foreign.adopt(Array, x, None)
    return asarray(shared, device=device, copy=copy)


def asarray(
    obj: Any,
    dtype: Any = None,
    *,
    device: Place = None,
    copy: bool | None = None,
    mapped: bool = False,
) -> Array[Any]:
    """An array of whatever NumPy can read, or of another library's on a GPU.

    What is on a device already is shared if it suits, and the host's data is copied. With
    `copy=False` the memory must be shared, and with `copy=True` it never is.
    """
    dtype = None if dtype is None else as_element(dtype)
    if hasattr(obj, "mask") and isinstance(obj, np.ndarray):
        raise TypeError("a device array has no mask: pass `.filled()`")
    if not isinstance(obj, Array) and foreign.is_array(obj):
        is_shared = copy is False or not foreign.is_on_host(obj)
        obj = from_dlpack(obj) if is_shared else foreign.to_numpy(obj)
    if isinstance(obj, list | tuple) and copy is not False:
        obj, copy = staged(obj, dtype), None
    if isinstance(obj, Array):
        obj.check_open()
        if copy is None and obj._is_value:  # As in NumPy, the array of a value can be written.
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
                return obj
            if not mapped:
                return copying.clone(obj)
    if copy is False:
        raise ValueError("`copy=False`, but this needs a copy: its device or its dtype differs")
    values = np.asarray(copying.read(obj) if isinstance(obj, Array) else obj, dtype)
    if not values.dtype.isnative:
        values = values.astype(values.dtype.newbyteorder("="))
    array = empty(values.shape, values.dtype, device=device, mapped=mapped)
    copying.assign(array, values)
    return array


def copy(
    dst: Array[Any] | np.ndarray, src: Array[Any] | np.ndarray, *, stream: Stream | None = None
) -> None:
    """Copy between two arrays of one shape and dtype. Either may be a view, or a NumPy array.

    Between `pm.Array`s, pinned ones included, it returns without waiting. A NumPy array has been
    read, or filled, when it returns.
    """
    for name, array in (("dst", dst), ("src", src)):
        if not isinstance(array, Array | np.ndarray):
            raise TypeError(
                f"`{name}` must be a `pm.Array` or a NumPy array, not a {type(array).__name__}"
            )
    if dst.dtype != src.dtype:
        raise TypeError(f"cannot copy {src.dtype.name} into an array of {dst.dtype.name}")
    if dst.shape != src.shape:
        raise ValueError(f"cannot copy the shape {src.shape} into {dst.shape}")
    if isinstance(dst, Array):
        is_elsewhere = isinstance(src, Array) and src.device is not dst.device
        if is_elsewhere and dst.owner.is_pinned and stream and stream.device is not dst.device:
            stream = None
        copying.assign(dst, src, stream)
    elif isinstance(src, Array):
        transfers.refuse_in_capture(src.device.timeline_for(stream), "a copy into a NumPy array")
        if transfers.is_one_block(dst) and dst.flags.writeable and src.layout.is_dense:
            transfers.download(dst, src)
        else:
            dst[...] = copying.read(src)
    else:
        dst[...] = src
