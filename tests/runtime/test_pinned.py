"""Memory that both the host and a device use."""

import numpy as np
import pytest

import pumice as pm


def test_copies_with_pinned_memory_do_not_wait(fresh, hold, ints):
    stream, a = fresh.stream(), ints(0, 128)
    source, result = pm.pinned(64, pm.int32), pm.pinned(128, pm.int32)
    source[...] = np.arange(64)
    gate = hold(stream)
    pm.copy(a[32:96], source, stream=stream)
    pm.copy(result, a, stream=stream)
    assert not stream.record().done()
    gate.open(after=0.05)
    assert result.numpy().tolist() == [0] * 32 + list(range(64)) + [0] * 32


def test_strided_copies_go_both_ways(fresh, rng):
    host, stream = rng.integers(0, 99, (8, 12), np.int16), fresh.stream()
    pinned, a = pm.pinned(host.shape, host.dtype), pm.zeros((12, 8), host.dtype)
    pinned.numpy()[...] = host
    pm.copy(a[::2], pinned.T[::-2], stream=stream)
    pm.copy(pinned[:, :6], a[::2].T, stream=stream)
    np.testing.assert_array_equal(pinned.numpy(), np.hstack([host[:, ::-2], host[:, 6:]]))
    assert not a[1::2].numpy().any()


@pytest.mark.parametrize(
    "overwrite",
    [
        lambda p: p.__setitem__(..., 9),
        lambda p: p.numpy().fill(9),
        lambda p: np.asarray(p).fill(9),
        pytest.param(
            lambda p: np.from_dlpack(p).fill(9),
            marks=pytest.mark.skipif(
                not np.from_dlpack(np.zeros(1)).flags.writeable,
                reason="this NumPy takes everything from DLPack as read-only",
            ),
        ),
        lambda p: pm.copy(p, np.full(64, 9, np.int32)),
    ],
    ids=["assign", "numpy", "asarray", "dlpack", "copy"],
)
def test_the_host_waits_for_a_transfer_before_it_writes(fresh, hold, ints, overwrite):
    stream, a, pinned = fresh.stream(), ints(0), pm.pinned(64, pm.int32)
    pinned[...] = 1
    gate = hold(stream)
    pm.copy(a, pinned, stream=stream)
    gate.open(after=0.05)
    overwrite(pinned)
    assert (a.numpy() == 1).all()
    assert (pinned.numpy() == 9).all()


def test_a_transfer_ends_within_its_call_while_a_numpy_view_is_kept(fresh, hold, ints):
    stream, a, pinned = fresh.stream(), ints(0), pm.pinned(64, pm.int32)
    view = pinned.numpy()[8:]
    view[:] = 1
    hold(stream).open(after=0.05)
    pm.copy(a, pinned, stream=stream)
    view[:] = 9
    assert (a[8:].numpy() == 1).all()
    del view
    hold(stream)
    pm.copy(a, pinned, stream=stream)
    assert not stream.record().done()


def test_a_view_outlives_its_pinned_array(fresh):
    pinned = pm.pinned(64, pm.int32)
    view = pinned.numpy()
    view[:] = 3
    pinned.close()
    pm.pinned(64, pm.int32)[...] = 0
    assert (view == 3).all()


def test_kernels_write_mapped_memory_where_the_host_sees_it(fresh, plus, ints):
    mapped = pm.full(64, 1, pm.int32, mapped=True)
    view = mapped.numpy()
    plus(mapped, mapped, 2)
    fresh.synchronize()
    assert (view == 3).all()
