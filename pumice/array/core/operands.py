"""The shapes of an operation's operands: checked, broadcast, and cut down to the fewest axes."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core.base import BaseArray
from pumice.language.dtypes import DType
from pumice.language.errors import Misuse
from pumice.runtime.device import Device
from pumice.runtime.views.view import Layout, layout_of

Shape = tuple[int, ...]


class Axis(NamedTuple):
    length: int
    steps: tuple[int, ...]
    """Each operand's stride along the axis, in elements. It is 0 where one is broadcast."""


def common_device(operands: Sequence[Any]) -> Device:
    return only_device([x.home_device for x in operands if isinstance(x, BaseArray)])


def only_device(devices: Sequence[Any]) -> Device:
    found = list(dict.fromkeys(devices))
    if len(found) > 1:
        listed = " and ".join(map(str, found))
        raise Misuse(f"the arrays are on {listed}: move one with `pm.asarray(x, device=...)`")
    if not found:
        raise TypeError("at least one operand must be a `pm.Array`")
    return found[0]


def broadcast_shape(shapes: Sequence[Shape]) -> Shape:
    try:
        return np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " ".join(map(str, shapes))
        raise ValueError(f"operands could not be broadcast together with shapes {listed}") from None


def axis_number(axis: Any, ndim: int) -> int:
    if not -ndim <= operator.index(axis) < ndim:
        raise np.exceptions.AxisError(axis, ndim)
    return operator.index(axis) % ndim


def axis_numbers(axis: Any, ndim: int) -> tuple[int, ...]:
    """Check one axis or several, and return them counted from 0. `None` stands for all."""
    given = range(ndim) if axis is None else axis if isinstance(axis, tuple | list) else (axis,)
    numbers = tuple(axis_number(x, ndim) for x in given)
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"an axis is repeated in {axis}")
    return numbers


def axes_of(shape: Shape, operands: Sequence[Any]) -> list[Axis]:
    """Describe each axis of a shape that all the operands, arrays or numbers, broadcast to."""
    return axes_in(shape, [x.layout if isinstance(x, BaseArray) else None for x in operands])


def axes_in(shape: Shape, layouts: Sequence[Layout | None]) -> list[Axis]:
    def steps(layout: Layout | None) -> list[int]:
        pairs = zip(layout.shape, layout.steps, strict=True) if layout else ()
        own = [step * (length > 1) for length, step in pairs]
        return [0] * (len(shape) - len(own)) + own

    return list(map(Axis, shape, zip(*map(steps, layouts), strict=True)))


def merged(axes: Sequence[Axis]) -> list[Axis]:
    """Merge neighbouring axes that every operand runs through with one stride."""
    result: list[Axis] = []
    for axis in (axis for axis in axes if axis.length != 1):
        if result and result[-1].steps == tuple(step * axis.length for step in axis.steps):
            axis = Axis(result.pop().length * axis.length, axis.steps)
        result.append(axis)
    return result


def at_least_one(axes: list[Axis], operands: int) -> list[Axis]:
    return axes or [Axis(1, (0,) * operands)]


def lengths(axes: Sequence[Axis]) -> Shape:
    return tuple(axis.length for axis in axes)


def size(axes: Sequence[Axis]) -> int:
    return math.prod(lengths(axes))


def layout_along(old: Layout, axes: Sequence[Axis], position: int) -> Layout:
    steps = tuple(axis.steps[position] for axis in axes)
    if (lengths(axes), steps) == (old.shape, old.steps):
        return old  # so that the array itself is passed, which the tracker has met before
    dtype: DType = old.spec.dtype
    return layout_of(old.device, dtype, lengths(axes), steps, old.misalignment, old.is_writable)


def with_fewest_axes(x: BaseArray[Any]) -> Any:
    """Return a view with the same elements in row-major order."""
    if len(x.shape) == 1:
        return x
    axes = at_least_one(merged(axes_of(x.shape, [x])), 1)
    return x.array_class(x.owner, x.address, layout_along(x.layout, axes, 0))


def unchanged(x: Any) -> Any:
    return x


def caster(dtype: DType) -> Any:
    """Return the function with which a kernel casts to `dtype`. A record needs no cast."""
    if dtype.kind in "iu":  # NumPy has two classes for 64 bits, and kernels know one.
        return np.dtype(dtype.str).type
    return unchanged if dtype.names else dtype.type
