"""The order of the passes, for each target."""

from collections.abc import Sequence

from xdsl.passes import ModulePass

from pumice.language.signature import WARP_SIZE
from pumice.language.vulkan import Features
from pumice.passes.array.fuse_arrays import FuseArrays
from pumice.passes.array.lower_arrays import LowerArrays
from pumice.passes.array.split_reductions import SplitReductions
from pumice.passes.cpu.choose_lanes import ChooseLanes
from pumice.passes.cpu.converge_warps import ConvergeWarps
from pumice.passes.cpu.emulate_warps import EmulateWarps
from pumice.passes.cpu.interchange_loops import InterchangeLoops
from pumice.passes.cpu.privatize_atomics import PrivatizeAtomics
from pumice.passes.cpu.serialize_collectives import SerializeCollectives
from pumice.passes.cpu.split_at_barriers import SplitAtBarriers
from pumice.passes.cpu.vectorize import Vectorize
from pumice.passes.graphics.convert_stages import ConvertStages
from pumice.passes.graphics.guard_helpers import GuardHelpers
from pumice.passes.graphics.number_invocations import NumberInvocations
from pumice.passes.lowering.bind_arguments import BindArguments
from pumice.passes.lowering.bound_loops import BoundLoops
from pumice.passes.lowering.expand_conversions import ExpandConversions
from pumice.passes.lowering.inline_maths import InlineMaths
from pumice.passes.lowering.lower_accesses import LowerAccesses
from pumice.passes.lowering.lower_arithmetic import LowerArithmetic
from pumice.passes.lowering.lower_atomics import LowerAtomics
from pumice.passes.lowering.lower_clusters import LowerClusters
from pumice.passes.lowering.lower_collectives import LowerCollectives
from pumice.passes.lowering.lower_extensions import LowerExtensions
from pumice.passes.lowering.lower_over import LowerOver
from pumice.passes.lowering.lower_ranges import LowerRanges
from pumice.passes.lowering.place_memory import PlaceMemory
from pumice.passes.lowering.promote_narrow_floats import PromoteNarrowFloats
from pumice.passes.lowering.resolve_launch import ResolveLaunch
from pumice.passes.lowering.resolve_updates import ResolveUpdates
from pumice.passes.optimize.assume_bounds import AssumeBounds
from pumice.passes.optimize.fold import Fold
from pumice.passes.optimize.hoist_invariants import HoistInvariants
from pumice.passes.optimize.narrow_indices import NarrowIndices
from pumice.passes.optimize.remove_checks import RemoveChecks
from pumice.passes.optimize.remove_dead_code import RemoveDeadCode
from pumice.passes.optimize.share_expressions import ShareExpressions
from pumice.passes.optimize.share_reciprocals import ShareReciprocals
from pumice.passes.optimize.unroll import Unroll
from pumice.passes.optimize.use_estimates import UseEstimates
from pumice.passes.pipeline import Pipeline
from pumice.passes.schedule.aggregate_atomics import AggregateAtomics
from pumice.passes.schedule.describe_accesses import DescribeAccesses
from pumice.passes.schedule.merge_accesses import MergeAccesses
from pumice.passes.schedule.widen import Widen
from pumice.passes.spirv.assign_warps import AssignWarps
from pumice.passes.spirv.batch_reads import BatchReads
from pumice.passes.spirv.check_features import CheckFeatures
from pumice.passes.spirv.convert_accesses import ConvertAccesses
from pumice.passes.spirv.convert_arithmetic import ConvertArithmetic
from pumice.passes.spirv.convert_reports import ConvertReports
from pumice.passes.spirv.convert_threads import ConvertThreads
from pumice.passes.spirv.fold_grid import FoldGrid
from pumice.passes.spirv.hide_from_driver import HideFromDriver
from pumice.passes.spirv.vary_reads import VaryReads
from pumice.passes.tile.choose_layouts import ChooseLayouts
from pumice.passes.tile.fuse_dots import FuseDots
from pumice.passes.tile.lower_tiles import LowerTiles
from pumice.passes.tile.pipeline_loads import PipelineLoads
from pumice.passes.tile.plan_shared import PlanShared
from pumice.passes.tile.specialize_warps import SpecializeWarps
from pumice.passes.validation import Validate
from pumice.passes.validation.refuse_races import RefuseRaces
from pumice.passes.validation.warn_float64 import WarnFloat64

_TIDY = (Fold(), ShareExpressions(), RemoveDeadCode())


def _to_flat_accesses(
    validate: Validate, tiles: Sequence[ModulePass], narrow_floats: Sequence[ModulePass]
) -> Pipeline:
    """What every target begins with."""
    return Pipeline(
        [
            validate,
            LowerExtensions(),
            RefuseRaces(),  # before any pass writes accesses of its own
            FuseDots(),
            *tiles,
            ResolveLaunch(),
            LowerClusters(),
            LowerCollectives(),
            AssumeBounds(),
            LowerRanges(),
            Unroll(),
            *_TIDY,
            ResolveUpdates(),
            RemoveChecks(),  # while indices are still Python's, and guards are plain to see
            BoundLoops(),
            HoistInvariants(),
            *narrow_floats,
            LowerArithmetic(),
            LowerAccesses(),
        ]
    )


