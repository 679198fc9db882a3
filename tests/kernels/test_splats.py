"""Work items that each add to, or read, the vectors around a place that they load."""

import numpy as np
import pytest

import pumice as pm

AROUND = ((0, 0), (0, 1), (1, 0), (1, 1))


@pm.kernel
def splat(grid, places, values, by_operator: pm.Const[bool]):
    p = pm.global_id()
    i, j, value = places[p, 0], places[p, 1], values[p]
    for down, right in AROUND:
        if by_operator:
            grid[i + down, j + right] += value * (1 + down + 2 * right)
        else:
            pm.atomic.sub(grid, (i + down, j + right), -value * (1 + down + 2 * right))


@pm.kernel
def gather(out, grid, places):
    p = pm.global_id()
    i, j = places[p, 0], places[p, 1]
    out[p] = sum(grid[i + down, j + right] for down, right in AROUND)


def splatted(shape, places, values):
    grid = np.zeros(shape, values.dtype)
    for down, right in AROUND:
        np.add.at(
            grid, tuple((places + np.array([down, right])).T), values * (1 + down + 2 * right)
        )
    return grid


@pytest.mark.parametrize(("width", "by_operator"), [(2, True), (3, False), (4, False), (4, True)])
def test_no_update_is_lost_near_or_far(device, rng, width, by_operator):
    """There are enough for the CPU's cache, on a grid several times its size, held backwards."""
    n, side, item = 40_001, 301, pm.vec[pm.float32, width]
    places = rng.integers(0, side - 1, (n, 2), np.int32)
    places[: n // 2] = np.sort(places[: n // 2] // 8, axis=0)
    values = np.float32(rng.integers(-3, 4, (n, width)))
    grid = pm.zeros((side, side), item)[:: -1 if by_operator else 1]
    splat.over(n)(grid, pm.asarray(places), pm.asarray(values, item), by_operator)
    np.testing.assert_array_equal(grid.numpy(), splatted(grid.shape, places, values))


def test_an_operator_keeps_subnormals_in_a_vector(device):
    item, values = pm.vec[pm.float32, 2], np.float32([[1e-42, 1], [0, 1]])
    grid, places = pm.zeros((2, 2), item), np.zeros((2, 2), np.int32)
    if device.target.startswith("vulkan"):
        pytest.skip("a Vulkan device may flush subnormals everywhere")
    splat.over(2)(grid, pm.asarray(places), pm.asarray(values, item), True)
    np.testing.assert_array_equal(grid.numpy(), splatted(grid.shape, places, values))


def test_one_item_past_the_edge_faults_and_the_rest_is_done(device):
    item, places = pm.vec[pm.float32, 2], np.tile(np.int32([1, 1]), (70, 1))
    places[37] = 2, 3
    grid, out = np.zeros((4, 4, 2), np.float32), np.zeros((70, 2), np.float32)

    @pm.kernel
    def splat_vectors(grid: pm.Array[item], places):
        splat(grid, places, ONES, False)

    @pm.kernel
    def gather_vectors(out: pm.Array[item], grid: pm.Array[item], places):
        gather(out, grid, places)

    with pytest.raises(pm.KernelError, match=r"\(2, 4, 0\)"):
        splat_vectors.over(70)(grid, places)
    np.testing.assert_array_equal(grid, splatted((4, 5, 2), places, np.ones((70, 2)))[:, :4])
    with pytest.raises(pm.KernelError, match=r"\(2, 4, 0\)"):
        gather_vectors.over(70)(out, grid, places)
    assert (out[36, 0], out[37, 0]) == (690, 3)


ONES = pm.constant(np.ones((70, 2), np.float32), pm.vec[pm.float32, 2])
