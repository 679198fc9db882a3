"""Arrays that have not been computed, and what they stand for."""

from __future__ import annotations

import os
import sys
import weakref
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeGuard

import numpy as np

from pumice.array.array import Array
from pumice.array.core import copying
from pumice.array.lazy import LazyArray
from pumice.array.programs.nodes import Node, Part, Place, unplaced_layout
from pumice.language.items import item_type
from pumice.runtime.views.view import ALIGNMENT, Layout

_OURS = str(Path(__file__).parents[2]) + os.sep


def users_line() -> Place:
    frame: Any = sys._getframe(4)  # noqa: SLF001 (`inspect` has no way to skip frames)
    while frame.f_code.co_filename.startswith(_OURS) and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def arrays_under(*roots: Node) -> Iterator[Array[Any]]:
    """Yield the arrays that computing these nodes would read."""
    seen, unvisited = {*roots}, [*roots]
    while unvisited:
        node = unvisited.pop()
        for x in node.operands if node.stored is None else [node.stored]:
            if isinstance(x, Array):
                yield x
            elif isinstance(x, Part) and x.node not in seen:
                seen.add(x.node)
                unvisited.append(x.node)


class Producer(Protocol):
    """What a deferred array needs from the recorder that made it."""

    lock: Any
    """It guards the recorder's buffers and their views."""

    def compute(self, buffer: Buffer) -> None: ...

    def copied_element(self, buffer: Buffer) -> Array[Any] | None: ...


class Buffer:
    """What the views of one deferred array share. An update in place gives it another node."""

    __slots__ = ("__weakref__", "is_lost", "node", "recorder", "views")

    def __init__(self, node: Node, recorder: Producer) -> None:
        self.node, self.recorder = node, recorder
        self.is_lost = False
        """Whether computing it has failed for good."""
        self.views: list[weakref.ref[Deferred]] = []

    def adopt(self, stored: Array[Any]) -> None:
        """Give each view its part of `stored`, which holds the node's values."""
        for view in [x for reference in self.views if (x := reference()) is not None]:
            if view.is_pending:  # unless Ctrl-C cut an earlier attempt short
                layout = view.layout
                part = stored.subview(view.offset, layout.shape, layout.steps, layout.is_writable)
                view.take_place_of(part.with_items(layout.spec.item_shape), buffer=None)
        self.views.clear()


class Deferred(LazyArray):
    """The result of a recorded operation. It has a layout, and no memory until it is computed."""

    def __init__(self, buffer: Buffer, offset: int, layout: Layout) -> None:
        self.buffer: Buffer | None = buffer
        """What it is a view of, until it has been computed."""
        self.offset, self.layout = offset, layout
        self.home_device = layout.device  # pyright: ignore[reportAttributeAccessIssue]
        buffer.views.append(weakref.ref(self))

    def materialize(self) -> None:
        if buffer := self.buffer:
            buffer.recorder.compute(buffer)

    def read_in_place(self) -> np.ndarray | None:
        if (
            not (buffer := self.buffer)
            or (element := buffer.recorder.copied_element(buffer)) is None
        ):
            return None
        number = copying.read(element).reshape(self.shape) if self.size == 1 else None
        with buffer.recorder.lock:  # Whatever wrote the element meanwhile had this computed first.
            return number if self.is_pending else None

    def subview(  # pyright: ignore[reportIncompatibleMethodOverride]
        self,
        offset: int,
        shape: Sequence[int],
        steps: Sequence[int] | None,
        is_writable: bool = True,
    ) -> Array[Any]:
        if buffer := self.buffer:
            with buffer.recorder.lock:
                if self.is_pending:  # unless another thread has just had it computed
                    return self._part(buffer, offset, shape, steps, is_writable)
        return super().subview(offset, shape, steps, is_writable)

    def with_items(self, item_shape: tuple[int, ...]) -> Array[Any]:  # pyright: ignore
        if (buffer := self.buffer) and item_shape != self.item_shape:
            with buffer.recorder.lock:
                if self.is_pending:
                    return self._part(buffer, 0, self.shape, self.steps, True, item_shape)
        return super().with_items(item_shape)

    def _part(
        self,
        buffer: Buffer,
        offset: int,
        shape: Sequence[int],
        steps: Sequence[int] | None,
        is_writable: bool,
        item_shape: tuple[int, ...] = (),
    ) -> Deferred:
        old, steps = self.layout, tuple(steps) if steps else None
        is_writable &= old.is_writable
        offset, dtype = self.offset + offset, old.spec.dtype
        misalignment = offset * dtype.itemsize % ALIGNMENT  # as it will be, once it has memory
        item = item_type(dtype, item_shape)
        layout = unplaced_layout(old.device, item, tuple(shape), steps, misalignment, is_writable)
        return Deferred(buffer, offset, layout).with_steps(steps)


def buffer_of(x: Any) -> Buffer | None:
    """Return the buffer of an operand that is a deferred array and has not been computed."""
    return x.buffer if type(x) is Deferred else None


def has_memory(x: Any) -> TypeGuard[Array[Any]]:
    """Return whether an operand is an array whose address can be asked for at no cost."""
    return isinstance(x, Array) and not x.is_pending


def plain_result(returned: list[Any]) -> Any:
    """Take a fused function's result out of a list, which must be the caller's only hold on it.

    The arrays that it is, or that it holds as a tuple or a list, come back as plain ones.
    """
    if type(returned[0]) is tuple:
        _make_plain(items := [*returned.pop()])
        return tuple(items)
    _make_plain(returned[0] if type(returned[0]) is list else returned)
    return returned[0]


def _make_plain(items: list[Any]) -> None:
    """Replace each computed `Deferred` with a plain array, which launches are faster on.

    One that anything else refers to stays, so that no program can tell the difference.
    """
    places: dict[int, list[int]] = {}
    for n in range(len(items)):
        if type(items[n]) is Deferred and not items[n].is_pending:
            places.setdefault(id(items[n]), []).append(n)
    for own in places.values():
        original, plain = weakref.ref(items[own[0]]), items[own[0]].plain()
        for n in own:
            items[n] = plain
        if (kept := original()) is not None:
            for n in own:
                items[n] = kept
