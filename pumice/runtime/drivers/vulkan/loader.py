"""Reaching Vulkan's loader, calling its commands, and turning their results into errors."""

import ctypes
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache
from operator import call
from pathlib import Path
from typing import Any

from pumice.language.errors import DeviceError
from pumice.language.python.locks import Lock
from pumice.runtime.drivers.driver import Forked, OutOfMemory
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.structure import array

VERSION = 1 << 22 | 2 << 12
"""Vulkan 1.2."""

_LIBRARIES = {"win32": ["vulkan-1.dll"], "darwin": ["libvulkan.1.dylib", "libMoltenVK.dylib"]}
_PORTABILITY = "VK_KHR_portability_enumeration"
"""Without it, the loader hides the drivers that stand on another API, such as MoltenVK."""
_SURFACES = (
    *("VK_KHR_surface", "VK_KHR_xcb_surface", "VK_KHR_xlib_surface", "VK_KHR_wayland_surface"),
    *("VK_KHR_win32_surface", "VK_EXT_metal_surface"),
)
_REMEDY = (
    "It needs the Vulkan loader and a driver for Vulkan 1.2. With no GPU, conda-forge's "
    "libvulkan-loader and mesa-lavapipe run it on the CPU."
)
_EXHAUSTED = (
    vk.VK_ERROR_OUT_OF_HOST_MEMORY,
    vk.VK_ERROR_OUT_OF_DEVICE_MEMORY,
    vk.VK_ERROR_MEMORY_MAP_FAILED,
    vk.VK_ERROR_TOO_MANY_OBJECTS,
)
_MEANINGS = dict.fromkeys(_EXHAUSTED, ": memory is exhausted") | {
    vk.VK_ERROR_DEVICE_LOST: ": the device is lost, with its arrays. Close it and open it again",
}
_UNCOMPILED = ": the driver could not compile the kernel. Its local arrays may be too large for it"
_DESTROYERS = {
    "vkAllocateMemory": "vkFreeMemory",
    "vkCreateBuffer": "vkDestroyBuffer",
    "vkCreateDescriptorSetLayout": "vkDestroyDescriptorSetLayout",
    "vkCreateFence": "vkDestroyFence",
    "vkCreateImage": "vkDestroyImage",
    "vkCreateImageView": "vkDestroyImageView",
    "vkCreateSemaphore": "vkDestroySemaphore",
    "vkCreateSwapchainKHR": "vkDestroySwapchainKHR",
}
_starting = Lock()

Step = Callable[[], int | None]
"""A call into C that runs no Python, such as a `partial` of a command that is not checked."""


def all_at_once(*steps: Step) -> int:
    """Take the steps up to the first that gives a code, and give that code, or 0.

    Python runs a signal's handler only between its own instructions, and there are none between
    the steps. So Ctrl-C comes before them all or after them all.
    """
    return next(filter(None, map(call, steps)), 0)


def unavailable(why: str, code: int | None = None) -> DeviceError:
    return DeviceError(f"Vulkan is not available: {why}. {_REMEDY}", code, "vkCreateInstance")


def failure(operation: str, code: int) -> DeviceError:
    kind = OutOfMemory if code in _EXHAUSTED else DeviceError
    meaning = _MEANINGS.get(code, _UNCOMPILED * ("Pipelines" in operation))
    message = f"{operation} failed with {vk.RESULTS.get(code, code)}{meaning}"
    return kind(message, code, operation)


