"""The threads that share a launch's blocks. They enter native code once, and never take the GIL.

A grid is cut into a part for each thread, so that a thread meets the same data at each launch. The
launching thread is the first. Each takes chunks from the front of its part, and then of the others:
all blocks before a running one have therefore been taken, or are sure to be.

A worker's mailbox holds 0 while it spins, 2 while it sleeps, the address of a job's slots as an
offer, and that plus 1 while it works. A launcher withdraws the offers that were not taken up, so it
never waits for a worker that is busy with another's job, is slow to wake, or does not exist.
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
from pumice.runtime.drivers.cpu import stopping
from pumice.runtime.drivers.cpu.linker import Library
from pumice.runtime.drivers.cpu.shielding import shielded

MAX_THREADS = 1024
HEADER_BYTES = 256
"""Of each thread's slot of scratch memory. The block's pool follows."""
JOB = struct.Struct("=11Q")
"""The fields of `%Job` in `workers.ll`."""

_MAILBOX_WORDS = 16
_SPINS = 4000
"""Some 0.1 ms, after which a thread that has nothing to do sleeps."""
_PAUSES = {
    "x86_64": "call void @llvm.x86.sse2.pause()",
    "aarch64": "call void @llvm.aarch64.isb(i32 15)",
}
# Python's own locks are the one way to sleep that every platform has. They need no GIL.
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


@cache
def native() -> dict[str, int]:
    """The addresses of the functions in `workers.ll`."""
    pause = _PAUSES.get(processors.host().architecture, "")
    template = Template(Path(__file__).with_suffix(".ll").read_text())
    text = template.substitute(PAUSE=pause, SPINS=_SPINS, HEADER_BYTES=HEADER_BYTES)
    names = *_LOCKS, *stopping.PYTHON_FUNCTIONS
    imports = {x: ctypes.cast(ctypes.pythonapi[x], ctypes.c_void_p).value or 0 for x in names}
    imports |= {name: ctypes.addressof(_for_ever(x)) for name, x in stopping.VARIABLES.items()}
    return _for_ever(Library(stopping.source() + text, ["serve", "launch"], imports)).addresses


def _held_lock() -> int:
    lock = ctypes.PYFUNCTYPE(ctypes.c_size_t)(("PyThread_allocate_lock", ctypes.pythonapi))()
    ctypes.pythonapi.PyThread_acquire_lock(ctypes.c_void_p(lock), 0)
    return lock


class Workers:
    def __init__(self) -> None:
        self.count, self.asked = 1, 1
        self._mailboxes = _for_ever((ctypes.c_size_t * (_MAILBOX_WORDS * MAX_THREADS))())
        self.addresses = ctypes.addressof(self._mailboxes), _held_lock()
        """For a job: of the mailboxes, and of a lock that is never free."""

    def grow(self, asked: int) -> None:
        """A forked child may be allowed fewer threads than the device that it inherits asks for."""
        count = asked
        with suppress(DeviceError):  # on a stream's thread, where nobody could catch it
            count = min(asked, thread_count())
        serve = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int64)(native()["serve"])
        for part in range(self.count, count):
            self._mailboxes[_MAILBOX_WORDS * part + 1] = _held_lock()
            arguments = ctypes.byref(self._mailboxes, 8 * _MAILBOX_WORDS * part), part
            self.count += 1
            with suppress(RuntimeError):  # at exit, or past the system's limit
                threading.Thread(None, serve, "pumice worker", arguments, daemon=True).start()
        self.asked = max(self.asked, asked)


_starting = Lock()
_running: list[Workers] = []


def workers(threads: int) -> Workers:
    """The process's own, which start when a device with so many threads first wants them."""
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
