"""Interleaves tasks that can wait for each other, one at a time and always in the same order.

A task that waits keeps its Python stack, so it needs a thread of the operating system. One is
started only when that happens: tasks that never wait all run on the caller's own thread.
"""

from __future__ import annotations

import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Generic, TypeVar

from pumice.plan.residency import check_blocks

MAX_RESIDENT = 8192
"""No more tasks are let in while this many are unfinished, as on a GPU that is full."""


def resident_blocks(block: Sequence[int]) -> int:
    return MAX_RESIDENT // math.prod(block)


def check_resident(grid: Sequence[int], block: Sequence[int]) -> None:
    check_blocks(grid, block, resident_blocks(block), "the debug device")


class Abandoned(BaseException):
    """Unwinds a task that cannot go on."""


class Task:
    def __init__(self) -> None:
        self.gate: threading.Lock | None = None
        """Once it has waited, what it waits on."""
        self.is_abandoned = False


T = TypeVar("T", bound=Task)


class Scheduler(Generic[T]):
    def __init__(
        self, batches: Iterator[list[T]], run: Callable[[T], None], stuck: Callable[[], None]
    ) -> None:
        """The tasks of a batch are let in together. `stuck` hears that all of them are waiting."""
        self._batches, self._run, self._stuck = batches, run, stuck
        self._ready: deque[T] = deque()
        self._waiting: dict[T, None] = {}
        self._pauses = 0
        self._failure: BaseException | None = None
        self._done, self._trace = _closed_gate(), sys.gettrace()

    def run(self) -> None:
        """Run every task. An exception in one ends them all, and is raised here."""
        self._carry(self._next())
        self._sleep(self._done)
        if self._failure:
            raise self._failure

    def wait(self, task: T) -> None:
        """Suspend the running task until it is woken."""
        self._waiting[task] = None
        self._switch(task)

    def wake(self, task: T) -> None:
        del self._waiting[task]
        self._ready.append(task)

    def pause(self, task: T) -> None:
        """Let the others run. If they all keep pausing, they may need a task that is not in yet."""
        self._pauses += 1
        if self._pauses > len(self._ready):
            resident = len(self._ready) + len(self._waiting) + 1
            wanted = len(self._ready) + min(resident, MAX_RESIDENT - resident)
            while len(self._ready) < wanted and self._admit():
                pass
            self._pauses = 0
        self.step_back(task)

    def step_back(self, task: T) -> None:
        """Go to the end of the queue."""
        self._ready.append(task)
        self._switch(task)

    def _admit(self) -> bool:
        batch = [] if self._failure else next(self._batches, [])
        self._ready += batch
        return bool(batch)

    def _next(self) -> T | None:
        if not self._ready and self._waiting:
            if not self._failure:
                self._stuck()
            for task in list(self._waiting):
                task.is_abandoned = True
                self.wake(task)
        return self._ready.popleft() if self._ready or self._admit() else None

    def _switch(self, task: T) -> None:
        following = self._next()
        assert following is not None
        if following is not task:
            task.gate = task.gate or _closed_gate()
            if following.gate:
                following.gate.release()
            else:
                self._start(following)
            self._sleep(task.gate)
        if task.is_abandoned or self._failure:
            raise Abandoned

    def _start(self, task: T) -> None:
        def carry() -> None:
            sys.settrace(self._trace)  # so that a debugger's breakpoints hold here too
            self._carry(task)

        threading.Thread(target=carry, name="pumice-debug", daemon=True).start()

    def _carry(self, task: T | None) -> None:
        """Run new tasks on this thread, until it is the turn of one that has its own."""
        while task is not None and not task.gate:
            try:
                with suppress(Abandoned):
                    if not self._failure:
                        self._run(task)
            except BaseException as error:
                self._failure = self._failure or error
            task, self._pauses = self._next(), 0
        (task.gate if task and task.gate else self._done).release()

    def _sleep(self, gate: threading.Lock) -> None:
        while True:
            try:
                gate.acquire()
            except BaseException as error:  # Ctrl-C, while a task on another thread is running
                self._failure = self._failure or error
            else:
                return


def _closed_gate() -> threading.Lock:
    gate = threading.Lock()
    gate.acquire()
    return gate
