"""Computes 1 / sqrt(x) from an estimate, since a root and a division would tie up the divider."""

import math
from typing import Any

import numpy as np

from pumice.language import names

_SMALLEST_NORMAL, _NORMALS = np.uint32(0x00800000), np.uint32(0x7F000000)


def rsqrt(x: Any) -> Any:
    if x.dtype == np.float64:
        return 1 / math.sqrt(x)
    y = names.rsqrt(x)  # which here means the processor's estimate, of at least 11 bits
    error = 1 - x * y * y
    y += y * error * (0.5 + 0.375 * error)  # the series of (1 - error) ** -0.5
    if names.bitcast(x, np.uint32) - _SMALLEST_NORMAL >= _NORMALS:
        y = 1 / math.sqrt(x)
    return y


def rough_rsqrt(x: Any) -> Any:
    """Return a rougher 1 / sqrt(x), for `fastmath`. A denormal may count as 0, as on a GPU."""
    if x.dtype == np.float64:
        return 1 / math.sqrt(x)
    y = names.rsqrt(x)
    error = 1 - x * y * y
    return y + 0.5 * y * error if error > -1 else y  # which fails for 0 and infinity
