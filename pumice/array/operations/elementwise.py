"""The array API standard's elementwise functions. Operands broadcast, and some may be numbers.

The standard fixes these names. Most take their types and their meaning from the table in
`pumice.language.functions`, and the others spell out how the standard differs from a kernel.
"""

import operator
from functools import cache, lru_cache, partial
from typing import Any, Protocol

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray, Operand, checked
from pumice.array.core.operands import caster, unchanged
from pumice.array.core.plans import convert, planned
from pumice.array.core.promotion import promote, rank_of, type_of
from pumice.array.engine.mapping import apply
from pumice.array.kernels import reals
from pumice.array.operations.datatypes import astype
from pumice.array.operations.dispatch import (
    Function,
    Operation,
    as_bools,
    bools_as_floats,
    bools_as_integers,
    from_table,
    number_caster,
)
from pumice.language.dtypes import BOOL, COMPLEX, DType, as_numpy_operand, integer_range
from pumice.language.functions import FUNCTIONS


class Unary(Protocol):
    def __call__(self, x: BaseArray[A], /) -> A: ...


class Binary(Protocol):
    def __call__(self, x1: Operand[A], x2: Operand[A], /) -> A: ...


OPERATIONS: dict[str, Operation] = {}


def _published(function: Any, operation: Operation) -> Any:
    name = function.__name__ = function.__qualname__ = operation.name
    function.__doc__ = f"The array API standard's `{name}`, of each element."
    OPERATIONS[name] = operation
    return function


def _unary(operation: Operation) -> Unary:
    @planned
    def function(x: BaseArray[A], /) -> A:
        return operation(x)

    return _published(function, operation)


def _binary(operation: Operation) -> Binary:
    @planned(numbers=["x1", "x2"])
    def function(x1: Operand[A], x2: Operand[A], /) -> A:
        return operation(x1, x2)

    return _published(function, operation)


def _as_in_kernels(name: str, complexes: Function | None = None) -> Operation:
    """Return the operation that applies NumPy's ufunc of this name, as a kernel would."""
    return from_table(name, getattr(np, name).__name__, complexes)


def _check_power(dtype: DType, exponent: int) -> None:
    """In an array, such an exponent is a fault of the kernel."""
    if exponent < 0 and rank_of(dtype) == 1:
        raise ValueError(f"an integer cannot be raised to the negative power {exponent}")


add = _binary(_as_in_kernels("add", complexes=operator.add))
subtract = _binary(_as_in_kernels("subtract", complexes=operator.sub))
multiply = _binary(_as_in_kernels("multiply", complexes=operator.mul))
divide = _binary(_as_in_kernels("divide", complexes=operator.truediv))
floor_divide = _binary(
    Operation("floor_divide", None, operator.floordiv, reals.floor_divide, widen=bools_as_integers)
)
remainder = _binary(_as_in_kernels("remainder"))
pow = _binary(
    Operation(
        "pow",
        None,
        operator.pow,
        reals.power,
        operator.pow,
        widen=bools_as_integers,
        check=_check_power,
    )
)
maximum = _binary(_as_in_kernels("maximum"))
minimum = _binary(_as_in_kernels("minimum"))

abs = _unary(Operation("abs", *[np.absolute] * 4, gives_real=True))
negative = _unary(_as_in_kernels("negative", complexes=operator.neg))
positive = _unary(Operation("positive", None, *[unchanged] * 3))
conj = _unary(
    Operation("conj", unchanged, unchanged, unchanged, np.conjugate, widen=bools_as_integers)
)
sign = _unary(_as_in_kernels("sign"))
square = _unary(_as_in_kernels("square", complexes=np.square))
reciprocal = _unary(_as_in_kernels("reciprocal", complexes=np.reciprocal))

ceil = _unary(_as_in_kernels("ceil"))
floor = _unary(_as_in_kernels("floor"))
trunc = _unary(_as_in_kernels("trunc"))
round = _unary(
    Operation("round", None, unchanged, np.rint, "complexes.rint", widen=bools_as_floats)
)

equal = _binary(_as_in_kernels("equal", complexes=operator.eq))
not_equal = _binary(_as_in_kernels("not_equal", complexes=operator.ne))
less = _binary(_as_in_kernels("less"))
less_equal = _binary(_as_in_kernels("less_equal"))
greater = _binary(_as_in_kernels("greater"))
greater_equal = _binary(_as_in_kernels("greater_equal"))

isfinite = _unary(Operation("isfinite", *[reals.always] * 2, *[np.isfinite] * 2, gives_bool=True))
isinf = _unary(Operation("isinf", *[reals.never] * 2, *[np.isinf] * 2, gives_bool=True))
isnan = _unary(Operation("isnan", *[reals.never] * 2, *[np.isnan] * 2, gives_bool=True))
signbit = _unary(Operation("signbit", reals.never, reals.is_negative, np.signbit, gives_bool=True))

logical_and = _binary(Operation("logical_and", operator.and_, widen=as_bools))
logical_or = _binary(Operation("logical_or", operator.or_, widen=as_bools))
logical_xor = _binary(Operation("logical_xor", operator.xor, widen=as_bools))
logical_not = _unary(Operation("logical_not", np.logical_not, widen=as_bools))

