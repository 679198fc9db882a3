"""Starts the threads that share a launch's blocks, and loads the native code that they run.

`workers.ll` is that code, and explains how the work is shared. A thread enters it once, and never
takes the GIL again.
"""

import ctypes
import os
import struct
import threading
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from string import Template
from typing import Any

from pumice.language import processors
from pumice.language.errors import DeviceError
from pumice.language.python.locks import Lock
from pumice.plan.artifact import FINISHED, STATE_BYTES
from pumice.runtime.drivers.cpu import stopping
from pumice.runtime.drivers.cpu.linker import Library, compile_quickly
from pumice.runtime.drivers.cpu.shielding import shielded

MAX_THREADS = 1024
HEADER_BYTES = 384
"""The room for a `%Slot` at the start of each thread's scratch memory. The block's pool follows."""
MAILBOX_BYTES = 128
JOB = struct.Struct("=12Q")
"""The fields of `%Launch` in `python_host.ll`."""

_MAILBOX_WORDS = MAILBOX_BYTES // 8
_SPINS = 4000
"""Some 0.1 ms, after which a thread that has nothing to do sleeps."""
_PAUSES = {
    "x86_64": "call void @llvm.x86.sse2.pause()",
    "aarch64": "call void @llvm.aarch64.isb(i32 15)",
}
_LOCKS = ("PyThread_acquire_lock", "PyThread_acquire_lock_timed", "PyThread_release_lock")


def thread_count() -> int:
    if given := os.environ.get("PUMICE_NUM_THREADS", "").strip():
        if not given.isdecimal() or not 0 < int(given) <= MAX_THREADS:
            raise DeviceError(f"PUMICE_NUM_THREADS must be from 1 to {MAX_THREADS}, not {given!r}")
        return int(given)
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(allowed or 1, MAX_THREADS)


def _for_ever(thing: Any) -> Any:
    """Workers run on while Python exits, so what they use is never freed."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(thing))
    return thing


def _read(*names: str) -> str:
    return "".join(Path(__file__).with_name(name).read_text() for name in names)


def source(host: str, architecture: str, prefix: str = "", **constants: int) -> str:
    """Return the pool's LLVM IR, joined to a host's. The names that it exports start with `prefix`.

    `constants` fill the blanks in the host's IR.
    """
    template = Template(_read("workers.ll", "rounds.ll") + host)
    constants |= {"FINISHED": FINISHED, "STATE_BYTES": STATE_BYTES}
    pause = _PAUSES.get(architecture, "")
    return template.substitute(
        constants, PREFIX=prefix, PAUSE=pause, SPINS=_SPINS, HEADER_BYTES=HEADER_BYTES
    )


@cache
def native() -> dict[str, int]:
    """Load the pool into this process, and return the addresses of its functions."""
    host = _read("python_host.ll", "bulk.ll")
    code = compile_quickly(source(host, processors.host().architecture, "", **stopping.constants()))
    names = *_LOCKS, *stopping.PYTHON_FUNCTIONS
    imports = {x: ctypes.cast(ctypes.pythonapi[x], ctypes.c_void_p).value or 0 for x in names}
    imports |= {name: ctypes.addressof(_for_ever(x)) for name, x in stopping.VARIABLES.items()}
    return _for_ever(Library(code, ["serve", "launch", "move"], imports)).addresses


def _held_lock() -> int:
    lock = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("PyThread_allocate_lock", ctypes.pythonapi))()
    ctypes.pythonapi.PyThread_acquire_lock(ctypes.c_void_p(lock), 0)
    return lock


class Workers:
    """The threads of the pool. `count` includes the launching thread."""

    def __init__(self) -> None:
        self.count, self.asked = 1, 1
        self._mailboxes = _for_ever((ctypes.c_size_t * (_MAILBOX_WORDS * MAX_THREADS))())
        self.addresses = ctypes.addressof(self._mailboxes), _held_lock()
        """The addresses that a job needs: of the mailboxes, and of a lock that is never free."""

    def grow(self, asked: int) -> None:
        """Start more threads. A forked child may be allowed fewer than its device asks for."""
        count = asked
        with suppress(DeviceError):  # on a stream's thread, where nobody could catch it
            count = min(asked, thread_count())
        serve = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(native()["serve"])
        for part in range(self.count, count):
            self._mailboxes[_MAILBOX_WORDS * part + 1] = _held_lock()
            arguments = ctypes.byref(self._mailboxes, MAILBOX_BYTES * part), part
            self.count += 1
            with suppress(RuntimeError):  # at exit, or past the system's limit
                threading.Thread(None, serve, "pumice worker", arguments, daemon=True).start()
        self.asked = max(self.asked, asked)


_starting = Lock()
_running: list[Workers] = []


def workers(threads: int) -> Workers:
    """Return the process's pool, which grows when a device with more threads first wants it."""
    if not _running or _running[0].asked < threads:
        shielded(partial(_start, threads))
    return _running[0]


def _start(threads: int) -> None:
    with _starting:
        if not _running:
            _running.append(Workers())
        _running[0].grow(threads)


def _forget() -> None:
    global _starting
    _starting = Lock()
    _running.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
