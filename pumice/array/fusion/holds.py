"""A recorder's holds on the memory that its waiting operations use, which all threads see."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from pumice.runtime.memory.blocks import Allocation
from pumice.runtime.ordering.postponed import Hold, holds_against
from pumice.runtime.views.view import View

GiveWay = Callable[[Sequence[View], Sequence[View]], None]
_Key = tuple[Allocation, int, int, bool]


class _RangeHold(Hold):
    __slots__ = ("_high", "_low", "_writes", "holds")

    def __init__(self, holds: Holds, view: View, writes: bool) -> None:
        self.holds, self._low, self._high, self._writes = (
            holds,
            view.low_address,
            view.high_address,
            writes,
        )

    def conflicts(self, view: View, writes: bool) -> bool:
        return (
            (writes or self._writes)
            and self._low < view.high_address
            and view.low_address < self._high
        )

    def give_way(self, reads: Sequence[View], writes: Sequence[View]) -> None:
        if give_way := self.holds.give_way:
            give_way(reads, writes)


class Holds:
    """They are changed only with the recorder's lock held."""

    def __init__(self) -> None:
        self.give_way: GiveWay | None = None
        """The recorder's, for as long as its function runs."""
        self.is_on_exposed_memory = False
        self._placed: dict[_Key, _RangeHold] = {}

    def wait_for_others(self, view: View, writes: bool) -> None:
        """Set off the other postponed work that must come before an access. Hold no lock."""
        for hold in holds_against(view, writes):
            if not (type(hold) is _RangeHold and hold.holds is self):
                hold.give_way([view], [view] * writes)

    def add(self, view: View, writes: bool) -> _Key:
        if (key := (view.owner, view.low_address, view.high_address, writes)) not in self._placed:
            self._placed[key] = hold = _RangeHold(self, view, writes)
            view.owner.obstacles.append(hold)
            self.is_on_exposed_memory |= view.owner.is_exposed
        return key

    def keep_only(self, reads: Iterable[View], writes: Iterable[View]) -> None:
        """Hold these, and then let go of the rest."""
        kept = {self.add(x, False) for x in reads} | {self.add(x, True) for x in writes}
        self._remove(self._placed.keys() - kept)

    def clear(self) -> None:
        self._remove(list(self._placed))
        self.is_on_exposed_memory = False

    def _remove(self, keys: Iterable[_Key]) -> None:
        for key in keys:
            obstacles, hold = key[0].obstacles, self._placed[key]
            if hold in obstacles:  # unless Ctrl-C came between the two steps here or in `add`
                obstacles.remove(hold)
            del self._placed[key]
