"""The step of examples/mpm.py in Numba. All arithmetic is in float32, and indices are unsigned.

Numba has no atomics on the CPU. So each thread takes a run of particles and has a grid of its own,
of which only the rows that it has touched are added up.
"""

import numba
import numpy as np
from numba import float32, prange, uint64

from benchmarks.simulations import Contender
from examples import mpm

SHEAR, BULK, GRAVITY = np.float32([mpm.SHEAR, mpm.BULK, mpm.GRAVITY])
ZERO, HALF, ONE, TWO, FOUR, TEN, TINY = np.float32([0, 0.5, 1, 2, 4, 10, 1e-18])
LEAST, MOST, SOFTEST, HARDEST, JELLY = np.float32([0.975, 1.0045, 0.1, 3, 0.3])
WALL = mpm.WALL
inlined = numba.njit(forceinline=True, fastmath=True, error_model="numpy")
compiled = numba.njit(parallel=True, fastmath=True, error_model="numpy")


@inlined
def times(a, b):
    top = a[0] * b[0] + a[1] * b[2], a[0] * b[1] + a[1] * b[3]
    return top[0], top[1], a[2] * b[0] + a[3] * b[2], a[2] * b[1] + a[3] * b[3]


@inlined
def transposed(a):
    return a[0], a[2], a[1], a[3]


@inlined
def svd(f):
    """The polar decomposition, and then one Jacobi rotation of its symmetric part."""
    x, y = f[0] + f[3], f[2] - f[1]
    scale = ONE / np.sqrt(x * x + y * y)
    turn = x * scale, -y * scale, y * scale, x * scale
    s = times(transposed(turn), f)
    gap, twice = s[0] - s[3], TWO * s[1]
    side = abs(gap) + np.sqrt(gap * gap + twice * twice) + TINY
    scale = ONE / np.sqrt(side * side + twice * twice)
    cosine, sine = side * scale, twice * np.copysign(scale, gap)
    shift, vh = sine * (cosine * twice - sine * gap), (cosine, sine, -sine, cosine)
    return times(turn, transposed(vh)), s[0] + shift, s[3] - shift, vh


@inlined
def stencil(position, cells):
    corner = numba.int32(position * cells - HALF)
    x = position * cells - float32(corner)
    far, near = ONE + HALF - x, x - HALF
    weights = HALF * far * far, float32(0.75) - (x - ONE) * (x - ONE), HALF * near * near
    return uint64(corner), x, weights


@inlined
def spread_of(p, shear_rates, deformations, packings, materials, cells, dt):
    c = shear_rates[p, 0], shear_rates[p, 1], shear_rates[p, 2], shear_rates[p, 3]
    f = deformations[p, 0], deformations[p, 1], deformations[p, 2], deformations[p, 3]
    f = times((ONE + dt * c[0], dt * c[1], dt * c[2], ONE + dt * c[3]), f)
    u, first, second, vh = svd(f)
    shear, bulk, volume = SHEAR, BULK, first * second
    if materials[p] == 0:
        side = np.sqrt(volume)
        shear, f = ZERO, (side, ZERO, ZERO, side)
    elif materials[p] == 1:
        shear, bulk = JELLY * shear, JELLY * bulk
    else:
        first, second = min(max(first, LEAST), MOST), min(max(second, LEAST), MOST)
        packings[p] = packing = packings[p] * volume / (first * second)
        hardness = min(max(np.exp(TEN * (ONE - packing)), SOFTEST), HARDEST)
        shear, bulk, volume = hardness * shear, hardness * bulk, first * second
        f = times((u[0] * first, u[1] * second, u[2] * first, u[3] * second), vh)
    deformations[p, 0], deformations[p, 1], deformations[p, 2], deformations[p, 3] = f
    r, pressure = times(u, vh), bulk * volume * (volume - ONE)
    s = times((f[0] - r[0], f[1] - r[1], f[2] - r[2], f[3] - r[3]), transposed(f))
    dx, k, shear = ONE / cells, FOUR * dt * cells, TWO * shear
    return (
        c[0] * dx - k * (shear * s[0] + pressure),
        c[1] * dx - k * shear * s[1],
        c[2] * dx - k * shear * s[2],
        c[3] * dx - k * (shear * s[3] + pressure),
    )


