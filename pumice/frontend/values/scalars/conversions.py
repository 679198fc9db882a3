"""Finds the type of a number, and converts a number to another type, an index or a truth value.

The functions that take an `object` raise a `CompileError` unless it is a number.
"""

from typing import Any

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, f32
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.types import VALUE_TYPES
from pumice.frontend.values.scalars import rules
from pumice.frontend.values.scalars.value import Operators, Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, remedies
from pumice.language.dtypes import INT64, KINDS, DType, Number
from pumice.language.signature import BOOLEAN, FLOAT, Scalar


def type_of(t: Trace, x: Any) -> Scalar:
    if isinstance(x, Value):
        if x.trace is not t:
            raise t.error("foreign-value", "this value belongs to another builder")
        return x.type
    if rank_problem := getattr(x, "rank_problem", None):
        help = f"give one index for each axis; {remedies.ROWS}"
        raise t.error("rank", rank_problem, help, blames_argument=True)
    if not dtypes.is_number(x):
        help = x.instead_of_number if hasattr(type(x), "instead_of_number") else None
        raise t.error("type", f"a number is needed here, not {describe(x)}", help)
    return python_type(t, Scalar.of(x))


def python_type(t: Trace, type: Scalar) -> Scalar:
    """Apply the kernel's `float=` option."""
    return Scalar(t.float_type) if t.float_type and type == FLOAT else type


def promote(t: Trace, first: Scalar, *others: Scalar) -> Scalar:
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


def cast(t: Trace, x: Any, dtype: DType) -> SSAValue:
    """Convert as a store does. It never faults."""
    source, target = type_of(t, x).dtype, VALUE_TYPES[dtype]
    if not isinstance(x, Value):
        return t.constant(cast_constant(t, x, dtype), target)
    if source == dtype:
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


def adopt(t: Trace, x: Any, type: Scalar) -> SSAValue:
    """Convert an operand to the type that it has met. Where NumPy raises because a Python integer
    does not fit, a constant is an error and a run-time value a fault."""
    if not isinstance(x, Value):
        check_fits(t, x, type.dtype)
    elif x.type.weak and x.dtype == INT64 != type.dtype and dtypes.is_integer(type.dtype):
        valid = dtypes.integer_range(type.dtype)
        fits = t.compare("sge", x.ssa, valid.start)
        if type.dtype.itemsize < 8:
            fits = t.and_(fits, t.compare("slt", x.ssa, valid.stop))
        t.assert_(fits, f"Python integer {{}} is out of range for {type}", x.ssa)
    return cast(t, x, type.dtype)


def as_index(t: Trace, x: Any, role: str) -> Value | int:
    """An integer of any type as a Python `int`."""
    is_flag = is_numeric(x) and type_of(t, x) == BOOLEAN and role != "an index"  # NumPy would mask
    if not is_flag and (not is_numeric(x) or not dtypes.is_integer(type_of(t, x).dtype)):
        kind = f"a {type_of(t, x)}" if is_numeric(x) else describe(x)
        help = (
            "use `int(...)`, or divide integers with `//` in place of `/`"
            if is_numeric(x)
            else None
        )
        raise t.error("type", f"{role} must be an integer, not {kind}", help)
    return Value(t, cast(t, x, INT64), Scalar(INT64, weak=True)) if isinstance(x, Value) else int(x)


def constant_index(t: Trace, x: Any, role: str) -> int:
    number = as_index(t, x, role)
    if isinstance(number, Value):
        help = "use a literal, a captured value or a `pm.Const[int]` parameter"
        raise t.error("not-constant", f"{role} must be known when the kernel is compiled", help)
    t.choices += 1
    return number


def truth(t: Trace, x: Any) -> Value | bool:
    if (
        isinstance(x, Operators)
        and not isinstance(x, Value)
        and isinstance(differs := x != 0, Value)
    ):
        x = differs  # of a complex number
    if isinstance(x, Value):
        return Value(t, cast(t, x, dtypes.BOOL), BOOLEAN)
    if dtypes.is_number(x) or x is None or isinstance(x, str | tuple | range) or callable(x):
        return bool(x)
    help = getattr(type(x), "INSTEAD_OF_TRUTH", "compare one of its elements or attributes")
    raise t.error("type", f"{describe(x)} is neither true nor false", help)


def negate(t: Trace, x: Any) -> Value | bool:
    holds = truth(t, x)
    return Value(t, t.not_(holds.ssa), BOOLEAN) if isinstance(holds, Value) else not holds
