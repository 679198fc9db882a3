"""The functions of `math` and NumPy that need no operation of their own, in the kernel language.

The front end inlines them. Their arguments are typed numbers, all of one type unless a docstring
says otherwise.
"""

import math
from typing import Any

import ml_dtypes
import numpy as np

from pumice.language.names import bitcast, popcount

_UNSIGNED = (np.uint8, np.uint16, np.uint32, np.uint64)


def _word(x: Any) -> Any:
    return _UNSIGNED[x.dtype.itemsize.bit_length() - 1]


def _wide(x: Any) -> Any:
    """Widen a narrow float to float32, so that a result in the narrow type is rounded only once."""
    return np.float32(x) if x.dtype.itemsize < 4 else x


def gcd(x: Any, y: Any) -> Any:
    while y != 0:
        x, y = y, x % y
    return abs(x)


def lcm(x: Any, y: Any) -> Any:
    return abs(x // gcd(x, y)) * abs(y)


def magnitude(x: Any) -> Any:
    """Return `abs(x)` as a uint64, which holds the magnitude of any integer."""
    return np.uint64(x if x.dtype == np.uint64 else abs(int(x)))


def isqrt(x: Any) -> int:
    assert x >= 0, "`isqrt` takes no negative number"
    root = np.uint64(0)
    for place in range(4 * x.dtype.itemsize - 1, -1, -1):
        tried = root | np.uint64(1 << place)
        root = tried if tried * tried <= np.uint64(x) else root
    return int(root)


def _sum_modulo(a: Any, b: Any, size: Any) -> Any:
    return a + b - size if a + b >= size else a + b  # Both are below 2**63, so nothing wraps.


def _product_modulo(a: Any, b: Any, size: Any) -> Any:
    if size <= 2**32:
        return a * b % size
    total = np.uint64(0)
    while b != 0:
        total = _sum_modulo(total, a, size) if b & 1 else total
        a, b = _sum_modulo(a, a, size), b >> 1
    return total


def _inverse_modulo(a: Any, size: Any) -> Any:
    """Euclid's extended algorithm. Its factors alternate in sign, so only their sizes are kept."""
    left, factor, following, is_negative = size, np.uint64(0), np.uint64(1), True
    while a != 0:
        factor, following = following, factor + left // a * following
        left, a, is_negative = a, left % a, not is_negative
    assert left == 1, "base is not invertible for the given modulus"
    return (size - factor if is_negative else factor) % size


def power_modulo(base: int, exponent: int, modulus: int) -> int:
    """Return `pow(base, exponent, modulus)`, whose arguments are Python's integers."""
    assert modulus != 0, "pow() 3rd argument cannot be 0"
    size, bits = max(np.uint64(abs(modulus)), 1), np.uint64(abs(exponent))
    square = np.uint64(abs(base)) % size
    square = (size - square) % size if base < 0 else square
    square = _inverse_modulo(square, size) if exponent < 0 else square
    result = 1 % size
    while bits != 0:
        result = _product_modulo(result, square, size) if bits & 1 else result
        square, bits = _product_modulo(square, square, size), bits >> 1
    return int(result) + (modulus if modulus < 0 and result != 0 else 0)


def bitwise_count(x: Any) -> Any:
    return np.uint8(popcount(abs(x)))


def reciprocal(x: Any) -> Any:
    if isinstance(x, np.integer):
        return x if abs(x) == 1 else x.dtype.type(0)
    return 1 / x


def heaviside(x: Any, at_zero: Any) -> Any:
    return at_zero if x == 0 else x if math.isnan(x) else x.dtype.type(x > 0)


def logaddexp(x: Any, y: Any) -> Any:
    larger, gap = _larger_and_gap(x, y)
    return x.dtype.type(larger + math.log1p(math.exp(-gap)))


def logaddexp2(x: Any, y: Any) -> Any:
    larger, gap = _larger_and_gap(x, y)
    rise = 1 if gap == 0 else math.log1p(math.exp2(-gap)) * math.log2(math.e)
    return x.dtype.type(larger + rise)


def _larger_and_gap(x: Any, y: Any) -> tuple[Any, Any]:
    a, b = _wide(x), _wide(y)
    return np.maximum(a, b), 0 if a == b else abs(a - b)  # equal infinities have no difference


def nextafter(x: Any, y: Any) -> Any:
    if math.isnan(x) or math.isnan(y):
        return x + y
    if x == y:
        return y
    if not x:
        return np.copysign(bitcast(_word(x)(1), x.dtype), y)
    bits = bitcast(x, _word(x))
    return bitcast(bits + 1 if (x < y) == (x > 0) else bits - 1, x.dtype)


def modf(x: Any) -> tuple[Any, Any]:
    whole = np.trunc(x)
    return np.copysign(0 if math.isinf(x) else x - whole, x), whole


def frexp(x: Any) -> tuple[Any, Any]:
    wide = _wide(x)
    info, word = np.finfo(wide.dtype), _word(wide)
    is_subnormal = abs(wide) < info.smallest_normal
    bits = bitcast(wide * 2.0**info.nmant if is_subnormal else wide, word)
    field, half = word(2**info.nexp - 1 << info.nmant), word(-info.minexp << info.nmant)
    if wide == 0 or not math.isfinite(wide):
        return x, np.int32(0)
    exponent = np.int32((bits & field) >> info.nmant) + info.minexp
    fraction = bitcast(bits & ~field | half, wide.dtype)
    return x.dtype.type(fraction), exponent - (info.nmant if is_subnormal else 0)


def ldexp(x: Any, power: Any) -> Any:
    """Return `x * 2**power`, where `power` is an integer of any type.

    The scaling takes two products, of which only the second can round.
    """
    fraction, exponent = frexp(_wide(x))
    info, word = np.finfo(fraction.dtype), _word(fraction)
    beyond, bias = 3 * info.maxexp // 2, info.maxexp - 1
    total = np.clip(exponent + np.int32(np.clip(power, -2 * beyond, 2 * beyond)), -beyond, beyond)
    for part in (total >> 1, total - (total >> 1)):
        fraction *= bitcast(word(part + bias) << info.nmant, fraction.dtype)
    return x.dtype.type(fraction)


def ulp(x: Any) -> Any:
    info = ml_dtypes.finfo(x.dtype)
    place = max(frexp(x)[1] - 1, info.minexp) if x else info.minexp
    return ldexp(x.dtype.type(1), place - info.nmant) if math.isfinite(x) else abs(x)


def remainder(x: Any, y: Any) -> Any:
    """Return IEEE 754's remainder: `x` less the nearest multiple of `y`, the even one at a tie."""
    size, period = abs(_wide(x)), abs(_wide(y))
    below = math.fmod(size, period)
    above = period - below
    is_odd = math.fmod(size, 2 * period) >= period
    left = -above if below > above or (below == above and is_odd) else below
    return x.dtype.type(math.copysign(1, _wide(x)) * left)


def isclose(x: Any, y: Any, relative: Any, absolute: Any) -> bool:
    """Return `math.isclose(x, y)`. The tolerances may be numbers of any types."""
    a, b = _wide(x), _wide(y)
    is_near = abs(a - b) <= max(relative * max(abs(a), abs(b)), absolute)
    return bool(a == b or (math.isfinite(a) and math.isfinite(b) and is_near))


def dist(p: Any, q: Any) -> Any:
    """Return the Euclidean distance between two points, which are sequences of any numbers."""
    assert len(p) == len(q), "`dist` takes two points of one length"
    total = 0.0
    for a, b in zip(p, q):  # noqa: B905
        total = math.hypot(total, _coordinate(a) - _coordinate(b))
    return total


def _coordinate(x: Any) -> Any:
    """Convert a number to a float of at least 32 bits. A sum in fewer bits soon stops growing."""
    real: Any = math.copysign(x, x)
    return _wide(real) if isinstance(real, np.generic) else real
