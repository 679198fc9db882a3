"""Memory that each stream keeps for use within one launch, which then need not allocate or clear.

It has counters, which every launch leaves at 0, and room for small temporaries.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, TypeVar

from pumice.language.dtypes import INT32, UINT8, DType
from pumice.runtime import tracing
from pumice.runtime.device import Device
from pumice.runtime.memory.blocks import Allocation, Memory
from pumice.runtime.memory.scratch import Scratch
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.views import transfers
from pumice.runtime.views.view import View, layout_of

V = TypeVar("V", bound=View)

COUNTERS, _BYTES, _ALIGNMENT = 4096, 1 << 20, 256
_MAX_KNOWN = 1024


def kept_zeros(view_class: type[V], device: Device, dtype: DType, length: int, on_host: bool) -> V:
    """Return a vector that lasts as long as its device may, and counts as no array's memory."""
    layout = layout_of(device, dtype, (length,), None, 0, True)
    on_host = on_host or device.driver.properties.sees_host_memory
    side = device.side_stream.timeline
    scratch = Scratch(device.tracker, device.resources, side, layout.above, on_host)
    memory = Memory(scratch.address, layout.above, on_host, lambda _, holds=scratch: None)
    memory.to_host = scratch.host_address - scratch.address if on_host else None
    return view_class(Allocation(memory, None), memory.address, layout)


class _Unmarkable(list[Any]):
    """No value passes from one launch to the next in a workspace, so no fault's mark should."""

    def append(self, obstacle: object) -> None:
        pass


@dataclass(frozen=True, eq=False)
class Needs:
    """What one launch needs. It is a key by its identity, which is quick to look up."""

    temporaries: Sequence[tuple[DType, Sequence[int]]]
    counters: int


@dataclass
class _Workspace:
    memory: View
    known: dict[Needs, Sequence[View]] = field(default_factory=dict)

    def views(self, needs: Needs) -> Sequence[View] | None:
        if (found := self.known.get(needs)) is None:
            views, address = list[View](), self.memory.address
            for dtype, shape in ((INT32, (COUNTERS,)), *needs.temporaries):
                views.append(view := self.memory.alias(address, dtype, shape, None))
                address += -(-view.layout.above // _ALIGNMENT) * _ALIGNMENT
            if address > self.memory.high_address or needs.counters > COUNTERS:
                return None
            if len(self.known) >= _MAX_KNOWN:
                self.known.clear()
            found = self.known[needs] = [*views[1:], views[0]]
        return found


def _known(needs: Needs, timeline: Timeline) -> Sequence[View] | None:
    return timeline.workspace and timeline.workspace.known.get(needs)


def borrow(device: Device, needs: Needs) -> Sequence[View]:
    """Return the temporaries and then the counters, for the launch that comes next."""
    timeline = device.current_timeline.get()
    if not device.is_capturing(timeline):  # A graph may be replayed beside this stream's work.
        if timeline.workspace is None:
            memory = kept_zeros(View, device, UINT8, _BYTES, on_host=False)
            memory.owner.obstacles = _Unmarkable()
            timeline.workspace = _Workspace(memory)
        if views := timeline.workspace.views(needs):
            if tracer := tracing.thread.tracer:
                tracer.note_borrowed(views, partial(_known, needs))
            return views
    wanted = *needs.temporaries, (INT32, (needs.counters,))
    views = [View.allocate(device, dtype, shape, timeline) for dtype, shape in wanted]
    transfers.clear(views[-1], timeline)
    return views
