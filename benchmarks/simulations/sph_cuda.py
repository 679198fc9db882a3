"""Launches the kernels of sph.cu, with CUB's scan through torch."""

from functools import cache
from pathlib import Path

import cupy
import numpy as np
import torch

from benchmarks.simulations import Contender
from examples import sph

CONSTANTS = "RADIUS DENSITY SOUND_SPEED GRAVITY SECONDS POLY6 SPIKY DRAG"
BLOCKS = 128, 256


@cache
def module():
    macros = [f"-D{name}={getattr(sph, name):.9e}f" for name in CONSTANTS.split()]
    code = Path(__file__).with_name("sph.cu").read_text()
    return cupy.RawModule(code=code, options=("--std=c++17", *macros))


def by_value(numbers, dtype):
    return np.array(tuple(numbers), [("", dtype)] * len(numbers))


def contender(start, tank, hashing, block):
    n, table, tank = len(start.positions), by_value(hashing, np.int32), by_value(tank, np.float32)
    points, motions = cupy.asarray(start.positions), cupy.asarray(start.motions.view(np.float32))
    moved = cupy.empty_like(points), cupy.empty_like(motions)
    positions, velocities = cupy.empty((2, n, 4), np.float32)
    tickets, arrivals = cupy.empty((n, 2), np.int32), cupy.empty(n, np.int32)
    sizes, starts = (cupy.zeros(hashing[0] + 2, np.int32) for _ in range(2))
    counted, summed = torch.from_dlpack(sizes), torch.from_dlpack(starts)
    kernels = cache(module().get_function)

    def run(name, *arguments):
        kernels(name)((-(-n // block),), (block,), (*arguments, np.int32(n)))

    def step():
        sizes.data.memset_async(0, sizes.nbytes)
        run("take_tickets", tickets, sizes, points, table)
        torch.cumsum(counted, 0, dtype=torch.int32, out=summed)
        run("list_arrivals", arrivals, starts, tickets)
        run("place", positions, velocities, points, motions, starts, arrivals, tickets)
        run("weigh", velocities, positions, starts, table)
        run("move", *moved, velocities, positions, starts, table, tank)

    return Contender(step, lambda: sph.Fluid(moved[0].get(), moved[1].get().view(sph.Motion.dtype)))


def contenders(start, tank, hashing):
    return {f"CUDA C++, blocks of {x}": contender(start, tank, hashing, x) for x in BLOCKS}
