"""The schedules for a kernel whose loops are folds, such as an array reduction's.

Such a kernel mostly waits for memory. So each thread should have some 64 bytes of loads in flight,
and a warp's loads should be neighbours: along a row if its items are, and otherwise across rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.dialects import scf

from pumice.dialects import schedule
from pumice.dialects.schedule import Schedule, Split
from pumice.language.signature import WARP_SIZE
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.nests.estimates import work_at_least
from pumice.passes.analyses.nests.folds import Fold, fold_of
from pumice.passes.analyses.nests.sites import Site
from pumice.passes.base import assume, prefer
from pumice.passes.rewriting import find, select
from pumice.passes.schedule.choice.survey import Proposal, Survey, length_of_body, power_below
from pumice.plan.formulas import chain, leaf

_WIDEST_BYTES, _BYTES_IN_FLIGHT = 16, 64
_MAX_ROUND_OPS = 900
_SCALAR_OPS = 10
"""On a CPU, a longer trip is quicker in a vector, even one that is nearly empty."""
_BLOCK, _LARGEST_BLOCK = 256, 1024
_BUSY = 1 << 17
"""So many threads keep a large GPU's memory busy."""
_SMALL_WORK = 1 << 16
"""A launch of fewer trips is over in microseconds, so few variants matter more than the best."""


