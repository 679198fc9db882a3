"""The step of examples/sph.py in Numba, with the same hash and the same order of neighbours.

Each step copies the particles into the order of their cells, as an array for each coordinate. All
arithmetic is in float32, and indices are unsigned, so that Numba does not test them for wrapping.
"""

from functools import cache, partial

import numba
import numpy as np
from numba import float32, prange, uint32, uint64
from numba.extending import intrinsic

from benchmarks.simulations import Contender
from examples import sph

RADIUS, DENSITY, SECONDS = np.float32([sph.RADIUS, sph.DENSITY, sph.SECONDS])
POLY6, SPIKY, DRAG, GRAVITY = np.float32([sph.POLY6, sph.SPIKY, sph.DRAG, sph.GRAVITY])
SCALE, STIFFNESS = np.float32([1 / sph.RADIUS, sph.SOUND_SPEED**2])
SPRING, SOFTENING, ZERO, ONE = np.float32([(sph.SOUND_SPEED / sph.RADIUS) ** 2, 1e-12, 0, 1])
SCAN_PARTS = 64

FORMS = {
    "Numba": (False, True),
    "Numba, fastmath": (True, True),
    "Numba, fastmath, no branch": (True, False),
}
"""Whether each has `fastmath`, and whether it skips far particles. LLVM vectorizes the last."""


@intrinsic
def fetch_and_increment(context, array, index):
    """Numba has no atomics of its own on the CPU."""

    def emit(context, builder, signature, values):
        data = context.make_array(signature.args[0])(context, builder, values[0]).data
        one = context.get_constant(array.dtype, 1)
        return builder.atomic_rmw("add", builder.gep(data, [values[1]]), one, "monotonic")

    return array.dtype(array, index), emit


@numba.njit(inline="always")
def bucket_of(x, y, z, table):
    mask, row, layer = table
    cell = int(np.floor(x * SCALE)), int(np.floor(y * SCALE)), int(np.floor(z * SCALE))
    return cell[0] + cell[1] * row + cell[2] * layer & mask


@numba.njit(inline="always")
def ranges(starts, centre, row, table):
    """One of the nine rows of cells around a bucket, and what it has past the table's end."""
    mask = table[0]
    first = centre - 1 + (row % 3 - 1) * table[1] + (row // 3 - 1) * table[2] & mask
    stop, rest = starts[uint64(min(first + 3, mask + 1))], starts[uint64(max(first + 2 - mask, 0))]
    return (starts[uint64(first)], stop), (uint32(0), rest)


@numba.njit(parallel=True)
def sort(columns, starts, tickets, arrivals, points, motions, table):
    for b in prange(len(starts)):
        starts[b] = 0
    for i in prange(len(points)):
        bucket = bucket_of(points[i, 0], points[i, 1], points[i, 2], table)
        tickets[i, 0], tickets[i, 1] = bucket, fetch_and_increment(starts, bucket + 1)

    parts, totals = starts[1:].reshape(SCAN_PARTS, -1), np.empty(SCAN_PARTS, np.uint32)
    for p in prange(SCAN_PARTS):
        total = uint32(0)
        for size in parts[p]:
            total += size
        totals[p] = total
    for p in prange(SCAN_PARTS):
        total = uint32(0)
        for earlier in range(p):
            total += totals[earlier]
        for b in range(parts.shape[1]):
            total += parts[p, b]
            parts[p, b] = total

    for i in prange(len(points)):
        arrivals[starts[tickets[i, 0]] + tickets[i, 1]] = i
    for i in prange(len(points)):
        at = start = uint64(starts[tickets[i, 0]])
        for k in range(start, uint64(starts[tickets[i, 0] + uint32(1)])):
            at += uint64(arrivals[k] < i)
        for axis in range(3):
            columns[axis, at], columns[4 + axis, at] = motions[i, axis], points[i, axis]


@cache
def loops(fastmath, skips):
    compiled = numba.njit(parallel=True, fastmath=fastmath, error_model="numpy")

    @compiled
    def weigh(pushes, xs, ys, zs, starts, table):
        for i in prange(len(xs)):
            x, y, z, total = xs[i], ys[i], zs[i], ZERO
            centre = bucket_of(x, y, z, table)
            for row in range(9):
                for start, stop in ranges(starts, centre, row, table):
                    for j in range(uint64(start), uint64(stop)):
                        dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                        room = RADIUS * RADIUS - (dx * dx + dy * dy + dz * dz)
                        if skips and room < 0:
                            continue
                        room = max(room, ZERO)
                        total += room * room * room
            density = POLY6 * total
            pushes[i] = STIFFNESS * max(density - DENSITY, ZERO) / (density * density)

    @compiled
    def move(points, motions, us, vs, ws, pushes, xs, ys, zs, starts, table, tank):
        for i in prange(len(xs)):
            x, y, z, u, v, w, own = xs[i], ys[i], zs[i], us[i], vs[i], ws[i], pushes[i]
            ax, ay, az, centre = ZERO, -GRAVITY, ZERO, bucket_of(x, y, z, table)
            for row in range(9):
                for start, stop in ranges(starts, centre, row, table):
                    for j in range(uint64(start), uint64(stop)):
                        dx, dy, dz = xs[j] - x, ys[j] - y, zs[j] - z
                        squared = dx * dx + dy * dy + dz * dz
                        if skips and squared > RADIUS * RADIUS:
                            continue
                        closeness = ONE / np.sqrt(squared + SOFTENING)
                        approach = (u - us[j]) * dx + (v - vs[j]) * dy + (w - ws[j]) * dz
                        push = own + pushes[j] + DRAG * max(approach * closeness, ZERO)
                        room = max(RADIUS - squared * closeness, ZERO)
                        size = SPIKY * push * room * room * closeness
                        ax, ay, az = ax - dx * size, ay - dy * size, az - dz * size
            points[i, 0], motions[i, 0] = advance(x, u, ax, tank[0])
            points[i, 1], motions[i, 1] = advance(y, v, ay, tank[1])
            points[i, 2], motions[i, 2] = advance(z, w, az, tank[2])
            motions[i, 3] = own

    return weigh, move


@numba.njit(inline="always")
def advance(position, velocity, acceleration, tank):
    outside = position - min(max(position, ZERO), float32(tank))
    velocity += (acceleration - outside * SPRING) * SECONDS
    return position + velocity * SECONDS, velocity


def contenders(start, tank, table):
    n, points, motions = (
        len(start.positions),
        start.positions,
        start.motions.view(np.float32).reshape(-1, 4),
    )
    moved, columns = (np.empty_like(points), np.empty_like(motions)), np.empty((7, n), np.float32)
    tickets, arrivals = np.empty((n, 2), np.uint32), np.empty(n, np.uint32)
    starts = np.empty(table[0] + 2, np.uint32)

    def step(weigh, move):
        sort(columns, starts, tickets, arrivals, points, motions, table)
        weigh(*columns[3:], starts, table)
        move(*moved, *columns, starts, table, tank)

    def result():
        return sph.Fluid(moved[0].copy(), moved[1].ravel().view(sph.Motion.dtype).copy())

    return {name: Contender(partial(step, *loops(*x)), result) for name, x in FORMS.items()}
