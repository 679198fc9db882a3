"""Other libraries' streams on a device: launching on them, and ordering ours with them."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from pumice.runtime.ordering.library_streams import LEGACY_STREAM
from pumice.runtime.ordering.operands import Operand
from pumice.runtime.ordering.timeline import Mark, Timeline
from pumice.runtime.ordering.tracker import Tracker

_MAX_IDLE = 64
_EACH_THREADS_OWN = 2
"""CUDA's handle that means another stream in each thread."""


class ForeignStreams:
    """Keeps a timeline for each stream of another library's that Pumice has launched on."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self._timelines: dict[int, Timeline] = {}

    def timeline(self, handle: int) -> Timeline | None:
        """Return the timeline of a library's stream, or `None` while that is being captured."""
        tracker = self._tracker
        if handle in (tracker.default.handle, LEGACY_STREAM):
            return tracker.default
        if tracker.driver.is_capturing(handle):
            return None
        key = -threading.get_ident() if handle == _EACH_THREADS_OWN else handle
        if found := self._timelines.get(key):
            return found
        with tracker.lock:
            if len(self._timelines) >= _MAX_IDLE:
                for old in [k for k, x in self._timelines.items() if x.has_reached(x.submitted)]:
                    tracker.timelines.remove(self._timelines.pop(old))
            if key not in self._timelines:
                self._timelines[key] = tracker.add_timeline(handle, is_foreign=True)
            return self._timelines[key]

    def share(self, view: Operand) -> None:
        """Note that another library may from now on use a view's memory, unseen."""
        memory = view.owner.memory
        self._tracker.publish(memory)
        memory.is_shared = memory.is_lent = True

    def hand_over(self, view: Operand, handle: int) -> None:
        """Make a library's stream wait for our work on a view."""
        tracker = self._tracker
        pending = tracker.conflicts(view, True)
        if tracker.driver.is_capturing(handle):  # which cannot wait for work outside it
            tracker.wait(pending)
        with tracker.lock:
            for timeline, number in pending.items():
                if timeline.handle != handle and number > timeline.completed:
                    tracker.driver.wait(timeline.mark(number).event, handle)

    def order(self, earlier: Any, later: Any) -> None:
        """With the lock held: make one of the driver's streams wait for another's work so far."""
        driver, spare = self._tracker.driver, self._tracker.spare_events
        mark = Mark(spare.pop() if spare else driver.create_event(False), 0, spare)
        driver.record(mark.event, earlier)
        driver.wait(mark.event, later)

    @contextmanager
    def between(self, timeline: Timeline, handles: Iterable[int]) -> Iterator[None]:
        """Put a `with` block's work after these streams' work so far, and before their next."""
        tracker, others = self._tracker, set(handles) - {timeline.handle}
        for handle in others:
            tracker.submit(timeline, partial(self.order, handle))
        yield
        for handle in others:
            tracker.submit(timeline, partial(self.order, later=handle))
