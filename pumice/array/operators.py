"""Makes the methods behind `pm.Array`'s binary operators, from the namespace's functions."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Number
from typing import Any

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.plans import planned
from pumice.array.operations.elementwise import OPERATIONS
from pumice.array.operations.importing import filled
from pumice.runtime.interop import foreign
from pumice.runtime.views.view import View

OPERANDS = (View, int, float, complex, np.generic, np.ndarray, list, tuple)
"""The last three are refused with a remedy. Left to Python, `==` on them would just be false."""

Operator = Callable[[BaseArray[A], Any], A]


def forward(name: str, otherwise: Operator[Any] | None = None) -> Operator[Any]:
    """Make the method for `self + other`. `otherwise` takes what is neither array nor number."""
    operation = OPERATIONS[name]

    @planned(numbers=["other"])
    def method(self: BaseArray[Any], other: Any, /) -> Any:
        if isinstance(other, OPERANDS):
            return operation(self, other)
        return otherwise(self, other) if otherwise else NotImplemented

    return method


def equality(name: str, special: str) -> Operator[Any]:
    """`==` or `!=`, which Python would answer by identity if both sides declined."""

    def with_an_object(self: BaseArray[Any], other: Any) -> Any:
        if (result := getattr(type(other), special)(other, self)) is not NotImplemented:
            return result
        if isinstance(other, Number) or foreign.is_array(other) or _is_array_like(other):
            raise TypeError(
                f"a `pm.Array` cannot be compared with a {type(other).__name__}: "
                "make that a number, or an array with `pm.asarray`"
            )
        return filled(
            self.array_class, checked(self).shape, name == "not_equal", device=self.device
        )

    return forward(name, with_an_object)


def _is_array_like(x: Any) -> bool:
    """Return whether NumPy would make an array of numbers from `x`."""
    made = np.asarray(x)
    return made.ndim > 0 or made.dtype.kind not in "OSU"


def reflected(name: str) -> Operator[Any]:
    @planned(numbers=["other"])
    def method(self: BaseArray[Any], other: Any, /) -> Any:
        is_ours = isinstance(other, OPERANDS)
        return OPERATIONS[name](other, self) if is_ours else NotImplemented

    return method


def in_place(name: str) -> Operator[Any]:
    @planned(numbers=["other"])
    def method(self: BaseArray[Any], other: Any, /) -> Any:
        is_ours = isinstance(other, OPERANDS)
        return OPERATIONS[name].update(self, other) if is_ours else NotImplemented

    return method


def number_of(x: BaseArray[Any]) -> Any:
    """Read an array with no axes, as a scalar of NumPy's."""
    if x.shape:
        raise TypeError(f"an array of shape {x.shape} is not a number: use `pumice.array`")
    return copying.read(x)[()]


def on_host(rounding: Callable[[Any], int]) -> Callable[[BaseArray[Any]], int]:
    """Make the method for a function such as `math.floor`. Unlike `__float__`, it is exact."""

    def method(self: BaseArray[Any]) -> int:
        return rounding(number_of(self).item())

    return method
