"""The order of tuples and lists, and `min`, `max` and `sorted` by an order or a key."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum
from functools import partial, reduce
from typing import Any

from pumice.frontend.values import enums, objects
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import Member
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import NOTHING, flatten, is_static, join, layout_of, rebuild
from pumice.frontend.values.operators import apply
from pumice.frontend.values.parts import pick
from pumice.frontend.values.scalars.arithmetic import choose, extreme, operate
from pumice.frontend.values.scalars.conversions import as_number, truth, type_of
from pumice.frontend.values.scalars.rules import COMPARISONS
from pumice.frontend.values.scalars.value import Value, is_numeric
from pumice.frontend.values.text import ChosenText, Text
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import is_float
from pumice.language.python.classes import items_of, own_operator


def compare(t: Trace, name: str, a: Traced, b: Traced) -> Any:
    """Compare two values.

    Between tuples, the first items that differ decide, or else the lengths.
    """
    if (own := objects.overloaded(t, COMPARISONS[name], a, b)) is not NotImplemented:
        return own
    if isinstance(a, List) and isinstance(b, List):
        a, b = a.items, b.items
    elif isinstance(a, str) and isinstance(b, str):
        return COMPARISONS[name](a, b)
    elif name == "equal" and (known := _equal_apart_from_numbers(t, a, b)) is not NotImplemented:
        return known
    if not isinstance(a, tuple) or not isinstance(b, tuple):
        return apply(t, name, a, b)
    a, b = items_of(a), items_of(b)
    result = COMPARISONS[name](len(a), len(b))
    for x, y in reversed(list(zip(a, b, strict=False))):
        result = choose(t, compare(t, "equal", x, y), result, truth(t, compare(t, name, x, y)))
    return result


def equal(t: Trace, a: Traced, b: Traced) -> Any:
    """Return `a == b`, with no branch."""
    return compare(t, "equal", a, b)


def _equal_apart_from_numbers(t: Trace, a: Traced, b: Traced) -> Any:
    """Return `a == b` if one side is an enum's member, a string or `None`, or a list."""
    for x, other in ((a, b), (b, a)):
        if isinstance(x, Member):
            return enums.equal(t, x, other)
    for x, other in ((a, b), (b, a)):
        if (x is None or isinstance(x, str | Enum)) and not is_numeric(x):
            if isinstance(other, ChosenText):
                tests = (operate(t, "equal", other.code, k) for k, y in other.options if x == y)
                return reduce(partial(operate, t, "bitwise_or"), tests, False)
            if not isinstance(other, Text):
                return objects.is_python_object(other) and bool(x == other)
        if isinstance(x, List) and isinstance(other, tuple):
            return False
    return NotImplemented


def _is_bare_number(x: Traced) -> bool:
    return is_numeric(x) and not own_operator(type(x))


@dataclass(frozen=True, eq=False)
class Extremum:
    """Finds the `min` ("minimum") or `max` ("maximum") an item at a time. The first wins a tie."""

    t: Trace
    name: str
    key: Any = None

    def enter(self, item: Traced) -> Any:
        """Return the entry for an item: the item itself or, with a key, its rank and the item."""
        return item if self.key is None else (self.t.invoke(self.key, item), item)

    def better(self, best: Any, entry: Any) -> Any:
        """Return whichever of two entries wins."""
        t = self.t
        if best is NOTHING:  # while the loop's types are still being found
            return entry
        if _is_bare_number(best) and _is_bare_number(entry):
            return extreme(t, self.name, [best, entry])
        ranks = (entry, best) if self.key is None else (entry[0], best[0])
        wins = truth(t, compare(t, "less" if self.name == "minimum" else "greater", *ranks))
        if not isinstance(wins, Value) and layout_of(t, entry) == layout_of(t, best):
            return entry if wins else best
        return pick(t, wins, entry, best)

    def item(self, entry: Any) -> Any:
        return entry if self.key is None else entry[1]

    def among(self, items: Sequence[Traced]) -> Any:
        if self.key is None and all(map(_is_bare_number, items)):
            return extreme(self.t, self.name, [as_number(self.t, x) for x in items])
        return self.item(reduce(self.better, map(self.enter, items)))


def in_order(t: Trace, items: Sequence[Any], key: Traced, reverse: Traced) -> list[Any]:
    """Sort as Python does, stably, but by a network of selections in place of branches."""
    if isinstance(is_reversed := truth(t, reverse), Value):
        message = "`reverse` must be known when the kernel is compiled"
        raise t.error("not-constant", message, "choose between two calls with `if`")
    ranks = items if key is None else [t.invoke(key, x) for x in items]
    entries = list(items) if key is None else list(zip(ranks, items, strict=True))
    if len(entries) > 1 and not is_static(tuple(ranks)):
        layout = reduce(partial(join, t), (layout_of(t, x) for x in entries))
        entries = [rebuild(t, layout, iter(flatten(t, x, layout))) for x in entries]
        if all(type(x) is Value and not is_float(type_of(t, x).dtype) for x in entries):
            # Equal integers cannot be told apart, so a shorter network that is not stable will do.
            for i, j in _merge_exchanges(len(entries)):
                pair = entries[i], entries[j]
                entries[i], entries[j] = (extreme(t, x, pair) for x in ("minimum", "maximum"))
            return entries[::-1] if is_reversed else entries
    for end in range(1, len(entries)):
        for k in range(end, 0, -1):
            pair = entries[k - 1], entries[k]
            left, right = pair if key is None else (x[0] for x in pair)
            swaps = truth(t, compare(t, "less", *((left, right) if is_reversed else (right, left))))
            if isinstance(swaps, Value):
                entries[k - 1], entries[k] = pick(t, swaps, *pair[::-1]), pick(t, swaps, *pair)
            elif swaps:
                entries[k], entries[k - 1] = pair
    return entries if key is None else [x[1] for x in entries]


def _merge_exchanges(count: int) -> Iterator[tuple[int, int]]:
    """Yield the pairs of positions that Batcher's odd-even merge sort puts in order."""
    run = 1
    while run < count:
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                for i in range(start, min(start + gap, count - gap)):
                    if i // (2 * run) == (i + gap) // (2 * run):
                        yield i, i + gap
            gap //= 2
        run *= 2
