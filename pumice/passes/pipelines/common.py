"""The passes that every target begins with."""

from collections.abc import Sequence

from xdsl.passes import ModulePass

from pumice.passes.calls.inline_calls import InlineCalls
from pumice.passes.checks.defer_checks import DeferChecks
from pumice.passes.cooperation.guard_grid_barriers import GuardGridBarriers
from pumice.passes.lowering.bound_loops import BoundLoops
from pumice.passes.lowering.expand_ids import ExpandIds
from pumice.passes.lowering.lower_accesses import LowerAccesses
from pumice.passes.lowering.lower_arithmetic import LowerArithmetic
from pumice.passes.lowering.lower_clusters import LowerClusters
from pumice.passes.lowering.lower_collectives import LowerCollectives
from pumice.passes.lowering.lower_extensions import LowerExtensions
from pumice.passes.lowering.lower_ranges import LowerRanges
from pumice.passes.lowering.lower_views import LowerViews
from pumice.passes.lowering.resolve_launch import ResolveLaunch
from pumice.passes.lowering.resolve_updates import ResolveUpdates
from pumice.passes.optimize.assume_bounds import AssumeBounds
from pumice.passes.optimize.hoist_invariants import HoistInvariants
from pumice.passes.optimize.narrow_conversions import NarrowConversions
from pumice.passes.optimize.remove_checks import RemoveChecks
from pumice.passes.optimize.tidy import TIDY
from pumice.passes.optimize.unroll import Unroll
from pumice.passes.pipeline import Pipeline
from pumice.passes.tile.fuse_dots import FuseDots
from pumice.passes.validation import Validate
from pumice.passes.validation.refuse_races import RefuseRaces


def to_flat_accesses(
    validate: Validate,
    calls: InlineCalls,
    tiles: Sequence[ModulePass],
    narrow_floats: Sequence[ModulePass],
) -> Pipeline:
    """Return the passes from the front end's IR to accesses at flat offsets."""
    return Pipeline(
        [
            LowerViews(),  # first, so that a user's pass finds accesses to the parameters
            ExpandIds(),
            validate,
            calls,
            LowerExtensions(),
            RefuseRaces(),  # before any pass writes accesses of its own
            FuseDots(),
            *tiles,
            ResolveLaunch(),
            LowerClusters(),
            GuardGridBarriers(),  # before `bound-loops`, which must see that it can fault
            LowerCollectives(),
            AssumeBounds(),
            LowerRanges(),
            Unroll(),
            *TIDY,
            ResolveUpdates(),
            NarrowConversions(),
            RemoveChecks(),  # while indices are still Python's, and guards are plain to see
            BoundLoops(),
            HoistInvariants(),
            DeferChecks(),
            *narrow_floats,
            LowerArithmetic(),
            LowerAccesses(),
        ]
    )
