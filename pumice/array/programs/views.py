"""Pushes each view of a node down to the arrays under it: `(a + b)[1:]` is `a[1:] + b[1:]`.

What is left are maps and reductions whose operands meet by numbered axes.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from pumice.array.core import operands as shapes
from pumice.array.core.operands import Axis
from pumice.array.programs.requests import Key
from pumice.runtime.views.view import Layout, dense_steps

MAX_VIEWS = 8
"""A map that is needed through more views than this is stored, and a reduction through two."""


class MustStore(Exception):
    """Its argument is the number of a node, which has to be in memory first."""


class Position(NamedTuple):
    """An element's place in some memory, as a function of the numbered axes."""

    offset: int
    steps: tuple[tuple[int, int], ...]


@dataclass
class Leaf:
    argument: int
    offset: int
    steps: dict[int, int]


@dataclass
class Computed:
    node: int
    operands: list[int]
    along: list[int] = field(default_factory=list)


class Views:
    def __init__(self, key: Key) -> None:
        self._key = key
        self.lengths: list[int] = []
        self.values: list[Leaf | Computed] = []
        self._known: dict[tuple[bool, int, Position], int] = {}
        self._uses: Counter[int] = Counter()
        by_rank = sorted(key.stores, key=lambda x: -sum(n > 1 for n in key.nodes[x[0]][2]))
        made = {store: self._store(*store[:2]) for store in by_rank}
        self.stores = [made[store] for store in key.stores]
        """For each of the key's, the value and the leaf that gets it."""

    def _store(self, node: int, target: int) -> tuple[int, int]:
        layout: Layout = self._key.arguments[target]
        own = [k for k, length in enumerate(layout.shape) if length > 1]
        dense = [dense_steps(layout.shape)[k] for k in own]
        lengths = [layout.shape[k] for k in own]
        names = self._earlier_names(node, dense, lengths) or self._names(lengths, ())
        value = self._node(node, _position(0, zip(names, dense, strict=True)))
        steps = zip(names, (layout.steps[k] for k in own), strict=True)
        return value, self._leaf(target, _position(0, steps))

    def _earlier_names(self, node: int, steps: list[int], lengths: list[int]) -> list[int]:
        """The axes along which a larger result has had all of this node."""
        for is_leaf, number, (offset, used) in self._known:
            by_step = {step: axis for axis, step in used}
            if (is_leaf, number, offset) == (False, node, 0) and len(used) == len(steps):
                if [self.lengths[by_step[x]] if x in by_step else 0 for x in steps] == lengths:
                    return [by_step[step] for step in steps]
        return []

    def _names(self, lengths: Iterable[int], taken: Iterable[int]) -> list[int]:
        """For each, the first free axis of that length. So equal shapes get equal axes, and a row
        that is reduced gets the axis along which its total is broadcast again."""
        names, taken = list[int](), set(taken)
        for length in lengths:
            alike = (n for n, own in enumerate(self.lengths) if own == length and n not in taken)
            names.append(name := next(alike, len(self.lengths)))
            self.lengths += [length] * (name == len(self.lengths))
            taken.add(name)
        return names

    def _add(self, key: tuple[bool, int, Position], value: Leaf | Computed) -> int:
        self.values.append(value)
        return self._known.setdefault(key, len(self.values) - 1)

    def _leaf(self, argument: int, at: Position) -> int:
        known = self._known.get(key := (True, argument, at))
        return self._add(key, Leaf(argument, at.offset, dict(at.steps))) if known is None else known

    def _node(self, number: int, at: Position) -> int:
        if (known := self._known.get(key := (False, number, at))) is not None:
            return known
        _, _, shape, operands, _, along = self._key.nodes[number]
        self._uses[number] += 1
        if self._uses[number] > (MAX_VIEWS if along is None else 1):
            raise MustStore(number)
        if along is not None:
            return self._reduction(key, operands[0], along)
        kinds = [self._key.arguments[x] if isinstance(x, int) else x[2] for x in operands]
        layouts = [x if isinstance(x, Layout) else None for x in kinds]
        axes = shapes.merged(shapes.axes_in(shape, layouts))
        index = self._index(number, at, shapes.lengths(axes))
        values = [self._operand(x, _moved(index, axes, n)) for n, x in enumerate(operands)]
        return self._add(key, Computed(number, values))

    def _operand(self, x: Any, at: Position) -> int:
        if isinstance(x, int):
            return self._leaf(x, at)
        return self._node(x[0], at._replace(offset=at.offset + x[1]))

    def _reduction(self, key: Any, operand: Any, along: tuple[int, ...]) -> int:
        items, offset, layout = operand
        (_, number, at), axes = key, shapes.axes_in(layout.shape, [layout])
        kept = shapes.merged([axis for n, axis in enumerate(axes) if n not in along])
        start = _moved(self._index(number, at, shapes.lengths(kept)), kept, 0)
        rows = [axes[n] for n in along if axes[n].length > 1]
        names = self._names(shapes.lengths(rows), (axis for axis, _ in at.steps))
        steps = zip(names, (axis.steps[0] for axis in rows), strict=True)
        try:
            value = self._node(items, _position(offset + start.offset, (*start.steps, *steps)))
        except MustStore as refusal:  # The totals serve as well as the items, and are fewer.
            raise (MustStore(number) if refusal.args == (items,) else refusal) from None
        return (
            self._add(key, Computed(number, [value], names))
            if rows
            else self._known.setdefault(key, value)
        )

    def _index(self, node: int, at: Position, shape: Sequence[int]) -> list[Position]:
        """Along each axis of a dense array. There is none if a view runs on from row to row."""

        def digits(offset: int) -> list[int]:
            return [offset // step % n for step, n in zip(dense_steps(shape), shape, strict=True)]

        index: list[Position] = []
        for k, (start, length) in enumerate(zip(digits(at.offset), shape, strict=True)):
            steps = [(axis, digits(at.offset + step)[k] - start) for axis, step in at.steps]
            reaches = [step * (self.lengths[axis] - 1) for axis, step in steps]
            low, high = (start + sum(pick(x, 0) for x in reaches) for pick in (min, max))
            if low < 0 or high >= length:
                raise MustStore(node)
            index.append(_position(start, steps))
        return index


def _position(offset: int, steps: Iterable[tuple[int, int]]) -> Position:
    totals: Counter[int] = Counter()
    for axis, step in steps:
        totals[axis] += step
    return Position(offset, tuple(sorted(item for item in totals.items() if item[1])))


def _moved(index: Sequence[Position], axes: Sequence[Axis], operand: int) -> Position:
    """Where an index leads in an operand."""
    pairs = [(at, axis.steps[operand]) for at, axis in zip(index, axes, strict=True)]
    steps = ((axis, step * scale) for at, scale in pairs for axis, step in at.steps)
    return _position(sum(at.offset * scale for at, scale in pairs), steps)
