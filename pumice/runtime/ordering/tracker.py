"""Orders a device's work by what it reads and writes. This one piece of code serves every device.

One lock guards a device's bookkeeping, and is held while a submission goes to the driver, so that
submissions are numbered in the order that they run. Only a fork holds it while the host waits, and
a finaliser never waits for it.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, Protocol

from pumice.language.errors import DeviceError, Misuse, PumiceError
from pumice.language.python.locks import Lock
from pumice.runtime.drivers.driver import Command, Driver
from pumice.runtime.ordering.bad_ranges import Unreplayed, touched
from pumice.runtime.ordering.history import History
from pumice.runtime.ordering.journal import Entry, Journal, Record, caller
from pumice.runtime.ordering.operands import Block, Operand, extents
from pumice.runtime.ordering.postponed import Postponed, has_obstacles
from pumice.runtime.ordering.timeline import CHECKPOINT_INTERVAL, Pending, Timeline

_MAX_MARKS = 32
"""With this many events outstanding, a stream is asked how far it has come."""


class Reports(Protocol):
    """Where the kernels of a submission record their faults, if they can have any."""

    @property
    def record(self) -> Record | None: ...


class Recording(Protocol):
    """A capture from one of the device's own streams."""

    def note_allocation(self, lease: Any) -> None: ...


class ForeignGraph(Protocol):
    """Another library's capture, which takes the commands that would go to the default stream."""

    def add(
        self, command: Command, reads: Sequence[Operand], writes: Sequence[Operand], holds: object
    ) -> None: ...


class Supervisor(Protocol):
    """What a tracker asks of the device that it serves, always with the lock free."""

    def retire(self) -> None:
        """Release what complete work was holding. This is called at each checkpoint."""
        ...

    def check_shown(self, views: Sequence[Operand]) -> None:
        """Raise any fault that has spoiled these views, whose memory NumPy shares."""
        ...

    def foreign_graph(self) -> ForeignGraph | None:
        """Return the graph that the calling thread is capturing with another library."""
        ...


