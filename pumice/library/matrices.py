"""What the bodies of `np.linalg` share: unrolled loops, selection and exact scaling."""

from typing import Any

import numpy as np

from pumice.language.names import bitcast


def indices(*bounds: int) -> tuple[int, ...]:
    """Return a range as a tuple, so that a loop over it unrolls and its variable is a constant."""
    return (*range(*bounds),)


def swapped(condition: Any, a: Any, b: Any) -> tuple[Any, Any]:
    """Return `b, a` where the condition holds and otherwise `a, b`, with no branch."""
    return np.where(condition, b, a), np.where(condition, a, b)


def scales(x: Any) -> tuple[Any, Any]:
    """Return a power of 2 that brings the largest number of `x` near 1, and its reciprocal.

    Multiplying by either is exact, and the squares of the scaled numbers cannot overflow. An
    infinity or a NaN stays one.
    """
    info = np.finfo(x.dtype)
    word = np.int32 if x.dtype == np.float32 else np.int64
    # The exponents of floats order as integers do, and an integer's maximum is one instruction.
    unit, field = 1 << info.nmant, 2**info.nexp - 1 << info.nmant
    exponent = word(unit)
    for number in x.ravel():
        exponent = max(exponent, bitcast(number, word) & field)
    exponent = min(exponent, field - 2 * unit)
    return bitcast(field - unit - exponent, x.dtype), bitcast(exponent, x.dtype)