bitwise_and = _binary(_as_in_kernels("bitwise_and"))
bitwise_or = _binary(_as_in_kernels("bitwise_or"))
bitwise_xor = _binary(_as_in_kernels("bitwise_xor"))
bitwise_invert = _unary(Operation("bitwise_invert", *[np.invert] * 2))
bitwise_left_shift = _binary(_as_in_kernels("bitwise_left_shift"))
bitwise_right_shift = _binary(_as_in_kernels("bitwise_right_shift"))

sqrt = _unary(_as_in_kernels("sqrt"))
exp = _unary(_as_in_kernels("exp"))
expm1 = _unary(_as_in_kernels("expm1"))
log = _unary(_as_in_kernels("log"))
log1p = _unary(_as_in_kernels("log1p"))
log2 = _unary(_as_in_kernels("log2"))
log10 = _unary(_as_in_kernels("log10"))
sin = _unary(_as_in_kernels("sin"))
cos = _unary(_as_in_kernels("cos"))
tan = _unary(_as_in_kernels("tan"))
asin = _unary(_as_in_kernels("asin"))
acos = _unary(_as_in_kernels("acos"))
atan = _unary(_as_in_kernels("atan"))
sinh = _unary(_as_in_kernels("sinh"))
cosh = _unary(_as_in_kernels("cosh"))
tanh = _unary(_as_in_kernels("tanh"))
asinh = _unary(_as_in_kernels("asinh"))
acosh = _unary(_as_in_kernels("acosh"))
atanh = _unary(_as_in_kernels("atanh"))

atan2 = _binary(_as_in_kernels("atan2"))
copysign = _binary(_as_in_kernels("copysign"))
hypot = _binary(_as_in_kernels("hypot"))
logaddexp = _binary(_as_in_kernels("logaddexp"))
nextafter = _binary(_as_in_kernels("nextafter"))


@lru_cache(maxsize=256)
def operation_of(ufunc: np.ufunc) -> Operation | None:
    """Return the operation that runs a NumPy ufunc on arrays, if there is one.

    It is the standard's function, or else any function of kernels that has a type rule.
    """
    for name, operation in OPERATIONS.items():
        if getattr(np, name) is ufunc:
            return operation
    for name, function in FUNCTIONS.items():
        if ufunc in function.spellings and function.rule and ufunc.nout == 1:
            return from_table(ufunc.__name__, name)
    return None


def _part(x: A, number: int) -> A:
    part, steps = COMPLEX[x.dtype], tuple(2 * step for step in x.steps)
    return x.alias(x.address + number * part.itemsize, part, x.shape, steps)


@planned
def real(x: BaseArray[A], /) -> A:
    """A view of the real parts."""
    return _part(array, 0) if (array := checked(x)).dtype in COMPLEX else x[...]


@planned
def imag(x: BaseArray[A], /) -> A:
    """A view of the imaginary parts, or zeros for real numbers."""
    return (
        _part(array, 1)
        if (array := checked(x)).dtype in COMPLEX
        else apply(reals.never, x.dtype, x)
    )


@planned
def clip(x: BaseArray[A], /, min: Operand[A] | None = None, max: Operand[A] | None = None) -> A:
    """The result has the dtype of `x`, unless a bound is a higher kind of number."""
    types = [checked(x).dtype, *(type_of(bound) for bound in (min, max) if bound is not None)]
    if rank_of(x.dtype) == 1 and all(rank_of(promote([type])) <= 1 for type in types):
        valid, cast = integer_range(x.dtype), x.dtype.type
        # An integer past the dtype's range clips nothing.
        low = valid[0] if min is None or (isinstance(min, int) and min < valid[0]) else min
        high = valid[-1] if max is None or (isinstance(max, int) and max > valid[-1]) else max
        bounds = (cast(bound) if isinstance(bound, int) else bound for bound in (low, high))
        return apply(reals.clip_integer, x.dtype, x, *bounds)
    if min is None:
        result = copying.clone(checked(x)) if max is None else minimum(x, max)
    else:
        result = maximum(x, min) if max is None else _CLIP(x, min, max)
    is_same_kind = rank_of(result.dtype) == rank_of(x.dtype)
    return astype(result, x.dtype, copy=False) if is_same_kind else result


_CLIP = Operation("clip", *[reals.clip] * 3)


def _select(cast: Function, condition: Any, x: Any, y: Any) -> Any:
    return cast(x) if condition else cast(y)


@cache
def _selector(dtype: DType) -> Function:
    return partial(_select, caster(dtype))


@planned(numbers=["x1", "x2"])
def where(condition: BaseArray[A], x1: Operand[A], x2: Operand[A], /) -> A:
    """`x1` where the condition holds, and `x2` elsewhere."""
    x1, x2 = as_numpy_operand(x1), as_numpy_operand(x2)
    types = type_of(x1), type_of(x2)
    cast = number_caster(dtype := promote(types))
    arms = (
        convert(cast, x) if isinstance(type, str) else x
        for x, type in zip((x1, x2), types, strict=True)
    )
    return apply(_selector(dtype), dtype, astype(condition, BOOL, copy=False), *arms)
