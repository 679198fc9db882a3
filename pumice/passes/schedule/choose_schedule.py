"""Choose how a launch by size is mapped to threads, and write that in the IR as a schedule.

    for k in range(n):        ->    for k in range(n):  {schedule.chunk = 16, schedule.ahead}
        t += a[i, k] * b[k, j]          t += a[i, k] {schedule.staged} * b[k, j] {schedule.staged}

A cost model proposes schedules from how the accesses move with the ids and counters, and from a few
questions about the launch's sizes. Nothing is timed. The first proposal that keeps the kernel's
meaning and fits the device is taken. A kernel that already has a schedule keeps it.

Needs: a kernel that `weigh-launch` has marked, and lowered arithmetic. Leaves: the attributes of
the `schedule` dialect, for `form-blocks` and the passes after it.
"""

import math
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import IntAttr

from pumice.dialects import schedule
from pumice.dialects.function import FuncOp, array_name
from pumice.dialects.schedule import Schedule
from pumice.dialects.types import is_integer
from pumice.language.signature import MAX_BLOCK_SIZE, WARP_SIZE
from pumice.passes.analyses.nests.folds import fold_of
from pumice.passes.analyses.nests.legality import Limits, meets_conditions, why_unschedulable
from pumice.passes.analyses.nests.nest import Nest, wants_schedule
from pumice.passes.analyses.nests.trips import trip_of
from pumice.passes.base import KernelPass
from pumice.passes.optimize.tidy import tidy
from pumice.passes.remarks import remark, wants_remarks
from pumice.passes.schedule.choice import cpu, gpu
from pumice.passes.schedule.choice.survey import Proposal, Survey


@dataclass(frozen=True)
class ChooseSchedule(KernelPass):
    name = "choose-schedule"

    threads: int = MAX_BLOCK_SIZE
    shared_bytes: int = 48 * 1024
    """The most threads, and the most shared memory, that a block may have."""
    has_tensor_cores: bool = False
    vector_bytes: int | None = None
    """For a CPU, the length of a vector register."""

    def run(self, context: Context, function: FuncOp) -> None:
        if not wants_schedule(function) or schedule.AXES in function.attributes:
            return
        if function.lanes and function.lanes.data != WARP_SIZE:
            return remark(context, function, "not scheduled, since the kernel has its own `lanes`")
        tidy(context, function)
        if obstacle := why_unschedulable(context, nest := Nest(function)):
            message = f"not scheduled, since {obstacle.reason}"
            return remark(context, obstacle.op, message, obstacle.help)
        survey = Survey(
            context, nest, Limits(self.threads, self.shared_bytes, self.has_tensor_cores)
        )
        if self.vector_bytes is None:
            proposals = gpu.proposals(survey)
        else:
            lanes = min(self.vector_bytes // 2, WARP_SIZE)
            proposals = cpu.proposals(survey, cpu.Vectors(lanes, 8 if lanes == WARP_SIZE else 4))
        usable = (x for x in proposals if survey.allows(x.schedule))
        chosen = next((x for x in usable if meets_conditions(context, nest, x.schedule)), None)
        if chosen:
            chosen.schedule.write(function)
            function.lanes = IntAttr(1) if chosen.is_scalar else function.lanes
        if wants_remarks(context):
            _describe(context, survey, chosen)


def _describe(context: Context, survey: Survey, chosen: Proposal | None) -> None:
    for op, reason, help in dict.fromkeys(survey.obstacles):
        remark(context, op, f"a faster schedule is ruled out, since {reason}", help)
    if chosen is None:
        remark(
            context, survey.function, "a thread takes one work item, since none would share much"
        )
        return
    plan = chosen.schedule
    remark(
        context, chosen.op, f"scheduled as {_layout(plan, chosen.is_scalar)}, since {chosen.reason}"
    )
    for op, _ in plan.staged:
        when = "".join(f", {n} trips at a time" for x, n in plan.chunks if x is op.parent_op())
        remark(context, op, f"{array_name(op.operands[0])} is staged by the whole block{when}")
    for loop in plan.cores:
        remark(context, loop, "the tensor cores run this loop")
    for loop, split in plan.trips:
        if split.threads == 1:
            remark(context, loop, f"{split.items} trips of this loop run in step")
            continue
        trip, said = trip_of(survey.nest, loop), f"shared out among {split.threads} threads"
        if trip.is_relayed and not fold_of(loop):
            has_floats = not all(is_integer(loop.results[n].type) for n in trip.chained)
            may_help = has_floats and not survey.function.fastmath
            help = (
                "with `fastmath=True`, a float sum may be added up in parts" if may_help else None
            )
            remark(context, loop, f"this loop is {said}, but its chain runs in order", help)
        else:
            remark(context, loop, f"this loop is {said}")


def _layout(plan: Schedule, is_scalar: bool) -> str:
    block = " x ".join(str(split.extent) for split in plan.axes)
    text = f"blocks of {block} work items"
    if math.prod(split.items for split in plan.axes) > 1:
        text += f", {' x '.join(str(split.items) for split in plan.axes)} to a thread"
    if is_scalar:
        return f"{text}, with no vectors"
    is_along_loop = plan.team > 1 and not plan.team_is_outer
    return f"{text}, with lanes along {'a loop' if is_along_loop else f'axis {plan.lanes}'}"
