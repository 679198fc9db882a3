"""Python's functions of sequences, such as `len`, `sum` and `zip`, and the making of records."""

import math
from collections.abc import Hashable, Iterator
from functools import partial
from typing import Any

import numpy as np

from pumice.debug.functions import lists
from pumice.debug.machine import Handler, Machine
from pumice.debug.operations import access, objects, ordering, sequences
from pumice.debug.operations.lists import operate as operate_on_lists
from pumice.debug.operations.operators import apply, truth
from pumice.debug.values.kinds import Record, Vector, to_sample
from pumice.debug.values.lists import List
from pumice.debug.values.memory import value_of
from pumice.debug.values.numbers import OPERATORS
from pumice.language import records
from pumice.language.python.classes import StandIn, methods_for, origin_of


def _is_instance(m: Machine, x: Any, classes: Any, /) -> bool:
    if isinstance(x := to_sample(x), Vector):
        return issubclass((records.vec, records.mat)[len(x.shape) - 1], classes)
    if isinstance(x, StandIn | Record):
        return issubclass(origin_of(objects.class_of(x)), classes)
    return isinstance([] if isinstance(x, List) else x, classes)


def _accumulate(ufunc: np.ufunc, m: Machine, iterable: Any, total: Any) -> Any:
    for item in sequences.each_item(m, iterable):
        if isinstance(total, List):
            total = operate_on_lists(m, "Add", total, item)
            continue
        m.check_overflow(OPERATORS[ufunc], total, item)
        own = objects.overloaded_within(m, OPERATORS[ufunc], total, item)
        total = apply(m, ufunc, total, item) if own is NotImplemented else own
    return total


ACCUMULATING: dict[Hashable, Handler] = {
    sum: lambda m, iterable, /, start=0: _accumulate(np.add, m, iterable, start),
    math.prod: lambda m, iterable, /, *, start=1: _accumulate(np.multiply, m, iterable, start),
}


def make_record(struct: Any, m: Machine, /, *args: Any, **keywords: Any) -> Record:
    given = struct.__pumice_struct__.bind(*args, **keywords)
    given.apply_defaults()
    record = value_of(np.zeros((), struct.dtype))
    for name, value in given.arguments.items():
        if value is not None:
            record = access.write(m, record, [name], value)
    return record


def _truths(m: Machine, iterable: Any) -> Iterator[bool]:
    """Test each item, by a call if its class has a `__bool__` or a `__len__`."""
    site = m.site
    for x in sequences.each_item(m, iterable):
        if method := next(methods_for(bool, [objects.class_of(x)]), None):
            resumed, m.site = m.site, (*site, method.function)
            x, m.site = m.invoke(method.function, x), resumed
        yield truth(x)


FUNCTIONS: dict[Hashable, Handler] = {
    **ACCUMULATING,
    any: lambda m, iterable, /: any(_truths(m, iterable)),
    all: lambda m, iterable, /: all(_truths(m, iterable)),
}

STRUCTURAL: dict[Hashable, Handler] = {
    **lists.STRUCTURAL,
    isinstance: _is_instance,
    min: partial(ordering.extreme, np.less),
    max: partial(ordering.extreme, np.greater),
    len: sequences.length,
    range: sequences.make_range,
    tuple: sequences.unpack,
    enumerate: sequences.enumerate_,
    zip: sequences.zip_,
    reversed: sequences.reversed_,
}
"""These handlers are given `Unknown`s, since part of a result may be constant all the same."""
