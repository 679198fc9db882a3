"""Reads and writes along a path such as `a[i].v[k]`, whose steps are keys and attributes.

An attribute is spelled with its dot, since `a.size` is not `a["size"]` where that is a field.

A path into an array is one access, so `a[i].mass` does not race with a write to `a[i].position`.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.operations import lists, objects, vectors
from pumice.debug.operations.tiles import Tile
from pumice.debug.operations.views import check, select
from pumice.debug.values.kinds import (
    Record,
    Refusal,
    Vector,
    field_of,
    rebuild_tuple,
)
from pumice.debug.values.lists import List
from pumice.debug.values.memory import Array, value_of
from pumice.debug.values.numbers import class_of, is_number
from pumice.language import names, records
from pumice.language.dtypes import DType
from pumice.language.python.classes import MISSING, items_of

ARRAY_ATTRIBUTES = (".shape", ".size", ".ndim", ".dtype")
_COMPONENTS = {".x": 0, ".y": 1, ".z": 2, ".w": 3}


def read(m: Machine, owner: Any, steps: Sequence[Any], copies: bool = True) -> Any:
    """Return the value at the end of a path.

    Unless `copies` is set, an array inside a record stays in memory, as an atomic needs.
    """
    for position, step in enumerate(steps):
        if enters_memory(owner, step):
            view, is_value, rest = descend(m, owner, steps[position:])
            is_value &= copies or not view.shape or bool(rest)
            return read(m, load(m, view) if is_value else view, rest)
        own = objects.overloaded_step(m, owner, step, len(steps) - position)
        owner = m.admit(_step(m, owner, step) if own is MISSING else own)
    return owner


def write(m: Machine, owner: Any, steps: Sequence[Any], value: Any, is_field: bool = False) -> Any:
    """Give `owner` as it is afterwards: the same array, or another record or vector.

    A tuple can be changed only if it `is_field`, and so stands for an array inside a record.
    """
    step, *rest = steps
    if rest and not is_field and objects.is_holder(owner):
        write(m, read(m, owner, [step]), rest, value)
        return owner
    match owner:
        case Array():
            view, _, rest = descend(m, owner, steps, is_accessed=True)
            if rest:
                raise Refusal("attribute", f"an element of {owner.name} has no part `{rest[0]}`")
            store(m, view, value)
            return owner
        case Record():
            old = field_of(owner, name := step.removeprefix("."))
            new = write(m, old, rest, value, is_field=True) if rest else value
            field = conform(m, new, records.fields(owner.record_dtype)[name][0])
            return Record(owner.record_dtype, owner.record_fields | {name: field})
        case Vector():
            step = _COMPONENTS[step] if isinstance(step, str) else step
            new = write(m, _step(m, owner, step), rest, value) if rest else value
            return vectors.with_selection(m, owner, step, new)
        case tuple() if rest or is_field:
            index = vectors.position(m, _COMPONENTS.get(step, step), len(owner), "tuple")
            new = write(m, owner[index or 0], rest, value, is_field) if rest else value
            return tuple(new if k == index else old for k, old in enumerate(owner))
        case _:
            message = (
                "a kernel can assign only to names, and to parts of arrays, records and vectors"
            )
            raise Refusal("unsupported-syntax", message)


def enters_memory(owner: Any, step: Any) -> bool:
    """Return whether a step leads into an array's elements, unlike `.shape`, for example."""
    if not isinstance(owner, Array):
        return False
    if not isinstance(step, str) or not step.startswith("."):
        return True
    return step not in ARRAY_ATTRIBUTES and step[1:] in records.fields(owner.dtype)


def descend(
    m: Machine, array: Array, steps: Sequence[Any], is_accessed: bool = False
) -> tuple[Array, bool, Sequence[Any]]:
    """Follow steps for as long as they stay in memory.

    Return the view that they reach, whether it is a value, and the steps that are left. Once an
    element is reached, its parts are values, even those that are arrays.
    """
    view, is_value, taken = array, False, 0
    for step in steps:
        if not isinstance(step, str) or not step.startswith("."):
            view = select(m, view, step)
        elif enters_memory(view, step) or (is_value and step[1:] in records.fields(view.dtype)):
            view = view.field(step[1:])
        elif is_value and view.ndim == 1 and step in _COMPONENTS:
            view = select(m, view, _COMPONENTS[step])
        elif not is_value and step in (".T", ".mT"):
            check(m, array, view, is_accessed=False)
            array = view = getattr(view, step[1:])
        else:
            break
        is_value, taken = is_value or view.is_item, taken + 1
    check(m, array, view, is_accessed or is_value)
    return view, is_value, steps[taken:]


def load(m: Machine, view: Array) -> Any:
    if view.shape:
        items = tuple(load(m, select(m, view, k)) for k in range(len(view)))
        return items if view.ndim > 2 or view.dtype.names else Vector(items)
    return value_of(view.numpy() if _may_touch(m, view, False) else np.zeros((), view.dtype))


def load_row(m: Machine, view: Array, others: Sequence[Any]) -> Any:
    """Read a view as a vector or a matrix. The `others` may give its lengths, as operands do."""
    shapes = [x.shape for x in others if isinstance(x, Vector)]
    shapes += [x.asked_shape for x in (view, *others) if isinstance(x, Array)]
    shape = list(view.shape)
    for axis in range(-view.ndim, 0):
        given: list[Any] = [x[axis] for x in shapes if len(x) >= -axis and x[axis] is not None]
        if view.asked_shape[axis] != 1 or view.shape[axis] != 1:
            shape[axis] = next((n for n in given if n > 1), 1) if given else shape[axis]
        if (count := shape[axis]) != (length := view.shape[axis]):
            m.fault("index", f"this needs {count} items, but the axis has {length}")
    if tuple(shape) != view.shape:
        view = replace(view, shape=tuple(shape), memory=view.memory if m.is_inferring else None)
        view = replace(view, strides=(0,) * view.ndim)
    return load(m, view)


