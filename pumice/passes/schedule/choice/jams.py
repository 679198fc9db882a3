"""Estimates what a work item costs when a thread takes several, and finds how many it should take.

Jammed items share the arithmetic and the loads that they have in common. The search doubles the
items along whichever coordinate gains most, until registers or code run out, or the gain is small.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from itertools import product

from xdsl.dialects import arith, scf
from xdsl.dialects import math as maths
from xdsl.ir import Operation

from pumice.dialects import kernel, schedule
from pumice.dialects.access import Access
from pumice.dialects.schedule import Split
from pumice.dialects.types import is_integer
from pumice.passes.analyses.dependence import enclosing
from pumice.passes.analyses.nests.nest import Coordinate, is_rare
from pumice.passes.analyses.nests.sites import Site, weight_of
from pumice.passes.analyses.work import length_of
from pumice.passes.channels import controls_of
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


class JamModel:
    def __init__(self, survey: Survey, lanes: int, costs: Costs, loop: scf.ForOp | None) -> None:
        """Items may be taken along each axis, and along `loop` if there is one."""
        nest, self._survey, self._costs, self._loop = survey.nest, survey, costs, loop
        self.coordinates: list[Coordinate] = [*survey.axes, *([loop] if loop else [])]
        self._work, self._length = Counter[Hashable](), Counter[Hashable]()
        self._words = max(map(words_carried, survey.loops), default=1)
        for op in nest.ops:
            if not op.operands or op.regions or isinstance(op, scf.YieldOp | scf.ConditionOp):
                continue
            around = enclosing(op)
            deciding = [*op.operands, *(x for outer in around for x in controls_of(outer))]
            moving = [x for x in self.coordinates if not nest.varying(x).isdisjoint(deciding)]
            is_inside = loop in around
            key = tuple(x for x in moving if x is not loop or is_inside), is_inside
            is_index = all(is_integer(x.type) and x not in nest.loaded for x in op.results)
            cost = cost_of(op)
            # Most index arithmetic becomes an offset, and a shared access is written only once.
            share = 0.25 if is_index or isinstance(op, Access) else 1
            if any(schedule.EDGE in outer.attributes for outer in around):
                continue
            self._length[key] += share * (2 if is_rare(op) else 1) * math.sqrt(cost)  # pyright: ignore
            if not isinstance(op, Access):
                cost *= share * (1 if lanes in moving else costs.uniform)
                self._work[key] += cost * weight_of(op)  # pyright: ignore[reportArgumentType]
        self._families: dict[Hashable, list[Site]] = defaultdict(list)
        for site in survey.sites:
            self._families[site.family].append(site)
        streams = {
            x.op.array: x.op.dtype.itemsize
            for x in survey.sites
            if x.steps.keys() >= {*survey.axes}
        }
        self.traffic = costs.byte * sum(streams.values())
        # Items that may leave a loop at different trips cannot go through it together.
        self._apart = {
            site: {
                x
                for x in survey.axes
                for outer in enclosing(site.op)
                if not nest.varying(x).isdisjoint(controls_of(outer))
            }
            for site, *_ in self._families.values()
        }

    def cost(self, jam: Jam) -> float:
        """Return the cost of one work item."""
        unrolled = jam[self._loop].items if self._loop in jam else 1
        arithmetic = sum(
            work * _copies(jam, moving) / (unrolled if is_inside else 1)
            for (moving, is_inside), work in self._work.items()  # pyright: ignore
        )
        memory = issued = 0.0
        for sites in self._families.values():
            site, is_inside = sites[0], self._loop in sites[0].loops
            count = self._distinct(sites, jam) * self._survey.weights[site]
            count /= unrolled if is_inside else 1
            memory, issued = memory + count * self._costs.access(site, jam), issued + count / 2
        busiest = max(arithmetic + issued, memory) + min(arithmetic, memory) / 4
        hot = self._survey.hot_loop
        if hot and any(not is_integer(x.type) for x in hot.results):
            busiest = max(busiest, self._costs.latency * weight_of(hot.body.block.last_op))  # pyright: ignore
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
        length = sum(n * _copies(jam, moving) for (moving, _), n in self._length.items())  # pyright: ignore
        items = _copies(jam, self._survey.axes)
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


def _copies(jam: Jam, coordinates: "list[Coordinate] | range | tuple[Coordinate, ...]") -> int:
    return math.prod(jam[x].items for x in coordinates if x in jam)


def cost_of(op: Operation) -> int:
    return _SLOW_COST if isinstance(op, _SLOW) else length_of(op)


def item_count(jam: Jam) -> int:
    return math.prod(split.items for x, split in jam.items() if isinstance(x, int))


def axes_of(jam: Jam) -> dict[int, Split]:
    return {x: split for x, split in jam.items() if isinstance(x, int)}


def loops_of(jam: Jam) -> tuple[tuple[scf.ForOp, Split], ...]:
    return tuple((x, split) for x, split in jam.items() if not isinstance(x, int))
