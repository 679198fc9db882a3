"""Gives launches somewhere to record their faults, and raises each fault where it is due.

A fault is raised in the thread that launched it, and in any thread that reads what that launch
wrote, once in each. `journal.py` works out which threads those are.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from threading import Thread

from pumice.language.errors import KernelError
from pumice.language.python.locks import RLock
from pumice.runtime.drivers.driver import REPORT_WORDS, Command
from pumice.runtime.faults.log import Log
from pumice.runtime.faults.records import FaultRecord, FaultRecords, OwnRecord
from pumice.runtime.faults.reporters import Reporter
from pumice.runtime.faults.review import fault_in, review_journal
from pumice.runtime.memory.resources import Lease
from pumice.runtime.memory.scratch import Scratch
from pumice.runtime.ordering import bad_ranges
from pumice.runtime.ordering.bad_ranges import Touched
from pumice.runtime.ordering.journal import Fault, caller
from pumice.runtime.ordering.operands import Operand
from pumice.runtime.ordering.postponed import has_obstacles, has_only_holds
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.ordering.tracker import Tracker

_MAX_NOTES = 8


class Reports:
    """Where the kernels of one submission, or of one graph, record their faults and print."""

    def __init__(self, log: Log, take: Callable[[Reports], FaultRecord]) -> None:
        self._log, self._take = log, take
        self.record: FaultRecord | None = None
        self.lease: object = None
        self.reporters: set[Reporter] = set()
        self.prints = False

    def words(self, reporter: Reporter | None) -> bytes:
        """Return the words that end the arguments of one of those kernels."""
        if reporter is None:
            return b""
        record = self.record = self.record or self._take(self)
        self.reporters.add(reporter)
        self.prints |= reporter.prints
        log = self._log.address() if reporter.prints else 0
        addresses = record.address, record.claim, record.flag, log
        return struct.pack(REPORT_WORDS, *addresses, reporter.token)


class Faults:
    """A device's fault records and its log of prints, and the delivery of what they hold."""

    def __init__(self, tracker: Tracker, allocate: Callable[[int, bool], Scratch]) -> None:
        self._tracker, self._journal = tracker, tracker.journal
        self.records, self.log = FaultRecords(allocate), Log(tracker, allocate)
        self.own = OwnRecord()
        self.foreign = self.records.take()
        """The record of all the launches in other libraries' graphs, whose replays are unseen."""
        self.in_foreign_graphs: dict[Reports, list[tuple[Thread, Touched]]] = {}
        """For each such graph: who put each launch that can fault in it, and what that writes."""
        self._spoiled: dict[FaultRecord, None] = {}
        """Records whose faults have been found, and which must be cleared before their next use."""

    def for_submission(self, timeline: Timeline) -> Reports:
        if timeline.recording is not None:
            return timeline.recording.reports
        return Reports(self.log, lambda _: self.records.take())

    def for_graph(self) -> Reports:
        def take(reports: Reports) -> FaultRecord:
            (record := self.records.take()).is_kept = True
            reports.lease = Lease(record, self.records.dropped.append)
            return record

        return Reports(self.log, take)

    def for_foreign_graph(self) -> Reports:
        return Reports(self.log, lambda _: self.foreign)

    def submit(
        self,
        timeline: Timeline,
        command: Command,
        reads: Sequence[Operand],
        writes: Sequence[Operand],
        reports: Reports,
        **options: object,
    ) -> int:
        """Call `Tracker.submit` for work whose kernels were given `reports.words`."""
        submit: Callable[..., int] = self._tracker.submit
        submit = partial(submit, timeline, command, reads, writes, reports=reports, **options)
        if reports.prints and timeline.recording is None:
            return self.log.submit(timeline, reports.reporters, submit)
        return submit()

    def review(self) -> None:
        """Find the faults that have been recorded, and take back the records of finished work."""
        records, journal = self.records, self._journal
        if journal.entries or records.dropped:
            with self._tracker.lock:
                finished = review_journal(journal)
                self._spoiled.update({x: None for x in finished if x.words[0]})
                records.free += [x for x in finished if not (x.is_kept or x in self._spoiled)]
                while records.dropped:
                    (record := records.dropped.popleft()).is_kept = False
                    if record.words[0]:
                        self._spoiled[record] = None
                    else:
                        records.free.append(record)
        if self.foreign.words[0]:
            self._review_foreign()

    def _review_foreign(self) -> None:
        with self.records.lock:
            if not self.foreign.words[0]:
                return
            self._tracker.driver.synchronize()  # Running launches need their flag, to end.
            fault = fault_in(self.foreign)
            with self._tracker.lock:
                for launches in self.in_foreign_graphs.values():
                    for thread, writes in launches:
                        self._journal.blame(fault, thread, writes)
            self.foreign.clear_claim()
            self.foreign.words[0] = 0

    def _clear_records(self) -> None:
        """Reset the spoiled records, the first word last: a replay before then counts as faulty."""
        with self.records.lock:
            for record in list(self._spoiled):
                record.clear_claim()
                with self._tracker.lock:
                    del self._spoiled[record]
                    if all(x.record is not record for x in self._journal.can_fault()):
                        record.words[0] = 0
                        self.records.free += [record] * (not record.is_kept)

    def check(self, reads: Sequence[Operand] = ()) -> None:
        """Raise a fault that this thread is owed, or that has spoiled what the host is to read."""
        self._tracker.check_usable()
        if self.foreign.words[0] or (self._journal.entries and self._journal.latest[0]):
            self.review()
        thread, found = caller.thread, []
        if has_obstacles(reads) and not all(map(has_only_holds, reads)):
            bad_ranges.refuse_unreplayed(causes := bad_ranges.causes(bad_ranges.touched(reads)))
            found = [fault for fault in causes if thread not in fault.told]
        # A thread that is submitting another's postponed work leaves that one's faults to it.
        if (found or thread in self._journal.owed) and thread is caller.itself:
            try:
                raise self._tell(thread, found)
            except KernelError:  # Python 3.11 gives it the traceback that `__del__` reads only now.
                raise
        if self._spoiled:
            self._clear_records()

    def check_shown(self, views: Sequence[Operand]) -> None:
        """Raise a fault that has spoiled views which the program reads with no call to Pumice."""
        self.review()
        causes = bad_ranges.causes(bad_ranges.touched(views))
        if any(isinstance(x, Fault) and caller.thread not in x.told for x in causes):
            self.check(views)

    def check_all(self, concerns: Callable[[Thread], bool]) -> None:
        """After `review`: raise what this thread is owed, or these others if none has heard."""
        if not (owed := self._journal.owed):
            return
        with self._tracker.lock:
            for thread in [x for x in owed if x is not caller.thread and concerns(x)]:
                for fault in [x for x in owed[thread] if not x.is_reported]:
                    self._journal.owe(fault, caller.thread)
                del owed[thread]
        self.check()

    def _tell(self, thread: Thread, found: Iterable[Fault]) -> KernelError:
        """Return one error for all the thread's launches so far, with other faults as notes."""
        with self._tracker.lock:
            pending = self._journal.pending_of(thread)
        self._tracker.wait(pending)
        self.review()
        self.log.flush()
        self._clear_records()
        with self._tracker.lock:
            first, *_ = faults = [*found, *self._journal.owed.get(thread, ())]
            error = KernelError(first.text, first.message.location)
            others = {x.message: x for x in reversed(faults) if x.message != first.message}
            for fault in list(others.values())[: -_MAX_NOTES - 1 : -1]:
                error.add_note(f"note: also {KernelError(fault.text, fault.message.location)}")
            for fault in faults:
                fault.is_reported = True
                if fault.message == first.message:
                    fault.told.add(thread)
            self._journal.owed.pop(thread, None)
        owe_again = partial(self._owe_again, thread, faults)
        error.when_swallowed(owe_again)
        return error

    def _owe_again(self, thread: Thread, faults: Sequence[Fault]) -> None:
        """Undo `_tell` for an error that was swallowed. It takes no lock: finalisers call it."""
        for fault in faults:
            fault.is_reported = False
            fault.told.discard(thread)
            self._journal.owe(fault, thread)

    def after_fork(self) -> None:
        self.records.lock = RLock()
        self.log.after_fork()

    def forget_inherited(self) -> None:
        """The parent's threads are told of the parent's faults. Spoiled memory stays marked."""
        self.review()
        self._journal.owed.clear()
