"""Some nodes that are to be stored, as a key for their plan and the arguments to run it with."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pumice.array.core.base import BaseArray
from pumice.array.programs.nodes import Node, Outdated, Part, Places
from pumice.runtime.views.view import Layout


class Key(NamedTuple):
    """All that a plan depends on. It is made on every call, so its items are plain tuples."""

    name: str
    fastmath: bool
    nodes: tuple[Any, ...]
    """Each is (its function's id, dtype, shape, operands, place, along). An operand is the number
    of an argument, or a view of an earlier node: (its number, offset, layout)."""
    arguments: tuple[Any, ...]
    """The layout of each array, any `Places`, and the class of each number, or a record's dtype."""
    stores: tuple[tuple[int, int, tuple[int, ...]], ...]
    """A node, the argument that gets it, and the arguments that may share memory with that."""


class Request:
    def __init__(
        self,
        name: str,
        fastmath: bool,
        results: Sequence[tuple[Node, BaseArray[Any]]],
        writes: Sequence[tuple[Node, BaseArray[Any]]],
    ) -> None:
        """`results` go to new arrays, which overlap nothing."""
        self.nodes: dict[Node, int] = {}
        self.arguments: list[Any] = []
        self._described: list[Any] = []
        self._kinds: list[Any] = []
        self._arrays: dict[tuple[int, Layout], int] = {}
        stores = [(self._node(node), self._array(x), ()) for node, x in results]
        written = [(self._node(node), self._array(x)) for node, x in writes]
        stores += [(node, target, self._overlapping(target)) for node, target in written]
        self.key = Key(name, fastmath, tuple(self._described), tuple(self._kinds), tuple(stores))

    def _overlapping(self, target: int) -> tuple[int, ...]:
        is_apart = self.arguments[target].is_apart_from
        return tuple(n for n in self._arrays.values() if not is_apart(self.arguments[n]))

    def _node(self, node: Node) -> int:
        if (number := self.nodes.get(node)) is None:
            if node.captured and not node.captured.current():
                node.function, node.captured = Outdated(node.function, node.captured), None
            operands = tuple([self._operand(x) for x in node.operands])
            number = self.nodes[node] = len(self._described)
            described = id(node.function), node.dtype, node.shape, operands, node.place, node.along
            self._described.append(described)
        return number

    def _operand(self, x: Any) -> Any:
        if type(x) is Part:
            node, offset, layout = x
            if node.stored is None:
                return self._node(node), offset, layout
            x = node.stored.subview(offset, layout.shape, layout.steps)
        if isinstance(x, BaseArray):
            return self._array(x)
        if type(x) is Places:
            return self._argument(None, x)
        return self._argument(x, x.dtype if type(x) is np.void else type(x))

    def _array(self, x: BaseArray[Any]) -> int:
        if (number := self._arrays.get(key := (x.address, x.layout))) is None:
            number = self._arrays[key] = self._argument(x, x.layout)
        return number

    def _argument(self, x: Any, kind: Any) -> int:
        self.arguments.append(x)
        self._kinds.append(kind)
        return len(self.arguments) - 1
