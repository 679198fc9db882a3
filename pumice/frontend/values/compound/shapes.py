"""Moves the numbers of vectors and matrices about: broadcasting, reshaping and stacking.

None of this writes an operation. NumPy itself rearranges the positions of the numbers, so its rules
and its complaints are the kernel's:

    np.diag(pm.vec(x, y))    ->    np.diag([1, 2])    ->    pm.mat((x, 0), (0, y))
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from pumice.frontend.values.compound.aggregates import Vector, make_vector
from pumice.frontend.values.trace import Trace
from pumice.language.records import MAX_RECORD_NUMBERS

Shape = tuple[int, ...]


def shape_of(x: object) -> Shape:
    return x.shape if isinstance(x, Vector) else ()


def elements(x: object) -> Iterator[Any]:
    """Yield the real or complex numbers of a vector, row after row. A number yields itself."""
    if isinstance(x, Vector):
        for part in x.parts:
            yield from elements(part)
    else:
        yield x


def check_shape(t: Trace, shape: Shape) -> None:
    """Refuse a shape that no number, vector or matrix has."""
    if len(shape) > 2 or min(shape, default=1) < 1 or math.prod(shape) > MAX_RECORD_NUMBERS:
        message = (
            f"a vector or a matrix has 1 or 2 axes and 1 to {MAX_RECORD_NUMBERS} numbers, "
            f"so it cannot have the shape {shape}"
        )
        raise t.error("shape", message, "for a larger array, use `pm.local(shape, dtype)`")


def from_elements(t: Trace, items: Sequence[Any], shape: Shape) -> Any:
    """Build a value of a shape from its numbers, row after row. The shape `()` is one number."""
    check_shape(t, shape)
    if not shape:
        return items[0]
    flat = make_vector(t, items)
    if len(shape) == 1:
        return flat
    starts = range(0, len(items), shape[1])
    return Vector(t, [Vector(t, flat.parts[k : k + shape[1]]) for k in starts])


def rearranged(t: Trace, move: Callable[..., Any], *operands: object) -> Any:
    """Return what `move` makes of the operands. It may copy their numbers about, and add zeros."""
    items: list[Any] = [False]  # the weakest 0 there is
    positions = []
    for x in operands:
        first = len(items)
        items += elements(x)
        positions.append(np.arange(first, len(items)).reshape(shape_of(x)))
    try:
        moved = np.asarray(move(*positions))
    except (ValueError, IndexError, TypeError, OverflowError, MemoryError) as error:
        raise t.error("shape", str(error)) from None
    check_shape(t, moved.shape)
    return from_elements(t, [items[k] for k in moved.flat], moved.shape)


def viewed(t: Trace, x: object, move: Callable[..., Any]) -> Any:
    """Return what `rearranged` does, for a `move` that gives a view in NumPy."""
    found = rearranged(t, move, x)
    return x.moved(move) if isinstance(x, Vector) and isinstance(found, Vector) else found


def broadcast_to(t: Trace, x: object, shape: Shape) -> Any:
    """Repeat a value to fill a shape, as NumPy does for the right side of an assignment."""
    given = shape_of(x)
    if given == shape:
        return x
    kept = given[1:] if len(given) > len(shape) > 0 and given[0] == 1 else given
    pairs = zip(reversed(kept), reversed(shape), strict=False)
    if len(kept) > len(shape) or any(have not in (1, need) for have, need in pairs):
        raise t.error("shape", f"a value of the shape {given} cannot fill the shape {shape}")
    return rearranged(t, lambda grid: np.broadcast_to(grid.reshape(kept), shape), x)


def each(t: Trace, function: Callable[..., Any], operands: Sequence[object], name: str) -> Any:
    """Apply a function of numbers as a ufunc is applied: across the vectors among the operands."""
    if not (shapes := {x.shape for x in operands if isinstance(x, Vector)}):
        return function(*operands)
    shape = _common_shape(t, shapes, name)
    columns = (
        broadcast_to(t, x, shape).parts if isinstance(x, Vector) else [x] * shape[0]
        for x in operands
    )
    return make_vector(t, [each(t, function, row, name) for row in zip(*columns, strict=True)])


def _common_shape(t: Trace, shapes: set[Shape], name: str) -> Shape:
    try:
        return np.broadcast_shapes(*shapes) if len(shapes) > 1 else min(shapes)
    except ValueError:
        shown = " and ".join(map(str, sorted(shapes)))
        raise t.error("shape", f"`{name}` cannot pair the shapes {shown}") from None
