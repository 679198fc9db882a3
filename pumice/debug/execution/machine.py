"""The machine of execution: runs a launch's work items, and checks how they affect each other."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pumice.debug.execution import overflow, races
from pumice.debug.execution.races import Access, Clock, Kind
from pumice.debug.execution.scheduler import Scheduler, Task, check_resident
from pumice.debug.functions import lookup
from pumice.debug.machine import Combine, Group, Launch, Machine, Notes, Place, Position
from pumice.debug.operations import calls, objects
from pumice.debug.operations.exceptions import Raised
from pumice.debug.operations.operators import convert
from pumice.debug.values.memory import Array, Memory, Space, smallest_part
from pumice.language.dtypes import DType
from pumice.language.errors import KernelError

IDLE_ATOMICS = 8
"""A work item lets others run after this many atomics that changed nothing."""
TRIPS_PER_TURN = 1024
"""A loop that could spin lets others run every so many trips."""
TRIPS_AFTER_FAULT = 64
"""After a fault, such a loop ends within this many trips, so that short ones still finish."""

_LOSSLESS_UPDATES = ("Add", "Sub", "BitAnd", "BitOr", "BitXor")
_KINDS = {
    (False, False): Kind.READ,
    (True, False): Kind.WRITE,
    (False, True): Kind.ATOMIC_READ,
    (True, True): Kind.ATOMIC_WRITE,
}


@dataclass(slots=True)
class Loop:
    notes: Notes
    """The notes of the code around the loop."""
    trips: int = 0


@dataclass(eq=False)
class Cluster:
    items: list[WorkItem] = field(default_factory=list)
    """Block after block."""
    shared: dict[Hashable, Memory] = field(default_factory=dict)


class WorkItem(Task):
    def __init__(self, position: Position, cluster: Cluster) -> None:
        super().__init__()
        self.position, self.cluster, self.clock = position, cluster, Clock(position)
        self.loops: list[Loop] = []
        self.idle_atomics = self.suspensions = 0
        self.gives_up = False
        """One of its loops was cut short, so those around it had better end too."""
        self.waits_at: Place | None = None
        self.exchanged: Any = None
        """The value that it brings to a rendezvous, and then its result."""


class Execution(Machine):
    def __init__(self, launch: Launch, notes: Notes) -> None:
        super().__init__(launch, notes)
        self.item: WorkItem
        """The work item that is running."""
        self.run_function: Callable[[Any, Sequence[Any], dict[str, Any]], Any]
        """Calls a user's function. The hooks supply it."""
        self._scheduler: Scheduler[WorkItem]
        self._waiting_groups: dict[Hashable, tuple[Group, list[WorkItem]]] = {}
        self._error: KernelError | None = None
        self._unwritten: KernelError | None = None
        self._is_updating = False
        self.has_lists = False
        """If so, any name may give a list, whose items must then take their inferred types."""
        self._grid: list[WorkItem] = []
        """Every work item, if they must all run together."""

    def run(self, kernel: Callable[[], object], stops_at_error: bool) -> None:
        """Run the work items to their ends, and then raise the first error."""
        notes = self.notes

        def run_item(item: WorkItem) -> None:
            self.item, self.notes = item, notes
            with np.errstate(all="ignore"), suppress(Raised):
                kernel()

        clusters = _clusters(self.launch)
        if notes.has_grid_barrier:
            check_resident(self.launch.grid, self.launch.block)
            self._grid = [item for items in clusters for item in items]
            clusters = iter([self._grid])
        if stops_at_error:
            clusters = itertools.takewhile(lambda _: not self._error, clusters)
        self._scheduler = Scheduler(clusters, run_item, self._report_divergence)
        self._scheduler.run()
        # A read that comes too early finds nothing written, but the race says more about it.
        if error := self._error or self._unwritten:
            raise error

    @property
    def position(self) -> Position:
        return self.item.position

    def fault(self, code: str, message: str) -> None:
        self._error = self._error or KernelError(message, self.place.locate())

    def output(self, *args: Any, **options: Any) -> None:
        print(*args, **options)

    def check_overflow(self, operation: Callable[..., Any], *operands: Any) -> None:
        if self.launch.on_overflow != "ignore" and calls.is_in(operation, overflow.MAY_WARN):
            if message := overflow.message_for(operation, *operands):
                overflow.report(message, self.launch.on_overflow)

    def call(self, function: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        function, args, keywords = calls.unwrap(function, args, keywords)
        if calls.has_source(function):
            return self.run_function(function, args, keywords)
        if not keywords:
            if objects.is_left_to_python(function, args):
                return function(*args)
            if (own := objects.overloaded(self, function, *args)) is not NotImplemented:
                return own
        return lookup.handler_of(self, function)(self, *args, **keywords)

    def widen_for(self, op: Any, x: Any, *others: Any) -> Any:
        return convert(self, x, self.notes.types.get((self.site, "operand")))

    # Memory

    def shared(self, dtype: DType, shape: tuple[int, ...] | None) -> Array:
        is_dynamic = shape is None
        shape = (self.launch.shared_bytes // dtype.itemsize,) if shape is None else shape
        key = self.position.block_rank, None if is_dynamic else self.place
        if key not in self.item.cluster.shared:
            size = self.launch.shared_bytes if is_dynamic else math.prod(shape) * dtype.itemsize
            self.item.cluster.shared[key] = Memory(
                "",
                Space.SHARED,
                np.zeros(size, np.uint8),
                origin=key[1],
                history={},
                granule=1 if is_dynamic else smallest_part(dtype),  # it may be seen as any type
            )
        name = self.notes.names.get(self.site, "this array")
        return Array.dense(replace(self.item.cluster.shared[key], name=name), dtype, shape)

    def shared_of(self, memory: Memory, rank: int) -> Memory:
        shared, key = self.item.cluster.shared, (rank, memory.origin)
        if key not in shared:  # that block has not come so far
            shared[key] = replace(memory, data=np.zeros_like(memory.data), history={})
        return replace(shared[key], name=memory.name)

    @contextmanager
    def updating(self, op: str) -> Iterator[bool]:
        """Yield whether the accesses of `op=` count as atomic, as `+=` does in a launch by size."""
        self._is_updating = bool(self.launch.size) and op in _LOSSLESS_UPDATES
        try:
            yield self._is_updating
        finally:
            self._is_updating = False

    def begin_access(self, element: Array, writes: bool, is_atomic: bool = False) -> bool:
        memory, clock = element.memory, self.item.clock
        if memory is None or memory.history is None or self._error:
            return memory is not None
        if self.kernel_notes.splits_numbers:
            memory.granule = 1
        kind = _KINDS[writes, is_atomic or self._is_updating]
        access = Access(kind, clock, clock.epoch, self.place)
        for cell in races.cells_of(element, memory):
            if conflict := cell.conflict_with(access):
                self._report_race(element, conflict, access)
            elif memory.space is Space.SHARED and not (
                writes or cell.is_written or self._unwritten
            ):
                message = f"{self.position} reads {element.expression}, which nothing has written"
                self._unwritten = KernelError(message, self.place.locate())
            cell.record(access)
        return True

    def begin_accesses(self, view: Array, writes: bool) -> bool:
        memory, clock = view.memory, self.item.clock
        if memory is None or memory.history is None or math.prod(self.launch.grid) == 1:
            return memory is not None
        access = Access(_KINDS[writes, False], clock, clock.epoch, self.place)
        for index, cell in races.cells_in(view, memory):
            if not self._error and (conflict := cell.conflict_with(access)):
                *outer, bounds = view.steps
                place = tuple(part.start + k for part, k in zip(bounds, index, strict=True))
                self._report_race(replace(view, steps=(*outer, place)), conflict, access)
            cell.record(access)
        return True

    def _report_race(self, element: Array, *pair: Access) -> None:
        first, second = (
            f"{x.clock.position} {x.kind.value} it at {_line_of(x.place)}" for x in pair
        )
        self.fault("race", f"data race on {element.expression}: {first}, and {second}")

    def after_atomic(
        self, element: Array, reads: bool, writes: bool, changed: bool, order: str, scope: str
    ) -> None:
        item = self.item
        cells = races.cells_of(element, element.memory) if element.memory else iter(())
        if cell := next(cells, None):
            if reads:
                item.clock.read_atomically(cell.published, order, scope)
            if writes:
                continued = cell.published if reads else {}
                cell.published = item.clock.write_atomically(continued, order, scope)
        item.idle_atomics += reads and not changed
        if item.idle_atomics == IDLE_ATOMICS:
            item.idle_atomics = 0
            self._suspend(self._scheduler.pause)

    def fence(self, scope: str) -> None:
        self.item.clock.fence(scope)

    # Waiting

    def _suspend(self, how: Callable[[WorkItem], None]) -> None:
        running = self.item, self.notes, self.site
        self.item.suspensions += 1
        how(self.item)
        self.item, self.notes, self.site = running

    def begin_trip(self, may_spin: bool) -> bool:
        """Count a trip of the innermost loop, and say whether it is to run."""
        item, loop = self.item, self.item.loops[-1]
        loop.trips += 1
        if may_spin and loop.trips % TRIPS_PER_TURN == 0:
            self._suspend(self._scheduler.pause)
        if may_spin and self._error and loop.trips % TRIPS_AFTER_FAULT == 0:
            item.gives_up = True
        return not (may_spin and item.gives_up)

    def _members(self, group: Group, item: WorkItem) -> list[WorkItem]:
        items, size = item.cluster.items, math.prod(self.launch.block)
        if group in ("cluster", "grid"):
            return items if group == "cluster" else self._grid
        start, rank = item.position.block_rank * size, item.position.thread_rank
        if group == "block":
            return items[start : start + size]
        first = rank - rank % self.launch.warp_size
        return items[start + first : start + min(first + self.launch.warp_size, size)]

    def rendezvous(self, group: Group, x: Any, combine: Combine) -> Any:
        item, members = self.item, self._members(group, self.item)
        key = members[0], self.place, tuple(loop.trips for loop in item.loops)
        _, arrived = self._waiting_groups.setdefault(key, (group, []))
        item.exchanged, item.waits_at = x, self.place
        arrived.append(item)
        if len(arrived) < len(members):
            self._suspend(self._scheduler.wait)
        else:
            del self._waiting_groups[key]
            for member, result in zip(
                members, combine([x.exchanged for x in members]), strict=True
            ):
                member.exchanged, member.waits_at = result, None
            for member in arrived[:-1]:
                self._scheduler.wake(member)
            # Going last keeps the threads in their order, which makes `print` easy to read.
            self._suspend(self._scheduler.step_back)
        return item.exchanged

    def barrier(self, group: Group) -> None:
        def combine(clocks: list[Clock]) -> list[None]:
            races.synchronize(clocks)
            return [None] * len(clocks)

        self.rendezvous(group, self.item.clock, combine)

    def _report_divergence(self) -> None:
        # The smallest group is the likeliest cause: larger ones wait for its threads in turn.
        group, arrived = min(
            self._waiting_groups.values(), key=lambda x: len(self._members(x[0], x[1][0]))
        )
        self._waiting_groups.clear()
        here, place = arrived[0], arrived[0].waits_at
        missing = next(x for x in self._members(group, here) if x not in arrived)
        if missing.waits_at is None:
            whereabouts = "has finished"
        elif missing.waits_at == place:
            whereabouts = "is here in another trip of a loop"
        else:
            whereabouts = f"waits at {_line_of(missing.waits_at)}"
        message = (
            f"this is not reached by every thread of the {group}: "
            f"{here.position} waits here, but {missing.position} {whereabouts}"
        )
        self._error = self._error or KernelError(message, place and place.locate())


def _line_of(place: Place) -> str:
    return f"{place.notes.file}:{place.site[0]}"


def _indices(shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Yield each (x, y, z) of a shape, with x changing fastest."""
    return (index[::-1] for index in itertools.product(*map(range, shape[::-1])))


def _ids(size: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """Yield each index, last axis fastest.

    `np.ndindex` would first make a list of each axis, however long.
    """
    return (
        ((*outer, k) for outer in _ids(size[:-1]) for k in range(size[-1])) if size else iter([()])
    )


def _clusters(launch: Launch) -> Iterator[list[WorkItem]]:
    """Yield the groups of work items that must run together. In a launch by size, each is alone."""
    if launch.size:
        for index in _ids(launch.size):
            yield [WorkItem(Position(index), Cluster())]
        return
    for corner in _indices([n // k for n, k in zip(launch.grid, launch.cluster, strict=True)]):
        cluster = Cluster()
        for block_rank, inside in enumerate(_indices(launch.cluster)):
            block = tuple(a * n + b for a, n, b in zip(corner, launch.cluster, inside, strict=True))
            for rank, thread in enumerate(_indices(launch.block)):
                global_id = (block[0] * launch.block[0] + thread[0],)
                position = Position(
                    global_id, () if launch.is_tiled else thread, block, rank, block_rank
                )
                cluster.items.append(WorkItem(position, cluster))
        yield cluster.items
