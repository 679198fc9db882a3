"""Fused multiply-add: x y + z with one rounding, computed in two-word integers."""

from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE, SINGLE, Format, for_type
from pumice.library.maths.portable.bits import (
    infinity_bits,
    normalised,
    significand,
    size_bits,
)

Wide = tuple[Any, Any]
"""A two-word integer: its high word, then its low word."""


def fma(x: Any, y: Any, z: Any) -> Any:
    form = for_type(x, SINGLE, DOUBLE)
    (a, a_exponent), (b, b_exponent), (c, c_exponent) = _unpack(x), _unpack(y), _unpack(z)
    product, addend = _multiply(a, b, form), (c >> 2, form.word(0))
    product_sign = bitcast(x, form.integer) ^ bitcast(y, form.integer)
    addend_sign = bitcast(z, form.integer)

    # In both terms, 1 is the fourth bit from the top. The one with the lesser exponent moves.
    lead = a_exponent + b_exponent - form.bias - c_exponent
    leads = (lead >= 0) | (size_bits(z) == 0)
    fixed, moved = _choose(leads, product, addend), _choose(leads, addend, product)
    moved = _choose(size_bits(z) == 0, (form.word(0), form.word(0)), moved)
    moved = _shift_right(moved, form.word(min(abs(lead), np.int32(2 * form.bits - 1))), form)
    total = _add(fixed, _choose(product_sign ^ addend_sign < 0, _negate(moved), moved))
    is_negative = form.integer(total[0]) < 0
    total = _choose(is_negative, _negate(total), total)
    sign = (product_sign if leads else addend_sign) ^ form.integer(is_negative) << form.bits - 1

    digits, shift = _leading_digits(total, form)
    exponent = (c_exponent + lead if leads else c_exponent) + 2 - shift
    bits = _rounded_bits(digits, exponent, form) | sign & -1 << form.bits - 1
    result = form.real(0) if digits == 0 else bitcast(bits, form.real)
    if _is_special(x) | _is_special(y) | (size_bits(z) >= infinity_bits(form)):
        result = _special_or_one(x) * _special_or_one(y) + _special_or_one(z)
        result = z if abs(result) == 1 else result
    return result


def _unpack(x: Any) -> tuple[Any, Any]:
    """Return the significand, its first 1 second from a word's top, and the biased exponent."""
    form = for_type(x, SINGLE, DOUBLE)
    bits, width = normalised(size_bits(x), form), form.fraction_bits
    return form.word(significand(bits, form)) << form.bits - 2 - width, np.int32(bits >> width)


def _is_special(x: Any) -> Any:
    """Return whether `x` is 0, infinite or NaN."""
    form = for_type(x, SINGLE, DOUBLE)
    return form.word(size_bits(x) - 1) >= infinity_bits(form) - 1


def _special_or_one(x: Any) -> Any:
    """Return `x` if it is special, and else 1 with its sign, which cannot overflow or flush."""
    one = np.copysign(x.dtype.type(1), x)
    return x if _is_special(x) else one


def _choose(condition: Any, first: Wide, second: Wide) -> Wide:
    return first[0] if condition else second[0], first[1] if condition else second[1]


def _multiply(a: Any, b: Any, form: Format) -> Wide:
    """Return the two-word product. No factor has its top bit set, so the middle column fits."""
    half = form.bits // 2
    a_high, a_low, b_high, b_low = a >> half, a & (1 << half) - 1, b >> half, b & (1 << half) - 1
    middle = a_high * b_low + a_low * b_high + (a_low * b_low >> half)
    return a_high * b_high + (middle >> half), a * b


def _add(first: Wide, second: Wide) -> Wide:
    low = first[1] + second[1]
    return first[0] + second[0] + (low < first[1]), low


def _negate(number: Wide) -> Wide:
    high, low = number
    return ~high + (low == 0), ~low + 1


def _shift_right(number: Wide, places: Any, form: Format) -> Wide:
    """Shift a two-word integer right, setting its last bit (the sticky bit) if a 1 is lost."""
    high, low = number
    is_far, places = places >= form.bits, places & form.bits - 1
    lost = low if is_far else form.word(0)
    high, low = _choose(is_far, (form.word(0), high), number)
    back = form.bits - 1 - places
    lost |= low << 1 << back
    return high >> places, high << 1 << back | low >> places | (lost != 0)


def _leading_digits(number: Wide, form: Format) -> tuple[Any, Any]:
    """Return the digits as `_rounded_bits` takes them, and how many places they moved left."""
    high, low = number
    is_short = high == 0
    high, low = _choose(is_short, (low >> 1, low << form.bits - 1), number)
    # With the bit after the first 1 cleared, the conversion cannot round up to a power of two.
    first = bitcast(form.real(high & ~(high >> 1) | 1), form.word) >> form.fraction_bits
    places = form.bias + form.bits - 2 - first & form.bits - 1
    digits = high << places | low >> 1 >> form.bits - 1 - places | (low << places != 0)
    return digits, np.int32(places + (form.bits - 1) if is_short else places)


def _rounded_bits(digits: Any, exponent: Any, form: Format) -> Any:
    """Round to nearest even, and return the magnitude's bits. It may be denormal or infinite.

    `digits` is a word whose first 1 is its second bit from the top, and is worth
    2**(exponent - bias). Its last bit must be set if any digit beyond it is.
    """
    field = max(exponent, np.int32(1))
    shift = form.word(field - exponent + (form.bits - 2 - form.fraction_bits))
    under_half = (form.word(1) << shift - 1) - 1
    kept = digits + under_half + (digits >> shift & 1) >> shift
    bits = (form.integer(field - 1) << form.fraction_bits) + form.integer(kept)
    return form.integer(infinity_bits(form)) if exponent > 2 * form.bias else bits
