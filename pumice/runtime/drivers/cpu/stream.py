"""A stream of the CPU: a queue of numbered tasks, which a thread of its own works through.

A signal handler can raise after any call, on entry to any function and at any backward jump. So
whoever submits or waits uses only queues and locks that are written in C, and each change of state
is one call or one assignment. `threading.Event`, `Condition` and `Thread` are Python code, which an
interrupt leaves half done.
"""

from __future__ import annotations

import ctypes
import os
import threading
import time
import weakref
from collections.abc import Callable
from functools import partial
from queue import SimpleQueue

from pumice.language.errors import DeviceError
from pumice.language.python.locks import Lock
from pumice.runtime.drivers.cpu.launch import Scratch
from pumice.runtime.drivers.cpu.shielding import shielded
from pumice.runtime.drivers.cpu.stopping import GRACE_SECONDS

_NAP_SECONDS = 0.1
"""A wait wakes this often. A signal that came just before it slept would otherwise go unhandled."""

Task = Callable[[], object]
_Queue = SimpleQueue[tuple[int, Task, "Point | None"] | None]
"""Of each task's number, the task, and the point that it ends. `None` ends the thread."""


class Point:
    """A place in a stream's work, which is what an event records."""

    __slots__ = ("gate", "number", "stream", "time")

    def __init__(self, stream: Stream, number: int) -> None:
        self.stream, self.number, self.time = stream, number, time.perf_counter()
        self.gate = threading.Lock()
        """Held until the point has passed. It only wakes those who wait: the numbers decide."""

    def has_passed(self) -> bool:
        return self.number <= self.stream.finished

    def note_time(self) -> None:
        self.time = time.perf_counter()

    def wait(self) -> None:
        while not self.has_passed():
            self.wait_for(_NAP_SECONDS)

    def wait_for(self, seconds: float) -> None:
        if not self.has_passed() and self.gate.acquire(True, seconds):
            self.gate.release()

    def hasten(self) -> None:
        """Stop the kernels before this point, and those that they wait for, and wait for that."""
        while not self.has_passed():
            self.stop()
            self.wait_for(_NAP_SECONDS)

    def stop(self) -> None:
        """Tell the kernels before this point to stop, and those that they wait for."""
        awaited = self.stream.awaited  # read first, or it could be that of a later task
        if not self.has_passed():
            self.stream.stop_through(self.number)
            if awaited:
                awaited.stop()


class Stream:
    def __init__(self, is_default: bool = False) -> None:
        self.is_default = is_default
        self.queued = self.finished = 0
        """The numbers of the latest tasks to get so far. The stream is idle if they are equal."""
        self.scratch = Scratch()
        self.failure: Exception | None = None
        """Of the first task to fail since one was last reported."""
        self.limit = ctypes.c_int64()
        """The number of the last task that is to be stopped. Running kernels read it."""
        self.awaited: Point | None = None
        """The point of another stream that this one is waiting for."""
        self._interrupted = -1, 0.0
        """What `finished` was at the latest Ctrl-C, and when the first came that found it so."""
        self._is_closed = False
        self.forget_thread()
        _streams.add(self)

    def forget_thread(self) -> None:
        self._tasks: _Queue | None = None
        self._starting = Lock()

    def _start(self) -> None:
        with self._starting:  # An interrupted `put` may have left a start under way.
            if self._tasks is None:
                tasks: _Queue = SimpleQueue()
                threading.Thread(None, self._work, "pumice stream", [tasks], daemon=True).start()
                self._tasks = tasks
        if self._is_closed:  # while that start was under way
            self.close()

    def put(self, task: Task, point: Point | None = None) -> None:
        if self._tasks is None:
            shielded(self._start)
            assert self._tasks is not None
        # An interrupt between these lines skips a number. That only makes the stream look busy.
        self.queued = number = self.queued + 1
        self._tasks.put((number, task, point))

    def mark(self) -> Point:
        """The point after all the tasks so far."""
        if self.finished == self.queued:
            return Point(self, self.queued)
        point = Point(self, self.queued + 1)
        point.gate.acquire()
        self.put(point.note_time, point)
        return point

    def follow(self, point: Point) -> None:
        """Make later tasks wait for a point of another stream."""
        if not point.has_passed():
            self.put(partial(self._await, point))

    def _await(self, point: Point) -> None:
        self.awaited = point
        point.wait()
        self.awaited = None

    def stop_through(self, number: int) -> None:
        self.limit.value = max(self.limit.value, number)

    def interrupt(self) -> None:
        """After Ctrl-C in a wait: stop the running kernel, if an earlier one found it running."""
        if (point := self.awaited) and not point.has_passed():
            return point.stream.interrupt()
        (finished, since), now = self._interrupted, time.monotonic()
        if finished != self.finished:
            self._interrupted = self.finished, now
        elif now - since >= GRACE_SECONDS:
            self.stop_through(finished + 1)

    def run(self, task: Task) -> None:
        """Run a task whose turn has come, on the calling thread, and keep its failure."""
        try:
            task()
        except Exception as error:
            self.failure = self.failure or error

    def _work(self, tasks: _Queue) -> None:
        while entry := tasks.get():
            number, task, point = entry
            self.run(task)
            del entry, task  # which hold code and scratch memory
            self.finished = number
            if point:
                point.gate.release()

    def report(self) -> None:
        """Raise the failure of a task, once."""
        failure, self.failure = self.failure, None
        if failure:
            raise DeviceError(f"work on the CPU failed: {failure!r}") from failure

    def close(self) -> None:
        self._is_closed = True
        tasks, self._tasks = self._tasks, None
        if tasks:
            tasks.put(None)


_streams: weakref.WeakSet[Stream] = weakref.WeakSet()


def _in_child() -> None:
    """The work was complete before the fork, but a stream may not have passed every point."""
    for stream in _streams:
        stream.forget_thread()
        stream.finished = stream.queued


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)
