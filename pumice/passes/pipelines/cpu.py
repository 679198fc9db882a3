"""The passes for the CPU, where a warp becomes one vector."""

from xdsl.dialects import arith

from pumice.dialects import kernel, lanes, low
from pumice.language.signature import WARP_SIZE
from pumice.passes.calls.inline_calls import InlineCalls
from pumice.passes.calls.inline_maths import InlineMaths
from pumice.passes.checks.defer_checks import DeferChecks
from pumice.passes.cooperation.pause_blocks import PauseBlocks
from pumice.passes.cpu.choose_lanes import ChooseLanes
from pumice.passes.cpu.combine_updates import CombineUpdates
from pumice.passes.cpu.converge_warps import ConvergeWarps
from pumice.passes.cpu.emulate_warps import EmulateWarps
from pumice.passes.cpu.interchange_loops import InterchangeLoops
from pumice.passes.cpu.join_runs import JoinRuns
from pumice.passes.cpu.privatize_atomics import PrivatizeAtomics
from pumice.passes.cpu.serialize_collectives import SerializeCollectives
from pumice.passes.cpu.split_at_barriers import SplitAtBarriers
from pumice.passes.cpu.vectorize import Vectorize
from pumice.passes.lowering.bind_arguments import BindArguments
from pumice.passes.lowering.convert_reports import ConvertReports
from pumice.passes.lowering.expand_conversions import ExpandConversions
from pumice.passes.lowering.lower_atomics import LowerAtomics
from pumice.passes.lowering.lower_over import LowerOver
from pumice.passes.lowering.place_memory import PlaceMemory
from pumice.passes.lowering.promote_narrow_floats import PromoteNarrowFloats
from pumice.passes.optimize.narrow_indices import NarrowIndices
from pumice.passes.optimize.remove_dead_code import RemoveDeadCode
from pumice.passes.optimize.tidy import TIDY
from pumice.passes.pipeline import Pipeline
from pumice.passes.pipelines.common import to_flat_accesses
from pumice.passes.pipelines.scheduling import with_scheduler
from pumice.passes.schedule.choose_schedule import ChooseSchedule
from pumice.passes.schedule.merge_accesses import MergeAccesses
from pumice.passes.schedule.merge_atomics import MergeAtomics
from pumice.passes.tile.choose_layouts import ChooseLayouts
from pumice.passes.tile.lower_tiles import LowerTiles
from pumice.passes.tile.plan_shared import PlanShared
from pumice.passes.validation import Validate
from pumice.passes.validation.stages import LOWERED, MOVES, Stage

STAGE = Stage(
    "cpu",
    (LOWERED - {*low.WARP_OPS, low.GridBarrierOp, kernel.ThreadIdxOp})
    | {lanes.BlocksOp, *lanes.VECTOR_OPS},
    takes_narrow_floats=MOVES | {arith.BitcastOp, arith.ExtFOp, arith.TruncFOp},
    needs_blocks=frozenset((kernel.BlockIdxOp,)),
)


def cpu_pipeline(
    masked_sizes: tuple[int, ...],
    max_shared_bytes: int,
    vector_bytes: int = 16,
    native_floats: tuple[str, ...] = (),
) -> Pipeline:
    validate = Validate(
        "source", max_shared_bytes, "cpu", has_clusters=False, warp_size=WARP_SIZE, has_ptx=False
    )
    narrow_floats = PromoteNarrowFloats(), ExpandConversions(native_floats)
    tiles = ChooseLayouts(has_lanes=True), PlanShared(max_shared_bytes), LowerTiles(held=8)
    start = (
        to_flat_accesses(validate, InlineCalls(), tiles, narrow_floats)
        .insert_before("lower-collectives", ChooseLanes(), SerializeCollectives())
        .replace("defer-checks", DeferChecks(takes_rows=False))
        .insert_before("lower-accesses", InlineMaths())  # after `x ** 2` has become a product
    )
    choose = ChooseSchedule(shared_bytes=max_shared_bytes // 2, vector_bytes=vector_bytes)
    return Pipeline(
        [
            *with_scheduler(start, choose).passes,
            InterchangeLoops(),
            LowerOver(long_row=128),
            NarrowIndices(),
            *TIDY,
            JoinRuns(),  # after tidying, which gives a record's fields one offset to start from
            MergeAccesses(),
            PauseBlocks(),
            ConvergeWarps(),
            EmulateWarps(),
            SplitAtBarriers(),
            PrivatizeAtomics(),
            MergeAtomics(),
            Vectorize(masked_sizes),
            CombineUpdates(),
            LowerAtomics(one_thread=True, flushes=False),  # once each runs for one lane at a time
            *narrow_floats,  # for the atomics on them
            RemoveDeadCode(),
            ConvertReports(trips=1),
            PlaceMemory(stack_bytes=16 * 1024, alignment=64),
            BindArguments(),
        ]
    )
