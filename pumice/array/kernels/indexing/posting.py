"""How the blocks of a launch add up one number, for `core/mailboxes.py` to receive."""

from typing import Any

import numpy as np

from pumice.language.names import atomic, grid_dim

TALLY_TYPE = np.dtype(np.uint32)
_ARRIVED, _LOW, _HIGH, TALLY_LENGTH = range(4)
"""A tally counts the blocks, and holds their sum in halves: not all devices have 64-bit atomics."""


def add_up(tally: Any, part: Any) -> int:
    """Add a block's `part`, which fits 32 bits. Return the sum to the last block, and -1 to others.

    One thread of each block calls this. No block waits, and the tally is left as zeros again. A
    lone block's `tally` may be `None`.
    """
    part = np.uint32(part)
    if tally is None:
        return int(part)
    if part and atomic.add(tally, _LOW, part) > ~part:
        atomic.add(tally, _HIGH, 1)
    if grid_dim.x > 1:
        if atomic.add(tally, _ARRIVED, 1, order="acq_rel") != grid_dim.x - 1:
            return -1
        atomic.store(tally, _ARRIVED, 0)
    return int(atomic.exchange(tally, _HIGH, 0)) << 32 | int(atomic.exchange(tally, _LOW, 0))


def raise_flag(tally: Any) -> None:
    """Make the sum of the next launch that calls `add_up` at least 1."""
    atomic.store(tally, _LOW, 1)
