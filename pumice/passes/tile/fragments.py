"""The spreads that suit the tensor cores, plain products, and memory."""

from collections.abc import Sequence

from xdsl.dialects.builtin import StringAttr

from pumice.dialects import tile
from pumice.dialects.tile import Shape, TileType
from pumice.passes.tile.placements import (
    CHUNK_BYTES,
    COLUMNS,
    ROWS,
    Bit,
    Spread,
    all_bits,
    bits,
    element_bytes,
    log2,
)

METHOD = "by"
"""The attribute of a `tile.dot` that names its method: "fma", "swizzled-fma", "mma" or "wgmma"."""

LANE_BITS = 5


def step_of(type: TileType) -> int:
    """Return how many elements one tensor-core instruction goes along the depth of an operand."""
    return max(32 // element_bytes(type), 8)


def method_of(dot: tile.DotOp) -> str:
    found = dot.attributes[METHOD]
    assert isinstance(found, StringAttr)
    return found.data


def _dealt(order: list[Bit], first: int, threads: int, shape: Shape) -> Spread:
    """Return a spread that deals out the bits in `order` to registers and threads.

    Up to `first` bits go to registers, if the threads leave any, and the next ones go to threads.
    """
    first = max(min(first, len(order) - log2(threads)), 0)
    own = (*order[first:], *[None] * log2(threads))[: log2(threads)]
    return Spread.of(order[:first], own, shape)


def for_memory(type: TileType, threads: int, along: int, has_lanes: bool) -> Spread:
    """Return the spread for coalesced accesses to memory.

    Neighbouring threads take neighbouring chunks or, as the lanes of a CPU's vector, elements.
    """
    run = 1 if has_lanes else min(CHUNK_BYTES // element_bytes(type), type.shape[along])
    return _dealt(all_bits(type.shape, along), log2(run), threads, type.shape)


def for_store(type: TileType, given: Spread) -> Spread:
    """Return the spread in which to store a tile that has the `given` one.

    Where four lanes hold a word each of a chunk of a row, they trade to hold a chunk each.
    Otherwise a warp's store would fill only halves of the sectors in which memory is written.
    """
    size = element_bytes(type)
    chunk = log2(CHUNK_BYTES // size)
    inner, outer = bits(COLUMNS, chunk - 2, chunk), bits(COLUMNS, chunk, chunk + 2)
    has_words = size < 4 and given.run(COLUMNS) * size == 4 and list(given.threads[:2]) == inner
    if not (has_words and set(outer) <= set(given.registers)):
        return given
    return Spread.of(bits(COLUMNS, 0, chunk), (*outer, *given.threads[2:]), type.shape)


def for_plain_product(shape: Shape, threads: int) -> Spread:
    """Return the spread for the result of a product without tensor cores.

    A thread takes squares of 4 by 4, so that it uses each number that it reads several times.
    """
    rows, columns = (bits(axis, 0, log2(shape[axis])) for axis in (ROWS, COLUMNS))
    order = [*columns[:2], *rows[:2], *columns[2:6], *rows[2:], *columns[6:]]
    return _dealt(order, 4, threads, shape)


def for_swizzled_product(shape: Shape, threads: int, run: int, is_deep: Sequence[bool]) -> Spread:
    """Return the spread for the result of a product whose threads read `run` numbers at a time.

    `is_deep` says whether each operand is contiguous along the depth. Neighbouring threads then
    take neighbouring lines of it, and otherwise neighbouring runs, so that no banks conflict.
    """
    sides = [bits(axis, 0, log2(shape[axis])) for axis in (ROWS, COLUMNS)]
    held = max(len(sides[ROWS]) + len(sides[COLUMNS]) - log2(threads), 0)
    down = min(max(held // 2, held - len(sides[COLUMNS])), len(sides[ROWS]))
    rows, columns = (
        own[0 if deep else min(log2(run), count) :][: len(own) - count]
        for own, count, deep in zip(sides, (down, held - down), is_deep, strict=True)
    )
    # A wide load takes half the time if each pair of lanes, 1 or 2 apart, has one address.
    order = (*rows[:1], *columns[:3], *rows[1:], *columns[3:], *[None] * log2(threads))
    return Spread.of((), order[: log2(threads)], shape)


def for_accumulator(shape: Shape, threads: int, is_square: bool) -> Spread:
    """Return the spread for the accumulator of a product on tensor cores.

    A warp has 16 whole rows at a time, unless it `is_square`, which reads the operands less often.
    """
    rows, columns = bits(ROWS, 4, log2(shape[ROWS])), bits(COLUMNS, 4, log2(shape[COLUMNS]))
    warps: list[Bit | None] = []
    while len(warps) < log2(threads) - LANE_BITS:
        if columns and (not rows or (is_square and len(columns) > len(rows))):
            warps.append(columns.pop())
        else:
            warps.append(rows.pop(0) if rows else None)
    lanes = *bits(COLUMNS, 1, 3), *bits(ROWS, 0, 3)
    return Spread.of([Bit(COLUMNS, 0), Bit(ROWS, 3)], [*lanes, *warps], shape)


def for_float64(accumulator: Spread, is_deep: Sequence[bool]) -> Spread:
    """Reorder each 16 rows and columns of an accumulator, so that no banks conflict in its loads.

    The tensor cores do not care which rows they are given. Half a warp reads 4 by 4 numbers of an
    operand at once, and those must differ in bits that the swizzle does not mix.
    """

    def moved(bit: Bit) -> Bit:
        order = (2, 1, 0, 3) if is_deep[bit.axis] else (0, 3, 1, 2)
        return Bit(bit.axis, order[bit.power]) if bit.power < len(order) else bit

    threads = tuple(x and moved(x) for x in accumulator.threads)
    return Spread(tuple(map(moved, accumulator.registers)), threads)


def for_operand(type: TileType, side: int, accumulator: Spread) -> Spread:
    """Return the spread for an operand of a product on tensor cores.

    The left operand is side 0, and has the result's rows. The right one has its columns.
    """
    depth, packed = 1 - side, log2(max(4 // element_bytes(type), 1))
    (column, row, *_), threads = accumulator.registers, accumulator.threads
    first = [*bits(depth, 0, packed), *[row] * (side == ROWS), Bit(depth, packed + 2)]
    lines = threads[2:LANE_BITS] if side == ROWS else (column, *threads[:2])
    lanes = *bits(depth, packed, packed + 2), *lines
    warps = (x if x and x.axis == side else None for x in accumulator.threads[LANE_BITS:])
    return Spread.of(first, [*lanes, *warps], type.shape)
