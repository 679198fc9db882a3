"""`svd` and `eigh` of a real matrix of up to 3x3, in the kernel language.

Both use Jacobi's method: plane rotations, each of which zeroes one number off the diagonal. It
needs no special case for repeated or zero values, and converges so fast that a fixed number of
rotations will do, so nothing branches. The loop turns its three columns round on each trip, so its
body is one rotation and the code stays small.

NumPy leaves the signs of the vectors open. Here a vector's product with `_LEANING` is positive.
What lies within `_NOISE` of a tie or of zero counts as one, so that rounding does not choose the
vectors of a diagonal matrix, a rotation or a matrix of low rank.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pumice.language.names import rsqrt
from pumice.language.records import mat, vec
from pumice.library.matrices import indices, scales, swapped

_LEANING = (1.0, 0.7548776662, 0.5698402910)
"""A direction at right angles to no vector of small integers."""
_NOISE = 2
"""In units of the type's epsilon."""


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


def _noise(x: Any) -> Any:
    return _NOISE * np.finfo(x.dtype).eps


def _rotations(x: Any) -> int:
    """Return how many rotations make any 3x3 matrix converge. They come in sweeps of three."""
    return 12 if x.dtype == np.float32 else 15


def _rotation(first: Any, second: Any, between: Any, is_needed: Any) -> tuple[Any, Any]:
    """Return the cosine and sine of the least turn that makes a symmetric 2x2 matrix diagonal."""
    gap, twice = first - second, between + between
    side = abs(gap) + math.sqrt(gap * gap + twice * twice)
    scale = rsqrt(np.where(is_needed, side * side + twice * twice, 1))
    sine = twice * math.copysign(scale, gap)
    return np.where(is_needed, side * scale, 1), np.where(is_needed, sine, 0)


def _turned(p: Any, q: Any, cosine: Any, sine: Any) -> tuple[Any, Any]:
    return cosine * p + sine * q, cosine * q - sine * p


def _sorted(values: Any, vectors: tuple[Any, ...], margin: Any) -> tuple[Any, tuple[Any, ...]]:
    """Sort values upwards, with a vector for each. Those within `margin` keep their order."""
    keys, rows = values.copy(), mat(*vectors)
    for k in ((), (0,), (0, 1, 0))[len(values) - 1]:
        rows[k], rows[k + 1] = swapped(keys[k] > keys[k + 1] + margin, rows[k], rows[k + 1])
        keys[k], keys[k + 1] = swapped(keys[k] > keys[k + 1], keys[k], keys[k + 1])
    return keys, tuple(rows)


def _upright(v: Any) -> Any:
    """Return the factor that gives a vector its sign, and takes out the drift in its length."""
    return math.copysign(1.5 - 0.5 * (v @ v), v @ vec(_LEANING[: len(v)]))


def _symmetric(a: Any, is_upper: bool) -> Any:
    """Mirror one triangle of a matrix."""
    n, lower = len(a), a.T if is_upper else a
    return mat(vec(lower[max(i, j), min(i, j)] for j in indices(n)) for i in indices(n))


def _diagonal_step(first: Any, second: Any, between: Any) -> tuple[Any, Any, Any, Any]:
    """Return the rotation for a symmetric 2x2 matrix, and the diagonal that it leaves."""
    is_needed = abs(between) > 0.5 * _noise(between)
    cosine, sine = _rotation(first, second, between, is_needed)
    shift = sine * (2 * cosine * between - sine * (first - second))
    return cosine, sine, first + shift, second - shift


def eigh(a: Any, is_upper: bool) -> Any:
    if len(a) == 1:
        return EighResult(a[0], np.ones_like(a))
    given = _symmetric(a, is_upper)
    down, up = scales(given)
    x, axes = given * down, tuple(np.eye(len(a), dtype=a.dtype))
    if len(a) == 2:
        cosine, sine, xx, yy = _diagonal_step(x[0, 0], x[1, 1], x[0, 1])
        values, axes = vec(xx, yy), (vec(cosine, sine), vec(-sine, cosine))
    else:
        (xx, xy, xz), (_, yy, yz), (_, _, zz) = x
        u, v, w = axes
        for _ in range(_rotations(a)):
            cosine, sine, xx, yy = _diagonal_step(xx, yy, xy)
            (xz, yz), (u, v) = _turned(xz, yz, cosine, sine), _turned(u, v, cosine, sine)
            xx, yy, zz, xy, yz, xz, u, v, w = yy, zz, xx, yz, xz, 0, v, w, u
        values, axes = vec(xx, yy, zz), (u, v, w)
    values, axes = _sorted(values, axes, 2 * _noise(a))
    poison = np.sum(x) * 0  # A NaN off the diagonal starts no rotation, and must not get lost.
    vectors: Any = mat(v * (_upright(v) + poison) for v in axes)
    return EighResult(values * up + poison, vectors.T)


