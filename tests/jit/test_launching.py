"""What a launch asks of the driver and of the compiler."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm
from pumice.jit import specialization


def scale(out, a, k):
    i = pm.global_id()
    out[i] = a[i] * k


SCALE = pm.kernel(scale)


def test_a_launch_on_device_arrays_never_synchronizes(device, driver_calls):
    out, a = pm.zeros(100, pm.int32), pm.asarray(np.arange(100, dtype=np.int32))
    driver_calls.clear()
    launch = pm.kernel(scale).over(100)
    for k in (1, 2, 3):
        launch(out, a, k)
    assert [call for call in driver_calls if call != "load"] == ["prepare"]
    np.testing.assert_array_equal(out.numpy(), 3 * np.arange(100))


def test_numpy_and_device_arrays_may_be_mixed(device):
    out = np.zeros(100, np.int32)
    SCALE.over(100)(out, pm.asarray(np.arange(100, dtype=np.int32)), 2)
    np.testing.assert_array_equal(out, 2 * np.arange(100))


def test_a_read_only_numpy_array_may_be_read(device):
    out = np.zeros(2, np.int32)
    SCALE.over(2)(out, np.frombuffer(np.array([3, 4], np.int32).tobytes(), np.int32), 2)
    assert out.tolist() == [6, 8]


def test_an_empty_launch_does_nothing(device, driver_calls):
    a = pm.zeros(0, pm.int32)
    for launch in (SCALE.over(0), SCALE.over(5, 0), SCALE[0, 32], SCALE[(4, 0), 32]):
        launch(a, a, 2)
    assert driver_calls == []


def test_an_empty_launch_still_checks_its_arguments(device):
    with pytest.raises(pm.LaunchError, match="`k`"):
        SCALE.over(0)(np.zeros(0), np.zeros(0), [2])


def test_ordinary_sizes_and_values_share_one_variant(device, compiles):
    kernel = pm.kernel(scale)
    for n in (1000, 1, 17, 4096, 100_003):
        kernel.over(n)(pm.zeros(n, pm.float32), pm.zeros(n, pm.float32), n / 3)
    assert len(compiles) == 1


def test_a_slow_first_launch_does_not_keep_a_later_one_slow(device, compiles):
    kernel, a = pm.kernel(scale), pm.zeros(64, pm.float32)
    for view in (a[::2], a[:32], a[::2], a[:32]):
        kernel.over(32)(view, view, 2.0)
    assert len(compiles) == 2


def test_the_number_of_variants_stays_bounded(device, compiles, monkeypatch):
    monkeypatch.setattr(specialization, "MAX_VARIANTS", 2)
    kernel, host = pm.kernel(scale), np.arange(64, dtype=np.int32)
    keys, a = np.s_[:20, 1:21, 2:22, :40:2, 19::-1], pm.asarray(host)
    for written in keys:
        for read in keys:
            out = pm.zeros(64, pm.int32)
            kernel.over(20)(out[written], a[read], -3)
            np.testing.assert_array_equal(out.numpy()[written], -3 * host[read])
    assert len(compiles) <= 3 * 2 + 1


def test_each_compile_time_value_is_compiled_once(device, compiles):
    @pm.kernel
    def put(out, value: pm.Const[float]):
        out[0] = value

    out = pm.zeros(1)
    for value in (0.0, -0.0, 0.0, -0.0):
        put.over(1)(out, value)
        assert np.signbit(out.numpy()[0]) == np.signbit(value)
    assert len(compiles) == 2


def test_threads_that_want_one_kernel_compile_it_once(device, compiles):
    kernel, start = pm.kernel(scale), threading.Barrier(4)
    a = pm.asarray(np.arange(100, dtype=np.int32))

    def work(k):
        out = pm.zeros(100, pm.int32, device=device)
        start.wait()
        kernel.over(100)(out, a, k)
        return out.numpy()

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(work, range(4)))
    np.testing.assert_array_equal(results, np.outer(range(4), range(100)))
    assert len(compiles) == 1


def test_a_launcher_sees_a_captured_value_change(device):
    gain = 2

    @pm.kernel
    def put(out):
        out[0] = gain

    out, launch = np.zeros(1), put.over(1)
    launch(out)
    gain = 3
    launch(out)
    assert out[0] == 3


def test_a_failed_compile_is_not_kept(device):
    gain = "two"

    @pm.kernel
    def put(out):
        out[0] = gain

    out = np.zeros(1)
    with pytest.raises(pm.CompileError):
        put.over(1)(out)
    gain = 2
    put.over(1)(out)
    assert out[0] == 2
