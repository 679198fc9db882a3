"""Applies an operation to real and complex numbers, vectors and matrices."""

from functools import partial, reduce
from typing import Any

import numpy as np

from pumice.frontend.values.compound import rows, shapes
from pumice.frontend.values.compound.aggregates import Complex, Vector, lift, make_vector, numbers
from pumice.frontend.values.compound.arrays import ArrayValue, as_array
from pumice.frontend.values.compound.complexes import operate_complex
from pumice.frontend.values.compound.tiles import Tile, elementwise, multiply_tiles
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.arithmetic import converted, operate
from pumice.frontend.values.scalars.conversions import python_type, type_of
from pumice.frontend.values.scalars.value import describe
from pumice.frontend.values.trace import Trace
from pumice.language import remedies
from pumice.language.dtypes import BOOL, FLOAT32, FLOAT64, is_float
from pumice.language.names import Constant
from pumice.language.signature import FLOAT, Scalar


def apply(t: Trace, name: str, *operands: object, as_ufunc: bool = False) -> Any:
    """Apply an operation, named as NumPy's ufunc is, to numbers, vectors, matrices or tiles."""
    operands = tuple(lift(t, x) for x in operands)
    if any(isinstance(x, Tile) for x in operands):
        if name == "matmul":
            return multiply_tiles(t, *operands)
        return elementwise(t, partial(apply, t, name, as_ufunc=as_ufunc), operands)
    if name == "matmul":
        return _matmul(t, *operands)
    if any(isinstance(x, ArrayValue | Constant) for x in operands):
        views = [as_array(t, x) if isinstance(x, Constant) else x for x in operands]
        operands = rows.as_operands(t, views)
    if any(isinstance(x, Vector) for x in operands):
        # `~` of a mask is NumPy's, whatever its bools were compared from.
        as_ufunc = as_ufunc or (name == "invert" and _is_mask(operands[0]))
        return shapes.each(t, partial(apply, t, name, as_ufunc=as_ufunc), operands, name)
    if any(isinstance(x, Complex) for x in operands):
        return operate_complex(t, name, *operands, as_ufunc=as_ufunc)
    return operate(t, "positive" if name == "conjugate" else name, *operands, as_ufunc=as_ufunc)


def _is_mask(x: object) -> bool:
    return isinstance(x, Vector) and x.dtype == BOOL


def _vector(t: Trace, x: object, function: str) -> Vector:
    if not isinstance(x := lift(t, x), Vector) or len(x.shape) != 1:
        given = f"a matrix of the shape {x.shape}" if isinstance(x, Vector) else describe(x)
        help = remedies.ROWS if isinstance(x, ArrayValue) else None
        raise t.error("type", f"`{function}` takes a `pm.vec`, not {given}", help)
    return x


def _at_least_single(t: Trace, x: Vector) -> Vector:
    """Widen narrow floats to float32, since their sums stop growing and their products overflow."""
    if x.dtype.itemsize >= 4 or not is_float(x.dtype):
        return x
    return Vector(t, [converted(t, number, Scalar(FLOAT32)) for number in x.parts])


def dot(t: Trace, a: Traced, b: Traced) -> Any:
    a, b = (_at_least_single(t, _vector(t, x, "dot")) for x in (a, b))
    products = apply(t, "multiply", a, b)
    return reduce(partial(apply, t, "add"), products.parts)


def cross(t: Trace, a: Traced, b: Traced) -> Vector:
    a, b = _vector(t, a, "cross").parts, _vector(t, b, "cross").parts
    if (len(a), len(b)) != (3, 3):
        message = f"`cross` takes two vectors of 3 numbers, not of {len(a)} and {len(b)}"
        raise t.error("shape", message, "in a plane, write `a.x * b.y - a.y * b.x`")
    times = partial(apply, t, "multiply")
    pairs = ((1, 2), (2, 0), (0, 1))
    return make_vector(
        t, [apply(t, "subtract", times(a[i], b[j]), times(a[j], b[i])) for i, j in pairs]
    )


def length(t: Trace, a: Traced) -> Any:
    """Return a vector's Euclidean length. A complex number's parts count as two real numbers."""
    parts = list(numbers(_vector(t, a, "length")))
    if not is_float((type := type_of(t, parts[0])).dtype):
        real = python_type(t, FLOAT if type.weak else Scalar(t.float_type or FLOAT64))
        parts = [converted(t, x, real) for x in parts]
    a = Vector(t, parts)
    return apply(t, "sqrt", dot(t, a, a))


def _matmul(t: Trace, a: object, b: object) -> Any:
    if not isinstance(a, Vector) or not isinstance(b, Vector):
        if all(isinstance(x, Vector | ArrayValue | Constant) for x in (a, b)):
            return t.dispatch.call_builtin(t, np.dot, a, b)
        message = f"`@` takes vectors, matrices and arrays, not {describe(a)} and {describe(b)}"
        raise t.error("type", message)
    if a.shape[-1] != b.shape[0]:
        raise t.error("shape", f"`@` cannot multiply the shapes {a.shape} and {b.shape}")
    if len(a.shape) == 2:
        return make_vector(t, [_matmul(t, row, b) for row in a.parts])
    return dot(t, a, b) if len(b.shape) == 1 else make_vector(t, [dot(t, a, x) for x in b.T.parts])
