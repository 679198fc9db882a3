"""The passes that schedule a launch by size, for any target."""

from pumice.passes.loops.align_trips import AlignTrips
from pumice.passes.loops.carry_elements import CarryElements
from pumice.passes.loops.contract import Contract
from pumice.passes.loops.count_loops import CountLoops
from pumice.passes.loops.fix_trips import FixTrips
from pumice.passes.loops.flatten_launch import FlattenLaunch
from pumice.passes.loops.lower_exits import LowerExits
from pumice.passes.loops.narrow_totals import NarrowTotals
from pumice.passes.loops.peel_edges import PeelEdges
from pumice.passes.loops.speculate import Speculate
from pumice.passes.loops.weigh_launch import WeighLaunch
from pumice.passes.pipeline import Pipeline
from pumice.passes.schedule.choose_schedule import ChooseSchedule
from pumice.passes.schedule.form_blocks import FormBlocks
from pumice.passes.schedule.jam import Jam
from pumice.passes.schedule.prefetch import Prefetch
from pumice.passes.schedule.sharing.share_out import ShareOut
from pumice.passes.schedule.staging.stage import Stage


def with_scheduler(start: Pipeline, choose: ChooseSchedule) -> Pipeline:
    """Put the scheduler among the passes that every target begins with."""
    has_lanes = choose.vector_bytes is not None
    if not has_lanes:  # A CPU's vectors would have to gather what is broadcast.
        start = start.insert_after("defer-checks", FlattenLaunch())
    return (
        start.insert_before("resolve-updates", CountLoops())
        # Products are fused before any pass that depends on the launch's size.
        .insert_after("resolve-updates", Contract(), WeighLaunch(), FixTrips())
        .insert_after("remove-checks", Speculate(), CarryElements(), NarrowTotals())
        .insert_before(
            "lower-accesses",  # and after `inline-maths`, which counts a function's uses
            PeelEdges(has_lanes),
            AlignTrips(),
            choose,
            FormBlocks(choose.threads, choose.shared_bytes, choose.has_tensor_cores),
            Stage(has_lanes),
            ShareOut(),
            Jam(),
            Prefetch(),
            LowerExits(),
        )
    )
