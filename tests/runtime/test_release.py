"""Nothing is released before the work that uses it is complete, and nothing is kept long after."""

import gc
import threading
import weakref
from dataclasses import replace

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.driver import OutOfMemory


def lost():
    return pm.DeviceError("injected", 999, "injected")


def increment(a):
    a[pm.global_id()] += 1


@pytest.mark.parametrize("make", [pm.empty, pm.pinned])
@pytest.mark.parametrize("closes", [False, True], ids=["dropped", "closed"])
@pytest.mark.needs("independent streams")
def test_memory_outlives_its_work_on_every_stream(fresh, plus, hold, ints, make, closes):
    streams, outs = [fresh.stream(), fresh.stream()], [ints(0), ints(0)]
    source = make(64, pm.int32)
    source[...] = 5
    gates = [hold(stream) for stream in streams]
    before, address = fresh.memory().in_use, source.address
    for out, stream in zip(outs, streams, strict=True):
        plus(out, source, 0, stream)
    source = source.close() or source if closes else None
    assert fresh.memory().in_use == before - 256
    kept = []
    for gate, stream in zip(gates, streams, strict=True):
        kept += [make(64, pm.int32) for _ in range(8)]
        assert address not in [array.address for array in kept]
        gate.open()
        stream.synchronize()
    assert [out.numpy()[0] for out in outs] == [5, 5]
    assert address in [array.address for array in [make(64, pm.int32) for _ in range(8)]]


def test_a_block_is_reused_at_once_on_its_own_stream(fresh, plus, hold, ints):
    own, other, out, zeros = fresh.stream(), fresh.stream(), ints(0), ints(0)
    gate = hold(own)
    with own:
        first = pm.empty(64, pm.int32)
        plus(first, zeros, 1)
        plus(out, first, 0)
        address = first.address
        del first
        second = pm.empty(64, pm.int32)
    assert second.address == address
    plus(second, zeros, 2, other)
    gate.open(after=0.05)
    assert (second.numpy()[0], out.numpy()[0]) == (2, 1)


def test_an_event_releases_only_the_work_before_it(fresh, plus, hold, ints):
    stream, early, late = fresh.stream(), ints(0), ints(0)
    addresses = early.address, late.address
    plus(early, early, 1, stream)
    event = stream.record()
    hold(stream)
    plus(late, late, 1, stream)
    del early, late
    event.synchronize()
    assert fresh.memory().in_use < 1024  # Asking also puts both blocks first in line.
    taken = [array.address for array in [pm.empty(64, pm.int32) for _ in range(8)]]
    assert [address in taken for address in addresses] == [True, False]


def test_a_stream_dropped_in_flight_is_destroyed_after_its_work(fresh, plus, hold, ints, calls):
    destroyed, a = calls("destroy_stream"), ints(0)
    stream = fresh.stream()
    gate = hold(stream)
    plus(a, a, 1, stream)
    stream.close()
    stream.close()
    for use in (stream.record, stream.synchronize, lambda: plus(a, a, 1, stream)):
        with pytest.raises(ValueError, match="closed"):
            use()
    fresh.memory()
    assert not destroyed
    gate.open()
    fresh.synchronize()
    assert len(destroyed) == 1
    assert a.numpy()[0] == 1


def test_use_after_closing_is_refused_before_any_driver_call(fresh, plus, ints, calls):
    a, b = ints(0), ints(0)
    plus(a, b, 1)
    plus(a, b, 1)
    b.close()
    submitted, copies = fresh.tracker.default.submitted, calls("copy")
    with pytest.raises(pm.LaunchError, match="`a` is an array that has been closed"):
        plus(a, b, 1)
    with pytest.raises(ValueError, match="closed"):
        pm.copy(a, b)
    assert (fresh.tracker.default.submitted, copies) == (submitted, [])


def test_equal_binaries_share_a_module_that_outlives_its_last_user(fresh, hold, ints, calls):
    loads, unloads, a, stream = calls("load"), calls("unload"), ints(0), fresh.stream()
    kernels = [pm.kernel(increment), pm.kernel(increment)]
    kernels[0].over(64)(a)
    kernels[1].over(64)(a)
    assert len(loads) == 1
    del kernels[0]
    gc.collect()
    fresh.synchronize()
    gate = hold(stream)
    kernels.pop().over(64, stream=stream)(a)
    gc.collect()
    fresh.memory()
    assert not unloads
    gate.open()
    fresh.synchronize()
    assert len(unloads) == 1
    assert a.numpy()[0] == 3


def test_a_failed_load_keeps_the_log_and_is_not_remembered(fresh, fail, ints):
    kernel, a = pm.kernel(increment), ints(0)
    fail("load", pm.DeviceError("injected", 200, "load", "the driver's log"))
    with pytest.raises(pm.DeviceError) as caught:
        kernel.over(64)(a)
    assert (caught.value.code, caught.value.log) == (200, "the driver's log")
    kernel.over(64)(a)
    assert a.numpy()[0] == 1


