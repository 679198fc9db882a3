"""Which arrays hold numbers, and how those are cast."""

from typing import Any, cast

from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.operands import unchanged
from pumice.array.engine.mapping import apply
from pumice.language.dtypes import COMPLEX, FLOAT32, KINDS, DType


def number_type(name: str, x: Any) -> DType:
    """Return the dtype of an argument to the function `name`, which takes an array of numbers."""
    if (dtype := checked(x).dtype) not in KINDS and dtype not in COMPLEX:
        raise TypeError(f"`{name}` takes numbers, not records of {dtype}")
    return dtype


def real_type(name: str, x: Any) -> DType:
    if (dtype := number_type(name, x)) in COMPLEX:
        raise TypeError(f"`{name}` takes real numbers, not {dtype.name}")
    return dtype


def compared_as(dtype: DType) -> DType:
    """Narrow floats are widened once, and not again for each comparison."""
    return FLOAT32 if KINDS[dtype] == "float" and dtype.itemsize < 4 else dtype


def converted(x: BaseArray[A], dtype: DType) -> A:
    return cast(A, x) if x.dtype == dtype else apply(unchanged, dtype, x)


def is_nonzero(x: Any) -> Any:
    return x != 0
