"""An open Vulkan device: its commands, its queues, and the layout that all pipelines share."""

import ctypes
from itertools import combinations
from typing import NamedTuple

from pumice.language.errors import DeviceError
from pumice.language.python.locks import Lock
from pumice.runtime.drivers.driver import OutOfMemory
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan import loader
from pumice.runtime.drivers.vulkan.adapters import EXTRAS, Adapter
from pumice.runtime.drivers.vulkan.structure import array

ADDRESS_BYTES = 8
"""The one push constant, of every stage, is the address of the arguments."""

_MAX_QUEUES = 8
_ANY_ACCESS = vk.VK_ACCESS_MEMORY_READ_BIT | vk.VK_ACCESS_MEMORY_WRITE_BIT


class Queue(NamedTuple):
    handle: int
    lock: Lock


class Barriers:
    """What barriers wait for. Every recorder's prepared calls read it from here."""

    def __init__(self) -> None:
        stages = vk.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | vk.VK_PIPELINE_STAGE_TRANSFER_BIT
        writes = vk.VK_ACCESS_SHADER_WRITE_BIT | vk.VK_ACCESS_TRANSFER_WRITE_BIT
        reads = vk.VK_ACCESS_SHADER_READ_BIT | vk.VK_ACCESS_TRANSFER_READ_BIT
        hosts = vk.VK_ACCESS_HOST_READ_BIT | vk.VK_ACCESS_HOST_WRITE_BIT
        self.stages, self.are_wide = ctypes.c_uint32(stages), False
        self.inner = vk.VkMemoryBarrier(srcAccessMask=writes, dstAccessMask=reads | writes)
        self.last = vk.VkMemoryBarrier(srcAccessMask=writes, dstAccessMask=_ANY_ACCESS | hosts)
        """Ends a batch. A semaphore alone does not show the host what was written."""

    def widen(self) -> None:
        """To drawing and tracing too. Until they are used, kernels need not pay for that."""
        self.stages.value = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        self.inner.srcAccessMask = self.last.srcAccessMask = vk.VK_ACCESS_MEMORY_WRITE_BIT
        self.inner.dstAccessMask = _ANY_ACCESS


class Context:
    def __init__(self, adapter: Adapter) -> None:
        self.adapter, self.family = adapter, adapter.family or 0
        count = min(adapter.families[self.family].queueCount, _MAX_QUEUES)
        self.extras = [name for name in EXTRAS if not adapter.lacks_for(name)]
        self.device, self.barriers = self._open(count), Barriers()
        self.api = api = loader.Commands(loader.instance().vkGetDeviceProcAddr, self.device)
        self.queues: list[Queue] = []
        for index in range(count):
            api.vkGetDeviceQueue(self.device, self.family, index, made := vk.Handle())
            self.queues.append(Queue(made.value, Lock()))
        self.layout = self.new_layout()
        self.lost: tuple[str, int] | None = None
        """The command and the result by which some work was lost. Nothing completes after that."""

    def _open(self, queues: int) -> int:
        """A driver may offer more than is installed, as in a container, and then fail to start."""
        offered = self.extras
        fewer = (x for n in range(len(offered))[::-1] for x in combinations(offered, n))
        while True:
            features, extensions = self.adapter.enabled(self.extras)
            description = vk.VkDeviceCreateInfo(
                pNext=features,
                queueCreateInfoCount=1,
                pQueueCreateInfos=vk.VkDeviceQueueCreateInfo(
                    queueFamilyIndex=self.family,
                    queueCount=queues,
                    pQueuePriorities=array(ctypes.c_float, *[1.0] * queues),
                ),
                **loader.enabling(extensions),
            )
            try:
                made = vk.Handle()
                loader.instance().vkCreateDevice(self.adapter.handle, description, None, made)
                return made.value
            except DeviceError as error:
                if not self.extras or isinstance(error, OutOfMemory):
                    raise
                self.extras = list(next(fewer))

    def require(self, extra: str) -> None:
        if extra not in self.extras:
            lacks = ", ".join(self.adapter.lacks_for(extra))
            why = f"it lacks {lacks}" if lacks else "its driver offers that, and fails to start it"
            raise DeviceError(f"{self.adapter.name} has no {extra}: {why}")

    def new_layout(self, *descriptors: int) -> int:
        pushed = vk.VkPushConstantRange(stageFlags=vk.VK_SHADER_STAGE_ALL, size=ADDRESS_BYTES)
        description = vk.VkPipelineLayoutCreateInfo(
            setLayoutCount=len(descriptors),
            pSetLayouts=array(vk.Handle, *descriptors),
            pushConstantRangeCount=1,
            pPushConstantRanges=pushed,
        )
        return self.api.create(self.api.vkCreatePipelineLayout, description)

    def check(self) -> None:
        if self.lost:
            raise loader.failure(*self.lost)

    def probe(self) -> None:
        """Submit nothing to each queue. Short waits on NVIDIA's driver never tell of a loss."""
        for queue in self.queues:
            with queue.lock:
                self.api.vkQueueSubmit(queue.handle, 1, vk.VkSubmitInfo(), 0)

    def close(self) -> None:
        self.api.vkDestroyPipelineLayout(self.device, self.layout, None)
        self.api.vkDestroyDevice(self.device, None)
