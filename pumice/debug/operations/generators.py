"""Says which calls and loops take their items from a generator, in both phases."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from types import GeneratorType
from typing import Any

from pumice.debug.machine import Machine
from pumice.debug.operations.objects import class_of
from pumice.debug.values.lists import List
from pumice.language import records
from pumice.language.containers import ARRANGING
from pumice.language.python.iteration import own_iter
from pumice.language.python.stand_ins import OF_GENERATORS, stand_in

UNPACKING = (
    tuple,
    records.vec,
    records.mat,
    list,
    dict,
    list.extend,
    sorted,
    itertools.product,
    *ARRANGING,
)
"""The functions that must know how many items there are, so that a generator's loops unroll."""
CONSUMING = (sum, math.prod, min, max, any, all, *UNPACKING)


@dataclass(frozen=True, eq=False)
class Suspended:
    """In type inference, a generator that has not run."""

    run: Callable[[Any], bool]
    """Walks its body for a `Consumer`, and returns whether it may run out of items."""


def unpacks(function: Any) -> bool:
    return isinstance(function, records.VectorType) or any(function is x for x in UNPACKING)


def iterable(m: Machine, x: Any) -> Any:
    """Return what a loop over `x` goes through: the result of its `__iter__`, or `x` itself."""
    if not (method := own_iter(class_of(x))):
        return x
    site, m.site = m.site, (*m.site, "__iter__")  # pyright: ignore
    result = m.call(method, (x,), {})
    m.site = site
    return result


def prepared(m: Machine, function: Any, args: tuple[Any, ...]) -> tuple[Any, tuple[Any, ...]]:
    """Rewrite a call such as `sum(x)` or `enumerate(x)`, so that `x` may be a generator."""
    ours = stand_in(function, OF_GENERATORS)
    is_reduction = len(args) == 1 or (function is sum and len(args) == 2)
    if args and (ours is not function or (is_reduction and any(function is x for x in CONSUMING))):
        items = iterable(m, args[0])
        items = items.items if isinstance(items, List) and ours is function else items
        return ours if isinstance(items, GeneratorType | Suspended) else function, (
            items,
            *args[1:],
        )
    return function, args
