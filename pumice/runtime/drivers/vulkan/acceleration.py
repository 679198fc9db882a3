"""Acceleration structures, and the commands that build and refit them."""

from __future__ import annotations

import ctypes
from typing import Any

from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.context import Context
from pumice.runtime.drivers.vulkan.heap import Heap
from pumice.runtime.drivers.vulkan.recorder import Recorder
from pumice.runtime.drivers.vulkan.structure import array

_ALIGNMENT = 256
"""Of a structure in its buffer."""
_FLAGS = (
    vk.VK_BUILD_ACCELERATION_STRUCTURE_PREFER_FAST_TRACE_BIT_KHR
    | vk.VK_BUILD_ACCELERATION_STRUCTURE_ALLOW_UPDATE_BIT_KHR
)


def _at(address: int) -> vk.VkDeviceOrHostAddressConstKHR:
    return vk.VkDeviceOrHostAddressConstKHR(deviceAddress=address)


def _geometry(type: int, **data: Any) -> vk.VkAccelerationStructureGeometryKHR:
    return vk.VkAccelerationStructureGeometryKHR(
        geometryType=type,
        geometry=vk.VkAccelerationStructureGeometryDataKHR(**data),
        flags=vk.VK_GEOMETRY_NO_DUPLICATE_ANY_HIT_INVOCATION_BIT_KHR,
    )


def triangles(vertices: int, count: int, indices: int) -> vk.VkAccelerationStructureGeometryKHR:
    """From the addresses of dense arrays of float32 and of 32-bit integers."""
    data = vk.VkAccelerationStructureGeometryTrianglesDataKHR(
        vertexFormat=vk.VK_FORMAT_R32G32B32_SFLOAT,
        vertexData=_at(vertices),
        vertexStride=12,
        maxVertex=max(count - 1, 0),
        indexType=vk.VK_INDEX_TYPE_UINT32,
        indexData=_at(indices),
    )
    return _geometry(vk.VK_GEOMETRY_TYPE_TRIANGLES_KHR, triangles=data)


def boxes(address: int) -> vk.VkAccelerationStructureGeometryKHR:
    data = vk.VkAccelerationStructureGeometryAabbsDataKHR(data=_at(address), stride=24)
    return _geometry(vk.VK_GEOMETRY_TYPE_AABBS_KHR, aabbs=data)


def instances(address: int) -> vk.VkAccelerationStructureGeometryKHR:
    data = vk.VkAccelerationStructureGeometryInstancesDataKHR(data=_at(address))
    return _geometry(vk.VK_GEOMETRY_TYPE_INSTANCES_KHR, instances=data)


class Structure:
    """It says how much memory it needs, and is then placed there."""

    def __init__(
        self, context: Context, geometry: vk.VkAccelerationStructureGeometryKHR, count: int
    ) -> None:
        self._context, self._geometry, self._count = context, geometry, count
        self._type = vk.VK_ACCELERATION_STRUCTURE_TYPE_BOTTOM_LEVEL_KHR
        if geometry.geometryType == vk.VK_GEOMETRY_TYPE_INSTANCES_KHR:
            self._type = vk.VK_ACCELERATION_STRUCTURE_TYPE_TOP_LEVEL_KHR
        self.handle = self.address = 0
        self._sizes = vk.VkAccelerationStructureBuildSizesInfoKHR()
        context.api.vkGetAccelerationStructureBuildSizesKHR(
            context.device,
            vk.VK_ACCELERATION_STRUCTURE_BUILD_TYPE_DEVICE_KHR,
            self._description(),
            ctypes.c_uint32(count),
            self._sizes,
        )
        self.nbytes: int = self._sizes.accelerationStructureSize + _ALIGNMENT

    def scratch_bytes(self, refits: bool) -> int:
        return self._sizes.updateScratchSize if refits else self._sizes.buildScratchSize

    def _description(self, **fields: Any) -> vk.VkAccelerationStructureBuildGeometryInfoKHR:
        return vk.VkAccelerationStructureBuildGeometryInfoKHR(
            type=self._type, flags=_FLAGS, geometryCount=1, pGeometries=self._geometry, **fields
        )

    def place(self, heap: Heap, address: int) -> None:
        api, (buffer, offset) = self._context.api, heap.locate(address)
        description = vk.VkAccelerationStructureCreateInfoKHR(
            buffer=buffer,
            offset=offset + -offset % _ALIGNMENT,
            size=self.nbytes - _ALIGNMENT,
            type=self._type,
        )
        self.handle = api.create(api.vkCreateAccelerationStructureKHR, description)
        asked = vk.VkAccelerationStructureDeviceAddressInfoKHR(accelerationStructure=self.handle)
        self.address = api.vkGetAccelerationStructureDeviceAddressKHR(self._context.device, asked)

    def build(self, scratch: int, refits: bool, recorder: Recorder) -> None:
        description = self._description(
            mode=vk.VK_BUILD_ACCELERATION_STRUCTURE_MODE_UPDATE_KHR
            if refits
            else vk.VK_BUILD_ACCELERATION_STRUCTURE_MODE_BUILD_KHR,
            srcAccelerationStructure=self.handle * refits,
            dstAccelerationStructure=self.handle,
            scratchData=vk.VkDeviceOrHostAddressKHR(deviceAddress=scratch),
        )
        whole = vk.VkAccelerationStructureBuildRangeInfoKHR(primitiveCount=self._count)
        ranges, recorder.has_work = array(ctypes.c_void_p, ctypes.addressof(whole)), True
        self._context.api.vkCmdBuildAccelerationStructuresKHR(
            recorder.buffer, 1, description, ranges
        )

    def destroy(self) -> None:
        self._context.api.vkDestroyAccelerationStructureKHR(self._context.device, self.handle, None)
