"""NumPy arguments on a device that cannot see host memory."""

from dataclasses import replace

import numpy as np
import pytest

import pumice as pm
from pumice.runtime.drivers.cpu.driver import CpuDriver


@pytest.fixture(
    scope="module",
    params=[
        "cpu",
        pytest.param("cuda", marks=pytest.mark.gpu),
        pytest.param("vulkan", marks=pytest.mark.vulkan),
    ],
)
def remote(request):
    if request.param != "cpu":
        return pm.device(request.param)
    driver = CpuDriver()
    driver.properties = replace(driver.properties, sees_host_memory=False)
    return pm.Device("remote", driver)


@pm.kernel
def accumulate(out, a):
    y, x = pm.global_id(0), pm.global_id(1)
    out[y, x] += a[y, x]


VIEWS = {
    "dense": lambda a: a[2:8],
    "transposed": lambda a: a[:, :6].T,
    "reversed": lambda a: a[7:1:-1, ::-1],
    "alternate rows": lambda a: a[::2],
    "sparse": lambda a: a[1::4, ::-5],
    "column": lambda a: a[:, 3:4],
    "corner": lambda a: a[1:, 1:],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_view_is_copied_in_and_back_and_its_gaps_are_left_alone(remote, rng, view):
    out, a = rng.integers(0, 99, (2, 12, 12), np.int32)
    expected = out.copy()
    view(expected)[...] += view(a)
    accumulate.over(*view(out).shape, device=remote)(view(out), view(a))
    np.testing.assert_array_equal(out, expected)


def test_a_broadcast_view_is_not_expanded(remote):
    out, a = np.zeros((2, 3), np.int32), np.arange(3, dtype=np.int32)
    accumulate.over(2, 3, device=remote)(out, np.broadcast_to(a, (2**40, 3)))
    np.testing.assert_array_equal(out, [a, a])


@pm.kernel
def relay(first, second):
    first[1] = 5
    second[1] = second[0] + 1


@pytest.mark.parametrize(
    "keys", [np.s_[:, :], np.s_[:, 1:], np.s_[::2, 1::2], np.s_[::5, 5::-3]], ids=str
)
def test_arrays_that_overlap_on_the_host_overlap_on_the_device(remote, keys):
    a, expected = np.arange(12), np.arange(12)
    relay.over(1, device=remote)(*(a[key] for key in keys))
    relay.__wrapped__(*(expected[key] for key in keys))
    np.testing.assert_array_equal(a, expected)


def test_a_view_that_overlaps_itself_does_so_on_the_device(remote):
    base = np.zeros(100, np.int32)
    windows = np.lib.stride_tricks.sliding_window_view(base[::40], 2, writeable=True)
    accumulate.over(1, 2, device=remote)(windows, np.ones((1, 2), np.int32))
    assert np.flatnonzero(base).tolist() == [0, 40]


def test_overlapping_arrays_may_have_different_types(remote):
    a, expected = np.zeros(4, np.int64), np.zeros(4, np.int64)
    relay.over(1, device=remote)(a.view(np.uint8)[7:], a[1:])
    relay.__wrapped__(expected.view(np.uint8)[7:], expected[1:])
    np.testing.assert_array_equal(a, expected)


def test_arrays_of_no_axes_and_of_no_elements_are_staged(remote):
    @pm.kernel
    def measure(cell, nothing):
        cell[()] += 1 + len(nothing)
        if len(nothing):
            nothing[0] = 1

    cell = np.array(4.0)
    measure.over(1, device=remote)(cell, np.zeros(0))
    assert cell == 5


def test_only_what_is_written_comes_back_and_the_copies_are_freed(remote, monkeypatch):
    out, a = np.zeros((2, 3), np.int32), np.ones((2, 3), np.int32)
    before, download, filled = remote.memory().in_use, remote.driver.download, []

    def recorded(destination, source):
        filled.append(destination.ctypes.data)
        download(destination, source)

    monkeypatch.setattr(remote.driver, "download", recorded)
    with remote:
        accumulate.over(2, 3)(out, a)
    assert filled == [out.ctypes.data]
    assert remote.memory().in_use <= before


def test_what_a_faulting_kernel_wrote_is_copied_back(remote):
    out = np.zeros((1, 3), np.int32)
    with pytest.raises(pm.KernelError):
        accumulate.over(1, 3, device=remote)(out, np.ones((1, 2), np.int32))
    assert out.tolist() == [[1, 1, 0]]
