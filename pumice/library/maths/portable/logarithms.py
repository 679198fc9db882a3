"""The functions that are made from the parts of `log`."""

import math
from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.exponential import LOG_2
from pumice.library.maths.floats import DOUBLE, SINGLE, Format, doubles, for_type, singles
from pumice.library.maths.logarithm import SQRT_HALF_BITS, remainder
from pumice.library.maths.portable.bits import normalised, rough_reciprocal, size_bits
from pumice.library.maths.portable.exponentials import TINY, at_most

# For each base, the logarithms of 2 and of e, in two parts. The first part of that of 2 is short,
# so that its product with any exponent is exact.
_BASE_2 = (
    singles(1, 0, 1.442695, 1.925963e-08),
    doubles(1, 0, 1.4426950408889634, 2.0355273740931033e-17),
)
_BASE_10 = (
    singles(0.30103302001953125, -3.0243555e-06, 0.4342945, -1.010305e-08),
    doubles(0.30102999566395283, 2.8363394551044964e-14, 0.4342944819032518, 1.098319650216765e-17),
)

# Past this, 1 is lost beside x in either type, and x**2 is still finite.
_HUGE = 2.0**60


def log(x: Any) -> Any:
    n, f = decompose(x)
    return _in_the_domain(x, n * for_type(x, *LOG_2)[0] + (f + remainder(n, f)))


def log2(x: Any) -> Any:
    return _in_base(x, *for_type(x, *_BASE_2))


def log10(x: Any) -> Any:
    return _in_base(x, *for_type(x, *_BASE_10))


def _in_base(x: Any, of_2: Any, of_2_low: Any, of_e: Any, of_e_low: Any) -> Any:
    n, f = decompose(x)
    small = remainder(x.dtype.type(0), f) * of_e + (f * of_e_low + n * of_2_low)
    return _in_the_domain(x, n * of_2 + (f * of_e + small))


def log1p(x: Any) -> Any:
    y = _in_the_domain(1 + x, _log1p(x, x.dtype.type(0)))
    return x if abs(x) < TINY else y


def asinh(x: Any) -> Any:
    size = abs(x)
    square = size * size
    y = _log1p_or_of_twice(size + square / (1 + math.sqrt(1 + square)), size)
    return np.copysign(size if size < TINY else y, x)


def acosh(x: Any) -> Any:
    excess = x - 1
    y = _log1p_or_of_twice(excess + math.sqrt(excess * excess + 2 * excess), x)
    return x.dtype.type(math.nan) if x < 1 else y


def atanh(x: Any) -> Any:
    size = abs(x)
    twice = size + size
    y = np.copysign(0.5 * log1p(twice * (size / (1 - size)) + twice), x)
    y = x if size < TINY else y
    return x.dtype.type(math.nan) if size > 1 else y


def _log1p_or_of_twice(t: Any, x: Any) -> Any:
    """Return log(1 + t), or log(2 x) where x is huge and t may have overflowed."""
    real = x.dtype.type
    y = _log1p(x if x > _HUGE else t, real(1) if x > _HUGE else real(0))
    return y if x < math.inf else x


def _log1p(x: Any, doublings: Any) -> Any:
    """Return log(2**doublings (1 + x)), for a finite `x` above -1."""
    total = 1 + x
    n, f = _decompose_bits(size_bits(total), for_type(x, SINGLE, DOUBLE))
    # What the sum lost is under an ulp of the result, unless n is 0. There x itself is f.
    lost = (x - (total - 1)) * rough_reciprocal(at_most(total, _HUGE))
    f, lost = (x if n == 0 else f), (x.dtype.type(0) if n == 0 else lost)
    n += doublings
    return n * for_type(x, *LOG_2)[0] + (f + (remainder(n, f) + lost))


def decompose(x: Any) -> tuple[Any, Any]:
    """Return n and f with |x| = 2**n (1 + f), as `maths.logarithm` does, but safe from flushing."""
    form = for_type(x, SINGLE, DOUBLE)
    return _decompose_bits(normalised(size_bits(x), form), form)


def _decompose_bits(bits: Any, form: Format) -> tuple[Any, Any]:
    n = bits - form.integer(for_type(form.rounder, *SQRT_HALF_BITS)) >> form.fraction_bits
    return form.real(np.int32(n)), bitcast(bits - (n << form.fraction_bits), form.real) - 1


def at_the_ends(x: Any, y: Any) -> Any:
    """Return `y`, a logarithm of `x`, corrected where `x` is 0, infinity or NaN."""
    y = y if x < math.inf else x
    return x.dtype.type(-math.inf) if size_bits(x) == 0 else y


def _in_the_domain(x: Any, y: Any) -> Any:
    is_negative = bitcast(x, for_type(x, SINGLE, DOUBLE).integer) < 0
    return at_the_ends(x, x.dtype.type(math.nan) if is_negative else y)
