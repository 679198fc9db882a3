"""Holds back a thread's operations on arrays until something needs what they do.

The writes that are held back never overlap, and every node is in terms of the memory as it was
before any of them. So any node can be computed at any time, but the writes must all go together,
with every live array that still needs what they replace.
"""

import math
import os
import sys
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pumice.array.array import Array
from pumice.array.engine import deferral, mirrors
from pumice.array.engine.operands import Shape, unchanged
from pumice.array.fusion import programs
from pumice.array.fusion.deferred import (
    Buffer,
    Deferred,
    Node,
    Part,
    Place,
    arrays_under,
    unplaced_layout,
)
from pumice.array.fusion.requests import Request
from pumice.language.captures import Captures
from pumice.language.dtypes import DType
from pumice.language.errors import Misuse
from pumice.language.signature import Fixed
from pumice.runtime.device import Device
from pumice.runtime.view import Layout, View

MAX_OPERATIONS = 128
"""After so many, all that has been recorded is launched."""

_OURS = str(Path(__file__).parents[2]) + os.sep

Function = Callable[..., Any]
Store = tuple[Node, Array[Any]]
Made = tuple[Array[Any], Array[Any] | None]
"""A new array, and its mirror."""


def _users_line() -> Place:
    frame: Any = sys._getframe(4)
    while frame.f_code.co_filename.startswith(_OURS) and frame.f_back:
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno


def _meet(these: Iterable[View], those: Sequence[View]) -> bool:
    return any(not x._apart(y) for x in these for y in those)


def _lost(_: Buffer) -> None:
    raise Misuse("this array has no values, since the fused function failed to compute it")


