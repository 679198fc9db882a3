"""Reaching CUDA's driver, and turning its status codes into errors."""

import os
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from pumice.language.errors import DeviceError
from pumice.runtime.drivers.driver import Forked, OutOfMemory

OLDEST_DRIVER = 13000
_REMEDY = (
    "It needs an NVIDIA GPU with a driver for CUDA 13, which is version 580 or later. "
    '`device="cpu"` needs neither.'
)
_OUT_OF_MEMORY = 2


def _unavailable(why: str, code: int | None = None) -> DeviceError:
    return DeviceError(f"CUDA is not available: {why}. {_REMEDY}", code, "cuInit")


@cache
def _start() -> tuple[Any, int]:
    try:
        cuda: Any = import_module("cuda.bindings.driver")
        _, version = cuda.cuDriverGetVersion()  # with no driver this raises, and gives no code
    except ImportError:
        raise _unavailable("the package cuda-bindings is not installed") from None
    except RuntimeError:
        raise _unavailable("no NVIDIA driver was found") from None
    if version < OLDEST_DRIVER:
        major, minor = divmod(version // 10, 100)
        raise _unavailable(f"the NVIDIA driver is too old, being for CUDA {major}.{minor}")
    if status := cuda.cuInit(0)[0]:
        raise _unavailable(f"the driver answered {status.name}", int(status))
    return cuda, os.getpid()


def api() -> Any:
    cuda, process = _start()
    if process != os.getpid():
        raise Forked.after("CUDA")
    return cuda


def failure(operation: str, code: int, log: str = "") -> DeviceError:
    kind = OutOfMemory if code == _OUT_OF_MEMORY else DeviceError
    message = f"{operation} failed with {api().CUresult(code).name}"
    return kind(f"{message}:\n{log}" if log else message, int(code), operation, log)


def call(function: Callable[..., Any], *args: Any) -> Any:
    status, *results = function(*args)
    if status:
        raise failure(function.__name__, status)
    return results[0] if results else None


def device_count() -> int:
    return call(api().cuDeviceGetCount)


def hides(uuid: bytes) -> bool:
    """Whether `CUDA_VISIBLE_DEVICES` keeps one of NVIDIA's GPUs from this process."""
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return False
    try:
        seen = [call(api().cuDeviceGet, n) for n in range(device_count())]
        return all(call(api().cuDeviceGetUuid, x).bytes != uuid for x in seen)
    except DeviceError:
        return True
