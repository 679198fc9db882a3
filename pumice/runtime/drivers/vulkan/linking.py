"""What the pipelines of drawing and of tracing share: their stages, arguments and descriptors."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

from pumice.language.stages import Kind
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.context import ADDRESS_BYTES, Context
from pumice.runtime.drivers.vulkan.images import LAYOUT
from pumice.runtime.drivers.vulkan.kernels import Code
from pumice.runtime.drivers.vulkan.recorder import Recorder
from pumice.runtime.drivers.vulkan.structure import array

_STAGES: dict[Kind, int] = {
    "vertex": vk.VK_SHADER_STAGE_VERTEX_BIT,
    "control": vk.VK_SHADER_STAGE_TESSELLATION_CONTROL_BIT,
    "evaluation": vk.VK_SHADER_STAGE_TESSELLATION_EVALUATION_BIT,
    "geometry": vk.VK_SHADER_STAGE_GEOMETRY_BIT,
    "fragment": vk.VK_SHADER_STAGE_FRAGMENT_BIT,
    "generation": vk.VK_SHADER_STAGE_RAYGEN_BIT_KHR,
    "intersection": vk.VK_SHADER_STAGE_INTERSECTION_BIT_KHR,
    "any-hit": vk.VK_SHADER_STAGE_ANY_HIT_BIT_KHR,
    "closest-hit": vk.VK_SHADER_STAGE_CLOSEST_HIT_BIT_KHR,
    "miss": vk.VK_SHADER_STAGE_MISS_BIT_KHR,
}
TEXTURE = vk.VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER
SCENE = vk.VK_DESCRIPTOR_TYPE_ACCELERATION_STRUCTURE_KHR


class Part(NamedTuple):
    """One stage of a pipeline."""

    kind: Kind
    code: Code
    offset: int
    """Of its arguments, in the block that all share."""


class Descriptor(NamedTuple):
    type: int
    handle: int
    """An image's view, or an acceleration structure."""
    sampler: int = 0


class Linked:
    """A pipeline. A subclass fills in its `handle`, which `undo` destroys."""

    BIND_POINT: int

    def __init__(
        self, context: Context, parts: Sequence[Part], types: Sequence[int], undo: ExitStack
    ) -> None:
        api, self.context = context.api, context
        self._stages = [x.code.stage(_STAGES[x.kind], offset=x.offset) for x in parts]
        users = sum({_STAGES[x.kind] for x in parts})
        slots = (
            vk.VkDescriptorSetLayoutBinding(
                binding=slot, descriptorType=type, descriptorCount=1, stageFlags=users
            )
            for slot, type in enumerate(types)
        )
        description = vk.VkDescriptorSetLayoutCreateInfo(
            flags=vk.VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT,
            bindingCount=len(types),
            pBindings=array(vk.VkDescriptorSetLayoutBinding, *slots),
        )
        descriptors = api.create_with(undo, "vkCreateDescriptorSetLayout", description)
        self.layout = context.new_layout(descriptors)
        undo.callback(api.vkDestroyPipelineLayout, context.device, self.layout, None)
        self.handle = vk.Handle()
        undo.callback(api.vkDestroyPipeline, context.device, self.handle, None)

    def common_fields(self) -> dict[str, Any]:
        stages = array(vk.VkPipelineShaderStageCreateInfo, *self._stages)
        return {"stageCount": len(stages), "pStages": stages, "layout": self.layout}

    def bind(self, recorder: Recorder, arguments: bytes, descriptors: Sequence[Descriptor]) -> None:
        api, buffer, recorder.has_work = self.context.api, recorder.buffer, True
        address = ctypes.byref(ctypes.c_uint64(recorder.place(arguments)))
        api.vkCmdBindPipeline(buffer, self.BIND_POINT, self.handle)
        api.vkCmdPushConstants(
            buffer, self.layout, vk.VK_SHADER_STAGE_ALL, 0, ADDRESS_BYTES, address
        )
        if writes := [_write(*x) for x in enumerate(descriptors)]:
            packed = array(vk.VkWriteDescriptorSet, *writes)
            api.vkCmdPushDescriptorSetKHR(
                buffer, self.BIND_POINT, self.layout, 0, len(writes), packed
            )


def _write(slot: int, descriptor: Descriptor) -> vk.VkWriteDescriptorSet:
    type, handle, sampler = descriptor
    common: dict[str, Any] = {"dstBinding": slot, "descriptorCount": 1, "descriptorType": type}
    if type == TEXTURE:
        image = vk.VkDescriptorImageInfo(sampler=sampler, imageView=handle, imageLayout=LAYOUT)
        return vk.VkWriteDescriptorSet(pImageInfo=image, **common)
    scene = vk.VkWriteDescriptorSetAccelerationStructureKHR(
        accelerationStructureCount=1, pAccelerationStructures=array(vk.Handle, handle)
    )
    return vk.VkWriteDescriptorSet(pNext=scene, **common)
