"""The trees find what brute force finds."""

import math

import numpy as np
import pytest

import pumice as pm
from pumice.spatial import BoxBVH, TriangleBVH
from tests.devices import WITH_DEBUG
from tests.graphics import references

ANSWER = np.dtype(
    [
        *[("distance", "f4"), ("primitive", "i4"), ("weights", "f4", 2), ("is_hit", "i4")],
        *[("gap", "f4"), ("nearest", "i4"), ("nearest_weights", "f4", 2)],
    ]
)


@pm.kernel
def ask(answers, points, met, touched, tree, origins, directions, limits):
    """Every query: along a ray, from its origin, and in the box from there along its direction."""
    i = pm.global_id()
    origin, direction, near, far = origins[i], directions[i], limits[0], limits[1]
    nearest = tree.nearest(origin, far)
    is_hit = tree.any_hit(origin, direction, near, far)
    answers[i] = *tree.closest_hit(origin, direction, near, far), is_hit, *nearest[:3]
    points[i] = nearest.point
    for hit in tree.hits(origin, direction, near, far):
        met[i, hit.primitive] += 1
    high = pm.vec(origin[k] + abs(direction[k]) for k in range(len(nearest.point)))
    for index in tree.overlapping(origin, high):
        touched[i, index] += 1


def asked(tree, count, origins, directions, near=0, far=math.inf):
    answers, points = np.zeros(len(origins), ANSWER), np.zeros_like(origins)
    met, touched = np.zeros((2, len(origins), max(count, 1)), np.int32)
    limits = np.array([near, far], origins.dtype)
    ask.over(len(origins))(answers, points, met, touched, tree, origins, directions, limits)
    return answers, points, met[:, :count], touched[:, :count]


def touching(low, high, origins, directions):
    return (
        np.maximum(low, origins[:, None]) <= np.minimum(high, (origins + abs(directions))[:, None])
    ).all(-1)


def gaps_to_triangles(corners, points):
    """The least distance to an edge, or to the plane where a point is over the triangle."""
    corners = corners.astype(float)
    edges, offsets = np.roll(corners, -1, 1) - corners, points[:, None, None] - corners
    normal = np.cross(edges[:, 0], edges[:, 1])
    with np.errstate(all="ignore"):
        along = np.nan_to_num((offsets * edges).sum(-1) / (edges**2).sum(-1)).clip(0, 1)
        to_plane = abs((offsets[:, :, 0] * normal).sum(-1)) / np.linalg.norm(normal, axis=-1)
    to_edges = np.linalg.norm(offsets - along[..., None] * edges, axis=-1).min(-1)
    is_over = ((np.cross(edges, offsets) * normal[:, None]).sum(-1) > 0).all(-1)
    return np.where(is_over, to_plane, to_edges)


def soup(rng, count):
    return (rng.uniform(-1, 1, (count, 1, 3)) + rng.normal(0, 0.4, (count, 3, 3))).astype("f4")


