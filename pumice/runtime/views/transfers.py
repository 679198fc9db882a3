"""Copies of contiguous bytes: within a device, and between it and the host's ordinary memory."""

from collections import deque
from functools import partial

import numpy as np

from pumice.language.dtypes import UINT8
from pumice.language.errors import Misuse
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.tracing import as_step
from pumice.runtime.views import gaps, host
from pumice.runtime.views.view import View

CHUNK_BYTES = 4 << 20
_CHUNKS_IN_FLIGHT = 4
_WORTH_AN_EVENT = 64 << 10


@as_step
def copy(destination: View, source: View, timeline: Timeline) -> int:
    tracker, nbytes = destination.home_device.tracker, source.high_address - source.low_address
    command = partial(tracker.driver.copy, destination.low_address, source.low_address, nbytes)
    number = tracker.submit(timeline, command, [source], [destination])
    if nbytes >= _WORTH_AN_EVENT:
        tracker.mark(timeline, number)
    return number


@as_step
def clear(view: View, timeline: Timeline) -> None:
    tracker = view.home_device.tracker
    command = partial(tracker.driver.clear, view.low_address, view.high_address - view.low_address)
    tracker.submit(timeline, command, writes=[view])


def refuse_in_capture(
    timeline: Timeline, what: str, instead: str = "a `pm.copy` with a `pm.pinned` array"
) -> None:
    if timeline.recording is not None:
        raise Misuse(f"a graph cannot hold {what}: do it outside the capture, or capture {instead}")


def upload(destination: View, source: np.ndarray, timeline: Timeline) -> None:
    """Copy to the device in stream order. `source` has been read when this returns."""
    refuse_in_capture(timeline, "a copy from a NumPy array")
    device, tracker = destination.home_device, destination.home_device.tracker
    data = np.ascontiguousarray(source).reshape(-1).view(UINT8)
    lease, memory = destination.owner.lease, destination.owner.memory
    to_host = memory.to_host
    if to_host is not None and not tracker.conflicts(destination, True) and not memory.is_shared:
        host.note_write(destination)
        host.array_at(destination.low_address + to_host, UINT8, data.shape, owner=lease)[...] = data
        return
    in_flight: deque[int] = deque()
    for start in range(0, data.size, CHUNK_BYTES):
        chunk = data[start : start + CHUNK_BYTES]
        if len(in_flight) == _CHUNKS_IN_FLIGHT:
            tracker.wait({timeline: in_flight.popleft()})
        staged = View.allocate(device, UINT8, chunk.shape, None, on_host=True)
        host.over(staged)[...] = chunk
        part = destination.alias(destination.low_address + start, UINT8, chunk.shape, None)
        in_flight.append(copy(part, staged, timeline))


def is_one_block(array: np.ndarray) -> bool:
    """Return whether all the bytes that a NumPy array spans are its own, in row-major order."""
    return array.flags.c_contiguous and not gaps.has_gaps(array.dtype)


def download(destination: np.ndarray, source: View) -> None:
    """Fill every byte of a contiguous array, after the work that writes `source` and no other."""
    lease, tracker = source.owner.lease, source.home_device.tracker
    host.await_host(source, False)
    if destination.nbytes:
        tracker.driver.download(destination, source.low_address)
    del lease  # which kept the memory from another thread's `close`
