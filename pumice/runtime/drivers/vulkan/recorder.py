"""Writes commands into a command buffer, and their arguments into slabs of mapped memory.

Ctrl-C may come between any two steps. Commands that make sense only together go through
`Recorder.record`, which writes all of them or none.
"""

from __future__ import annotations

import ctypes
from collections import deque
from functools import partial
from typing import Any, NamedTuple

from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan.context import Context
from pumice.runtime.drivers.vulkan.heap import Heap, Place
from pumice.runtime.drivers.vulkan.loader import Step, all_at_once

SLAB_BYTES = 64 << 10
ARGUMENT_ALIGNMENT = 16

_WORD = 4


class Slab(NamedTuple):
    address: int
    data: memoryview


class Recorder:
    """One thread uses it at a time."""

    def __init__(self, context: Context, heap: Heap) -> None:
        self.context, self.heap, api = context, heap, context.api
        self._pool = api.create(
            api.vkCreateCommandPool,
            vk.VkCommandPoolCreateInfo(
                flags=vk.VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                queueFamilyIndex=context.family,
            ),
        )
        self.buffer = vk.Handle()
        """The open command buffer. Its value changes, so that calls can be prepared once."""
        self.bound: object = None
        """The pipeline that the buffer has bound."""
        self.has_work = False
        self.slab, self.used = Slab(0, memoryview(b"")), 0
        self._slabs: deque[Slab] = deque()
        """Oldest first, with `slab` among them."""
        self.barrier = self._barrier(context.barriers.stages, context.barriers.inner)
        """Makes later commands wait for earlier ones, and see what they wrote."""

    def _barrier(self, later: Any, memory: vk.VkMemoryBarrier) -> Step:
        command, earlier = (
            self.context.api.bare("vkCmdPipelineBarrier"),
            self.context.barriers.stages,
        )
        rest = 0, 1, ctypes.byref(memory), 0, None, 0, None
        return partial(command, self.buffer, earlier, later, *rest)

    def _new_buffer(self, level: int) -> int:
        description = vk.VkCommandBufferAllocateInfo(
            commandPool=self._pool, level=level, commandBufferCount=1
        )
        self.context.api.vkAllocateCommandBuffers(
            self.context.device, description, made := vk.Handle()
        )
        return made.value

    def turn_slab(self, nbytes: int) -> None:
        """Go on in a slab that has room for so many bytes."""
        nbytes = max(nbytes, SLAB_BYTES)
        address = self.heap.allocate(nbytes, Place.ARGUMENTS)
        data: Any = (ctypes.c_char * nbytes).from_address(self.heap.host_address(address) or 0)
        self._slabs.append(slab := Slab(address, memoryview(data).cast("B")))
        self.slab, self.used = slab, 0

    def place(self, data: bytes) -> int:
        """The address of these bytes, for a command that is about to be recorded."""
        size = len(data) + ARGUMENT_ALIGNMENT - len(data) % ARGUMENT_ALIGNMENT
        if self.used + size > len(self.slab.data):
            self.turn_slab(size)
        at, self.used = self.used, self.used + size
        self.slab.data[at : at + len(data)] = data
        return self.slab.address + at

    def command(self, name: str, *args: Any) -> Step:
        """A step for `record`, which writes the command of this name."""
        return partial(getattr(self.context.api, name), self.buffer, *args)

    def record(self, *steps: Step) -> None:
        """Write all of these commands or, after Ctrl-C, none."""
        self.has_work = True
        all_at_once(*steps)

    def _copy_arguments(self, destination: int, source: int, nbytes: int) -> tuple[Any, ...]:
        (target, to), (origin, at) = self.heap.locate(destination), self.heap.locate(source)
        return origin, target, 1, vk.VkBufferCopy(srcOffset=at, dstOffset=to, size=nbytes)

    def copy(self, destination: int, source: int, nbytes: int) -> None:
        if nbytes:
            arguments, self.has_work = self._copy_arguments(destination, source, nbytes), True
            self.context.api.vkCmdCopyBuffer(self.buffer, *arguments)

    def clear(self, address: int, nbytes: int) -> None:
        """Vulkan fills whole words only, so the bytes at either end are copied from a slab."""
        head = min(-address % _WORD, nbytes)
        tail = (nbytes - head) % _WORD
        steps: list[Step] = []
        if body := nbytes - head - tail:
            place = self.heap.locate(address + head)
            steps.append(self.command("vkCmdFillBuffer", *place, body, 0))
        if head or tail:
            zeros, ends = self.place(bytes(_WORD)), ((address, head), (address + head + body, tail))
            copies = [self._copy_arguments(start, zeros, size) for start, size in ends if size]
            steps += [self.command("vkCmdCopyBuffer", *x) for x in copies]
        self.record(*steps)

    def start_if_idle(self) -> None:
        """Some long work has been recorded."""

    def destroy(self) -> None:
        self.context.api.vkDestroyCommandPool(self.context.device, self._pool, None)
        while self._slabs:
            self.heap.free(self._slabs.pop().address)


class Graph(Recorder):
    """Commands that are recorded once, and that any number of batches then call."""

    def begin(self) -> None:
        self.buffer.value = self._new_buffer(vk.VK_COMMAND_BUFFER_LEVEL_SECONDARY)
        description = vk.VkCommandBufferBeginInfo(
            flags=vk.VK_COMMAND_BUFFER_USAGE_SIMULTANEOUS_USE_BIT,
            pInheritanceInfo=vk.VkCommandBufferInheritanceInfo(),
        )
        self.context.api.vkBeginCommandBuffer(self.buffer, description)

    def end(self) -> None:
        self.context.api.vkEndCommandBuffer(self.buffer)

    def call_from(self, caller: Recorder) -> None:
        caller.bound, caller.has_work = None, True
        self.context.api.vkCmdExecuteCommands(caller.buffer, 1, self.buffer)
        caller.start_if_idle()