class Recorder:
    def __init__(self, name: str, fastmath: bool) -> None:
        self._name, self.fastmath = name, fastmath
        self._lock, self._thread = threading.RLock(), threading.get_ident()
        self._device: Any = None
        self._timeline: Any = None
        self._buffers: list[weakref.ref[Buffer]] = []
        self._writes: dict[tuple[int, Layout], Store] = {}
        self.captured: dict[Fixed, Captures] = {}
        """What the user's functions captured when each was last passed."""
        self._could_hurry: bool | None = None
        """While the device's tracker is told to ask first, what its thread's flag was before."""

    def call(self, function: Function, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        if outer := deferral.thread.recorder:
            outer.flush()
        deferral.thread.recorder = self
        try:
            return function(*args, **keywords)
        finally:  # After an exception too, the updates so far stand, as they would unfused.
            deferral.thread.recorder = outer
            self.captured.clear()
            self._finish()

    def _finish(self) -> None:
        self.flush()

    def takes(self, device: Device, shape: Shape) -> bool:
        """Whether to record an operation. If so, it must be the next thing done."""
        if 0 in shape or device._driver.properties.interprets:
            return False
        timeline = device._timeline(None)
        if timeline is not self._timeline or len(self._buffers) >= MAX_OPERATIONS:
            self.flush()
            self._device, self._timeline = device, timeline
        return True

    def map(self, function: Function, dtype: DType, shape: Shape, operands: Sequence[Any]) -> Any:
        return self._deferred(self._node(function, dtype, shape, operands))

    def copy(self, x: View) -> Any:
        return self.map(unchanged, x._layout.spec.dtype, x._layout.shape, [x])

    def reduce(
        self,
        function: Function,
        op: Function,
        dtype: DType,
        shape: Shape,
        operands: Sequence[Any],
        along: tuple[int, ...],
        lengths: Shape,
    ) -> Array[Any]:
        items = self._node(function, dtype, shape, operands)
        totals = Node(op, dtype, lengths, [self._whole(items)], items.place, along)
        totals.captured = self._captured_by(op)
        return self._deferred(totals)

    def write(self, target: Any, function: Function, operands: Sequence[Any]) -> bool:
        """Say whether it was recorded. It is not if some of the target's elements are the same."""
        if target._layout.span < target.size:
            return False
        if isinstance(target, Deferred) and not (
            target._layout.is_dense and target.size == math.prod(target._buffer.node.shape)
        ):
            target._compute()
        self._make_way([target])
        node = self._node(function, target.dtype, target.shape, operands)
        if isinstance(target, Deferred):
            target._buffer.node = node
        else:
            self._writes[target._address, target._layout] = node, target
        self._buffers.append(weakref.ref(Buffer(node, _lost)))  # which only counts the operation
        return True

    def assign(self, target: View, source: View | np.ndarray) -> bool:
        """Say whether it was recorded. Copies from and to the host's memory are not."""
        owners = (x._owner for x in (target, source) if type(x) is Array)
        if any(x.is_pinned or x.is_mapped for x in owners) or not isinstance(target, Array):
            return False
        if isinstance(source, np.ndarray):
            if source.size != 1 or (type(target) is Array and target.size == 1):
                return False
            return self.write(target, unchanged, [source.reshape(())[()]])
        return self.write(target, unchanged, [source])

    def _node(
        self, function: Function, dtype: DType, shape: Shape, operands: Sequence[Any]
    ) -> Node:
        self._make_way(operands)
        if self._could_hurry is None:
            self._hold(True)
        operands = [*map(self._operand, operands)]
        return Node(
            function, dtype, shape, operands, _users_line(), None, self._captured_by(function)
        )

    def _captured_by(self, function: Function) -> Captures | None:
        return self.captured.get(Fixed(function)) if self.captured else None

    def _make_way(self, operands: Sequence[Any]) -> None:
        """What has been written can be followed only through the very same view."""
        for x in operands:
            if type(x) is Deferred:
                if x._buffer.compute != self._compute_one:
                    x._compute()  # another recorder's
            elif isinstance(x, Array):
                x._check_open()
                if self._writes and (x._address, x._layout) not in self._writes:
                    self._before([x], ())

    def _operand(self, x: Any) -> Any:
        if type(x) is Deferred:
            return Part(x._buffer.node, x._offset, x._layout)
        if self._writes and isinstance(x, Array):
            if written := self._writes.get((x._address, x._layout)):
                return self._whole(written[0])
        return x.copy() if type(x) is np.void else x

    def _whole(self, node: Node) -> Part:
        return Part(node, 0, self._dense(node))

    def _dense(self, node: Node) -> Layout:
        return unplaced_layout(self._device, node.dtype, node.shape, None, 0, True)

    def _deferred(self, node: Node) -> Deferred:
        self._buffers.append(weakref.ref(buffer := Buffer(node, self._compute_one)))
        return Deferred(buffer, 0, self._dense(node))

    def _live(self) -> list[Buffer]:
        return [x for reference in self._buffers if (x := reference()) is not None and x.views]

    def _hold(self, holds: bool) -> None:
        """Have the tracker ask here before each submission of this thread's, or no longer."""
        if holds != (self._could_hurry is not None) and threading.get_ident() == self._thread:
            thread = self._device._tracker.thread
            thread.held_back = self._before_other_work if holds else None
            was, thread.may_hurry = thread.may_hurry, bool(self._could_hurry)
            self._could_hurry = was if holds else None

    def _before_other_work(self, reads: Sequence[View] | None, writes: Sequence[View]) -> None:
        self.flush() if reads is None else self._before(reads, writes)

    def _before(self, reads: Sequence[View], writes: Sequence[View]) -> None:
        """Launch what must come before these reads and writes, and no more."""
        for x in writes:
            if type(x) is Deferred:  # What is made from it will read its memory from now on.
                x._compute()
        stores = list(self._writes.values())
        targets = [target for _, target in stores]
        if _meet((*reads, *writes), targets) or any(
            _meet(arrays_under(node), writes) for node, _ in stores
        ):
            writes = (*writes, *targets)
        else:
            stores = []
        needy = [x for x in self._live() if writes and _meet(arrays_under(x.node), writes)]
        self._settle(needy, stores)

    def _compute_one(self, buffer: Buffer) -> None:
        self._settle([buffer], [])

    def flush(self) -> None:
        try:
            self._settle(self._live(), list(self._writes.values()))
        finally:
            self._buffers.clear()
            self._hold(False)

    def _settle(self, buffers: list[Buffer], writes: list[Store]) -> None:
        if not (buffers or writes):
            return
        with self._lock:
            if writes:
                self._writes = {}
            self._hold(False)
            token = self._device._current.set(self._timeline)  # as another thread's may differ
            try:
                self._compute([x.node for x in buffers], writes)
            except BaseException:
                for buffer in buffers:  # Some of the writes may have been made.
                    buffer.compute, buffer.node.stored = _lost, None
                    self._buffers.remove(weakref.ref(buffer))
                raise
            finally:
                self._device._current.reset(token)
                for buffer in self._live():
                    if buffer.node.stored is not None:
                        buffer.adopt(buffer.node.stored)
                self._hold(bool(self._writes or self._live()))

    def _compute(self, nodes: Sequence[Node], writes: Sequence[Store]) -> None:
        device = self._device
        while (nodes := [x for x in nodes if x.stored is None]) or writes:
            writes = [(self._unstored(node), target) for node, target in writes]
            results = [(x, Array._new(device, x.dtype, x.shape, self._timeline)) for x in nodes]
            hosts = [None if x.shape else mirrors.new(device, x.dtype) for x in nodes]
            mirrored = [(x, host) for x, host in zip(nodes, hosts, strict=True) if host is not None]
            request = Request(self._name, self.fastmath, [*results, *mirrored], writes)
            if isinstance(plan := programs.plan_for(request), Node):
                del results, request
                self._compute([plan], ())
                continue
            made = [(x, host) for (_, x), host in zip(results, hosts, strict=True)]
            self._launch(plan, request.arguments, made)
            for node, (result, host) in zip(nodes, made, strict=True):
                node.stored, node.operands = mirrors.attach(result, host), ()
            return

    def _unstored(self, node: Node) -> Node:
        """A write whose values have had to be stored elsewhere becomes a copy of them."""
        if node.stored is None:
            return node
        return Node(unchanged, node.dtype, node.shape, [node.stored], node.place)

    def _launch(self, plan: programs.Plan, arguments: Sequence[Any], made: Sequence[Made]) -> None:
        plan.run(self._device, arguments)
