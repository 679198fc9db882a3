"""What a launch needs when its blocks wait for each other's results."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Any

from pumice.array.core.base import A, BaseArray
from pumice.language.dtypes import INT32, UINT8, DType
from pumice.runtime.device import Device
from pumice.runtime.views import transfers, workspaces

TICKETS = INT32, (2,)
"""The dtype and the shape of the counter from which one launch's blocks take tickets."""

_LINE_BYTES = 128
"""No two arrays share a cache line, so that taking a ticket does not queue behind polls."""
_ALL_COUNTERS = workspaces.Needs((), workspaces.COUNTERS)


def chains_blocks(device: Device) -> bool:
    return device.driver.properties.chains_blocks


def cleared(like: BaseArray[A], *kinds: tuple[DType, Sequence[int]]) -> list[A]:
    """Allocate an array for each dtype and shape, such as a board on which blocks post results.

    One command zeroes them all in stream order, so a graph does that again at each replay.
    """
    lines = (math.ceil(math.prod(shape) * dtype.itemsize / _LINE_BYTES) for dtype, shape in kinds)
    *starts, total = accumulate(lines, initial=0)
    memory = like.new(UINT8, (total * _LINE_BYTES,))
    transfers.clear(memory, like.device.timeline_for(None))
    return [
        memory.alias(memory.address + start * _LINE_BYTES, dtype, shape, None)
        for start, (dtype, shape) in zip(starts, kinds, strict=True)
    ]


def board_for_launch(
    like: BaseArray[A], dtype: DType, shape: Sequence[int]
) -> tuple[Any, Any, bool]:
    """Return zeroed tickets and a zeroed board, and whether the launch must leave them zeroed.

    A small board lies in memory that the stream keeps, which spares an allocation and a clear.
    """
    if _LINE_BYTES + math.prod(shape) * dtype.itemsize > workspaces.COUNTERS * INT32.itemsize:
        tickets, board = cleared(like, TICKETS, (dtype, shape))
        return tickets, board, False
    (zeros,) = workspaces.borrow(like.device, _ALL_COUNTERS)
    return zeros, zeros.alias(zeros.address + _LINE_BYTES, dtype, shape, None), True
