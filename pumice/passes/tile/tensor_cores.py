"""Products by `mma.sync` and by `wgmma`, and their operands by `ldmatrix`."""

from collections.abc import Sequence
from itertools import product

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, f64, i32, i64
from xdsl.ir import SSAValue

from pumice.dialects import tile
from pumice.dialects.tile import TileType, tile_type
from pumice.dialects.writer import Writer
from pumice.passes.threads import Threads
from pumice.passes.tile import elements
from pumice.passes.tile.fragments import LANE_BITS, for_operand, step_of
from pumice.passes.tile.placements import (
    COLUMNS,
    ROWS,
    Spread,
    bits,
    element_bytes,
    log2,
    spread_of,
)
from pumice.passes.tile.ptx import (
    MATRIX_TYPES,
    load_matrices,
    multiply_float64,
    multiply_matrices,
    ptx,
    registers,
)
from pumice.passes.tile.storage import (
    Index,
    Registers,
    Shared,
    Storage,
    address,
    along,
    each,
    moved,
    times,
    total,
)

_SWIZZLES = {128: 1, 64: 2, 32: 3}
"""A descriptor's code for the swizzle, by the bytes in a line of a panel."""


def take(w: Writer, storage: Storage, source: Shared, spread: Spread, result: Registers) -> None:
    """Copy a tile from shared memory to registers, with `ldmatrix` if the spread suits it.

    One instruction loads four matrices of 8 lines by 16 bytes.
    """
    element, lines, size = source.type.element, source.lines, element_bytes(source.type)
    packed, own, other = log2(max(4 // size, 1)), lines.along, 1 - lines.along
    found = [*spread.registers[:packed], *spread.threads[:LANE_BITS]]
    is_turned = size == 2 and found == [*bits(other, 0, 3), *bits(own, 0, 3)]
    is_plain = found == [*bits(own, 0, packed + 2), *bits(other, 0, 3)]
    has_matrices = size <= 2 and element in MATRIX_TYPES and len(spread.registers) >= packed + 2
    if not (has_matrices and lines.is_swizzled and (is_plain or is_turned)):
        elements.take(w, storage, source, spread, result)
        return
    # Each lane gives the address of one line of one of the four.
    lanes = *bits(other, 0, 3), *spread.registers[packed : packed + 2]
    pointing = Spread(spread.registers[packed + 2 :], (*lanes, *spread.threads[LANE_BITS:]))

    def body(w: Writer, number: Index) -> None:
        at = source.address(w, storage.position(w, pointing, number))
        result.write_words(w, times(w, number, 4 << packed), load_matrices(w, at, is_turned))

    each(w, pointing.count, body)


def _fragments(
    w: Writer, storage: Storage, op: tile.DotOp, side: int, k: Index
) -> tuple[Registers, Spread, Index]:
    """Return an operand's fragments for one step of the depth, their spread and first register.

    The fragments of all the steps would leave too few registers for the sums of a large tile.
    """
    value, depth = op.operands[side], 1 - side
    type = tile_type(value)
    step = step_of(type)
    if (source := storage.shared.get(value)) is None:
        own, steps = spread_of(value), bits(depth, log2(step), log2(type.shape[depth]))
        return storage.registers[value], own, moved(w, k, [*map(own.registers.index, steps)])
    length, start = type.shape[side], times(w, k, step)
    shape, origin = ((step, length), (start, 0)) if side else ((length, step), (0, start))
    part = TileType.get(shape, type.element)
    own = for_operand(part, side, spread_of(op.results[0]))
    held = Registers(storage.allocate(own.count, type.element, "fragments"), part)
    load = take if element_bytes(type) < 4 else elements.take_runs
    load(w, storage, source._replace(origin=origin), own, held)
    return held, own, 0


def by_warps(
    w: Writer, storage: Storage, op: tile.DotOp, result: Registers, tall_float64: bool
) -> None:
    """Emit a product by `mma.sync`.

    Each instruction adds to 16 by 8 elements of `result`, from operands in registers.
    """
    left, patches = tile_type(op.operands[0]), spread_of(op.results[0]).registers[2:]
    step = step_of(left)

    def deeper(w: Writer, k: Index) -> None:
        factors = [_fragments(w, storage, op, side, k) for side in (ROWS, COLUMNS)]

        def fragment(w: Writer, side: int, patch: Index, count: int) -> list[SSAValue]:
            source, own, first = factors[side]
            kept = [own.registers.index(x) if x.axis == side else None for x in patches]
            first = total(w, first, moved(w, patch, kept))
            if left.element == f64:
                return [source.read(w, total(w, first, n)) for n in range(count)]
            return source.read_words(w, first, count)

        def one(w: Writer, patch: Index) -> None:
            operands = *fragment(w, ROWS, patch, 4), *fragment(w, COLUMNS, patch, 2)
            places = [total(w, times(w, patch, 4), n) for n in range(4)]
            sums = [result.read(w, n) for n in places]
            if left.element == f64:
                sums = multiply_float64(w, operands, sums, tall_float64)
            else:
                sums = multiply_matrices(w, left.element, operands, sums)
            for place, value in zip(places, sums, strict=True):
                result.write(w, place, value)

        each(w, 1 << len(patches), one)

    each(w, left.shape[COLUMNS] // step, deeper)


def _descriptor(w: Writer, source: Shared, further: Index = 0) -> SSAValue:
    """Emit the descriptor by which `wgmma` reads a tile in shared memory.

    It has the address, the distance between panels and that between groups of 8 lines, each in
    units of 16 bytes, and the swizzle. Adding to it moves the address.
    """
    size = element_bytes(source.type)
    line = source.lines.span(source.type) * size
    panel = line * source.type.shape[1 - source.lines.along]
    fixed = (panel >> 4 & 0x3FFF) << 16 | 8 * line >> 4 << 32 | _SWIZZLES[line] << 62
    start = address(w, source.pool, total(w, source.start, times(w, further, size)))
    units = w.apply(arith.ShRUIOp, w.and_(start, 0x3FFFF), 4)
    return w.or_(w.resize(units, i64, signed=False), fixed)


def by_groups(w: Writer, storage: Storage, op: tile.DotOp, result: Registers) -> None:
    """Emit a product by `wgmma`, whose right operand is in shared memory.

    Four warps at a time add to 64 whole rows.

    The instructions run on after they are issued. So they stand in one piece of text with their
    wait, where the compiler cannot move a use of their registers between them.
    """
    left, b, spread = op.operands[0], storage.shared[op.operands[1]], spread_of(op.results[0])
    size, (depth, columns), a = element_bytes(b.type), b.type.shape, storage.shared.get(left)
    step, kind, per_block = step_of(b.type), MATRIX_TYPES[b.type.element], columns // 2
    blocks = along(ROWS, spread.registers[log2(per_block) :])
    rows: Sequence[int] = [moved(w, n, blocks) for n in range(1 << len(blocks))]  # pyright: ignore
    operands = [_descriptor(w, b)]
    if a:
        # From a shuffle, the compiler knows that the whole warp has the same.
        top = Writer.after(storage.thread.owner)  # pyright: ignore[reportArgumentType]
        (warp,) = Threads(storage.function).shuffle(top, [storage.thread], top.constant(0, i32))
        groups = along(ROWS, spread.threads[LANE_BITS + 2 :])
        scale = [x and log2(a.lines.start(a.type, (1 << x, 0))) for x in groups]
        operands.append(_descriptor(w, a, moved(w, warp, [None] * (LANE_BITS + 2) + scale)))
    first, lines = spread.count, list[str]()
    prologue = [f".reg .b64 a<{len(rows) * depth // step}>, b<{depth // step}>;"]

    def advanced(name: str, operand: int, source: Shared, at: tuple[int, int]) -> str:
        units = source.lines.start(source.type, at) * size >> 4
        prologue.append(f"add.s64 {name}, %{first + operand}, {units};")
        return name

    factors = [advanced(f"b{k // step}", 0, b, (k, 0)) for k in range(0, depth, step)]
    for number, (k, (block, row)) in enumerate(product(range(0, depth, step), enumerate(rows))):
        if a:
            own, turned = advanced(f"a{number}", 1, a, (row, k)), [a.lines.along == ROWS]
        else:
            own, turned = registers(first + len(operands), 4), []
            operands += storage.registers[left].read_words(w, spread_of(left).register(row, k), 4)
        turned = [*turned, b.lines.along == COLUMNS] if size == 2 else []
        flags = ", ".join(str(int(x)) for x in (k > 0 or len(op.operands) > 2, 1, 1, *turned))
        sums = registers(block * per_block, per_block)
        head = f"wgmma.mma_async.sync.aligned.m64n{columns}k{step}.f32.{kind}.{kind}"
        lines.append(f"{head} {sums}, {own}, {factors[k // step]}, {flags};")
    ending = "wgmma.commit_group.sync.aligned;", "wgmma.wait_group.sync.aligned 0;"
    text = "\n".join(["{", *prologue, "wgmma.fence.sync.aligned;", *lines, *ending, "}"])
    if len(op.operands) > 2:
        given = ptx(w, text, *operands, updates=[result.read(w, n) for n in range(first)])
    else:
        given = ptx(w, text, *operands, gives=[f32] * first)
    for number, value in enumerate(given):
        result.write(w, number, value)
