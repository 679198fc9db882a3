"""Kernels that take states, for states.c."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

import pumice as pm


@pm.struct
class Well:
    depth: pm.float16
    id: pm.int32


class Sparse(NamedTuple):
    starts: pm.In[pm.int32]
    columns: pm.In[pm.int32]
    values: pm.In[pm.float32]


@pm.export(over="y")
def multiply(y: pm.Array[pm.float32], a: Sparse, x: pm.In[pm.float32]):
    row = pm.global_id()
    total = pm.float32(0)
    for k in range(a.starts[row], a.starts[row + 1]):
        total += a.values[k] * x[a.columns[k]]
    y[row] = total


def double(x):
    return 2 * x


@dataclass
class Settings:
    gravity: pm.vec[pm.float32, 2]
    dt: pm.float16
    turn: pm.complex64
    well: Well
    steps: int = 1
    order: pm.Const[int] = 2
    shape: Callable = double


@dataclass(frozen=True)
class Names:
    title: str = "nothing of this reaches C"


@dataclass
class World:
    positions: pm.Array[pm.vec[pm.float32, 2]]
    grids: tuple[pm.Array[pm.float32], pm.Array[pm.int32]]
    settings: Settings
    names: Names
    mask: pm.In[pm.bool] | None

    def fall(self):
        return self.settings.gravity * self.settings.dt * self.settings.steps


@pm.export(
    over=lambda world: world.positions.shape[0] - world.settings.steps // 3,
    ndim={"world.grids[0]": 2},
    constants={"world.settings.order": 3, "world.mask": None},
    types={"extra": "{'scale': float32, 'sums': float32[:], 'mode': 'add'}"},
)
def advance(world: World, extra: dict):
    i, settings = pm.global_id(), world.settings
    if world.mask is None:
        world.positions[i] += world.fall()
    world.grids[0][i, 1] = settings.shape(settings.turn.imag) + settings.well.depth
    world.grids[1][i] = settings.order + settings.well.id
    if extra["mode"] == "add":
        extra["sums"][i] = extra["scale"] * world.positions[i].y


DAMPING = np.ones(7, np.float32)


class Wave:
    height: pm.Array[pm.float32]
    speed: pm.Array[pm.float32]
    n: int
    log: list[float]
    stiffness = 4

    def force(self, i):
        return -self.stiffness * self.height[i]

    @pm.export(over="self.n")
    def accelerate(self, dt: pm.float32):
        i = pm.global_id()
        self.speed[i] += dt * self.force(i) * DAMPING[i]

    @pm.export(over=lambda self: self.height.size)
    def move(self, dt: pm.float32):
        i = pm.global_id()
        self.height[i] += dt * self.speed[i]