@pytest.mark.gpu
def test_code_that_cuda_refuses_comes_back_with_its_log():
    compiled = pm.kernel(increment).compile(pm.ArraySpec(pm.int32))
    text = b".version 8.0\n.target sm_75\n.address_size 64\n.visible .entry k() { bogus; }\n\0"
    with pytest.raises(pm.DeviceError, match="ptxas") as caught:
        pm.device("cuda").load(replace(compiled, binary=text))
    assert (caught.value.operation, caught.value.code) == ("cuModuleLoadDataEx", 218)
    assert "ptxas" in caught.value.log


def test_a_failed_synchronize_releases_nothing(fresh, plus, hold, ints, fail, calls):
    stream, a = fresh.stream(), ints(0, 1000)
    fresh.trim()
    freed, gate = calls("free"), hold(stream)
    plus(a, a, 1, stream)
    del a
    fail("block_on", lost(), times=2)
    for wait in (stream.synchronize, fresh.trim):
        with pytest.raises(pm.DeviceError, match="injected"):
            wait()
    assert not freed
    gate.open()
    fresh.trim()
    assert freed


def test_a_refused_submission_holds_nothing(fresh, ints, fail):
    fresh.trim()
    before, a, b = fresh.memory().reserved, ints(1), ints(2)
    fresh.synchronize()
    fail("copy", lost())
    with pytest.raises(pm.DeviceError, match="injected"):
        pm.copy(a, b)
    assert a.numpy()[0] == 1
    del a, b
    gc.collect()
    fresh.pool.trim(0)  # which does not wait
    fresh.default_stream.synchronize()
    fresh.pool.trim(0)
    assert fresh.memory().reserved == before


def test_out_of_memory_gives_back_the_pool_then_names_the_bytes(fresh, fail, calls):
    kept = pm.full(64, 7, pm.int32)
    pm.zeros(5000, pm.uint8)
    freed = calls("free")
    fail("allocate", OutOfMemory("injected", 2, "allocate"))
    assert pm.zeros(12345, pm.uint8).size == 12345
    assert freed
    fail("allocate", OutOfMemory("injected", 2, "allocate"), times=2)
    with pytest.raises(pm.DeviceError, match="54321 bytes") as caught:
        pm.empty(54321, pm.uint8)
    assert caught.value.code == 2
    assert not pm.zeros(54321, pm.uint8).numpy().any()
    assert kept.numpy()[0] == 7


def test_the_pool_keeps_only_so_much(fresh):
    object.__setattr__(fresh.driver.properties, "idle_bytes", 1 << 20)
    for n in range(1, 40):
        pm.empty(n << 16, pm.uint8)
    use = fresh.memory()
    assert (use.in_use, use.peak) == (0, 39 << 16)
    assert use.reserved <= 1 << 20


def test_closing_a_device_waits_then_releases_newest_first(fresh, plus, hold, ints):
    order, driver, seen = [], fresh.driver, pm.zeros(64, pm.int32, mapped=True)
    free = driver.free

    def failing_once(address, on_host):
        order.append(address)
        free(address, on_host)
        if address == arrays[1].address:
            raise lost()

    driver.free = failing_once
    arrays, stream, view = [ints(1, n) for n in (1000, 2000, 3000)], fresh.stream(), seen.numpy()
    hold(stream).open(after=0.05)
    plus(seen, arrays[0], 1, stream)
    with pytest.raises(pm.DeviceError, match="injected"):
        fresh.close()
    assert view[0] == 2
    addresses = [array.address for array in arrays]
    assert [x for x in order if x in addresses] == addresses[::-1]
    fresh.close()
    assert fresh.memory().in_use == 0
    assert "closed" in repr(arrays[0])
    for use in (arrays[0].numpy, stream.record, fresh.stream, lambda: plus(seen, arrays[0], 1)):
        with pytest.raises(pm.PumiceError, match="closed"):
            use()


def test_a_closed_device_can_be_opened_again():
    kernel, old = pm.kernel(increment), pm.device("cpu")
    launch = kernel.over(4, device="cpu")
    launch(pm.zeros(4, device=old))
    old.close()
    launch(a := pm.zeros(4, device="cpu"))
    assert a.device is not old
    assert a.numpy()[0] == 1


def test_a_finaliser_may_run_on_any_thread_with_the_lock_held(fresh, ints):
    things = [ints(0), pm.pinned(4), fresh.stream(), fresh.default_stream.record()]
    things.append(
        pm.from_dlpack(owner := np.zeros(4), device=fresh if fresh.name == "cpu" else None)
    )
    owner, before = weakref.ref(owner), fresh.memory().in_use
    with fresh.tracker.lock:
        thread = threading.Thread(target=things.clear)
        thread.start()
        thread.join(10)
        assert not thread.is_alive()
    assert fresh.memory().in_use == before - 256 - 32
    assert owner() is None
