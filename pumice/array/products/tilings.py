"""The tiles in which a GPU multiplies floats, and a model of their time by which one is chosen.

The times were measured on an H100. Other GPUs have similar ratios between them.
"""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import Enum
from functools import lru_cache

_BYTES_STORED = 32
"""By one multiprocessor, in a nanosecond."""
_BYTES_READ = 3000
"""From memory by the whole device, in a nanosecond."""
_BYTES_PACKED = 900
"""Of an operand, in a nanosecond."""
_NEXT_TILE, _LATENCY, _FURTHER_LAUNCH, _LAUNCH_ON_THE_HOST = 250, 700, 2000, 8000
"""In nanoseconds."""
_ANY_RESIDENCY = 12
"""So many blocks for each multiprocessor make whole rounds, however many of them fit at once."""
_SPARE_SHARED_BYTES = 3 << 10
"""For a block's barriers and alignment, and what the driver keeps."""


class Route(Enum):
    """How an operand's tiles come to shared memory."""

    DIRECT = "in whole lines, ahead of their use"
    PACKED = "in whole lines, from an aligned copy"
    STRADDLING = "in whole lines, each of which lies in two lines of the cache"
    SINGLY = "an element at a time, ahead of their use"
    BY_WORKERS = "an element at a time, while the block waits"


_PER_ELEMENT = {Route.STRADDLING: 0.015, Route.SINGLY: 0.04, Route.BY_WORKERS: 0.09}
"""The nanoseconds of a multiprocessor that these routes take."""


@dataclass(frozen=True)
class Tiling:
    sizes: tuple[int, int, int]
    """The height and the width of a tile of the result, and one step along the depth."""
    warps: int
    stages: int
    resident: int
    """How many blocks a multiprocessor runs at once."""
    busy: int
    """The nanoseconds for which one step keeps a multiprocessor busy."""
    alone: int
    """The nanoseconds that one step takes if no other block fills its waits."""
    stays: bool = True
    """Whether a block takes many tiles, and so loads ahead for the next while it stores one."""


_NARROW = (
    Tiling((128, 256, 64), warps=8, stages=4, resident=1, busy=600, alone=600),
    Tiling((128, 128, 64), warps=8, stages=4, resident=1, busy=410, alone=410),
    Tiling((128, 64, 128), warps=8, stages=4, resident=1, busy=500, alone=500),
    Tiling((128, 64, 64), warps=4, stages=4, resident=2, busy=280, alone=300),
    Tiling((64, 64, 128), warps=4, stages=6, resident=1, busy=330, alone=330),
    Tiling((64, 64, 64), warps=4, stages=4, resident=3, busy=190, alone=270),
    Tiling((64, 16, 128), warps=4, stages=4, resident=2, busy=200, alone=300),
    Tiling((32, 64, 128), warps=4, stages=4, resident=2, busy=280, alone=400),
    Tiling((16, 64, 128), warps=4, stages=4, resident=2, busy=200, alone=330),
    Tiling((16, 32, 256), warps=2, stages=4, resident=2, busy=230, alone=450),
    Tiling((32, 32, 32), warps=1, stages=4, resident=11, busy=120, alone=210),
)
"""For floats of 16 bits. Others that the same tensor cores take go as many bytes deep."""
_FLOAT32 = (
    Tiling((128, 128, 32), warps=8, stages=4, resident=1, busy=2750, alone=2750),
    Tiling((128, 64, 32), warps=4, stages=4, resident=2, busy=1440, alone=1700),
    Tiling((64, 64, 32), warps=4, stages=4, resident=3, busy=770, alone=840),
    Tiling((64, 64, 16), warps=2, stages=3, resident=8, busy=460, alone=800),
    Tiling((32, 64, 32), warps=4, stages=4, resident=4, busy=435, alone=575),
    Tiling((32, 32, 32), warps=1, stages=3, resident=8, busy=300, alone=780),
    Tiling((16, 64, 64), warps=4, stages=4, resident=2, busy=550, alone=735),
    Tiling((8, 128, 32), warps=4, stages=4, resident=3, busy=300, alone=440),
    Tiling((128, 16, 32), warps=4, stages=4, resident=3, busy=455, alone=610),
    Tiling((128, 8, 32), warps=4, stages=4, resident=3, busy=290, alone=410),
    Tiling((16, 16, 32), warps=1, stages=4, resident=11, busy=135, alone=390),
)
_FLOAT64 = (
    Tiling((128, 128, 32), warps=8, stages=3, resident=1, busy=2070, alone=2070),
    Tiling((128, 64, 16), warps=8, stages=4, resident=1, busy=630, alone=630),
    Tiling((64, 64, 16), warps=4, stages=4, resident=3, busy=315, alone=440, stays=False),
    Tiling((32, 32, 32), warps=4, stages=4, resident=3, busy=245, alone=350),
    Tiling((32, 32, 16), warps=1, stages=4, resident=6, busy=115, alone=425, stays=False),
    Tiling((16, 64, 32), warps=4, stages=4, resident=2, busy=260, alone=425),
    Tiling((64, 16, 32), warps=4, stages=4, resident=2, busy=300, alone=460),
    Tiling((16, 16, 32), warps=1, stages=4, resident=6, busy=110, alone=270),
)
_DEEPEST = 256
"""The most lines that the copy engine takes at once."""


