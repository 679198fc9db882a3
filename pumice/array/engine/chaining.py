"""What a launch needs when its blocks wait for each other's results."""

import math
from collections.abc import Sequence

from pumice.array.core.base import A, BaseArray
from pumice.language.dtypes import INT32, UINT8, DType
from pumice.runtime.device import Device
from pumice.runtime.views import transfers

_LINE_BYTES = 128
"""The tickets have a cache line to themselves, so that taking one does not queue behind polls."""


def chains_blocks(device: Device) -> bool:
    return device.driver.properties.chains_blocks


def cleared_board(like: BaseArray[A], dtype: DType, shape: Sequence[int]) -> tuple[A, A]:
    """Allocate a counter of tickets, and an array on which one launch's blocks post results.

    They are zeroed in stream order, so a graph does that again at each replay.
    """
    memory = like.new(UINT8, (_LINE_BYTES + math.prod(shape) * dtype.itemsize,))
    transfers.clear(memory, like.device.timeline_for(None))
    tickets = memory.alias(memory.address, INT32, (1,), None)
    return tickets, memory.alias(memory.address + _LINE_BYTES, dtype, shape, None)
