"""`x[i, j]`, with an integer for every axis: a value that later writes to `x` do not change.

v = x[0]       nothing runs: `v` is `Uncopied`, and puts a hold on the memory of `x`
float(v)       reads the element where it is, and keeps the number on the host
y * v          reads it where it is too
kernel(v)      copies the value to memory of its own, and `v` is an ordinary array from then on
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

from pumice.array import copying
from pumice.array.array import Array
from pumice.array.engine import deferral
from pumice.language.dtypes import UINT8, DType
from pumice.runtime.device import Device
from pumice.runtime.memory import transfers
from pumice.runtime.memory.view import View
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.postponed import Hold, Work, has_only_holds
from pumice.runtime.ordering.timeline import Timeline

R = TypeVar("R")

_PAGE_BYTES = 4096
"""The values within one such stretch of an array are saved by a single copy."""
_PLACE = ("layout", "owner", "address", "low_address", "high_address", "latest_use")


class _Thread(threading.local):
    reads_in_place = False


_thread = _Thread()


def value_of(element: Array[Any]) -> Array[Any]:
    """What a view of one element holds at this point of the program."""
    device, recorder = element.home_device, deferral.thread.recorder
    if recorder and recorder.takes(device, (), [element]):
        return frozen(recorder.copy(element))
    if _is_captured(device, timeline := device.timeline_for(None)):  # Each replay takes it anew.
        return frozen(copy_of(element, timeline))
    if not element.owner.is_exposed:
        if not has_only_holds(element):  # A fault has spoiled the array, or it has no values yet.
            return frozen(copy_of(element, timeline))
        value = _Values.of(element).take(element)
        if not element.owner.is_exposed:  # or another thread has just shared it
            return value
    return Uncopied(_Values(element), element, copying.read(element))


def used_in_place(use: Callable[..., R], operands: Sequence[Any]) -> R:
    """Call `use`, giving it a view of each uncopied value where it lies. It must keep none of them.

    If a write has moved a value meanwhile, `use` may have read what replaced it, and runs again.
    """
    values = [x for x in operands if type(x) is Uncopied]
    sources, device = {id(x): x._source for x in values}, values[0].home_device
    is_kept = deferral.thread.recorder or _is_captured(device, device.timeline_for(None))
    if not is_kept and all(isinstance(x, View) for x in sources.values()):
        try:
            _thread.reads_in_place = True
            result = use(*[sources.get(id(x), x) for x in operands])
        finally:
            _thread.reads_in_place = False
        if all(x._source is sources[id(x)] for x in values):
            return result
    for x in values:
        x._values.place(x)
    return use(*operands)


def frozen(copy: Array[Any]) -> Array[Any]:
    value = copy.subview(0, (), None, is_writable=False)
    value.is_element = True
    return value


def _is_captured(device: Device, timeline: Timeline) -> bool:
    is_default = timeline is device.tracker.default
    return timeline.recording is not None or (is_default and device.foreign_graphs.is_capturing())


def _running_stream(device: Device) -> Timeline:
    """A value that was taken outside a capture is copied outside it too."""
    timeline = device.timeline_for(None)
    is_running = timeline.accepts and not _is_captured(device, timeline)
    return timeline if is_running else device.side_stream.timeline


def _is_ready_for_host(view: View) -> bool:
    """Whether the host can read it at once, with no fault to pass on to the copy."""
    device = view.home_device
    if not device.driver.properties.sees_host_memory or device.tracker.conflicts(view, False):
        return False
    device.faults.review()
    return has_only_holds(view)


def copy_of(view: View, timeline: Timeline) -> Array[Any]:
    """Of a dense view."""
    device, layout = view.home_device, view.layout
    if timeline.recording is None and _is_ready_for_host(view):
        # Waking the stream's thread would take far longer.
        copy = Array.allocate(device, layout.spec.dtype, layout.shape, None)
        ctypes.memmove(copy.low_address, view.low_address, layout.above)
    else:
        copy = Array.allocate(device, layout.spec.dtype, layout.shape, timeline)
        transfers.copy(copy, view, timeline)
    return copy


class Uncopied(Array[Any]):
    """A value that has no memory of its own yet. Whatever asks where it is has it copied."""

    is_element = _is_uncopied = True

    def __init__(self, values: _Values, element: View, known: np.ndarray | None = None) -> None:
        self.home_device, self._dtype, self._values = (
            element.home_device,
            element.layout.spec.dtype,
            values,
        )
        self._source: View | np.ndarray | None = element if known is None else known
        """Where the value is, until it has been copied."""
        self._reference: _Reference | None = None

    def __getattr__(self, name: str) -> Any:
        if name in _PLACE:
            self._values.place(self)
        return object.__getattribute__(self, name)

    @property
    def dtype(self) -> DType:
        return self._dtype

    @property
    def shape(self) -> tuple[int, ...]:
        return ()

    @property
    def is_closed(self) -> bool:
        return self.home_device.is_closed

    def read_in_place(self) -> np.ndarray | None:
        return self._values.read(self)


class _Reference(weakref.ref[Uncopied]):
    """Compared by identity, where a plain one would compare the values, and so read them."""

    __slots__ = ()
    __hash__, __eq__ = object.__hash__, object.__eq__


class _Values(Work, Hold):
    """The values that still lie in one allocation."""

    def __init__(self, element: View) -> None:
        super().__init__()
        self._obstacles = element.owner.obstacles
        self._postponed = element.home_device.tracker.postponed
        self._taker = caller.thread
        self._inside: set[_Reference] = set()

    @classmethod
    def of(cls, element: View) -> _Values:
        """Those of the element's allocation, once no other postponed work is to write it."""
        found = None
        for hold in element.owner.obstacles.copy():
            if isinstance(hold, _Values):
                found = hold
            elif isinstance(hold, Hold) and hold.conflicts(element, False):
                hold.give_way([element], ())
        return found or cls(element)

    def take(self, element: View) -> Uncopied:
        value = Uncopied(self, element)
        with self.lock:
            # A callback written in Python could swallow a Ctrl-C.
            value._reference = _Reference(value, self._inside.discard)
            self._inside.add(value._reference)
            self._taker = caller.thread
            self._postponed.borrowers[self] = None
            if self not in self._obstacles:
                self._obstacles.append(self)
        return value

    def conflicts(self, view: View, writes: bool) -> bool:
        return self._is_in_the_way(writes)

    def _is_in_the_way(self, writes: bool) -> bool:
        """Of reads too, or a value that is only kept would slow the array's launches for good."""
        if not self._inside:  # They have all been dropped, and the hold is still there.
            self.lock.if_free(self._let_go)
            return False
        return writes or not _thread.reads_in_place

    def give_way(self, reads: Sequence[View], writes: Sequence[View]) -> None:
        if self._is_in_the_way(bool(writes)):
            with self.lock:
                self._postponed.catch_up_for(self._taker, self._save_all)

    def read(self, value: Uncopied) -> np.ndarray | None:
        """The value on the host, unless it has memory of its own by now."""
        while isinstance(source := value._source, View):
            # With no lock, since it may wait. A writer moves the value first, which shows below.
            number = self._postponed.catch_up(copying.read, source)
            with self.lock:
                if value._source is source:
                    value._source = number
                    self._leave(value)
        return None if source is None else source.copy()

    def place(self, value: Uncopied) -> None:
        """Make a value an ordinary array."""
        with self.lock:
            self._postponed.catch_up(self._place, value)

    def _place(self, value: Uncopied) -> None:
        if (source := value._source) is not None:
            device = value.home_device
            timeline = _running_stream(device)
            if isinstance(source, View):
                copy = copy_of(source, timeline)
            else:
                copy = Array.allocate(device, source.dtype, (), timeline)
                transfers.upload(copy, source, timeline)
            vars(value).update(vars(frozen(copy)), _source=None)
        value.__class__ = Array  # pyright: ignore[reportAttributeAccessIssue]
        self._leave(value)

    def _save_all(self) -> None:
        pages: defaultdict[int, list[tuple[Uncopied, View]]] = defaultdict(list)
        for reference in self._inside.copy():
            if (value := reference()) is not None and isinstance(source := value._source, View):
                pages[source.low_address // _PAGE_BYTES].append((value, source))
        for page in pages.values():
            self._save_together(page)
        self._inside.clear()
        self._let_go()

    def _save_together(self, page: Sequence[tuple[Uncopied, View]]) -> None:
        low, high = min(x.low_address for _, x in page), max(x.high_address for _, x in page)
        stretch = page[0][1].alias(low, UINT8, [high - low], None)
        copy = copy_of(stretch, _running_stream(stretch.home_device))
        for value, source in page:
            value._source = copy.alias(
                copy.low_address + source.low_address - low, value._dtype, (), None
            )
            self._leave(value)

    def _leave(self, value: Uncopied) -> None:
        self._inside.discard(value._reference)
        value._reference = None
        self._let_go()

    def _let_go(self) -> None:
        if not self._inside:
            self._postponed.borrowers.pop(self, None)
            if self in self._obstacles:
                self._obstacles.remove(self)
