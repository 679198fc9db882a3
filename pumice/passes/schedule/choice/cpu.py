"""The schedules that suit a CPU, from the best to the least.

The first choice is where a vector's lanes lie: across work items, along a loop, or nowhere. Blocks
are what the cores share out, so they are small where each item has much to do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from xdsl.dialects import scf
from xdsl.ir import Operation

from pumice.dialects import kernel
from pumice.dialects.schedule import Schedule, Split
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.cell_lists import cell_loops
from pumice.passes.analyses.nests.nest import exit_of
from pumice.passes.analyses.nests.sites import Site, weight_of
from pumice.passes.analyses.nests.trips import trip_of
from pumice.passes.channels import LOOPS, controls_of
from pumice.passes.effects import is_pure
from pumice.passes.rewriting import body_of, find, select
from pumice.passes.schedule.choice import folds, jams
from pumice.passes.schedule.choice.jams import Costs, Jam, JamModel
from pumice.passes.schedule.choice.survey import (
    Product,
    Proposal,
    Survey,
    staged,
)

_GATHER_COST = 48
_BYTE_COST = 3
_CACHED_ITEMS = 1 << 19
"""A launch of fewer items is taken to find its arrays in the cache."""
_ROW_CHUNK = 16
"""A cache line of each row at a time keeps loads under way while the last chunk is used."""
_SCALAR_COST = 10
"""The cost of one operation for each of 32 items in turn, where that of a vector is 1."""
_MISS_COST = 12
"""The operations that scalar code loses, on average, at a branch that it cannot predict."""
_MAX_TILED_OPS, _MAX_JAMMED_OPS = 200, 600


@dataclass(frozen=True)
class Vectors:
    """A processor's vector registers."""

    lanes: int
    """The 32-bit lanes of two registers, which is what keeps its arithmetic units busy."""
    spare: int
    """How many such pairs it can spare for a loop's variables."""


def proposals(survey: Survey, vectors: Vectors) -> Iterator[Proposal]:
    if survey.nest.has_folds:
        yield from folds.on_cpu(survey)
    if survey.hot_loop and survey.hot_loop in cell_loops(survey.function):
        yield _across_cells(survey, survey.hot_loop, vectors)
    if survey.product:
        yield from _tiles(survey, survey.product, vectors)
    if walking := [loop for loop in survey.loops if survey.walks_rows(loop)]:
        yield from _along_loops(survey, walking)
        if not all(map(_is_light_update, walking)):
            yield from _across_rows(survey, walking)
    yield from _transposes(survey)
    yield from _jams(survey, vectors)


