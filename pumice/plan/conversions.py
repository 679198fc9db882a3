"""Converts the numbers that a launch is given to the types that they have in the kernel."""

from collections.abc import Callable
from ctypes import c_float
from typing import Any

from pumice.language import dtypes
from pumice.language.dtypes import FLOAT32, FLOAT64, DType
from pumice.language.errors import LaunchError
from pumice.language.signature import Scalar


def converter(name: str, type: Scalar) -> Callable[[Any], Any]:
    """Return a function from an argument to the Python number that a parameter of `type` holds.

    It rounds a float, and refuses an integer that is out of range by this `name`.
    """
    dtype = type.dtype
    if not dtypes.is_integer(dtype):
        return bool if dtype == dtypes.BOOL else _rounder(dtype)
    valid = dtypes.integer_range(dtype)

    def convert(argument: Any) -> int:
        if (number := int(argument)) not in valid:
            hint = "; an unsigned one can be passed as `pm.uint64(...)`" if type.weak else ""
            raise LaunchError(
                f"`{name}` must be an integer from {valid.start} to {valid.stop - 1}{hint}"
            )
        return number

    return convert


def _rounder(dtype: DType) -> Callable[[Any], float]:
    def round_slowly(x: Any) -> float:
        if isinstance(x, float):
            x = float(x)  # A subclass may have a conversion of its own.
        return float(x if type(x) is dtype.type else dtypes.cast(x, dtype))

    if dtype == FLOAT32:
        return lambda x: c_float(x).value if type(x) is float else round_slowly(x)
    if dtype == FLOAT64:
        return lambda x: x if type(x) is float else round_slowly(x)
    return round_slowly
