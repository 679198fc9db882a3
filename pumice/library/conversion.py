"""`pm.convert`: a cast that says how it rounds, and what becomes of a number that does not fit.

Devices agree only on casts that round to nearest. So each other rounding starts from that one,
sees on which side of the number it fell, and steps to the neighbouring float if need be.
"""

from typing import Any, Literal

import ml_dtypes
import numpy as np

from pumice.language import dtypes
from pumice.language.dtypes import BOOL, FLOAT32, FLOAT64, DType
from pumice.language.names import bitcast, require

Rounding = Literal["nearest", "zero", "up", "down"]

_REALS = tuple(dtypes.KINDS)
_FLOATS = tuple(filter(dtypes.is_float, dtypes.KINDS))


def convert(x: Any, dtype: Any, rounding: Rounding = "nearest", saturate: bool = False) -> Any:
    """`x` as a `dtype`, rounded once: to the "nearest" (ties to even), "zero", "up" or "down".

    | Conversion         | What does not fit           | With `saturate`           |
    |--------------------|-----------------------------|---------------------------|
    | integer to integer | wraps                       | clamps                    |
    | float to integer   | clamps, and NaN gives 0     | the same                  |
    | anything to float  | overflows as IEEE 754 says  | clamps, infinities too    |

    float8_e4m3fn gives NaN in place of an infinity. A bool is true unless `x` is zero.
    """
    dtype = np.dtype(dtype)
    require(dtype in _REALS, "`pm.convert` converts to a bool, an integer or a float")
    require(
        rounding in ("nearest", "zero", "up", "down"),
        '`rounding` must be "nearest", "zero", "up" or "down"',
    )
    require(saturate in (False, True), "`saturate` must be True or False")
    x = _typed(x)
    if dtype == BOOL:
        return np.bool_(x)
    if dtype in _FLOATS:
        return _to_float(x, dtype, rounding, saturate)
    if x.dtype in _FLOATS:
        return dtype.type(_whole(x, rounding))
    if saturate:
        source, target = np.iinfo(x.dtype), np.iinfo(dtype)
        x = np.clip(x, max(source.min, target.min), min(source.max, target.max))
    return dtype.type(x)


def _typed(x: Any) -> Any:
    """Return `x` as a typed integer, a float32 or a float64, with the same value."""
    if isinstance(x, float):
        return np.float64(x)
    if isinstance(x, int):
        # Only a constant can lie outside int64, so these conditions are known while compiling.
        require(-(2**63) - 1 < x < 2**64, "`pm.convert` takes integers of at most 64 bits")
        return np.uint64(x) if x >= 2**63 else np.int64(x)
    require(x.dtype in _REALS, "`pm.convert` converts a bool, an integer or a float")
    if x.dtype == BOOL:
        return np.uint8(x)
    return np.float32(x) if x.dtype in _FLOATS and x.dtype.itemsize < 4 else x


def _whole(x: Any, rounding: Rounding) -> Any:
    if rounding == "nearest":
        return np.rint(x)
    if rounding == "zero":
        return np.trunc(x)
    return np.ceil(x) if rounding == "up" else np.floor(x)


def _to_float(x: Any, dtype: DType, rounding: Rounding, saturate: bool) -> Any:
    if dtype.itemsize < 4:
        # Casts reach a narrow float through float32, and rounding twice could make a false tie.
        # A last bit that is set whenever the first rounding was inexact prevents that.
        x = _rounded(x, FLOAT32, "odd")
    if saturate and x.dtype in _FLOATS:
        wide = np.float64 if dtype == FLOAT64 else x.dtype.type
        largest = wide(ml_dtypes.finfo(dtype).max)
        x = np.clip(wide(x), -largest, largest)
    return _rounded(x, dtype, rounding)


def _rounded(x: Any, dtype: DType, rounding: Rounding | Literal["odd"]) -> Any:
    nearest = dtype.type(x)
    is_exact = x.dtype == dtype or x.dtype.itemsize < dtype.itemsize
    if rounding == "nearest" or is_exact:
        return nearest
    # Read as integers, the bits of the floats of one sign count outwards from zero to infinity.
    code = bitcast(nearest, _signed(dtype.itemsize))
    step = _step_towards(x, nearest)
    if rounding == "odd":
        is_wrong = code & 1 == 0
    elif rounding == "zero":
        is_wrong = step < 0
    else:
        is_wrong = (step > 0) == (x > 0 if rounding == "up" else x < 0)
    return bitcast(code + code.dtype.type(step if is_wrong else 0), dtype)


def _step_towards(x: Any, nearest: Any) -> int:
    """Return 1 if `x` is further from zero than the float `nearest`, -1 if closer, else 0."""
    back = x.dtype.type(nearest)
    if x.dtype in _FLOATS:
        overflowed = np.isfinite(x) & ~np.isfinite(back)  # to NaN, in float8_e4m3fn
    else:
        overflowed = nearest >= nearest.dtype.type(np.iinfo(x.dtype).max + 1)  # `back` is clamped
    step = int(x > back) - int(x < back)
    return -1 if overflowed else step if x > 0 else -step


def _signed(size: int) -> Any:
    return (np.int8, np.int16, np.int32, np.int64)[size.bit_length() - 1]
