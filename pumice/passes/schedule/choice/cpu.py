"""The schedules that suit a CPU, from the best to the least.

The first choice is where a vector's lanes lie: across work items, along a loop, or nowhere. Blocks
are what the cores share out, so they are small where each item has much to do.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from xdsl.dialects import scf

from pumice.dialects.schedule import Schedule, Split
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.nests.nest import exit_of
from pumice.passes.analyses.nests.sites import Site
from pumice.passes.analyses.nests.trips import trip_of
from pumice.passes.channels import LOOPS, controls_of
from pumice.passes.rewriting import find
from pumice.passes.schedule.choice import jams
from pumice.passes.schedule.choice.jams import Costs, Jam, JamModel
from pumice.passes.schedule.choice.survey import (
    Product,
    Proposal,
    Survey,
    length_of_body,
    staged,
)

_GATHER_COST = 48
_SCALAR_COST = 10
"""The cost of one operation for each of 32 items in turn, where that of a vector is 1."""
_MAX_TILED_OPS, _MAX_JAMMED_OPS = 200, 600


@dataclass(frozen=True)
class Vectors:
    """A processor's vector registers."""

    lanes: int
    """The 32-bit lanes of two registers, which is what keeps its arithmetic units busy."""
    spare: int
    """How many such pairs it can spare for a loop's variables."""


def proposals(survey: Survey, vectors: Vectors) -> Iterator[Proposal]:
    if survey.product:
        yield from _tiles(survey, survey.product, vectors)
    if walking := [loop for loop in survey.loops if survey.walks_rows(loop)]:
        yield from _along_loops(survey, walking)
        yield from _across_rows(survey, walking)
    yield from _transposes(survey)
    yield from _jams(survey, vectors)


