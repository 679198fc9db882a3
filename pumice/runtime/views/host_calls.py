"""Runs a Python function on NumPy views of some arrays, in stream order, as if it were a kernel.

    def product(c, a, b):
        np.matmul(a, b, out=c)

    HostCall(product, outputs=1, is_small=False)(c, a, b)

This is how the CPU uses what NumPy already does well, such as its BLAS.
"""

import ctypes
import sys
from collections.abc import Callable
from functools import partial
from typing import cast

import numpy as np

from pumice.runtime.device import Device
from pumice.runtime.drivers.driver import HostDriver
from pumice.runtime.tracing import step
from pumice.runtime.views.view import View

_FIRST_ADDRESS = 1
_ALL_MEMORY = memoryview((ctypes.c_char * (sys.maxsize - 1)).from_address(_FIRST_ADDRESS))
"""NumPy makes an array over part of a buffer several times as fast as one over an address."""


def is_available(device: Device) -> bool:
    """Return whether a device takes host calls. The debug device runs and checks kernels only."""
    properties = device.driver.properties
    return properties.sees_host_memory and not properties.interprets


class HostCall:
    """A function of NumPy arrays, which is called with views on a device that `is_available`.

    The function writes its first `outputs` arguments and only reads the others. To update an array,
    pass it as both. The function must not keep its arguments, or use Pumice.

    A call that `is_small` runs at once if the stream is idle, since waking the stream's thread
    takes some 50 µs. NumPy gives no warnings of overflow and the like, and an exception becomes a
    `DeviceError` at the next wait.
    """

    def __init__(self, function: Callable[..., object], outputs: int, is_small: bool) -> None:
        self._function = np.errstate(all="ignore")(function)
        self._outputs, self._is_small = outputs, is_small

    def __call__(self, *views: View) -> None:
        step(self._submit, *views)

    def _submit(self, *views: View) -> None:
        device = views[0].home_device
        task = partial(self._function, *map(_as_numpy, views))
        command = partial(cast(HostDriver, device.driver).call, task, self._is_small)
        device.faults.check()
        reads, writes = views[self._outputs :], views[: self._outputs]
        device.tracker.submit(device.current_timeline.get(), command, reads, writes)


def _as_numpy(view: View) -> np.ndarray:
    """Return an array that holds nothing: the tracker keeps memory until its work is done."""
    layout = view.layout
    dtype = layout.spec.dtype
    strides = None if layout.is_dense else [step * dtype.itemsize for step in layout.steps]
    offset = view.address - _FIRST_ADDRESS if layout.span else 0
    return np.ndarray(layout.shape, dtype, _ALL_MEMORY, offset, strides)
