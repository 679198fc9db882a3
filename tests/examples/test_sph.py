"""A step of the dam break is the one that all pairs of particles give, and so are its peers'."""

import numpy as np
import pytest

import pumice as pm
from benchmarks.simulations import sph as case
from examples import sph


def by_all_pairs(fluid, tank):
    x, v = fluid.positions.astype(float), fluid.motions["velocity"].astype(float)
    offsets = x - x[:, None]
    distances = np.linalg.norm(offsets, axis=-1)
    density = sph.POLY6 * (np.maximum(sph.RADIUS**2 - distances**2, 0) ** 3).sum(1)
    push = sph.SOUND_SPEED**2 * np.maximum(density - sph.DENSITY, 0) / density**2
    ways = offsets / np.where(distances, distances, 1)[..., None]
    drag = sph.DRAG * np.maximum(((v[:, None] - v) * ways).sum(-1), 0)
    sizes = sph.SPIKY * (push + push[:, None] + drag) * np.maximum(sph.RADIUS - distances, 0) ** 2
    walls = (x - x.clip(0, tank)) * (sph.SOUND_SPEED / sph.RADIUS) ** 2
    v += ([0, -sph.GRAVITY, 0] - (ways * sizes[..., None]).sum(1) - walls) * sph.SECONDS
    return sph.Fluid(x + v * sph.SECONDS, {"velocity": v, "push": push})


def test_a_step_is_that_of_all_pairs(device):
    start, tank = case.splashing(8)
    ours = case.ours(start, tank)
    ours.launch()
    case.check(ours.result(), by_all_pairs(start, tank))


@pytest.mark.gpu
def test_the_benchmarks_cuda_makes_the_same_step():
    pytest.importorskip("cupy")
    pytest.importorskip("torch")
    with pm.device("cuda"):
        for contender in case.contenders("cuda", 8).values():
            contender.launch()
            case.check(contender.result(), by_all_pairs(*case.splashing(8)))
