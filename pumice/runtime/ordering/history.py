"""Which submissions last read and wrote which bytes of some memory.

Everything here is used with the tracker's lock held.
"""

from __future__ import annotations

from typing import Any

from pumice.runtime.ordering.timeline import Pending, Timeline

MAX_RANGES = 256
"""Past this many in flight on one stream, ranges are merged, which can only cost overlap."""


class Use:
    """The last submissions of one stream that read and wrote one range of addresses.

    `may_read` and `may_write` are that stream for as long as it has waited for every conflicting
    use. Until another stream clears them, a launch has only to put its number here.
    """

    __slots__ = ("high", "low", "may_read", "may_write", "read", "written")

    def __init__(self, low: int, high: int) -> None:
        self.low, self.high = low, high
        self.read = self.written = 0
        self.may_read: Timeline | None = None
        self.may_write: Timeline | None = None

    def revoke(self) -> None:
        self.may_read = self.may_write = None

    def include(self, other: Use) -> None:
        self.read, self.written = max(self.read, other.read), max(self.written, other.written)
        other.revoke()


UNUSED = Use(0, 0)


class History:
    def __init__(self, is_foreign: bool = False) -> None:
        self._is_foreign = is_foreign
        """Whether it is of many arrays, which other libraries may write unseen."""
        self._uses: dict[Timeline, dict[tuple[int, int], Use]] = {}
        self.is_used = self._uses.keys()
        """True if some use may not be complete. It can be read without the lock."""
        self.latest = UNUSED
        """The record that was last claimed, which the next array of that range can begin with."""
        self.host_copy: tuple[Any, Use, int] | None = None
        """A view on the host with the same one element, a use, and that use's write of both."""

    def set_host_copy(self, host_copy: Any) -> None:
        """After the use that writes a new array. No other thread has it, so this needs no lock."""
        if not self._is_foreign:
            for uses in self._uses.values():
                for use in uses.values():
                    if use is not self.latest:
                        use.may_write = None  # so that a write by it comes to `claim`
            self.host_copy = host_copy, self.latest, self.latest.written

    def valid_host_copy(self) -> Any:
        """Return the copy on the host, if there is one and nothing has been written since."""
        copy, use, number = self.host_copy or (None, UNUSED, 0)
        return copy if use.written == number else None

    def is_only_of(self, timeline: Timeline | None) -> bool:
        """Whether no other stream has a use here, even a complete one."""
        return len(self._uses) == (timeline in self._uses)

    def forget_complete(self) -> None:
        for timeline in list(self._uses):
            self._live(timeline)

    def pending(self, low: int, high: int, writes: bool = True) -> Pending:
        """The submissions that reading, or writing, this range would conflict with."""
        found: Pending = {}
        for timeline, uses in self._uses.items():
            if timeline.completed < timeline.submitted:
                for use in uses.values():
                    if use.low < high and low < use.high:
                        last = max(use.written, use.read * writes)
                        if last > found.get(timeline, timeline.completed):
                            found[timeline] = last
        return found

    def claim(self, timeline: Timeline, low: int, high: int, writes: bool) -> Use:
        """Make a stream wait for the conflicting uses of others, and give its own record."""
        is_alone = len(self._uses) == 1 and timeline in self._uses
        for other in () if is_alone else [x for x in self._uses if x is not timeline]:
            last = 0
            for use in self._live(other).values():
                if use.low < high and low < use.high:
                    last = max(last, use.written, use.read * writes)
                    use.may_write = None
                    if writes:
                        use.may_read = None
            timeline.follow(other, last)
        own = (is_alone and self._uses[timeline].get((low, high))) or self._use(timeline, low, high)
        own.may_read, self.latest = timeline, own
        if writes:
            own.may_write, self.host_copy = timeline, None
        return own

    def absorb(self, other: History) -> None:
        """Take over the uses of memory that may from now on be met under other names."""
        for timeline, uses in other._uses.items():
            for use in uses.values():
                self._use(timeline, use.low, use.high).include(use)
        for uses in self._uses.values():
            for use in uses.values():
                use.revoke()

    def _use(self, timeline: Timeline, low: int, high: int) -> Use:
        uses = self._uses.setdefault(timeline, {})
        if (found := uses.get((low, high))) is None:
            if len(uses) >= MAX_RANGES:
                uses = self._uses[timeline] = _thinned(self._live(timeline))
            found = uses.setdefault((low, high), Use(low, high))
        return found

    def _live(self, timeline: Timeline) -> dict[tuple[int, int], Use]:
        """A stream's uses, less the complete ones, which are forgotten."""
        uses = self._uses[timeline]
        for key in [k for k, x in uses.items() if max(x.read, x.written) <= timeline.completed]:
            uses[key].revoke()  # first, or after a Ctrl-C launches could still be noted in it
            del uses[key]
        if not uses:
            del self._uses[timeline]
        return uses


def _thinned(uses: dict[tuple[int, int], Use]) -> dict[tuple[int, int], Use]:
    if len(uses) < MAX_RANGES // 2:
        return uses
    whole = Use(min(low for low, _ in uses), max(high for _, high in uses))
    for use in uses.values():
        whole.include(use)
    return {(whole.low, whole.high): whole}
