"""An exception from a signal handler may land anywhere, and work is done once or not at all.

The validation layer fails a test that leaves Vulkan's objects in a state that they may not have.
"""

from itertools import count

import numpy as np
import pytest

import pumice as pm
from pumice import graphics
from pumice.runtime.drivers.vulkan import driver, recorder
from pumice.runtime.views.view import View
from tests.cpu.test_interrupts import is_interrupted

pytestmark = pytest.mark.vulkan


def interruptions(action):
    """Run `action` again and again, interrupted a step later each time, until it ends."""
    for at in count():
        was_interrupted = is_interrupted(action, at)
        yield
        if not was_interrupted:
            assert at > 5
            return


@pm.kernel
def add(x, k):
    x[pm.global_id()] += k


@pm.kernel
def subtract(x, k):
    x[pm.global_id()] -= k


def test_a_launch_never_runs_the_kernel_of_one_that_was_interrupted(fresh, ints, monkeypatch):
    monkeypatch.setattr(recorder, "SLAB_BYTES", 16)  # so that each launch turns to another slab
    x, y, up, down, stream = ints(0), ints(0), add.over(64), subtract.over(64), fresh.stream()

    def work():
        down(y, 1)
        stream.flush()

    with stream:
        down(y, 0), down(y, 0), up(x, 0), up(x, 1)
        for _ in interruptions(work):
            up(x, 1)
            assert x.tolist() == [2] * 64 and y.tolist() in ([0] * 64, [-1] * 64)
            x[...] = y[...] = 0
            up(x, 1)
    batches = stream.timeline.handle
    assert len(batches._slabs) < 9 and len(batches._in_flight) < 5


def test_a_replay_runs_once_or_not_at_all(fresh, ints):
    x, up = ints(0), add.over(64)
    with fresh.default_stream.capture() as graph:
        subtract.over(64)(x, 10)
        subtract.over(64)(x, 10)
    up(x, 1)
    for _ in interruptions(graph.replay):
        up(x, 1)
        assert x.tolist() in ([2] * 64, [-18] * 64)
        x[...] = 0
        up(x, 1)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_letting_go_of_a_numpy_argument_never_leaves_the_device_locked(fresh):
    lock = fresh.tracker.lock
    for at in range(40):  # An interrupt in a finaliser is ignored, so none marks the end.
        views = [View.of_host(fresh, np.zeros(4))]
        is_interrupted(views.clear, at)
        if lock.inner.locked():
            lock.release()  # or closing the device would hang
            pytest.fail(f"the lock was left held at step {at}")


def test_a_clear_with_ragged_ends_is_whole(fresh):
    x, stream = pm.empty(16, pm.uint8), fresh.driver.default_stream
    x[...] = 1
    fresh.synchronize()
    for _ in interruptions(lambda: stream.clear(x.address + 1, 14)):
        stream.counter.wait(stream.flush())
        assert x.tolist() in ([1] * 16, [1, *[0] * 14, 1])


def test_a_staged_read_leaves_nothing_behind_for_the_next(fresh, monkeypatch):
    monkeypatch.setattr(driver, "STAGED_BYTES", 32 << 10)
    values = np.arange(20_000, dtype=np.int32)
    x, y, out = pm.asarray(values), pm.asarray(-values), np.empty_like(values)
    fresh.synchronize()
    y.numpy()
    for _ in interruptions(lambda: fresh.driver.download(out, x.address)):
        assert np.array_equal(y.numpy(), -values)


def test_a_copy_to_another_stream_and_a_timed_event_keep_their_order(fresh, ints):
    x, y, up, other = ints(0), ints(0), add.over(64), fresh.stream()

    def work():
        pm.copy(y, x, stream=other)
        other.record()

    up(x, 0), work()
    for trial, _ in enumerate(interruptions(work)):
        start = fresh.default_stream.record()
        up(x, 1)
        assert start.elapsed(fresh.default_stream.record()) >= 0
        assert x.numpy()[0] == trial + 1 > y.numpy()[0]


def test_an_interrupted_allocation_gives_its_memory_back(fresh, monkeypatch):
    api, sizes, freed = fresh.driver.context.api, [], []
    allocate, free = api.vkAllocateMemory, api.vkFreeMemory

    def interrupted(device, description, _, made):
        allocate(device, description, None, made)
        sizes.append(made.value)
        raise KeyboardInterrupt  # where one that came during the call is raised

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(api, "vkAllocateMemory", interrupted)
        patch.setattr(api, "vkFreeMemory", lambda *x: freed.append(x[1].value) or free(*x))
        pm.empty(32 << 20, pm.uint8)
    assert freed == sizes != []


def whole_screen():
    i = graphics.vertex_id()
    return pm.vec(4 * (i & 1) - 1, 2 * (i & 2) - 1, 0, 1)


def test_a_draw_and_its_mipmaps_are_whole(fresh, monkeypatch):
    def smallest(_, image):
        return graphics.sample(image, (0.5, 0.5), level=2)

    image = graphics.Texture(np.zeros((4, 4), np.float32), mipmaps=True)
    mean = graphics.Texture(np.zeros((1, 1), np.float32))
    frames = (graphics.Framebuffer(x.shape, color=x, depth=False) for x in (image, mean))
    paint = graphics.Pipeline(whole_screen, lambda: 1.0).draw(next(frames), 3)
    shrink = graphics.Pipeline(whole_screen, smallest).draw(next(frames), 3)
    commands, submit = [], fresh.tracker.submit
    with monkeypatch.context() as patch:
        patch.setattr(fresh.tracker, "submit", lambda _, x, *rest, **more: commands.append(x))
        paint()
    for _ in interruptions(lambda: commands[-1](fresh.driver.default_stream)):
        submit(fresh.tracker.default, lambda stream: stream.barrier(), writes=[image.storage.view])
        shrink(image)
        assert np.unique([*image.numpy().flat, *mean.numpy().flat]).tolist() in ([0], [1])


def test_a_scene_follows_its_shape_though_the_refit_ends_between_them(fresh, monkeypatch):
    def interrupt(refits):
        raise KeyboardInterrupt

    corners = np.array([[0, 0, 0], [1, 0, 0], [0, 1, 0]], np.float32)
    scene = graphics.Scene(mesh := graphics.Mesh(corners), np.eye(3, 4)[None].repeat(2, 0))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(scene.tree, "build", interrupt)
        mesh.refit(corners + np.float32([50, 0, 0]))
    hits = graphics.closest_hits(scene, np.float32([[50.25, 0.25, 3, 0, 0, -1]]))
    assert hits.numpy()["distance"] == pytest.approx([3])


def test_winding_up_waits_for_short_work_and_not_for_ever(fresh, hold, monkeypatch):
    own, stream = fresh.driver, fresh.stream()
    gate, event = hold(stream), own.create_event(False)
    own.record(event, stream.timeline.handle)
    monkeypatch.setattr(driver, "_WINDING_UP_SECONDS", 0.01)
    own.wind_up(event)
    assert not own.is_done(event)
    monkeypatch.setattr(driver, "_WINDING_UP_SECONDS", 60)
    gate.open(after=0.05)
    own.wind_up(event)
    assert own.is_done(event)
