"""Computes sin(x) and cos(x) from those of r, where |x| = n pi / 2 + r and |r| <= pi / 4.

r is kept as the sum of two floats: near a multiple of pi / 2 most of the digits of x cancel, and
elsewhere one rounding of r could cost a whole ulp.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE, SINGLE, doubles, for_type, polynomial, singles
from pumice.library.maths.huge_angles import reduce_huge

# pi / 2 in four parts, after Cody and Waite. The first three are rounded to multiples of 2**-10,
# 2**-22 and 2**-34, or 2**-28, 2**-53 and 2**-82, so that below `_HUGE` their products with n are
# exact, fused or not.
_HALF_PI = (
    singles(1.5703125, 0.0004837512969970703, 7.549533620476723e-08, 2.563344e-12),
    doubles(
        1.570796325802803, 9.92093629470503e-10, -4.978996252159425e-17, 1.6446256936324258e-26,
    ),
)  # fmt: skip
_HUGE = (np.float32(3 << 12), np.float64(1 << 23))

# sin(r) = r + r**3 P(r**2) for |r| <= 0.787, with a relative error of 2**-27.8 or 2**-57.9.
_SINE_SERIES = (
    singles(-0.16666654, 0.008332106, -0.00019507903),
    doubles(
        -0.1666666666666663, 0.00833333333332184, -0.0001984126982935864, 2.755731353858709e-06,
        -2.505073440524157e-08, 1.5895434444646293e-10,
    ),
)  # fmt: skip

# cos(r) = 1 + r**2 P(r**2) for |r| <= 0.787, with a relative error of 2**-33.0 or 2**-63.8.
_COSINE_SERIES = (
    singles(-0.5, 0.041666646, -0.0013887308, 2.4432098e-05),
    doubles(
        -0.5, 0.04166666666666659, -0.0013888888888872186, 2.4801587288295457e-05,
        -2.755731401516473e-07, 2.0875678093179483e-09, -1.1357337249328503e-11,
    ),
)  # fmt: skip


def sin(x: Any) -> Any:
    return sin_with(x, reduce_huge)


def cos(x: Any) -> Any:
    return cos_with(x, reduce_huge)


def sin_with(x: Any, for_huge: Callable[..., Any]) -> Any:
    form = for_type(x, SINGLE, DOUBLE)
    n, high, low = reduce(abs(x), for_huge)
    y = _sine_or_cosine(n, high, low)
    return flip_sign(y, n << (form.bits - 2) ^ bitcast(x, form.word))


def cos_with(x: Any, for_huge: Callable[..., Any]) -> Any:
    form = for_type(x, SINGLE, DOUBLE)
    n, high, low = reduce(abs(x), for_huge)
    y = _sine_or_cosine(n + 1, high, low)
    return flip_sign(y, (n + 1) << (form.bits - 2))


def reduce(x: Any, for_huge: Callable[..., Any]) -> tuple[Any, Any, Any]:
    """Reduce x to n pi / 2 + r.

    Return a word whose two low bits are those of n, and the two parts of r.
    """
    form = for_type(x, SINGLE, DOUBLE)
    first, second, third, fourth = for_type(x, *_HALF_PI)
    rounded = x * form.real(2 / math.pi) + form.rounder
    n = rounded - form.rounder
    exact = x - n * first - n * second
    high = exact - n * third
    low = exact - high - n * third - n * fourth
    quadrant = bitcast(rounded, form.word)
    if x > for_type(x, *_HUGE):
        quadrant, high, low = for_huge(x)
    return quadrant, high, low


def _sine_or_cosine(n: Any, high: Any, low: Any) -> Any:
    """Return sin(r) if n is even and cos(r) if it is odd, where r = high + low."""
    square = high * high
    sine = high + (high * (square * polynomial(square, for_type(high, *_SINE_SERIES))) + low)
    cosine = 1 + (square * polynomial(square, for_type(high, *_COSINE_SERIES)) - high * low)
    return sine if n & 1 == 0 else cosine


def flip_sign(y: Any, word: Any) -> Any:
    """Return -y if the word's top bit is set, and otherwise y."""
    form = for_type(y, SINGLE, DOUBLE)
    return bitcast(bitcast(y, form.word) ^ (word & 1 << (form.bits - 1)), form.real)
