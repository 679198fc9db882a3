"""Indexing, operators and methods of lists. `compound.lists` says how their items are kept.

A run-time index selects among the items, so a list never needs memory:

    weights[k] = x    ->    weights = [x if k == 0 else weights[0], x if k == 1 else weights[1]]
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from typing import Any

from pumice.frontend.values import objects, ordering
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.parts import constant_slice, item_at, pick, position_in
from pumice.frontend.values.scalars.arithmetic import choose, operate
from pumice.frontend.values.scalars.conversions import cast, constant_index, truth
from pumice.frontend.values.scalars.value import Value, describe
from pumice.frontend.values.sequences import MAX_UNROLLED, storable, unpack
from pumice.frontend.values.trace import Trace
from pumice.language.dtypes import BOOL


class Chosen(List):
    """One of several lists, which a run-time index has chosen, as `grid[i]` does."""

    def __init__(self, index: Value, options: Sequence[List]) -> None:
        self.trace, self._index, self._options = index.trace, index, tuple(options)

    @property
    def sources(self) -> tuple[List, ...]:
        return tuple(x for option in self._options for x in option.sources)

    @property
    def contents(self) -> tuple[object, ...]:
        return self._options

    @property
    def items(self) -> tuple[Any, ...]:
        rows = [x.items for x in self._options]
        if len(set(map(len, rows))) > 1:
            message = "a run-time index chooses among lists of different lengths here"
            raise self.trace.error("merge", message, "loop over the outer list, which unrolls")
        return tuple(selected(self.trace, self._index, x) for x in zip(*rows, strict=True))

    def replace(self, items: Iterable[Any]) -> None:
        if len(items := tuple(items)) != len(self.items):
            message = "this would change the length of a list that a run-time index has chosen"
            raise self.trace.error("not-constant", message, "loop over the outer list itself")
        self.update(dict(enumerate(items)))

    def update(self, changes: Mapping[int, Any]) -> None:
        t = self.trace
        for position, option in enumerate(self._options):
            is_chosen, old = operate(t, "equal", self._index, position), option.items
            option.update({k: pick(t, is_chosen, x, old[k]) for k, x in changes.items()})

    def like(self, items: Iterable[Any]) -> List:
        return self._options[0].like(items)


def selected(t: Trace, index: Any, items: Sequence[Any]) -> Any:
    """Return the item at a run-time index that has been checked."""
    are_lists = all(isinstance(x, List) for x in items)
    return Chosen(index, items) if are_lists else item_at(t, index, items)


def item(t: Trace, owner: List, key: object) -> Any:
    """Return `owner[key]`."""
    items = owner.items
    if isinstance(key, slice):
        return owner.like(items[constant_slice(t, key)])
    index = position_in(t, len(items), key, "list")
    t.choices += isinstance(index, int)
    return selected(t, index, items) if isinstance(index, Value) else items[index]


def set_item(t: Trace, owner: List, key: object, value: Any) -> None:
    """Write `owner[key] = value`. For a slice, the value is a tuple of the new items."""
    items = list(owner.items)
    if isinstance(key, slice):
        try:
            items[constant_slice(t, key)] = value
        except ValueError as error:
            raise t.error("shape", str(error)) from None
        owner.replace(items)
    elif isinstance(index := position_in(t, len(items), key, "list"), Value):
        is_at = partial(operate, t, "equal", index)
        owner.update({k: pick(t, is_at(k), value, x) for k, x in enumerate(items)})
    else:
        owner.update({index: value})


def repeated(t: Trace, items: tuple[Any, ...], times: Traced) -> tuple[Any, ...]:
    count = constant_index(t, times, "the number of copies") * len(items)
    if count > MAX_UNROLLED:
        message = f"this would make {count} items, and the limit is {MAX_UNROLLED}"
        raise t.error("too-large", message, "use `pm.local(shape, dtype)`")
    return tuple(items[k % len(items)] for k in range(count))


def operate_on_list(t: Trace, name: str, left: Traced, right: Traced, in_place: bool) -> List:
    """Apply `+` or `*` with a list on either side. For `+=`, the right side is a tuple."""
    if isinstance(left, List) and name == "add" and (in_place or isinstance(right, List)):
        items = left.items + (right.items if isinstance(right, List) else right)  # pyright: ignore
    elif isinstance(left, List) and name == "multiply":
        items = repeated(t, left.items, right)
    elif isinstance(right, List) and name == "multiply" and type(left) in (int, bool):
        return right.like(repeated(t, right.items, left))
    else:
        message = f"`{name}` does not take {describe(left)} and {describe(right)}"
        raise t.error("type", message, "for arithmetic on the items, make a `pm.vec` of the list")
    if not in_place:
        return left.like(items)
    left.replace(items)
    return left


# Methods


def _insert(t: Trace, owner: List, index: Traced, value: Traced, /) -> None:
    position = constant_index(t, index, "the position of `insert`")
    set_item(t, owner, slice(position, position), (value,))


def _pop(t: Trace, owner: List, index: Traced = -1, /) -> Any:
    items = list(owner.items)
    position = position_in(t, len(items), constant_index(t, index, "the position of `pop`"), "list")
    found = items.pop(position)
    owner.replace(items)
    return found


def _sort(t: Trace, owner: List, /, *, key: Traced = None, reverse: Traced = False) -> None:
    owner.replace(ordering.in_order(t, owner.items, key, reverse))


def _matches(t: Trace, owner: List, value: Traced) -> list[Any]:
    return [objects.holds(t, ordering.equal(t, x, value)) for x in owner.items]


def _count(t: Trace, owner: List, value: Traced, /) -> Any:
    return reduce(partial(operate, t, "add"), _matches(t, owner, value), 0)


def _index(t: Trace, owner: List, value: Traced, /) -> Any:
    found, matches = 0, _matches(t, owner, value)
    for position, is_equal in reversed(list(enumerate(matches))):
        found = choose(t, is_equal, position, found)
    is_there = truth(t, reduce(partial(operate, t, "bitwise_or"), matches, False))
    if is_there is not True:
        t.assert_(cast(t, is_there, BOOL), "the value is not in the list")
    return found


METHODS: dict[Callable[..., Any], Callable[..., Any]] = {
    list.append: lambda t, owner, value, /: owner.replace((*owner.items, storable(t, value))),
    list.extend: lambda t, owner, items, /: owner.replace(owner.items + unpack(t, items)),
    list.insert: _insert,
    list.pop: _pop,
    list.clear: lambda t, owner, /: owner.replace(()),
    list.copy: lambda t, owner, /: owner.like(owner.items),
    list.reverse: lambda t, owner, /: owner.replace(owner.items[::-1]),
    list.sort: _sort,
    list.count: _count,
    list.index: _index,
}
