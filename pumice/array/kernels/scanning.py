"""Running combinations along the middle axis of an array of three: `x[i, :, k]` is a line."""

from typing import Any, NamedTuple

from pumice.array.kernels.elements import unflatten
from pumice.jit.kernel import kernel
from pumice.language.names import (
    barrier,
    block_dim,
    block_idx,
    global_id,
    local,
    shared,
    thread_idx,
    warp,
)
from pumice.language.signature import Const


class Teams(NamedTuple):
    """How a block's threads share the elements. Each field is a power of two.

    A team scans a line, one chunk after another. In a chunk, a warp has a stretch of its own, in
    which its members take turns to hold a run of neighbours. With 2 members and 2 runs of 3:

        element    0 1 2 3 4 5 6 7 8 9 10 11
        member     0 0 0 1 1 1 0 0 0 1  1  1
    """

    width: int
    """So many neighbouring threads take neighbouring `k`. A team's members lie that far apart."""
    members: int
    runs: int
    run: int
    """If `runs` is more than 1, this divides the length of a line, so a run is one wide access."""
    has_lanes: bool = False
    """Whether a team is one vector of a CPU. A run is then one element."""

    @property
    def chunk(self) -> int:
        return self.members * self.runs * self.run


def after(earlier: Any, values: Any, combine: Any) -> Any:
    return tuple(combine(earlier, value) for value in values)


def scan_lanes(value: Any, combine: Any, member: int, members: int, spacing: int = 1) -> Any:
    """Scan one value of each of some `members` of a warp, which are `spacing` lanes apart."""
    for step in (1, 2, 4, 8, 16, 32):
        if step < members:
            earlier = warp.shuffle_up(value, step * spacing)
            if member >= step:
                value = combine(earlier, value)
    return value


def _of_last(value: Any, member: int, members: int, spacing: int) -> Any:
    if members == 1:
        return value
    if members == warp.size:
        return warp.shuffle(value, warp.size - 1)
    return warp.shuffle(value, thread_idx.x % warp.size | (members - 1) * spacing)


def scan_in_warp(
    items: Any, combine: Any, run: int, member: int, members: int, spacing: int = 1
) -> Any:
    """The members take turns to hold a `run` of neighbouring items."""
    done: Any = ()
    for start in (*range(0, len(items), run),):
        own = (items[start],)
        for item in items[start + 1 : start + run]:
            own += (combine(own[-1], item),)
        through = scan_lanes(own[-1], combine, member, members, spacing)
        if run > 1 and members > 1:
            before = warp.shuffle_up(through, spacing)
            if member > 0:
                own = after(before, own, combine)
        own = (*own[:-1], through)
        done += after(_of_last(done[-1], member, members, spacing), own, combine) if start else own
    return done


