"""What a device owns, and how each thing is released once the work that uses it is complete."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from types import MethodType
from typing import Any, Generic, TypeVar

from pumice.runtime.ordering.timeline import Pending
from pumice.runtime.ordering.tracker import Tracker

T = TypeVar("T")

_MAX_PUT_OFF = 64
"""So many releases may wait for the device to fall idle. Past that, the host waits instead."""


class Resource:
    """Something of the driver's. Any work so far may use it, unless a subclass knows better."""

    def __init__(self, handle: Any, release: Callable[[Any], None], blocks: bool = False) -> None:
        self.handle, self._release = handle, release
        self.blocks = blocks
        """Whether releasing it may wait for the whole device."""
        self.on_write: Callable[[], object] | None = None
        """For memory: tells its library of a write."""
        self.is_lent = False
        """Whether another library may still use it after the device is closed."""

    def pending(self, tracker: Tracker) -> Pending:
        return tracker.everything()

    def release(self) -> None:
        self._release(self.handle)


class Lease(Generic[T]):
    """Whoever refers to this may use the thing. Dropping it hands the thing to `give_back`.

    That happens on any thread and at any moment, so it must not wait or call a driver.
    """

    # The finaliser is a slot, so that with a built-in `give_back` it runs no Python. A Ctrl-C that
    # landed in a Python finaliser would be ignored, and the thing would be lost.
    __slots__ = ("__del__", "__weakref__", "held")

    def __init__(self, held: T, give_back: Callable[[T], object] | None = None) -> None:
        """With no `give_back`, the caller sets `__del__` when the thing is the lease's to give."""
        self.held = held
        if give_back:
            self.__del__ = MethodType(give_back, held)


class Resources:
    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker
        self.owned: dict[Resource, None] = {}
        """Oldest first."""
        self.dropped: deque[Resource] = deque()
        self.unused: deque[Resource] = deque()
        """Dropped ones that no work uses, which `release` takes one at a time."""
        self._waiting: list[tuple[Pending, Resource]] = []

    def own(self, resource: Resource) -> Lease[Resource]:
        self.owned[resource] = None
        return Lease(resource, self.dropped.append)

    def collect(self) -> None:
        """Release whatever has been dropped and is no longer in use."""
        if not (self.dropped or self._waiting or self.unused):
            return
        tracker = self._tracker
        with tracker.lock:
            if tracker.unusable:
                return
            while self.dropped:
                entry = self.dropped[0].pending(tracker), self.dropped[0]
                del self.dropped[0]
                self._waiting += (entry,)
            self._find_unused()
        self.release()

    def _find_unused(self) -> None:
        asked: dict[object, bool] = {}

        def is_complete(pending: Pending) -> bool:
            for timeline, number in pending.items():
                if number > timeline.completed and asked.get(timeline, True):
                    asked[timeline] = timeline.has_reached(number)
            return all(number <= timeline.completed for timeline, number in pending.items())

        blocking = sum(resource.blocks for _, resource in self._waiting)
        may_block = blocking and (
            blocking > _MAX_PUT_OFF or is_complete(self._tracker.everything())
        )
        ready = {
            x: None for needs, x in self._waiting if may_block >= x.blocks and is_complete(needs)
        }
        self._waiting = [entry for entry in self._waiting if entry[1] not in ready]
        self.unused += ready

    def release(self, resources: Iterable[Resource] = ()) -> None:
        """Release these and the unused ones, even if some fail, then raise the first failure."""
        failures: list[Exception] = []
        self.unused += resources
        while True:
            try:
                resource = self.unused.popleft()
            except IndexError:
                break
            self.owned.pop(resource, None)
            try:
                resource.release()
            except Exception as error:
                failures.append(error)
        if failures:
            raise failures[0]

    def close(self) -> None:
        """Release everything, newest first. All work is complete."""
        dropped = *self.dropped, *self.unused, *(x for _, x in self._waiting)
        borrowed = [x for x in dropped if x not in self.owned]
        self.unused.clear()
        self.dropped.clear()
        self._waiting.clear()
        self.release([*borrowed, *(x for x in reversed(self.owned.copy()) if not x.is_lent)])