def _tiles(survey: Survey, product: Product, vectors: Vectors) -> Iterator[Proposal]:
    """Block a product for the registers, and pack the operand that lies along the lanes."""
    loop, lanes, other, sites = product.loop, product.columns, product.rows, product.by_column
    if not isinstance(lanes, int) or not survey.suits(lanes, 16):
        lanes, other, sites = product.rows, product.columns, product.by_row
    if not isinstance(other, int) and not survey.can_split(other, among_threads=False):
        return
    most = min(vectors.spare // survey.words_carried(loop), _MAX_TILED_OPS // length_of_body(loop))
    most = 1 << max(most, 1).bit_length() - 1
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
    axes = tuple(splits.get(axis, Split()) for axis in survey.axes)
    for length in (128, 16):
        plan = Schedule(axes, lanes, trips, ((loop, length),), staged(sites, loop))
        if survey.allows(plan) and survey.has_trips(loop, length * (1 + (length > 16))):
            yield Proposal(plan, loop, "its loads are the same for many work items")
            return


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


def _across_rows(survey: Survey, walking: list[scf.ForOp]) -> Iterator[Proposal]:
    """Give each lane a row, and transpose the rows a chunk at a time."""
    wide = survey.fit(survey.lanes, Split(16 if survey.has_items(32) else 4))
    axes = tuple(wide if axis == survey.lanes else Split() for axis in survey.axes)
    chunks, sites = list[tuple[scf.ForOp, int]](), ()
    for loop in walking:
        own = [x for x in survey.walks_rows(loop) if x.loops[-1] is loop]
        if own and (
            length := next((n for n in (64, 16) if survey.has_trips(loop, n + n // 64 * 192)), 0)
        ):
            chunks.append((loop, length))
            sites += staged(own, loop)
    if chunks and wide.threads >= 4:
        plan = Schedule(axes, survey.lanes, chunks=tuple(chunks), staged=sites)
        yield Proposal(plan, chunks[0][0], "each work item walks a row")


def _transposes(survey: Survey) -> Iterator[Proposal]:
    lanes = survey.lanes
    crossing = [x for x in survey.sites if not x.loops and x.op.reads and x.is_far(lanes)]
    others = (axis for axis in survey.axes if any(x.is_near(axis) for x in crossing))
    if (other := next(others, None)) is None:
        return
    sites = [x for x in crossing if x.is_near(other)]
    wide, tall = survey.fit(lanes, Split(16, 4)), survey.fit(other, Split(64))
    if min(wide.threads, tall.threads) >= 8:
        axes = tuple({lanes: wide, other: tall}.get(axis, Split()) for axis in survey.axes)
        plan = Schedule(axes, lanes, staged=staged(sites, None))
        yield Proposal(plan, sites[0].op, "it lies along another axis than the stores do")


def _jams(survey: Survey, vectors: Vectors) -> Iterator[Proposal]:
    """Give each thread the items that share most, as vectors or, if those gather, as scalars."""
    lanes, hot, function = survey.lanes, survey.hot_loop, survey.function
    has_loops, length = bool(find(function, LOOPS)), survey.short_length(lanes)
    # Up to 16 lanes fit in one register, so such a vector costs half, and twice as many fit.
    halves = 1 if length else 2
    spare = max(vectors.spare * vectors.lanes // 16 // halves, 1)
    access = partial(_access_cost, survey, lanes)
    model = JamModel(
        survey, lanes, Costs(access, spare, _MAX_JAMMED_OPS, 8 / halves, 0.5 / halves), None
    )
    found = model.search(lambda x, n: Split(WARP_SIZE, n) if x == lanes else Split(1, n, n))
    scalar = JamModel(survey, lanes, Costs(lambda *_: 1, 8, _MAX_JAMMED_OPS // 2, latency=12), None)
    filled = (length or WARP_SIZE) / (16 * halves)
    if any(_is_ragged(survey, loop) for loop in survey.loops):
        filled /= 2
    is_scalar = scalar.cost({}) * _SCALAR_COST < model.cost(found[-1]) / filled and length != 1
    if is_scalar:
        found = scalar.search(lambda _, n: Split(1, n, n))
    is_short = any(survey.short_length(axis) for axis in survey.axes[1:])
    is_short |= survey.is_peeled
    if not (has_loops or is_scalar or is_short or len(found) > 1 or lanes != survey.axes[-1]):
        return
    width = 1 if is_scalar else WARP_SIZE
    jam = next((x for x in found[:0:-2] if survey.has_items(4 * width * jams.item_count(x))), {})
    # A block should be long enough to be worth its start, and short enough that each core gets some.
    total = 256 if survey.has_items(1 << 14) else max(width, 4)
    is_long = len(survey.axes) == 1 or (not survey.is_peeled and survey.suits(lanes, 2 * total))
    widest = total if is_long or is_scalar else WARP_SIZE
    axes = survey.deal(lanes, jams.axes_of(jam), widest, total, is_exact=True)
    if not is_scalar and axes[lanes].threads < min(length or 8, 8):
        axes = survey.deal(lanes, {}, total, total, is_exact=True)
    reason = "neighbouring work items share loads" if jam else "that suits the launch's shape"
    reason = "a vector's accesses would be scattered" if is_scalar else reason
    yield Proposal(Schedule(axes, lanes), hot or function, reason, is_scalar)


def _is_ragged(survey: Survey, loop: scf.ForOp) -> bool:
    """Return whether neighbouring items make different numbers of trips, and so leave lanes idle."""
    return bool(exit_of(loop)) or not survey.nest.loaded.isdisjoint(controls_of(loop))


def _access_cost(survey: Survey, lanes: int, site: Site, jam: Jam) -> float:
    if lanes not in site.steps:
        return 0.5
    if site.is_far(lanes) or not site.slopes[lanes]:
        return _GATHER_COST * (1 + (site.op.writes or site.op.dtype.itemsize < 4))
    # Far strides defeat the prefetcher, unless a thread takes a long stretch of each row.
    stretch = jam.get(lanes, Split()).items
    is_column = any(site.is_far(loop) for loop in site.loops[-1:])
    return 1.5 * site.steps[lanes] + (16 / stretch if is_column else 0)
