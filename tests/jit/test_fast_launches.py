"""A repeated launch goes the short way, which must notice all that the long way would."""

import types
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pumice as pm
from pumice.language.python import function_fields

SETTINGS = types.SimpleNamespace(offset=0)
BIAS = 0


def scale(out, a, k):
    i = pm.global_id()
    out[i] = a[i] * k + SETTINGS.offset + BIAS


def counting(dtype=np.int32, n=32):
    return pm.asarray(np.arange(n, dtype=dtype))


@pytest.fixture
def launch(device, long_ways):
    """A launcher that has a fast launch for two arrays of 32 int32, and an int."""
    launcher = pm.kernel(scale).over(32)
    for _ in range(2):
        launcher(counting(), counting(), 1)
    assert len(long_ways) == 1
    long_ways.clear()
    return launcher


def test_other_arrays_numbers_and_streams_take_the_same_fast_launch(device, launch, long_ways):
    for k in (2, -3):
        with device.stream():
            launch(out := counting(), counting(), k)
        assert out.numpy().tolist() == [k * n for n in range(32)]
    assert not long_ways


@pytest.mark.parametrize(
    "key",
    [np.s_[1:33], np.s_[::2], np.s_[31::-1], np.s_[:]],
    ids=["shifted", "step", "back", "long"],
)
def test_another_layout_is_noticed(launch, key):
    launch(out := counting(), counting(n=64)[key], 2)
    np.testing.assert_array_equal(out.numpy(), 2 * np.arange(64)[key][:32])


def test_another_dtype_or_type_of_number_is_noticed(launch):
    launch(out := counting(), counting(), 0.5)
    assert out.numpy()[7] == 3
    launch(out, counting(np.float32), 2)
    assert out.numpy()[7] == 14


def test_a_shorter_array_faults(device, launch):
    launch(counting(), counting(n=31), 1)
    with pytest.raises(pm.KernelError, match="index 31"):
        device.synchronize()


def test_a_number_out_of_range_is_refused(launch):
    with pytest.raises(pm.LaunchError, match="`k`"):
        launch(counting(), counting(), 1 << 63)


@pytest.mark.parametrize("count", [2, 4])
def test_a_wrong_number_of_arguments_is_refused(launch, count):
    with pytest.raises(pm.LaunchError, match=f"{count} arguments"):
        launch(*[counting(), counting(), 1, 1][:count])


def test_an_overlap_is_noticed(device):
    @pm.kernel
    def relay(first, second):
        before = second[0]
        first[0] = 5
        first[1] = second[0] - before

    launch, a = relay.over(1), counting()
    for second in (counting(), counting(), a):
        a[...] = 0
        launch(a, second)
    assert a.numpy()[1] == 5


def test_a_changed_global_or_attribute_is_noticed(launch, monkeypatch):
    out, a = counting(), counting()
    monkeypatch.setattr(SETTINGS, "offset", 10)
    launch(out, a, 1)
    assert out.numpy()[0] == 10
    monkeypatch.setitem(globals(), "BIAS", 100)
    launch(out, a, 1)
    assert out.numpy()[0] == 110


def test_a_capture_is_noticed(device, launch):
    out, a = counting(), counting()
    with device.default_stream.capture() as graph:
        launch(out, a, 2)
    assert out.numpy()[1] == 1
    graph.replay()
    assert out.numpy()[1] == 2


def test_a_thread_that_has_never_used_the_device_may_launch(launch):
    out, a = counting(), counting()
    with ThreadPoolExecutor(1) as pool:
        for k in (2, 3):
            pool.submit(launch, out, a, k).result()
    assert out.numpy()[1] == 3


def test_an_array_of_another_device_is_refused(launch):
    with pytest.raises(pm.LaunchError, match="`a` is on debug"):
        launch(counting(), pm.zeros(32, pm.int32, device="debug"), 1)


@pytest.mark.parametrize(
    ("field", "expected"), [("__code__", 2), ("__defaults__", 12), ("__kwdefaults__", 21)]
)
def test_a_change_inside_a_function_is_noticed(device, long_ways, field, expected):
    def called(x=1, *, y=2):
        return x + y

    def other(x=10, *, y=20):
        return x * y

    @pm.kernel
    def store(out):
        out[0] = called()

    out = counting()
    for _ in range(3):
        store.over(1)(out)
    assert (len(long_ways), out.numpy()[0]) == (1, 3)
    setattr(called, field, getattr(other, field))
    store.over(1)(out)
    assert out.numpy()[0] == expected


def test_a_function_s_fields_are_watched_in_place():
    def function(x=1):
        return x

    # Without this, each launch would quietly fall back on reading the attributes.
    pointers = {
        name: function_fields.pointer_to(function, name) for name in function_fields.AUDITED
    }
    assert pointers["__code__"].value == id(function.__code__)
    assert pointers["__kwdefaults__"].value is None
    function.__defaults__ = (2,)
    assert pointers["__defaults__"].value == id(function.__defaults__)
