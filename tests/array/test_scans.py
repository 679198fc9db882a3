"""Scans of rows and columns, at the sizes where they change their method."""

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.array.engine import scanning


def then(f, g):
    """Compose two maps `x * scale + shift` of 16 bits. It is far from commutative."""
    scale = g >> 16
    return (f >> 16) * scale << 16 | (f & 0xFFFF) * scale + (g & 0xFFFF) & 0xFFFF


def check_order(rng, shape, axis):
    host = rng.integers(0, 2**32, shape, np.uint32) | np.uint32(1 << 16)
    expected, step = np.moveaxis(host, axis, 0).copy(), 1
    while step < len(expected):
        expected[step:], step = then(expected[:-step], expected[step:]), 2 * step
    found = xp.scan(then, pm.asarray(host), axis=axis).numpy()
    np.testing.assert_array_equal(found, np.moveaxis(expected, 0, axis))


@pytest.mark.parametrize("shape", [(301, 1), (301, 3), (99, 50), (9, 255), (3, 4100), (1, 150_001)])
def test_a_row_is_combined_in_order(device, rng, shape):
    check_order(rng, shape, 1)


@pytest.mark.parametrize("shape", [(1, 50_001, 3), (3, 700, 70), (5, 3, 2000)])
def test_a_column_is_combined_in_order(device, rng, shape):
    check_order(rng, shape, 1)


def test_the_totals_of_very_many_pieces_are_scanned_too(device, rng, monkeypatch):
    monkeypatch.setattr(scanning, "_MOST_IN_TURN", 2)
    check_order(rng, (1, 170_001), 1)


@pytest.mark.parametrize(("shape", "axis"), [((2, 600_000), 1), ((100_000, 12), 0)])
def test_a_running_sum_of_equal_floats_stays_accurate(device, shape, axis):
    host = np.full(shape, 0.1, np.float32)
    found = xp.cumulative_sum(pm.asarray(host), axis=axis).numpy()
    np.testing.assert_allclose(found, host.cumsum(axis, np.float64), rtol=1e-6)


@pytest.mark.filterwarnings("ignore:overflow")
@pytest.mark.parametrize("shape", [(3, 20, 1), (1, 130, 2)])
def test_teams_have_no_race_and_no_index_out_of_range(rng, monkeypatch, shape):
    monkeypatch.setattr(scanning, "_BLOCK", 64)
    monkeypatch.setattr(scanning, "_RUN_BYTES", 4)
    monkeypatch.setattr(scanning, "_FEW_CHUNKS", 1)
    with pm.device("debug") as device:
        monkeypatch.setattr(device, "multiprocessors", 2)
        check_order(rng, shape, 1)


def test_large_records_are_scanned_down_few_columns(device, rng):
    def earlier(a, b):
        return a

    host = rng.random((5001, 3, 5), np.float32).view([("v", "f4", (5,))])[..., 0]
    found = xp.scan(earlier, pm.asarray(host), axis=0).numpy()
    np.testing.assert_array_equal(found, np.broadcast_to(host[0], host.shape))
