"""Pipelines that trace rays, their binding tables, and their launches."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.context import Context
from pumice.runtime.drivers.vulkan.heap import ALIGNMENT, Heap, Place
from pumice.runtime.drivers.vulkan.linking import Linked, Part
from pumice.runtime.drivers.vulkan.recorder import Recorder
from pumice.runtime.drivers.vulkan.structure import array

_UNUSED = vk.VK_SHADER_UNUSED_KHR


class Group(NamedTuple):
    """Where a hit group's stages are among the pipeline's."""

    closest_hit: int | None = None
    any_hit: int | None = None
    intersection: int | None = None


class Table(NamedTuple):
    """The stages are the one that generates rays, then the misses, then those of the groups."""

    misses: int
    groups: tuple[Group, ...]
    records: int
    """How many shapes it serves. If that is more than its groups, they repeat."""
    depth: int


def _group(general: int | None, hit: Group) -> vk.VkRayTracingShaderGroupCreateInfoKHR:
    type = vk.VK_RAY_TRACING_SHADER_GROUP_TYPE_GENERAL_KHR
    if general is None:
        type = vk.VK_RAY_TRACING_SHADER_GROUP_TYPE_TRIANGLES_HIT_GROUP_KHR
    if hit.intersection is not None:
        type = vk.VK_RAY_TRACING_SHADER_GROUP_TYPE_PROCEDURAL_HIT_GROUP_KHR
    names = "generalShader", "closestHitShader", "anyHitShader", "intersectionShader"
    stages = (_UNUSED if x is None else x for x in (general, *hit))
    fields = dict(zip(names, stages, strict=True))
    return vk.VkRayTracingShaderGroupCreateInfoKHR(type=type, **fields)


class Tracing(Linked):
    BIND_POINT = vk.VK_PIPELINE_BIND_POINT_RAY_TRACING_KHR

    def __init__(
        self,
        context: Context,
        parts: Sequence[Part],
        types: Sequence[int],
        table: Table,
        heap: Heap,
    ) -> None:
        api, device = context.api, context.device
        groups = [_group(n, Group()) for n in range(1 + table.misses)]
        groups += (_group(None, x) for x in table.groups)
        with ExitStack() as undo:
            super().__init__(context, parts, types, undo)
            description = vk.VkRayTracingPipelineCreateInfoKHR(
                groupCount=len(groups),
                pGroups=array(vk.VkRayTracingShaderGroupCreateInfoKHR, *groups),
                maxPipelineRayRecursionDepth=table.depth,
                **self.common_fields(),
            )
            api.vkCreateRayTracingPipelinesKHR(device, 0, 0, 1, description, None, self.handle)
            self._regions = self._write_table(table, len(groups), heap, undo)
            self.destroy = undo.pop_all().close

    def _write_table(
        self, table: Table, count: int, heap: Heap, undo: ExitStack
    ) -> list[vk.VkStridedDeviceAddressRegionKHR]:
        context, says = self.context, self.context.adapter.says
        size = says["shaderGroupHandleSize"]
        stride = size + -size % says["shaderGroupHandleAlignment"]
        found = ctypes.create_string_buffer(count * size)
        context.api.vkGetRayTracingShaderGroupHandlesKHR(
            context.device, self.handle, 0, count, len(found), found
        )
        handles = [found.raw[n * size : (n + 1) * size].ljust(stride, b"\0") for n in range(count)]
        hits = handles[1 + table.misses :]
        hits *= table.records // max(len(hits), 1)
        regions: list[vk.VkStridedDeviceAddressRegionKHR] = []
        assert ALIGNMENT % says["shaderGroupBaseAlignment"] == 0
        for records in (handles[:1], handles[1 : 1 + table.misses], hits, []):
            data, address = b"".join(records), 0
            if data:
                undo.callback(heap.free, address := heap.allocate(len(data), Place.ARGUMENTS))
                ctypes.memmove(heap.host_address(address) or 0, data, len(data))
            regions.append(
                vk.VkStridedDeviceAddressRegionKHR(
                    deviceAddress=address, stride=stride * bool(data), size=len(data)
                )
            )
        return regions

    def trace(self, recorder: Recorder, size: Sequence[int]) -> None:
        """Once it is bound. The last axis of `size` is the fastest."""
        lengths = [*reversed(size), 1, 1][:3]
        self.context.api.vkCmdTraceRaysKHR(recorder.buffer, *self._regions, *lengths)
