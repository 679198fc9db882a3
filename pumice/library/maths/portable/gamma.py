"""The gamma function and its logarithm, from gamma(x) = exp(L) F or exp(L) / F.

Below 4.5, L is log(gamma(2 + t)), for the t that |x| has beyond a whole number, and the factor F
takes the steps from there. Further out L is Stirling's series. For x < -1/2, Euler's reflection
negates L, and puts a sine into F.
"""

import math
from typing import Any

import numpy as np

from pumice.library.maths.exponential import LOG_2, scale
from pumice.library.maths.floats import add_exactly, doubles, for_type, polynomial, singles
from pumice.library.maths.logarithm import remainder
from pumice.library.maths.portable.exponentials import TINY, at_most, exp_of_pair
from pumice.library.maths.portable.logarithms import decompose, log
from pumice.library.maths.portable.pairs import multiply
from pumice.library.maths.portable.power import long_log

_FAR = 4.5

# log(gamma(2 + t)) = t P(t) for |t| <= 1/2, with a relative error of 2**-25.9 or 2**-56.2.
_NEAR_SERIES = (
    singles(
        0.42278433, 0.32246703, -0.067351475, 0.020581344, -0.0074018342, 0.0028804878,
        -0.0010884602, 0.00056798075, -0.00044317453,
    ),
    doubles(
        0.42278433509846713, 0.3224670334241132, -0.06735230105319523, 0.02058080842778851,
        -0.007385551028947711, 0.002890510330491602, -0.0011927539016252243, 0.0005096695309139446,
        -0.00022315494428710628, 9.945744567001349e-05, -4.4924317214396784e-05,
        2.050745294986625e-05, -9.451045957567816e-06, 4.376161975505893e-06,
        -1.9994205340896504e-06, 9.406254138948461e-07, -5.192097740520273e-07,
        2.58504825424969e-07, -6.172066792462352e-08,
    ),
)  # fmt: skip

# log(gamma(x)) = (x - 1/2) log(x) - x + log(2 pi) / 2 + P(1 / x**2) / x for x >= 4.5, with an
# absolute error of 2**-31.9 or 2**-57.3.
_FAR_SERIES = (
    singles(0.08333333, -0.0027767678, 0.00074815616),
    doubles(
        0.08333333333333291, -0.002777777777353431, 0.0007936506688154169, -0.0005952215013160216,
        0.0008405654600877468, -0.0018682291942975211, 0.005177048110458662, -0.010821165098257786,
    ),
)  # fmt: skip
_HALF_LOG_TWO_PI = (
    singles(0.9189385, 1.5634177e-08),
    doubles(0.9189385332046728, -3.8782941580672414e-17),
)

# sin(pi t) / pi = t + t**3 P(t**2) for |t| <= 1/2, with a relative error of 2**-27.2 or 2**-61.3.
_SINE_SERIES = (
    singles(-1.6449333, 0.81171584, -0.19044326, 0.02471627),
    doubles(
        -1.6449340668482264, 0.8117424252833462, -0.19075182412167532, 0.02614784780794253,
        -0.002346080913287316, 0.00014842791654803646, -6.972267216661396e-06,
        2.451831698127771e-07,
    ),
)  # fmt: skip


def tgamma(x: Any) -> Any:
    real = x.dtype.type
    near, factor, divides = _near_and_factor(x)
    # By this limit, every result has overflowed or vanished.
    size = at_most(abs(x), for_type(x, 50, 200))
    far, far_low = _long_stirling(size)
    t, t_low = (near if size < _FAR else far), (real(0) if size < _FAR else far_low)
    sign = real(-1) if x < -0.5 else real(1)
    y, exponent = exp_of_pair(sign * t, sign * t_low)
    quotient = y / factor
    y = scale(quotient if divides else y * factor, exponent)
    return real(math.nan) if (x < -0.5) & (np.rint(x) == x) else y


def lgamma(x: Any) -> Any:
    size = abs(x)
    near, factor, divides = _near_and_factor(x)
    n, f = decompose(size)
    log_less_one = (n * for_type(x, *LOG_2)[0] - 1) + (f + remainder(n, f))
    constant = x.dtype.type(math.log(2 * math.pi) / 2 - 0.5)
    far = (size - 0.5) * log_less_one + (_stirling_tail(size) + constant)
    t, steps = (near if size < _FAR else far), log(abs(factor))
    y = (-t if x < -0.5 else t) + (-steps if divides else steps)
    is_infinite = (x == math.inf) | (x < -0.5) & (np.rint(x) == x)
    return x.dtype.type(math.inf) if is_infinite else y


def _near_and_factor(x: Any) -> tuple[Any, Any, Any]:
    """Return L as it is for |x| < 4.5 before any reflection, then F, then whether F divides."""
    one, is_reflected = x.dtype.type(1), x < -0.5
    z = -x if is_reflected else x
    whole = np.rint(z)
    t = z - whole
    near = t * polynomial(t, for_type(x, *_NEAR_SERIES))
    # gamma(z) = gamma(2 + t) steps, from 1.5 up. Below, z or z (1 + z) divides instead.
    steps = (z - 1 if whole > 2 else one) * (z - 2 if whole > 3 else one)
    steps = steps if z < _FAR else one
    below = z * (1 + z) if (whole == 0) & (abs(z) > TINY) else z
    # gamma(-z) = -pi / (z sin(pi z) gamma(z)), where z cancels if it divides.
    square, half = t * t, whole * 0.5
    sine = t * (square * polynomial(square, for_type(x, *_SINE_SERIES))) + t
    reflected = (-sine if np.rint(half) == half else sine) * (z * steps if whole > 1 else one)
    factor = steps if whole > 1 else below
    return near, reflected if is_reflected else factor, is_reflected | (whole < 2)


def _long_stirling(x: Any) -> tuple[Any, Any]:
    """Return log(gamma(x)) as the sum of two floats, for x >= 4.5."""
    constant, constant_low = for_type(x, *_HALF_LOG_TWO_PI)
    logarithm, logarithm_low = long_log(x)
    head, tail = multiply(x - 0.5, logarithm)
    head, first_error = add_exactly(head, -x)
    head, second_error = add_exactly(head, constant)
    small = (x - 0.5) * logarithm_low + (first_error + second_error + constant_low)
    return add_exactly(head, tail + (_stirling_tail(x) + small))


def _stirling_tail(x: Any) -> Any:
    inverse = 1 / x
    return inverse * polynomial(inverse * inverse, for_type(x, *_FAR_SERIES))
