"""Estimates what a work item costs when a thread takes several, and finds how many it should take.

Jammed items share the arithmetic and the loads that they have in common. The search doubles the
items along whichever coordinate gains most, until registers or code run out, or the gain is small.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects import math as maths
from xdsl.ir import Operation, SSAValue

from pumice.dialects import kernel, schedule
from pumice.dialects.access import Access
from pumice.dialects.schedule import Split
from pumice.dialects.types import is_integer
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.nests.nest import Coordinate, is_rare
from pumice.passes.analyses.nests.sites import Site, weight_of
from pumice.passes.analyses.work import length_of
from pumice.passes.channels import controls_of
from pumice.passes.effects import is_terminator
from pumice.passes.rewriting import ops_of
from pumice.passes.schedule.choice.survey import Survey, words_carried

Jam = dict[Coordinate, Split]

_LEAST_GAIN = 1.08
_MAX_ALONG = 8
_ENOUGH_ITEMS = 4
"""With so many items, a thread has enough loads under way to hide what its start costs."""
_SLOW = (arith.DivfOp, arith.DivSIOp, arith.DivUIOp, arith.RemSIOp, arith.RemUIOp, kernel.LibmOp)
_SLOW += (*(set(maths.Math.operations) - {maths.FmaOp, maths.AbsFOp}),)
_SLOW_COST = 10


@dataclass(frozen=True)
class Costs:
    """A machine, in units of one arithmetic instruction for a whole warp."""

    access: Callable[[Site, Jam], float]
    """The cost of one of the accesses of a site."""
    registers: int
    """How many words of its loops' variables a thread can hold."""
    length: int
    """The most operations that a jammed kernel may have. Compile time grows with them."""
    latency: float = 0
    """The least that a trip costs if it must wait for the trip before."""
    uniform: float = 1
    """The cost of arithmetic that is the same in all lanes."""
    start: float = 0
    """The cost of a thread, whatever it does."""
    byte: float = 0
    """The cost of each byte that an item brings from memory, which no jam can save."""


class _Spread(NamedTuple):
    """What decides how many copies a jam makes of an operation."""

    along: tuple[Coordinate, ...]
    is_unrolled: bool
    """Whether it is inside the loop of which several trips may be taken at once."""


