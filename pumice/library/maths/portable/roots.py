"""Square and cube roots, and the length of a vector in the plane."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.language import names
from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE, SINGLE, doubles, for_type, polynomial, singles
from pumice.library.maths.portable.bits import (
    infinity_bits,
    normalised,
    rough_reciprocal,
    significand,
    size_bits,
)

_ROUNDER_BITS = SINGLE.rounder.view(np.int32)

# 1 / cbrt(x) = P(x) from 1 to 2, with a relative error of 2**-11.9.
_CBRT_SERIES = (1.5418868, -0.80996025, 0.3177573, -0.04993699)

# The size past which a square is in danger, and a factor that brings all such sizes within it.
_HYPOT_SCALES = (singles(2.0**50, 2.0**-90), doubles(2.0**400, 2.0**-700))
_HYPOT_INVERSES = (singles(2.0**-50, 2.0**90), doubles(2.0**-400, 2.0**700))


def sqrt(x: Any) -> Any:
    return sqrt_with(x, math.sqrt)


def sqrt_with(x: Any, estimate: Callable[[Any], Any]) -> Any:
    """Return the correctly rounded square root of a float32.

    `estimate` must give the roots of the numbers from 1 to 4 to within 8 ulp.
    """
    bits = bitcast(x, np.int32)
    is_rare = not _is_positive_and_normal(x)
    if is_rare:
        bits = normalised(size_bits(x), SINGLE)
    half = bits - (127 << 23) >> 24
    m = significand(bits, SINGLE) << (~bits >> 23 & 1)
    rough = estimate(bitcast(bits - (half << 24), np.float32))
    q = max(bitcast(rough, np.int32) - (126 << 23), np.int32(1 << 23))
    # Both terms of the remainder wrap, but it is small, and so exact. One of Newton's steps, less
    # a half, leaves q as the nearest whole root of m 2**23, or the one below.
    excess = (m << 23) - q * q
    step = np.float32(excess - q) * rough_reciprocal(np.float32(q + q)) + SINGLE.rounder
    q += bitcast(step, np.int32) - _ROUNDER_BITS
    root = bitcast((half + 126 << 23) + q + ((m << 23) - q * q > q), np.float32)
    if is_rare:
        root = _at_the_ends(x, root, x, x)
    return root


def rsqrt(x: Any) -> Any:
    if x.dtype == np.float64:
        return 1 / math.sqrt(x)
    y = names.rsqrt(x)
    # Vulkan's estimate may flush a denormal, and is undefined from 0 down.
    if not _is_positive_and_normal(x):
        y = names.rsqrt(np.float32(size_bits(x) << 1)) * 2.0**75
        y = _at_the_ends(x, y, np.copysign(np.float32(math.inf), x), np.float32(0))
    return y


def _is_positive_and_normal(x: Any) -> Any:
    return bitcast(x, np.uint32) - (1 << 23) < 254 << 23


def _at_the_ends(x: Any, root: Any, of_zero: Any, of_infinity: Any) -> Any:
    """Return a `root` of the float32 `x`, corrected where `x` is 0, negative, infinite or NaN."""
    bits = bitcast(x, np.uint32)
    root = of_infinity if bits == infinity_bits(SINGLE) else root
    root = np.float32(math.nan) if bits > infinity_bits(SINGLE) else root
    return of_zero if size_bits(x) == 0 else root


def cbrt(x: Any) -> Any:
    """Return the cube root, by Newton's method on its reciprocal, which needs no division."""
    form = for_type(x, SINGLE, DOUBLE)
    real, width, size = form.real, form.fraction_bits, size_bits(x)
    bits = normalised(size, form)
    # |x| = 2**(3 (third - bias)) m, for an m from 1 to 8.
    exponent = np.uint32((bits >> width) + 2 * form.bias)
    third = exponent // 3
    left = exponent - 3 * third
    fraction = significand(bits, form) + (form.bias - 1 << width)
    m = bitcast(fraction + (form.integer(left) << width), real)
    factor = real(2 ** (-1 / 3)) if left == 1 else real(2 ** (-2 / 3))
    inverse = polynomial(bitcast(fraction, real), _CBRT_SERIES) * (real(1) if left == 0 else factor)
    for _ in for_type(x, (1,), (1, 2)):
        inverse += inverse * (1 / 3) * (1 - m * inverse * (inverse * inverse))
    square = inverse * inverse
    # Rounded to two thirds of its digits, the root of an exact cube is exact, and stays so.
    coarse = real(1 << width // 3)
    root = m * square + coarse - coarse
    root += square * (1 / 3) * (m - root * root * root)
    root = np.copysign(root * bitcast(form.word(third) << width, real), x)
    return x if (size == 0) | (size >= infinity_bits(form)) else root


def hypot(x: Any, y: Any) -> Any:
    real = x.dtype.type
    (large, down), (small, up) = for_type(x, *_HYPOT_SCALES), for_type(x, *_HYPOT_INVERSES)
    x, y = abs(x), abs(y)
    x, y = (x if x > y else y), (y if x > y else x)
    factor, inverse = (down if x > large else real(1)), (up if x > large else real(1))
    factor, inverse = (up if x < small else factor), (down if x < small else inverse)
    a, b = x * factor, y * factor
    length = math.sqrt(a * a + b * b) * inverse
    return real(math.inf) if (x == math.inf) | (y == math.inf) else length
