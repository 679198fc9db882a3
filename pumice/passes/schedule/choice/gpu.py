"""The schedules that suit a GPU, from the best to the least.

The numbers here were measured on an H100 and an H200. They follow from a few facts that hold for
most GPUs: some hundred multiprocessors that each want several hundred threads, a cache that serves
128 bytes in the time of four arithmetic instructions, and a trip to memory of some 700 cycles.
"""

import math
from collections.abc import Iterator
from functools import partial

from xdsl.dialects import scf

from pumice.dialects.schedule import Schedule, Split
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.nests.legality import stays_together
from pumice.passes.analyses.nests.nest import Coordinate, exit_of, is_ragged
from pumice.passes.analyses.nests.sites import Site
from pumice.passes.analyses.nests.trips import trip_of
from pumice.passes.rewriting import find
from pumice.passes.schedule.choice import jams
from pumice.passes.schedule.choice.jams import Costs, Jam, JamModel
from pumice.passes.schedule.choice.survey import (
    Product,
    Proposal,
    Survey,
    length_of_body,
    staged,
    words_carried,
)

_BUSY = 1 << 16
"""So many threads keep a large GPU busy."""
_LINE_BYTES, _LINE_COST, _WIDEST_BYTES = 128, 4, 16
_REGISTERS = 64
# For a product: the fewest items in the launch, a thread's items along each side, the block's
# threads, and the longest chunk. Fewer items are cut finer, and wait longer for each chunk.
_TILINGS = (
    (3 << 20, 8, 256, 16),
    (3 << 17, 4, 256, 32),
    (1 << 16, 2, 256, 32),
    (1 << 14, 1, 256, 64),
    (0, 1, 64, 128),
)
_MAX_TILED_OPS = 400


def proposals(survey: Survey) -> Iterator[Proposal]:
    if survey.product:
        yield from _tiles(survey, survey.product)
    yield from _teams(survey)
    yield from _transposes(survey)
    yield from _jams(survey)


