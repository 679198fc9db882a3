"""The functions of `np.linalg`, on matrices whose shapes are known while compiling."""

from collections.abc import Hashable
from typing import Any

import numpy as np

from pumice.frontend.builtins.matrices.operands import (
    Handler,
    as_inexact,
    as_operand,
    as_type,
    as_value,
    at_least_single,
    common_dtype,
    constant,
    dtype_of,
    inline,
    like_operands,
)
from pumice.frontend.builtins.matrices.reductions import along, axes_of, reduced
from pumice.frontend.values.compound import shapes
from pumice.frontend.values.compound.aggregates import Vector
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.value import describe
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes
from pumice.language.dtypes import COMPLEX

_SPECTRAL_SHAPES = ((1, 1), (2, 2), (3, 3))
_MATRIX_NORMS = (1, -1, np.inf, -np.inf, 2, -2, "nuc")
"""The orders, other than Frobenius's, that a matrix's norm can have."""


def _matrix(t: Trace, name: str, a: Traced, is_square: bool = True) -> Vector:
    shape = shapes.shape_of(x := as_value(t, a))
    if len(shape) != 2 or (is_square and shape[0] != shape[1]):
        wanted = "a square matrix" if is_square else "a matrix"
        raise t.error("shape", f"`np.linalg.{name}` takes {wanted}, not the shape {shape}")
    return x


def _real(t: Trace, name: str, x: Vector) -> Vector:
    if x.dtype in COMPLEX:
        raise t.error("type", f"in a kernel, `np.linalg.{name}` takes only real numbers")
    return x


def _compute(t: Trace, body: str, operands: list[Any], *options: object) -> Any:
    """Inline a body on operands of one type: float32, float64 or a complex one."""
    dtype = at_least_single(as_inexact(t, common_dtype(t, *operands)))
    result = inline(t, body, *(as_type(t, x, dtype) for x in operands), *options)
    return like_operands(t, result, *operands)


def _choice(t: Trace, given: Traced, name: str, *choices: str) -> str:
    if not isinstance(given, str) or given not in choices:
        shown = repr(given) if isinstance(given, str) else describe(given)
        message = f"in a kernel, `{name}` is one of {', '.join(map(repr, choices))}, not {shown}"
        raise t.error("arguments", message)
    return given


def _solve(t: Trace, a: Traced, b: Traced) -> Any:
    matrix, right = _matrix(t, "solve", a), as_value(t, b)
    if (shape := shapes.shape_of(right))[:1] != matrix.shape[:1]:
        message = f"a matrix of the shape {matrix.shape} has no right side of the shape {shape}"
        raise t.error("shape", message)
    return _compute(t, "factorizations.solve", [matrix, right])


def _cholesky(t: Trace, a: Traced, /, *, upper: Traced = False) -> Any:
    is_upper = constant(t, upper, "`upper`")
    return _compute(t, "factorizations.cholesky", [_matrix(t, "cholesky", a)], is_upper)


def _qr(t: Trace, a: Traced, mode: Traced = "reduced") -> Any:
    matrix = _real(t, "qr", _matrix(t, "qr", a, is_square=False))
    mode = _choice(t, mode, "mode", "reduced", "complete", "r")
    return _compute(t, "factorizations.qr", [matrix], mode)


def _spectral(t: Trace, name: str, a: Traced) -> Vector:
    matrix = _real(t, name, _matrix(t, name, a, is_square=False))
    if matrix.shape not in _SPECTRAL_SHAPES:
        message = f"in a kernel, `np.linalg.{name}` takes 2x2 or 3x3, not the shape {matrix.shape}"
        raise t.error("shape", message, "pad a smaller matrix with zeros, or use NumPy on the host")
    return matrix


def _svd(
    t: Trace,
    a: Traced,
    full_matrices: Traced = True,
    compute_uv: Traced = True,
    hermitian: Traced = False,
) -> Any:
    constant(t, full_matrices, "`full_matrices`")  # which changes nothing for a square matrix
    options = constant(t, compute_uv, "`compute_uv`"), constant(t, hermitian, "`hermitian`")
    return _compute(t, "spectral.svd", [_spectral(t, "svd", a)], *options)


def _symmetric(name: str) -> Handler:
    def handler(t: Trace, a: Traced, UPLO: Traced = "L") -> Any:
        is_upper = _choice(t, UPLO, "UPLO", "L", "U", "l", "u").upper() == "U"
        return _compute(t, f"spectral.{name}", [_spectral(t, name, a)], is_upper)

    return handler


def _norm(
    t: Trace, x: Traced, ord: Traced = None, axis: Traced = None, keepdims: Traced = False
) -> Any:
    axes = axes_of(t, value := as_operand(t, x), axis)
    if not (ord is None or isinstance(ord, str) or dtypes.is_number(ord)):
        raise t.error("not-constant", "the order of a norm must be known when it is compiled")
    order = ord if ord is None or isinstance(ord, str) else float(dtypes.as_plain(ord))
    wanted = as_inexact(t, dtype_of(t, value))
    wide = at_least_single(wanted)
    if order is None or (len(axes), order) in ((1, 2), (2, "fro"), (2, "f")):
        result = reduced(t, value, axis, keepdims, "length", wide.type)
    elif len(axes) == 1 and not isinstance(order, str):
        result = reduced(t, value, axis, keepdims, "norm", wide.type, order)
    elif len(axes) == 2 and order in _MATRIX_NORMS:

        def of_matrix(part: Any) -> Any:
            matrix = as_type(t, as_value(t, part), wide)
            matrix = matrix.T if axes[0] > axes[1] else matrix
            return inline(t, "spectral.matrix_norm", matrix, order)

        result = along(t, value, axes, keepdims, of_matrix)
    else:
        raise t.error("arguments", f"no norm over {len(axes)} axes has the order {ord!r}")
    return like_operands(t, result if wide == wanted else as_type(t, result, wanted), value)


HANDLERS: dict[Hashable, Handler] = {
    np.linalg.det: lambda t, a: _compute(t, "factorizations.det", [_matrix(t, "det", a)]),
    np.linalg.inv: lambda t, a: _compute(t, "factorizations.inv", [_matrix(t, "inv", a)]),
    np.linalg.solve: _solve,
    np.linalg.cholesky: _cholesky,
    np.linalg.qr: _qr,
    np.linalg.svd: _svd,
    np.linalg.svdvals: lambda t, x, /: _svd(t, x, compute_uv=False),
    np.linalg.eigh: _symmetric("eigh"),
    np.linalg.eigvalsh: _symmetric("eigvalsh"),
    np.linalg.norm: _norm,
}
