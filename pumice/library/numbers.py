"""Rounding to decimal places, and the methods of numbers, in the kernel language.

A rounding takes `digits`, an integer from -340 to 340, and `power`, the row of `powers_of_ten` for
`abs(digits)`.
"""

import math
from functools import cache
from typing import Any

import numpy as np

from pumice.language.names import Constant, constant, fma, popcount

MAX_DIGITS = 340
"""Past this many places, on either side of the point, every rounding gives the same result."""
_SCALED_FROM, _SCALE = 256, 2.0**128
"""The powers of ten from this one on are held divided by the scale, since some are past a float."""


@cache
def powers_of_ten() -> Constant:
    """Return a row for each power: the two floats whose sum it is, and the float that NumPy uses.

    This runs on the host.
    """
    rows, numpys = [], 1.0
    for digits in range(MAX_DIGITS + 1):
        scale = int(_SCALE) if digits >= _SCALED_FROM else 1
        high = 10**digits / scale
        rows.append((high, (10**digits - int(high) * scale) / scale, numpys))
        numpys *= 10
    return constant(rows)


def round_as_numpy(x: Any, digits: int, power: Any) -> Any:
    """Scale, round and scale back, in the type of `x`, which is a float's.

    For bfloat16 and float8, the factor stays a float32 and only the results are narrowed.
    """
    own = x.dtype.type
    factor = own(power[2]) if x.dtype in (np.float16, np.float64) else np.float32(power[2])
    if digits >= 0:
        return own(np.rint(own(x * factor)) / factor)
    return own(np.rint(own(x / factor)) * factor)


def round_integer_as_numpy(x: Any, digits: int, power: Any) -> Any:
    """NumPy goes through float64, and its result wraps if the type cannot hold it."""
    if digits >= 0:
        return x
    rounded = round_as_numpy(np.float64(x), digits, power)
    return np.uint64(rounded) if x.dtype == np.uint64 else x.dtype.type(np.int64(rounded))


def round_integer(x: int, digits: int, power: Any) -> int:
    if digits >= 0:
        return x
    if digits < -18:  # 10**19 wraps, as any Python integer does past 64 bits.
        is_over_half = digits == -19 and (x > 5 * 10**18 or x < -5 * 10**18)
        return (1 if x > 0 else -1) * 10**19 if is_over_half else 0
    step = int(power[0])
    below, left = divmod(x, step)
    return (below + (2 * left + (below & 1) > step)) * step


def _nearest(near: Any, error: Any) -> Any:
    """Return the whole number nearest to `near + error`, and the even one at a tie."""
    whole = np.rint(near)
    left = near - whole
    return whole + (left - 0.5 + error > 0) - (left + 0.5 + error < 0)


def round_float(x: float, digits: int, power: Any) -> float:
    """Round the exact value of `x`, as Python does: 2.675 is a little less, and so gives 2.67.

    Each product and quotient is carried in two floats, of which `fma` finds the second.
    """
    high, low, size = power[0], power[1], abs(x)
    scale = _SCALE if abs(digits) >= _SCALED_FROM else 1.0
    if digits >= 0:
        size *= scale
        near = fma(size, high, size * low)
        whole = _nearest(near, fma(size, high, -near) + size * low)
        rough = whole / high
        rounded = (rough + (fma(-rough, high, whole) - rough * low) / high) / scale
    else:
        size /= scale
        near = size / high
        error = (fma(-near, high, size) - near * low) / high
        whole = _nearest(near, error)
        rounded = fma(whole, high, whole * low) * scale
    return float(math.copysign(rounded, x)) if abs(near) < 2.0**53 else x


def bit_count(x: Any) -> int:
    return popcount(abs(x))


def bit_length(x: Any) -> int:
    bits = abs(x)
    for shift in (1, 2, 4, 8, 16, 32)[: x.dtype.itemsize.bit_length() + 2]:
        bits |= bits >> shift
    return popcount(bits)


def is_integer(x: Any) -> bool:
    return bool(np.isfinite(x) & (np.trunc(x) == x))


def isclose(a: Any, b: Any, relative: Any, absolute: Any) -> bool:
    """Return `cmath.isclose(a, b)`."""
    is_near = abs(a - b) <= max(relative * max(abs(a), abs(b)), absolute)
    return bool((a == b) | (np.isfinite(a) & np.isfinite(b) & is_near))
