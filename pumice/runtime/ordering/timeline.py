"""A stream as the tracker sees it: a count of submissions, and events that say how far it has come.

Everything here is used with the tracker's lock held.
"""

from __future__ import annotations

from collections import deque
from functools import partial
from typing import Any, NoReturn

from pumice.runtime.drivers.driver import Driver
from pumice.runtime.ordering.hazards import hazards_for

CHECKPOINT_INTERVAL = 256
"""An event is recorded after this many submissions, so that they retire though nothing asks."""


class Mark:
    """An event that follows submission `number`. It is used again once nothing refers to this."""

    __slots__ = ("__del__", "event", "number")  # as a `Lease` has it

    def __init__(self, event: Any, number: int, spare: list[Any]) -> None:
        self.event, self.number, self.__del__ = event, number, partial(spare.append, event)


class Timeline:
    def __init__(
        self, driver: Driver, handle: Any, spare_events: list[Any], is_foreign: bool
    ) -> None:
        self.handle, self.is_foreign = handle, is_foreign
        """The driver's stream, and whether it is another library's."""
        self.submitted = self.completed = 0
        self.due = 0 if is_foreign else CHECKPOINT_INTERVAL
        """The submission after which there is a checkpoint. Another library's stream has one after
        each, since it may be captured or destroyed by the time that an event is wanted."""
        self.accepts = True
        """Whether work goes to the driver. It does not during a capture, or after closing."""
        self.recording: Any = None
        self.workspace: Any = None
        """Memory for use within one launch, once a launch has needed some."""
        self.hazards = hazards_for(driver, partial(driver.barrier, handle))
        self.marks: deque[Mark] = deque()
        self._waited: dict[Timeline, int] = {}
        self._driver, self._spare = driver, spare_events

    def mark(self, number: int) -> Mark:
        """Return the earliest event that follows a submission, recording one if there is none."""
        if self.marks and self.marks[-1].number >= number:
            return next(mark for mark in self.marks if mark.number >= number)
        event = self._spare.pop() if self._spare else self._driver.create_event(False)
        mark = Mark(event, self.submitted, self._spare)
        self._driver.record(event, self.handle)
        self.marks.append(mark)
        return mark

    def follow(self, other: Timeline, number: int) -> None:
        """Make later submissions wait, on the device, for a submission of another stream."""
        if number > other.completed and number > self._waited.get(other, 0):
            mark = other.mark(number)
            self._driver.wait(mark.event, self.handle)
            self._waited = {x: n for x, n in self._waited.items() if n > x.completed}
            self._waited[other] = mark.number

    def reach(self, number: int) -> None:
        """Note that the submissions up to this one are complete."""
        self.completed = max(self.completed, number)
        while self.marks and self.marks[0].number <= self.completed:
            self.marks.popleft()

    def poll(self) -> None:
        while self.marks and self._driver.is_done(self.marks[0].event):
            self.reach(self.marks[0].number)

    def has_reached(self, number: int) -> bool:
        """Return whether a submission is complete. This asks the device, and does not wait."""
        if number > self.completed:
            self.mark(number)
            self.poll()
        return number <= self.completed

    def __reduce__(self) -> NoReturn:
        raise TypeError("cannot pickle a stream or an event, which belongs to this process")


Pending = dict[Timeline, int]
"""For some streams, a submission that is not known to be complete."""
