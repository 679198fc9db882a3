"""The inverses of sin, cos and tan: an odd polynomial, added to some quarter turns."""

import math
from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE, SINGLE, doubles, for_type, polynomial, singles
from pumice.library.maths.portable.bits import infinity_bits, size_bits
from pumice.library.maths.portable.trigonometry import HALF_PI

# asin(x) = x + x**3 P(x**2) for |x| <= 1/2, with a relative error of 2**-27.6 or 2**-55.9.
_ASIN_SERIES = (
    singles(0.16666752, 0.074953094, 0.04546915, 0.02418478, 0.0421583),
    doubles(
        0.16666666666665408, 0.07500000000337165, 0.044642856828198345, 0.030381959142394145,
        0.022371757919081095, 0.017359706770513978, 0.013885215290985733, 0.012169346875843952,
        0.00652737684969762, 0.019529942816688975, -0.016226950531646776, 0.031914164348445934,
    ),
)  # fmt: skip

# atan(x) = x + x**3 P(x**2) for |x| <= 1, with a relative error of 2**-25.6 or 2**-57.2.
_ATAN_SERIES = (
    singles(
        -0.33333153, 0.19993767, -0.14211003, 0.10665788, -0.0755174, 0.04320627, -0.016364556,
        0.0029198762,
    ),
    doubles(
        -0.3333333333333307, 0.19999999999951754, -0.1428571428258832, 0.11111111007347463,
        -0.09090907007874992, 0.07692279889643736, -0.06666404428491718, 0.05880529836291162,
        -0.05253526904374629, 0.04722348795043929, -0.04219244795230972, 0.03664318706360253,
        -0.029905794415226283, 0.021987140367488184, -0.013902640160450763, 0.007197930506342034,
        -0.0028856327377971107, 0.000831567732047241, -0.0001522128991942899,
        1.3230176793335917e-05,
    ),
)  # fmt: skip


def asin(x: Any) -> Any:
    real = x.dtype.type
    is_near, s, rest = _arcsine(abs(x))
    turned = _add_quarter_turns(real(1), real(-2), s, rest)
    return np.copysign(s + rest if is_near else turned, x)


def acos(x: Any) -> Any:
    real = x.dtype.type
    is_near, s, rest = _arcsine(abs(x))
    quarters = real(1) if is_near else (real(2) if x < 0 else real(0))
    return _add_quarter_turns(
        quarters, (real(-1) if is_near else real(2)) * np.copysign(real(1), x), s, rest
    )


def _arcsine(x: Any) -> tuple[Any, Any, Any]:
    """Return whether x <= 1/2, and two parts of asin(x) if so, or else of acos(x) / 2."""
    is_near = x <= 0.5
    far = 0.5 - 0.5 * x
    root = math.sqrt(far)
    s, square = (x if is_near else root), (x * x if is_near else far)
    return is_near, s, s * (square * polynomial(square, for_type(x, *_ASIN_SERIES)))


def atan(x: Any) -> Any:
    real, size = x.dtype.type, abs(x)
    inverse = 1 / size
    t = inverse if size > 1 else size
    rest = _arctangent_tail(t)
    turned = _add_quarter_turns(real(1), real(-1), t, rest)
    return np.copysign(turned if size > 1 else t + rest, x)


def atan2(y: Any, x: Any) -> Any:
    form = for_type(x, SINGLE, DOUBLE)
    real, rise, run = form.real, size_bits(y), size_bits(x)
    least, most = min(rise, run), max(rise, run)
    t = bitcast(least, real) / bitcast(most, real)
    t = real(0) if most == 0 else t
    t = real(1) if (least == most) & (most == infinity_bits(form)) else t
    is_steep, is_backward = rise > run, bitcast(x, form.integer) < 0
    quarters = real(1) if is_steep else (real(2) if is_backward else real(0))
    sign = real(1) if is_steep == is_backward else real(-1)
    return np.copysign(_add_quarter_turns(quarters, sign, t, _arctangent_tail(t)), y)


def _arctangent_tail(t: Any) -> Any:
    """Return atan(t) - t."""
    square = t * t
    return t * (square * polynomial(square, for_type(t, *_ATAN_SERIES)))


def _add_quarter_turns(quarters: Any, factor: Any, head: Any, rest: Any) -> Any:
    """Return quarters pi / 2 + factor (head + rest). Each product is exact."""
    half_pi, half_pi_low = for_type(head, *HALF_PI)
    return (quarters * half_pi + factor * head) + (quarters * half_pi_low + factor * rest)
