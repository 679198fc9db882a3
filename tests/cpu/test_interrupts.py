"""An exception from a signal handler may land anywhere in the driver, and harms no launch."""

import ctypes
import sys
import threading
from inspect import CO_GENERATOR
from itertools import count

import numpy as np
import pytest

import pumice as pm
from pumice.language.python.locks import Lock
from pumice.runtime.drivers.cpu import workers
from pumice.runtime.drivers.cpu.driver import CpuDriver


def is_interrupted(action, at):
    """Raise in `action` at one of the places where a handler can: after a call, or on entry."""
    places = count()

    def hook(frame, event, argument):
        # No handler runs as Python code returns or yields, and `with` blocks count on that.
        is_entry = frame.f_code is Lock.__enter__.__code__ or frame.f_code.co_flags & CO_GENERATOR
        if event == "return" and is_entry:
            return
        if event in ("call", "return", "c_return") and next(places) == at:
            raise KeyboardInterrupt

    try:
        sys.setprofile(hook)
        action()
        sys.setprofile(None)
    except KeyboardInterrupt:
        return True
    return False


def finish(driver, stream):
    driver.record(event := driver.create_event(False), stream)
    driver.block_on(event)
    assert driver.is_done(event)


@pm.kernel
def increment(x):
    x[pm.global_id()] += 1


@pytest.fixture
def prepare(monkeypatch):
    """Gives a function that makes a launch of `increment`, with the driver alone."""
    launches, original = [], CpuDriver.prepare
    monkeypatch.setattr(CpuDriver, "prepare", lambda *x: launches.append(x) or original(*x))

    def make(x):
        pm.kernel(increment.__wrapped__).over(x.size)(x)
        return original(*launches.pop())

    return make


@pytest.mark.parametrize("is_started", [False, True])
def test_a_stream_keeps_its_order_wherever_it_is_interrupted(cpu, is_started):
    driver = cpu.driver

    def work():
        for number in range(3):
            stream.put(lambda number=number: ran.append(number))
            queued.append(number)
        driver.record(event, stream)
        driver.wait(event, other)
        finish(driver, other)

    for at in count():
        stream, other, ran, queued = driver.create_stream(), driver.create_stream(), [], []
        event = driver.create_event(False)
        if is_started:
            stream.put(lambda: threading.Event().wait(0.002))
        was_interrupted = is_interrupted(work, at)
        stream.put(lambda ran=ran: ran.append("last"))
        driver.block_on(event)
        for each in stream, other:
            finish(driver, each)
            driver.destroy_stream(each)
        assert ran in ([*queued, "last"], [*queued, len(queued), "last"])
        if not was_interrupted:
            break
    assert at > 20


def test_a_launch_is_whole_wherever_its_scratch_or_its_workers_are_interrupted(
    open_cpu, prepare, monkeypatch
):
    with open_cpu(PUMICE_NUM_THREADS="2") as device:
        driver, launch = device.driver, prepare(x := np.zeros(1 << 18, np.int32))

    def work():
        launch.here(bytes(launch.arguments))
        launch.on(stream)()

    for at in count():
        monkeypatch.setattr(workers, "_running", [])
        stream, x[:] = driver.create_stream(), 0
        was_interrupted = is_interrupted(work, at)
        finish(driver, stream)
        before = int(x[0])
        work()
        finish(driver, stream)
        driver.destroy_stream(stream)
        assert before <= 2 and (x == before + 2).all() and workers.workers(2).count == 2
        if not was_interrupted:
            break
    assert before == 2


def test_an_interrupted_load_leaves_llvm_to_other_threads(cpu):
    from llvmlite.binding import ffi

    def hook(frame, event, argument):
        if event == "c_return" and getattr(argument, "__self__", None) is ffi.lib._lock._lock:
            raise KeyboardInterrupt

    artifact = increment.compile(np.zeros(8), target="cpu")
    cpu.driver.load(artifact)
    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(hook)
        cpu.driver.load(artifact)
    (thread := threading.Thread(target=cpu.driver.load, args=[artifact], daemon=True)).start()
    thread.join(60)
    assert not thread.is_alive()


def test_a_stream_that_is_closed_before_an_interrupted_start_keeps_no_thread(cpu):
    stream, before = cpu.driver.create_stream(), set(threading.enumerate())
    cpu.driver.destroy_stream(stream)
    stream._start()  # as `shielded` goes on to do after Ctrl-C
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
        assert not thread.is_alive()


def test_a_task_that_fails_is_reported_and_its_stream_goes_on(open_cpu):
    device = open_cpu()
    device.tracker.submit(
        device.default_stream.timeline, lambda stream: stream.put(lambda: ctypes.memset("no"))
    )
    with pytest.raises(pm.DeviceError, match="TypeError"):
        device.synchronize()
    increment.over(1 << 18)(x := pm.zeros(1 << 18, device=device))
    assert (x.numpy() == 1).all()
