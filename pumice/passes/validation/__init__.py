"""Find everything that is wrong with a kernel, and report it all at once.

Needs: nothing. Leaves: the IR as it is, or a `CompileError`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from pumice.dialects import array, cuda, kernel
from pumice.dialects.calls import functions
from pumice.dialects.collectives import OF_A_WARP, NthIdOp
from pumice.dialects.function import FuncOp
from pumice.dialects.graphics import stage_of
from pumice.language.errors import CompileError, Diagnostic
from pumice.passes.calls.inliner import inline_all
from pumice.passes.finding import finding
from pumice.passes.lowering.expand_ids import ExpandIds
from pumice.passes.lowering.lower_views import VIEW_OPS, lower_views
from pumice.passes.rewriting import find
from pumice.passes.validation import arrays, calls, graphics, launch, memory, structure, tiles
from pumice.passes.validation.stages import stage_named

MALFORMED = "dominance", "ill-typed", "illegal-op", "malformed-ir", "recursion", "too-deep"
"""The codes that mean IR which no pass can work on, as against a kernel that breaks a rule."""


def _needs_inlining(module: ModuleOp, findings: Sequence[Diagnostic]) -> bool:
    """Return whether the checks must be run again, on a copy with every call inlined.

    Only that shows which calls lead to an error, that `t // 32` is the same across a warp, how much
    local memory a work item has, and where it prints.
    """
    known = functions(module).values()
    if not known or any(x.code in MALFORMED for x in findings):
        return False
    return bool(findings) or any(find(x, (kernel.LocalOp, kernel.PrintOp)) for x in known)


@dataclass(frozen=True)
class Validate(ModulePass):
    name = "validate"

    stage: str = "source"
    """Which operations are legal: those of "source", "cuda", "cpu", "spirv" or "any"."""
    max_shared_bytes: int | None = None
    target: str = "this target"
    """How messages name it."""
    has_clusters: bool = True
    warp_size: int | None = None
    has_ptx: bool = True

    def __post_init__(self) -> None:
        stage_named(self.stage)  # which refuses an unknown one

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if stage_named(self.stage).is_open and find(op, (*VIEW_OPS, NthIdOp)):
            lower_views(op := op.clone())  # The checks are about accesses to whole arrays.
            ExpandIds().apply(Context(), op)
        findings = list(dict.fromkeys(self._findings(op)))
        if _needs_inlining(op, findings):
            inline_all(op := op.clone())
            findings = list(dict.fromkeys(self._findings(op)))
        if findings:
            raise CompileError(sorted(findings, key=lambda found: found.line or 0))

    def _findings(self, module: ModuleOp) -> Iterator[Diagnostic]:
        yield from calls.check(module)
        for op in module.ops:
            if isinstance(op, array.FuncOp):
                yield from arrays.check(op)
                continue
            if not isinstance(op, FuncOp):
                yield finding(op, "illegal-op", f"`{op.name}` stands outside a `kernel.func`")
                continue
            unsound: set[object] = set()
            for culprit, found in structure.check(op, stage_named(self.stage)):
                unsound.add(culprit)
                yield found
            # The other checks pass over what is malformed, and need sound control flow.
            if op not in unsound:
                ops = [inner for inner in find(op, Operation) if inner not in unsound]
                yield from memory.check(op, ops, self.max_shared_bytes, self.stage == "source")
                if not op.is_kernel:
                    continue
                yield from graphics.check(op, ops)
                if stage_of(op) is None:
                    yield from launch.check(op, ops, self.stage == "source")
                yield from tiles.check(op, ops)
                if self.warp_size not in (None, op.warp_size) and (uses := find(op, OF_A_WARP)):
                    message = f"this is written for warps of {op.warp_size}, and those of "
                    message += f"{self.target} have {self.warp_size} threads"
                    help = f"build it with `ir.KernelBuilder(..., warp_size={self.warp_size})`"
                    yield finding(uses[0], "missing-feature", message, help)
                for use in () if self.has_ptx else find(op, cuda.PtxOp):
                    yield finding(use, "missing-feature", f"{self.target} cannot run CUDA's PTX")
                if op.cluster and not self.has_clusters:
                    help = (
                        "launch without `cluster=`, or on a GPU of compute capability 9.0 or later"
                    )
                    yield finding(op, "missing-feature", f"{self.target} has no clusters", help)
