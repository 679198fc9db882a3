"""Work that is recorded once and replayed with one call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any
from weakref import WeakSet

from pumice.language.errors import Misuse
from pumice.runtime.drivers.driver import Command, Driver
from pumice.runtime.faults.delivery import Reports
from pumice.runtime.memory.resources import Lease, Resource, Resources
from pumice.runtime.ordering.bad_ranges import Unreplayed
from pumice.runtime.ordering.hazards import hazards_for
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.operands import Operand, extents

if TYPE_CHECKING:
    from pumice.runtime.stream import Stream


class Recording:
    """What is submitted to a stream during a capture. None of it reaches the driver until the end,
    so a capture restricts no other stream, thread or finaliser."""

    def __init__(self, driver: Driver, reports: Reports) -> None:
        self.commands: list[Command] = []
        self._hazards = hazards_for(driver, partial(self.commands.append, driver.barrier))
        self.reads: dict[object, Operand] = {}
        """The views that the graph reads before it has written them."""
        self.writes: dict[object, Operand] = {}
        self.holds: dict[int, object] = {}
        self.libraries: set[Callable[[], Any]] = set()
        """Each gives the current stream of a library whose arrays are used."""
        self.reports, self.unreplayed = reports, Unreplayed()
        self._thread = caller.thread
        self._made: WeakSet[object] = WeakSet()

    def note_allocation(self, lease: Lease[Any]) -> None:
        if caller.thread is self._thread:
            self._made.add(lease)

    def add(
        self, command: Command, reads: Sequence[Operand], writes: Sequence[Operand], holds: object
    ) -> None:
        if self._hazards:
            self._hazards.admit(extents(reads), extents(writes))
        self.commands.append(command)
        self.holds[id(holds)] = holds
        for used, views in ((self.reads, reads), (self.writes, writes)):
            for view in views:
                if (key := (view.owner, view.low_address, view.high_address)) not in self.writes:
                    used[key] = view
                    if used is self.writes and view.owner.lease in self._made:
                        self.unreplayed.add(view)
                self.holds[id(view.owner.lease)] = view.owner.lease


class Executable:
    """The driver's form of a recording. It is empty until the capture ends, and once closed."""

    def __init__(self) -> None:
        self.built: tuple[Recording, Lease[Resource]] | None = None

    def build(self, recording: Recording, driver: Driver, resources: Resources) -> None:
        handle = driver.create_graph(recording.commands)
        self.built = recording, resources.own(Resource(handle, driver.destroy_graph))


class Graph:
    """What a stream captured. It keeps the memory of its arrays, which may be filled again."""

    def __init__(self, stream: Stream, executable: Executable) -> None:
        self._stream, self._executable = stream, executable

    def replay(self, stream: Stream | None = None) -> None:
        """Submit the work again, by default to the stream that captured it."""
        if (built := self._executable.built) is None:
            raise Misuse("this graph has been closed, or its capture has not finished")
        (recording, lease), device = built, self._stream.device
        timeline = device.timeline_for(stream or self._stream)
        if timeline.recording is not None or device.foreign_graphs.is_capturing():
            raise Misuse("a graph cannot be replayed during a capture")
        device.faults.check()
        command = partial(device.driver.launch_graph, lease.held.handle)
        reads, writes = list(recording.reads.values()), list(recording.writes.values())
        with device.foreign_streams.between(timeline, [find() for find in recording.libraries]):
            device.faults.submit(
                timeline, command, reads, writes, recording.reports, replays=recording.unreplayed
            )

    def close(self) -> None:
        """Let go of its arrays. Replays in flight are not harmed."""
        self._executable.built = None
