"""Modules, their compute pipelines, and dispatches."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable
from functools import partial
from typing import Any

from pumice.language.python.locks import Lock
from pumice.language.signature import Dim3
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.context import ADDRESS_BYTES, Context
from pumice.runtime.drivers.vulkan.recorder import ARGUMENT_ALIGNMENT, Recorder
from pumice.runtime.drivers.vulkan.structure import array

_SHARED_STEP = 16
_WORTH_A_SUBMISSION = 1 << 22
"""So many threads take longer than submitting them does, so an idle device is not kept waiting."""


class Code:
    """A module, with a pipeline for each size of dynamic shared memory that has been asked for."""

    def __init__(
        self, context: Context, binary: bytes, symbol: str, threads: int, prints: bool = False
    ) -> None:
        self.tables = 0
        """The address of its tables, if it has any."""
        self.context, self.threads, self.prints = context, threads, prints
        self._symbol, subgroup = symbol.encode(), context.adapter.features.subgroup
        self._is_full = context.adapter.says["computeFullSubgroups"] and not self.threads % subgroup
        self._pipelines: dict[int, Any] = {}
        self._lock = Lock()
        words = (ctypes.c_uint32 * (len(binary) // 4)).from_buffer_copy(binary)
        self._module = context.api.create(
            context.api.vkCreateShaderModule,
            vk.VkShaderModuleCreateInfo(codeSize=len(binary), pCode=words),
        )

    def pipeline(self, pool_bytes: int) -> Any:
        nbytes = max(pool_bytes + -pool_bytes % _SHARED_STEP, _SHARED_STEP)
        with self._lock:
            # The handle is kept first, so that Ctrl-C during the compile cannot lose it.
            if not (made := self._pipelines.setdefault(nbytes, vk.Handle())):
                self._compile(nbytes, made)
            return made

    def stage(
        self, kind: int, shared_bytes: int = 0, offset: int = 0, **fields: Any
    ) -> vk.VkPipelineShaderStageCreateInfo:
        """`offset` is that of its arguments, in a block that it shares with other stages."""
        entry = vk.VkSpecializationMapEntry
        entries = (entry(constantID=n, offset=8 * n, size=size) for n, size in enumerate((4, 8, 8)))
        constants = vk.VkSpecializationInfo(
            mapEntryCount=3,
            pMapEntries=array(entry, *entries),
            dataSize=24,
            pData=array(ctypes.c_uint64, shared_bytes, self.tables, offset),
        )
        return vk.VkPipelineShaderStageCreateInfo(
            stage=kind,
            module=self._module,
            pName=self._symbol,
            pSpecializationInfo=constants,
            **fields,
        )

    def _compile(self, shared_bytes: int, made: Any) -> None:
        context, pinned = self.context, self.context.adapter.pinned_subgroup
        size = vk.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo
        stage = self.stage(
            vk.VK_SHADER_STAGE_COMPUTE_BIT,
            shared_bytes,
            pNext=pinned and size(requiredSubgroupSize=pinned),
            flags=vk.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT * self._is_full,
        )
        description = vk.VkComputePipelineCreateInfo(stage=stage, layout=context.layout)
        context.api.vkCreateComputePipelines(context.device, 0, 1, description, None, made)

    def destroy(self) -> None:
        api, device = self.context.api, self.context.device
        for pipeline in self._pipelines.values():
            api.vkDestroyPipeline(device, pipeline, None)
        api.vkDestroyShaderModule(device, self._module, None)


class Dispatch:
    """Every argument of its calls is converted beforehand, which is cheapest."""

    here: Callable[[bytes], None] | None = None
    is_small = False

    def __init__(self, code: Code, grid: Dim3, pool_bytes: int, arguments: bytes) -> None:
        self._code, self._grid, self._pipeline = code, grid, code.pipeline(pool_bytes)
        padding = -len(arguments) % ARGUMENT_ALIGNMENT if arguments else ARGUMENT_ALIGNMENT
        self.arguments: Any = bytearray(arguments + bytes(padding))

    def on(self, stream: Recorder) -> Callable[[], None]:
        context, buffer, pipeline = stream.context, stream.buffer, self._pipeline
        arguments, size, address = self.arguments, len(self.arguments), ctypes.c_uint64()
        bind = context.api.bare("vkCmdBindPipeline")
        push = partial(
            context.api.bare("vkCmdPushConstants"),
            buffer,
            vk.Handle.from_param(context.layout),
            vk.VK_SHADER_STAGE_ALL,
            0,
            ADDRESS_BYTES,
            ctypes.byref(address),
        )
        dispatch = partial(context.api.bare("vkCmdDispatch"), buffer, *self._grid)

        def fire() -> None:
            start, data = stream.slab
            if (end := (at := stream.used) + size) > len(data):
                stream.turn_slab(size)
                (start, data), at, end = stream.slab, 0, size
            stream.used, data[at:end], address.value = end, arguments, start + at
            if stream.bound is not pipeline:
                # After Ctrl-C in here, the next launch must bind its own, whichever that is.
                stream.bound, stream.has_work = None, True
                bind(buffer, vk.VK_PIPELINE_BIND_POINT_COMPUTE, pipeline)
                stream.bound = pipeline
            push()
            dispatch()

        is_long = math.prod(self._grid) * self._code.threads >= _WORTH_A_SUBMISSION

        def fire_with_care() -> None:
            if self._code.prints:  # so that lines come in the order of their launches
                stream.barrier()
            fire()
            if is_long:
                stream.start_if_idle()

        return fire_with_care if is_long or self._code.prints else fire

    def recover(self, status: Any) -> None:
        """Recording gives no status."""
