"""The two ways of asking an object, and what a kernel may take of an answer."""

from collections.abc import Sequence
from types import FunctionType, MethodType
from typing import Any

import numpy as np

from pumice.frontend.values.compound.aggregates import Record, lift
from pumice.frontend.values.scalars.value import describe
from pumice.frontend.values.trace import Trace
from pumice.language import records
from pumice.language.captures import UnlistedCapture, holds_array
from pumice.language.dtypes import as_plain, is_subclass_number
from pumice.language.names import Constant
from pumice.language.python import classes
from pumice.language.python.classes import (
    MISSING,
    Operation,
    StandIn,
    items_of,
    origin_of,
    own_member,
)
from pumice.language.states import ObjectTuple

CONVERSIONS = ("__float__", "__int__", "__index__", "__complex__")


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


def class_of(x: object) -> type:
    """Return the class whose methods a value has. That of a record is its struct, if it has one."""
    return (isinstance(x, Record) and records.struct_of(x.kind)) or type(x)


def inline(t: Trace, cls: type, name: str, function: object, args: Sequence[object]) -> Any:
    if not isinstance(function, FunctionType):
        message = f"`{cls.__name__}.{name}` is not a plain Python function"
        raise t.error("unsupported-call", message, "write it with `def`")
    if t.source is None:  # The builder would leave it to Python, which knows no record's class.
        return t.dispatch.inline(t, function, args, {})
    return t.invoke(function, *args)


def check_keeps_operators(t: Trace, x: object) -> None:
    """Refuse a constant with operators of its own, which it would lose as a run-time number."""
    if name := classes.own_operator(type(x)):
        message = f"{describe(x)} would become a plain number here, and lose its `{name}`"
        raise t.error("type", message, "convert it first, as with `x.real`, or use a named tuple")
