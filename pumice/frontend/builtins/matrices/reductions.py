"""Reductions and products, such as `np.sum` and `np.dot`, of vectors, matrices and arrays.

Each number of a result comes from one call of a body, on the part of the operand that it reduces:

    np.sum(m, axis=0)    ->    pm.vec(total(m[:, 0]), total(m[:, 1]), ...)

So an array may be reduced along axes of any length, but the axes that remain must have fixed ones.
"""

import itertools
from collections.abc import Callable, Hashable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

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
    element_dtype,
    inline,
    is_inexact,
    like_operands,
    rank_of,
)
from pumice.frontend.values import operators, parts
from pumice.frontend.values.compound import shapes
from pumice.frontend.values.compound.aggregates import Vector, make_vector
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.conversions import constant_index
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import COMPLEX, INT64, KINDS, UINT64, DType

ALL = slice(None)


def axes_of(t: Trace, x: object, axis: Traced) -> tuple[int, ...]:
    """Return the axes of `x` that an `axis=` names, counted from 0."""
    try:
        given = constant(t, axis, "an axis")
        return normalize_axis_tuple(range(rank_of(x)) if given is None else given, rank_of(x))
    except (ValueError, TypeError) as error:
        raise t.error("rank", str(error)) from None


def _kept_length(t: Trace, x: Any, axis: int) -> int:
    if not isinstance(x, ArrayValue):
        return x.shape[axis]
    if isinstance(length := x.fixed_length(axis), Value):
        message = f"the result keeps axis {axis}, whose length is not known when it is compiled"
        help = "slice that axis, as in `a[:, :3]`, or loop over it and reduce one part at a time"
        raise t.error("not-constant", message, help)
    return length


def _part(t: Trace, x: Any, key: tuple[Any, ...]) -> Any:
    if all(step is ALL for step in key):
        return x
    return x[key] if isinstance(x, ArrayValue) else parts.item(t, x, key)


def _flat(t: Trace, x: Any) -> Any:
    """Return what a body takes: an array, or else the numbers as one typed vector."""
    if isinstance(x, ArrayValue):
        return x
    return as_type(t, Vector(t, list(shapes.elements(x))), dtype_of(t, x))


def along(
    t: Trace, x: Any, axes: Sequence[int], keepdims: Traced, reduce: Callable[[Any], Any]
) -> Any:
    """Apply `reduce` to each part of `x` that spans these axes, and gather the results."""
    lengths = [1 if k in axes else _kept_length(t, x, k) for k in range(rank_of(x))]
    is_kept = constant(t, keepdims, "`keepdims`")
    shape = tuple(n for k, n in enumerate(lengths) if is_kept or k not in axes)
    shapes.check_shape(t, shape)
    steps = ([ALL] if k in axes else range(n) for k, n in enumerate(lengths))
    results = [reduce(_part(t, x, key)) for key in itertools.product(*steps)]
    return shapes.from_elements(t, results, shape)


def reduced(t: Trace, x: Any, axis: Traced, keepdims: Traced, body: str, *options: object) -> Any:
    """Reduce with a body of `pumice.library.reductions`, which takes a part and then `options`."""

    def reduce(part: Any) -> Any:
        return inline(t, f"reductions.{body}", _flat(t, part), *options)

    return along(t, x, axes_of(t, x, axis), keepdims, reduce)


def _summed(t: Trace, dtype: DType) -> DType:
    """Return the type of NumPy's sum of such numbers."""
    return dtype if is_inexact(dtype) else UINT64 if KINDS[dtype] == "unsigned" else INT64


def _accumulate(
    t: Trace,
    body: str,
    default: Callable[[Trace, DType], DType],
    a: Traced,
    axis: Traced,
    dtype: Traced,
    keepdims: Traced,
    *options: object,
) -> Any:
    """Reduce in the type `dtype`, or else `default`'s. Narrow floats accumulate in float32."""
    x = as_operand(t, a)
    wanted = default(t, dtype_of(t, x)) if dtype is None else element_dtype(t, dtype)
    if default is as_inexact and not is_inexact(wanted):
        message = f"a mean or a variance is computed in a float type, not in {wanted}"
        raise t.error("type", message, "leave out `dtype=`, and cast the result")
    wide = at_least_single(wanted)
    result = reduced(t, x, axis, keepdims, body, wide.type, *options)
    result = result if wide == wanted else as_type(t, result, wanted)
    return like_operands(t, result, x) if dtype is None else result


def _total(body: str, default: Callable[[Trace, DType], DType]) -> Handler:
    def handler(
        t: Trace, a: Traced, axis: Traced = None, dtype: Traced = None, *, keepdims: Traced = False
    ) -> Any:
        return _accumulate(t, body, default, a, axis, dtype, keepdims)

    return handler


def _spread(body: str) -> Handler:
    def handler(
        t: Trace,
        a: Traced,
        axis: Traced = None,
        dtype: Traced = None,
        *,
        ddof: Traced = 0,
        keepdims: Traced = False,
    ) -> Any:
        return _accumulate(t, body, as_inexact, a, axis, dtype, keepdims, ddof)

    return handler


def _plain(body: str, is_ordered: bool = False) -> Handler:
    def handler(t: Trace, a: Traced, axis: Traced = None, *, keepdims: Traced = False) -> Any:
        x = as_operand(t, a)
        if is_ordered and dtype_of(t, x) in COMPLEX:
            message = "complex numbers have no order in a kernel"
            raise t.error("type", message, "use their `.real`, `.imag` or `abs`")
        return like_operands(t, reduced(t, x, axis, keepdims, body), x)

    return handler


