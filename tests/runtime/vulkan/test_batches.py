"""Barriers, submissions, and the blocks of arguments."""

import linecache
import os
import subprocess
import sys

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.vulkan import batches, kernels, loader, recorder
from pumice.runtime.drivers.vulkan import binding as vk
from pumice.runtime.ordering.hazards import Hazards
from pumice.runtime.ordering.timeline import CHECKPOINT_INTERVAL
from tests import lavapipe
from tests.runtime.holding import held

pytestmark = pytest.mark.vulkan


@pytest.fixture
def barriers(fresh, monkeypatch):
    """A list that grows with each barrier of the default stream's."""
    stream, seen = fresh.driver.default_stream, []
    barrier = stream.barrier
    monkeypatch.setattr(stream, "barrier", lambda: seen.append(barrier()))
    return seen


# What the first and the second launch write and read, and whether that is a conflict.
PAIRS = {
    "read after write": ("x", "y", "z", "x", True),
    "write after read": ("x", "y", "y", "z", True),
    "write after write": ("x", "y", "x", "z", True),
    "two reads": ("x", "y", "z", "y", False),
    "two halves": ("low", "x", "high", "x", False),
    "one shared element": ("low", "x", "y", "from the last of low", True),
}


@pytest.mark.parametrize("pair", PAIRS.values(), ids=PAIRS)
@pytest.mark.parametrize("is_fast", [False, True], ids=["long way", "fast"])
def test_a_barrier_comes_only_between_launches_that_conflict(fresh, ints, barriers, pair, is_fast):
    @pm.kernel
    def move(out, a):
        out[pm.global_id()] = a[pm.global_id()]

    whole, (*names, conflicts) = pm.empty(128, pm.int32), pair
    arrays = {name: pm.empty(64, pm.int32) for name in "xyz"}
    arrays |= {"low": whole[:64], "high": whole[64:], "from the last of low": whole[63:127]}
    first, second = [arrays[x] for x in names[:2]], [arrays[x] for x in names[2:]]
    launch, other = move.over(64), ints(0)
    for arguments in (first, second, (other, other), (other, other)):
        launch(*arguments)
    barriers.clear()
    for arguments in (first, second):
        is_fast or launch.__self__.forget()
        launch(*arguments)
    assert len(barriers) == conflicts


def test_a_conflict_is_seen_past_launches_that_have_none(fresh, plus, ints, barriers):
    whole, a, out = ints(0, 64 * 3), ints(1), ints(0)
    plus(a, a, 0)
    plus(a, out, 0)
    barriers.clear()
    for start in (0, 64, 128):
        plus(whole[start : start + 64], out, 1)
    assert not barriers
    plus(ints(0), whole[:64], 0)
    assert len(barriers) == 1


def test_a_block_s_next_array_waits_for_the_work_on_its_last(fresh, plus, ints, barriers):
    out, source, first = ints(0), ints(0), pm.empty(64, pm.int32)
    plus(out, first, 0)
    address = first.address
    del first
    barriers.clear()
    plus(second := pm.empty(64, pm.int32), source, 0)
    assert (second.address, len(barriers)) == (address, 1)


def test_launches_that_print_keep_their_order(fresh, barriers, capsys):
    @pm.kernel
    def say(n):
        print(n)

    for n in range(3):
        say.over(1)(n)
    fresh.synchronize()
    assert (len(barriers), capsys.readouterr().out) == (3, "0\n1\n2\n")


@pytest.fixture
def layer(validation):
    if not validation.is_installed and os.environ.get("CI") != "true":
        pytest.skip(f"the validation layer is not installed. {lavapipe.REMEDY}")
    return validation


def relay(fresh, in_a_graph):
    """The layer cannot see what a kernel does through an address, but it sees fills and copies."""
    a, b, c = (pm.empty(64, pm.int32) for _ in range(3))

    def work():
        pm.copy(b, pm.zeros(64, pm.int32))
        pm.copy(c, b)
        pm.copy(b, a)

    if in_a_graph:
        with fresh.default_stream.capture() as graph:
            work()
        graph.replay()
        graph.replay()
    else:
        work()
    fresh.synchronize()


@pytest.mark.parametrize("in_a_graph", [False, True])
def test_the_layer_finds_hazards_only_without_the_barriers(fresh, layer, monkeypatch, in_a_graph):
    relay(fresh, in_a_graph)
    assert not layer.take()
    monkeypatch.setattr(Hazards, "admit", lambda *_: None)
    relay(fresh, in_a_graph)
    messages = layer.take()
    assert "SYNC-HAZARD-READ-AFTER-WRITE" in messages


