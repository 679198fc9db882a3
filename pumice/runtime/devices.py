"""Which devices there are, and which one is chosen."""

import ctypes
import os
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial

from pumice.language.errors import DeviceError
from pumice.language.python.forking import no_fork
from pumice.language.python.locks import Lock
from pumice.language.signature import WARP_SIZE
from pumice.plan import backends
from pumice.runtime import choice, exiting  # noqa: F401  (`exiting` registers hooks)
from pumice.runtime.device import Device
from pumice.runtime.drivers.driver import Driver, Forked

_opened: dict[str, Device] = {}
_opening = Lock()


def _variable_reader() -> Callable[[], object]:
    """`os.environ` passes each change on to the C library, whose `getenv` is eight times as quick.

    `PyDLL` keeps the GIL, so no Python thread can change the environment during the call.
    """
    if sys.platform == "win32":  # where a process may have several C libraries, each with a copy
        return partial(os.environ.get, "PUMICE_DEVICE")
    getenv = ctypes.PyDLL(None).getenv
    getenv.restype = ctypes.c_char_p
    return partial(getenv, b"PUMICE_DEVICE")


read_variable = _variable_reader()
"""Returns something that changes whenever `PUMICE_DEVICE` does. Fast launches compare it."""


def device(name: str | Device | None = None) -> Device:
    """The device "cpu", "debug", "cuda", "cuda:N", "vulkan" or "vulkan:N".

    With no name, it is where new arrays go.
    """
    if isinstance(name, Device):
        return name
    if name is None:
        return chosen() or device(_best())
    found = _opened.get(name) if isinstance(name, str) else None
    if found and not found.is_closed:
        found.tracker.check_usable()
        return found
    full_name = _full_name(name)
    with no_fork(), _opening:
        if full_name not in _opened or _opened[full_name].is_closed:
            _opened[full_name] = Device(full_name, driver_for(full_name))
        found = _opened[name] = _opened[full_name]
    found.tracker.check_usable()
    return found


def _full_name(name: object) -> str:
    """Check a device's name, and add the number that it may leave out."""
    if isinstance(name, str) and (backend := backends.find(name)):
        if name == backend.name:
            return f"{name}:0" if backend.is_numbered else name
        if backend.is_numbered and re.fullmatch("0|[1-9][0-9]*", name.partition(":")[2]):
            return name
    known: list[str] = []
    for backend in sorted(backends.installed(), key=lambda x: x.is_numbered):
        known.append(f'"{backend.name}"')
        if backend.is_numbered:
            known.append(f'"{backend.name}:N"')
    raise DeviceError(
        f"there is no device {name!r}: the names are {', '.join(known[:-1])} and {known[-1]}"
    )


def driver_for(full_name: str) -> Driver:
    return backends.of(full_name).open(int(full_name.partition(":")[2] or 0))


def names() -> Iterator[str]:
    """Name each device that runs compiled code, usable or not, in order of preference.

    A backend with no device gives its own name, so that opening that says what is missing.
    """
    for backend in backends.installed():
        if not backend.target_names():
            continue
        count = 0
        with suppress(DeviceError):
            count = backend.device_count() if backend.is_numbered else 0
        yield from [f"{backend.name}:{index}" for index in range(count)] or [backend.name]


def devices() -> list[Device]:
    """Every device that runs compiled code here, the default first."""
    found: list[Device] = []
    for name in names():
        with suppress(DeviceError):
            found.append(device(name))
    return found


def chosen() -> Device | None:
    """Return the device of the innermost `with`, or else of `PUMICE_DEVICE`."""
    if found := choice.innermost():
        return found
    return device(name) if read_variable() and (name := os.environ.get("PUMICE_DEVICE")) else None


def warp_size() -> int:
    """Return the chosen device's warp size. Any device that can be the default has the usual."""
    return found.warp_size if (found := chosen()) else WARP_SIZE


@cache
def _best() -> str:
    """Name the first device of the first backend that has one."""
    for backend in backends.installed():
        try:
            return device(backend.name).name
        except Forked:
            raise
        except DeviceError:
            if not backend.is_numbered:  # Its one device is always there, so the settings are bad.
                raise
    raise AssertionError("the CPU is always there")
