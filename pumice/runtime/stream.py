"""Streams and events, as users hold them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any, Self

from pumice.language.errors import Misuse
from pumice.runtime import choice
from pumice.runtime.graph import Executable, Graph, Recording
from pumice.runtime.memory.resources import Lease, Resource
from pumice.runtime.ordering.timeline import Pending, Timeline
from pumice.runtime.ordering.tracker import Tracker

if TYPE_CHECKING:
    from pumice.runtime.device import Device


class OwnStream(Resource):
    """A driver's stream that Pumice created, with its timeline."""

    def __init__(self, tracker: Tracker) -> None:
        super().__init__(tracker.driver.create_stream(), tracker.driver.destroy_stream)
        self.tracker, self.timeline = tracker, tracker.add_timeline(self.handle)

    def pending(self, tracker: Tracker) -> Pending:
        return {self.timeline: self.timeline.submitted}

    def release(self) -> None:
        self.tracker.timelines.remove(self.timeline)
        super().release()


class Stream:
    """Work that runs in order. Inside `with stream:` it is where its device's work goes."""

    def __init__(self, device: Device, timeline: Timeline, lease: object = None) -> None:
        self.device, self.timeline, self._lease = device, timeline, lease
        self.is_closed = False

    def record(self) -> Event:
        """An event that is done when the work so far is."""
        timeline, driver = self._running("record an event"), self.device.driver
        lease = self.device.resources.own(
            _OwnEvent(driver.create_event(True), driver.destroy_event)
        )
        number = self.device.tracker.submit(timeline, partial(driver.record, lease.held.handle))
        return Event(self.device, timeline, number, lease)

    def wait(self, event: Event) -> None:
        """Make later work wait for an event, on the device. The host goes on."""
        timeline = self._running("wait for an event")
        self.device.check_own("event", event, Event)
        self.device.tracker.submit(timeline, partial(self.device.driver.wait, event.handle))

    def flush(self) -> None:
        """Make sure that the work so far has been handed to the device."""
        with self.device.tracker.lock:
            self.device.driver.flush(self._running("flush").handle)

    def synchronize(self) -> None:
        """Wait for the work so far, and raise any `KernelError` that this thread is owed."""
        timeline, tracker = self._running("synchronize"), self.device.tracker
        # An empty submission, since other libraries put work on the default stream too.
        tracker.wait({timeline: tracker.submit(timeline, lambda _: None)})
        self.device.after_waiting()

    @contextmanager
    def capture(self) -> Iterator[Graph]:
        """Record, in place of running, the launches and copies of a `with` block."""
        device, tracker, executable = self.device, self.device.tracker, Executable()
        recording = Recording(device.driver, device.faults.for_graph())
        tracker.settle(None)
        timeline = self.timeline
        try:
            with tracker.lock:
                self._running("begin another capture")
                timeline.recording, timeline.accepts = recording, False
                tracker.recordings += (recording,)
            with self:
                yield Graph(self, executable)
        finally:
            # With no call, and so no lock, since Ctrl-C must not leave the stream capturing.
            if timeline.recording is recording:
                timeline.recording = None
                timeline.accepts = not (self.is_closed or tracker.unusable)
                tracker.recordings.remove(recording)
        executable.build(recording, device.driver, device.resources)

    def close(self) -> None:
        """Refuse further work. What is in flight goes on, and the stream is released after it."""
        if self is self.device.default_stream:
            raise Misuse("the default stream closes with its device")
        self.device.tracker.settle(None)
        self.is_closed, self.timeline.accepts, self._lease = True, False, None

    def _running(self, what: str) -> Timeline:
        timeline = self.device.timeline_for(self)
        if timeline.recording is not None:
            raise Misuse(f"a stream cannot {what} during a capture")
        return timeline

    def __enter__(self) -> Self:
        self.device.tracker.settle(None)
        choice.push(
            self.device, self.device.current_timeline.set(self.device.timeline_for(self)), self
        )
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.device.tracker.settle(None)
        finally:
            choice.pop()

    def __repr__(self) -> str:
        kind = "default stream" if self is self.device.default_stream else "stream"
        return f"<pumice {kind} on {self.device}{', closed' * self.is_closed}>"


class _OwnEvent(Resource):
    def pending(self, tracker: Tracker) -> Pending:
        """A driver keeps an event for as long as its streams need it."""
        return {}


class Event:
    """A point in a stream's work."""

    def __init__(self, device: Device, timeline: Timeline, number: int, lease: Lease[Any]) -> None:
        self.device, self.timeline, self._number = device, timeline, number
        self._lease, self.handle = lease, lease.held.handle

    def done(self) -> bool:
        self.device.tracker.check_usable()
        if is_done := self.device.driver.is_done(self.handle):
            self._reached()
            self.device.resources.collect()
        return is_done

    def synchronize(self) -> None:
        """Wait for the event, and raise any `KernelError` that this thread is owed."""
        self.device.tracker.check_usable()
        self.device.driver.block_on(self.handle)
        self._reached()
        self.device.after_waiting()

    def elapsed(self, later: Event) -> float:
        """The seconds from this event to another, by the device's clock. It waits for both."""
        self.device.check_own("event", later, Event)
        self.synchronize()
        later.synchronize()
        return self.device.driver.elapsed(self.handle, later.handle)

    def _reached(self) -> None:
        with self.device.tracker.lock:
            self.timeline.reach(self._number)
