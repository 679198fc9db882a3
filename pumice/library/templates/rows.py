"""Reductions along the rows of some arrays, with whatever comes before and after them.

The arguments are the outputs, then the operands, then the length of each axis. The first `kept`
axes tell the rows apart, and the others run along a row. If rows are cut into pieces, each piece is
taken as a row of its own, and one more axis numbers them.

    work        (kept, outputs, operands, reductions, is_numbered)
    an output   (its axes, a function): it is written for each item, or else once for the row
    an operand  its axes, or `None` for a number
    a reduction (a function, the associative function that combines its values, their cast)

Each function takes the operands' elements, their place in the row if `is_numbered`, and the totals
of the reductions so far. The other settings are those of a `Schedule`. No order depends on timing.
"""

from typing import Any

from pumice.language.names import block, block_idx, global_id, thread_idx
from pumice.library.templates.elements import element, unflatten, work_item


def _open_row(arguments: Any, work: Any, threads: int, piece: int) -> Any:
    """Return the range of this block or work item, and functions to read and write its items."""
    kept, outputs, operands, _, is_numbered = work
    inputs = arguments[len(outputs) : len(outputs) + len(operands)]
    lengths, length = arguments[len(outputs) + len(operands) :], 1
    for extent in lengths[kept:]:
        length *= extent
    if threads and piece:
        *row, number = unflatten(block_idx.x, (*lengths[:kept], (length + piece - 1) // piece))
    elif threads:
        row, number = unflatten(block_idx.x, lengths[:kept]), 0
    else:
        row, number = work_item(kept, 1 if piece else 0), global_id(0) if piece else 0
    start = number * piece

    def index(place: int) -> tuple[int, ...]:
        return (*row, *unflatten(place, lengths[kept:]), number)

    def varies(axes: Any) -> bool:
        return axes is not None and any(kept <= axis < len(lengths) for axis in axes)

    # Read once, before anything is written, since an output may be one of them.
    common = tuple(
        None if varies(axes) else element(x, axes, index(0))
        for x, axes in zip(inputs, operands, strict=True)
    )

    def read(place: int, earlier: Any = None) -> Any:
        """Read the operands' elements at a place in the row.

        Given what was read there `earlier`, read again only the operands that all rows share. Those
        are in the cache, and keeping them would take up registers.
        """
        values = tuple(
            element(x, axes, index(place))
            if varies(axes) and (earlier is None or (kept > 0 and min(axes) >= kept))
            else value
            for x, axes, value in zip(
                inputs, operands, (earlier or common)[: len(inputs)], strict=True
            )
        )
        return (*values, place) if is_numbered else values

    def write(places: Any, items: Any, totals: Any, exist: Any, of_items: bool = True) -> None:
        results = tuple(
            (out, axes, tuple(function(*item, *totals) for item in items))
            for out, (axes, function) in zip(arguments[: len(outputs)], outputs, strict=True)
            if varies(axes) == of_items
        )
        if exist:
            for out, axes, values in results:
                for place, value in zip(places, values, strict=True):
                    out[tuple(index(place)[axis] for axis in axes)] = value

    def finish(totals: Any) -> None:
        write((0,), (common,), totals, thread_idx.x == 0 if threads else True, False)

    stop = min(start + piece, length) if piece else length
    return start, stop, read, write if any(varies(x[0]) for x in outputs) else None, finish


def _pairwise(reduction: Any, items: Any, totals: Any) -> Any:
    """Reduce `items` as a balanced tree. `len(items)` must be a power of two."""
    function, op, cast = reduction
    values = tuple(cast(function(*item, *totals)) for item in items)
    for _ in (*range(len(values).bit_length() - 1),):
        values = tuple(cast(op(a, b)) for a, b in zip(values[::2], values[1::2], strict=True))
    return values[0]


def _reduce_block(reduction: Any, total: Any, has_any: bool) -> Any:
    """Combine the totals of a block's threads.

    The last threads may have no total, and `op` need not have an identity.
    """
    _, op, cast = reduction

    def combine(earlier: Any, later: Any) -> Any:
        return (cast(op(earlier[0], later[0])) if later[1] else earlier[0]), earlier[1]

    return block.reduce((total, has_any), combine)[0]


def stream(arguments: Any, work: Any, threads: int, runs: int, width: int, piece: int) -> None:
    """Reduce a row by streaming it: one pass for each reduction, and one more to write.

    A pass goes a tile at a time, with all of a tile's reads in flight together, and then through
    the remaining items one by one.
    """
    start, stop, read, write, finish = _open_row(arguments, work, threads, piece)
    _, _, _, reductions, _ = work
    own, step = (thread_idx.x, threads) if threads else (0, 1)
    size = step * runs * width
    tiles = (stop - start) // size

    def places(tile: int) -> tuple[int, ...]:
        first = start + tile * size + own * width
        return tuple(first + run * step * width + n for run in range(runs) for n in range(width))

    def reduced(reduction: Any, totals: Any) -> Any:
        _, op, cast = reduction
        total, has_any = _pairwise(reduction, (read(start),), totals), False
        for tile in range(tiles):
            part = _pairwise(reduction, tuple(read(place) for place in places(tile)), totals)
            total, has_any = cast(op(total, part)) if has_any else part, True
        for place in range(start + tiles * size + own, stop, step):
            part = _pairwise(reduction, (read(place),), totals)
            total, has_any = cast(op(total, part)) if has_any else part, True
        return _reduce_block(reduction, total, has_any) if threads else total

    totals = ()
    for reduction in reductions:
        totals += (reduced(reduction, totals),)
    if write is not None:
        for tile in range(tiles):
            write(places(tile), tuple(read(place) for place in places(tile)), totals, True)
        for place in range(start + tiles * size + own, stop, step):
            write((place,), (read(place),), totals, True)
    finish(totals)


def hold(
    arguments: Any, work: Any, threads: int, runs: int, width: int, piece: int, in_order: bool
) -> None:
    """Reduce a row held whole in a block's registers. Its length is a multiple of `width`.

    A thread's runs are neighbours if they must combine `in_order`, and otherwise lie a block apart,
    which reads memory best. Past the end the last run is read again, and counts for nothing.
    """
    start, stop, read, write, finish = _open_row(arguments, work, threads, piece)
    _, _, _, reductions, _ = work
    own, count = thread_idx.x, (stop - start) // width
    numbers = tuple(own * runs + run if in_order else run * threads + own for run in range(runs))

    def places(number: int) -> tuple[int, ...]:
        return tuple(start + number * width + n for n in range(width))

    def again(run: int) -> Any:
        pairs = places(min(numbers[run], count - 1)), held[run]
        return tuple(read(place, item) for place, item in zip(*pairs, strict=True))

    held, totals = tuple(tuple(read(x) for x in places(min(n, count - 1))) for n in numbers), ()
    for reduction in reductions:
        _, op, cast = reduction
        total = _pairwise(reduction, held[0], totals)
        for number, items in zip(numbers[1:], held[1:], strict=True):
            part = _pairwise(reduction, items, totals)
            total = cast(op(total, part)) if number < count else total
        totals += (_reduce_block(reduction, total, numbers[0] < count),)
    if write is not None:
        for run, number in enumerate(numbers):
            write(places(number), again(run), totals, number < count)
    finish(totals)
