"""The functions of `pumice.tile`, and how any other function applies to tiles.

They are given the rehearsal's unknowns, since a shape or an axis must be a constant.
"""

import operator
from collections.abc import Hashable
from functools import partial
from typing import Any

import numpy as np

from pumice.debug import library, tiles, views
from pumice.debug.library import Handler
from pumice.debug.machine import Machine
from pumice.debug.memory import Array, Space
from pumice.debug.numbers import WEAK, as_index, dtype_of, summed
from pumice.debug.operators import conceal, truth
from pumice.debug.tiles import Tile
from pumice.debug.values import Refusal, is_constant, reveal
from pumice.language import tiles as names
from pumice.language.dtypes import KINDS

_CASTS = (bool, int, float, *(dtype.type for dtype in KINDS))
_TAKING_TILES = {*tiles.WHOLESALE, np.matmul, operator.matmul, print}


def _tile(x: Any, function: str) -> Tile:
    if not isinstance(x := reveal(x), Tile):
        raise Refusal("type", f"`tile.{function}` takes a tile, not a `{type(x).__name__}`")
    return x


def _has_tiles(operands: tuple[Any, ...]) -> bool:
    return any(isinstance(x, Tile) for x in reveal(operands))


def _constant(x: Any, role: str) -> int:
    if not is_constant(x):
        message = f"{role} must be known when the kernel is compiled"
        raise Refusal("not-constant", message, "use a literal or a `pm.Const[int]` parameter")
    return int(as_index(x, role))


def _shape(given: Any) -> tuple[int, ...]:
    lengths = given if isinstance(given, tuple) else (given,)
    return tiles.checked_shape(tuple(_constant(n, "the shape of a tile") for n in lengths))


def _element(m: Machine, dtype: Any) -> type:
    if (held := library.element_type(m, dtype)) not in KINDS:
        raise Refusal("type", f"a tile holds real numbers, not {held}")
    return m.numbers.resolve(dtype) if isinstance(dtype, type) and dtype in WEAK else held.type


# Memory


def _ends_in_whole_axes(array: Array, rank: int) -> bool:
    axes: list[Any] = [slice(None)] * (array if array.whole is None else array.whole).ndim
    for step in array.steps:
        kept = [k for k, axis in enumerate(axes) if isinstance(axis, slice)]
        for k, part in zip(kept, step, strict=False):
            axes[k] = axes[k] if part == slice(None) else part
    return axes[-rank:] == [slice(None)] * rank


def _window(
    m: Machine, array: Any, index: Any, shape: tuple[int, ...]
) -> tuple[Array, tuple[slice, ...]]:
    """What a tile covers of an array, and where in the tile that lies."""
    if not isinstance(array, Array) or (array.memory and array.memory.space is not Space.GLOBAL):
        raise Refusal("type", "tiles lie in arrays that are arguments")
    _element(m, (array if array.whole is None else array.whole).dtype)
    parts, rank = reveal(index if isinstance(index, tuple) else (index,)), len(shape)
    if len(parts) != array.ndim or rank > array.ndim:
        message = f"an array of {array.ndim} axes gets {len(parts)} indices for a tile of {rank}"
        raise Refusal("rank", message, "give one index for each axis")
    picked = parts[:-rank]
    view = views.select(m, array, picked) if picked else array
    if not _ends_in_whole_axes(view, rank):
        message = "a tile lies along the last axes of an array, and they cannot be slices"
        raise Refusal("type", message, "add to the index, or slice the array before the launch")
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
    result = Tile.full(shape, m.numbers.cast(reveal(fill), view.dtype.type), view.dtype.type)
    if m.touch_all(view, writes=False):
        result.data[inside] = view.numpy()
    return result


def _store(m: Machine, array: Any, index: Any, x: Any) -> None:
    view, inside = _window(m, array, index, (x := _tile(x, "store")).shape)
    if m.touch_all(view, writes=True):
        view.numpy()[...] = tiles.cast(m, x, view.dtype.type).data[inside]


# Values


def _astype(m: Machine, x: Tile, dtype: Any) -> Tile:
    return tiles.cast(m, x, _element(m, dtype))


def _full(m: Machine, shape: Any, value: Any, dtype: Any = None) -> Tile:
    own = tiles.element_of(m, value := reveal(value))
    type = own if dtype is None else _element(m, dtype)
    return Tile.full(_shape(shape), m.numbers.cast(value, type), type)


def _arange(m: Machine, length: Any, dtype: Any = int) -> Tile:
    return _astype(m, Tile(np.arange(*_shape((length,)), dtype=np.int64), int), dtype)


