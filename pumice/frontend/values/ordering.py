"""The order of tuples, and `min` and `max` of anything that has an order or a key."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

from pumice.frontend.values import objects
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import NOTHING, layout_of
from pumice.frontend.values.operators import apply
from pumice.frontend.values.parts import pick
from pumice.frontend.values.scalars.arithmetic import choose, extreme
from pumice.frontend.values.scalars.conversions import as_number, truth
from pumice.frontend.values.scalars.rules import COMPARISONS
from pumice.frontend.values.scalars.value import Value, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language.python.classes import items_of, own_operator


def compare(t: Trace, name: str, a: Traced, b: Traced) -> Any:
    """Compare two values.

    Between tuples, the first items that differ decide, or else the lengths.
    """
    if (own := objects.overloaded(t, COMPARISONS[name], a, b)) is not NotImplemented:
        return own
    if not isinstance(a, tuple) or not isinstance(b, tuple):
        return apply(t, name, a, b)
    a, b = items_of(a), items_of(b)
    result = COMPARISONS[name](len(a), len(b))
    for x, y in reversed(list(zip(a, b, strict=False))):
        result = choose(t, compare(t, "equal", x, y), result, truth(t, compare(t, name, x, y)))
    return result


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
