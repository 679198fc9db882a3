"""The spellings that the porting guide offers to users of Warp and Taichi, and its traps."""

import numpy as np
import pytest

import pumice as pm
from pumice.spatial import HashGrid, TriangleBVH

vec3 = pm.vec[pm.float32, 3]


def algebra(m, v, dot, cross, length):
    u, s, vh = np.linalg.svd(m)
    q, r = np.linalg.qr(m)
    if np.linalg.det(m) < 0:
        u[:, 2], s[2] = -u[:, 2], -s[2]
    return (
        m @ v + cross(v, m[0]) + v / length(v) + np.where(v > 0, v, m[1]),
        (np.outer(v, v) + np.eye(3, dtype=pm.float32) + m.T + np.linalg.inv(m) + m * v) @ v,
        (u @ vh + q @ r) @ s + np.linalg.eigh(m + m.T)[0],
        v * (np.trace(m) + dot(v, v) + np.linalg.det(u @ vh)),
    )


def test_the_names_for_vectors_and_matrices(device):
    @pm.kernel
    def kernel(out, m, v):
        for k, row in enumerate(algebra(m, v, pm.dot, pm.cross, pm.length)):
            out[k] = row

    m, v = np.float32([[1, 2, 0], [3, 1, 1], [0, 1, 4]]), np.float32([1, -2, 2])
    kernel.over(1)(out := pm.zeros(4, vec3), pm.mat(*m), pm.vec(*v))
    expected = algebra(m, v, np.dot, np.cross, np.linalg.norm)
    np.testing.assert_allclose(out.numpy(), expected, atol=1e-4)


def test_the_other_names(device):
    @pm.kernel(float=pm.float32)
    def kernel(out, grid, mesh):
        for i, j in np.ndindex(3, 3):
            out[0] += i * j
        out[1] = pm.atomic.add(out, 2, 5.0) + pm.int32(2.75)
        out[3] = pm.random.uniform(7, (0, 0)) != pm.random.uniform(7, (0, 1))
        point = pm.vec(0.25, 0.25, 2.0)
        for j in grid.near(point, 2.1):
            out[4] += j + 1
        out[5] = mesh.closest_hit(point, pm.vec(0.0, 0.0, -0.5)).distance
        out[6] = mesh.nearest(point).distance

    corners = np.float32([[0, 0, 0], [1, 0, 0], [0, 1, 0]])
    grid, mesh = HashGrid(corners, 2.1), TriangleBVH(corners, np.int32([[0, 1, 2]]))
    kernel.over(1)(out := pm.zeros(7, pm.float32), grid, mesh)
    device.synchronize()
    assert out.tolist() == pytest.approx([9, 2, 5, 1, 1, 4, 2])


def test_the_traps(device):
    @pm.kernel
    def kernel(out, a, x, n, half):
        out[0], out[1] = a[0] + 100, (a[0] + a[-1]) // 2
        out[2] = (int(a[0]) + int(a[-1])) // 2
        out[3], out[4], out[5], out[6] = n // 2, n % 2, round(half), n / 2
        total = 0
        for _ in range(-n):
            total += half
        out[7] = total
        out[8] = pm.uint32(n) * pm.uint32(2**31) // 2**31
        x[0].y = 0

    out, x = pm.zeros(9, pm.float32), pm.full(1, 1, vec3)
    kernel.over(1)(out, pm.asarray([200, 100], pm.uint8), x, -3, 0.5)
    assert out.tolist() == [44, 22, 150, -2, 1, 0, -1.5, 1.5, 1]
    assert x.tolist() == [[1, 0, 1]]


def test_a_change_to_a_copy_of_a_vector_is_refused():
    @pm.kernel
    def kernel(x):
        v = x[0]
        v.y = 0

    with pytest.raises(pm.CompileError, match="lost-change"):
        kernel.over(1)(pm.zeros(1, vec3))
