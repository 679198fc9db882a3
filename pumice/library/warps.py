"""The operations of `pm.warp` that are built from others, in the kernel language."""

from typing import Any

import numpy as np

from pumice.language.names import bitcast, warp


def key_of_float(x: Any) -> Any:
    """Return an integer that two floats share if they are equal, or are both NaN."""
    word = np.uint64 if x.dtype.itemsize == 8 else np.uint32
    bits = bitcast(x if word is np.uint64 else np.float32(x), word)
    return word(0) if x == 0 else ~word(0) if x != x else bits


def match_any(key: Any) -> Any:
    """Return the mask of the lanes that have this lane's `key`, an integer of 32 or 64 bits."""
    mask = np.uint64(0)
    for lane in range(warp.size):
        mask |= np.uint64(warp.shuffle(key, lane) == key) << np.uint64(lane)
    # A lane that does not exist has given this thread its own key.
    return mask & warp.ballot(True)
