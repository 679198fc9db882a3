"""Operators and promotion for all of a kernel's values: numbers, vectors, tiles and the rest."""

import operator
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pumice.debug.machine import Machine
from pumice.debug.operations import access, objects, tiles, vectors
from pumice.debug.operations.tiles import Tile
from pumice.debug.values.kinds import (
    Record,
    Refusal,
    Unknown,
    Vector,
    is_tuple_type,
    map_parts,
    rebuild_tuple,
    to_sample,
)
from pumice.debug.values.lists import List, ListType, new_list
from pumice.debug.values.memory import Array, either
from pumice.debug.values.numbers import class_of, dtype_of, is_number, is_of_subclass, kind_of
from pumice.language.python.classes import items_of
from pumice.language.python.enums import can_vary
from pumice.language.signature import Fixed


def apply(m: Machine, ufunc: np.ufunc, *operands: Any, as_ufunc: bool = False) -> Any:
    if ufunc is np.matmul:
        return matrix_product(m, *operands)
    if m.launch.is_tiled and any(isinstance(x, Tile) for x in operands):
        return tiles.operate(m, ufunc, *operands, as_ufunc=as_ufunc)
    if any(isinstance(x, Array) for x in operands):
        given = operands
        operands = tuple(access.load_row(m, x, given) if isinstance(x, Array) else x for x in given)
    if ufunc is np.invert and isinstance(operands[0], Vector):  # A mask's `~` is NumPy's.
        as_ufunc = as_ufunc or type(next(operands[0].numbers())) is bool
    return componentwise(partial(m.numbers.operate, ufunc, as_ufunc=as_ufunc), *operands)


def update_view(
    m: Machine, ufunc: np.ufunc, view: Array, operand: Any, updating: AbstractContextManager[Any]
) -> Array:
    """Apply an augmented assignment such as `row += v`. It touches the row inside `updating`."""
    if isinstance(operand, Array) and ufunc is not np.matmul:
        operand = access.load_row(m, operand, [view])
    with updating:
        old = view if ufunc is np.matmul else access.load_row(m, view, [operand])
        access.store(m, view, apply(m, ufunc, old, operand))
    return view


