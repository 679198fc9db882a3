"""A lit room, by following paths of light: instances of one square, and two exact spheres.

    python examples/graphics/path_tracer.py [-o room.png] [--samples 256]

It needs Pillow and tqdm: `pip install '.[examples]'`.
"""

import argparse
import math

import numpy as np

import pumice as pm
from pumice import graphics

Vec3 = pm.vec[pm.float32, 3]
MATT, MIRROR, GLASS, LAMP, NOTHING = range(5)
BOUNCES, GAP = 8, 1e-3
LAMP_SIDE, LAMP_HEIGHT, LAMP_LIGHT = 0.7, 0.99, pm.vec(11.0, 9.5, 7.5)


@pm.struct
class Material:
    kind: pm.int32
    color: Vec3


@pm.struct
class Surface:
    """The payload: what a ray has found."""

    material: Material
    distance: pm.float32
    normal: Vec3


def unit(v):
    return v / v.length()


def found(materials, normal):
    turned = graphics.world_to_object().T @ normal
    normal = unit(pm.vec(turned.x, turned.y, turned.z))
    return Surface(materials[graphics.instance_id()], graphics.hit_distance(), normal)


def on_square(_: Surface, materials):
    return found(materials, pm.vec(0, 0, 1))


def on_sphere(_: Surface, materials):
    point = graphics.object_origin() + graphics.object_direction() * graphics.hit_distance()
    return found(materials, point)


def meet_sphere():
    """It has a radius of 1 about the origin, until its instance moves it."""
    origin, way = graphics.object_origin(), graphics.object_direction()
    a, b = way.dot(way), way.dot(origin)
    if (square := b * b - a * (origin.dot(origin) - 1)) > 0:
        if not graphics.report_hit((-b - math.sqrt(square)) / a):
            graphics.report_hit((-b + math.sqrt(square)) / a)


def missed(_: Surface):
    return Surface(Material(NOTHING))


def from_the_lamp(scene, point, normal, u, v):
    """The light that a white matt surface sends on, by way of one point of the lamp."""
    way = pm.vec((u - 0.5) * LAMP_SIDE, LAMP_HEIGHT, (v - 0.5) * LAMP_SIDE) - point
    seen = graphics.trace(scene, point, way, Surface(), GAP, 1 - GAP, first=True, closest_hit=False)
    if seen.material.kind != NOTHING:
        return 0.0
    spread = max(normal.dot(way), 0) * max(way.y, 0) / way.dot(way) ** 2
    return LAMP_LIGHT * (spread * LAMP_SIDE**2 / math.pi)


def through_glass(way, normal, ratio, chance):
    """It is reflected as often as Schlick's rule says, and otherwise bent."""
    cosine = -way.dot(normal)
    beyond = 1 - ratio * ratio * (1 - cosine * cosine)
    if beyond < 0 or chance < 0.04 + 0.96 * (1 - cosine) ** 5:
        return way + normal * (2 * cosine)
    return way * ratio + normal * (ratio * cosine - math.sqrt(beyond))


def add_path(total, scene, sample):
    row, column, (height, width, _) = pm.global_id(0), pm.global_id(1), total.shape

    def random(draw):
        return pm.random.uniform(sample, (row * width + column, draw))

    x, y = column + random(0) - width / 2, height / 2 - row - random(1)
    point, way = pm.vec(0, 0, 3.6), unit(pm.vec(x, y, -1.32 * height))
    light, kept, sees_lamp = pm.vec(0.0, 0.0, 0.0), pm.vec(1.0, 1.0, 1.0), True
    for bounce in range(1, BOUNCES + 1):
        surface = graphics.trace(scene, point, way, Surface(), GAP)
        kind, is_outside = surface.material.kind, way.dot(surface.normal) < 0
        if kind in (LAMP, NOTHING):
            light += kept * LAMP_LIGHT * (kind == LAMP and sees_lamp and way.y > 0)
            break
        point, normal = point + way * surface.distance, surface.normal * (1 if is_outside else -1)
        kept, sees_lamp = kept * surface.material.color, kind != MATT
        u, v = random(4 * bounce), random(4 * bounce + 1)
        if kind == MATT:
            light += kept * from_the_lamp(scene, point, normal, u, v)
            z, angle = 2 * random(4 * bounce + 2) - 1, math.tau * random(4 * bounce + 3)
            around = math.sqrt(1 - z * z)
            way = unit(
                normal * 1.001 + pm.vec(around * math.cos(angle), around * math.sin(angle), z)
            )
        else:
            way = through_glass(way, normal, 1 / 1.5 if is_outside else 1.5, u * (kind == GLASS))
    for k in range(3):
        total[row, column, k] += light[k]


PIPELINE = graphics.RayPipeline(
    add_path, [on_square, graphics.HitGroup(on_sphere, intersection=meet_sphere)], missed
)


def room():
    """The scene, and a material for each of its instances."""

    def square(centre, across, up):
        return 0, np.transpose([across, up, np.cross(across, up), centre])

    def sphere(centre, radius):
        return 1, np.transpose([*np.eye(3) * radius, centre])

    (x, y, z), white, half = np.eye(3), Material(MATT, (0.75, 0.75, 0.75)), LAMP_SIDE / 2
    things = [
        (square(-y, 1.5 * x, z), white),
        (square(y, 1.5 * x, z), white),
        (square(-z, 1.5 * x, y), white),
        (square(-1.5 * x, y, z), Material(MATT, (0.75, 0.15, 0.12))),
        (square(1.5 * x, y, z), Material(MATT, (0.15, 0.4, 0.75))),
        (square(LAMP_HEIGHT * y, half * x, half * z), Material(LAMP)),
        (sphere((-0.65, -0.5, -0.35), 0.5), Material(MIRROR, (0.95, 0.85, 0.6))),
        (sphere((0.65, -0.58, 0.25), 0.42), Material(GLASS, (1, 1, 1))),
    ]
    corners = [[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]]
    shapes = graphics.Mesh(corners, [[0, 1, 2], [0, 2, 3]]), graphics.Boxes([[[-1] * 3, [1] * 3]])
    placed, materials = zip(*things, strict=True)
    instances, transforms = zip(*placed, strict=True)
    scene = graphics.Scene(shapes, transforms, instances)
    return scene, pm.asarray(np.array([*materials], Material.dtype), device=scene.device)


def main(argv=None):
    from PIL import Image
    from tqdm import trange

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", default="room.png")
    parser.add_argument("--size", type=int, nargs=2, default=(720, 480), metavar=("W", "H"))
    parser.add_argument("--samples", type=int, default=256)
    arguments = parser.parse_args(argv)
    (scene, materials), shape = room(), tuple(arguments.size[::-1])
    total = pm.zeros((*shape, 3), pm.float32, device=scene.device)
    for sample in trange(arguments.samples, unit="sample"):
        PIPELINE.over(shape)(total, scene, sample, materials)
        scene.device.synchronize()  # so that the bar follows the device
    picture = (total.numpy() / max(arguments.samples, 1)).clip(0, 1) ** (1 / 2.2)
    Image.fromarray((picture * 255).round().astype(np.uint8)).save(arguments.output)
    print(f"wrote {arguments.output}, traced on {scene.device}")


if __name__ == "__main__":
    main()
