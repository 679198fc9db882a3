"""Marks on the parts of an array that do not hold what the program asked for.

A mark stands among its allocation's obstacles. So it sends launches the long way, which looks at
it, and it goes when the allocation does.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from pumice.language.errors import Misuse
from pumice.runtime.ordering.operands import Operand

Touched: TypeAlias = Sequence[Any]
"""For each of some views in turn: its allocation's obstacles, its low address and its high one.

This keeps no memory alive, and being flat it is cheap enough for every launch to make.
"""


class BadRange(NamedTuple):
    low: int
    high: int
    cause: object
    """A `Fault`, or an `Unreplayed`."""


def touched(views: Iterable[Operand]) -> Touched:
    return [part for x in views for part in (x.owner.obstacles, x.low_address, x.high_address)]


def _ranges(memory: Touched) -> Iterator[tuple[list[Any], int, int]]:
    return zip(memory[::3], memory[1::3], memory[2::3], strict=True)


def _overlapping(obstacles: list[Any], low: int, high: int) -> list[BadRange]:
    marks = (x for x in obstacles.copy() if isinstance(x, BadRange))
    return [x for x in marks if max(x.low, low) < min(x.high, high)]


def causes(memory: Touched) -> list[Any]:
    return list({x.cause: None for part in _ranges(memory) for x in _overlapping(*part)})


def mark(memory: Touched, cause: object) -> None:
    for obstacles, low, high in _ranges(memory):
        if low < high and (bad := BadRange(low, high, cause)) not in obstacles:
            obstacles.append(bad)


def unmark(memory: Touched, cause: object) -> None:
    """What lies to either side stays marked."""
    for obstacles, low, high in _ranges(memory):
        for old in _overlapping(obstacles, low, high):
            if old.cause is cause:
                mark((obstacles, old.low, low, obstacles, high, old.high), cause)
                obstacles.remove(old)


class Unreplayed:
    """Why the arrays that were made in a capture have no values yet."""

    def __init__(self) -> None:
        self._memory: list[Any] = []

    def add(self, view: Operand) -> None:
        self._memory += (memory := touched([view]))
        mark(memory, self)

    def clear(self) -> None:
        unmark(self._memory, self)
        self._memory = []


def refuse_unreplayed(found: Iterable[object], but: Unreplayed | None = None) -> None:
    if any(isinstance(cause, Unreplayed) and cause is not but for cause in found):
        raise Misuse(
            "this array has no values yet: it was made in a capture, where nothing runs, and "
            "that graph has not been replayed"
        )
