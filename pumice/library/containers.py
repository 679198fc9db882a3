"""The loops behind `in`, and the copy that `itertools.product` makes of an array."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pumice.language.names import local


def has_item(items: Iterable[Any], wanted: Any) -> bool:
    return any(item == wanted for item in items)


def has_element(array: Any, wanted: Any) -> bool:
    return any(array[index] == wanted for index in np.ndindex(array.shape))


def copied(array: Any, most: int) -> Any:
    """Return a copy of a 1-D array that has at most so many elements."""
    copy = local(most, array.dtype)
    for k in range(most):
        if k < len(array):
            copy[k] = array[k]
    return copy
