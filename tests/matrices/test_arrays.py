"""Reductions and products of arrays and views, whose lengths only the launch knows."""

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG

NORMAL = np.random.default_rng(5).normal(size=(2, 3, 4))
WITH_NAN = NORMAL.astype(np.float32)
WITH_NAN[1, 1, 2] = WITH_NAN[1, 2, 0] = np.nan


@pytest.mark.parametrize("given", [WITH_NAN, (NORMAL * 50).astype(np.int8)], ids=["nan", "int8"])
@WITH_DEBUG
def test_reductions(agrees, given):
    def reduced(a):
        plane, line = a[0], a[1, ::-1, 2]
        return (
            *(np.sum(a), plane.sum(), plane.prod(), a.min(), np.max(plane), plane.mean()),
            *(a.argmin(), np.argmax(a), plane.argmax(), line.any(), np.all(a), plane.std()),
            *(np.count_nonzero(a), np.var(plane, ddof=1), np.linalg.norm(plane), plane.trace(1)),
            *(a[:, :, :2].sum(axis=(0, 1)), plane[:2].max(axis=1, keepdims=True)),
            *(np.linalg.norm(line, np.inf), plane[0] @ plane[1], np.vdot(plane, plane)),
        )

    agrees(reduced, given)


@WITH_DEBUG
def test_products(agrees):
    def multiplied(a, z):
        v = np.array(a[0, 0, :4])
        return (
            *(a[0, :2] @ a[1, 0], a[0, :, 0] @ a[1, :, :2], np.dot(a[0, :2, :3], a[1, :, 1:3])),
            *(a[1, 1] @ v, v.dot(a[0, 2]), np.vdot(z, z), z.dot(a[0, 0]), z.mean(), z.var()),
            np.linalg.norm(z),
        )

    agrees(multiplied, NORMAL.astype(np.float32), (NORMAL[0, 0] + 1j * NORMAL[1, 1]).astype("c8"))


@WITH_DEBUG
def test_empty_arrays(agrees):
    def reduced(a):
        return np.sum(a[9:]), a[9:].prod(), a[9:].any(), a[9:].all(), a[9:] @ a[9:]

    agrees(reduced, np.ones(3, np.uint8))


@pytest.mark.parametrize(
    "function, text",
    [
        (lambda a: a[9:].max(), "an empty array has no"),
        (lambda a: np.argmin(a[9:]), "an empty array has no"),
        (lambda a: a[1:] @ a, "differ in length"),
    ],
)
@WITH_DEBUG
def test_faults(device, function, text):
    @pm.kernel
    def k(out, a):
        out[0] = function(a)

    with pytest.raises(pm.KernelError, match=text) as caught:
        k.over(1)(np.zeros(1, np.float32), np.ones(3, np.float32))
    assert caught.value.file == __file__


@WITH_DEBUG
def test_arrays_of_vectors(device):
    @pm.kernel
    def k(out, points):
        out[0] = points.mean(axis=0)
        out[1] = points.sum(), np.max(points), np.linalg.norm(points[1])

    given = NORMAL[0].T.astype(np.float32)
    points = pm.zeros(4, pm.vec[pm.float32, 3])
    points[...] = pm.asarray(given)
    k.over(1)(out := np.zeros((2, 3), np.float32), points)
    expected = given.mean(axis=0), (given.sum(), given.max(), np.linalg.norm(given[1]))
    np.testing.assert_allclose(out, expected, 1e-5)


def test_a_long_sum_of_narrow_floats_stays_accurate():
    @pm.kernel
    def k(out, single, half):
        out[0], out[1] = single.sum(), half.mean()

    single, half = np.full(1 << 20, 0.1, np.float32), np.full(5000, 100, np.float16)
    with pm.device("cpu"):
        k.over(1)(out := np.zeros(2), single, half)
    np.testing.assert_allclose(out, [single.sum(), 100], 3e-5)