@compiled
def to_grid(grids, rows, positions, velocities, rates, deformations, packings, materials, dt):
    n, parts, cells = len(positions), len(grids), float32(grids.shape[1])
    for part in prange(parts):
        grid, low, high = grids[part], uint64(grids.shape[1]), uint64(0)
        for p in range(uint64(part * n // parts), uint64((part + 1) * n // parts)):
            a = spread_of(p, rates, deformations, packings, materials, cells, dt)
            row, x, along_x = stencil(positions[p, 0], cells)
            column, y, along_y = stencil(positions[p, 1], cells)
            u, v = velocities[p, 0], velocities[p, 1]
            low, high = min(low, row), max(high, row + uint64(3))
            for i in range(3):
                for j in range(3):
                    w, dx, dy = along_x[i] * along_y[j], float32(i) - x, float32(j) - y
                    r, c = row + uint64(i), column + uint64(j)
                    grid[r, c, 0] += w * (u + a[0] * dx + a[1] * dy)
                    grid[r, c, 1] += w * (v + a[2] * dx + a[3] * dy)
                    grid[r, c, 2] += w
        rows[part, 0], rows[part, 1] = low, high


@compiled
def move_grid(flow, grids, rows, dt):
    cells = len(flow)
    for i in prange(cells):
        total = np.zeros(4 * cells, np.float32)
        for part in range(len(grids)):
            if rows[part, 0] <= i < rows[part, 1]:
                own = grids[part, i].reshape(-1)
                for k in range(len(own)):
                    total[k], own[k] = total[k] + own[k], ZERO
        for j in range(cells):
            u, v, mass = ZERO, ZERO, total[4 * j + 2]
            if mass > 0:
                u, v = total[4 * j] / mass, total[4 * j + 1] / mass - GRAVITY * dt
                u, v = max(u, ZERO) if i < WALL else u, max(v, ZERO) if j < WALL else v
                u = min(u, ZERO) if i >= cells - WALL else u
                v = min(v, ZERO) if j >= cells - WALL else v
            flow[i, j, 0], flow[i, j, 1] = u, v


@compiled
def to_particles(positions, velocities, rates, flow, dt):
    cells = float32(len(flow))
    k, low, high = FOUR * cells, ONE / cells, ONE - TWO / cells
    for p in prange(len(positions)):
        row, x, along_x = stencil(positions[p, 0], cells)
        column, y, along_y = stencil(positions[p, 1], cells)
        u = v = ux = uy = vx = vy = ZERO
        for i in range(3):
            for j in range(3):
                w, dx, dy = along_x[i] * along_y[j], float32(i) - x, float32(j) - y
                r, c = row + uint64(i), column + uint64(j)
                du, dv = w * flow[r, c, 0], w * flow[r, c, 1]
                u, v = u + du, v + dv
                ux, uy, vx, vy = ux + du * dx, uy + du * dy, vx + dv * dx, vy + dv * dy
        velocities[p, 0], velocities[p, 1] = u, v
        rates[p, 0], rates[p, 1], rates[p, 2], rates[p, 3] = k * ux, k * uy, k * vx, k * vy
        positions[p, 0] = min(max(positions[p, 0] + dt * u, low), high)
        positions[p, 1] = min(max(positions[p, 1] + dt * v, low), high)


def contenders(start, materials, cells, dt):
    state, dt, parts = [x.copy() for x in start], np.float32(dt), numba.get_num_threads()
    flat = [x.reshape(len(x), 4) if x.ndim == 3 else x for x in state]
    grids, rows = np.zeros((parts, cells, cells, 4), np.float32), np.zeros((parts, 2), np.int64)
    flow = np.zeros((cells, cells, 2), np.float32)

    def step():
        to_grid(grids, rows, *flat, materials, dt)
        move_grid(flow, grids, rows, dt)
        to_particles(*flat[:3], flow, dt)

    return {"Numba, fastmath": Contender(step, lambda: [x.copy() for x in state])}
