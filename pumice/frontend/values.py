"""Numbers that are known only at run time, and conversions between their types."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any, ClassVar, NoReturn, TypeAlias

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, f32
from xdsl.ir import SSAValue

from pumice.dialects import kernel
from pumice.dialects.types import VALUE_TYPES
from pumice.frontend import rules
from pumice.frontend.trace import Trace
from pumice.language import dtypes, remedies
from pumice.language.dtypes import INT64, KINDS, DType, Number
from pumice.language.signature import BOOLEAN, FLOAT, Scalar

UPDATES = ("add", "subtract", "bitwise_and", "bitwise_or", "bitwise_xor")
"""The augmented assignments that lose no update to an argument, in a launch by size."""


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Operators, *other: Any) -> Any:
        from pumice.frontend.operators import apply  # which makes values in turn

        return apply(self.trace, name, *((*other, self) if reflected else (self, *other)))

    return method


def _all_ways(name: str) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    def in_place(self: Operators, other: Any) -> Any:
        return self._updated(name, other)  # pyright: ignore[reportPrivateUsage]

    return _operator(name), _operator(name, reflected=True), in_place


class Operators:
    """Python's operators and NumPy's ufuncs, which write operations."""

    trace: Trace
    _loop: object
    """The builder's loop in which this was made."""

    __matmul__, __rmatmul__, __imatmul__ = _all_ways("matmul")
    __add__, __radd__, __iadd__ = _all_ways("add")
    __sub__, __rsub__, __isub__ = _all_ways("subtract")
    __mul__, __rmul__, __imul__ = _all_ways("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _all_ways("divide")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _all_ways("floor_divide")
    __mod__, __rmod__, __imod__ = _all_ways("remainder")
    __pow__, __rpow__, __ipow__ = _all_ways("power")
    __lshift__, __rlshift__, __ilshift__ = _all_ways("left_shift")
    __rshift__, __rrshift__, __irshift__ = _all_ways("right_shift")
    __and__, __rand__, __iand__ = _all_ways("bitwise_and")
    __or__, __ror__, __ior__ = _all_ways("bitwise_or")
    __xor__, __rxor__, __ixor__ = _all_ways("bitwise_xor")
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__, __pos__ = _operator("negative"), _operator("positive")
    __abs__, __invert__ = _operator("absolute"), _operator("invert")
    __hash__: ClassVar[Any] = object.__hash__

    def _updated(self, name: str, other: Any) -> Any:
        """The result of an augmented assignment, such as `+=`."""
        if self._loop is not self.trace.open_loop:
            message = "this value is from outside the loop, so every trip would start from it again"
            help = "make it with `v = b.variable(...)`, and write `v.set(v + x)`"
            raise self.trace.error("unsupported-syntax", message, help)
        result = _operator(name)(self, other)
        if name in UPDATES and isinstance(result, Operators):
            vars(result)["_updated_from"] = self
        return result

    def __pumice_call__(self, function: Any, /, *args: Any, **keywords: Any) -> Any:
        """Takes over a call of `pm.vec`, `pm.mat` or a struct that has this among its arguments."""
        return self.trace.invoke(function, *args, **keywords)

    def __format__(self, spec: str = "") -> NoReturn:
        message = "Python cannot make text of a value that is known only at run time"
        help = 'pass the value itself, as in `b.call(print, "x is", x)`'
        raise self.trace.error("run-time-value", message, help)

    def __str__(self) -> NoReturn:
        self.__format__()

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **options: Any) -> Any:
        from pumice.frontend.library import call

        # NumPy hands over its scalar as a 0-d array when it stands on the left of a comparison.
        numbers = (x[()] if getattr(x, "shape", None) == () else x for x in inputs)
        return call(
            self.trace,
            ufunc if method == "__call__" else getattr(ufunc, method),
            *numbers,
            **options,
        )

    def _unknown(self) -> NoReturn:
        help = "use `b.if_(...)`, `b.for_range(...)`, `b.cast(...)` or `b.call(math.sqrt, ...)`"
        raise self.trace.error(
            "run-time-value", "Python cannot know this value before the launch", help
        )

    __bool__ = __index__ = __float__ = _unknown


def updated_from(x: Any) -> Operators | None:
    """The left side, if the builder's user has made `x` with one of the `UPDATES`."""
    return vars(x).get("_updated_from") if isinstance(x, Operators) else None


class Value(Operators):
    """A number in a kernel."""

    def __init__(self, trace: Trace, ssa: SSAValue, type: Scalar) -> None:
        self.trace, self._loop = trace, trace.open_loop
        self._ssa = ssa
        self.type = type

    @property
    def ssa(self) -> SSAValue:
        return self._ssa

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    def __repr__(self) -> str:
        return f"<run-time {self.type}>"


Numeric: TypeAlias = Value | Number


def is_numeric(x: object) -> bool:
    return isinstance(x, Value) or dtypes.is_number(x)


def describe(x: object) -> str:
    """What a message calls a thing."""
    if isinstance(x, Value):
        return f"a run-time {x.type}"
    return getattr(type(x), "DESCRIPTION", None) or (
        "None" if x is None else with_article(f"`{type(x).__name__}`")
    )


def with_article(noun: str) -> str:
    """It goes by sound: "a uint8", "an ndarray"."""
    return f"{'an' if re.match(r'`?([aeio]|nd)', noun, re.IGNORECASE) else 'a'} {noun}"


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
