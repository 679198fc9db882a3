"""A device: its driver, and everything that the runtime keeps for it."""

from __future__ import annotations

import weakref
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from pumice.language.errors import DeviceError, Misuse, PumiceError
from pumice.language.python.forking import no_fork
from pumice.language.python.locks import Lock
from pumice.plan.artifact import Artifact
from pumice.runtime import choice, process
from pumice.runtime.drivers.driver import Driver
from pumice.runtime.faults.delivery import Faults
from pumice.runtime.foreign_graphs import ForeignGraph, ForeignGraphs
from pumice.runtime.memory.blocks import Memory
from pumice.runtime.memory.pool import Pool
from pumice.runtime.memory.resources import Lease, Resource, Resources
from pumice.runtime.memory.scratch import Scratch
from pumice.runtime.ordering.foreign_streams import ForeignStreams
from pumice.runtime.ordering.operands import Operand
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.ordering.tracker import Tracker
from pumice.runtime.stream import OwnStream, Stream


@dataclass(frozen=True)
class MemoryUse:
    """In bytes, pinned and mapped arrays included."""

    in_use: int
    """What live arrays hold."""
    peak: int
    """The most that `in_use` has been."""
    reserved: int
    """What has been taken from the driver: for live arrays, for work in flight, and for reuse."""


