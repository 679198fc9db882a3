"""Other libraries' arrays as views, with no copy. No library is imported for it."""

import sys
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pumice.language.dtypes import DType
from pumice.language.records import alignment, as_element
from pumice.runtime import cuda_api, devices, dlpack, host
from pumice.runtime.device import Device
from pumice.runtime.dlpack import Described
from pumice.runtime.stream import Stream
from pumice.runtime.view import View, dense_steps

_IMMUTABLE = ("jax", "jaxlib")
_MAX_KNOWN = 4096
_LEGACY_STREAM = 1
"""Both protocols' name for CUDA's default stream."""

_known: dict[tuple[Any, ...], View] = {}
"""Views by where they are and how they are laid out. They hold no array, and so no memory."""
_real: set[Any] = set()
"""Those of torch's dtypes that have been met, less the complex ones."""


class Library(NamedTuple):
    """One that has a current stream, and frees its arrays in that stream's order."""

    view: Callable[[Any], View | None]
    """Quickly, for an array on a GPU."""
    stream: Callable[[int], int]
    """The handle of the current stream of the GPU with this index."""


def _torch_view(x: Any) -> View | None:
    # Each question adds to every launch, and only a complex tensor can be conjugated.
    is_conjugated = (kind := x.dtype) not in _real and x.is_conj()
    key = x.data_ptr(), x.shape, x.stride(), kind, x.get_device(), is_conjugated or x.is_neg()
    if (view := _known.get(key)) is not None and not view._device._is_closed:
        return view
    if not x.is_cuda:
        return None
    _refuse_lazy(x)
    dtype = as_element(str(x.dtype).removeprefix("torch."))
    _real.update(() if dtype.kind == "c" else [x.dtype])
    return _remember(key, key[4], Described(None, key[0], dtype, tuple(x.shape), key[2], True))


def _cupy_view(x: Any) -> View:
    data = x.data
    key = data.ptr, x.shape, x.strides, x.dtype, data.device_id
    if (view := _known.get(key)) is not None and not view._device._is_closed:
        return view
    dtype = as_element(x.dtype)
    steps = _steps(x.shape, x.strides, dtype)
    return _remember(key, key[4], Described(None, key[0], dtype, x.shape, steps, True))


def _remember(key: tuple[Any, ...], index: int, array: Described) -> View:
    if len(_known) >= _MAX_KNOWN:
        _known.clear()
    _known[key] = view = _borrow(View, devices.device(f"cuda:{index}"), array)
    return view


def _cupy_stream(index: int) -> int:
    handle = sys.modules["cupy"].cuda.get_current_stream(index).ptr
    return 0 if handle == _LEGACY_STREAM else handle


def library_of(x: Any) -> Library | None:
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(x, torch.Tensor) and x.is_cuda:
        # `torch.cuda.current_stream()` takes as long as a launch. torch's own compiler calls this.
        return Library(_torch_view, torch._C._cuda_getCurrentRawStream)
    if cupy and isinstance(x, cupy.ndarray):
        return Library(_cupy_view, _cupy_stream)
    return None


def _refuse_lazy(tensor: Any) -> None:
    if tensor.is_neg() or tensor.is_conj():
        raise TypeError("its memory lacks a pending negation: pass `.resolve_conj().resolve_neg()`")


def _steps(shape: tuple[int, ...], strides: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
    if any(stride % dtype.itemsize for n, stride in zip(shape, strides, strict=True) if n > 1):
        raise TypeError("its strides are not whole elements, as in a packed record: pass a copy")
    return tuple(stride // dtype.itemsize for stride in strides)


def _borrow(kind: type[View], device: Device, array: Described) -> Any:
    if array.address % alignment(array.dtype) and 0 not in array.shape:
        raise TypeError("it is not aligned to its elements: pass a copy")
    return kind._borrow(device, *array)


def is_array(x: Any) -> bool:
    return not isinstance(x, type) and (
        hasattr(x, "__dlpack__") or hasattr(x, "__cuda_array_interface__")
    )


def is_on_host(x: Any) -> bool:
    return hasattr(x, "__dlpack__") and x.__dlpack_device__()[0] in (dlpack.CPU, dlpack.CUDA_HOST)


def _through_dlpack(x: Any, stream: int | None) -> Described:
    if (torch := sys.modules.get("torch")) and isinstance(x, torch.Tensor):
        _refuse_lazy(x)
        x = x.detach()
    array = dlpack.read(x, stream)
    is_immutable = type(x).__module__.partition(".")[0] in _IMMUTABLE
    return array._replace(is_writable=False) if is_immutable else array


def to_numpy(x: Any) -> np.ndarray:
    """An array on the host, with its memory shared."""
    if isinstance(x, np.ndarray):
        return x
    owner, address, dtype, shape, steps, is_writable = _through_dlpack(x, None)
    if 0 in shape:
        return np.empty(shape, dtype)
    return host.array_at(address, dtype, shape, steps, owner, is_writable)


def example(x: Any) -> np.ndarray | View:
    """Enough of an array to compile for."""
    return to_numpy(x) if isinstance(x, np.ndarray) or is_on_host(x) else adopt(View, x, None)[0]


def adopt(kind: type[View], x: Any, stream: Stream | None) -> tuple[Any, int | None]:
    """A view that keeps a GPU's array alive, and is ordered after the work that made it.

    With it comes the producer's stream, if that is known.
    """
    if hasattr(x, "__dlpack__"):
        place, index = x.__dlpack_device__()
        if place not in (dlpack.CUDA, dlpack.CUDA_MANAGED):
            raise TypeError(f"it is on a kind of device that Pumice lacks (DLPack's {int(place)})")
        device = devices.device(f"cuda:{index}")
        timeline, producer = device._timeline(stream), None
        array = _through_dlpack(x, timeline.handle or _LEGACY_STREAM)
    else:
        array, producer = _through_interface(x)
        device = _device_at(array.address)
        timeline = device._timeline(stream)
    view = _borrow(kind, device, array)
    follow = partial(device._visitors.order, producer)
    # The stream has waited for the producer. As a write, that is what other streams wait for too.
    if timeline.recording is None:
        device._tracker.submit(timeline, _nothing if producer is None else follow, writes=[view])
    return view, producer


def _nothing(_: object) -> None:
    pass


def _through_interface(x: Any) -> tuple[Described, int | None]:
    interface = x.__cuda_array_interface__
    if interface.get("mask") is not None:
        raise TypeError("it has a mask, which a kernel would not see")
    dtype, shape = np.dtype(interface["typestr"]), tuple(interface["shape"])
    if dtype.kind == "V":  # a record or a narrow float, which the text cannot name
        dtype = getattr(x, "dtype", dtype)
    dtype, (address, is_read_only) = as_element(dtype), interface["data"]
    strides = interface.get("strides")
    steps = _steps(shape, strides, dtype) if strides else dense_steps(shape)
    stream = interface.get("stream")
    array = Described(x, address, dtype, shape, steps, not is_read_only)
    return array, 0 if stream == _LEGACY_STREAM else stream


def _device_at(address: int) -> Device:
    if not address:
        return devices.device("cuda")
    cuda = cuda_api.api()
    ordinal = cuda.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return devices.device(f"cuda:{cuda_api.call(cuda.cuPointerGetAttribute, ordinal, address)}")
