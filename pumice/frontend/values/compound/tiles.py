"""Tiles as values, whose elements follow the same rules as any other numbers.

The IR's tiles all have two axes. One of a single axis is a row there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Block, SSAValue

from pumice.dialects import tile
from pumice.dialects.types import VALUE_TYPES
from pumice.frontend.values.compound.arrays import as_dtype
from pumice.frontend.values.scalars.conversions import (
    adopt,
    cast,
    constant_index,
    promote,
    python_type,
    type_of,
)
from pumice.frontend.values.scalars.value import Operators, Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import FLOAT32, INT32, KINDS, DType
from pumice.language.signature import Scalar
from pumice.language.tiles import shape_problem

TILE_ATTRIBUTES = ("shape", "ndim", "dtype", "T")


@dataclass(frozen=True)
class TileKind:
    """The type of a tile: its shape, and the type of its elements."""

    shape: tuple[int, ...]
    element: Scalar

    @property
    def dtype(self) -> DType:
        return self.element.dtype

    @property
    def type(self) -> tile.TileType:
        return tile.TileType.get((1, *self.shape)[-2:], VALUE_TYPES[self.dtype])

    def __str__(self) -> str:
        return f"a {self.shape} tile of {self.element}"


class Tile(Operators):
    DESCRIPTION = "a tile"
    INSTEAD_OF_TRUTH = "use `tile.where`, `&`, `|` and `~`, or branch inside `tile.map`"

    def __init__(self, trace: Trace, ssa: SSAValue, kind: TileKind) -> None:
        self.trace, self._loop, self.ssa, self.kind = trace, trace.open_loop, ssa, kind
        self.shape, self.ndim, self.dtype = kind.shape, len(kind.shape), kind.dtype

    @property
    def T(self) -> Tile:
        return self.transposed(self.shape[::-1]) if self.ndim > 1 else self

    def astype(self, dtype: object) -> Tile:
        return astype(self.trace, self, dtype)

    def transposed(self, shape: tuple[int, ...]) -> Tile:
        """Return the transpose of the IR's tile, taken to have this shape."""
        t, kind, earlier = self.trace, TileKind(shape, self.kind.element), self.ssa.owner
        if isinstance(earlier, tile.TransposeOp):
            return Tile(t, earlier.operands[0], kind)
        return Tile(t, t.insert(tile.TransposeOp, [self.ssa], [kind.type]).results[0], kind)

    def __getitem__(self, key: object) -> Tile:
        parts = key if isinstance(key, tuple) else (key,)
        whole = [isinstance(x, slice) and x.start is x.stop is x.step is None for x in parts]
        is_known = all(is_whole or x is None for x, is_whole in zip(parts, whole, strict=True))
        if is_known and self.ndim == 1 and whole in ([False], [False, True]):
            return Tile(self.trace, self.ssa, TileKind((1, *self.shape), self.kind.element))
        if is_known and self.ndim == 1 and whole == [True, False]:
            return self.transposed((*self.shape, 1))
        message = "only a tile of one axis takes an index, and that is `[:, None]` or `[None, :]`"
        raise self.trace.error("type", message, "load the part that you want as a tile of its own")

    def __repr__(self) -> str:
        return f"<{self.kind}>"


def broadcast_shape(t: Trace, shapes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, dict.fromkeys(shapes)))
        raise t.error("shape", f"tiles of the shapes {listed} do not broadcast") from None
    if problem := shape_problem(shape):
        raise t.error("shape", problem)
    return shape


def function_of(
    t: Trace, function: Callable[..., object], types: Sequence[Scalar]
) -> tuple[Block, Scalar]:
    """Return a block that applies a function to numbers of these types, and its result's type."""
    block = Block(arg_types=[VALUE_TYPES[x.dtype] for x in types])
    with t.inside(block):
        result = function(*(Value(t, *pair) for pair in zip(block.args, types, strict=True)))
        if not is_numeric(result):
            raise t.error("type", f"an element of a tile is a real number, not {describe(result)}")
        gives = type_of(t, result)
        t.insert(tile.YieldOp, [adopt(t, result, gives)])
    return block, gives


