"""Images and samplers, and the commands that fill, read and clear images.

An image stays in the general layout, so that one barrier for all memory orders any use of it.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import ExitStack

from pumice.language.errors import DeviceError
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan import loader
from pumice.runtime.drivers.vulkan.context import Context
from pumice.runtime.drivers.vulkan.heap import Place, memory_type
from pumice.runtime.drivers.vulkan.loader import Step
from pumice.runtime.drivers.vulkan.recorder import Recorder
from pumice.runtime.drivers.vulkan.structure import array

LAYOUT = vk.VK_IMAGE_LAYOUT_GENERAL
DEPTH = vk.VK_FORMAT_D32_SFLOAT
FORMATS = {
    ("uint8", 1): vk.VK_FORMAT_R8_UNORM,
    ("uint8", 2): vk.VK_FORMAT_R8G8_UNORM,
    ("uint8", 4): vk.VK_FORMAT_R8G8B8A8_UNORM,
    ("uint16", 1): vk.VK_FORMAT_R16_UNORM,
    ("uint16", 2): vk.VK_FORMAT_R16G16_UNORM,
    ("uint16", 4): vk.VK_FORMAT_R16G16B16A16_UNORM,
    ("float16", 1): vk.VK_FORMAT_R16_SFLOAT,
    ("float16", 2): vk.VK_FORMAT_R16G16_SFLOAT,
    ("float16", 4): vk.VK_FORMAT_R16G16B16A16_SFLOAT,
    ("float32", 1): vk.VK_FORMAT_R32_SFLOAT,
    ("float32", 2): vk.VK_FORMAT_R32G32_SFLOAT,
    ("float32", 4): vk.VK_FORMAT_R32G32B32A32_SFLOAT,
    # Our SPIR-V has no signed types, and the bits are the same.
    **{(name, 1): vk.VK_FORMAT_R32_UINT for name in ("int32", "uint32")},
    **{(name, 2): vk.VK_FORMAT_R32G32_UINT for name in ("int32", "uint32")},
    **{(name, 4): vk.VK_FORMAT_R32G32B32A32_UINT for name in ("int32", "uint32")},
}
"""By the dtype's name and the number of channels."""
ABILITIES = {
    "sample": vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT,
    "filter": vk.VK_FORMAT_FEATURE_SAMPLED_IMAGE_FILTER_LINEAR_BIT,
    "blend": vk.VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BLEND_BIT,
    "draw into": vk.VK_FORMAT_FEATURE_COLOR_ATTACHMENT_BIT
    | vk.VK_FORMAT_FEATURE_DEPTH_STENCIL_ATTACHMENT_BIT,
}
FILTERS = {"nearest": vk.VK_FILTER_NEAREST, "linear": vk.VK_FILTER_LINEAR}
WRAPS = {
    "clamp": vk.VK_SAMPLER_ADDRESS_MODE_CLAMP_TO_EDGE,
    "repeat": vk.VK_SAMPLER_ADDRESS_MODE_REPEAT,
    "mirror": vk.VK_SAMPLER_ADDRESS_MODE_MIRRORED_REPEAT,
}
_USAGE = (
    vk.VK_IMAGE_USAGE_SAMPLED_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_SRC_BIT
    | vk.VK_IMAGE_USAGE_TRANSFER_DST_BIT
)


def abilities(context: Context, format: int) -> set[str]:
    found = vk.VkFormatProperties()
    loader.instance().vkGetPhysicalDeviceFormatProperties(context.adapter.handle, format, found)
    return {name for name, bits in ABILITIES.items() if found.optimalTilingFeatures & bits}


def changing_layout(recorder: Recorder, image: int, part: object, old: int, new: int) -> Step:
    accesses = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT
    change = vk.VkImageMemoryBarrier(
        srcAccessMask=vk.VK_ACCESS_MEMORY_WRITE_BIT,
        dstAccessMask=accesses,
        oldLayout=old,
        newLayout=new,
        srcQueueFamilyIndex=vk.VK_QUEUE_FAMILY_IGNORED,
        dstQueueFamilyIndex=vk.VK_QUEUE_FAMILY_IGNORED,
        image=image,
        subresourceRange=part,
    )
    stages = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
    return recorder.command("vkCmdPipelineBarrier", stages, stages, 0, 0, None, 0, None, 1, change)


