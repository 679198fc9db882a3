"""Sums, extremes, moments and differences."""

import builtins
import math
import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.operands import axis_number, axis_numbers, caster, common_device, unchanged
from pumice.array.core.plans import planned
from pumice.array.engine import scanning
from pumice.array.engine.mapping import apply
from pumice.array.engine.numbers import compared_as, converted, is_nonzero, number_type, real_type
from pumice.array.engine.reducing import Finish, reduce
from pumice.array.operations.functional import sum_types
from pumice.array.operations.importing import filled
from pumice.array.operations.manipulation import broadcast_to, concat
from pumice.array.programs.monoids import commutative
from pumice.language.dtypes import BOOL, COMPLEX, FLOAT64, KINDS, DType
from pumice.language.records import as_element

__all__ = [
    "all",
    "any",
    "cumulative_prod",
    "cumulative_sum",
    "diff",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]

Axes = int | tuple[int, ...] | None
Function = Callable[..., Any]


def _accumulated(name: str, x: BaseArray[A], dtype: Any) -> tuple[DType, DType]:
    """Return the dtype in which a sum or a product is computed, and that of its result."""
    own = number_type(name, x)
    if dtype is None:
        return sum_types(own)
    result = as_element(dtype)
    if result not in COMPLEX and (own in COMPLEX or result not in KINDS):
        raise TypeError(f"`{name}` cannot turn {own.name} into {result.name}")
    return sum_types(result)[0], result


def _total(
    name: str, op: Function, empty: int, x: BaseArray[A], axis: Axes, dtype: Any, keepdims: bool
) -> A:
    working, result = _accumulated(name, x, dtype)
    first = unchanged if result in (x.dtype, working) else result.type
    return reduce(first, op, working, [x], axis, keepdims, empty, finish=Finish(result))


