"""Where the commands of one stream need a barrier between them, on a device that overlaps them."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TypeAlias

from pumice.runtime.drivers.driver import Driver

Extent: TypeAlias = tuple[Hashable, int, int]
"""A block of memory, and a range of addresses in it."""
Ranges: TypeAlias = dict[Hashable, tuple[int, int]]
"""For each block, one range around all of its extents."""


class Hazards:
    """What has been read and written since the last barrier."""

    def __init__(self, barrier: Callable[[], object]) -> None:
        self._barrier = barrier
        self._reads: Sequence[Extent] = ()
        self._writes: Sequence[Extent] = ()
        """The reads and the writes of the latest command."""
        self._earlier: tuple[Ranges, Ranges] | None = None

    def admit(self, reads: Sequence[Extent], writes: Sequence[Extent]) -> None:
        """Before a command: put a barrier if it conflicts with one that may still be running."""
        for extent in self._writes:
            if extent in writes or extent in reads:  # as it does in any chain of launches
                break
        else:
            read, written = self._earlier = self._earlier or ({}, {})
            _include(read, self._reads)
            _include(written, self._writes)
            if not (_meets(written, writes) or _meets(written, reads) or _meets(read, writes)):
                self._reads, self._writes = reads, writes
                return
        self._barrier()
        self._reads, self._writes, self._earlier = reads, writes, None


def _include(ranges: Ranges, more: Sequence[Extent]) -> None:
    for block, low, high in more:
        if (old := ranges.setdefault(block, (low, high))) != (low, high):
            ranges[block] = min(old[0], low), max(old[1], high)


def _meets(ranges: Ranges, others: Sequence[Extent]) -> bool:
    for block, low, high in others:
        if (own := ranges.get(block)) and own[0] < high and low < own[1]:
            return True
    return False


def hazards_for(driver: Driver, barrier: Callable[[], object]) -> Hazards | None:
    return Hazards(barrier) if driver.properties.needs_barriers else None
