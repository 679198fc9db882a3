"""What waits for what. A gate holds one stream, so a missing wait or a needless one shows."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.cpu.driver import CpuDriver
from pumice.runtime.ordering import history


def test_a_launch_returns_before_its_work_is_done(fresh, plus, hold, ints):
    stream, a = fresh.stream(), ints(1)
    gate = hold(stream)
    plus(a, a, 1, stream)
    event = stream.record()
    stream.flush()
    assert not event.done()
    gate.open()
    event.synchronize()
    assert event.done()
    assert (a.numpy() == 2).all()


@pytest.mark.parametrize("hazard", ["read after write", "write after read", "write after write"])
@pytest.mark.parametrize("first_is_default", [False, True])
def test_a_conflicting_use_waits_on_the_device(fresh, plus, hold, ints, hazard, first_is_default):
    first, second = fresh.default_stream if first_is_default else fresh.stream(), fresh.stream()
    x, y, z = ints(1), ints(10), ints(100)
    gate = hold(first)
    plus(*((y, x) if hazard == "write after read" else (x, y)), 1, first)
    plus(*((z, x) if hazard == "read after write" else (x, z)), 1, second)
    event = second.record()
    time.sleep(0.05)
    assert not event.done()
    gate.open()
    expected = {
        "read after write": [11, 10, 12],
        "write after read": [101, 2, 100],
        "write after write": [101, 10, 100],
    }
    assert [array.numpy()[-1] for array in (x, y, z)] == expected[hazard]


@pytest.mark.needs("independent streams")
def test_disjoint_ranges_and_shared_reads_overlap(fresh, plus, hold, ints):
    first, second, whole, shared = fresh.stream(), fresh.stream(), ints(0, 128), ints(5)
    fresh.synchronize()
    hold(first)
    plus(whole[:64], shared, 1, first)
    plus(whole[64:], shared, 2, second)
    second.synchronize()
    assert (whole[64:].numpy() == 7).all()


def test_one_shared_element_is_a_conflict(fresh, plus, hold, ints):
    first, second, whole, out = fresh.stream(), fresh.stream(), ints(0, 128), ints(0)
    plus(whole[1:65], out, 0)
    gate = hold(first)
    plus(whole[1:65], out, 9, first)
    last = ints(0)
    plus(last, whole[64:], 0, second)
    gate.open(after=0.05)
    assert last.numpy()[:2].tolist() == [9, 0]


def test_a_reused_launcher_notices_another_stream_s_use(fresh, plus, hold, ints):
    first, second, x, y = fresh.stream(), fresh.stream(), ints(0), ints(0)
    for _ in range(3):
        plus(y, x, 0, second)
    gate = hold(first)
    plus(x, x, 4, first)
    plus(y, x, 0, second)
    gate.open(after=0.05)
    assert (y.numpy() == 4).all()


def test_more_ranges_than_are_remembered_stay_ordered(fresh, plus, hold, ints, monkeypatch):
    monkeypatch.setattr(history, "MAX_RANGES", 8)
    first, second, whole, out = fresh.stream(), fresh.stream(), ints(0, 64 * 30), ints(0)
    gate = hold(first)
    for start in range(0, whole.size, 64):
        plus(part := whole[start : start + 64], part, start, first)
    plus(out, whole[64:128], 0, second)
    gate.open(after=0.05)
    assert (out.numpy() == 64).all()


@pytest.mark.parametrize("key", [np.s_[:], np.s_[::2]], ids=["dense", "strided"])
@pytest.mark.needs("independent streams")
def test_a_host_read_waits_for_its_writer_and_no_other_stream(fresh, plus, hold, ints, key):
    writer, reader, a, b = fresh.stream(), fresh.stream(), ints(1), ints(0)
    fresh.synchronize()
    hold(fresh.default_stream)
    gate = hold(writer)
    plus(a, a, 1, writer)
    hold(reader)
    plus(b, a, 0, reader)
    gate.open(after=0.05)
    assert (a[key].numpy() == 2).all()


def test_an_event_orders_work_that_shares_no_memory(fresh, hold):
    first, second = fresh.stream(), fresh.stream()
    gate = hold(first)
    second.wait(first.record())
    after = second.record()
    time.sleep(0.05)
    assert not after.done()
    gate.open()
    second.synchronize()
    assert after.done()


def test_events_time_the_work_between_them(fresh, hold):
    stream = fresh.stream()
    start = stream.record()
    start.synchronize()
    began, gate = time.perf_counter(), hold(stream)
    end = stream.record()
    gate.open(after=0.05)
    assert 0.04 < start.elapsed(end) < time.perf_counter() - began + 1


@pytest.mark.needs("independent streams")
def test_with_chooses_the_stream_and_its_device_for_this_thread_only(fresh, plus, hold, ints):
    stream, a, b = fresh.stream(), ints(0), ints(0)
    fresh.synchronize()
    gate = hold(stream)
    with pm.device("debug"), stream, ThreadPoolExecutor(1) as pool:
        assert pm.device() is fresh
        plus(a, a, 1)
        pool.submit(plus, b, b, 1).result()
    fresh.default_stream.synchronize()
    assert (b.numpy() == 1).all()
    event = stream.record()
    assert not event.done()
    gate.open()
    assert (a.numpy() == 1).all()


@pytest.mark.needs("independent streams")
def test_one_thread_s_synchronize_does_not_stall_another_s_launch(fresh, plus, hold, ints):
    held, free, a = fresh.stream(), fresh.stream(), ints(0)
    gate = hold(held)
    with ThreadPoolExecutor(2) as pool:
        waits = [pool.submit(held.synchronize), pool.submit(fresh.synchronize)]
        time.sleep(0.05)
        plus(a, a, 3, free)
        assert (a.numpy() == 3).all()
        assert not any(wait.done() for wait in waits)
        gate.open()


def test_a_pageable_upload_is_whole_before_another_stream_reads_it(fresh, plus, hold, ints, rng):
    host = rng.integers(0, 99, 3 << 20, np.int32)
    a, out, stream, expected = ints(0, host.size), ints(0, host.size), fresh.stream(), host + 1
    gate = hold(fresh.default_stream)
    plus(a, a, 7)
    gate.open(after=0.1)
    pm.copy(a, host)
    host[:] = -1
    plus(out, a, 1, stream)
    np.testing.assert_array_equal(out.numpy(), expected)


def test_a_fault_on_any_stream_is_raised_once(fresh, ints):
    @pm.kernel
    def poke(a, i):
        a[i] = 1

    stream = fresh.stream()
    poke.over(1, stream=stream)(ints(0), 64)
    with pytest.raises(pm.KernelError, match="index 64"):
        stream.synchronize()
    fresh.synchronize()


def test_what_kernels_print_on_any_stream_comes_out(fresh, capsys):
    @pm.kernel
    def say(n):
        print("stream", n)

    streams = [fresh.stream() for _ in range(3)]
    for n, stream in enumerate(streams):
        say.over(1, stream=stream)(n)
    fresh.synchronize()
    assert sorted(capsys.readouterr().out.splitlines()) == ["stream 0", "stream 1", "stream 2"]


def test_a_stream_or_event_of_another_device_is_refused(fresh, plus, ints):
    stranger, a = pm.Device("other", CpuDriver()).stream(), ints(0)
    plus(a, a, 1)
    for refused in (
        lambda: plus(a, a, 1, stranger),
        lambda: pm.copy(a, ints(1), stream=stranger),
        lambda: pm.copy(np.zeros(64, np.int32), a, stream=stranger),
        lambda: fresh.stream().wait(stranger.record()),
    ):
        with pytest.raises(ValueError, match="other"):
            refused()
    with pytest.raises(TypeError, match=r"pm\.Stream"):
        plus(a, a, 1, 0)
    assert (a.numpy() == 1).all()


def test_a_long_run_of_temporaries_retires_by_itself(fresh, plus, ints):
    a, other = ints(0), fresh.stream()
    for n in range(3 * fresh.driver.properties.queue_depth // 2):
        made = pm.empty(64, pm.int32)
        plus(made, a, 1)
        a = made
        if n % 100 == 0:
            plus(pm.empty(64, pm.int32), a, 0, other)
    default = fresh.tracker.default
    assert default.submitted - default.completed <= fresh.driver.properties.queue_depth + 256
    assert len(default.marks) <= 100
    assert fresh.memory().reserved < 1 << 20
    assert a.numpy()[0] == n + 1
