"""An open Vulkan device: its commands, its queues, and the layout that all pipelines share."""

import ctypes
import threading
from typing import NamedTuple

from pumice.runtime.vulkan import binding as vk
from pumice.runtime.vulkan import loader
from pumice.runtime.vulkan.adapters import Adapter
from pumice.runtime.vulkan.structure import array

ADDRESS_BYTES = 8
"""The one push constant, of every stage, is the address of the arguments."""

_MAX_QUEUES = 8


class Queue(NamedTuple):
    handle: int
    lock: threading.Lock


class Context:
    def __init__(self, adapter: Adapter) -> None:
        instance, self.adapter, self.family = loader.instance(), adapter, adapter.family or 0
        count = min(adapter.families[self.family].queueCount, _MAX_QUEUES)
        features, extensions = adapter.enabled()
        description = vk.VkDeviceCreateInfo(
            pNext=features,
            queueCreateInfoCount=1,
            pQueueCreateInfos=vk.VkDeviceQueueCreateInfo(
                queueFamilyIndex=self.family,
                queueCount=count,
                pQueuePriorities=array(ctypes.c_float, *[1.0] * count),
            ),
            **loader.enabling(extensions),
        )
        instance.vkCreateDevice(adapter.handle, description, None, made := vk.Handle())
        self.device = made.value
        self.api = api = loader.Commands(instance.vkGetDeviceProcAddr, self.device)
        self.queues: list[Queue] = []
        for index in range(count):
            api.vkGetDeviceQueue(self.device, self.family, index, made)
            self.queues.append(Queue(made.value, threading.Lock()))
        pushed = vk.VkPushConstantRange(stageFlags=vk.VK_SHADER_STAGE_ALL, size=ADDRESS_BYTES)
        self.layout = api.create(
            api.vkCreatePipelineLayout,
            vk.VkPipelineLayoutCreateInfo(pushConstantRangeCount=1, pPushConstantRanges=pushed),
        )
        self.lost: tuple[str, int] | None = None
        """The command and the result by which some work was lost. Nothing completes after that."""

    def check(self) -> None:
        if self.lost:
            raise loader.failure(*self.lost)

    def close(self) -> None:
        self.api.vkDestroyPipelineLayout(self.device, self.layout, None)
        self.api.vkDestroyDevice(self.device, None)
