import copy
import gc
import sys
import threading
import traceback

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.devices import driver_for
from pumice.runtime.drivers.vulkan.adapters import usable
from pumice.runtime.drivers.vulkan.driver import VulkanDriver
from tests.runtime.holding import held
from tests.runtime.vulkan.pretence import discrete

PATIENCE = 10


@pm.kernel
def add(out, a, k):
    i = pm.global_id()
    out[i] = a[i] + k


class Gate:
    """Holds a stream until it is opened. If something waits for it first, the test fails."""

    def __init__(self, stream):
        self._release, self.waiter = held(stream), None
        self._timer = threading.Timer(PATIENCE, self._give_up)
        self._timer.start()

    def _give_up(self):
        frame = sys._current_frames()[threading.main_thread().ident]
        self.waiter = "".join(traceback.format_stack(frame, 12))
        self._release()

    def open(self, after=0):
        self._timer.cancel()
        if self._timer.is_alive():
            self._timer.join()  # Its thread holds the flag, which must not go at just any time.
        self._timer = threading.Timer(after, self._release)
        self._timer.start() if after else self._release()


@pytest.fixture
def fresh(device):
    """A device of the same kind with nothing on it, whose driver a test may tamper with."""
    is_vulkan = device.name.startswith("vulkan")
    driver = VulkanDriver(discrete(usable(0))) if is_vulkan else driver_for(device.name)
    with pm.Device(device.name, driver) as made:
        yield made
    made.close()


@pytest.fixture
def plus(fresh):
    """`plus(out, a, k, stream=None)` on int32, already loaded, since CUDA may wait to load."""

    def launch(out, a, k, stream=None):
        add.over(out.size, stream=stream)(out, a, k)

    a, b = pm.zeros(64, pm.int32), pm.zeros(64, pm.int32)
    for out, source in ((a, b), (a, a)):
        launch(out, source, 0)
    a[::2] = 1
    a[::2].numpy()
    pm.zeros(1, pm.int32, mapped=True)
    fresh.synchronize()
    return launch


@pytest.fixture
def hold(fresh):
    """`hold(stream)` gives a closed gate. The pool is filled now: CUDA may wait to allocate."""
    gates = []
    Gate(fresh.default_stream).open()
    spare = [make(64, pm.int32) for make in (pm.empty, pm.pinned) for _ in range(32)]
    spare.clear()
    fresh.synchronize()
    yield lambda stream: gates.append(Gate(stream)) or gates[-1]
    for gate in gates:
        gate.open()
    for gate in gates:
        assert not gate.waiter, f"a closed gate was waited for at\n{gate.waiter}"


@pytest.fixture
def ints():
    return lambda value, n=64: pm.asarray(np.full(n, value, np.int32))


@pytest.fixture
def calls(fresh):
    """`calls(name)` gives a list that gets the arguments of each later call of the driver's."""

    def watch(name):
        seen, original = [], getattr(fresh.driver, name)

        def recorded(*args, **keywords):
            seen.append(args)
            return original(*args, **keywords)

        setattr(fresh.driver, name, recorded)
        return seen

    return watch


@pytest.fixture
def fail(fresh):
    """`fail(name, error, times=1)` makes the next calls of the driver's raise."""

    def inject(name, error, times=1):
        left, original = [times], getattr(fresh.driver, name)

        def failing(*args, **keywords):
            if left[0]:
                left[0] -= 1
                raise copy.copy(error)  # whose traceback then holds nothing for long
            return original(*args, **keywords)

        setattr(fresh.driver, name, failing)

    return inject


@pytest.fixture
def settle(fresh):
    def wait():
        gc.collect()
        fresh.synchronize()

    return wait
