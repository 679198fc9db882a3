"""Notices when a store replaces the very numbers that a change to a copy has left stale.

    v = a[i].velocity
    v += gravity                # Python would change `a[i].velocity` here...
    a[i].velocity = v * 0.5     # ...but this replaces it, so nothing is lost

Nothing may read those numbers from the array in between.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

from xdsl.ir import Block, Operation, SSAValue

from pumice.dialects import kernel
from pumice.dialects.writer import constant_of
from pumice.language.errors import Location
from pumice.passes.analyses.likeness import are_alike


@dataclass(frozen=True, eq=False)
class Located:
    """An access, with the element that it touches."""

    op: Operation
    outline: Hashable
    """A key that is equal for accesses to one element, and for few other accesses."""
    values: Sequence[SSAValue]
    """The run-time numbers that decide the element, which the outline leaves out."""

    @staticmethod
    def of(op: Operation, array: SSAValue, field: str, axes: Sequence[Sequence[object]]) -> Located:
        """`axes` has the constants and the IR values that decide each index of `array`."""
        values: list[SSAValue] = []

        def outlined(x: object) -> object:
            if isinstance(x, SSAValue) and constant_of(x) is None:
                values.append(x)
                return ...
            return constant_of(x) if isinstance(x, SSAValue) else x

        return Located(op, (array, field, *(tuple(map(outlined, x)) for x in axes)), values)


@dataclass(frozen=True, eq=False)
class Reading:
    """The home of a value that was read from an array. `sharing` explains homes."""

    loads: Sequence[tuple[tuple[object, ...], Located]]
    """The steps to each number of the value, and the load that gave it."""


class WriteBacks:
    """For each change to a copy, the array elements that are stale until a store replaces them."""

    def __init__(self) -> None:
        self._stale = defaultdict[Location, set[Located]](set)
        """For each change, the loads of the elements that no store has replaced since."""
        self._by_outline = defaultdict[Hashable, set[tuple[Location, Located]]](set)
        """The stale loads again, grouped so that an access need not look at them all."""
        self._missed: set[Location] = set()
        """The changes whose elements have been read again while they were stale."""
        self.is_blind = False
        """Whether a `kernel.call` may have hidden that two indices are equal."""

    def note_change(self, change: Location, loads: Iterable[Located]) -> None:
        for load in loads:
            self._stale[change].add(load)
            self._by_outline[load.outline].add((change, load))

    def note_access(self, access: Located, open_blocks: Sequence[Block]) -> None:
        """Note that a store replaces stale elements, or that a load reads them.

        A store after the loop in which a copy was read comes too late for the next trip.
        """
        if not self._stale:
            return
        similar = self._by_outline[access.outline]
        for change, load in [x for x in similar if are_alike(x[1].values, access.values)]:
            if not isinstance(access.op, kernel.StoreOp):
                self._missed.add(change)
            elif load.op.parent in open_blocks:
                self._stale[change].remove(load)
                similar.remove((change, load))

    def has_replaced(self, change: Location) -> bool:
        if self.is_blind or change in self._missed:
            return False
        return change in self._stale and not self._stale[change]
