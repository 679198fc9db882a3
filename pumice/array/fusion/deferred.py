"""Arrays that have not been computed, and what they stand for."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self, cast

import numpy as np

from pumice.array import copying
from pumice.array.array import Array
from pumice.array.engine.operands import Shape
from pumice.language.captures import Captures
from pumice.language.dtypes import DType
from pumice.runtime.memory.view import ALIGNMENT, Layout, View

if TYPE_CHECKING:
    from pumice.array.fusion.recorder import Recorder

Place = tuple[str, int]
"""The user's file and line."""

_OURS = str(Path(__file__).parents[2]) + os.sep

unplaced_layout = lru_cache(maxsize=4096)(Layout)
"""Never one of a real array's layouts, so no launch takes a shortcut with a deferred array."""


def users_line() -> Place:
    frame: Any = sys._getframe(4)
    while frame.f_code.co_filename.startswith(_OURS) and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


@dataclass(eq=False, slots=True)
class Node:
    """A dense array of what a function gives, or of the totals along some axes of its operand."""

    function: Any
    """A callable, or an `Outdated` one."""
    dtype: DType
    shape: Shape
    operands: Sequence[Any]
    """Each is a `Part`, a number, or an array as it was before any write that is held back."""
    place: Place
    along: tuple[int, ...] | None = None
    captured: Captures | None = None
    """What a user's function captured when the operation was recorded."""
    stored: Array[Any] | None = None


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


def arrays_under(*roots: Node) -> Iterator[Array[Any]]:
    """The memory that computing these nodes would read."""
    seen, unvisited = {*roots}, [*roots]
    while unvisited:
        node = unvisited.pop()
        for x in node.operands if node.stored is None else [node.stored]:
            if isinstance(x, Array):
                yield x
            elif isinstance(x, Part) and x.node not in seen:
                seen.add(x.node)
                unvisited.append(x.node)


class Buffer:
    """What the views of one deferred array share. An update in place gives it another node."""

    __slots__ = ("__weakref__", "is_lost", "node", "recorder", "views")

    def __init__(self, node: Node, recorder: Recorder) -> None:
        self.node, self.recorder = node, recorder
        self.is_lost = False
        """Whether computing it has failed for good."""
        self.views: list[weakref.ref[Deferred]] = []

    def adopt(self, stored: Array[Any]) -> None:
        """Turn each view into an ordinary array."""
        for view in [x for reference in self.views if (x := reference()) is not None]:
            if "_buffer" in vars(view):  # unless Ctrl-C cut an earlier attempt short
                layout = view.layout
                real = stored.subview(view._offset, layout.shape, layout.steps, layout.is_writable)
                attributes = vars(real) | view.traits()
                view.__dict__, view.__class__ = attributes, Array  # pyright: ignore
        self.views.clear()


class Deferred(Array[Any]):
    """It has a layout, and no memory. Whatever asks where it is has it computed."""

    allocate = Array.allocate  # pyright: ignore[reportAssignmentType]

    def __init__(self, buffer: Buffer, offset: int, layout: Layout) -> None:
        self._buffer, self._offset, self.layout = buffer, offset, layout
        self.home_device = layout.device  # pyright: ignore[reportAttributeAccessIssue]
        buffer.views.append(weakref.ref(self))

    def __getattr__(self, name: str) -> Any:
        if name in ("owner", "address", "low_address", "high_address", "latest_use"):
            Deferred._compute(self)
        return object.__getattribute__(self, name)

    def _compute(self) -> None:
        if buffer := vars(self).get("_buffer"):  # unless another thread has just had it computed
            buffer.recorder.compute(buffer)

    def read_in_place(self) -> np.ndarray | None:
        buffer = vars(self).get("_buffer")
        if not buffer or (element := buffer.recorder.copied_element(buffer)) is None:
            return None
        number = copying.read(element).reshape(self.shape) if self.size == 1 else None
        with buffer.recorder.lock:  # Whatever wrote the element meanwhile had this computed first.
            return number if type(self) is Deferred else None

    @property
    def is_closed(self) -> bool:
        return self.home_device.is_closed

    def subview(
        self,
        offset: int,
        shape: Sequence[int],
        steps: Sequence[int] | None,
        is_writable: bool = True,
    ) -> Self:
        if buffer := vars(self).get("_buffer"):
            with buffer.recorder.lock:
                if type(self) is Deferred:
                    return self._part(offset, shape, steps, is_writable)
        # Another thread has just had it computed.
        return cast(Self, View.subview(self, offset, shape, steps, is_writable))

    def _part(
        self, offset: int, shape: Sequence[int], steps: Sequence[int] | None, is_writable: bool
    ) -> Self:
        old, steps = self.layout, tuple(steps) if steps else None
        is_writable &= old.is_writable
        offset, dtype = self._offset + offset, old.spec.dtype
        misalignment = offset * dtype.itemsize % ALIGNMENT  # as it will be, once it has memory
        layout = unplaced_layout(old.device, dtype, tuple(shape), steps, misalignment, is_writable)
        return type(self)(self._buffer, offset, layout).with_steps(steps)
