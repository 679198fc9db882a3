"""What is known of the functions that reductions combine with: which commute, and their identities.

A reduction by any other function keeps its items in order, and is slower.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from pumice.language import records
from pumice.language.dtypes import BOOL, COMPLEX, FLOAT32, FLOAT64, KINDS, DType, integer_range

F = TypeVar("F", bound=Callable[..., Any])
Identity = Callable[[DType], Any]
"""Gives the element that leaves every other as it is, bit for bit, or `None` if there is none."""


def least(dtype: DType) -> Any:
    if dtype in (FLOAT32, FLOAT64):
        return -math.inf
    return False if dtype == BOOL else integer_range(dtype)[0] if dtype.kind in "iu" else None


def greatest(dtype: DType) -> Any:
    if dtype in (FLOAT32, FLOAT64):
        return math.inf
    return True if dtype == BOOL else integer_range(dtype)[-1] if dtype.kind in "iu" else None


def _zero(dtype: DType) -> Any:
    """Adding 0.0 would turn -0.0 into 0.0."""
    if dtype in COMPLEX:
        return complex(-0.0, -0.0)
    return -0.0 if dtype in (FLOAT32, FLOAT64) else 0 if dtype.kind in "biu" else None


def _one(dtype: DType) -> Any:
    """A complex infinity times 1 has a NaN."""
    return 1 if dtype in KINDS else None


def _all_bits(dtype: DType) -> Any:
    return ~dtype.type(0) if dtype.kind in "biu" else None


_IDENTITIES: dict[Callable[..., Any], Identity] = {
    **dict.fromkeys((operator.add, operator.or_, operator.xor), _zero),
    **dict.fromkeys((np.add, np.bitwise_or, np.bitwise_xor), _zero),
    **dict.fromkeys((operator.mul, np.multiply), _one),
    **dict.fromkeys((operator.and_, np.bitwise_and), _all_bits),
    **dict.fromkeys((np.fmin, np.fmax), lambda _: None),
    np.logical_and: lambda dtype: True if dtype == BOOL else None,
    np.logical_or: lambda dtype: False if dtype == BOOL else None,
    np.minimum: greatest,
    np.maximum: least,
}


def commutative(identity: Identity) -> Callable[[F], F]:
    """Declare that a function may take its items in any order."""

    def declare(op: F) -> F:
        _IDENTITIES[op] = identity
        return op

    return declare


def commutes(op: Any) -> bool:
    return any(op is known for known in _IDENTITIES)


def identity_of(op: Any, dtype: DType) -> list[Any] | None:
    """Return the real numbers of a function's identity, if it is known to have one."""
    if not commutes(op) or (value := _IDENTITIES[op](dtype)) is None:
        return None
    element = np.array([value], dtype).view(np.uint8)
    return [np.ndarray((), part, element, at).item() for _, part, at in records.walk(dtype)]
