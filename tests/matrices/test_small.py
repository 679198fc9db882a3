"""NumPy's names on vectors and matrices."""

import pickle

import numpy as np
import pytest

import pumice as pm
from pumice import ir, tile
from tests.devices import WITH_DEBUG

A = np.random.default_rng(1).normal(size=(3, 3)).astype(np.float32)
V = np.float32([1.5, -2, 0.25])
COUNTS = np.int8([[100, 90, -3], [70, 0, 5]])


@WITH_DEBUG
def test_creation(agrees):
    def made(v):
        x, like = v[0], np.array(v[:3])
        return (
            *(np.eye(3), np.eye(2, 3, k=1, dtype=np.int32), np.identity(2, np.float32)),
            *(np.zeros(3), np.ones((2, 3), bool), np.full(2, 7), np.full((2, 3), like)),
            *(np.full(2, x, np.int16), np.zeros_like(like), np.ones_like(like, np.int8)),
            *(np.full_like(np.array((1, 2)), x), np.array(((x, x), (-x, x))), np.array((1, 2.5))),
            *(np.asarray(like, np.float64), like.astype(int), np.array(range(3))),
        )

    agrees(made, V)


@WITH_DEBUG
def test_lists(agrees):
    def made(v):
        x, y = v[0], v[1]
        m = np.array([[x, y], [-y, x]])
        m[0] = [y, 2]
        m[:, 1] = [x * k for k in range(2)]
        return (
            *(m, np.sum([x, y]), np.linalg.det([[x, y], [y, x]]), np.stack([m[1], m[0]])),
            *(np.diag([x, y]), np.zeros([2, 1]), m.reshape([4]), np.dot([x, y], m)),
        )

    agrees(made, V)


@WITH_DEBUG
def test_rearranging(agrees):
    def moved(a, v):
        m, u = np.array(a[:3, :3]), np.array(v[:3])
        return (
            *(np.diag(u), np.diag(m, -1), np.diag(u[:2], 1), m.diagonal(), np.transpose(m[:2])),
            *(m.transpose(1, 0), m.reshape(9), m[:2].reshape(-1, 2), np.reshape(u, (3, 1))),
            *(m.flatten(), np.tril(m), np.triu(m, k=1), np.flip(m, 0), np.roll(u, 1)),
            *(np.stack((u, -u), axis=1), np.vstack((m, u)), np.hstack((u, 2 * u[0]))),
            *(np.column_stack((u, m)), np.concatenate((u, u[1:])), u[:, None], u[None], m[..., 1]),
            *(np.array(m.size), np.array(m.ndim)),
        )

    agrees(moved, A, V)


@WITH_DEBUG
def test_arithmetic_and_broadcasting(agrees):
    def computed(a, v):
        m, u = np.array(a[:3, :3]), np.array(v[:3])
        return (
            *(m + u, u[:, None] * m, u[:, None] - u, m[:1] / m, np.heaviside(m, u)),
            *(np.outer(u, u[:2]), np.cross(u, m[0]), np.dot(m, u), np.dot(u, m), m.dot(m)),
            *(np.dot(u, 2), np.trace(m), m.trace(1), np.trace(m, 5), np.vdot(m, m.T)),
            *(np.clip(m, -0.5, u), u.clip(max=0), np.where(m > 0, m, u), np.logical_and(m > 0, u)),
            *(~(np.zeros(2) > 0), m.round(1), m.real, u.conj()),
        )

    agrees(computed, A, V)