def test_the_layer_finds_a_planted_misuse(fresh, layer):
    driver, a = fresh.driver, pm.empty(64, pm.int32)
    buffer, offset = driver.heap.locate(a.address)
    driver.context.api.vkCmdFillBuffer(driver.default_stream.buffer, buffer, offset, 6, 0)
    assert "VUID-vkCmdFillBuffer-size-00028" in layer.take()


def test_a_message_of_the_layer_s_ends_a_test_s_child_process(layer):
    script = """if True:
        import pumice as pm
        driver = pm.device("vulkan").driver
        buffer, offset = driver.heap.locate(pm.empty(64).address)
        driver.context.api.vkCmdFillBuffer(driver.default_stream.buffer, buffer, offset, 6, 0)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=60)
    assert done.returncode
    assert b"VUID-vkCmdFillBuffer-size-00028" in done.stdout


@pytest.mark.parametrize(
    "ask",
    [
        lambda stream, a: stream.flush(),
        lambda stream, a: stream.record(),
        lambda stream, a: a.numpy(),
        lambda stream, a: pm.copy(pm.empty(64, pm.int32), a, stream=a.device.stream()),
    ],
    ids=["flush", "event", "host read", "another stream's read"],
)
def test_launches_share_a_batch_until_something_asks_for_them(fresh, plus, ints, ask):
    stream, a = fresh.stream(), ints(0)
    batches = stream.timeline.handle
    before = batches.submitted
    for _ in range(20):
        plus(a, a, 1, stream)
    assert batches.submitted == before
    ask(stream, a)
    assert batches.submitted == before + 1
    assert a.numpy()[0] == 20


def test_a_batch_that_has_grown_is_submitted(fresh, plus, ints):
    stream, a = fresh.stream(), ints(0)
    for _ in range(CHECKPOINT_INTERVAL):
        plus(a, a, 1, stream)
    assert stream.timeline.handle.submitted == 1


def test_long_work_starts_at_once_only_on_an_idle_stream(fresh, plus, hold, ints, monkeypatch):
    monkeypatch.setattr(kernels, "_WORTH_A_SUBMISSION", 1)
    stream, a = fresh.stream(), ints(0, 640)
    batches = stream.timeline.handle
    plus(a, a, 1, stream)
    assert (batches.submitted, batches.has_work) == (1, False)
    hold(stream)
    plus(a, a, 1, stream)
    assert (batches.submitted, batches.has_work) == (2, True)


def test_a_batch_waits_for_the_semaphore_of_another_stream(fresh, plus, hold, ints, monkeypatch):
    """With one queue, the results would be right without it."""
    first, second, x, y = fresh.stream(), fresh.stream(), ints(0), ints(0)
    writer, reader, waits = first.timeline.handle, second.timeline.handle, []
    submit = reader._queue_submit

    def watched(queue, count, submission, fence):
        values = vk.VkTimelineSemaphoreSubmitInfo.from_address(submission.pNext)
        for n in range(submission.waitSemaphoreCount):
            addresses = submission.pWaitSemaphores, values.pWaitSemaphoreValues
            waits.append([vk.Handle.from_address(x + 8 * n).value for x in addresses])
        return submit(queue, count, submission, fence)

    monkeypatch.setattr(reader, "_queue_submit", watched)
    gate = hold(first)
    plus(x, x, 1, first)
    plus(y, x, 1, second)
    second.flush()
    gate.open()
    assert waits == [[writer.counter.handle, writer.submitted]]
    assert y.numpy()[0] == 2


def test_arguments_last_until_their_launch_and_slabs_are_then_reused(
    fresh, plus, hold, ints, monkeypatch
):
    monkeypatch.setattr(recorder, "SLAB_BYTES", 256)
    stream, a, taken = fresh.stream(), ints(0), []
    for _ in range(4):
        gate = hold(stream)
        for k in range(100):
            plus(a, a, k, stream)
            k % 7 or stream.flush()
        gate.open()
        stream.synchronize()
        taken.append(len(stream.timeline.handle._slabs))
    assert a.numpy()[0] == 4 * sum(range(100))
    assert 4 < taken[0] <= taken[-1] <= taken[0] + 2


def test_a_kernel_takes_200_arguments_in_a_block_larger_than_a_slab(fresh, monkeypatch):
    monkeypatch.setattr(recorder, "SLAB_BYTES", 256)
    names = [f"a{n}" for n in range(200)]
    lines = [f"def total(out, {', '.join(names)}):\n"]
    lines += [f"    out[{n}] = {name}{'[0]' * (n % 2)}\n" for n, name in enumerate(names)]
    monkeypatch.setitem(linecache.cache, "<total>", (0, None, lines, "<total>"))
    exec(compile("".join(lines), "<total>", "exec"), scope := {})
    launch, values, out = (
        pm.kernel(scope["total"]).over(1),
        pm.asarray(np.arange(300)),
        pm.zeros(200, pm.int64),
    )
    for first in (0, 100):
        launch(out, *(values[n : n + 1] if n % 2 else n for n in range(first, first + 200)))
        assert out.tolist() == list(range(first, first + 200))


def test_each_size_of_dynamic_shared_memory_has_its_own_pipeline(fresh):
    @pm.kernel
    def reverse(out):
        shared = pm.dynamic_shared(pm.int32)
        for i in range(pm.thread_idx.x, len(out), pm.block_dim.x):
            shared[i] = i
        pm.barrier()
        for i in range(pm.thread_idx.x, len(out), pm.block_dim.x):
            out[i] = shared[len(out) - 1 - i]

    for n in (1, fresh.max_shared_bytes // 4, 33):
        reverse.configure(1, 32, shared_bytes=4 * n)(out := pm.zeros(n, pm.int32))
        assert out.tolist() == list(range(n))[::-1]


def test_a_grid_past_the_limit_is_refused(fresh):
    limit = fresh.driver.context.adapter.says["maxComputeWorkGroupCount"][1]
    with pytest.raises(pm.LaunchError, match=str(limit)):
        fresh.driver.prepare(None, (1, limit + 1, 1), (1, 1, 1), 0, b"")


def test_a_replay_records_nothing_anew_and_later_launches_bind_again(fresh, plus, ints):
    a, stream = ints(0), fresh.default_stream
    with stream.capture() as graph:
        a *= 2
    plus(a, a, 1)
    used = fresh.driver.default_stream.used
    graph.replay()
    graph.replay()
    assert fresh.driver.default_stream.used == used
    plus(a, a, 1)
    assert a.numpy()[0] == 5


def test_events_outlive_their_stream_and_their_queries_are_reused(fresh):
    stream = fresh.stream()
    first, second = stream.record(), stream.record()
    stream.close()
    fresh.synchronize()
    other = fresh.stream()
    other.wait(second)
    for _ in range(600):
        other.record().synchronize()
    assert first.elapsed(second) == -second.elapsed(first) >= 0
    assert len(fresh.driver._clock._pools) == 1


def test_a_long_wait_for_a_sound_device_goes_on(fresh, plus, ints, monkeypatch):
    monkeypatch.setattr(batches, "_DOUBT_SECONDS", 0.01)
    a, context = ints(0), fresh.driver.context
    release, probe, probes = held(fresh.default_stream), context.probe, []

    def release_at_the_second():
        probes.append(probe())
        if len(probes) == 2:
            release()

    context.probe = release_at_the_second
    plus(a, a, 1)
    assert a.numpy()[0] == 1


@pytest.mark.parametrize("fails", ["submit", "wait", "neither until asked"])
def test_a_lost_device_is_named_and_still_closes(fresh, plus, ints, monkeypatch, fails):
    a, driver = ints(0), fresh.driver

    def lose(*_):
        raise loader.failure("vkGetSemaphoreCounterValue", vk.VK_ERROR_DEVICE_LOST)

    plus(a, a, 1)
    if fails == "submit":
        driver.default_stream._queue_submit = lambda *_: vk.VK_ERROR_DEVICE_LOST
    else:
        fresh.default_stream.flush()
        driver.context.api.vkDeviceWaitIdle(driver.context.device)
        api = driver.context.api
        if fails == "wait":
            api.vkGetSemaphoreCounterValue = lose
        else:
            monkeypatch.setattr(batches, "_DOUBT_SECONDS", 0.01)
            api.vkGetSemaphoreCounterValue = api.vkWaitSemaphores = lambda *_: None
            api.vkQueueSubmit = lose
    for use in (a.numpy, fresh.synchronize, fresh.close):
        with pytest.raises(pm.DeviceError, match="the device is lost") as caught:
            use()
        assert caught.value.code == vk.VK_ERROR_DEVICE_LOST
    assert not driver.heap.chunks
