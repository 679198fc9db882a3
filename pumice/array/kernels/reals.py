"""Functions of real numbers that the kernel language lacks, or defines otherwise than arrays do."""

import math
from typing import Any

import numpy as np


def is_negative(x: Any) -> Any:
    return x < 0


def always(x: Any) -> bool:
    return True


def never(x: Any) -> bool:
    return False


def clip(x: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)


def clip_integer(x: Any, low: Any, high: Any) -> Any:
    """Integers of any types compare exactly, where promotion might make them floats."""
    cast = x.dtype.type
    raised = cast(low) if x < low else x
    return cast(high) if raised > high else raised


def floor_divide(x: Any, y: Any) -> Any:
    """With an infinity, the standard prefers the floor of the quotient to Python's answer."""
    return x / y if math.isinf(x) or math.isinf(y) else x // y


def power(x: Any, y: Any) -> Any:
    """A square is common, and `pow` would be slower and might round it otherwise."""
    return x * x if y == 2 else x**y
