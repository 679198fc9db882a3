"""A stream: batches of commands, each of which counts up one timeline semaphore when it ends."""

from __future__ import annotations

import ctypes
import math
import time
from collections import deque
from functools import partial

from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan import loader
from pumice.runtime.drivers.vulkan.context import Context, Queue
from pumice.runtime.drivers.vulkan.heap import Heap
from pumice.runtime.drivers.vulkan.recorder import Recorder
from pumice.runtime.drivers.vulkan.structure import array

_SPIN_SECONDS = 0.002
_PATIENCE_NANOSECONDS = 50_000_000
"""Ctrl-C cannot interrupt Vulkan's wait, so each is this short."""
_DOUBT_SECONDS = 1.0
"""After so long, and each time that a wait has doubled, we ask whether the device is lost."""
_AFTER_A_LOSS = 2**64 - 1
"""No stream counts so far, so only a driver that is ending every wait gives it."""


class Counter:
    """A timeline semaphore. Any thread may ask about it."""

    def __init__(self, context: Context) -> None:
        self._context, self.reached = context, 0
        kind = vk.VkSemaphoreTypeCreateInfo(semaphoreType=vk.VK_SEMAPHORE_TYPE_TIMELINE)
        self.handle = context.api.create(
            context.api.vkCreateSemaphore, vk.VkSemaphoreCreateInfo(pNext=kind)
        )
        # Spinning would take a core from a device that is the CPU.
        self._spin_seconds = 0 if context.adapter.is_software else _SPIN_SECONDS

    def has_reached(self, value: int) -> bool:
        if value <= self.reached:
            return True
        context, found = self._context, ctypes.c_uint64()
        context.check()
        context.api.vkGetSemaphoreCounterValue(context.device, self.handle, found)
        if found.value == _AFTER_A_LOSS:
            raise loader.failure("vkGetSemaphoreCounterValue", vk.VK_ERROR_DEVICE_LOST)
        self.reached = max(self.reached, found.value)
        return value <= found.value

    def wait(self, value: int, seconds: float = math.inf) -> None:
        """Until it has reached the value, or so many seconds have passed."""
        context, start, doubt = self._context, time.perf_counter(), _DOUBT_SECONDS
        while not self.has_reached(value):
            if (waited := time.perf_counter() - start) >= seconds:
                return
            if waited >= doubt:
                context.probe()
                doubt = 2 * waited
            elif waited >= self._spin_seconds:
                wanted = vk.VkSemaphoreWaitInfo(
                    semaphoreCount=1,
                    pSemaphores=array(vk.Handle, self.handle),
                    pValues=array(ctypes.c_uint64, value),
                )
                context.api.vkWaitSemaphores(context.device, wanted, _PATIENCE_NANOSECONDS)


class Stream(Recorder):
    """A batch waits only for batches that have been submitted, so streams can share a queue."""

    def __init__(self, context: Context, heap: Heap, queue: Queue) -> None:
        super().__init__(context, heap)
        self.queue, self.counter, self.submitted = queue, Counter(context), 0
        self._awaited: dict[int, int] = {}
        """For some semaphores, the value that the open batch waits for."""
        self._in_flight: deque[tuple[int, int]] = deque()
        """The number and the command buffer of each batch, oldest first. A new buffer has 0."""
        self._last_batches: dict[int, int] = {}
        """For the address of each full slab, the last batch that may read it."""
        self._beginning = vk.VkCommandBufferBeginInfo(
            flags=vk.VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT
        )
        self._closing, self._signalled = array(vk.Handle, 0), array(ctypes.c_uint64, 0)
        self._plain = self._submission()
        self._queue_submit = context.api.unchecked("vkQueueSubmit")
        self._begin = context.api.unchecked("vkBeginCommandBuffer")
        everything = vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT | vk.VK_PIPELINE_STAGE_HOST_BIT
        self._ending = (
            self._barrier(everything, context.barriers.last),
            partial(context.api.unchecked("vkEndCommandBuffer"), self.buffer),
        )
        self.buffer.value = self._new_buffer(vk.VK_COMMAND_BUFFER_LEVEL_PRIMARY)
        context.api.vkBeginCommandBuffer(self.buffer, self._beginning)

    def _idle_buffer(self) -> int:
        """It stays first in `_in_flight` until it is used, so that Ctrl-C cannot lose it."""
        if not (self._in_flight and self.counter.has_reached(self._in_flight[0][0])):
            self._in_flight.appendleft((0, self._new_buffer(vk.VK_COMMAND_BUFFER_LEVEL_PRIMARY)))
        return self._in_flight[0][1]

    def turn_slab(self, nbytes: int) -> None:
        slabs = self._slabs
        self._last_batches[self.slab.address] = self.submitted + 1
        while slabs and self.counter.has_reached(self._last_batches.get(slabs[0].address, 0)):
            if len(slabs[0].data) >= nbytes:
                slabs.rotate(-1)
                self.slab, self.used = slabs[-1], 0
                return
            self.heap.free(slabs.popleft().address)
        super().turn_slab(nbytes)

    def _submission(self) -> vk.VkSubmitInfo:
        awaited, stage = self._awaited, vk.VK_PIPELINE_STAGE_ALL_COMMANDS_BIT
        return vk.VkSubmitInfo(
            pNext=vk.VkTimelineSemaphoreSubmitInfo(
                waitSemaphoreValueCount=len(awaited),
                pWaitSemaphoreValues=array(ctypes.c_uint64, *awaited.values()),
                signalSemaphoreValueCount=1,
                pSignalSemaphoreValues=self._signalled,
            ),
            waitSemaphoreCount=len(awaited),
            pWaitSemaphores=array(vk.Handle, *awaited),
            pWaitDstStageMask=array(ctypes.c_uint32, *[stage] * len(awaited)),
            commandBufferCount=1,
            pCommandBuffers=self._closing,
            signalSemaphoreCount=1,
            pSignalSemaphores=array(vk.Handle, self.counter.handle),
        )

    def flush(self, *last: loader.Step) -> int:
        """Submit the open batch, and give the value that the counter has after all work so far.

        The `last` commands end the batch. They are written only as it is submitted.
        """
        self.context.check()
        if not (self.has_work or self._awaited or last):
            return self.submitted
        following, number = self._idle_buffer(), self.submitted + 1
        self._closing[0], self._signalled[0] = self.buffer.value, number
        submission = self._submission() if self._awaited else self._plain
        steps = (
            partial(self._begin, following, self._beginning),
            *last,
            *self._ending,
            partial(self._queue_submit, self.queue.handle, 1, submission, 0),
            partial(self._in_flight.__delitem__, 0),
            partial(self._in_flight.append, (number, self.buffer.value)),
            partial(setattr, self.buffer, "value", following),
            partial(setattr, self, "submitted", number),
            partial(setattr, self, "bound", None),
            partial(setattr, self, "has_work", False),
            self._awaited.clear,
        )
        with self.queue.lock:
            if code := loader.all_at_once(*steps):
                self.buffer.value, self.bound = following, None
                self.context.lost = "vkQueueSubmit", code
                self.context.check()
        return number

    def follow(self, counter: Counter, value: int) -> None:
        """Make later commands wait. The earlier ones need not, so they go first."""
        if counter is not self.counter and value > counter.reached:
            if self.has_work:
                self.flush()
            self._awaited[counter.handle] = max(value, self._awaited.get(counter.handle, 0))

    def start_if_idle(self) -> None:
        if self.counter.has_reached(self.submitted):
            self.flush()

    def destroy(self) -> None:
        super().destroy()
        self.context.api.vkDestroySemaphore(self.context.device, self.counter.handle, None)
