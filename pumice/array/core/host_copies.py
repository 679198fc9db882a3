"""A kernel that gives one value writes it to the host's memory too, so reading it takes no copy.

The array itself stays on the device, where later kernels and other libraries want it.
"""

from pumice.array.core.base import A
from pumice.language.dtypes import DType
from pumice.runtime.device import Device
from pumice.runtime.tracing import step
from pumice.runtime.views.view import View


def is_wanted(device: Device) -> bool:
    """Return whether a result gets a host copy. A graph's replay would invalidate it."""
    is_apart = not device.driver.properties.sees_host_memory
    return is_apart and device.current_timeline.get().recording is None


def new(array_class: type[A], device: Device, dtype: DType) -> A | None:
    """Allocate the host's copy of a 0-d result, if the device wants one."""
    if not is_wanted(device):
        return None
    return array_class.allocate(device, dtype, (), device.current_timeline.get(), on_host=True)


def attach(result: A, host_copy: A | None) -> A:
    """Attach `host_copy` to `result`, once the kernel that writes both is launched."""
    if host_copy is not None:
        step(_attach, result, host_copy)
    return result


def _attach(result: View, host_copy: View) -> None:
    result.owner.memory.history.set_host_copy(host_copy)
