"""The acceleration structures behind shapes and scenes, and how a refit reaches the scenes."""

from __future__ import annotations

import weakref
from collections.abc import Sequence
from functools import partial
from typing import Any

from pumice.graphics import placement
from pumice.language.dtypes import UINT8
from pumice.runtime.device import Device
from pumice.runtime.drivers.vulkan import acceleration
from pumice.runtime.memory.blocks import Allocation
from pumice.runtime.memory.resources import Resource
from pumice.runtime.views import host
from pumice.runtime.views.view import View


class Tree:
    """An acceleration structure over `count` triangles, boxes or instances.

    `arrays` hold the data that `geometry` points to. A scene's tree has its shapes' as `children`.
    """

    def __init__(
        self,
        device: Device,
        geometry: Any,
        count: int,
        arrays: Sequence[View],
        children: Sequence[Tree] = (),
    ) -> None:
        self._device, self._inputs = device, [*arrays, *(x.view for x in children)]
        for array in arrays:  # Wait for the kernels that check them, so a bad one is refused here.
            host.await_host(array, False)
        driver = placement.driver_of(device)
        self.structure = structure = acceleration.Structure(driver.context, geometry, count)
        memory = View.allocate(device, UINT8, [structure.nbytes], device.timeline_for(None))
        structure.place(driver.heap, memory.address)
        # Whatever holds the view holds the structure, which holds the memory as its handle.
        lease = device.resources.own(Resource(memory, lambda _: structure.destroy()))
        self.view = View(Allocation(memory.owner.memory, lease), memory.address, memory.layout)
        self.build(refits=False)

        self.parents: weakref.WeakSet[Tree] = weakref.WeakSet()
        self.is_refitted_by_a_graph = False
        self.may_lag = any(x.is_refitted_by_a_graph for x in children)
        """Whether a child may have moved since this tree was last built. A graph refits only the
        scenes that existed when it was captured, so a later one must catch up at each launch."""
        for child in children:
            child.parents.add(self)

    def build(self, refits: bool) -> None:
        """Submit a build from the arrays as they are now. A refit keeps the tree's topology."""
        device, structure, timeline = self._device, self.structure, self._device.timeline_for(None)
        scratch = View.allocate(device, UINT8, [max(structure.scratch_bytes(refits), 1)], timeline)
        command = partial(structure.build, scratch.address, refits)
        device.tracker.submit(timeline, command, self._inputs, [self.view, scratch])

    def refit_with_parents(self) -> None:
        """Refit a shape's tree, and then that of each scene that holds the shape."""
        self.is_refitted_by_a_graph |= self._device.timeline_for(None).recording is not None
        lagged = {parent: parent.may_lag for parent in self.parents}
        for parent in lagged:
            parent.may_lag = True  # which lasts if Ctrl-C comes between the shape and the scene
        self.build(refits=True)
        for parent, before in lagged.items():
            parent.build(refits=True)
            parent.may_lag = before

    def catch_up(self) -> None:
        """Refit a scene's tree before a launch, if one of its shapes may have moved without it."""
        if self.may_lag:
            self.build(refits=True)
