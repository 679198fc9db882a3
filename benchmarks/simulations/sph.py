"""A step of examples/sph.py: the grid's rebuild, the densities, the forces and the integration."""

from functools import partial
from importlib import import_module

import numpy as np

import pumice as pm
from benchmarks.simulations import Contender
from examples import sph
from pumice.spatial import HashGrid, hashing

SIZES = {
    "cuda": {"small": 40, "middling": 80, "large": 160},
    "cpu": {"small": 24, "middling": 50, "large": 100},
}
"""There are a size cubed particles."""
PEERS = {"cuda": "sph_cuda", "cpu": "sph_numba"}


def splashing(side):
    """The example's column, shaken out of its lattice, and then sorted as each step leaves it."""
    (positions, tank), rng = sph.dam(side), np.random.default_rng(0)
    positions = np.float32(positions + rng.uniform(-0.3, 0.3, positions.shape) * sph.SPACING)
    motions = np.zeros(len(positions), sph.Motion.dtype)
    motions["velocity"] = rng.normal(0, 0.5, positions.shape)
    return sph.Fluid(positions[HashGrid(positions, sph.RADIUS).order.numpy()], motions), tank


def ours(start, tank):
    fluid, moved = (sph.at_rest(start.positions) for _ in range(2))
    pm.copy(fluid.motions, start.motions)
    step = partial(sph.step, moved, fluid, HashGrid(fluid.positions, sph.RADIUS), tank)
    return Contender(step, lambda: sph.Fluid(*(x.numpy() for x in moved)))


def contenders(device, side):
    start, tank = splashing(side)
    table = hashing.table_for(len(start.positions), 3, 1 / sph.RADIUS)
    peers = import_module(f"benchmarks.simulations.{PEERS[device]}")
    theirs = peers.contenders(start, tank, (int(table.mask), *map(int, table.steps)))
    return {"Pumice": ours(start, tank)} | theirs


def check(result, expected):
    """All sort the particles alike. A step changes a velocity by about 0.5."""
    np.testing.assert_allclose(result.positions, expected.positions, rtol=0, atol=5e-6)
    for field, error in {"velocity": 2e-3, "push": 2e-5}.items():
        np.testing.assert_allclose(result.motions[field], expected.motions[field], 0, error)
