"""The passes for CUDA."""

from xdsl.dialects import arith

from pumice.dialects import kernel
from pumice.language.signature import WARP_SIZE
from pumice.passes.calls.inline_calls import InlineCalls
from pumice.passes.calls.inline_maths import InlineMaths
from pumice.passes.cooperation.use_match import UseMatch
from pumice.passes.loops.compact_hits import CompactHits
from pumice.passes.lowering.bind_arguments import BindArguments
from pumice.passes.lowering.convert_reports import ConvertReports
from pumice.passes.lowering.expand_conversions import ExpandConversions
from pumice.passes.lowering.lower_arithmetic import LowerArithmetic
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
from pumice.passes.schedule.cap_registers import CapRegisters
from pumice.passes.schedule.choose_schedule import ChooseSchedule
from pumice.passes.schedule.describe_accesses import DescribeAccesses
from pumice.passes.schedule.merge_accesses import MergeAccesses
from pumice.passes.schedule.merge_atomics import MergeAtomics
from pumice.passes.schedule.staging.use_tensor_cores import UseTensorCores
from pumice.passes.schedule.widen import Widen
from pumice.passes.tile.choose_layouts import ChooseLayouts
from pumice.passes.tile.lower_tiles import LowerTiles
from pumice.passes.tile.pipeline_loads import PipelineLoads
from pumice.passes.tile.plan_shared import PlanShared
from pumice.passes.tile.specialize_warps import SpecializeWarps
from pumice.passes.validation import Validate
from pumice.passes.validation.stages import CUDA, LOWERED, MOVES, Stage, named
from pumice.passes.validation.warn_float64 import WarnFloat64

STAGE = Stage(
    "cuda",
    LOWERED | CUDA | named(kernel.Kernel, "shared barrier cluster_barrier cluster_array to_int"),
    takes_narrow_floats=MOVES | {arith.BitcastOp, arith.ExtFOp, arith.TruncFOp},
)


def cuda_pipeline(capability: int, max_shared_bytes: int) -> Pipeline:
    validate = Validate(
        "source", max_shared_bytes, f"cuda:sm_{capability}", capability >= 90, WARP_SIZE
    )
    native_floats = ("f16", "bf16") if capability >= 80 else ("f16",)
    narrow_floats = PromoteNarrowFloats(), ExpandConversions(native_floats)
    cores = "wgmma" if capability == 90 else "mma" if capability >= 80 else "fma"
    tiles = (
        ChooseLayouts(cores, fp8=capability >= 89),
        *(
            (PipelineLoads(max_bytes=max_shared_bytes), SpecializeWarps(tma=capability == 90))
            if capability >= 80
            else ()
        ),
        PlanShared(max_shared_bytes),
        LowerTiles(tma=capability == 90, tall_float64=capability >= 90),
    )
    start = (
        to_flat_accesses(validate, InlineCalls(min_ops=128, max_growth=1024), tiles, narrow_floats)
        .insert_before("lower-collectives", UseMatch())
        .replace("lower-arithmetic", LowerArithmetic(saturates=True))
        .insert_before("remove-checks", WarnFloat64())
        .insert_before("promote-narrow-floats", UseEstimates(), ShareReciprocals())
        .insert_before("lower-accesses", InlineMaths(32, max_growth=2048, min_uses=12))
    )
    choose = ChooseSchedule(
        shared_bytes=min(max_shared_bytes, 48 * 1024), has_tensor_cores=capability >= 80
    )
    return Pipeline(
        [
            *with_scheduler(start, choose).insert_after("jam", UseTensorCores()).passes,
            *TIDY,  # before the body is copied for each item
            CompactHits(),
            Widen(),
            MergeAccesses(in_shared=True),
            LowerOver(),
            DescribeAccesses(),
            AggregateAtomics(),  # after widening, which its loop would prevent
            *((MergeAtomics(),) if capability >= 90 else ()),
            LowerAtomics(),
            *narrow_floats,  # for the atomics on them
            NarrowIndices(),  # after the last pass that makes 64-bit indices
            *TIDY,
            CapRegisters(),
            ConvertReports(has_ptx=True),
            PlaceMemory(48 * 1024, 64 * 1024, max_shared_bytes),
            BindArguments(),
        ]
    )
