"""Where a number starts its search in a hash table."""

from typing import Any

import numpy as np

GOLDEN = np.uint64(0x9E3779B97F4A7C15)
"""2**64 over the golden ratio. The top bits of its multiples spread evenly."""


def first_slot(bits: Any, slot_bits: int) -> int:
    """Return one of `2 ** slot_bits` slots for a uint64."""
    for _ in range(2):  # After one round, the multiples of a Fibonacci number still crowd together.
        bits = (bits ^ bits >> 32) * GOLDEN
    return int(bits >> np.uint64(64 - slot_bits))
