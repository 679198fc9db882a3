"""Maps and reductions that have not been computed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from pumice.language.captures import Captures
from pumice.language.dtypes import INT64, DType
from pumice.runtime.device import Device
from pumice.runtime.views.view import Layout, dense_steps

Shape = tuple[int, ...]
Place = tuple[str, int]
"""A file and a line."""

unplaced_layout = lru_cache(maxsize=4096)(Layout)
"""Never one of a real array's layouts, so no launch takes a fast path with a deferred array."""


@dataclass(eq=False, slots=True)
class Node:
    """A dense array of what a function gives, or of the totals along some axes of its operand."""

    function: Any
    """A callable, or an `Outdated` one."""
    dtype: DType
    shape: Shape
    operands: Sequence[Any]
    """Each is a `Part`, a number, `Places`, or an array as it was before any write that waits."""
    place: Place
    along: tuple[int, ...] | None = None
    captured: Captures | None = None
    """What a user's function captured when the operation was recorded."""
    stored: Any = None
    """The array of its values, once they have been computed."""

    def whole(self, device: Device) -> Part:
        return Part(self, 0, unplaced_layout(device, self.dtype, self.shape, None, 0, True))


@dataclass(frozen=True, eq=False)
class Outdated:
    """A function whose captured values have changed since, with those that it had."""

    function: Callable[..., Any]
    captured: Captures


class Part(NamedTuple):
    """A view of a node."""

    node: Node
    offset: int
    layout: Layout


class Places(Layout):
    """An operand with no memory, each of whose elements is its own offset."""


@lru_cache(maxsize=1024)
def places_along(shape: Shape, axes: tuple[int, ...]) -> Places:
    """Return each element's place among those that differ only along some axes, row-major."""
    steps = dict(zip(axes, dense_steps([shape[axis] for axis in axes]), strict=True))
    return Places(None, INT64, shape, tuple(steps.get(n, 0) for n in range(len(shape))), 0, False)
