"""Works out whose fault a fault is: which threads must be told, and which memory it has spoiled.

While a launch that can fault is in flight, the journal lists it and every later submission. If its
record turns out to hold a fault, the list is replayed:

    thread A   gather(out, x, index)      faults           A is owed the fault, `out` is marked
    thread B   add(total, out, y)         reads `out`      B is owed it, `total` is marked
    thread C   fill(other)                unrelated        C never hears of it

From then on the marks do that work, at each submission and each read by the host. Everything here
is used with the tracker's lock held.
"""

from __future__ import annotations

import threading
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol
from weakref import WeakSet

from pumice.plan.artifact import Message
from pumice.runtime.ordering import bad_ranges
from pumice.runtime.ordering.bad_ranges import Touched, Unreplayed, touched
from pumice.runtime.ordering.operands import Operand
from pumice.runtime.ordering.timeline import Pending, Timeline


class _Caller(threading.local):
    def __init__(self) -> None:
        self.thread = self.itself = threading.current_thread()


caller = _Caller()
"""`caller.thread` is whose work is being submitted. It is `threading.current_thread()`, at a
quarter of the cost, except in `Postponed.catch_up_for`."""


class Record(Protocol):
    """Where a launch records its fault. The first word is 0 until it has."""

    @property
    def words(self) -> Sequence[int]: ...


class Fault:
    """A fault that has been read from a record, and the threads that have been told of it."""

    def __init__(self, text: str, message: Message) -> None:
        self.text, self.message = text, message
        self.told: WeakSet[threading.Thread] = WeakSet()
        self.is_reported = False
        """Whether any thread has heard of it, if only in a note on another error."""


class Entry(NamedTuple):
    """One submission. A fast launch adds a plain tuple of these fields, which is quicker."""

    timeline: Timeline
    number: int
    record: Record | None
    holds: object
    """What keeps the record readable. It is `None` once the entry's fault has been found."""
    thread: threading.Thread
    reads: Touched
    writes: Touched


class Journal:
    """The submissions that a fault may yet concern, and the faults that threads are owed."""

    def __init__(self) -> None:
        self.entries: list[tuple[Any, ...]] = []
        self.latest: Sequence[int] = (0,)
        """The words of the newest record. They are all that a fast launch has time to look at."""
        self.owed: dict[threading.Thread, dict[Fault, None]] = {}
        """The faults that each thread's next launch or wait must raise, oldest first."""

    def admit(
        self, reads: Sequence[Operand], writes: Sequence[Operand], fills: Unreplayed | None
    ) -> None:
        """Before a submission on arrays with obstacles: refuse it, or carry their marks on."""
        read, written = touched(reads), touched(writes)
        bad_ranges.refuse_unreplayed(bad_ranges.causes(read), but=fills)
        filled = touched(x for x in writes if x.layout.has_no_gaps)
        for cause in bad_ranges.causes([*read, *written]):
            if isinstance(cause, Fault) and self._is_passed_on(cause, caller.thread, read):
                self.blame(cause, caller.thread, written)
            else:
                bad_ranges.unmark(filled, cause)

    def add(self, entry: Entry) -> None:
        self.entries.append(entry)
        if entry.record:
            self.latest = entry.record.words

    def owe(self, fault: Fault, thread: threading.Thread) -> None:
        self.owed.setdefault(thread, {})[fault] = None

    def blame(self, fault: Fault, thread: threading.Thread, writes: Touched) -> None:
        self.owe(fault, thread)
        bad_ranges.mark(writes, fault)

    def _is_passed_on(self, fault: Fault, thread: threading.Thread, reads: Touched) -> bool:
        """Return whether the thread reads memory that the fault spoiled, and has not been told."""
        return thread not in fault.told and fault in bad_ranges.causes(reads)

    def trace(self, position: int, fault: Fault) -> None:
        """Blame the entry at `position` for a fault, and each later one that read its results."""
        first, *later = map(Entry._make, self.entries[position:])
        self.blame(fault, first.thread, first.writes)
        for entry in later:
            if self._is_passed_on(fault, entry.thread, entry.reads):
                self.blame(fault, entry.thread, entry.writes)
            else:
                bad_ranges.unmark(entry.writes, fault)
        self.entries[position] = first._replace(holds=None)

    def can_fault(self) -> Iterable[Entry]:
        return (entry for entry in map(Entry._make, self.entries) if entry.record)

    def pending_of(self, thread: threading.Thread) -> Pending:
        """Return the thread's launches that may still fault."""
        return {x.timeline: x.number for x in self.can_fault() if x.thread is thread}
