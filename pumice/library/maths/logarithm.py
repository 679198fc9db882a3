"""Computes log(x) as n log(2) + log(1 + f).

Here x = 2**n (1 + f), and sqrt(1/2) <= 1 + f < sqrt(2).
"""

import math
from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.exponential import LOG_2
from pumice.library.maths.floats import DOUBLE, SINGLE, doubles, for_type, polynomial, singles

SQRT_HALF_BITS = tuple(form.real(math.sqrt(0.5)).view(form.word) for form in (SINGLE, DOUBLE))
_SMALLEST_NORMAL = (np.float32(2.0**-126), np.float64(2.0**-1022))

# log(1 + f) = f + f**2 P(f) on the range of f, with a relative error of 2**-29.8.
_SINGLE_SERIES = singles(
    -0.5, 0.33333313, -0.25000015, 0.2000203, -0.16667901, 0.14221358, -0.1240636, 0.11875409,
    -0.11671757, 0.067723475,
)  # fmt: skip

# log((1 + s) / (1 - s)) = 2 s + s**3 P(s**2) for |s| <= 3 - sqrt(8), with a relative error of
# 2**-59.5. A polynomial in f, with no division, would need some three times the terms.
_DOUBLE_SERIES = doubles(
    0.6666666666666734, 0.3999999999941705, 0.28571428741891275, 0.22222198621823053,
    0.18183561890675784, 0.15314110918134474, 0.14795362400174,
)  # fmt: skip


def log(x: Any) -> Any:
    real = x.dtype.type
    log_2_high, _ = for_type(x, *LOG_2)
    n, f = decompose(x)
    rest = remainder(n, f)
    y = at_the_ends(x, n * log_2_high + (f + rest))
    return real(math.nan) if x < 0 else y


def remainder(n: Any, f: Any) -> Any:
    """Return log(x) less its two leading terms, f and n times the high part of log(2)."""
    _, log_2_low = for_type(f, *LOG_2)
    if f.dtype == np.float32:
        rest = f * f * polynomial(f, _SINGLE_SERIES) + n * log_2_low
    else:
        # 2 s = f - h + s h, for h = f**2 / 2. So the error of s touches only a term in f**3.
        s = f / (2 + f)
        square, h = s * s, np.float64(0.5) * f * f
        rest = s * (square * polynomial(square, _DOUBLE_SERIES) + h) + n * log_2_low - h
    return rest


def decompose(x: Any) -> tuple[Any, Any]:
    """Return the exact n and f with x = 2**n (1 + f), for a positive and finite `x`.

    For any other `x` they are merely finite.
    """
    form = for_type(x, SINGLE, DOUBLE)
    real, word, width = form.real, form.word, form.fraction_bits
    denormal = x < for_type(x, *_SMALLEST_NORMAL)
    raised = x * real(1 << width)
    # The sum carries into the exponent just where the significand reaches sqrt(2).
    start = for_type(x, *SQRT_HALF_BITS)
    bits = bitcast(raised if denormal else x, word) + (word(form.bias << width) - start)
    f = bitcast((bits & ((1 << width) - 1)) + start, real) - 1
    offset = form.rounder + form.bias
    exponent = bitcast(bits >> width | bitcast(form.rounder, word), real)
    return exponent - (offset + width if denormal else offset), f


def at_the_ends(x: Any, y: Any) -> Any:
    """Return `y`, a logarithm of `x`, corrected where `x` is 0, infinity or NaN."""
    infinity = x.dtype.type(math.inf)
    y = y if x < infinity else x
    return -infinity if x == 0 else y