@pytest.mark.parametrize("given", [COUNTS, COUNTS > 5, COUNTS.astype(np.float16) / 64])
@WITH_DEBUG
def test_reductions(agrees, given):
    def reduced(a):
        m = np.array(a[:2, :3])
        return (
            *(m.sum(), np.sum(m, 0), m.sum(axis=-1, keepdims=True), m.prod(0), m.min(), m.max(1)),
            *(m.mean(0), m.var(), np.std(m, axis=(0, 1), ddof=1), m.argmin(), m.argmax(axis=0)),
            *(m.any(1), m.all(), np.count_nonzero(m, axis=0), np.linalg.norm(m), m.trace()),
            *(np.sum(m, dtype=np.float32), np.sum(m[0, 0]), np.dot(m[0], m[1])),
        )

    agrees(reduced, given, rtol=2e-3 if given.dtype == np.float16 else 1e-5)


@WITH_DEBUG
def test_assignment(agrees):
    def assigned(a, v, index):
        m, u, k = np.array(a[:3, :3]), np.array(v[:3]), index[0]
        rows, columns, block, whole, counts = m.copy(), m.copy(), m.copy(), m.copy(), m.astype(int)
        rows[1, :] = u
        rows[k] = 0
        rows[0][1:] = (7, 8)
        columns[:, k] = u
        columns[::2, 0] += u[:2]
        block[1:, :2] = u[:2]
        block[:1] = v[:3]
        whole[...] = u[:, None]
        counts[0] = u
        u[:2] = u[1:]
        grown = np.zeros((2, 2))
        grown[:, 1] = u[:2]
        return rows, columns, block, whole, counts, u, grown.astype(np.float32)

    agrees(assigned, A, V, np.array([2]))


@WITH_DEBUG
def test_a_column_out_of_range_is_a_fault(device):
    @pm.kernel
    def k(out, column):
        m = np.zeros((2, 2), np.float32)
        m[:, column] = 1
        out[0] = m.sum()

    with pytest.raises(pm.KernelError, match="index 2 is out of range for a vector of 2"):
        k.over(1)(np.zeros(1, np.float32), 2)


@WITH_DEBUG
def test_a_vector_fills_each_row_of_a_field(device):
    @pm.struct
    class Frame:
        axes: pm.mat[pm.float32, 2, 2]

    @pm.kernel
    def k(frames):
        frame = frames[0].copy()
        frame.axes = pm.vec(1, 2)
        frames[0] = frame

    k.over(1)(frames := np.zeros(1, Frame.dtype))
    assert frames["axes"].tolist() == [[[1, 2], [1, 2]]]


@WITH_DEBUG
def test_floats_with_no_dtype_leave_float32_alone(device):
    @pm.kernel
    def k(out, a):
        m, i = np.array(a[:2, :2]), pm.global_id()
        out[0] = (np.eye(2) + m).dtype == np.float32
        out[1] = (np.linalg.inv(np.eye(2) * (i + 2)) @ m).dtype == np.float32
        out[2] = (np.trace(np.ones((2, 2))) * m + np.array((0.5, 1.0))).dtype == np.float32
        out[3] = (np.zeros(2, float) + m).dtype == np.float64

    k.over(1)(out := np.zeros(4, np.int32), A)
    assert out.all()


Pair, Square = pm.vec[pm.int16, 2], pm.mat[pm.float32, 2, 2]


@WITH_DEBUG
def test_typed_values(device):
    @pm.kernel
    def k(out, x, given: Pair):
        out[0, :2] = pm.vec[pm.int16, 2](1, 4).y, Pair(x[0], 70000).x
        out[0, 2:] = Pair(x[0], 70000).y, (Pair(20000) * given).y
        out[1] = Square(1, 2, 3, x[0]).ravel()
        out[2] = (Square(x[:2], (0, 1)) + Square() + pm.mat[x.dtype, 2, 2](np.eye(2))).ravel()

    k.over(1)(out := np.zeros((3, 4), np.float32), V, Pair(1, 2))
    assert out.tolist() == [[4, 1, 4464, -25536], [1, 2, 3, 1.5], [2.5, -2, 0, 2]]


