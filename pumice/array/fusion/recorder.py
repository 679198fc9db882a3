"""Holds back a thread's operations on arrays until something needs what they do.

The writes that are held back never overlap, and every node is in terms of the memory as it was
before any of them. So any node can be computed at any time, but the writes must all go together,
with every live array that still needs what they replace.

Any thread may be the one that needs them, and finds the recorder through its holds on the memory.
So the recorder's state is changed only with its lock held.
"""

import math
import threading
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any

import numpy as np

from pumice.array import scalars
from pumice.array.array import Array
from pumice.array.core import deferral, host_copies
from pumice.array.core.operands import Shape, unchanged
from pumice.array.fusion.deferred import (
    Buffer,
    Deferred,
    arrays_under,
    buffer_of,
    has_memory,
    plain_result,
    users_line,
)
from pumice.array.fusion.holds import Holds
from pumice.array.programs import running
from pumice.array.programs.nodes import Node, Part
from pumice.array.programs.requests import Request
from pumice.language.captures import Captures
from pumice.language.dtypes import DType
from pumice.language.errors import Misuse
from pumice.language.signature import Fixed
from pumice.runtime import tracing
from pumice.runtime.device import Device
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.postponed import Work
from pumice.runtime.views.view import Layout, View

MAX_OPERATIONS = 128
"""After so many, all that has been recorded is launched."""

Function = Callable[..., Any]
Store = tuple[Node, Array[Any]]


def _meet(these: Iterable[View], those: Sequence[View]) -> bool:
    return any(not x.is_apart_from(y) for x in these for y in those)


