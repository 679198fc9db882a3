"""Running combinations along an axis."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.array.core import copying
from pumice.array.core.base import A, BaseArray
from pumice.array.engine import operands as shapes
from pumice.array.engine.chaining import chains_blocks, cleared_board
from pumice.array.kernels import chained_scan, scanning
from pumice.language.dtypes import BOOL, KINDS, UINT64, DType

_BLOCK = 256
_SHORT_LINE, _MANY_LINES = 64, 1 << 13

_SHORTEST_PIECE, _MOST_PIECES = 1 << 15, 256
"""On a CPU: the least that is worth a thread, and enough pieces to share out evenly."""

_CHAINED_BLOCK, _THREAD_BYTES, _RUN_BYTES = 256, 128, 16
"""In the single pass: the threads of a block, what each holds, and what it takes in one access."""


def scan(op: Callable[..., Any], dtype: DType, x: BaseArray[A], axis: int) -> A:
    """Combine each element with all before it by `op`, which is associative, in `dtype`."""
    axis = shapes.axis_number(axis, x.ndim)
    x.check_open()
    result = x.new(dtype, x.shape)
    if result.size:
        _scan(op, around(result, axis), around(x, axis))
    return result


def around(x: BaseArray[A], axis: int) -> A:
    """Reshape `x` to three axes: those before `axis`, itself, and those after. It may copy."""
    axes = shapes.axes_of(x.shape, [x])
    before, after = (
        shapes.at_least_one(shapes.merged(y), 1) for y in (axes[:axis], axes[axis + 1 :])
    )
    if len(before) > 1 or len(after) > 1:
        return around(copying.clone(x), axis)
    return x.array_class(
        x.owner, x.address, shapes.layout_along(x.layout, [*before, axes[axis], *after], 0)
    )


def _scan(op: Callable[..., Any], out: BaseArray[A], x: BaseArray[A]) -> None:
    (outer, length, inner), cast = x.shape, shapes.caster(out.dtype)
    if length <= _SHORT_LINE or (inner > 1 and outer * inner >= _MANY_LINES):
        scanning.by_thread.over(outer, inner)(out, x, op, cast)
        return
    tiles = math.ceil(length / (_BLOCK * scanning.SHARE))
    if tiles > 1 and chains_blocks(x.device):
        _in_one_pass(op, *(y.view_like(y.model().swapaxes(1, 2)) for y in (out, x)))
        return
    has_lanes = x.device.driver.properties.has_lanes
    if has_lanes and inner == 1 and out.dtype.kind in "biu":  # Floats need the accuracy of a tree.
        _in_pieces(op, out, x)
        return
    totals = x.new(out.dtype, (outer, tiles, inner))
    launch = scanning.by_tile[totals.size, _BLOCK]
    if tiles > 1:
        launch(out, totals, x, op, cast, "totals")
        totals = scan(op, out.dtype, totals, 1)
    # "carry" serves a lone tile too, so that a CPU compiles one kernel for it and the totals' scan.
    launch(out, totals, x, op, cast, "carry" if tiles > 1 or has_lanes else "alone")


def _in_pieces(op: Callable[..., Any], out: BaseArray[A], x: BaseArray[A]) -> None:
    """Scan on a CPU with a plain loop, which reads a line twice if it has several pieces."""
    (outer, length, _), cast = x.shape, shapes.caster(out.dtype)
    piece = max(_SHORTEST_PIECE, math.ceil(length / _MOST_PIECES))
    totals = x.new(out.dtype, (outer, math.ceil(length / piece)))
    launch = scanning.by_piece[totals.size, 1]
    if length > piece:
        launch(out, totals, x, op, cast, piece, False)
    launch(out, totals, x, op, cast, piece, True)


def _in_one_pass(op: Callable[..., Any], out: BaseArray[A], x: BaseArray[A]) -> None:
    """Scan along the last of three axes in one launch, whose blocks pass their totals on."""
    (outer, inner, length), dtype = x.shape, out.dtype
    size = max(dtype.itemsize, 4)  # a smaller number still takes a register
    # The fields of neighbouring records do not merge into one access, and need more registers.
    scale = size if dtype in KINDS else 2 * size
    run = max(_RUN_BYTES // scale, 1)
    runs = max(_THREAD_BYTES // (run * scale), 1)
    tiles = math.ceil(length / (_CHAINED_BLOCK * runs * run))
    slots = outer, inner, chained_scan.LEVELS, tiles
    if dtype in KINDS and dtype != BOOL:
        totals, bits, words = None, np.dtype(f"u{dtype.itemsize}").type, size // 4
    else:
        totals, bits, words = x.new(dtype, slots), None, 1
    tickets, board = cleared_board(x, UINT64, (*slots, words))
    launch = chained_scan.scan[outer * inner * tiles, _CHAINED_BLOCK]
    launch(out, x, tickets, board, totals, op, shapes.caster(dtype), bits, runs, run)
