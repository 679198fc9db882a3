"""The functions that give a view of an array with other axes, another shape or another dtype.

NumPy itself works out the new axes, on a stand-in with the array's strides and no memory.
"""

import math
import operator
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import views
from pumice.debug.operations.calls import is_in
from pumice.debug.values.kinds import NegativeConstant, Unknown, Vector, map_parts, to_sample
from pumice.debug.values.lists import List
from pumice.debug.values.memory import Array


def _sequence(x: Any) -> Any:
    return x.items if isinstance(x, Vector | List) else x


def _moving_axes(function: Callable[..., np.ndarray]) -> Handler:
    """Make the handler of a function that reorders axes, or adds or drops those of length 1."""

    def handler(m: Machine, array: Array, /, *args: Any, **keywords: Any) -> Array:
        # Each axis is told by its stride, and a new one by its length.
        model = as_strided(np.zeros(1, np.uint8), (2,) * array.ndim, range(1, array.ndim + 1))
        moved = function(model, *map(_sequence, args), **keywords)
        pairs = zip(moved.shape, moved.strides, strict=True)
        return array.with_axes([None if n == 1 else stride - 1 for n, stride in pairs])

    return handler


def _axes(axis: Any, ndim: int) -> list[int]:
    given = _sequence(axis)
    return [int(x) % ndim for x in (given if isinstance(given, tuple) else (given,))]


def _squeeze(m: Machine, a: Array, /, axis: Any = None) -> Array:
    ones = [k for k, n in enumerate(a.shape) if n == 1]
    dropped = ones if axis is None else _axes(axis, a.ndim)
    for k in dropped:
        if k not in ones:
            m.fault("index", f"cannot squeeze an axis of length {a.shape[k]}")
    return views.select(m, a, tuple(0 if k in dropped else slice(None) for k in range(a.ndim)))


def _flip(m: Machine, a: Array, /, axis: Any = None) -> Array:
    flipped = range(a.ndim) if axis is None else _axes(axis, a.ndim)
    steps = (NegativeConstant(-1) if k in flipped else None for k in range(a.ndim))
    return views.select(m, a, tuple(slice(None, None, step) for step in steps))


def _reshape(m: Machine, a: Array, /, *given: Any, order: str = "C") -> Array:
    given = tuple(_as_constants(x.items) if isinstance(x, List) else x for x in given)
    only = _sequence(to_sample(given[0])) if len(given) == 1 else None
    is_known = not isinstance(given[0], Unknown)
    lengths = given if not isinstance(only, tuple) else given[0] if is_known else only
    lengths = tuple(_sequence(lengths))
    if order == "F":
        turned = _reshape(m, a.with_axes(range(a.ndim)[::-1]), lengths[::-1])
        return turned.with_axes(range(turned.ndim)[::-1])
    asked = [operator.index(x) for x in to_sample(lengths)]
    is_open = [type(x) is NegativeConstant for x in lengths]
    known = math.prod(n for n, blank in zip(asked, is_open, strict=True) if not blank)
    shape = [a.size // max(known, 1) if x else n for n, x in zip(asked, is_open, strict=True)]
    if min(shape, default=0) < 0 or math.prod(shape) != a.size or (any(is_open) and known <= 0):
        m.fault("index", f"cannot reshape an array of size {a.size} into the shape {tuple(asked)}")
        shape = [max(n, 1 if m.is_inferring else 0) for n in shape]
        a = a if m.is_inferring else replace(a, memory=None)
    varies = [isinstance(x, Unknown) or not is_known for x in lengths]
    is_fixed = not a.unknown_axes and not any(varies)
    varies = [x or (blank and not is_fixed) for x, blank in zip(varies, is_open, strict=True)]
    unknown_axes = max((k + 1 for k, x in enumerate(varies) if x), default=0)
    item_shape = a.shape[a.ndim - a.item_ndim :]
    start = len(shape) - a.item_ndim
    keeps_items = start >= unknown_axes and tuple(shape[start:]) == item_shape
    dense = a.flattened()
    strides = Array.dense(None, a.dtype, tuple(shape)).strides
    kept: list[Any] = [None if x else n for n, x in zip(asked, varies, strict=True)]
    if None not in (old := list[Any](a.asked_shape)) and any(is_open) and sum(varies) <= 1:
        kept[is_open.index(True)] = math.prod(old) // max(known, 1)
    found = dense.anew(a.dtype, tuple(shape), strides, a.item_ndim * keeps_items, kept)
    return replace(found, unknown_axes=unknown_axes)


def _view(m: Machine, a: Array, /, dtype: Any = None) -> Array:
    item = a.dtype if dtype is None else views.item_type(m, dtype)
    old, new = a.dtype.itemsize, item.itemsize
    if item == a.dtype and not item.names:
        return a
    m.kernel_notes.splits_numbers = True
    if old == new:
        inner = Array.dense(None, item, ())
        item_ndim = item.ndim or (0 if item.names else a.item_ndim)
        shape, strides = a.shape + inner.shape, a.strides + inner.strides
        return a.anew(inner.dtype, shape, strides, item_ndim, a.asked_shape + inner.shape)
    *kept, last = a.asked_shape
    if a.strides[-1] != old:
        a = a.flattened()
    length, left = divmod(a.shape[-1] * old, new)
    if left and not m.is_inferring:
        count = a.shape[-1] * old
        m.fault("index", f"the {count} bytes of the last axis do not divide into elements of {new}")
        length = 0
    asked = *kept, last and last * old // new
    return a.anew(item, (*a.shape[:-1], length), (*a.strides[:-1], new), 0, asked)


def _as_constants(x: Any) -> Any:
    """The negative constants in keywords and in lists come unmarked."""
    return map_parts(lambda n: NegativeConstant(n) if type(n) is int and n < 0 else n, x)


def _reshape_function(m: Machine, a: Array, /, *args: Any, **keywords: Any) -> Array:
    shape, *order = *map(_as_constants, [keywords.pop("shape")] if not args else ()), *args
    return _reshape(m, a, shape, **dict(zip(["order"], order, strict=False)), **keywords)


_MOVES = np.transpose, np.matrix_transpose, np.swapaxes, np.moveaxis, np.expand_dims

FUNCTIONS: dict[Hashable, Handler] = {
    **{function: _moving_axes(function) for function in (*_MOVES, np.ndarray.transpose)},
    np.squeeze: _squeeze,
    np.flip: _flip,
    np.ndarray.reshape: _reshape,
    np.reshape: _reshape_function,
    np.ravel: lambda m, a, /, order="C": _reshape(m, a, NegativeConstant(-1), order=order),
    np.ndarray.view: _view,
}
"""Type inference gives these its `Unknown`s, so that they can tell which lengths are constants."""


def makes_view(function: Any, args: Sequence[Any]) -> bool:
    return bool(args) and isinstance(args[0], Array) and is_in(function, FUNCTIONS)


def in_front_of(others: dict[Hashable, Handler]) -> dict[Hashable, Handler]:
    """Return handlers that take arrays, and leave anything else to `others`."""

    def handler_of(function: Hashable) -> Handler:
        def handler(m: Machine, /, *args: Any, **keywords: Any) -> Any:
            return (FUNCTIONS if makes_view(function, args) else others)[function](
                m, *args, **keywords
            )

        return handler

    return {function: handler_of(function) for function in FUNCTIONS}
