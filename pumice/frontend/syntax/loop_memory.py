"""Remembers the types that a loop settled on, from one pass over the loops around it to the next.

A later pass has new IR values, arrays and closures in place of those of the earlier one. `Inputs`
says whether a loop meets the same types as before, and which new object replaces each old one.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar, cast

from pumice.frontend.values.control.loops import Layouts
from pumice.frontend.values.layouts import Composite, Layout, View
from pumice.language.signature import Fixed

T = TypeVar("T")


class Inputs(NamedTuple):
    """All that can decide the types in a loop, as it is on entry. `loop_inputs` finds it."""

    key: Hashable
    """The types and the constants. Entries with equal keys settle on the same types."""
    objects: Sequence[object]
    """What each pass makes anew, such as arrays and closures, in an order that the key fixes."""
    homes: Mapping[Hashable, Sequence[object]]
    """The tokens that start the homes of records and vectors, grouped by what holds them."""


class LoopMemory:
    """The memory of one loop, and of the loops that its body reaches, through calls too."""

    def __init__(self) -> None:
        self._settled: dict[Hashable, tuple[Inputs, Layouts]] = {}
        self._inner = defaultdict[Hashable, LoopMemory](LoopMemory)
        self._visits = Counter[Hashable]()
        self.carried: Collection[Hashable] = ()
        """What the loop carried last time, with the cells that it took a pass to discover."""

    def begin_pass(self) -> None:
        self._visits.clear()

    def inner(self, place: Hashable) -> LoopMemory:
        """Return the memory of an inner loop. Each copy of it that unrolling makes has its own."""
        self._visits[place] += 1
        return self._inner[place, self._visits[place]]

    def remember(self, inputs: Inputs, layouts: Layouts) -> None:
        if not any(map(_has_mapping, layouts.values())):
            self._settled[inputs.key] = inputs, layouts

    def recall(self, inputs: Inputs) -> Layouts | None:
        """Return the layouts that the loop settled on when it last had such inputs, if it has."""
        if inputs.key not in self._settled:
            return None
        earlier, layouts = self._settled[inputs.key]
        renaming = _Renaming(earlier, inputs)
        return {key: renaming.layout(x) for key, x in layouts.items()}


def _has_mapping(layout: Layout) -> bool:
    """The order of a choice's candidates follows from their arrays, so they cannot be renamed."""
    if isinstance(layout, Composite):
        return any(map(_has_mapping, layout.parts))
    return isinstance(layout, View) and layout.array.mapping is not None


class _Renaming:
    """Replaces the objects of an earlier pass with those of this one."""

    def __init__(self, old: Inputs, new: Inputs) -> None:
        self._objects = dict(zip(map(id, old.objects), new.objects, strict=True))
        self._homes = {x: new.homes[group] for group, tokens in old.homes.items() for x in tokens}

    def _object(self, x: T) -> T:
        return cast(T, self._objects.get(id(x), x))

    def layout(self, layout: Layout) -> Layout:
        match layout:
            case Fixed():
                return Fixed(self._object(layout.value))
            case View():
                array = self._object(layout.array)
                if id(layout.array) not in self._objects:  # a view that the loop has made
                    ssa, exists = self._object(array.ssa), self._object(array.exists)
                    array = replace(array, ssa=ssa, exists=exists)
                return View(array, array.form, layout.parts)
            case Composite():
                homes = frozenset(
                    (new, *steps)
                    for token, *steps in layout.homes
                    for new in self._homes.get(token, [self._object(token)])
                )
                return replace(layout, parts=tuple(map(self.layout, layout.parts)), homes=homes)
            case _:
                return layout
