"""The CPU's driver. Each stream is a queue that a thread of its own works through.

A small launch on an idle stream runs on the caller instead, which is quicker than waking a thread.
"""

from __future__ import annotations

import ctypes
import os
import platform
import struct
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from pumice.language import processors
from pumice.language.errors import DeviceError
from pumice.language.signature import CPU_SHARED_BYTES, Dim3
from pumice.plan.artifact import Artifact
from pumice.runtime.drivers.cpu.launch import Code, Runner, aligned
from pumice.runtime.drivers.cpu.linker import Library
from pumice.runtime.drivers.cpu.stopping import GRACE_SECONDS, record_stop
from pumice.runtime.drivers.cpu.stream import Point, Stream, Task
from pumice.runtime.drivers.cpu.workers import native, thread_count
from pumice.runtime.drivers.driver import Command, Properties

_SMALL_BYTES = 512 << 10
"""Some 10 µs of copying. Less is not worth waking a thread for."""
_BLOCK_BYTES, _BLOCK_WORK = 64 << 10, 1 << 13
"""The part of a copy that a thread takes at least, and the instructions that it is as long as."""
_ZERO = ctypes.c_int64()
_NO_LIMIT = ctypes.addressof(_ZERO)
"""Stands for a stream's limit, in a launch that nothing stops."""


def _target() -> str:
    if not (asked := os.environ.get("PUMICE_CPU")):
        return "cpu"
    usable = [name for name, x in processors.PROCESSORS.items() if processors.runs_here(x)]
    if f"cpu:{asked}" not in usable:
        names = ", ".join(name.removeprefix("cpu:") for name in usable)
        raise DeviceError(f"PUMICE_CPU is {asked!r}, and this processor runs code for {names}")
    return f"cpu:{asked}"


class _Event:
    def __init__(self, point: Point) -> None:
        self.point = point
        """As it was last recorded. Streams may still wait for an earlier one."""


class _Launch:
    def __init__(self, runner: Runner, arguments: bytes) -> None:
        self._runner, self.arguments = runner, bytearray(arguments)
        self.here: Callable[[bytes], None] | None = runner.here()
        self.is_small = runner.is_small

    def on(self, stream: Stream) -> Callable[[], None]:
        runner, arguments = self._runner, self.arguments
        scratch = stream.scratch = stream.scratch.at_least(runner.scratch_bytes)
        limit = ctypes.addressof(stream.limit)

        def in_turn(arguments: bytes) -> None:
            if runner.run(arguments, scratch, limit, stream.finished):
                record_stop(arguments)

        def queue() -> None:
            stream.put(partial(in_turn, bytes(arguments)))

        def at_once_if_idle() -> None:
            if stream.finished == stream.queued:
                entry(bytes(arguments), scratch.pointer, alone)
            else:
                queue()

        def with_workers_if_idle() -> None:
            if stream.finished == stream.queued:
                runner.run(bytes(arguments), scratch, _NO_LIMIT)
            else:
                queue()

        entry, alone = runner.entry, runner.alone
        if runner.is_small:
            return at_once_if_idle
        # Whoever makes a stream wants its work to run beside something else.
        return with_workers_if_idle if runner.is_brief and stream.is_default else queue

    def recover(self, status: Any) -> None:
        """A launch gives no status."""


