"""Counters that are 0 before a launch and after it, so that no launch has to clear them."""

from pumice.language.dtypes import INT32
from pumice.runtime.device import Device
from pumice.runtime.memory.blocks import Allocation, Memory
from pumice.runtime.memory.scratch import Scratch
from pumice.runtime.views import transfers
from pumice.runtime.views.view import View, layout_of

_KEPT = 4096


def counters_for(device: Device, count: int) -> View:
    """Return `count` counters or more, for one launch on the current stream."""
    timeline = device.current_timeline.get()
    # A graph may be replayed beside this stream's work.
    if count > _KEPT or device.is_capturing(timeline):
        own = View.allocate(device, INT32, (max(count, _KEPT),), timeline)
        transfers.clear(own, timeline)
        return own
    if timeline.counters is None:
        layout, side = (
            layout_of(device, INT32, (_KEPT,), None, 0, True),
            device.side_stream.timeline,
        )
        scratch = Scratch(device.tracker, device.resources, side, layout.above, False)
        timeline.counters = Memory(scratch.address, layout.above, False, id), layout, scratch
    memory, layout, _ = timeline.counters
    # With an allocation of its own, a fault's mark on this view spreads to no other launch.
    return View(Allocation(memory, None), memory.address, layout)
