"""Chunks, the places where arrays go, and transfers to a device whose memory is its own."""

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.drivers.vulkan import driver as drivers
from pumice.runtime.drivers.vulkan import heap, loader
from pumice.runtime.drivers.vulkan.heap import Place
from pumice.runtime.views import transfers
from tests.runtime.vulkan.pretence import discrete, saying

pytestmark = pytest.mark.vulkan

LARGE = drivers.SMALL_BYTES + 1


@pytest.fixture
def apart(fresh):
    """A device with memory that the host cannot see, and some that it can."""
    if pm.empty(LARGE, pm.uint8).owner.memory.to_host is not None:
        pytest.skip("this Vulkan device lacks a capability: memory of its own")
    return fresh


def test_allocations_share_chunks_never_overlap_and_all_come_back(fresh, rng):
    memory, live = fresh.driver.heap, {}
    before = list(memory.chunks)
    for _ in range(2000):
        if len(live) > 40 * rng.random():
            memory.free(address := list(live)[rng.integers(len(live))])
            del live[address]
            continue
        nbytes = int(2 ** rng.uniform(0, 21))
        address = memory.allocate(nbytes, Place.DEVICE)
        assert not address % 64
        assert all(x + n <= address or address + nbytes <= x for x, n in live.items())
        chunk, live[address] = memory.chunk_at(address), nbytes
        assert address + nbytes <= chunk.start + chunk.nbytes + heap.ALIGNMENT
        assert len(memory.chunks) <= len(before) + 2
    for address in live:
        memory.free(address)
    assert memory.chunks == before


def test_freed_neighbours_join(fresh):
    memory, quarter = fresh.driver.heap, heap.CHUNK_BYTES // 4
    kept, *parts = (memory.allocate(quarter // 4, Place.DEVICE) for _ in range(5))
    after = memory.allocate(1, Place.DEVICE)
    for n in (0, 3, 2, 1):
        memory.free(parts[n])
    assert memory.allocate(quarter, Place.DEVICE) == parts[0]
    for address in (kept, parts[0], after):
        memory.free(address)


def test_a_small_array_is_written_and_read_with_no_submission(apart, calls):
    copies, a = calls("copy"), pm.asarray(np.arange(8))
    batches = apart.driver._own.submitted
    assert a.tolist() == list(range(8))
    assert (copies, apart.driver._own.submitted) == ([], batches)


def test_a_direct_write_follows_the_work_before_it(apart, plus, hold, ints):
    a, out = ints(1), ints(0)
    gate = hold(apart.default_stream)
    plus(out, a, 0)
    pm.copy(a, np.full(64, 2, np.int32))
    gate.open()
    assert (out.numpy()[0], a.numpy()[0]) == (1, 2)


def test_a_direct_write_ends_the_use_of_a_result_s_mirror(apart, ints):
    total = ints(1).sum()
    assert total.item() == 64
    pm.copy(total, np.array(7, total.dtype))
    assert total.item() == 7


@pytest.mark.parametrize(
    "nbytes", [257, LARGE, 2 * drivers.STAGED_BYTES, 3 * drivers.STAGED_BYTES + 5]
)
def test_larger_arrays_are_staged_both_ways(apart, rng, nbytes):
    values, batches = rng.integers(0, 256, nbytes + 3, np.uint8), apart.driver._own.submitted
    np.testing.assert_array_equal(pm.asarray(values)[3:].numpy(), values[3:])
    assert apart.driver._own.submitted == batches + -(-nbytes // drivers.STAGED_BYTES)


def test_clearing_spares_the_bytes_on_either_side(fresh):
    for start in range(5):
        for end in range(start, 14):
            a, expected = pm.asarray(np.full(16, 9, np.uint8)), np.full(16, 9)
            transfers.clear(a[start:end], fresh.tracker.default)
            expected[start:end] = 0
            assert a.tolist() == expected.tolist()


def test_it_works_with_no_room_where_the_host_sees_the_device_s_memory(adapter, opened):
    a = pm.asarray(np.arange(8), device=opened(discrete(adapter, window_bytes=0)))
    assert (a + 1).tolist() == list(range(1, 9))


def test_the_host_never_uses_the_device_s_address(adapter, opened, monkeypatch):
    """On lavapipe the two are one. Here they differ, so no kernel can run."""
    made = heap.Chunk.__init__

    def elsewhere(chunk, context, *args):
        if "moved" not in vars(context):
            context.moved = find = context.api.vkGetBufferDeviceAddress
            context.api.vkGetBufferDeviceAddress = lambda *args: find(*args) + (1 << 62)
        made(chunk, context, *args)

    monkeypatch.setattr(heap.Chunk, "__init__", elsewhere)
    gpu = saying(discrete(adapter), deviceType=vk.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU)
    with opened(gpu) as device:
        for values in (np.arange(4), np.arange(LARGE)):
            pinned, mapped = pm.pinned(values.shape, values.dtype), pm.asarray(values, mapped=True)
            pm.copy(pinned, pm.asarray(values))
            for seen in (pinned.numpy(), np.from_dlpack(mapped), np.array(mapped), mapped.tolist()):
                np.testing.assert_array_equal(seen, values)
        device.synchronize()


def test_exhausted_memory_is_named_and_leaves_nothing_behind(fresh, monkeypatch):
    def refuse(*_):
        raise loader.failure("vkAllocateMemory", vk.VK_ERROR_OUT_OF_DEVICE_MEMORY)

    with monkeypatch.context() as patch:
        patch.setattr(fresh.driver.context.api, "vkAllocateMemory", refuse)
        with pytest.raises(pm.DeviceError, match=r"9000000 bytes.*memory is exhausted"):
            pm.empty(9_000_000, pm.uint8)
    assert not pm.zeros(9_000_000, pm.uint8).numpy().any()


def test_so_is_memory_that_the_driver_failed_to_map_and_did_not_say(fresh, monkeypatch):
    monkeypatch.setattr(fresh.driver.context.api, "vkGetBufferDeviceAddress", lambda *_: 2**64 - 1)
    with pytest.raises(pm.DeviceError, match=r"9000000 bytes.*memory is exhausted"):
        pm.empty(9_000_000, pm.uint8)


def test_more_than_the_device_allocates_at_once_is_refused(fresh):
    with pytest.raises(pm.DeviceError, match=f"{1 << 50} bytes"):
        pm.empty(1 << 50, pm.uint8)


def test_a_numpy_view_outlives_its_device_which_ends_after_it(fresh, adapter, opened, monkeypatch):
    context, ended = fresh.driver.context, []
    monkeypatch.setattr(context, "close", lambda close=context.close: ended.append(close()))
    seen = pm.full(4, 3, pm.int32, mapped=True).numpy()
    fresh.close()
    opened(adapter)
    assert (seen.tolist(), ended) == ([3] * 4, [])
    del seen
    opened(adapter)
    assert len(ended) == 1


def test_other_libraries_are_offered_only_what_the_host_sees(device):
    a = pm.asarray(np.arange(4))
    with pytest.raises(BufferError, match="mapped=True"):
        np.from_dlpack(a)
    assert not hasattr(a, "__cuda_array_interface__")
    assert np.asarray(a).tolist() == np.from_dlpack(a, device="cpu").tolist() == [0, 1, 2, 3]
    assert pm.from_dlpack(a).address == a.address
