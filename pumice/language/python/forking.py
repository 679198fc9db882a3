"""Makes a fork wait for the threads that are compiling, or loading code.

Such a thread holds locks that are not ours to reset: those of the modules that it is importing,
and LLVM's and NVRTC's own. A child would find them taken for ever.
"""

# Hooks run before a fork in the reverse order of their registration. `logging`'s takes a lock that
# the modules being imported may want, so it must run after ours.
import logging  # noqa: F401
import os
import threading
from contextlib import AbstractContextManager
from typing import Any
from weakref import WeakSet

from pumice.language.python.locks import RLock

_locks: WeakSet[Any] = WeakSet()
"""One lock for each thread, so that threads can compile side by side. A fork takes them all."""
_registry_lock = RLock()


class _Thread(threading.local):
    lock: Any = None
    taken: list[Any]
    """The locks that this thread holds while it forks."""


_thread = _Thread()


def no_fork() -> AbstractContextManager[object]:
    """Return a context in which other threads cannot fork. Enter it before taking any lock."""
    if _thread.lock is None:
        with _registry_lock:
            _locks.add(lock := RLock())
        _thread.lock = lock
    return _thread.lock


def _before() -> None:
    _registry_lock.inner.acquire()
    _thread.taken = [_registry_lock]
    for lock in list(_locks):
        lock.inner.acquire()
        _thread.taken.append(lock)


def _after() -> None:
    while _thread.taken:
        _thread.taken.pop().release()


def register() -> None:
    """Register the fork hooks.

    Call this after registering any other hook that takes a lock which a compiling thread may want.
    """
    os.register_at_fork(before=_before, after_in_parent=_after, after_in_child=_after)
