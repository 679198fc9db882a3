"""A step of examples/mpm.py: from the particles to the grid, the grid's update, and back."""

from importlib import import_module

import numpy as np

import pumice as pm
from benchmarks.simulations import Contender
from examples import mpm

SIZES = {
    "cuda": {"small": 512, "middling": 1500, "large": 4096},
    "cpu": {"small": 256, "middling": 700, "large": 2048},
}
"""The cells along a side. There are 0.75 particles for each cell of the square."""
PEERS = {"cuda": "mpm_cuda", "cpu": "mpm_numba"}
FIELDS = "position", "velocity", "shear_rate", "deformation", "packing"


def stirred(cells):
    """The example's blocks, with every particle moving and strained."""
    (positions, materials), rng = mpm.three_blocks(cells), np.random.default_rng(0)
    n = len(positions)
    values = [
        positions,
        rng.normal(0, 1, (n, 2)),
        rng.normal(0, 10, (n, 2, 2)),
        rng.normal(np.eye(2), 0.02, (n, 2, 2)),
        rng.uniform(0.9, 1.1, n),
    ]
    return dict(zip(FIELDS, map(np.float32, values), strict=True)), np.int8(materials)


def contenders(device, cells):
    start, materials = stirred(cells)
    simulation = mpm.Simulation(start["position"], materials, cells)
    for name, values in start.items():
        getattr(simulation, name)[...] = pm.asarray(values)
    ours = Contender(
        simulation.step, lambda: [getattr(simulation, x).numpy().copy() for x in FIELDS]
    )
    peers = import_module(f"benchmarks.simulations.{PEERS[device]}")
    problem = list(start.values()), materials, cells, simulation.dt
    return {"Pumice": ours} | peers.contenders(*problem)


def check(result, expected):
    """The stress makes most of a velocity. Rounding moves a particle by up to 1e-4 of a cell."""
    for name, ours, theirs in zip(FIELDS, result, expected, strict=True):
        scale = np.abs(theirs).max()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=2e-3 * scale, err_msg=name)
