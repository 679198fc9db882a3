"""`x[i, j]`, with an integer for every axis: a value that later writes to `x` do not change.

v = x[0]       nothing runs: `v` is uncopied, and puts a hold on the memory of `x`
float(v)       reads the element where it is, and keeps the number on the host
y * v          reads it where it is too
kernel(v)      copies the value to memory of its own, and `v` acts as any array from then on
x[...] = 0     meets the hold, so the values that still lie in `x` are copied first
"""

from __future__ import annotations

import ctypes
import threading
import weakref
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from pumice.array.array import Array
from pumice.array.core import copying, deferral
from pumice.array.lazy import LazyArray
from pumice.language.dtypes import UINT8, DType
from pumice.runtime.device import Device
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.postponed import Hold, Work, has_only_holds
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.views import transfers
from pumice.runtime.views.view import View

R = TypeVar("R")

_PAGE_BYTES = 4096
"""The values within one such stretch of an array are saved by a single copy."""


class _Thread(threading.local):
    reads_in_place = False


_thread = _Thread()


def value_of(element: Array[Any]) -> Array[Any]:
    """Return what a view of one element holds at this point of the program."""
    device, recorder = element.home_device, deferral.thread.recorder
    if recorder and recorder.takes(device, (), [element]):
        return recorder.copy(element).as_value()
    if device.is_capturing(timeline := device.timeline_for(None)):  # Each replay takes it anew.
        return copy_of(element, timeline).as_value()
    if not element.owner.is_exposed:
        if not has_only_holds(element):  # A fault has spoiled the array, or it has no values yet.
            return copy_of(element, timeline).as_value()
        value = _UncopiedValues.of(element).take(element)
        if not element.owner.is_exposed:  # or another thread has just shared it
            return value
    return Value(_UncopiedValues(element), element, copying.read(element))


def _running_stream(device: Device) -> Timeline:
    """Return the stream for a value's copy, which stays out of any capture that began since."""
    timeline = device.timeline_for(None)
    return timeline if device.is_running(timeline) else device.side_stream.timeline


def _is_ready_for_host(view: View) -> bool:
    """Return whether the host can read `view` at once, with no fault to pass on to the copy."""
    device = view.home_device
    if not device.driver.properties.sees_host_memory or device.tracker.conflicts(view, False):
        return False
    device.faults.review()
    return has_only_holds(view)


def copy_of(view: View, timeline: Timeline) -> Array[Any]:
    """Copy a dense view, on the host if that needs no wait."""
    device, layout = view.home_device, view.layout
    if timeline.recording is None and _is_ready_for_host(view):
        # Waking the stream's thread would take far longer.
        copy = Array.allocate(device, layout.spec.dtype, layout.shape, None)
        ctypes.memmove(copy.low_address, view.low_address, layout.above)
    else:
        copy = Array.allocate(device, layout.spec.dtype, layout.shape, timeline)
        transfers.copy(copy, view, timeline)
    return copy


class Value(LazyArray):
    """An element of an array, which is copied out only when something asks where it is."""

    is_element = is_uncopied = True

    def __init__(
        self, values: _UncopiedValues, element: View, known: np.ndarray | None = None
    ) -> None:
        self.home_device, self._dtype = element.home_device, element.layout.spec.dtype
        self._values = values
        self.source: View | np.ndarray | None = element if known is None else known
        """Where the value is, until it has been copied."""
        self.reference: _Reference | None = None

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def item_shape(self) -> tuple[int, ...]:
        return ()

    def read_in_place(self) -> np.ndarray | None:
        return self._values.read(self)

    def materialize(self) -> None:
        self._values.place(self)

    def use_in_place(self, use: Callable[..., R], operands: Sequence[Any]) -> R:
        """Call `use` with a view of each uncopied value where it lies. It must keep no view.

        If a write moves a value meanwhile, `use` may have read what replaced it, and runs again.
        """
        values = [x for x in operands if type(x) is Value and x.is_pending]
        sources, device = {id(x): x.source for x in values}, self.home_device
        is_kept = deferral.thread.recorder or device.is_capturing(device.timeline_for(None))
        if not is_kept and all(isinstance(x, View) for x in sources.values()):
            try:
                _thread.reads_in_place = True
                result = use(*[sources.get(id(x), x) for x in operands])
            finally:
                _thread.reads_in_place = False
            if all(x.source is sources[id(x)] for x in values):
                return result
        for x in values:
            x.materialize()
        return use(*operands)


