"""`np.linalg` on small matrices."""

import itertools

import numpy as np
import pytest

import pumice as pm
from tests.devices import WITH_DEBUG

RANDOM = np.random.default_rng(2).normal(size=(2, 4, 4))


@pytest.mark.parametrize("n, dtype", [(1, "f4"), (2, "i4"), (3, "f4"), (4, "f8"), (2, "c8")])
@WITH_DEBUG
def test_elimination_and_cholesky(agrees, n, dtype):
    def solved(a):
        m = np.array(a[:n, :n])
        gram = m @ m.T.conj()
        return (
            *(np.linalg.det(m), np.linalg.inv(m), np.linalg.solve(m, m[0])),
            *(np.linalg.solve(m, gram[:, :2]), np.linalg.cholesky(np.tril(gram))),
            np.linalg.cholesky(np.triu(gram), upper=True),
        )

    given = RANDOM[0] * 9 + (1j * RANDOM[1] if dtype == "c8" else 0)
    given[0, 0] *= n == 1  # which only pivoting gets past
    agrees(solved, given.astype(dtype), rtol=1e-12 if dtype == "f8" else 2e-5)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@WITH_DEBUG
def test_qr_has_numpys_signs(agrees, scale):
    def factors(a):
        m = np.array(a[:3, :3])
        square = np.linalg.qr(m)
        return (
            *(square.Q, square.R, *np.linalg.qr(m[:, :2]), *np.linalg.qr(m[:, :1], "complete")),
            *(np.linalg.qr(m[:2], mode="r"), *np.linalg.qr(np.triu(m[:2, :2]))),
            *np.linalg.qr(m[:2, :2] * 0),
        )

    agrees(factors, (RANDOM[0] * scale).astype(np.float32))


@WITH_DEBUG
def test_norms(agrees):
    def norms(a):
        m, norm = np.array(a[:2, :2]), np.linalg.norm
        return (
            *(norm(m[0], order) for order in (None, 0, 1, 2, 3, np.inf, -np.inf)),
            *(norm(m, order) for order in ("fro", 1, -np.inf, -2, "nuc")),
            *(norm(m, axis=0), norm(m, 1, axis=1, keepdims=True), norm(m, 1, (1, 0))),
        )

    agrees(norms, RANDOM[0].astype(np.float32))


@pytest.mark.parametrize(
    "function, given, text",
    [
        (np.linalg.inv, [[0.1, 0.7], [0.1, 0.7]], "Singular matrix"),
        (lambda m: np.linalg.solve(m, m), [[1, 2], [2, 4]], "Singular matrix"),
        (np.linalg.inv, [[1, 2, 3], [4, 5, 6], [7, 8, 9]], "Singular matrix"),
        (np.linalg.cholesky, [[1, 2], [2, 4]], "not positive definite"),
        (lambda m: np.linalg.svd(m).U, [[1, np.nan], [0, 1]], "did not converge"),
    ],
)
@WITH_DEBUG
def test_what_numpy_raises_on_is_a_fault(device, function, given, text):
    n = len(given)

    @pm.kernel
    def k(a):
        a[:, :] = function(np.array(a[:n, :n]))

    with pytest.raises(pm.KernelError, match=text) as caught:
        k.over(1)(np.float32(given))
    assert caught.value.file == __file__


@WITH_DEBUG
def test_a_badly_scaled_matrix_is_not_singular(agrees):
    def inverses(a):
        return np.linalg.inv(a[0, :3, :3]), np.linalg.inv(a[1, :3, :3])

    agrees(inverses, np.float32([np.diag([1, 1e-30, 1e-30]), RANDOM[0, :3, :3] * 1e-25]))


@pm.kernel
def decompose(u, s, vh, w, q, a, n: pm.Const[int]):
    i = pm.global_id()
    u[i], s[i], vh[i] = np.linalg.svd(a[i, :n, :n])
    w[i], q[i] = np.linalg.eigh(a[i, :n, :n])


def decomposed(a):
    results = [np.zeros(shape, a.dtype) for shape in (a.shape, a.shape[:2], a.shape)]
    results += [np.zeros_like(x) for x in results[1:]]
    decompose.over(len(a))(*results, a, a.shape[1])
    return [x.astype(np.longdouble) for x in results]


