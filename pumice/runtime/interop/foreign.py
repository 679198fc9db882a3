"""Other libraries' arrays as views, with no copy. No library is imported for it."""

from functools import partial
from typing import Any

import numpy as np

from pumice.language.records import as_element
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.drivers.cuda import api as cuda_api
from pumice.runtime.interop import autograd, dlpack
from pumice.runtime.interop.borrowing import Described, borrow, steps_of
from pumice.runtime.ordering.library_streams import LEGACY_STREAM
from pumice.runtime.stream import Stream
from pumice.runtime.views import host
from pumice.runtime.views.view import View, dense_steps

_IMMUTABLE = ("jax", "jaxlib")


def is_array(x: Any) -> bool:
    return not isinstance(x, type) and (
        hasattr(x, "__dlpack__") or hasattr(x, "__cuda_array_interface__")
    )


def is_on_host(x: Any) -> bool:
    return hasattr(x, "__dlpack__") and x.__dlpack_device__()[0] in (dlpack.CPU, dlpack.CUDA_HOST)


def _through_dlpack(x: Any, stream: int | None) -> Described:
    if autograd.is_tensor(x):
        autograd.refuse_tracing()
        autograd.admit(x)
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
    x = x.detach() if autograd.is_tensor(x) else x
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
        timeline, producer = device.timeline_for(stream), None
        # A stream that waited for one that is being captured would be drawn into the capture.
        graph = device.foreign_graphs.current()
        array = _through_dlpack(x, graph.stream if graph else timeline.handle or LEGACY_STREAM)
    else:
        array, producer = _through_interface(x)
        device = _device_at(array.address)
        timeline = device.timeline_for(stream)
    view = borrow(kind, device, array)
    follow = partial(device.foreign_streams.order, producer)
    # The stream has waited for the producer. As a write, that is what other streams wait for too.
    if timeline.recording is None:
        device.tracker.submit(timeline, _nothing if producer is None else follow, writes=[view])
    autograd.watch_writes(view, x)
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
    steps = steps_of(shape, strides, dtype) if strides else dense_steps(shape)
    stream = interface.get("stream")
    array = Described(x, address, dtype, shape, steps, not is_read_only)
    return array, 0 if stream == LEGACY_STREAM else stream


def _device_at(address: int) -> Device:
    if not address:
        return devices.device("cuda")
    cuda = cuda_api.api()
    ordinal = cuda.CUpointer_attribute.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL
    return devices.device(f"cuda:{cuda_api.call(cuda.cuPointerGetAttribute, ordinal, address)}")