class Image:
    """It has memory of its own. Each command that writes it also makes its smaller levels."""

    def __init__(self, context: Context, format: int, height: int, width: int, levels: int) -> None:
        api, device = context.api, context.device
        self.format, self.height, self.width, self.levels = format, height, width, levels
        self.abilities, is_depth = abilities(context, format), format == DEPTH
        self._aspect = vk.VK_IMAGE_ASPECT_DEPTH_BIT if is_depth else vk.VK_IMAGE_ASPECT_COLOR_BIT
        if "sample" not in self.abilities:
            raise DeviceError(f"{context.adapter.name} has no textures of this type")
        target = vk.VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT
        target = vk.VK_IMAGE_USAGE_DEPTH_STENCIL_ATTACHMENT_BIT if is_depth else target
        description = vk.VkImageCreateInfo(
            imageType=vk.VK_IMAGE_TYPE_2D,
            format=format,
            extent=vk.VkExtent3D(width=width, height=height, depth=1),
            mipLevels=levels,
            arrayLayers=1,
            samples=vk.VK_SAMPLE_COUNT_1_BIT,
            usage=_USAGE | target * ("draw into" in self.abilities),
        )
        with ExitStack() as undo:
            self.handle = api.create_with(undo, "vkCreateImage", description)
            api.vkGetImageMemoryRequirements(
                device, self.handle, needs := vk.VkMemoryRequirements()
            )
            kind = memory_type(context.adapter.memory_types, *Place.DEVICE.value, needs)
            asked = vk.VkMemoryAllocateInfo(
                pNext=vk.VkMemoryDedicatedAllocateInfo(image=self.handle),
                allocationSize=needs.size,
                memoryTypeIndex=kind.number,
            )
            memory, self.nbytes = api.create_with(undo, "vkAllocateMemory", asked), needs.size
            api.vkBindImageMemory(device, self.handle, memory, 0)
            self.view, self.top_view = (self._view(context, undo, n) for n in (levels, 1))
            self.destroy = undo.pop_all().close

    def _view(self, context: Context, undo: ExitStack, levels: int) -> int:
        description = vk.VkImageViewCreateInfo(
            image=self.handle,
            viewType=vk.VK_IMAGE_VIEW_TYPE_2D,
            format=self.format,
            subresourceRange=self._range(levels),
        )
        return context.api.create_with(undo, "vkCreateImageView", description)

    def _range(self, levels: int) -> vk.VkImageSubresourceRange:
        return vk.VkImageSubresourceRange(aspectMask=self._aspect, levelCount=levels, layerCount=1)

    def _level(self, level: int) -> vk.VkImageSubresourceLayers:
        return vk.VkImageSubresourceLayers(aspectMask=self._aspect, mipLevel=level, layerCount=1)

    def _size(self, level: int) -> tuple[int, int]:
        return max(self.height >> level, 1), max(self.width >> level, 1)

    def begin(self, recorder: Recorder) -> None:
        """The first command on it."""
        whole, unknown = self._range(self.levels), vk.VK_IMAGE_LAYOUT_UNDEFINED
        recorder.record(changing_layout(recorder, self.handle, whole, unknown, LAYOUT))

    def _region(self, recorder: Recorder, address: int) -> tuple[int, vk.VkBufferImageCopy]:
        buffer, offset = recorder.heap.locate(address)
        extent = vk.VkExtent3D(width=self.width, height=self.height, depth=1)
        return buffer, vk.VkBufferImageCopy(
            bufferOffset=offset, imageSubresource=self._level(0), imageExtent=extent
        )

    def fill(self, address: int, recorder: Recorder) -> None:
        buffer, region = self._region(recorder, address)
        copy = recorder.command("vkCmdCopyBufferToImage", buffer, self.handle, LAYOUT, 1, region)
        recorder.record(copy, *self.making_levels(recorder))

    def read(self, address: int, recorder: Recorder) -> None:
        buffer, region = self._region(recorder, address)
        copy = recorder.command("vkCmdCopyImageToBuffer", self.handle, LAYOUT, buffer, 1, region)
        recorder.record(copy)

    def clear(self, words: Sequence[int], recorder: Recorder) -> None:
        """To the bits of four channels. A depth is the first."""
        value = vk.VkClearValue.from_buffer(array(ctypes.c_uint32, *words))
        name, part = "vkCmdClearColorImage", value.color
        if self.format == DEPTH:
            name, part = "vkCmdClearDepthStencilImage", value.depthStencil
        whole = self._range(self.levels)
        recorder.record(recorder.command(name, self.handle, LAYOUT, part, 1, whole))

    def making_levels(self, recorder: Recorder) -> Iterator[Step]:
        for level in range(1, self.levels):
            yield recorder.barrier
            yield self.stretching(recorder, level - 1, self.handle, level, self._size(level))

    def stretching(
        self, recorder: Recorder, level: int, target: int, its_level: int, size: tuple[int, int]
    ) -> Step:
        """Filter a level of this over the whole of a level of another image."""
        region = vk.VkImageBlit(
            srcSubresource=self._level(level), dstSubresource=self._level(its_level)
        )
        for corners, (y, x) in ((region.srcOffsets, self._size(level)), (region.dstOffsets, size)):
            corners[1] = vk.VkOffset3D(x=x, y=y, z=1)
        return recorder.command(
            "vkCmdBlitImage", self.handle, LAYOUT, target, LAYOUT, 1, region, vk.VK_FILTER_LINEAR
        )


class Sampler:
    def __init__(self, context: Context, filter: str, wraps: tuple[str, str]) -> None:
        between_levels = vk.VK_SAMPLER_MIPMAP_MODE_NEAREST
        if filter == "linear":
            between_levels = vk.VK_SAMPLER_MIPMAP_MODE_LINEAR
        description = vk.VkSamplerCreateInfo(
            magFilter=FILTERS[filter],
            minFilter=FILTERS[filter],
            mipmapMode=between_levels,
            addressModeU=WRAPS[wraps[0]],
            addressModeV=WRAPS[wraps[1]],
            maxLod=vk.VK_LOD_CLAMP_NONE,
        )
        self._context = context
        self.handle = context.api.create(context.api.vkCreateSampler, description)

    def destroy(self) -> None:
        self._context.api.vkDestroySampler(self._context.device, self.handle, None)
