import dataclasses

import pytest

import pumice as pm
from pumice.jit.launcher import Launcher
from pumice.runtime import tracing
from pumice.runtime.drivers.cpu.driver import CpuDriver


@pytest.fixture
def launches(monkeypatch):
    """A list that gets the name of each kernel that is launched from now on."""
    names, search = [], Launcher._search

    def counted(self, *args):
        tracing.refuse()  # or a replay would pass this by
        search(self, *args)
        names.append(self.kernel.__name__)
        self.forget()  # or the next launch would take a route

    pm.cache.clear()
    monkeypatch.setattr(Launcher, "_search", counted)
    return names


@pytest.fixture
def like_a_gpu():
    """A CPU that is given a GPU's schedules, and is taken to have memory of its own."""
    driver = CpuDriver()
    driver.properties = dataclasses.replace(
        driver.properties, has_lanes=False, sees_host_memory=False
    )
    with pm.Device("cpu", driver) as made:
        yield made
    made.close()
