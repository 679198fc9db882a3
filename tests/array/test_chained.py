"""The scan and the sort whose blocks wait for each other, which a CPU runs only when told to."""

import operator
from dataclasses import replace

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.array.engine import scanning, sorting
from pumice.array.engine.sorts import radix
from pumice.array.kernels import chained_scan
from pumice.array.kernels.sorts import radix as radix_kernels
from pumice.array.kernels.sorts.keys import Order


def _chain(device, monkeypatch):
    driver = device.driver
    monkeypatch.setattr(driver, "properties", replace(driver.properties, chains_blocks=True))
    monkeypatch.setattr(scanning, "_FEW_CHUNKS", 1)
    monkeypatch.setattr(scanning, "_WORTH_THREADS", 0)
    monkeypatch.setattr(sorting, "_method", lambda *_: radix.sort)
    return device


def _shrink(monkeypatch):
    """Few items fill many tiles, and the kernels are quick to compile."""
    monkeypatch.setattr(scanning, "_CHAINED_BLOCK", 96)
    monkeypatch.setattr(scanning, "_THREAD_BYTES", 32)
    monkeypatch.setattr(radix, "_MAX_SHARE", 2)


@pytest.fixture
def chained(device, needs, monkeypatch):
    """A GPU keeps the sizes that it ships with."""
    needs("progress between blocks")
    if device.name == "cpu":
        _shrink(monkeypatch)
    return _chain(device, monkeypatch)


@pytest.fixture
def debug(monkeypatch):
    _shrink(monkeypatch)
    with pm.device("debug") as device:
        yield _chain(device, monkeypatch)


@pm.struct
class Affine:
    scale: pm.uint32
    shift: pm.uint32


def then(f, g):
    """Associative, and far from commutative."""
    return Affine(f.scale * g.scale, f.shift * g.scale + g.shift)


def _check_composition(rng, length):
    host = np.zeros(length, Affine.dtype)
    host["scale"], host["shift"] = rng.integers(0, 2**32, (2, length), np.uint32) | 1
    shift = 0
    expected = [shift := (shift * a + b) % 2**32 for a, b in host.tolist()]
    assert xp.scan(then, pm.asarray(host)).numpy()["shift"].tolist() == expected


def test_a_scan_of_records_keeps_their_order_through_every_level(chained, rng):
    _check_composition(rng, 400_001 if chained.name == "cpu" else 4_200_001)


@pytest.mark.parametrize(("shape", "axis"), [((1, 20_000), 1), ((3, 9001), 1), ((2304,), 0)])
def test_each_line_is_scanned_by_itself(chained, rng, shape, axis):
    host = rng.integers(-99, 99, shape).astype(np.float64)
    found = xp.cumulative_sum(pm.asarray(host), axis=axis)
    np.testing.assert_array_equal(found.numpy(), host.cumsum(axis))


def test_a_scan_leaves_its_streams_board_clear_for_the_next(chained, rng):
    for _ in range(4):
        host = rng.integers(-99, 99, (2, 50_001)).astype(np.float64)
        found = xp.cumulative_sum(pm.asarray(host), axis=1)
        assert float(xp.sum(found)) == host.cumsum(1).sum()
        np.testing.assert_array_equal(found.numpy(), host.cumsum(1))


def test_a_long_running_sum_is_accurate_and_repeats_its_bits(chained, rng):
    x = pm.asarray(host := rng.random(2_000_003 if chained.name == "cpu" else 1 << 26, np.float32))
    first, again = (xp.cumulative_sum(x).numpy() for _ in range(2))
    np.testing.assert_allclose(first, host.cumsum(dtype=np.float64), rtol=5e-7)
    np.testing.assert_array_equal(first, again)


def _floats(rng, shape):
    host = rng.standard_normal(shape).astype(np.float16)
    host.flat[rng.integers(0, host.size, 60)] = [np.nan, -np.nan, -0.0, 0.0, np.inf, -np.inf] * 10
    return host


