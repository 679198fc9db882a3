"""LAPACK's `svd` and `eigh`, with the vectors that docs/matrices.md chooses where NumPy does not.

- A vector's product with `_LEANING` is positive.
- The vectors of a repeated value are the axes, in order, as far as those lie in their space.
- A column of `U` whose singular value is only noise completes the earlier ones to a rotation.
"""

from typing import Any

import numpy as np

_LEANING = np.array([1, 0.7548776662, 0.5698402910])


def _chosen(values: np.ndarray, vectors: np.ndarray, margin: float) -> np.ndarray:
    """Return the columns that stand for `vectors`, whose sorted values tie within `margin`."""
    chosen = []
    for tied in np.split(vectors, np.flatnonzero(abs(np.diff(values)) > margin) + 1, axis=1):
        projector = tied @ tied.T
        for _ in tied.T:
            lengths = np.linalg.norm(projector, axis=0)
            vector = projector[:, (k := np.argmax(lengths > 0.99 * lengths.max()))] / lengths[k]
            projector = projector - np.outer(vector, vector)
            chosen.append(vector * np.copysign(1, vector @ _LEANING[: len(vector)]))
    return np.column_stack(chosen)


def _symmetric(a: np.ndarray, triangle: str) -> np.ndarray:
    lower = np.tril(a.T if triangle.upper() == "U" else a)
    return lower + np.tril(lower, -1).T


def eigh(a: np.ndarray, UPLO: str = "L") -> Any:
    given = _symmetric(a, UPLO).astype(np.float64)
    is_finite = np.isfinite(given).all()
    result = np.linalg.eigh(given if is_finite else np.zeros_like(given))
    values, poison = result.eigenvalues, 0 if is_finite else np.nan
    vectors = _chosen(values, result.eigenvectors, 4 * np.finfo(a.dtype).eps * abs(values).max())
    return result._make((x + poison).astype(a.dtype) for x in (values, vectors))


def _left_vectors(given: np.ndarray, right: np.ndarray, floor: float) -> np.ndarray:
    columns, axes = list((given @ right).T), np.eye(len(given))
    found = [columns[0] if columns[0].any() else axes[0]]
    found[0] = first = found[0] / np.linalg.norm(found[0])
    if len(given) == 3:
        spare = axes[1] if abs(first[0]) > 0.75 else axes[0]
        second = columns[1] if np.linalg.norm(columns[1]) > floor else spare
        second = second - (first @ second) * first
        found.append(second / np.linalg.norm(second))
    if len(given) > 1:
        last = np.cross(*found) if len(given) == 3 else np.array([-first[1], first[0]])
        found.append(-last if last @ columns[-1] < -floor else last)
    return np.column_stack(found)


def svd(
    a: np.ndarray, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    given = (_symmetric(a, "L") if hermitian else a).astype(np.float64)
    if np.isnan(given).any():
        raise np.linalg.LinAlgError("SVD did not converge")
    poison = 0 if np.isfinite(given).all() else np.nan
    given = np.zeros_like(given) if poison else given
    exponent = np.frexp(abs(given).max())[1]
    result = np.linalg.svd(given := np.ldexp(given, -exponent))
    floor = 2 * np.finfo(a.dtype).eps * result.S[0]
    right = _chosen(result.S, result.Vh.T, floor)
    found = _left_vectors(given, right, floor), np.ldexp(result.S, exponent), right.T
    result = result._make((x + poison).astype(a.dtype) for x in found)
    return result if compute_uv else result.S
