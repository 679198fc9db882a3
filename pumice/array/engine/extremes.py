"""Finds where the first greatest or least element is. A NaN beats any number.

A reduction carries each element with its place. Where both fit 32 bits they are packed into one
integer, whose plain maximum is twice as fast as a choice between pairs.
"""

import operator
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import numpy as np

from pumice.array.core.base import A, BaseArray
from pumice.array.engine.numbers import compared_as, real_type
from pumice.array.engine.reducing import Finish, reduce
from pumice.array.programs.monoids import commutative, greatest, least
from pumice.language.dtypes import INT32, INT64, KINDS
from pumice.language.names import bitcast

_SIGN, _INFINITY = 1 << 31, 0x7F800000


def first_extreme(name: str, x: BaseArray[A], axis: Any, keepdims: bool, seeks_least: bool) -> A:
    """`name` is that of the user's function, for errors."""
    axis = None if axis is None else operator.index(axis)
    is_narrow, is_short = real_type(name, x).itemsize <= 4, x.size < 2**31
    if is_narrow and is_short:
        function, op, place = _packer(KINDS[x.dtype], seeks_least), np.maximum, _place_in_word
        dtype = INT64
    else:
        function, op, place = _paired, _first_least if seeks_least else _first_greatest, _place
        fields = [("value", compared_as(x.dtype)), ("place", INT32 if is_short else INT64)]
        dtype = np.dtype(fields, align=True)
    finish = Finish(INT64, place)
    return reduce(function, op, dtype, [x], axis, keepdims, numbered=True, finish=finish)


# Packed


@cache
def _packer(kind: str, seeks_least: bool) -> Callable[..., Any]:
    return partial(_packed, kind, seeks_least)


def _packed(kind: str, seeks_least: bool, x: Any, place: int) -> Any:
    return np.int64(_rank(x, kind, seeks_least)) << 32 | np.int64(~np.uint32(place))


def _rank(x: Any, kind: str, seeks_least: bool) -> Any:
    """Return an int32 that is greater for a better number. Zeros tie, and so do NaNs."""
    if kind != "float":
        rank = bitcast(np.uint32(x) ^ _SIGN, np.int32) if kind == "unsigned" else np.int32(x)
        return ~rank if seeks_least else rank
    bits = bitcast(np.float32(x), np.int32)
    size = np.minimum(bits & (_SIGN - 1), _INFINITY + 1)
    # One comparison finds the numbers of the wrong sign, and leaves out the NaNs of that sign.
    is_wrong = np.uint32(bits) <= _INFINITY if seeks_least else bits <= _INFINITY - _SIGN
    return -size if is_wrong else size


def _place_in_word(best: Any) -> Any:
    return ~np.uint32(best)


# Paired


def _paired(x: Any, place: int) -> Any:
    return x, place


def _first_of(is_better: bool, a: Any, b: Any) -> Any:
    """Choose between two elements with their places. The earlier wins a tie."""
    x, y, is_earlier = a["value"], b["value"], b["place"] < a["place"]
    wins = is_better | ((y == x) & is_earlier) | ((y != y) & ((x == x) | is_earlier))
    return y if wins else x, b["place"] if wins else a["place"]


@commutative(identity=lambda x: (least(x["value"]), greatest(x["place"])))
def _first_greatest(a: Any, b: Any) -> Any:
    return _first_of(b["value"] > a["value"], a, b)


@commutative(identity=lambda x: (greatest(x["value"]), greatest(x["place"])))
def _first_least(a: Any, b: Any) -> Any:
    return _first_of(b["value"] < a["value"], a, b)


def _place(best: Any) -> Any:
    return best["place"]
