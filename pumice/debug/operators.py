"""Operators and promotion for all of a kernel's values: numbers, vectors, tiles and the rest."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np

from pumice.debug import objects, tiles
from pumice.debug.machine import Machine
from pumice.debug.memory import Array
from pumice.debug.numbers import class_of, dtype_of, is_number, is_of_subclass, kind_of
from pumice.debug.tiles import Tile
from pumice.debug.values import (
    Record,
    Refusal,
    Unknown,
    Vector,
    is_tuple_type,
    map_parts,
    retupled,
    reveal,
)
from pumice.language.python.classes import items_of
from pumice.language.signature import Fixed


def apply(m: Machine, ufunc: np.ufunc, *operands: Any, as_ufunc: bool = False) -> Any:
    if ufunc is np.matmul:
        return matrix_product(m, *operands)
    if m.launch.is_tiled and any(isinstance(x, Tile) for x in operands):
        return tiles.operate(m, ufunc, *operands, as_ufunc=as_ufunc)
    return componentwise(partial(m.numbers.operate, ufunc, as_ufunc=as_ufunc), *operands)


def componentwise(function: Callable[..., Any], *operands: Any) -> Any:
    """Apply a function of numbers to each number of any vectors among the operands."""
    counts = [len(x) for x in operands if isinstance(x, Vector)]
    if not counts:
        return function(*operands)
    columns = (x.items if isinstance(x, Vector) else (x,) * counts[0] for x in operands)
    return Vector(tuple(componentwise(function, *row) for row in zip(*columns, strict=True)))


def total(m: Machine, terms: Iterable[Any]) -> Any:
    return reduce(lambda a, b: apply(m, np.add, a, b), terms)


def matrix_product(m: Machine, a: Any, b: Any) -> Any:
    if isinstance(a, Tile) or isinstance(b, Tile):
        return tiles.dot(m, a, b)
    if len(a.shape) == 2:
        return Vector(tuple(matrix_product(m, row, b) for row in a.items))
    a, b = (x.map(partial(at_least_single, m)) for x in (a, b))
    return total(m, (apply(m, np.multiply, x, y) for x, y in zip(a.items, b.items, strict=True)))


def at_least_single(m: Machine, x: Any) -> Any:
    """A sum in a narrow float soon stops growing."""
    type = m.numbers.type_of(x)
    is_narrow = kind_of(type) == "float" and dtype_of(type).itemsize < 4
    return m.numbers.cast(x, np.float32) if is_narrow else x


def equal(m: Machine, a: Any, b: Any) -> Any:
    """`==`, which also takes tuples and compile-time values."""
    own = objects.overloaded_within(m, operator.eq, a, b)
    return built_in_equal(m, a, b) if own is NotImplemented else own


def built_in_equal(m: Machine, a: Any, b: Any) -> Any:
    """The same, once the operands' own classes have had their say."""
    if isinstance(a, tuple) != isinstance(b, tuple):
        return False
    if isinstance(a, tuple):
        a, b = items_of(a), items_of(b)
        return len(a) == len(b) and all(equal(m, x, y) for x, y in zip(a, b, strict=True))
    if is_arithmetic(a) and is_arithmetic(b):
        return apply(m, np.equal, a, b)
    return bool(a == b)


def is_arithmetic(x: Any) -> bool:
    return is_number(x) or isinstance(x, Vector | Tile)


def truth(x: Any) -> bool:
    if isinstance(x, Array | Vector | Record | Tile):
        raise Refusal("type", "this is neither true nor false", "compare one of its elements")
    return bool(x)


def conceal(m: Machine, x: Any) -> Any:
    """`x` as a value that only the launch knows, in each part that can be one."""

    def one(number: Any) -> Any:
        return m.numbers.one_of(True, number)

    def hide(part: Any) -> Any:
        if is_number(part):
            return Unknown(one(part))
        if isinstance(part, Vector):
            return Unknown(part.map(one))
        if isinstance(part, Tile):
            return Unknown(Tile.full(part.shape, 1, part.element))
        return Unknown(part) if isinstance(part, Record | range) else part

    return map_parts(hide, x)


def join(m: Machine, a: Any, b: Any) -> Any:
    """In the rehearsal, what is known of a value that is `a` on one path and `b` on another."""
    a, b = m.admit(a), m.admit(b)
    if is_tuple_type(type(a)) and type(a) is type(b):
        if len(left := items_of(a)) == len(right := items_of(b)):
            return retupled(a, (join(m, x, y) for x, y in zip(left, right, strict=True)))
    if Fixed(a) == Fixed(b):
        return a
    a, b = reveal(a), reveal(b)
    match a, b:
        case _ if is_number(a) and is_number(b):
            return conceal(m, m.numbers.one_of(True, a, b))
        case Vector(), Vector() if a.shape == b.shape:
            common = m.numbers.common_type(*a.numbers(), *b.numbers())
            return conceal(m, a.map(lambda _: m.numbers.cast(True, common)))
        case Vector(), _ if is_number(b):
            return conceal(m, join(m, a, a.map(lambda _: b)))
        case _, Vector() | Tile() if is_number(a):
            return join(m, b, a)
        case Tile(), _ if is_number(b) or (isinstance(b, Tile) and a.shape == b.shape):
            common = m.numbers.promote(a.element, tiles.element_of(m, b))
            return Unknown(Tile.full(a.shape, 1, common))
        case Record(), Record() if a._dtype == b._dtype:
            return Unknown(a)
        case Array(), Array() if (a.dtype, a.ndim) == (b.dtype, b.ndim) and a.memory is b.memory:
            differing = [k + 1 for k in range(a.ndim) if a.shape[k] != b.shape[k]]
            unknown = max(a.unknown_axes, b.unknown_axes, *differing)
            return a if unknown == a.unknown_axes else replace(a, unknown_axes=unknown)
        case _:
            message = "two different things meet here, and only the run could tell which it is"
            raise Refusal("merge", message, "only values of one form can differ between paths")


def signature(x: Any) -> Any:
    """Equal for two of the rehearsal's values if they say the same."""

    def of(part: Any) -> Any:
        if not isinstance(part, Unknown):
            return Fixed(part)
        return part.sample._dtype if isinstance(part.sample, Record) else repr(part.sample)

    return map_parts(of, x), map_parts(_class_name, reveal(x))


def _class_name(x: Any) -> type:
    return type(next(x.numbers()) if isinstance(x, Vector) else x)


def convert(m: Machine, x: Any, like: Any) -> Any:
    """Give `x` the type of which the rehearsal noted `like`. Constants stay as they are."""
    if is_tuple_type(type(like)):
        pairs = zip(items_of(x), items_of(like), strict=True)
        return retupled(like, (convert(m, m.admit(a), b) for a, b in pairs))
    if not isinstance(like, Unknown):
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
