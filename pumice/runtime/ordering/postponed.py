"""Work that has been asked for and not yet submitted, which any conflicting access sets off.

Postponed work puts a `Hold` among the obstacles of each allocation that it will use. A launch on
such an allocation leaves the fast path, and every submission and host access calls `settle` first,
so the work is submitted before whatever conflicts with it, whichever thread that is on.

Nothing may be postponed on memory that `is_exposed`, since its other users do not call `settle`.
"""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from pumice.language.python.locks import RLock
from pumice.runtime import tracing
from pumice.runtime.ordering.journal import caller
from pumice.runtime.ordering.operands import Operand

R = TypeVar("R")
V = TypeVar("V", bound=Operand)


class Hold(Generic[V]):
    """What stands for postponed work among an allocation's obstacles. `V` is the class of views."""

    __slots__ = ()

    def conflicts(self, view: V, writes: bool) -> bool:
        """Return whether this access may have to wait. Take no lock: fast launches ask too."""
        raise NotImplementedError

    def give_way(self, reads: Sequence[V], writes: Sequence[V]) -> None:
        """Submit whatever must come before these reads and writes."""
        raise NotImplementedError


class Work:
    """Postponed work, which any thread may set off while it has the `lock`."""

    def __init__(self) -> None:
        self._lock, self._made_in = RLock(), _process

    @property
    def lock(self) -> RLock:
        if self._made_in is not _process:  # The thread that had it did not survive a fork.
            Work.__init__(self)
        return self._lock


_process = object()
"""Stands for this process. A forked child has another."""


def _in_child() -> None:
    global _process
    _process = object()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_in_child)


class _Thread(threading.local):
    may_hurry = False
    """Whether this thread may make fast launches. A driver may have to prepare a thread, so its
    first launch is never fast, and nor is any while work is held back."""
    held_back: Callable[[Sequence[Any] | None, Sequence[Any]], None] | None = None
    """Submits the work that a fused function is holding back, if these reads and writes conflict
    with it. For the reads, `None` stands for everything."""
    is_catching_up = False
    """Whether what it submits is postponed work."""


class Postponed:
    def __init__(self) -> None:
        self.thread = _Thread()
        self.borrowers: dict[Hold[Any], None] = {}
        """The holds of work that may be all that keeps an array's memory in use."""

    def settle(self, reads: Sequence[Operand] | None = (), writes: Sequence[Operand] = ()) -> None:
        """Submit the postponed work that must come before these reads and writes.

        For the reads, `None` stands for all that this thread has asked for.
        """
        if tracer := tracing.thread.tracer:
            tracer.note_access(writes)
        if self.thread.is_catching_up:
            return
        if held_back := self.thread.held_back:
            held_back(reads, writes)
        if reads is None:
            self.release_memory()
            return
        for hold in _in_the_way(reads, writes):
            hold.give_way(reads, writes)

    def release_memory(self) -> None:
        """Submit the work that may be keeping dropped arrays in memory."""
        if not self.thread.is_catching_up:
            for hold in self.borrowers.copy():
                tracing.refuse()  # That work is no part of the call that is being traced.
                hold.give_way((), ())

    def catch_up(self, submit: Callable[..., R], *arguments: Any) -> R:
        """Call a function that submits postponed work, and so sets off no other.

        Whatever had to come before that work was settled when it was asked for. Since nothing else
        is set off, no thread ever waits for one work's lock while it has another's.
        """
        thread = self.thread
        was = thread.is_catching_up
        try:
            thread.is_catching_up = True
            if tracer := tracing.thread.tracer:
                return tracer.apart(partial(submit, *arguments))
            return submit(*arguments)
        finally:
            thread.is_catching_up = was

    def catch_up_for(self, owner: threading.Thread, submit: Callable[[], object]) -> None:
        """As `catch_up`, for work that `owner` asked for. Its faults concern that thread."""
        if (own := caller.thread) is not owner:
            tracing.refuse()  # That work is no part of the call that is being traced.
        try:
            caller.thread = owner
            self.catch_up(submit)
        finally:
            caller.thread = own

    def lets_pass(self, reads: Sequence[Operand], writes: Sequence[Operand]) -> bool:
        """Return whether a launch may be fast although some of these views have obstacles."""
        for view in (*reads, *writes):
            if not has_only_holds(view):
                return False
        return self.thread.is_catching_up or not _in_the_way(reads, writes)

    def allow_fast_launches(self) -> None:
        """Note that this thread has made a launch the long way."""
        self.thread.may_hurry = self.thread.held_back is None and tracing.thread.tracer is None


def has_obstacles(views: Sequence[Operand]) -> bool:
    for view in views:  # noqa: SIM110 (`any` takes thrice as long)
        if view.owner.obstacles:
            return True
    return False


def holds_against(view: Operand, writes: bool) -> list[Hold[Any]]:
    """Return the holds that may be in the way of one access."""
    obstacles = view.owner.obstacles.copy()  # which other threads change
    return [x for x in obstacles if isinstance(x, Hold) and x.conflicts(view, writes)]


def has_only_holds(view: Operand) -> bool:
    """Return whether postponed work is all that stands between a launch and this view."""
    for obstacle in view.owner.obstacles.copy():  # noqa: SIM110 (`all` takes thrice as long)
        if not isinstance(obstacle, Hold):
            return False
    return True


def _in_the_way(reads: Sequence[Operand], writes: Sequence[Operand]) -> list[Hold[Any]]:
    found: list[Hold[Any]] = []
    for views, are_written in ((reads, False), (writes, True)):
        for view in views:
            if view.owner.obstacles:
                found += holds_against(view, are_written)
    return found
