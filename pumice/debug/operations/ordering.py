"""The order of tuples, and `min` and `max` of anything that has an order or a key."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.operations import access, objects, sequences
from pumice.debug.operations.operators import apply, equal, join, to_unknown, truth
from pumice.debug.values.kinds import Unknown, is_constant, map_parts, to_sample
from pumice.debug.values.lists import comparable
from pumice.debug.values.numbers import COMPARISONS, is_number
from pumice.language.python.classes import items_of, own_operator


def compare(m: Machine, ufunc: np.ufunc, a: Any, b: Any) -> Any:
    """Apply `<` or its like. Between tuples the first items that differ decide, or the lengths."""
    if (own := objects.overloaded_within(m, COMPARISONS[ufunc], a, b)) is not NotImplemented:
        return own
    if isinstance(a, str) and isinstance(b, str):
        return COMPARISONS[ufunc](a, b)
    if not isinstance(a, tuple) or not isinstance(b, tuple):
        return apply(m, ufunc, a, b)
    a, b = items_of(a), items_of(b)
    for x, y in zip(a, b, strict=False):
        if not equal(m, x, y):
            return truth(compare(m, ufunc, x, y))
    return COMPARISONS[ufunc](len(a), len(b))


def extreme(beats: np.ufunc, m: Machine, first: Any, /, *others: Any, key: Any = None) -> Any:
    """Apply `min` or `max`. The first item wins a tie, in the promoted type of all the items."""
    site = m.site
    sequence = sequences.as_sequence(m, (first, *others) if others else first)
    m.site = site  # a generator has moved it
    is_counted = is_constant(sequence.count)
    positions = range(sequence.count) if is_counted else [Unknown(0)]
    items = tuple(map(sequence.item, positions))
    if not items:
        m.fault("assert", "assertion failed: `min` or `max` of an empty sequence")
        return access.zero_like(to_sample(m.notes.types.get((site, "empty"), False)))
    ranks = items if key is None else ranks_of(m, key, items)
    if key is None and all(is_number(x) and not own_operator(type(x)) for x in to_sample(items)):
        best = m.numbers.extreme(beats, to_sample(items))
        is_known = is_counted and is_constant(items)
    else:
        best = items[_winner(m, beats, to_sample(comparable(ranks)))]
        if not m.is_inferring:
            return best
        kinds = {map_parts(type, item) for item in to_sample(items)}
        is_known = is_counted and is_constant(ranks) and len(kinds) == 1
        best = best if is_known else reduce(partial(join, m), items)
    result = best if is_known or not m.is_inferring else to_unknown(m, best)
    m.note_type(site, result)
    m.note_type((site, "empty"), Unknown(to_sample(result)))
    return result


def ranks_of(m: Machine, key: Any, items: Sequence[Any]) -> tuple[Any, ...]:
    """Call `key` on each item, with separate notes, since a tuple's items may differ in type."""
    site, ranks = m.site, []
    for k, item in enumerate(items):
        is_own = m.is_inferring or ((*site, k), "call") in m.notes.inner
        m.site = (*site, k if is_own else 0)
        ranks.append(m.call(key, (item,), {}))
    m.site = site
    return tuple(ranks)


def _winner(m: Machine, beats: np.ufunc, ranks: Sequence[Any]) -> int:
    def better(best: int, k: int) -> int:
        return k if truth(compare(m, beats, ranks[k], ranks[best])) else best

    return reduce(better, range(len(ranks)))
