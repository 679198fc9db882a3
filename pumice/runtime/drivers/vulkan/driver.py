"""Vulkan behind the seam that all drivers share."""

from __future__ import annotations

import ctypes
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain, cycle

import numpy as np

from pumice.language.errors import DeviceError, LaunchError
from pumice.language.python.locks import Lock
from pumice.language.signature import Dim3
from pumice.plan.artifact import Artifact
from pumice.runtime.drivers.driver import Command, Properties
from pumice.runtime.drivers.vulkan import probe
from pumice.runtime.drivers.vulkan.adapters import Adapter
from pumice.runtime.drivers.vulkan.batches import Stream
from pumice.runtime.drivers.vulkan.context import Context
from pumice.runtime.drivers.vulkan.events import Clock, Event
from pumice.runtime.drivers.vulkan.heap import Heap, Place
from pumice.runtime.drivers.vulkan.kernels import Code, Dispatch
from pumice.runtime.drivers.vulkan.recorder import Graph, Recorder

SMALL_BYTES = 64 << 10
"""An array up to this size goes where the host can write it directly."""
STAGED_BYTES = 4 << 20
_WORTH_READING_UNCACHED = 256
"""The host reads a GPU's own memory a word at a time, so more than this is staged."""
_WINDING_UP_SECONDS = 0.5


