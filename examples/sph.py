"""A dam break by smoothed-particle hydrodynamics (SPH), with neighbours from a hash grid.

    python examples/sph.py [-o sph.jpg] [--side 32]

It needs Pillow: `pip install '.[examples]'`.
"""

import argparse
import math
from typing import NamedTuple

import numpy as np

import pumice as pm
from pumice.spatial import HashGrid

SPACING, RADIUS = 0.02, 0.04  # in metres: between particles, and as far as each one acts
DENSITY, SOUND_SPEED, VISCOSITY, GRAVITY = 1000.0, 20.0, 0.1, 9.8
SECONDS = 4e-4

MASS = DENSITY * SPACING**3
POLY6 = MASS * 315 / (64 * math.pi * RADIUS**9)
SPIKY = MASS * 45 / (math.pi * RADIUS**6)
DRAG = VISCOSITY * SOUND_SPEED / DENSITY

Vec3 = pm.vec[pm.float32, 3]


@pm.struct
class Motion:
    velocity: Vec3
    push: pm.float32
    """The pressure over the square of the density."""


class Fluid(NamedTuple):
    positions: pm.Array
    motions: pm.Array


@pm.kernel(float=pm.float32)
def weigh(fluid, grid):
    i = grid.order[pm.global_id()]  # cell by cell, so that neighbouring threads share neighbours
    total = 0.0
    for _, offset in grid.offsets(fluid.positions[i], RADIUS):
        room = RADIUS**2 - offset.dot(offset)
        total += room * room * room
    density = POLY6 * total
    fluid.motions[i].push = SOUND_SPEED**2 * max(density - DENSITY, 0) / (density * density)


@pm.kernel(float=pm.float32)
def move(moved, fluid, grid, tank):
    k = pm.global_id()
    position, own = fluid.positions[grid.order[k]], fluid.motions[grid.order[k]]
    acceleration = pm.vec(0.0, -GRAVITY, 0.0)
    for j, offset in grid.offsets(position, RADIUS):
        other, squared = fluid.motions[j], offset.dot(offset)
        closeness = pm.rsqrt(squared + 1e-12)  # A particle's offset from itself is 0.
        approach = (own.velocity - other.velocity).dot(offset) * closeness
        push, room = own.push + other.push + DRAG * max(approach, 0), RADIUS - squared * closeness
        acceleration -= offset * (SPIKY * push * room * room * closeness)

    outside = position - np.clip(position, 0, pm.vec(tank))  # The walls are springs.
    own.velocity += (acceleration - outside * (SOUND_SPEED / RADIUS) ** 2) * SECONDS
    # Storing at `k` keeps the particles sorted by cell.
    moved.positions[k], moved.motions[k] = position + own.velocity * SECONDS, own


def step(moved, fluid, grid, tank):
    """None of this waits for the device."""
    grid.rebuild(fluid.positions)
    weigh.over(len(fluid.positions))(fluid, grid)
    move.over(len(fluid.positions))(moved, fluid, grid, tank)


def dam(side):
    """The positions of a column of `side` cubed particles, and the size of its tank."""
    places = np.indices((side, 2 * side, side // 2)).reshape(3, -1).T
    places = places + np.random.default_rng(0).uniform(-0.05, 0.05, places.shape)
    return places * SPACING, (4 * side * SPACING, 4 * side * SPACING, (side // 2 - 1) * SPACING)


def at_rest(positions):
    return Fluid(pm.asarray(positions, Vec3), pm.zeros(len(positions), Motion))


def draw(fluid, tank, width=1200):
    """Discs from the back to the front, which are whiter where the water is faster."""
    from PIL import Image, ImageDraw

    picture = Image.new("RGB", (width, width), (16, 20, 30))
    order = np.argsort(fluid.positions.numpy()[:, 2])
    x, y, z = fluid.positions.numpy()[order].T / tank[0]
    velocities = fluid.motions.numpy()["velocity"][order]
    columns, rows = (0.12 + 0.84 * x - 0.6 * z) * width, (0.89 - 0.84 * y + 0.5 * z) * width
    speed = np.linalg.norm(velocities, axis=1) / math.sqrt(GRAVITY * tank[1])
    colors = np.array([20, 90, 200]) + np.minimum(speed, 1)[:, None] ** 2 * [235, 165, 55]
    colors *= (0.6 + 0.4 * z / z.max()).clip(0, 1)[:, None]
    pen, size = ImageDraw.Draw(picture), 0.6 * SPACING / tank[0] * width
    for column, row, color in zip(columns, rows, colors.astype(int).tolist(), strict=True):
        pen.ellipse((column - size, row - size, column + size, row + size), tuple(color))
    return np.asarray(picture.reduce(3))


def main(argv=None):
    from PIL import Image

    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("-o", "--output", default="sph.jpg")
    parser.add_argument("--side", type=int, default=32, help="the cube root of the particles")
    arguments = parser.parse_args(argv)
    start, tank = dam(arguments.side)
    fluid, spare = at_rest(start), at_rest(start)
    grid = HashGrid(fluid.positions, cell_size=RADIUS)

    pictures, steps = [], round(0.7 * math.sqrt(tank[1] / GRAVITY) / SECONDS)
    for _ in range(3):
        for _ in range(steps):
            step(spare, fluid, grid, tank)
            fluid, spare = spare, fluid
        pictures.append(draw(fluid, tank))
    Image.fromarray(np.hstack(pictures)).save(arguments.output, quality=85)

    end = fluid.positions.numpy()
    assert np.all(end > -RADIUS) and np.all(end < np.add(tank, RADIUS))
    assert end[:, 0].mean() > 2 * start[:, 0].mean()
    print(f"wrote {arguments.output}, after {3 * steps} steps on {fluid.positions.device}")


if __name__ == "__main__":
    main()
