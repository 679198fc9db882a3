"""Lets a tracer see what a thread asks of the runtime, so that it can be repeated with no planning.

A tracer is told of each allocation, launch and step. Any other use of an array's memory, such as
reading it, reaches it as an access, and means that the traced call cannot be repeated.
"""

import functools
import threading
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, Protocol, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Tracer(Protocol):
    def note_allocation(self, view: Any, on_host: bool, timeline: Any) -> None: ...

    def note_borrowed(self, views: Sequence[Any], find: Callable[[Any], Any]) -> None:
        """`find` gives a stream's counterparts of these views, if it has them. No graph may."""

    def note_access(self, writes: Sequence[Any]) -> None: ...

    def launch(self, launcher: Any, args: Sequence[Any]) -> None:
        """Make a launch on the current stream, and record it."""

    def step(self, function: Callable[..., R], args: Sequence[Any], keywords: dict[str, Any]) -> R:
        """Make a call, and record it."""
        ...

    def apart(self, call: Callable[[], R]) -> R:
        """Record what a call does, even if a step set it off, since in a replay none will."""
        ...

    def convert(self, function: Callable[[Any], R], number: Any) -> R: ...

    def require(self, condition: Callable[[], bool]) -> None: ...

    def refuse(self) -> None: ...


class _Thread(threading.local):
    tracer: Tracer | None = None
    is_watched = False
    """Whether a tracer or a fused function must see each of this thread's operations."""


thread = _Thread()


def step(function: Callable[P, R], /, *args: P.args, **keywords: P.kwargs) -> R:
    """Call a function that a replay must call too. All the arrays that it uses are arguments.

    The traced code must not depend on what it returns.
    """
    if tracer := thread.tracer:
        return tracer.step(function, args, keywords)
    return function(*args, **keywords)


def as_step(function: Callable[P, R]) -> Callable[P, R]:
    """Make each call of a function a `step`."""
    return functools.wraps(function)(functools.partial(step, function))  # pyright: ignore


def convert(function: Callable[[Any], R], number: Any) -> R:
    """Apply a pure function to a number that may be another in a replay."""
    return tracer.convert(function, number) if (tracer := thread.tracer) else function(number)


def require(condition: Callable[[], bool]) -> None:
    """Say that what is being traced may be repeated only while a condition holds."""
    if tracer := thread.tracer:
        tracer.require(condition)


def refuse() -> None:
    """Say that what is being traced cannot be repeated."""
    if tracer := thread.tracer:
        tracer.refuse()
