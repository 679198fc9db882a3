"""Maps, reductions and plain products, and copies between places, element by element."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Block, SSAValue

from pumice.dialects import staging, tile
from pumice.dialects.tile import TileType
from pumice.dialects.types import bit_width, is_integer
from pumice.dialects.writer import Writer
from pumice.passes.rewriting import inline
from pumice.passes.threads import Threads
from pumice.passes.tile.placements import (
    CHUNK_BYTES,
    COLUMNS,
    ROWS,
    Bit,
    Lines,
    Spread,
    element_bytes,
    log2,
    spread_of,
)
from pumice.passes.tile.plan_shared import bits_across_warps
from pumice.passes.tile.ptx import ptx, registers
from pumice.passes.tile.storage import (
    Index,
    Registers,
    Shared,
    Storage,
    along,
    each,
    moved,
    offsets,
    times,
    total,
    value_of,
)


def _call(w: Writer, function: Block, *arguments: SSAValue) -> SSAValue:
    (result,) = inline(w, function, arguments)
    return result


def _renumbered(w: Writer, number: Index, own: Sequence[Bit], other: Sequence[Bit]) -> Index:
    """Convert a register's number from the order of bits in `own` to that in `other`."""
    return moved(w, number, [other.index(bit) if bit in other else None for bit in own])


def arange(w: Writer, storage: Storage, op: tile.ArangeOp, result: Registers) -> None:
    spread = spread_of(op.results[0])

    def body(w: Writer, number: Index) -> None:
        column = value_of(w, storage.position(w, spread, number)[COLUMNS])
        result.write(w, number, w.resize(column, i64))

    each(w, spread.count, body)


def map_(w: Writer, storage: Storage, op: tile.MapOp, result: Registers) -> None:
    spread = spread_of(op.results[0])

    def body(w: Writer, number: Index) -> None:
        places = (
            _renumbered(w, number, spread.registers, spread_of(x).registers) for x in op.operands
        )
        elements = [
            storage.registers[x].read(w, n) for x, n in zip(op.operands, places, strict=True)
        ]
        result.write(w, number, _call(w, op.body.block, *elements))

    each(w, spread.count, body)


def reduce(w: Writer, storage: Storage, op: tile.ReduceOp, result: Registers) -> None:
    """Reduce a tile within each thread, then within each warp, and then through shared memory."""
    source, given, kept = (
        storage.registers[op.operands[0]],
        *map(spread_of, (*op.operands, *op.results)),
    )
    axis, function, threads = op.axis.data, op.body.block, Threads(storage.function)
    inner = [bit for bit in given.registers if bit.axis == axis]
    lanes = along(axis, given.threads[: log2(threads.size)])

    def in_warp(w: Writer, number: Index) -> None:
        first = _renumbered(w, number, kept.registers, given.registers)

        def step(w: Writer, k: Index, so_far: SSAValue) -> list[SSAValue]:
            register = total(w, first, _renumbered(w, k, inner, given.registers))
            return [_call(w, function, so_far, source.read(w, register))]

        (own,) = each(w, 1 << len(inner), step, source.read(w, first), start=1)
        for n in (n for n, power in enumerate(lanes) if power is not None):
            (other,) = threads.shuffle(w, [own], w.apply(arith.XOrIOp, threads.lane(w), 1 << n))
            own = _call(w, function, own, other)
        result.write(w, number, own)

    each(w, kept.count, in_warp)
    if not (crossing := list(bits_across_warps(storage.function, op))):
        return
    count = 1 << len(crossing)
    type = TileType.get((count, op.made.size), op.made.element)
    partials = Shared(storage.pool, storage.start(w, op.number(staging.AT)), type, Lines(COLUMNS))
    places = [crossing.index(n) if n in crossing else None for n in range(len(given.threads))]

    def publish(w: Writer, number: Index) -> None:
        at = moved(w, storage.thread, places), storage.position(w, kept, number)[1 - axis]
        partials.write(w, at, result.read(w, number))

    def gather(w: Writer, number: Index) -> None:
        place = storage.position(w, kept, number)[1 - axis]
        own, *others = (partials.read(w, (n, place)) for n in range(count))
        for other in others:
            own = _call(w, function, own, other)
        result.write(w, number, own)

    for phase in (publish, gather):
        storage.barrier(w)
        each(w, kept.count, phase)


def put(w: Writer, storage: Storage, op: staging.PutOp, result: Shared) -> None:
    source, spread = storage.registers[op.operands[0]], spread_of(op.operands[0])

    def body(w: Writer, number: Index) -> None:
        value = source.read(w, number)
        if value.type != op.made.element:
            value = w.convert(arith.ExtFOp, value, op.made.element)
        result.write(w, storage.position(w, spread, number), value)

    each(w, spread.count, body)


