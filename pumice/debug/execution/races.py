"""Finds data races with vector clocks: two conflicting accesses race unless one knows of the other.

So a race is found whichever of the two happened to run first.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Hashable, Iterable, Iterator, Sequence
from enum import Enum
from functools import cache
from typing import NamedTuple, TypeAlias

from pumice.debug.machine import Place, Position
from pumice.debug.values.memory import Array, Memory
from pumice.language import records
from pumice.language.dtypes import DType

Knowledge: TypeAlias = "dict[Clock, int]"
"""For some work items, the last epoch that is known to be over. It is shared, and never changed."""
Published: TypeAlias = dict[Hashable, Knowledge]
"""By who may acquire it: one block, or `None` for the whole device."""

_ACQUIRING = ("acquire", "acq_rel", "seq_cst")
_RELEASING = ("release", "acq_rel", "seq_cst")


class Kind(Enum):
    READ = "reads"
    WRITE = "writes"
    ATOMIC_READ = "atomically reads"
    ATOMIC_WRITE = "atomically writes"


_CONFLICTS = {
    Kind.READ: (Kind.WRITE, Kind.ATOMIC_WRITE),
    Kind.WRITE: tuple(Kind),
    Kind.ATOMIC_READ: (Kind.WRITE,),
    Kind.ATOMIC_WRITE: (Kind.WRITE, Kind.READ),
}


def _merge(known: Iterable[Knowledge]) -> Knowledge:
    distinct = sorted({id(x): x for x in known if x}.values(), key=len)
    if len(distinct) < 2:
        return distinct[0] if distinct else {}
    merged = dict(distinct.pop())
    for other in distinct:
        merged.update(
            {clock: epoch for clock, epoch in other.items() if merged.get(clock, 0) < epoch}
        )
    return merged


def _merge_published(*published: Published) -> Published:
    audiences = {audience for each in published for audience in each}
    return {x: _merge(each.get(x, {}) for each in published) for x in audiences}


class Clock:
    """One work item's place in the order that synchronization makes."""

    __slots__ = ("_block", "_fenced", "_seen", "epoch", "knows", "position")

    def __init__(self, position: Position) -> None:
        self.position, self.epoch = position, 1
        self.knows: Knowledge = {}
        # A launch by size promises nothing of which work items share a block.
        self._block = position.block_idx or position.global_id
        self._fenced: Published = {}
        """What its last fences released, which even its relaxed writes pass on."""
        self._seen: Published = {}
        """What its relaxed reads came upon, which its next fence acquires."""

    def _scope_keys(self, scope: str) -> tuple[Hashable, ...]:
        return (self._block,) if scope == "block" else (self._block, None)

    def _acquire(self, published: Published, scope: str) -> None:
        self.knows = _merge([self.knows, *(published.get(x, {}) for x in self._scope_keys(scope))])

    def _release(self, scope: str) -> Published:
        known = self.knows | {self: self.epoch}
        self.epoch += 1
        return dict.fromkeys(self._scope_keys(scope), known)

    def fence(self, scope: str) -> None:
        self._acquire(self._seen, scope)
        self._fenced = self._fenced | self._release(scope)

    def read_atomically(self, published: Published, order: str, scope: str) -> None:
        if order in _ACQUIRING:
            self._acquire(published, scope)
        elif mine := {x: published[x] for x in self._scope_keys(scope) if x in published}:
            self._seen = _merge_published(self._seen, mine)

    def write_atomically(self, continued: Published, order: str, scope: str) -> Published:
        """Return what the element publishes from now on.

        An update continues what the element published before.
        """
        own = self._release(scope) if order in _RELEASING else self._fenced
        own = {x: own[x] for x in self._scope_keys(scope) if x in own}
        return _merge_published(continued, own) if own else continued


def synchronize(clocks: Sequence[Clock]) -> None:
    """Order the work items at a barrier, so that each knows of all the others' earlier accesses."""
    known = _merge(clock.knows for clock in clocks) | {clock: clock.epoch for clock in clocks}
    for clock in clocks:
        clock.knows = known
        clock.epoch += 1


class Access(NamedTuple):
    kind: Kind
    clock: Clock
    epoch: int
    place: Place


class Cell:
    """What happened to one granule of memory since its last plain write."""

    __slots__ = ("accesses", "published")

    def __init__(self) -> None:
        self.accesses: dict[Kind, dict[Clock, Access]] = {}
        self.published: Published = {}

    @property
    def is_written(self) -> bool:
        return Kind.WRITE in self.accesses or Kind.ATOMIC_WRITE in self.accesses

    def conflict_with(self, access: Access) -> Access | None:
        """Return an earlier access that races with this one, if there is any."""
        clock = access.clock
        for kind in _CONFLICTS[access.kind]:
            for other, earlier in self.accesses.get(kind, {}).items():
                if other is not clock and clock.knows.get(other, 0) < earlier.epoch:
                    return earlier
        return None

    def record(self, access: Access) -> None:
        if access.kind is Kind.WRITE:
            self.accesses, self.published = {}, {}
        self.accesses.setdefault(access.kind, {})[access.clock] = access


def cells_of(element: Array, memory: Memory) -> Iterator[Cell]:
    history, start = memory.history, memory.address + element.offset
    if history is not None:
        for offset in _granules(element.dtype, memory.granule):
            yield history.get(start + offset) or history.setdefault(start + offset, Cell())


def cells_in(view: Array, memory: Memory) -> Iterator[tuple[tuple[int, ...], Cell]]:
    """Yield the cells of every element of a view, each with its element's index."""
    history, start = memory.history, memory.address + view.offset
    if history is not None:
        offsets = _granules(view.dtype, memory.granule)
        for index in itertools.product(*map(range, view.shape)):
            first = start + sum(map(operator.mul, index, view.strides))
            for offset in offsets:
                yield (
                    index,
                    history.get(first + offset) or history.setdefault(first + offset, Cell()),
                )


@cache
def _granules(dtype: DType, granule: int) -> list[int]:
    """List the granules that an element occupies, without its padding, which nothing reads."""
    leaves = records.leaves(dtype)
    return [k for _, part, start in leaves for k in range(start, start + part.itemsize, granule)]
