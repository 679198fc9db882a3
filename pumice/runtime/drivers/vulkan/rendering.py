"""Pipelines that draw, and their draws."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.context import Context
from pumice.runtime.drivers.vulkan.images import DEPTH, LAYOUT, Image
from pumice.runtime.drivers.vulkan.linking import Linked, Part
from pumice.runtime.drivers.vulkan.recorder import Recorder
from pumice.runtime.drivers.vulkan.structure import array

TOPOLOGIES = {
    "points": vk.VK_PRIMITIVE_TOPOLOGY_POINT_LIST,
    "lines": vk.VK_PRIMITIVE_TOPOLOGY_LINE_LIST,
    "line_strip": vk.VK_PRIMITIVE_TOPOLOGY_LINE_STRIP,
    "triangles": vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST,
    "triangle_strip": vk.VK_PRIMITIVE_TOPOLOGY_TRIANGLE_STRIP,
}
CULLING = {
    None: vk.VK_CULL_MODE_NONE,
    "back": vk.VK_CULL_MODE_BACK_BIT,
    "front": vk.VK_CULL_MODE_FRONT_BIT,
}
DEPTH_TESTS = {
    None: vk.VK_COMPARE_OP_ALWAYS,
    "always": vk.VK_COMPARE_OP_ALWAYS,
    "less": vk.VK_COMPARE_OP_LESS,
    "less_equal": vk.VK_COMPARE_OP_LESS_OR_EQUAL,
    "equal": vk.VK_COMPARE_OP_EQUAL,
    "greater_equal": vk.VK_COMPARE_OP_GREATER_OR_EQUAL,
    "greater": vk.VK_COMPARE_OP_GREATER,
}
_ONE, _REST = vk.VK_BLEND_FACTOR_ONE, vk.VK_BLEND_FACTOR_ONE_MINUS_SRC_ALPHA
BLENDS = {
    None: (vk.VK_BLEND_OP_ADD, _ONE, _ONE, vk.VK_BLEND_FACTOR_ZERO),
    "alpha": (vk.VK_BLEND_OP_ADD, vk.VK_BLEND_FACTOR_SRC_ALPHA, _ONE, _REST),
    "premultiplied": (vk.VK_BLEND_OP_ADD, _ONE, _ONE, _REST),
    "add": (vk.VK_BLEND_OP_ADD, _ONE, _ONE, _ONE),
    "multiply": (
        vk.VK_BLEND_OP_ADD,
        vk.VK_BLEND_FACTOR_DST_COLOR,
        vk.VK_BLEND_FACTOR_DST_ALPHA,
        vk.VK_BLEND_FACTOR_ZERO,
    ),
    "min": (vk.VK_BLEND_OP_MIN, _ONE, _ONE, _ONE),
    "max": (vk.VK_BLEND_OP_MAX, _ONE, _ONE, _ONE),
}
"""The operation, and the factors of the new colour, of the new alpha, and of what is there."""
_INDEX_TYPES = {2: vk.VK_INDEX_TYPE_UINT16, 4: vk.VK_INDEX_TYPE_UINT32}


class Raster(NamedTuple):
    """All that a pipeline is besides its stages."""

    topology: str
    patch: int
    """The vertices of one, or 0."""
    cull: str | None
    depth: str | None
    writes_depth: bool
    colors: tuple[tuple[int, str | None], ...] = ()
    """The format and the blend of each."""
    has_depth: bool = False


class Indices(NamedTuple):
    address: int
    itemsize: int


def _blending(blend: str | None) -> vk.VkPipelineColorBlendAttachmentState:
    operation, color, alpha, old = BLENDS[blend]
    return vk.VkPipelineColorBlendAttachmentState(
        blendEnable=blend is not None,
        srcColorBlendFactor=color,
        dstColorBlendFactor=old,
        colorBlendOp=operation,
        srcAlphaBlendFactor=alpha,
        dstAlphaBlendFactor=old,
        alphaBlendOp=operation,
        colorWriteMask=0b1111,
    )


def _fixed_stages(raster: Raster) -> dict[str, object]:
    topology = vk.VK_PRIMITIVE_TOPOLOGY_PATCH_LIST if raster.patch else TOPOLOGIES[raster.topology]
    blends = (_blending(blend) for _, blend in raster.colors)
    changing = vk.VK_DYNAMIC_STATE_VIEWPORT, vk.VK_DYNAMIC_STATE_SCISSOR
    return {
        "pNext": vk.VkPipelineRenderingCreateInfo(
            colorAttachmentCount=len(raster.colors),
            pColorAttachmentFormats=array(ctypes.c_int32, *(x for x, _ in raster.colors)),
            depthAttachmentFormat=DEPTH * raster.has_depth,
        ),
        "pVertexInputState": vk.VkPipelineVertexInputStateCreateInfo(),
        "pInputAssemblyState": vk.VkPipelineInputAssemblyStateCreateInfo(
            topology=topology, primitiveRestartEnable=raster.topology.endswith("strip")
        ),
        "pTessellationState": vk.VkPipelineTessellationStateCreateInfo(
            patchControlPoints=raster.patch
        ),
        "pViewportState": vk.VkPipelineViewportStateCreateInfo(viewportCount=1, scissorCount=1),
        "pRasterizationState": vk.VkPipelineRasterizationStateCreateInfo(
            cullMode=CULLING[raster.cull],
            frontFace=vk.VK_FRONT_FACE_COUNTER_CLOCKWISE,
            lineWidth=1.0,
        ),
        "pMultisampleState": vk.VkPipelineMultisampleStateCreateInfo(
            rasterizationSamples=vk.VK_SAMPLE_COUNT_1_BIT
        ),
        "pDepthStencilState": vk.VkPipelineDepthStencilStateCreateInfo(
            depthTestEnable=raster.depth is not None,
            depthWriteEnable=raster.writes_depth,
            depthCompareOp=DEPTH_TESTS[raster.depth],
        ),
        "pColorBlendState": vk.VkPipelineColorBlendStateCreateInfo(
            attachmentCount=len(raster.colors),
            pAttachments=array(vk.VkPipelineColorBlendAttachmentState, *blends),
        ),
        "pDynamicState": vk.VkPipelineDynamicStateCreateInfo(
            dynamicStateCount=len(changing), pDynamicStates=array(ctypes.c_int32, *changing)
        ),
    }


def _attachment(image: Image) -> vk.VkRenderingAttachmentInfo:
    return vk.VkRenderingAttachmentInfo(
        imageView=image.top_view,
        imageLayout=LAYOUT,
        loadOp=vk.VK_ATTACHMENT_LOAD_OP_LOAD,
        storeOp=vk.VK_ATTACHMENT_STORE_OP_STORE,
    )


class Target:
    """Images of one size, as a draw names them."""

    def __init__(self, colors: Sequence[Image], depth: Image | None) -> None:
        self.images = [*colors, depth] if depth else [*colors]
        height, width = self.images[0].height, self.images[0].width
        self.area = vk.VkRect2D(extent=vk.VkExtent2D(width=width, height=height))
        # Upside down, since Vulkan's y runs down and ours runs up.
        self.viewport = vk.VkViewport(y=height, width=width, height=-height, maxDepth=1)
        self.description = vk.VkRenderingInfo(
            renderArea=self.area,
            layerCount=1,
            colorAttachmentCount=len(colors),
            pColorAttachments=array(vk.VkRenderingAttachmentInfo, *map(_attachment, colors)),
            pDepthAttachment=depth and _attachment(depth),
        )


class Drawing(Linked):
    BIND_POINT = vk.VK_PIPELINE_BIND_POINT_GRAPHICS

    def __init__(
        self, context: Context, parts: Sequence[Part], types: Sequence[int], raster: Raster
    ) -> None:
        api, device = context.api, context.device
        with ExitStack() as undo:
            super().__init__(context, parts, types, undo)
            fields = self.common_fields() | _fixed_stages(raster)
            description = vk.VkGraphicsPipelineCreateInfo(**fields)
            api.vkCreateGraphicsPipelines(device, 0, 1, description, None, self.handle)
            self.destroy = undo.pop_all().close

    def draw(
        self, recorder: Recorder, target: Target, count: int, copies: int, indices: Indices | None
    ) -> None:
        """Once it is bound."""
        command = recorder.command
        steps = [
            command("vkCmdBeginRenderingKHR", target.description),
            command("vkCmdSetViewport", 0, 1, target.viewport),
            command("vkCmdSetScissor", 0, 1, target.area),
        ]
        if indices:
            place = recorder.heap.locate(indices.address)
            steps.append(command("vkCmdBindIndexBuffer", *place, _INDEX_TYPES[indices.itemsize]))
            steps.append(command("vkCmdDrawIndexed", count, copies, 0, 0, 0))
        else:
            steps.append(command("vkCmdDraw", count, copies, 0, 0))
        steps.append(command("vkCmdEndRenderingKHR"))
        for image in target.images:
            steps += image.making_levels(recorder)
        recorder.record(*steps)
