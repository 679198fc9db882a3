"""Another library's array as plain data, and the view of it."""

from typing import Any, NamedTuple

from pumice.language.dtypes import DType
from pumice.language.records import alignment
from pumice.runtime.device import Device
from pumice.runtime.views.view import View


class Described(NamedTuple):
    """Another library's array. Its memory lasts as long as `owner` does."""

    owner: Any
    address: int
    dtype: DType
    shape: tuple[int, ...]
    steps: tuple[int, ...]
    is_writable: bool


def steps_of(shape: tuple[int, ...], strides: tuple[int, ...], dtype: DType) -> tuple[int, ...]:
    if any(stride % dtype.itemsize for n, stride in zip(shape, strides, strict=True) if n > 1):
        raise TypeError("its strides are not whole elements, as in a packed record: pass a copy")
    return tuple(stride // dtype.itemsize for stride in strides)


def borrow(kind: type[View], device: Device, array: Described) -> Any:
    if array.address % alignment(array.dtype) and 0 not in array.shape:
        raise TypeError("it is not aligned to its elements: pass a copy")
    return kind.borrow(device, *array)
