"""Lets work in flight end before the process does, and fails the process if any of it faulted."""

from __future__ import annotations

import atexit
import ctypes
import os
import sys
from contextlib import suppress

from pumice.language.errors import PumiceError
from pumice.runtime import process

_FAILURE = 1
_AFTER_QUEUES = -100
"""A priority for `multiprocessing`, which sends what is left in its queues at -5."""


def _report() -> bool:
    """Print the faults that no thread has been told of, and say whether there were any."""
    has_failed = False
    for device in process.open_devices():
        try:
            device.finish()
        except PumiceError as error:
            notes = getattr(error, "__notes__", ())
            print(f"pumice: at exit, on {device}: {error}", *notes, sep="\n", file=sys.stderr)
            error.__traceback__, has_failed = None, True  # It has been seen.
        except KeyboardInterrupt:
            print(f"pumice: at exit, the wait for {device} was interrupted", file=sys.stderr)
            _wind_up()
            return True
    return has_failed


def _wind_up() -> None:
    """After Ctrl-C. Python is about to free the memory and the code of any kernel that runs on."""
    for device in process.open_devices():
        if device.driver.properties.stops_kernels:
            for timeline in device.tracker.everything():
                device.tracker.wind_up(timeline)


def _fail_now() -> None:
    for stream in (sys.stdout, sys.stderr):
        with suppress(OSError, ValueError, AttributeError):
            stream.flush()
    os._exit(_FAILURE)


@atexit.register
def _at_exit() -> None:
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        return _wind_up()
    if not _report():
        return
    if sys.platform == "win32":
        _fail_now()
    # Python gives a handler no way to set the status. This has C do it, after Python has run the
    # other handlers and closed the program's files.
    c_library = ctypes.CDLL(None)
    c_library["__cxa_atexit"](c_library["_exit"], ctypes.c_void_p(_FAILURE), None)


def _at_worker_exit() -> None:
    if _report():
        _fail_now()


def _watch_worker(_: object = None) -> None:
    sys.modules["multiprocessing.util"].Finalize(None, _at_worker_exit, exitpriority=_AFTER_QUEUES)


def _watch_once_started() -> None:
    if util := sys.modules.get("multiprocessing.util"):
        util.register_after_fork(process, _watch_worker)  # It clears its finalisers first.


# A forked worker of `multiprocessing` ends with `os._exit`, past all that `atexit` has.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_watch_once_started)
    _watch_once_started()  # A fork server's worker imports Pumice between its fork and its start.
    if "multiprocessing.util" in sys.modules and sys.modules["multiprocessing"].parent_process():
        _watch_worker()
