"""The one place where the front end asks something of a user's object.

A user's code takes part in compiling in one of two ways, and neither can go stale.

- It is inlined, as `Dual(x, 1.0) * 2` inlines `Dual.__mul__`. The names that it reads are recorded
  as any function's are, and so is the method's place in its class.
- Python runs it on constants, as for `grid.dt` or `mode == other`. That goes through the trace's
  `Captures`, so each launch runs it again and compares the result.
"""

import inspect
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

from pumice.frontend.values.compound.aggregates import Complex, Record, lift
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import IntMember, Member
from pumice.frontend.values.scalars.conversions import negate, truth, type_of
from pumice.frontend.values.scalars.value import Truth, Value, describe
from pumice.frontend.values.trace import Trace
from pumice.language import records, states
from pumice.language.captures import Unlisted, UnlistedAttribute, UnlistedCapture, holds_array
from pumice.language.dtypes import as_plain, is_subclass_number
from pumice.language.errors import CompileError
from pumice.language.functions import FUNCTIONS
from pumice.language.names import Constant
from pumice.language.python import classes
from pumice.language.python.classes import (
    MISSING,
    Operation,
    StandIn,
    is_users,
    items_of,
    origin_of,
    own_member,
)
from pumice.language.python.stand_ins import OF_FIELDS
from pumice.language.states import DictTuple, ObjectTuple

SEQUENCE_METHODS = ("__iter__", "__len__", "__getitem__", "__reversed__")
CONVERSIONS = ("__float__", "__int__", "__index__", "__complex__")

_PASSING_ON = {"super", "tuple", "__new__", "__class__"}
"""A `__new__` that names no more than these can only work on its own arguments."""


def admit(t: Trace, value: object, name: str) -> Any:
    """Refuse a captured value whose contents could change with no record seeing it."""
    if isinstance(value, ObjectTuple):  # Each attribute is admitted if it is read.
        return value
    if isinstance(value, tuple):
        parts = [admit(t, part, name) for part in items_of(value)]
        return tuple(parts) if type(value) is tuple else value
    if isinstance(value, list | dict | set | bytearray) or holds_array(value):
        message = f"`{name}` is {describe(value)}, whose contents could change unseen"
        frozen = {dict: "a named tuple", set: "a `frozenset`"}.get(type(value), "a tuple")
        help = f"pass it as an argument, or make it {frozen}"
        if isinstance(value, list | np.ndarray):
            help = "make it a tuple, or freeze it with `pm.constant(...)`, or pass it as an array"
        error = t.error("captured-mutable", message, help)
        if holds_array(value) and (record := t.captures.record_holding(value)):
            raise UnlistedCapture(error, t.captures, record, name)
        raise error
    if isinstance(value, Constant):
        t.constant_names.setdefault(value, name)
    if isinstance(value, complex):
        check_keeps_operators(t, value)
    elif is_subclass_number(value) and (own := classes.first_defined(type(value), CONVERSIONS)):
        # Python converts unasked in many places, such as `math.sqrt(x)`, where kernels do not.
        convert = {"__float__": float, "__complex__": complex}.get(own, int)
        if t.captures.evaluate(convert, (value,)) != convert(as_plain(value)):
            message = f"`{name}` is {describe(value)}, whose `{own}` does not give its value"
            raise t.error("type", message, "convert it outside the kernel")
    return lift(t, classes.as_method(value))


def is_python_object(x: object) -> bool:
    """Return whether `x` means the same outside the compiler, so Python can be asked about it."""
    if isinstance(x, tuple):
        return not isinstance(x, StandIn) and all(map(is_python_object, items_of(x)))
    if isinstance(x, slice):
        return is_python_object((x.start, x.stop, x.step))
    if isinstance(x, MethodType):
        return is_python_object(x.__self__)
    return not type(x).__module__.startswith("pumice.frontend.")


def evaluate(t: Trace, operation: Operation, *operands: object) -> Any:
    """Have Python perform an operation on constants, now and before each launch."""
    try:
        return admit(t, t.captures.evaluate(operation, operands), "the result")
    except TypeError as error:
        raise t.error("type", str(error)) from None


def member(t: Trace, cls: type, name: str) -> Any:
    """Return what a class defines under a name, or `MISSING`.

    A launch notices when that changes.
    """
    found, cls = own_member(cls, name), origin_of(cls)
    # `getattr` gives a new object each time for a method that only the metaclass has.
    may_be_added = any(name in vars(base) for base in cls.__mro__) or not hasattr(type(cls), name)
    if found is not MISSING or may_be_added:
        t.captures.attribute(cls, name)
    return found


# Attributes


@dataclass(frozen=True, eq=False)
class Parent:
    """What `super(after, instance)` gives."""

    DESCRIPTION = "`super()`"

    after: type
    instance: object


