"""Python's `is`, and `in` of whatever needs no comparison with each item in turn."""

from collections.abc import Iterable
from enum import Enum, EnumType, Flag
from functools import partial, reduce
from typing import Any

import numpy as np
from xdsl.ir import BlockArgument

from pumice.frontend.values import enums, objects, ordering
from pumice.frontend.values.compound.aggregates import Vector
from pumice.frontend.values.compound.arrays import ArrayValue
from pumice.frontend.values.compound.iterators import Range
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import IntMember, Member, enum_of
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import is_static
from pumice.frontend.values.scalars.arithmetic import choose, converted, operate
from pumice.frontend.values.scalars.conversions import negate, truth, type_of
from pumice.frontend.values.scalars.value import Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes
from pumice.language.errors import CompileError
from pumice.language.python.classes import items_of
from pumice.language.signature import BOOLEAN, INT, Scalar


def is_same(t: Trace, a: Traced, b: Traced) -> Any:
    """Return `a is b`. A NumPy bool is not `True`, as in Python."""
    if isinstance(a, ArrayValue) or isinstance(b, ArrayValue):
        return _is_same_array(t, a, b)
    if a is not b and _may_be_same_arguments(a, b):
        raise _unknown_identity(t, "tuples of arrays")
    if is_static((a, b)) or a is None or b is None:
        return a is b
    for x, other in ((a, b), (b, a)):
        may_be_member = isinstance(other, Value) and other.type.is_subclass and not enum_of(other)
        if isinstance(x, Member) or (isinstance(x, IntMember) and not may_be_member):
            return enums.is_same(t, x, other)
        if _is_python_bool(x) and _is_python_bool(other):
            return operate(t, "equal", x, other) if isinstance(x, Value) else _as(t, other, x)
    if any(type(x) is bool or (isinstance(x, Enum) and not is_numeric(x)) for x in (a, b)):
        return False
    if isinstance(a, List) and isinstance(b, List) and (a is b or (a.is_known and b.is_known)):
        return a is b
    raise t.error("type", "`is` cannot tell run-time values apart", "use `==`")


def _is_same_array(t: Trace, a: Traced, b: Traced) -> bool:
    if a is b or not isinstance(a, ArrayValue) or not isinstance(b, ArrayValue):
        return a is b
    if (a.dtype, a.ndim) == (b.dtype, b.ndim) and not is_static((a, b)):
        help = "keep a flag or an index that says which one was chosen, and compare that"
        raise t.error("type", "`is` cannot tell apart arrays that the run chooses or slices", help)
    if _may_be_same_arguments(a, b):
        raise _unknown_identity(t, "arrays")
    return False


def _may_be_same_arguments(a: object, b: object) -> bool:
    """Return whether a launch may have passed one array, or one tuple of them, as both."""
    if isinstance(a, tuple) and isinstance(b, tuple) and type(a) is type(b) and len(a) == len(b):
        return any(map(_may_be_same_arguments, items_of(a), items_of(b)))
    if not isinstance(a, ArrayValue) or not isinstance(b, ArrayValue):
        return False
    are_arguments = all(
        x.is_uncut and not x.mapping and isinstance(x.ssa, BlockArgument) for x in (a, b)
    )
    return are_arguments and a.ssa is not b.ssa and (a.dtype, a.ndim) == (b.dtype, b.ndim)


def _unknown_identity(t: Trace, things: str) -> CompileError:
    message = f"`is` cannot tell whether a launch has passed one object for these two {things}"
    return t.error("type", message, "test it outside the kernel and pass a flag, or use an index")


def _is_python_bool(x: object) -> bool:
    return type(x) is bool or (isinstance(x, Value) and x.type == BOOLEAN)


def _as(t: Trace, flag: Traced, wanted: object) -> Any:
    return flag if wanted else negate(t, flag)


def contains(t: Trace, items: Traced, x: Traced) -> Any:
    """Return `x in items`, or `NotImplemented` if `x` must be compared with each item in turn."""
    match items:
        case range() | Range():
            return _is_in_range(t, items, x)
        case str() if isinstance(x, str):
            return x in items
        case str():
            raise t.error("type", f"only a constant string can be in a string, not {describe(x)}")
        case frozenset() if objects.is_python_object(x):
            return x in items
        case frozenset():
            return is_in_set(t, sorted(items, key=repr), x)
        case EnumType() if isinstance(x, Enum | Member | IntMember):
            return issubclass(enum_of(x) or type(x), items)
        case Vector() if is_numeric(x):
            rows = (row.parts if isinstance(row, Vector) else [row] for row in items.parts)
            return _any(t, (ordering.equal(t, item, x) for row in rows for item in row))
        case _ if issubclass(enum_of(items) or object, Flag):
            return enums.has_flags(t, items, x)
        case _:
            return NotImplemented


def is_in_set(t: Trace, members: Iterable[Any], x: Traced) -> Any:
    """Return whether `x` is in the set of some values, which tells numbers apart as hashes do."""
    if isinstance(x, List | Vector):
        raise t.error("type", f"{describe(x)} cannot be in a set", "make a `tuple` of it")
    return _any(t, (_is_same_key(t, member, x) for member in members))


def _is_same_key(t: Trace, a: Any, b: Any) -> Any:
    if is_numeric(a) and is_numeric(b):
        return enums.equals_exactly(t, a, b)
    if not isinstance(a, tuple) or not isinstance(b, tuple):
        return isinstance(a, tuple) == isinstance(b, tuple) and ordering.equal(t, a, b)
    pairs = (_is_same_key(t, *pair) for pair in zip(a, b, strict=False))
    return len(a) == len(b) and _all(t, pairs)


def _any(t: Trace, tests: Iterable[Any]) -> Any:
    found = [truth(t, x) for x in tests]
    unknown = [x for x in found if isinstance(x, Value)]
    if any(x is True for x in found) or not unknown:
        return any(x is True for x in found)
    return reduce(partial(operate, t, "bitwise_or"), unknown)


def _all(t: Trace, tests: Iterable[Any]) -> Any:
    found = [x for test in tests if (x := truth(t, test)) is not True]
    if any(x is False for x in found) or not found:
        return not found
    return reduce(partial(operate, t, "bitwise_and"), found)


def _is_in_range(t: Trace, span: range | Range, x: Traced) -> Any:
    if x is None or isinstance(x, str | tuple | List):
        return False
    start, stop, step, apply = span.start, span.stop, span.step, partial(operate, t)
    tests = []
    if dtypes.is_float(type_of(t, x).dtype):
        x, real = converted(t, x, INT), x
        tests.append(apply("equal", x, real))

    def is_between(reaches: str, passes: str) -> Any:
        return _all(t, (apply(reaches, x, start), apply(passes, x, stop)))

    upward = partial(is_between, "greater_equal", "less")
    downward = partial(is_between, "less_equal", "greater")
    if isinstance(step, int):
        tests.append(upward() if step > 0 else downward())
    else:
        tests.append(choose(t, apply("greater", step, 0), upward(), downward()))
    if not isinstance(step, int) or abs(step) > 1:
        # The distance may need all 64 bits.
        unsigned = partial(converted, t, type=Scalar(np.dtype(np.uint64)))
        ahead, behind = (apply("subtract", *map(unsigned, p)) for p in ((x, start), (start, x)))
        distance = choose(t, apply("greater", step, 0), ahead, behind)
        tests.append(
            apply("equal", apply("remainder", distance, unsigned(apply("absolute", step))), 0)
        )
    return _all(t, tests)
