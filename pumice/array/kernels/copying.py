"""The kernels behind strided copies and fills. They move bits, so only a type's size matters."""

from typing import Any

from pumice.jit.kernel import kernel
from pumice.language.names import barrier, block_dim, block_idx, shared, thread_idx
from pumice.language.signature import Const
from pumice.library.templates.elements import unflatten, work_item


@kernel
def copy(destination: Any, source: Any) -> None:
    index = work_item(destination.ndim)
    destination[index] = source[index]


@kernel
def fill(destination: Any, value: Any) -> None:
    destination[work_item(destination.ndim)] = value


@kernel(checked=False)
def transpose(destination: Any, source: Any, side: Const[int], run: Const[int]) -> None:
    """`destination[n, i, j] = source[n, j, i]`. A block turns a square tile in shared memory.

    A thread takes a `run` of neighbours at once, so the rows of both must be whole runs.
    """
    _, height, width = destination.shape
    tiles = tuple(max(length - 1, 0) // side + 1 for length in (height, width))
    n, down, across = unflatten(block_idx.x, (0, *tiles))
    tile = shared((side, side + 1), source.dtype)  # the spare column keeps the banks apart
    lines = tuple(thread_idx.y + k for k in (*range(0, side, block_dim.y),))
    runs = tuple(thread_idx.x + k for k in (*range(0, side // run, block_dim.x),))
    for line in lines:
        for number in runs:
            # Past an edge the last run repeats, so that no branch keeps the loads apart.
            j = min(across * side + line, width - 1)
            i = min(down * (side // run) + number, height // run - 1) * run
            for k in (*range(run),):
                tile[line, number * run + k] = source[n, j, i + k]
    barrier()
    for line in lines:
        for number in runs:
            i, j = down * side + line, across * side + number * run
            if i < height and j < width:
                for k in (*range(run),):
                    destination[n, i, j + k] = tile[number * run + k, line]
