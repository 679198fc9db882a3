"""sin, cos and tan, with a reduction of huge angles that takes neither float64 nor `fma`."""

import math
from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.floats import (
    DOUBLE,
    SINGLE,
    add_exactly,
    doubles,
    for_type,
    polynomial,
    singles,
)
from pumice.library.maths.huge_angles import MARGIN, WINDOWS, fraction_of_a_turn
from pumice.library.maths.portable.bits import significand
from pumice.library.maths.portable.pairs import multiply
from pumice.library.maths.trigonometry import cos_with, flip_sign, reduce, sin_with

HALF_PI = (singles(math.pi / 2, -4.371139e-08), doubles(math.pi / 2, 6.123233995736766e-17))

# tan(r) = r + r**3 P(r**2) for |r| <= 0.787, with a relative error of 2**-29.5 or 2**-56.1.
_TANGENT_SERIES = (
    singles(0.3333335, 0.1333267, 0.054059975, 0.021279378, 0.010847762, 6.983969e-05, 0.004387803),
    doubles(
        0.33333333333332743, 0.133333333334194, 0.053968253924384736, 0.021869489663728293,
        0.008863218393259247, 0.0035922960362396996, 0.0014547156805720016, 0.0005952428050211995,
        0.00022185413952305647, 0.00013761014738233068, -2.791783128220714e-05,
        9.086283536830006e-05, -4.5639566160108935e-05, 2.1047139406528483e-05,
    ),
)  # fmt: skip


def sin(x: Any) -> Any:
    return sin_with(x, _reduce_huge)


def cos(x: Any) -> Any:
    return cos_with(x, _reduce_huge)


def tan(x: Any) -> Any:
    n, high, low = reduce(abs(x), _reduce_huge)
    square = high * high
    rest = high * (square * polynomial(square, for_type(x, *_TANGENT_SERIES)))
    y = high + (rest + (low * square + low))
    cotangent = -1 / y
    return flip_sign(y if n & 1 == 0 else cotangent, bitcast(x, for_type(x, SINGLE, DOUBLE).word))


def _reduce_huge(x: Any) -> tuple[Any, Any, Any]:
    """Return n and two parts of r, where x = n pi / 2 + r, for x >= 2**12. Infinity gives NaN."""
    form = for_type(x, SINGLE, DOUBLE)
    # The signed fraction of a quarter turn, in parts that convert exactly, but for the last.
    if x.dtype == np.float32:
        turns = _single_fraction_of_a_turn(x)
        first = np.float32(np.int32(turns >> 30) >> 8) * 2.0**-24
        second = np.float32(np.int32(turns >> 14) & 0xFFFFFF) * 2.0**-48
        total, error = add_exactly(first, second)
        error += np.float32(np.int32(turns) & 0x3FFF) * 2.0**-62
    else:
        turns, lower = fraction_of_a_turn(x, words=6)
        first = np.float64(np.int64(turns << 2) >> 11) * 2.0**-53
        second = np.float64(np.int64((turns & 0x1FF) << 44 | lower >> 20)) * 2.0**-106
        total, error = add_exactly(first, second)
        error += np.float64(np.int32(lower) & 0xFFFFF) * 2.0**-126
    half_pi, half_pi_low = for_type(x, *HALF_PI)
    head, tail = multiply(total, half_pi)
    high, low = add_exactly(head, tail + (total * half_pi_low + error * half_pi))
    return form.word(turns + (1 << 61) >> 62), high + (x - x), low


def _single_fraction_of_a_turn(x: Any) -> Any:
    """Return the first 64 bits after the point of x / 2 pi, by the method of `huge_angles`."""
    bits = bitcast(x, np.int32)
    exponent = (bits >> 23) - (SINGLE.bias + 23)
    m = np.uint64(np.uint32(significand(bits, SINGLE) << (exponent & 7)))
    start = (exponent >> 3) + MARGIN
    first, second, third = WINDOWS[start + 4], WINDOWS[start + 8], WINDOWS[start + 12]
    return (m * first << 32) + m * second + (m * third >> 32)
