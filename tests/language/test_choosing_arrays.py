"""Arrays that are chosen or swapped at run time."""

from collections import namedtuple

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG
from tests.language.test_reshaping import assert_as_in_python

Held = namedtuple("Held", "values")


@WITH_DEBUG
@pytest.mark.parametrize("n", [2, 3])
def test_choosing_and_swapping(device, n):
    def longer(p, q):
        if len(p) > len(q):
            return p
        return q

    def k(out, a, b, grid, n):
        src, dst = a, b
        for step in range(n):
            for j in range(3):
                dst[j] = src[j] * 2 + step
            src, dst = dst[1:], src
        out[0], out[1] = src[-1], len(dst)
        (a if n > 2 else grid[:, 1])[1] += 100
        for j in range(n):
            (a, b, grid[1])[j][0] -= 7
        out[2] = sum(longer(a[n:], b[3:]))
        square = grid
        for _ in range(n):
            square = square.T
        row = square[0]
        if n == 2:
            row = b[::-1]
        row[1] = 55

    arrays = np.zeros(3, "i4"), np.arange(6, dtype="i4"), np.arange(7, dtype="i4") * 3
    assert_as_in_python(k, *arrays, np.arange(9, dtype="i4").reshape(3, 3), n)


@WITH_DEBUG
def test_double_buffers_in_shared_and_local_memory(device):
    low, high = pm.constant([1, 2]), pm.constant([10, 20])

    @pm.kernel
    def scan(x):
        i = pm.thread_idx.x
        src, dst = pm.shared(8, pm.vec[pm.int64, 2]), pm.shared(8, pm.vec[pm.int64, 2])
        src[i], distance = x[i], 1
        while distance < len(src):
            pm.barrier()
            dst[i] = src[i] + (src[i - distance] if i >= distance else 0)
            src, dst, distance = dst, src, distance * 2
        old, new = pm.local(2, int), pm.local(2, int)
        for _ in range(i):
            for j, step in enumerate(high if i % 2 else low):
                new[j] = old[j] + step
            old, new = new, old
        x[i] = src[i] + pm.vec(old)

    x = np.arange(16).reshape(8, 2)
    scan[1, 8](given := pm.asarray(x, pm.vec[pm.int64, 2]))
    steps = [[i * step for step in ([1, 2], [10, 20])[i % 2]] for i in range(8)]
    assert given.tolist() == (x.cumsum(0) + steps).tolist()


@WITH_DEBUG
def test_no_update_is_lost(device):
    @pm.kernel
    def k(a, b, flag):
        i = pm.global_id()
        (a if i % 3 else b)[0] += pm.vec(1, 2)
        (a if flag else b)[1][0] += 1
        pm.atomic.add((a, b)[i % 2], 2, 1)

    n = 30 if device.name == "debug" else 3000
    a, b = (pm.zeros(3, pm.vec[pm.float32, 2]) for _ in range(2))
    k.over(n)(a, b, True)
    assert a.tolist() == [[n * 2 / 3, n * 4 / 3], [n, 0], [n / 2] * 2]
    assert b.tolist() == [[n / 3, n * 2 / 3], [0, 0], [n / 2] * 2]


@WITH_DEBUG
def test_each_candidate_counts_as_accessed(device):
    @pm.kernel
    def k(a, b, which, i):
        (a, b)[which][i] = 1

    a, b = np.zeros(2, "i4"), np.zeros(3, "i4")
    with pytest.raises(pm.KernelError, match=r"out of range for `a` with shape \(2,\)"):
        k.over(1)(a, b, 0, 2)
    with pytest.raises(pm.KernelError, match="out of range for a tuple of 2"):
        k.over(1)(a, b, 2, 0)
    assert not a.any() and not b.any()
    b.flags.writeable = False
    with pytest.raises(pm.LaunchError, match="`b` is a read-only array"):
        k.over(1)(a, b, 0, 0)


@WITH_DEBUG
def test_choosing_among_states_and_in_a_list(device):
    def k(out, first, second, n):
        out[0] = (first, second)[n].values[0] + [first.values, second.values][1 - n][1]

    first, second = Held(np.float32([1, 2])), Held(np.float32([10, 20]))
    pm.kernel(k).over(1)(out := np.zeros(1, "f4"), first, second, 1)
    assert out.tolist() == [12]


def test_refusals():
    def unlike(a, b, c):
        (a if c else b)[0] = 1

    def made_in_an_arm(a, b, c):
        x = pm.local(2, a.dtype) if c else a
        x[0] = 1

    def ever_deeper(a, b, c):
        for _ in range(c):
            a = a.reshape(2, -1).T.ravel()
        a[0] = 1

    for function, message in (
        (unlike, "array of int32 meets a 1-D array of float32"),
        (made_in_an_arm, "made inside a branch"),
        (ever_deeper, "too many arrays or kinds of view"),
    ):
        with pytest.raises(pm.CompileError, match=message):
            pm.kernel(function).over(1)(np.zeros(2, "i4"), np.zeros(2, "f4"), 1)
