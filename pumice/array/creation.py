"""The functions that make an array from no other, and so must name `pm.Array`. Also `pm.copy`."""

import math
import operator
from typing import Any

import numpy as np

from pumice.array.array import Array
from pumice.array.core import copying, deferral
from pumice.array.core.base import checked
from pumice.array.core.plans import planned
from pumice.array.core.promotion import kind_of, rank_of
from pumice.array.core.traces import NUMBERS
from pumice.array.kernels import creation as kernels
from pumice.array.operations.elementwise import imag, real
from pumice.array.operations.importing import (
    Place,
    Shape,
    as_array,
    dtype_and_shape,
    filled,
    new_array,
    shared,
)
from pumice.array.operations.patterns import count_into
from pumice.language.dtypes import COMPLEX, FLOAT64, INT64
from pumice.language.items import as_item, check_ends_with, item_type
from pumice.language.records import as_element
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.stream import Stream
from pumice.runtime.views import transfers


def empty(
    shape: Shape, dtype: Any = None, *, device: Place = None, mapped: bool = False
) -> Array[Any]:
    """An array with unspecified contents. As in NumPy, the dtype is float64 unless it is given.

    With a dtype such as `pm.vec[pm.float32, 3]`, it has one more axis, and kernels see vectors.
    A `mapped` one is in host memory that kernels reach directly, and `.numpy()` is a live view.
    """
    if mapped:
        return new_array(Array, shape, dtype, device, mapped=True)
    return _empty(shape, dtype, devices.device(device))


@planned
def _empty(shape: Shape, dtype: Any, device: Device) -> Array[Any]:
    return new_array(Array, shape, dtype, device)


def pinned(shape: Shape, dtype: Any = None, *, device: Place = None) -> Array[Any]:
    """An array in host memory that a device copies to and from while the host goes on."""
    return new_array(Array, shape, dtype, device, pinned=True)


def zeros(
    shape: Shape, dtype: Any = None, *, device: Place = None, mapped: bool = False
) -> Array[Any]:
    if mapped or deferral.thread.recorder:
        dtype = dtype_and_shape(shape, dtype)[0]
        return full(shape, np.zeros((), dtype.base), dtype, device=device, mapped=mapped)
    return _zeros(shape, dtype, devices.device(device))


@planned
def _zeros(shape: Shape, dtype: Any, device: Device) -> Array[Any]:
    array = new_array(Array, shape, dtype, device)
    if array.size:
        transfers.clear(array, device.timeline_for(None))
    return array


def full(
    shape: Shape, fill_value: Any, dtype: Any = None, *, device: Place = None, mapped: bool = False
) -> Array[Any]:
    if mapped or deferral.thread.recorder or type(fill_value) not in NUMBERS:
        return filled(Array, shape, fill_value, dtype, device=device, mapped=mapped)
    dtype = np.asarray(fill_value).dtype if dtype is None else dtype
    return _full(shape, fill_value, dtype, devices.device(device))


@planned(numbers=["number"])
def _full(shape: Shape, number: Any, dtype: Any, device: Device) -> Array[Any]:
    array = new_array(Array, shape, dtype, device)
    copying.fill(array, number)
    return array


def ones(shape: Shape, dtype: Any = None, *, device: Place = None) -> Array[Any]:
    return full(shape, 1, FLOAT64 if dtype is None else dtype, device=device)


def _like(x: Array[Any], dtype: Any) -> tuple[Shape, Any]:
    """Return the shape and the dtype to ask for, to get an array with the same axes as `x`."""
    shape, item = checked(x).shape, x.dtype if dtype is None else as_item(dtype)
    if not (item_shape := item.shape or x.item_shape):
        return shape, item
    check_ends_with(shape, item_shape)
    return shape[: -len(item_shape)], item_type(item.base, item_shape)


def empty_like(x: Array[Any], /, *, dtype: Any = None, device: Place = None) -> Array[Any]:
    return empty(*_like(x, dtype), device=device or x.device)


def zeros_like(x: Array[Any], /, *, dtype: Any = None, device: Place = None) -> Array[Any]:
    return zeros(*_like(x, dtype), device=device or x.device)


def ones_like(x: Array[Any], /, *, dtype: Any = None, device: Place = None) -> Array[Any]:
    return full_like(x, 1, dtype=dtype, device=device)


def full_like(
    x: Array[Any], /, fill_value: Any, *, dtype: Any = None, device: Place = None
) -> Array[Any]:
    shape, dtype = _like(x, dtype)
    return full(shape, fill_value, dtype, device=device or x.device)