def eigvalsh(a: Any, is_upper: bool) -> Any:
    return eigh(a, is_upper).eigenvalues


def _orthogonal_step(p: Any, q: Any) -> tuple[Any, Any]:
    """Turn two columns until they are at right angles. Each has a column of `V` after it."""
    n = len(p) // 2
    pp, qq, pq = p[:n] @ p[:n], q[:n] @ q[:n], p[:n] @ q[:n]
    tolerance = _noise(p) * _noise(p)
    is_needed = pq * pq > tolerance * (pp * qq) + np.finfo(p.dtype).smallest_normal
    return _turned(p, q, *_rotation(pp, qq, pq, is_needed))


def _unit(v: Any) -> Any:
    return v * rsqrt(v @ v)


def _left_vectors(columns: tuple[Any, ...], sizes: Any) -> Any:
    """Return the rows of `U.T`: the columns at unit length, completed where they are only noise."""
    n, floor = len(sizes), _noise(sizes) * sizes[0]
    axes = np.eye(n, dtype=sizes.dtype)
    first = _unit(np.where(sizes[0] == 0, axes[0], columns[0]))
    if n == 2:
        found, last = (first,), vec(-first[1], first[0])
    else:
        spare = np.where(abs(first[0]) > 0.75, axes[1], axes[0])
        second = np.where(sizes[1] <= floor, spare, columns[1])
        second = _unit(second - (first @ second) * first)
        found, last = (first, second), np.cross(first, second)
    return mat(*found, np.where(last @ columns[-1] < -floor, -last, last))


def svd(a: Any, computes_vectors: bool, is_symmetric: bool) -> Any:
    """Turn the columns of `a` until they are at right angles, as in Hestenes' one-sided method.

    Their lengths are then the singular values. Never forming `a.T @ a` keeps small ones accurate.
    """
    n, given = len(a), _symmetric(a, False) if is_symmetric else a
    assert not np.any(np.isnan(given)), "SVD did not converge"
    if n == 1:
        result = SVDResult(np.where(a < 0, -1, np.ones_like(a)), abs(a[0]), np.ones_like(a))
        return result if computes_vectors else result.S
    down, up = scales(given)
    columns = tuple(np.hstack((given.T * down, np.eye(n, dtype=a.dtype))))
    if n == 2:
        # Rounding leaves a much shorter column askew, which a second rotation mends.
        columns = _orthogonal_step(*_orthogonal_step(*columns))
    else:
        p, q, r = columns
        for _ in range(_rotations(a)):
            (r, p), q = _orthogonal_step(p, q), r
        columns = p, q, r
    columns = tuple(c * _upright(c[n:]) for c in columns)
    sizes: Any = vec(math.sqrt(c[:n] @ c[:n]) for c in columns)
    poison = np.sum(sizes) * 0  # An infinity makes every number NaN.
    negated, columns = _sorted(-sizes, columns, _noise(a) * max(tuple(sizes)))
    values = (poison - negated) * up
    if not computes_vectors:
        return values
    left = _left_vectors(tuple(c[:n] for c in columns), -negated)
    return SVDResult(left.T + poison, values, mat(c[n:] for c in columns) + poison)


def matrix_norm(a: Any, order: Any) -> Any:
    """Return a matrix's norm of an order other than Frobenius's, as `np.linalg.norm` defines it."""
    if order == "nuc":
        return np.sum(np.linalg.svdvals(a))
    if abs(order) == 2:
        sizes = np.linalg.svdvals(a)
    else:
        sizes = np.sum(abs(a), axis=0 if abs(order) == 1 else 1)
    return np.max(sizes) if order > 0 else np.min(sizes)
