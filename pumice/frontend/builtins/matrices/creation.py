"""The functions that make a vector or a matrix, or move its numbers about."""

import math
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

import numpy as np

from pumice.frontend.builtins.matrices.operands import (
    Handler,
    as_type,
    as_value,
    constant,
    constants,
    dtype_of,
    element_dtype,
    is_inexact,
    is_weak,
)
from pumice.frontend.values import sequences
from pumice.frontend.values.compound import copies, rows, shapes
from pumice.frontend.values.compound.aggregates import Vector
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import constant_index
from pumice.frontend.values.trace import Trace
from pumice.language.records import VectorType

_UNSET: Any = object()


def _asarray(t: Trace, a: Traced, dtype: Traced = None) -> Any:
    """With no dtype, Python's floats stay weak. Its integers become int64, as in NumPy."""
    value = rows.read(t, a) if rows.is_small(a) else as_value(t, a)
    own = dtype_of(t, value)
    wanted = own if dtype is None else element_dtype(t, dtype)
    is_kept = (dtype is None and is_inexact(own)) or (wanted == own and not is_weak(t, value))
    return value if is_kept else as_type(t, value, wanted)


def _array(t: Trace, object: Traced, dtype: Traced = None) -> Any:
    return copies.copy(_asarray(t, object, dtype))


def _astype(t: Trace, x: Traced, dtype: Traced, /) -> Any:
    return as_type(t, as_value(t, x), element_dtype(t, dtype))


def _shape(t: Trace, shape: Traced) -> shapes.Shape:
    found = constant(t, shape, "the shape of a vector or a matrix")
    found = found if isinstance(found, tuple) else (found,)
    if not all(type(length) is int for length in found):
        raise t.error("type", f"a shape is an integer or a tuple of them, not {shape!r}")
    shapes.check_shape(t, found)
    return found


def _full(t: Trace, shape: Traced, fill_value: Traced, dtype: Traced = None) -> Any:
    return shapes.broadcast_to(t, _array(t, fill_value, dtype), _shape(t, shape))


def _full_like(t: Trace, a: Traced, fill_value: Traced, dtype: Traced = None) -> Any:
    like = as_value(t, a)
    if dtype is None and is_weak(t, like) and is_inexact(dtype_of(t, like)):
        weak = complex if dtype_of(t, like).kind == "c" else float
        fill_value = shapes.each(t, partial(_cast, t, weak), [as_value(t, fill_value)], "full_like")
    elif dtype is None:
        dtype = dtype_of(t, like)
    return _full(t, shapes.shape_of(like), fill_value, dtype)


def _cast(t: Trace, weak: type, x: Traced) -> Any:
    return t.dispatch.call_builtin(t, weak, x)


def _eye(t: Trace, N: Traced, M: Traced = None, k: Traced = 0, dtype: Traced = None) -> Any:
    shape = _shape(t, (N, N if M is None else M))
    ones = np.eye(shape[0], shape[1], constant_index(t, k, "the diagonal `k`"))
    return _asarray(t, shapes.from_elements(t, ones.ravel().tolist(), shape), dtype)


def make_typed(t: Trace, type: VectorType, /, *items: Traced) -> Vector:
    """Implement a call of `pm.vec[dtype, n]` or of `pm.mat[dtype, rows, columns]`."""
    dtype, shape = element_dtype(t, type.dtype.base), type.dtype.shape
    # Each item is cast by itself, so that items of different types never meet.
    parts = [as_type(t, as_value(t, x), dtype) for x in items or (0,)]
    value = parts[0] if len(parts) == 1 else as_value(t, tuple(parts))
    given, flat = shapes.shape_of(value), list(shapes.elements(value))
    if given not in ((), shape, (math.prod(shape),)):
        raise t.error("shape", f"a `{type}` cannot be made of numbers in the shape {given}")
    return shapes.from_elements(t, flat if given else flat * math.prod(shape), shape)


def _moving(function: Callable[..., Any], is_view: bool = False) -> Handler:
    """Make the handler of a function of NumPy's that only moves the numbers of one value."""

    def handler(t: Trace, a: Traced, /, *options: Traced, **keywords: Traced) -> Any:
        value, role = as_value(t, a), f"an option of `{function.__name__}`"
        given = constants(t, options, role)
        named = {name: constant(t, x, role) for name, x in keywords.items()}

        def move(grid: Any) -> Any:
            return function(grid, *given, **named)

        return shapes.viewed(t, value, move) if is_view else shapes.rearranged(t, move, value)

    return handler


def _joining(function: Callable[..., Any]) -> Handler:
    """Make the handler of a function of NumPy's that joins a sequence of values into one."""

    def handler(t: Trace, arrays: Traced, /, axis: Traced = _UNSET) -> Any:
        values = [as_value(t, x) for x in sequences.unpack(t, arrays)]
        named = {} if axis is _UNSET else {"axis": constant(t, axis, "an axis")}
        joined = shapes.rearranged(t, lambda *grids: function(grids, **named), *values)
        return _asarray(t, joined)

    return handler


_VIEWS = (np.transpose, np.reshape, np.ravel, np.diagonal, np.flip)
_VIEWS += np.ndarray.reshape, np.ndarray.transpose
_COPIES = (np.diag, np.tril, np.triu, np.roll, np.ndarray.flatten)
_JOINS = (np.stack, np.vstack, np.hstack, np.column_stack, np.concatenate)

HANDLERS: dict[Hashable, Handler] = {
    np.array: _array,
    np.asarray: _asarray,
    np.astype: _astype,
    np.copy: lambda t, a: _array(t, a),
    np.full: _full,
    np.zeros: lambda t, shape, dtype=None: _full(t, shape, 0.0, dtype),
    np.ones: lambda t, shape, dtype=None: _full(t, shape, 1.0, dtype),
    np.full_like: _full_like,
    np.zeros_like: lambda t, a, dtype=None: _full_like(t, a, 0, dtype),
    np.ones_like: lambda t, a, dtype=None: _full_like(t, a, 1, dtype),
    np.eye: _eye,
    np.identity: lambda t, n, dtype=None: _eye(t, n, dtype=dtype),
    **{function: _moving(function, is_view=True) for function in _VIEWS},
    **{function: _moving(function) for function in _COPIES},
    **{function: _joining(function) for function in _JOINS},
}