def from_dlpack(x: Any, /, *, device: Place = None, copy: bool | None = None) -> Array[Any]:
    """Another library's array, sharing its memory. It may also offer `__cuda_array_interface__`."""
    return as_array(Array, shared(Array, x, device), device=device, copy=copy)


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
    return as_array(Array, obj, dtype, device=device, copy=copy, mapped=mapped)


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


def _number(x: Any) -> Any:
    """Return an argument as a Python number, and wait for it if it is on a device."""
    if type(x) in (int, float):
        return x
    number = x.item() if isinstance(x, Array | np.ndarray | np.generic) and not x.shape else x
    if not isinstance(number, int | float | complex):
        raise TypeError(f"a number is needed, not {type(x).__name__}")
    return number


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
    device: Place = None,
) -> Array[Any]:
    """From `start` up to `stop`, which is left out. Floats are computed in float64."""
    first, end = (0, _number(start)) if stop is None else (_number(start), _number(stop))
    return _arange(first, end, _number(step), dtype, devices.device(device))


@planned
def _arange(first: Any, end: Any, by: Any, dtype: Any, device: Device) -> Array[Any]:
    length = _length(first, end, by)
    if dtype is None:
        dtype = INT64 if all(isinstance(x, int) for x in (first, end, by)) else FLOAT64
        dtype.type(first + (length - 1) * by if length else 0)  # which raises if it does not fit
    dtype = as_element(dtype)
    if kind_of(dtype) == "record" or (kind_of(dtype) == "bool" and length > 2):
        raise TypeError(f"`arange` cannot count to {length} in {dtype}")
    result = empty(length, dtype, device=device)
    # As in NumPy, the step is the difference of the first two numbers.
    if length and rank_of(dtype) == 1:
        dtype.type(int(first))
        count_into(result, int(first), int(first + by) - int(first))
    elif length:
        _ramp(result, first, float(first + by) - float(first))
    return result


def _length(start: Any, stop: Any, step: Any) -> int:
    if step == 0:
        raise ZeroDivisionError("the `step` of `arange` cannot be 0")
    if start >= stop if step > 0 else start <= stop:
        return 0
    if all(isinstance(x, int) for x in (start, stop, step)):
        return -((start - stop) // step)
    if not math.isfinite(steps := (stop - start) / step):
        raise ValueError(f"there is no counting from {start} to {stop} by {step}")
    return max(math.ceil(steps), 1)  # the quotient may have underflowed


def _ramp(out: Array[Any], start: float, step: float, stop: float = 0, stop_at: int = -1) -> None:
    numbers = np.float64(start), np.float64(step), np.float64(stop)
    kernels.ramp.over(out.size)(out, *numbers, stop_at, rank_of(out.dtype) == 1)


def linspace(
    start: complex,
    stop: complex,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Place = None,
    endpoint: bool = True,
) -> Array[Any]:
    """`num` evenly spaced numbers, which are computed in float64."""
    ends, num = (_number(start), _number(stop)), operator.index(num)
    return _linspace(*ends, num, dtype, bool(endpoint), devices.device(device))


@planned
def _linspace(
    start: complex, stop: complex, num: int, dtype: Any, endpoint: bool, device: Device
) -> Array[Any]:
    if num < 0:
        raise ValueError(f"cannot make {num} numbers")
    is_complex = isinstance(start, complex) or isinstance(stop, complex)
    dtype = as_element((complex if is_complex else float) if dtype is None else dtype)
    if dtype.names or (is_complex and dtype not in COMPLEX):
        raise TypeError(f"{dtype} cannot hold the numbers from {start} to {stop}")
    result = empty(num, dtype, device=device)
    parts = [(real(result), start.real, stop.real)]
    if dtype in COMPLEX:
        parts.append((imag(result), start.imag, stop.imag))
    for part, first, last in parts if num else ():
        gaps = max(num - endpoint, 1)
        _ramp(part, first, (float(last) - float(first)) / gaps, last, gaps)
    return result


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Any = None,
    device: Place = None,
) -> Array[Any]:
    """Ones on the diagonal that is `k` above the main one."""
    shape = n_rows, n_rows if n_cols is None else n_cols
    return _eye(shape, operator.index(k), dtype, devices.device(device))


@planned
def _eye(shape: tuple[int, int], k: int, dtype: Any, device: Device) -> Array[Any]:
    result = new_array(Array, shape, dtype, device)
    height, width = result.shape
    if result.size:
        one, zero = (np.full((), x, result.dtype)[()] for x in (1, 0))
        kernels.diagonal.over(height, width)(result, max(-height, min(k, width)), one, zero)
    return result
