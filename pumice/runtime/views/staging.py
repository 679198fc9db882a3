"""NumPy arguments of a launch on a device that cannot use them where they are."""

import math
from collections.abc import Collection, Iterator
from typing import Generic, TypeVar

import numpy as np

from pumice.language.dtypes import UINT8
from pumice.runtime.device import Device
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.views import host, transfers
from pumice.runtime.views.view import ALIGNMENT, View

K = TypeVar("K")


class Staging(Generic[K]):
    """Copies of host arrays on a device. Arrays that overlap on the host overlap alike there."""

    def __init__(self, device: Device, arrays: dict[K, np.ndarray], timeline: Timeline) -> None:
        self._device, self._arrays, self._timeline = device, arrays, timeline
        self._hosts = hosts = {key: View.of_host(device, x) for key, x in arrays.items()}
        self.views: dict[K, View] = {}
        self._uploads: list[tuple[View, np.ndarray]] = []
        for group in overlapping_groups(hosts):
            layout = hosts[group[0]].layout
            is_sparse = layout.span > 2 * math.prod(layout.shape)
            if len(group) == 1 and is_sparse and _is_distinct(layout.shape, layout.steps):
                self._stage_packed(group[0])
            else:
                self._stage_span(group)

    def _stage_packed(self, key: K) -> None:
        array = self._arrays[key]
        self.views[key] = View.allocate(self._device, array.dtype, array.shape, self._timeline)
        self._uploads.append((self.views[key], array))

    def _stage_span(self, keys: list[K]) -> None:
        low, high = (
            min(self._hosts[k].low_address for k in keys),
            max(self._hosts[k].high_address for k in keys),
        )
        whole = View.allocate(self._device, UINT8, [high - low + ALIGNMENT], self._timeline)
        shift = whole.address + low % ALIGNMENT - low
        for key in keys:
            address, layout = self._hosts[key].address, self._hosts[key].layout
            dtype = layout.spec.dtype
            self.views[key] = whole.alias(address + shift, dtype, layout.shape, layout.steps)
        if high > low:
            span = whole.alias(low + shift, UINT8, [high - low], None)
            self._uploads.append((span, host.array_at(low, UINT8, [high - low])))

    def upload(self) -> None:
        for key in self._hosts:
            self._device.tracker.wait(self._device.tracker.conflicts(self._hosts[key], True))
        for view, source in self._uploads:
            transfers.upload(view, source, self._timeline)

    def download(self, keys: Collection[K]) -> None:
        """Bring these arrays back. What lies between their elements on the host is not touched."""
        for key in keys:
            view, array = self.views[key], self._arrays[key]
            if transfers.is_one_block(array):
                transfers.download(array, view)
                continue
            span = np.empty(view.high_address - view.low_address, UINT8)
            transfers.download(span, view)
            first = span.ctypes.data + view.address - view.low_address
            array[...] = host.array_at(first, array.dtype, array.shape, view.layout.steps)


def overlapping_groups(views: dict[K, View]) -> Iterator[list[K]]:
    """Yield the keys of each group of views whose ranges of addresses overlap in a chain."""
    group: list[K] = []
    reach = 0
    for key in sorted(views, key=lambda key: views[key].low_address):
        if group and views[key].low_address >= reach:
            yield group
            group = []
        group.append(key)
        reach = max(reach, views[key].high_address)
    yield group


def _is_distinct(shape: tuple[int, ...], steps: tuple[int, ...]) -> bool:
    """Return whether no two indices can name one element: each step clears all the smaller ones."""
    reach = 0
    for step, n in sorted((abs(step), n) for step, n in zip(steps, shape, strict=True) if n > 1):
        if step <= reach:
            return False
        reach += step * (n - 1)
    return True
