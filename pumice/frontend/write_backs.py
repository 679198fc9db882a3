"""Notices when a store replaces the very numbers that a change to a copy has left stale.

v = a[i].velocity
v += gravity                # Python would change `a[i].velocity` here...
a[i].velocity = v * 0.5     # ...but this replaces it, so nothing is lost
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from xdsl.ir import Block

from pumice.dialects import kernel
from pumice.language.errors import Location
from pumice.passes.analyses.likeness import is_same_element


@dataclass(frozen=True, eq=False)
class Reading:
    """The home of a value that was read from an array. See `sharing`."""

    loads: Sequence[tuple[tuple[object, ...], kernel.LoadOp]]
    """The steps to each number of the value, and the load that gave it."""


class WriteBacks:
    def __init__(self) -> None:
        self._stale = defaultdict[Location, set[kernel.LoadOp]](set)
        """For each change, the loads of the elements that no store has replaced since."""
        self._missed: set[Location] = set()
        """The changes whose elements have been read again while they were stale."""

    def note_change(self, change: Location, loads: Iterable[kernel.LoadOp]) -> None:
        for load in loads:
            self._stale[change].add(load)

    def note_access(self, access: kernel.IndexedAccess, open_blocks: Sequence[Block]) -> None:
        """A store after the loop in which a copy was read comes too late for the next trip."""
        for change, loads in self._stale.items():
            for load in [x for x in loads if is_same_element(x, access)]:
                if not isinstance(access, kernel.StoreOp):
                    self._missed.add(change)
                elif load.parent in open_blocks:
                    loads.remove(load)

    def has_replaced(self, change: Location) -> bool:
        return change in self._stale and not self._stale[change] and change not in self._missed
