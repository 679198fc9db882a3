"""Loads and stores of tiles, by the threads that hold them."""

from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from pumice.dialects import kernel, tile
from pumice.dialects.writer import Writer
from pumice.passes.arrays import extent
from pumice.passes.tile import sources
from pumice.passes.tile.placements import CHUNK_BYTES, element_bytes, log2, spread_of
from pumice.passes.tile.storage import (
    Index,
    Registers,
    Storage,
    each,
    field,
    times,
    total,
    value_of,
)

Places = list[tuple[Index, list[SSAValue]]]
"""Some registers, each with the index of its element in the array."""


def _in_runs(
    context: Context,
    storage: Storage,
    op: tile.Window,
    value: SSAValue,
    body: Callable[[Writer, SSAValue, Places], None],
) -> None:
    """Emit a loop over the runs of neighbouring elements that a thread holds.

    `body` gets whether a run is inside the array, and its places. The accesses of one run are left
    for `merge-accesses` to merge.
    """
    function, spread, rank = storage.function, spread_of(value), len(op.indices)
    axis = spread.registers[0].axis if spread.registers else 1
    run = min(spread.run(axis), CHUNK_BYTES // element_bytes(tile.tile_type(value)))
    if run > 1 and not sources.has_whole_runs(context, function, op, axis, run):
        run = 1
    outer = Writer.before(op)
    lengths = [extent(outer, function, op.array, n) for n in range(rank)]
    rest = type(spread)(spread.registers[log2(run) :], spread.threads)

    def take(w: Writer, number: Index) -> None:
        first = list(op.indices)
        for n, offset in list(enumerate(storage.position(w, rest, number)))[-rank:]:
            unit = run if n == axis else 1  # so that its alignment is plain to see
            units = w.resize(value_of(w, field(w, offset, log2(unit))), i64)
            first[n - 2] = w.add(first[n - 2], w.multiply(units, unit))
        inside = (w.compare("ult", *pair) for pair in zip(first, lengths, strict=True))
        places: Places = []
        for n in range(run):
            index = first.copy()
            if n:
                index[axis - 2] = w.add(index[axis - 2], n)
            places.append((total(w, times(w, number, run), n), index))
        body(w, reduce(w.and_, inside), places)

    each(outer, rest.count, take)


def _unchecked(op: kernel.IndexedAccess) -> Sequence[SSAValue]:
    op.mark_safe(range(op.index_count))
    return op.results


def load(context: Context, storage: Storage, op: tile.LoadOp, result: Registers) -> None:
    def body(w: Writer, is_inside: SSAValue, places: Places) -> None:
        def read(w: Writer) -> list[SSAValue]:
            loads = (w.insert(kernel.LoadOp, [op.array, *x], [op.made.element]) for _, x in places)
            return [_unchecked(x)[0] for x in loads]

        found = w.branch(is_inside, read, lambda _: [op.operands[-1]] * len(places)).results
        for (register, _), value in zip(places, found, strict=True):
            result.write(w, register, value)

    _in_runs(context, storage, op, op.results[0], body)


def store(context: Context, storage: Storage, op: tile.StoreOp) -> None:
    """Emit the store of a tile. Of the threads that hold the same element, the first writes it."""
    source, threads = storage.registers[op.operands[-1]], spread_of(op.operands[-1]).threads
    copies = sum(1 << n for n, bit in enumerate(threads) if bit is None)

    def body(w: Writer, is_inside: SSAValue, places: Places) -> None:
        values = [source.read(w, register) for register, _ in places]

        def write(w: Writer) -> None:
            for (_, index), value in zip(places, values, strict=True):
                _unchecked(w.insert(kernel.StoreOp, [op.array, *index, value]))

        if copies:
            is_first = w.compare("eq", w.apply(arith.AndIOp, storage.thread, copies), 0)
            is_inside = w.and_(is_inside, is_first)
        w.branch(is_inside, write)

    _in_runs(context, storage, op, op.operands[-1], body)
