"""Whole steps of the simulations in `examples/`, beside the same algorithms in CUDA C++ or Numba.

A simulation is a module of this package, listed in `CASES`. It has:

- `SIZES`: for "cuda" and for "cpu", the size of each size class;
- `contenders(device, size)`: a `Contender` for each name, of which "Pumice" is ours;
- `check(result, expected)`: raises an `AssertionError` if our result is not the peer's.
"""

from collections.abc import Callable
from typing import NamedTuple

CASES = "mpm", "sph"
SIZE_CLASSES = "small", "middling", "large"


class Contender(NamedTuple):
    launch: Callable[[], object]
    """Makes one step. It starts from the same state each time, so all steps do the same work."""
    result: Callable[[], object]
    """Waits for the step, and returns what it made, on the host."""
