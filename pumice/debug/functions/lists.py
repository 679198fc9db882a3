"""The functions that make, change and sort lists, products, and those that a `match` calls."""

import itertools
from collections.abc import Generator, Hashable
from dataclasses import dataclass, replace
from enum import Enum, Flag
from functools import partial, reduce
from typing import Any

import numpy as np

from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import access, enums, generators, ordering, sequences
from pumice.debug.operations.generators import Suspended
from pumice.debug.operations.operators import convert, equal, join, to_unknown, truth
from pumice.debug.values.kinds import LazySequence, Record, Unknown, is_constant, to_sample
from pumice.debug.values.lists import List, comparable, new_list, typed
from pumice.debug.values.memory import Array
from pumice.language.containers import ARRANGING, classes_among, is_plain_struct_of
from pumice.language.python.classes import StandIn
from pumice.language.python.stand_ins import nest
from pumice.language.rewriting import intrinsics
from pumice.language.states import DictTuple, dict_tuple


def _all(m: Machine, iterable: Any) -> tuple[Any, ...]:
    """Return the items of an argument, and come back from wherever a generator has gone."""
    notes, site = m.notes, m.site
    items = sequences.unpack(m, generators.iterable(m, iterable))
    m.notes, m.site = notes, site
    return items


def _in_order(m: Machine, items: tuple[Any, ...], key: Any, reverse: Any) -> list[Any]:
    """Sort by exchanging neighbours in a fixed order, which also decides where a NaN ends."""
    site = m.site
    ranks = comparable(items if key is None else ordering.ranks_of(m, key, items))
    if m.is_inferring and len(items) > 1 and not is_constant(ranks):
        item, rank = (to_unknown(m, reduce(partial(join, m), x)) for x in (items, ranks))
        m.note_type((site, "rank"), rank)
        ordering.compare(m, np.less, *to_sample((rank, rank)))  # for the notes of a `__lt__`
        return [item if not isinstance(item, List) else new_list(m, item.items) for _ in items]
    if m.is_inferring:
        m.note_type((site, "rank"))
    like = m.notes.types.get((site, "rank"))
    entries = [(convert(m, rank, like), item) for rank, item in zip(ranks, items, strict=True)]
    for end in range(1, len(entries)):
        for k in range(end, 0, -1):
            pair = entries[k - 1][0], entries[k][0]
            if truth(ordering.compare(m, np.less, *(pair if reverse else pair[::-1]))):
                entries[k - 1], entries[k] = entries[k], entries[k - 1]
    return [item for _, item in entries]


def _sorted(m: Machine, iterable: Any, /, *, key: Any = None, reverse: Any = False) -> List:
    result = new_list(m, _in_order(m, _all(m, iterable), key, reverse))
    if m.is_inferring:
        m.note_type(m.site, typed(result))
    return result


def _sort(m: Machine, owner: List, /, *, key: Any = None, reverse: Any = False) -> None:
    owner.replace(_in_order(m, owner.items, key, reverse))


def _as_python(method: Any) -> Handler:
    """Return the handler of a method that only moves items."""

    def handler(m: Machine, owner: List, /, *args: Any) -> Any:
        result = method(items := list(owner.items), *args)
        owner.replace(items)
        return result

    return handler


def _extend(m: Machine, owner: List, iterable: Any, /) -> None:
    more = _all(m, iterable)
    owner.replace(owner.items + more)


def _matches(m: Machine, owner: List, value: Any) -> list[bool]:
    pairs = (to_sample(comparable((x, value))) for x in owner.items)
    return [truth(equal(m, *pair)) for pair in pairs]


def _count(m: Machine, owner: List, value: Any, /) -> Any:
    count = sum(_matches(m, owner, value))
    return count if not m.is_inferring or is_constant((owner.items, value)) else Unknown(1)


def _index(m: Machine, owner: List, value: Any, /) -> Any:
    matches = _matches(m, owner, value)
    if m.is_inferring and not is_constant((owner.items, value)):
        return Unknown(1)
    if True not in matches:
        m.fault("assert", "the value is not in the list")
    return matches.index(True) if True in matches else 0


def _dict(m: Machine, entries: Any = (), /, **named: Any) -> DictTuple:
    pairs = entries.items() if isinstance(entries, DictTuple) else _all(m, entries)
    return dict_tuple(dict(_all(m, pair) for pair in pairs) | named)


@dataclass(frozen=True, eq=False)
class _Product(Suspended):
    factors: tuple[Any, ...]


