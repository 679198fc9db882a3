"""A step of examples/sph.py: the grid's rebuild, the densities, the forces and the integration."""

from functools import partial
from importlib import import_module

import numpy as np

import pumice as pm
from benchmarks.simulations import Contender
from examples import sph
from pumice.spatial import HashGrid

SIZES = {
    "cuda": {"small": 40, "middling": 80, "large": 160},
    "cpu": {"small": 24, "middling": 50, "large": 100},
}
"""There are a size cubed particles."""
PEERS = {"cuda": "sph_cuda", "cpu": "sph_numba"}


def splashing(side):
    """The example's column, shaken out of its lattice, and then sorted as each step leaves it."""
    (particles, tank), rng = sph.dam(side), np.random.default_rng(0)
    particles["position"] += rng.uniform(-0.3, 0.3, (len(particles), 3)) * sph.SPACING
    particles["velocity"] = rng.normal(0, 0.5, (len(particles), 3))
    order = HashGrid(particles["position"], sph.RADIUS).order.numpy()
    return particles[order], tank


def contenders(device, side):
    start, tank = splashing(side)
    particles, moved = pm.asarray(start), pm.empty(len(start), sph.Particle)
    grid = HashGrid(particles["position"], sph.RADIUS)
    ours = Contender(partial(sph.step, moved, particles, grid, tank), moved.numpy)
    hashing = int(grid._table.mask), *map(int, grid._table.steps)
    peers = import_module(f"benchmarks.simulations.{PEERS[device]}")
    return {"Pumice": ours} | peers.contenders(start, tank, hashing)


def check(result, expected):
    """All sort the particles alike. A step changes a velocity by about 0.5."""
    for field, error in {"density": 0.05, "velocity": 2e-3, "position": 5e-6}.items():
        np.testing.assert_allclose(result[field], expected[field], rtol=0, atol=error)
