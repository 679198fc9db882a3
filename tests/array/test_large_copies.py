"""Copies, joins and fills that are large enough to get kernels of their own."""

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp

N = 70_001


def _random(rng, shape, dtype):
    return rng.integers(1, 250, shape).astype(dtype)


@pytest.mark.parametrize(
    ("dtype", "shape", "code"),
    [
        (np.uint8, (N, 3), "x.T.copy()"),
        (np.float32, (3, N), "x.T.copy()"),
        (np.float16, (3, 150, 203), "x.mT.copy()"),
        (np.int16, (N // 6, 3, 2), "flip(x, axis=(0, 2)).copy()"),
        (np.uint8, (N,), "x[::-1].copy()"),
        (np.float32, (301, 700), "x[::2, 1::3].copy()"),
        (np.uint8, (N,), "repeat(x, 3)"),
        (np.float32, (N, 5), "concat([x[:, 4:], x[::-1, :2]], axis=1)"),
        (np.uint8, (3, N), "stack([x[2], x[0], x[1]], axis=1)"),
        (np.int16, (301, 703), "roll(x, (5, -9), axis=(0, 1))"),
        (np.float32, (2, 190, 181), "triu(x, k=-7)"),
    ],
)
def test_a_large_copy_is_numpy_s(device, rng, dtype, shape, code):
    host = _random(rng, shape, dtype)
    found = eval(code, {**vars(xp), "x": pm.asarray(host)})
    np.testing.assert_array_equal(found.numpy(), eval(code, {**vars(np), "x": host}), strict=True)


@pytest.mark.parametrize("key", [np.s_[1:, 1:], np.s_[::-1, ::-2], np.s_[:, 2]], ids=str)
def test_a_write_to_a_view_leaves_the_rest_alone(device, rng, key):
    host, values = _random(rng, (N, 4), np.uint8), _random(rng, (4, N), np.uint8)
    array = pm.asarray(host)
    array[key], host[key] = pm.asarray(values).T[key], values.T[key]
    np.testing.assert_array_equal(array.numpy(), host)
    array[key] = host[key] = 7
    np.testing.assert_array_equal(array.numpy(), host)


def test_a_long_list_is_joined_in_groups(device, rng):
    hosts = [_random(rng, (3, n % 4), np.float32) for n in range(13)]
    hosts[10] = hosts[10].astype(np.int8)
    arrays = [pm.asarray(x) for x in hosts]
    arrays[11], hosts[11] = arrays[11].T, hosts[11].T
    for _ in range(3):  # The third call is a replay.
        np.testing.assert_array_equal(xp.concat(arrays, axis=1).numpy(), np.concat(hosts, axis=1))


def test_a_repeated_fill_looks_at_each_number(device):
    array = pm.zeros(8, pm.int8)
    for number in 1, -2, 3, -4:
        array[2:6] = number
        assert array.tolist() == [0, 0, *[number] * 4, 0, 0]
        assert pm.full(2, number + 0.5, pm.float32).tolist() == [number + 0.5] * 2
    with pytest.raises(OverflowError):
        array[2:6] = 128


def test_the_cpu_s_cores_share_a_long_copy_and_a_long_clear(rng):
    host = rng.integers(1, 256, (5 << 20) + 3, np.uint8)
    array = pm.asarray(host, device="cpu")
    np.testing.assert_array_equal(array[1:].copy().numpy(), host[1:])
    # This takes the memory that the copy has just given back.
    assert not pm.zeros(host.size - 1, pm.uint8, device="cpu").numpy().any()


def test_a_vector_is_repeated_by_counts(device, rng):
    host, counts = rng.random(1000), rng.integers(0, 4, 1000)
    counts[[0, 500, -1]] = 0, 3000, 0
    array = pm.asarray(host)
    for given in counts, counts[::-1], counts, 0 * counts:
        np.testing.assert_array_equal(
            xp.repeat(array, pm.asarray(given)).numpy(), host.repeat(given)
        )
    counts[[3, 7]] = -1, -2
    with pytest.raises(ValueError, match="-2 times"):
        xp.repeat(array, pm.asarray(counts))