class JamModel:
    def __init__(self, survey: Survey, costs: Costs, loop: scf.ForOp | None = None) -> None:
        """Items may be taken along each axis, and along `loop` if there is one."""
        self._survey, self._costs, self._loop = survey, costs, loop
        self.coordinates: list[Coordinate] = [*survey.axes, *([loop] if loop else [])]
        self._work, self._length = (
            defaultdict[_Spread, float](float),
            defaultdict[_Spread, float](float),
        )
        for op in survey.nest.ops:
            if op.operands and not op.regions and not is_terminator(op):
                self._count(op)
        self._words = max(map(words_carried, survey.loops), default=1) + survey.local_words
        self._families: dict[Hashable, list[Site]] = defaultdict(list)
        for site in survey.sites:
            self._families[site.family].append(site)
        # Items that take different paths to an access cannot share it.
        self._apart = {x: self._moving(_controls(x.op)) for x, *_ in self._families.values()}
        streams = {x.op.array: x.op.dtype for x in survey.sites if x.steps.keys() >= {*survey.axes}}
        self.traffic = costs.byte * sum(dtype.itemsize for dtype in streams.values())
        hot = survey.hot_loop
        has_chain = hot and any(not is_integer(x.type) for x in hot.results)
        self._latency = (
            costs.latency * weight_of(ops_of(hot.body.block)[0]) if hot and has_chain else 0
        )

    def _moving(self, values: Sequence[SSAValue]) -> list[Coordinate]:
        nest = self._survey.nest
        return [x for x in self.coordinates if not nest.varying(x).isdisjoint(values)]

    def _count(self, op: Operation) -> None:
        around, moving = enclosing(op), self._moving([*op.operands, *_controls(op)])
        if any(schedule.EDGE in outer.attributes for outer in around):
            return
        is_unrolled, cost = self._loop in around, cost_of(op)
        spread = _Spread(
            tuple(x for x in moving if x is not self._loop or is_unrolled), is_unrolled
        )
        # Most index arithmetic becomes an offset, and a shared access is written only once.
        is_index = all(is_integer(x.type) and x not in self._survey.nest.loaded for x in op.results)
        share = 0.25 if is_index or isinstance(op, Access) else 1
        self._length[spread] += share * (2 if is_rare(op) else 1) * math.sqrt(cost)
        if not isinstance(op, Access):
            share *= 1 if self._survey.lanes in moving else self._costs.uniform
            self._work[spread] += share * cost * weight_of(op)

    def cost(self, jam: Jam) -> float:
        """Return the cost of one work item."""
        unrolled = _copies(jam, [self._loop] if self._loop else [])
        arithmetic = sum(
            work * _copies(jam, spread.along) / (unrolled if spread.is_unrolled else 1)
            for spread, work in self._work.items()
        )
        memory = issued = 0.0
        for sites in self._families.values():
            count = self._distinct(sites, jam) * self._survey.weights[sites[0]]
            count /= unrolled if self._loop in sites[0].loops else 1
            memory, issued = memory + count * self._costs.access(sites[0], jam), issued + count / 2
        busiest = max(max(arithmetic + issued, memory) + min(arithmetic, memory) / 4, self._latency)
        items = item_count(jam)
        return busiest / items + self._costs.start / min(items, _ENOUGH_ITEMS) + self.traffic

    def _distinct(self, sites: list[Site], jam: Jam) -> int:
        """Return how many different elements the copies of some accesses of one family take."""
        site, repeats = sites[0], 1
        places = {x.offsets for x in sites}
        for coordinate, split in jam.items():
            slopes = site.slopes.get(coordinate)
            if coordinate in self._apart[site] or (coordinate in site.steps and not slopes):
                repeats *= split.items
            elif slopes:
                places = {
                    tuple(at + slope * n for at, slope in zip(place, slopes, strict=True))
                    for place, n in product(places, split.offsets)
                }
        return len(places) * repeats

    def _fits(self, jam: Jam) -> bool:
        length = sum(n * _copies(jam, moving) for (moving, _), n in self._length.items())
        items = item_count(jam)
        return length <= self._costs.length and items * self._words <= self._costs.registers

    def search(self, split: Callable[[Coordinate, int], Split | None]) -> list[Jam]:
        """Return ever larger jams, each faster than the last, from the one of a single item.

        `split` says how a thread would take some number of items along a coordinate, if it can.
        """
        found: list[Jam] = [{}]
        cost = self.cost({})
        while True:
            current = found[-1]
            larger = [
                current | {x: made}
                for x in self.coordinates
                for factor in (2, 4)
                if (items := current.get(x, Split()).items * factor) <= _MAX_ALONG
                and (made := split(x, items))
            ]
            costs = [(self.cost(jam), jam) for jam in larger if self._fits(jam)]
            size = _copies(current, self.coordinates)

            def gain(option: tuple[float, Jam], cost: float = cost, size: int = size) -> float:
                doublings = math.log2(_copies(option[1], self.coordinates) / size)
                return (cost / option[0]) ** (1 / doublings) if option[0] else 1

            if not costs or gain(best := max(costs, key=gain)) < _LEAST_GAIN:
                return found
            cost = best[0]
            found.append(best[1])


def _controls(op: Operation) -> list[SSAValue]:
    return [value for outer in enclosing(op) for value in controls_of(outer)]


def _copies(jam: Jam, coordinates: Iterable[Coordinate]) -> int:
    return math.prod(jam[x].items for x in coordinates if x in jam)


def cost_of(op: Operation) -> int:
    return _SLOW_COST if isinstance(op, _SLOW) else length_of(op)


def item_count(jam: Jam) -> int:
    return math.prod(split.items for x, split in jam.items() if isinstance(x, int))


def axes_of(jam: Jam) -> dict[int, Split]:
    return {x: split for x, split in jam.items() if isinstance(x, int)}


def loops_of(jam: Jam) -> tuple[tuple[scf.ForOp, Split], ...]:
    return tuple((x, split) for x, split in jam.items() if not isinstance(x, int))
