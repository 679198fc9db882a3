"""Notices when a store replaces the very numbers that a change to a copy has left stale.

    v = a[i].velocity
    v += gravity                # Python would change `a[i].velocity` here...
    a[i].velocity = v * 0.5     # ...but this replaces it, so nothing is lost

Nothing may read those numbers from the array in between.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from xdsl.ir import Block

from pumice.dialects import kernel
from pumice.dialects.writer import constant_of
from pumice.language.errors import Location
from pumice.passes.analyses.likeness import is_same_element


@dataclass(frozen=True, eq=False)
class Reading:
    """The home of a value that was read from an array. `sharing` explains homes."""

    loads: Sequence[tuple[tuple[object, ...], kernel.LoadOp]]
    """The steps to each number of the value, and the load that gave it."""


class WriteBacks:
    """For each change to a copy, the array elements that are stale until a store replaces them."""

    def __init__(self) -> None:
        self._stale = defaultdict[Location, set[kernel.LoadOp]](set)
        """For each change, the loads of the elements that no store has replaced since."""
        self._by_outline = defaultdict[Hashable, set[tuple[Location, kernel.LoadOp]]](set)
        """The stale loads again, grouped so that an access need not look at them all."""
        self._missed: set[Location] = set()
        """The changes whose elements have been read again while they were stale."""
        self.is_blind = False
        """Whether a `kernel.call` may have hidden that two indices are equal."""

    def note_change(self, change: Location, loads: Iterable[kernel.LoadOp]) -> None:
        for load in loads:
            self._stale[change].add(load)
            self._by_outline[_outline(load)].add((change, load))

    def note_access(self, access: kernel.IndexedAccess, open_blocks: Sequence[Block]) -> None:
        """Note that a store replaces stale elements, or that a load reads them.

        A store after the loop in which a copy was read comes too late for the next trip.
        """
        if not self._stale:
            return
        similar = self._by_outline[_outline(access)]
        for change, load in [x for x in similar if is_same_element(x[1], access)]:
            if not isinstance(access, kernel.StoreOp):
                self._missed.add(change)
            elif load.parent in open_blocks:
                self._stale[change].remove(load)
                similar.remove((change, load))

    def has_replaced(self, change: Location) -> bool:
        if self.is_blind or change in self._missed:
            return False
        return change in self._stale and not self._stale[change]


def _outline(access: kernel.IndexedAccess) -> Hashable:
    """Return a key that is equal for accesses to one element, and for few other accesses."""
    return access.array, access.field, *map(constant_of, access.indices)
