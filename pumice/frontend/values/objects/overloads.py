"""Applies the operators that a user's class defines, and refuses those that would be lost."""

import operator
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from pumice.frontend.values.compound.aggregates import Complex, Record
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import IntMember, Member
from pumice.frontend.values.objects.asking import (
    admit,
    class_of,
    evaluate,
    inline,
    is_python_object,
    member,
)
from pumice.frontend.values.scalars.conversions import negate, truth, type_of
from pumice.frontend.values.scalars.value import Truth, Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language import states
from pumice.language.functions import FUNCTIONS
from pumice.language.python import classes
from pumice.language.python.classes import (
    MISSING,
    Operation,
    StandIn,
    is_users,
    items_of,
    origin_of,
)
from pumice.language.python.stand_ins import OF_FIELDS
from pumice.language.states import DictTuple, ObjectTuple

SEQUENCE_METHODS = ("__iter__", "__len__", "__getitem__", "__reversed__")


def stand_in(t: Trace, x: object) -> Any:
    """Return a Python object of the class that a run-time value has, or else `x` itself."""
    if isinstance(x, List | Member | IntMember):
        return [] if isinstance(x, List) else next(iter(x.enum))
    if not isinstance(x, Value | Complex):
        return x
    is_weak = type_of(t, x.parts[0] if isinstance(x, Complex) else x).weak
    return x.dtype.type(0).item() if is_weak else x.dtype.type(0)


def overloaded(t: Trace, operation: Operation, *operands: object, in_place: bool = False) -> Any:
    """Apply an operation as the operands' own classes define it, or return `NotImplemented`."""
    if isinstance(operands[0], DictTuple):
        return _on_dict(t, operation, *operands)
    if not any(is_users(class_of(x)) for x in operands):
        return NotImplemented
    kinds = [class_of(stand_in(t, x)) for x in operands]
    if is_python_object(operands) and classes.is_left_to_python(operation, kinds, in_place):
        performed = classes.in_place(operation) if in_place else operation
        if classes.is_of_plain_flags(operation, kinds):
            return performed(*operands)
        return evaluate(t, performed, *operands)
    declined = None
    for method in classes.methods_for(operation, kinds, in_place, partial(member, t)):
        args = operands[::-1] if method.is_reflected else operands
        result = inline(t, class_of(args[0]), method.name, method.function, args)
        if result is not NotImplemented:
            return _as_truth(t, method.name, result) if operation in classes.TESTS else result
        declined = method if method.name == f"__{classes.STEMS[operation]}__" else declined
    if declined:
        return _after_declining(t, operation, declined.name, operands)
    if operation is operator.ne and classes.inverts_equality(kinds):
        return negate(t, holds(t, overloaded(t, operator.eq, *operands)))
    if any(isinstance(x, ObjectTuple) for x in operands):
        return _without_method(t, operation, operands)
    if issubclass(kinds[0], np.generic) and isinstance(operands[-1], tuple):
        if any(classes.methods_for(operation, [float, *kinds[1:]])):
            message = f"a NumPy number would take {describe(operands[-1])} for an array here"
            help = "set `__array_ufunc__ = None` in the class, so that its own operator is used"
            raise t.error("type", message, help)
    return NotImplemented


def of_struct(t: Trace, name: str, *operands: object) -> Any:
    """Like `overloaded`, given the name of an operation, and only where an operand is a record."""
    if not any(isinstance(x, Record) for x in operands):
        return NotImplemented
    operation = operator.matmul if name == "matmul" else FUNCTIONS[name].operator
    return overloaded(t, operation, *operands) if operation else NotImplemented


def sets_items(t: Trace, x: object) -> bool:
    return isinstance(x, ObjectTuple) and member(t, type(x), "__setitem__") is not MISSING


def set_item(t: Trace, state: object, key: object, value: object) -> None:
    cls = type(state)
    inline(t, cls, "__setitem__", member(t, cls, "__setitem__"), [state, key, value])


