"""The spreads that suit the tensor cores, plain products, and memory."""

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
"""The attribute of a `tile.dot` that names its method: "fma", "mma" or "wgmma"."""

LANE_BITS = 5
STEP_BYTES = 32
"""How far one tensor-core instruction goes along the depth of its operands."""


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


def for_operand(type: TileType, side: int, accumulator: Spread) -> Spread:
    """Return the spread for an operand of a product on tensor cores.

    The left operand is side 0, and has the result's rows. The right one has its columns.
    """
    depth, packed = 1 - side, log2(4 // element_bytes(type))
    first = [*bits(depth, 0, packed), *[Bit(ROWS, 3)] * (side == 0), Bit(depth, packed + 2)]
    lanes = *bits(depth, packed, packed + 2), *bits(side, 0, 3)
    warps = (x if x and x.axis == side else None for x in accumulator.threads[LANE_BITS:])
    return Spread.of(first, [*lanes, *warps], type.shape)
