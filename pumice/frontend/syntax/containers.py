"""Where lists and enums meet a frame's calls, assignments and unpackings."""

import ast
import itertools
from collections.abc import Sequence
from enum import EnumType
from functools import partial
from types import MethodType
from typing import Any

from pumice.frontend.syntax import immutables, references
from pumice.frontend.syntax.calls import Calls
from pumice.frontend.syntax.frames import Arguments
from pumice.frontend.syntax.references import InVariable, Reference
from pumice.frontend.values import enums, lists, sequences
from pumice.frontend.values.compound.aggregates import changes_of
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.iterators import (
    Counted,
    Generator,
    GeneratorCall,
    HeldIterator,
    Range,
)
from pumice.frontend.values.compound.lists import List, frozen
from pumice.frontend.values.control.scope import Foreign, Scope
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.parts import position_in
from pumice.frontend.values.scalars.conversions import truth
from pumice.frontend.values.scalars.value import Value, describe, is_numeric
from pumice.language.containers import ARRANGING, takes_tuples
from pumice.language.names import Constant
from pumice.language.python.syntax import star_in
from pumice.language.states import DictTuple
from pumice.library.containers import has_element, has_item

_UNPACKING = (list, dict, sorted, itertools.product, *ARRANGING, list.extend)
"""The functions that take all the items of a generator before they do anything else."""


class _Cell:
    """Holds a list's items as a variable that any call may change, so control flow merges it."""

    def __init__(self, cells: list[Foreign]) -> None:
        self._scope = Scope()
        cells.append(Foreign(self._scope, "a list"))

    @property
    def content(self) -> Any:
        return self._scope["a list"]

    @content.setter
    def content(self, content: Any) -> None:
        self._scope["a list"] = content


class InList(InVariable):
    """An item of a list. If it is read before it is assigned, it is being changed in place."""

    was_read = False

    def get(self) -> Traced:
        self.was_read = True
        return self.value


class Containers:
    def __init__(self, calls: Calls) -> None:
        self.calls, self.t = calls, calls.t

    def new_list(self, items: Sequence[Traced]) -> List:
        return List(self.t, partial(_Cell, self.calls.frame.translation.cells), items)

    def call(self, function: Any, args: Sequence[Traced], keywords: Arguments) -> Traced:
        """Make a call that may take or give lists."""
        if isinstance(function, EnumType):
            return enums.with_value(self.t, function, [*args, *keywords.values()])
        called = function.__func__ if isinstance(function, MethodType) else function
        if any(called is x for x in _UNPACKING):
            args = list(map(self._generated, args))
        elif takes_tuples(called):
            args, keywords = list(map(frozen, args)), {k: frozen(x) for k, x in keywords.items()}
        result: Any = self.calls.call(function, args, keywords)
        return self.new_list(result) if type(result) is list else result

    def _generated(self, x: Traced) -> Traced:
        """Return the items of `x` if a generator makes them, or else `x`."""
        x = x if isinstance(x, Generator) else self.calls.iterable(x)
        return self.calls.unpack(x) if isinstance(x, Generator | GeneratorCall) else x

    def unpacked_into(self, targets: Sequence[ast.expr], value: Traced) -> list[Traced]:
        """Return what each of an assignment's targets gets. That of a star is a list."""
        t, count = self.t, len(targets)
        star = star_in(targets)
        if star is None and isinstance(value, ArrayValue | Range | Counted):
            items = list(sequences.unpack(t, value, count))
        else:
            items = list(self.calls.unpack(value))
        if star is not None and (end := star + len(items) - count + 1) >= star:
            items[star:end] = [self.new_list(items[star:end])]
        if len(items) != count:
            raise t.error("type", f"{len(items)} values cannot be unpacked into {count} names")
        return items

    def at_key(self, owner: Reference, key: Traced, is_assigned: bool) -> Reference:
        """Return the place `owner[key]`, where the owner may be a list."""
        t = self.t
        value: Any = owner.value if isinstance(owner, InVariable) else None
        if isinstance(value, List):
            return self._in_list(value, key, is_assigned)
        if isinstance(value, EnumType) and isinstance(key, str):
            if key not in value.__members__:
                raise t.error("attribute", f"`{value.__name__}` has no member `{key}`")
            return references.temporary(t, t.captures.attribute(value, key))
        are_lists = type(value) is tuple and all(isinstance(x, List) for x in value)
        if are_lists and isinstance(key, Value):
            index = position_in(t, len(value), key, "tuple")
            return references.temporary(t, lists.selected(t, index, list[Any](value)))
        if isinstance(value, DictTuple) and is_assigned:
            raise immutables.entry_error(t)
        return immutables.explained(t, owner, key, references.at_key(t, owner, key))

    def _in_list(self, owner: List, key: Traced, is_assigned: bool) -> Reference:
        def put(new: Traced) -> None:
            if place.was_read and changes_of(place.value) is not None:
                message = "this changes a copy from an array, which Python would change too"
                help = "assign through the array, or put a `.copy()` in the list"
                raise self.t.error("lost-change", message, help)
            new = self.calls.unpack(new) if isinstance(key, slice) else new
            lists.set_item(self.t, owner, key, sequences.storable(self.t, new))

        place = InList(None if is_assigned else lists.item(self.t, owner, key), put)
        return place

    def search(self, items: Traced, x: Traced) -> Any:
        """Write `x in items` as a loop if it needs one, or else return `NotImplemented`."""
        if isinstance(items, ArrayValue | Constant):
            if not is_numeric(x):
                message = f"only a number can be looked for in an array, not {describe(x)}"
                raise self.t.error(
                    "type", message, "write `any(...)` of a comparison with each row"
                )
            return truth(self.t, self.calls.call(has_element, [items, x], {}))
        source = items.first if isinstance(items, Generator) else items
        is_open = isinstance(source, Counted) and isinstance(source.stop, Value)
        if is_open or isinstance(source, Range | ArrayValue | GeneratorCall):
            held = HeldIterator(self.calls.iterable(items))
            return truth(self.t, self.calls.call(has_item, [held, x], {}))
        return NotImplemented
