"""Running combinations along an axis.

A line is scanned whole, in one launch, if there are enough lines to keep the device busy and a sum
stays accurate. Otherwise it is cut into pieces. A first launch then finds their totals and a second
writes the results, or else blocks pass their totals on within one launch.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from pumice.array.core import copying
from pumice.array.core import operands as shapes
from pumice.array.core.base import A, BaseArray
from pumice.array.core.plans import planned
from pumice.array.engine.chaining import board_for_launch, chains_blocks
from pumice.array.kernels import chained_scan, scanning
from pumice.array.kernels.scanning import Teams
from pumice.language.dtypes import BOOL, KINDS, UINT64, DType

Function = Callable[..., Any]

_BLOCK, _WARPS = 256, 8
_MOST_IN_TURN, _MANY_LINES = 32, 1 << 13
"""A float sum adds so many totals one after another, and more would cost it its accuracy. Only
very many columns, which are better not cut into pieces, are summed straight down."""
_FEW_CHUNKS = 8
"""A GPU's team takes about as long for so many as the host does for another launch."""
_BLOCKS_EACH = 4
"""So many blocks keep a multiprocessor busy."""
_SHORT_LINE, _FEW_COLUMNS, _WORTH_THREADS = 32, 8, 1 << 17
"""On a CPU: the longest row and the most columns for which vectors do not pay, and the longest
line for which a second pass on all threads does not."""
_SECTOR_BYTES, _WIDEST_BYTES = 32, 256
"""The least that a GPU reads from memory, and the most of a row of columns that a block takes."""

_CHAINED_BLOCK, _THREAD_BYTES, _RUN_BYTES = 256, 128, 16
"""In the single pass: the threads of a block, what each holds, and what it takes in one access."""


@planned
def scan(op: Function, dtype: DType, x: BaseArray[A], axis: int) -> A:
    """Combine each element with all before it by `op`, which is associative, in `dtype`."""
    axis = shapes.axis_number(axis, x.ndim)
    x.check_open()
    result = x.new(dtype, x.shape)
    if result.size:
        _scan(op, around(result, axis), around(x, axis))
    return result


@planned
def scan_into(op: Function, out: BaseArray[A], x: BaseArray[A], axis: int) -> None:
    """Scan `x` into `out`, a dense array of the same shape, which has elements."""
    _scan(op, around(out, axis), around(x, axis))


def around(x: BaseArray[A], axis: int) -> A:
    """Reshape `x` to three axes: those before `axis`, itself, and those after. It may copy."""
    if 0 in (shape := x.shape):
        return x.dense_view([math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])])
    axes = shapes.axes_of(x.shape, [x])
    before, after = (
        shapes.at_least_one(shapes.merged(y), 1) for y in (axes[:axis], axes[axis + 1 :])
    )
    if len(before) > 1 or len(after) > 1:
        return around(copying.clone(x), axis)
    return x.array_class(
        x.owner, x.address, shapes.layout_along(x.layout, [*before, axes[axis], *after], 0)
    )


def _scan(op: Function, out: BaseArray[A], x: BaseArray[A]) -> None:
    outer, length, inner = x.shape
    # A CPU adds an integer in each cycle, which is as fast as its vectors scan them.
    is_plain = out.dtype.kind in "iu" and outer >= _MANY_LINES
    if x.device.driver.properties.has_lanes and (inner > 1 or length <= _SHORT_LINE or is_plain):
        _by_items(op, out, x)
    else:
        _by_teams(op, out, x)


def _may_go_straight(x: BaseArray[A], dtype: DType) -> bool:
    """Return whether accuracy sets no limit on how much of a line is combined in turn."""
    outer, _, inner = x.shape
    return dtype.kind in "biu" or (inner > 1 and outer * inner >= _MANY_LINES)


def _by_items(op: Function, out: BaseArray[A], x: BaseArray[A]) -> None:
    (outer, length, inner), cast = x.shape, shapes.caster(out.dtype)

    def launch(result: Any, totals: Any, piece: int) -> None:
        shape = outer, math.ceil(length / piece), inner
        if inner > _FEW_COLUMNS:
            launcher = scanning.by_items.over(shape)
        else:
            launcher = scanning.by_scalar_items.over(math.prod(shape))
        launcher(result, totals, _as_lines(x), op, cast, piece)

    is_spread = outer * inner >= _MANY_LINES or x.size <= _WORTH_THREADS
    if length <= _SHORT_LINE or (is_spread and _may_go_straight(x, out.dtype)):
        launch(_as_lines(out), None, length)
        return
    totals = x.new(out.dtype, (outer, math.ceil(length / _MOST_IN_TURN), inner))
    launch(None, totals, _MOST_IN_TURN)
    launch(_as_lines(out), scan(op, out.dtype, totals, 1), _MOST_IN_TURN)