def take(w: Writer, storage: Storage, source: Shared, spread: Spread, result: Registers) -> None:
    def body(w: Writer, number: Index) -> None:
        result.write(w, number, source.read(w, storage.position(w, spread, number)))

    each(w, spread.count, body)


def take_runs(
    w: Writer, storage: Storage, source: Shared, spread: Spread, result: Registers
) -> None:
    """On CUDA, `take` numbers of 4 or 8 bytes, up to 16 bytes at a time and with few addresses."""
    element = source.type.element
    run = min(spread.run(source.lines.along), CHUNK_BYTES // element_bytes(source.type))
    first, vector = offsets(w, storage.thread, spread.threads), f".v{run}" * (run > 1)
    text = f"ld.shared{vector}.b{bit_width(element)} {registers(0, run)}, [%{run}];"

    def body(w: Writer, number: Index) -> None:
        at = source.split_address(w, first, offsets(w, number, spread.registers[log2(run) :]))
        for n, value in enumerate(ptx(w, text, at, gives=[element] * run)):
            result.write(w, total(w, times(w, number, run), n), value)

    each(w, spread.count // run, body)


def trade(w: Writer, storage: Storage, op: staging.TradeOp, result: Registers) -> None:
    """Change a tile's spread by shuffles within each warp.

    For each bit of a lane's number that changes its meaning, a thread gives half its words to the
    lane that differs from it in that bit, and gets as many back.
    """
    source, threads = storage.registers[op.operands[0]], Threads(storage.function)
    given, made = spread_of(op.operands[0]), spread_of(op.results[0])
    lanes = [n for n, bit in enumerate(made.threads) if bit != given.threads[n]]
    places = [given.registers.index(made.threads[n]) for n in lanes]
    others = [bit for bit in made.registers if bit in given.registers][log2(given.run(COLUMNS)) :]

    def body(w: Writer, number: Index) -> None:
        first = _renumbered(w, number, others, given.registers)
        starts = (total(w, first, moved(w, n, places)) for n in range(1 << len(lanes)))
        words = [source.read_words(w, start, 1)[0] for start in starts]
        for step, n in enumerate(lanes):
            is_upper = w.compare("ne", w.and_(storage.thread, 1 << n), 0)
            partner = w.apply(arith.XOrIOp, threads.lane(w), 1 << n)
            for low in (k for k in range(len(words)) if not k >> step & 1):
                lower, upper = words[low], words[high := low | 1 << step]
                (got,) = threads.shuffle(w, [w.select(is_upper, lower, upper)], partner)
                words[low] = w.select(is_upper, got, lower)
                words[high] = w.select(is_upper, upper, got)
        result.write_words(w, _renumbered(w, number, others, made.registers), words)

    each(w, 1 << len(others), body)


def product(w: Writer, storage: Storage, op: tile.DotOp, result: Registers, held: int) -> None:
    """Emit a product without tensor cores.

    A thread goes down the whole depth for a patch of up to `held` of its elements at a time.
    """
    (a, b), spread = (storage.shared[x] for x in op.operands[:2]), spread_of(op.results[0])
    rows, columns = ([x for x in spread.registers if x.axis == axis] for axis in (ROWS, COLUMNS))
    rows = rows[: log2(held) - min(len(columns), log2(held) // 2)]
    columns = columns[: log2(held) - len(rows)]
    others = [x for x in spread.registers if x not in rows + columns]
    steps = [
        [moved(w, n, [x.power for x in own]) for n in range(1 << len(own))]
        for own in (rows, columns)
    ]
    patch = [spread.register(i, j) for i in steps[ROWS] for j in steps[COLUMNS]]  # pyright: ignore
    is_whole = is_integer(op.made.element)
    add, multiply = (arith.AddiOp, arith.MuliOp) if is_whole else (arith.AddfOp, arith.MulfOp)

    def one_patch(w: Writer, number: Index) -> None:
        first = _renumbered(w, number, others, spread.registers)
        row, column = storage.position(w, type(spread)(tuple(others), spread.threads), number)
        places = [total(w, first, n) for n in patch]

        def deeper(w: Writer, k: SSAValue, *sums: SSAValue) -> list[SSAValue]:
            left = [a.read(w, (total(w, row, i), k)) for i in steps[ROWS]]
            right = [b.read(w, (k, total(w, column, j))) for j in steps[COLUMNS]]
            products = (w.apply(multiply, x, y) for x in left for y in right)
            return [w.apply(add, *pair) for pair in zip(sums, products, strict=True)]

        if len(op.operands) > 2:
            sums = [storage.registers[op.operands[2]].read(w, n) for n in places]
        else:
            sums = [w.constant(0, op.made.element)] * len(places)
        loop = w.loop((w.constant(0, i32), a.type.shape[COLUMNS], 1), deeper, *sums)
        for place, value in zip(places, loop.results, strict=True):
            result.write(w, place, value)

    each(w, 1 << len(others), one_patch)
