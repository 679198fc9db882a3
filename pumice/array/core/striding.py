"""A copy between views of any strides, through tiles where one is the other's transpose."""

import math
from collections.abc import Sequence

import numpy as np

from pumice.array.kernels import copying as kernels
from pumice.language.signature import WARP_SIZE
from pumice.runtime.stream import Stream
from pumice.runtime.views.view import View

_SIDE, _SHORT_SIDE, _BLOCK = 64, 32, 256
_RUN_BYTES, _LONGEST_RUN = 16, 8
"""The most bytes, and the most elements, that a thread takes in one access."""
_ROW_BYTES = 128
"""What a row of a block's threads takes: all the banks of shared memory, once."""


def copy_strided(views: Sequence[View], stream: Stream | None) -> None:
    """Copy the second view into the first. They have one shape, and an unsigned dtype."""
    views = _widened(views)
    shape = views[0].layout.shape
    along, down = (
        min(range(len(shape)), key=lambda n: abs(x.layout.steps[n]) or math.inf) for x in views
    )
    if along == down or len(shape) > 3 or min(shape[along], shape[down]) < _SHORT_SIDE:
        kernels.copy.over(*shape, stream=stream)(*views)
    else:
        _transpose(_stack(views[0], down, along), _stack(views[1], along, down), stream)


def _transpose(destination: View, source: View, stream: Stream | None) -> None:
    (count, height, width), size = destination.layout.shape, source.layout.spec.dtype.itemsize
    fits = _SIDE * (_SIDE + 1) * size <= source.home_device.max_shared_bytes
    side = _SIDE if fits and min(height, width) > _SHORT_SIDE else _SHORT_SIDE
    run = min(_RUN_BYTES // size, _LONGEST_RUN)
    if not (_has_runs(destination, run) and _has_runs(source, run)):
        run = 1
    row = min(_ROW_BYTES // (run * size), side // run, WARP_SIZE)
    tiles = count * math.ceil(height / side) * math.ceil(width / side)
    launch = kernels.transpose.configure(tiles, (row, min(_BLOCK // row, side)), stream=stream)
    launch(destination, source, side, run)


def _widened(views: Sequence[View]) -> Sequence[View]:
    """Turn a last axis that fits one integer, such as a complex64's parts, into that integer."""
    *shape, count = views[0].layout.shape
    size = count * views[0].layout.spec.dtype.itemsize
    if not shape or size not in (2, 4, 8) or not all(_has_runs(x, count) for x in views):
        return views
    dtype = np.dtype(f"u{size}")
    return [
        x.alias(x.address, dtype, shape, [step // count for step in x.layout.steps[:-1]])
        for x in views
    ]


def _stack(x: View, rows: int, columns: int) -> View:
    """View `x` as a stack of matrices, with the axes `rows` and `columns` last."""
    layout = x.layout
    order = [*(n for n in range(len(layout.shape)) if n not in (rows, columns)), rows, columns]
    spare = [1] * (3 - len(order))
    shape, steps = ([*spare, *(own[n] for n in order)] for own in (layout.shape, layout.steps))
    return x.alias(x.address, layout.spec.dtype, shape, steps)


def _has_runs(x: View, run: int) -> bool:
    """Return whether each row of `x` is made of whole, aligned runs of `run` neighbours."""
    layout = x.layout
    *outer, last = layout.steps
    is_aligned = x.address % (run * layout.spec.dtype.itemsize) == 0
    return last == 1 and is_aligned and not any(n % run for n in (*outer, layout.shape[-1]))
