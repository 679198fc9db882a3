"""Masks and arrays of integers as indices, against NumPy's."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice as pm
import pumice.array as xp
from pumice.array.engine.indexing import scattering, selecting
from pumice.array.kernels.hashing import first_slot


def on_device(key):
    return tuple(pm.asarray(part) if isinstance(part, np.ndarray) else part for part in key)


def random_key(rng, shape):
    """Of every kind of part. Now and then NumPy refuses it."""
    key, axis = [], 0
    while axis < len(shape) and rng.random() < 0.85:
        length, width = shape[axis], int(rng.integers(0, 3))
        part, used = [
            (rng.integers(-length, length + 1, [(2,), (3, 1), (), (0,)][rng.integers(4)]), 1),
            (rng.integers(-length, max(length, 1), 2), 1),
            (np.asarray(rng.random(shape[axis : axis + width]) < 0.6), width),
            (int(rng.integers(-length, length + 1)), 1),
            (slice(None, None, int(rng.choice([1, -1, 2]))), 1),
            (None, 0),
            (..., width),
        ][rng.integers(7)]
        key.append(part)
        axis += used
    return tuple(key)


@pytest.mark.parametrize("shape", [(3, 4, 5), (2, 0, 3)])
def test_random_keys_read_and_write_what_numpy_does(device, rng, shape):
    host = rng.integers(0, 999, shape, np.int32)
    x = pm.asarray(host)
    view, model = x.T[::-1], host.T[::-1]
    for _ in range(100 if device.name == "cpu" else 40):
        key = random_key(rng, model.shape)
        try:
            expected = np.asarray(model[key])
        except (IndexError, DeprecationWarning):  # An older NumPy only warns if nothing is read.
            with pytest.raises(IndexError):
                view[on_device(key)]
            continue
        assert_array_equal(view[on_device(key)].numpy(), expected, str(key), strict=True)
        values = rng.integers(0, 999, expected.shape[rng.integers(2) :], np.int32)
        model[key], view[on_device(key)] = values, pm.asarray(values)
        assert_array_equal(x.numpy(), host, str(key))


def test_an_index_may_be_on_the_host_and_of_any_integer_type(device):
    x = pm.asarray(host := np.arange(600, dtype=np.int32).reshape(300, 2))
    for key in ([1, -1], [], np.int8([-1, 127]), np.uint64([299]), True, (0, [True, False])):
        assert_array_equal(x[key].numpy(), host[key], strict=True)


def test_the_last_value_of_a_repeated_index_stays(device, rng):
    x, host, index = pm.zeros(50, pm.int32), np.zeros(50, np.int32), rng.integers(0, 40, 5000)
    host[index] = x[pm.asarray(index)] = np.arange(5000, dtype=np.int32)
    assert_array_equal(x.numpy(), host)


def test_writes_to_a_repeated_index_do_not_race():
    x = pm.zeros(3, pm.int32, device="debug")
    x[[2, 0, -1]] = 1
    assert x.numpy().tolist() == [1, 0, 1]


def test_values_are_cast_and_are_read_before_any_is_written(device):
    x = pm.asarray(host := np.arange(9, dtype=np.int32))
    for y, values in ((host, np.full((1, 2), 7.5)), (x, pm.full((1, 2), 7.5))):
        y[np.arange(1, 9)] = y[:-1]
        y[y > 5] = y[2]
        y[y == 0] = -1
        y[[3, 4]] = values
    assert_array_equal(x.numpy(), host)


@pytest.mark.parametrize("dtype", [np.complex64, [("a", "i2"), ("b", "i2")]])
def test_elements_of_several_numbers_move_whole(device, dtype):
    x = pm.asarray(host := np.arange(6).astype(dtype))
    for y in (host, x):
        y[[0, 1]] = y[[5, 4]]
        y[np.arange(6) == 3] = y[2]
    assert_array_equal(x.numpy(), host)


def test_take_picks_slices_or_elements_along_an_axis(device, rng):
    x = pm.asarray(host := rng.integers(0, 999, (3, 4, 5), np.int32))[:, ::-1]
    host, index = host[:, ::-1], rng.integers(-4, 4, (1, 6, 5))
    found = xp.take(x, pm.asarray(index[0, 0]), axis=-2)
    assert_array_equal(found.numpy(), np.take(host, index[0, 0], -2), strict=True)
    for part in (np.s_[...], np.s_[..., :1], np.s_[:0]):
        found = xp.take_along_axis(x[part], pm.asarray(index), axis=1)
        assert_array_equal(found.numpy(), np.take_along_axis(host[part], index, 1), strict=True)


def test_a_bad_index_is_named_before_anything_is_written(device):
    x = pm.zeros((2, 3), pm.int32)
    for error, text, key, value in [
        (IndexError, "index -4 .* axis 1 with size 3", ([0, 1], [0, -4]), 1),
        (IndexError, "index 2 .* axis 0 with size 2", (2, [0]), 1),
        (IndexError, f"index {2**64 - 1} ", np.uint64([2**64 - 1]), 1),
        (IndexError, r"\(3,\) .* \(2, 3\)", [True] * 3, 1),
        (IndexError, r"\(2,\) \(3,\)", ([0, 1], [0, 1, 2]), 1),
        (IndexError, "too many", ([0], [0], [0]), 1),
        (IndexError, "float64", pm.zeros(1), 1),
        (ValueError, r"\(2,\) .* \(1, 3\)", [0], [1, 1]),
        (ValueError, "debug", pm.zeros(1, pm.int64, device="debug"), 1),
    ]:
        with pytest.raises(error, match=text):
            x[key] = value
    assert not x.numpy().any()


def test_take_refuses_bad_indices(device):
    x, index = pm.zeros((2, 3), pm.int32), pm.asarray([[3]])
    for error, text, call in [
        (IndexError, "index 3 .* axis 1 with size 3", lambda: xp.take_along_axis(x, index)),
        (ValueError, r"\(1,\) .* \(2, 3\)", lambda: xp.take_along_axis(x, index[0])),
        (ValueError, "needs an `axis`", lambda: xp.take(x, index[0])),
        (TypeError, "bool", lambda: xp.take(x[0], pm.zeros(3, pm.bool))),
    ]:
        with pytest.raises(error, match=text):
            call()


@pytest.mark.parametrize(
    ("length", "count", "row"),
    [(50, 70_000, ()), (400_000, 2000, ()), (100_000, 5000, (40,)), (3000, 5000, (40,))],
    ids=["crowded", "hashed in one block", "hashed", "rows"],
)
def test_long_scatters_keep_the_last_value_or_write_nothing(
    device, rng, monkeypatch, length, count, row
):
    in_rounds = dataclasses.replace(device.driver.properties, cache_bytes=10_000)
    monkeypatch.setattr(device.driver, "properties", in_rounds)
    x, host = pm.zeros((length, *row), pm.int32), np.zeros((length, *row), np.int32)
    index = rng.choice(rng.integers(-length, length, count // 2), count)
    values = rng.integers(1, 999, (count, *row), np.int32)
    for value, given in ((7, 7), (values, pm.asarray(values))):
        with pytest.raises(IndexError, match=f"index {length} "):
            x[pm.asarray(np.append(index[1:], length))] = given
        assert_array_equal(x.numpy(), host)
        host[index], x[pm.asarray(index)] = value, given
    assert_array_equal(x.numpy(), host)


@pytest.mark.parametrize(
    ("shape", "axes"), [((9000,), [0]), ((70, 900), [0, 1]), ((3, 5000, 2), [1]), ((3,), [0])]
)
def test_the_cores_that_own_the_targets_keep_the_last_value(rng, monkeypatch, shape, axes):
    with pm.device("cpu") as device:
        many = dataclasses.replace(device.driver.properties, multiprocessors=6)
        monkeypatch.setattr(device.driver, "properties", many)
        key = [slice(None)] * len(shape)
        for axis in axes:
            key[axis] = rng.integers(-shape[axis], shape[axis], 40_001)
        x, host = pm.zeros(shape, pm.int32), np.zeros(shape, np.int32)
        values = rng.integers(1, 1 << 30, host[*key].shape, np.int32)
        host[*key], x[*key] = values, pm.asarray(values)
        key[axes[0]][-1] = shape[axes[0]]
        with pytest.raises(IndexError):
            x[*key] = pm.asarray(-values)
        assert_array_equal(x.numpy(), host)


@pytest.mark.parametrize("stride", [1, 1 << 20, 46_368, 832_040, 165_580_141])
def test_evenly_spaced_targets_spread_over_a_hashed_table(stride):
    with np.errstate(over="ignore"):
        slots = [first_slot(np.uint64(n * stride), 12) for n in range(2048)]
    assert np.bincount(slots).max() < 8


def test_the_kernels_of_an_election_do_not_race(monkeypatch, rng):
    monkeypatch.setattr(scattering, "_suits_one_block", lambda _: False)
    monkeypatch.setattr(selecting, "_CPU_SHARE", 8)
    for length in (5, 500):
        x, host = pm.zeros(length, pm.int32, device="debug"), np.zeros(length, np.int32)
        index = rng.integers(-3, 3, 30)
        host[index] = x[index] = np.arange(30, dtype=np.int32)
        assert_array_equal(x.numpy(), host)


@pytest.mark.parametrize("ahead", [0, 1 << 30], ids=["as it moves", "ahead"])
def test_a_gather_checks_every_index(device, rng, monkeypatch, ahead):
    monkeypatch.setattr(selecting, "_AHEAD_BYTES", ahead)
    x = pm.asarray(host := rng.integers(0, 999, 100, np.int32))
    index = rng.integers(-100, 100, 20_001 + bool(ahead))  # Each has its own plan.
    for place in (0, 12_345, -1):
        (spoiled := index.copy())[place] = -101
        with pytest.raises(IndexError, match="index -101 "):
            x[pm.asarray(spoiled)]
        assert_array_equal(x[pm.asarray(index)].numpy(), host[index])


@pytest.mark.parametrize(
    "view", [np.s_[:, :], np.s_[::-1, 1:], np.s_[:, 2:6]], ids=["aligned", "odd", "half aligned"]
)
def test_rows_and_columns_move_whatever_their_alignment(device, rng, view):
    x = pm.asarray(host := rng.integers(0, 999, (3000, 8), np.int16))[view]
    host, rows = host[view], rng.integers(-3000, 3000, 4500)
    for key in ((rows,), (..., np.array([2, 0, -1]))):
        assert_array_equal(x[on_device(key)].numpy(), host[key], strict=True)


def test_repeated_calls_see_new_indices_values_and_overlaps(device, rng):
    x, host = pm.zeros(8, pm.int64), np.zeros(8, np.int64)
    for n in range(5):
        index, values = rng.integers(0, 8, (2, 8))
        for y, on in ((host, np.asarray), (x, pm.asarray)):
            y[on(index)] = n
            y[on(values > 5)] = n + 1
            y[on(index)] = on(values)
        if n % 2:
            host[host.copy()], x[x] = host[::-1].copy(), x[::-1]
        assert_array_equal(x.numpy(), host)


@pytest.mark.parametrize("count", [3, 20_000])
def test_a_graph_indexes_anew_and_faults_with_nothing_written(device, count):
    x, y = pm.asarray(np.arange(10, 15, dtype=np.int32)), pm.zeros(5, pm.int32)
    index = pm.zeros(count, pm.int64)
    with device.stream().capture() as gathering:
        found = x[index]
    with device.stream().capture() as scattering:
        y[index] = pm.full(count, 1, pm.int32) * index
    index[-1] = 5
    for graph in (gathering, scattering):
        with pytest.raises(pm.KernelError, match="index 5 is out of bounds for axis 0 with size 5"):
            graph.replay()
            device.synchronize()
    index[-1] = -2
    assert not y.numpy().any()
    gathering.replay()
    scattering.replay()
    assert (found.tolist()[-2:], y.tolist()) == ([10, 13], [0, 0, 0, -2, 0])


def test_a_bad_index_in_a_fused_function_is_a_fault(device):
    @pm.fuse
    def moved(x, source, target):
        x[target + 0] = x[source - 1] * 2

    x, good, bad = pm.asarray([1, 2, 3]), pm.asarray([1, 2]), pm.asarray([0, 3])
    moved(x, good, good)
    with pytest.raises(pm.KernelError, match="index 3 is out of bounds"):
        moved(x, good, bad)
        device.synchronize()
    assert x.tolist() == [1, 2, 4]


def test_a_fused_function_indexes_anew_on_each_call(device):
    @pm.fuse
    def chosen(x, index):
        return x[index] + 1, x[x > 1] + 1

    for n in range(4):
        found = chosen(pm.asarray([n, 5, 0]), pm.asarray([0, n % 3]))
        assert found[0].tolist() == [n + 1, [n, 5, 0][n % 3] + 1]
        assert found[1].tolist() == [n + 1] * (n > 1) + [6]


@pytest.mark.gpu
def test_a_graph_of_torch_holds_a_gather_and_a_scatter():
    torch = pytest.importorskip("torch")
    x, index = pm.asarray([5, 6, 7], device="cuda"), pm.asarray([2, 0], device="cuda")
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        x[index[::-1]] = x[index]
    graph.replay()
    assert x.tolist() == [7, 6, 5]


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.complex64, np.bool_])
def test_a_number_goes_to_the_long_rows_that_a_mask_chooses(device, rng, dtype):
    x = pm.asarray(host := rng.integers(0, 2, (3, 9, 70)).astype(dtype))
    for number in 0, 1, 7, True:
        rows, planes = rng.random(9) < 0.3, rng.random((3, 9)) < 0.2
        x[:, pm.asarray(rows)] = host[:, rows] = number
        x[pm.asarray(planes)] = host[planes] = number + 1
        np.testing.assert_array_equal(x.numpy(), host)


def test_a_huge_bound_is_not_taken_for_one_from_the_end(device):
    x = xp.arange(4)
    for huge in (2**n - 1 for n in (31, 62, 63, 64)):
        assert (len(x[:-1]), len(x[:huge]), len(x[-1:]), len(x[huge:])) == (3, 4, 1, 0)
