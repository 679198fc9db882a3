"""The scalar types of the language, which are NumPy's and ml_dtypes' own."""

import math
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

import numpy as np

DType: TypeAlias = np.dtype[Any]
Kind: TypeAlias = Literal["bool", "signed", "unsigned", "float"]
Number: TypeAlias = bool | int | float | np.generic

if TYPE_CHECKING:  # ml_dtypes does not declare them as types, which annotations need
    bfloat16: TypeAlias = np.float16
    float8_e4m3fn: TypeAlias = np.float16
    float8_e5m2: TypeAlias = np.float16
else:
    from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2

BOOL = np.dtype(np.bool_)
INT8 = np.dtype(np.int8)
UINT8 = np.dtype(np.uint8)
INT32 = np.dtype(np.int32)
INT64 = np.dtype(np.int64)
UINT64 = np.dtype(np.uint64)
FLOAT16 = np.dtype(np.float16)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)

COMPLEX: dict[DType, DType] = {np.dtype(np.complex64): FLOAT32, np.dtype(np.complex128): FLOAT64}
"""Each complex type, and the type of its parts."""

_TYPES: dict[Kind, tuple[Any, ...]] = {
    "bool": (np.bool_,),
    "signed": (np.int8, np.int16, np.int32, np.int64),
    "unsigned": (np.uint8, np.uint16, np.uint32, np.uint64),
    "float": (float8_e4m3fn, float8_e5m2, np.float16, bfloat16, np.float32, np.float64),
}

# NumPy's own `dtype.kind` calls most of ml_dtypes' floats "void".
KINDS: dict[DType, Kind] = {np.dtype(t): kind for kind, types in _TYPES.items() for t in types}


def is_integer(dtype: DType) -> bool:
    return KINDS[dtype] in ("signed", "unsigned")


def is_float(dtype: DType) -> bool:
    return KINDS[dtype] == "float"


def is_number(value: object) -> bool:
    """Whether `value` is a Python number, or a NumPy scalar of one of our types."""
    if isinstance(value, np.generic):
        return value.dtype in KINDS
    return isinstance(value, int | float)


def is_subclass_number(value: object) -> bool:
    """Whether `value` is of a subclass of `int`, `float` or `complex`, as an `IntEnum` is."""
    return (
        type(value) not in (bool, int, float, complex)
        and isinstance(value, int | float | complex)
        and not isinstance(value, np.generic)
    )


def as_plain(value: Any) -> Any:
    """The Python number that a subclass's instance holds. Any other value is returned as it is."""
    if not is_subclass_number(value):
        return value
    if isinstance(value, complex):
        return complex.__complex__(value)
    return int.__int__(value) if isinstance(value, int) else float.__float__(value)


def as_numpy_operand(value: Any) -> Any:
    """What NumPy 2 takes `value` for in a ufunc, or when it meets an array or a NumPy scalar.

    Only an exact `int`, `float` or `complex` is weak. An instance of a subclass counts as an int64
    (a uint64 if it needs one), a float64 or a complex128, so `np.uint8(130) * Code.two` is 260.
    Among Python numbers it is a Python number still: `Code.two * 2` is a weak 4.
    """
    return np.asarray(as_plain(value))[()] if is_subclass_number(value) else value


def as_dtype(dtype: Any) -> DType:
    """The dtype that a user means, or a `TypeError` that lists those there are."""
    found = None if dtype is None else np.dtype(dtype)
    if found is None or found not in KINDS:
        if found in COMPLEX:
            raise TypeError(f"a real type is needed, not {found}")
        names = ", ".join(known.name for known in (*KINDS, *COMPLEX))
        raise TypeError(f"Pumice has no dtype {found}; it has, in native byte order: {names}")
    return found


def integer_range(dtype: DType) -> range:
    bits = 8 * dtype.itemsize
    low = -(1 << bits - 1) if KINDS[dtype] == "signed" else 0
    return range(low, low + (1 << bits))


def _round_to_odd(value: Any) -> np.float32:
    """A float32 that rounds to a narrower type as `value` does. Before 0.7, ml_dtypes goes through
    the nearest float32, and so rounds twice."""
    near = np.float32(value)
    if np.isfinite(near) and float(near) != value and not near.view(np.uint32) & 1:
        return np.nextafter(near, np.float32(math.inf if value > float(near) else -math.inf))
    return near


def cast(value: Number, dtype: DType) -> Any:
    """Cast as a kernel does: integers wrap; floats truncate and saturate, and NaN gives 0."""
    if isinstance(value, np.generic):
        value = value.item()
    value = as_plain(value)
    if not is_integer(dtype):
        if isinstance(value, int) and not -(2**63) <= value < 2**64:
            value = (
                float(value) if value.bit_length() < 1024 else math.inf * (1 if value > 0 else -1)
            )
        with np.errstate(all="ignore"):
            is_narrow = is_float(dtype) and dtype.itemsize < 4
            return np.asarray(_round_to_odd(value) if is_narrow else value).astype(dtype)[()]
    valid = integer_range(dtype)
    if isinstance(value, float):
        return dtype.type(0 if math.isnan(value) else int(max(valid[0], min(value, valid[-1]))))
    assert isinstance(value, int)
    return dtype.type((value - valid.start) % (valid.stop - valid.start) + valid.start)
