"""Products by `mma.sync` and by `wgmma`, and their operands by `ldmatrix`."""

from collections.abc import Sequence
from itertools import product

from xdsl.dialects import arith
from xdsl.dialects.builtin import bf16, f8E4M3FN, f8E5M2, f16, f32, i32, i64
from xdsl.ir import SSAValue

from pumice.dialects import staging, tile
from pumice.dialects.types import INTEGERS
from pumice.dialects.writer import Writer
from pumice.passes import packing
from pumice.passes.threads import Threads
from pumice.passes.tile.fragments import LANE_BITS, STEP_BYTES
from pumice.passes.tile.placements import (
    COLUMNS,
    ROWS,
    Spread,
    bits,
    element_bytes,
    lines_of,
    log2,
    spread_of,
)
from pumice.passes.tile.ptx import ptx, registers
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

_TYPES = {f16: "f16", bf16: "bf16", f8E4M3FN: "e4m3", f8E5M2: "e5m2", f32: "tf32"}
_SWIZZLES = {128: 1, 64: 2, 32: 3}
"""A descriptor's code, by the bytes in a line of a panel."""


def _words(w: Writer, source: Registers, first: Index, count: int) -> list[SSAValue]:
    """So many words of 32 bits, packed from the elements in neighbouring registers."""
    size = element_bytes(source.type)
    elements = (source.read(w, total(w, first, n)) for n in range(count * 4 // size))
    parts = [w.convert(arith.BitcastOp, x, INTEGERS[8 * size]) for x in elements]
    return [packing.join(w, parts[n : n + 4 // size]) for n in range(0, len(parts), 4 // size)]


def load_matrices(w: Writer, storage: Storage, op: staging.TakeOp, result: Registers) -> bool:
    """Four matrices of 8 lines by 16 bytes at a time. Say whether the spread is one for that."""
    spread, lines, size = spread_of(op.results[0]), lines_of(op.operands[0]), element_bytes(op.made)
    if size > 2 or op.made.element not in _TYPES or not lines.is_swizzled:
        return False
    packed, own, other = log2(4 // size), lines.along, 1 - lines.along
    found = [*spread.registers[:packed], *spread.threads[:LANE_BITS]]
    is_turned = size == 2 and found == [*bits(other, 0, 3), *bits(own, 0, 3)]
    is_plain = found == [*bits(own, 0, packed + 2), *bits(other, 0, 3)]
    if len(spread.registers) < packed + 2 or not (is_plain or is_turned):
        return False
    # Each lane gives the address of one line of one of the four.
    lanes = *bits(other, 0, 3), *spread.registers[packed : packed + 2]
    pointing = Spread(spread.registers[packed + 2 :], (*lanes, *spread.threads[LANE_BITS:]))
    text = (
        f"ldmatrix.sync.aligned.m8n8.x4{'.trans' * is_turned}.shared.b16 {registers(0, 4)}, [%4];"
    )

    def body(w: Writer, number: Index) -> None:
        at = storage.shared[op.operands[0]].address(w, storage.position(w, pointing, number))
        loaded = ptx(w, text, at, gives=[i32] * 4)
        for n, part in enumerate(x for word in loaded for x in packing.split(w, word, 8 * size)):
            value = w.convert(arith.BitcastOp, part, op.made.element)
            result.write(w, total(w, times(w, number, 4 << packed), n), value)

    each(w, pointing.count, body)
    return True


def by_warps(w: Writer, storage: Storage, op: tile.DotOp, result: Registers) -> None:
    """Each instruction adds to 16 by 8 elements of `result`, from operands in registers."""
    a, b = (storage.registers[x] for x in op.operands[:2])
    left, right, spread = map(spread_of, (*op.operands[:2], op.results[0]))
    step, kind = STEP_BYTES // element_bytes(a.type), _TYPES[a.type.element]
    text = f"mma.sync.aligned.m16n8k{step}.row.col.f32.{kind}.{kind}.f32 {registers(0, 4)}, "
    text += f"{registers(4, 4)}, {registers(8, 2)}, {registers(0, 4)};"
    patches = spread.registers[2:]

    def deeper(w: Writer, k: Index) -> None:
        def first_of(w: Writer, own: Spread, side: int, patch: Index) -> Index:
            """The register at which an operand's fragment for a patch begins."""
            depth = bits(1 - side, log2(step), log2(a.type.shape[COLUMNS]))
            kept = [own.registers.index(x) if x.axis == side else None for x in patches]
            return total(w, moved(w, k, [*map(own.registers.index, depth)]), moved(w, patch, kept))

        def one(w: Writer, patch: Index) -> None:
            operands = _words(w, a, first_of(w, left, ROWS, patch), 4)
            operands += _words(w, b, first_of(w, right, COLUMNS, patch), 2)
            places = [total(w, times(w, patch, 4), n) for n in range(4)]
            sums = ptx(w, text, *operands, updates=[result.read(w, n) for n in places])
            for place, value in zip(places, sums, strict=True):
                result.write(w, place, value)

        each(w, 1 << len(patches), one)

    each(w, a.type.shape[COLUMNS] // step, deeper)


def _descriptor(w: Writer, source: Shared, further: Index = 0) -> SSAValue:
    """It has the address, the distance between panels and that between groups of 8 lines, each in
    units of 16 bytes, and the swizzle. Adding to it moves the address."""
    size = element_bytes(source.type)
    line = source.lines.span(source.type) * size
    panel = line * source.type.shape[1 - source.lines.along]
    fixed = (panel >> 4 & 0x3FFF) << 16 | 8 * line >> 4 << 32 | _SWIZZLES[line] << 62
    start = address(w, source.pool, total(w, source.start, times(w, further, size)))
    units = w.apply(arith.ShRUIOp, w.and_(start, 0x3FFFF), 4)
    return w.or_(w.resize(units, i64, signed=False), fixed)


def by_groups(w: Writer, storage: Storage, op: tile.DotOp, result: Registers) -> None:
    """Four warps at a time add 64 whole rows, with the right operand in shared memory.

    The instructions run on after they are issued. So they stand in one piece of text with their
    wait, where the compiler cannot move a use of their registers between them.
    """
    left, b, spread = op.operands[0], storage.shared[op.operands[1]], spread_of(op.results[0])
    size, (depth, columns), a = element_bytes(b.type), b.type.shape, storage.shared.get(left)
    step, kind, per_block = STEP_BYTES // size, _TYPES[b.type.element], columns // 2
    blocks = along(ROWS, spread.registers[log2(per_block) :])
    rows: Sequence[int] = [moved(w, n, blocks) for n in range(1 << len(blocks))]  # pyright: ignore
    operands = [_descriptor(w, b)]
    if a:
        # From a shuffle, the compiler knows that the whole warp has the same.
        (warp,) = Threads(storage.function).shuffle(w, [storage.thread], w.constant(0, i32))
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
            operands += _words(w, storage.registers[left], spread_of(left).register(row, k), 4)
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