@planned
def sum(x: BaseArray[A], /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> A:
    """Integers add up in 64 bits, unless a `dtype` is given, to which each is first cast."""
    return _total("sum", operator.add, 0, x, axis, dtype, keepdims)


@planned
def prod(x: BaseArray[A], /, *, axis: Axes = None, dtype: Any = None, keepdims: bool = False) -> A:
    """Integers multiply in 64 bits, unless a `dtype` is given, to which each is first cast."""
    return _total("prod", operator.mul, 1, x, axis, dtype, keepdims)


def _extreme(op: Function, dtype: DType, x: BaseArray[A], axis: Axes, keepdims: bool) -> A:
    return reduce(unchanged, op, compared_as(dtype), [x], axis, keepdims, finish=Finish(dtype))


@planned
def min(x: BaseArray[A], /, *, axis: Axes = None, keepdims: bool = False) -> A:
    """The least element, or NaN if there is one."""
    return _extreme(np.minimum, real_type("min", x), x, axis, keepdims)


@planned
def max(x: BaseArray[A], /, *, axis: Axes = None, keepdims: bool = False) -> A:
    """The greatest element, or NaN if there is one."""
    return _extreme(np.maximum, real_type("max", x), x, axis, keepdims)


@planned
def all(x: BaseArray[A], /, *, axis: Axes = None, keepdims: bool = False) -> A:
    """Whether no element is zero."""
    number_type("all", x)
    return reduce(is_nonzero, np.logical_and, BOOL, [x], axis, keepdims, True)


@planned
def any(x: BaseArray[A], /, *, axis: Axes = None, keepdims: bool = False) -> A:
    """Whether some element is not zero."""
    number_type("any", x)
    return reduce(is_nonzero, np.logical_or, BOOL, [x], axis, keepdims, False)


def _averaged(name: str, x: BaseArray[A]) -> tuple[DType, DType]:
    """Return the dtype in which a mean is computed, and that of its result."""
    dtype = number_type(name, x)
    return sum_types(dtype if KINDS.get(dtype, "float") == "float" else FLOAT64)


def _count(x: BaseArray[A], axis: Axes) -> int:
    return math.prod(x.shape[n] for n in axis_numbers(axis, x.ndim))


def _divide_parts(total: Any, count: Any) -> Any:
    """A complex division would spread one part's NaN or infinity to the other."""
    return complex(total.real / count, total.imag / count)


@planned
def mean(x: BaseArray[A], /, *, axis: Axes = None, keepdims: bool = False) -> A:
    """It is float64 for integers, and NaN for no elements."""
    working, result = _averaged("mean", x)
    divide = _divide_parts if working in COMPLEX else operator.truediv
    finish = Finish(result, divide, (COMPLEX.get(working, working).type(_count(x, axis)),))
    return reduce(unchanged, operator.add, working, [x], axis, keepdims, 0, finish=finish)


def _dot(x: Any, y: Any) -> Any:
    return x.real * y.real + x.imag * y.imag if isinstance(x, np.complexfloating) else x * y


def _moments(cast: Any, x: Any, origin: Any) -> Any:
    """The moments of one element. Its squared distance is NaN if it is not finite."""
    nothing = cast(x) - cast(x)
    return 1, cast(x) - cast(origin), nothing.real + nothing.imag


@commutative(identity=lambda _: (0, 0, 0))
def _merge_moments(a: Any, b: Any) -> Any:
    count, distance = a["count"] + b["count"], b["mean"] - a["mean"]
    share = b["count"] / builtins.max(count, 1)
    between = _dot(distance * (a["count"] * share), distance)  # 0 for no elements, however far
    return count, a["mean"] + distance * share, a["squares"] + b["squares"] + between


@cache
def _moments_in(working: DType) -> tuple[Function, DType]:
    real = COMPLEX.get(working, working)
    fields = [("count", real), ("mean", working), ("squares", real)]
    return partial(_moments, caster(working)), np.dtype(fields, align=True)


def _variance(moments: Any, freedom: Any) -> Any:
    return moments["squares"] / freedom


def _deviation(moments: Any, freedom: Any) -> Any:
    return np.sqrt(moments["squares"] / freedom)


def _spread(
    name: str, function: Function, x: BaseArray[A], axis: Axes, correction: float, keepdims: bool
) -> A:
    """Compute a variance in one pass, by Chan, Golub and LeVeque's merging of moments.

    Each element is measured from the first of its row, so a large mean costs no digits.
    """
    working, result = _averaged(name, x)
    along, (moments, dtype) = axis_numbers(axis, x.ndim), _moments_in(working)
    origins = x[*(slice(1 if n in along else None) for n in range(x.ndim)), ...]
    freedom = _count(x, axis) - float(correction)
    divisor = dtype["count"].type(freedom if freedom > 0 else math.nan)
    finish = Finish(COMPLEX.get(result, result), function, (divisor,))
    return reduce(
        moments, _merge_moments, dtype, [x, origins], axis, keepdims, (0, 0, 0), finish=finish
    )


@planned
def var(
    x: BaseArray[A], /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> A:
    """The squared distances from the mean, over their number less `correction`. It is NaN unless
    that is positive."""
    return _spread("var", _variance, x, axis, correction, keepdims)


@planned
def std(
    x: BaseArray[A], /, *, axis: Axes = None, correction: float = 0.0, keepdims: bool = False
) -> A:
    """The square root of `var`."""
    return _spread("std", _deviation, x, axis, correction, keepdims)


def _along(axis: int, part: int | slice) -> tuple[int | slice, ...]:
    return (*[slice(None)] * axis, part)


def _running(
    name: str, op: Function, x: BaseArray[A], axis: int | None, dtype: Any, initial: int | None
) -> A:
    working, result = _accumulated(name, x, dtype)
    if axis is None and x.ndim > 1:
        raise ValueError(f"`{name}` of an array of shape {x.shape} needs an `axis`")
    x = x if x.ndim else x[None]
    axis = axis_number(0 if axis is None else axis, x.ndim)
    totals = scanning.scan(op, working, x if result == working else converted(x, result), axis)
    if initial is None:
        return converted(totals, result)
    longer = x.new(result, [n + (k == axis) for k, n in enumerate(x.shape)])
    longer[_along(axis, 0)] = initial
    longer[_along(axis, slice(1, None))] = converted(totals, result)
    return longer


@planned
def cumulative_sum(
    x: BaseArray[A], /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> A:
    """The running `sum` along an axis. With `include_initial`, a 0 comes first."""
    return _running("cumulative_sum", operator.add, x, axis, dtype, 0 if include_initial else None)


@planned
def cumulative_prod(
    x: BaseArray[A], /, *, axis: int | None = None, dtype: Any = None, include_initial: bool = False
) -> A:
    """The running `prod` along an axis. With `include_initial`, a 1 comes first."""
    return _running("cumulative_prod", operator.mul, x, axis, dtype, 1 if include_initial else None)


@planned
def diff(
    x: BaseArray[A],
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: BaseArray[A] | None = None,
    append: BaseArray[A] | None = None,
) -> A:
    """Each element less the one before, `n` times over, once the two ends have been joined on."""
    number_type("diff", x)
    axis = axis_number(axis, x.ndim)
    if operator.index(n) < 0:
        raise ValueError(f"the order of a difference cannot be negative, and `n` is {n}")
    device = common_device([x, prepend, append])

    def edge(end: Any) -> A:
        if isinstance(end, int | float | complex | np.generic):
            end = filled(x.array_class, (), end, device=device)
        number_type("diff", end)
        return end if end.ndim else broadcast_to(end, (*x.shape[:axis], 1, *x.shape[axis + 1 :]))

    if prepend is not None or append is not None:
        x = concat([edge(part) for part in (prepend, x, append) if part is not None], axis=axis)
    subtract = operator.ne if x.dtype == BOOL else operator.sub
    for _ in range(builtins.min(n, x.shape[axis])):
        x = apply(subtract, x.dtype, x[_along(axis, slice(1, None))], x[_along(axis, slice(-1))])
    return checked(x)
