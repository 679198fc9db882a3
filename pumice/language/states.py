"""How a kernel holds a dataclass, a dict or the `self` of a method: as a tuple of its parts.

    Grid(cells=a, dx=0.5)      ->    an `ObjectTuple` with the fields "cells" and "dx"
    {"cells": a, "dx": 0.5}    ->    a `DictTuple` with the keys "cells" and "dx"

Each has a class that is made for its fields, as a named tuple has. So all that takes a named tuple
apart, from the tree of arguments to the merging of two branches, serves any state. Like a named
tuple, such a state cannot be changed in a kernel.
"""

import dataclasses
import inspect
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import is_dataclass
from functools import lru_cache, partial
from types import FunctionType
from typing import Any, ClassVar

from pumice.language.python import classes
from pumice.language.python.classes import MISSING, StandIn, is_users, items_of, own_member


class ObjectTuple(StandIn):
    """The attributes of an instance of `_origin`, whose methods and properties it has too."""

    __slots__ = ()
    _absent: ClassVar[tuple[str, ...]]
    """The attributes that were sought in the instance, and not found."""

    def __getattribute__(self, name: str) -> Any:
        kind = type(self)
        if name in kind._fields:
            return tuple.__getitem__(self, kind._fields.index(name))
        if name == "__class__":  # for `isinstance`
            return classes.origin_of(kind)
        cls = classes.origin_of(kind)
        return classes.bind(inspect.getattr_static(cls, name), self, cls)

    def __bool__(self) -> bool:
        method = next(classes.methods_for(bool, [type(self)]), None)
        return method is None or bool(method.function(self))

    def __repr__(self) -> str:
        pairs = zip(type(self)._fields, items_of(self), strict=True)
        return f"{type(self).__name__}({', '.join(f'{name}={x!r}' for name, x in pairs)})"


