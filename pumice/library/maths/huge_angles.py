"""Reduces an angle of any size by a multiple of pi / 2, after Payne and Hanek.

With x = m 2**(8 k) for a whole m, the fraction of a turn in x is that of m times 2**(8 k) / 2 pi.
The whole part of the second factor adds only whole turns, and its far digits add nothing that
shows. So m is multiplied, in integers, by a short window of the digits of 1 / 2 pi.
"""

import math
from typing import Any

import numpy as np

from pumice.language.names import bitcast, constant, fma
from pumice.library.maths.floats import DOUBLE, doubles, for_type

_HALF_PI = doubles(math.pi / 2, 6.123233995736766e-17)
_LOW_WORD = 0xFFFFFFFF


def _scaled_arctangent(inverse: int, bits: int) -> int:
    """Return atan(1 / inverse) 2**bits, by its Taylor series, to within a unit for each term."""
    total, power, n = 0, (1 << bits) // inverse, 1
    while power:
        total += power // n if n % 4 == 1 else -(power // n)
        power, n = power // inverse**2, n + 2
    return total


def _windows(count: int) -> list[int]:
    """Return, for each i, the last 32 bits of the whole part of 2**(8 i) / 2 pi.

    Pi comes from Machin's formula.
    """
    bits = 8 * count + 64
    turn = 32 * _scaled_arctangent(5, bits) - 8 * _scaled_arctangent(239, bits)
    inverse = (1 << 2 * bits) // turn
    return [inverse >> (bits - 8 * i) & _LOW_WORD for i in range(count)]


# The windows overlap, so that none has to be shifted into place. k runs from -5 to 121, and the
# longest product reads 24 entries further on.
MARGIN = 1
WINDOWS = constant(np.array([0] * MARGIN + _windows(146), np.uint32))


def reduce_huge(x: Any) -> tuple[Any, Any, Any]:
    """Return n and two parts of r, where x = n pi / 2 + r, for x >= 2**12. Infinity gives NaN."""
    # No float32 is nearer than 2**-30 to a multiple of pi / 2, and no float64 than 2**-61.
    upper, lower = fraction_of_a_turn(np.float64(x), words=for_type(x, 4, 6))
    nan_if_infinite = x - x
    if x.dtype == np.float32:
        r = np.float64(np.int64(upper << 2)) * (_HALF_PI[0] / (1 << 64))
        high = np.float32(r)
        return np.uint32((upper + (1 << 61)) >> 62), high, np.float32(r - high) + nan_if_infinite
    # The fraction of a quarter turn, in two signed parts. The first is rounded to 53 bits.
    rounded = upper + (1 << 8)
    first = np.float64(np.int64(rounded << 2) >> 11)
    second = np.float64(np.int64(upper << 55 | lower >> 9)) / (1 << 64)
    total = first + second
    error = first - total + second
    unit, unit_low = _HALF_PI[0] / (1 << 53), _HALF_PI[1] / (1 << 53)
    high = fma(total, unit, nan_if_infinite)
    low = fma(total, unit, -high) + total * unit_low + error * unit
    return (rounded + (1 << 61)) >> 62, high, low


def fraction_of_a_turn(x: Any, words: int) -> tuple[Any, Any]:
    """Return the first 128 bits after the point of x / 2 pi, as two words.

    The error is under 2**(60 - 32 words).
    """
    width = DOUBLE.fraction_bits
    bits = bitcast(x, np.int64)
    k = ((bits >> width) - (DOUBLE.bias + width)) >> 3
    m = np.uint64(bitcast(bits - (k << (width + 3)), np.float64))
    upper = lower = carry = np.uint64(0)
    for word in range(words, 0, -1):
        window = np.uint64(WINDOWS[k + 4 * word + MARGIN])
        column = (m & _LOW_WORD) * window + (carry & _LOW_WORD)
        carry = (m >> 32) * window + (carry >> 32) + (column >> 32)
        upper, lower = column << 32 | upper >> 32, upper << 32 | lower >> 32
    return upper, lower
