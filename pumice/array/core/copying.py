"""Copies between views of any strides, and NumPy arrays."""

from typing import Any, TypeVar

import numpy as np

from pumice.array.core import deferral
from pumice.array.core.plans import planned, refuse
from pumice.array.core.striding import copy_strided, fill_strided
from pumice.language.dtypes import KINDS
from pumice.language.errors import Misuse
from pumice.runtime import tracing
from pumice.runtime.stream import Stream
from pumice.runtime.views import gaps, host, transfers
from pumice.runtime.views.view import View

V = TypeVar("V", bound=View)

_LONG_ON_CPU_BYTES = 64 << 10
"""Past this, the C library's `memcpy` is at least as fast as a kernel."""


def _temporary(like: V, source: View | np.ndarray, stream: Stream | None) -> V:
    device = like.home_device
    spec = source if isinstance(source, np.ndarray) else source.layout.spec
    shape = source.shape if isinstance(source, np.ndarray) else source.layout.shape
    result = like.allocate(device, spec.dtype, shape, device.timeline_for(stream))
    assign(result, source, stream)
    return result


def clone(view: V, stream: Stream | None = None) -> V:
    recorder, layout = deferral.thread.recorder, view.layout
    if recorder and stream is None and recorder.takes(view.home_device, layout.shape, [view]):
        return recorder.copy(view).with_items(layout.spec.item_shape)
    if not (layout.is_dense and layout.span):
        return _temporary(view, view, stream).with_items(layout.spec.item_shape)
    timeline = view.home_device.timeline_for(stream)
    result = view.allocate(view.home_device, layout.spec.item_type, layout.shape, timeline)
    _copy_dense(result, view, stream)
    return result


def _copy_dense(destination: View, source: View, stream: Stream | None) -> None:
    """The driver needs nothing compiled, so it serves an operation's first call.

    Once the operation is traced for replays, a kernel takes over. Its launch costs the host half as
    much, and on Vulkan it also copies three times as fast.
    """
    device = destination.home_device
    properties = device.driver.properties
    is_long_on_cpu = properties.has_lanes and destination.layout.above > _LONG_ON_CPU_BYTES
    if tracing.thread.tracer and not (stream or properties.interprets or is_long_on_cpu):
        copy_strided(destination, source)
    else:
        transfers.copy(destination, source, device.timeline_for(stream))


def read(view: View) -> np.ndarray:
    """Copy a view to the host. This waits for the work that writes the view, and for no other."""
    if (values := view.read_in_place()) is not None:
        return values
    layout, lease = view.layout, view.owner.lease
    view.home_device.await_host(view, False)
    host_copy = view.owner.memory.history.valid_host_copy()
    if host_copy is not None and (layout.span, layout.spec.dtype) == (1, host_copy.dtype):
        view, lease = host_copy, host_copy.owner.lease
    if view.owner.memory.on_host:
        return host.read(view, lease).reshape(layout.shape)
    result = np.empty(layout.shape, layout.spec.dtype)
    if not layout.is_dense:
        transfers.download(result, clone(view, view.home_device.side_stream))
    elif layout.span:
        view.home_device.driver.download(result, view.low_address)
    return result


def assign(destination: View, source: View | np.ndarray, stream: Stream | None = None) -> None:
    """Copy elements of one dtype, broadcasting the source. The two may overlap."""
    destination.check_open()
    device, layout = destination.home_device, destination.layout
    device.timeline_for(stream)  # which refuses another device's stream
    shape, dtype = layout.shape, layout.spec.dtype
    if isinstance(source, View) and source.home_device is not device:
        if not source.owner.is_pinned and not destination.owner.is_pinned:
            raise Misuse(
                f"cannot copy from {source.home_device} to {device}: "
                f'move the array with `pm.asarray(x, device="{device}")`'
            )
        source = read(source)
    given = source if isinstance(source, np.ndarray) else source.layout.spec
    given_shape = source.shape if isinstance(source, np.ndarray) else source.layout.shape
    if given.dtype != dtype:
        raise TypeError(f"cannot copy {given.dtype.name} into an array of {dtype.name}")
    pairs = zip(reversed(given_shape), reversed(shape), strict=False)
    if len(given_shape) > len(shape) or any(own not in (1, wanted) for own, wanted in pairs):
        raise ValueError(f"cannot copy the shape {given_shape} into {shape}")
    destination.check_writable()
    if not layout.span:
        return
    recorder = None if stream else deferral.thread.recorder
    if recorder and recorder.takes(device, shape, (destination, source)):
        if recorder.assign(destination, source):
            return
    keeps_gaps = gaps.must_keep_gaps(destination)
    is_plain = layout.is_dense and given_shape == shape and not keeps_gaps
    if isinstance(source, np.ndarray):
        _assign_from_host(destination, source, is_plain, stream)
        return
    source.check_open()
    if source.address == destination.address and source.layout is layout:
        return  # as at the end of `x[key] += 1`
    if not destination.is_apart_from(source):
        source = clone(source, stream)
    if is_plain and source.layout.is_dense:
        _copy_dense(destination, source, stream)
        return
    for part in gaps.named_bytes(dtype) if keeps_gaps else [None]:
        copy_strided(destination, source, stream, part)


@planned(numbers=["number"])
def fill(destination: View, number: Any) -> None:
    """Store a number in every element. It is cast as NumPy casts it."""
    layout, owner = destination.layout, destination.owner
    is_on_host = owner.is_pinned or owner.is_mapped
    if layout.spec.dtype not in KINDS or not layout.span or is_on_host or deferral.thread.recorder:
        refuse()  # A replay would not look at its number.
        assign(destination, np.asarray(number, layout.spec.dtype))
        return
    destination.check_open()
    destination.check_writable()
    fill_strided(destination, number)


def _assign_from_host(
    destination: View, source: np.ndarray, is_plain: bool, stream: Stream | None
) -> None:
    owner, timeline = destination.owner, destination.home_device.timeline_for(stream)
    if (owner.is_pinned or owner.is_mapped) and timeline.recording is None:
        host.write(destination, source)
    elif source.size == 1 and source.dtype in KINDS and (not is_plain or timeline.recording):
        fill_strided(destination, source, stream)
    elif is_plain:
        transfers.upload(destination, source, timeline)
    else:
        assign(destination, _temporary(destination, source, stream), stream)
