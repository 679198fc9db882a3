"""Mountains from a texture of heights, cut into more triangles where they are nearer.

    python examples/graphics/terrain.py [-o terrain.png] [--wires]

It needs Pillow: `pip install '.[examples]'`.
"""

import argparse
import math

import numpy as np

import pumice as pm
from pumice import graphics

Vec2 = pm.vec[pm.float32, 2]
Vec3 = pm.vec[pm.float32, 3]
Vec4 = pm.vec[pm.float32, 4]
PATCHES, SEA = 24, 0.035
"""The land is a square of side 1, with so many patches along each."""
EYE, SKY, SUN = pm.vec(0.5, 0.2, 0.02), pm.vec(0.68, 0.79, 0.92), pm.vec(-0.75, 0.55, -0.37)


def noise(x, y, seed):
    def corner(i, j):
        return pm.random.uniform(seed, (math.floor(x) + i, math.floor(y) + j))

    u, v = (t * t * (3 - 2 * t) for t in (x % 1, y % 1))
    near = corner(0, 0) * (1 - u) + corner(1, 0) * u
    return near * (1 - v) + (corner(0, 1) * (1 - u) + corner(1, 1) * u) * v


@pm.kernel(float=pm.float32)
def raise_land(heights):
    row, column = pm.global_id(0), pm.global_id(1)
    x, y, total = 5 * column / heights.shape[1], 5 * row / heights.shape[0], 0.0
    for octave in range(7):
        total += noise(x, y, octave) * 0.47**octave
        x, y = 1.6 * x + 1.2 * y, 1.6 * y - 1.2 * x
    heights[row, column] = 0.052 * total**2.6


@pm.struct
class Corner:
    place: Vec2


@pm.struct
class Patch:
    low: Vec2
    high: Vec2
    outer: Vec4
    inner: Vec2


@pm.struct
class Ground:
    position: Vec4
    world: Vec3
    weights: Vec3


def corner():
    """Each patch is an instance, with two opposite corners."""
    row, column = divmod(graphics.instance_id(), PATCHES)
    return Corner((pm.vec(column, row) + graphics.vertex_id()) / PATCHES)


def choose_levels(corners: tuple[Corner, Corner], detail):
    """A side's level depends on its middle alone, so that neighbours agree and leave no crack."""
    low, high = corners[0].place, corners[1].place

    def level(x, z):
        return min(max(detail / (pm.vec(x, 0.1, z) - EYE).length(), 1), 64)

    x, z = (low + high) / 2
    sides = level(low.x, z), level(x, low.y), level(high.x, z), level(x, high.y)
    return Patch(low, high, sides, level(x, z))


def lift(patch: Patch, heights, camera):
    uv = graphics.tess_coord()
    place = patch.low * (1 - uv) + patch.high * uv
    world = pm.vec(place.x, max(graphics.sample(heights, place), SEA), place.y)
    return Ground(camera @ pm.vec(*world, 1), world, 1)


def mark_corners(triangle: tuple[Ground, ...]):
    """Only a geometry stage sees whole triangles, so that their edges can be drawn."""
    for k, vertex in enumerate(triangle):
        vertex.weights = pm.vec(k == 0, k == 1, k == 2)
        graphics.emit(vertex)


def mix(a, b, share):
    return a + (b - a) * min(max(share, 0), 1)


def shade(ground: Ground, heights):
    def height(dx, dz):
        return graphics.sample(heights, (ground.world.x + dx, ground.world.z + dz))

    step, here = 1 / len(heights), height(0, 0)
    normal = pm.vec(
        height(-step, 0) - height(step, 0), 2 * step, height(0, -step) - height(0, step)
    )
    normal /= normal.length()
    color = mix(pm.vec(0.76, 0.7, 0.5), pm.vec(0.27, 0.45, 0.2), (here - SEA) * 250)
    color = mix(color, pm.vec(0.45, 0.4, 0.36), (0.8 - normal.y) * 6)
    color = mix(color, pm.vec(1.0, 1.0, 1.0), (here + 0.06 * normal.y - 0.17) * 80)
    color *= 0.35 + 0.8 * max(normal.dot(SUN), 0)
    if here < SEA:
        color = mix(pm.vec(0.3, 0.58, 0.62), pm.vec(0.1, 0.28, 0.5), (SEA - here) * 60)
    change = abs(graphics.dx(ground.weights)) + abs(graphics.dy(ground.weights))
    pixels_from_edge = min(ground.weights / (change + 1e-9))
    color = mix(color * 0.45, color, pixels_from_edge)
    return mix(color, SKY, (ground.world - EYE).length() ** 3)


def camera_for(shape, pitch=0.3, zoom=2.4, near=0.01, far=2.0):
    """From the world to clip coordinates, looking along z and a little down."""
    c, s, depth = math.cos(pitch), math.sin(pitch), far / (far - near)
    view = np.eye(4)
    view[:3, :3] = [[1, 0, 0], [0, c, s], [0, -s, c]]
    view[:3, 3] = -view[:3, :3] @ np.array(EYE)
    lens = np.diag([zoom * shape[0] / shape[1], zoom, depth, 0])
    lens[2, 3], lens[3, 2] = -near * depth, 1
    return pm.mat((lens @ view).astype(np.float32))


def render(shape, wires):
    heights = pm.empty((1024, 1024), pm.float32, device="vulkan")
    raise_land.over(heights.shape)(heights)
    pipeline = graphics.Pipeline(
        corner,
        shade,
        tessellation=graphics.Tessellation(choose_levels, lift, patch=2, domain="quad"),
        geometry=graphics.Geometry(mark_corners, max_vertices=3) if wires else None,
        cull="back",
    )
    frame = graphics.Framebuffer(shape)
    frame.clear(SKY)
    draw = pipeline.draw(frame, 2, instances=PATCHES**2)
    draw(detail=2.0 if wires else 12.0, heights=graphics.Texture(heights), camera=camera_for(shape))
    return frame


def main(argv=None):
    from PIL import Image

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", default="terrain.png")
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 720), metavar=("W", "H"))
    parser.add_argument("--wires", action="store_true", help="use few triangles, and show them")
    arguments = parser.parse_args(argv)
    frame = render(arguments.size[::-1], arguments.wires)
    Image.fromarray(frame.color.numpy()[..., :3]).save(arguments.output)
    print(f"wrote {arguments.output}, drawn on {frame.device}")


if __name__ == "__main__":
    main()
