"""Keeps freed memory for the next allocation, in stream order.

A block keeps its history while it is idle. So it can go back at once to the stream that last used
it, and if its next array is used on another stream, that stream still waits for the old work.

Ctrl-C can land at any call. So no call comes between a block's leaving one place and its reaching
the next, and none is ever lost or handed out twice.
"""

from __future__ import annotations

import gc
from collections import defaultdict, deque
from collections.abc import Callable
from functools import lru_cache
from itertools import islice
from operator import attrgetter
from types import MethodType

from pumice.language.errors import DeviceError
from pumice.runtime.drivers.driver import OutOfMemory
from pumice.runtime.memory.blocks import Memory
from pumice.runtime.memory.resources import Lease, Resources
from pumice.runtime.ordering.history import History
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.ordering.tracker import Tracker

_SMALLEST, _COARSEST_STEP = 256, 32 << 20
_MAX_DROPPED = 8
"""Up to this many blocks that have just been dropped are searched for one of the very size."""
_SIZE = attrgetter("size")
_TRIES = 4
"""How many of the newest idle blocks of a size, and then of the oldest, are considered."""


@lru_cache(maxsize=4096)
def size_class(nbytes: int) -> int:
    """There are eight sizes to a doubling, so at most an eighth of a block is wasted."""
    step = min(max(_SMALLEST, 1 << max(nbytes.bit_length() - 4, 0)), _COARSEST_STEP)
    return -(-max(nbytes, 1) // step) * step


class Pool:
    def __init__(self, tracker: Tracker, resources: Resources) -> None:
        self._tracker, self._resources = tracker, resources
        self._dropped: deque[Memory] = deque()
        self._idle: defaultdict[tuple[int, bool], dict[Memory, None]] = defaultdict(dict)
        self._by_age: dict[Memory, None] = {}
        self._shared: dict[Memory, None] = {}
        """Dropped blocks that another library saw. They are idle once the whole device has been."""
        self.in_use = self.peak = self.idle_bytes = 0

    def taker(self, nbytes: int, on_host: bool) -> Callable[[Timeline | None], Lease[Memory]]:
        """Return a quicker form of `take`, for memory of one size.

        A temporary that has just gone is usually like the next, and need not be shelved.
        """
        tracker, dropped, new = self._tracker, self._dropped, object.__new__
        acquisitions, release = tracker.lock.acquisitions, tracker.lock.release

        def take(timeline: Timeline | None) -> Lease[Memory]:
            for _ in acquisitions:  # This is `with tracker.lock:`, less the calls.
                break
            try:
                is_usual = not (tracker.unusable or tracker.recordings)
                place = count if (count := len(dropped)) <= _MAX_DROPPED and is_usual else 0
                while place:
                    block = dropped[place := place - 1]
                    if block.nbytes != nbytes or block.on_host != on_host or block.is_shared:
                        continue
                    if len(streams := block.history.is_used) == (timeline in streams):
                        lease = new(Lease)
                        del dropped[place]
                        lease.held, lease.__del__ = block, block.give_back
                        block.is_lent, block.history.host_copy = False, None
                        return lease
            finally:
                release()
            return self.take(nbytes, on_host, timeline)

        return take

    def take(self, nbytes: int, on_host: bool, timeline: Timeline | None) -> Lease[Memory]:
        """Memory that `timeline` can use without waiting or, with none, that the host can."""
        while True:
            with self._tracker.lock:
                self._tracker.check_usable()
                key = size_class(nbytes), on_host
                # Shelving what has just been dropped would have the next takers miss it, for ever.
                is_hasty = len(self._dropped) <= _MAX_DROPPED and self.in_use + nbytes <= self.peak
                if not (is_hasty and (block := self._reuse(key, timeline))):
                    self.gather()
                    block = self._reuse(key, timeline)
                if block:
                    return self._lease(block, nbytes)
            self._allocate(nbytes, *key)

    def _lease(self, block: Memory, nbytes: int) -> Lease[Memory]:
        lease = Lease(block)
        del self._idle[block.size, block.on_host][block], self._by_age[block]
        self.idle_bytes -= block.size
        lease.__del__, block.nbytes = block.give_back, nbytes
        self.in_use += nbytes
        if self.in_use > self.peak:
            self.peak = self.in_use
        for recording in self._tracker.recordings:
            recording.note_allocation(lease)
        return lease

    def gather(self) -> None:
        """With the lock held: take in the blocks that finalisers have dropped."""
        while self._dropped:
            block = self._dropped[0]
            del self._dropped[0]
            self.in_use -= block.nbytes
            block.is_lent, block.history.host_copy = False, None
            if block.is_shared:
                self._shared[block] = None
            else:
                self._idle[block.size, block.on_host][block] = self._by_age[block] = None
                self.idle_bytes += block.size

    def _reuse(self, key: tuple[int, bool], timeline: Timeline | None) -> Memory | None:
        blocks = self._idle[key]
        for block in islice(reversed(blocks), _TRIES):
            if block.history.is_only_of(timeline) or block.pending().keys() <= {timeline}:
                return block
        for block in islice(blocks, _TRIES):
            if all(x is timeline or x.has_reached(n) for x, n in block.pending().items()):
                return block
        return None

    def _allocate(self, nbytes: int, size: int, on_host: bool) -> None:
        """Add an idle block."""
        driver = self._tracker.driver
        self._resources.collect()
        if sum(block.size for block in self._shared.copy()) > driver.properties.idle_bytes // 8:
            self.reclaim_shared()
        self.trim(driver.properties.idle_bytes)
        try:
            try:
                address = driver.allocate(size, on_host)
            except OutOfMemory:
                gc.collect()
                self.empty()
                address = driver.allocate(size, on_host)
        except DeviceError as error:
            message = f"cannot allocate {nbytes} bytes, while arrays hold {self.in_use}: {error}"
            raise DeviceError(message, error.code, error.operation) from None
        block = Memory(address, size, on_host, lambda address: driver.free(address, on_host))
        if (mapped := driver.host_address(address, on_host)) is not None:
            block.to_host = mapped - address
        block.give_back = MethodType(self._dropped.append, block)
        self._resources.owned[block] = None
        self._dropped.append(block)

    def reclaim_shared(self) -> None:
        """Wait for the whole device, after which no other library's work uses a dropped block."""
        tracker = self._tracker
        with tracker.lock:
            self.gather()
            blocks, pending = self._shared.copy(), tracker.everything()
        tracker.wait(pending)
        tracker.driver.synchronize()
        with tracker.lock:
            for block in blocks.keys() & self._shared.keys():
                block.history = History()
                del self._shared[block]
                block.is_shared, block.nbytes = False, 0
                self._dropped.append(block)
            self.gather()

    def trim(self, limit: int) -> None:
        """Give the oldest blocks back to the driver, of those that no work uses."""
        dropped = self._dropped.copy()  # A few may stay, where the takers look first.
        if len(dropped) <= _MAX_DROPPED and self.idle_bytes + sum(map(_SIZE, dropped)) <= limit:
            return
        with self._tracker.lock:
            self.gather()
            for block in list(self._by_age) if self.idle_bytes > limit else ():
                if self.idle_bytes <= limit:
                    break
                if all(x.has_reached(n) for x, n in block.pending().items()):
                    del self._idle[block.size, block.on_host][block], self._by_age[block]
                    self.idle_bytes -= block.size
                    self._resources.unused.append(block)
        self._resources.collect()

    def empty(self) -> None:
        """Give back every block that no array holds, waiting for the work on it."""
        self.trim(0)
        if self._by_age or self._shared:
            self.reclaim_shared()
            self.trim(0)
        self._resources.collect()
