"""Graphs that another library captures from its current stream, with Pumice's work in them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pumice.language.errors import Misuse
from pumice.runtime.drivers.driver import Command
from pumice.runtime.interop import library_streams
from pumice.runtime.memory.blocks import Memory
from pumice.runtime.memory.view import View
from pumice.runtime.ordering.bad_ranges import touched
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.postponed import has_obstacles

if TYPE_CHECKING:
    from pumice.runtime.device import Device
    from pumice.runtime.drivers.cuda.driver import CudaDriver


class ForeignGraph:
    """It will run at times that nothing here can see, so all its memory counts as shared."""

    def __init__(self, device: Device, stream: int) -> None:
        driver: Any = device.driver
        self._device, self.stream = device, stream
        self.is_gone = driver.watch_capture(stream)
        self.reports = device.faults.for_foreign_graph()
        self.written: set[Memory] = set()
        self._holds: dict[int, object] = {}

    def add(
        self, command: Command, reads: Sequence[View], writes: Sequence[View], holds: object
    ) -> None:
        device, tracker = self._device, self._device.tracker
        for view in (*reads, *writes):
            if lease := view.owner.lease:
                tracker.wait(tracker.conflicts(view, True))
                device.foreign_streams.share(view)
                self._holds[id(lease)] = lease
        self._holds[id(holds)] = holds
        self.written.update(view.owner.memory for view in writes)
        with tracker.lock:
            if has_obstacles((*reads, *writes)):
                tracker.journal.admit(reads, writes, None)
            if self.reports.record:
                launches = device.faults.in_foreign_graphs.setdefault(self.reports, [])
                launches.append((caller.thread, touched(writes)))
        command(self.stream)


class ForeignGraphs:
    def __init__(self, device: Device) -> None:
        self._device = device
        self._by_capture: dict[int, ForeignGraph] = {}
        self._index = device.driver.properties.cuda_index

    def of(self, stream: int) -> ForeignGraph | None:
        """The graph that is being captured from a library's stream, if one is."""
        driver: CudaDriver = self._device.driver  # pyright: ignore[reportAssignmentType]
        if not driver.is_capturing(stream):
            return None
        if (graph := self._by_capture.get(number := driver.capture_number(stream))) is None:
            graph = self._by_capture[number] = ForeignGraph(self._device, stream)
        graph.stream = stream  # A capture may fork to other streams.
        return graph

    def _current_streams(self) -> list[int]:
        if self._index is None:
            return []
        return [handle for x in library_streams.ALL if (handle := x.handle(self._index))]

    def current(self) -> ForeignGraph | None:
        """The graph that this thread is capturing with torch or CuPy, if it is."""
        for stream in self._current_streams():
            if graph := self.of(stream):
                return graph
        return None

    def is_capturing(self) -> bool:
        return any(map(self._device.driver.is_capturing, self._current_streams()))

    def refuse_reading(self, view: View) -> None:
        if self._by_capture and (graph := self.current()) and view.owner.memory in graph.written:
            raise Misuse(
                "the host cannot use this array's values during another library's capture, "
                "since the work that writes them has not run"
            )

    def collect(self) -> None:
        """Let go of the arrays and code of the graphs that their libraries have destroyed."""
        for number, graph in list(self._by_capture.items()) if self._by_capture else ():
            # A fault that has not been found yet still needs its graph.
            if graph.is_gone() and not self._device.faults.foreign.words[0]:
                with self._device.tracker.lock:
                    self._by_capture.pop(number, None)
                    self._device.faults.in_foreign_graphs.pop(graph.reports, None)

    def clear(self) -> None:
        self._by_capture.clear()