def assert_right(tree, corners, rng, rays=300, near=0, far=math.inf):
    origins, directions = rng.uniform(-1, 1, (2, rays, 3)).astype(np.float32)
    directions[::4] *= np.eye(3, dtype=np.float32)[rng.integers(0, 3, len(directions[::4]))]
    answers, points, met, touched = asked(tree, len(corners), origins, directions, near, far)

    with np.errstate(all="ignore"):
        each = [
            references.closest_hits(x[None], np.hstack([origins, directions]), near, far)
            for x in corners
        ]
    distances, sure = np.array([x.distance for x in each]).T, np.all([x.sure for x in each], 0)
    assert sure.mean() > 0.7 and np.array_equal(met[sure], np.isfinite(distances[sure]))
    assert np.allclose(answers["distance"][sure], distances.min(1)[sure], rtol=1e-3, atol=1e-4)
    is_hit = answers["primitive"] >= 0
    assert np.array_equal(answers["is_hit"], is_hit)
    reached = (origins + np.where(is_hit, answers["distance"], 0)[:, None] * directions)[is_hit]
    assert np.allclose(
        weighted(corners, answers["primitive"], answers["weights"])[is_hit], reached, atol=1e-4
    )

    gaps = gaps_to_triangles(corners, origins).min(1)
    assert np.allclose(answers["gap"], np.where(gaps <= far, gaps, np.inf), atol=1e-5)
    on_triangles = weighted(corners, answers["nearest"], answers["nearest_weights"])
    is_found = answers["nearest"] >= 0
    assert np.array_equal(is_found, gaps <= far)
    assert np.allclose(points[is_found], on_triangles[is_found], atol=1e-5)
    assert np.allclose(
        np.linalg.norm(points - origins, axis=1)[is_found], gaps[is_found], atol=1e-5
    )
    assert np.array_equal(touched, touching(corners.min(1), corners.max(1), origins, directions))
    return is_hit


def weighted(corners, indices, weights):
    a, b, c = corners[indices].transpose(1, 0, 2)
    return a + weights[:, :1] * (b - a) + weights[:, 1:] * (c - a)


@WITH_DEBUG
def test_every_query_on_triangles(device, rng):
    count, rays = (9, 16) if device.name == "debug" else (70, 300)
    corners, order = soup(rng, count), rng.permutation(3 * count)
    tree = TriangleBVH(corners.reshape(-1, 3)[order], order.argsort().reshape(-1, 3))
    assert assert_right(tree, corners, rng, rays).any()
    assert not assert_right(tree, corners, rng, rays, near=0.125, far=0.25).all()


DEGENERATE = {
    "one": lambda x: x[:1],
    "equal centres": lambda x: x - (x.min(1, keepdims=True) + x.max(1, keepdims=True)) / 2,
    "all the same": lambda x: np.repeat(x[:1], 17, 0),
    "each half the last": lambda x: x * np.float32(0.5) ** np.arange(40, dtype="f4")[:, None, None],
    "flat": lambda x: x * np.float32([1, 0, 1]),
}


@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_meshes(device, rng, name):
    corners = DEGENERATE[name](soup(rng, 40))
    assert assert_right(TriangleBVH(corners.reshape(-1, 3)), corners, rng).any()


def test_lines_and_points_are_near_but_never_hit(device, rng):
    corners = soup(rng, 40).round(0)
    corners[:, 2] = corners[:, 1]
    origins, directions = rng.integers(-2, 3, (2, 300, 3)).astype(np.float32)
    answers, *_ = asked(TriangleBVH(corners.reshape(-1, 3)), 40, origins, directions)
    assert np.allclose(answers["gap"], gaps_to_triangles(corners, origins).min(1), atol=1e-5)
    assert not answers["is_hit"].any()


@pytest.mark.parametrize("corner", [None, math.nan, math.inf])
def test_nothing_is_found_with_no_triangles_or_bad_ones(device, rng, corner):
    corners = soup(rng, 0 if corner is None else 9)
    corners[:, 1, 2] = corner or 0
    origins, directions = rng.uniform(-1, 1, (2, 300, 3)).astype(np.float32)
    answers, _, met, touched = asked(TriangleBVH(corners.reshape(-1, 3)), 9, origins, directions)
    assert not (answers["is_hit"].any() or met.any() or touched.any())
    assert (answers["primitive"] == -1).all() and (answers["nearest"] == -1).all()
    assert np.isinf(answers["distance"]).all() and np.isinf(answers["gap"]).all()


