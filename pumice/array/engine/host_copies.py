"""A kernel that gives one value writes it to the host's memory too, so reading it takes no copy.

The array itself stays on the device, where later kernels and other libraries want it.
"""

from typing import Any

from pumice.array.array import Array
from pumice.language.dtypes import DType
from pumice.runtime.device import Device


def is_wanted(device: Device) -> bool:
    """A graph's replay would count as a later write, and so end the mirror's use."""
    is_apart = not device.driver.properties.sees_host_memory
    return is_apart and device.current_timeline.get().recording is None


def new(device: Device, dtype: DType) -> Array[Any] | None:
    if not is_wanted(device):
        return None
    return Array.allocate(device, dtype, (), device.current_timeline.get(), on_host=True)


def attach(result: Array[Any], mirror: Array[Any] | None) -> Array[Any]:
    """Once the kernel that writes both has been launched."""
    if mirror is not None:
        with result.home_device.tracker.lock:
            result.owner.memory.history.set_mirror(mirror)
    return result