def _place(body: str) -> Handler:
    def handler(t: Trace, a: Traced, axis: Traced = None, *, keepdims: Traced = False) -> Any:
        one = None if axis is None else constant_index(t, axis, "the axis of an index")
        return _plain(body, is_ordered=True)(t, a, one, keepdims=keepdims)

    return handler


def _inner(t: Trace, dtype: DType, a: Any, b: Any, conjugates: bool = False) -> Any:
    """Return the sum of the products of two parts with the same shape."""
    wide = at_least_single(dtype)
    total = inline(t, "reductions.dot", a, b, wide.type, conjugates)
    return total if wide == dtype else as_type(t, total, dtype)


def _factors(t: Trace, a: Traced, b: Traced) -> tuple[Any, Any, DType]:
    x, y = as_operand(t, a), as_operand(t, b)
    return x, y, common_dtype(t, x, y)


def _check_lengths(t: Trace, x: Any, y: Any, pairs: Sequence[tuple[int, int]]) -> None:
    """Refuse axes that must match, if they are known not to. The body checks the others."""
    for first, second in pairs:
        m, n = x.shape[first], y.shape[second]
        if isinstance(m, int) and isinstance(n, int) and m != n:
            message = f"a product cannot pair an axis of length {m} with one of length {n}"
            raise t.error("shape", message)


def _dot(t: Trace, a: Traced, b: Traced) -> Any:
    x, y, dtype = _factors(t, a, b)
    if not rank_of(x) or not rank_of(y):
        typed = (as_type(t, as_value(t, z), dtype_of(t, z)) for z in (x, y))
        return like_operands(t, operators.apply(t, "multiply", *typed), x, y)
    if max(rank_of(x), rank_of(y)) > 2:
        message = "a product in a kernel takes operands of 1 or 2 axes"
        raise t.error("rank", message, "index the leading axes")
    _check_lengths(t, x, y, [(-1, 0)])
    rows = [_kept_length(t, x, 0)] if rank_of(x) == 2 else []
    columns = [_kept_length(t, y, 1)] if rank_of(y) == 2 else []
    shapes.check_shape(t, shape := (*rows, *columns))
    lefts = [_part(t, x, (k, ALL)) for k in range(*rows)] if rows else [x]
    rights = [_part(t, y, (ALL, k)) for k in range(*columns)] if columns else [y]
    products = [_inner(t, dtype, left, right) for left in lefts for right in rights]
    return like_operands(t, shapes.from_elements(t, products, shape), x, y)


def _vdot(t: Trace, a: Traced, b: Traced, /) -> Any:
    x, y, dtype = _factors(t, a, b)
    left, right = x, y
    if not isinstance(x, ArrayValue) and not isinstance(y, ArrayValue):
        left, right = (Vector(t, list(shapes.elements(z))) for z in (x, y))
    if rank_of(left) != rank_of(right):
        message = "in a kernel, `np.vdot` takes arrays of one shape"
        raise t.error("rank", message, "reshape one of them")
    _check_lengths(t, left, right, [(k, k) for k in range(rank_of(left))])
    return like_operands(t, _inner(t, dtype, left, right, conjugates=True), x, y)


def _trace(t: Trace, a: Traced, offset: Traced = 0, *, dtype: Traced = None) -> Any:
    if rank_of(x := as_operand(t, a)) != 2:
        raise t.error("rank", f"`np.trace` takes 2 axes in a kernel, not {rank_of(x)}")
    body = "trace_of_array" if isinstance(x, ArrayValue) else "trace"
    wanted = _summed(t, dtype_of(t, x)) if dtype is None else element_dtype(t, dtype)
    arguments = x, constant_index(t, offset, "the offset"), at_least_single(wanted).type
    result = as_type(t, inline(t, f"reductions.{body}", *arguments), wanted)
    return like_operands(t, result, x) if dtype is None else result


def _outer(t: Trace, a: Traced, b: Traced) -> Any:
    x, y = (list(shapes.elements(as_value(t, z))) for z in (a, b))
    shapes.check_shape(t, (len(x), len(y)))
    return operators.apply(t, "multiply", shapes.from_elements(t, x, (len(x), 1)), Vector(t, y))


def _cross(t: Trace, a: Traced, b: Traced) -> Any:
    """As in NumPy, a matrix stands for each of its rows."""
    operands = as_value(t, a), as_value(t, b)
    counts = [len(x) for x in operands if rank_of(x) == 2]
    if not counts:
        return operators.cross(t, *operands)
    rows = (shapes.broadcast_to(t, x, (max(counts), *shapes.shape_of(x)[-1:])) for x in operands)
    return make_vector(t, [operators.cross(t, *pair) for pair in zip(*rows, strict=True)])


HANDLERS: dict[Hashable, Handler] = {
    np.sum: _total("total", _summed),
    np.prod: _total("product", _summed),
    np.mean: _total("mean", as_inexact),
    np.var: _spread("variance"),
    np.std: _spread("deviation"),
    **dict.fromkeys((np.min, np.amin), _plain("least", is_ordered=True)),
    **dict.fromkeys((np.max, np.amax), _plain("greatest", is_ordered=True)),
    np.argmin: _place("place_of_least"),
    np.argmax: _place("place_of_greatest"),
    np.any: _plain("has_any"),
    np.all: _plain("has_all"),
    np.count_nonzero: _plain("count_nonzero"),
    np.dot: _dot,
    np.vdot: _vdot,
    np.trace: _trace,
    np.outer: _outer,
    np.cross: _cross,
}
