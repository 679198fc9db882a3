"""Single reductions, as a GPU is given them."""

import operator

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp


@pytest.mark.parametrize(
    ("dtype", "shape", "axis", "start"),
    [
        (np.int8, (70_003,), 0, 0),
        (np.int32, (70_003,), 0, 1),
        (np.int16, (3, 1000), 1, 0),
        (np.int32, (3, 777), 1, 0),
        (np.int64, (2, 9000), 1, 0),
        (np.int32, (1003, 18), 0, 0),
    ],
)
def test_every_item_counts_once(like_a_gpu, rng, dtype, shape, axis, start):
    host = rng.integers(-99, 99, shape, dtype)
    found = xp.sum(pm.asarray(host)[start:], axis=axis)
    np.testing.assert_array_equal(found.numpy(), host[start:].sum(axis))


@pytest.mark.parametrize(("shape", "axis"), [((5000,), 0), ((2, 72), 1), ((300, 16), 0)])
def test_no_index_is_out_of_range_and_no_threads_race(rng, shape, axis):
    host = rng.integers(-99, 99, shape, np.int32)
    x = pm.asarray(host, device="debug")
    np.testing.assert_array_equal(xp.max(x, axis=axis).numpy(), host.max(axis))


@pytest.mark.parametrize("compute", [xp.sum, xp.mean, pm.fuse(lambda x: xp.sum(x * 1))])
def test_one_value_is_read_with_one_wait_and_no_copy(like_a_gpu, monkeypatch, compute):
    x, driver, waits = pm.asarray([4.0]), like_a_gpu.driver, []
    result, block_on = compute(x), driver.block_on
    monkeypatch.setattr(driver, "block_on", lambda event: waits.append(block_on(event)))
    for name in ("copy", "download"):
        monkeypatch.setattr(driver, name, None)
    assert float(result) == 4
    assert len(waits) == 1


@pytest.mark.parametrize("change", [operator.iadd, lambda x, k: pm.copy(x, np.asarray(k + 3.0))])
def test_a_value_that_has_been_changed_is_read_from_the_device(like_a_gpu, change):
    for _ in range(2):  # the second time, by a route
        total = xp.sum(pm.asarray([1.0, 2.0]))
        change(total, 10)
        assert float(total) == 13
