"""Finds the run-time values inside ranges, generators and closures, which have no layout.

    if n >= 0:
        return range(n + 1)     # The `if` must yield `n + 1`, for a new range after it.
    raise ValueError

Two different holders cannot meet, but one can leave a branch if no other path has a value.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from pumice.frontend.values.compound.aggregates import numbers
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.iterators import Counted, GeneratorCall, HeldIterator, Range
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.kinds import SourceFunction
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language.python.classes import is_only_its_items, items_of

_FIELDS: dict[type, tuple[str, ...]] = {
    Range: ("start", "stop", "step"),
    GeneratorCall: ("function", "arguments"),
    HeldIterator: ("iterator",),
    SourceFunction: ("defaults", "keyword_defaults"),
    Counted: ("stop", "sources"),
}
_HOLDERS = tuple(_FIELDS)


def out_of_reach(t: Trace, x: object) -> tuple[Any, ...]:
    """If `x` has holders, return its parts that were computed in a block that has ended."""
    found: list[Any] = []
    if isinstance(x, (tuple, *_HOLDERS)) and any(isinstance(y, _HOLDERS) for y in numbers(x)):
        _replaced(t, x, lambda part: found.append(part) or part)
    return tuple(found)


def with_parts(t: Trace, x: object, parts: Iterable[Any]) -> Any:
    """Return `x` with others in place of the parts that are `out_of_reach`."""
    following = iter(parts)
    return _replaced(t, x, lambda _: next(following))


def _replaced(t: Trace, x: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(x, _HOLDERS):
        names = next(names for cls, names in _FIELDS.items() if isinstance(x, cls))
        held: Any = x
        fields = {name: _replaced(t, getattr(x, name), change) for name in names}
        # The function that makes a `Counted`'s items would go on using the old parts.
        return x if isinstance(x, Counted) else replace(held, **fields)
    if isinstance(x, dict):
        return {name: _replaced(t, part, change) for name, part in x.items()}
    if is_only_its_items(x):
        return tuple.__new__(type(x), [_replaced(t, part, change) for part in items_of(x)])
    values = x.bounds() if isinstance(x, ArrayValue) else numbers(x)
    is_lost = any(isinstance(y, Value | Tile) and not t.can_use(y.ssa) for y in values)
    return change(x) if is_lost else x
