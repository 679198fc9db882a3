"""Tiles, whose elements follow the rules of any other numbers.

Those rules are `Numbers`', applied to each distinct element. The commonest operations and casts
take only their types from there, and leave the whole tile to NumPy.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.values.numbers import (
    COMPARISONS,
    WEAK,
    dtype_of,
    is_inexact,
    kind_of,
    range_of,
    summed,
)

WHOLE_TILE_UFUNCS = {
    *COMPARISONS,
    *(np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder),
    *(np.negative, np.absolute, np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.invert),
    *(np.minimum, np.maximum, np.fmin, np.fmax, np.exp, np.exp2, np.log, np.log2, np.sqrt),
}
"""But for the comparisons, each of these computes in the type of its result."""


@dataclass(frozen=True, eq=False)
class Tile:
    """A value: nothing changes its `data`, which is never an argument's own memory."""

    data: np.ndarray
    element: type
    """It says what the dtype cannot: whether these are Python's numbers."""

    @staticmethod
    def full(shape: tuple[int, ...], value: Any, element: type) -> Tile:
        return Tile(np.full(shape, value, dtype_of(element)), element)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.data.dtype

    @property
    def T(self) -> Tile:
        return Tile(self.data.T, self.element)

    @property
    def first(self) -> Any:
        return self.data.item(0) if self.element in WEAK else self.data.flat[0]

    def astype(self, dtype: Any) -> Tile:
        """A kernel's call goes to a handler. This serves a debugger, and casts as NumPy does."""
        return Tile(self.data.astype(dtype), np.dtype(dtype).type)

    def __getitem__(self, key: Any) -> Any:
        return self.data[key]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.data, dtype)

    def __repr__(self) -> str:
        return f"{self.shape} tile of {self.element.__name__}:\n{self.data}"


def element_of(m: Machine, x: Any) -> type:
    """Return the type of a tile's elements, or of a number that stands for them."""
    return x.element if isinstance(x, Tile) else m.numbers.type_of(x)


def elementwise(m: Machine, function: Callable[..., Any], operands: Sequence[Any]) -> Tile:
    """Call a function once for each distinct set of elements. Other operands pass as they are."""
    tiles = {k: x for k, x in enumerate(operands) if isinstance(x, Tile)}
    shape, arguments = np.broadcast_shapes(*(x.shape for x in tiles.values())), list(operands)
    columns = [np.broadcast_to(x.data, shape).ravel() for x in tiles.values()]
    keys = list(zip(*(x.view(f"u{x.itemsize}").tolist() for x in columns), strict=True))
    results = {}
    for position, key in enumerate(keys):
        if key not in results:
            for (k, tile), column in zip(tiles.items(), columns, strict=True):
                arguments[k] = column.item(position) if tile.element in WEAK else column[position]
            results[key] = function(*arguments)
    type = m.numbers.promote(*{element_of(m, x) for x in results.values()})
    results = {key: m.numbers.cast(x, type) for key, x in results.items()}
    return Tile(np.array([results[key] for key in keys], dtype_of(type)).reshape(shape), type)


def cast(m: Machine, x: Tile, type: type) -> Tile:
    source, target, data = x.dtype, dtype_of(type), x.data
    if source == target:
        return Tile(data, type)
    is_narrow = is_inexact(type) and target.itemsize < 4
    saturates = is_inexact(x.element) and kind_of(type) in ("signed", "unsigned")
    if saturates or (is_narrow and not np.can_cast(source, np.float32)):  # it could round twice
        return Tile(elementwise(m, lambda number: m.numbers.cast(number, type), [x]).data, type)
    if is_narrow or (is_inexact(x.element) and source.itemsize < 4):
        data = data.astype(np.float32)
    return Tile(data.astype(target), type)


def adopt(m: Machine, x: Tile, type: type) -> Tile:
    """Convert a tile to a type that it is promoted to, and fault where NumPy would raise."""
    if x.element is int and kind_of(type) in ("signed", "unsigned"):
        for extreme in (x.data.min().item(), x.data.max().item()):
            if extreme not in range_of(type):
                m.numbers.adopt(extreme, type)
    return cast(m, x, type)


def like(m: Machine, x: Any, sample: Tile) -> Tile:
    """Convert a tile, or a number that fills one, to the shape and type of `sample`."""
    if isinstance(x, Tile):
        return adopt(m, x, sample.element)
    return Tile.full(sample.shape, m.numbers.adopt(x, sample.element), sample.element)


def operate(m: Machine, ufunc: np.ufunc, *operands: Any, as_ufunc: bool = False) -> Tile:
    def on_numbers(*numbers: Any) -> Any:
        return m.numbers.operate(ufunc, *numbers, as_ufunc=as_ufunc)

    if ufunc not in WHOLE_TILE_UFUNCS:
        return elementwise(m, on_numbers, operands)
    types = [element_of(m, x) for x in operands]
    type = element_of(m, on_numbers(*(x.first if isinstance(x, Tile) else x for x in operands)))
    if ufunc in COMPARISONS and not any(map(is_inexact, types)):
        exact = (np.asarray(x.data if isinstance(x, Tile) else int(x), object) for x in operands)
        return Tile(ufunc(*exact), type)
    held = dtype_of(m.numbers.promote(*types) if ufunc in COMPARISONS else type).type
    arrays = (
        adopt(m, x, held).data if isinstance(x, Tile) else m.numbers.cast(x, held) for x in operands
    )
    return Tile(ufunc(*arrays).astype(dtype_of(type), copy=False), type)


def dot(m: Machine, a: Tile, b: Tile) -> Tile:
    common = m.numbers.promote(a.element, b.element)
    if is_inexact(common):
        a, b = adopt(m, a, common), adopt(m, b, common)
    type = summed(common)
    return Tile(adopt(m, a, type).data @ adopt(m, b, type).data, type)
