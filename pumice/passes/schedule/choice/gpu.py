"""The schedules that suit a GPU, from the best to the least.

The numbers here were measured on an H100. They follow from a few facts that hold for
most GPUs: some hundred multiprocessors that each want several hundred threads, a cache that serves
128 bytes in the time of four arithmetic instructions, and a trip to memory of some 700 cycles.
"""

import itertools
import math
from collections.abc import Iterator
from functools import cache, partial

from xdsl.dialects import scf

from pumice.dialects.schedule import Schedule, Split
from pumice.passes.analyses.cell_lists import cell_loops
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.nests.legality import stays_together
from pumice.passes.analyses.nests.nest import Coordinate, exit_of, is_ragged
from pumice.passes.analyses.nests.products import narrow_factors
from pumice.passes.analyses.nests.sites import Site
from pumice.passes.analyses.nests.trips import trip_of
from pumice.passes.rewriting import find
from pumice.passes.schedule.choice import folds, jams
from pumice.passes.schedule.choice.jams import Costs, Jam, JamModel
from pumice.passes.schedule.choice.survey import (
    Product,
    Proposal,
    Survey,
    length_of_body,
    power_below,
    staged,
)

_BUSY = 1 << 16
"""So many threads keep a large GPU busy."""
_LINE_BYTES, _LINE_COST, _WIDEST_BYTES = 128, 4, 16
_REGISTERS = 64
_LEAST_SPEEDUP = 1.15
_START_COST = 160
"""What it costs to start a warp, and to wait for its first loads."""
_BYTE_COST = 9
"""What it costs to move a byte for each lane between memory and the cache."""
# For a product: the fewest items in the launch, a thread's items along each side, the block's
# threads, and the longest chunk. Fewer items are cut finer, and wait longer for each chunk.
_TILINGS = (
    (3 << 20, 8, 256, 8),
    (3 << 17, 4, 256, 32),
    (1 << 16, 2, 256, 64),
    (1 << 14, 1, 256, 64),
    (0, 1, 64, 128),
)
_MAX_TILED_OPS, _MAX_JAMMED_OPS = 160, 1400
_TENSOR_ROWS = (Split(64, 4), Split(32, 2), Split(8, 2))
_TENSOR_COLUMNS = (Split(4, 16, 2), Split(4, 4, 2))


def proposals(survey: Survey) -> Iterator[Proposal]:
    if survey.nest.has_folds:
        yield from folds.on_gpu(survey)
    if survey.product:
        yield from _tensor_tiles(survey, survey.product)
        yield from _tiles(survey, survey.product)
    yield from _teams(survey)
    yield from _transposes(survey)
    yield from _jams(survey)


def _tensor_tiles(survey: Survey, product: Product) -> Iterator[Proposal]:
    loop, rows, columns = product.loop, product.rows, product.columns
    if not (survey.limits.has_tensor_cores and isinstance(columns, int) and narrow_factors(loop)):
        return
    is_large = survey.function.fastmath and survey.has_items(1 << 21)
    sites = staged([*product.by_row, *product.by_column], loop)
    for tall, wide in itertools.product(_TENSOR_ROWS[0 if is_large else 1 :], _TENSOR_COLUMNS):
        axes = survey.splits({rows: tall, columns: wide})
        for length in (32, 16):
            plan = Schedule(axes, columns, (), ((loop, length),), sites, (loop,), (loop,))
            if not survey.allows(plan):
                return
            fits = survey.suits(rows, tall.extent) and survey.suits(columns, wide.extent)
            if fits and survey.has_trips(loop, length):
                yield Proposal(plan, loop, "it adds up products of narrow floats")


