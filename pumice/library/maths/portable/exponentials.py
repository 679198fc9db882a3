"""The functions that are made from the parts of `exp`."""

import math
from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths import exponential
from pumice.library.maths.exponential import LOG_2, reduce, remainder, scale
from pumice.library.maths.floats import (
    DOUBLE,
    SINGLE,
    add_exactly,
    doubles,
    for_type,
    polynomial,
    singles,
)
from pumice.library.maths.portable.pairs import halves

# Below this, x**2 is lost beside x in either type.
TINY = 2.0**-60

# (2 x + 1) exp(x**2) erfc(x) = 1 + v P(v - 1/2), where v = x / (x + 2) or x / (x + 3), for x from
# 0 to 10.5 or 27.5, with a relative error of 2**-25.7 or 2**-55.2.
_ERFC_SERIES = (
    singles(
        0.5539568, -1.4789692, 1.6296859, -0.634498, -0.4655131, 0.4153294, 0.27385613,
        -0.21223192, -0.20366606,
    ),
    doubles(
        0.5060161165394593, -1.5545166575772416, 2.7285349603268765, -3.3827473814105367,
        2.948737533530221, -1.5257613169106197, 0.008896724369002938, 0.6297308476279809,
        -0.29245223973899004, -0.21364347211489185, 0.21191997847323304, 0.08856084397406945,
        -0.13658239077056308, -0.056081680930932326, 0.0882928583365765, 0.050288743256863264,
        -0.05473499640780955, -0.04839540738845482, 0.028050570261974488, 0.03812061065694412,
        -0.008270313329292348, -0.01653824876708592,
    ),
)  # fmt: skip


def exp(x: Any) -> Any:
    """Return exp(x). In float32 this is 2**n times the device's `exp` of a reduced argument.

    The device's error grows with its argument, so it is given a small one. Where 2**n would not be
    normal, the excess stays in the reduced argument, as do NaN and infinity.
    """
    if x.dtype == np.float64:
        return exponential.exp(x)
    (high, low), steps = LOG_2[0], 2 * SINGLE.bias - 1
    # A GPU clamps a sum to between 0 and 1 for nothing. n is one short, so that the rest is near
    # log(2), where a tiny x is lost and gives exactly 1.
    share = np.fmin(np.fmax(x * (1 / math.log(2) / steps) + (SINGLE.bias - 2) / steps, 0), 1)
    rounded = share * steps + (SINGLE.rounder + 1)
    n = rounded - (SINGLE.rounder + SINGLE.bias)
    power = bitcast(rounded, np.uint32) << SINGLE.fraction_bits
    return math.exp(x - n * high - n * low) * bitcast(power, np.float32)


def exp2(x: Any) -> Any:
    form = for_type(x, SINGLE, DOUBLE)
    x = at_most(at_least(x, -2 * form.bias), form.bias + 2)
    rounder = form.rounder + 2 * form.bias
    rounded = x + rounder
    r = (x - (rounded - rounder)) * math.log(2)
    return scale(1 + (r + remainder(r, form.real(-0.0))), bitcast(rounded, form.word))


def expm1(x: Any) -> Any:
    form = for_type(x, SINGLE, DOUBLE)
    # Half of 2**n is finite wherever the result is.
    exponent, high, low = reduce(at_most(at_least(x, -40), for_type(x, 89, 710)), form.bias - 1)
    half = bitcast(exponent << form.fraction_bits, form.real)
    y = 2 * (half * remainder(high, low) + (half * high + (half - 0.5)))
    return x if abs(x) < TINY else y


def sinh(x: Any) -> Any:
    y = np.copysign(_hyperbolic(abs(x), -1), x)
    return x if abs(x) < TINY else y


def cosh(x: Any) -> Any:
    return _hyperbolic(abs(x), 1)


def _hyperbolic(x: Any, sign: int) -> Any:
    """Return (exp(x) + sign exp(-x)) / 2. A second polynomial costs less than a division."""
    form = for_type(x, SINGLE, DOUBLE)
    # A quarter of 2**n is finite wherever the result is.
    exponent, high, low = reduce(at_most(x, for_type(x, 89.5, 710.6)), form.bias - 2)
    bits = bitcast(exponent << form.fraction_bits, form.integer)
    mirrored = max((2 * form.bias - 4 << form.fraction_bits) - bits, form.integer(0))
    up, down = bitcast(bits, form.real), sign * bitcast(mirrored, form.real)
    rest = up * remainder(high, low) + down * remainder(-high, -low)
    return 2 * ((up + down) + ((up - down) * high + rest))


def erfc(x: Any) -> Any:
    size = at_most(abs(x), for_type(x, 10.5, 27.5))
    v = size / (size + for_type(x, 2, 3))
    factor = (v * polynomial(v - 0.5, for_type(x, *_ERFC_SERIES)) + 1) / (2 * size + 1)
    head, tail = halves(size)
    square, square_low = add_exactly(head * head, tail * (size + head))
    y, exponent = exp_of_pair(-square, -square_low)
    y = scale(y * factor, exponent)
    return 2 - y if x < 0 else y


def exp_of_pair(x: Any, x_low: Any) -> tuple[Any, Any]:
    """Return exp(x + x_low) as the arguments of `scale`, for |x| up to 176 or 1418."""
    exponent, high, low = reduce(x, for_type(x, 2 * SINGLE.bias, 2 * DOUBLE.bias))
    head, error = add_exactly(x.dtype.type(1), high)
    return head + (error + remainder(high, low + x_low)), exponent


def at_most(x: Any, limit: float) -> Any:
    """Return the smaller of `x` and `limit`, or NaN if `x` is NaN."""
    return x.dtype.type(limit) if x > limit else x


def at_least(x: Any, limit: float) -> Any:
    """Return the larger of `x` and `limit`, or NaN if `x` is NaN."""
    return x.dtype.type(limit) if x < limit else x