def componentwise(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a function of numbers to each number of any vectors among the operands."""
    if not (shapes := {x.shape for x in operands if isinstance(x, Vector)}):
        return function(*operands)
    if len(shapes) > 1:
        return componentwise(function, *vectors.broadcast(*operands))
    columns = (x.items if isinstance(x, Vector) else (x,) * min(shapes)[0] for x in operands)
    return Vector(tuple(componentwise(function, *row) for row in zip(*columns, strict=True)))


def total(m: Machine, terms: Iterable[Any]) -> Any:
    return reduce(lambda a, b: apply(m, np.add, a, b), terms)


def matrix_product(m: Machine, a: Any, b: Any) -> Any:
    if isinstance(a, Tile) or isinstance(b, Tile):
        return tiles.dot(m, a, b)
    if isinstance(a, Array) or isinstance(b, Array):
        return m.invoke(np.dot, a, b)
    if len(a.shape) == 2:
        return Vector(tuple(matrix_product(m, row, b) for row in a.items))
    a, b = (x.map(partial(at_least_float32, m)) for x in (a, b))
    return total(m, (apply(m, np.multiply, x, y) for x, y in zip(a.items, b.items, strict=True)))


def at_least_float32(m: Machine, x: Any) -> Any:
    """Widen a narrow float to float32, since a sum in a narrow float soon stops growing."""
    type = m.numbers.type_of(x)
    is_narrow = kind_of(type) == "float" and dtype_of(type).itemsize < 4
    return m.numbers.cast(x, np.float32) if is_narrow else x


def equal(m: Machine, a: Any, b: Any) -> Any:
    """Apply `==`, which also takes tuples and compile-time values."""
    own = objects.overloaded_within(m, operator.eq, a, b)
    return built_in_equal(m, a, b) if own is NotImplemented else own


def built_in_equal(m: Machine, a: Any, b: Any) -> Any:
    """Apply `==` without consulting the operands' own classes."""
    if isinstance(a, tuple) != isinstance(b, tuple):
        return False
    if isinstance(a, tuple):
        a, b = items_of(a), items_of(b)
        return len(a) == len(b) and all(equal(m, x, y) for x, y in zip(a, b, strict=True))
    if is_arithmetic(a) and is_arithmetic(b):
        return apply(m, np.equal, a, b)
    return bool(a == b)


def is_arithmetic(x: Any) -> bool:
    return is_number(x) or isinstance(x, Vector | Tile | Array)


def truth(x: Any) -> bool:
    if isinstance(x, Array | Vector | Record | Tile):
        raise Refusal("type", "this is neither true nor false", "compare one of its elements")
    return bool(x)


def to_unknown(m: Machine, x: Any) -> Any:
    """Replace each part of `x` that can be a run-time value with an `Unknown` of its type."""

    def one(number: Any) -> Any:
        return m.numbers.one_of(True, number)

    def hide(part: Any) -> Any:
        if is_number(part):
            return Unknown(part if can_vary(part) else one(part))
        if isinstance(part, Vector):
            return Unknown(part.map(one))
        if isinstance(part, Tile):
            return Unknown(Tile.full(part.shape, 1, part.element))
        return Unknown(part) if isinstance(part, Record | range) else part

    return map_parts(hide, x)


def join(m: Machine, a: Any, b: Any) -> Any:
    """In type inference, return what is known of a value that may be either `a` or `b`."""
    a, b = m.admit(a), m.admit(b)
    if is_tuple_type(type(a)) and type(a) is type(b):
        if len(left := items_of(a)) == len(right := items_of(b)):
            return rebuild_tuple(a, (join(m, x, y) for x, y in zip(left, right, strict=True)))
    if Fixed(a) == Fixed(b):
        return a
    a, b = to_sample(a), to_sample(b)
    match a, b:
        case List(), List():
            return new_list(m, join(m, a.items, b.items))
        case _ if can_vary(a) and type(a) is type(b):
            return Unknown(a)
        case _ if is_number(a) and is_number(b):
            return to_unknown(m, m.numbers.one_of(True, a, b))
        case Vector(), Vector() if a.shape == b.shape:
            common = m.numbers.common_type(*a.numbers(), *b.numbers())
            return to_unknown(m, a.map(lambda _: m.numbers.cast(True, common)))
        case Vector(), _ if is_number(b):
            return to_unknown(m, join(m, a, a.map(lambda _: b)))
        case _, Vector() | Tile() if is_number(a):
            return join(m, b, a)
        case Tile(), _ if is_number(b) or (isinstance(b, Tile) and a.shape == b.shape):
            common = m.numbers.promote(a.element, tiles.element_of(m, b))
            return Unknown(Tile.full(a.shape, 1, common))
        case Record(), Record() if a.record_dtype == b.record_dtype:
            return Unknown(a)
        case Array(), Array() if (a.dtype, a.ndim, a.item_ndim) == (b.dtype, b.ndim, b.item_ndim):
            return either(a, b)
        case _:
            message = "two different things meet here, and only the run could tell which it is"
            raise Refusal("merge", message, "only values of one form can differ between paths")


def type_signature(x: Any) -> Any:
    """Return a key that is equal for two inferred values with the same types and constants."""

    def of(part: Any) -> Any:
        if not isinstance(part, Unknown):
            return Fixed(part)
        return part.sample.record_dtype if isinstance(part.sample, Record) else repr(part.sample)

    return map_parts(of, x), map_parts(_class_name, to_sample(x))


def _class_name(x: Any) -> type:
    return type(next(x.numbers()) if isinstance(x, Vector) else x)


def convert(m: Machine, x: Any, like: Any) -> Any:
    """Convert `x` to the type of `like`, which type inference noted. Constants stay as they are."""
    if is_tuple_type(type(like)):
        pairs = zip(items_of(x), items_of(like), strict=True)
        return rebuild_tuple(like, (convert(m, m.admit(a), b) for a, b in pairs))
    if isinstance(like, ListType):
        x.state["items"] = convert(m, x.stored, like.items)
    if not isinstance(like, Unknown) or can_vary(like.sample):
        return x
    if isinstance(like.sample, Array):
        return replace(x, unknown_axes=like.sample.unknown_axes)
    if isinstance(like.sample, Tile):
        return tiles.like(m, x, like.sample)
    if isinstance(like.sample, Vector):
        common = class_of(next(like.sample.numbers()))
        x = x if isinstance(x, Vector) else like.sample.map(lambda _, fill=x: fill)
        return x.map(lambda number: m.numbers.adopt(number, common))
    if is_of_subclass(like.sample):
        return m.numbers.one_of(x, like.sample)
    return m.numbers.adopt(x, class_of(like.sample)) if is_number(like.sample) else x
