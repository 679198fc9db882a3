"""A window on the desktop, through GLFW."""

from __future__ import annotations

import ctypes
import re
import warnings
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Any, Self

from pumice.graphics import placement
from pumice.graphics.blitting import blit
from pumice.graphics.framebuffers import Framebuffer
from pumice.graphics.placement import Place
from pumice.graphics.textures import Texture, blank_texture
from pumice.language.dtypes import UINT8
from pumice.language.errors import DeviceError, Misuse
from pumice.runtime.drivers.vulkan import loader
from pumice.runtime.drivers.vulkan.swapchains import Swapchain
from pumice.runtime.memory.resources import Resource


def _glfw() -> Any:
    try:
        return import_module("glfw")
    except ImportError as error:
        raise DeviceError(f'a window needs GLFW: install "pumice[window]" ({error})') from None


@cache
def _share_loader(glfw: Any) -> None:
    """Give GLFW our Vulkan loader, only once: it keeps calling the first that it is given."""
    find = loader.instance().find
    glfw.init_vulkan_loader(lambda instance, name: find(instance or 0, name))


def _call_or_raise(call: Callable[[], Any]) -> Any:
    """Return the result of a GLFW call, or raise with the reason that GLFW gave in a warning."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        if result := call():
            return result
    why = "; ".join(re.sub(r"^\(\d+\) b.(.*).$", r"\1", str(x.message)) for x in caught)
    raise DeviceError(
        f"no window could be opened, as there may be no display: {why}. "
        "A `graphics.Framebuffer` needs none."
    )


class Window:
    """It stays open until it is closed. Use it from the main thread.

    With `vsync`, `show` keeps to the display's rate. `handle` is for GLFW's own functions, such as
    those that read the keys and the mouse.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        title: str = "Pumice",
        *,
        vsync: bool = True,
        device: Place = None,
    ) -> None:
        self.device = placement.device_for(device)
        placement.ready(self.device, "windows")
        context, instance = placement.ready(self.device, "graphics"), loader.instance()
        self._largest = context.adapter.says["maxImageDimension2D"]
        height, width = placement.picture_size(shape, self._largest)
        self._glfw = glfw = _glfw()
        _share_loader(glfw)
        _call_or_raise(glfw.init)
        glfw.window_hint(glfw.CLIENT_API, glfw.NO_API)
        self.handle = _call_or_raise(partial(glfw.create_window, width, height, title, None, None))
        surface = ctypes.c_void_p()
        arguments = ctypes.c_void_p(instance.handle), self.handle, None, ctypes.byref(surface)
        try:
            _call_or_raise(lambda: not glfw.create_window_surface(*arguments))
        except DeviceError:
            glfw.destroy_window(self.handle)
            raise
        self._swapchain = Swapchain(context, surface.value or 0, bool(vsync))
        self._canvas: Texture | None = None
        self._resource = Resource(self._swapchain, self._release)
        self.device.resources.owned[self._resource] = None
        try:
            self._swapchain.check()
        except DeviceError:
            self.close()
            raise

    def _release(self, swapchain: Swapchain) -> None:
        handle, self.handle, self._canvas = self.handle, None, None
        swapchain.destroy()
        self._glfw.destroy_window(handle)

    def _open_handle(self) -> Any:
        if self.handle is None:
            raise Misuse("this window has been closed")
        return self.handle

    @property
    def shape(self) -> tuple[int, int]:
        """Its (height, width) in pixels. A minimised window keeps at least one."""
        width, height = self._glfw.get_framebuffer_size(self._open_handle())
        return max(height, 1), max(width, 1)

    @property
    def is_open(self) -> bool:
        """False once its user has asked to close it. Asking handles the desktop's events."""
        if self.handle is not None:
            self._glfw.poll_events()
        return self.handle is not None and not self._glfw.window_should_close(self.handle)

    def resize(self, shape: tuple[int, int]) -> None:
        height, width = placement.picture_size(shape, self._largest)
        self._glfw.set_window_size(self._open_handle(), width, height)

    def show(self, picture: Any) -> None:
        """Stretch whatever `graphics.blit` takes over the window, once it has been drawn."""
        self._open_handle()
        self._glfw.poll_events()
        device, shape = self.device, self.shape
        placement.refuse_capture(device, "showing a window")
        picture = picture.color if isinstance(picture, Framebuffer) else picture
        if isinstance(picture, Texture) and (picture.dtype, picture.shape[2:]) == (UINT8, (4,)):
            placement.check_device("picture", picture, device)
        else:
            if self._canvas is None or self._canvas.shape[:2] != shape:
                self._canvas = blank_texture(device, (*shape, 4), UINT8)
            blit(self._canvas, picture)
            picture = self._canvas
        device.faults.check()
        if (number := self._swapchain.acquire(shape)) is not None:
            command = partial(self._swapchain.show, picture.storage.image, number)
            device.tracker.submit(device.timeline_for(None), command, [picture.storage.view])

    def close(self) -> None:
        if self.handle is not None:
            self.device.resources.release([self._resource])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