@dataclass(frozen=True)
class Problem:
    """All that the model knows of a product and of its device."""

    matrices: int
    height: int
    width: int
    depth: int
    itemsize: int
    tf32: bool
    operand_sizes: tuple[int, ...]
    routes: tuple[tuple[Route, ...], ...]
    """Those that each operand can take."""
    other_launches: int
    """Those that the caller makes for this product."""
    multiprocessors: int
    shared_bytes: int

    @property
    def sum_bytes(self) -> int:
        return max(self.itemsize, 4)


@dataclass(frozen=True)
class Division:
    """How a product is shared out among blocks."""

    tiling: Tiling
    tiles: int
    """How many tiles cover the result."""
    pieces: int
    """Into how many the depth is cut. Their products are added up by a second launch."""
    steps: int
    """How many a tile takes along one piece."""
    routes: tuple[Route, ...]
    """Of the left operand and of the right."""

    def blocks(self, multiprocessors: int) -> int:
        """Return how many to launch. Loads of single elements change how many fit at once."""
        count = self.tiles * self.pieces
        has_elements = Route.SINGLY in self.routes or Route.BY_WORKERS in self.routes
        each = _ANY_RESIDENCY if has_elements else self.tiling.resident
        return min(count, each * multiprocessors) if self.tiling.stays else count


@lru_cache(maxsize=1024)
def quickest(problem: Problem) -> Division:
    usable = tilings_for(problem.itemsize, problem.tf32, problem.shared_bytes)
    pairs = itertools.product(usable, itertools.product(*problem.routes))
    divisions = (x for tiling, routes in pairs for x in _divisions(problem, tiling, routes))
    return min(divisions, key=lambda x: _nanoseconds(problem, x))


def tilings_for(itemsize: int, tf32: bool, shared_bytes: int) -> Iterator[Tiling]:
    """Yield the tilings for a dtype, with as many stages and resident blocks as have room."""
    is_narrow = itemsize <= 2 or tf32
    for tiling in _NARROW if is_narrow else _FLOAT32 if itemsize == 4 else _FLOAT64:
        high, wide, deep = tiling.sizes
        deep = deep * 2 // itemsize if is_narrow else deep
        # A product of fp8 takes registers of its own, beside those of the total.
        if deep > _DEEPEST or (itemsize == 1 and wide > 128):
            continue
        stage_bytes = (high + wide) * deep * itemsize
        stages = min(tiling.stages, (shared_bytes - _SPARE_SHARED_BYTES) // stage_bytes)
        # Tensor cores that do not take fp8 leave it to float32, which fills four stages' room.
        if stages >= max(4 // itemsize, 2):
            room = (shared_bytes + 1024) // (stages * stage_bytes + _SPARE_SHARED_BYTES)
            resident = min(tiling.resident, room)
            yield replace(tiling, sizes=(high, wide, deep), stages=stages, resident=resident)


def _divisions(problem: Problem, tiling: Tiling, routes: tuple[Route, ...]) -> Iterator[Division]:
    """Yield the whole depth, and the cuts of it that give each multiprocessor 1, 2 or 4 tiles."""
    (high, wide, deep), height, width = tiling.sizes, problem.height, problem.width
    tiles = problem.matrices * -(-height // high) * -(-width // wide)
    all_steps, places = -(-problem.depth // deep), problem.multiprocessors
    for wanted in dict.fromkeys(max(n * places // tiles, 1) for n in (0, 1, 2, 4)):
        steps = -(-all_steps // wanted)
        yield Division(tiling, tiles, -(-all_steps // steps), steps, routes)


def _nanoseconds(problem: Problem, division: Division) -> float:
    sizes = [size * problem.itemsize for size in problem.operand_sizes]
    busy, waiting = _kernel_bounds(problem, division)
    # Where memory sets the pace, the division that leaves most time to spare comes nearest to it.
    total = max(busy, waiting, sum(sizes) / _BYTES_READ) + (busy + waiting) / 20
    pairs = zip(sizes, division.routes, strict=True)
    further = [size / _BYTES_PACKED for size, route in pairs if route is Route.PACKED]
    if division.pieces > 1:
        sums = division.pieces * problem.matrices * problem.height * problem.width
        further.append(sums * problem.sum_bytes / _BYTES_READ)
    total += sum(further) + len(further) * _FURTHER_LAUNCH
    on_the_host = (problem.other_launches + len(further) + 1) * _LAUNCH_ON_THE_HOST
    return max(total + problem.other_launches * _FURTHER_LAUNCH, on_the_host) + total / 20


def _kernel_bounds(problem: Problem, division: Division) -> tuple[float, float]:
    """Return the time that a multiprocessor is busy, and the time that its blocks take in turn."""
    tiling, steps, (high, wide, deep) = division.tiling, division.steps, division.tiling.sizes
    stored = problem.sum_bytes if division.pieces > 1 else problem.itemsize
    store = min(high, problem.height) * min(wide, problem.width) * stored / _BYTES_STORED
    sides = zip((high, wide), division.routes, strict=True)
    loads = sum(side * deep * _PER_ELEMENT.get(route, 0) for side, route in sides)
    alone, resident = tiling.alone + loads, tiling.resident
    if Route.BY_WORKERS in division.routes:
        alone += _LATENCY + loads
    if set(division.routes) == {Route.BY_WORKERS}:  # With no rings, more blocks fit.
        resident = max(resident, 8 // tiling.warps)
    each = -(-division.tiles * division.pieces // problem.multiprocessors)
    busy = each * (steps * (tiling.busy + loads) + store + _NEXT_TILE)
    return busy, -(-each // resident) * (steps * alone + store + _LATENCY)
