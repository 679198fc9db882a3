"""The refusal of a grid that has a barrier, and cannot be on its device all at once."""

import math
from collections.abc import Sequence

from pumice.language.errors import LaunchError


def check_blocks(grid: Sequence[int], block: Sequence[int], most: int, device: object) -> None:
    if (blocks := math.prod(grid)) > most:
        raise LaunchError(
            f"a kernel with `pm.grid.barrier()` needs all its blocks at once, and {device} holds "
            f"{most} of its blocks of {math.prod(block)} threads, not {blocks}: launch at most "
            "`kernel.max_blocks(*args, block=...)`, and let each thread loop over several items"
        )
