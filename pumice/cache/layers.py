"""The cache's two layers: recently used entries in memory, in front of those on disk."""

import os
import threading
import weakref
from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import Any, Protocol

from pumice.cache import disk, environment
from pumice.cache.disk import Entry
from pumice.language.python.locks import Lock, RLock

MAX_ENTRIES = 512


@dataclass(slots=True)
class Stats:
    """Where this process's launches have found their code."""

    compiles: int = 0
    memory_hits: int = 0
    disk_hits: int = 0


class Holder(Protocol):
    """An object that keeps compiled code, and must drop it when the caches are cleared."""

    def forget(self) -> None: ...


counts = Stats()
holders: weakref.WeakSet[Holder] = weakref.WeakSet()
"""Kernels and other objects that keep compiled code. `clear` makes each of them forget it."""

_entries: OrderedDict[tuple[str, str], Entry] = OrderedDict()
_lock = Lock()


class BoundedCache(dict[Any, Any]):
    """A bounded dictionary, which is emptied when it is full and when the caches are cleared."""

    __hash__ = object.__hash__  # pyright: ignore[reportAssignmentType]

    def __init__(self, capacity: int = 512) -> None:
        self._capacity = capacity
        holders.add(self)

    def keep(self, key: Any, value: Any) -> Any:
        if len(self) >= self._capacity:
            self.clear()
        self[key] = value
        return value

    def forget(self) -> None:
        self.clear()


def stats() -> Stats:
    return replace(counts)


def clear(disk: bool = False) -> None:
    """Forget the kernels in memory and, with `disk=True`, those on disk too."""
    with _lock:
        _entries.clear()
    for holder in list(holders):
        holder.forget()
    if disk:
        _clear_disk()


_clear_disk = disk.clear


class MemoryLayer:
    @staticmethod
    def names(group: str) -> list[str]:
        with _lock:
            return [name for owner, name in _entries if owner == group]

    @staticmethod
    def read(group: str, name: str) -> Entry | None:
        return _entries.get((group, name))

    @staticmethod
    def count_hit(group: str, name: str, entry: Entry) -> None:
        counts.memory_hits += 1
        _remember(group, name, entry)


class DiskLayer:
    names, read = staticmethod(disk.names), staticmethod(disk.read)

    @staticmethod
    def count_hit(group: str, name: str, entry: Entry) -> None:
        counts.disk_hits += 1
        disk.touch(group, name)
        _remember(group, name, entry)


LAYERS = (MemoryLayer, DiskLayer)


def _remember(group: str, name: str, entry: Entry) -> None:
    with _lock:
        _entries[group, name] = entry
        _entries.move_to_end((group, name))
        while len(_entries) > MAX_ENTRIES:
            _entries.popitem(last=False)


def store(group: str, name: str, entry: Entry) -> None:
    """Put an entry in memory, and on disk unless Pumice was edited while this process ran."""
    _remember(group, name, entry)
    if environment.is_compiler_as_on_disk():
        disk.write(group, name, entry)


_compile_locks: weakref.WeakValueDictionary[object, threading.RLock] = weakref.WeakValueDictionary()
"""The lock for each key. These are the inner locks, since a `with` keeps only those alive."""


def compile_lock(key: object) -> RLock:
    """Return the lock for one kernel, so that threads that want it at once compile it once."""
    with _lock:
        return RLock(_compile_locks.setdefault(key, threading.RLock()))


def _after_fork() -> None:
    """Replace the locks, since the threads that held them do not exist in the child."""
    global _lock
    _lock = Lock()
    _compile_locks.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
