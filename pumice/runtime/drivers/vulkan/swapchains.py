"""The images of a window, and showing a picture in the next one."""

from __future__ import annotations

import ctypes
from contextlib import ExitStack
from functools import partial

from pumice.language.errors import DeviceError
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan import loader
from pumice.runtime.drivers.vulkan.batches import Stream
from pumice.runtime.drivers.vulkan.context import Context
from pumice.runtime.drivers.vulkan.images import LAYOUT, Image, changing_layout
from pumice.runtime.drivers.vulkan.structure import array

_FORMATS = (vk.VK_FORMAT_B8G8R8A8_UNORM, vk.VK_FORMAT_R8G8B8A8_UNORM)
_PATIENCE_NANOSECONDS = 100_000_000
"""A hidden window may never have an image to spare. Its pictures are dropped after this."""
_ANY_SIZE = 2**32 - 1


class Swapchain:
    """It is made again whenever the window's size changes. It owns its surface."""

    def __init__(self, context: Context, surface: int, vsync: bool) -> None:
        self._context, self._surface, self._vsync = context, surface, vsync
        self._undo, self.size = ExitStack(), (0, 0)
        self._asked: tuple[int, int] | None = None
        """The window's size when the images were made, while they are good."""
        self._is_lent = False
        """Whether an image may have been acquired and not shown. After Ctrl-C, that lasts."""

    def check(self) -> None:
        adapter, can = self._context.adapter, ctypes.c_uint32()
        loader.instance().vkGetPhysicalDeviceSurfaceSupportKHR(
            adapter.handle, self._context.family, self._surface, can
        )
        if not can.value:
            raise DeviceError(f"{adapter.name} cannot show pictures on this display")

    def _describe(self, size: tuple[int, int]) -> vk.VkSwapchainCreateInfoKHR:
        instance, where = loader.instance(), (self._context.adapter.handle, self._surface)
        instance.vkGetPhysicalDeviceSurfaceCapabilitiesKHR(
            *where, can := vk.VkSurfaceCapabilitiesKHR()
        )
        formats = loader.listed(
            vk.VkSurfaceFormatKHR, instance.vkGetPhysicalDeviceSurfaceFormatsKHR, *where
        )
        modes = loader.listed(
            ctypes.c_int32, instance.vkGetPhysicalDeviceSurfacePresentModesKHR, *where
        )
        chosen = next((x for x in formats if x.format in _FORMATS and not x.colorSpace), None)
        if chosen is None or not can.supportedUsageFlags & vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT:
            raise DeviceError("this display takes no picture of 8 bits a channel")
        extent, most = can.currentExtent, can.maxImageExtent
        if extent.width == _ANY_SIZE:
            extent = vk.VkExtent2D(width=min(size[1], most.width), height=min(size[0], most.height))
        hasty = vk.VK_PRESENT_MODE_MAILBOX_KHR, vk.VK_PRESENT_MODE_IMMEDIATE_KHR
        wanted = (x for x in hasty if x in modes and not self._vsync)
        return vk.VkSwapchainCreateInfoKHR(
            surface=self._surface,
            minImageCount=min(can.minImageCount + 1, can.maxImageCount or _ANY_SIZE),
            imageFormat=chosen.format,
            imageColorSpace=chosen.colorSpace,
            imageExtent=extent,
            imageArrayLayers=1,
            imageUsage=vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT,
            preTransform=can.currentTransform,
            compositeAlpha=can.supportedCompositeAlpha & -can.supportedCompositeAlpha,
            presentMode=next(wanted, vk.VK_PRESENT_MODE_FIFO_KHR),
            clipped=True,
        )

    def _make(self, size: tuple[int, int]) -> None:
        self._release()
        api, device, undo = self._context.api, self._context.device, self._undo
        description = self._describe(size)
        self.size = description.imageExtent.height, description.imageExtent.width
        if 0 in self.size:
            return
        self._handle = api.create_with(undo, "vkCreateSwapchainKHR", description)
        self._fence = api.create_with(undo, "vkCreateFence", vk.VkFenceCreateInfo())
        self._images = loader.listed(vk.Handle, api.vkGetSwapchainImagesKHR, device, self._handle)
        binary = vk.VkSemaphoreCreateInfo()
        self._drawn = [api.create_with(undo, "vkCreateSemaphore", binary) for _ in self._images]
        """A semaphore for each image, which is free again once that image is."""
        self._asked = size

    def acquire(self, size: tuple[int, int]) -> int | None:
        """The number of an image that may be written at once, if the window has one."""
        for _ in range(2):
            if size != self._asked or self._is_lent:
                self._make(size)
            if self._asked is None:
                break
            api, device, number = self._context.api, self._context.device, ctypes.c_uint32()
            fence, self._is_lent = vk.Handle(self._fence), True
            take, wait = map(api.unchecked, ("vkAcquireNextImageKHR", "vkWaitForFences"))
            waiting = partial(wait, device, 1, fence, True, 2**64 - 1)
            taking = partial(take, device, self._handle, _PATIENCE_NANOSECONDS, 0, fence, number)
            if (code := loader.all_at_once(taking, waiting)) == vk.VK_SUBOPTIMAL_KHR:
                code = loader.all_at_once(waiting)
            if code == vk.VK_SUCCESS:
                api.vkResetFences(device, 1, fence)
                return number.value
            self._is_lent = False
            if not self._is_stale("vkAcquireNextImageKHR", code):
                break
        return None

    def _is_stale(self, operation: str, code: int) -> bool:
        if code in (vk.VK_ERROR_OUT_OF_DATE_KHR, vk.VK_SUBOPTIMAL_KHR):
            self._asked = None
        elif code < 0:
            raise loader.failure(operation, code)
        return self._asked is None

    def show(self, picture: Image, number: int, stream: Stream) -> None:
        api, image, drawn = self._context.api, self._images[number], self._drawn[number]
        whole = vk.VkImageSubresourceRange(
            aspectMask=vk.VK_IMAGE_ASPECT_COLOR_BIT, levelCount=1, layerCount=1
        )
        # Commands that stayed behind in the stream could outlive the image.
        stream.flush(
            changing_layout(stream, image, whole, vk.VK_IMAGE_LAYOUT_UNDEFINED, LAYOUT),
            picture.stretching(stream, 0, image, 0, self.size),
            changing_layout(stream, image, whole, LAYOUT, vk.VK_IMAGE_LAYOUT_PRESENT_SRC_KHR),
        )
        # Presenting takes no timeline semaphore. This one follows all the queue's work so far.
        semaphores = array(vk.Handle, drawn)
        signal = vk.VkSubmitInfo(signalSemaphoreCount=1, pSignalSemaphores=semaphores)
        description = vk.VkPresentInfoKHR(
            waitSemaphoreCount=1,
            pWaitSemaphores=semaphores,
            swapchainCount=1,
            pSwapchains=array(vk.Handle, self._handle),
            pImageIndices=array(ctypes.c_uint32, number),
        )
        with stream.queue.lock:
            api.vkQueueSubmit(stream.queue.handle, 1, signal, 0)
            code = api.unchecked("vkQueuePresentKHR")(stream.queue.handle, description)
        self._is_lent = False
        self._is_stale("vkQueuePresentKHR", code)

    def _release(self) -> None:
        for queue in self._context.queues:
            with queue.lock:
                self._context.api.unchecked("vkQueueWaitIdle")(queue.handle)
        self._asked = None
        self._undo.close()

    def destroy(self) -> None:
        self._release()
        instance = loader.instance()
        instance.vkDestroySurfaceKHR(instance.handle, self._surface, None)
