import pytest

import pumice as pm
from pumice.runtime.drivers.vulkan.adapters import usable
from pumice.runtime.drivers.vulkan.driver import VulkanDriver


@pytest.fixture
def device():
    with pm.device("vulkan") as chosen:
        yield chosen
        chosen.synchronize()


@pytest.fixture
def adapter():
    return usable(0)


@pytest.fixture
def opened():
    """`opened(adapter)` gives a device that is closed after the test."""
    devices = []

    def open_one(adapter):
        devices.append(pm.Device("vulkan:0", VulkanDriver(adapter)))
        return devices[-1]

    yield open_one
    for device in devices:
        device.close()