class Recorder(Work):
    def __init__(
        self, name: str, fastmath: bool, is_pure: Callable[[], bool] = lambda: False
    ) -> None:
        """`is_pure` tells whether the call can do nothing but operations on its arrays."""
        super().__init__()
        self._name, self.fastmath, self._is_pure = name, fastmath, is_pure
        self._thread, self._owner = threading.get_ident(), caller.thread
        self._device: Any = None
        self._timeline: Any = None
        self._buffers: list[weakref.ref[Buffer]] = []
        self._writes: dict[tuple[int, Layout], Store] = {}
        self._holds = Holds()
        self._unused: dict[Buffer, Deferred] = {}
        """What the user's functions went into, and nothing has used. It is computed all the same,
        since such a function may be there to assert or to print."""
        self.captured: dict[Fixed, Captures] = {}
        self._could_hurry: bool | None = None
        """While the device's tracker is told to ask first, what its thread's flag was before."""
        self._submitted_before: int | None = None
        """While writes are being launched, how much their stream had been given before."""
        self._failure: BaseException | None = None
        """What another thread met while it was launching this one's writes."""
        self._was_helped = False
        """Whether another thread has launched any of the work, unseen by this one's tracer."""

    def call(self, function: Function, args: Sequence[Any], keywords: dict[str, Any]) -> Any:
        thread, was_watched = deferral.thread, tracing.thread.is_watched
        if outer := thread.recorder:
            outer.flush()
        try:
            tracing.thread.is_watched = True
            thread.recorder, self._holds.give_way = self, self._before
            returned = [function(*args, **keywords)]
        finally:  # After an exception too, the updates so far stand, as they would unfused.
            thread.recorder, tracing.thread.is_watched = outer, was_watched
            try:
                self._finish()
            except BaseException as error:
                self._wind_up(isinstance(error, KeyboardInterrupt))
                raise
        return plain_result(returned)

    def _finish(self) -> None:
        self.captured.clear()
        self.flush()
        self._holds.give_way = None
        if self._was_helped:
            tracing.refuse()
        if failure := self._failure:
            self._failure = None
            raise failure

    def _wind_up(self, tries_again: bool) -> None:
        """Leave no work behind. What Ctrl-C cut short is launched, unless a second one comes."""
        try:
            if tries_again:
                self.flush()
        finally:
            with self.lock:
                self._give_up(self._live(), True)
                self._hand_out()
                self.flush()
            self._holds.give_way = None

    def takes(self, device: Device, shape: Shape, arrays: Sequence[Any] = ()) -> bool:
        """Return whether to record an operation. If so, recording it must be the next step."""
        if 0 in shape or device.driver.properties.interprets or self._is_watched(arrays):
            return False
        timeline = device.timeline_for(None)
        if timeline is not self._timeline or len(self._buffers) >= MAX_OPERATIONS:
            self.flush()
            self._device, self._timeline = device, timeline
        return True

    def _is_watched(self, arrays: Sequence[Any]) -> bool:
        """Return whether the function could let another library use one of the arrays unseen."""
        for x in arrays:
            if has_memory(x) and x.owner.is_exposed:
                return not self._is_pure()
        return False

    def map(self, function: Function, dtype: DType, shape: Shape, operands: Sequence[Any]) -> Any:
        self._make_way(operands)
        with self.lock:
            result = self._deferred(self._node(function, dtype, shape, operands), operands)
        self._look_again()
        return result

    def copy(self, x: View) -> Any:
        return self.map(unchanged, x.layout.spec.dtype, x.layout.shape, [x])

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
        self._make_way(operands)
        with self.lock:
            items = self._node(function, dtype, shape, operands)
            totals = Node(op, dtype, lengths, [items.whole(self._device)], items.place, along)
            totals.captured = self._captured_by(op)
            result = self._deferred(totals, operands, items.captured is not None)
        self._look_again()
        return result

    def write(self, target: Any, function: Function, operands: Sequence[Any]) -> bool:
        """Record a map into `target`, unless some of its elements share an address."""
        if target.layout.span < target.size:
            return False
        self._make_way(operands, target)
        with self.lock:
            buffer = buffer_of(target)
            if buffer and not (
                target.layout.is_dense and target.size == math.prod(buffer.node.shape)
            ):
                self.compute(buffer)
            self._unless_written_otherwise(target)
            node = self._node(function, target.dtype, target.shape, operands)
            was_unused = self._use(operands)
            if buffer := buffer_of(target):
                buffer.node = node
                if was_unused:
                    self._unused[buffer] = target
            else:
                self._holds.add(target, True)
                self._writes[target.address, target.layout] = node, target
            self._buffers.append(weakref.ref(Buffer(node, self)))  # which only counts the operation
        self._look_again()
        return True

    def assign(self, target: View, source: View | np.ndarray) -> bool:
        """Record a copy into `target`, unless it is from or to the host's memory."""
        owners = (x.owner for x in (target, source) if has_memory(x))
        if any(x.is_pinned or x.is_mapped for x in owners) or not isinstance(target, Array):
            return False
        if isinstance(source, np.ndarray):
            if source.size != 1 or (has_memory(target) and target.size == 1):
                return False
            return self.write(target, unchanged, [source.reshape(())[()]])
        return self.write(target, unchanged, [source])

    def _make_way(self, operands: Sequence[Any], target: Any = None) -> None:
        """Set off the postponed work of others that an operation must follow."""
        for x in operands if target is None else (target, *operands):
            if (buffer := buffer_of(x)) and buffer.recorder is self and not buffer.is_lost:
                continue
            if isinstance(x, Array):
                if x.owner.obstacles:  # Asking has had another recorder's array computed.
                    self._holds.wait_for_others(x, x is target)
                x.check_open()

    def _look_again(self) -> None:
        """Another thread may have shared an operand while its operation was being recorded."""
        if self._holds.is_on_exposed_memory and not self._is_pure():
            self.flush()

    def _node(
        self, function: Function, dtype: DType, shape: Shape, operands: Sequence[Any]
    ) -> Node:
        for x in operands if self._writes else ():
            self._unless_written_otherwise(x)
        if self._could_hurry is None:
            self._hold(True)
        operands = [*map(self._operand, operands)]
        return Node(
            function, dtype, shape, operands, users_line(), None, self._captured_by(function)
        )

    def _captured_by(self, function: Function) -> Captures | None:
        return self.captured.get(Fixed(function)) if self.captured else None

    def _unless_written_otherwise(self, x: Any) -> None:
        """What has been written can be followed only through the very same view."""
        if self._writes and has_memory(x) and (x.address, x.layout) not in self._writes:
            self._before([x], ())

    def _operand(self, x: Any) -> Any:
        if buffer := buffer_of(x):
            return Part(buffer.node, x.offset, x.layout)
        if isinstance(x, Array):
            if self._writes and (written := self._writes.get((x.address, x.layout))):
                return written[0].whole(self._device)
            self._holds.add(x, False)
        return x.copy() if type(x) is np.void else x

    def _deferred(self, node: Node, operands: Sequence[Any], must_run: bool = False) -> Deferred:
        self._buffers.append(weakref.ref(buffer := Buffer(node, self)))
        result = Deferred(buffer, 0, node.whole(self._device).layout)
        if (self._unused and self._use(operands)) or must_run or node.captured is not None:
            self._unused[buffer] = result
        return result

    def _use(self, operands: Sequence[Any]) -> bool:
        """Mark operands as used. Return whether any was not, so that its user must be computed."""
        count = len(self._unused)
        for x in operands:
            if buffer := buffer_of(x):
                self._unused.pop(buffer, None)
        return len(self._unused) < count

    def _live(self) -> list[Buffer]:
        return [x for weak in self._buffers if (x := weak()) and x.views and not x.is_lost]

    def _hold(self, holds: bool) -> None:
        """Have the tracker ask here before each submission of this thread's, or no longer."""
        if holds != (self._could_hurry is not None) and threading.get_ident() == self._thread:
            thread, could_hurry = self._device.tracker.thread, self._could_hurry is True
            thread.held_back = self._before_other_work if holds else None
            self._could_hurry, thread.may_hurry = thread.may_hurry if holds else None, could_hurry

    def _before_other_work(self, reads: Sequence[View] | None, writes: Sequence[View]) -> None:
        if reads is None:
            self.flush()
            return
        for x in (*reads, *writes):  # Before the lock is taken, since it may be another recorder's.
            if type(x) is Deferred:
                x.materialize()
        self._before(reads, writes)

    def _before(self, reads: Sequence[View], writes: Sequence[View]) -> None:
        """Launch what must come before these reads and writes, and no more."""
        with self.lock:
            stores = list(self._writes.values())
            targets = [target for _, target in stores]
            if _meet((*reads, *writes), targets) or (
                writes and _meet(arrays_under(*(node for node, _ in stores)), writes)
            ):
                writes = (*writes, *targets)
            else:
                stores = []
            live = self._live() if writes else ()
            self._settle([x for x in live if _meet(arrays_under(x.node), writes)], stores)

    def compute(self, buffer: Buffer) -> None:
        """Give one deferred array its memory and its values."""
        with self.lock:
            if buffer.is_lost:
                raise Misuse(
                    "this array has no values, since the fused function failed to compute it"
                )
            if not buffer.views:  # Another thread has just had it computed.
                return
            if (element := self.copied_element(buffer)) is not None:
                catch_up = self._device.tracker.postponed.catch_up
                buffer.node.stored = catch_up(scalars.copy_of, element, self._timeline)
            self._settle([buffer], [])

    def copied_element(self, buffer: Buffer) -> Array[Any] | None:
        """If a deferred array is just a copy of one element, that element, in memory.

        A loop over an array then neither compiles a kernel nor computes the array at each step.
        """
        with self.lock:
            node = buffer.node
            is_waiting = node.stored is None and not buffer.is_lost
            if not is_waiting or node.shape or node.function is not unchanged:
                return None
            if type(x := node.operands[0]) is Part:
                self._settle([Buffer(x.node, self)] * (x.node.stored is None), [])
                assert x.node.stored is not None
                x = x.node.stored.subview(x.offset, x.layout.shape, x.layout.steps)
            return x if isinstance(x, Array) and x.dtype == node.dtype and not x.shape else None

    def flush(self) -> None:
        if not self._buffers and self._could_hurry is None:
            return
        with self.lock:
            try:
                self._settle(self._live(), list(self._writes.values()))
            finally:
                if not (self._writes or self._live()):  # which Ctrl-C may have left
                    self._buffers.clear()
                    self._unused.clear()
                    self._holds.clear()
                    self._hold(False)

    def _settle(self, buffers: list[Buffer], writes: list[Store]) -> None:
        """With the lock held: launch these."""
        if not (buffers or writes):
            return
        self._submitted_before, postponed = None, self._device.tracker.postponed
        self._was_helped |= threading.get_ident() != self._thread
        try:
            self._hold(False)
            compute = partial(self._compute_on_own_stream, buffers, writes)
            copy_context().run(postponed.catch_up_for, self._owner, compute)
            if writes:
                self._writes = {}
        except BaseException as error:
            self._after_failure(error, buffers, bool(writes))
            raise
        finally:
            self._hand_out()

    def _compute_on_own_stream(self, buffers: list[Buffer], writes: list[Store]) -> None:
        self._device.current_timeline.set(self._timeline)  # as another thread's may differ
        self._compute([x.node for x in buffers], writes)

    def _after_failure(self, error: BaseException, buffers: list[Buffer], writes: bool) -> None:
        """Give the work up, unless it can be tried again and the error may not be its own."""
        is_elsewhere = threading.get_ident() != self._thread
        is_untouched = self._submitted_before in (None, self._timeline.submitted)
        if is_untouched and (is_elsewhere or isinstance(error, KeyboardInterrupt)):
            return
        self._give_up(buffers, writes)
        if is_elsewhere:
            self._failure = error

    def _give_up(self, buffers: list[Buffer], writes: bool) -> None:
        if writes:
            self._writes = {}
        for buffer in buffers:
            buffer.is_lost = buffer.node.stored is None

    def _hand_out(self) -> None:
        """Turn what has been computed into ordinary arrays, and hold what the rest needs."""
        live = self._live()
        waiting = [x.node for x in live if x.node.stored is None]
        if waiting or self._writes:  # before any thread can write what has been computed
            waiting += [node for node, _ in self._writes.values()]
            self._holds.keep_only(arrays_under(*waiting), [x for _, x in self._writes.values()])
        else:
            self._holds.clear()
        for buffer in live:
            if buffer.node.stored is not None:
                buffer.adopt(buffer.node.stored)
                self._unused.pop(buffer, None)
        self._hold(bool(waiting))

    def _compute(self, nodes: Sequence[Node], writes: Sequence[Store]) -> None:
        device = self._device
        while (nodes := [x for x in nodes if x.stored is None]) or writes:
            writes = [(self._unstored(node), target) for node, target in writes]
            results = [(x, Array.allocate(device, x.dtype, x.shape, self._timeline)) for x in nodes]
            hosts = [None if x.shape else host_copies.new(Array, device, x.dtype) for x in nodes]
            copied = [(x, host) for x, host in zip(nodes, hosts, strict=True) if host is not None]
            request = Request(self._name, self.fastmath, [*results, *copied], writes)
            if isinstance(plan := running.plan_for(request), Node):
                del results, request
                self._compute([plan], ())
                continue
            if writes:
                self._submitted_before = self._timeline.submitted
            self._launch(plan, request.arguments)
            for (node, result), host in zip(results, hosts, strict=True):
                node.stored, node.operands = host_copies.attach(result, host), ()
            return

    def _unstored(self, node: Node) -> Node:
        """A write whose values have had to be stored elsewhere becomes a copy of them."""
        if node.stored is None:
            return node
        return Node(unchanged, node.dtype, node.shape, [node.stored], node.place)

    def _launch(self, plan: running.Plan, arguments: Sequence[Any]) -> None:
        plan.run(arguments)
