"""Reads a row or a slice of an array as a vector or a matrix, where something gives its shape.

    a[i] - pm.vec(1, 2)    ->    check a.shape[1] == 2;  pm.vec(a[i, 0] - 1, a[i, 1] - 2)
    a[i, :2] * 3           ->    check a.shape[1] >= 2;  pm.vec(a[i, 0] * 3, a[i, 1] * 3)

A row with neither a slice nor a vector beside it stays an error, since an index may be missing.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from pumice.frontend.values.compound import axes, shapes, sharing
from pumice.frontend.values.compound.accesses import LOAD, perform
from pumice.frontend.values.compound.aggregates import Vector, assemble
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language.errors import CompileError
from pumice.language.records import MAX_RECORD_NUMBERS
from pumice.language.signature import Scalar

if TYPE_CHECKING:
    from pumice.frontend.values.compound.arrays import ArrayValue

Lengths = tuple[int | None, ...]


def asked_shape(view: ArrayValue) -> Lengths:
    """Return the lengths that are constants or that slices ask for, and `None` for the others."""
    pairs = ((view.asked_length(axis), fixed) for axis, fixed in enumerate(view.fixed_shape))
    return tuple(fixed if asked is None else asked for asked, fixed in pairs)


def is_small(x: Any) -> bool:
    """Return whether `x` is a view of numbers that has the shape of a vector or a matrix."""
    shape: Any = asked_shape(x) if _is_row(x) else [None]
    return None not in shape and 0 < math.prod(shape) <= MAX_RECORD_NUMBERS


def _is_row(x: Any) -> bool:
    return hasattr(type(x), "fixed_length") and x.ndim in (1, 2) and not x.dtype.names


def _gives_shape(x: Any) -> bool:
    if isinstance(x, Vector):
        return True
    return is_small(x) and (x.is_item or x.is_in_element or not x.rank_problem)


def _shape_among(view: ArrayValue, operands: Sequence[Any]) -> shapes.Shape | None:
    """Return a view's shape, with what it leaves open taken from the operands that it meets."""
    given = [x.shape if isinstance(x, Vector) else asked_shape(x) for x in operands]
    shape: list[Any] = list(asked_shape(view))
    for axis in range(-view.ndim, 0):
        if shape[axis] is None:
            shape[axis] = max((x[axis] or 0 for x in given if len(x) >= -axis), default=0)
    return tuple(shape) if 0 < math.prod(shape) <= MAX_RECORD_NUMBERS else None


def as_operands(t: Trace, operands: Sequence[Any]) -> tuple[Any, ...]:
    """Return the operands of an elementwise operation, with each view read that has a shape."""
    shaped = [x for x in operands if _gives_shape(x)]
    found = (_shape_among(x, shaped) if shaped and _is_row(x) else None for x in operands)
    return tuple(
        read(t, x, shape) if shape else x for x, shape in zip(operands, found, strict=True)
    )


def shape_of_copy(target: ArrayValue, source: ArrayValue) -> shapes.Shape | None:
    """Return the shape in which to read a view that is assigned to another, if either gives one."""
    shaped = [x for x in (target, source) if _gives_shape(x)]
    return _shape_among(source, shaped) if shaped and target.ndim and _is_row(source) else None


def read(t: Trace, view: Any, shape: Any = None) -> Vector:
    """Load a view, and fault unless it has a shape. By default, that is the one it asks for."""
    shape = shape or asked_shape(view)
    for axis, (count, asked) in enumerate(zip(shape, asked_shape(view), strict=True)):
        if asked is None:
            message, length = f"this needs {count} items, but the axis has {{}}", view.extent(axis)
            axes.check(t, operate(t, "equal", length, count), message, length)
        else:
            view.fixed_length(axis)
    places = (x for index in np.ndindex(shape) for x in view.select(index).number_views())
    loads = [(x.dtype, perform(x, LOAD)) for x in places]
    values = (Value(t, x.value, Scalar(part)) for part, x in loads if x.value is not None)
    value = assemble(t, np.dtype((view.dtype, shape)), values)
    return sharing.as_read(value, (x.located for _, x in loads))


def index_into_items(view: ArrayValue, key: Vector) -> CompileError:
    """Return the error for `x[t]`, where the vector `t` has more numbers than `x` leading axes."""
    message = (
        f"a vector of {len(key)} integers would index into an item of this array, "
        f"whose items are reached by {view.ndim - view.item_ndim}"
    )
    help = "index with each number, as in `x[t[0]]`; for a part of an item, write `x[t[0], t[1]]`"
    return view.trace.error("rank", message, help)


def refuse_in_place(view: Any, operand: object) -> NoReturn:
    """Refuse `a[i] += v` on a row in the builder, which sees its load and its store apart."""
    message = view.rank_problem or "the builder cannot update a view in place"
    help = (
        "give one index for each axis; for a row, use `b.atomic.add(a, i, v)` or "
        "`a[i] = a[i] + v`, or declare the array with a dtype such as `pm.vec[pm.float32, 3]`"
    )
    raise view.trace.error("rank", message, help)
