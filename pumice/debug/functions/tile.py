"""The functions of `pumice.tile`, and how any other function applies to tiles.

Their handlers are given `Unknown`s, so that a constant stays one in a function of elements.
"""

import operator
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np

from pumice.debug.functions import numeric
from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import tiles, views
from pumice.debug.operations.operators import to_unknown, truth
from pumice.debug.operations.tiles import Tile
from pumice.debug.values.kinds import to_sample
from pumice.debug.values.memory import Array
from pumice.debug.values.numbers import WEAK, as_index, dtype_of, summed
from pumice.language import tiles as names
from pumice.language.dtypes import KINDS

_CASTS = (bool, int, float, *(dtype.type for dtype in KINDS))
_TAKING_TILES = {*tiles.WHOLE_TILE_UFUNCS, np.matmul, operator.matmul, print}


def _has_tiles(operands: tuple[Any, ...]) -> bool:
    return any(isinstance(x, Tile) for x in to_sample(operands))


def _shape(given: Any) -> tuple[int, ...]:
    lengths = given if isinstance(given, tuple) else (given,)
    return tuple(map(int, lengths))


def _element(m: Machine, dtype: Any) -> type:
    held = numeric.element_type(m, dtype)
    return m.numbers.resolve(dtype) if isinstance(dtype, type) and dtype in WEAK else held.type


# Memory


def _window(
    m: Machine, array: Any, index: Any, shape: tuple[int, ...]
) -> tuple[Array, tuple[slice, ...]]:
    """Return the part of an array that a tile covers, and where that part lies in the tile."""
    parts, rank = to_sample(index if isinstance(index, tuple) else (index,)), len(shape)
    picked = parts[:-rank]
    view = views.select(m, array, picked) if picked else array
    views.check(m, array, view, is_accessed=False)
    outer, inner = [], []
    for part, length, extent in zip(parts[-rank:], shape, view.shape, strict=True):
        start = int(as_index(part)) if view.memory else extent
        first, end = (min(max(n, 0), extent) for n in (start, start + length))
        outer.append(slice(first, end))
        inner.append(slice(first - start, end - start) if first < end else slice(0))
    return views.select(m, view, tuple(outer)), tuple(inner)


def _load(m: Machine, array: Any, index: Any, shape: Any, fill: Any = 0) -> Tile:
    view, inside = _window(m, array, index, shape := _shape(shape))
    result = Tile.full(shape, m.numbers.cast(to_sample(fill), view.dtype.type), view.dtype.type)
    if m.begin_accesses(view, writes=False):
        result.data[inside] = view.numpy()
    return result


def _store(m: Machine, array: Any, index: Any, x: Any) -> None:
    view, inside = _window(m, array, index, (x := to_sample(x)).shape)
    if m.begin_accesses(view, writes=True):
        view.numpy()[...] = tiles.cast(m, x, view.dtype.type).data[inside]


# Values


def _astype(m: Machine, x: Tile, dtype: Any) -> Tile:
    return tiles.cast(m, x, _element(m, dtype))


def _full(m: Machine, shape: Any, value: Any, dtype: Any = None) -> Tile:
    own = tiles.element_of(m, value := to_sample(value))
    type = own if dtype is None else _element(m, dtype)
    return Tile.full(_shape(shape), m.numbers.cast(value, type), type)


def _arange(m: Machine, length: Any, dtype: Any = int) -> Tile:
    return _astype(m, Tile(np.arange(*_shape((length,)), dtype=np.int64), int), dtype)


def _dot(m: Machine, a: Any, b: Any, *, tf32: Any = False) -> Tile:
    """`tf32` lets a device drop bits, and this one keeps them all."""
    return tiles.dot(m, to_sample(a), to_sample(b))


def _where(m: Machine, condition: Any, x: Any, y: Any) -> Any:
    condition, x, y = operands = to_sample((condition, x, y))
    type = m.numbers.promote(tiles.element_of(m, x), tiles.element_of(m, y))
    x, y = (
        tiles.adopt(m, each, type) if isinstance(each, Tile) else m.numbers.adopt(each, type)
        for each in (x, y)
    )
    if not _has_tiles(operands):
        return x if truth(condition) else y
    holds = tiles.cast(m, condition, bool) if isinstance(condition, Tile) else truth(condition)
    return Tile(np.where(holds, *(np.asarray(each, dtype_of(type)) for each in (x, y))), type)


def _map(m: Machine, function: Any, /, *operands: Any) -> Any:
    if not _has_tiles(operands):
        return m.call(function, operands, {})
    if isinstance(function, np.ufunc) and function in tiles.WHOLE_TILE_UFUNCS:
        return tiles.operate(m, function, *to_sample(operands), as_ufunc=True)

    def on_samples(*elements: Any) -> Any:
        pairs = zip(operands, elements, strict=True)
        given = tuple(
            to_unknown(m, x) if isinstance(to_sample(own), Tile) else own for own, x in pairs
        )
        return to_sample(m.call(function, given, {}))

    def on_values(*elements: Any) -> Any:
        return m.call(function, elements, {})

    return tiles.elementwise(m, on_samples if m.is_inferring else on_values, to_sample(operands))


def _reduce(m: Machine, x: Any, op: Any, axis: Any = None, keepdims: Any = False) -> Any:
    x = to_sample(x)
    data, element = x.data, x.element

    def combine(*halves: np.ndarray) -> np.ndarray:
        result = _map(m, op, *(Tile(half, element) for half in halves))
        return tiles.adopt(m, result, element).data

    along = tuple(range(x.ndim)) if axis is None else (axis,)
    for k in along:
        while data.shape[k] > 1:
            data = combine(*np.split(data, 2, k))
    if keepdims:
        return Tile(data, element)
    return Tile(data, element).first if len(along) == x.ndim else Tile(data.squeeze(axis), element)


def _reduction(ufunc: np.ufunc) -> Handler:
    def handler(m: Machine, x: Any, axis: Any = None, keepdims: Any = False) -> Any:
        x = to_sample(x)
        x = tiles.cast(m, x, summed(x.element)) if ufunc is np.add else x
        return _reduce(m, x, ufunc, axis, keepdims)

    return handler


def lift_to_tiles(function: Any, handler: Handler) -> Handler:
    """Wrap the handler of a function of numbers, so that it applies to tiles' elements."""

    def on_tiles(m: Machine, /, *args: Any, **keywords: Any) -> Any:
        if not _has_tiles(args):
            return handler(m, *args, **keywords)
        if function in _CASTS:
            return _astype(m, *args, dtype=function)
        result = tiles.elementwise(m, partial(handler, m, **keywords), to_sample(args))
        return to_unknown(m, result) if m.is_inferring else result

    is_of_numbers = function in numeric.FUNCTIONS or function in (min, max)
    return on_tiles if is_of_numbers and function not in _TAKING_TILES else handler


FUNCTIONS: dict[Hashable, Handler] = {
    names.load: _load,
    names.store: _store,
    names.full: _full,
    names.zeros: lambda m, shape, dtype: _full(m, shape, 0, dtype),
    names.arange: _arange,
    names.dot: _dot,
    names.where: _where,
    names.map: _map,
    names.reduce: _reduce,
    names.sum: _reduction(np.add),
    names.min: _reduction(np.minimum),
    names.max: _reduction(np.maximum),
    Tile.astype: _astype,
}
ACCESSES = (names.load, names.store)