def _on_dict(t: Trace, operation: Operation, entries: Any, *others: Any) -> Any:
    is_joined = operation is operator.or_ and isinstance(others[0], DictTuple)
    if operation not in (operator.getitem, operator.contains, len, bool) and not is_joined:
        raise t.error("type", f"`{operation.__name__}` does not take a dict in a kernel")
    if others and not is_joined and not isinstance(others[0], str):
        message = "a dict's key must be a string that is known when the kernel is compiled"
        raise t.error("not-constant", message)
    try:
        return admit(t, operation(entries, *others), f"the entry {others}")
    except KeyError as error:
        keys = ", ".join(map(repr, entries))
        raise t.error("attribute", f"this dict has no key {error}: it has {keys}") from None


def _without_method(t: Trace, operation: Operation, operands: Sequence[object]) -> Any:
    """Finish an operation for which an object's class has no method. A tuple's would be wrong."""
    left, right = operands[0], operands[-1]
    if operation is bool:
        return True
    if fields := states.compared_fields(operation, operands):
        return inline(t, type(left), "__eq__", OF_FIELDS[operation], fields)
    if operation in (operator.eq, operator.ne):
        is_comparable = all(not is_users(type(x)) or isinstance(x, StandIn) for x in operands)
        if is_comparable and origin_of(type(left)) is not origin_of(type(right)):
            return operation is operator.ne
    elif operation is operator.contains and not isinstance(left, ObjectTuple):
        return NotImplemented
    shown = " and ".join(map(describe, operands))
    raise t.error("type", f"no method `__{classes.STEMS[operation]}__` takes {shown}")


def _as_truth(t: Trace, name: str, result: object) -> Any:
    if name == "__bool__" and not isinstance(stand_in(t, result), bool):
        message = f"`__bool__` must return a Python `bool`, not {describe(result)}"
        raise t.error("type", message, "write `return bool(...)`")
    return holds(t, result)


def _after_declining(t: Trace, operation: Operation, name: str, operands: Sequence[object]) -> Any:
    """Finish an operation that a class's own method has declined. Only `==` and `!=` can be."""
    left, right = operands[0], operands[-1]
    if operation in (operator.eq, operator.ne) and type(left) is not type(right):
        if isinstance(left, tuple) != isinstance(right, tuple):
            return operation is operator.ne
        if not all(is_users(type(x)) for x in (left, right)):
            return NotImplemented
    shown = " and ".join(map(describe, operands))
    raise t.error("type", f"`{name}` returns `NotImplemented` for {shown}")


def holds(t: Trace, x: object) -> Truth:
    """Return whether `x` counts as true, by its class's `__bool__` or `__len__` if it has one."""
    own = overloaded(t, bool, x)
    result = truth(t, x) if own is NotImplemented else own
    t.choices += not isinstance(result, Value)
    return result


def check_has_identity(t: Trace, left: object, right: object) -> None:
    """Refuse `is` between two objects of one class, if a kernel has only the parts of either."""
    is_held = isinstance(left, StandIn) or isinstance(right, StandIn)
    if is_held and origin_of(type(left)) is origin_of(type(right)):
        message = f"a kernel has only the parts of {describe(left)}, so `is` cannot tell which"
        raise t.error("type", message, "compare a field, or use an enum")


def check_plain(t: Trace, x: object, methods: Sequence[str] = SEQUENCE_METHODS) -> None:
    """Refuse a tuple, or one inside it, whose class has its own version of any of these methods."""
    if isinstance(x, StandIn) and "__iter__" in methods:
        help = "use `.keys()`, `.values()` or `.items()`" if isinstance(x, DictTuple) else None
        raise t.error("type", f"{describe(x)} is not a sequence", help)
    if isinstance(x, tuple):
        _refuse_own(t, x, methods)
        for part in items_of(x):
            if not isinstance(part, StandIn):
                check_plain(t, part, methods)


def iterated(t: Trace, x: tuple[object, ...]) -> tuple[Any, ...]:
    """Return the items that a loop over a tuple meets."""
    if isinstance(x, DictTuple):
        return x.keys()
    if is_users(type(x)) and member(t, type(x), "__iter__") is not MISSING:
        _refuse_own(t, x, ["__iter__"])
    if isinstance(x, ObjectTuple):
        raise t.error("type", f"{describe(x)} is not a sequence", "name the fields that you need")
    return items_of(x)


def _refuse_own(t: Trace, x: object, methods: Sequence[str]) -> None:
    if name := classes.first_defined(type(x), methods):
        message = f"`{type(x).__name__}` has its own `{name}`, which a kernel cannot use here"
        raise t.error("type", message, "make a plain tuple of the fields that you need")
