"""The hash grid finds what brute force finds."""

import math

import numpy as np
import pytest

import pumice as pm
from pumice.spatial import HashGrid, hashing
from tests.devices import WITH_DEBUG


@pm.kernel
def visit(visits, grid, queries, radii):
    i = pm.global_id()
    for j in grid.near(queries[i], radii[i]):
        visits[i, j] += 1


def visits(grid, count, queries, radii):
    found = np.zeros((len(queries), max(count, 1)), np.int32)
    visit.over(len(queries))(found, grid, queries, np.full(len(queries), radii, queries.dtype))
    return found[:, :count]


def assert_finds(grid, points, queries, radii):
    """Coordinates are multiples of a power of two, so the distances that matter are exact."""
    with np.errstate(all="ignore"):
        squared = ((points.astype(float) - queries.astype(float)[:, None]) ** 2).sum(-1)
        radii = np.full(len(queries), radii, float)
        wanted = (np.sqrt(squared) <= radii[:, None]) & np.isfinite(squared)
    assert np.array_equal(visits(grid, len(points), queries, radii), wanted)
    return wanted


def scattered(rng, count, dimensions=3, dtype=np.float32, extent=2):
    return (rng.integers(-16 * extent, 16 * extent, (count, dimensions)) / 16).astype(dtype)


@WITH_DEBUG
@pytest.mark.parametrize(("dimensions", "dtype"), [(3, np.float32), (2, np.float64)])
def test_any_radius_finds_each_neighbour_once(device, needs, rng, dimensions, dtype):
    if dtype is np.float64:
        needs("float64")
    count, queries = (24, 8) if device.name == "debug" else (250, 400)
    points = scattered(rng, count, dimensions, dtype)
    points[:6] = points[6]
    points[-3:, 0] = math.nan, math.inf, -math.inf
    near = points[rng.integers(0, count, queries)]
    radii = np.resize([0.25, 0, 0.5, 0.625, 3, math.inf, -1, math.nan], queries)
    grid = HashGrid(points, 0.3)
    assert assert_finds(grid, points, near, radii).sum() > queries
    assert sorted(grid.order.tolist()) == list(range(count))


def test_cells_that_collide_and_rows_that_wrap(device, rng):
    """256 points in 512 buckets, over a box of far more cells, with each width of query."""
    points, queries = scattered(rng, 256, extent=1), scattered(rng, 1500, extent=1)
    grid = HashGrid(points, 1 / 16)
    assert assert_finds(grid, points, queries, rng.integers(0, 8, 1500) / 32).sum() > 300


def test_coordinates_are_unbounded(device, rng):
    centres = np.float32([0, -1e4, 3e7, -1e10, 2.0**63, -1e19, 1e30, -3e38])
    points = scattered(rng, 240, extent=1) + np.repeat(centres, 30)[:, None]
    assert assert_finds(HashGrid(points, 0.5), points, points, 0.5).sum() > 2 * len(points)


def test_a_rebuild_takes_any_number_of_points(device, rng):
    grid, queries = HashGrid(np.zeros((0, 3), np.float32), 0.5), scattered(rng, 50)
    assert not visits(grid, 1, queries, math.inf).any()
    for points in (scattered(rng, 1), scattered(rng, 700), np.zeros((700, 3), np.float32)):
        grid.rebuild(points)
        assert assert_finds(grid, points, queries, 2).any()


def test_builds_that_are_planned_alike_keep_their_own_cells(device, rng):
    for size in (0.5, 0.5, 0.5, 0.25, 0.25, 0.25, 0.5):
        points = scattered(rng, 100, extent=1)
        assert_finds(HashGrid(points, size), points, points, 0.5)


@pm.kernel(float=pm.float32)
def summarize(out, grid, points):
    """Sums whose bits depend on the order, and a loop that ends early."""
    i, total, digest, first = grid.order[pm.global_id()], 0.0, 0, -1
    for j, offset in grid.offsets(points[i], 0.5):
        total, digest = total + offset.x * j, (digest * 31 + j) % 8191
    for j in grid.near(points[i], 0.5):
        first = j
        break
    out[i] = total, digest, first


