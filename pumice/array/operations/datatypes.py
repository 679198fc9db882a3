"""Casts, and questions about dtypes."""

import warnings
from dataclasses import dataclass
from typing import Any

import ml_dtypes
import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.operands import unchanged
from pumice.array.core.plans import planned, refuse
from pumice.array.core.promotion import kind_of, promote, type_of
from pumice.array.engine.mapping import apply
from pumice.array.engine.numbers import is_nonzero
from pumice.language.dtypes import BOOL, COMPLEX, DType
from pumice.language.items import as_item, check_ends_with
from pumice.language.records import as_element
from pumice.runtime import devices
from pumice.runtime.device import Device

_NAMED_KINDS = {
    "bool": ("bool",),
    "signed integer": ("signed",),
    "unsigned integer": ("unsigned",),
    "integral": ("signed", "unsigned"),
    "real floating": ("float",),
    "complex floating": ("complex",),
    "numeric": ("signed", "unsigned", "float", "complex"),
}


@dataclass(frozen=True)
class FloatInfo:
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


@dataclass(frozen=True)
class IntegerInfo:
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(x: Any) -> DType:
    return x.dtype if isinstance(x, BaseArray) else as_element(x)


def _real_part(x: Any) -> Any:
    return x.real


@planned
def astype(
    x: BaseArray[A], dtype: Any, /, *, copy: bool = True, device: str | Device | None = None
) -> A:
    """Casts as a kernel does: integers wrap, and floats truncate and saturate, with 0 for NaN."""
    array = checked(x)
    source, dtype = array.dtype, as_item(dtype)
    if dtype.shape:
        check_ends_with(x.shape, dtype.shape)
        return astype(x, dtype.base, copy=copy, device=device).with_items(dtype.shape)
    if source != dtype and (source.names or dtype.names):
        raise TypeError(f"cannot cast {source} to {dtype}")
    if source in COMPLEX and dtype not in COMPLEX and dtype != BOOL:
        raise TypeError(f"cannot cast {source} to {dtype}: take `real`, `imag` or `abs` first")
    if device is not None and (place := devices.device(device)) is not x.device:
        values, copy = copying.read(x), False
        item = x.layout.spec.item_type
        array = x.array_class.allocate(place, item, x.shape, place.current_timeline.get())
        copying.assign(array, values)
    if source == dtype:
        return copying.clone(array) if copy else array
    return apply(is_nonzero if dtype == BOOL else unchanged, dtype, array)


def coerced(x: BaseArray[A], dtype: DType) -> A:
    """Cast as an assignment does, which as in NumPy drops an imaginary part with a warning."""
    if x.dtype in COMPLEX and kind_of(dtype) in ("signed", "unsigned", "float"):
        message = f"the cast to {dtype} drops the imaginary part"
        refuse()  # or a replay would not warn
        warnings.warn(message, np.exceptions.ComplexWarning, stacklevel=3)
        return apply(_real_part, dtype, x)
    return astype(x, dtype, copy=False)


def can_cast(from_: Any, to: Any, /) -> bool:
    """Whether promotion leads from the one to the other."""
    source, target = _dtype_of(from_), as_element(to)
    return source == target if source.names or target.names else promote((source, target)) == target


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a float, or of the parts of a complex number."""
    dtype = COMPLEX.get(dtype := _dtype_of(type), dtype)
    if kind_of(dtype) != "float":
        raise ValueError(f"`finfo` takes a floating-point dtype, not {dtype}")
    info: Any = ml_dtypes.finfo(dtype)
    eps, high, low, normal = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo(info.bits, eps, high, low, normal, dtype)


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer."""
    if kind_of(dtype := _dtype_of(type)) not in _NAMED_KINDS["integral"]:
        raise ValueError(f"`iinfo` takes an integer dtype, not {dtype}")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def isdtype(dtype: Any, kind: Any) -> bool:
    """`kind` is a dtype, a name such as "integral" or "real floating", or a tuple of those."""
    if not isinstance(dtype, np.dtype | type):
        raise TypeError(f"`isdtype` takes a dtype, not {type(dtype).__name__}")
    if isinstance(kind, tuple):
        return sum(isdtype(dtype, one) for one in kind) > 0  # each is checked, even after a match
    if not isinstance(kind, str):
        return np.dtype(dtype) == as_element(kind)
    if kind not in _NAMED_KINDS:
        raise ValueError(f"{kind!r} is no kind of dtype: they are {', '.join(_NAMED_KINDS)}")
    return kind_of(np.dtype(dtype)) in _NAMED_KINDS[kind]


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The dtype in which arrays, dtypes and Python numbers meet."""
    if not arrays_and_dtypes:
        raise ValueError("`result_type` needs at least one array or dtype")
    is_value = BaseArray | np.generic | int | float | complex
    return promote(
        [type_of(x) if isinstance(x, is_value) else as_element(x) for x in arrays_and_dtypes]
    )
