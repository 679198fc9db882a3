"""Numbers that are known only at run time, and the operators of all run-time values."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, TypeAlias

import numpy as np
from xdsl.ir import SSAValue

from pumice.frontend.values.trace import Trace
from pumice.language import dtypes, methods
from pumice.language.dtypes import DType, Number
from pumice.language.signature import Scalar

if TYPE_CHECKING:
    from typing_extensions import TypeIs

UPDATES = ("add", "subtract", "bitwise_and", "bitwise_or", "bitwise_xor")
"""The augmented assignments that lose no update to an argument, in a launch by size."""


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Operators, *other: object) -> Any:
        t = self.trace
        return t.dispatch.apply(t, name, *((*other, self) if reflected else (self, *other)))

    return method


def _all_ways(name: str) -> tuple[Callable[..., Any], Callable[..., Any], Callable[..., Any]]:
    def in_place(self: Operators, other: object) -> Any:
        return self.apply_in_place(name, other)

    return _operator(name), _operator(name, reflected=True), in_place


class Operators:
    """The base of run-time values. Python's operators and NumPy's ufuncs on one write IR."""

    trace: Trace
    _loop: object
    """The builder's loop in which this value was made."""
    updated_from: Operators | None = None
    """The left side, if the builder's user has made this value with one of the `UPDATES`."""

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

    def apply_in_place(self, name: str, other: object) -> Any:
        """Return the result of an augmented assignment, such as `+=`, in the builder."""
        if self._loop is not self.trace.open_loop:
            message = "this value is from outside the loop, so every trip would start from it again"
            help = "make it with `v = b.variable(...)`, and write `v.set(v + x)`"
            raise self.trace.error("unsupported-syntax", message, help)
        result = _operator(name)(self, other)
        if name in UPDATES and isinstance(result, Operators):
            object.__setattr__(result, "updated_from", self)  # An aggregate refuses assignments.
        return result

    def __pumice_call__(
        self, function: Callable[..., object], /, *args: object, **keywords: object
    ) -> Any:
        """Take over a call of `pm.vec`, `pm.mat` or a struct that has this value as an argument."""
        return self.trace.invoke(function, *args, **keywords)

    def __format__(self, spec: str = "") -> NoReturn:
        message = "Python cannot make text of a value that is known only at run time"
        help = 'pass the value itself, as in `b.call(print, "x is", x)`'
        raise self.trace.error("run-time-value", message, help)

    def __str__(self) -> NoReturn:
        self.__format__()

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: object) -> Any:
        # NumPy hands over its scalar as a 0-d array when it stands on the left of a comparison.
        numbers = (x[()] if getattr(x, "shape", None) == () else x for x in inputs)
        return self.trace.dispatch.call_builtin(
            self.trace,
            ufunc if method == "__call__" else getattr(ufunc, method),
            *numbers,
            **options,
        )

    def __array_function__(
        self, function: Callable[..., object], types: object, args: Any, keywords: Any
    ) -> Any:
        """Take over a call such as `np.sum(v)` in the builder."""
        return self.trace.invoke(function, *args, **keywords)

    def _unknown(self) -> NoReturn:
        help = "use `b.if_(...)`, `b.for_range(...)`, `b.cast(...)` or `b.call(math.sqrt, ...)`"
        raise self.trace.error(
            "run-time-value", "Python cannot know this value before the launch", help
        )

    __bool__ = __index__ = __float__ = _unknown


class Value(Operators):
    """A real number that is known only at run time: an IR value, with its type in the language."""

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

    if not TYPE_CHECKING:  # where it would make any attribute seem right

        def __getattr__(self, name: str) -> Any:
            """Give the builder a number's methods."""
            if name not in methods.OF_NUMBERS:
                raise AttributeError(f"a run-time number has no attribute `{name}`")
            return partial(self.trace.invoke, methods.OF_NUMBERS[name], self)

    def __repr__(self) -> str:
        return f"<run-time {self.type}>"


Numeric: TypeAlias = Value | Number
"""A real number, known at run time or constant."""
Index: TypeAlias = Value | int
"""A Python `int`, known at run time or constant."""
Truth: TypeAlias = Value | bool
"""A Python `bool`, known at run time or constant."""


def is_numeric(x: object) -> TypeIs[Numeric]:
    return isinstance(x, Value) or dtypes.is_number(x)


def describe(x: object) -> str:
    """Return what an error message calls `x`, such as "a run-time float32"."""
    if isinstance(x, Value):
        return f"a run-time {x.type}"
    return getattr(type(x), "DESCRIPTION", None) or (
        "None" if x is None else with_article(f"`{type(x).__name__}`")
    )


def with_article(noun: str) -> str:
    """Put "a" or "an" before a noun, by its sound: "a uint8", "an ndarray"."""
    return f"{'an' if re.match(r'`?([aeio]|nd)', noun, re.IGNORECASE) else 'a'} {noun}"
