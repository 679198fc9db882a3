"""`det`, `inv`, `solve`, `cholesky` and `qr` of a matrix of any small size, in the kernel language.

Every loop unrolls and nothing branches, so a matrix stays in registers, and the CPU runs several
work items as one vector. The operands have one type: float32, float64 or a complex one.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from pumice.language.records import mat, vec
from pumice.library.matrices import indices, scales, swapped


class QRResult(NamedTuple):
    Q: Any
    R: Any


def _eliminate(rows: tuple[Any, ...]) -> tuple[tuple[Any, ...], Any]:
    """Run Gaussian elimination with partial pivoting, on rows that may end in right sides.

    Return the triangle's rows, each from its pivot on, and whether it swapped an odd count.
    """
    triangle, is_odd = (), np.False_
    for _ in indices(len(rows)):
        pivot, others = rows[0], ()
        for row in rows[1:]:
            is_larger = abs(row[0]) > abs(pivot[0])
            pivot, other = swapped(is_larger, pivot, row)
            others, is_odd = (*others, other), is_odd ^ is_larger
        triangle = (*triangle, pivot)
        # Dividing, unlike multiplying by a reciprocal, cancels two equal rows exactly.
        divisor = np.where(pivot[0] == 0, 1, pivot[0])
        rows = tuple(row[1:] - row[0] / divisor * pivot[1:] for row in others)
    return triangle, is_odd


def det(a: Any) -> Any:
    if len(a) == 2:
        return a[0, 0] * a[1, 1] - a[0, 1] * a[1, 0]
    if len(a) == 3:
        return a[0] @ np.cross(a[1], a[2])
    triangle, is_odd = _eliminate(tuple(a))
    size = np.prod(vec(row[0] for row in triangle))
    return np.where(is_odd, -size, size)


def _is_singular(a: Any, pivots: Any) -> Any:
    """Return whether a pivot is 0, or is only what rounding has left of a 0.

    Elimination rounds even on small integers, where `det` does not, so `det` confirms the second.
    """
    has_zero, info = ~np.all(pivots), np.finfo(a.dtype)
    if len(a) not in (2, 3):
        return has_zero
    is_noise = abs(pivots[-1]) <= 8 * info.eps * np.sum(abs(a[:, -1]))
    is_in_range = abs(np.prod(pivots)) >= info.smallest_normal
    return has_zero | (is_noise & is_in_range & (det(a) == 0))


def solve(a: Any, b: Any) -> Any:
    n, right = len(a), b.reshape(len(a), -1)
    triangle, _ = _eliminate(tuple(vec(*a[k], *right[k]) for k in indices(n)))
    assert ~_is_singular(a, vec(row[0] for row in triangle)), "Singular matrix"
    solved: tuple[Any, ...] = ()
    for row in triangle[::-1]:
        rest = row[1 + len(solved) :]
        for k in indices(len(solved)):
            rest = rest - row[1 + k] * solved[k]
        solved = (rest / row[0] if len(rest) == 1 else rest * (1 / row[0]), *solved)
    solution: Any = mat(*solved)
    return solution.reshape(b.shape)


def inv(a: Any) -> Any:
    return solve(a, np.eye(len(a), dtype=a.dtype))


def cholesky(a: Any, is_upper: bool) -> Any:
    """Return the factor, from one triangle of `a`. As in NumPy, a NaN is no fault."""
    n, zero, given = len(a), a.dtype.type(0), a if is_upper else a.T
    columns, is_definite = (), np.True_
    for k in indices(n):
        rest = given[k, k:]
        for column in columns:
            rest = rest - column[k].conjugate() * column[k:]
        is_definite &= ~(rest[0].real <= 0)
        root = math.sqrt(rest[0].real)
        below = tuple(rest[j] / root for j in indices(1, n - k))
        columns = (*columns, vec(*(zero,) * k, root, *below))
    assert is_definite, "Matrix is not positive definite"
    factor: Any = mat(*columns)
    return factor if is_upper else factor.T


def _reflection(column: Any) -> tuple[Any, Any, Any]:
    """Return `v`, `tau` and `beta`, such that `I - tau v v.T` takes the column to `beta, 0, ...`.

    This is LAPACK's choice of reflection, so the signs in `Q` and `R` are NumPy's.
    """
    down, up = scales(column)
    x, is_needed = column * down, np.any(column[1:])
    beta = np.where(is_needed, -math.copysign(math.sqrt(x @ x), x[0]), x[0])
    gap = np.where(is_needed, x[0] - beta, 1)
    return vec(1, *(x[1:] * (1 / gap))), np.where(is_needed, -gap / beta, 0), beta * up


def qr(a: Any, mode: str) -> Any:
    m, n = a.shape
    kept = m if mode == "complete" else min(m, n)
    r, reflections = a.copy(), ()
    for k in indices(min(m - 1, n)):
        v, tau, beta = _reflection(r[k:, k])
        reflections = ((k, v, tau), *reflections)
        r[k, k] = beta
        if k + 1 < n:
            r[k:, k + 1 :] -= np.outer(tau * v, v @ r[k:, k + 1 :])
    if mode == "r":
        return np.triu(r[:kept])
    q = np.eye(m, kept, dtype=a.dtype)
    for k, v, tau in reflections:
        q[k:, k:] -= np.outer(tau * v, v @ q[k:, k:])
    return QRResult(q, np.triu(r[:kept]))
