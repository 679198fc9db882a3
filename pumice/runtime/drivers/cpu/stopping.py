"""Decides when a kernel on the CPU is stopped.

Each thread of a launch asks about once a millisecond whether it must stop: `codegen/cpu/budget.py`
writes the question. The launching thread decides for them all, and goes on doing so while it waits
for the others.

- On a stream's thread, it compares the launch's place in the stream with a limit that waiters set.
- On the main thread, it takes the GIL ten times a second to let Python run its signal handlers.
  Once one has raised, the kernel has `GRACE_SECONDS` to finish.

The deciding is native code, in `python_host.ll`, because a handler can raise on entry to any Python
function, and `ctypes` drops the exceptions of a callback.
"""

import ctypes
import os
import struct
import threading
import time

from pumice.runtime.drivers.driver import REPORT_WORDS, STOPPED_SITE

GRACE_SECONDS = 0.5
"""So that Ctrl-C leaves no ordinary launch half done."""
_SIGNAL_SECONDS = 0.1
"""Long beside the 5 ms for which a busy Python thread keeps the GIL."""

PYTHON_FUNCTIONS = (
    "PyErr_CheckSignals",
    "PyEval_RestoreThread",
    "PyEval_SaveThread",
    "PyThread_get_thread_ident",
)
main_thread = ctypes.c_uint64(threading.main_thread().ident or 0)
in_handler = ctypes.c_int64()
"""True while signal handlers run in the middle of a launch. They may launch kernels too."""
VARIABLES = {"main_thread": main_thread, "in_handler": in_handler}


def constants() -> dict[str, int]:
    """Return the numbers that `python_host.ll` leaves blank. Its times are in nanoseconds."""
    grace, interval = (round(x * 1e9) for x in (GRACE_SECONDS, _SIGNAL_SECONDS))
    return {"CLOCK": time.CLOCK_MONOTONIC, "GRACE": grace, "INTERVAL": interval}


def record_stop(arguments: bytes) -> None:
    """Record a fault, as the kernel would have, in the record that its arguments end with."""
    ending = arguments[-struct.calcsize(REPORT_WORDS) :]
    record, claim, flag, _, token = struct.unpack(REPORT_WORDS, ending)
    words, claimed = (ctypes.c_int64 * 2).from_address(record), ctypes.c_int32.from_address(claim)
    ctypes.c_int32.from_address(flag).value = 1
    if not claimed.value:
        claimed.value, words[1] = 1, STOPPED_SITE
        words[0] = token


def _in_child() -> None:
    main_thread.value, in_handler.value = threading.get_ident(), 0


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
