"""Reductions, such as `np.sum` and `np.argmax`, in the kernel language.

The operand `x` is a typed vector, whose loop unrolls, or an array with any number of axes, which
gets a loop for each. `type` is the scalar type to accumulate in. A kernel has no recursion, so the
loops are nested by wrapping a function once for each axis.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.language.records import vec

Step = Callable[..., Any]

_RUN = 1024
"""How many terms are added into one subtotal. A float32 total of single terms stalls at 2**24."""


def _fold(step: Step, state: Any, x: Any) -> Any:
    """Return the state after `state = step(state, number)` for each number of `x`, in order."""
    for _ in x.shape:
        step = _for_each_row(step)
    return step(state, x)


def _for_each_row(step: Step) -> Step:
    def fold_rows(state: Any, rows: Any) -> Any:
        for row in rows:
            state = step(state, row)
        return state

    return fold_rows


def _add_up(term: Step, x: Any, y: Any, zero: Any) -> Any:
    """Return the sum of `term(p, q)`, over the numbers `p` and `q` at each place of `x` and `y`."""
    for _ in x.shape:
        term = _over_rows(term, zero)
    return term(x, y)


def _over_rows(term: Step, zero: Any) -> Step:
    def add_run(x: Any, y: Any, start: int, stop: int) -> Any:
        subtotal = zero
        for k in range(start, stop):
            subtotal += term(x[k], y[k])
        return subtotal

    def add_rows(x: Any, y: Any) -> Any:
        if isinstance(x, vec) or isinstance(y, vec):
            total = term(x[0], y[0])
            for k in (*range(1, len(x if isinstance(x, vec) else y)),):
                total += term(x[k], y[k])
        elif isinstance(zero, np.inexact) and len(x) > _RUN:
            total = zero
            for start in range(0, len(x), _RUN):
                total += add_run(x, y, start, min(start + _RUN, len(x)))
        else:
            total = add_run(x, y, 0, len(x))
        return total

    return add_rows


def _sum_of(term: Step, x: Any, zero: Any) -> Any:
    return _add_up(lambda p, _: term(p), x, x, zero)


def _squared(z: Any) -> Any:
    return z.real * z.real + z.imag * z.imag if isinstance(z, np.complexfloating) else z * z


def total(x: Any, type: Any) -> Any:
    return _sum_of(type, x, type(0))


def product(x: Any, type: Any) -> Any:
    return _fold(lambda so_far, p: so_far * type(p), type(1), x)


def mean(x: Any, type: Any) -> Any:
    return total(x, type) / x.size


def variance(x: Any, type: Any, ddof: Any) -> Any:
    centre = mean(x, type)
    squares = _sum_of(lambda p: _squared(type(p) - centre), x, type(0).real)
    return squares / type(max(x.size - ddof, 0)).real


def deviation(x: Any, type: Any, ddof: Any) -> Any:
    return math.sqrt(variance(x, type, ddof))


def _first(x: Any) -> Any:
    assert x.size > 0, "an empty array has no least or greatest number"
    return x[(0,) * len(x.shape)]


def least(x: Any) -> Any:
    return _fold(np.minimum, _first(x), x)


def greatest(x: Any) -> Any:
    return _fold(np.maximum, _first(x), x)


def _place_of_best(holds_place: Step, x: Any) -> Any:
    """Return the flat index of the first NaN, or else of the first number that none displaces."""

    def step(state: Any, p: Any) -> Any:
        best, place, count = state
        stays = holds_place(best, p) | (best != best)
        return np.where(stays, best, p), np.where(stays, place, count), count + 1

    return _fold(step, (_first(x), np.int64(0), 0), x)[1]


def place_of_least(x: Any) -> Any:
    return _place_of_best(np.less_equal, x)


def place_of_greatest(x: Any) -> Any:
    return _place_of_best(np.greater_equal, x)


def has_any(x: Any) -> Any:
    return _fold(np.logical_or, np.False_, x)


def has_all(x: Any) -> Any:
    return _fold(np.logical_and, np.True_, x)


def count_nonzero(x: Any) -> Any:
    return _sum_of(lambda p: np.int64(p != 0), x, np.int64(0))


def dot(x: Any, y: Any, type: Any, conjugates: bool) -> Any:
    def term(p: Any, q: Any) -> Any:
        is_conjugated = conjugates and isinstance(type(0), np.complexfloating)
        return (type(p).conjugate() if is_conjugated else type(p)) * type(q)

    assert x.shape == y.shape, "the operands of a product differ in length"
    return _add_up(term, x, y, type(0))


def trace(matrix: Any, offset: int, type: Any) -> Any:
    rows, columns = matrix.shape
    return total(matrix.diagonal(offset), type) if -rows < offset < columns else type(0)


def trace_of_array(array: Any, offset: int, type: Any) -> Any:
    rows, columns = array.shape
    found = type(0)
    for k in range(max(0, -offset), min(rows, columns - offset)):
        found += type(array[k, k + offset])
    return found


def length(x: Any, type: Any) -> Any:
    return math.sqrt(_sum_of(lambda p: _squared(type(p)), x, type(0).real))


def norm(x: Any, type: Any, order: float) -> Any:
    """Return a vector's norm of any order, as `np.linalg.norm` defines it."""
    zero = type(0).real
    if order == math.inf:
        return _fold(lambda most, p: np.maximum(most, abs(type(p))), zero, x)
    if order == -math.inf:
        return _fold(lambda most, p: np.minimum(most, abs(type(p))), abs(type(_first(x))), x)
    if order == 0:
        return type(count_nonzero(x)).real
    if order == 1:
        return _sum_of(lambda p: abs(type(p)), x, zero)
    return _sum_of(lambda p: abs(type(p)) ** order, x, zero) ** (1 / order)
