"""Gathers, and the check of indices that they share with scatters.

The kernels read the indices as they are. Where the host may wait, it learns from a mailbox whether
any is out of range, and raises `IndexError`. In a graph or a fused function, that is a fault.

A small gather is one launch. A larger one checks as it moves, and a second launch tells the host.
Where the indices are few enough, a check comes first instead, and the host waits only for that.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from pumice.array.core import copying, deferral, mailboxes
from pumice.array.core.base import A, BaseArray
from pumice.array.core.operands import with_fewest_axes
from pumice.array.core.plans import planned
from pumice.array.engine.indexing.selections import Indexing, Move, Selection
from pumice.array.kernels.indexing import posting
from pumice.array.kernels.indexing import selecting as kernels
from pumice.jit.kernel import Kernel
from pumice.runtime.views import transfers
from pumice.runtime.views.view import ALIGNMENT

R = TypeVar("R")

SMALL, _LONE_THREADS = 4096, 1024
"""The most elements that one block checks and moves by itself, and its threads on a GPU."""
_AHEAD_BYTES = 32 << 20
"""Reading more bytes of indices again takes a GPU longer than it idles after a full wait."""
_LONG_ROW = 128
"""From this length, a launch by size moves even a row that is not aligned at full speed."""
_GPU_THREADS, _GPU_SHARE, _CPU_SHARE, _MOST_BLOCKS = 256, 1024, 1 << 14, 1024
"""A check's block: its threads, and the fewest indices that it is worth."""


def with_check(launch: Callable[..., R], x: Any, how: Indexing, indices: Any, *more: Any) -> R:
    """Call `launch(slot, tally, x, how, indices, *more)`, and raise if it posts a bad index.

    `slot` and `tally` are `None` if the indices need no check, or if the host may not wait.
    """
    device, recorder = x.home_device, deferral.thread.recorder
    if how.named is None or recorder or device.is_capturing(device.current_timeline.get()):
        return launch(None, None, x, how, indices, *more)
    is_bad, result = mailboxes.ask(x, launch, x, how, indices, *more)
    if not is_bad:
        return result
    for n in _doubted(indices):
        values, axis, length = copying.read(indices[n]), how.named[n], x.shape[how.axes[n]]
        if (bad := values[(values < -length) | (values >= length)]).size:
            raise IndexError(f"index {bad[0]} is out of bounds for axis {axis} with size {length}")
    raise IndexError("an index was out of bounds, and has since been changed")


def _doubted(indices: Sequence[Any]) -> list[int]:
    """Return which arrays to check. As in NumPy, only lone integers count if nothing is picked."""
    is_empty = any(not own.size for own in indices)
    return [n for n, own in enumerate(indices) if not (is_empty and own.ndim)]


def check(
    slot: Any,
    tally: Any,
    x: Any,
    how: Indexing,
    indices: Sequence[Any],
    refused: Any = None,
    cleared: tuple[Any, ...] = (),
) -> None:
    """Launch any check that the indices need. It tells `refused` too, and clears some vectors."""
    if how.named is None:
        return
    doubted, properties = _doubted(indices), x.device.driver.properties
    lengths = tuple(x.shape[how.axes[n]] for n in doubted)
    indices = tuple(with_fewest_axes(indices[n]) for n in doubted)
    threads, share = (1, _CPU_SHARE) if properties.sees_host_memory else (_GPU_THREADS, _GPU_SHARE)
    size = max((y.size for y in (*indices, *cleared)), default=1)
    blocks = min(math.ceil(size / share), _MOST_BLOCKS)
    if tally is None and blocks > 1:
        tally = x.new(posting.TALLY_TYPE, (posting.TALLY_LENGTH,))
        transfers.clear(tally, x.device.timeline_for(None))
    named = tuple(how.named[n] for n in doubted) if slot is None else None
    most = share if blocks == threads == 1 else None
    kernels.check[blocks, threads](slot, tally, refused, lengths, indices, cleared, named, most)


def launch_one_block(kernel: Kernel[...], slot: Any, move: Move, **settings: Any) -> None:
    """Launch a kernel that checks the indices and then moves. On a CPU it has one thread."""
    properties = move.properties
    threads = 1 if properties.sees_host_memory else min(_LONE_THREADS, properties.max_block_size)
    most = SMALL if threads == 1 and math.prod(move.shape) <= SMALL else None
    kernel[1, threads](slot, move.operands, move.walk, most, **settings)


def gather(x: BaseArray[A], how: Indexing, indices: tuple[BaseArray[A], ...]) -> A:
    return with_check(_gather, x, how, indices)


@planned
def _gather(slot: Any, tally: Any, x: Any, how: Indexing, indices: tuple[Any, ...]) -> Any:
    selection = Selection(x, how, indices)
    result = x.new(x.dtype, selection.shape)
    if selection.is_void:
        check(slot, tally, x, how, indices)
        return result
    move = selection.move(result)
    if slot is None:
        _launch(move, named=how.named)
    elif math.prod(move.shape) <= SMALL:
        launch_one_block(kernels.gather_in_block, slot, move)
    elif _checks_ahead(move):
        check(slot, tally, x, how, indices)
        _launch(move)
    else:
        _launch(move, tally)
        check(slot, tally, x, how, ())
    return result


def _checks_ahead(move: Move) -> bool:
    """Return whether to read the indices twice, so that the host need not wait for the move."""
    if move.properties.sees_host_memory:  # It would only take a core from them.
        return False
    return sum(y.size * y.dtype.itemsize for y in move.operands.indices) <= _AHEAD_BYTES


def _suits_stretches(move: Move) -> bool:
    """Return whether a GPU would waste much on tiles of the last two axes, as `over` makes."""
    walk, row = move.walk, move.shape[-1]
    if walk.ndim == 1 or move.properties.sees_host_memory:
        return False
    if walk.ndim - 1 in walk.picks:
        return len(walk.picks) < walk.ndim
    return row < _LONG_ROW and row * move.operands.x.dtype.itemsize % ALIGNMENT != 0


def _launch(move: Move, tally: Any = None, named: Any = None) -> None:
    if _suits_stretches(move):
        size = math.prod(move.shape)
        blocks = math.ceil(size / (kernels.STRETCH_ITEMS * _GPU_THREADS))
        launch = kernels.gather_in_stretches[blocks, _GPU_THREADS]
        launch(tally, move.operands, move.walk, named, np.uint32 if size < 2**32 else np.uint64)
    else:
        kernels.gather.over(move.shape)(tally, move.operands, move.walk, named)


def picked(x: BaseArray[A], indices: BaseArray[A], axis: int = 0) -> A:
    """Gather along an axis, at indices that are known to be in range. If `x` has several axes, the
    indices have its shape."""
    return gather(x, Indexing((axis,), None if x.ndim > 1 else 0), (indices,))
