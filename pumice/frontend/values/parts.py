"""Reading a part of a tuple, a vector or a record, and making a copy with one part changed."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pumice.dialects.writer import verbatim
from pumice.frontend.values.compound import shapes
from pumice.frontend.values.compound.aggregates import (
    Aggregate,
    Complex,
    Data,
    Record,
    Vector,
    conform,
    lift,
    make_vector,
    numbers,
    with_numbers,
)
from pumice.frontend.values.compound.arrays import ArrayValue, as_array, as_dtype
from pumice.frontend.values.compound.lists import List
from pumice.frontend.values.compound.members import enum_of
from pumice.frontend.values.compound.sharing import as_part
from pumice.frontend.values.compound.tiles import Tile
from pumice.frontend.values.kinds import Traced
from pumice.frontend.values.layouts import flatten, join, layout_of, rebuild
from pumice.frontend.values.mapped.choices import none_like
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
from pumice.language.containers import classes_among
from pumice.language.dtypes import BOOL, DType
from pumice.language.names import Constant
from pumice.language.python.classes import items_of

_ALL = slice(None)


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
    index = position_in(t, len(parts), key, "tuple" if isinstance(owner, tuple) else "vector")
    if isinstance(index, int):
        t.choices += not is_numeric(parts[index])
    elif not all(map(_can_vary, numbers(parts))):
        message = "only a tuple of numbers or arrays can take an index that is known at run time"
        raise t.error("not-constant", message, "loop over the tuple itself, which unrolls")
    return parts, index


def _can_vary(x: object) -> bool:
    return is_numeric(x) or isinstance(x, ArrayValue | Constant | List) or bool(enum_of(x))


def position_in(t: Trace, length: int, key: object, noun: str) -> Index:
    """Return the position that an index means. One that is out of range is an error or a fault."""
    index, what = as_index(t, key, "a position"), f"is out of range for a {noun} of {length}"
    if isinstance(index, Value) and length:
        is_inside = t.compare("ult", index.ssa, length)
        t.check_index(is_inside, f"index {{}} {verbatim(what)}", index.ssa)
        return index
    if isinstance(index, Value) or not -length <= index < length:
        shown = f"index {index}" if isinstance(index, int) else "any index"
        raise t.error("index-out-of-range", f"{shown} {what}")
    return index % length


def constant_slice(t: Trace, key: slice) -> slice:
    bounds = (key.start, key.stop, key.step)
    key = slice(*(x if x is None else constant_index(t, x, "this slice") for x in bounds))
    if key.step == 0:
        raise t.error("range-step", "the step of a slice must not be zero")
    return key


def _keys(key: object) -> tuple[Any, ...]:
    return key if isinstance(key, tuple) else (key,)


def _has_placeholders(key: object) -> bool:
    return any(x is None or x is ... for x in _keys(key))


def _spelled_out(t: Trace, owner: Vector, key: object) -> list[Any]:
    """Return a key with an index or a slice for each axis, and its `None`s, but with no `...`."""
    keys = list(_keys(key))
    spare = owner.ndim - sum(x is not None and x is not ... for x in keys)
    first, *others = [n for n, x in enumerate(keys) if x is ...] or [len(keys)]
    if spare < 0 or others:
        raise t.error("rank", f"this has {owner.ndim} axes, and these indices do not fit them")
    keys[first : first + 1] = [_ALL] * spare
    return keys


def _vector_type(t: Trace, kind: Any, key: object) -> records.VectorType:
    """Return `pm.vec[dtype, n]` or `pm.mat[dtype, rows, columns]`."""
    element, *lengths = _keys(key) or [None]
    shape = tuple(constant_index(t, n, "this length") for n in lengths)
    shapes.check_shape(t, shape)
    try:
        return kind[as_dtype(t, element, records.as_element), *shape]
    except TypeError as error:
        raise t.error("type", str(error)) from None


def item(t: Trace, owner: Traced, key: object) -> Any:
    """Return `owner[key]`."""
    if isinstance(owner, Tile):
        return owner[key]
    if owner is records.vec or owner is records.mat:
        return _vector_type(t, owner, key)
    if isinstance(owner, Vector) and _has_placeholders(key):
        keys = _spelled_out(t, owner, key)
        found = item(t, owner, tuple(x for x in keys if x is not None))
        kept = tuple(x if x is None else _ALL for x in keys if x is None or isinstance(x, slice))
        return shapes.viewed(t, found, lambda grid: grid[kept]) if None in kept else found
    if isinstance(key, tuple) and isinstance(owner, Vector) and key:
        first, *rest = key
        if isinstance(first, slice) and rest:
            _spelled_out(t, owner, key)  # which refuses too many indices
            return item(t, item(t, owner, first).T, rest[0]).T
        return item(t, item(t, owner, first), tuple(rest)) if rest else item(t, owner, first)
    if isinstance(key, tuple) and len(key) == 1:
        key = key[0]
    if isinstance(key, slice) and isinstance(owner, tuple | Vector):
        key = constant_slice(t, key)
        if isinstance(owner, tuple):
            return owner[key]
        if not owner.parts[key]:
            raise t.error("shape", "this slice is empty, and a vector has at least 1 number")
        return owner.moved(lambda grid: grid[key])
    parts, index = _position(t, owner, key)
    if isinstance(index, int):
        return as_part(owner, index, parts[index])
    return as_part(owner, None, item_at(t, index, parts))


def item_at(t: Trace, index: Index, parts: Sequence[Any]) -> Any:
    """Return the part at a run-time index that has been checked."""
    if len(kinds := classes_among(parts)) > 1 and all(isinstance(x, tuple) for x in parts):
        message = (
            f"only the run could tell if this is a `{kinds[0].__name__}` or a `{kinds[1].__name__}`"
        )
        raise t.error("merge", message, "loop over the items themselves, as in `for x in items`")
    found = _nothing_like(t, parts[0])
    for position, part in enumerate(parts):
        found = pick(t, operate(t, "equal", index, position), part, found)
    return found


def _nothing_like(t: Trace, x: object) -> Any:
    """Return what a position that is out of range gives. `False` is the weakest 0 there is."""
    if isinstance(x, tuple):
        return tuple.__new__(type(x), [_nothing_like(t, part) for part in items_of(x)])
    if isinstance(x, ArrayValue | Constant):
        return none_like(as_array(t, x))
    if enum_of(x) or not (is_numeric(x) or isinstance(x, Aggregate)):
        return x
    return with_numbers(x, (False for _ in numbers(x)))


def _dtype_of(t: Trace, x: Data) -> DType:
    if isinstance(x, tuple | Vector):
        inner = _dtype_of(t, next(iter(x)))
        return np.dtype((inner.base, (len(x), *inner.shape)))
    return x.dtype if isinstance(x, Aggregate) else type_of(t, x).dtype


def _as_value(t: Trace, owner: Vector, x: Traced) -> Any:
    """Read what is assigned into `owner`, which casts each item of a tuple if it is typed."""
    if is_numeric(x := lift(t, x)) or isinstance(x, Complex | Vector):
        return x
    if not isinstance(x, tuple):
        return t.dispatch.call_builtin(t, np.array, x)
    items = [_as_value(t, owner, part) for part in x]
    if not type_of(t, next(numbers(owner))).weak:
        items = [shapes.each(t, lambda n: conform(t, n, owner.dtype), [x], "=") for x in items]
    return make_vector(t, items)


def _with_selection(t: Trace, owner: Vector, key: object, value: Traced) -> Vector:
    """Return a copy of a vector with `value` broadcast to all that a key selects."""
    value, keys = _as_value(t, owner, value), _spelled_out(t, owner, key)
    # A constant stands in for each index, so that finding the shape writes no operation.
    places = [0 if is_numeric(x) else x for x in keys]
    value = shapes.broadcast_to(t, value, shapes.shape_of(item(t, owner, tuple(places))))
    keys = [x for x in keys if x is not None]
    shape = shapes.shape_of(item(t, owner, tuple(x for x in places if x is not None)))
    return _spread(t, owner, keys, shapes.from_elements(t, list(shapes.elements(value)), shape))


def _spread(t: Trace, owner: Vector, keys: list[Any], value: Any) -> Vector:
    first, *rest = keys
    if isinstance(first, slice):
        pairs = zip(range(len(owner))[constant_slice(t, first)], value.parts, strict=True)
    else:
        pairs = [(first, value)]
    for index, new in pairs:
        new = _spread(t, item(t, owner, index), rest, new) if rest else new
        owner = _with_part(t, owner, index, new)
    return owner


def with_item(t: Trace, owner: Traced, key: object, value: Traced) -> Any:
    """Return a copy of `owner` with `value` at `key`. A tuple here is an array inside a record."""
    if isinstance(owner, Vector) and not isinstance(key, str):
        if owner.ndim == 2 or not is_numeric(key):
            return _with_selection(t, owner, key, value)
    return _with_part(t, owner, key, value)


def _with_part(t: Trace, owner: Traced, key: object, value: Traced) -> Any:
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
