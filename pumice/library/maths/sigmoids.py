"""tanh and erf: an odd polynomial near 0, and further out 1 less a tail made from `exp`.

Both forms are computed and one is chosen, since ordinary data falls on both sides.
"""

from typing import Any

import numpy as np

from pumice.library.maths.exponential import exp_parts
from pumice.library.maths.floats import doubles, for_type, polynomial, singles

# tanh(x) = x + x**3 P(x**2) for |x| <= 9/16, with a relative error of 2**-29.4 or 2**-59.8.
_TANH_SERIES = (
    singles(-0.33333313, 0.13332437, -0.053835757, 0.021000376, -0.006169613),
    doubles(
        -0.33333333333333276, 0.13333333333322822, -0.05396825396154675, 0.021869488322277298,
        -0.008863231556721725, 0.003592081452101198, -0.001455474601078393, 0.0005881633156457675,
        -0.00023266553496683085, 8.228981581646546e-05, -1.8861020171161587e-05,
    ),
)  # fmt: skip

# erf(x) = x + x P(x**2) for |x| <= 1, with a relative error of 2**-29.0 or 2**-56.0.
_ERF_SERIES = (
    singles(
        0.12837917, -0.37612626, 0.11283579, -0.026853347, 0.0051871645, -0.00079978845,
        7.807047e-05,
    ),
    doubles(
        0.12837916709551256, -0.37612638903183343, 0.11283791670936931, -0.026866170641951983,
        0.005223977596639746, -0.0008548325478480036, 0.00012055280242432964,
        -1.4924459600745243e-05, 1.6444061726642274e-06, -1.6183201750569585e-07,
        1.3612820587917523e-08, -7.599726707265608e-10,
    ),
)  # fmt: skip

# log(erfc(x)) = P(x - 1) from 1 to 4 or 6, with an error of 2**-26.7 or 2**-54.5 under the weight
# erfc(x) / erf(x) + c. That is erf's relative error; c, which is 2**-20 or 2**-49, keeps the fit
# close enough at the far end that erf rounds to 1 there.
_ERF_TAIL = (
    singles(
        -1.8496056, -2.6389627, -0.84317243, -0.04126432, 0.009465591, -0.0015018545, 9.978037e-05,
    ),
    doubles(
        -1.8496055099332485, -2.6389675142347175, -0.8431072563626282, -0.04156109795708622,
        0.01003382444576642, -0.001977896558055697, 0.0002372974745461083, 2.6348541712416995e-05,
        -2.729977387378062e-05, 9.810957641142532e-06, -2.272427484429878e-06,
        3.0808636267999147e-07, 2.7746912124177363e-09, -1.2198981568397248e-08,
        2.853478950571765e-09, -3.197989005544937e-10, 1.5043798494669373e-11,
    ),
)  # fmt: skip


def tanh(x: Any) -> Any:
    real = x.dtype.type
    size = _size_up_to(x, 20)
    square = size * size
    near = size * (square * polynomial(square, for_type(x, *_TANH_SERIES))) + size
    power, excess = exp_parts(size + size)
    far = 1 - 2 / (power * excess + (power + 1))
    return np.copysign(near if size < real(9 / 16) else far, x)


def erf(x: Any) -> Any:
    size = _size_up_to(x, for_type(x, 4, 6))
    near = size * polynomial(size * size, for_type(x, *_ERF_SERIES)) + size
    power, excess = exp_parts(polynomial(size - 1, for_type(x, *_ERF_TAIL)))
    far = 1 - (power * excess + power)
    return np.copysign(near if size < 1 else far, x)


def _size_up_to(x: Any, limit: int) -> Any:
    """Return |x|, capped at a limit where the function has reached 1. NaN stays NaN."""
    size = abs(x)
    return x.dtype.type(limit) if size > limit else size
