"""What the maths functions share: the layout of a float, and polynomials.

A polynomial is a tuple of coefficients, lowest power first. Each is a minimax fit of the error
that its comment names. The four lowest coefficients were rounded one at a time, and the higher
ones fitted again after each, so that they make up for the rounding.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Format:
    """The bit layout of a float type."""

    real: Any
    word: Any
    """The unsigned integer type of the same size."""
    integer: Any
    """The signed integer type of the same size."""
    bits: int
    fraction_bits: int
    bias: int
    rounder: Any
    """A constant that, added to a small number, rounds it to an integer in the sum's low bits."""


SINGLE = Format(np.float32, np.uint32, np.int32, 32, 23, 127, np.float32(3 << 22))
DOUBLE = Format(np.float64, np.uint64, np.int64, 64, 52, 1023, np.float64(3 << 51))


def singles(*values: float) -> tuple[Any, ...]:
    return tuple(map(np.float32, values))


def doubles(*values: float) -> tuple[Any, ...]:
    return tuple(map(np.float64, values))


def for_type(x: Any, single: Any, double: Any) -> Any:
    """Return `single` if `x` is a float32, and else `double`, choosing at compile time."""
    return single if x.dtype == np.float32 else double


def polynomial(x: Any, coefficients: tuple[Any, ...]) -> Any:
    """Evaluate a polynomial by Horner's rule.

    That takes the fewest operations, and a warp's vectors hide its latency.
    """
    total = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        total = total * x + coefficient
    return total


def add_exactly(large: Any, small: Any) -> tuple[Any, Any]:
    """Return a rounded sum and its error (Dekker). `large` is 0, or no smaller than `small`."""
    total = large + small
    return total, large - total + small