def _as_lines(x: BaseArray[A]) -> BaseArray[A]:
    """Drop a last axis of 1, so that the compiler looks for neighbours along the rows."""
    return x.view_like(x.model()[..., 0]) if x.shape[2] == 1 else x


def _by_teams(op: Function, out: BaseArray[A], x: BaseArray[A]) -> None:
    (outer, length, inner), cast, device = x.shape, shapes.caster(out.dtype), x.device
    block = min(_BLOCK, _WARPS * device.warp_size, device.driver.properties.max_block_size)
    if device.driver.properties.has_lanes:
        block = device.warp_size
        teams = Teams(1, block, 2 if length <= 4 * block else 8, 1, has_lanes=True)
        few = _WORTH_THREADS // teams.chunk
    else:
        teams = (_for_rows if inner == 1 else _for_columns)(x, out.dtype, block)
        few = _FEW_CHUNKS
    result, lines = _as_lines(out), _as_lines(x)
    blocks = math.ceil(outer * math.ceil(inner / teams.width) * teams.width * teams.members / block)
    chunks = math.ceil(length / teams.chunk)

    is_spread = blocks >= device.multiprocessors or chunks <= few
    if is_spread and (chunks <= _MOST_IN_TURN or _may_go_straight(x, out.dtype)):
        scanning.by_teams[blocks, block](result, None, lines, op, cast, chunks, False, teams)
    elif inner == 1 and chains_blocks(device):
        _in_one_pass(op, result, lines)
    else:
        enough = _BLOCKS_EACH * device.multiprocessors
        each = min(math.ceil(blocks * chunks / enough), _MOST_IN_TURN // 2)
        totals = x.new(out.dtype, (outer, pieces := math.ceil(chunks / each), inner))
        launch = scanning.by_teams[blocks * pieces, block]
        launch(None, totals, lines, op, cast, each, False, teams)
        if are_many := pieces > _MOST_IN_TURN // 2 * device.warp_size // teams.width:
            totals = scan(op, out.dtype, totals, 1)
        launch(result, totals, lines, op, cast, each, are_many, teams)


def _power_of_two(least: float) -> int:
    return 1 << (math.ceil(least) - 1).bit_length()


def _item_bytes(dtype: DType) -> int:
    """Return the room that an item takes. A small number still takes a register, and the fields of
    neighbouring records do not merge into one access."""
    return _power_of_two(max(dtype.itemsize, 4) * (1 if dtype in KINDS else 2))


def _for_rows(x: BaseArray[A], dtype: DType, block: int) -> Teams:
    length, size = x.shape[1], _item_bytes(dtype)
    run = math.gcd(max(_RUN_BYTES // size, 1), length)
    runs = max(min(4 * _RUN_BYTES // (run * size), 8), 1)
    # A short row still gets enough threads to read whole sectors, if each then has 16 bytes.
    least = min(_SECTOR_BYTES / (run * size), length * size / _RUN_BYTES)
    members = min(_power_of_two(max(length / (runs * run), least)), block)
    return Teams(1, members, min(runs, _power_of_two(length / (members * run))), run)


def _for_columns(x: BaseArray[A], dtype: DType, block: int) -> Teams:
    (outer, length, inner), size, device = x.shape, _item_bytes(dtype), x.device
    width = min(_power_of_two(inner), device.warp_size, max(_WIDEST_BYTES // size, 1))
    # Narrower blocks are more blocks.
    narrowest = max(_SECTOR_BYTES // size, 1)
    while width > narrowest and outer * inner < 2 * device.multiprocessors * width:
        width //= 2
    fills_sectors = width * size >= _SECTOR_BYTES
    items = min(max(4 * _RUN_BYTES // size, 1), 16 if fills_sectors else 8, _power_of_two(length))
    members = min(_power_of_two(length / items), block // width)
    return Teams(width, members, 1, items) if fills_sectors else Teams(width, members, items, 1)


def _in_one_pass(op: Function, out: BaseArray[A], x: BaseArray[A]) -> None:
    """Scan rows in one launch, whose blocks pass their totals on."""
    (rows, length), dtype = x.shape, out.dtype
    run = max(_RUN_BYTES // _item_bytes(dtype), 1)
    runs = max(_THREAD_BYTES // (run * _item_bytes(dtype)), 1)
    tiles = math.ceil(length / (_CHAINED_BLOCK * runs * run))
    slots = rows, chained_scan.first_slot(chained_scan.LEVELS, tiles)
    if dtype in KINDS and dtype != BOOL:
        totals, bits = None, np.dtype(f"u{dtype.itemsize}").type
    else:
        totals, bits = x.new(dtype, slots), None
    words = math.ceil(dtype.itemsize / 4) if bits else 1
    tickets, board, clears = board_for_launch(x, UINT64, (*slots, words))
    launch = chained_scan.scan[rows * tiles, _CHAINED_BLOCK]
    launch(out, x, tickets, board, totals, op, shapes.caster(dtype), bits, runs, run, clears)
