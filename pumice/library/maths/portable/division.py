"""Correctly rounded division of float32, from a rough reciprocal, and the exact remainder."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE, SINGLE, for_type
from pumice.library.maths.portable.bits import (
    infinity_bits,
    normalised,
    significand,
    size_bits,
)

_INFINITY = np.int32(infinity_bits(SINGLE))
_NAN = np.float32(math.nan).view(np.int32)
_ROUNDER_BITS = SINGLE.rounder.view(np.int32)


def divide(x: Any, y: Any) -> Any:
    if x.dtype == np.float32:
        return divide_with(x, y, lambda divisor: 1 / divisor)
    # Vulkan leaves a division by 0 open, and lavapipe takes any with a constant 0 to be 0.
    factor = np.copysign(np.inf if y == 0 else 1.0, y) if y == y else y
    return x * factor if (x == 0) | (y == 0) else x / y


def divide_with(x: Any, y: Any, reciprocal: Callable[[Any], Any]) -> Any:
    """Return x / y, given an estimate of reciprocals, good to 16 ulp from 2**23 to 2**24."""
    a, b = size_bits(x), size_bits(y)
    least, most = min(a, b), max(a, b)
    top, bottom = a, b
    if least < 1 << 23:
        top, bottom = normalised(a, SINGLE), normalised(b, SINGLE)
    m, n = significand(top, SINGLE), significand(bottom, SINGLE)
    field = (top >> 23) - (bottom >> 23) + (np.int32(125) if m < n else np.int32(126))
    q, excess = _quotient(m + m if m < n else m, n, reciprocal)
    # The first 1 of q adds one to the field.
    bits = (field << 23) + q
    is_special = (least == 0) | (most >= _INFINITY)
    if is_special | (np.uint32(field) > 253):
        denormal = _rounded_again(q, excess, -field)
        limit = _INFINITY if a > b else np.int32(0)
        limit = _NAN if (a == b) | (most > _INFINITY) else limit
        bits = limit if is_special | (field > 0) else denormal
    return bitcast(bits | (bitcast(x, np.int32) ^ bitcast(y, np.int32)) & -1 << 31, np.float32)


def _quotient(m: Any, n: Any, reciprocal: Callable[[Any], Any]) -> tuple[Any, Any]:
    """Return the nearest q, and r, with m 2**23 = q n + r. For n <= m < 2 n there are no ties."""
    inverse = reciprocal(np.float32(n))
    q = bitcast(np.float32(m) * inverse, np.int32) - (126 << 23)
    # Both terms wrap, but their difference is small, and so exact.
    excess = (m << 23) - q * n
    # Less a half, this step leaves q as the nearest quotient, or the one below.
    step = np.float32(excess - (n >> 1)) * inverse + SINGLE.rounder
    step = bitcast(step, np.int32) - _ROUNDER_BITS
    step += excess - step * n > n >> 1
    return q + step, excess - step * n


def _rounded_again(q: Any, excess: Any, places: Any) -> Any:
    """Round q / 2**places for a denormal result. The sign of `excess` breaks an apparent tie."""
    quarters = 4 * q + min(max(excess, np.int32(-1)), np.int32(1))
    shift = min(places, np.int32(26)) + 2 & 31
    return quarters + (np.int32(1) << shift >> 1) - 1 + (quarters >> shift & 1) >> shift


def fmod(x: Any, y: Any) -> Any:
    """Return C's `fmod` by long division, with as many digits a step as a word has to spare."""
    form = for_type(x, SINGLE, DOUBLE)
    width, spare = form.fraction_bits, form.bits - 1 - form.fraction_bits
    a, b, one = size_bits(x), size_bits(y), form.integer(1)
    high, low = max(a >> width, one) - 1, max(b >> width, one) - 1
    rest, divisor = form.word(a - (high << width)), form.word(b - (low << width))
    for places in range(np.int32(high - low), -1, -spare):
        rest = (rest << (min(form.word(places), form.word(spare)))) % divisor
    bits = bitcast(form.real(rest), form.integer) + (low - (form.bias + width - 1) << width)
    bits = form.integer(rest) << low if (rest == 0) | (bits < 1 << width) else bits
    result = np.copysign(bitcast(a if a < b else bits, form.real), x)
    is_undefined = (a >= infinity_bits(form)) | (b > infinity_bits(form)) | (b == 0)
    return form.real(math.nan) if is_undefined else result
