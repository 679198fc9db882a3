"""Graphs that another library captures from its current stream, with Pumice's work in them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Protocol, cast

from pumice.language.errors import Misuse
from pumice.runtime.drivers.driver import Command
from pumice.runtime.faults.delivery import Faults
from pumice.runtime.ordering import library_streams
from pumice.runtime.ordering.bad_ranges import touched
from pumice.runtime.ordering.foreign_streams import ForeignStreams
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.operands import Block, Operand
from pumice.runtime.ordering.postponed import has_obstacles
from pumice.runtime.ordering.tracker import Tracker


class _CapturingDriver(Protocol):
    """What a driver also has if its `is_capturing` can be true, as CUDA's can."""

    def capture_number(self, stream: int) -> int: ...

    def watch_capture(self, stream: int) -> Callable[[], bool]: ...


class ForeignGraph:
    """Another library's graph. Pumice cannot see its replays, so its memory counts as shared."""

    def __init__(
        self, tracker: Tracker, faults: Faults, streams: ForeignStreams, stream: int
    ) -> None:
        self._tracker, self._faults, self._streams, self.stream = tracker, faults, streams, stream
        self.is_gone = cast(_CapturingDriver, tracker.driver).watch_capture(stream)
        self.reports = faults.for_foreign_graph()
        self.written: set[Block] = set()
        self._holds: dict[int, object] = {}

    def add(
        self, command: Command, reads: Sequence[Operand], writes: Sequence[Operand], holds: object
    ) -> None:
        tracker = self._tracker
        for view in (*reads, *writes):
            if lease := view.owner.lease:
                tracker.wait(tracker.conflicts(view, True))
                self._streams.share(view)
                self._holds[id(lease)] = lease
        self._holds[id(holds)] = holds
        self.written.update(view.owner.memory for view in writes)
        with tracker.lock:
            if has_obstacles((*reads, *writes)):
                tracker.journal.admit(reads, writes, None)
            if self.reports.record:
                launches = self._faults.in_foreign_graphs.setdefault(self.reports, [])
                launches.append((caller.thread, touched(writes)))
        command(self.stream)


class ForeignGraphs:
    """The graphs of other libraries that hold some of a device's work."""

    def __init__(self, tracker: Tracker, faults: Faults, streams: ForeignStreams) -> None:
        self._tracker, self._faults, self._streams = tracker, faults, streams
        self._by_capture: dict[int, ForeignGraph] = {}
        self._index = tracker.driver.properties.cuda_index

    def of(self, stream: int) -> ForeignGraph | None:
        """Return the graph that is being captured from a library's stream, if one is."""
        if not self._tracker.driver.is_capturing(stream):
            return None
        number = cast(_CapturingDriver, self._tracker.driver).capture_number(stream)
        if (graph := self._by_capture.get(number)) is None:
            graph = ForeignGraph(self._tracker, self._faults, self._streams, stream)
            self._by_capture[number] = graph
        graph.stream = stream  # A capture may fork to other streams.
        return graph

    def _current_streams(self) -> list[int]:
        return [] if self._index is None else library_streams.handles(self._index)

    def current(self) -> ForeignGraph | None:
        """Return the graph that this thread is capturing with torch or CuPy, if it is."""
        for stream in self._current_streams():
            if graph := self.of(stream):
                return graph
        return None

    def is_capturing(self) -> bool:
        streams = self._current_streams()
        return bool(streams) and any(map(self._tracker.driver.is_capturing, streams))

    def refuse_reading(self, view: Operand) -> None:
        if self._by_capture and (graph := self.current()) and view.owner.memory in graph.written:
            raise Misuse(
                "the host cannot use this array's values during another library's capture, "
                "since the work that writes them has not run"
            )

    def collect(self) -> None:
        """Let go of the arrays and code of the graphs that their libraries have destroyed."""
        for number, graph in list(self._by_capture.items()) if self._by_capture else ():
            # A fault that has not been found yet still needs its graph.
            if graph.is_gone() and not self._faults.foreign.words[0]:
                with self._tracker.lock:
                    self._by_capture.pop(number, None)
                    self._faults.in_foreign_graphs.pop(graph.reports, None)

    def clear(self) -> None:
        self._by_capture.clear()
