"""Rounds a float64 to a whole number with additions, and with none of the device's own rounding.

On a processor without AVX-512, lavapipe 26 gives 1 for `RoundEven` of 1.5, and leaves a float64 of
over 2**24 as it is in `RoundEven` and `Trunc`.
"""

from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE

_ALL_WHOLE = np.float64(1 << DOUBLE.fraction_bits)
"""The least float64 with no bits for a fraction. Adding it rounds a smaller magnitude off."""


def _nearest(size: Any) -> Any:
    rounded = size + _ALL_WHOLE - _ALL_WHOLE
    return rounded if size < _ALL_WHOLE else size


def _with_sign_of(x: Any, size: Any) -> Any:
    """Return `size` with the sign of `x`.

    This avoids `copysign`, whose masks abort a lavapipe that has vectors of 512 bits.
    """
    negated = -size
    return negated if np.signbit(x) else size


def _rounded(x: Any, is_outward: Any) -> Any:
    """Round `x` away from zero if `is_outward`, and otherwise towards zero.

    Magnitudes are compared as bits, which no device flushes.
    """
    size = abs(x)
    near = _nearest(size)
    excess = bitcast(near, np.int64) - bitcast(size, np.int64)
    above, below = near + 1, near - 1
    outer, inner = (above if excess < 0 else near), (below if excess > 0 else near)
    return _with_sign_of(x, outer if is_outward else inner)


def roundeven(x: Any) -> Any:
    return _with_sign_of(x, _nearest(abs(x)))


def trunc(x: Any) -> Any:
    return _rounded(x, False)


def floor(x: Any) -> Any:
    return _rounded(x, np.signbit(x))


def ceil(x: Any) -> Any:
    return _rounded(x, not np.signbit(x))
