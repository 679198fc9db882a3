"""Makes the methods behind `pm.Array`'s binary operators, from the namespace's functions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable
from numbers import Number
from typing import TYPE_CHECKING, Any

import numpy as np

import pumice.array as xp
from pumice.array.engine import deferral
from pumice.runtime.interop import foreign
from pumice.runtime.memory.view import View

if TYPE_CHECKING:
    from pumice.array.array import Array

Operator = Callable[["Array[Any]", Any], "Array[Any]"]

OPERANDS = (View, int, float, complex, np.generic, np.ndarray, list, tuple)
"""The last three are refused with a remedy. Left to Python, `==` on them would just be false."""

SHORTCUTS: defaultdict[str, dict[Hashable, Callable[..., Any]]] = defaultdict(dict)
"""For each elementwise operation, by the layouts of the arrays and the classes of the numbers that
it has met, what launches it at once."""


def forward(name: str, otherwise: Operator | None = None) -> Operator:
    """`otherwise` answers for an operand that is neither an array nor a number."""
    shortcuts, thread = SHORTCUTS[name], deferral.thread

    def method(self: Array[Any], other: Any, /) -> Any:
        if type(other) is type(self) and not self._is_uncopied and thread.recorder is None:
            if known := shortcuts.get((self.layout, other.layout)):
                return known(self, other)
        if isinstance(other, OPERANDS):
            return xp.elementwise.OPERATIONS[name](self, other)
        return otherwise(self, other) if otherwise else NotImplemented

    return method


def equality(name: str, special: str) -> Operator:
    """`==` or `!=`, which Python would answer by identity if both sides declined."""

    def with_an_object(self: Array[Any], other: Any) -> Any:
        if (result := getattr(type(other), special)(other, self)) is not NotImplemented:
            return result
        if isinstance(other, Number) or foreign.is_array(other) or _is_array_like(other):
            raise TypeError(
                f"a `pm.Array` cannot be compared with a {type(other).__name__}: "
                "make that a number, or an array with `pm.asarray`"
            )
        return xp.full_like(self, name == "not_equal", dtype=bool)

    return forward(name, with_an_object)


def _is_array_like(x: Any) -> bool:
    """Whether NumPy would make numbers of it."""
    made = np.asarray(x)
    return made.ndim > 0 or made.dtype.kind not in "OSU"


def reflected(name: str) -> Operator:
    def method(self: Array[Any], other: Any, /) -> Any:
        is_ours = isinstance(other, OPERANDS)
        return xp.elementwise.OPERATIONS[name](other, self) if is_ours else NotImplemented

    return method


def in_place(name: str) -> Operator:
    def method(self: Array[Any], other: Any, /) -> Any:
        is_ours = isinstance(other, OPERANDS)
        return xp.elementwise.OPERATIONS[name].update(self, other) if is_ours else NotImplemented

    return method
