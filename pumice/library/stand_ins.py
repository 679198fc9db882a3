"""Functions of Python's that a kernel replaces with these, which it can inline."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any


def enumerated(items: Iterable[Any], /, start: int = 0) -> Iterator[tuple[int, Any]]:
    """`enumerate` of a generator, which has no length to count up to."""
    for item in items:
        yield start, item
        start += 1


def wraps(wrapped: object, assigned: object = (), updated: object = ()) -> Callable[[Any], Any]:
    """A function that is defined in a kernel has no name or docstring to copy over."""
    return lambda wrapper: wrapper


STAND_INS: dict[Any, Callable[..., Any]] = {functools.wraps: wraps}
