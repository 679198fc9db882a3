"""Runs the operators and properties of users' classes as calls, which follow a kernel's rules.

One site may make several such calls, and each keeps its notes under a site of its own.
"""

import inspect
import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.values.kinds import NegativeConstant, Record, Unknown, map_parts, parts, to_sample
from pumice.language import records, states
from pumice.language.python import classes
from pumice.language.python.classes import (
    MISSING,
    Operation,
    StandIn,
    is_users,
    items_of,
    own_member,
)
from pumice.language.python.stand_ins import OF_FIELDS


class Parent(NamedTuple):
    """What `super(after, instance)` gives."""

    after: type
    instance: Any


def rearranging(function: Any) -> Callable[..., Any] | None:
    """If a function only moves values about, whatever they are, return one that does so here."""
    return Parent if function is super else states.rearranging(function)


def class_of(x: Any) -> type:
    """Return the class whose methods a value has. That of a record is its struct, if it has one."""
    x = x.sample if isinstance(x, Unknown) else x
    return (isinstance(x, Record) and records.struct_of(x.record_dtype)) or type(x)


def is_holder(x: Any) -> bool:
    """Return whether `x` is a state or a captured object, through which arrays can be written."""
    is_debugs = type(x).__module__.startswith("pumice.debug.")
    return not is_debugs and not isinstance(x, list)


def _classes_of(operands: Sequence[Any]) -> list[type]:
    return list(map(class_of, operands))


def _is_host_value(x: Any) -> bool:
    """Return whether `x` is plain Python data, with none of the debug device's values in it."""
    if isinstance(x, tuple):
        return not isinstance(x, StandIn) and all(map(_is_host_value, items_of(x)))
    return not any(type(part).__module__.startswith("pumice.debug.") for part in parts(x))


def _may_overload(operation: Any, operands: Sequence[Any]) -> bool:
    return classes.is_operation(operation) and any(map(is_users, _classes_of(operands)))


def is_left_to_python(operation: Any, operands: tuple[Any, ...], in_place: bool = False) -> bool:
    """Return whether the operands are constants whose own methods Python can simply run."""
    if not _may_overload(operation, operands) or not _is_host_value(operands):
        return False
    return classes.is_left_to_python(operation, _classes_of(operands), in_place)


def overloaded(m: Machine, operation: Any, *operands: Any, in_place: bool = False) -> Any:
    """Apply an operation through the operands' own methods, or return `NotImplemented`."""
    if operands and isinstance(operands[0], states.DictTuple) and classes.is_operation(operation):
        return operation(*operands)
    if not _may_overload(operation, operands):
        return NotImplemented
    for method in classes.methods_for(operation, _classes_of(operands), in_place):
        args = operands[::-1] if method.is_reflected else operands
        result = _call(m, (method.name, method.is_reflected), method.function, args)
        if result is not NotImplemented:
            if operation in classes.TESTS:
                return Unknown(True) if isinstance(result, Unknown) else bool(result)
            return result
    if operation is operator.ne and classes.inverts_equality(_classes_of(operands)):
        equal = overloaded(m, operator.eq, *operands)
        return Unknown(True) if isinstance(equal, Unknown) else not equal
    if fields := states.compared_fields(operation, operands):
        return _call(m, "fields", OF_FIELDS[operation], tuple(fields))
    return NotImplemented


def overloaded_within(m: Machine, operation: Operation, a: Any, b: Any) -> Any:
    """Like `overloaded`, for a step of `min`, `sum` or a tuple comparison, on bare samples."""
    if not _may_overload(operation, (a, b)):
        return NotImplemented
    if fields := states.compared_fields(operation, (a, b)):
        return operation(*fields)
    if is_left_to_python(operation, (a, b)):
        return operation(a, b)
    site, result = m.site, NotImplemented
    for method in classes.methods_for(operation, _classes_of((a, b))):
        args = (b, a) if method.is_reflected else (a, b)
        m.site = _subsite(site, (method.function, *map(type, parts(args))))
        result = m.invoke(method.function, *args)
        if m.is_inferring:  # That gave only a type, and the operands may be constants.
            result = to_sample(_call(m, "value", method.function, args))
        if result is not NotImplemented:
            break
    m.site = site
    return result