def elementwise(
    t: Trace,
    function: Callable[..., object],
    operands: Sequence[object],
    shape: tuple[int, ...] = (),
) -> Tile:
    """Apply a function to each element of the tiles among `operands`.

    It gets the rest as they are.
    """
    tiles = {id(x): x for x in operands if isinstance(x, Tile)}
    shape = broadcast_shape(t, [*(x.shape for x in tiles.values()), *[shape] * bool(shape)])

    def of_elements(*elements: Value) -> Any:
        own = dict(zip(tiles, elements, strict=True))
        return function(*(own.get(id(x), x) for x in operands))

    block, element = function_of(t, of_elements, [x.kind.element for x in tiles.values()])
    kind = TileKind(shape, element)
    op = t.insert(tile.MapOp, [x.ssa for x in tiles.values()], [kind.type], [block])
    return Tile(t, op.results[0], kind)


def as_kind(t: Trace, x: object, kind: TileKind, is_cast: bool = False) -> Tile:
    """Convert a tile, or a number that fills one, to the type that it has met or is cast to."""
    if isinstance(x, Tile) and (x.shape, x.dtype) == (kind.shape, kind.dtype):
        return Tile(t, x.ssa, kind)

    def converted(number: object) -> Value:
        ssa = cast(t, number, kind.dtype) if is_cast else adopt(t, number, kind.element)
        return Value(t, ssa, kind.element)

    return elementwise(t, converted, [x], kind.shape)


def as_tile(t: Trace, x: object, function: str) -> Tile:
    if not isinstance(x, Tile):
        raise t.error("type", f"`tile.{function}` takes a tile, not {describe(x)}")
    return x


def as_shape(t: Trace, given: object) -> tuple[int, ...]:
    lengths = given if isinstance(given, tuple) else (given,)
    shape = tuple(constant_index(t, n, "the shape of a tile") for n in lengths)
    if problem := shape_problem(shape):
        help = "a tile may be larger than its array, since it can reach past the edges"
        raise t.error("shape", problem, help)
    return shape


def element_type(t: Trace, dtype: object) -> Scalar:
    as_dtype(t, dtype)
    return python_type(t, Scalar.named(dtype))


def sum_type(element: Scalar) -> Scalar:
    """Return the type in which elements are summed, which has at least 32 bits."""
    if element.dtype.itemsize >= 4:
        return element
    kinds = {"float": FLOAT32, "unsigned": np.dtype(np.uint32)}
    return Scalar(kinds.get(KINDS[element.dtype], INT32))


def astype(t: Trace, x: Tile, dtype: object) -> Tile:
    return as_kind(t, x, TileKind(x.shape, element_type(t, dtype)), is_cast=True)


def multiply_tiles(t: Trace, a: object, b: object, *, tf32: object = False) -> Tile:
    a, b = as_tile(t, a, "dot"), as_tile(t, b, "dot")
    if (a.ndim, b.ndim) != (2, 2) or a.shape[1] != b.shape[0]:
        message = f"`tile.dot` cannot multiply the shapes {a.shape} and {b.shape}"
        raise t.error("shape", message, "it takes (rows, depth) and (depth, columns)")
    common = promote(t, a.kind.element, b.kind.element)
    kind = TileKind(as_shape(t, (a.shape[0], b.shape[1])), sum_type(common))
    common = common if KINDS[common.dtype] == "float" else kind.element
    operands = [as_kind(t, x, TileKind(x.shape, common)).ssa for x in (a, b)]
    is_rough = constant_index(t, tf32, "`tf32`") and common.dtype == FLOAT32
    op = t.insert(tile.DotOp, operands, [kind.type], tf32=IntAttr(1) if is_rough else None)
    return Tile(t, op.results[0], kind)
