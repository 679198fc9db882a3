"""What becomes of open devices when the process forks or exits."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import weakref
from collections import deque
from contextlib import suppress
from typing import TYPE_CHECKING

from pumice.language.errors import PumiceError
from pumice.runtime.driver import Forked

if TYPE_CHECKING:
    from pumice.runtime.device import Device

_devices: weakref.WeakSet[Device] = weakref.WeakSet()
_held = threading.local()

watch = _devices.add

lenders: deque[Device] = deque()
"""Closed devices whose memory NumPy still has. A driver may allow few to be open at once."""


def recall_loans() -> None:
    with suppress(IndexError):  # if another thread is at it too
        for _ in range(len(lenders)):
            if (device := lenders.popleft())._recall_loans():
                lenders.append(device)


def _open() -> list[Device]:
    return [device for device in _devices if not device._tracker.unusable]


def _before_fork() -> None:
    """A child gets a copy of the CPU's memory, so that must be at rest."""
    _held.locks = []
    for device in _open():
        tracker = device._tracker
        while device._driver.properties.sees_host_memory:
            tracker.wait(tracker.everything())
            tracker.lock.acquire()
            if not tracker.everything():
                _held.locks.append(tracker.lock)
                break
            tracker.lock.release()
    # So must LLVM, whose one lock has no public name. Last, since a stream's work may need it.
    if library := getattr(sys.modules.get("llvmlite.binding.ffi"), "lib", None):
        library._lock._lock.acquire()
        _held.locks.append(library._lock._lock)


def _in_parent() -> None:
    for lock in _held.locks:
        lock.release()


def _in_child() -> None:
    _in_parent()
    lenders.clear()
    for device in _open():
        device._sharing = threading.Lock()
        if not (properties := device._driver.properties).sees_host_memory:
            device._tracker.disable(str(Forked.after(properties.interface)))


@atexit.register
def _at_exit() -> None:
    """Work in flight ends first, so that what it prints, or a fault in it, is not lost."""
    if isinstance(getattr(sys, "last_value", None), KeyboardInterrupt):
        return
    for device in _open():
        try:
            device._tracker.wait(device._tracker.everything())
            device._faults.report()
        except PumiceError as error:
            print(f"pumice: at exit, on {device}: {error}", file=sys.stderr)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
