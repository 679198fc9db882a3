"""Computes pow(x, y) as exp(y log|x|), like `maths.power`, in pairs of floats for both types."""

from typing import Any

from pumice.library.maths.exponential import LOG_2, clamp, scale
from pumice.library.maths.floats import add_exactly, for_type, polynomial, singles
from pumice.library.maths.portable.exponentials import exp_of_pair
from pumice.library.maths.portable.logarithms import at_the_ends, decompose
from pumice.library.maths.portable.pairs import halves, multiply
from pumice.library.maths.power import LOG_SERIES, TWO_THIRDS, with_special_cases

# log((1 + s) / (1 - s)) = 2 s + 2/3 s**3 + s**5 P(s**2) for |s| <= 3 - sqrt(8), with a relative
# error of 2**-36.8 for float32.
_LOG_SERIES = (singles(0.40000153, 0.2854709, 0.23419635), LOG_SERIES)
_TWO_THIRDS = (singles(2 / 3, -1.9868216e-08), TWO_THIRDS)


def pow(x: Any, y: Any) -> Any:
    size = abs(x)
    log, log_low = long_log(size)
    head, tail = multiply(y, log)
    t, t_low = add_exactly(head, y * log_low + tail)
    # Out of range, the pair may be NaN.
    rough = y * at_the_ends(size, log)
    clamped = clamp(rough)
    t, t_low = (t if clamped == rough else clamped), (t_low if clamped == rough else 0)
    result, exponent = exp_of_pair(t, t_low)
    return with_special_cases(x, y, size, scale(result, exponent))


def long_log(x: Any) -> tuple[Any, Any]:
    """Return log(x) as the sum of two floats, to some 32 or 62 bits, for a finite x > 0."""
    log_2_high, log_2_low = for_type(x, *LOG_2)
    factor, factor_low = for_type(x, *_TWO_THIRDS)
    n, f = decompose(x)
    # s = f / (2 + f), as a short part, whose products are exact, and the rest.
    inverse = 1 / (2 + f)
    short, _ = halves(f * inverse)
    f_head, f_tail = halves(f)
    rest = (f - 2 * short - short * f_head - short * f_tail) * inverse
    s = short + rest
    square_head, square_tail = halves(short * short)
    cube = square_head * short
    term, term_low = multiply(cube, factor)
    term_low += square_tail * short * factor + cube * factor_low
    square = s * s
    small = s * square * square * polynomial(square, for_type(x, *_LOG_SERIES))
    small += 2 * rest * (s * short) + term_low
    head, first_error = add_exactly(2 * short, term)
    head, second_error = add_exactly(n * log_2_high, head)
    return add_exactly(head, 2 * rest + (small + (first_error + second_error + n * log_2_low)))
