"""Takes the operands of NumPy's functions, and types their results.

Bodies compute on typed numbers. Where every operand holds Python's numbers, a float result is made
a Python float again, so that `np.linalg.inv(np.eye(3)) @ v` is as narrow as `v`.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from pumice.frontend.values import sequences
from pumice.frontend.values.compound import shapes
from pumice.frontend.values.compound.aggregates import (
    Complex,
    Vector,
    conform,
    lift,
    make_vector,
    numbers,
    with_numbers,
)
from pumice.frontend.values.compound.arrays import ArrayValue, as_array, as_dtype
from pumice.frontend.values.compound.iterators import Generator, GeneratorCall
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.arithmetic import converted
from pumice.frontend.values.scalars.conversions import constant_index, python_type, type_of
from pumice.frontend.values.scalars.value import is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, records
from pumice.language.dtypes import COMPLEX, FLOAT32, FLOAT64, DType
from pumice.language.names import Constant
from pumice.language.signature import FLOAT, Scalar
from pumice.library import body_named

Handler = Callable[..., Any]


def as_value(t: Trace, x: Traced) -> Any:
    """Return a number, a vector or a matrix. A sequence of known length is read into one."""
    x = lift(t, x)
    if is_numeric(x) or isinstance(x, Complex | Vector):
        return x
    if isinstance(x, ArrayValue) and not x.ndim:
        return x.read()
    if isinstance(x, Generator | GeneratorCall):
        raise t.error("type", "this takes no generator", "make it a list, or a `pm.vec(...)`")
    items = [as_value(t, item) for item in sequences.unpack(t, x)]
    if len(found := {shapes.shape_of(item) for item in items}) > 1:
        raise t.error("shape", "the rows of a matrix must all have one length")
    shapes.check_shape(t, (len(items), *min(found, default=())))
    return make_vector(t, items)


def as_operand(t: Trace, x: Traced) -> Any:
    """Return an array of numbers as it is, and anything else as `as_value` does."""
    if not isinstance(x, ArrayValue | Constant):
        return as_value(t, x)
    if (array := as_array(t, x)).dtype.names:
        help = f'pick a field, as in `a["{array.dtype.names[0]}"]`'
        raise t.error("type", "this takes an array of numbers, not of records", help)
    return array if array.ndim else array.read()


def rank_of(x: object) -> int:
    return x.ndim if isinstance(x, ArrayValue) else len(shapes.shape_of(x))


def dtype_of(t: Trace, x: Any) -> DType:
    return type_of(t, x).dtype if is_numeric(x) else x.dtype


def is_weak(t: Trace, x: object) -> bool:
    return not isinstance(x, ArrayValue) and type_of(t, next(numbers(x))).weak


def is_inexact(dtype: DType) -> bool:
    return dtype in COMPLEX or dtypes.is_float(dtype)


def as_inexact(t: Trace, dtype: DType) -> DType:
    """Return the type of a mean or a norm of such numbers: a float, if they are integers."""
    return dtype if is_inexact(dtype) else t.float_type or FLOAT64


def at_least_single(dtype: DType) -> DType:
    return FLOAT32 if is_inexact(dtype) and dtype.itemsize < 4 else dtype


def element_dtype(t: Trace, dtype: object) -> DType:
    """Return the real or complex type that a `dtype=` names."""
    found = as_dtype(t, dtype, records.as_element)
    if found.names or found.shape:
        raise t.error("type", "a vector or a matrix holds numbers, so it needs a number's dtype")
    return found


def common_dtype(t: Trace, *operands: Any) -> DType:
    """Return the type in which the numbers of these operands meet."""
    samples = (
        lift(t, x.dtype.type(0)) if isinstance(x, ArrayValue) else next(shapes.elements(x))
        for x in operands
    )
    return make_vector(t, list(samples)).dtype


def as_type(t: Trace, x: Any, dtype: DType) -> Any:
    """Cast each number of a value. An array stays as it is, for a body to cast what it loads."""
    if isinstance(x, ArrayValue):
        return x
    return shapes.each(t, lambda number: conform(t, number, dtype), [x], "astype")


def weakened(t: Trace, x: Any) -> Any:
    """Make Python floats of the float64 numbers in a value, or in a tuple of values."""
    if isinstance(x, tuple):
        return tuple.__new__(type(x), [weakened(t, part) for part in x])
    if type_of(t, next(numbers(x))) != Scalar(FLOAT64):
        return x
    return with_numbers(x, (converted(t, n, python_type(t, FLOAT)) for n in numbers(x)))


def like_operands(t: Trace, result: Any, *operands: object) -> Any:
    """Return a result, whose floats are Python's if the numbers of all the operands are."""
    return weakened(t, result) if all(is_weak(t, x) for x in operands) else result


def inline(t: Trace, body: str, *args: object) -> Any:
    """Inline a body of `pumice.library`, such as "reductions.total"."""
    return t.dispatch.inline(t, body_named(body), args, {})


def constant(t: Trace, x: Traced, role: str) -> Any:
    """Return an option that must be known while compiling: a flag, an integer or several."""
    if x is None or isinstance(x, str | bool | np.bool_):
        return x
    if is_numeric(x):
        return constant_index(t, x, role)
    return tuple(constant_index(t, part, role) for part in sequences.unpack(t, lift(t, x)))


def constants(t: Trace, given: Sequence[Traced], role: str) -> list[Any]:
    return [constant(t, x, role) for x in given]
