"""Running combinations along the middle axis of an array of three."""

from typing import Any

from pumice.jit.kernel import kernel
from pumice.language.names import (
    barrier,
    block,
    block_dim,
    block_idx,
    global_id,
    shared,
    thread_idx,
)
from pumice.language.signature import Const
from pumice.library.templates.elements import unflatten

SHARE = 8
"""How many neighbouring elements a thread of a tile takes."""


@kernel
def by_thread(out: Any, x: Any, op: Any, cast: Any) -> None:
    i, k = global_id(0), global_id(1)
    out[i, 0, k] = total = cast(x[i, 0, k])
    for j in range(1, x.shape[1]):
        out[i, j, k] = total = cast(op(total, cast(x[i, j, k])))


@kernel(checked=False, lanes=1)
def by_piece(out: Any, totals: Any, x: Any, op: Any, cast: Any, piece: int, is_final: bool) -> None:
    """For a CPU: a block of one thread goes through a `piece` of a line. The last axis is 1 long.

    A first launch leaves each piece's total in `totals[line, piece]`, and the final one starts from
    those of the pieces before. A line of one piece needs only the final launch.
    """
    i, number = divmod(block_idx.x, totals.shape[1])
    start, total = number * piece, cast(x[i, number * piece, 0])
    if not is_final:
        for j in range(start + 1, min(start + piece, x.shape[1])):
            total = cast(op(total, cast(x[i, j, 0])))
        totals[i, number] = total
        return
    for earlier in range(number - 1, -1, -1):
        total = cast(op(totals[i, earlier], total))
    out[i, start, 0] = total
    for j in range(start + 1, min(start + piece, x.shape[1])):
        out[i, j, 0] = total = cast(op(total, cast(x[i, j, 0])))


@kernel(checked=False)
def by_tile(out: Any, totals: Any, x: Any, op: Any, cast: Any, stage: Const[str]) -> None:
    """A block takes a tile. At the stage "totals" it leaves only the tile's total. At "carry" it
    starts from those of the tiles before, which have been scanned. At "alone" there are none."""
    i, tile, k = unflatten(block_idx.x, totals.shape)
    t, length = thread_idx.x, x.shape[1]
    first = (tile * block_dim.x + t) * SHARE

    def combine(earlier: Any, later: Any) -> Any:
        return cast(op(earlier, later))

    # Past the end the last element repeats, which reaches only results that are not kept.
    own = (cast(x[i, min(first, length - 1), k]),)
    for n in (*range(1, SHARE),):
        own += (combine(own[-1], cast(x[i, min(first + n, length - 1), k])),)
    through = block.scan(own[-1], combine)
    if stage == "totals":
        if t == block_dim.x - 1:
            totals[i, tile, k] = through
        return
    ends = shared(block_dim.x, totals.dtype)
    ends[t] = through
    barrier()
    has_earlier, before = t > 0, ends[max(t - 1, 0)]
    if stage == "carry" and tile > 0:
        carry = totals[i, tile - 1, k]
        has_earlier, before = True, combine(carry, before) if t > 0 else carry
    for n, value in enumerate(own):
        if first + n < length:
            out[i, first + n, k] = combine(before, value) if has_earlier else value
