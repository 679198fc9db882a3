"""The standard's functions of each element. Operands broadcast, and all but one may be numbers."""

import operator
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray, Operand, checked
from pumice.array.core.promotion import promote, rank_of, type_of
from pumice.array.engine.mapping import apply
from pumice.array.engine.operands import caster, unchanged
from pumice.array.kernels import complexes, reals
from pumice.array.operations.datatypes import astype
from pumice.array.operations.dispatch import (
    Function,
    Operation,
    as_bools,
    bools_as_floats,
    bools_as_integers,
    integers_as_doubles,
    integers_as_floats,
    number_caster,
)
from pumice.language.dtypes import BOOL, COMPLEX, DType, as_numpy_operand, integer_range


class Unary(Protocol):
    def __call__(self, x: BaseArray[A], /) -> A: ...


class Binary(Protocol):
    def __call__(self, x1: Operand[A], x2: Operand[A], /) -> A: ...


OPERATIONS: dict[str, Operation] = {}


def _published(function: Any, name: str, *functions: Function | None, **rules: Any) -> Any:
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"The array API standard's `{name}`, of each element."
    OPERATIONS[name] = Operation(name, *functions, **rules)
    return function


def _unary(name: str, *functions: Function | None, **rules: Any) -> Unary:
    """The `functions` are for bools, integers, floats and complex numbers, as far as they go."""

    def function(x: BaseArray[A], /) -> A:
        return OPERATIONS[name](x)

    return _published(function, name, *functions, **rules)


def _binary(name: str, *functions: Function | None, **rules: Any) -> Binary:
    def function(x1: Operand[A], x2: Operand[A], /) -> A:
        return OPERATIONS[name](x1, x2)

    return _published(function, name, *functions, **rules)


def _analytic(name: str, of_floats: Function) -> Unary:
    return _unary(name, None, None, of_floats, getattr(complexes, name), widen=integers_as_floats)


def _of_floats(name: str, function: Function) -> Binary:
    return _binary(name, None, None, function, widen=integers_as_floats)


def _check_power(dtype: DType, base: Any, exponent: Any) -> None:
    """In an array, such an exponent is a fault of the kernel."""
    if isinstance(exponent, int) and exponent < 0 and rank_of(dtype) == 1:
        raise ValueError(f"an integer cannot be raised to the negative power {exponent}")


add = _binary("add", *[operator.add] * 4)
subtract = _binary("subtract", None, *[operator.sub] * 3)
multiply = _binary("multiply", *[operator.mul] * 4)
divide = _binary("divide", *[operator.truediv] * 4, widen=integers_as_doubles)
floor_divide = _binary(
    "floor_divide", None, operator.floordiv, reals.floor_divide, widen=bools_as_integers
)
remainder = _binary("remainder", *[operator.mod] * 3, widen=bools_as_integers)
pow = _binary(
    "pow",
    None,
    operator.pow,
    reals.power,
    operator.pow,
    widen=bools_as_integers,
    check=_check_power,
)
maximum = _binary("maximum", *[np.maximum] * 3)
minimum = _binary("minimum", *[np.minimum] * 3)

abs = _unary("abs", *[np.absolute] * 4, gives_real=True)
negative = _unary("negative", None, *[operator.neg] * 3)
positive = _unary("positive", None, *[unchanged] * 3)
conj = _unary("conj", *[unchanged] * 3, np.conjugate, widen=bools_as_integers)
sign = _unary("sign", None, np.sign, np.sign, complexes.sign)
square = _unary("square", *[np.square] * 4, widen=bools_as_integers)
reciprocal = _unary("reciprocal", None, *[np.reciprocal] * 3, widen=bools_as_integers)

ceil = _unary("ceil", *[np.ceil] * 3)
floor = _unary("floor", *[np.floor] * 3)
trunc = _unary("trunc", *[np.trunc] * 3)
round = _unary("round", None, unchanged, np.rint, complexes.rint, widen=bools_as_floats)

