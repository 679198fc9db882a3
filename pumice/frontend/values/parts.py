"""Reading a part of a tuple, a vector or a record, and making a copy with one part changed."""

from typing import Any

import numpy as np

from pumice.dialects.writer import verbatim
from pumice.frontend.values.compound.aggregates import (
    Aggregate,
    Complex,
    Data,
    Record,
    Vector,
    conform,
    make_vector,
    numbers,
    with_numbers,
)
from pumice.frontend.values.compound.sharing import as_part
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import flatten, join, layout_of, rebuild
from pumice.frontend.values.scalars.arithmetic import operate
from pumice.frontend.values.scalars.conversions import (
    as_index,
    cast,
    constant_index,
    truth,
    type_of,
)
from pumice.frontend.values.scalars.value import Index, Value, describe, is_numeric
from pumice.frontend.values.trace import Trace
from pumice.language import records
from pumice.language.dtypes import BOOL, DType
from pumice.language.python.classes import items_of


def pick(t: Trace, condition: Traced, then: Traced, otherwise: Traced) -> Any:
    """Select one of two values of one structure, which have both been computed."""
    layout = join(t, layout_of(t, then), layout_of(t, otherwise))
    test = cast(t, truth(t, condition), BOOL)
    pairs = zip(flatten(t, then, layout), flatten(t, otherwise, layout), strict=True)
    return rebuild(t, layout, (t.select(test, a, b) for a, b in pairs))


def _position(t: Trace, owner: Traced, key: object) -> tuple[tuple[Any, ...], Index]:
    """Return the owner's parts, and which one `key` means.

    A run-time position may be out of range.
    """
    if isinstance(key, str) and isinstance(owner, Aggregate):
        if (position := owner.index_of(key)) is None:
            raise t.error("attribute", f"{describe(owner)} has no field `{key}`")
        return owner.parts, position
    if not isinstance(owner, tuple | Vector):
        raise t.error("type", f"{describe(owner)} cannot be indexed")
    parts = owner.parts if isinstance(owner, Vector) else items_of(owner)
    index = as_index(t, key, "a position")
    what = (
        f"is out of range for a {'tuple' if isinstance(owner, tuple) else 'vector'} of {len(parts)}"
    )
    if isinstance(index, int) or not parts:
        if isinstance(index, int) and -len(parts) <= index < len(parts):
            t.choices += not is_numeric(parts[index])
            return parts, index % len(parts)
        shown = f"index {index}" if isinstance(index, int) else "any index"
        raise t.error("index-out-of-range", f"{shown} {what}")
    if not all(map(is_numeric, numbers(parts))):
        message = "only a tuple of numbers can take an index that is known at run time"
        raise t.error("not-constant", message, "loop over the tuple itself, which unrolls")
    t.check_index(
        t.compare("ult", index.ssa, len(parts)), f"index {{}} {verbatim(what)}", index.ssa
    )
    return parts, index


def item(t: Trace, owner: Traced, key: object) -> Any:
    """Return `owner[key]`."""
    if isinstance(owner, Tile):
        return owner[key]
    if isinstance(key, tuple) and isinstance(owner, Vector) and key:
        first, *rest = key
        if isinstance(first, slice) and rest:
            return owner.view([item(t, row, tuple(rest)) for row in item(t, owner, first).parts])
        return item(t, item(t, owner, first), tuple(rest)) if rest else item(t, owner, first)
    if isinstance(key, tuple) and len(key) == 1:
        key = key[0]
    if isinstance(key, slice) and isinstance(owner, tuple | Vector):
        bounds = (key.start, key.stop, key.step)
        key = slice(*(x if x is None else constant_index(t, x, "this slice") for x in bounds))
        if key.step == 0:
            raise t.error("range-step", "the step of a slice must not be zero")
        if isinstance(owner, tuple):
            return owner[key]
        if not owner.parts[key]:
            raise t.error("shape", "this slice is empty, and a vector has at least 1 number")
        return owner.view(owner.parts[key])
    parts, index = _position(t, owner, key)
    if isinstance(index, int):
        return as_part(owner, index, parts[index])
    found = with_numbers(parts[0], (False for _ in numbers(parts[0])))  # the weakest 0 there is
    for position, part in enumerate(parts):
        found = pick(t, operate(t, "equal", index, position), part, found)
    return as_part(owner, None, found)


def _dtype_of(t: Trace, x: Data) -> DType:
    if isinstance(x, tuple | Vector):
        inner = _dtype_of(t, next(iter(x)))
        return np.dtype((inner.base, (len(x), *inner.shape)))
    return x.dtype if isinstance(x, Aggregate) else type_of(t, x).dtype


def with_item(t: Trace, owner: Traced, key: object, value: Traced) -> Any:
    """Return a copy of `owner` with `value` at `key`. A tuple here is an array inside a record."""
    if isinstance(key, tuple) and isinstance(owner, Vector) and len(key) == 2:
        key, value = key[0], with_item(t, item(t, owner, key[0]), key[1], value)
    if isinstance(owner, Complex):
        raise t.error(
            "type", "a complex number cannot be changed", "make one with `complex(re, im)`"
        )
    parts, index = _position(t, owner, key)
    if isinstance(owner, Record):
        value = conform(t, value, list(records.fields(owner.kind).values())[index][0])  # pyright: ignore
    elif not type_of(t, next(numbers(owner))).weak:
        value = conform(t, value, _dtype_of(t, parts[0]))
    changed: list[Any] = [
        pick(t, operate(t, "equal", index, n), value, x)
        if isinstance(index, Value)
        else value
        if index == n
        else x
        for n, x in enumerate(parts)
    ]
    if isinstance(owner, Record):
        return Record(t, changed, owner.kind)
    return make_vector(t, changed) if isinstance(owner, Vector) else tuple(changed)
