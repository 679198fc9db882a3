"""Says which calls and loops take their items from a generator, in both phases."""

import math
from typing import Any

from pumice.debug.machine import Machine
from pumice.language import records
from pumice.language.python.yields import has_own_iter

UNPACKING = (tuple, records.vec, records.mat)
"""The functions that must know how many items there are, so that a generator's loops unroll."""
CONSUMING = (sum, math.prod, min, max, any, all, *UNPACKING)


def iterable(m: Machine, x: Any) -> Any:
    """Return what a loop over `x` goes through: the result of its `__iter__`, or `x` itself."""
    if not has_own_iter(type(x)):
        return x
    site, m.site = m.site, (*m.site, "__iter__")  # pyright: ignore
    result = m.call(type(x).__iter__, (x,), {})
    m.site = site
    return result


def with_iterable(m: Machine, function: Any, args: tuple[Any, ...]) -> tuple[Any, ...]:
    """Return the arguments of a call such as `sum(x)`, with `x` ready to be looped over."""
    takes_items = len(args) == 1 or (function is sum and len(args) == 2)
    if takes_items and any(function is known for known in CONSUMING):
        return iterable(m, args[0]), *args[1:]
    return args