class CpuDriver:
    def __init__(self, interprets: bool = False) -> None:
        self.properties = Properties(
            description="Python, with checks" if interprets else platform.machine(),
            interface="the CPU",
            target="cpu" if interprets else _target(),
            multiprocessors=thread_count(),
            max_shared_bytes=CPU_SHARED_BYTES,
            sees_host_memory=True,
            idle_bytes=1 << 30,
            queue_depth=4096,
            dlpack_device=(1, 0),
            has_lanes=not interprets,
            interprets=interprets,
            stops_kernels=not interprets,
            chains_blocks=False,  # a kernel that waits runs as scalar code
        )
        self.default_stream = Stream(is_default=True)
        self._memory: dict[int, np.ndarray] = {}

    def allocate(self, nbytes: int, on_host: bool) -> int:
        memory = aligned(nbytes)
        self._memory[memory.ctypes.data] = memory
        return memory.ctypes.data

    def free(self, address: int, on_host: bool) -> None:
        del self._memory[address]

    def host_address(self, address: int, on_host: bool) -> int | None:
        return address

    def copy(self, destination: int, source: int, nbytes: int, stream: Stream) -> None:
        if self._is_worth_sharing(nbytes) and abs(destination - source) >= nbytes:
            self._move_on_all_cores(destination, source, nbytes, stream)
        else:
            task = partial(ctypes.memmove, destination, source, nbytes)
            self.call(task, nbytes <= _SMALL_BYTES, stream)

    def clear(self, address: int, nbytes: int, stream: Stream) -> None:
        if self._is_worth_sharing(nbytes):
            self._move_on_all_cores(address, 0, nbytes, stream)
        else:
            self.call(partial(ctypes.memset, address, 0, nbytes), nbytes <= _SMALL_BYTES, stream)

    def _is_worth_sharing(self, nbytes: int) -> bool:
        return nbytes > _SMALL_BYTES and not self.properties.interprets

    def _move_on_all_cores(
        self, destination: int, source: int, nbytes: int, stream: Stream
    ) -> None:
        """Launch the kernel of `bulk.ll`, which clears if `source` is 0."""
        code, blocks = Code(native()["move"], None), -(-nbytes // _BLOCK_BYTES)
        arguments = struct.pack("=4Q", destination, source, nbytes, _BLOCK_BYTES)
        self.prepare(code, (blocks, 1, 1), (1, 1, 1), 0, arguments, _BLOCK_WORK).on(stream)()

    def call(self, task: Task, is_small: bool, stream: Stream) -> None:
        if is_small and stream.finished == stream.queued:
            stream.run(task)
        else:
            stream.put(task)

    def barrier(self, stream: Stream) -> None:
        """A stream runs one command at a time."""

    def download(self, destination: np.ndarray, source: int) -> None:
        ctypes.memmove(destination.ctypes.data, source, destination.nbytes)

    def load(self, artifact: Artifact) -> Any:
        library = Library(artifact.binary, [artifact.symbol])
        return Code(
            library.addresses[artifact.symbol], library, artifact.plan.max_blocks is not None
        )

    def unload(self, code: Code) -> None:
        """Python frees it, once no thread can be running it."""

    def resident_blocks(self, code: Code, threads: int, pool_bytes: int) -> int | None:
        """Blocks take turns, so only the kernel's plan limits them."""

    def prepare(
        self,
        code: Any,
        grid: Dim3,
        block: Dim3,
        pool_bytes: int,
        arguments: bytes,
        work: int | None = None,
    ) -> _Launch:
        return _Launch(
            Runner(code, grid, work, pool_bytes, self.properties.multiprocessors), arguments
        )

    def create_stream(self) -> Stream:
        return Stream()

    def destroy_stream(self, stream: Stream) -> None:
        stream.close()

    def flush(self, stream: Stream) -> None:
        """Nothing is held back."""

    def is_capturing(self, stream: Stream) -> bool:
        return False

    def create_event(self, timed: bool) -> _Event:
        return _Event(Point(self.default_stream, 0))

    def destroy_event(self, event: _Event) -> None:
        """Python frees it."""

    def record(self, event: _Event, stream: Stream) -> None:
        event.point = stream.mark()

    def wait(self, event: _Event, stream: Stream) -> None:
        stream.follow(event.point)

    def is_done(self, event: _Event) -> bool:
        return event.point.has_passed()

    def block_on(self, event: _Event) -> None:
        try:
            event.point.wait()
        except KeyboardInterrupt:
            if not event.point.has_passed():
                event.point.stream.interrupt()
            raise
        event.point.stream.report()

    def wind_up(self, event: _Event) -> None:
        try:
            event.point.wait_for(GRACE_SECONDS)
        finally:  # at once, after another Ctrl-C
            event.point.hasten()

    def elapsed(self, earlier: _Event, later: _Event) -> float:
        return later.point.time - earlier.point.time

    def create_graph(self, commands: Sequence[Command]) -> Sequence[Command]:
        return tuple(commands)

    def launch_graph(self, graph: Sequence[Command], stream: Stream) -> None:
        for command in graph:
            command(stream)

    def destroy_graph(self, graph: Sequence[Command]) -> None:
        """Python frees it."""

    def synchronize(self) -> None:
        """No other library has work that outlasts its call."""

    def close(self) -> None:
        self.default_stream.close()
