"""NumPy's functions of vectors, matrices and arrays, which NumPy itself computes on a copy.

The kernel's own rules are about types. Narrow floats are added up in float32, the `float=` option
is the type of a float result of integers, and where every operand holds Python's numbers, a float
result is a Python float.
"""

import warnings
from collections.abc import Callable, Hashable, Iterable
from functools import partial
from typing import Any

import numpy as np

from pumice.debug.functions import spectral, vectors
from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import access, operators, sequences, views
from pumice.debug.operations.vectors import broadcast, from_grid, to_grid
from pumice.debug.values.kinds import Vector, rebuild_tuple, to_sample
from pumice.debug.values.memory import Array, value_of
from pumice.debug.values.numbers import WEAK, class_of, dtype_of, is_inexact, is_number, kind_of
from pumice.language import records

_EMPTY = "an empty array has no least or greatest number"


def as_value(m: Machine, x: Any) -> Any:
    """Return a number, a vector or a matrix. A sequence of known length is read into one."""
    x = m.admit(to_sample(x))
    if is_number(x) or isinstance(x, Vector):
        return x
    if isinstance(x, Array) and not x.shape:
        return access.load(m, x)
    return m.unify(Vector(tuple(as_value(m, item) for item in sequences.unpack(m, x))))


def _operand(m: Machine, x: Any) -> Any:
    return x if isinstance(x := m.admit(to_sample(x)), Array) else as_value(m, x)


def _type(m: Machine, x: Any) -> type:
    if isinstance(x, Array):
        return class_of(x.dtype.type(0))
    return m.numbers.type_of(next(x.numbers()) if isinstance(x, Vector) else x)


def _held(type: type) -> type:
    return WEAK.get(type, type)


def _named(m: Machine, dtype: Any) -> type:
    """Return the scalar type that a `dtype=` names."""
    resolved = m.numbers.resolve(dtype) if isinstance(dtype, type) else dtype
    return class_of(np.dtype(resolved).type(0))


def _inexact(m: Machine, type: type) -> type:
    return _held(type if is_inexact(type) else m.numbers.resolve(float))


def _summed(m: Machine, type: type) -> type:
    if is_inexact(type):
        return _held(type)
    return np.uint64 if kind_of(type) == "unsigned" else np.int64


def _wide(type: type) -> type:
    return np.float32 if kind_of(type) == "float" and dtype_of(type).itemsize < 4 else type


def _map(function: Callable[[Any], Any], x: Any) -> Any:
    if isinstance(x, tuple):
        return rebuild_tuple(x, [_map(function, part) for part in x])
    return x.map(function) if isinstance(x, Vector) else function(x)


def _cast(m: Machine, x: Any, type: type) -> Any:
    return _map(lambda number: m.numbers.cast(number, type), x)


def _copy(m: Machine, x: Any, type: type, kept: Iterable[int] = ()) -> np.ndarray:
    """Copy an operand for NumPy. An array's `kept` axes have the lengths that slices asked for."""
    if not isinstance(x, Array):
        return to_grid(_cast(m, x, type)).astype(type)
    shape = list(x.shape)
    for axis in kept:
        shape[axis] = views.asked_length(views.select(m, x, (0,) * axis) if axis else x)
        if shape[axis] != x.shape[axis]:
            message = f"this needs {shape[axis]} items, but the array ends after {x.shape[axis]}"
            m.fault("index", message)
    data = np.zeros(shape, type)
    for index in () if m.is_inferring else np.ndindex(x.shape):
        data[index] = m.numbers.cast(access.load(m, views.select(m, x, index)), type)
    return data


def _result(m: Machine, result: Any, *weak_like: Any) -> Any:
    """Return NumPy's result as a kernel holds it. It is weak if `weak_like` are, and some given."""
    if isinstance(result, tuple):
        return rebuild_tuple(result, [_result(m, part, *weak_like) for part in result])
    value = result if isinstance(result, Vector) else value_of(np.asarray(result))
    if weak_like and all(_type(m, x) in WEAK for x in weak_like):
        return _map(lambda x: x.item() if isinstance(x, np.float64 | np.complex128) else x, value)
    return value


def _option(m: Machine, x: Any) -> Any:
    x = to_sample(x)
    if x is None or isinstance(x, str) or is_number(x):
        return x
    return tuple(sequences.unpack(m, x))


# Making and rearranging


def _array(m: Machine, a: Any, dtype: Any = None) -> Any:
    type = _type(m, value := as_value(m, a))
    if dtype is None:
        return value if is_inexact(type) else _cast(m, value, _held(type))
    return _cast(m, value, _named(m, dtype))


