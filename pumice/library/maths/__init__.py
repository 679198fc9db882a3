"""Maths functions written in the kernel language, for targets whose own do not vectorise.

Each takes typed scalars, all float32 or all float64, and returns that type. They are inlined at
every call and run on whole vectors, which shapes them:

- The main path is straight-line code with selects. An `if` guards only what is rare and dear.
- It reads no table, and converts nothing from float to integer, nor between int64 and float.
- `a * b + c` may or may not fuse, and the error bounds hold either way. They are measured, and
  listed, in `tests/library/test_maths.py`.
"""

from collections.abc import Callable
from typing import Any

from pumice.library.maths.exponential import exp
from pumice.library.maths.logarithm import log
from pumice.library.maths.portable import PORTABLE
from pumice.library.maths.power import pow
from pumice.library.maths.roots import rough_rsqrt, rsqrt
from pumice.library.maths.sigmoids import erf, tanh
from pumice.library.maths.trigonometry import cos, sin

__all__ = ["FUNCTIONS", "PORTABLE", "ROUGH"]

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": exp,
    "log": log,
    "sin": sin,
    "cos": cos,
    "tanh": tanh,
    "pow": pow,
    "erf": erf,
    "rsqrt": rsqrt,
}
ROUGH: dict[str, Callable[..., Any]] = {"rsqrt": rough_rsqrt}
"""What a kernel with `fastmath` gets instead."""
