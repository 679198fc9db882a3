"""Tiles as values, whose elements follow the same rules as any other numbers.

The IR's tiles all have two axes. One of a single axis is a row there.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from xdsl.ir import Block, SSAValue

from pumice.dialects import tile
from pumice.dialects.types import VALUE_TYPES
from pumice.frontend.trace import Trace
from pumice.frontend.values import Operators, Value, adopt, cast, describe, is_numeric, type_of
from pumice.language.dtypes import DType
from pumice.language.signature import Scalar
from pumice.language.tiles import shape_problem

ATTRIBUTES = ("shape", "ndim", "dtype", "T")


@dataclass(frozen=True)
class TileKind:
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
        return self.turned(self.shape[::-1]) if self.ndim > 1 else self

    def astype(self, dtype: Any) -> Tile:
        from pumice.frontend.tile_library import astype  # which makes tiles in turn

        return astype(self.trace, self, dtype)

    def turned(self, shape: tuple[int, ...]) -> Tile:
        """The transpose of the IR's tile, taken to have this shape."""
        t, kind, earlier = self.trace, TileKind(shape, self.kind.element), self.ssa.owner
        if isinstance(earlier, tile.TransposeOp):
            return Tile(t, earlier.operands[0], kind)
        return Tile(t, t.insert(tile.TransposeOp, [self.ssa], [kind.type]).results[0], kind)

    def __getitem__(self, key: Any) -> Tile:
        parts = key if isinstance(key, tuple) else (key,)
        whole = [isinstance(x, slice) and x.start is x.stop is x.step is None for x in parts]
        is_known = all(is_whole or x is None for x, is_whole in zip(parts, whole, strict=True))
        if is_known and self.ndim == 1 and whole in ([False], [False, True]):
            return Tile(self.trace, self.ssa, TileKind((1, *self.shape), self.kind.element))
        if is_known and self.ndim == 1 and whole == [True, False]:
            return self.turned((*self.shape, 1))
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
    t: Trace, function: Callable[..., Any], types: Sequence[Scalar]
) -> tuple[Block, Scalar]:
    """A region that applies a function to numbers of these types, and the type that it gives."""
    block = Block(arg_types=[VALUE_TYPES[x.dtype] for x in types])
    with t.inside(block):
        result = function(*(Value(t, *pair) for pair in zip(block.args, types, strict=True)))
        if not is_numeric(result):
            raise t.error("type", f"an element of a tile is a real number, not {describe(result)}")
        gives = type_of(t, result)
        t.insert(tile.YieldOp, [adopt(t, result, gives)])
    return block, gives


def elementwise(
    t: Trace, function: Callable[..., Any], operands: Sequence[Any], shape: tuple[int, ...] = ()
) -> Tile:
    """Operands that are not tiles are passed as they are."""
    tiles = {id(x): x for x in operands if isinstance(x, Tile)}
    shape = broadcast_shape(t, [*(x.shape for x in tiles.values()), *[shape] * bool(shape)])

    def of_elements(*elements: Value) -> Any:
        own = dict(zip(tiles, elements, strict=True))
        return function(*(own.get(id(x), x) for x in operands))

    block, element = function_of(t, of_elements, [x.kind.element for x in tiles.values()])
    kind = TileKind(shape, element)
    op = t.insert(tile.MapOp, [x.ssa for x in tiles.values()], [kind.type], [block])
    return Tile(t, op.results[0], kind)


def as_kind(t: Trace, x: Any, kind: TileKind, is_cast: bool = False) -> Tile:
    """A tile, or a number that fills one, in the type that it has met or is cast to."""
    if isinstance(x, Tile) and (x.shape, x.dtype) == (kind.shape, kind.dtype):
        return Tile(t, x.ssa, kind)

    def converted(number: Any) -> Value:
        ssa = cast(t, number, kind.dtype) if is_cast else adopt(t, number, kind.element)
        return Value(t, ssa, kind.element)

    return elementwise(t, converted, [x], kind.shape)