class VulkanDriver:
    def __init__(self, adapter: Adapter, index: int = 0) -> None:
        self.context = context = Context(adapter)
        self.heap, self._clock, features = Heap(context), Clock(context), adapter.features
        self.properties = Properties(
            description=adapter.name,
            interface="Vulkan",
            target=features.name,
            multiprocessors=adapter.multiprocessors,
            warp_size=features.subgroup,
            max_block_size=features.threads,
            max_shared_bytes=features.shared,
            sees_host_memory=False,
            idle_bytes=1 << 30 if adapter.is_software else self.heap.device_bytes // 8,
            queue_depth=512,
            dlpack_device=(7, index),  # kDLVulkan
            needs_barriers=True,
            batches=True,
        )
        # The first three streams are the default one, the downloads' and the runtime's side
        # stream. They keep their queues to themselves if there are more.
        self._queues = chain(context.queues[:3], cycle(context.queues[3:] or context.queues))
        self._streams: list[Stream] = []
        self._spare_streams: list[Stream] = []
        """Others may still wait for a stream's semaphore, so it is reused and not destroyed."""
        self._making, self._downloading = Lock(), Lock()
        self.default_stream, self._own = self.create_stream(), self.create_stream()
        self._staging: list[int] = []
        self._is_closed = False
        if adapter.is_software and (trips := probe.trips_made(self._own, self.heap)) < probe.TRIPS:
            self.close()
            raise DeviceError(
                f"{adapter.name} silently ends loops after {trips:,} trips, as old "
                "versions of lavapipe do. Use a newer one, such as conda-forge's mesa-lavapipe."
            )

    def allocate(self, nbytes: int, on_host: bool) -> int:
        on_device = Place.SMALL if nbytes <= SMALL_BYTES else Place.DEVICE
        return self.heap.allocate(nbytes, Place.HOST if on_host else on_device)

    def free(self, address: int, on_host: bool) -> None:
        self.heap.free(address)
        self._end_if_unused()

    def host_address(self, address: int, on_host: bool) -> int | None:
        return self.heap.host_address(address)

    def copy(self, destination: int, source: int, nbytes: int, stream: Recorder) -> None:
        stream.copy(destination, source, nbytes)

    def clear(self, address: int, nbytes: int, stream: Recorder) -> None:
        stream.clear(address, nbytes)

    def barrier(self, stream: Recorder) -> None:
        stream.barrier()

    def download(self, destination: np.ndarray, source: int) -> None:
        heap, target, nbytes = self.heap, destination.ctypes.data, destination.nbytes
        is_quick = heap.chunk_at(source).is_cached or nbytes <= _WORTH_READING_UNCACHED
        if is_quick and (mapped := heap.host_address(source)):
            ctypes.memmove(target, mapped, nbytes)
            return
        with self._downloading:
            self._download_in_parts(target, source, nbytes)

    def _download_in_parts(self, target: int, source: int, nbytes: int) -> None:
        """The device fills one staging block while the host empties the other."""
        stream, heap = self._own, self.heap
        while len(self._staging) < 2:
            self._staging.append(heap.allocate(STAGED_BYTES, Place.HOST))
        stream.counter.wait(stream.flush())  # for copies that a second Ctrl-C left behind
        parts: list[tuple[int, int, int | None, int]] = []

        def take_oldest() -> None:
            batch, to, staged, size = parts.pop(0)
            stream.counter.wait(batch)
            ctypes.memmove(to, staged or 0, size)

        try:
            for start, staged in zip(range(0, nbytes, STAGED_BYTES), cycle(self._staging)):
                if len(parts) == len(self._staging):
                    take_oldest()
                size = min(STAGED_BYTES, nbytes - start)
                stream.copy(staged, source + start, size)
                parts.append((stream.flush(), target + start, heap.host_address(staged), size))
            while parts:
                take_oldest()
        finally:  # after Ctrl-C too: nothing tracks these copies, and the source may be freed next
            stream.counter.wait(stream.flush())

    def load(self, artifact: Artifact) -> Code:
        threads, prints = math.prod(artifact.plan.block), artifact.plan.prints
        code = Code(self.context, artifact.binary, artifact.symbol, threads, prints)
        if tables := artifact.plan.tables:
            code.tables = self.heap.allocate(len(tables), Place.ARGUMENTS)
            ctypes.memmove(self.heap.host_address(code.tables) or 0, tables, len(tables))
        return code

    def unload(self, code: Code) -> None:
        code.destroy()
        if code.tables:
            self.heap.free(code.tables)

    def resident_blocks(self, code: Code, threads: int, pool_bytes: int) -> int | None:
        """Blocks take turns, so only the kernel's plan limits them."""

    def prepare(
        self,
        code: Code,
        grid: Dim3,
        block: Dim3,
        pool_bytes: int,
        arguments: bytes,
        work: int | None = None,
    ) -> Dispatch:
        limits = tuple(self.context.adapter.says["maxComputeWorkGroupCount"])
        if any(count > limit for count, limit in zip(grid, limits, strict=True)):
            raise LaunchError(
                f"the grid, with a long first axis folded into the third, has {grid} blocks, "
                f"which is past this device's limit of {limits}"
            )
        return Dispatch(code, grid, pool_bytes, arguments)

    def create_stream(self) -> Stream:
        with self._making:
            if self._spare_streams:
                return self._spare_streams.pop()
            self._streams.append(made := Stream(self.context, self.heap, next(self._queues)))
            return made

    def destroy_stream(self, stream: Stream) -> None:
        self._spare_streams.append(stream)

    def flush(self, stream: Stream) -> None:
        stream.flush()

    def is_capturing(self, stream: Stream) -> bool:
        return False

    def create_event(self, timed: bool) -> Event:
        return Event(self._own.counter, self._clock.query() if timed else None)

    def destroy_event(self, event: Event) -> None:
        if event.query:
            self._clock.dropped.append(event)

    def record(self, event: Event, stream: Stream) -> None:
        event.record(stream)

    def wait(self, event: Event, stream: Stream) -> None:
        stream.follow(*event.point)

    def is_done(self, event: Event) -> bool:
        return event.is_done()

    def block_on(self, event: Event) -> None:
        event.wait()

    def wind_up(self, event: Event) -> None:
        """A GPU's kernel cannot be stopped, so one that takes longer goes on."""
        event.wait(_WINDING_UP_SECONDS)

    def elapsed(self, earlier: Event, later: Event) -> float:
        return self._clock.seconds(earlier, later)

    def create_graph(self, commands: Sequence[Command]) -> Graph:
        graph = Graph(self.context, self.heap)
        try:
            graph.begin()
            for command in commands:
                command(graph)
            graph.end()
        except BaseException:
            graph.destroy()
            raise
        return graph

    def launch_graph(self, graph: Graph, stream: Stream) -> None:
        graph.call_from(stream)

    def destroy_graph(self, graph: Graph) -> None:
        graph.destroy()

    def synchronize(self) -> None:
        """No other library has work on this device."""

    def close(self) -> None:
        """The device stays for as long as some of its memory is lent to other libraries."""
        with suppress(DeviceError):  # a lost device is idle too
            self.context.api.vkDeviceWaitIdle(self.context.device)
        for stream in self._streams:
            stream.destroy()
        for address in self._staging:
            self.heap.free(address)
        self._clock.destroy()
        self._is_closed = True
        self._end_if_unused()

    def _end_if_unused(self) -> None:
        if self._is_closed and not self.heap.chunks:
            self.context.close()
