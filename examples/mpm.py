"""Water, jelly and snow fall into a box: the moving least squares material point method (MLS-MPM).

The method is from Hu et al., ACM Transactions on Graphics 37(4), 2018. Particles carry the matter.
Each step they hand their momentum to a grid, where gravity and the walls act, and take it back.

    python examples/mpm.py [picture.jpg]
"""

import enum
import math
import sys

import numpy as np

import pumice as pm

VECTOR, MATRIX = pm.vec[pm.float32, 2], pm.mat[pm.float32, 2, 2]
GRAVITY = 50.0
SHEAR, BULK = 2000.0, 1400.0  # Lamé's two parameters, for a density of 1
WALL = 3  # in cells


class Material(enum.IntEnum):
    WATER = 0
    JELLY = 1
    SNOW = 2


class Simulation:
    """The unit square, with `cells` cells along each side and four particles to a filled cell."""

    def __init__(self, positions, materials, cells):
        n = len(positions)
        self.cells, self.dt = cells, 0.0128 / cells
        self.material = pm.asarray(materials, pm.int8)
        self.position = pm.asarray(positions, VECTOR)
        self.velocity = pm.zeros(n, VECTOR)
        self.shear_rate = pm.zeros(n, MATRIX)  # the gradient of the velocity
        self.deformation = pm.asarray(np.tile(np.eye(2), (n, 1, 1)), MATRIX)
        self.packing = pm.full(n, 1.0, pm.float32)  # the volume that snow has been pressed to
        # The momentum and the mass that each node is handed. Padded to four numbers, they take one
        # atomic instruction on a recent GPU.
        self.grid = pm.zeros((cells, cells), pm.vec[pm.float32, 4])
        self.flow = pm.zeros((cells, cells), VECTOR)  # the velocity at each node

    def step(self):
        self.to_grid.over(len(self.position))()
        self.move_grid.over(self.cells, self.cells)()
        self.to_particles.over(len(self.position))()

    def nodes_around(self, position):
        """Yield the 3 by 3 nearest nodes, each with its weight and its offset in cells."""
        corner = pm.int32(position * self.cells - 0.5)
        x = position * self.cells - pm.float32(corner)
        weights = [0.5 * (1.5 - x) ** 2, 0.75 - (x - 1) ** 2, 0.5 * (x - 0.5) ** 2]
        for i, j in np.ndindex(3, 3):
            yield corner + pm.vec(i, j), weights[i].x * weights[j].y, pm.vec(i, j) - x

    def deform(self, p):
        """Update the deformation of a particle, and return its Kirchhoff stress."""
        f = (np.eye(2) + self.dt * self.shear_rate[p]) @ self.deformation[p]
        u, stretch, vh = np.linalg.svd(f)
        shear, bulk = SHEAR, BULK
        match self.material[p]:
            case Material.WATER:  # forgets its shape, and keeps only its volume
                shear, f = 0.0, np.eye(2) * math.sqrt(stretch.x * stretch.y)
            case Material.JELLY:
                shear, bulk = 0.3 * shear, 0.3 * bulk
            case Material.SNOW:  # gives way past a small strain, and hardens as it packs
                kept = np.clip(stretch, 0.975, 1.0045)
                packing = self.packing[p] * (stretch.x * stretch.y) / (kept.x * kept.y)
                hardness = np.clip(math.exp(10 * (1 - packing)), 0.1, 3)
                shear, bulk, stretch = hardness * shear, hardness * bulk, kept
                f, self.packing[p] = (u * kept) @ vh, packing
        self.deformation[p], volume = f, stretch.x * stretch.y
        return 2 * shear * (f - u @ vh) @ f.T + np.eye(2) * (bulk * volume * (volume - 1))

    @pm.kernel(float=pm.float32)
    def to_grid(self):
        p = pm.global_id()
        spread = self.shear_rate[p] / self.cells - self.deform(p) * (4 * self.dt * self.cells)
        velocity = self.velocity[p]
        for node, weight, offset in self.nodes_around(self.position[p]):
            momentum = weight * (velocity + spread @ offset)
            pm.atomic.add(self.grid, node, pm.vec(*momentum, weight, 0))

    @pm.kernel(float=pm.float32)
    def move_grid(self):
        node = pm.vec(*pm.global_ids())
        (*momentum, mass, _), velocity = self.grid[node], np.zeros(2)
        if mass > 0:
            velocity = pm.vec(momentum) / mass - pm.vec(0.0, GRAVITY * self.dt)
            velocity = np.where(node < WALL, np.maximum(velocity, 0), velocity)
            velocity = np.where(node >= self.cells - WALL, np.minimum(velocity, 0), velocity)
        self.flow[node], self.grid[node] = velocity, np.zeros(4)

    @pm.kernel(float=pm.float32)
    def to_particles(self):
        p = pm.global_id()
        position, velocity, moment = self.position[p], np.zeros(2), np.zeros((2, 2))
        for node, weight, offset in self.nodes_around(position):
            velocity += weight * self.flow[node]
            moment += np.outer(weight * self.flow[node], offset)
        self.velocity[p], self.shear_rate[p] = velocity, moment * (4 * self.cells)
        margin = 1 / self.cells
        self.position[p] = np.clip(position + self.dt * velocity, margin, 1 - 2 * margin)


def three_blocks(cells):
    """Return the positions and the materials of three squares, one of each material."""
    side, rng = int(0.5 * cells), np.random.default_rng(0)
    square = (np.indices((side, side)).reshape(2, -1).T + rng.random((side**2, 2))) / (2 * cells)
    corners = (0.2, 0.05), (0.35, 0.35), (0.5, 0.65)
    return np.concatenate([square + x for x in corners]), np.repeat(list(Material), side**2)


def draw(path, frames, materials, size=320):
    """Save the particles at several moments, side by side."""
    from PIL import Image

    colours = np.uint8([(40, 130, 220), (235, 90, 60), (240, 240, 245)])
    pictures = np.full((len(frames), size, size, 3), (18, 30, 48), np.uint8)
    for picture, positions in zip(pictures, frames, strict=True):
        x, y = (positions * size).astype(int).T
        picture[size - 1 - y, x] = colours[materials]
    Image.fromarray(np.hstack(pictures)).save(path, quality=85)


def main():
    path = sys.argv[1] if sys.argv[1:] else None
    cells, steps = (256, 8000) if path else (32, 100)
    positions, materials = three_blocks(cells)
    simulation, frames = Simulation(positions, materials, cells), []
    for step in range(1, steps + 1):
        simulation.step()
        if step % (steps // 4) == 0:
            frames.append(simulation.position.numpy().copy())

    if path:
        draw(path, frames, materials)
    else:  # The snow has touched nothing yet, so it has fallen as a stone would.
        fallen = (positions - frames[-1])[materials == Material.SNOW, 1]
        np.testing.assert_allclose(fallen, GRAVITY * (steps * simulation.dt) ** 2 / 2, rtol=0.02)
    print(f"moved {len(positions)} particles through {steps} steps on {simulation.position.device}")


if __name__ == "__main__":
    main()
