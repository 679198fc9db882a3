"""Map, reduce and scan, at the sizes where each changes its method."""

import math
import operator

import numpy as np
import pytest

import pumice as pm
import pumice.array as xp
from pumice.array.engine.mapping import apply_into


def same(x):
    return x


@pm.struct
class Affine:
    scale: pm.uint32
    shift: pm.uint32


def affine(x):
    return Affine(x | 1, x)


def then(f, g):
    """Associative, and far from commutative."""
    return Affine(f.scale * g.scale, f.shift * g.scale + g.shift)


def composed(numbers):
    shift, shifts = 0, []
    for x in numbers.tolist():
        shifts.append(shift := (shift * (x | 1) + x) % 2**32)
    return shifts


def test_map_broadcasts_views_and_numbers(device, rng):
    a, b = rng.random((5, 1, 70), np.float32), rng.integers(0, 9, (70, 6), np.int16)
    found = xp.map(lambda x, y, k: x * y + k, pm.asarray(a)[::-1], pm.asarray(b).T, 0.5)
    assert found.dtype == np.float32
    np.testing.assert_allclose(found.numpy(), a[::-1] * b.T + 0.5, rtol=1e-6)


def test_map_takes_and_gives_records_and_sees_changed_captures(device):
    x, k = pm.asarray(np.arange(4, dtype=np.uint32)), 1

    def shifted(f):
        return f.shift + k

    assert xp.map(shifted, xp.map(affine, x)).numpy().tolist() == [1, 2, 3, 4]
    k = 0.5
    assert xp.map(shifted, xp.map(affine, x)).numpy().tolist() == [0.5, 1.5, 2.5, 3.5]


def test_an_update_in_place_reads_what_overlaps_as_it_was(device):
    x = pm.asarray(host := np.arange(1000))
    apply_into(x, operator.add, x, x[::-1])
    np.testing.assert_array_equal(x.numpy(), host + host[::-1])


@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((), None),
        ((1,), 0),
        ((33,), 0),
        ((300_001,), None),
        ((40, 1030), 1),
        ((5000, 20), 0),
        ((5000, 3), 0),
        ((3, 50, 4, 9), (1, 3)),
        ((3, 50, 4, 9), (0, 2)),
        ((4, 0), 1),
        ((4, 0), 0),
        ((4, 5), ()),
    ],
)
def test_mapreduce_sums_over_any_axes(device, rng, shape, axis):
    host = rng.integers(-99, 99, shape, np.int8)
    for view in (same, lambda x: x[..., ::-1] if x.ndim else x):
        found = xp.mapreduce(same, operator.add, view(pm.asarray(host)), axis=axis, keepdims=True)
        np.testing.assert_array_equal(
            found.numpy(), view(host).sum(axis, keepdims=True), strict=True
        )


def test_a_long_sum_is_as_accurate_as_a_pairwise_one_and_repeats_its_bits(device):
    x = pm.full((1 << 19, 16), 0.1, pm.float32)
    for axis, count in ((None, x.size), (0, len(x))):
        first, again = (xp.mapreduce(same, operator.add, x, axis=axis).numpy() for _ in range(2))
        np.testing.assert_allclose(first, count * float(np.float32(0.1)), rtol=2e-6)
        np.testing.assert_array_equal(first, again)


def test_mapreduce_applies_its_function_and_starts_from_init(device, rng):
    host = rng.random(999, np.float32)
    found = xp.mapreduce(math.sin, operator.add, pm.asarray(host), init=10)
    np.testing.assert_allclose(found.numpy(), 10 + np.sin(host).sum(), rtol=1e-6)
    assert float(xp.mapreduce(same, max, pm.asarray(host)[:0], init=-1)) == -1
    with pytest.raises(ValueError, match="no elements"):
        xp.mapreduce(same, max, pm.asarray(host)[:0])


@pytest.mark.parametrize("length", [1, 20, 200, 70_001])
def test_mapreduce_and_scan_keep_the_order_of_the_items(device, rng, length):
    x = pm.asarray(host := rng.integers(0, 2**32, length, np.uint32))
    assert xp.mapreduce(affine, then, x).numpy()["shift"] == composed(host)[-1]
    assert xp.scan(then, xp.map(affine, x)).numpy()["shift"].tolist() == composed(host)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((3, 2049), 1), ((2, 70_001), 1), ((2049, 3), 0), ((70, 2, 5000), 0), ((0, 3), 1)],
)
def test_scan_runs_along_any_axis(device, rng, shape, axis):
    host = rng.integers(-99, 99, shape, np.int8)
    found = xp.scan(operator.add, pm.asarray(host)[::-1], axis=axis)
    np.testing.assert_array_equal(found.numpy(), host[::-1].cumsum(axis), strict=True)


def test_bad_shapes_axes_and_devices_are_named(device):
    x = pm.zeros((2, 3))
    with pytest.raises(ValueError, match=r"\(2, 3\) \(2,\)"):
        xp.map(max, x, pm.zeros(2))
    with pytest.raises(np.exceptions.AxisError):
        xp.mapreduce(same, max, x, axis=2)
    with pytest.raises(ValueError, match="debug"):
        xp.map(max, x, pm.zeros(3, device="debug"))
    with pytest.raises(TypeError, match="a number or a record"):
        xp.map(lambda v: (v, v), x)


@pytest.mark.parametrize("dtype", [np.uint8, np.float64, np.complex64])
@pytest.mark.parametrize("order", [(0, 2, 1), (2, 1, 0), (2, 0, 1)])
def test_a_transposed_copy_goes_through_tiles_with_ragged_edges(device, rng, dtype, order):
    host = rng.integers(0, 200, (33, 40, 70)).astype(dtype)
    found = xp.permute_dims(pm.asarray(host)[::-1], order).copy()
    np.testing.assert_array_equal(found.numpy(), host[::-1].transpose(order))
