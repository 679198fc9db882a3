"""The open devices, and what becomes of them when the process forks."""

from __future__ import annotations

import os
import threading
import weakref
from collections import deque
from contextlib import suppress
from typing import Protocol

from pumice.language.python import forking
from pumice.language.python.llvm_binding import llvm_lock
from pumice.runtime.drivers.driver import Driver, Forked
from pumice.runtime.faults.delivery import Faults
from pumice.runtime.ordering.tracker import Tracker


class Device(Protocol):
    """What the hooks for forks and for exit need of a device."""

    driver: Driver
    tracker: Tracker
    faults: Faults

    def finish(self) -> None: ...

    def recall_loans(self) -> bool: ...


_devices: weakref.WeakSet[Device] = weakref.WeakSet()
_held = threading.local()

watch = _devices.add

_lenders: deque[Device] = deque()
"""Closed devices whose memory NumPy still has. A driver may allow few to be open at once."""
recall_later = _lenders.append


def recall_loans() -> None:
    """Free the memory of closed devices that NumPy has since let go of."""
    with suppress(IndexError):  # if another thread is at it too
        for _ in range(len(_lenders)):
            if (device := _lenders.popleft()).recall_loans():
                _lenders.append(device)


def open_devices() -> list[Device]:
    return [device for device in _devices if not device.tracker.unusable]


def _before_fork() -> None:
    """Wait for the CPU's work, since a child gets a copy of its memory, which must be at rest."""
    _held.locks = []
    for device in open_devices():
        if device.driver.properties.sees_host_memory:
            tracker = device.tracker
            tracker.wait(tracker.everything())  # with no lock, since this work may need a thread
            tracker.lock.inner.acquire()
            _held.locks.append(tracker.lock)
            tracker.drain()
    # So must LLVM. It comes last, since a stream's work may need it.
    if lock := llvm_lock():
        lock.acquire()
        _held.locks.append(lock)


def _in_parent() -> None:
    for lock in _held.locks:
        lock.release()


def _in_child() -> None:
    _in_parent()
    _lenders.clear()
    for device in open_devices():
        device.faults.after_fork()
        if not (properties := device.driver.properties).sees_host_memory:
            device.tracker.disable(str(Forked.after(properties.interface)))
        elif device.tracker.everything():  # Python forks even if Ctrl-C ends `_before_fork`.
            device.tracker.disable(f"this process was forked in the middle of {device}'s work")
        else:
            device.faults.forget_inherited()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
    forking.register()
