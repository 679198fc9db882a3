"""Chooses the device for graphics work, checks users' arguments, and uploads their arrays."""

from __future__ import annotations

import operator
from collections.abc import Callable, Collection
from typing import Any, TypeVar

import numpy as np

from pumice.array import Array, asarray
from pumice.language.errors import DeviceError, Misuse
from pumice.runtime import devices
from pumice.runtime.device import Device
from pumice.runtime.drivers.vulkan.context import Context
from pumice.runtime.drivers.vulkan.driver import VulkanDriver
from pumice.runtime.memory.resources import Lease, Resource

T = TypeVar("T")
Place = str | Device | None

_MOVE = 'graphics need a Vulkan device: make it with `device="vulkan"`, or inside `with` of one'


def driver_of(device: Device) -> VulkanDriver:
    device.tracker.check_usable()
    if not isinstance(device.driver, VulkanDriver):
        raise DeviceError(f'{device} can neither draw nor trace rays: use the device "vulkan"')
    return device.driver


def ready(device: Device, extra: str) -> Context:
    """Return the context of a device that has this extra, with barriers that order its work."""
    context = driver_of(device).context
    context.require(extra)
    if not context.barriers.are_wide:
        context.barriers.widen()
        # The barriers so far held back only kernels and copies.
        device.tracker.wait(device.tracker.everything())
        context.barriers.are_wide = True
    return context


def device_for(asked: Place, **given: Any) -> Device:
    """Return the device asked for, or else an array's, the chosen one, or Vulkan's first."""
    if asked is not None:
        return devices.device(asked)
    for name, array in given.items():
        if isinstance(array, Array):
            if not isinstance(array.device.driver, VulkanDriver):
                raise Misuse(f"`{name}` is on {array.device}, and {_MOVE}")
            return array.device
    chosen = devices.chosen()
    return (
        chosen if chosen and isinstance(chosen.driver, VulkanDriver) else devices.device("vulkan")
    )


def check_device(name: str, thing: Any, device: Device) -> None:
    if thing.device is not device:
        hint = "" if isinstance(thing.device.driver, VulkanDriver) else f"; {_MOVE}"
        raise Misuse(f"`{name}` is on {thing.device}, and the work is on {device}{hint}")


def on_device(name: str, given: Any, device: Device) -> Array[Any]:
    """Return `given` as an array on the device. Host data is uploaded; other arrays never move."""
    if isinstance(given, Array):
        check_device(name, given, device)
    try:
        return asarray(given, device=device)
    except TypeError as error:
        raise TypeError(f"`{name}`, a {type(given).__name__}, makes no array: {error}") from None


def is_tight(array: Array[Any]) -> bool:
    """Return whether Vulkan's own commands can read an array where it is."""
    return array.layout.is_dense and not array.layout.misalignment


def refuse_capture(device: Device, what: str) -> None:
    if device.timeline_for(None).recording is not None:
        raise Misuse(f"a graph cannot hold {what}: do it outside the capture")


def shared(device: Device, key: tuple[Any, ...], make: Callable[[], Any]) -> Lease[Resource]:
    """Lease a driver object with a `destroy` method, which is made only once for each key."""
    return device.shared_resource(key, lambda: Resource(make(), operator.methodcaller("destroy")))


def one_of(name: str, given: T, choices: Collection[Any]) -> T:
    if not isinstance(given, str | None) or given not in choices:
        raise ValueError(f"`{name}` is one of {', '.join(map(repr, choices))}, not {given!r}")
    return given


def in_range(name: str, given: Any, least: int, most: int) -> int:
    if isinstance(given, bool) or not isinstance(given, int | np.integer):
        raise TypeError(f"`{name}` must be an integer, not {given!r}")
    if not least <= given <= most:
        raise ValueError(f"`{name}` must be from {least} to {most}, not {given}")
    return int(given)


def picture_size(shape: Any, largest: int) -> tuple[int, int]:
    if not isinstance(shape, tuple | list) or len(shape) != 2:
        raise TypeError(f"the shape is (height, width), not {shape!r}")
    return in_range("height", shape[0], 1, largest), in_range("width", shape[1], 1, largest)
