"""Which elements some arrays of integers select, and how a kernel goes through them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core import operands as shapes
from pumice.array.core.base import BaseArray
from pumice.array.core.operands import Axis, Shape
from pumice.array.core.plans import own_key
from pumice.array.core.striding import WIDEST_WORD
from pumice.array.kernels.indexing.selecting import Operands, Walk
from pumice.language.dtypes import KINDS, DType
from pumice.runtime.drivers.driver import Properties
from pumice.runtime.views.view import dense_steps

_X, _OTHER, _PICKS, _INDICES = range(4)
"""The positions among an `Axis`'s steps."""


@own_key
class Indexing(NamedTuple):
    """What some arrays of indices mean. They broadcast together, and each element is a pick."""

    axes: tuple[int, ...]
    """The axis that each array indexes."""
    place: int | None
    """Where the picks' shape goes among the other axes. If it is `None`, those keep their places,
    and the picks broadcast with them, as in `take_along_axis`."""
    named: tuple[int, ...] | None = None
    """The axis that an error names for each array. If it is `None`, the indices are known to be in
    range and, for a scatter, distinct."""


def bits_of(dtype: DType) -> DType:
    """Numbers move as unsigned integers, so that all of one size share a kernel."""
    return np.dtype(f"u{dtype.itemsize}") if dtype in KINDS else dtype


@dataclass(frozen=True)
class Move:
    """A selection with the fewest axes, and its arrays as the kernels take them."""

    walk: Walk
    operands: Operands

    @property
    def shape(self) -> Shape:
        return self.operands.shape

    @property
    def properties(self) -> Properties:
        """Those of its device."""
        return self.operands.x.device.driver.properties

    @property
    def picks(self) -> Shape:
        return tuple(self.shape[axis] for axis in self.walk.picks)

    @property
    def lengths(self) -> Shape:
        """Those of the axes that are indexed."""
        return self.operands.x.shape[: len(self.operands.indices)]


class Selection:
    """The elements of `x` that some indices select, laid out in a shape."""

    def __init__(self, x: BaseArray[Any], how: Indexing, indices: Sequence[BaseArray[Any]]) -> None:
        try:
            picks = np.broadcast_shapes(*(own.shape for own in indices))
        except ValueError:
            listed = " ".join(str(own.shape) for own in indices)
            raise IndexError(f"indices of shapes {listed} cannot be broadcast together") from None
        lines = [1 if axis in how.axes else n for axis, n in enumerate(x.shape)]
        steps = [step * (n > 1) for n, step in zip(lines, x.layout.steps, strict=True)]
        if how.place is None:
            self.shape, after = np.broadcast_shapes(lines, picks), []
        else:
            rest = [axis for axis in range(x.ndim) if axis not in how.axes]
            before, after = rest[: how.place], rest[how.place :]
            self.shape = (*(lines[n] for n in before), *picks, *(lines[n] for n in after))
            steps = [*(steps[n] for n in before), *[0] * len(picks), *(steps[n] for n in after)]
        self._x, self._axes, self._steps = x, how.axes, steps
        self._picks = (
            *[1] * (len(self.shape) - len(picks) - len(after)),
            *picks,
            *[1] * len(after),
        )
        self._indices = [own[..., *[None] * len(after)] for own in indices]

    @property
    def is_void(self) -> bool:
        """Whether nothing can move, since nothing is selected or no index can be in range."""
        return 0 in (*self.shape, *(self._x.shape[axis] for axis in self._axes))

    def move(self, other: Any) -> Move:
        """Return the move between these elements and an array of their shape, or a number."""
        x, axes = self._x, self._merged_axes(other)
        indexed = [Axis(x.shape[n], (x.layout.steps[n],)) for n in self._axes]
        dtype, run = bits_of(x.dtype), self._run(other, axes, indexed)
        if run > 1:
            dtype, indexed = np.dtype(f"u{run * dtype.itemsize}"), _in_runs(indexed, run)
            *outer, last = axes
            axes = shapes.merged([*_in_runs(outer, run), Axis(last.length // run, last.steps)])
        axes = shapes.at_least_one(axes, _INDICES + len(self._indices))
        varying = [
            tuple(n for n, step in enumerate(steps) if step)
            for steps in zip(*(axis.steps for axis in axes), strict=True)
        ]

        def view(y: Any, position: int, dtype: DType, first: Sequence[Axis] = ()) -> Any:
            own = [*first, *(axes[n] for n in varying[position])]
            return y.alias(y.address, dtype, shapes.lengths(own), [z.steps[position] for z in own])

        is_array = isinstance(other, BaseArray)
        along = varying[_X], varying[_OTHER] if is_array else None, varying[_PICKS]
        operands = Operands(
            view(x, _X, dtype, indexed),
            view(other, _OTHER, dtype) if is_array else other,
            tuple(view(y, n, y.dtype) for n, y in enumerate(self._indices, _INDICES)),
            shapes.lengths(axes),
        )
        return Move(Walk(len(axes), *along, (*varying[_INDICES:],)), operands)

    def _merged_axes(self, other: Any) -> list[Axis]:
        given = shapes.axes_of(self.shape, [other, *self._indices])
        each = zip(given, self._steps, self._picks, dense_steps(self._picks), strict=True)
        return shapes.merged(
            [
                Axis(axis.length, (step, axis.steps[0], pick_step * (picks > 1), *axis.steps[1:]))
                for axis, step, picks, pick_step in each
            ]
        )

    def _run(self, other: Any, axes: Sequence[Axis], indexed: Sequence[Axis]) -> int:
        """Return how many neighbours along the last axis can move as one wider integer."""
        x = self._x
        if not axes or axes[-1].steps[:_INDICES] != (1, 1, 0) or x.dtype not in KINDS:
            return 1
        steps = [step for axis in (*axes[:-1], *indexed) for step in axis.steps[:_PICKS]]
        room = math.gcd(WIDEST_WORD, x.address, other.address) // x.dtype.itemsize
        return math.gcd(room or 1, axes[-1].length, *steps)


def _in_runs(axes: Sequence[Axis], run: int) -> list[Axis]:
    return [
        Axis(axis.length, (*(step // run for step in axis.steps[:_PICKS]), *axis.steps[_PICKS:]))
        for axis in axes
    ]