def array_pipeline(has_lanes: bool) -> Pipeline:
    """From a function of arrays to kernels, each of which then goes through a target's pipeline."""
    return Pipeline([Validate(), SplitReductions(has_lanes), FuseArrays(), LowerArrays(has_lanes)])


def cuda_pipeline(capability: int, max_shared_bytes: int) -> Pipeline:
    validate = Validate(
        "source", max_shared_bytes, f"cuda:sm_{capability}", capability >= 90, WARP_SIZE
    )
    native_floats = ("f16", "bf16") if capability >= 80 else ("f16",)
    narrow_floats = PromoteNarrowFloats(), ExpandConversions(native_floats)
    cores = "wgmma" if capability == 90 else "mma" if capability >= 80 else "fma"
    tiles = (
        ChooseLayouts(cores, fp8=capability >= 89),
        *(PipelineLoads(), SpecializeWarps()) * (capability >= 80),
        PlanShared(max_shared_bytes),
        LowerTiles(tma=capability == 90),
    )
    start = (
        _to_flat_accesses(validate, tiles, narrow_floats)
        .insert_before("remove-checks", WarnFloat64())
        .insert_before("promote-narrow-floats", UseEstimates(), ShareReciprocals())
    )
    return Pipeline(
        [
            *start.passes,
            *_TIDY,  # before the body is copied for each item
            Widen(),
            MergeAccesses(),
            LowerOver(),
            DescribeAccesses(),
            AggregateAtomics(),  # after widening, which its loop would prevent
            LowerAtomics(),
            *narrow_floats,  # for the atomics on them
            NarrowIndices(),  # after the last pass that makes 64-bit indices
            *_TIDY,
            PlaceMemory(48 * 1024, 64 * 1024, max_shared_bytes),
            BindArguments(),
        ]
    )


def cpu_pipeline(masked_sizes: tuple[int, ...], max_shared_bytes: int) -> Pipeline:
    validate = Validate(
        "source", max_shared_bytes, "cpu", has_clusters=False, warp_size=WARP_SIZE, has_ptx=False
    )
    narrow_floats = PromoteNarrowFloats(), ExpandConversions()
    tiles = ChooseLayouts(has_lanes=True), PlanShared(max_shared_bytes), LowerTiles(held=8)
    start = (
        _to_flat_accesses(validate, tiles, narrow_floats)
        .insert_before("lower-collectives", ChooseLanes(), SerializeCollectives())
        .insert_before("lower-accesses", InlineMaths())  # after `x ** 2` has become a product
    )
    return Pipeline(
        [
            *start.passes,
            MergeAccesses(),
            InterchangeLoops(),
            LowerOver(long_row=128),
            NarrowIndices(),
            *_TIDY,
            ConvergeWarps(),
            EmulateWarps(),
            SplitAtBarriers(),
            PrivatizeAtomics(),
            Vectorize(masked_sizes),
            LowerAtomics(one_thread=True, flushes=False),  # once each runs for one lane at a time
            *narrow_floats,  # for the atomics on them
            RemoveDeadCode(),
            PlaceMemory(stack_bytes=16 * 1024, alignment=64),
            BindArguments(),
        ]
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
        _to_flat_accesses(validate, tiles, narrow_floats)
        .insert_after("validate", AssignWarps(features.subgroup))
        .insert_before("remove-checks", check, WarnFloat64())
        .insert_before("promote-narrow-floats", UseEstimates())
        .insert_before("promote-narrow-floats", *[ShareReciprocals()] * features.denormal32)
        .insert_before("lower-accesses", InlineMaths())
    )
    return Pipeline(
        [
            *start.passes,
            *_TIDY,
            Widen(),
            MergeAccesses(),
            LowerOver(threads=min(256, features.threads)),
            AggregateAtomics(),
            LowerAtomics(adds=adds),
            *narrow_floats,  # for the atomics on them
            NarrowIndices(),
            *_TIDY,
            BatchReads(),
            FoldGrid(features.blocks),  # after the passes that reason about the grid
            HideFromDriver(),
            *[VaryReads()] * features.software,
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
        .without("widen", "aggregate-atomics", "fold-grid")
        .replace("lower-over", NumberInvocations(), GuardHelpers())
        .replace("convert-threads", ConvertThreads(), ConvertStages())
    )


PASSES: dict[str, type[ModulePass]] = {
    step.name: type(step)
    for pipeline in (
        array_pipeline(False),
        cuda_pipeline(90, 0),
        cpu_pipeline((), 0),
        vulkan_pipeline(Features(software=True)),
        stage_pipeline(Features()),
    )
    for step in pipeline.passes
}