class Tracker:
    """Numbers a device's submissions, and makes each wait for those that it conflicts with."""

    def __init__(self, driver: Driver, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self.driver, self.lock, self.postponed = driver, Lock(), Postponed()
        self.thread, self.settle = self.postponed.thread, self.postponed.settle
        self.spare_events: list[Any] = []
        self.timelines: list[Timeline] = []
        self.foreign = History(is_foreign=True)
        """The history of all the memory that other libraries own or can see, by address."""
        self.journal = Journal()
        self.recordings: list[Recording] = []
        """The captures that are under way."""
        self.unusable: str | None = None
        self.default = self.add_timeline(driver.default_stream)

    def add_timeline(self, handle: Any, is_foreign: bool = False) -> Timeline:
        timeline = Timeline(self.driver, handle, self.spare_events, is_foreign)
        self.timelines.append(timeline)
        return timeline

    def check_usable(self) -> None:
        if self.unusable:
            raise DeviceError(self.unusable)

    def disable(self, reason: str) -> None:
        self.unusable = reason
        for timeline in self.timelines:
            timeline.accepts = False

    def submit(
        self,
        timeline: Timeline,
        command: Command,
        reads: Sequence[Operand] = (),
        writes: Sequence[Operand] = (),
        *,
        holds: object = None,
        reports: Reports | None = None,
        replays: Unreplayed | None = None,
        waits: bool = False,
    ) -> int:
        """Run a command after all the work that it conflicts with, and return its number.

        A view that is updated is among both `reads` and `writes`. `holds` is what a graph must keep
        for the command's sake, and `replays` is given if the command is a graph. The work is
        complete when this returns if it `waits`, or if the host can see some of the memory. A
        caller that `waits` asks for faults itself.
        """
        views, shown = (*reads, *writes), ()
        self.settle(reads if views else None, writes)  # an event follows all the work so far
        if views and timeline is self.default and timeline.accepts:
            if graph := self._supervisor.foreign_graph():
                graph.add(command, reads, writes, holds)
                return 0
        try:
            with self.lock:
                self.check_usable()
                for view in () if replays else views:
                    view.check_open()
                if timeline.recording is not None:
                    timeline.recording.add(command, reads, writes, holds)
                    return 0
                if not timeline.accepts:
                    raise Misuse("this stream has been closed")
                if has_obstacles(views):
                    self.journal.admit(reads, writes, replays)
                    shown = () if waits else [x for x in writes if x.owner.is_seen_by_host]
                    waits |= any(view.owner.is_seen_by_host for view in views)
                number = self._note(timeline, reads, writes, reports)
                command(timeline.handle)
                if replays:
                    replays.clear()
            if number >= timeline.due:
                self.checkpoint(timeline)
            if waits:
                self.wait({timeline: number})
        except BaseException as error:
            if waits and not isinstance(error, PumiceError):
                self.wind_up(timeline)
            raise
        if shown:
            self._supervisor.check_shown(shown)
        return number

    def _note(
        self,
        timeline: Timeline,
        reads: Sequence[Operand],
        writes: Sequence[Operand],
        reports: Reports | None,
    ) -> int:
        """Number a submission, and note its uses, its place in the journal and its hazards.

        This comes before the command: Ctrl-C may come between any two steps, and a note of work
        that never ran is harmless.
        """
        number = self.claim(timeline, reads, writes)
        record = reports.record if reports else None
        if record or (self.journal.entries and (reads or writes)):
            holds, read, written = record and reports, touched(reads), touched(writes)
            self.journal.add(Entry(timeline, number, record, holds, caller.thread, read, written))
        for view in writes:
            if tell := view.owner.memory.on_write:
                tell()
        if timeline.hazards:
            timeline.hazards.admit(extents(reads), extents(writes))
        return number

    def wind_up(self, timeline: Timeline) -> None:
        """After Ctrl-C, end a stream's work, which must not go on in memory that NumPy sees."""
        with self.lock:
            mark = timeline.mark(timeline.submitted)
        self.driver.wind_up(mark.event)

    def claim(self, timeline: Timeline, reads: Iterable[Operand], writes: Iterable[Operand]) -> int:
        """With the lock held: number a submission, and note it as the last use of these views."""
        timeline.submitted = number = timeline.submitted + 1
        for view in writes:
            if view.latest_use.may_write is not timeline:
                history = view.owner.memory.history
                view.latest_use = history.claim(timeline, view.low_address, view.high_address, True)
            view.latest_use.written = number
        for view in reads:
            if view.latest_use.may_read is not timeline:
                history = view.owner.memory.history
                view.latest_use = history.claim(
                    timeline, view.low_address, view.high_address, False
                )
            view.latest_use.read = number
        return number

    def mark(self, timeline: Timeline, number: int) -> None:
        """Record an event now, so that what needs this submission need not wait for later ones."""
        with self.lock:
            if number > timeline.completed and timeline.accepts:
                timeline.mark(number)
                if len(timeline.marks) >= _MAX_MARKS:
                    timeline.poll()

    def checkpoint(self, timeline: Timeline) -> None:
        """Record an event, wait if the stream is too far behind, and retire complete work."""
        number = timeline.submitted
        self.mark(timeline, number)
        if not timeline.is_foreign:
            timeline.due = number + CHECKPOINT_INTERVAL
        elif number % CHECKPOINT_INTERVAL:
            return
        with self.lock:
            timeline.poll()
        # A full queue would block inside the driver, with the lock held, and stall other streams.
        self.wait({timeline: number - self.driver.properties.queue_depth})
        self._supervisor.retire()

    def everything(self) -> Pending:
        """Return all the work so far that is not known to be complete."""
        return {x: x.submitted for x in self.timelines.copy() if x.submitted > x.completed}

    def wait(self, pending: Pending) -> None:
        for timeline, number in pending.items():
            with self.lock:
                if number <= timeline.completed:
                    continue
                mark = timeline.mark(number)
            self.driver.block_on(mark.event)
            with self.lock:
                timeline.reach(mark.number)

    def drain(self) -> None:
        """With the lock held: wait for all the work, while no thread can submit more."""
        for timeline, number in self.everything().items():
            self.driver.block_on((mark := timeline.mark(number)).event)
            timeline.reach(mark.number)

    def publish(self, block: Block) -> None:
        """From now on, track a block by address, together with any other name that it is given."""
        with self.lock:
            if block.history is not self.foreign:
                self.foreign.absorb(block.history)
                block.history = self.foreign

    def has_foreign_work(self) -> bool:
        with self.lock:
            self.foreign.forget_complete()
            return bool(self.foreign.is_used)

    def conflicts(self, view: Operand, writes: bool) -> Pending:
        """Return the submissions that reading a view, or writing it, must wait for."""
        self.settle([view], [view] * writes)
        with self.lock:
            self.check_usable()
            view.check_open()
            return view.owner.memory.history.pending(view.low_address, view.high_address, writes)

    def await_access(self, view: Operand, writes: bool) -> None:
        """Wait until the host may read, or write, a view's memory."""
        self.wait(self.conflicts(view, writes))
        if view.owner.memory.is_shared:
            self.driver.synchronize()
