"""Masks and arrays of integers as indices, against NumPy's."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import pumice as pm
import pumice.array as xp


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
    for _ in range(150):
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
        (IndexError, r"index -4 .* axis 1 .* \(2, 3\)", ([0, 1], [0, -4]), 1),
        (IndexError, r"index 2 .* axis 0 .* \(2, 3\)", (2, [0]), 1),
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
        (IndexError, r"index 3 .* \(2, 3\)", lambda: xp.take_along_axis(x, index)),
        (ValueError, r"\(1,\) .* \(2, 3\)", lambda: xp.take_along_axis(x, index[0])),
        (ValueError, "needs an `axis`", lambda: xp.take(x, index[0])),
        (TypeError, "bool", lambda: xp.take(x[0], pm.zeros(3, pm.bool))),
    ]:
        with pytest.raises(error, match=text):
            call()