def overloaded_step(m: Machine, owner: Any, step: Any, remaining: int) -> Any:
    """Return an item or attribute that a user's class computes, or `MISSING` for an ordinary step.

    `remaining` counts the steps from here to the end of the path.
    """
    if isinstance(owner, Parent):
        return _member(m, remaining, owner.instance, step[1:], owner.after)
    if isinstance(owner, states.DictTuple) and isinstance(step, str) and step in owner:
        return owner[step]
    if not classes.is_held(cls := class_of(owner)):
        return _of_captured(m, owner, step, remaining) if m.captured else MISSING
    if records.is_struct(cls) and isinstance(step, str):
        is_own = step.removeprefix(".") not in (*records.fields(np.dtype(cls)), "dtype")
        return _member(m, remaining, owner, step[1:]) if is_own else MISSING
    if not isinstance(step, str) or not step.startswith("."):
        if (method := own_member(cls, "__getitem__")) is MISSING:
            return MISSING
        key = _plain_key(step)
        is_run = is_left_to_python(operator.getitem, (owner, key))
        return method(owner, key) if is_run else _call(m, remaining, method, (owner, key))
    is_called = (_subsite(m.site, remaining), "call") in m.notes.inner
    if _is_host_value(owner) if m.is_inferring else not is_called:
        return MISSING
    if isinstance(member := own_member(cls, name := step[1:]), property):
        return _call(m, remaining, member.fget, (owner,))
    if not hasattr(cls, name) and not isinstance(owner, StandIn):
        return _call(m, remaining, own_member(cls, "__getattr__"), (owner, name))
    return MISSING


def set_item(m: Machine, owner: Any, steps: Sequence[Any], value: Any) -> bool:
    """If a path ends at an item of a state with a `__setitem__`, call that and return true."""
    *path, key = steps
    for step in path:
        if not isinstance(owner, StandIn) or not isinstance(step, str):
            return False
        owner = dict(zip(type(owner)._fields, items_of(owner), strict=True)).get(step.lstrip("."))
    if not isinstance(owner, states.ObjectTuple):
        return False
    _call(m, "store", own_member(type(owner), "__setitem__"), (owner, _plain_key(key), value))
    return True


def _plain_key(key: Any) -> Any:
    return map_parts(lambda x: int(x) if type(x) is NegativeConstant else x, key)


def _of_captured(m: Machine, owner: Any, step: Any, remaining: int) -> Any:
    """Call a captured object's property if it reads a captured array, or else give `MISSING`."""

    def is_passed(name: str) -> bool:
        return id(inspect.getattr_static(owner, name, None)) in m.captured

    is_named = isinstance(step, str) and is_users(type(owner))
    getter = states.property_over(owner, step[1:], is_passed) if is_named else None
    return _call(m, remaining, getter, (owner,)) if getter else MISSING


def _member(m: Machine, tag: int, instance: Any, name: str, after: type | None = None) -> Any:
    """Read a method, a property or a constant of a class through an instance."""
    cls = instance if isinstance(instance, type) else class_of(instance)
    if isinstance(member := own_member(cls, name, after), property):
        return _call(m, tag, member.fget, (instance,))
    return classes.bind(member, None if instance is cls else instance, classes.origin_of(cls))


def has_own_truth(x: Any) -> bool:
    return any(classes.methods_for(bool, [class_of(x)]))


def _subsite(site: Any, tag: Hashable) -> Any:
    return *site, tag


def _call(m: Machine, tag: Hashable, function: Any, args: tuple[Any, ...]) -> Any:
    site, m.site = m.site, _subsite(m.site, tag)
    result = m.call(function, args, {})
    m.site = site
    return result
