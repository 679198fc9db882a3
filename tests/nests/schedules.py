"""The schedule under which each generated nest is run.

The nests are small, so the cost model would seldom propose much. Most get a random schedule
instead, built up from moves that the scheduler's own checks allow.
"""

import random
from dataclasses import dataclass, replace

from pumice.dialects import kernel, schedule
from pumice.dialects.schedule import Schedule, Split
from pumice.passes.analyses.nests.legality import Limits, conditions, why_not, why_unschedulable
from pumice.passes.analyses.nests.nest import Nest
from pumice.passes.base import KernelPass
from pumice.passes.loops.fix_trips import FixTrips
from pumice.passes.loops.weigh_launch import WeighLaunch
from pumice.passes.optimize.tidy import tidy
from pumice.passes.rewriting import body_of, select
from pumice.passes.schedule.staging.stage import Stage

MAX_JAMMED_OPS = 1200


@dataclass(frozen=True)
class RandomSchedule(KernelPass):
    name = "random-schedule"
    takes_functions = True

    seed: int = 0

    def run(self, context, function):
        if schedule.WANTED not in function.attributes:
            return
        tidy(context, function)
        nest, rng = Nest(function), random.Random(self.seed)
        if why_unschedulable(context, nest):
            return
        rank = len(function.domain)
        plan = Schedule((Split(),) * rank, rng.randrange(rank))
        team = rng.choice([1, 1, 2, 4, 8, function.warp_size])
        moves = [_split_axis] * 2 * rank + [_split_loop, _stage_loop] * 4 + [_stage_at_top]
        rng.shuffle(moves)
        for move in moves:
            changed = move(rng, nest, plan, team)
            if _is_usable(context, nest, changed):
                plan = changed
        plan.write(function)


def _is_usable(context, nest, plan):
    copies = 1
    for split in (*plan.axes, *(split for _, split in plan.trips)):
        copies *= split.items
    if copies * len(nest.ops) > MAX_JAMMED_OPS or why_not(nest, plan, Limits(256, 16 * 1024)):
        return False
    return all(
        x if isinstance(x, bool) else context.launch_meets(x) for x in conditions(nest, plan)
    )


def _split(rng, threads, sizes):
    items = rng.choice(sizes)
    return Split(threads, items, rng.choice([n for n in (1, 2, 4, items) if items % n == 0]))


def _split_axis(rng, nest, plan, team):
    axes, odd = list(plan.axes), [3] * (rng.random() < 0.2)
    threads = rng.choice([1, 2, 4, 8, 16, 32, *odd])
    axes[rng.randrange(len(axes))] = _split(rng, threads, [1, 1, 2, 4, *odd])
    return replace(plan, axes=tuple(axes))


def _split_loop(rng, nest, plan, team):
    loops = [x for x in nest.loops if x not in dict(plan.trips)]
    if not loops:
        return plan
    loop, split = rng.choice(loops), _split(rng, rng.choice([team, team, 1]), [1, 2, 4, 8])
    ahead = (*plan.ahead, loop) if rng.random() < 0.4 else plan.ahead
    return replace(plan, trips=(*plan.trips, (loop, split)), ahead=ahead)


def _staged(rng, nest, block):
    accesses = select(body_of(block), (kernel.LoadOp, kernel.StoreOp))
    arrays = [x for x in dict.fromkeys(op.array for op in accesses) if rng.random() < 0.7]
    ways = "chunk", "chunk", "trips", "0", "1", "2"
    return tuple(
        (op, rng.choice(ways)) for op in accesses if op in nest.accesses and op.array in arrays
    )


def _stage_loop(rng, nest, plan, team):
    loops = [x for x in nest.loops if x not in dict(plan.chunks)]
    if not loops:
        return plan
    loop = rng.choice(loops)
    return replace(
        plan,
        chunks=(*plan.chunks, (loop, rng.choice([2, 4, 8, 16]))),
        staged=plan.staged + _staged(rng, nest, loop.body.block),
        ahead=(*plan.ahead, loop) if rng.random() < 0.5 else plan.ahead,
    )


def _stage_at_top(rng, nest, plan, team):
    loads = (x for x in _staged(rng, nest, nest.function.body.block) if x[0].reads)
    return replace(plan, staged=(*plan.staged, *loads))


def schedules(seed):
    """Return a function from a pipeline to one that schedules a launch of any size."""

    def change(pipeline):
        pipeline = pipeline.replace("weigh-launch", WeighLaunch(0, 0))
        if seed % 4 == 0:
            return pipeline
        if seed % 4 == 1:  # so that a CPU also runs the copies that are written for a GPU
            pipeline = pipeline.replace("stage", Stage())
        pipeline = pipeline.replace("fix-trips", FixTrips(max_trips=3))
        return pipeline.replace("choose-schedule", RandomSchedule(seed))

    return change