def frames(random, count, n):
    return np.linalg.qr(random.normal(size=(count, n, n))).Q


def with_values(random, values, is_symmetric):
    left = frames(random, *values.shape)
    right = left if is_symmetric else frames(random, *values.shape)
    return left * values[:, None] @ right.mT


def hard_matrices(n, dtype, count, seed=3):
    """Repeated, close, tiny and zero values, reflections, small integers, and extreme scales."""
    random, info = np.random.default_rng(seed), np.finfo(dtype)
    choices = [0, 1, 1, -1, 2, 1 + 8 * info.eps, 1 + info.eps**0.5, info.eps**0.5, info.eps, 1e-25]
    values = random.choice(choices, (count, n))
    plain = np.concatenate(
        [
            *(with_values(random, values, flag) for flag in (False, True)),
            *(random.normal(size=(count, n, n)), random.integers(-1, 2, (count, n, n))),
            *(values[:, None] * np.eye(n), np.zeros((1, n, n))),
            random.normal(size=(count, n, n)) * 10.0 ** random.integers(-12, 1, (count, n, n)),
        ]
    )
    scales = random.choice([1, 1, info.max / 64, info.smallest_normal * 2.0**90], len(plain))
    return (plain * scales[:, None, None]).astype(dtype)


def errors(a):
    """Return the worst errors of the factors, in units of epsilon."""
    u, s, vh, w, q = decomposed(a)
    exact, eye = a.astype(np.longdouble), np.eye(a.shape[1])
    lower = np.tril(exact) + np.tril(exact, -1).mT
    assert (np.diff(s) <= 0).all() and (s >= 0).all() and (np.diff(w) >= 0).all()

    def relative(found, wanted):
        size = np.sqrt((wanted**2).sum(axis=(1, 2), keepdims=True))
        return (found - wanted) / np.where(size, size, 1)

    misses = u.mT @ u - eye, vh @ vh.mT - eye, relative(u * s[:, None] @ vh, exact)
    misses += q.mT @ q - eye, relative(q * w[:, None] @ q.mT, lower)
    return np.array([abs(x).max() for x in misses]) / np.finfo(a.dtype).eps


@pytest.mark.parametrize("n, dtype", list(itertools.product((2, 3), (np.float32, np.float64))))
@WITH_DEBUG
def test_svd_and_eigh_reconstruct(device, n, dtype):
    assert errors(hard_matrices(n, dtype, 8 if device.name == "debug" else 400)).max() < 10


@pytest.mark.parametrize("n", [2, 3])
def test_the_debug_device_chooses_the_same_vectors(n):
    random, ramp = np.random.default_rng(4), np.arange(1.0, n + 1)
    open_to_svd = [
        *frames(random, 8, n),
        *(np.outer(x, y) for x, y in zip(random.normal(size=(4, n)), np.eye(n), strict=False)),
        *with_values(random, np.tile(ramp - 1, (8, 1)), False),
    ]
    diagonal = [np.diag(x) for x in itertools.product((-1, 0, 1, 2), repeat=n)]
    given = np.float32([*random.normal(size=(20, n, n)), *diagonal, *open_to_svd])
    with pm.device("cpu"):
        compiled = decomposed(given)
    with pm.device("debug"):
        for found, wanted in zip(decomposed(given), compiled, strict=True):
            np.testing.assert_allclose(found, wanted, atol=1e-4)


@WITH_DEBUG
def test_keywords_and_named_results(agrees):
    def spectra(a):
        m = np.array(a[:2, :2])
        upper, result = np.linalg.eigh(m, UPLO="U"), np.linalg.svd(m, full_matrices=False)
        return (
            *(upper.eigenvalues, abs(upper.eigenvectors), np.linalg.eigvalsh(m), result.S),
            *(result.U @ result.Vh, np.linalg.svd(m, compute_uv=False, hermitian=True)),
            *(np.linalg.svd(m[:1, :1]).S, np.linalg.eigvalsh(m[:1, :1])),
        )

    agrees(spectra, RANDOM[1])