@kernel(checked=False)
def by_teams(
    out: Any,
    totals: Any,
    x: Any,
    op: Any,
    cast: Any,
    chunks: int,
    are_scanned: bool,
    teams: Const[Teams],
) -> None:
    """A team takes a piece of a line, of so many `chunks`. Rows come with no last axis.

    If a line is one piece, `totals` is `None`. Otherwise a first launch, in which `out` is `None`,
    leaves each piece's total in `totals[i, piece, k]`. The second launch starts from those of the
    pieces before, which it combines itself unless they `are_scanned`.
    """
    (outer, length), inner = x.shape[:2], 1 if x.ndim == 2 else x.shape[2]
    width, members, runs, run, t = teams.width, teams.members, teams.runs, teams.run, thread_idx.x
    in_warp = min(members, warp.size // width)
    warps, pieces = members // in_warp, 1 if totals is None else totals.shape[1]
    own, member, column = _digits(t, block_dim.x, (members, width))
    w, member = _digits(member, members, (in_warp,))
    number = block_idx.x * (block_dim.x // (width * members)) + own
    i, piece, part = unflatten(number, (0, pieces, (inner + width - 1) // width))
    piece, k = 0 if totals is None else piece, part * width + column
    end = length if i < outer and k < inner else 0
    i, k = min(i, outer - 1), min(k, inner - 1)

    def combine(earlier: Any, later: Any) -> Any:
        return cast(op(earlier, later))

    of_warps: Any = None
    made: Any = totals if out is None else out
    if warps > 1:
        of_warps = shared((block_dim.x // warp.size, width), made.dtype)
    carry, has_carry = local(1, made.dtype)[0], out is not None and piece > 0
    if totals is not None and has_carry:
        earlier = totals[i, piece - 1 if are_scanned else 0 : piece, k]
        carry = _total_of(earlier, combine, member, in_warp, width)
    for chunk in range(piece * chunks, min((piece + 1) * chunks, -(-length // teams.chunk))):
        first = chunk * teams.chunk + (w * in_warp * runs + member) * run
        items: Any = ()
        for n in (*range(runs),):
            items += _load_run(_line(x, i, k), first + n * in_warp * run, teams)
        items = tuple(cast(item) for item in items)
        items = scan_in_warp(items, combine, run, member, in_warp, width)
        before = total = _of_last(items[-1], member, in_warp, width)
        if warps > 1:
            barrier()
            if member == 0:
                of_warps[t // warp.size, column] = total
            barrier()
            total = of_warps[t // warp.size - w, column]
            for n in (*range(1, warps),):
                before = total if n == w else before
                total = combine(total, of_warps[t // warp.size - w + n, column])

        # The carry comes last, so that a sum adds its small parts first.
        if has_carry:
            before, total = combine(carry, before) if w > 0 else carry, combine(carry, total)
        if has_carry or w > 0:
            items = after(before, items, combine)
        carry, has_carry = total, True
        if out is not None:
            for n in (*range(runs),):
                start = first + n * in_warp * run
                _store_run(_line(out, i, k), start, end, items[n * run :], teams)
    if out is None and member == 0 and w == 0 and end > 0:
        made[i, piece, k] = carry


def _total_of(line: Any, combine: Any, member: int, members: int, spacing: int) -> Any:
    """Combine all of a short line, for every member. Each takes some neighbouring items."""
    share = (len(line) + members - 1) // members
    first = min(member * share, len(line) - 1)
    value = line[first]
    for n in range(first + 1, min(first + share, len(line))):
        value = combine(value, line[n])
    value = scan_lanes(value, combine, member, members, spacing)
    return warp.shuffle(value, (len(line) - 1) // share * spacing + thread_idx.x % spacing)


def _digits(number: int, limit: int, radixes: tuple[int, ...]) -> tuple[int, ...]:
    """Unflatten a number below `limit`. The compiler sees which digits are 0, or all of it."""
    digits = ()
    for radix in radixes[::-1]:
        last = 0 if radix == 1 else number if limit <= radix else number % radix
        number, limit = 0 if limit <= radix else number // radix, limit // radix
        digits = (last, *digits)
    return (number, *digits)


def _line(x: Any, i: int, k: int) -> Any:
    return x[i] if x.ndim == 2 else x[i, :, k]


def _load_run(line: Any, start: int, teams: Teams) -> Any:
    """Past the end, other elements fill in. They reach only results that are not kept."""
    run, last = teams.run, len(line) - 1
    if teams.has_lanes:  # A vector would have to gather from clamped indices.
        filler = line[0]
        return (line[start] if start <= last else filler,)
    if teams.runs == 1:
        return tuple(line[min(start + n, last)] for n in (*range(run),))
    return tuple(line[min(start // run, last // run) * run + n] for n in (*range(run),))


def _store_run(line: Any, start: int, end: int, items: Any, teams: Teams) -> None:
    if start < end:
        for n in (*range(teams.run),):
            if teams.runs > 1 or start + n < end:
                line[start + n] = items[n]


def _walk(out: Any, totals: Any, x: Any, op: Any, cast: Any, length: int, index: Any) -> None:
    i, piece, k = index[0], 0 if totals is None else index[1], index[2]
    first, source = piece * length, _line(x, i, k)
    total = carry = cast(source[first])
    if out is not None and totals is not None:
        carry = totals[i, max(piece - 1, 0), k]

    def put(j: int, total: Any) -> None:
        if out is not None:
            _line(out, i, k)[j] = cast(op(carry, total)) if piece > 0 else total

    put(first, total)
    for j in range(first + 1, min(first + length, len(source))):
        total = cast(op(total, cast(source[j])))
        put(j, total)
    if out is None and totals is not None:
        totals[i, piece, k] = total


@kernel(checked=False)
def by_items(out: Any, totals: Any, x: Any, op: Any, cast: Any, length: int) -> None:
    """For a CPU, whose vectors lie across the lines: a work item takes a piece of one, of that
    `length`. `out` and `totals` are as for `by_teams`, and the totals are always scanned."""
    _walk(out, totals, x, op, cast, length, (global_id(0), global_id(1), global_id(2)))


@kernel(checked=False, lanes=1)
def by_scalar_items(out: Any, totals: Any, x: Any, op: Any, cast: Any, length: int) -> None:
    """The same, over one axis, where too few lines lie side by side to fill a vector."""
    shape = 0, 1 if totals is None else totals.shape[1], 1 if x.ndim == 2 else x.shape[2]
    _walk(out, totals, x, op, cast, length, unflatten(global_id(), shape))
