"""The descriptions by which Hopper's copy engine reads an array. The driver makes each."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, Protocol

from pumice.language.signature import ArraySpec
from pumice.plan.artifact import TensorMap
from pumice.runtime.drivers.cuda.api import OLDEST_DRIVER, api, call, failure

BYTES, _ALIGNMENT = 128, 128
_NAME = "cuTensorMapEncodeTiled"


class Layout(Protocol):
    """An array's element type, its shape, and its strides in elements."""

    spec: ArraySpec
    shape: tuple[int, ...]
    steps: tuple[int, ...]


@cache
def _encode() -> Any:
    """Through ctypes, since the binding has no plain way to the bytes."""
    address = call(api().cuGetProcAddress, _NAME.encode(), OLDEST_DRIVER, 0)
    word, pointer = ctypes.c_uint, ctypes.c_void_p
    return ctypes.CFUNCTYPE(ctypes.c_int, pointer, word, word, *[pointer] * 5, *[word] * 4)(
        int(address)
    )


def describer(driver: Any, wanted: TensorMap) -> Callable[[int, Layout], bytes]:
    """Return a function from an array's address and layout to the bytes of its tensor map.

    Past an edge of the array, the engine reads zeros.
    """

    @lru_cache(maxsize=64)
    def describe(address: int, layout: Layout) -> bytes:
        cuda, size, rank = api(), layout.spec.dtype.itemsize, len(wanted.axes)
        lengths = [layout.shape[axis] for axis in wanted.axes]
        # An axis of length 1 has no stride of its own, but needs a legal one.
        strides = [max(layout.steps[axis] * size, 16) for axis in wanted.axes[1:]]
        room = ctypes.create_string_buffer(BYTES + _ALIGNMENT)
        start = ctypes.addressof(room) + -ctypes.addressof(room) % _ALIGNMENT
        arguments = (
            start,
            getattr(cuda.CUtensorMapDataType, f"CU_TENSOR_MAP_DATA_TYPE_UINT{8 * size}"),
            rank,
            address,
            *((ctypes.c_uint64 * rank)(*numbers) for numbers in (lengths, strides)),
            *((ctypes.c_uint32 * rank)(*numbers) for numbers in (wanted.box, [1] * rank)),
            cuda.CUtensorMapInterleave.CU_TENSOR_MAP_INTERLEAVE_NONE,
            getattr(cuda.CUtensorMapSwizzle, f"CU_TENSOR_MAP_SWIZZLE_{wanted.box[0] * size}B"),
            cuda.CUtensorMapL2promotion.CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
            cuda.CUtensorMapFloatOOBfill.CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE,
        )
        if status := driver.inside(_encode(), *arguments):
            raise failure(_NAME, status)
        return ctypes.string_at(start, BYTES)

    return describe
