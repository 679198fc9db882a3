"""From a request to a graph with the fewest axes, and what that graph's parameters stand for."""

import math
from collections.abc import Callable, Sequence
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core.operands import Axis, size
from pumice.array.programs import graphs
from pumice.array.programs.monoids import commutes
from pumice.array.programs.nodes import Places
from pumice.array.programs.requests import Key
from pumice.array.programs.views import Computed, Leaf, Views
from pumice.runtime.views.view import ALIGNMENT, Layout, layout_of

_NAMES = "ijklmn"
_SHORT_ROW, _MANY_ROWS = 32, 1 << 14
"""Shorter rows are all alike to the passes, and so are more rows."""


class Binding(NamedTuple):
    """A parameter is a request's argument or, with a layout, the view so many bytes on from it."""

    argument: int
    offset: int = 0
    layout: Layout | None = None


class Planned(NamedTuple):
    graph: graphs.Graph
    bindings: list[Binding]
    lengths: dict[str, int]


def plan(key: Key, functions: Sequence[Callable[..., Any]]) -> Planned:
    """It may raise `MustStore`."""
    return _Planner(key, functions).planned()


class _Planner:
    def __init__(self, key: Key, functions: Sequence[Callable[..., Any]]) -> None:
        self._key, self._functions, self._views = key, functions, (views := Views(key))
        self._values, self._lengths = views.values, dict(enumerate(views.lengths))
        self._leaves = [x for x in views.values if isinstance(x, Leaf)]
        self._reductions = [x for x in views.values if isinstance(x, Computed) and x.along]
        while pair := next(filter(self._can_merge, permutations(self._lengths, 2)), None):
            self._merge(*pair)
        self._order = sorted(self._lengths, key=self._farness, reverse=True)
        self._axes: list[set[int]] = []
        self._under: list[dict[int, None]] = []
        """For each value, the leaves that it is a map of."""
        for number, value in enumerate(self._values):
            self._take_in(number, value)

    def _in_order(self, reduction: Computed) -> bool:
        return not commutes(self._functions[reduction.node])

    def _is_places(self, leaf: Leaf) -> bool:
        return type(self._key.arguments[leaf.argument]) is Places

    def _farness(self, axis: int) -> tuple[float, float]:
        """Order axes by their shortest steps. In a tie, neighbours should write neighbours."""
        targets = [self._values[target] for _, target in self._views.stores]
        return _closeness(self._axis(axis, self._leaves)), _closeness(self._axis(axis, targets))

    def _can_merge(self, pair: tuple[int, ...]) -> bool:
        outer, inner = pair

        def allows(x: Computed) -> bool:
            if outer not in x.along or inner not in x.along:
                return outer not in x.along and inner not in x.along
            return not self._in_order(x) or x.along.index(inner) == x.along.index(outer) + 1

        length = self._lengths[inner]
        is_even = all(x.steps.get(outer, 0) == x.steps.get(inner, 0) * length for x in self._leaves)
        return is_even and all(map(allows, self._reductions))

    def _merge(self, outer: int, inner: int) -> None:
        self._lengths[inner] *= self._lengths.pop(outer)
        for leaf in self._leaves:
            leaf.steps.pop(outer, None)
        for reduction in self._reductions:
            reduction.along = [axis for axis in reduction.along if axis != outer]

    def _axis(self, number: int, leaves: Sequence[Any]) -> Axis:
        return Axis(
            self._lengths[number],
            tuple(x.steps.get(number, 0) for x in leaves if not self._is_places(x)),
        )

    def _take_in(self, number: int, value: Leaf | Computed) -> None:
        if isinstance(value, Leaf):
            self._axes.append(set(value.steps))
            self._under.append({number: None})
            return
        self._axes.append({x for n in value.operands for x in self._axes[n]} - set(value.along))
        self._under.append(
            {} if value.along else {x: None for n in value.operands for x in self._under[n]}
        )

    def _named(self, axes: Sequence[int]) -> graphs.Axes:
        places = map(self._order.index, axes)
        return tuple(_NAMES[n] if n < len(_NAMES) else f"axis{n}" for n in places)

    def _sorted(self, axes: set[int]) -> list[int]:
        return [axis for axis in self._order if axis in axes]

    def _family(self, x: Computed) -> tuple[list[int], list[int], bool]:
        """The kept axes and the others, and whether their order matters."""
        kept = self._sorted(self._axes[x.operands[0]] - set(x.along))
        in_order = self._in_order(x)
        return kept, x.along if in_order else self._sorted(set(x.along)), in_order

    def _rows(self, reduction: Computed) -> graphs.Rows:
        """The same for all that could share a kernel."""
        kept, along, in_order = family = self._family(reduction)
        alike = (x.operands[0] for x in self._reductions if self._family(x) == family)
        leaves: list[Any] = [
            self._values[n] for n in {n: None for x in alike for n in self._under[x]}
        ]
        rows, row = ([self._axis(n, leaves) for n in axes] for axes in (kept, along))
        is_across = bool(rows) and _closeness(rows[-1]) <= _closeness(row[-1])
        width = 0 if is_across else _power_below(row[-1].length, 2) if len(row) > 1 else 1
        most = max(_power_below(2 * size(row) - 1, 2), _SHORT_ROW)
        count = min(_power_below(size(rows), 4), _MANY_ROWS)
        return graphs.Rows(self._named(along), most, count, width, in_order)

    def _own_order(self, leaf: Leaf) -> list[int]:
        return sorted(leaf.steps, key=lambda axis: -abs(leaf.steps[axis]))

    def _bind(self, leaf: Leaf) -> Binding:
        if not isinstance(old := self._key.arguments[leaf.argument], Layout):
            return Binding(leaf.argument)
        axes, dtype = self._own_order(leaf), old.spec.dtype
        shape, steps = (tuple(of[axis] for axis in axes) for of in (self._lengths, leaf.steps))
        offset = leaf.offset * dtype.itemsize
        misalignment = (old.misalignment + offset) % ALIGNMENT
        layout = layout_of(old.device, dtype, shape, steps, misalignment, old.is_writable)
        return Binding(leaf.argument, offset, layout)

    def _value(
        self, number: int, value: Leaf | Computed
    ) -> graphs.Parameter | graphs.Places | graphs.Operation:
        if isinstance(value, Leaf):
            if self._is_places(value):
                return graphs.Places(self._named(self._own_order(value)))
            if isinstance(kind := self._key.arguments[value.argument], Layout):
                return graphs.Parameter(kind.spec.dtype, self._named(self._own_order(value)))
            is_weak = any(kind is python for python in (bool, int, float, complex))
            return graphs.Parameter(kind if is_weak else np.dtype(kind), None)
        _, dtype, _, _, place, _ = self._key.nodes[value.node]
        axes = self._named(self._sorted(self._axes[number]))
        along = self._rows(value) if value.along else None
        function = self._functions[value.node]
        return graphs.Operation(function, dtype, axes, tuple(value.operands), place, along)

    def _store(self, asked: Any, value: int, target: int) -> graphs.Store:
        node, _, shared = asked
        leaves = ((n, x) for n, x in enumerate(self._values) if isinstance(x, Leaf))
        overlaps = tuple(n for n, x in leaves if x.argument in shared and n != target)
        return graphs.Store(value, target, overlaps, self._key.nodes[node][4])

    def planned(self) -> Planned:
        values = tuple(self._value(*item) for item in enumerate(self._values))
        pairs = zip(self._key.stores, self._views.stores, strict=True)
        stores = tuple(self._store(asked, *made) for asked, made in pairs)
        lengths = dict(
            zip(self._named(self._order), map(self._lengths.get, self._order), strict=True)
        )
        key = self._key
        device = key.arguments[key.stores[0][1]].device.driver.properties
        name, bound = key.name.strip("<>"), (x for x in self._leaves if not self._is_places(x))
        graph = graphs.Graph(
            name, key.fastmath, values, stores, device.has_lanes, device.chains_blocks
        )
        return Planned(graph, [self._bind(x) for x in bound], lengths)  # pyright: ignore


def _closeness(axis: Axis) -> float:
    return min((abs(step) for step in axis.steps if step), default=math.inf)


def _power_below(number: int, base: int) -> int:
    """Return the greatest power of 2 or of 4 that does not exceed a number."""
    bits = base.bit_length() - 1
    return 1 << (number.bit_length() - 1) // bits * bits
