"""Kernels whose indices depend on their data, so that bounds checks are hard to remove."""

import numpy as np

import pumice as pm
from benchmarks.plain.case import Case, Problem
from benchmarks.plain.data import Data, given, normal, output, pixels, row_starts, uniform


# SPH density over a cell list of sorted particles
@pm.kernel(float=pm.float32)
def sph_density(rho, pos, start, cells, h):
    i = pm.global_id()
    p = pm.vec(pos[i, :3])
    c = pm.int32(p * cells)
    total = 0.0
    for cz in range(max(c.z - 1, 0), min(c.z + 2, cells)):
        for cy in range(max(c.y - 1, 0), min(c.y + 2, cells)):
            for cx in range(max(c.x - 1, 0), min(c.x + 2, cells)):
                cell = (cz * cells + cy) * cells + cx
                for j in range(start[cell], start[cell + 1]):
                    d = p - pm.vec(pos[j, :3])
                    r2 = pm.dot(d, d)
                    if r2 < h * h:
                        total += (1 - r2 / (h * h)) ** 3
    rho[i] = total


# D3Q19 lattice Boltzmann: pull, and BGK collision, periodic
DIRECTIONS = tuple(
    (x, y, z)
    for z in (0, 1, -1)
    for y in (0, 1, -1)
    for x in (0, 1, -1)
    if abs(x) + abs(y) + abs(z) < 3
)
LBM_E = np.array(DIRECTIONS, np.int32)
LBM_W = np.array([(1 / 3, 1 / 18, 1 / 36)[sum(map(abs, e))] for e in DIRECTIONS], np.float32)
E19, W19 = pm.constant(LBM_E), pm.constant(LBM_W)


@pm.kernel(float=pm.float32)
def lbm_step(out, f, omega):
    z, y, x = pm.global_id(0), pm.global_id(1), pm.global_id(2)
    _, nz, ny, nx = f.shape
    g = pm.local(19, pm.float32)
    rho = 0.0
    u = pm.vec(0.0, 0.0, 0.0)
    for q in range(19):
        g[q] = f[q, (z - E19[q, 2]) % nz, (y - E19[q, 1]) % ny, (x - E19[q, 0]) % nx]
        rho += g[q]
        u += g[q] * pm.float32(pm.vec(E19[q, :3]))
    u /= rho
    for q in range(19):
        eu = pm.dot(pm.float32(pm.vec(E19[q, :3])), u)
        equilibrium = W19[q] * rho * (1 + 3 * eu + 4.5 * eu * eu - 1.5 * pm.dot(u, u))
        out[q, z, y, x] = g[q] + omega * (equilibrium - g[q])


# CSR SpMV, with the dot product that conjugate gradients needs next
@pm.kernel
def spmv_dot(y, dot, indptr, indices, data, x):
    row = pm.global_id()
    total = 0.0
    for k in range(indptr[row], indptr[row + 1]):
        total += data[k] * x[indices[k]]
    y[row] = total
    pm.atomic.add(dot, 0, total * x[row])


# Bilinear resize of height x width x 3 of uint8
def clamp(v, low, high):
    return min(max(v, low), high)


@pm.kernel(float=pm.float32)
def resize(out, image):
    y, x = pm.global_id(0), pm.global_id(1)
    h, w, _ = image.shape
    sy = clamp((y + 0.5) * (h / out.shape[0]) - 0.5, 0, h - 1)
    sx = clamp((x + 0.5) * (w / out.shape[1]) - 0.5, 0, w - 1)
    y0, x0 = int(sy), int(sx)
    y1, x1 = min(y0 + 1, h - 1), min(x0 + 1, w - 1)
    fy, fx = sy - y0, sx - x0
    for c in range(3):
        top = (1 - fx) * image[y0, x0, c] + fx * image[y0, x1, c]
        bottom = (1 - fx) * image[y1, x0, c] + fx * image[y1, x1, c]
        out[y, x, c] = (1 - fy) * top + fy * bottom + 0.5


def sorted_particles(n, cells):
    """Uniform in the unit cube, and sorted by cell. The smoothing radius is one cell."""
    rng = np.random.default_rng(0)
    counts = np.bincount(rng.integers(0, cells**3, n), minlength=cells**3)
    z, y, x = np.unravel_index(np.repeat(np.arange(cells**3), counts), (cells,) * 3)
    positions = rng.random((n, 4), np.float32)
    positions[:, :3] = (positions[:, :3] + np.stack([x, y, z], axis=1)) / cells
    return Problem((n,), [output(n), given(positions), row_starts(counts), cells, 1 / cells])


def lattice(*shape):
    populations = uniform(19, *shape, low=0.04, high=0.06)
    return Problem(shape, [output(19, *shape), populations, 1.6])


def banded_matrix(rows, mean_length, band):
    """As from a mesh: rows of similar lengths, whose columns lie near the diagonal."""
    lengths = np.random.default_rng(0).integers(mean_length // 2, mean_length * 3 // 2 + 1, rows)
    nonzeros = int(lengths.sum())

    def columns(source):
        offsets = source.integers(-band, band + 1, (nonzeros,), np.int32)
        return (source.arange(nonzeros) // mean_length + offsets).clip(0, rows - 1)

    matrix = row_starts(lengths), Data((nonzeros,), np.int32, columns), normal(nonzeros)
    return Problem((rows,), [output(rows), output(1), *matrix, normal(rows)])


def two_images(out_height, out_width, height, width):
    out = output(out_height, out_width, 3, dtype=np.uint8)
    return Problem((out_height, out_width), [out, pixels(height, width, 3)])


CASES = [
    Case(sph_density, sorted_particles, tiny=(40, 3), gpu={"large": (1 << 21, 64)}, cpu={}),
    Case(lbm_step, lattice, tiny=(2, 3, 5), gpu={"large": (160, 160, 160)}, cpu={}),
    Case(
        spmv_dot,
        banded_matrix,
        tiny=(37, 4, 5),
        gpu={"large": (2_000_003, 16, 2000)},
        cpu={},
        tolerance=1e-2,
    ),
    Case(
        resize,
        two_images,
        tiny=(7, 9, 5, 6),
        gpu={"large": (4500, 6000, 3000, 4000)},
        cpu={},
        integer_error=1,
    ),
]
