"""Reads the attributes of states, structs, named tuples and captured objects."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from pumice.frontend.values.compound.aggregates import Record
from pumice.frontend.values.objects.asking import (
    admit,
    class_of,
    evaluate,
    inline,
    is_python_object,
    member,
)
from pumice.frontend.values.scalars.value import describe
from pumice.frontend.values.trace import Trace
from pumice.language import records, states
from pumice.language.captures import Unlisted, UnlistedAttribute
from pumice.language.errors import CompileError
from pumice.language.python import classes
from pumice.language.python.classes import (
    MISSING,
    is_users,
    origin_of,
    own_member,
)
from pumice.language.states import ObjectTuple


@dataclass(frozen=True, eq=False)
class Parent:
    """What `super(after, instance)` gives."""

    DESCRIPTION = "`super()`"

    after: type
    instance: object


def is_of_class(t: Trace, x: object, wanted: Any) -> bool:
    """Implement `isinstance` for a state or a record, of which only the class is known."""
    cls = origin_of(class_of(x))
    if type(wanted) is type:
        return issubclass(cls, wanted)
    return evaluate(t, issubclass, cls, wanted)  # An abstract class may gain members.


def has_member(t: Trace, record: Record, name: str) -> bool:
    """Return whether a record's struct has a method, a property or a constant of this name."""
    struct = records.struct_of(record.kind)
    return bool(struct) and name != "dtype" and member(t, struct, name) is not MISSING


def attribute(t: Trace, owner: object, name: str) -> Any:
    if isinstance(owner, Parent):
        value = _member_of_instance(t, owner.instance, name, owner.after)
    elif isinstance(owner, Record):
        value = _member_of_instance(t, owner, name)
    elif isinstance(owner, ObjectTuple):
        value = _attribute_of_state(t, owner, name)
    elif isinstance(owner, ModuleType | type):
        value = (
            getattr(owner, name, MISSING)
            if _is_stable(owner)
            else t.captures.attribute(owner, name)
        )
    elif isinstance(owner, (*classes.VALUE_CLASSES, np.dtype, records.VectorType)):
        value = _attribute_of_value(t, owner, name)
    elif getter := states.property_over(owner, name, partial(t.captures.passes, owner)):
        member(t, type(owner), name)
        value = inline(t, type(owner), name, getter, [owner])
    else:
        value = t.captures.attribute(owner, name)
    if value is MISSING:
        what = f"`{owner.__name__}`" if isinstance(owner, ModuleType | type) else describe(owner)
        raise t.error("attribute", f"{what} has no attribute `{name}`")
    return admit(t, value, name)


def _attribute_of_state(t: Trace, owner: ObjectTuple, name: str) -> Any:
    kind = type(owner)
    absent = kind._absent  # noqa: SLF001 (named as a named tuple's `_fields` is)
    if name in kind._fields:
        return getattr(owner, name)
    if name == "__class__":
        return origin_of(kind)
    if states.is_computed_in_kernel(origin_of(kind), name) and name not in absent:
        try:
            return _member_of_instance(t, owner, name)
        except CompileError as error:
            if isinstance(error, Unlisted):
                raise
            # Python computes a property that a kernel cannot, before each launch.
            raise UnlistedAttribute(error, kind, name) from None
    error = t.error("attribute", f"this `{kind.__name__}` has no attribute `{name}`")
    if name in absent:
        raise error
    raise UnlistedAttribute(error, kind, name)


def _member_of_instance(t: Trace, instance: object, name: str, after: type | None = None) -> Any:
    """Read a method, a property or a constant of a class through an instance, or `MISSING`."""
    cls = instance if isinstance(instance, type) else class_of(instance)
    if after and after not in classes.bases_of(cls):
        raise t.error("type", f"{describe(instance)} is not a `{after.__name__}`")
    for base in filter(is_users, classes.bases_of(cls, after)[:1]):
        t.captures.attribute(base, name)
    found = own_member(cls, name, after)
    if found is MISSING:
        return MISSING
    home = next(x for x in classes.bases_of(cls, after) if name in vars(x))
    t.captures.attribute(home, name)
    if isinstance(found, property):
        return inline(t, cls, name, found.fget, [instance])
    if classes.is_method(found):
        return classes.bind(found, None if instance is cls else instance, origin_of(cls))
    if not hasattr(type(found), "__get__"):
        return t.captures.attribute(home, name)
    message = f"a kernel cannot compute `{name}` of {describe(instance)}"
    raise t.error("attribute", message, "make it a field, a method or a plain `property`")


def _is_stable(owner: ModuleType | type) -> bool:
    return not is_users(owner) if isinstance(owner, type) else classes.is_stable(owner.__name__)


def _attribute_of_value(t: Trace, owner: object, name: str) -> Any:
    """Read an attribute of a number, a string or a tuple.

    A field, or an attribute such as `real`, follows from the value and needs no record.
    """
    cls = type(owner)
    if not is_users(cls):
        return getattr(owner, name, MISSING)
    own, is_inherited = own_member(cls, name), any(name in vars(base) for base in cls.__mro__)
    is_intercepted = own_member(cls, "__getattribute__") is not MISSING
    if not is_intercepted and name not in classes.attributes_of(owner):
        if own is MISSING and is_inherited:
            return getattr(owner, name, MISSING)
        if isinstance(own, FunctionType):
            return MethodType(member(t, cls, name), owner)
    if is_python_object(owner):
        return t.captures.attribute(owner, name)
    if not is_intercepted:
        if isinstance(own, property):
            return inline(t, cls, name, member(t, cls, name).fget, [owner])
        if own is MISSING:
            fallback = member(t, cls, "__getattr__")
            return (
                fallback if fallback is MISSING else inline(t, cls, name, fallback, [owner, name])
            )
        if isinstance(own, classmethod | staticmethod) or not hasattr(type(own), "__get__"):
            return t.captures.attribute(cls, name)
    message = f"a kernel cannot compute `{name}` of {describe(owner)} that holds run-time values"
    raise t.error("attribute", message, "make it a field, a method or a plain `property`")


def watch_dtypes(t: Trace, args: Sequence[object]) -> None:
    """Record each argument's `dtype`, since NumPy takes any object that has one for that type."""
    for x in args:
        is_known = records.is_struct(x) or isinstance(x, classes.VALUE_CLASSES)
        if is_users(x if isinstance(x, type) else type(x)) and not is_known and hasattr(x, "dtype"):
            t.captures.attribute(x, "dtype")
