"""The kernels whose elements depend on their positions alone."""

from typing import Any

import numpy as np

from pumice.array.kernels.searching import count_leading
from pumice.jit.kernel import kernel
from pumice.language.names import fma, global_id
from pumice.language.signature import Const


@kernel
def count(out: Any, start: Any, step: Any) -> None:
    i = global_id()
    out[i] = start + i * step


@kernel
def ramp(out: Any, start: Any, step: Any, stop: Any, stop_at: int, floors: Const[bool]) -> None:
    i = global_id()
    # The `fma` rounds the product by itself. Fused with the sum, 5 * 0.2 - 1 would not be 0.
    value = start if i == 0 else stop if i == stop_at else fma(np.float64(i), step, 0.0) + start
    out[i] = np.floor(value) if floors else value


@kernel
def diagonal(out: Any, k: int, one: Any, zero: Any) -> None:
    i, j = global_id(0), global_id(1)
    out[i, j] = one if j - i == k else zero


@kernel
def band(out: Any, x: Any, height: int, lowest: int, highest: int, zero: Any) -> None:
    """Keep the diagonals from `lowest` to `highest` of matrices whose rows follow one another."""
    i, j = global_id(0), global_id(1)
    out[i, j] = x[i, j] if lowest <= j - i % height <= highest else zero


@kernel(lanes=1)
def number_runs(out: Any, ends: Any) -> None:
    """Fill each run of `out` with its number. Run `i` stops before `ends[i]`."""
    i = global_id()
    for k in range(ends[i - 1] if i else 0, ends[i]):
        out[k] = i


@kernel(checked=False)
def find_runs(out: Any, ends: Any) -> None:
    """Do what `number_runs` does, with a work item for each element."""
    k = global_id()
    out[k] = count_leading(ends, lambda end: end <= k, len(ends) - 1)
