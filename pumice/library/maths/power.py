"""Computes pow(x, y) as exp(y log|x|), with the signs and special cases of C99.

The exponential turns an absolute error into a relative one, so the logarithm needs as many more
bits than the result as an exponent has. float32 finds them in float64, and float64 in pairs of
floats. The error before the last rounding is small enough that whole powers come out exact.
"""

import math
from typing import Any

import numpy as np

from pumice.language.names import bitcast, fma
from pumice.library.maths import exponential
from pumice.library.maths.floats import DOUBLE, add_exactly, doubles, polynomial
from pumice.library.maths.logarithm import at_the_ends, decompose

# log2((1 + s) / (1 - s)) = s P(s**2) for |s| <= 3 - sqrt(8), with a relative error of 2**-37.8.
_LOG2_SERIES = doubles(
    2.885390081790082, 0.9617966733507184, 0.5770835831793097, 0.41167282670582406,
    0.34072811357069266,
)  # fmt: skip

# 2**r = 1 + r P(r) for |r| <= 1/2, with a relative error of 2**-27.9.
_EXP2_SERIES = doubles(
    0.6931472028572724, 0.24022648079418307, 0.05550332499366493, 0.009618464070029326,
    0.0013399274963132315, 0.00015330698395979472,
)  # fmt: skip

# log((1 + s) / (1 - s)) = 2 s + 2/3 s**3 + s**5 P(s**2) for |s| <= 3 - sqrt(8), with a relative
# error of 2**-66.3.
LOG_SERIES = doubles(
    0.4000000000000225, 0.28571428570102186, 0.22222222519469148, 0.1818178440576077,
    0.15386755600232221, 0.132568569259436, 0.1319597538969453,
)  # fmt: skip
TWO_THIRDS = doubles(2 / 3, 3.700743415417188e-17)


def pow(x: Any, y: Any) -> Any:
    size = abs(x)
    result = _single_power(size, y) if x.dtype == np.float32 else _double_power(size, y)
    return with_special_cases(x, y, size, result)


def with_special_cases(x: Any, y: Any, size: Any, result: Any) -> Any:
    """Return pow(x, y), given `size`, which is |x|, and the `result` of exp(y log|x|)."""
    real = x.dtype.type
    # These are the cases of 0 * inf and 0 * NaN. The product y log|x| gets all others right.
    result = real(1) if (size == 1) | (y == 0) else result
    # Infinities count as even, and NaN as a fraction.
    half = y * real(0.5)
    whole = np.rint(y) == y
    odd = whole & (np.rint(half) != half)
    signed = np.copysign(result, x)
    result = signed if odd else result
    result_of_negative = result if whole else real(math.nan)
    return result_of_negative if (x < 0) & (x > real(-math.inf)) else result


def _single_power(x: Any, y: Any) -> Any:
    n, f = decompose(x)
    n, f = np.float64(at_the_ends(x, n)), np.float64(f)
    s = f / (2 + f)
    t = np.float64(y) * (s * polynomial(s * s, _LOG2_SERIES) + n)
    # Any limit past the range of float32 and within that of float64 would do.
    t = np.float64(-200) if t < -200 else t
    t = np.float64(200) if t > 200 else t
    rounder = DOUBLE.rounder + DOUBLE.bias
    rounded = t + rounder
    r = t - (rounded - rounder)
    power = bitcast(bitcast(rounded, np.uint64) << DOUBLE.fraction_bits, np.float64)
    return np.float32((r * polynomial(r, _EXP2_SERIES) + 1) * power)


def _double_power(x: Any, y: Any) -> Any:
    log, log_low = _long_log(x)
    log = at_the_ends(x, log)
    # A plain product could fuse with a later sum, which would count its error twice.
    t = fma(y, log, np.float64(0))
    t_low = y * log_low + fma(y, log, -t)
    clamped = exponential.clamp(t)
    t_low = t_low if clamped == t else np.float64(0)
    exponent, high, low = exponential.reduce(clamped, 2 * DOUBLE.bias)
    head, error = add_exactly(np.float64(1), high)
    return exponential.scale(head + (error + exponential.remainder(high, low + t_low)), exponent)


def _long_log(x: Any) -> tuple[Any, Any]:
    """Return log(x) as the sum of two floats, to some 64 bits.

    Each plain product that meets a sum is either exact or a small correction, so it may fuse.
    """
    log_2_high, log_2_low = exponential.LOG_2[1]
    factor, factor_low = TWO_THIRDS
    n, f = decompose(x)
    s = f / (2 + f)
    twice = s + s
    # What the rounding of s takes from the logarithm, to first order.
    lost = fma(-s, f, f - twice) / (1 + s)
    square = s * s
    cube = s * square
    cube_low = s * fma(s, s, -square) + fma(s, square, -cube)
    head = fma(cube, factor, twice)
    small = cube_low * factor + fma(cube, factor, twice - head) + lost
    head, error = add_exactly(n * log_2_high, head)
    small = n * log_2_low + (small + error)
    return add_exactly(head, cube * (square * polynomial(square, LOG_SERIES) + factor_low) + small)
