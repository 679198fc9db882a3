"""The functions of `pumice.tile`."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import SSAValue

from pumice.dialects import tile
from pumice.dialects.types import VALUE_TYPES, Space, array_type
from pumice.frontend.values.compound import axes
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.tiles import (
    Tile,
    TileKind,
    as_kind,
    as_shape,
    as_tile,
    astype,
    element_type,
    elementwise,
    function_of,
    multiply_tiles,
    sum_type,
)
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.scalars.arithmetic import choose, operate
from pumice.frontend.values.scalars.conversions import (
    adopt,
    as_index,
    cast,
    constant_index,
    promote,
    type_of,
)
from pumice.frontend.values.scalars.value import Index, Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language import tiles
from pumice.language.dtypes import INT64, KINDS, UINT64
from pumice.language.signature import INT, Scalar

_FAR = 1 << 62


def _start(t: Trace, given: Traced) -> Index:
    """Return where a tile starts on one axis.

    An index that is too large for int64 must not wrap, which could bring the tile back inside.
    """
    index = as_index(t, given, "an index")
    if isinstance(index, int):
        return min(max(index, -_FAR), _FAR)
    if type_of(t, given).dtype == UINT64:
        return as_index(t, operate(t, "minimum", given, _FAR), "an index")
    return index


def _as_array(t: Trace, array: Traced) -> ArrayValue:
    """Return `array` itself, once it is known to be one in which tiles can lie."""
    if not isinstance(array, ArrayValue) or array_type(array.ssa).space != Space.GLOBAL:
        raise t.error("type", f"tiles lie in arrays that are arguments, not in {describe(array)}")
    if array.mapping:
        message = "a tile cannot lie in an array that the kernel has reshaped, transposed or chosen"
        raise t.error("type", message, "do that before the launch, or load in each branch")
    if array_type(array.ssa).dtype not in KINDS:
        raise t.error("type", f"a tile holds real numbers, not {array_type(array.ssa).dtype}")
    return array


def _window(t: Trace, array: ArrayValue, index: Traced, rank: int) -> list[SSAValue]:
    """Return the whole array and an index for each axis. Indices before the tile's are checked."""
    parts = index if isinstance(index, tuple) else (index,)
    if len(parts) != array.ndim or rank > array.ndim:
        message = f"an array of {array.ndim} axes gets {len(parts)} indices for a tile of {rank}"
        raise t.error("rank", message, "give one index for each axis", blames_argument=True)
    view = array.checked()
    if array.ndim > rank:
        view = array.select(parts[: array.ndim - rank]).checked()
    view = view.detached()
    *picked, own = [*view.axes[:-rank], view.axes[-rank:]]
    if not all(isinstance(x, axes.Window) and x.count is None for x in own):
        message = "a tile lies along the last axes of an array, and they cannot be slices"
        raise t.error("type", message, "add to the index, or slice the array before the launch")
    starts = (_start(t, x) for x in parts[array.ndim - rank :])
    return [array.ssa, *(cast(t, x, INT64) for x in (*(x.index for x in picked), *starts))]


def _load(t: Trace, array: Traced, index: Traced, shape: Traced, fill: Traced = 0) -> Tile:
    shape, array = as_shape(t, shape), _as_array(t, array)
    operands = _window(t, array, index, len(shape))
    kind = TileKind(shape, Scalar(array.dtype))
    op = t.insert(tile.LoadOp, [*operands, cast(t, fill, array.dtype)], [kind.type])
    return Tile(t, op.results[0], kind)


def _store(t: Trace, array: Traced, index: Traced, x: Traced) -> None:
    x, array = as_tile(t, x, "store"), _as_array(t, array)
    operands = _window(t, array, index, x.ndim)
    t.insert(tile.StoreOp, [*operands, astype(t, x, array.dtype).ssa])
    t.effects += 1


def _full(t: Trace, shape: Traced, value: Traced, dtype: Traced = None) -> Tile:
    own = type_of(t, value)
    kind = TileKind(as_shape(t, shape), own if dtype is None else element_type(t, dtype))
    return as_kind(t, value, kind, is_cast=True)


def _arange(t: Trace, length: Traced, dtype: Traced = int) -> Tile:
    kind = TileKind(as_shape(t, (length,)), INT)
    return astype(t, Tile(t, t.insert(tile.ArangeOp, (), [kind.type]).results[0], kind), dtype)


def _applied(t: Trace, function: Callable[..., Any], operands: tuple[Traced, ...]) -> Traced:
    has_tiles = any(isinstance(x, Tile) for x in operands)
    return elementwise(t, function, operands) if has_tiles else function(*operands)


def _map(t: Trace, function: Traced, /, *operands: Traced) -> Traced:
    return _applied(t, partial(t.invoke, function), operands)


def _where(t: Trace, condition: Traced, x: Traced, y: Traced) -> Traced:
    return _applied(t, partial(choose, t), (condition, x, y))


def _combine(
    t: Trace, x: Tile, op: Callable[..., Any], axis: Traced, keepdims: Traced
) -> Tile | Value:
    element, rank = x.kind.element, x.ndim
    if axis is not None and not -rank <= (axis := constant_index(t, axis, "an axis")) < rank:
        raise t.error("rank", f"a tile of the shape {x.shape} has no axis {axis}")

    def closed(a: Value, b: Value) -> Value:
        if promote(t, type_of(t, result := op(a, b)), element).dtype != element.dtype:
            message = f"this combines {element} into {type_of(t, result)}"
            raise t.error("type", message, "cast the tile first, with `.astype`")
        return Value(t, adopt(t, result, element), element)

    along = range(rank) if axis is None else [axis % rank]
    for number in along:
        kind = TileKind(tuple(1 if k == number else n for k, n in enumerate(x.shape)), element)
        block, place = function_of(t, closed, [element] * 2)[0], IntAttr(number + 2 - rank)
        x = Tile(
            t, t.insert(tile.ReduceOp, [x.ssa], [kind.type], [block], axis=place).results[0], kind
        )
    if constant_index(t, keepdims, "`keepdims`"):
        return x
    if len(along) == rank:
        return Value(t, t.insert(tile.ItemOp, [x.ssa], [VALUE_TYPES[x.dtype]]).results[0], element)
    return x.transposed(x.shape[:1]) if along[0] else Tile(t, x.ssa, TileKind(x.shape[1:], element))


def _reduce(
    t: Trace, x: Traced, op: Traced, axis: Traced = None, keepdims: Traced = False
) -> Traced:
    return _combine(t, as_tile(t, x, "reduce"), partial(t.invoke, op), axis, keepdims)


def _reduction(name: str, ufunc: str) -> Callable[..., Any]:
    def handler(t: Trace, x: Traced, axis: Traced = None, keepdims: Traced = False) -> Traced:
        x = as_tile(t, x, name)
        x = as_kind(t, x, TileKind(x.shape, sum_type(x.kind.element))) if name == "sum" else x
        return _combine(t, x, partial(operate, t, ufunc), axis, keepdims)

    return handler


HANDLERS: dict[Hashable, Callable[..., Any]] = {
    tiles.load: _load,
    tiles.store: _store,
    tiles.full: _full,
    tiles.zeros: lambda t, shape, dtype: _full(t, shape, 0, dtype),
    tiles.arange: _arange,
    tiles.dot: multiply_tiles,
    tiles.where: _where,
    tiles.map: _map,
    tiles.reduce: _reduce,
    tiles.sum: _reduction("sum", "add"),
    tiles.min: _reduction("min", "minimum"),
    tiles.max: _reduction("max", "maximum"),
    Tile.astype: astype,
}