def _tiles(survey: Survey, product: Product) -> Iterator[Proposal]:
    """Stage both groups of a product's loads, and give each thread a square of its items."""
    loop, rows, columns = product.loop, product.rows, product.columns
    if isinstance(columns, int):
        _, side, threads, chunk = next(x for x in _TILINGS if not x[0] or survey.has_items(x[0]))
    elif survey.can_split(columns, among_threads=True) and survey.has_trips(columns, 16):
        side, threads, chunk = (8 if survey.has_items(_BUSY // 2) else 2), 256, 8
    else:
        return
    most = survey.most_items(loop, _REGISTERS, _MAX_TILED_OPS)
    across = min(side, 1 << most.bit_length() // 2)
    down = min(side, most // across)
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
    axes = survey.splits(splits)
    sites = staged([*product.by_row, *product.by_column, *product.common], loop)
    if math.prod(Schedule(axes, lanes, trips).block) < 32:
        return
    for length in (n for n in (128, 64, 32, 16, 8) if n <= chunk):
        plan = Schedule(axes, lanes, trips, ((loop, length),), sites, (loop,))
        if survey.allows(plan) and survey.has_trips(loop, length):
            yield Proposal(plan, loop, "its loads are the same for many work items")


def _square(threads: int, items: int) -> Split:
    return Split(threads, items, min(items, 4))


def _teams(survey: Survey) -> Iterator[Proposal]:
    """Share out long loops, if each item walks a row, or the items are too few to fill the GPU."""
    hot = survey.hot_loop or next(iter(survey.loops), None)
    if hot is None:
        return
    walks = any(survey.walks_rows(x) for x in (*enclosing(hot), hot) if isinstance(x, scf.ForOp))
    # The rows of a product are read by many items, and so come from the cache in any case.
    if (not walks or survey.product) and survey.has_items(2 * _BUSY):
        return
    loops: list[scf.ForOp] = []
    for loop in reversed(survey.loops):  # inner loops first
        is_free = not any(loop.is_ancestor(inner) for inner in loops)
        if is_free and survey.has_trips(loop, 6 if walks and not _is_nested(loop) else 32):
            loops += [loop] if survey.can_split(loop, among_threads=True) else []
    main = next((loop for loop in loops if loop.is_ancestor(hot)), None)
    if main is None:
        return
    if not walks and survey.has_items(_BUSY // 2):
        # Half a GPU's threads are enough, unless slow arithmetic makes each of them wait.
        trip = trip_of(survey.nest, main)
        if sum(map(jams.cost_of, trip.head)) < 2 * len(trip.chain) + 16:
            return
    size = min(_team_size(survey, main, walks, len(loops)), survey.function.warp_size)
    if not all(stays_together(survey.nest, loop) for loop in loops):
        size = survey.function.warp_size
        if not survey.has_trips(main, size * (16 if survey.has_items(2 * _BUSY) else 2)):
            return
    axes = survey.deal(survey.lanes, {}, 128, 128, team=size)
    trips = tuple((loop, _share(survey, loop, size, len(loops))) for loop in loops)
    is_starved = not survey.has_items(4 * _BUSY // size)
    ahead = tuple(x for x in loops if is_starved and not exit_of(x))
    reason = "each work item walks a row" if walks else "there are too few work items"
    yield Proposal(Schedule(axes, survey.lanes, trips, ahead=ahead), main, reason)


def _is_nested(loop: scf.ForOp) -> bool:
    return any(isinstance(outer, scf.ForOp) for outer in enclosing(loop))


def _team_size(survey: Survey, loop: scf.ForOp, walks: bool, passes: int) -> int:
    if not survey.has_items(_BUSY // 16) and survey.has_trips(loop, 256):
        # Where neighbouring items read neighbouring memory, a warp should still hold two of them.
        is_coalesced = any(x.is_near(survey.lanes) and x.is_far(loop) for x in survey.sites)
        return 16 if is_coalesced else 32
    if not walks:
        return next((n for n in (2, 4) if survey.has_items(_BUSY // n)), 8)
    # With several passes, few enough rows should be under way to stay in the cache between them.
    if (passes > 1 or find(loop, scf.ForOp)) and survey.has_trips(loop, 512):
        return 32
    return next((n for n, trips in ((8, 64), (4, 24)) if survey.has_trips(loop, trips)), 2)


def _share(survey: Survey, loop: scf.ForOp, threads: int, passes: int) -> Split:
    """Return how many trips each thread of a team takes in a round, and how many in a run."""
    trip, rows = trip_of(survey.nest, loop), survey.walks_rows(loop)
    most = min(max(256 // length_of_body(loop), 1), 32)
    if find(loop, scf.ForOp):
        return Split(threads)
    is_relayed, is_starved = trip.is_relayed, not survey.has_items(2 * _BUSY // threads)
    run, items = (4, 4) if is_relayed else (1, 4)
    if is_ragged(survey.nest, loop):
        run = items = 8  # Its rounds are mostly cut short, so there should be few of them.
    elif rows:
        run = min(_WIDEST_BYTES // max(x.op.dtype.itemsize for x in rows), 8)
        run = run if survey.aligned_run(rows, None, 4) == 4 else 1
        items = max(run, 4) * (1 if exit_of(loop) else 4 if is_starved else 2)
        if passes > 1 and threads == 32:
            run, items = 8, 32
    if is_relayed and not survey.has_items(_BUSY // threads):
        # The chain's latency decides, and a lane's turn costs as much as six of its trips.
        run = items = 32 if not rows else 16
    items = min(items, power_below(most))
    if is_ragged(survey.nest, loop):
        items = items if survey.has_trips(loop, threads * items // 2 + 1) else items // 2
    else:
        choices = (n for n in (32, 16, 8, 4, 2) if n == items or (n < items and n != 16))
        items = next((n for n in choices if survey.fills_rounds(loop, threads * n)), 1)
    return Split(threads, items, min(run, items))


def _transposes(survey: Survey) -> Iterator[Proposal]:
    """Stage the loads that lie along another axis than the stores do."""
    if not survey.crossing:
        return
    lanes, (other, sites) = survey.lanes, survey.crossing
    side = 4 if max(x.op.dtype.itemsize for x in sites) * len(sites) <= 4 else 2
    run = survey.aligned_run([x for x in survey.sites if x.is_near(lanes)], lanes, side)
    wide = survey.fit(lanes, Split(16, side, run) if run > 1 else Split(32, side // 2))
    tall = survey.fit(
        other, Split(min(256, survey.limits.threads) // wide.threads, 2 * side // min(run, 2))
    )
    if wide.extent >= 8 and tall.extent >= 32:
        axes = survey.splits({lanes: wide, other: tall})
        plan = Schedule(axes, lanes, staged=staged(sites, None))
        yield Proposal(plan, sites[0].op, "it lies along another axis than the stores do")


def _jams(survey: Survey) -> Iterator[Proposal]:
    """Give each thread the items that share most, or at least a block that suits the launch."""
    lanes, found = survey.lanes, [] if _suits_widening(survey) else _useful_jams(survey)
    is_short = any(survey.short_length(axis) for axis in survey.axes[1:])
    # A block lasts as long as its slowest item, so uneven items are better in small blocks.
    is_uneven = any(is_ragged(survey.nest, loop) for loop in survey.loops)
    if not (found or is_short or is_uneven or survey.is_peeled or lanes != survey.axes[-1]):
        return
    # Few items are better spread over many threads.
    jam = next((x for x in found if survey.has_items(_BUSY // 2 * jams.item_count(x))), {})
    is_square = survey.is_peeled or jam.get(lanes, Split()).run > 1 or bool(survey.loops)
    widest = 32 if is_square and len(survey.axes) > 1 else 128
    total = 128 if survey.is_long(lanes, 64) else 256
    if len(survey.axes) == 1 and cell_loops(survey.function):
        widest = total = 256  # A larger block finds more of its neighbours' cells in the cache.
    axes = survey.deal(lanes, jams.axes_of(jam), widest, total, is_exact=True)
    reason = "neighbouring work items share loads" if jam else "that suits the launch's shape"
    plan = Schedule(axes, lanes, jams.loops_of(jam))
    yield Proposal(plan, survey.hot_loop or survey.function, reason)


def _suits_widening(survey: Survey) -> bool:
    """Return whether a kernel only streams through memory, for which `widen` does better.

    If a load lies along another axis, the square block that `widen` leaves shares its sectors.
    """
    lanes, sites = survey.lanes, survey.sites
    if survey.loops or survey.is_peeled:
        return False
    is_streaming = all(x.slopes[lanes] and x.is_near(lanes) for x in sites if lanes in x.steps)
    has_rows = len({(x.family, x.offsets[:-1]) for x in sites}) > len({x.family for x in sites})
    is_plain = is_streaming and not has_rows and sum(lanes not in x.steps for x in sites) <= 2
    return bool(survey.crossing) or (is_plain and any(x.steps.get(lanes) == 1 for x in sites))


def _useful_jams(survey: Survey) -> list[Jam]:
    """Return the best jam, and then some that are each a quarter as large. Few variants result."""
    lanes, hot = survey.lanes, survey.hot_loop
    is_innermost = hot and not find(hot, scf.ForOp) and survey.can_split(hot, among_threads=False)
    access = partial(_access_cost, lanes)
    costs = Costs(access, _REGISTERS // 2, _MAX_JAMMED_OPS, start=_START_COST, byte=_BYTE_COST)
    model = JamModel(survey, costs, hot if is_innermost else None)

    @cache
    def has_runs() -> bool:
        near = [x for x in survey.sites if x.is_near(lanes)]
        stores = (x for x in near if x.op.writes and x.steps[lanes] == 1)
        widest = _WIDEST_BYTES // max((x.op.dtype.itemsize for x in near), default=4)
        is_in_step = all(x.offsets[-1] % 4 == 0 for x in stores)
        return is_in_step and survey.aligned_run(near, lanes, widest) > 1

    def split(coordinate: Coordinate, items: int) -> Split | None:
        is_short = not survey.is_long(lanes, 64)
        if coordinate != lanes:  # Many short rows to a thread would scatter a block's accesses.
            return None if is_short and not survey.loops and items > 2 else Split(1, items, items)
        if is_short:  # A warp should take the whole of a short row.
            return None
        return Split(32, items, min(items, 4) if has_runs() else 1)

    found = model.search(split)
    is_useful = model.cost(found[-1]) * _LEAST_SPEEDUP < model.cost({})
    return found[:0:-2] if is_useful else []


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
