"""Functions of Python's that a kernel replaces with these, which it can inline."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from pumice.language.rewriting.intrinsics import fixed

CACHED = type(functools.cache(len))
"""The class of a function behind `functools.cache` or `lru_cache`. A kernel calls the function."""


def enumerated(items: Iterable[Any], /, start: int = 0) -> Iterator[tuple[int, Any]]:
    """`enumerate` of a generator, which has no length to count up to."""
    for item in items:
        yield start, item
        start += 1


def first(items: Iterable[Any], /, *default: Any) -> Any:
    """`next` of a generator that has only just been made, as any in a kernel has."""
    for item in items:
        return item
    if len(default) == 0:
        raise StopIteration
    return default[0]


def each(items: Iterable[Any], /) -> Iterator[Any]:
    yield from items


def mapped(function: Any, items: Iterable[Any], /, *others: Iterable[Any]) -> Iterator[Any]:
    if len(others) == 0:
        for item in items:
            yield function(item)
    else:
        for group in zip(items, *others, strict=False):
            yield function(*group)


def filtered(test: Any, items: Iterable[Any], /) -> Iterator[Any]:
    for item in items:
        if item if test is None else test(item):
            yield item


def pairwise(items: Iterable[Any], /) -> Iterator[tuple[Any, Any]]:
    """Each item is read once, at its turn, as in Python."""
    last = ()
    for item in fixed(items):
        if len(last) == 1:
            yield last[0], item
        last = (item,)


def wraps(wrapped: object, assigned: object = (), updated: object = ()) -> Callable[[Any], Any]:
    """A function that is defined in a kernel has no name or docstring to copy over."""
    return lambda wrapper: wrapper


def partial(function: Any, /, *fixed: Any, **named: Any) -> Callable[..., Any]:
    return lambda *args, **keywords: function(*fixed, *args, **(named | keywords))


STAND_INS: dict[Any, Callable[..., Any]] = {
    functools.wraps: wraps,
    functools.partial: partial,
    iter: each,
    map: mapped,
    filter: filtered,
    itertools.pairwise: pairwise,
}
OF_GENERATORS: dict[Any, Callable[..., Any]] = {enumerate: enumerated, next: first}
"""These stand in only if the first argument is a generator."""


def stand_in(function: Any, table: dict[Any, Callable[..., Any]] = STAND_INS) -> Any:
    """Return what replaces a function, which may be any value, or else the function itself."""
    return next((ours for known, ours in table.items() if known is function), function)
