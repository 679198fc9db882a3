"""Our arrays for other libraries, with no copy."""

import sys
import traceback
from typing import Any

import numpy as np

from pumice.runtime.interop import dlpack
from pumice.runtime.ordering.library_streams import LEGACY_STREAM
from pumice.runtime.views import host
from pumice.runtime.views.transfers import refuse_in_capture
from pumice.runtime.views.view import View

_NO_STREAM = -1


def place_of(view: View) -> tuple[int, int]:
    """DLPack's name for where the memory is."""
    if view.owner.memory.on_host:
        return dlpack.CPU, 0
    return view.home_device.driver.properties.dlpack_device


def _share(view: View, stream: int | None) -> None:
    device = view.home_device
    view.check_open()
    refuse_in_capture(device.timeline_for(None), "an export to another library")
    device.tracker.settle(writes=[view])
    device.faults.check([view])
    if stream != _NO_STREAM:
        device.foreign_streams.hand_over(view, 0 if stream in (None, LEGACY_STREAM) else stream)
    device.foreign_streams.share(view)


def refuse_reversed(view: View, is_bare: bool = False) -> None:
    """Both protocols allow negative strides, and NumPy and CuPy take them. They abort torch.

    A bare capsule is one that the program asked for itself, and may hand to anyone.
    """
    if view.layout.below < 0 and "torch" in sys.modules:
        callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
        if is_bare or "torch.utils.dlpack" in callers:
            raise BufferError("torch has no negative strides: give it a `.copy()` of this view")


def to_dlpack(
    view: View, stream: int | None, max_version: tuple[int, int] | None, is_copy: bool
) -> Any:
    if view.owner.memory.on_host:
        return dlpack.capsule(host.lend(view), place_of(view), max_version, is_copy)
    if place_of(view)[0] == dlpack.VULKAN:
        raise BufferError(
            f"no other library can use the memory of {view.home_device}: take a copy with "
            "`.numpy()`, or make the array with `mapped=True`"
        )
    array = host.over(view, view.owner.lease)
    _share(view, stream)
    return dlpack.capsule(array, place_of(view), max_version, is_copy)


def to_interface(view: View) -> dict[str, Any]:
    """`__cuda_array_interface__`. The default stream is made to wait for the array's work."""
    if view.home_device.driver.properties.cuda_index is None:
        raise AttributeError(f"an array on {view.home_device} has no `__cuda_array_interface__`")
    owner, layout = view.owner, view.layout
    owner.outlasting = owner.lease or owner.outlasting
    _share(view, None)
    dtype = layout.spec.dtype
    # The text cannot name a narrow float. ml_dtypes' own for float8_e5m2, "<f1", is not valid.
    described = np.dtype(f"V{dtype.itemsize}") if dtype.isbuiltin == 2 else dtype
    # Negative strides abort torch, whose `as_tensor` is C and cannot be told from another caller.
    # It refuses what is read-only before it looks at them, and CuPy and Numba do not mind.
    is_read_only = not layout.is_writable or (layout.below < 0 and "torch" in sys.modules)
    return {
        "version": 3,
        "shape": layout.shape,
        "typestr": described.str,
        "descr": described.descr,
        "data": (view.address if layout.span else 0, is_read_only),
        "strides": None if layout.is_dense else tuple(n * dtype.itemsize for n in layout.steps),
        "stream": LEGACY_STREAM,
    }
