"""Streams and events, as users hold them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from pumice.language.errors import Misuse
from pumice.runtime import choice
from pumice.runtime.graph import Graph, Recording
from pumice.runtime.memory.resources import Lease, Resource
from pumice.runtime.ordering.timeline import Pending, Timeline
from pumice.runtime.ordering.tracker import Tracker

if TYPE_CHECKING:
    from pumice.runtime.device import Device


class OwnStream(Resource):
    def __init__(self, tracker: Tracker) -> None:
        super().__init__(tracker.driver.create_stream(), tracker.driver.destroy_stream)
        self._tracker, self.timeline = tracker, tracker.add_timeline(self.handle)

    def pending(self, tracker: Tracker) -> Pending:
        return {self.timeline: self.timeline.submitted}

    def release(self) -> None:
        self._tracker.timelines.remove(self.timeline)
        super().release()


class Stream:
    """Work that runs in order. Inside `with stream:` it is where its device's work goes."""

    def __init__(self, device: Device, timeline: Timeline, lease: object = None) -> None:
        self.device, self._timeline, self._lease = device, timeline, lease
        self._is_closed = False

    def record(self) -> Event:
        """An event that is done when the work so far is."""
        timeline, driver = self._running("record an event"), self.device._driver
        lease = self.device._resources.own(
            _OwnEvent(driver.create_event(True), driver.destroy_event)
        )
        number = self.device._tracker.submit(timeline, partial(driver.record, lease.held.handle))
        return Event(self.device, timeline, number, lease)

    def wait(self, event: Event) -> None:
        """Make later work wait for an event, on the device. The host goes on."""
        timeline = self._running("wait for an event")
        self.device._check_own("event", event, Event)
        self.device._tracker.submit(timeline, partial(self.device._driver.wait, event._handle))

    def flush(self) -> None:
        """Make sure that the work so far has been handed to the device."""
        with self.device._tracker.lock:
            self.device._driver.flush(self._running("flush").handle)

    def synchronize(self) -> None:
        """Wait for the work so far, and raise any `KernelError` that this thread is owed."""
        timeline, tracker = self._running("synchronize"), self.device._tracker
        # An empty submission, since other libraries put work on the default stream too.
        tracker.wait({timeline: tracker.submit(timeline, lambda _: None)})
        self.device._after_waiting()

    @contextmanager
    def capture(self) -> Iterator[Graph]:
        """Record, in place of running, the launches and copies of a `with` block."""
        device, tracker, graph = self.device, self.device._tracker, Graph(self)
        recording = Recording(device._driver, device._faults.for_graph())
        tracker.settle(None)
        timeline = self._timeline
        try:
            with tracker.lock:
                self._running("begin another capture")
                timeline.recording, timeline.accepts = recording, False
                tracker.recordings += (recording,)
            with self:
                yield graph
        finally:
            # With no call, and so no lock, since Ctrl-C must not leave the stream capturing.
            if timeline.recording is recording:
                timeline.recording = None
                timeline.accepts = not (self._is_closed or tracker.unusable)
                tracker.recordings.remove(recording)
        graph._build(recording)

    def close(self) -> None:
        """Refuse further work. What is in flight goes on, and the stream is released after it."""
        if self is self.device.default_stream:
            raise Misuse("the default stream closes with its device")
        self.device._tracker.settle(None)
        self._is_closed, self._timeline.accepts, self._lease = True, False, None

    def _running(self, what: str) -> Timeline:
        timeline = self.device._timeline(self)
        if timeline.recording is not None:
            raise Misuse(f"a stream cannot {what} during a capture")
        return timeline

    def __enter__(self) -> Self:
        self.device._tracker.settle(None)
        choice.push(self.device, self.device._current.set(self.device._timeline(self)), self)
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.device._tracker.settle(None)
        finally:
            choice.pop()

    def __repr__(self) -> str:
        kind = "default stream" if self is self.device.default_stream else "stream"
        return f"<pumice {kind} on {self.device}{', closed' * self._is_closed}>"


class _OwnEvent(Resource):
    def pending(self, tracker: Tracker) -> Pending:
        """A driver keeps an event for as long as its streams need it."""
        return {}


class Event:
    """A point in a stream's work."""

    def __init__(self, device: Device, timeline: Timeline, number: int, lease: Lease[Any]) -> None:
        self.device, self._timeline, self._number = device, timeline, number
        self._lease, self._handle = lease, lease.held.handle

    def done(self) -> bool:
        self.device._tracker.check_usable()
        if is_done := self.device._driver.is_done(self._handle):
            self._reached()
            self.device._resources.collect()
        return is_done

    def synchronize(self) -> None:
        """Wait for the event, and raise any `KernelError` that this thread is owed."""
        self.device._tracker.check_usable()
        self.device._driver.block_on(self._handle)
        self._reached()
        self.device._after_waiting()

    def elapsed(self, later: Event) -> float:
        """The seconds from this event to another, by the device's clock. It waits for both."""
        self.device._check_own("event", later, Event)
        self.synchronize()
        later.synchronize()
        return self.device._driver.elapsed(self._handle, later._handle)

    def _reached(self) -> None:
        with self.device._tracker.lock:
            self._timeline.reach(self._number)
