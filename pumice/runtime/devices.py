"""Which devices there are, and which one is chosen."""

import os
import re
from contextlib import suppress
from functools import cache, partial

from pumice.language.errors import DeviceError
from pumice.language.names import WarpType
from pumice.language.python.forking import no_fork
from pumice.language.python.locks import Lock
from pumice.language.signature import WARP_SIZE
from pumice.runtime import choice, exiting  # noqa: F401  (`exiting` registers hooks)
from pumice.runtime.device import Device
from pumice.runtime.drivers.cpu.driver import CpuDriver
from pumice.runtime.drivers.cuda import api as cuda_api
from pumice.runtime.drivers.cuda.driver import CudaDriver
from pumice.runtime.drivers.driver import Driver, Forked

_opened: dict[str, Device] = {}
_opening = Lock()

variable = partial(vars(os.environ)["_data"].get, os.environ.encodekey("PUMICE_DEVICE"))
"""To tell whether it has changed. `os.environ.get` takes a quarter as long as a whole launch."""


def device(name: str | Device | None = None) -> Device:
    """The device "cpu", "debug", "cuda", "cuda:N", "vulkan" or "vulkan:N".

    With no name, it is where new arrays go.
    """
    if isinstance(name, Device):
        return name
    if name is None:
        return chosen() or device(_best())
    name = f"{name}:0" if name in ("cuda", "vulkan") else name
    if isinstance(name, str) and (found := _opened.get(name)) and not found.is_closed:
        found.tracker.check_usable()
        return found
    if not isinstance(name, str) or not re.fullmatch(
        r"cpu|debug|(cuda|vulkan):(0|[1-9][0-9]*)", name
    ):
        raise DeviceError(
            f'there is no device {name!r}: the names are "cpu", "debug", '
            '"cuda", "cuda:N", "vulkan" and "vulkan:N"'
        )
    with no_fork(), _opening:
        if name not in _opened or _opened[name].is_closed:
            _opened[name] = Device(name, driver_for(name))
        return _opened[name]


def driver_for(name: str) -> Driver:
    kind, _, index = name.partition(":")
    if kind == "vulkan":
        from pumice.runtime.drivers.vulkan import adapters, driver

        return driver.VulkanDriver(adapters.usable(int(index)), int(index))
    return CudaDriver(int(index)) if kind == "cuda" else CpuDriver(kind == "debug")


def vulkan_names() -> list[str]:
    """Of all that the loader offers, usable or not. If it has none, the first will say why."""
    from pumice.runtime.drivers.vulkan.adapters import adapters

    try:
        return [f"vulkan:{index}" for index in range(len(adapters()))]
    except DeviceError:
        return ["vulkan"]


def devices() -> list[Device]:
    """Every device that runs compiled code here, the default first."""
    names: list[str] = []
    with suppress(DeviceError):
        names += (f"cuda:{index}" for index in range(cuda_api.device_count()))
    found: list[Device] = []
    for name in (*names, "cpu", *vulkan_names()):
        with suppress(DeviceError):
            found.append(device(name))
    return found


def chosen() -> Device | None:
    """The device of the innermost `with`, or else of `PUMICE_DEVICE`."""
    if found := choice.innermost():
        return found
    return device(name) if (name := os.environ.get("PUMICE_DEVICE")) else None


def warp_size() -> int:
    """That of the chosen device. Each one that can be the default has the usual size."""
    return found.warp_size if (found := chosen()) else WARP_SIZE


WarpType._ask_size = warp_size


@cache
def _best() -> str:
    try:
        return device("cuda").name
    except Forked:
        raise
    except DeviceError:
        return "cpu"
