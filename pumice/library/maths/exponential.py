"""Computes exp(x) as 2**n exp(r), where x = n log(2) + r and |r| <= log(2) / 2."""

from typing import Any

from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE, SINGLE, doubles, for_type, polynomial, singles

# The first part has 16 or 42 bits, so that its product with any exponent is exact.
LOG_2 = (
    singles(0.693145751953125, 1.4286068e-06),
    doubles(0.6931471805598903, 5.497923018708371e-14),
)
_LOG2_E = 1.4426950408889634

# exp(r) = 1 + r + r**2 P(r) for |r| <= 0.3467, with a relative error of 2**-27.8 or 2**-56.9.
_SERIES = (
    singles(0.49999994, 0.16666521, 0.04166817, 0.008368529, 0.001382409),
    doubles(
        0.5000000000000011, 0.16666666666666471, 0.04166666666652984, 0.008333333333476755,
        0.0013888888943634032, 0.00019841269526705812, 2.4801492913575135e-05,
        2.755757397791084e-06, 2.763041969112055e-07, 2.5004316971827365e-08,
    ),
)  # fmt: skip

# Where n is -2 * bias; where the result rounds to 0; where it overflows.
_LIMITS = (singles(-176, -104, 89), doubles(-1418, -746, 710))


def exp(x: Any) -> Any:
    exponent, high, low = reduce(clamp(x), for_type(x, 2 * SINGLE.bias, 2 * DOUBLE.bias))
    return scale(1 + (high + remainder(high, low)), exponent)


def exp_parts(x: Any) -> tuple[Any, Any]:
    """Return a power of two `p` and a small `q` with exp(x) = p + p q. exp(x) must be normal."""
    form = for_type(x, SINGLE, DOUBLE)
    exponent, high, low = reduce(x, form.bias)
    return bitcast(exponent << form.fraction_bits, form.real), high + remainder(high, low)


def clamp(x: Any) -> Any:
    """Clamp `x` to the range that `scale` covers, without changing exp(x). NaN stays NaN.

    Underflow is slow, and common in a softmax. So arguments whose result is 0 go to where the
    factors in `scale` are 0 themselves.
    """
    vanishing, lowest, highest = for_type(x, *_LIMITS)
    x = vanishing if x < lowest else x
    return highest if x > highest else x


def reduce(x: Any, bias: int) -> tuple[Any, Any, Any]:
    """Split x into n log(2) + r, and return `(word, high, low)`.

    The low bits of `word` are n + bias, and r is the sum of the exact `high` and the tiny `low`.
    """
    form = for_type(x, SINGLE, DOUBLE)
    log_2_high, log_2_low = for_type(x, *LOG_2)
    rounder = form.rounder + bias
    rounded = x * form.real(_LOG2_E) + rounder
    n = rounded - rounder
    return bitcast(rounded, form.word), x - n * log_2_high, n * -log_2_low


def remainder(high: Any, low: Any) -> Any:
    """Return exp(high + low) - 1 - high."""
    r = high + low
    return r * r * polynomial(r, for_type(r, *_SERIES)) + low


def scale(y: Any, exponent: Any) -> Any:
    """Return y 2**n, where `exponent` is n + 2 * bias.

    Two factors are used, to reach the denormals and infinity with one rounding.
    """
    form = for_type(y, SINGLE, DOUBLE)
    half = exponent >> 1
    first = bitcast(half << form.fraction_bits, form.real)
    second = bitcast((exponent - half) << form.fraction_bits, form.real)
    return y * first * second
