"""A launch on NumPy arrays leaves a fast launch behind, which must notice every difference."""

import threading

import numpy as np
import pytest

import pumice as pm
from pumice.jit.call import Call

OFFSET = 0
N = 64


@pm.kernel
def scale(out, a, k):
    i = pm.global_id()
    out[i] = a[i] * k + OFFSET


def counting(n=N, dtype=np.int32):
    return np.arange(n, dtype=dtype)


@pytest.fixture
def long_ways(monkeypatch):
    """The device of each launch that took the long way."""
    taken, run = [], Call.run
    monkeypatch.setattr(Call, "run", lambda self: taken.append(self.device) or run(self))
    return taken


@pytest.fixture
def launch(long_ways):
    """A launcher that has a fast launch."""
    launcher = pm.kernel(scale.__wrapped__).over(N)
    for _ in range(2):
        launcher(counting(), counting(), 1)
    assert len(long_ways) == 1
    long_ways.clear()
    return launcher


def test_other_arrays_and_numbers_take_the_same_fast_launch(launch, long_ways):
    launch(out := counting(), counting() + 5, 3)
    np.testing.assert_array_equal(out, (counting() + 5) * 3)
    assert not long_ways


@pytest.mark.parametrize(
    "a",
    [
        counting(2 * N)[::2],
        counting()[::-1],
        np.broadcast_to(np.int32(7), N),
        counting(dtype=np.float32),
        counting(N + 1)[1:],
    ],
    ids=["strided", "reversed", "broadcast", "dtype", "alignment"],
)
def test_another_layout_is_noticed(launch, long_ways, a):
    launch(out := counting(), a, 3)
    np.testing.assert_array_equal(out, a * 3)
    assert long_ways


def test_a_shorter_array_faults_even_if_it_is_the_same_object(launch):
    launch(counting(), a := counting(), 1)
    a.resize(N - 1, refcheck=False)
    with pytest.raises(pm.KernelError, match="out of range"):
        launch(counting(), a, 1)
    launch(counting(), counting(), 1)


@pytest.mark.parametrize(
    "a",
    [counting(dtype=">i4"), np.zeros(4 * N + 1, np.uint8)[1:].view(np.int32), np.ma.zeros(N, "i4")],
    ids=["swapped", "unaligned", "masked"],
)
def test_an_array_that_a_kernel_cannot_take_is_still_refused(launch, a):
    with pytest.raises(pm.LaunchError):
        launch(counting(), a, 1)


def test_a_read_only_array_may_be_read_but_not_written(launch):
    (frozen := counting()).flags.writeable = False
    launch(counting(), frozen, 2)
    with pytest.raises(pm.LaunchError, match="read-only"):
        launch(frozen, counting(), 2)


def test_an_overlap_is_noticed():
    @pm.kernel
    def relay(out, a):
        before = a[0]
        out[0] = before + 1
        out[1] = a[0]

    launcher = relay.over(1)
    for _ in range(2):
        launcher(out := np.zeros(4), np.zeros(4))
        assert out[1] == 0
    launcher(out := np.zeros(4), out)
    assert out[1] == 1


def test_a_changed_global_is_noticed(launch, monkeypatch):
    monkeypatch.setitem(globals(), "OFFSET", 9)
    launch(out := counting(), counting(), 0)
    assert (out == 9).all()


def test_another_chosen_device_is_noticed(launch, long_ways):
    with pm.device("debug") as debug:
        launch(counting(), counting(), 1)
    assert long_ways == [debug]


def test_a_changed_variable_is_noticed(long_ways, monkeypatch):
    def launches():
        for name in ("cpu", "cpu", "debug"):
            monkeypatch.setenv("PUMICE_DEVICE", name)
            launcher(counting(), counting(), 1)

    launcher = pm.kernel(scale.__wrapped__).over(N)
    (thread := threading.Thread(target=launches)).start()  # which is in no `with`
    thread.join()
    assert [device.name for device in long_ways] == ["cpu", "debug"]


def test_a_variable_that_was_not_set_is_noticed(long_ways, monkeypatch):
    def launches():
        monkeypatch.delenv("PUMICE_DEVICE", raising=False)
        for _ in range(2):
            launcher(counting(), counting(), 1)
        monkeypatch.setenv("PUMICE_DEVICE", "debug")
        launcher(counting(), counting(), 1)

    launcher = pm.kernel(scale.__wrapped__).over(N)
    (thread := threading.Thread(target=launches)).start()  # which is in no `with`
    thread.join()
    assert [device.name for device in long_ways] == ["cpu", "debug"]


def test_a_capture_is_noticed(cpu):
    with cpu.stream() as stream:
        launcher = scale.over(N, stream=stream)
        for _ in range(2):
            launcher(counting(), counting(), 1)
        with stream.capture(), pytest.raises(pm.PumiceError, match="NumPy"):
            launcher(counting(), counting(), 1)


def test_work_in_flight_on_mapped_memory_is_waited_for(cpu, launch):
    @pm.kernel
    def late(out, flag):
        while pm.atomic.load(flag, 0, scope="system") == 0:
            pass
        out[pm.global_id()] = 5

    mapped, flag = (pm.zeros(N, pm.int32, mapped=True) for _ in range(2))
    seen, switch = mapped.numpy(), flag.numpy()
    late.over(N, stream=cpu.stream())(mapped, flag)
    (timer := threading.Timer(0.2, switch.fill, [1])).start()
    launch(out := counting(), seen, 2)
    timer.join()
    assert (out == 10).all()


def test_a_fault_of_earlier_work_is_raised(cpu, launch):
    scale.over(N)(pm.zeros(N, pm.int32), pm.zeros(N - 1, pm.int32), 1)
    cpu.tracker.wait(cpu.tracker.everything())  # `synchronize` would raise it
    with pytest.raises(pm.KernelError):
        launch(counting(), counting(), 1)


def test_a_closed_device_is_noticed(open_cpu):
    launcher = scale.over(N, device=(device := open_cpu()))
    for _ in range(2):
        launcher(counting(), counting(), 1)
    device.close()
    with pytest.raises(pm.DeviceError, match="closed"):
        launcher(counting(), counting(), 1)
