"""The order among blocks that wait for each other."""

from typing import Any

import numpy as np

from pumice.array.kernels.elements import unflatten
from pumice.language.names import atomic, barrier, block_dim, grid_dim, shared, thread_idx


def within(index: Any, length: Any) -> Any:
    """An index that is in range, in a form from which the compiler sees that it needs no check."""
    return max(min(index, length - 1), 0)


def take_ticket(tickets: Any) -> int:
    """The block's number, in the order in which blocks start. It includes a barrier.

    Blocks need not start in the order of `block_idx`. One that waits only for lower tickets waits
    only for blocks that are running or done, so the launch ends however few fit the device.
    """
    ticket = shared(1, np.int32)
    if thread_idx.x == 0:
        ticket[0] = atomic.add(tickets, 0, 1)
    barrier()
    return within(int(ticket[0]), grid_dim.x)


def clear_after_use(tickets: Any, board: Any) -> None:
    """Each block calls this when it is done with a board of three axes. The last to do so zeroes
    the board and the tickets for the next launch. `tickets[1]` counts the blocks."""
    is_last = shared(1, np.bool_)
    barrier()
    if thread_idx.x == 0:
        is_last[0] = atomic.add(tickets, 1, 1, order="acq_rel") == grid_dim.x - 1
    barrier()
    if is_last[0]:
        for n in range(thread_idx.x, board.size, block_dim.x):
            atomic.store(board, unflatten(n, board.shape), 0)
        if thread_idx.x < 2:
            atomic.store(tickets, thread_idx.x, 0)
