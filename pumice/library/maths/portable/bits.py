"""Takes floats apart and puts them together in integers, which no device flushes or rounds."""

from typing import Any

import numpy as np

from pumice.language.names import bitcast
from pumice.library.maths.floats import DOUBLE, SINGLE, Format, for_type

# The bits of 1, doubled, less the offset that makes `rough_reciprocal` err equally on both sides.
_TWICE_ONE = (np.int32((254 - 0.101) * 2**23), np.int64((2046 - 0.101) * 2**52))


def size_bits(x: Any) -> Any:
    """Return the bits of |x| as a signed integer. They sort as magnitudes do, with NaN last."""
    form = for_type(x, SINGLE, DOUBLE)
    return bitcast(x, form.integer) & (1 << form.bits - 1) - 1


def infinity_bits(form: Format) -> int:
    return 2 * form.bias + 1 << form.fraction_bits


def normalised(bits: Any, form: Format) -> Any:
    """Normalise the bits of a denormal magnitude, by letting the exponent's field go below 1."""
    width = form.fraction_bits
    raised = bitcast(form.real(bits), form.integer) - (form.bias + width - 1 << width)
    return raised if bits < 1 << width else bits


def significand(bits: Any, form: Format) -> Any:
    """Return the significand of a normalised magnitude as an integer, with its leading 1."""
    one = 1 << form.fraction_bits
    return bits & one - 1 | one


def rough_reciprocal(x: Any) -> Any:
    """Return 1 / x to within 5.1%, where both are normal.

    This works because a float's bits are nearly its logarithm.
    """
    form = for_type(x, SINGLE, DOUBLE)
    return bitcast(for_type(x, *_TWICE_ONE) - bitcast(x, form.integer), form.real)