def test_typed_values_on_the_host():
    assert np.asarray(Pair(1.5, 70000)).tolist() == [1, 4464]
    assert np.asarray(Square(1, 2, 3, 4)).dtype == np.float32
    assert np.asarray(Square(5)).tolist() == [[5, 5], [5, 5]]
    assert np.zeros(3, Square).shape == (3, 2, 2) and Square.shape == (2, 2)
    assert pickle.loads(pickle.dumps(Pair)) is Pair == np.dtype((np.int16, (2,)))
    with pytest.raises(ValueError, match="shape"):
        Pair(1, 2, 3)


def test_the_builder(device):
    b = ir.KernelBuilder("built")
    out, a = b.array("out", pm.float32), b.array("a", pm.float32, 2)
    m = b.variable(b.call(np.array, a[:3, :3]))
    m[:, 0] = b.call(np.ones, 3)
    out[0] = np.linalg.det(m + b.call(np.eye, 3))
    out[1] = m.sum(axis=0).max() + np.linalg.svd(m).S[0]
    out[2] = a.sum() + np.max(a[0]) + a[0] @ a[1]
    out[3] = Pair(a[0, 0] * 0 + 7, 1).x.bit_count() + np.round(a[0, 0], 1)
    b.build().over(1)(found := np.zeros(4, np.float32), A)
    n = np.column_stack((np.ones(3), A[:, 1:]))
    expected = np.linalg.det(n + np.eye(3)), n.sum(axis=0).max() + np.linalg.norm(n, 2)
    expected += A.sum() + A[0].max() + A[0] @ A[1], 3 + A[0, 0].round(1)
    np.testing.assert_allclose(found, expected, 1e-5)


def assign(m, value):
    m = m.copy()
    m[:, 0] = value
    return m


def grow(m):
    v = m[0].copy()
    v += m
    return v


@pytest.mark.parametrize(
    "function, code, text",
    [
        (lambda m, a: m + m[0, :2], "shape", "cannot pair"),
        (lambda m, a: assign(m, m), "shape", "cannot fill"),
        (lambda m, a: grow(m), "shape", "in place"),
        (lambda m, a: np.sum(x for x in m), "type", "generator"),
        (lambda m, a: np.eye(2, k=None), "type", "integer"),
        (lambda m, a: m.reshape(2, 2), "shape", "cannot reshape"),
        (lambda m, a: m[None], "shape", "1 or 2 axes"),
        (lambda m, a: np.zeros(1000), "shape", "256 numbers"),
        (lambda m, a: np.zeros(len(a)), "not-constant", "shape"),
        (lambda m, a: np.array(((1, 2), (3,))), "shape", "one length"),
        (lambda m, a: np.array(a), "not-constant", "length"),
        (lambda m, a: m.sum(axis=2), "rank", "out of bounds"),
        (lambda m, a: a.sum(axis=0), "not-constant", "keeps axis 1"),
        (lambda m, a: np.sum(m, out=m), "arguments", "out"),
        (lambda m, a: np.linalg.det(m[:2]), "shape", "square"),
        (lambda m, a: np.linalg.svd(np.eye(4)), "shape", "2x2 or 3x3"),
        (lambda m, a: np.linalg.qr(m, "raw"), "arguments", "'reduced'"),
        (lambda m, a: np.linalg.norm(m, 3), "arguments", "order"),
        (lambda m, a: Pair(1, 2, 3), "shape", "pm.vec[int16, 2]"),
        (lambda m, a: m[0, 0].bit_count(), "attribute", "only an integer"),
    ],
)
def test_refusals(refusal, function, code, text):
    found = refusal(function)
    assert (found.code, found.file) == (code, __file__) and text in found.message


def test_a_reduction_is_not_applied_to_each_element_of_a_tile():
    @pm.kernel
    def k(x):
        tile.store(x, 0, np.sum(tile.load(x, 0, 4)))

    with pytest.raises(pm.CompileError, match=r"tile\.sum"):
        k.tiles(1)(np.zeros(4, np.float32))
