"""The kernels behind copies, joins and fills. They move bits, so only a type's size matters."""

from typing import Any

from pumice.array.kernels.elements import unflatten, work_item
from pumice.jit.kernel import kernel
from pumice.language.names import global_id
from pumice.language.signature import Const


@kernel
def copy(destination: Any, source: Any) -> None:
    index = work_item(destination.ndim)
    destination[index] = source[index]


@kernel
def transpose(destination: Any, source: Any) -> None:
    """`copy` between transposed layouts, which the scheduler stages through tiles.

    A kernel has only so many variants, and other copies must not use up those that do that.
    """
    index = work_item(destination.ndim)
    destination[index] = source[index]


@kernel(checked=False)
def copy_runs(destination: Any, source: Any, run: Const[int]) -> None:
    """Each work item copies the whole last axis, which is `run` long."""
    index = work_item(destination.ndim - 1)
    values = tuple(source[(*index, k)] for k in (*range(run),))
    for k in (*range(run),):
        destination[(*index, k)] = values[k]


@kernel(checked=False)
def gather(destination: Any, source: Any) -> None:
    """Copy into a vector, whose stores are then wide however short the source's rows are."""
    i = global_id()
    destination[i] = source[unflatten(i, source.shape)]


@kernel
def fill(destination: Any, value: Any) -> None:
    destination[work_item(destination.ndim)] = value


@kernel(checked=False)
def fill_rows(destination: Any, mask: Any, axis: Const[int], value: Any) -> None:
    """Fill the parts that a mask chooses, whose axes are the destination's from `axis` on."""
    index = work_item(destination.ndim)
    if mask[index[axis : axis + mask.ndim]]:
        destination[index] = value


@kernel(checked=False)
def rotate(destination: Any, source: Any, cuts: tuple[int, ...]) -> None:
    """Copy, starting from a cut along each axis and going round."""
    index = work_item(source.ndim)
    moved = tuple(_around(index[k] + cuts[k], source.shape[k]) for k in (*range(source.ndim),))
    destination[index] = source[moved]


def _around(place: int, length: int) -> int:
    return place if place < length else place - length


@kernel(checked=False)
def join(destination: Any, parts: tuple[Any, ...]) -> None:
    """Each row of `destination` gets that row of all the parts, one after another.

    A work item copies one column of each, so the launch is as wide as the widest.
    """
    *row, column = work_item(destination.ndim)
    start = 0
    for part in parts:
        if column < part.shape[-1]:
            destination[(*row, start + column)] = part[(*row, column)]
        start += part.shape[-1]


@kernel(checked=False)
def interleave(destination: Any, parts: tuple[Any, ...], widths: Const[tuple[int, ...]]) -> None:
    """`join` for rows so short that a work item takes a whole one. A column is a vector."""
    row, values = global_id(), ()
    for part, width in zip(parts, widths, strict=True):
        values += (part[row],) if width == 1 else tuple(part[row, k] for k in (*range(width),))
    for k, value in enumerate(values):
        destination[row, k] = value
