"""Keeps the places of a range at which a function holds, in order, and gives a value for each.

    def starts_run(place, x):
        return place == 0 or x[place] != x[place - 1]

    def value_and_place(place, x):
        return x[place], place

    values, starts = compact(len(x), starts_run, value_and_place, (x.dtype, INT64), x)

One launch marks and counts the places, the host waits for the count, and a second launch writes the
results. A short range takes one launch, into results that are long enough for all of it.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pumice.array.core import mailboxes
from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import with_fewest_axes
from pumice.array.core.plans import planned
from pumice.array.kernels.elements import element_at, unflatten
from pumice.array.kernels.indexing import compacting as kernels
from pumice.jit.kernel import Kernel
from pumice.language.dtypes import INT64, DType
from pumice.runtime.memory.pool import size_class

Function = Callable[..., Any]

UINT16, UINT32 = np.dtype(np.uint16), np.dtype(np.uint32)


@dataclass(frozen=True)
class _Method:
    """How one kind of device compacts."""

    at_once: Kernel[...]
    mark: Kernel[...]
    write: Kernel[...]
    word: DType
    """Of the marks."""
    marking_threads: int
    writing_threads: int
    share_step: int
    """A block's share is a multiple of this many words."""
    most_blocks: int
    """Each block adds up the counts of all before it."""


_ON_GPU = _Method(kernels.in_one_block, kernels.mark, kernels.write, UINT16, 256, 256, 256, 4096)
_ON_CPU = _Method(
    kernels.in_one_loop, kernels.mark_by_lanes, kernels.write_in_loop, UINT32, 32, 1, 1024, 256
)


def _method(like: BaseArray[Any]) -> _Method:
    return _ON_CPU if like.device.driver.properties.has_lanes else _ON_GPU


def compact(
    length: int, keep: Function, emit: Function, dtypes: tuple[DType, ...], *operands: BaseArray[A]
) -> tuple[A, ...]:
    """Return a vector of each of `dtypes`, with an element for each kept place in `range(length)`.

    `keep(place, *operands)` says whether to keep a place, and `emit(place, *operands)` gives a
    tuple with its element of each result. Both are in the kernel language, with unchecked indices,
    and may be called for any place. The first operand is an array, and the others may be numbers.
    """
    like = operands[0]
    if not length:
        return tuple(like.new(dtype, (0,)) for dtype in dtypes)
    mailboxes.refuse_capture(like.home_device)
    if length <= kernels.SMALL:
        count, results = mailboxes.ask(like, _at_once, length, keep, emit, dtypes, *operands)
    else:
        count, marked = mailboxes.ask(like, _mark, length, keep, *operands)
        if not count:
            return tuple(like.new(dtype, (0,)) for dtype in dtypes)
        # The pool rounds sizes up anyway. This way, counts that are alike share a fast launch.
        results = _write(*marked, min(size_class(count), length), emit, dtypes, *operands)
    return tuple([result.dense_view((count,)) for result in results])


def _share(method: _Method, words: int) -> int:
    return math.ceil(words / (method.most_blocks * method.share_step)) * method.share_step


@planned
def _at_once(
    slot: Any, tally: Any, length: int, keep: Function, emit: Function, dtypes: Any, *operands: Any
) -> tuple[Any, ...]:
    method, results = _method(slot), tuple(slot.new(dtype, (length,)) for dtype in dtypes)
    method.at_once[1, method.writing_threads](slot, results, operands, keep, emit)
    return results


@planned
def _mark(slot: Any, tally: Any, length: int, keep: Function, *operands: Any) -> tuple[Any, Any]:
    method = _method(slot)
    share = _share(method, words := math.ceil(length / (8 * method.word.itemsize)))
    counts, marks = slot.new(UINT32, (math.ceil(words / share),)), slot.new(method.word, (words,))
    marked = kernels.Marked(counts, marks, share)
    method.mark[counts.size, method.marking_threads](slot, tally, marked, length, operands, keep)
    return counts, marks


@planned
def _write(
    counts: Any, marks: Any, capacity: int, emit: Function, dtypes: Any, *operands: Any
) -> tuple[Any, ...]:
    method, results = _method(marks), tuple(marks.new(dtype, (capacity,)) for dtype in dtypes)
    marked = kernels.Marked(counts, marks, _share(method, marks.size))
    method.write[counts.size, method.writing_threads](marked, results, operands, emit)
    return results


def _is_nonzero(place: int, x: Any, *_: Any) -> Any:
    return element_at(x, place) != 0


def _coordinates(place: int, x: Any, *lengths: int) -> Any:
    return unflatten(place, (0, *lengths))


def _value(place: int, mask: Any, x: Any) -> Any:
    return (element_at(x, place),)


def coordinates(x: BaseArray[A]) -> tuple[A, ...]:
    """Return the nonzero elements' indices along each axis. A 0-d array counts as a vector."""
    lengths: Any = x.shape[1:]
    dtypes = (INT64,) * (1 + len(lengths))
    return compact(x.size, _is_nonzero, _coordinates, dtypes, with_fewest_axes(x), *lengths)


def masked(x: BaseArray[A], mask: BaseArray[A]) -> A:
    """Return a vector of the elements at which a mask of the same shape is true."""
    operands = with_fewest_axes(mask), with_fewest_axes(x)
    return compact(x.size, _is_nonzero, _value, (x.dtype,), *operands)[0]
