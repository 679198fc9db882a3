"""Each way to sort, at the sizes where it changes its method."""

import os
import subprocess
import sys

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.array.engine import sorting
from pumice.array.engine.sorts import merging, on_host, radix


def sample(rng, shape, dtype):
    """With many ties, with the least and the greatest key, and with floats that tie but differ."""
    dtype, size = np.dtype(dtype), np.prod(shape)
    if dtype.kind == "b":
        return rng.random(shape) < 0.3
    if dtype.kind in "iu":
        least, most = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool, odd = rng.integers(least, most, 99, dtype), [least, most]
    else:
        pool, tiny = rng.standard_normal(99).astype(dtype), 2.0**-130
        odd = [np.nan, -np.nan, -0.0, 0.0, np.inf, -np.inf, tiny, -tiny]
    host = rng.choice(pool, shape)
    host.flat[rng.integers(0, max(size, 1), size // 8)] = rng.choice(
        np.array(odd, dtype), size // 8
    )
    return host


def check(host, axis=-1, descending=False, with_values=True, with_indices=True):
    keys = host.astype(np.float32) if host.dtype == pm.bfloat16 else host
    order = np.argsort(np.flip(keys, axis) if descending else keys, axis, kind="stable")
    order = host.shape[axis] - 1 - np.flip(order, axis) if descending else order
    values, indices = sorting.sort(pm.asarray(host), axis, descending, with_values, with_indices)
    if with_indices:
        np.testing.assert_array_equal(indices.numpy(), order, strict=True)
    if with_values:
        assert values.numpy().tobytes() == np.take_along_axis(host, order, axis).tobytes()


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, pm.bfloat16, np.float64])
def test_a_sort_is_stable_and_puts_nan_last(device, rng, dtype):
    check(sample(rng, (9, 40), dtype))
    check(sample(rng, (700, 3), dtype), axis=0)


@pytest.mark.parametrize(
    "shape", [(2, 0), (0, 3), (70, 1), (999, 12), (301, 13), (77, 50), (5, 1152), (3, 1153)]
)
def test_rows_that_fit_a_block_sort_by_themselves(device, rng, shape):
    check(sample(rng, shape, np.float32), descending=True)


@pytest.mark.parametrize("shape", [(3, 4609), (1, 9216), (2, 40_001)])
def test_longer_rows_are_merged(device, rng, shape):
    check(sample(rng, shape, np.uint32))


def test_lines_of_any_axis_and_stride_are_sorted(device, rng):
    host = sample(rng, (3, 500, 30), np.uint32)
    check(host, axis=1)
    found, _ = sorting.sort(pm.asarray(host)[:, ::-2, 3], 1, False, True, True)
    np.testing.assert_array_equal(found.numpy(), np.sort(host[:, ::-2, 3]))


@pytest.mark.parametrize("descending", [False, True])
def test_values_alone_keep_the_order_and_the_bits_of_zeros_and_nans(device, rng, descending):
    check(sample(rng, (7, 300), np.float32), descending=descending, with_indices=False)


def test_a_radix_sort_skips_only_the_digits_that_a_whole_row_shares(device, rng, monkeypatch):
    monkeypatch.setattr(sorting, "_method", lambda *_: radix.sort)
    host = sample(rng, (4, 7001), np.int32)
    host[1] &= 0xFF00
    host[2:] = 5
    host[3, -1] = -(2**20)
    check(host, with_values=False)


@pytest.mark.parametrize("count", [1, 2, 7])
def test_threads_share_the_rows_or_the_parts_of_one(rng, monkeypatch, count):
    monkeypatch.setattr(on_host, "_WORTH_A_THREAD", 100)
    with pm.device("cpu") as device:
        monkeypatch.setattr(device, "multiprocessors", 5)
        check(host := sample(rng, (count, 1001), np.float64))
        check(host, with_indices=False)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_fork_waits_for_a_sort_in_flight_and_the_child_sorts_too():
    code = """if True:
        import os, pumice as pm, pumice.array as xp
        y = xp.sort(xp.arange(1 << 22, 0, -1, device="cpu"))
        if not os.fork():
            os._exit(int(xp.sort(y[::-1])[0]) - 1)
        raise SystemExit(os.waitstatus_to_exitcode(os.wait()[1]))
    """
    subprocess.run([sys.executable, "-Wignore", "-c", code], check=True, timeout=120)


def test_a_sort_that_is_in_flight_at_exit_ends_quietly():
    code = "import pumice as pm, pumice.array as xp; y = xp.sort(pm.zeros(1 << 20, device='cpu'))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert not done.stderr


def test_merging_has_no_race_and_no_index_out_of_range(rng, monkeypatch):
    monkeypatch.setattr(sorting, "_FEW_PAIRS", 0)
    monkeypatch.setattr(merging, "_BLOCKS", (8,))
    with pm.device("debug"):
        check(sample(rng, (3, 20), np.float32))
        check(sample(rng, (1, 150), np.float32))


@pytest.mark.parametrize("shape", [(0, 2, 2), (2, 0, 3), (2, 3, 0), (2, 2, 0, 2)])
def test_an_empty_array_is_sorted_along_any_axis(device, shape):
    for axis in range(len(shape)):
        assert xp.sort(x := xp.zeros(shape), axis=axis).shape == shape
        assert xp.argsort(x, axis=axis).shape == shape