class Commands:
    """The commands of an instance or a device, as attributes that raise where they fail."""

    def __init__(
        self, find: Callable[[int, bytes], int | None], handle: int, extensions: Sequence[str] = ()
    ) -> None:
        self.find, self.handle, self.extensions = find, handle, extensions
        self._bare: dict[str, Any] = {}

    def _address(self, name: str) -> int:
        if not (address := self.find(self.handle, name.encode())):
            raise DeviceError(f"the Vulkan driver has no {name}", None, name)
        return address

    def unchecked(self, name: str) -> Any:
        return ctypes.CFUNCTYPE(*vk.COMMANDS[name])(self._address(name))

    def bare(self, name: str) -> Any:
        """A command that only records, at half the cost: it keeps the GIL, and converts nothing.
        A plain `int` is passed as 32 bits."""
        if name not in self._bare:
            self._bare[name] = ctypes.PYFUNCTYPE(None)(self._address(name))
        return self._bare[name]

    def __getattr__(self, name: str) -> Any:
        if name not in vk.COMMANDS:
            raise AttributeError(name)
        function = self.unchecked(name)

        def checked(*args: Any) -> int:
            if (code := function(*args)) < 0:
                raise failure(name, code)
            return code

        setattr(self, name, checked if function.restype is ctypes.c_int32 else function)
        return getattr(self, name)

    def create(self, command: Callable[..., int], description: Any) -> int:
        command(self.handle, description, None, made := vk.Handle())
        return made.value

    def create_with(self, undo: ExitStack, name: str, description: Any) -> int:
        """Create something by the command of this name, and leave its destruction with `undo`.

        Ctrl-C during a slow command is raised before its result can be stored, so the destruction
        is arranged first. Destroying a null handle does nothing.
        """
        undo.callback(getattr(self, _DESTROYERS[name]), self.handle, made := vk.Handle(), None)
        try:
            getattr(self, name)(self.handle, description, None, made)
        except DeviceError:
            made.value = 0  # A command that fails may leave anything there.
            raise
        return made.value


def listed(kind: Any, command: Callable[..., Any], *args: Any) -> list[Any]:
    """The answer of a command that is asked first how many items it has."""
    command(*args, count := ctypes.c_uint32(), None)
    command(*args, count, items := (kind * count.value)())
    return items[: count.value]


def extensions(command: Callable[..., int], *args: Any) -> set[str]:
    return {
        x.extensionName.decode() for x in listed(vk.VkExtensionProperties, command, *args, None)
    }


def enabling(names: list[str]) -> dict[str, Any]:
    """The fields that turn these extensions on."""
    pointers = array(ctypes.c_char_p, *(name.encode() for name in names))
    return {"enabledExtensionCount": len(names), "ppEnabledExtensionNames": pointers}


def _library() -> ctypes.CDLL:
    """The Vulkan SDK's if one is chosen, else the system's, else this Python's environment's."""
    names = _LIBRARIES.get(sys.platform, ["libvulkan.so.1"])
    chosen = [Path(sdk, "lib")] if (sdk := os.environ.get("VULKAN_SDK")) else []
    for folder in (*chosen, Path(), Path(sys.prefix, "lib")):
        for name in names:
            try:
                return ctypes.CDLL(str(folder / name))
            except OSError:
                continue
    raise unavailable(f"no loader ({names[0]}) was found")


@cache
def _start() -> tuple[Commands, int]:
    find = ctypes.CFUNCTYPE(ctypes.c_void_p, vk.Handle, ctypes.c_char_p)(
        ("vkGetInstanceProcAddr", _library())
    )
    loader = Commands(find, 0)
    try:
        offered = extensions(loader.vkEnumerateInstanceExtensionProperties)
        wanted = [name for name in (_PORTABILITY, *_SURFACES) if name in offered]
        description = vk.VkInstanceCreateInfo(
            flags=vk.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR * (_PORTABILITY in wanted),
            pApplicationInfo=vk.VkApplicationInfo(pEngineName=b"Pumice", apiVersion=VERSION),
            **enabling(wanted),
        )
        loader.vkCreateInstance(description, None, made := vk.Handle())
    except DeviceError as error:
        has_none = error.code == vk.VK_ERROR_INCOMPATIBLE_DRIVER
        why = "the loader found no driver, and so no device" if has_none else str(error)
        raise unavailable(why, error.code) from None
    return Commands(find, made.value, wanted), os.getpid()


def instance() -> Commands:
    """The process has one, which lasts until it ends."""
    with _starting:
        commands, process = _start()
    if process != os.getpid():
        raise Forked.after("Vulkan")
    return commands
