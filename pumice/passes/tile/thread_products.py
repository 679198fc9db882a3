"""Products by a GPU's ordinary arithmetic, on operands in swizzled shared memory.

Such operands can arrive through rings, so the threads that multiply do nothing else. Each reads
16 bytes at a time, along whichever axis an operand is contiguous.
"""

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32

from pumice.dialects import tile
from pumice.dialects.tile import TileType
from pumice.dialects.types import is_integer
from pumice.dialects.writer import Writer
from pumice.passes.tile.elements import take_runs
from pumice.passes.tile.placements import (
    CHUNK_BYTES,
    COLUMNS,
    PANEL_BYTES,
    ROWS,
    Spread,
    all_bits,
    element_bytes,
    spread_of,
)
from pumice.passes.tile.storage import Index, Registers, Shared, Storage, each, moved, times, total


def by_threads(w: Writer, storage: Storage, op: tile.DotOp, result: Registers) -> None:
    """Add a product to `result`. A panel of the depth is unrolled, for constant addresses."""
    left, right = (storage.shared[x] for x in op.operands[:2])
    size, depth = element_bytes(left.type), left.type.shape[COLUMNS]
    spread = spread_of(op.results[0])
    unrolled, step = min(depth, PANEL_BYTES // size), CHUNK_BYTES // size
    is_whole = is_integer(op.made.element)
    add, multiply = (arith.AddiOp, arith.MuliOp) if is_whole else (arith.AddfOp, arith.MulfOp)

    def one_step(w: Writer, sources: list[Shared], number: Index) -> None:
        (a, a_spread), (b, b_spread) = (
            _fragments(w, storage, sources[side], side, spread, times(w, number, step))
            for side in (ROWS, COLUMNS)
        )

        def one_sum(w: Writer, k: Index, register: Index) -> None:
            x = a.read(w, _factor(w, a_spread, ROWS, spread, register, k))
            y = b.read(w, _factor(w, b_spread, COLUMNS, spread, register, k))
            product = w.apply(multiply, x, y)
            result.write(w, register, w.apply(add, result.read(w, register), product))

        each(w, step, lambda w, k: each(w, spread.count, lambda w, n: one_sum(w, k, n)))

    def one_panel(w: Writer, number: Index) -> None:
        sources = [
            x._replace(start=total(w, x.start, times(w, number, x.lines.start(x.type, at) * size)))
            for x, at in ((left, (0, unrolled)), (right, (unrolled, 0)))
        ]
        each(w, unrolled // step, lambda w, n: one_step(w, sources, n))

    if depth == unrolled:
        one_panel(w, 0)
    else:
        w.loop((w.constant(0, i32), depth // unrolled, 1), one_panel)


def _fragments(
    w: Writer, storage: Storage, source: Shared, side: int, sums: Spread, start: Index
) -> tuple[Registers, Spread]:
    """Load what a thread's sums need of one operand, for 16 bytes of the depth from `start`."""
    length, step = source.type.shape[side], CHUNK_BYTES // element_bytes(source.type)
    shape, origin = ((step, length), (start, 0)) if side else ((length, step), (0, start))
    threads = tuple(x if x and x.axis == side else None for x in sums.threads)
    registers = tuple(x for x in all_bits(shape, source.lines.along) if x not in threads)
    own, part = Spread(registers, threads), TileType.get(shape, source.type.element)
    held = Registers(storage.allocate(own.count, part.element, "fragments"), part)
    take_runs(w, storage, source._replace(origin=origin), own, held)
    return held, own


def _factor(w: Writer, own: Spread, side: int, sums: Spread, register: Index, k: Index) -> Index:
    """Return the register of an operand's fragments that a sum's `register` takes at depth `k`."""
    outer = [own.registers.index(x) if x.axis == side else None for x in sums.registers]
    inner = [n for n, x in enumerate(own.registers) if x.axis != side]
    return total(w, moved(w, register, outer), moved(w, k, inner))
