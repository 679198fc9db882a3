"""NumPy arrays over memory that is known by its address."""

import ctypes
from collections.abc import Sequence

import numpy as np

from pumice.language.dtypes import DType
from pumice.runtime.memory.blocks import HOST_VIEW
from pumice.runtime.memory.resources import Lease
from pumice.runtime.views.view import View

_FEW_BYTES = 4096
"""Copying so many once more takes less time than making an array over them."""


class _Interface:
    def __init__(self, owner: object, interface: dict[str, object]) -> None:
        self.owner, self.__array_interface__ = owner, interface


def array_at(
    address: int,
    dtype: DType,
    shape: Sequence[int],
    steps: Sequence[int] | None = None,
    owner: object = None,
    is_writable: bool = True,
) -> np.ndarray:
    """Return an array that keeps `owner` alive. It reads nothing, so any address will do."""
    raw = f"|V{dtype.itemsize}"
    interface = {
        "version": 3,
        "typestr": raw,
        "descr": [("", raw)],  # This is the default, but NumPy 2.1.0 crashes if it is left out.
        "shape": tuple(shape),
        "strides": (steps and tuple(step * dtype.itemsize for step in steps)) or None,
        "data": (address, not is_writable),
    }
    return np.asarray(_Interface(owner, interface)).view(dtype)


def over(view: View, owner: object = None) -> np.ndarray:
    """Return a NumPy array over a view's memory, without waiting for any work."""
    layout, address = view.layout, view.address + (view.owner.memory.to_host or 0)
    steps = layout.steps
    if 1 in layout.shape:  # Some consumers refuse a negative step, even on such an axis.
        steps = [x if x >= 0 else step for x, step in zip(view.steps, steps, strict=True)]
    return array_at(address, layout.spec.dtype, layout.shape, steps, owner, layout.is_writable)


def read(view: View, owner: object) -> np.ndarray:
    """Return a copy of what `over` gives."""
    layout = view.layout
    if not layout.is_dense or layout.above > _FEW_BYTES:
        return over(view, owner).copy()
    data = ctypes.string_at(view.address + (view.owner.memory.to_host or 0), layout.above)
    return np.ndarray(layout.shape, layout.spec.dtype, data).copy()


def await_host(view: View, writes: bool) -> None:
    """Wait for the work that the host's access would conflict with, and raise any fault."""
    view.home_device.await_host(view, writes)


def note_write(view: View) -> None:
    """Track the host's write to a view as a copy would be. The view's work must be complete."""
    device, owner = view.home_device, view.owner
    if owner.obstacles or device.tracker.journal.entries:
        device.faults.review()  # or a fault that is found later would mark the new values
        with device.tracker.lock:
            device.tracker.journal.admit((), [view], None)
    if tell := owner.memory.on_write:
        tell()
    owner.memory.history.host_copy = None


def write(view: View, values: np.ndarray) -> None:
    """Assign to a view in the host's memory. What it held does not matter, even after a fault."""
    device, lease = view.home_device, view.owner.lease
    device.foreign_graphs.refuse_reading(view)
    device.tracker.await_access(view, True)
    device.after_waiting()
    note_write(view)
    over(view, lease)[...] = values


def lend(view: View) -> np.ndarray:
    """Wait for the work on a view in host memory, and return a NumPy array that shares it."""
    owner, tracker = view.owner, view.home_device.tracker
    holds: list[object] = [owner.lease]
    if not owner.is_mapped:  # First, so that no thread postpones work on it after the wait.
        owner.obstacles.append(HOST_VIEW)
        holds.append(Lease(HOST_VIEW, owner.obstacles.remove))
    try:
        await_host(view, view.layout.is_writable)
    except BaseException:
        holds.clear()  # or it would count as shared for as long as the traceback is kept
        raise
    tracker.publish(owner.memory)
    owner.memory.is_lent = True
    return over(view, holds)
