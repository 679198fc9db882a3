"""Ranges of memory, each with the history of its uses: our own blocks, and other libraries'."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pumice.runtime.memory.resources import Lease, Resource, Resources
from pumice.runtime.ordering.history import History
from pumice.runtime.ordering.timeline import Pending
from pumice.runtime.ordering.tracker import Tracker


class Memory(Resource):
    """One block of memory, with the history of the work that has used it."""

    def __init__(
        self, address: int, size: int, on_host: bool, release: Callable[[int], None]
    ) -> None:
        super().__init__(address, release)
        self.address, self.size, self.on_host = address, size, on_host
        self.to_host = 0 if on_host else None
        """The offset from the device's addresses to the host's, if the host can write the block."""
        self.history = History()
        self.is_shared = False
        """Whether other libraries may have work on it that nothing here can see."""
        self.nbytes = 0
        """The size that the array in this block asked for."""
        self.give_back: Any = None
        """For a block of the pool, the finaliser of its leases."""

    def pending(self, tracker: Tracker | None = None) -> Pending:
        return self.history.pending(self.address, self.address + self.size)


class Borrowed(Memory):
    """Another library's memory, which lasts as long as `owner` does."""

    def __init__(self, tracker: Tracker, low: int, high: int, on_host: bool, owner: Any) -> None:
        super().__init__(low, high - low, on_host, lambda _: None)
        self.history, self.is_shared, self._owner = tracker.foreign, not on_host, owner

    def release(self) -> None:
        self._owner = None

    def lease(self, tracker: Tracker, resources: Resources) -> Lease[Memory]:
        later = Lease(self, resources.dropped.append)  # which serves if Ctrl-C stops `give_back`

        def give_back(memory: Memory) -> None:
            """If no work needs the owner, it goes at once, and not at the next collection."""
            if tracker.lock.if_free(lambda: not memory.pending()):
                del later.__del__
                memory.release()

        return Lease(self, give_back)


class Allocation:
    """What the views of one array share: their hold on its memory, until it is closed."""

    __slots__ = (
        "__weakref__",
        "is_mapped",
        "is_pinned",
        "lease",
        "memory",
        "obstacles",
        "outlasting",
        "uncopied_values",
    )

    def __init__(self, memory: Memory, lease: Lease[Any] | None) -> None:
        self.memory, self.lease = memory, lease
        self.obstacles: list[object] = []
        """Reasons for launches to take the long way. It is a list, since finalisers change it."""
        self.is_pinned = self.is_mapped = False
        """Both are in the host's memory. The user orders the host's accesses to a mapped array."""
        self.outlasting: Lease[Any] | None = None
        """A hold that closing does not drop, for a consumer that refers only to the array."""
        self.uncopied_values: Any = None
        """The hold of the values that are read as `x[i]`. It is kept from one to the next."""

    @property
    def closed(self) -> bool:
        return CLOSED in self.obstacles

    @property
    def is_seen_by_host(self) -> bool:
        return HOST_VIEW in self.obstacles

    @property
    def is_exposed(self) -> bool:
        """Whether NumPy or another library may use the memory at any time, unseen."""
        return self.memory.is_shared or self.is_mapped or HOST_VIEW in self.obstacles

    def close(self) -> None:
        if not self.closed:
            self.obstacles.append(CLOSED)
        self.lease = None


CLOSED = "closed"
HOST_VIEW = "a NumPy array shares the memory, so work on it must end before its call returns"
