"""How the rows of a reduction are shared out between threads.

It follows from a few rounded figures, so that new sizes seldom need new code.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

from pumice.language.signature import MAX_BLOCK_SIZE, WARP_SIZE, Form

ACCESS_BYTES = 16
WIDTHS = (0, 1, 2, 4, 8, 16)
LONGEST_HELD = _PIECE = 1 << 14
SOME_ROWS, MANY_ROWS = 16, 256
"""Enough for each to have a work item of its own, and for a block each to fill a GPU."""

_BLOCK, _HELD_FOR_ONE_PASS = 256, 4096
_THREAD_PIECE, _MAX_TILES = 256, 128
"""They bound how many values a thread adds one after another, and so a sum's rounding error."""
_STREAMS = 16
"""How many stretches of memory a CPU can read side by side at full speed."""
_RUNS = {1: 8, 2: 4, 4: 4, 8: 4, 16: 2}
"""By their width, how many accesses a thread has in flight."""


@dataclass(frozen=True)
class Rows:
    """What is known of the rows."""

    most: int
    """None is longer."""
    count: int = 1
    """There are at least this many."""
    width: int = 1
    """So many neighbouring items make one aligned access, and divide a row of up to `LONGEST_HELD`.
    It is 0 where neighbours in memory belong to different rows."""
    in_order: bool = False
    """Whether items must be combined in their order."""

    @property
    def by_thread(self) -> bool:
        return self.most <= WARP_SIZE or not self.width


class Schedule(NamedTuple):
    threads: int
    """Of the block that takes a row. With 0, one work item takes it."""
    runs: int
    width: int
    """At a time, a thread takes `runs` runs of `width` neighbouring items."""
    piece: int
    """The rows are cut into pieces this long, unless it is 0."""
    holds: bool = False
    """Whether the block has the whole row at once."""
    in_order: bool = False

    @property
    def settings(self) -> tuple[Any, ...]:
        """As the template takes them."""
        return *self[:4], *[self.in_order] * self.holds

    def form(self, kept: int) -> Form:
        """Of the launch, for rows that so many axes tell apart."""
        if self.threads:
            return Form(block=(self.threads, 1, 1))
        return Form(rank=max(kept + bool(self.piece), 1))


def rounded_up(length: int) -> int:
    """To 32, 48, 64, 96, 128 and so on."""
    step = 1 << max((length - 1).bit_length() - 2, 0)
    return max(-(-length // step) * step, WARP_SIZE)


def rounded_down(count: int) -> int:
    return max(n for n in (1, SOME_ROWS, MANY_ROWS) if n <= max(count, 1))


def piece_of(rows: Rows, has_lanes: bool) -> int:
    """How long the pieces are that rows must be cut into, or 0 if they can stay whole."""
    if rows.by_thread:
        piece, whole = (_STREAMS, WARP_SIZE) if has_lanes else (_THREAD_PIECE, _THREAD_PIECE)
    elif rows.in_order:
        piece = whole = _BLOCK * _RUNS[1]
    else:
        threads, runs, width = _streamed(rows, has_lanes)
        piece = _PIECE
        whole = max(piece, threads * runs * width * _MAX_TILES * (rows.count >= MANY_ROWS))
    return 0 if rows.most <= whole else piece


def _streamed(rows: Rows, has_lanes: bool) -> tuple[int, int, int]:
    """On a CPU a warp is one vector, which should read one stretch of memory. Given more runs,
    LLVM takes them out of order, and a large sum is a quarter slower."""
    return (WARP_SIZE, 4, 1) if has_lanes else (_BLOCK, _RUNS[rows.width], rows.width)


def schedule(rows: Rows, piece: int, has_lanes: bool, passes: int = 1) -> Schedule:
    """`passes` is how often the kernel needs each item."""
    if rows.by_thread:
        return Schedule(0, _RUNS[1], 1, piece)
    if rows.in_order:
        threads = WARP_SIZE if rows.most <= WARP_SIZE * _RUNS[1] else _BLOCK
        return Schedule(threads, _RUNS[1], 1, piece, holds=True, in_order=True)
    if not (has_lanes or piece) and rows.most <= (
        LONGEST_HELD if passes > 1 else _HELD_FOR_ONE_PASS
    ):
        most_runs = _RUNS[rows.width] * (2 if rows.width == 1 else 1)
        runs = min(most_runs, -(-rows.most // (WARP_SIZE * rows.width)))
        threads = -(-rows.most // (WARP_SIZE * rows.width * runs)) * WARP_SIZE
        if threads <= MAX_BLOCK_SIZE:
            return Schedule(threads, runs, rows.width, 0, holds=True)
    return Schedule(*_streamed(rows, has_lanes), piece)
