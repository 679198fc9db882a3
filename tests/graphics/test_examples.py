"""The examples, at small sizes, and the walk of a tree that the benchmark sets beside them."""

import numpy as np
import pytest

import pumice as pm
from benchmarks import bvh
from examples.graphics import particles, path_tracer, terrain
from pumice import graphics, spatial
from tests.graphics import references

Image = pytest.importorskip("PIL.Image")


def picture(tmp_path, example, *words):
    example.main(["-o", str(tmp_path / "out.png"), "--size", "96", "64", *words])
    with Image.open(tmp_path / "out.png") as image:
        return np.asarray(image).astype(int)


def test_the_galaxy_has_a_warm_core_and_dark_corners(tmp_path):
    seen = picture(tmp_path, particles, "--stars", "20000", "--frames", "3")
    core = seen[26:32, 45:51].mean((0, 1))
    assert core[0] > core[2] > 100 and seen[:4, :4].max() < 30


def test_a_million_stars_step_and_draw_at_1920_by_1080():
    galaxy = particles.Galaxy(1_000_000, (1080, 1920))
    before = galaxy.stars.numpy()
    galaxy.frame()
    after = galaxy.stars.numpy()
    moved = after["position"] - before["position"]
    assert np.allclose(moved, after["velocity"] * particles.SECONDS, atol=1e-6)
    # Each star that is on the screen adds 1 to alpha.
    x, y, z = after["position"].T.astype(float)
    away = 2.4 + 0.85 * z - 0.53 * y
    is_seen = (abs(4 * x * 1080 / 1920) < away) & (abs(4 * (0.85 * y + 0.53 * z) + 0.25) < away)
    counted = galaxy.exposure.color.numpy()[..., 3].sum(dtype=float)
    assert counted == pytest.approx(is_seen.sum(), rel=1e-3)


@pytest.mark.parametrize("words", [(), ("--wires",)])
def test_the_terrain_has_sky_above_and_no_crack_below(tmp_path, words):
    is_sky = (abs(picture(tmp_path, terrain, *words) - np.array(terrain.SKY) * 255) < 1).all(-1)
    assert is_sky[:8].all() and not is_sky[32:].any()


def test_the_room_has_its_walls_its_lamp_and_a_progress_bar(tmp_path, capsys):
    seen = picture(tmp_path, path_tracer, "--samples", "4")
    left, right = seen[20:40, :10].mean((0, 1)), seen[20:40, -10:].mean((0, 1))
    assert (left.argmax(), right.argmax()) == (0, 2) and (seen[7:10, 44:52] == 255).all()
    assert "4/4" in capsys.readouterr().err


def test_the_benchmarks_kernel_finds_the_closest_hits(rng):
    corners = (rng.uniform(-1, 1, (64, 1, 3)) + rng.normal(0, 0.3, (64, 3, 3))).astype(np.float32)
    rays, hits = rng.uniform(-1, 1, (2000, 6)).astype(np.float32), pm.empty(2000, graphics.Hit)
    bvh.walk.over(2000)(hits, rays, spatial.TriangleBVH(corners.reshape(-1, 3)))
    wanted = references.closest_hits(corners, rays)
    assert np.array_equal(hits.numpy()["primitive"][wanted.sure], wanted.triangle[wanted.sure])
    assert (wanted.triangle >= 0).mean() > 0.2