class DictTuple(StandIn):
    """The values of a dict, whose keys are strings that are known while compiling."""

    __slots__ = ()
    _origin = dict

    def __getattribute__(self, name: str) -> Any:
        if name == "__class__":  # for `isinstance`
            return dict
        if name not in ("get", "keys", "values", "items", "copy"):
            raise AttributeError(f"a dict has no attribute `{name}` in a kernel")
        return super().__getattribute__(name)

    def __getitem__(self, key: Any) -> Any:
        return as_dict(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter(type(self)._fields)

    def __contains__(self, key: object) -> bool:
        return _checked(key) in type(self)._fields

    def __or__(self, other: "DictTuple") -> "DictTuple":
        return dict_tuple(as_dict(self) | as_dict(other))

    def __repr__(self) -> str:
        return repr(as_dict(self))

    def get(self, key: object, default: Any = None, /) -> Any:
        return as_dict(self).get(_checked(key), default)

    def keys(self) -> tuple[str, ...]:
        return type(self)._fields

    def values(self) -> tuple[Any, ...]:
        return items_of(self)

    def items(self) -> tuple[tuple[str, Any], ...]:
        return tuple(as_dict(self).items())

    def copy(self) -> "DictTuple":
        return self


def _checked(key: object) -> str:
    if not isinstance(key, str):
        raise TypeError("a dict's key must be a string that is known when the kernel is compiled")
    return key


def as_dict(held: DictTuple) -> dict[str, Any]:
    return dict(zip(type(held)._fields, items_of(held), strict=True))


@lru_cache(maxsize=1024)
def _class_of_dict(keys: tuple[str, ...]) -> type[DictTuple]:
    return type("dict", (DictTuple,), {"__slots__": (), "_fields": keys})


def dict_tuple(entries: Mapping[str, Any]) -> DictTuple:
    """Return a dict as a kernel holds it. A key that is not a string is a `TypeError`."""
    return tuple.__new__(_class_of_dict(tuple(map(_checked, entries))), entries.values())


@lru_cache(maxsize=1024)
def class_of_object(
    origin: type, fields: tuple[str, ...], absent: tuple[str, ...] = ()
) -> type[ObjectTuple]:
    """Return the class that holds these attributes of an instance of `origin`."""
    members = {"__slots__": (), "__module__": origin.__module__}
    members |= {"_origin": origin, "_fields": fields, "_absent": absent}
    if (call := own_member(origin, "__call__")) is not MISSING:
        members["__call__"] = call
    return type(origin.__name__, (ObjectTuple,), members)


def object_tuple(origin: type, values: Mapping[str, Any], absent: Sequence[str] = ()) -> Any:
    return tuple.__new__(class_of_object(origin, tuple(values), tuple(absent)), values.values())


def field_names(cls: Any) -> list[str]:
    return [x.name for x in dataclasses.fields(cls)] if is_dataclass(cls) else []


def is_computed_in_kernel(cls: type, name: str) -> bool:
    """Return whether an attribute is a member of the class that a kernel inlines or compiles in.

    The launch reads any other attribute from the instance. A dataclass may be made in a kernel,
    where there is no instance, so its constants count too.
    """
    member = own_member(cls, name)
    if classes.is_method(member) or isinstance(member, property):
        return True
    is_constant = member is not MISSING and not hasattr(type(member), "__get__")
    return is_constant and is_dataclass(cls) and name not in field_names(cls)


def property_over(owner: object, name: str, is_passed: Callable[[str], bool]) -> Any:
    """Return the getter of a captured object's property, if it names an array that is passed.

    Python computes any other property before the launch. But the kernel may write this array.
    """
    member = own_member(type(owner), name)
    getter = member.fget if isinstance(member, property) else None
    is_over = isinstance(getter, FunctionType) and any(map(is_passed, getter.__code__.co_names))
    return getter if is_over else None


@lru_cache(maxsize=1024)
def members_of(cls: type) -> frozenset[str]:
    """Return the names for which `is_computed_in_kernel` holds, and that an instance may hide."""
    names = (x for base in cls.__mro__ for x in vars(base) if not x.startswith("__"))
    return frozenset(x for x in names if is_computed_in_kernel(cls, x))


def compared_fields(operation: Any, operands: Sequence[Any]) -> list[tuple[Any, ...]] | None:
    """If a comparison is one that `dataclass` wrote, return the tuples that it compares."""
    origins = {classes.origin_of(type(x)) for x in operands}
    cls = origins.pop()
    if origins or not is_dataclass(cls) or not all(isinstance(x, ObjectTuple) for x in operands):
        return None
    stem = "eq" if operation is operator.ne else classes.STEMS[operation]
    method = getattr(cls, f"__{stem}__", None)
    if not isinstance(method, FunctionType) or not classes.is_generated(method):
        return None
    names = [x.name for x in dataclasses.fields(cls) if x.compare]
    return [tuple(getattr(x, name) for name in names) for x in operands]


# Functions that only move the parts of a state


def _make_dataclass(cls: Any, /, *args: Any, **keywords: Any) -> ObjectTuple:
    if name := classes.first_defined(cls, ("__new__", "__init__", "__post_init__")):
        raise TypeError(
            f"a kernel cannot run `{cls.__name__}.{name}`: compute the fields in a class method"
        )
    given = inspect.signature(cls).bind(*args, **keywords).arguments
    values = {x.name: given.get(x.name, x.default) for x in dataclasses.fields(cls)}
    if unset := [name for name, x in values.items() if x is dataclasses.MISSING]:
        raise TypeError(f"a kernel cannot run the `default_factory` of `{unset[0]}`: give a value")
    return object_tuple(cls, values)


def _replace_fields(held: Any, /, **changes: Any) -> ObjectTuple:
    if not isinstance(held, ObjectTuple) or not (names := field_names(held.__class__)):
        raise TypeError("`dataclasses.replace` takes a dataclass that is passed to the kernel")
    kept = {name: getattr(held, name) for name in names}
    return _make_dataclass(held.__class__, **kept | changes)


def _replace_items(held: Any, /, **changes: Any) -> tuple[Any, ...]:
    if unknown := changes.keys() - set(held._fields):
        raise TypeError(f"`{type(held).__name__}` has no field `{min(unknown)}`")
    return tuple.__new__(type(held), map(changes.get, held._fields, items_of(held)))


def _make_named(cls: Any, items: Any, /) -> tuple[Any, ...]:
    if type(items) is not tuple or len(items) != len(cls._fields):
        raise TypeError(f"`_make` takes a tuple of {len(cls._fields)} items in a kernel")
    return tuple.__new__(cls, items)


_OF_NAMED_TUPLES: dict[str, Callable[..., Any]] = {
    "_replace": _replace_items,
    "_make": _make_named,
    "_asdict": lambda x, /: dict_tuple(dict(zip(x._fields, items_of(x), strict=True))),
}


def rearranging(function: object) -> Callable[..., Any] | None:
    """If a function only moves the parts of states about, return one that does so in a kernel.

    That never looks at a part, so it runs while compiling. It raises `TypeError` if it is misused.
    """
    if isinstance(function, type):
        is_state = is_dataclass(function) and is_users(function)
        return partial(_make_dataclass, function) if is_state else None
    if not isinstance(function, FunctionType):
        return None
    if function is dataclasses.replace:
        return _replace_fields
    if vars(DictTuple).get(function.__name__) is function:
        return function
    return _OF_NAMED_TUPLES.get(function.__name__) if classes.is_generated(function) else None