def class_of(x: object) -> type:
    """Return the class whose methods a value has. That of a record is its struct, if it has one."""
    return (isinstance(x, Record) and records.struct_of(x.kind)) or type(x)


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
        value = _inline(t, type(owner), name, getter, [owner])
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
        return _inline(t, cls, name, found.fget, [instance])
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
            return _inline(t, cls, name, member(t, cls, name).fget, [owner])
        if own is MISSING:
            fallback = member(t, cls, "__getattr__")
            return (
                fallback if fallback is MISSING else _inline(t, cls, name, fallback, [owner, name])
            )
        if isinstance(own, classmethod | staticmethod) or not hasattr(type(own), "__get__"):
            return t.captures.attribute(cls, name)
    message = f"a kernel cannot compute `{name}` of {describe(owner)} that holds run-time values"
    raise t.error("attribute", message, "make it a field, a method or a plain `property`")


def _inline(t: Trace, cls: type, name: str, function: object, args: Sequence[object]) -> Any:
    if not isinstance(function, FunctionType):
        message = f"`{cls.__name__}.{name}` is not a plain Python function"
        raise t.error("unsupported-call", message, "write it with `def`")
    if t.source is None:  # The builder would leave it to Python, which knows no record's class.
        return t.dispatch.inline(t, function, args, {})
    return t.invoke(function, *args)


def watch_dtypes(t: Trace, args: Sequence[object]) -> None:
    """Record each argument's `dtype`, since NumPy takes any object that has one for that type."""
    for x in args:
        is_known = records.is_struct(x) or isinstance(x, classes.VALUE_CLASSES)
        if is_users(x if isinstance(x, type) else type(x)) and not is_known and hasattr(x, "dtype"):
            t.captures.attribute(x, "dtype")


# Operators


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
        result = _inline(t, class_of(args[0]), method.name, method.function, args)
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
    _inline(t, cls, "__setitem__", member(t, cls, "__setitem__"), [state, key, value])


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
        return _inline(t, type(left), "__eq__", OF_FIELDS[operation], fields)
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


def check_keeps_operators(t: Trace, x: object) -> None:
    """Refuse a constant with operators of its own, which it would lose as a run-time number."""
    if name := classes.own_operator(type(x)):
        message = f"{describe(x)} would become a plain number here, and lose its `{name}`"
        raise t.error("type", message, "convert it first, as with `x.real`, or use a named tuple")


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


# Making states


def is_structural(function: object) -> bool:
    """Return whether `restructure` makes the calls of a function."""
    return function is super or states.rearranging(function) is not None


def restructure(
    t: Trace, function: Any, args: Sequence[Any], keywords: Mapping[str, object]
) -> Any:
    """Call `super`, a dataclass, or another function that only moves the parts of states."""
    if function is super:
        if len(args) != 2 or keywords or not isinstance(args[0], type):
            raise t.error("arguments", "`super()` needs a class, and is not in a method here")
        return Parent(*args)
    if isinstance(function, type):
        t.captures.attribute(t.captures.attribute(function, "__init__"), "__defaults__")
    rearrange = states.rearranging(function)
    assert rearrange is not None
    try:
        return rearrange(*args, **keywords)
    except TypeError as error:
        raise t.error("arguments", f"in this call of `{function.__name__}`: {error}") from None


def construct(t: Trace, cls: Any, args: Sequence[object], keywords: Mapping[str, object]) -> Any:
    """Call the class of a named tuple."""
    bases = [x for x in cls.__mro__ if "__new__" in vars(x) and is_users(x)]
    makers = [x.__new__ for x in bases]
    is_simple = own_member(cls, "__init__") is MISSING and all(map(_only_passes_on, makers))
    if not is_simple and is_python_object((*args, *keywords.values())):
        return evaluate(t, partial(cls, **keywords), *args)
    if not is_simple:
        message = f"a kernel cannot run the constructor of `{cls.__name__}` on run-time values"
        help = "compute the fields in a function or a class method, and keep `__new__` as it was"
        raise t.error("unsupported-call", message, help)
    if len(makers) > 1 or len(args) + len(keywords) < len(cls._fields):
        maker = t.captures.attribute(cls, "__new__")
        for function in (maker, *makers[1:]):
            t.captures.attribute(function, "__defaults__")
            keywords_of(t, function.__kwdefaults__ or {})
    try:
        return cls(*args, **keywords)
    except TypeError as error:
        raise t.error("arguments", str(error)) from None


def _only_passes_on(maker: object) -> bool:
    if not isinstance(maker, FunctionType):
        return False
    code = maker.__code__
    has_inner = any(map(inspect.iscode, code.co_consts))
    names = {*code.co_names, *code.co_freevars}
    return classes.is_generated(maker) or (names <= _PASSING_ON and not has_inner)


def keywords_of(t: Trace, keywords: dict[str, Any]) -> dict[str, Any]:
    """Read and record the entries of a dict of keywords or defaults, which anyone may change."""
    return {name: t.captures.name(keywords, name) for name in keywords}
