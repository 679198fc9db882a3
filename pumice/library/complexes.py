"""Functions of a complex number, with the branch cuts, infinities and signed zeros of C's Annex G.

Kernels and array operations run them, where a record of `pumice.language.functions` names one as
`on_complex`. For `exp`, `log`, `sqrt`, `sin` and `cos`, a kernel uses the textbook formula instead,
which is quicker and lacks these cases. The inverse functions follow Kahan, "Branch Cuts for Complex
Elementary Functions" (1987). All compute in the type of the parts, so each threshold suits both
float32 and float64. No sign is copied from a negated part, since a GPU's negation need not flip the
sign of a NaN.
"""

import math
from typing import Any

import numpy as np

_LN2, _LN10, _RIGHT_ANGLE = math.log(2), math.log(10), math.pi / 2
_HUGE = 2.0**30
"""The magnitude past which 1 is negligible beside a number's square."""
_EXP_LIMIT = 80
"""The argument past which `exp` may overflow, although its product with a sine does not."""


def _larger_part(z: Any) -> Any:
    return np.fmax(abs(z.real), abs(z.imag))


def _scale(z: Any) -> Any:
    """Return a power of 4 that scales `z` so that `abs(z)` neither overflows nor is subnormal."""
    size, typed = _larger_part(z), z.real.dtype.type
    return typed(0.0625) if size > 2.0**120 else typed(2.0**64) if size < 2.0**-120 else typed(1)


def _times_i(z: Any) -> Any:
    return complex(-z.imag, z.real)


def _over_i(z: Any) -> Any:
    return complex(z.imag, -z.real)


def rint(z: Any) -> Any:
    return complex(np.rint(z.real), np.rint(z.imag))


def sign(z: Any) -> Any:
    a, b = z.real * _scale(z), z.imag * _scale(z)
    size = math.hypot(a, b)
    if size == 0:
        return complex(size, size)
    if math.isinf(a) and math.isfinite(b):
        return complex(np.sign(a), 0)
    if math.isinf(b) and math.isfinite(a):
        return complex(0, np.sign(b))
    return complex(a / size, b / size)


def sqrt(z: Any) -> Any:
    a, b, scale = z.real, z.imag, _scale(z)
    if math.isinf(b):
        return complex(math.inf, b)
    large = math.sqrt(0.5 * (abs(a) * scale + math.hypot(a * scale, b * scale))) / math.sqrt(scale)
    small = large if large == 0 else abs(b) / (2 * large)
    if a < 0:
        return complex(small, math.copysign(large, b))
    return complex(large, math.copysign(small, b))


def exp(z: Any) -> Any:
    a, b = z.real, z.imag
    if b == 0:
        return complex(math.exp(a), b)
    if math.isinf(a) and not math.isfinite(b):
        return complex(a, math.nan) if a > 0 else complex(0, math.copysign(0, b))
    size = math.exp(a / 2 if a > _EXP_LIMIT else a)
    rest = size if a > _EXP_LIMIT else 1
    return complex(size * math.cos(b) * rest, size * math.sin(b) * rest)


def exp2(z: Any) -> Any:
    return exp(complex(z.real * _LN2, z.imag * _LN2))


def expm1(z: Any) -> Any:
    a, b, whole = z.real, z.imag, exp(z)
    if abs(a) < 1:
        half = math.sin(b / 2)
        real = math.expm1(a) * math.cos(b) - 2 * half * half
        return complex(0 if real == 0 else real, whole.imag)
    return complex(whole.real - 1, whole.imag)


def _log_of_size(z: Any) -> Any:
    large, small, scale = _larger_part(z), np.minimum(abs(z.real), abs(z.imag)), _scale(z)
    size = math.hypot(z.real * scale, z.imag * scale)
    if 0.75 < size < 1.5:
        return math.log1p((large - 1) * (large + 1) + small * small) / 2
    return math.log(size) - math.log(scale)


def log(z: Any) -> Any:
    return complex(_log_of_size(z), math.atan2(z.imag, z.real))


def log2(z: Any) -> Any:
    w = log(z)
    return complex(w.real / _LN2, w.imag / _LN2)


def log10(z: Any) -> Any:
    w = log(z)
    return complex(w.real / _LN10, w.imag / _LN10)


def log1p(z: Any) -> Any:
    a, b = z.real, z.imag
    if abs(a) < 0.5 and abs(b) < 0.5:
        return complex(math.log1p(a * (2 + a) + b * b) / 2, math.atan2(b, 1 + a))
    return log(complex(1 + a, b))


