"""NumPy arrays over memory that is known by its address."""

from collections.abc import Sequence

import numpy as np

from pumice.language.dtypes import DType
from pumice.runtime.memory import HOST_VIEW
from pumice.runtime.resources import Lease
from pumice.runtime.view import View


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
    """An array that keeps `owner` alive. Nothing is read, so the memory may be a device's."""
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
    layout, address = view._layout, view._address + (view._owner.memory.to_host or 0)
    return array_at(
        address, layout.spec.dtype, layout.shape, layout.steps, owner, layout.is_writable
    )


def await_host(view: View, writes: bool) -> None:
    """Wait for the work that the host's access would conflict with, and raise any fault."""
    view._device._await_host(view, writes)


def lend(view: View) -> np.ndarray:
    """A NumPy array that shares the memory of a view on the host, once its work is complete."""
    owner, tracker = view._owner, view._device._tracker
    holds: list[object] = [owner.lease]
    await_host(view, view._layout.is_writable)
    owner.memory.publish(tracker)
    owner.memory.is_lent = True
    if not owner.is_mapped:
        owner.obstacles.append(HOST_VIEW)
        holds.append(Lease(HOST_VIEW, owner.obstacles.remove))
    return over(view, holds)