class Device:
    """A place where kernels run. Inside `with device:`, it is where new arrays go."""

    def __init__(self, name: str, driver: Driver) -> None:
        self.name = name
        self.description = driver.properties.description
        self.target = driver.properties.target
        self.multiprocessors = driver.properties.multiprocessors
        self.warp_size = driver.properties.warp_size
        self.max_block_size = driver.properties.max_block_size
        self.max_shared_bytes = driver.properties.max_shared_bytes
        self.driver, self.is_closed = driver, False
        self.tracker = tracker = Tracker(driver, self)
        self.resources = resources = Resources(tracker)
        self.pool, self.foreign_streams = Pool(tracker, resources), ForeignStreams(tracker)
        self.default_stream = Stream(self, tracker.default)
        self.current_timeline = ContextVar(f"pumice.{name}.stream", default=tracker.default)
        self.side_stream = self.stream()
        """The stream for the runtime's own short work, which never waits behind a user's."""
        self.faults = Faults(
            tracker, partial(Scratch, tracker, resources, self.side_stream.timeline)
        )
        self.foreign_graphs = ForeignGraphs(tracker, self.faults, self.foreign_streams)
        self.spare_mailboxes: list[Any] = []
        """What array operations reuse to hear from their kernels. They go with the device."""
        self._in_common: weakref.WeakValueDictionary[Hashable, Lease[Resource]] = (
            weakref.WeakValueDictionary()
        )
        self._sharing = Lock()
        process.watch(self)
        process.recall_loans()

    def stream(self) -> Stream:
        """A new stream. It waits for others only where their work conflicts with its own."""
        self.tracker.check_usable()
        self.resources.collect()
        made = OwnStream(self.tracker)
        return Stream(self, made.timeline, self.resources.own(made))

    def synchronize(self) -> None:
        """Wait for all the work so far. Raise a `KernelError` if this thread's work faulted, or
        that of a thread that has ended."""
        if self.timeline_for(None).recording is not None:
            raise Misuse("a device cannot synchronize during a capture")
        self.tracker.settle(None)
        self.pool.reclaim_shared()
        self.after_waiting()
        self.faults.check_all(lambda thread: not thread.is_alive())

    def memory(self) -> MemoryUse:
        if self.is_closed:
            return MemoryUse(0, self.pool.peak, 0)
        self.tracker.check_usable()
        self.retire()
        with self.tracker.lock:
            self.pool.gather()
        blocks = (x for x in self.resources.owned.copy() if isinstance(x, Memory))
        return MemoryUse(self.pool.in_use, self.pool.peak, sum(x.size for x in blocks))

    def trim(self) -> None:
        """Give the memory that no array holds back to the driver, for other libraries to have."""
        self.tracker.check_usable()
        self.pool.empty()

    def close(self) -> None:
        """Wait for all work, then release everything, newest first. Its arrays are closed too."""
        if self.tracker.unusable:
            return
        try:
            self.tracker.settle(None)
            self.pool.reclaim_shared()
            self.finish()
        except PumiceError:  # after a fault, or with the device lost, it still closes
            self._shut_down()
            raise
        self._shut_down()

    def finish(self) -> None:
        """Before the device or the process ends: raise any fault that nobody has heard of."""
        self.tracker.wait(self.tracker.everything())
        self.faults.review()
        self.faults.log.flush()
        self.faults.check_all(lambda _: True)

    def _shut_down(self) -> None:
        tracker, driver = self.tracker, self.driver
        with tracker.lock:
            self.is_closed = True
            tracker.disable(f"{self.name} has been closed: `pm.device` opens it again")
            self.pool.gather()
        with suppress(DeviceError):
            tracker.wait(tracker.everything())  # whatever another thread slipped in
        self.foreign_graphs.clear()
        while tracker.spare_events:
            self.resources.owned[Resource(tracker.spare_events.pop(), driver.destroy_event)] = None
        try:
            self.resources.close()
        finally:
            driver.close()
        if self.recall_loans():
            process.recall_later(self)

    def recall_loans(self) -> bool:
        """Once closed, free the memory that NumPy has let go of. Return whether more is lent."""
        with self.tracker.lock:
            self.pool.gather()
        blocks = (x for x in self.resources.owned.copy() if isinstance(x, Memory))
        loans = [x for x in blocks if x.on_host and not x.is_shared]
        with suppress(DeviceError):
            self.resources.release([x for x in loans if not x.is_lent])
        return any(x.is_lent for x in loans)

    def is_capturing(self, timeline: Timeline) -> bool:
        """Return whether a stream's work goes into a graph, be it ours or another library's."""
        is_default = timeline is self.tracker.default
        return timeline.recording is not None or (is_default and self.foreign_graphs.is_capturing())

    def is_running(self, timeline: Timeline) -> bool:
        """Return whether a stream's work goes to the driver, to be run."""
        return timeline.accepts and not self.is_capturing(timeline)

    def timeline_for(self, stream: Stream | None) -> Timeline:
        """Return the timeline for work that names this stream, or that names none."""
        self.tracker.check_usable()
        if stream is None:
            return self.current_timeline.get()
        self.check_own("stream", stream, Stream)
        if stream.is_closed:
            raise Misuse("this stream has been closed")
        return stream.timeline

    def check_own(self, what: str, given: Any, kind: type[Any]) -> None:
        if not isinstance(given, kind):
            raise TypeError(f"the {what} must be a `pm.{kind.__name__}`, not {given!r}")
        if given.device is not self:
            raise Misuse(f"the {what} is of {given.device}, and the work is on {self}")

    def load(self, artifact: Artifact) -> Lease[Resource]:
        """Load an artifact's code. Equal binaries share one module."""
        driver, key = self.driver, artifact.binary + artifact.plan.tables
        return self.shared_resource(
            key, lambda: Resource(driver.load(artifact), driver.unload, True)
        )

    def shared_resource(self, key: Hashable, make: Callable[[], Resource]) -> Lease[Resource]:
        """Return the one resource that all callers with this key share. It goes after the last."""
        with no_fork(), self._sharing:
            if (lease := self._in_common.get(key)) is None:
                self.resources.collect()
                lease = self._in_common[key] = self.resources.own(make())
            return lease

    def retire(self) -> None:
        """Find new faults, and release whatever only complete work was holding."""
        self.faults.review()
        self.foreign_graphs.collect()
        self.resources.collect()
        self.pool.trim(self.driver.properties.idle_bytes)

    def check_shown(self, views: Sequence[Operand]) -> None:
        self.faults.check_shown(views)

    def foreign_graph(self) -> ForeignGraph | None:
        return self.foreign_graphs.current()

    def await_host(self, view: Operand, writes: bool) -> None:
        """Wait until the host may read, or write, a view. Raise any fault that has spoiled it."""
        if self.timeline_for(None).recording is not None:
            raise Misuse(
                "the host cannot use an array's values during a capture, where nothing runs"
            )
        self.foreign_graphs.refuse_reading(view)
        self.tracker.await_access(view, writes)
        self.after_waiting([view])

    def after_waiting(self, reads: Sequence[Operand] = ()) -> None:
        self.retire()
        self.faults.log.flush()
        self.faults.check(reads)

    def __enter__(self) -> Self:
        choice.push(self)
        return self

    def __exit__(self, *_: object) -> None:
        choice.pop()

    def __reduce__(self) -> tuple[Any, ...]:
        from pumice.runtime.devices import device

        return device, (self.name,)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"<pumice device {self.name}: {self.description}{', closed' * self.is_closed}>"
