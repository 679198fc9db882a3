"""Says which calls and loops take their items from a generator, in both phases."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from types import GeneratorType
from typing import Any

from pumice.debug.machine import Machine
from pumice.language import records
from pumice.language.python.yields import has_own_iter
from pumice.library.stand_ins import enumerated

UNPACKING = (tuple, records.vec, records.mat)
"""The functions that must know how many items there are, so that a generator's loops unroll."""
CONSUMING = (sum, math.prod, min, max, any, all, *UNPACKING)


@dataclass(frozen=True, eq=False)
class Suspended:
    """In type inference, a generator that has not run."""

    run: Callable[[Any], bool]
    """Walks its body for a `Consumer`, and returns whether it may run out of items."""


def iterable(m: Machine, x: Any) -> Any:
    """Return what a loop over `x` goes through: the result of its `__iter__`, or `x` itself."""
    if not has_own_iter(type(x)):
        return x
    site, m.site = m.site, (*m.site, "__iter__")  # pyright: ignore
    result = m.call(type(x).__iter__, (x,), {})
    m.site = site
    return result


def prepared(m: Machine, function: Any, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """Rewrite a call such as `sum(x)` or `enumerate(x)`, so that `x` may be a generator."""
    takes_items = len(args) == 1 or (len(args) == 2 and (function is sum or function is enumerate))
    if not takes_items or not any(function is known for known in (*CONSUMING, enumerate)):
        return function, args
    items = iterable(m, args[0])
    is_lazy = function is enumerate and isinstance(items, GeneratorType | Suspended)
    return enumerated if is_lazy else function, (items, *args[1:])