def _dot(m: Machine, a: Any, b: Any, *, tf32: Any = False) -> Tile:
    _constant(tf32, "`tf32`")  # it lets a device drop bits, and this one keeps them all
    return tiles.dot(m, reveal(a), reveal(b))


def _where(m: Machine, condition: Any, x: Any, y: Any) -> Any:
    condition, x, y = operands = reveal((condition, x, y))
    type = m.numbers.promote(tiles.element_of(m, x), tiles.element_of(m, y))
    x, y = (
        tiles.adopt(m, each, type) if isinstance(each, Tile) else m.numbers.adopt(each, type)
        for each in (x, y)
    )
    if not _has_tiles(operands):
        return x if truth(condition) else y
    tiles.broadcast_shape(operands)
    holds = tiles.cast(m, condition, bool) if isinstance(condition, Tile) else truth(condition)
    return Tile(np.where(holds, *(np.asarray(each, dtype_of(type)) for each in (x, y))), type)


def _map(m: Machine, function: Any, /, *operands: Any) -> Any:
    if not _has_tiles(operands):
        return m.call(function, operands, {})
    if isinstance(function, np.ufunc) and function in tiles.WHOLESALE:
        return tiles.operate(m, function, *reveal(operands), as_ufunc=True)

    def rehearsed(*elements: Any) -> Any:
        pairs = zip(operands, elements, strict=True)
        given = tuple(conceal(m, x) if isinstance(reveal(own), Tile) else own for own, x in pairs)
        return reveal(m.call(function, given, {}))

    def executed(*elements: Any) -> Any:
        return m.call(function, elements, {})

    m.is_on_elements = True
    result = tiles.elementwise(m, rehearsed if m.is_rehearsal else executed, reveal(operands))
    m.is_on_elements = False
    return result


def _reduce(m: Machine, x: Any, op: Any, axis: Any = None, keepdims: Any = False) -> Any:
    x = _tile(x, "reduce")
    data, element = x.data, x.element
    if axis is not None and not -x.ndim <= (axis := _constant(axis, "an axis")) < x.ndim:
        raise Refusal("rank", f"a tile of the shape {x.shape} has no axis {axis}")

    def combine(*halves: np.ndarray) -> np.ndarray:
        result = _map(m, op, *(Tile(half, element) for half in halves))
        if dtype_of(m.numbers.promote(result.element, element)) != x.dtype:
            message = f"this combines {element.__name__} into {result.element.__name__}"
            raise Refusal("type", message, "cast the tile first, with `.astype`")
        return tiles.adopt(m, result, element).data

    if m.is_rehearsal:  # where an axis of length 1 must not hide a mistake
        combine(data, data)
    along = tuple(range(x.ndim)) if axis is None else (axis,)
    for k in along:
        while data.shape[k] > 1:
            data = combine(*np.split(data, 2, k))
    if _constant(keepdims, "`keepdims`"):
        return Tile(data, element)
    return Tile(data, element).first if len(along) == x.ndim else Tile(data.squeeze(axis), element)


def _reduction(name: str, ufunc: np.ufunc) -> Handler:
    def handler(m: Machine, x: Any, axis: Any = None, keepdims: Any = False) -> Any:
        x = _tile(x, name)
        x = tiles.cast(m, x, summed(x.element)) if ufunc is np.add else x
        return _reduce(m, x, ufunc, axis, keepdims)

    return handler


def lifted(function: Any, handler: Handler) -> Handler:
    """The handler of a function of numbers, made to apply to the elements of any tiles."""

    def on_tiles(m: Machine, /, *args: Any, **keywords: Any) -> Any:
        if not _has_tiles(args):
            return handler(m, *args, **keywords)
        if function in _CASTS:
            return _astype(m, *args, dtype=function)
        result = tiles.elementwise(m, partial(handler, m, **keywords), reveal(args))
        return conceal(m, result) if m.is_rehearsal else result

    is_of_numbers = function in library.FUNCTIONS or function in (min, max)
    return on_tiles if is_of_numbers and function not in _TAKING_TILES else handler


def require_tiles(m: Machine) -> None:
    if not m.launch.is_tiled:
        message = "a tile needs a block that runs as one, which this launch does not have"
        raise Refusal("launch-form", message, "launch with `kernel.tiles(...)`")
    m.require_whole_block("use another tile")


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
    names.sum: _reduction("sum", np.add),
    names.min: _reduction("min", np.minimum),
    names.max: _reduction("max", np.maximum),
    Tile.astype: _astype,
}
ACCESSES = (names.load, names.store)
