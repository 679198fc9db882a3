"""Thin triangles, extreme scales and misuse give a right answer or a clear error."""

import math

import numpy as np
import pytest

import pumice as pm
from pumice.spatial import BoxBVH, HashGrid, TriangleBVH
from tests.devices import WITH_DEBUG
from tests.spatial.test_trees import gaps_to_triangles, soup, weighted


def cast(found, tree, origins, directions):
    i = pm.global_id()
    hit = tree.closest_hit(origins[i], directions[i])
    found[i] = hit.distance, hit.primitive, *hit.barycentrics


CASTS = {False: pm.kernel(cast), True: pm.kernel(cast, fastmath=True)}


def hits(corners, origins, directions, fastmath=False):
    found, tree = np.zeros((len(origins), 4), np.float32), TriangleBVH(corners.reshape(-1, 3))
    CASTS[fastmath].over(len(origins))(found, tree, origins, directions)
    return found[:, 0], found[:, 1].astype(int), found[:, 2:]


@pm.kernel
def measure(gaps, tree, points, radius):
    i = pm.global_id()
    gaps[i] = tree.nearest(points[i], radius).distance


def gaps_of(tree, points, radius=math.inf):
    gaps = np.zeros(len(points), np.float32)
    measure.over(len(points))(gaps, tree, np.float32(points), radius)
    return gaps


@WITH_DEBUG
@pytest.mark.parametrize("fastmath", [False, True])
def test_a_hit_lies_on_its_triangle_however_thin_that_looks(device, rng, fastmath):
    """Rays are aimed near triangles of each width, from in their planes and from outside them."""
    count, total = 12 if device.name == "debug" else 20_000, 0
    for width, height in [(0, 1), (1e-6, 1), (1e-4, 1), (1e-2, 1), (1, 0), (1, 1e-5), (1, 1e-2)]:
        turn = np.linalg.qr(rng.normal(size=(3, 3)))[0]
        corners = np.float32(rng.permutation([[0, 0, 0], [1, 0, 0], [0.3, width, 0]]) @ turn)[None]
        origins = np.float32(rng.normal(size=(count, 3)) * [1, 1, height] @ turn)
        directions = np.float32(rng.uniform(-0.2, 1.2, (count, 3)) * [1, width, 0] @ turn - origins)
        distances, indices, weights = hits(corners, origins, directions, fastmath)
        is_hit = indices >= 0
        reached = origins[is_hit] + distances[is_hit, None].astype(float) * directions[is_hit]
        assert ((weights >= 0) & (weights <= 1)).all() and (weights.sum(1) < 1 + 1e-6).all()
        assert np.allclose(weighted(corners, indices, weights)[is_hit], reached, 0, 1e-5)
        total += is_hit.sum()
    assert total > count


@pytest.mark.parametrize("fastmath", [False, True])
@pytest.mark.parametrize("scale", [1e-12, 1, 1e17])
def test_no_ray_leaves_a_closed_mesh_of_slivers(device, rng, scale, fastmath):
    """Two cones meet in a ring, whose vertices lie together in pairs. Rays aim at their edges."""
    angles = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    angles = np.stack([angles, angles + np.geomspace(1e-8, 1e-2, 24)], 1).ravel()
    ring = np.stack([np.cos(angles), np.sin(angles), 0 * angles], 1)
    vertices = np.vstack([ring, [[0, 0, 1], [0, 0, -1]]]) @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    faces = [(k, (k + 1) % 48, tip) for k in range(48) for tip in (48, 49)]
    corners = np.float32(vertices * scale)[faces]
    ends = np.stack([rng.permutation(x)[:2] for x in corners] * 500).reshape(-1, 2, 3)
    part = rng.uniform(-0.2, 1, (len(ends), 1)).clip(0)
    origins = np.float32(rng.uniform(-0.3, 0.3, (len(ends), 3)) * scale)
    directions = np.float32(ends[:, 0] * (1 - part) + ends[:, 1] * part - origins)
    assert np.allclose(hits(corners, origins, directions, fastmath)[0], 1, 0, 1e-4)


@WITH_DEBUG
@pytest.mark.parametrize("scale", [1e-12, 1e10, 1e17])
def test_nearest_at_any_scale_in_the_range(device, rng, scale):
    corners = soup(rng, 3) * np.float32(scale)
    points = np.float32(corners.mean(1).repeat(4, 0) + rng.normal(0, 0.05 * scale, (12, 3)))
    wanted = gaps_to_triangles(corners, points).min(1)
    assert np.allclose(
        gaps_of(TriangleBVH(corners.reshape(-1, 3)), points), wanted, 0, 1e-6 * scale
    )


@WITH_DEBUG
@pytest.mark.parametrize(("scale", "count"), [(1e-20, 1), (1e20, 3)])
def test_a_mesh_past_the_range_is_a_fault(device, rng, scale, count):
    with pytest.raises(pm.KernelError, match=r"must be from 1e-13 to 1e\+18"):
        TriangleBVH(soup(rng, count).reshape(-1, 3) * np.float32(scale))
        device.synchronize()


@WITH_DEBUG
def test_a_distance_past_the_range_is_a_fault(device):
    def point_at(x):
        return BoxBVH(np.float32([[[x, 0], [x, 0]]]))

    assert gaps_of(point_at(1e30), [[0, 0]], radius=5.0) == math.inf
    assert gaps_of(point_at(1e-30), [[1e-30, 0], [2, 0]]).tolist() == [0, 2]
    for x in (1e30, 1e-30):
        with pytest.raises(pm.KernelError, match=r"test_limits\.py.*change the unit of length"):
            gaps_of(point_at(x), [[0, 0]])


@WITH_DEBUG
@pytest.mark.parametrize("index", [4, -1])
def test_a_bad_index_is_named_with_its_row(device, index):
    with pytest.raises(pm.KernelError, match=rf"row 1 of `triangles` is \(0, {index}, 2\), but"):
        TriangleBVH(np.zeros((4, 3), np.float32), [[0, 1, 2], [0, index, 2]])
        device.synchronize()


MISUSES = [
    (lambda x, grid, tree: tree.nearest((0, 0)), "one coordinate for each axis"),
    (lambda x, grid, tree: tree.any_hit(x[0], pm.vec(1, 0)), "one coordinate for each axis"),
    (lambda x, grid, tree: sum(grid.near((0, 0), 1)), "one coordinate for each axis"),
    (lambda x, grid, tree: tree.refit(x), "`BVH.refit` is for the host"),
    (lambda x, grid, tree: tree.rebuild(x), "`BVH.rebuild` is for the host"),
    (lambda x, grid, tree: TriangleBVH(x), "`TriangleBVH` is for the host"),
]


@pm.kernel
def attempt(misuse, x, grid, tree):
    misuse(x, grid, tree)


@WITH_DEBUG
def test_misuse_is_refused_at_the_users_line(device):
    x = np.zeros((3, 3), np.float32)
    grid, tree = HashGrid(x, 1), TriangleBVH(x)
    for misuse, message in MISUSES:
        with pytest.raises(pm.CompileError, match=message) as caught:
            attempt.over(1)(misuse, x, grid, tree)
        place = caught.value.diagnostics[0].location
        assert (place.file, place.line) == (__file__, misuse.__code__.co_firstlineno)