equal = _binary("equal", *[operator.eq] * 4, gives_bool=True)
not_equal = _binary("not_equal", *[operator.ne] * 4, gives_bool=True)
less = _binary("less", *[operator.lt] * 3, gives_bool=True)
less_equal = _binary("less_equal", *[operator.le] * 3, gives_bool=True)
greater = _binary("greater", *[operator.gt] * 3, gives_bool=True)
greater_equal = _binary("greater_equal", *[operator.ge] * 3, gives_bool=True)

isfinite = _unary("isfinite", *[reals.always] * 2, *[np.isfinite] * 2, gives_bool=True)
isinf = _unary("isinf", *[reals.never] * 2, *[np.isinf] * 2, gives_bool=True)
isnan = _unary("isnan", *[reals.never] * 2, *[np.isnan] * 2, gives_bool=True)
signbit = _unary("signbit", reals.never, reals.is_negative, np.signbit, gives_bool=True)

logical_and = _binary("logical_and", operator.and_, widen=as_bools)
logical_or = _binary("logical_or", operator.or_, widen=as_bools)
logical_xor = _binary("logical_xor", operator.xor, widen=as_bools)
logical_not = _unary("logical_not", np.logical_not, widen=as_bools)

bitwise_and = _binary("bitwise_and", *[operator.and_] * 2)
bitwise_or = _binary("bitwise_or", *[operator.or_] * 2)
bitwise_xor = _binary("bitwise_xor", *[operator.xor] * 2)
bitwise_invert = _unary("bitwise_invert", *[np.invert] * 2)
bitwise_left_shift = _binary("bitwise_left_shift", None, operator.lshift, widen=bools_as_integers)
bitwise_right_shift = _binary("bitwise_right_shift", None, operator.rshift, widen=bools_as_integers)

sqrt = _analytic("sqrt", np.sqrt)
exp = _analytic("exp", np.exp)
expm1 = _analytic("expm1", np.expm1)
log = _analytic("log", np.log)
log1p = _analytic("log1p", np.log1p)
log2 = _analytic("log2", np.log2)
log10 = _analytic("log10", np.log10)
sin = _analytic("sin", np.sin)
cos = _analytic("cos", np.cos)
tan = _analytic("tan", np.tan)
asin = _analytic("asin", np.arcsin)
acos = _analytic("acos", np.arccos)
atan = _analytic("atan", np.arctan)
sinh = _analytic("sinh", np.sinh)
cosh = _analytic("cosh", np.cosh)
tanh = _analytic("tanh", np.tanh)
asinh = _analytic("asinh", np.arcsinh)
acosh = _analytic("acosh", np.arccosh)
atanh = _analytic("atanh", np.arctanh)

atan2 = _of_floats("atan2", np.arctan2)
copysign = _of_floats("copysign", np.copysign)
hypot = _of_floats("hypot", np.hypot)
logaddexp = _of_floats("logaddexp", np.logaddexp)
nextafter = _of_floats("nextafter", np.nextafter)

UFUNCS: dict[np.ufunc, Operation] = {
    ufunc: operation
    for name, operation in OPERATIONS.items()
    if isinstance(ufunc := getattr(np, name), np.ufunc)
}


def _part(x: A, number: int) -> A:
    part, steps = COMPLEX[x.dtype], tuple(2 * step for step in x.steps)
    return x.alias(x.address + number * part.itemsize, part, x.shape, steps)


def real(x: BaseArray[A], /) -> A:
    """A view of the real parts."""
    return _part(array, 0) if (array := checked(x)).dtype in COMPLEX else x[...]


def imag(x: BaseArray[A], /) -> A:
    """A view of the imaginary parts, or zeros for real numbers."""
    return (
        _part(array, 1)
        if (array := checked(x)).dtype in COMPLEX
        else apply(reals.never, x.dtype, x)
    )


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


def where(condition: BaseArray[A], x1: Operand[A], x2: Operand[A], /) -> A:
    """`x1` where the condition holds, and `x2` elsewhere."""
    x1, x2 = as_numpy_operand(x1), as_numpy_operand(x2)
    types = type_of(x1), type_of(x2)
    cast = number_caster(dtype := promote(types))
    arms = (
        cast(x) if isinstance(type, str) else x for x, type in zip((x1, x2), types, strict=True)
    )
    return apply(_selector(dtype), dtype, astype(condition, BOOL, copy=False), *arms)