def _tiles(survey: Survey, product: Product) -> Iterator[Proposal]:
    """Stage both groups of a product's loads, and give each thread a square of its items."""
    loop, rows, columns = product.loop, product.rows, product.columns
    if isinstance(columns, int):
        _, side, threads, chunk = next(x for x in _TILINGS if not x[0] or survey.has_items(x[0]))
    elif survey.can_split(columns, among_threads=True) and survey.has_trips(columns, 16):
        side, threads, chunk = (8 if survey.has_items(_BUSY // 2) else 2), 256, 16
    else:
        return
    ops = length_of_body(loop) - len(product.by_row + product.by_column + product.common) - 1
    most = min(_REGISTERS // words_carried(loop), _MAX_TILED_OPS // max(ops, 1))
    across = min(side, 1 << max(most, 1).bit_length() // 2)
    down = min(side, 1 << max(most // across, 1).bit_length() - 1)
    if isinstance(columns, int):
        lanes, trips = columns, ()
        wide = survey.fit(columns, _square(math.isqrt(threads), across))
        tall = survey.fit(rows, _square(min(threads // wide.threads, 64), down))
        splits = {rows: tall, columns: wide}
    else:
        is_long = survey.has_trips(columns, 8 * across)
        wide = _square(
            min(8 if is_long else 4, survey.function.warp_size),
            across if is_long else min(across, 4),
        )
        lanes, trips = rows, ((columns, wide),)
        splits = {rows: survey.fit(rows, _square(32, min(down, 4)))}
    axes = tuple(splits.get(axis, Split()) for axis in survey.axes)
    sites = staged([*product.by_row, *product.by_column, *product.common], loop)
    if math.prod(Schedule(axes, lanes, trips).block) < 32:
        return
    for length in (n for n in (128, 64, 32, 16, 8) if n <= chunk):
        plan = Schedule(axes, lanes, trips, ((loop, length),), sites, (loop,))
        if survey.allows(plan) and survey.has_trips(loop, length):
            yield Proposal(plan, loop, "its loads are the same for many work items")
            return


def _square(threads: int, items: int) -> Split:
    return Split(threads, items, min(items, 4))


def _teams(survey: Survey) -> Iterator[Proposal]:
    """Share out long loops, if each item walks a row, or there are too few items to fill the GPU."""
    hot = survey.hot_loop or next(iter(survey.loops), None)
    if hot is None:
        return
    walks = any(survey.walks_rows(x) for x in (*enclosing(hot), hot) if isinstance(x, scf.ForOp))
    if not walks and survey.has_items(_BUSY // 2):
        return
    loops: list[scf.ForOp] = []
    for loop in reversed(survey.loops):  # inner loops first
        is_free = not any(loop.is_ancestor(inner) for inner in loops)
        if is_free and survey.has_trips(loop, 12 if walks else 32):
            loops += [loop] if survey.can_split(loop, among_threads=True) else []
    main = next((loop for loop in loops if loop.is_ancestor(hot)), None)
    if main is None:
        return
    size = min(_team_size(survey, main, walks, len(loops)), survey.function.warp_size)
    if not all(stays_together(survey.nest, loop) for loop in loops):
        size = survey.function.warp_size
        if not survey.has_trips(main, 2 * size):
            return
    axes = survey.deal(survey.lanes, {}, 128, 128, team=size)
    trips = tuple((loop, _share(survey, loop, size)) for loop in loops)
    is_starved = not survey.has_items(4 * _BUSY // size)
    ahead = tuple(x for x in loops if is_starved and not exit_of(x))
    reason = "each work item walks a row" if walks else "there are too few work items"
    yield Proposal(Schedule(axes, survey.lanes, trips, ahead=ahead), main, reason)


def _team_size(survey: Survey, loop: scf.ForOp, walks: bool, passes: int) -> int:
    if not survey.has_items(_BUSY // 16) and survey.has_trips(loop, 256):
        # Where neighbouring items read neighbouring memory, a warp should still hold two of them.
        is_coalesced = any(x.is_near(survey.lanes) and x.is_far(loop) for x in survey.sites)
        return 16 if is_coalesced else 32
    if not walks:
        return 4 if survey.has_items(_BUSY // 4) else 8
    if passes > 1 and survey.has_trips(loop, 512):
        return 16  # so that few enough rows are under way to stay in the cache between passes
    return 8 if survey.has_trips(loop, 64) else 4


def _share(survey: Survey, loop: scf.ForOp, threads: int) -> Split:
    """Return how many trips each thread of a team takes in a round, and how many in a run."""
    trip, rows = trip_of(survey.nest, loop), survey.walks_rows(loop)
    most = min(max(256 // length_of_body(loop), 1), 32)
    if find(loop, scf.ForOp):
        return Split(threads)
    run, items = 1, 4
    if rows and not is_ragged(survey.nest, loop):
        run = min(_WIDEST_BYTES // max(x.op.dtype.itemsize for x in rows), 8)
        items = run * (1 if exit_of(loop) else 2)
    if trip.chained and not trip.selects and not survey.has_items(_BUSY // threads):
        # The chain's latency decides, and a lane's turn costs as much as six of its trips.
        run = items = 32 if not rows else 16
    items = min(items, 1 << most.bit_length() - 1)
    while items > 1 and not survey.has_trips(loop, threads * items):
        items //= 4 if items > 4 else 2
    return Split(threads, items, min(run, items))


def _transposes(survey: Survey) -> Iterator[Proposal]:
    """Stage the loads that lie along another axis than the stores do."""
    lanes = survey.lanes
    crossing = [x for x in survey.sites if not x.loops and x.op.reads and x.is_far(lanes)]
    others = (axis for axis in survey.axes if any(x.is_near(axis) for x in crossing))
    if (other := next(others, None)) is None:
        return
    sites = [x for x in crossing if x.is_near(other)]
    side = 4 if max(x.op.dtype.itemsize for x in sites) * len(sites) <= 4 else 2
    run = survey.aligned_run([x for x in survey.sites if x.is_near(lanes)], lanes, side)
    wide = survey.fit(lanes, Split(16, side, run) if run > 1 else Split(32, side // 2))
    tall = survey.fit(
        other, Split(min(256, survey.threads) // wide.threads, 2 * side // min(run, 2))
    )
    if min(wide.extent, tall.extent) >= 8:
        axes = tuple({lanes: wide, other: tall}.get(axis, Split()) for axis in survey.axes)
        plan = Schedule(axes, lanes, staged=staged(sites, None))
        yield Proposal(plan, sites[0].op, "it lies along another axis than the stores do")


def _jams(survey: Survey) -> Iterator[Proposal]:
    """Give each thread the items that share most, or at least a block that suits the launch."""
    lanes, hot = survey.lanes, survey.hot_loop
    is_short = any(survey.short_length(axis) for axis in survey.axes[1:])
    unrolled = hot if hot and not find(hot, scf.ForOp) and survey.can_split(hot, False) else None
    model = JamModel(survey, lanes, Costs(partial(_access_cost, lanes), _REGISTERS // 2), unrolled)
    near = [x for x in survey.sites if x.is_near(lanes)]
    widest = _WIDEST_BYTES // max((x.op.dtype.itemsize for x in near), default=4)
    is_aligned = all(x.offsets[-1] % 4 == 0 for x in near if x.op.writes and x.steps[lanes] == 1)
    runs: list[int] = []

    def split(coordinate: Coordinate, items: int) -> Split | None:
        if not isinstance(coordinate, int):
            return Split(1, items, items)
        if coordinate != lanes:
            return Split(1, items, items)
        runs[:] = runs or [survey.aligned_run(near, lanes, widest) if is_aligned else 1]
        return Split(32, items, min(items, runs[0]))

    found = model.search(split)
    is_useful = len(found) > 1 and model.cost(found[-1]) * 1.2 < model.cost({})
    if not (survey.loops or survey.is_peeled) and found[-1].keys() == {survey.axes[-1]}:
        is_useful = False  # That is what `widen` does, with wider accesses.
    if not (is_useful or is_short or survey.is_peeled or lanes != survey.axes[-1]):
        return
    # Few items are better spread over many threads. Each question halves the candidates.
    sizes = [found[-1], *found[-3:0:-2]] if is_useful else []
    jam = next((x for x in sizes if survey.has_items(_BUSY // 2 * jams.item_count(x))), {})
    widest = 32 if len(survey.axes) > 1 else 128
    axes = survey.deal(lanes, jams.axes_of(jam), widest, 128, is_exact=True)
    plan = Schedule(axes, lanes, jams.loops_of(jam))
    reason = "neighbouring work items share loads" if jam else "that suits the launch's shape"
    yield Proposal(plan, hot or survey.function, reason)


def _access_cost(lanes: int, site: Site, jam: Jam) -> float:
    """Return the cost of one access: mostly that of the cache lines that a warp touches."""
    size, run = site.op.dtype.itemsize, jam.get(lanes, Split()).run
    unrolled = [x.run for loop, x in jams.loops_of(jam) if site.steps.get(loop) == 1]
    width = min(max(unrolled, default=1), _WIDEST_BYTES // size) if site.can_widen else 1
    if lanes not in site.steps:
        return _LINE_COST / 2 / width
    if site.is_far(lanes):
        return 16 * _LINE_COST / width
    moves_by_one = [x for x in site.loops if site.is_near(x)]
    is_wide = site.can_widen and all(jam.get(x, Split()).run >= run for x in moves_by_one)
    lines = math.ceil(32 * run * site.steps[lanes] * size / _LINE_BYTES)
    return _LINE_COST * lines / (run if is_wide else 1)
