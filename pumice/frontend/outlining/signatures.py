"""Describes the arguments and the result of a call, apart from the IR values in them.

A "template" is a value in which each run-time number is replaced by a `Slot`. Two calls of one
function whose arguments have equal templates write the same operations.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from xdsl.ir import SSAValue

from pumice.dialects.writer import constant_of
from pumice.frontend.syntax.analyses.summary import mentioned_names
from pumice.frontend.syntax.frames import Function
from pumice.frontend.values.compound.aggregates import Aggregate, changes_of, homes_of
from pumice.frontend.values.compound.members import IntMember
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.objects import is_python_object
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.trace import Trace
from pumice.language.python.classes import is_only_its_items, items_of
from pumice.language.signature import Fixed, Scalar


class NotNumbers(Exception):
    """A value holds something that no function of numbers can take or give, such as an array."""


@dataclass(frozen=True)
class Slot:
    """Stands for a run-time number. Numbers that are one IR value have one position."""

    position: int
    type: Scalar
    integer: int | None
    """Its value, if it is an integer constant in the IR. A shift by one needs no check."""


@dataclass(frozen=True)
class Group:
    """The template of a tuple or of an aggregate."""

    cls: Any
    kind: Hashable
    parts: tuple["Template", ...]
    is_from_array: bool = False


@dataclass(frozen=True)
class Closure:
    """The template of a function that was defined in the kernel, and captures only constants."""

    node: Hashable
    python: Hashable
    captured: "Template"


Template = Slot | Group | Closure | Fixed


class Templates:
    """Makes templates, and gathers the IR values for which their slots stand."""

    def __init__(self) -> None:
        self.positions: dict[SSAValue, int] = {}
        self._open: list[Function] = []

    def of(self, x: object) -> Template:
        if isinstance(x, Value):
            if self._open or isinstance(x, IntMember):
                raise NotNumbers
            position = self.positions.setdefault(x.ssa, len(self.positions))
            known = constant_of(x.ssa)
            return Slot(position, x.type, known if isinstance(known, int) else None)
        if isinstance(x, Aggregate):
            return Group(type(x), x.kind, tuple(map(self.of, x.parts)), changes_of(x) is not None)
        if is_only_its_items(x):
            return Group(type(x), None, tuple(map(self.of, items_of(x))))
        if isinstance(x, Function):
            return self._of_function(x)
        if not is_python_object(x):
            raise NotNumbers
        return Fixed(x)

    def _of_function(self, function: Function) -> Template:
        if (outer := function.outer) is None:
            return Fixed(function)
        if function in self._open:
            raise NotNumbers
        names = (x for x in mentioned_names(function.node) if x not in function.summary.local_names)
        captured = [owner.scope[x] for x in names if (owner := outer.owner_of(x))]
        captured += (*function.defaults, *function.keyword_defaults.values())
        if objects_in(tuple(captured)):  # which the function could return as they are
            raise NotNumbers
        self._open.append(function)
        template = Closure(function.node, function.python, self.of(tuple(captured)))
        self._open.pop()
        return template


def can_be_filled(template: Template) -> bool:
    """Return whether `fill` gives a value that means all that the original did."""
    if isinstance(template, Group):
        return not template.is_from_array and all(map(can_be_filled, template.parts))
    return not isinstance(template, Closure)


def fill(t: Trace, template: Template, values: Sequence[SSAValue]) -> Traced:
    """Return the value that has a template, and these IR values in its slots."""
    if isinstance(template, Slot):
        return Value(t, values[template.position], template.type)
    if isinstance(template, Fixed):
        return template.value
    assert isinstance(template, Group)
    parts: list[Any] = [fill(t, part, values) for part in template.parts]
    if issubclass(template.cls, Aggregate):
        return template.cls(t, parts, template.kind)
    return tuple.__new__(template.cls, parts)


def aggregates_in(x: object) -> Iterator[Aggregate]:
    """Yield `x` if it is an aggregate, or else the aggregates among a tuple's items."""
    if isinstance(x, Aggregate):
        yield x
    elif isinstance(x, tuple):
        for item in items_of(x):
            yield from aggregates_in(item)


def objects_in(x: object) -> list[object]:
    """Return a token for each object in which Python might keep a record or vector of `x`."""
    return [token for part in aggregates_in(x) for token in {home[0] for home in homes_of(part)}]
