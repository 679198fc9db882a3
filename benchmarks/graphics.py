"""Frames and rays on the first Vulkan device, beside kernels that do the same work."""

import time
from contextlib import suppress

import numpy as np

import pumice as pm
from benchmarks import bvh, costs
from examples.graphics import particles
from pumice import graphics, spatial

ROUNDS, BATCH_SECONDS = 9, 0.1
STARS, SCREEN, SIDE = 1_000_000, (1080, 1920), 1024
"""There are `SIDE` squared rays, and as many triangles."""


def _timer(device, launch):
    def seconds(count):
        device.synchronize()
        start = time.perf_counter()
        for _ in range(count):
            launch()
        device.synchronize()
        return (time.perf_counter() - start) / count

    seconds(2)
    count = max(1, round(BATCH_SECONDS / seconds(1)))
    return lambda: seconds(count)


@pm.kernel(float=pm.float32)
def splat(light, stars, brightness):
    height, width, _ = light.shape
    speck = particles.project(stars[pm.global_id()].position, width / height, brightness)
    x, y, z, w = speck.position
    if abs(x) < w and abs(y) < w and 0 < z < w:
        row, column = (
            min(int((1 - y / w) / 2 * height), height - 1),
            min(int((1 + x / w) / 2 * width), width - 1),
        )
        for k in range(3):
            pm.atomic.add(light, (row, column, k), speck.light[k])


@pm.kernel(float=pm.float32, fastmath=True)
def develop(picture, light):
    """It leaves `light` dark again."""
    row, column = pm.global_id(0), pm.global_id(1)
    color = particles.tone(pm.vec(light[row, column, k] for k in range(3)))
    for k in range(3):
        picture[row, column, k], light[row, column, k] = color[k] * 255 + 0.5, 0
    picture[row, column, 3] = 255


def frame():
    galaxy = particles.Galaxy(STARS, SCREEN)
    device, stars = galaxy.stars.device, galaxy.stars.copy()
    light = pm.zeros((*SCREEN, 3), pm.float32, device=device)
    picture = pm.empty((*SCREEN, 4), pm.uint8, device=device)

    def by_kernels():
        particles.step.over(STARS)(stars, particles.SECONDS)
        splat.over(STARS)(light, stars, galaxy.brightness)
        develop.over(SCREEN)(picture, light)

    galaxy.frame()
    by_kernels()
    if np.mean(abs(galaxy.picture.color.numpy() - picture.numpy().astype(int)) > 4) > 0.01:
        raise AssertionError("the pipeline and the kernels drew different pictures")
    ours = {"a pipeline": _timer(device, galaxy.frame)}
    peers = {"kernels with atomics": _timer(device, by_kernels)}
    return costs.compare("a million stars", "ms", ROUNDS, ours, peers, {})


def many_frames(frames=10_000):
    """They are so small that the host sets the pace. Growth is from after the first tenth."""
    galaxy, samples, seconds = particles.Galaxy(64, (16, 16)), [], []
    device = galaxy.stars.device
    for _ in range(10):
        start = time.perf_counter()
        for _ in range(frames // 10):
            galaxy.frame()
        seconds.append((time.perf_counter() - start) / (frames // 10))
        samples.append((costs.resident_bytes() / 2**20, device.memory().reserved / 2**20))
    yield costs.row("many frames", "a kernel, a clear, 2 draws", 1e6 * np.median(seconds), "µs")
    for place, growth in zip(("host", "device"), np.max(samples, 0) - samples[0], strict=True):
        yield costs.row("many frames", f"growth on the {place}", growth, "MiB")


def _lumpy_ball():
    down, around = np.meshgrid(
        np.linspace(0, np.pi, SIDE // 2 + 1), np.linspace(0, 2 * np.pi, SIDE + 1)
    )
    radius = (
        1 + 0.15 * np.sin(9 * down) * np.sin(7 * around) + 0.02 * np.sin(61 * down + 40 * around)
    )
    ways = np.sin(down) * np.cos(around), np.cos(down), np.sin(down) * np.sin(around)
    grid = (radius[..., None] * np.stack(ways, -1)).astype(np.float32)
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([a, b, c, a, c, d], 2).reshape(-1, 3, 3)


def _race(case, origins, targets):
    corners = _lumpy_ball()
    rays = np.hstack(np.broadcast_arrays(origins, targets - origins)).astype(np.float32)
    scene = graphics.Scene(graphics.Mesh(corners.reshape(-1, 3)))
    devices, own = [scene.device], pm.asarray(rays, device=scene.device)
    with suppress(pm.DeviceError):
        devices.append(pm.device("cuda"))
    wanted, peers = graphics.closest_hits(scene, own).numpy()["distance"], {}
    for device in devices:
        hits = pm.empty(len(rays), graphics.Hit, device=device)
        tree = spatial.TriangleBVH(corners.reshape(-1, 3), device=device)
        arguments = hits, pm.asarray(rays, device=device), tree
        peers[f"a kernel on {device}"] = _timer(
            device, lambda x=arguments: bvh.walk.over(len(rays))(*x)
        )
        if np.isclose(hits.numpy()["distance"], wanted, rtol=1e-3).mean() < 0.999:
            raise AssertionError(f"the kernel on {device} found other hits")
    ours = {"closest_hits": _timer(scene.device, lambda: graphics.closest_hits(scene, own))}
    for row in costs.compare(case, "ms", ROUNDS, ours, peers, {}):
        yield row | {"verdict": f"{len(rays) / row['median'] / 1e3:,.2f} Mray/s"}


def camera_rays():
    x, y = (axis.ravel() for axis in np.meshgrid(*[np.linspace(-1.2, 1.2, SIDE)] * 2))
    return _race("rays from a camera", np.array([[0.1, 0.2, 4]]), np.stack([x, y, 0 * x], -1))


def random_rays():
    origins, targets = np.random.default_rng(0).uniform(-1, 1, (2, SIDE * SIDE, 3))
    return _race("random rays", 2 * origins, targets)
