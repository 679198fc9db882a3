"""The passes for Vulkan, which end in operations that are each one SPIR-V instruction."""

from xdsl.dialects import arith

from pumice.dialects import low
from pumice.language.vulkan import Features
from pumice.passes.calls.inline_calls import InlineCalls
from pumice.passes.calls.inline_maths import InlineMaths
from pumice.passes.cooperation.serialize_grid import SerializeGrid
from pumice.passes.cpu.converge_warps import ConvergeWarps
from pumice.passes.graphics.convert_stages import ConvertStages
from pumice.passes.graphics.guard_helpers import GuardHelpers
from pumice.passes.graphics.number_invocations import NumberInvocations
from pumice.passes.loops.compact_hits import CompactHits
from pumice.passes.lowering.bind_arguments import BindArguments
from pumice.passes.lowering.convert_reports import ConvertReports
from pumice.passes.lowering.expand_conversions import ExpandConversions
from pumice.passes.lowering.lower_atomics import LowerAtomics
from pumice.passes.lowering.lower_over import LowerOver
from pumice.passes.lowering.place_memory import PlaceMemory
from pumice.passes.lowering.promote_narrow_floats import PromoteNarrowFloats
from pumice.passes.optimize.narrow_indices import NarrowIndices
from pumice.passes.optimize.share_reciprocals import ShareReciprocals
from pumice.passes.optimize.tidy import TIDY
from pumice.passes.optimize.use_estimates import UseEstimates
from pumice.passes.pipeline import Pipeline
from pumice.passes.pipelines.common import to_flat_accesses
from pumice.passes.pipelines.scheduling import with_scheduler
from pumice.passes.schedule.aggregate_atomics import AggregateAtomics
from pumice.passes.schedule.choose_schedule import ChooseSchedule
from pumice.passes.schedule.merge_accesses import MergeAccesses
from pumice.passes.schedule.widen import Widen
from pumice.passes.spirv.assign_warps import AssignWarps
from pumice.passes.spirv.batch_reads import BatchReads
from pumice.passes.spirv.check_features import CheckFeatures
from pumice.passes.spirv.convert_accesses import ConvertAccesses
from pumice.passes.spirv.convert_arithmetic import ConvertArithmetic
from pumice.passes.spirv.convert_threads import ConvertThreads
from pumice.passes.spirv.fold_grid import FoldGrid
from pumice.passes.spirv.hide_from_driver import HideFromDriver
from pumice.passes.spirv.vary_reads import VaryReads
from pumice.passes.tile.choose_layouts import ChooseLayouts
from pumice.passes.tile.lower_tiles import LowerTiles
from pumice.passes.tile.plan_shared import PlanShared
from pumice.passes.validation import Validate
from pumice.passes.validation.stages import CALLS, CONTROL, MOVES, SPIRV, Stage, named
from pumice.passes.validation.warn_float64 import WarnFloat64

STAGE = Stage(
    "spirv",
    SPIRV
    | CONTROL
    | CALLS
    | named(low.Low, "launch_value device_word message")
    | {arith.ConstantOp},
    takes_narrow_floats=MOVES,
)


def vulkan_pipeline(features: Features) -> Pipeline:
    validate = Validate(
        "source",
        features.shared,
        features.name,
        has_clusters=False,
        warp_size=features.subgroup,
        has_ptx=False,
    )
    check = CheckFeatures(features.float64, features.atomic_int64, features.threads)
    narrow_floats = PromoteNarrowFloats(), ExpandConversions(flushes=not features.denormal32)
    adds = ("f32",) * features.atomic_add_float32 + ("f64",) * features.atomic_add_float64
    tiles = ChooseLayouts(threads=features.threads), PlanShared(features.shared), LowerTiles()
    start = (
        to_flat_accesses(validate, InlineCalls(), tiles, narrow_floats)
        .insert_after("validate", AssignWarps(features.subgroup))
        .insert_before("remove-checks", check, WarnFloat64())
        .insert_before("promote-narrow-floats", UseEstimates())
        .insert_before("lower-accesses", InlineMaths(min_ops=32))  # A driver inlines every call.
    )
    if features.denormal32:
        start = start.insert_before("promote-narrow-floats", ShareReciprocals())
    return Pipeline(
        [
            *with_scheduler(start, ChooseSchedule(features.threads, features.shared)).passes,
            *TIDY,
            CompactHits(),
            Widen(),
            MergeAccesses(),
            LowerOver(threads=min(256, features.threads)),
            AggregateAtomics(),
            LowerAtomics(adds=adds),
            *narrow_floats,  # for the atomics on them
            NarrowIndices(),
            *TIDY,
            BatchReads(),
            *([ConvergeWarps(only_barriers=True)] if features.software else []),
            SerializeGrid(features.shared),
            FoldGrid(features.blocks),  # after the passes that reason about the grid
            HideFromDriver(),
            *([VaryReads()] if features.software else []),
            ConvertReports(),
            PlaceMemory(features.shared, max_bytes=features.shared),
            BindArguments(),
            ConvertThreads(),
            ConvertAccesses(),
            ConvertArithmetic(),  # last, since the others write arithmetic
        ]
    )


def stage_pipeline(features: Features) -> Pipeline:
    """For a stage of drawing or tracing, which has no block and no warp."""
    return (
        vulkan_pipeline(features)
        .without("widen", "aggregate-atomics", "serialize-grid", "fold-grid")
        .replace("inline-calls", InlineCalls(min_ops=None))  # `vary-reads` needs the stage's ports
        .replace("inline-maths", InlineMaths(min_ops=None))
        .replace("lower-over", NumberInvocations(), GuardHelpers())
        .replace("convert-threads", ConvertThreads(), ConvertStages())
    )