def test_no_ray_slips_through_an_edge_or_a_corner(device, rng):
    """Rays are aimed at the vertices and the edges of a sheet, straight down and at a slant."""
    x, y = np.indices((9, 9)) * 0.1
    grid = np.stack([x, y, 0.03 * rng.random((9, 9))], -1).astype(np.float32)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    tree = TriangleBVH(np.stack([a, b, c, a, c, d], 2).reshape(-1, 3))
    targets = np.stack([a, (a + b) / 2, (a + c) / 2, (a + d) / 2])[:, 1:, 1:].reshape(-1, 3)
    slants = np.float32([0, 0, -1]) + rng.uniform(-0.5, 0.5, targets.shape).astype(np.float32)
    for directions in (np.full(targets.shape, [0, -0.0, -1], np.float32), slants):
        answers, *_ = asked(tree, 128, targets - directions, directions)
        assert np.allclose(answers["distance"], 1, atol=1e-5)


@WITH_DEBUG
@pytest.mark.parametrize(("dimensions", "dtype"), [(3, np.float32), (2, np.float64)])
def test_every_query_on_boxes(device, needs, rng, dimensions, dtype):
    """Whole numbers put many rays in faces, and make many boxes flat. Some are empty."""
    if dtype is np.float64:
        needs("float64")
    count, rays = (6, 6) if device.name == "debug" else (70, 300)
    low = rng.integers(-3, 3, (count, dimensions)).astype(dtype)
    high = low + rng.integers(0, 4, low.shape).astype(dtype)
    high[:2, 0] = low[0, 0] - 1, math.nan
    origins, directions = rng.integers(-2, 3, (2, rays, dimensions)).astype(dtype)
    origins[0, 0] = math.nan
    tree = BoxBVH(np.stack([low, high], 1))
    answers, points, met, touched = asked(tree, count, origins, directions)

    start, way, is_sound = origins[:, None], directions[:, None], (low <= high).all(1)
    with np.errstate(all="ignore"):
        ends = np.sort([(low - start) / way, (high - start) / way], 0)
    entry = np.where(way == 0, 0, ends[0]).max(-1, initial=0)
    is_met = entry <= np.where(way == 0, np.inf, ends[1]).min(-1)
    is_met &= ((way != 0) | (low <= start) & (start <= high)).all(-1) & is_sound & way.any(-1)
    assert is_met.any() and np.array_equal(met, is_met)
    assert np.array_equal(answers["distance"], np.where(is_met, entry, np.inf).min(1))
    assert np.array_equal(touched, touching(low, high, origins, directions))
    gaps = np.linalg.norm(start.clip(low, high) - start, axis=-1)[1:, is_sound].min(1)
    assert np.allclose(answers["gap"], [np.inf, *gaps])
    assert np.allclose(np.linalg.norm(points - origins, axis=1)[1:], gaps)


def test_a_graph_refits_and_rebuilds(device, rng):
    vertices = pm.asarray(soup(rng, 70).reshape(-1, 3))
    tree = TriangleBVH(vertices)
    for update in (tree.refit, tree.rebuild):
        with device.stream().capture() as graph:
            update(vertices)
        pm.copy(vertices, (corners := soup(rng, 70)).reshape(-1, 3))
        graph.replay()
        assert assert_right(tree, corners, rng).any()


def test_a_build_keeps_neighbours_together(rng):
    """Points on a lattice of 16 by 16 fall into nodes of 2 by 2."""
    points = rng.permutation(np.indices((16, 16)).reshape(2, -1).T).astype(np.float64)
    leaves = BoxBVH(np.stack([points, points], 1))._nodes.numpy()[32:64]["left"]
    assert (leaves["high"] - leaves["low"] == 1).all()


def test_bad_input_is_named():
    vertices = np.zeros((4, 3), np.float32)
    with pytest.raises(ValueError, match="4 vertices are no whole number of triangles"):
        TriangleBVH(vertices)
    with pytest.raises(TypeError, match="`triangles` must hold integers"):
        TriangleBVH(vertices, vertices)
    with pytest.raises(ValueError, match=r"shape \(4, 3\), not \(3, 3\)"):
        TriangleBVH(vertices, [[0, 1, 2]]).refit(vertices[:3])
