"""What a launch needs when its blocks wait for each other's results."""

import math
from collections.abc import Sequence
from typing import Any

from pumice.array.array import Array, allocate
from pumice.language.dtypes import INT32, UINT8, DType
from pumice.runtime.device import Device
from pumice.runtime.memory import transfers

_LINE_BYTES = 128
"""The tickets have a cache line to themselves, so that taking one does not queue behind polls."""


def chains_blocks(device: Device) -> bool:
    return device.driver.properties.chains_blocks


def cleared_board(
    device: Device, dtype: DType, shape: Sequence[int]
) -> tuple[Array[Any], Array[Any]]:
    """A counter of tickets, and an array on which blocks post their results, for one launch.

    They are zeroed in stream order, so a graph does that again at each replay.
    """
    memory = allocate(device, UINT8, (_LINE_BYTES + math.prod(shape) * dtype.itemsize,))
    transfers.clear(memory, device.timeline_for(None))
    tickets = memory.alias(memory.address, INT32, (1,), None)
    return tickets, memory.alias(memory.address + _LINE_BYTES, dtype, shape, None)