@pytest.mark.parametrize("shape", [(3, 20_001), (1, 4 * 3072), (5, 300)])
def test_a_sort_is_stable_and_puts_nan_last(chained, rng, shape):
    host = _floats(rng, shape)
    values, indices = (y.numpy() for y in sorting.sort(pm.asarray(host), 1, False, True, True))
    np.testing.assert_array_equal(indices, np.argsort(host, kind="stable"), strict=True)
    assert values.tobytes() == np.take_along_axis(host, indices, 1).tobytes()


def test_a_row_too_long_for_32_bits_sorts_in_descending_order(chained, rng, monkeypatch):
    monkeypatch.setattr(radix, "_LONGEST_IN_32_BITS", 5000)
    host = rng.choice(rng.integers(-(2**63) + 1, 2**63, 500), 20_001)
    found = xp.sort(pm.asarray(host), descending=True)
    np.testing.assert_array_equal(found.numpy(), np.sort(host)[::-1])


def test_each_replay_of_a_graph_starts_from_a_clear_board(chained, rng):
    x, stream = pm.zeros(20_000, pm.float16), chained.stream()
    with stream, stream.capture() as graph:
        sums = xp.cumulative_sum(xp.argsort(x))
    for _ in range(2):
        x[:] = host = _floats(rng, x.size)
        graph.replay()
        np.testing.assert_array_equal(sums.numpy(), np.argsort(host, kind="stable").cumsum())


@pm.kernel
def look_back(found, posts):
    if pm.global_id() == 0:
        found[0] = radix_kernels._look_back(posts, len(posts))
    else:
        pm.atomic.store(posts, 3, 1 + 7)


@pytest.mark.parametrize("nearer", range(6))
def test_a_look_back_waits_for_a_late_count_and_stops_at_the_nearest_end(debug, nearer):
    found = np.zeros(1, np.int32)
    posts = np.array([~5, ~1000, 1 + 0, 0, *[1 + 20] * nearer], np.int32)
    look_back.over(2)(found, posts)
    assert found[0] == 1000 + 7 + 20 * nearer


def test_a_scan_has_no_race(debug, rng, monkeypatch):
    monkeypatch.setattr(chained_scan, "FAN", 2)
    monkeypatch.setattr(scanning, "_THREAD_BYTES", 16)
    monkeypatch.setattr(scanning, "_BLOCK", 32)
    _check_composition(rng, 7 * 96 - 1)


def test_a_sort_has_no_race_and_no_index_out_of_range(debug, rng, monkeypatch):
    monkeypatch.setattr(radix, "_MAX_SHARE", 1)
    host = rng.integers(0, 256, 300, np.uint8)
    found = xp.argsort(pm.asarray(host))
    np.testing.assert_array_equal(found.numpy(), np.argsort(host, kind="stable"))


def test_a_gpu_scans_in_accesses_of_16_bytes_with_no_checks():
    lines, tickets = pm.ArraySpec(pm.float32, 2), pm.ArraySpec(pm.int32, 1)
    arrays = lines, lines, tickets, pm.ArraySpec(pm.uint64, 3), None
    code = chained_scan.scan.compile(
        *arrays, operator.add, np.float32, np.uint32, 1, 4, True, block=256
    )
    assert code.source.count("Pack<float, 4>") == 2
    assert "fault" not in code.source


def test_a_gpu_sorts_with_its_keys_in_registers():
    rows, table = pm.ArraySpec(pm.uint32, 2), pm.ArraySpec(pm.int32, 3)
    arrays = rows, None, rows, None, table, pm.ArraySpec(pm.int32, 1), table
    order = Order(np.uint32, "unsigned", False)
    code = radix_kernels.sweep.compile(*arrays, 0, order, radix._MAX_SHARE, block=256)
    assert ".local" not in code.assembly
    assert not code.spill_bytes
