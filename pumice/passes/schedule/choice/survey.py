"""What the cost model knows of a kernel, and what it asks about the launch's sizes."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.context import Context
from xdsl.dialects import scf
from xdsl.ir import Operation

from pumice.dialects import kernel, schedule
from pumice.dialects.access import Access
from pumice.dialects.schedule import Schedule, Split
from pumice.dialects.types import bit_width
from pumice.language.python.lazy import cached_property
from pumice.passes.analyses.nests.estimates import item_count, trips_of
from pumice.passes.analyses.nests.legality import Limits, why_not
from pumice.passes.analyses.nests.nest import Coordinate, Nest, Obstacle, is_rare
from pumice.passes.analyses.nests.sites import Site, sites_of, weight_of
from pumice.passes.analyses.nests.trips import why_not_split
from pumice.passes.base import assume, prefer
from pumice.passes.rewriting import find, select
from pumice.plan.formulas import binary, chain

_EXACT_BELOW = 16
"""An axis with fewer items than this gets a block of exactly its length."""
_MAX_STAGED = 6
_MAX_COPIED_OPS = 4096


class Proposal(NamedTuple):
    schedule: Schedule
    op: Operation
    """The loop or the access that is the reason for it."""
    reason: str
    is_scalar: bool = False
    """On a CPU, whether each work item should run by itself, with no vectors."""


@dataclass(frozen=True)
class Product:
    """A loop whose loads fall in two groups, each the same along one of two coordinates.

    An m by n block of its items then needs m + n loads in each trip, not m * n.
    """

    loop: scf.ForOp
    rows: int
    columns: Coordinate
    by_row: list[Site]
    by_column: list[Site]
    common: list[Site]


class Survey:
    def __init__(self, context: Context, nest: Nest, limits: Limits) -> None:
        self.context, self.nest, self.function = context, nest, nest.function
        self.limits = limits
        self.sites = sites_of(context, nest)
        self.weights = {site: weight_of(site.op) for site in self.sites}
        self.axes = range(len(self.function.domain))
        self.obstacles: list[Obstacle] = []
        """What has stood in the way of the schedules that were tried."""

    @cached_property
    def lanes(self) -> int:
        """The axis along which most accesses are coalesced. Stores count twice."""

        def badness(axis: int) -> tuple[int, int, int]:
            far, near = (
                sum(w * (1 + x.op.writes) for x, w in self.weights.items() if test(x, axis))
                for test in (Site.is_far, Site.is_near)
            )
            return far, -near, -axis

        stores = [x for x in self.sites if x.op.writes]
        coalescing = [axis for axis in self.axes if stores and all(x.is_near(axis) for x in stores)]
        return min(coalescing or self.axes, key=badness)

    @cached_property
    def hot_loop(self) -> scf.ForOp | None:
        """The loop whose own body makes most accesses."""
        counts = Counter[scf.ForOp]()
        for site, weight in self.weights.items():
            counts.update({site.loops[-1]: weight} if site.loops else {})
        return next((loop for loop, _ in counts.most_common(1)), None)

    @cached_property
    def loops(self) -> list[scf.ForOp]:
        return [loop for loop in self.nest.loops if not is_rare(loop)]

    @cached_property
    def local_words(self) -> int:
        return sum(op.array_type.nbytes // 4 for op in select(self.nest.ops, kernel.LocalOp))

    def most_items(self, loop: scf.ForOp, registers: int, ops: int) -> int:
        """Return the power of two of items that a thread can take through a loop.

        Their variables must fit its registers, and their copies of the loop some number of `ops`.
        """
        arithmetic = length_of_body(loop) - len(find(loop, Access)) - 1
        limits = registers // (words_carried(loop) + self.local_words), ops // max(arithmetic, 1)
        return power_below(min(*limits, _MAX_COPIED_OPS // length_of_body(self.function)))

    @cached_property
    def crossing(self) -> tuple[int, list[Site]] | None:
        """Another axis than the lanes', and the loads outside loops that are coalesced along it."""
        far = [x for x in self.sites if not x.loops and x.op.reads and x.is_far(self.lanes)]
        found = ((axis, [x for x in far if x.is_near(axis)]) for axis in self.axes)
        return next((pair for pair in found if pair[1]), None)

    def splits(self, given: dict[int, Split]) -> tuple[Split, ...]:
        """Return the splits of all the axes, given those of some."""
        return tuple(given.get(axis, Split()) for axis in self.axes)

    @cached_property
    def is_peeled(self) -> bool:
        return any(schedule.EDGE in op.attributes for op in self.nest.ops)

    def walks_rows(self, loop: scf.ForOp) -> list[Site]:
        """Return the accesses that move along a row from trip to trip, a row for each item."""
        return [x for x in self.sites if x.is_near(loop) and x.is_far(self.lanes)]

    @cached_property
    def product(self) -> Product | None:
        if (loop := self.hot_loop) is None:
            return None
        sites = [x for x in self.sites if loop in x.loops and loop in x.steps]
        if any(x.op.writes or x.loops[-1] is not loop for x in sites) or not sites:
            return None
        pairs: list[tuple[int, Coordinate]] = [(x, self.lanes) for x in reversed(self.axes)]
        pairs += ((self.lanes, outer) for outer in reversed(sites[0].loops[:-1]))
        for rows, columns in pairs:
            groups = {
                key: [x for x in sites if (rows in x.steps, columns in x.steps) == key]
                for key in ((True, False), (False, True), (False, False), (True, True))
            }
            by_row, by_column, common, both = groups.values()
            if by_row and by_column and not both and len(sites) <= _MAX_STAGED:
                return Product(loop, rows, columns, by_row, by_column, common)
        return None

    def can_split(self, loop: scf.ForOp, among_threads: bool) -> bool:
        obstacle = why_not_split(self.nest, loop, among_threads)
        self.obstacles += [obstacle] if obstacle and among_threads else []
        return obstacle is None

    def allows(self, plan: Schedule) -> bool:
        obstacle = why_not(self.nest, plan, self.limits)
        self.obstacles += [obstacle] if obstacle and obstacle.op is not self.function else []
        return obstacle is None

    def has_items(self, least: int) -> bool:
        return prefer(self.context, self.function, item_count(self.function).at_least(least))

    def has_trips(self, loop: scf.ForOp, least: int) -> bool:
        trips = trips_of(self.function, loop)
        if all(part.head == "number" for part in trips.leaves()):
            return trips.evaluate(lambda part: part.args[0]) >= least
        return prefer(self.context, self.function, trips.at_least(least))

    def fills_rounds(self, loop: scf.ForOp, extent: int) -> bool:
        """Return whether few of a loop's trips are left over after its rounds of some length."""
        trips = trips_of(self.function, loop)
        is_whole = binary("and", binary("%", trips, extent).at_most(0), trips.at_least(1))
        return prefer(
            self.context, self.function, binary("or", trips.at_least(3 * extent), is_whole)
        )

    def is_long(self, axis: int, least: int) -> bool:
        return prefer(self.context, self.function, self.function.domain[axis].at_least(least))

    def suits(self, axis: int, extent: int) -> bool:
        """Return whether blocks of some length fit along an axis, and repeat few of its items."""
        size = self.function.domain[axis]
        needs = [size.at_least(extent)]
        if not self.nest.can_run_twice:
            needs.append((size.ceil_divide(extent) * extent).at_most(size))
        elif extent >= _EXACT_BELOW:
            needs.append((size.ceil_divide(extent) * (10 * extent)).at_most(size * 13))
        return extent == 1 or prefer(self.context, self.function, chain("and", needs))

    def short_length(self, axis: int) -> int | None:
        """Return the number of items along an axis, if that is small."""
        if self.is_long(axis, _EXACT_BELOW):
            return None
        return next((n for n in range(1, _EXACT_BELOW) if not self.is_long(axis, n + 1)), None)

    def fit(self, axis: int, wanted: Split, is_exact: bool = False) -> Split:
        """Return the split that is most like the one wanted, and suits the launch.

        It gives up threads first. With `is_exact`, threads do not cooperate, so a block may have
        any length.
        """
        threads, items = wanted.threads, wanted.items
        if wanted.extent > 1 and is_exact and (length := self.short_length(axis)):
            threads = max(n for n in range(1, threads + 1) if length % n == 0)
            items = max(n for n in range(1, items + 1) if length // threads % n == 0)
            return Split(threads, items, wanted.run if items % wanted.run == 0 else 1)
        if is_exact and items == 1:  # The last block may be partial.
            while threads > 16 and not self.is_long(axis, 3 * threads // 4 - 4):
                threads //= 2
            return Split(threads)
        while not self.suits(axis, threads * items):
            threads, items = (threads // 2, items) if threads > 1 else (1, items // 2)
        return Split(threads, items, min(wanted.run, items))

    def deal(
        self,
        lanes: int,
        items: dict[int, Split],
        widest: int,
        total: int,
        team: int = 1,
        is_exact: bool = False,
    ) -> tuple[Split, ...]:
        """Give a block up to `total` threads, of which up to `widest` lie along the lanes' axis."""
        splits, left, dimensions = (
            dict[int, Split](),
            min(total, self.limits.threads) // team,
            int(team > 1),
        )
        for axis in Schedule((Split(),) * len(self.axes), lanes).order:
            most = min(left, widest) if axis == lanes else left
            most = min(most, (1024, 1024, 64, 1)[dimensions])
            wanted = items.get(axis, Split())
            splits[axis] = self.fit(
                axis, Split(power_below(most), wanted.items, wanted.run), is_exact
            )
            left //= splits[axis].threads
            dimensions += splits[axis].threads > 1
        return tuple(splits[axis] for axis in self.axes)

    def aligned_run(self, sites: Iterable[Site], axis: int | None, most: int) -> int:
        """Return how many neighbours along an axis can be moved at once, in all these accesses."""
        function = self.function
        needs = dict.fromkeys(x for site in sites for x in site.pitches)
        needs |= {} if axis is None else {function.domain[axis]: None}
        for run in (n for n in (4, 2) if n <= most):
            if not needs or assume(
                self.context, function, chain("and", [x.multiple_of(run) for x in needs])
            ):
                return run
        return 1


def words_carried(loop: scf.ForOp) -> int:
    """Return how many 32-bit registers a loop's variables take."""
    return max(sum(math.ceil(bit_width(x.type) // 8 / 4) for x in loop.results), 1)


def length_of_body(loop: Operation) -> int:
    return sum(bool(op.operands) for op in find(loop, Operation))


def staged(sites: Sequence[Site], loop: scf.ForOp | None) -> tuple[tuple[Operation, str], ...]:
    """Return how some accesses are staged: along what their elements are nearest to each other."""

    def along(site: Site) -> str:
        nearest = min(site.steps, key=lambda x: site.steps[x] or float("inf"))
        return str(nearest) if isinstance(nearest, int) else "chunk" if nearest is loop else "trips"

    return tuple((site.op, along(site)) for site in sites)


def power_below(number: int) -> int:
    return 1 << max(number, 1).bit_length() - 1
