"""Takes a state apart: a tuple, a named tuple, a dataclass, a dict, or the `self` of a method.

Each thing inside it is treated as the argument of a parameter with a name such as `grid.cells`.
"""

from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import is_dataclass, replace
from enum import Enum
from functools import lru_cache, partial
from typing import Any

import numpy as np

from pumice.jit.parameters import field_parameters
from pumice.language import states
from pumice.language.errors import LaunchError
from pumice.language.python.classes import (
    MISSING,
    VALUE_CLASSES,
    attributes_of,
    is_only_its_items,
    is_users,
    items_of,
    origin_of,
)
from pumice.language.records import spell_path
from pumice.language.signature import MAX_ITEMS, Fixed, Parameter, steps_into
from pumice.runtime.interop import foreign

MAX_DEPTH = 32
"""How deeply states may nest. One that holds itself ends here too."""

_DICTS = (dict, OrderedDict, defaultdict)

Attributes = Mapping[tuple[type, str], Sequence[str]]
"""The attributes that a kernel reads of an object, by the object's class and its label."""


def is_group(parameter: Parameter, argument: Any) -> bool:
    """Return whether an argument is a tuple that is passed item by item."""
    return parameter.kind is not Fixed and is_only_its_items(argument)


def is_object(x: Any) -> bool:
    """Return whether `x` is an instance of a user's class, of which a kernel reads attributes."""
    is_value = isinstance(x, (*VALUE_CLASSES, dict, list, type, Enum, partial))
    return is_users(type(x)) and not is_value and not foreign.is_array(x)


@lru_cache(maxsize=1024)
def parameters_of_items(parameter: Parameter, kind: Any, length: int) -> list[Parameter]:
    """Return a parameter for each item of a state, with what its field's annotation asks."""
    asked = field_parameters(origin_of(kind)) if is_users(kind) else {}
    return [
        replace(asked.get(str(x)) or Parameter(""), name=parameter.name + spell_path((x,)))
        for x in steps_into(kind, length)
    ]


def map_parts(
    function: Callable[[Parameter, Any], Any],
    parameter: Parameter,
    given: Any,
    attributes: Attributes | None = None,
) -> Any:
    """Apply a function to an argument or, if it is a state, to each thing inside it.

    A state comes back as the tuple that a kernel holds in its place.
    """
    is_self = parameter.name == "self"
    if not (is_self or isinstance(given, tuple | dict) or is_dataclass(given)):
        return function(parameter, given)
    return _Walk(function, parameter.name, attributes or {}).visit(parameter, given, False, 0)


class _Walk:
    """One call of `map_parts`."""

    def __init__(
        self, function: Callable[[Parameter, Any], Any], root: str, attributes: Attributes
    ) -> None:
        self._function, self._root, self._attributes = function, root, attributes
        self._count = 0

    def visit(self, parameter: Parameter, x: Any, is_in_object: bool, depth: int) -> Any:
        held = None if parameter.kind is Fixed else self._held(parameter.name, x, is_in_object)
        if held is None:
            return self._function(parameter, x)
        kind, items = type(held), items_of(held)
        self._check_size(len(items), depth)
        is_in_object |= isinstance(held, states.ObjectTuple)
        inner = zip(parameters_of_items(parameter, kind, len(items)), items, strict=True)
        return tuple.__new__(kind, [self.visit(*pair, is_in_object, depth + 1) for pair in inner])

    def _held(self, label: str, x: Any, is_in_object: bool) -> tuple[Any, ...] | None:
        """Return a state as a tuple of its parts, or `None` for anything else."""
        if is_only_its_items(x):
            return x
        if type(x) is list and is_in_object:
            return tuple(x)
        if isinstance(x, dict):
            is_plain = type(x) in _DICTS and all(isinstance(key, str) for key in x)
            return states.dict_tuple(x) if is_plain else None
        if self._root == "self":
            return self._attributes_of(label, x, []) if is_object(x) else None
        # One that can be called is a function, and so is compiled in.
        if not is_dataclass(x) or callable(x) or not is_object(x):
            return None
        # A list may be a log that grows, and an array may hold names. Those wait until read.
        fields = states.field_names(x)
        return self._attributes_of(label, x, [y for y in fields if _is_passed(getattr(x, y, None))])

    def _attributes_of(self, label: str, x: Any, fields: list[str]) -> tuple[Any, ...]:
        cls = type(x)
        hiding = sorted(attributes_of(x).keys() & states.members_of(cls))
        names = dict.fromkeys((*fields, *self._attributes.get((cls, label), ()), *hiding))
        values = {name: getattr(x, name, MISSING) for name in names}
        absent = [name for name in names if values[name] is MISSING]
        return states.object_tuple(
            cls, {n: y for n, y in values.items() if n not in absent}, absent
        )

    def _check_size(self, length: int, depth: int) -> None:
        self._count += length
        if depth > MAX_DEPTH:
            raise LaunchError(f"`{self._root}` holds itself, or nests past {MAX_DEPTH} levels")
        if self._count > MAX_ITEMS:
            raise LaunchError(
                f"`{self._root}` holds more than {MAX_ITEMS} items, which is the limit: "
                "make numbers an array with `pm.asarray`, and arrays one with `pm.array.stack`"
            )


def _is_passed(field: Any) -> bool:
    if isinstance(field, dict):
        return all(isinstance(key, str) and _is_passed(x) for key, x in field.items())
    if isinstance(field, np.ndarray):
        return field.dtype.kind not in "OSUTMm"
    return not isinstance(field, list | set | bytearray)