@dataclass(frozen=True)
class _Kernel:
    """What the choice depends on."""

    survey: Survey
    loops: list[scf.ForOp]
    """Those to split. The first is the fold with the most to read."""
    fold: Fold
    sites: list[Site]
    """The first loop's accesses that move from trip to trip."""
    across: int | None
    """The axis along which neighbouring items read neighbours, unless each walks a row."""
    arrives: bool

    @staticmethod
    def of(survey: Survey) -> "_Kernel | None":
        outermost = [x for x in survey.loops if not select(enclosing(x), scf.ForOp)]
        loops = [x for x in outermost if survey.can_split(x, among_threads=True)]
        if not loops or not (fold := fold_of(loops[0])):
            return None
        sites = [x for x in survey.sites if loops[0] in x.steps]
        columns = [x for x in sites if x.steps[loops[0]] != 1]
        across = (n for x in columns for n in reversed(survey.axes) if x.is_near(n))
        arrives = bool(find(survey.function, schedule.ArriveOp))
        return _Kernel(survey, loops, fold, sites, next(across, None), arrives)

    @property
    def itemsize(self) -> int:
        return max((x.op.array_type.dtype.itemsize for x in self.sites), default=4)

    @property
    def is_small(self) -> bool:
        function = self.survey.function
        return not prefer(self.survey.context, function, work_at_least(function, _SMALL_WORK))

    def most_trips(self, wanted: int) -> int:
        """Return how many trips a round may have before its code grows too long."""
        length = max(length_of_body(loop) for loop in self.loops)
        return min(wanted, power_below(_MAX_ROUND_OPS // length))

    def trips_up_to(self, least: int, most: int) -> int:
        """Return the power of two that the trips do not exceed, within some bounds."""
        while least < most and self.survey.has_trips(self.loops[0], least + 1):
            least *= 2
        return least

    def aligned_run(self, sites: list[Site], most: int) -> int:
        """Return how many neighbours can be read at once, in all these accesses."""
        function = self.survey.function
        sizes = {function.name_of(x.op.array): x.op.array_type.dtype.itemsize for x in sites}
        pitches = dict.fromkeys(x for site in sites for x in site.pitches)
        for run in (n for n in (16, 8, 4, 2) if n <= most and sites):
            needs = [leaf("address", x).multiple_of(run * size) for x, size in sizes.items()]
            needs += (x.multiple_of(run) for x in pitches)
            if assume(self.survey.context, function, chain("and", needs)):
                return run
        return 1

    def proposal(self, axes: tuple[Split, ...], lanes: int, split: Split) -> Proposal:
        is_outer = self.across is not None and split.threads > 1 and axes[lanes].threads > 1
        trips = tuple((loop, split) for loop in self.loops)
        reason = "its trips may be combined in any grouping"
        return Proposal(Schedule(axes, lanes, trips, team_is_outer=is_outer), self.loops[0], reason)


def on_gpu(survey: Survey) -> Iterator[Proposal]:
    if kernel := _Kernel.of(survey):
        for block in (n for n in (_LARGEST_BLOCK, _BLOCK, 64) if n <= survey.limits.threads):
            if kernel.across is None:
                yield _along_rows(kernel, block)
            else:
                yield _across_rows(kernel, kernel.across, block)


def _along_rows(kernel: _Kernel, most_threads: int) -> Proposal:
    """Give a row to as many threads as take it in one round, or else to a block."""
    survey, warp = kernel.survey, kernel.survey.function.warp_size
    if kernel.is_small:
        team = min(_BLOCK, most_threads) if survey.has_trips(kernel.loops[0], 257) else warp
        items = kernel.most_trips(8)
        split = Split(team, items, items if kernel.fold.in_order else 1)
        return kernel.proposal(survey.splits({}), survey.lanes, split)
    streams = [x for x in kernel.sites if x.steps[kernel.loops[0]] == 1]
    is_plain = all(x.slopes[kernel.loops[0]] for x in streams)
    widest = kernel.most_trips(_WIDEST_BYTES // kernel.itemsize if is_plain else 1)
    run = kernel.aligned_run(streams, widest)
    items = kernel.most_trips(max(min(_BYTES_IN_FLIGHT // kernel.itemsize, 16), 2 * run))
    row = kernel.trips_up_to(16, _LARGEST_BLOCK * items)
    # A sector's worth of threads, so that none of what a warp fetches is wasted.
    team = max(row // items, min(32 // (run * min(kernel.itemsize, 16)), 8, row // run))
    is_held = len(kernel.loops) > 1 and not kernel.arrives
    if team > _BLOCK and not is_held and survey.has_items(_BUSY // _LARGEST_BLOCK * 2):
        team = _BLOCK
    team = min(team, most_threads)
    items = min(items, max(row // team, run))
    split = Split(team, items, items if kernel.fold.in_order else run)
    rows = 1 if kernel.arrives else max(_BLOCK // 2 // team, 1)
    axes = survey.deal(survey.lanes, {}, rows, rows * team, team=team)
    return kernel.proposal(axes, survey.lanes, split)


def _across_rows(kernel: _Kernel, lanes: int, most_threads: int) -> Proposal:
    """Give a warp neighbouring columns, and share their rows among the warps of a block."""
    survey, loop = kernel.survey, kernel.loops[0]
    is_plenty = survey.has_items(_BUSY // 8) and survey.is_long(lanes, 128)
    columns = [x for x in kernel.sites if x.steps.get(lanes) == 1]
    run = kernel.aligned_run(columns, min(_WIDEST_BYTES // kernel.itemsize, 4)) if is_plenty else 1
    if length := survey.short_length(lanes):
        wide = Split(length)
    else:
        wide = survey.fit(lanes, Split(32, run, run))
    items = max(kernel.most_trips(16) // wide.items * (1 + (wide.items > 2)), 1)
    if survey.has_items(_BUSY * wide.items) and not (kernel.arrives or survey.has_trips(loop, 257)):
        axes = survey.deal(lanes, {lanes: wide}, _BLOCK // 2, _BLOCK // 2)
        return kernel.proposal(axes, lanes, Split(1, items, items))
    block = min(
        _BLOCK if survey.has_items(_BUSY // _BLOCK * wide.extent) else _LARGEST_BLOCK, most_threads
    )
    team = max(power_below(block // wide.threads), 2)
    team = min(team, kernel.trips_up_to(4 * min(team, 8), 4 * team) // 4)
    items = min(items, kernel.trips_up_to(4 * team, items * team) // team)
    split = Split(team, items, items if kernel.fold.in_order else 1)
    return kernel.proposal(survey.splits({lanes: wide}), lanes, split)


def on_cpu(survey: Survey) -> Iterator[Proposal]:
    """Lay a vector's lanes along each row or across the rows, wherever they read neighbours."""
    if not (kernel := _Kernel.of(survey)):
        return
    loop, lanes = kernel.loops[0], kernel.across
    is_light = len(loop.results) == 1
    if lanes is None and not survey.has_trips(loop, 32 if is_light and kernel.itemsize > 2 else 96):
        return  # Joining the lanes would cost more than transposing the rows, as other loops do.
    count = 8 if survey.has_items(1 << 10) and not survey.has_trips(loop, 1024) else 1
    if lanes is None and not kernel.fold.in_order:
        items = kernel.most_trips(4) if survey.has_trips(loop, 4 * WARP_SIZE) else 1
        axes = survey.deal(survey.lanes, {}, count, count * WARP_SIZE, team=WARP_SIZE)
        yield kernel.proposal(axes, survey.lanes, Split(WARP_SIZE, items))
    suits_scalars = is_light and length_of_body(loop) <= _SCALAR_OPS
    if lanes is not None and survey.is_long(lanes, 8 if suits_scalars else 2):
        columns = 4 if is_light and survey.suits(lanes, 4 * WARP_SIZE) else 1
        length = survey.short_length(lanes)
        wide = (
            Split(power_below(length)) if length else survey.fit(lanes, Split(WARP_SIZE, columns))
        )
        items = kernel.most_trips(8 if columns == 1 else 4)
        yield kernel.proposal(survey.splits({lanes: wide}), lanes, Split(1, items, items))
    length = survey.short_length(lanes) if lanes is not None else None
    jam = {lanes: Split(1, length, length)} if lanes is not None and length else {}
    axes = survey.deal(survey.lanes, jam, 1 if jam else count, count, is_exact=True)
    items = max(kernel.most_trips(16) // power_below(2 * (length or 1)), 1)
    yield kernel.proposal(axes, survey.lanes, Split(1, items, items))._replace(is_scalar=True)
