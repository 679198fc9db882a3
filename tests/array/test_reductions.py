"""Reductions at the shapes where their splitting or their schedule changes."""

import operator

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp

SHAPES = [
    ((70_003,), 0),
    ((3000, 50), 1),
    ((5, 20_000), 1),
    ((20_000, 3), 0),
    ((2500, 132), 0),
    ((6, 5, 3000), (0, 2)),
    ((3000, 7, 3), (0, 2)),
]


@pytest.mark.parametrize(("shape", "axis"), SHAPES)
def test_every_item_counts_once(device, rng, shape, axis):
    host = rng.integers(-99, 99, shape, np.int32)
    np.testing.assert_array_equal(xp.sum(pm.asarray(host), axis=axis).numpy(), host.sum(axis))


@pytest.mark.parametrize(("shape", "axis"), [SHAPES[0], SHAPES[3]])
def test_the_first_extreme_wins_a_tie_and_nan_beats_all(device, rng, shape, axis):
    host = rng.integers(0, 50, shape).astype(np.float32)
    x = pm.asarray(host)
    np.testing.assert_array_equal(xp.argmax(x, axis=axis).numpy(), host.argmax(axis))
    x[[19_000, 700]] = host[[19_000, 700]] = np.nan
    np.testing.assert_array_equal(xp.argmax(x, axis=axis).numpy(), host.argmax(axis))
    x[...] = -np.inf
    assert not xp.argmax(x, axis=axis).numpy().any()


def test_a_variance_in_one_pass_keeps_its_digits_and_its_nans(device, rng):
    host = (1e6 + rng.random((4, 30_000))).astype(np.float32)
    host[1, 0], host[2, 9], host[3, 29_999] = 0, np.inf, np.nan
    with np.errstate(invalid="ignore"):
        expected = host.astype(np.float64).var(axis=1)
    np.testing.assert_allclose(xp.var(pm.asarray(host), axis=1).numpy(), expected, rtol=1e-5)


@pytest.mark.parametrize("length", [16_000, 10**7])
def test_a_sum_of_equal_items_is_as_accurate_as_numpys(length):
    ours, theirs = [], []
    for item in np.float32([0.1, 1 / 3, 0.7, 1.1, 0.45, 0.9]):
        host, exact = np.full(length, item), float(item) * length
        ours.append(abs(float(xp.sum(pm.asarray(host, device="cpu"))) / exact - 1))
        theirs.append(abs(float(host.sum()) / exact - 1))
    assert np.mean(ours) <= 1.5 * np.mean(theirs)


def checked_sum(a, b):
    assert a > 0 and b > 0
    return a + b


def test_a_function_gets_only_real_totals_and_may_fault(device):
    x = xp.ones((3, 20_011), pm.int32)
    assert xp.mapreduce(operator.pos, checked_sum, x, axis=1).tolist() == [20_011] * 3
    x[1, 12_345] = 0
    with pytest.raises(pm.KernelError):
        xp.mapreduce(operator.pos, checked_sum, x, axis=1).tolist()


def test_bits_do_not_depend_on_what_was_reduced_before(device, rng):
    x = pm.asarray(rng.random((3000, 1000), np.float32))
    first = xp.sum(x[:, :300], axis=1).numpy()
    for rows in (1, 3, 40, 3000):
        for length in (5, 20, 100, 1000):
            xp.sum(x[:rows, :length], axis=1)
    np.testing.assert_array_equal(xp.sum(x[:, :300], axis=1).numpy(), first)


def softmax(x):
    weights = xp.exp(x - xp.max(x, axis=-1, keepdims=True))
    return weights / xp.sum(weights, axis=-1, keepdims=True)


def test_a_gpu_reads_a_row_once_and_ends_a_long_sum_in_the_same_launch():
    (kernel,) = pm.fuse(softmax).compile(np.zeros((64, 4096), np.float32)).kernels
    assert kernel.assembly.count("ld.global") == kernel.assembly.count("st.global.v4") == 4
    (kernel,) = pm.fuse(xp.var).compile(np.zeros(1 << 20, np.float32)).kernels
    assert "atomicAdd" in kernel.source


@pytest.mark.gpu
@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("columns", [3, 24, 37, 1000, 4096, 100_003, 1 << 21])
def test_large_arrays_on_a_gpu(rng, dtype, columns):
    host = (rng.random(((1 << 23) // columns, columns), np.float32) * 200).astype(dtype)
    x = pm.asarray(host, device="cuda")
    for axis in (0, 1, 0, 1, 0, 1):
        np.testing.assert_array_equal(xp.argmin(x, axis=axis).numpy(), host.argmin(axis))
        rtol = 1e-3 if dtype is np.float16 else 1e-6
        np.testing.assert_allclose(xp.mean(x, axis=axis).numpy(), host.mean(axis, float), rtol)