def _may_touch(m: Machine, element: Array, writes: bool) -> bool:
    if element.source is None or m.is_inferring:
        return m.begin_access(element, writes)
    return all([m.begin_access(piece, writes) for piece in element.pieces()])  # noqa: C419


def store(m: Machine, view: Array, value: Any) -> None:
    if view.shape:
        if isinstance(value := m.admit(value), Array):
            value = load_row(m, value, [view])
        if isinstance(value, Vector) and len(value.shape) == view.ndim and len(value) == 1:
            value = value if view.dtype.names else value[0]
        is_repeated = not view.dtype.names and _depth(value) < view.ndim
        items = (value,) * len(view) if is_repeated else _items_for(m, value, len(view))
        for position, item in enumerate(items):
            store(m, select(m, view, position), item)
        if m.is_inferring:  # where a sample's view may be empty though the real one is not
            m.begin_access(view, writes=True)
        return
    value = conform(m, value, view.dtype)
    if _may_touch(m, view, True):
        view.assign(value)


def _depth(x: Any) -> int:
    if isinstance(x, Vector | Array):
        return len(x.shape)
    return 1 + max(map(_depth, x), default=0) if isinstance(x, tuple | records.vec) else 0


def _items_for(m: Machine, value: Any, count: int) -> tuple[Any, ...]:
    """Return the item for each of `count` places. A single element fills them all."""
    value = m.admit(value)
    if not isinstance(value, Vector | tuple):
        return (value,) * count
    if len(value) != count:
        m.fault("shape", f"{len(value)} items do not fill an axis of length {count}")
        return (value[0],) * count if m.is_inferring and len(value) else ()
    return value.items if isinstance(value, Vector) else value


def conform(m: Machine, value: Any, dtype: DType) -> Any:
    """Cast a value to the type of an element or a field."""
    value = m.admit(value)
    if dtype.shape:
        inner = np.dtype((dtype.base, dtype.shape[1:]))
        if not dtype.base.names and 0 < _depth(value) < dtype.ndim:
            value = (value,) * dtype.shape[0]
        elif isinstance(value, Vector) and len(value) == 1:
            value = value.items * dtype.shape[0]
        if isinstance(value, Vector | tuple) and len(value) != dtype.shape[0]:
            raise Refusal("shape", f"this field holds {dtype.shape[0]} values, not {len(value)}")
        items = tuple(conform(m, x, inner) for x in _items_for(m, value, dtype.shape[0]))
        return items if len(dtype.shape) > 2 or dtype.base.names else Vector(items)
    if not dtype.names:
        return m.numbers.cast(value, class_of(dtype.type(0)))
    fields = records.fields(dtype)
    if isinstance(value, Record) and value.record_dtype.names == dtype.names:
        value = tuple(value.record_fields.values())
    elif is_number(value):
        value = (value,) * len(fields)
    if not isinstance(value, tuple) or len(value) != len(fields):
        raise Refusal("type", f"a record with the fields {dtype.names} is needed here")
    pairs = zip(fields.items(), value, strict=True)
    return Record(dtype, {name: conform(m, x, part) for (name, (part, _)), x in pairs})


def _step(m: Machine, owner: Any, step: Any) -> Any:
    match owner:
        case names.Axes() if step in (".x", ".y", ".z"):
            return _axes(m, owner.name)[_COMPONENTS[step]]
        case type() if names.is_warp(owner) and step == ".size":
            return m.launch.warp_size
        case type() if issubclass(owner, records.vec) and isinstance(step, tuple):
            return owner[m.numbers.resolve(step[0]), *step[1:]]  # pyright: ignore
        case Vector() if isinstance(step, str) and step in _COMPONENTS:
            return _step(m, owner, _COMPONENTS[step])
        case List():
            return lists.step(m, owner, step)
        case _ if isinstance(step, str):
            return _attribute(owner, step.removeprefix("."))
        case Tile():
            return Tile(owner.data[step], owner.element)
        case Vector():
            return vectors.select(m, owner, step)
        case tuple() if isinstance(step, slice):
            return owner[step]
        case tuple():
            owner = items_of(owner)
            index = vectors.position(m, step, len(owner), "tuple")
            return zero_like(owner[0]) if index is None else owner[index]
        case _:
            raise Refusal("type", f"an array is needed here, not a `{type(owner).__name__}`")


def _attribute(owner: Any, name: str) -> Any:
    match owner:
        case Record() if name == "dtype" and name not in owner.record_fields:
            return owner.record_dtype
        case Record() if name == "copy" and name not in owner.record_fields:
            return partial(names.copy, owner)
        case Record():
            return field_of(owner, name)
        case _ if (found := vectors.member(owner, name)) is not MISSING:
            return found
        case _:
            return getattr(owner, name)


def _axes(m: Machine, name: str) -> tuple[int, ...]:
    sizes = {"block_dim": m.launch.block, "grid_dim": m.launch.grid}
    return sizes.get(name) or getattr(m.position, name)


def zero_like(like: Any) -> Any:
    if isinstance(like, Record):
        return value_of(np.zeros((), like.record_dtype))
    if isinstance(like, Vector):
        return like.map(zero_like)
    if isinstance(like, Array):
        return replace(like, memory=None)
    return (
        rebuild_tuple(like, map(zero_like, like)) if isinstance(like, tuple) else class_of(like)(0)
    )
