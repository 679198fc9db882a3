"""Describes the variables that a loop can see, so that `loop_memory` can recognise them again.

Only the names that the loop mentions count, with those of any closures among them. So a loop is
recognised although the variables of the loops around it have widened. Globals need no description,
since they are constant while a kernel is translated.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from types import MethodType
from typing import Any

from pumice.frontend.syntax.analyses.summary import mentioned_names
from pumice.frontend.syntax.frames import Frame, Function
from pumice.frontend.syntax.loop_memory import Inputs
from pumice.frontend.values.compound.aggregates import Aggregate, changes_of, homes_of
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.iterators import (
    Counted,
    GeneratorCall,
    HeldIterator,
    Range,
    Unrolled,
)
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import Member, enum_of
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.control.scope import FLAGS, Conflict, PartlyBound
from pumice.frontend.values.ordering import Extremum
from pumice.frontend.values.scalars.value import Value
from pumice.frontend.values.text import ChosenText, Text
from pumice.language.python.classes import is_only_its_items, items_of
from pumice.language.signature import Fixed

_CONTENTS: dict[type, Callable[[Any], tuple[object, ...]]] = {
    PartlyBound: lambda x: (x.content,),
    Conflict: lambda x: (),
    Range: lambda x: (x.start, x.stop, x.step),
    Counted: lambda x: (x.start, x.stop, x.step, x.unrolls, x.asked, x.sources),
    HeldIterator: lambda x: (x.iterator,),
    GeneratorCall: lambda x: (x.function, *x.arguments.values()),
    Unrolled: tuple,
    Member: lambda x: (x.enum,),
    ChosenText: lambda x: x.options,
    Text: lambda x: (x.template, x.types),
    Extremum: lambda x: (x.name, x.key),
    MethodType: lambda x: (x.__func__, x.__self__),
}
"""For the classes that only hold other values: those that can decide a type."""


def inputs_of(frame: Frame, node: ast.For | ast.While, carried: Sequence[Hashable]) -> Inputs:
    """Return the inputs of a loop that is about to be written, and carries these variables."""
    describer = _Describer()
    variables = describer.variables(frame, node)
    hidden = tuple(frame.scope[x] for x in (*FLAGS, *carried) if not isinstance(x, str))
    key = frame.function.python, tuple(carried), variables, describer.value(hidden)
    homes = defaultdict[Hashable, list[object]](list)
    for token, holders in describer.holders.items():
        homes[frozenset(holders)].append(token)
    return Inputs((key, frozenset(homes)), describer.objects, homes)


class _Describer:
    """Describes values by their types and constants, leaving out what each pass makes anew."""

    def __init__(self) -> None:
        self.objects: list[object] = []
        self.holders = defaultdict[object, set[Hashable]](set)
        """For each token that starts a home: which aggregates have it, and with which steps."""
        self._numbers: dict[int, int] = {}
        self._aggregates = 0

    def variables(self, frame: Frame | None, node: ast.AST) -> Hashable:
        """Describe the variables that the names in `node` mean in a frame."""
        owners = ((name, frame and frame.owner_of(name)) for name in mentioned_names(node))
        return tuple(owner and self.value(owner.scope[name]) for name, owner in owners)

    def _number(self, x: object) -> int:
        """Number objects as they are met, which keeps only whether two are the same object."""
        if id(x) not in self._numbers:
            self._numbers[id(x)] = len(self.objects)
            self.objects.append(x)
        return self._numbers[id(x)]

    def value(self, x: object) -> Hashable:
        if isinstance(x, Value):
            return x.type, enum_of(x)
        if isinstance(x, List):
            return self._number(x), self.value(x.contents)
        if isinstance(x, Tile):
            return x.kind
        if isinstance(x, Aggregate):
            self._aggregates += 1
            for token, *steps in homes_of(x):
                self.holders[token].add((self._aggregates, *steps))
            return type(x), x.kind, changes_of(x), self.value(x.parts)
        if isinstance(x, ArrayValue):
            under = x.mapping and (x.mapping.kind, self.value(x.mapping.sources))
            array = self._number(x.ssa), x.ssa.type, x.field, x.item_ndim, under
            exists = None if x.exists is True else self._number(x.exists)
            return self._number(x), array, exists, *map(type, x.axes), x.bound_types()
        if isinstance(x, Function):
            if id(x) in self._numbers:  # A closure may mention itself.
                return self._number(x)
            defaults = *x.defaults, *x.keyword_defaults.values()
            number = self._number(x)
            return number, x.node, x.python, self.value(defaults), self.variables(x.outer, x.node)
        if contents := _CONTENTS.get(type(x)):
            return self._number(x), type(x), self.value(contents(x))
        if is_only_its_items(x):
            return type(x), *map(self.value, items_of(x))
        return Fixed(x)
