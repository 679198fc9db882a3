"""Launches the kernels of mpm.cu."""

from functools import cache
from itertools import product
from pathlib import Path

import cupy
import numpy as np

from benchmarks.simulations import Contender
from examples import mpm

BLOCKS = 128, 256
ATOMICS = {"float4": 1, "float": 0}


@cache
def kernel(name, atomics):
    macros = [f"-D{x}={getattr(mpm, x):.9e}f" for x in ("SHEAR", "BULK", "GRAVITY")]
    macros += f"-DWALL={mpm.WALL}", f"-DWIDE_ATOMICS={ATOMICS[atomics]}"
    code = Path(__file__).with_name("mpm.cu").read_text()
    return cupy.RawKernel(code, name, options=("--std=c++17", *macros))


def contender(start, materials, cells, dt, atomics, block):
    state, materials = list(map(cupy.asarray, start)), cupy.asarray(materials)
    grid, flow = (cupy.zeros((cells, cells, x), np.float32) for x in (4, 2))
    numbers = np.int32(cells), np.float32(dt)
    launches = [
        (kernel(name, atomics), (-(-n // block),), (*arrays, *numbers, np.int32(n)))
        for name, n, arrays in [
            ("to_grid", len(materials), (grid, *state, materials)),
            ("move_grid", cells * cells, (flow, grid)),
            ("to_particles", len(materials), (*state[:3], flow)),
        ]
    ]

    def step():
        for run, blocks, arguments in launches:
            run(blocks, (block,), arguments)

    return Contender(step, lambda: [x.get() for x in state])


def contenders(*problem):
    return {
        f"CUDA C++, {atomics} atomics, blocks of {block}": contender(*problem, atomics, block)
        for atomics, block in product(ATOMICS, BLOCKS)
    }
