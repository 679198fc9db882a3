"""Arrays of vectors and matrices in kernels, and atomics on several numbers."""

import numpy as np
import pytest

import pumice as pm
from pumice import ir
from tests.devices import WITH_DEBUG

VEC2, VEC3, MAT2 = pm.vec[pm.int32, 2], pm.vec[pm.float32, 3], pm.mat[pm.float32, 2, 2]
OFFSETS = pm.constant([(0, 1), (1, 0), (1, 1)], VEC2)


@WITH_DEBUG
def test_an_item_is_a_value_and_its_parts_are_places(device):
    @pm.kernel
    def k(out, x, m, grid):
        before = x[0]
        x[0] = x[1] * 2
        x[1] += before
        x[2][1] = before.z
        x[2].x = x[2, 2]
        x[3] = 7
        x[4:] = pm.vec(1, 2, 3)
        m[0] = m[0] @ m[1].T
        m[1][0] = m[1, :, 1]
        m[2] = pm.vec(5, 6)
        out[0] = sum(p.y for p in x)
        out[1] = x[:, 2][1] + x[1:][0].z + x.shape[1]
        for offset in OFFSETS:
            grid[offset] += before
        own = pm.local(2, VEC3)
        own[1] = before + 1
        out[2] = pm.dot(own[0] + own[1], before)

    x, m = np.arange(18, dtype="f4").reshape(6, 3), np.arange(12, dtype="f4").reshape(3, 2, 2)
    given = pm.zeros(3), pm.asarray(x, VEC3), pm.asarray(m, MAT2), pm.zeros((2, 2), VEC3)
    k.over(1)(*given)
    x[:] = [(6, 8, 10), (3, 5, 7), (8, 2, 8), (7, 7, 7), (1, 2, 3), (1, 2, 3)]
    m[:] = [m[0] @ m[1].T, [(5, 7), (6, 7)], [(5, 6), (5, 6)]]
    grid = [[[0, 0, 0], [0, 1, 2]], [[0, 1, 2], [0, 1, 2]]]
    assert [a.tolist() for a in given] == [[26, 17, 8], x.tolist(), m.tolist(), grid]


@WITH_DEBUG
def test_updates_and_atomics_lose_nothing(device):
    @pm.struct
    class Cell:
        mass: pm.float32
        momentum: VEC3

    @pm.kernel
    def scatter(grid, matrices, waves, cells, rows, olds, x):
        i = pm.global_id()
        grid[0, i % 2] += x[i]
        pm.atomic.add(grid, (1, i % 2), x[i])
        pm.atomic.max(matrices, 0, pm.mat((i, -i), (1, 2)))
        pm.atomic.sub(waves, 0, 1 + 2j)
        pm.atomic.add(cells["momentum"], 0, x[i])
        pm.atomic.add(cells[1].momentum, (), 1)
        pm.atomic.add(cells, 2, Cell(1, x[i]))
        pm.atomic.add(rows, 1, x[i])
        olds[i] = pm.atomic.exchange(x, i, pm.atomic.load(x, i) + 1)

    x = np.arange(60, dtype="f4").reshape(20, 3)
    grid, matrices, waves = pm.zeros((2, 2), VEC3), pm.zeros(1, MAT2), pm.zeros(1, pm.complex64)
    cells, rows, olds = pm.zeros(3, Cell), pm.zeros((2, 3), pm.float32), pm.zeros(20, VEC3)
    scatter.over(20)(grid, matrices, waves, cells, rows, olds, moved := pm.asarray(x, VEC3))
    total = x.sum(0).tolist()
    assert grid.tolist() == [[x[::2].sum(0).tolist(), x[1::2].sum(0).tolist()]] * 2
    assert (matrices.tolist(), waves.tolist()) == ([[[19, 0], [1, 2]]], [-20 - 40j])
    assert cells["momentum"].tolist() == [total, [20] * 3, total]
    assert (cells["mass"].tolist(), rows.tolist()) == ([0, 0, 20], [[0] * 3, total])
    assert (olds.tolist(), moved.tolist()) == (x.tolist(), (x + 1).tolist())


@WITH_DEBUG
def test_shared_vectors(device):
    @pm.kernel
    def reverse(x):
        i, held = pm.thread_idx.x, pm.shared(4, VEC3)
        held[i] = x[i]
        pm.barrier()
        x[i] = held[3 - i]

    x = np.arange(12, dtype="f4").reshape(4, 3)
    reverse[1, 4](given := pm.asarray(x, VEC3))
    assert given.tolist() == x[::-1].tolist()


@WITH_DEBUG
def test_an_annotation_decides_the_items_of_any_array(device):
    @pm.kernel
    def k(x: pm.Array[VEC3], rows: pm.Array[pm.float32]):
        i = pm.global_id()
        row = rows[i]
        row[0] = 1  # a view
        x[i] = x[i] * 2 + pm.vec(row[:3])

    x, rows = np.arange(8, dtype="f4").reshape(2, 4), pm.zeros(2, VEC3)
    for _ in range(2):
        k.over(2)(x[:, 1:], rows)
    assert (x.tolist(), rows.tolist()) == ([[0, 7, 8, 12], [4, 23, 24, 28]], [[1, 0, 0]] * 2)
    for wrong in (x, x[:, :2]):
        with pytest.raises(pm.LaunchError, match=r"`x`.*\(\.\.\., 3\), not \(2, .\)"):
            k.over(2)(wrong, rows)
    with pytest.raises(pm.LaunchError, match=r"array of float32\[3\], not .* of float64"):
        k.over(2)(np.zeros((2, 3)), rows)


def test_one_kernel_tells_vectors_from_rows(device):
    @pm.kernel
    def k(out, x):
        first = x[0]
        x[0, 0] = 1
        out[0] = first[0]

    out, seen = pm.zeros(1, pm.float32), []
    for shape, dtype in [(2, VEC3), ((2, 3), pm.float32)] * 3:
        k.over(1)(out, pm.zeros(shape, dtype))
        seen += out.tolist()
    assert seen == [0, 1] * 3


@WITH_DEBUG
def test_faults_and_lost_changes(device):
    @pm.kernel
    def past_the_end(x, i):
        x[i] += 1

    @pm.kernel
    def short_row(rows):
        pm.atomic.add(rows, 0, pm.vec(1, 2))

    @pm.kernel
    def lost(x):
        for p in x:
            p.x = 1

    with pytest.raises(pm.KernelError, match=r"index \(2, 0\) is out of range for `x`"):
        past_the_end.over(1)(pm.zeros(2, VEC3), 2)
        device.synchronize()
    with pytest.raises(pm.KernelError, match="2 items do not fill an axis of length 3"):
        short_row.over(1)(np.zeros((2, 3), "f4"))
    with pytest.raises(pm.CompileError, match="lost-change"):
        lost.over(1)(pm.zeros(2, VEC3))


def test_the_builder(device):
    b = ir.KernelBuilder("gather")
    total, x, i = b.array("total", VEC3), b.array("x", VEC3), b.global_id()
    total[0] += x[i]
    b.atomic.add(total, 1, x[i] * 2)
    x[i] = x[i].z
    kernel = b.build()
    total, x = np.zeros((2, 3), "f4"), np.ones((500, 3), "f4") * np.float32([1, 2, 3])
    kernel.over(500)(total, x)
    assert (total.tolist(), x.min()) == ([[500, 1000, 1500], [1000, 2000, 3000]], 3)
    with pytest.raises(pm.LaunchError, match=r"\(\.\.\., 3\)"):
        kernel.over(1)(total, x[:, :2])