class _Reference(weakref.ref[Value]):
    """A weak reference that compares by identity. A plain one would read the values."""

    __slots__ = ()
    __hash__, __eq__ = object.__hash__, object.__eq__


class _UncopiedValues(Work, Hold):
    """The values that still lie in one allocation."""

    def __init__(self, element: View) -> None:
        super().__init__()
        self._obstacles = element.owner.obstacles
        self._postponed = element.home_device.tracker.postponed
        self._taker = caller.thread
        self._inside: set[_Reference] = set()

    @classmethod
    def of(cls, element: View) -> _UncopiedValues:
        """Return those of the element's allocation, after any postponed work that writes it."""
        owner = element.owner
        for hold in owner.obstacles.copy():
            if isinstance(hold, Hold) and type(hold) is not cls and hold.conflicts(element, False):
                hold.give_way([element], ())
        found = owner.uncopied_values = owner.uncopied_values or cls(element)
        return found

    def take(self, element: View) -> Value:
        value = Value(self, element)
        with self.lock:
            # A callback written in Python could swallow a Ctrl-C.
            value.reference = _Reference(value, self._inside.discard)
            self._inside.add(value.reference)
            self._taker = caller.thread
            self._postponed.borrowers[self] = None
            if self not in self._obstacles:
                self._obstacles.append(self)
        return value

    def conflicts(self, view: View, writes: bool) -> bool:
        return self._is_in_the_way(writes)

    def _is_in_the_way(self, writes: bool) -> bool:
        """Return whether an access must first have the values copied out.

        Reads count too, or a value that is only kept would slow the array's launches for good.
        """
        if not self._inside:  # They have all been dropped, and the hold is still there.
            self.lock.if_free(self._let_go)
            return False
        return writes or not _thread.reads_in_place

    def give_way(self, reads: Sequence[View], writes: Sequence[View]) -> None:
        if self._is_in_the_way(bool(writes)):
            with self.lock:
                self._postponed.catch_up_for(self._taker, self._save_all)

    def read(self, value: Value) -> np.ndarray | None:
        """The value on the host, unless it has memory of its own by now."""
        while isinstance(source := value.source, View):
            # With no lock, since it may wait. A writer moves the value first, which shows below.
            number = self._postponed.catch_up(copying.read, source)
            with self.lock:
                if value.source is source:
                    value.source = number
                    self._leave(value)
        return None if source is None else source.copy()

    def place(self, value: Value) -> None:
        """Give a value memory of its own."""
        with self.lock:
            self._postponed.catch_up(self._place, value)

    def _place(self, value: Value) -> None:
        if (source := value.source) is not None:
            device = value.home_device
            timeline = _running_stream(device)
            if isinstance(source, View):
                copy = copy_of(source, timeline)
            else:
                copy = Array.allocate(device, source.dtype, (), timeline)
                transfers.upload(copy, source, timeline)
            value.take_place_of(copy.as_value(), source=None, is_uncopied=False)
        self._leave(value)

    def _save_all(self) -> None:
        pages: defaultdict[int, list[tuple[Value, View]]] = defaultdict(list)
        for reference in self._inside.copy():
            if (value := reference()) is not None and isinstance(source := value.source, View):
                pages[source.low_address // _PAGE_BYTES].append((value, source))
        for page in pages.values():
            self._save_together(page)
        self._inside.clear()
        self._let_go()

    def _save_together(self, page: Sequence[tuple[Value, View]]) -> None:
        low, high = min(x.low_address for _, x in page), max(x.high_address for _, x in page)
        stretch = page[0][1].alias(low, UINT8, [high - low], None)
        copy = copy_of(stretch, _running_stream(stretch.home_device))
        for value, source in page:
            value.source = copy.alias(
                copy.low_address + source.low_address - low, value.dtype, (), None
            )
            self._leave(value)

    def _leave(self, value: Value) -> None:
        self._inside.discard(value.reference)
        value.reference = None
        self._let_go()

    def _let_go(self) -> None:
        if not self._inside:
            self._postponed.borrowers.pop(self, None)
            if self in self._obstacles:
                self._obstacles.remove(self)