def _hyperbolic(a: Any, with_sinh: Any, with_cosh: Any) -> tuple[Any, Any]:
    """Return `sinh(a) * with_sinh` and `cosh(a) * with_cosh`, without overflowing early."""
    if abs(a) > _EXP_LIMIT:
        root = math.exp(abs(a) / 2)
        return math.copysign(root, a) / 2 * with_sinh * root, root / 2 * with_cosh * root
    return math.sinh(a) * with_sinh, math.cosh(a) * with_cosh


def sinh(z: Any) -> Any:
    a, b = z.real, z.imag
    if not math.isfinite(b) and (a == 0 or math.isinf(a)):
        return complex(a, math.nan)
    real, imag = _hyperbolic(a, math.cos(b), math.sin(b))
    return complex(real, b if b == 0 else imag)


def cosh(z: Any) -> Any:
    a, b = z.real, z.imag
    if not math.isfinite(b) and (a == 0 or math.isinf(a)):
        return complex(math.nan, a) if a == 0 else complex(abs(a), math.nan)
    imag, real = _hyperbolic(a, math.sin(b), math.cos(b))
    return complex(real, b * math.copysign(1, a) if b == 0 else imag)


def tanh(z: Any) -> Any:
    a, b = z.real, z.imag
    if math.isinf(a):
        return complex(math.copysign(1, a), math.copysign(0, b))
    if not math.isfinite(b):
        return complex(a if a == 0 else math.nan, b - b)
    if abs(a) > 20:
        return complex(math.copysign(1, a), 4 * math.sin(b) * math.cos(b) * math.exp(-2 * abs(a)))
    t, s = math.tan(b), math.sinh(a)
    secant_squared = 1 + t * t
    divisor = 1 + secant_squared * s * s
    real = secant_squared * math.sqrt(1 + s * s) * s / divisor
    return complex(real, b if b == 0 else t / divisor)


def asinh(z: Any) -> Any:
    a, b = z.real, z.imag
    if _larger_part(z) > _HUGE:
        return complex(math.copysign(_log_of_size(z) + _LN2, a), math.atan2(b, abs(a)))
    p, q = sqrt(complex(1 + b, -a)), sqrt(complex(1 - b, a))
    real = math.asinh(p.real * q.imag - q.real * p.imag)
    imag = b if b == 0 else math.atan2(b, p.real * q.real - p.imag * q.imag)
    return complex(math.copysign(real, a), imag)


def acos(z: Any) -> Any:
    a, b = z.real, z.imag
    if _larger_part(z) > _HUGE:
        return complex(math.atan2(abs(b), a), -math.copysign(_log_of_size(z) + _LN2, b))
    p, q = sqrt(complex(1 - a, -b)), sqrt(complex(1 + a, b))
    real = _RIGHT_ANGLE if a == 0 else 2 * math.atan2(p.real, q.real)
    return complex(real, -math.copysign(math.asinh(q.real * p.imag - q.imag * p.real), b))


def acosh(z: Any) -> Any:
    w = acos(z)
    return complex(abs(w.imag), math.copysign(w.real, z.imag))


def atanh(z: Any) -> Any:
    a, b = abs(z.real), abs(z.imag)
    if _larger_part(z) > _HUGE:
        half = math.hypot(a / 2, b / 2)
        if math.isinf(half):
            real, imag = 0, b if math.isnan(b) else _RIGHT_ANGLE
        else:
            real, imag = a / 4 / half / half, _RIGHT_ANGLE - b / 4 / half / half
    elif a == 1 and b < 1 / _HUGE:  # where the square of `b` may underflow
        real, imag = (_LN2 - math.log(b)) / 2, b if b == 0 else math.atan2(2, -b) / 2
    else:
        real = a if a == 0 else math.log1p(4 * a / ((1 - a) * (1 - a) + b * b)) / 4
        imag = math.atan2(2 * b, (1 - a) * (1 + a) - b * b) / 2
    return complex(math.copysign(real, z.real), math.copysign(imag, z.imag))


def sin(z: Any) -> Any:
    return _over_i(sinh(_times_i(z)))


def cos(z: Any) -> Any:
    return cosh(_times_i(z))


def tan(z: Any) -> Any:
    return _over_i(tanh(_times_i(z)))


def asin(z: Any) -> Any:
    w = asinh(complex(z.imag, z.real))
    return complex(w.imag, w.real)


def atan(z: Any) -> Any:
    return _over_i(atanh(_times_i(z)))
