"""The values that stand for ranges, iterators and generator expressions in a kernel."""

import ast
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from pumice.frontend.values.scalars.value import Index, Numeric
from pumice.language.errors import Location


@dataclass(frozen=True, eq=False)
class Counted:
    """A sequence whose items are made from a counter, which goes up from `start` by `step`."""

    DESCRIPTION = "a sequence"

    stop: Numeric
    item: Callable[[Numeric], Any]
    sources: tuple[object, ...]
    """The values that `item` makes the items from, and which so decide their types."""
    start: Index = 0
    step: int = 1
    unrolls: bool = False
    """Whether a loop over it unrolls, if its length is a constant. Each trip then gets its item."""
    asked: int | None = None
    """The length that a slice behind it asked for. The real one is less if its array ends early."""

    @property
    def fixed_length(self) -> int | None:
        """The number of items that unpacking gives, if that is known while compiling."""
        return self.stop if isinstance(self.stop, int) else self.asked

    @property
    def never_empty(self) -> bool:
        return isinstance(self.start, int) and isinstance(self.stop, int) and self.start < self.stop


@dataclass(frozen=True, eq=False)
class Generator:
    """A generator expression that has not run: its syntax, and its first iterable."""

    DESCRIPTION = "a generator"

    node: ast.GeneratorExp
    first: Any


@dataclass(frozen=True, eq=False)
class GeneratorCall:
    """A call of a generator function, whose body has not run. `syntax.generators` runs it."""

    DESCRIPTION = "a generator"

    function: Any
    arguments: dict[str, Any]
    place: Location


@dataclass(frozen=True, eq=False)
class HeldIterator:
    """An iterator that a generated function, such as that of `sum`, holds for its one loop."""

    iterator: Any


class Unrolled(tuple[Any, ...]):
    """An iterator whose items are known while compiling."""


OneShot = Counted | Unrolled | Generator | GeneratorCall
"""What a loop uses up in Python."""


@dataclass(frozen=True, eq=False)
class Range:
    """A `range` with some bound that is known only at run time."""

    DESCRIPTION = "a range"

    start: Index
    stop: Index
    step: Index
