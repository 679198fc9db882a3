"""A kernel on the CPU: how many threads it is worth, and the scratch memory that they need."""

import ctypes
import math
import struct
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pumice.language.signature import Dim3
from pumice.plan.artifact import STATE_BYTES
from pumice.runtime.drivers.cpu.linker import Library
from pumice.runtime.drivers.cpu.workers import HEADER_BYTES, JOB, native, workers
from pumice.runtime.drivers.driver import OutOfMemory

SMALL_WORK = 1 << 15
"""Some 10 µs of instructions. Less is not worth waking a thread for."""
LONE_WORK = 1 << 19
"""A lone block runs on one thread anyway, so it is small up to about what waking another takes."""
BRIEF_WORK = 1 << 24
"""A millisecond or so for each thread. Waking a stream's thread would add a good part to that."""
CHUNKS_IN_A_PART = 128
MAX_SCRATCH_BYTES = 1 << 30
_ALIGNMENT = 128
# Both take three pointers: `bytes`, a `c_void_p` or `None`, and `bytes`. Declaring those types
# would make ctypes call a converter for each, which adds a tenth to a launch.
_KERNEL, _LAUNCH = (ctypes.PYFUNCTYPE(result) for result in (None, ctypes.c_bool))
"""A small kernel keeps the GIL. `launch` in `python_host.ll` releases it, and raises as Python's
own functions do."""


def aligned(nbytes: int) -> np.ndarray:
    try:
        raw = np.empty(nbytes + _ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise OutOfMemory("the CPU is out of memory", operation="allocate") from None
    return raw[-raw.ctypes.data % _ALIGNMENT :][: max(nbytes, 1)]


class Code(NamedTuple):
    entry: int
    library: Library | None
    """Holds the machine code, unless that is never freed."""
    pauses: bool = False
    """Whether it returns at each barrier of the grid, and so runs in rounds: see `rounds.ll`."""


class Scratch:
    """Memory for one launch at a time. A launch holds on to what it was given."""

    __slots__ = ("memory", "pointer", "size")

    def __init__(self, size: int = -1, memory: np.ndarray | None = None) -> None:
        self.size, self.memory = size, memory
        self.pointer = ctypes.c_void_p(None if memory is None else memory.ctypes.data)

    def at_least(self, nbytes: int) -> "Scratch":
        if nbytes <= self.size:
            return self
        return Scratch(nbytes, aligned(nbytes))


class _ThreadsOwn(threading.local):
    def __init__(self) -> None:
        self.spare: list[Scratch] = []
        """A launch takes its memory out, since a signal handler may launch in the middle of it."""


_own = _ThreadsOwn()


class Runner:
    """A kernel with its grid, and the division of that grid among threads."""

    def __init__(
        self, code: Code, grid: Dim3, work: int | None, pool_bytes: int, threads: int
    ) -> None:
        self._code, self._grid, self._threads, blocks = code, grid, threads, math.prod(grid)
        pool_bytes = -(-pool_bytes // _ALIGNMENT) * _ALIGNMENT
        self._slot_bytes, self._frame_bytes = HEADER_BYTES + pool_bytes, 0
        if code.pauses:
            self._slot_bytes, self._frame_bytes, work = HEADER_BYTES, STATE_BYTES + pool_bytes, None
        worthwhile = -(-SMALL_WORK // work) if work else 1
        limit = LONE_WORK if blocks == 1 else 2 * SMALL_WORK
        self.is_small = work is not None and work * blocks <= limit
        most = min(threads, blocks // worthwhile, MAX_SCRATCH_BYTES // self._slot_bytes)
        self._parts = 1 if self.is_small else max(most, 1)
        self.is_brief = work is not None and work * blocks <= BRIEF_WORK * self._parts
        self._chunk = max(blocks // (self._parts * CHUNKS_IN_A_PART), worthwhile // 4, 1)
        self.scratch_bytes = self._parts * self._slot_bytes + blocks * self._frame_bytes
        self._needs_scratch = self._parts > 1 or pool_bytes > 0 or code.pauses
        # A launch on one thread and no stream is `self.entry(arguments, pool, self.alone)`.
        if self.is_small:
            self.entry = _KERNEL(code.entry)
            self.alone = struct.pack("=7Q", *grid, 0, blocks, 0, 0)
        else:
            self.entry = _LAUNCH(native()["launch"])  # A stream's thread must never wait for LLVM.
            self.alone = JOB.pack(code.entry, *grid, 1, 0, 0, 0, 0, 0, 0, 0)

    def run(self, arguments: bytes, scratch: Scratch, limit: int = 0, place: int = 0) -> bool:
        """Run the kernel, and return whether it was stopped.

        On a stream, it stops once the word at `limit` is above its `place`. Elsewhere it stops once
        a signal handler has raised, and this raises that exception too.
        """
        if self.is_small:
            self.entry(arguments, scratch.pointer, self.alone)
            return False
        parts, addresses = self._parts, (0, 0)
        if parts > 1:
            pool = workers(self._threads)
            parts, addresses = min(parts, pool.count), pool.addresses
        sharing = parts, self._chunk, self._slot_bytes, *addresses
        job = JOB.pack(self._code.entry, *self._grid, *sharing, limit, place, self._frame_bytes)
        return self.entry(arguments, scratch.pointer, job)

    def here(self) -> Callable[[bytes], None]:
        """Return a function that runs the kernel on its calling thread, beside all streams."""
        entry, alone = self.entry, self.alone

        def with_scratch(arguments: bytes) -> None:
            spare = _own.spare
            scratch = (spare.pop() if spare else Scratch()).at_least(self.scratch_bytes)
            self.run(arguments, scratch)
            spare.append(scratch)

        def without(arguments: bytes, holds: object = self) -> None:
            entry(arguments, None, alone)

        return with_scratch if self._needs_scratch else without