def _full(m: Machine, shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return from_grid(np.broadcast_to(to_grid(_array(m, fill_value, dtype)), _option(m, shape)))


def _full_like(m: Machine, a: Any, fill_value: Any, dtype: Any = None) -> Any:
    type = _type(m, like := as_value(m, a))
    if dtype is None and is_inexact(type):
        return _full(m, to_grid(like).shape, _cast(m, as_value(m, fill_value), type))
    return _full(m, to_grid(like).shape, fill_value, _held(type) if dtype is None else dtype)


def _eye(m: Machine, N: Any, M: Any = None, k: Any = 0, dtype: Any = None) -> Any:
    return _array(m, from_grid(np.eye(N, M, k).astype(object)), dtype)


def make_typed(type: records.VectorType, m: Machine, /, *items: Any) -> Vector:
    element = _named(m, type.dtype.base)
    given = np.array([_copy(m, as_value(m, x), element) for x in items or (0,)])
    return value_of(np.resize(given, type.dtype.shape))


def _moving(function: Any, m: Machine, a: Any, /, *options: Any, **keywords: Any) -> Any:
    type = _type(m, value := as_value(m, a))
    given, named = [_option(m, x) for x in options], {k: _option(m, x) for k, x in keywords.items()}
    return _cast(m, _result(m, function(_copy(m, value, _held(type)), *given, **named)), type)


def _joining(function: Any, m: Machine, arrays: Any, /, *options: Any, **keywords: Any) -> Any:
    values = [as_value(m, x) for x in sequences.unpack(m, arrays)]
    joined = function([to_grid(x) for x in values], *options, **keywords)
    return _array(m, m.unify(from_grid(joined)))


# Reductions and products


def _kept(x: Any, axis: Any) -> list[int]:
    """Return the axes of an array that a reduction leaves."""
    if axis is None or not isinstance(x, Array):
        return []
    return sorted(set(range(x.ndim)) - {int(k) % x.ndim for k in np.atleast_1d(axis)})


def _quietly(m: Machine, function: Any, data: np.ndarray, *args: Any, **keywords: Any) -> Any:
    """Reduce without NumPy's warnings, and fault where an empty array makes it raise."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            return function(data, *args, **keywords)
        except ValueError:
            if data.size:
                raise
            m.fault("assert", f"assertion failed: {_EMPTY}")
            return function(np.zeros([n or 1 for n in data.shape], data.dtype), *args, **keywords)


def _accumulating(function: Any, default: Callable[[Machine, type], type]) -> Handler:
    def handler(m: Machine, a: Any, axis: Any = None, dtype: Any = None, **options: Any) -> Any:
        x, axis = _operand(m, a), _option(m, axis)
        wanted = default(m, _type(m, x)) if dtype is None else _named(m, dtype)
        data = _copy(m, x, _wide(wanted), _kept(x, axis))
        typed = {} if is_inexact(wanted) else {"dtype": wanted}
        options = {name: to_sample(option) for name, option in options.items()}
        result = _result(m, _quietly(m, function, data, axis, **typed, **options))
        result = result if wanted is _wide(wanted) else _cast(m, result, wanted)
        return _result(m, result, x) if dtype is None else result

    return handler


def _plain(function: Any, m: Machine, a: Any, axis: Any = None, *, keepdims: Any = False) -> Any:
    x, axis = _operand(m, a), _option(m, axis)
    type = _held(_type(m, x))
    data = _copy(m, x, _wide(type), _kept(x, axis))
    result = _result(m, _quietly(m, function, data, axis, keepdims=keepdims))
    return _result(m, _cast(m, result, type) if is_inexact(_type(m, result)) else result, x)


def _product(function: Any, m: Machine, a: Any, b: Any) -> Any:
    x, y = _operand(m, a), _operand(m, b)
    if function is np.dot and (is_number(x) or is_number(y)):
        typed = (_cast(m, as_value(m, z), _held(_type(m, z))) for z in (x, y))
        return _result(m, operators.apply(m, np.multiply, *typed), x, y)
    type = _held(m.numbers.promote(_type(m, x), _type(m, y)))
    keeps = function is np.dot
    left = _copy(m, x, _wide(type), [0] if keeps and len(x.shape) == 2 else [])
    right = _copy(m, y, _wide(type), [1] if keeps and len(y.shape) == 2 else [])
    is_paired = isinstance(x, Array) or isinstance(y, Array)
    if left.shape[-1] != right.shape[0] if keeps else is_paired and left.shape != right.shape:
        m.fault("assert", "assertion failed: the operands of a product differ in length")
        right = np.zeros((left.shape[-1], *right.shape[1:]) if keeps else left.shape, right.dtype)
    return _result(m, _cast(m, _result(m, function(left, right)), type), x, y)


def _trace(m: Machine, a: Any, offset: Any = 0, *, dtype: Any = None) -> Any:
    x = _operand(m, a)
    wanted = _summed(m, _type(m, x)) if dtype is None else _named(m, dtype)
    if isinstance(x, Array):  # Only its diagonal is read, which matters for races.
        places = [(k, k + offset) for k in range(len(x)) if 0 <= k + offset < x.shape[1]]
        terms = [_cast(m, access.read(m, x, [place]), _wide(wanted)) for place in places]
    else:
        terms = np.diagonal(_copy(m, x, _wide(wanted)), offset)
    result = _cast(m, np.sum(np.array(terms, _wide(wanted)), dtype=_wide(wanted)), wanted)
    return _result(m, result, x) if dtype is None else result


def _outer(m: Machine, a: Any, b: Any) -> Any:
    x, y = (to_grid(as_value(m, z)).ravel() for z in (a, b))
    return operators.apply(m, np.multiply, from_grid(x[:, None]), from_grid(y))


def _cross(m: Machine, a: Any, b: Any) -> Vector:
    x, y = broadcast(as_value(m, a), as_value(m, b))
    if len(x.shape) == 1:
        return vectors.cross(m, x, y)
    return Vector(tuple(map(partial(vectors.cross, m), x.items, y.items)))


# Linear algebra


def _norm(m: Machine, x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    x, axis = _operand(m, x), _option(m, axis)
    wanted = _inexact(m, _type(m, x))
    data = _copy(m, x, _wide(wanted), _kept(x, axis))
    try:
        found = _quietly(m, np.linalg.norm, data, ord, axis, keepdims)
    except np.linalg.LinAlgError as error:
        m.fault("assert", f"assertion failed: {error}")
        found = np.linalg.norm(np.zeros_like(data), ord, axis, keepdims)
    result = _result(m, found)
    return _result(m, result if wanted is _wide(wanted) else _cast(m, result, wanted), x)


def _of_matrices(function: Any, *parameters: str) -> Handler:
    """Make the handler of a function whose first parameters, of these names, take matrices."""

    def handler(m: Machine, /, *args: Any, **keywords: Any) -> Any:
        given = [*args[: len(parameters)], *(keywords.pop(x) for x in parameters[len(args) :])]
        values, options = [as_value(m, x) for x in given], args[len(parameters) :]
        type = _wide(_inexact(m, m.numbers.promote(*(_type(m, x) for x in values))))
        first, *others = (_copy(m, x, type) for x in values)
        try:
            result = function(first, *others, *options, **keywords)
        except np.linalg.LinAlgError as error:
            m.fault("assert", f"assertion failed: {error}")
            result = function(np.eye(len(first), dtype=type), *others, *options, **keywords)
        return _result(m, result, *values)

    return handler


def _solve(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Also fail on a singular matrix of small integers, which LAPACK's rounding may hide."""
    if len(a) in (2, 3) and np.isrealobj(a) and (a == np.rint(a)).all() and abs(a).max() < 128:
        if round(np.linalg.det(a.astype(np.float64))) == 0:
            raise np.linalg.LinAlgError("Singular matrix")
    return np.linalg.solve(a, b)


_MOVES = (np.transpose, np.reshape, np.ravel, np.diagonal, np.flip, np.diag, np.tril, np.triu)
_MOVES += np.roll, np.ndarray.reshape, np.ndarray.transpose, np.ndarray.flatten
_JOINS = (np.stack, np.vstack, np.hstack, np.column_stack, np.concatenate)
_PLAIN = (np.min, np.amin, np.max, np.amax, np.argmin, np.argmax, np.any, np.all, np.count_nonzero)
_FACTORIZATIONS = (np.linalg.det, np.linalg.cholesky, np.linalg.qr)

FUNCTIONS: dict[Hashable, Handler] = {
    np.array: lambda m, object, dtype=None: _array(m, object, dtype),
    **dict.fromkeys((np.asarray, np.astype, np.copy), _array),
    np.full: _full,
    np.zeros: lambda m, shape, dtype=None: _full(m, shape, 0.0, dtype),
    np.ones: lambda m, shape, dtype=None: _full(m, shape, 1.0, dtype),
    np.full_like: _full_like,
    np.zeros_like: lambda m, a, dtype=None: _full_like(m, a, 0, dtype),
    np.ones_like: lambda m, a, dtype=None: _full_like(m, a, 1, dtype),
    np.eye: _eye,
    np.identity: lambda m, n, dtype=None: _eye(m, n, dtype=dtype),
    **{function: partial(_moving, function) for function in _MOVES},
    **{function: partial(_joining, function) for function in _JOINS},
    **{function: _accumulating(function, _summed) for function in (np.sum, np.prod)},
    **{function: _accumulating(function, _inexact) for function in (np.mean, np.var, np.std)},
    **{function: partial(_plain, function) for function in _PLAIN},
    **{function: partial(_product, function) for function in (np.dot, np.vdot)},
    np.trace: _trace,
    np.outer: _outer,
    np.cross: _cross,
    np.linalg.norm: _norm,
    **{function: _of_matrices(function, "a") for function in _FACTORIZATIONS},
    np.linalg.solve: _of_matrices(_solve, "a", "b"),
    np.linalg.inv: _of_matrices(lambda a: _solve(a, np.eye(len(a), dtype=a.dtype)), "a"),
    np.linalg.svd: _of_matrices(spectral.svd, "a"),
    np.linalg.svdvals: _of_matrices(partial(spectral.svd, compute_uv=False), "x"),
    np.linalg.eigh: _of_matrices(spectral.eigh, "a"),
    np.linalg.eigvalsh: _of_matrices(lambda *a, **named: spectral.eigh(*a, **named)[0], "a"),
}
