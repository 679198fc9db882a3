"""The passes that turn a function of arrays into kernels."""

from pumice.passes.array.fuse_arrays import FuseArrays
from pumice.passes.array.lower_arrays import LowerArrays
from pumice.passes.array.split_reductions import SplitReductions
from pumice.passes.pipeline import Pipeline
from pumice.passes.validation import Validate


def array_pipeline(has_lanes: bool, chains_blocks: bool) -> Pipeline:
    """From a function of arrays to kernels, each of which then goes through a target's pipeline."""
    return Pipeline(
        [Validate(), SplitReductions(has_lanes), FuseArrays(), LowerArrays(chains_blocks)]
    )
