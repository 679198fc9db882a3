"""Keeps a stream's later work from starting, until the host says so."""

from ctypes import CFUNCTYPE, POINTER, c_int32, c_uint64, c_void_p
from functools import cache, partial

import pumice as pm
from pumice.runtime.drivers.vulkan.structure import Structure


@pm.kernel
def spin(flag):
    while pm.atomic.load(flag, 0, scope="system") == 0:
        pass


class VkSemaphoreSignalInfo(Structure):
    """Pumice never signals from the host, so its binding lacks this."""

    TYPE = 1000207005
    _fields_ = (
        ("sType", c_int32),
        ("pNext", c_void_p),
        ("semaphore", c_uint64),
        ("value", c_uint64),
    )


def _signal(context, semaphore, value):
    prototype = CFUNCTYPE(c_int32, c_uint64, POINTER(VkSemaphoreSignalInfo))
    command = prototype(context.api._address("vkSignalSemaphore"))
    assert command(context.device, VkSemaphoreSignalInfo(semaphore=semaphore, value=value)) == 0


def held(stream):
    """Give a function that lets the stream go on. Any thread may call it, and more than once.

    No kernel may spin on Vulkan: if another process wants the GPU, NVIDIA's driver may reset it.
    """
    device = stream.device
    if not device.name.startswith("vulkan"):
        flag = pm.zeros(1, pm.int32, device=device, mapped=True)
        release = partial(flag.numpy().fill, 1)
        spin.over(1, stream=stream)(flag)
        return release
    counter = device.driver.create_stream().counter  # which goes with the device
    value = counter.reached + 1
    device.tracker.submit(stream.timeline, lambda handle: handle.follow(counter, value))
    stream.flush()
    return cache(partial(_signal, device.driver.context, counter.handle, value))
