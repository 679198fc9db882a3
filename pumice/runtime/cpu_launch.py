"""A kernel on the CPU: how many threads it is worth, and the scratch memory that they need."""

import ctypes
import math
import struct
import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pumice.language.signature import Dim3
from pumice.runtime.driver import OutOfMemory
from pumice.runtime.linker import Library
from pumice.runtime.workers import HEADER_BYTES, native, workers

SMALL_WORK = 1 << 15
"""Some 10 µs of instructions. Less is not worth waking a thread for."""
CHUNKS_IN_A_PART = 128
MAX_SCRATCH_BYTES = 1 << 30
_ALIGNMENT = 128
_PARAMETERS = ctypes.c_char_p, ctypes.c_size_t, ctypes.c_char_p
_KEEPING_THE_GIL, _RELEASING_THE_GIL = (
    kind(None, *_PARAMETERS) for kind in (ctypes.PYFUNCTYPE, ctypes.CFUNCTYPE)
)


def aligned(nbytes: int) -> np.ndarray:
    try:
        raw = np.empty(nbytes + _ALIGNMENT, np.uint8)
    except (MemoryError, ValueError):
        raise OutOfMemory("the CPU is out of memory", operation="allocate") from None
    return raw[-raw.ctypes.data % _ALIGNMENT :][: max(nbytes, 1)]


class Code(NamedTuple):
    entry: int
    work: int | None
    library: Library
    """Holds the machine code."""


@dataclass(frozen=True, slots=True)
class Scratch:
    """Memory for one launch at a time. A launch holds on to what it was given."""

    size: int = -1
    address: int = 0
    memory: np.ndarray | None = None

    def at_least(self, nbytes: int) -> "Scratch":
        if nbytes <= self.size:
            return self
        memory = aligned(nbytes)
        return Scratch(nbytes, memory.ctypes.data, memory)


class _ThreadsOwn(threading.local):
    scratch = Scratch()


_own = _ThreadsOwn()


class Runner:
    def __init__(self, code: Code, grid: Dim3, pool_bytes: int, threads: int) -> None:
        self._code, self._grid, self._threads, blocks = code, grid, threads, math.prod(grid)
        self._slot_bytes = HEADER_BYTES + -(-pool_bytes // _ALIGNMENT) * _ALIGNMENT
        worthwhile = -(-SMALL_WORK // code.work) if code.work else 1
        self.is_small = code.work is not None and code.work * blocks <= 2 * SMALL_WORK
        most = min(threads, blocks // worthwhile, MAX_SCRATCH_BYTES // self._slot_bytes)
        self._parts = 1 if self.is_small else max(most, 1)
        self._chunk = max(blocks // (self._parts * CHUNKS_IN_A_PART), worthwhile // 4, 1)
        self.scratch_bytes = self._parts * self._slot_bytes
        self._whole = struct.pack("=6Q", *grid, 0, blocks, 0)
        self._entry = (_KEEPING_THE_GIL if self.is_small else _RELEASING_THE_GIL)(code.entry)
        self._needs_scratch = self._parts > 1 or pool_bytes > 0
        if self._parts > 1:
            native()  # here, since a stream's thread must never wait for LLVM

    def run(self, arguments: bytes, scratch: Scratch) -> None:
        pool = workers(self._threads) if self._parts > 1 else None
        if pool and (parts := min(self._parts, pool.count)) > 1:
            where = scratch.address, self._slot_bytes
            pool.run(self._code.entry, arguments, self._grid, parts, self._chunk, *where)
        else:
            self._entry(arguments, scratch.address, self._whole)

    def here(self) -> Callable[[bytes], None]:
        """A function that runs the kernel on any thread that calls it, beside all streams."""
        entry, whole = self._entry, self._whole

        def with_scratch(arguments: bytes) -> None:
            scratch = _own.scratch = _own.scratch.at_least(self.scratch_bytes)
            self.run(arguments, scratch)

        def without(arguments: bytes, holds: object = self) -> None:
            entry(arguments, 0, whole)

        return with_scratch if self._needs_scratch else without