def _copied(m: Machine, x: Any) -> Any:
    """Return a factor of a product. Python reads all of its items first."""
    if isinstance(x, List | Generator):
        return _all(m, x)
    has_numbers = isinstance(x, Array) and x.ndim == 1 and not x.dtype.names  # and so no views
    if m.is_inferring or not (has_numbers or isinstance(x, LazySequence)):
        return x
    sequence = sequences.as_sequence(m, x)
    return replace(sequence, item=list(map(sequence.item, range(sequence.count))).__getitem__)


def _arranged(arrange: Any, m: Machine, iterable: Any, r: Any = None) -> tuple[Any, ...]:
    return tuple(arrange(_all(m, iterable), r))


def _product(m: Machine, *iterables: Any, repeat: Any = 1) -> Any:
    factors = tuple(_copied(m, x) for x in iterables) * repeat
    made = m.call(nest(len(factors)), factors, {})
    return _Product(made.run, factors) if isinstance(made, Suspended) else made


def _ndindex(m: Machine, *shape: Any) -> Any:
    shape = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    if any(length < 0 for length in to_sample(shape)):
        m.fault("assert", "negative dimensions are not allowed")
    return _product(m, *(sequences.make_range(m, length) for length in shape))


def unrolled(m: Machine, x: Any) -> Any:
    """Return an iterable such that a loop over it unrolls, if it is short enough."""
    if not m.is_inferring or not isinstance(x, range | LazySequence | Array | _Product):
        return x
    factors = [sequences.as_sequence(m, y) for y in (x.factors if isinstance(x, _Product) else [x])]
    counts = tuple(factor.count for factor in factors)
    if not is_constant(counts) or np.prod(counts, dtype=object) > intrinsics.MOST_TRIPS:
        return x
    if isinstance(x, _Product):
        return tuple(itertools.product(*(sequences.unpack(m, y) for y in factors)))
    return replace(factors[0], unrolls=True)


def _unrolled_for(m: Machine, indices: Any, items: Any) -> Any:
    held = items.items if isinstance(items, List) else items if type(items) is tuple else ()
    return unrolled(m, indices) if len(classes_among(held)) > 1 else indices


def _is_sequence(m: Machine, subject: Any, length: int, has_star: bool) -> bool:
    if not isinstance(subject, tuple | List) or isinstance(subject, StandIn):
        return False
    return len(subject) >= length if has_star else len(subject) == length


def _positional(m: Any, subject: Any, cls: type, position: int) -> Any:
    name = intrinsics.positional_name(cls, position, getattr(cls, "__match_args__", None))
    if name is None:
        return subject
    return (
        m.read(subject, (f".{name}",)) if m.is_inferring else access.read(m, subject, [f".{name}"])
    )


def _has_fields(m: Machine, subject: Any, cls: type) -> bool:
    record = to_sample(subject)
    return isinstance(record, Record) and is_plain_struct_of(cls, record.record_dtype)


def _covers(m: Machine, subject: Any, values: tuple[Any, ...]) -> bool:
    kind = type(to_sample(subject))
    if kind is not bool and (not issubclass(kind, Enum) or issubclass(kind, Flag)):
        return False
    return all(any(x is y for y in values) for x in ((False, True) if kind is bool else kind))


STRUCTURAL: dict[Hashable, Handler] = {
    list: lambda m, iterable=(), /: new_list(m, _all(m, iterable)),
    dict: _dict,
    sorted: _sorted,
    **{x: _as_python(x) for x in (list.append, list.insert, list.pop, list.clear, list.reverse)},
    list.extend: _extend,
    list.copy: lambda m, owner, /: new_list(m, owner.items),
    list.sort: _sort,
    list.count: _count,
    list.index: _index,
    itertools.product: _product,
    np.ndindex: _ndindex,
    enums.with_value: enums.with_value,
    truth: lambda m, x: Unknown(True) if isinstance(x, Unknown) else truth(x),
    **{arrange: partial(_arranged, arrange) for arrange in ARRANGING},
    intrinsics.unrolled: unrolled,
    intrinsics.unrolled_for: _unrolled_for,
    intrinsics.fixed: sequences.fixed,
    intrinsics.is_sequence: _is_sequence,
    intrinsics.positional: _positional,
    intrinsics.has_fields: _has_fields,
    intrinsics.covers: _covers,
}
"""`containment.prepared_call` makes `with_value` of an enum's call, and `truth` of `bool`."""
