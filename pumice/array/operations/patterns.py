"""Arrays whose elements follow from their positions: grids, triangles and repetitions."""

import operator
from typing import Any, Literal

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray, checked
from pumice.array.core.operands import axis_number, common_device, unchanged
from pumice.array.core.plans import planned
from pumice.array.core.promotion import rank_of
from pumice.array.engine import reducing
from pumice.array.engine.indexing.selecting import picked
from pumice.array.kernels import creation as kernels
from pumice.array.operations import statistics
from pumice.array.operations.datatypes import astype
from pumice.array.operations.importing import as_array
from pumice.array.operations.indexing import take
from pumice.array.operations.manipulation import broadcast_to, expand_dims, reshape
from pumice.language.dtypes import INT64, cast


def count_into(out: BaseArray[Any], first: int, step: int) -> None:
    """Fill a vector of integers with `first`, `first + step` and so on."""
    kernels.count.over(out.size)(out, cast(first, INT64), cast(step, INT64))


@planned
def meshgrid(*arrays: BaseArray[A], indexing: Literal["xy", "ij"] = "xy") -> tuple[A, ...]:
    """A copy of each array, spread along one axis. With "xy", the first two axes swap."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f'`indexing` is "xy" or "ij", not {indexing!r}')
    order = list(range(len(arrays)))
    if indexing == "xy":
        order[:2] = reversed(order[:2])
    shape = [checked(arrays[n]).size for n in order]
    if arrays:
        common_device(arrays)
    lines = (reshape(x, [x.size if k == n else 1 for k in order]) for n, x in enumerate(arrays))
    return tuple(copying.clone(broadcast_to(line, shape)) for line in lines)


def _triangle(x: BaseArray[A], k: int, is_lower: bool) -> A:
    if checked(x).ndim < 2:
        raise ValueError(f"an array of shape {x.shape} holds no matrix")
    height, width = x.shape[-2:]
    k = max(-height, min(operator.index(k), width))
    lowest, highest = (-height, k) if is_lower else (k, width)
    result = x.new(x.dtype, x.shape)
    if x.size:
        out, rows = reshape(result, (-1, width)), reshape(x, (-1, width))
        zero = np.zeros((), x.dtype)[()]
        kernels.band.over(*rows.shape)(out, rows, height, lowest, highest, zero)
    return result


@planned
def tril(x: BaseArray[A], /, *, k: int = 0) -> A:
    """Each matrix, with zeros above its `k`th diagonal."""
    return _triangle(x, k, is_lower=True)


@planned
def triu(x: BaseArray[A], /, *, k: int = 0) -> A:
    """Each matrix, with zeros below its `k`th diagonal."""
    return _triangle(x, k, is_lower=False)


@planned
def repeat(x: BaseArray[A], repeats: int | BaseArray[A], /, *, axis: int | None = None) -> A:
    """With an array of `repeats`, this waits for the device, since they decide the shape."""
    if axis is None or not checked(x).ndim:
        x = reshape(x, -1)
    axis = axis_number(axis or 0, x.ndim)
    before, length, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    if isinstance(repeats, list | tuple | np.ndarray):
        repeats = as_array(x.array_class, repeats, device=x.device)
    if isinstance(repeats, BaseArray):
        common_device([x, repeats])
        if rank_of(repeats.dtype) > 1:
            raise TypeError(f"`repeats` must be integers, not {repeats.dtype}")
        if repeats.shape not in ((), (1,), (length,)):
            raise ValueError(f"`repeats` of shape {repeats.shape} do not match {length} elements")
        if repeats.size != 1:
            sources = _sources(repeats)
            return picked(x, sources) if x.ndim == 1 else take(x, sources, axis=axis)
        repeats = int(copying.read(repeats).item())
    if (count := operator.index(repeats)) < 0:
        raise ValueError(f"cannot repeat an element {count} times")
    whole = broadcast_to(expand_dims(x, axis + 1), (*before, length, count, *after))
    return reshape(whole, (*before, length * count, *after), copy=True)


def _sources(repeats: BaseArray[A]) -> A:
    """Return each position along the axis, as many times as it is repeated."""
    counts = astype(repeats, INT64, copy=False)
    if not counts.size:
        return counts
    total, ends = _total_and_ends(counts)
    if (length := int(copying.read(total))) < 0:
        raise ValueError(f"cannot repeat an element {length} times")
    return _positions_in(ends, length)


def _sum_unless_negative(a: Any, b: Any) -> Any:
    """The least negative count wins, so that one number gives the result's length or the error."""
    return min(a, b) if a < 0 or b < 0 else a + b


@planned
def _total_and_ends(counts: BaseArray[A]) -> tuple[A, A]:
    total = reducing.reduce(unchanged, _sum_unless_negative, INT64, [counts])
    return total, statistics.cumulative_sum(counts)


@planned
def _positions_in(ends: BaseArray[A], length: int) -> A:
    sources = ends.new(INT64, (length,))
    # A CPU walks through the runs. On a GPU, one long run would hold the others up.
    if ends.device.driver.properties.has_lanes:
        kernels.number_runs.over(ends.size)(sources, ends)
    else:
        kernels.find_runs.over(length)(sources, ends)
    return sources
