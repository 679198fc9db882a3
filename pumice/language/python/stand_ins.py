"""Functions of Python's that a kernel replaces with these, which it can inline."""

import functools
import itertools
import operator
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType
from typing import Any

from pumice.language.python.source import Source
from pumice.language.rewriting.intrinsics import fixed

MAX_FACTORS = 16
"""Python itself nests no more than 20 loops."""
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


def least(items: Iterable[Any], /, *, default: Any, key: Any = None) -> Any:
    return _best(min, lambda a, b: a < b, items, default, key)


def greatest(items: Iterable[Any], /, *, default: Any, key: Any = None) -> Any:
    return _best(max, lambda a, b: a > b, items, default, key)


def _best(choose: Any, beats: Any, items: Iterable[Any], best: Any, key: Any) -> Any:
    """`key` is called once on each item, and never on the default."""
    seen, rank = False, False
    for item in items:
        if key is None:
            best = choose(best, item) if seen else item
        else:
            own = key(item)
            if not seen or beats(own, rank):
                best, rank = item, own
        seen = True
    return best


@functools.cache
def nest(depth: int, after: Callable[..., None] | None = None) -> FunctionType:
    """Return the generator function of a product, with the nested loops that one would write.

    def product(factor0, factor1):
        for item0 in factor0:
            for item1 in factor1:
                yield (item0, item1)

    If there is an `after`, the generator ends by calling it with the factors.
    """
    factors = ", ".join(f"factor{k}" for k in range(depth))
    lines = [f"def product({factors}):\n"]
    lines += (f"{'    ' * (k + 1)}for item{k} in factor{k}:\n" for k in range(depth))
    lines += [f"{'    ' * (depth + 1)}yield ({''.join(f'item{k}, ' for k in range(depth))})\n"]
    lines += [f"    after({factors})\n"] if after else []
    file = f"<product of {depth}{', checked' if after else ''}>"
    namespace: dict[str, Any] = {"__name__": __name__, "after": after}
    exec(compile("".join(lines), file, "exec"), namespace)
    Source.attach(function := namespace["product"], file, lines, may_be_stale=False)
    return function


def wraps(wrapped: object, assigned: object = (), updated: object = ()) -> Callable[[Any], Any]:
    """A function that is defined in a kernel has no name or docstring to copy over."""
    return lambda wrapper: wrapper


def partial(function: Any, /, *fixed: Any, **named: Any) -> Callable[..., Any]:
    return lambda *args, **keywords: function(*fixed, *args, **(named | keywords))


OF_FIELDS: dict[Any, Any] = {
    operator.eq: lambda a, b: a == b,
    operator.ne: lambda a, b: a != b,
    operator.lt: lambda a, b: a < b,
    operator.le: lambda a, b: a <= b,
    operator.gt: lambda a, b: a > b,
    operator.ge: lambda a, b: a >= b,
}
"""The comparisons that `dataclass` writes, on tuples of the fields that take part."""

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
WITH_DEFAULT: dict[Any, Callable[..., Any]] = STAND_INS | {min: least, max: greatest}
"""These stand in if the call has the keyword `default`."""


def stand_in(function: Any, table: dict[Any, Callable[..., Any]] = STAND_INS) -> Any:
    """Return what replaces a function, which may be any value, or else the function itself."""
    return next((ours for known, ours in table.items() if known is function), function)
