"""The loops behind `itertools.product`, `np.ndindex` and `in`."""

from collections.abc import Callable, Iterable
from functools import cache
from types import FunctionType
from typing import Any

import numpy as np

from pumice.language.names import local
from pumice.language.python.source import Source

MAX_FACTORS = 16
"""Python itself nests no more than 20 loops."""


@cache
def nest(depth: int, after: Callable[..., None] | None = None) -> FunctionType:
    """Return the generator function of a product, with the nested loops that one would write.

    def product(factor0, factor1):
        for item0 in factor0:
            for item1 in factor1:
                yield (item0, item1)

    If there is an `after`, the generator ends by calling it with the factors.
    """
    factors = ", ".join(f"factor{k}" for k in range(depth))
    lines = [f"def product({factors}):\n"]
    lines += (f"{'    ' * (k + 1)}for item{k} in factor{k}:\n" for k in range(depth))
    lines += [f"{'    ' * (depth + 1)}yield ({''.join(f'item{k}, ' for k in range(depth))})\n"]
    lines += [f"    after({factors})\n"] if after else []
    file = f"<product of {depth}{', checked' if after else ''}>"
    namespace: dict[str, Any] = {"__name__": __name__, "after": after}
    exec(compile("".join(lines), file, "exec"), namespace)
    Source.attach(function := namespace["product"], file, lines, may_be_stale=False)
    return function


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
