"""Finds the type of a number, and converts a number to another type, an index or a truth value.

The functions that take an `object` raise a `CompileError` unless it is a number.
"""

from enum import Enum
from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, f32
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.types import VALUE_TYPES
from pumice.frontend.values.scalars import rules
from pumice.frontend.values.scalars.value import (
    Index,
    Numeric,
    Operators,
    Truth,
    Value,
    describe,
    is_numeric,
)
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, remedies
from pumice.language.dtypes import INT64, KINDS, DType, Number
from pumice.language.signature import BOOLEAN, FLOAT, INT, Scalar

_WITH_OWN_TRUTH = (str, tuple, range, frozenset, Enum)


def as_number(t: Trace, x: object) -> Numeric:
    """Return `x` itself, once it is known to be a real number that this kernel can use."""
    if is_numeric(x):
        if isinstance(x, Value) and x.trace is not t:
            raise t.error("foreign-value", "this value belongs to another builder")
        return x
    if rank_problem := getattr(x, "rank_problem", None):
        help = f"give one index for each axis; {remedies.ROWS}"
        raise t.error("rank", rank_problem, help, blames_argument=True)
    help = getattr(x, "instead_of_number", None) if hasattr(type(x), "instead_of_number") else None
    raise t.error("type", f"a number is needed here, not {describe(x)}", help)


def type_of(t: Trace, x: object) -> Scalar:
    """Return the type of a real number. That of a Python number is weak."""
    if isinstance(x, Value) and x.trace is t:
        return x.type
    number = as_number(t, x)
    return number.type if isinstance(number, Value) else python_type(t, Scalar.of(number))


def python_type(t: Trace, type: Scalar) -> Scalar:
    """Return `type`, or the kernel's `float=` option if that replaces Python's `float`."""
    return Scalar(t.float_type) if t.float_type and type == FLOAT else type


def promote(t: Trace, first: Scalar, *others: Scalar) -> Scalar:
    """Return the type in which numbers of these types meet."""
    for other in others:
        common = rules.promote(first, other, t.float_type)
        if common is None:
            message = f"no integer type holds both {first} and {other}"
            raise t.error(
                "mixed-signs", message, "cast one side, with `pm.uint64(x)` or `pm.int64(x)`"
            )
        first = common
    return first


def cast_constant(t: Trace, x: Number, dtype: DType) -> Any:
    is_python_float = Scalar.of(x) == FLOAT
    return dtypes.cast(
        dtypes.cast(x, t.float_type) if is_python_float and t.float_type else x, dtype
    )


def cast(t: Trace, x: object, dtype: DType) -> SSAValue:
    """Convert a number as a store does, which never faults."""
    x, target = as_number(t, x), VALUE_TYPES[dtype]
    if not isinstance(x, Value):
        return t.constant(cast_constant(t, x, dtype), target)
    if (source := x.dtype) == dtype:
        return x.ssa
    match KINDS[source], KINDS[dtype]:
        case kind, "bool":
            return t.compare("une" if kind == "float" else "ne", x.ssa, 0)
        case "float", "float":
            value = x.ssa
            if source.itemsize == dtype.itemsize:
                value, source = t.convert(arith.ExtFOp, value, f32), dtypes.FLOAT32
            return t.convert(
                arith.ExtFOp if source.itemsize < dtype.itemsize else arith.TruncFOp, value, target
            )
        case "float", kind:
            return t.convert(
                kernel.ToIntOp, x.ssa, target, unsigned=UnitAttr() if kind == "unsigned" else None
            )
        case kind, "float":
            return t.convert(arith.SIToFPOp if kind == "signed" else arith.UIToFPOp, x.ssa, target)
        case kind, _:
            return t.resize(x.ssa, target, signed=kind == "signed")


def check_fits(t: Trace, x: Number, dtype: DType) -> None:
    """Refuse a constant that is out of the range of a dtype."""
    if (
        isinstance(x, int)
        and dtypes.is_integer(dtype)
        and int(x) not in dtypes.integer_range(dtype)
    ):
        shown = x if x.bit_length() < 256 else f"a {x.bit_length()}-bit integer"
        help = "cast the other side to a wider type, or this one to wrap it"
        raise t.error("integer-range", f"{shown} is out of range for {dtype.name}", help)
    if dtype == dtypes.float8_e4m3fn and x == x and np.isnan(dtypes.cast(x, dtype)):
        message = f"{x} would become NaN, since {dtype.name} ends at 448"
        raise t.error("float-range", message, "cast the other side to `pm.float32`")


def adopt(t: Trace, x: object, type: Scalar) -> SSAValue:
    """Convert an operand to the type that it has met.

    Where NumPy raises because a Python integer does not fit, a constant is an error and a run-time
    value is a fault.
    """
    if not isinstance(x := as_number(t, x), Value):
        check_fits(t, x, type.dtype)
    elif x.type.weak and x.dtype == INT64 != type.dtype and dtypes.is_integer(type.dtype):
        valid = dtypes.integer_range(type.dtype)
        fits = t.compare("sge", x.ssa, valid.start)
        if type.dtype.itemsize < 8:
            fits = t.and_(fits, t.compare("slt", x.ssa, valid.stop))
        t.assert_(fits, f"Python integer {{}} is out of range for {type}", x.ssa)
    return cast(t, x, type.dtype)


def as_index(t: Trace, x: object, role: str) -> Index:
    """Convert an integer of any type to a Python `int`. `role` says what it is for, in an error."""
    if not is_numeric(x):
        raise t.error("type", f"{role} must be an integer, not {describe(x)}")
    type = type_of(t, x)
    is_flag = type == BOOLEAN and role != "an index"  # which NumPy would take for a mask
    if not is_flag and not dtypes.is_integer(type.dtype):
        help = "use `int(...)`, or divide integers with `//` in place of `/`"
        raise t.error("type", f"{role} must be an integer, not a {type}", help)
    return Value(t, cast(t, x, INT64), INT) if isinstance(x, Value) else int(x)


def constant_index(t: Trace, x: object, role: str) -> int:
    """Return an integer that must be known when the kernel is compiled."""
    number = as_index(t, x, role)
    if isinstance(number, Value):
        help = "use a literal, a captured value or a `pm.Const[int]` parameter"
        raise t.error("not-constant", f"{role} must be known when the kernel is compiled", help)
    t.choices += 1
    return number


def truth(t: Trace, x: object) -> Truth:
    """Return `bool(x)`, at run time if need be."""
    if (
        isinstance(x, Operators)
        and not isinstance(x, Value)
        and isinstance(differs := x != 0, Value)
    ):
        x = differs  # of a complex number
    if isinstance(x, Value):
        return Value(t, cast(t, x, dtypes.BOOL), BOOLEAN)
    if own := getattr(type(x), "__pumice_truth__", None):  # of a list or an enum's member
        return own(x)
    if dtypes.is_number(x) or x is None or isinstance(x, _WITH_OWN_TRUTH) or callable(x):
        return bool(x)
    help = getattr(type(x), "INSTEAD_OF_TRUTH", "compare one of its elements or attributes")
    raise t.error("type", f"{describe(x)} is neither true nor false", help)


def negate(t: Trace, x: object) -> Truth:
    """Return `not x`, at run time if need be."""
    holds = truth(t, x)
    return Value(t, t.not_(holds.ssa), BOOLEAN) if isinstance(holds, Value) else not holds
