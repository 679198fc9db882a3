"""Memory that the runtime keeps for itself until the device closes. It starts as zeros."""

import ctypes
from functools import partial

import numpy as np

from pumice.runtime.memory.resources import Resource, Resources
from pumice.runtime.ordering.timeline import Timeline
from pumice.runtime.ordering.tracker import Tracker


class Scratch:
    """One such allocation. It is cleared on the `side` stream, behind no user's work."""

    def __init__(
        self, tracker: Tracker, resources: Resources, side: Timeline, nbytes: int, on_host: bool
    ) -> None:
        self._tracker, self._side, driver = tracker, side, tracker.driver
        self.address = driver.allocate(nbytes, on_host)
        self._lease = resources.own(Resource(self.address, partial(driver.free, on_host=on_host)))
        self.host_address = driver.host_address(self.address, on_host) or 0
        if on_host or driver.properties.sees_host_memory:  # which spares the CPU a stream's thread
            ctypes.memset(self.host_address, 0, nbytes)
        else:
            self.clear(nbytes)

    def clear(self, nbytes: int, offset: int = 0) -> None:
        command = partial(self._tracker.driver.clear, self.address + offset, nbytes)
        self._tracker.wait({self._side: self._tracker.submit(self._side, command)})

    def read(self, destination: np.ndarray) -> np.ndarray:
        self._tracker.driver.download(destination, self.address)
        return destination