def _across_cells(survey: Survey, loop: scf.ForOp, vectors: Vectors) -> Proposal:
    """Give each lane an item. `vectorize` sweeps a loop over cells, and needs no gathers for it.

    A vector is one register, since more lanes would have more cells between them.
    """
    axes = survey.splits({survey.lanes: survey.fit(survey.lanes, Split(vectors.lanes // 2))})
    return Proposal(Schedule(axes, survey.lanes), loop, "neighbouring work items share cells")


def _tiles(survey: Survey, product: Product, vectors: Vectors) -> Iterator[Proposal]:
    """Block a product for the registers, and pack the operand that lies along the lanes."""
    loop, lanes, other, sites = product.loop, product.columns, product.rows, product.by_column
    if not isinstance(lanes, int) or not survey.suits(lanes, 16):
        lanes, other, sites = product.rows, product.columns, product.by_row
    if not isinstance(other, int) and not survey.can_split(other, among_threads=False):
        return
    most = survey.most_items(loop, vectors.spare, _MAX_TILED_OPS)
    is_large = isinstance(other, int) and survey.has_items(1 << 16)
    across = 2 if most >= 8 and is_large and survey.suits(lanes, 2 * vectors.lanes) else 1
    wide, down = survey.fit(lanes, Split(vectors.lanes, across)), most // across
    if wide.threads < 8:
        return
    if isinstance(other, int):
        splits = {lanes: wide, other: survey.fit(other, Split(32 if is_large else 4, down, down))}
        trips = ()
    else:
        while down > 1 and not survey.has_trips(other, down):
            down //= 2
        splits, trips = {lanes: wide}, ((other, Split(1, down, down)),)
    axes = survey.splits(splits)
    for length in (128, 16):
        plan = Schedule(axes, lanes, trips, ((loop, length),), staged(sites, loop))
        if survey.allows(plan) and survey.has_trips(loop, length * (1 + (length > 16))):
            yield Proposal(plan, loop, "its loads are the same for many work items")


def _along_loops(survey: Survey, walking: list[scf.ForOp]) -> Iterator[Proposal]:
    """Lay the lanes along each item's row, unless its trips form a chain that must run in order."""
    loops: list[scf.ForOp] = []
    for loop in reversed(walking):  # inner loops first
        if any(loop.is_ancestor(inner) for inner in loops):
            continue
        if survey.has_trips(loop, WARP_SIZE) and survey.can_split(loop, among_threads=True):
            loops.append(loop)
    trips = [trip_of(survey.nest, loop) for loop in loops]
    is_covered = all(any(x.is_ancestor(y) or y.is_ancestor(x) for x in loops) for y in walking)
    if is_covered and all(trip.selects for trip in trips):
        count = 8 if survey.has_items(1 << 10) else 1
        axes = survey.deal(survey.lanes, {}, count, count * WARP_SIZE, team=WARP_SIZE)
        plan = Schedule(axes, survey.lanes, tuple((loop, Split(WARP_SIZE)) for loop in loops))
        yield Proposal(plan, loops[0], "each work item walks a row")


def _is_light_update(loop: scf.ForOp) -> bool:
    """Return whether a loop stores, and computes too little to pay for two transposes."""
    arithmetic = [op for op in find(loop, Operation) if op.operands and is_pure(op)]
    return bool(find(loop, kernel.StoreOp)) and sum(map(jams.cost_of, arithmetic)) <= 4


def _across_rows(survey: Survey, walking: list[scf.ForOp]) -> Iterator[Proposal]:
    """Give each lane a row, and transpose the rows a chunk at a time."""
    loops = [x for x in walking if survey.has_trips(x, _ROW_CHUNK)]
    own = {x: [site for site in survey.walks_rows(x) if site.loops[-1] is x] for x in loops}
    # Stores to rows that are not aligned take two cache lines each, and fewer can be under way.
    stores = [site for sites in own.values() for site in sites if site.op.writes]
    count = 8 if stores and survey.aligned_run(stores, None, 4) < 4 else 16
    wide = survey.fit(survey.lanes, Split(count if survey.has_items(64) else 4))
    axes = survey.splits({survey.lanes: wide})
    chunks = tuple((loop, _ROW_CHUNK) for loop in loops if own[loop])
    if chunks and wide.threads >= 4:
        sites = tuple(x for loop in loops for x in staged(own[loop], loop))
        plan = Schedule(axes, survey.lanes, chunks=chunks, staged=sites)
        yield Proposal(plan, chunks[0][0], "each work item walks a row")


def _transposes(survey: Survey) -> Iterator[Proposal]:
    if not survey.crossing:
        return
    lanes, (other, sites) = survey.lanes, survey.crossing
    wide, tall = survey.fit(lanes, Split(16, 4)), survey.fit(other, Split(16))
    if min(wide.threads, tall.threads) >= 8:
        axes = survey.splits({lanes: wide, other: tall})
        plan = Schedule(axes, lanes, staged=staged(sites, None))
        yield Proposal(plan, sites[0].op, "it lies along another axis than the stores do")


def _jams(survey: Survey, vectors: Vectors) -> Iterator[Proposal]:
    """Give each thread the items that share most, as vectors or, if those gather, as scalars."""
    lanes, length = survey.lanes, survey.short_length(survey.lanes)
    is_flat = len(survey.axes) == 1 or survey.is_long(lanes, 2048 if survey.is_peeled else 192)
    # Short rows are cut into vectors of one register, which waste fewer lanes.
    width = WARP_SIZE if is_flat or (not length and survey.suits(lanes, WARP_SIZE)) else 16
    registers, byte = width // 16, _BYTE_COST if survey.has_items(_CACHED_ITEMS) else 0
    costs = Costs(
        partial(_access_cost, lanes),
        max(vectors.spare * vectors.lanes // width, 1),
        _MAX_JAMMED_OPS,
        latency=8 / registers,
        uniform=0.5 / registers,
        byte=byte * (length or WARP_SIZE) / WARP_SIZE,
    )
    model = JamModel(survey, costs)
    # More items would wait for the last to leave a loop, or scatter to more lines than are cached.
    scatters = any(x.loops and x.op.writes and x.is_far(lanes) for x in survey.sites)
    found: list[Jam] = [{}]
    if not scatters and not any(map(exit_of, survey.loops)):
        found = model.search(lambda x, n: Split(width, n) if x == lanes else Split(1, n, n))
    scalar = JamModel(survey, Costs(lambda *_: 1, 8, _MAX_JAMMED_OPS // 2, latency=12))
    filled = (length or width) / width / (1 + any(_is_uneven(survey, x) for x in survey.loops))
    vector_cost = (model.cost(found[-1]) - model.traffic) / filled
    scalar_cost = scalar.cost({}) + _MISS_COST * sum(map(weight_of, _branches_on_data(survey)))
    if is_scalar := scalar_cost * _SCALAR_COST < vector_cost and length != 1:
        found, width = scalar.search(lambda _, n: Split(1, n, n)), 1

    is_plain = lanes == survey.axes[-1] and not any(map(survey.short_length, survey.axes[1:]))
    if (
        is_plain
        and len(found) == 1
        and not (is_scalar or survey.is_peeled or find(survey.function, LOOPS))
    ):
        return
    jam = next((x for x in found[:0:-2] if survey.has_items(4 * width * jams.item_count(x))), {})
    # A block should be worth its start, yet short enough that each core gets some.
    total = 256 if survey.has_items(1 << 14) else max(width, 4 if survey.has_items(256) else 1)
    widest = total if is_flat or is_scalar else width
    axes = survey.deal(lanes, jams.axes_of(jam), widest, total, is_exact=True)
    if not is_scalar and axes[lanes].threads < min(length or 8, 8):
        axes = survey.deal(lanes, {}, widest, total, is_exact=True)
    reason = "neighbouring work items share loads" if jam else "that suits the launch's shape"
    reason = "a vector's accesses would be scattered" if is_scalar else reason
    yield Proposal(Schedule(axes, lanes), survey.hot_loop or survey.function, reason, is_scalar)


def _branches_on_data(survey: Survey) -> list[scf.IfOp]:
    """Return those that guard a store, and so cannot become selects, in loops with no exit."""
    loops = (loop for loop in survey.loops if not exit_of(loop))
    branches = (x for loop in loops for x in select(body_of(loop.body.block), scf.IfOp))
    return [x for x in branches if x.cond in survey.nest.loaded and find(x, kernel.StoreOp)]


def _is_uneven(survey: Survey, loop: scf.ForOp) -> bool:
    """Return whether neighbouring items make different numbers of trips, which idles lanes."""
    return bool(exit_of(loop)) or not survey.nest.loaded.isdisjoint(controls_of(loop))


def _access_cost(lanes: int, site: Site, jam: Jam) -> float:
    if lanes not in site.steps:
        return 0.5
    if site.is_far(lanes) or not site.slopes[lanes]:
        return _GATHER_COST * (1 + site.op.writes)
    # Far strides defeat the prefetcher, unless a thread takes a long stretch of each row.
    stretch = jam.get(lanes, Split()).items
    is_column = any(site.is_far(loop) for loop in site.loops[-1:])
    return 1.5 * site.steps[lanes] + (16 / stretch if is_column else 0)