def test_the_order_is_the_same_on_every_run_and_in_a_graph(device, rng):
    host = scattered(rng, 3000)
    points, out = pm.asarray(host), pm.empty((3000, 3), pm.float32)
    grid = HashGrid(points, 0.5)
    summarize.over(3000)(out, grid, points)
    wanted, offsets = out.numpy().copy(), host - host[:, None]
    is_near = (offsets**2).sum(-1) <= 0.25
    assert np.array_equal(wanted[:, 0], (offsets[..., 0] * is_near) @ np.arange(3000))
    assert is_near[np.arange(3000), wanted[:, 2].astype(int)].all()

    with device.stream().capture() as graph:
        grid.rebuild(points)
        summarize.over(3000)(out, grid, points)
    for values in (scattered(rng, 3000), host, host):
        pm.copy(points, values)
        graph.replay()
        assert np.array_equal(out.numpy(), wanted) == (values is host)


@pytest.mark.parametrize(("count", "dimensions"), [(0, 2), (0, 3), (5000, 2), (5000, 3)])
def test_the_reach_is_the_largest_cube_with_no_collision(count, dimensions):
    table = hashing.table_for(count, dimensions, 1)
    for side in (table.reach, table.reach + 1):
        cells = np.indices((side,) * dimensions).reshape(dimensions, -1)
        buckets = np.dot((1, *table.steps), cells) & table.mask
        assert (len(set(buckets)) == len(buckets)) == (side == table.reach)
    assert table.reach > (table.mask + 1) ** (1 / dimensions) / 2


def test_bad_input_is_named():
    points = np.zeros((4, 3), np.float32)
    for size in (0, -1, math.nan, math.inf):
        with pytest.raises(ValueError, match="`cell_size` must be a positive float32"):
            HashGrid(points, size)
    with pytest.raises(ValueError, match=r"shape \(n, 2\) or \(n, 3\), not \(3, 4\)"):
        HashGrid(points.T, 1)
    with pytest.raises(TypeError, match="float32 or float64, not int32"):
        HashGrid(points.astype(np.int32), 1)
    grid = HashGrid(points, 1)
    with pytest.raises(TypeError, match="float32, as before, not float64"):
        grid.rebuild(points.astype(float))
    with pytest.raises(pm.PumiceError, match="only inside a"):
        next(grid.near((0, 0, 0), 1))
    with pytest.raises(pm.KernelError, match="one coordinate for each axis"):
        visits(grid, 4, np.zeros((1, 4), np.float32), 1)


@pytest.mark.parametrize("radius", [1e-26, 1e29])
def test_a_radius_past_the_range_is_a_fault(device, radius):
    points = np.eye(3, dtype=np.float32) * np.float32(radius)
    with pytest.raises(pm.KernelError, match=r"test_grid\.py.*change the unit of length"):
        visits(HashGrid(points, radius), 3, points, radius)


def test_a_kernel_cannot_build_a_grid():
    points = np.zeros((4, 3), np.float32)
    for build in (lambda grid, x: grid.rebuild(x), lambda grid, x: HashGrid(x, 1)):
        with pytest.raises(pm.CompileError, match="is for the host"):
            pm.kernel(build).over(1)(HashGrid(points, 1), points)


def test_an_entry_is_one_load_with_no_check():
    """Its floats and its integer are merged, and nothing is computed in float64."""
    arguments = np.zeros((1, 1), np.int32), HashGrid(x := np.zeros((1, 3), np.float32), 1), x, x[0]
    compiled = visit.compile(*arguments, target="cuda:sm_90")
    assert (
        "Pack<int, 4>" in compiled.source and "double" not in compiled.source.split("__global__")[1]
    )
    assert "_entries` is still checked" not in str(compiled.explain())
