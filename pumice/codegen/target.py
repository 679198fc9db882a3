"""A target, which takes a module through passes, an emitter and a toolchain to an artifact."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp

from pumice.codegen import annotation
from pumice.codegen.interface import Interface
from pumice.codegen.listing import Binary, Listing
from pumice.dialects import kernel
from pumice.dialects.function import kernels
from pumice.dialects.text import print_module
from pumice.language.errors import Location
from pumice.language.signature import WARP_SIZE
from pumice.passes.base import Compilation, Library, no_library
from pumice.passes.calls.inline_calls import InlineCalls
from pumice.passes.pipeline import Pipeline, Watch
from pumice.passes.rewriting import find
from pumice.plan import backends
from pumice.plan.artifact import Artifact


@dataclass(frozen=True)
class Target:
    name: str
    pipeline: Pipeline
    stage: str
    """The name of the validation stage whose operations the emitter can print."""
    emitter: Callable[[Interface], Listing]
    toolchain: Callable[[Listing, bool], Binary]
    """Compiles a listing. The second argument says whether the assembly is wanted."""
    assembly_with_lines: Callable[[Listing], str]
    """Compiles a listing to assembly whose `.loc` directives name the listing's lines."""
    measure: Callable[[Artifact], Artifact] | None = None
    """Adds the code's use of hardware resources to an artifact that has its assembly."""
    library: Library = no_library
    chains_blocks: bool = False
    """Whether a block can go on from what other blocks of its launch have stored."""
    has_lanes: bool = False
    """Whether the target is a CPU, where a warp is one vector."""
    warp_size: int = WARP_SIZE
    stage_pipeline: Pipeline | None = None
    """The pipeline for drawing and ray-tracing stages, if the target has them."""

    def emit(
        self, module: ModuleOp, context: Compilation, pipeline: Pipeline, watch: Watch | None = None
    ) -> list[tuple[Interface, Listing]]:
        """Run a pipeline, and return each kernel's interface and listing.

        Whatever the pipeline is, nothing is printed that has not been validated.
        """
        context.library = self.library
        if InlineCalls.name not in pipeline.names:
            InlineCalls(min_ops=None).apply(context, module)
        pipeline.run(module, context, watch, self.stage)
        return [(found, self.emitter(found)) for found in map(Interface.of, kernels(module))]

    def compile(
        self, module: ModuleOp, context: Compilation, pipeline: Pipeline, watch: Watch | None = None
    ) -> Artifact:
        """Compile a module of one kernel to an artifact.

        `watch` sees the module as it is given, and then after each pass. With it, the artifact
        keeps its assembly and the passes' remarks.
        """
        dumped = os.environ.get("PUMICE_DUMP_IR", "").split(",")

        def after_each(name: str, module: ModuleOp) -> None:
            if "1" in dumped or name in dumped:
                print(f"// after {name}\n{print_module(module)}", file=sys.stderr)
            if watch:
                watch(name, module)

        shared_bytes = sum(op.array_type.padded_bytes for op in find(module, kernel.SharedOp))
        if watch:
            context.remarks = {}
            watch("", module)
        ((interface, listing),) = self.emit(module, context, pipeline, after_each)
        listing.contracts = interface.function.uncontracted is None
        listing.lineinfo = interface.function.lineinfo is not None
        binary = self.toolchain(listing, watch is not None)
        artifact = Artifact(
            target=self.name,
            symbol=listing.symbol,
            plan=interface.plan(shared_bytes),
            source=listing.text,
            lines=tuple(location for _, location in listing.lines),
            assembly=binary.assembly,
            binary=binary.code,
            log=binary.log,
            options=binary.options,
            warnings=tuple(context.warnings),
            stages=(),
            remarks=tuple(context.remarks or ()),
        )
        return self.measure(artifact) if watch and self.measure else artifact

    def annotate(self, artifact: Artifact) -> list[tuple[str, Location | None]]:
        """Return an artifact's assembly, with the Python location behind each line."""
        lines = list(zip(artifact.source.split("\n"), artifact.lines, strict=False))
        listing = Listing(artifact.symbol, "--use_fast_math" in artifact.options, lines)
        listing.contracts = "--fmad=false" not in artifact.options
        return list(annotation.annotate(self.assembly_with_lines(listing), listing))


def get_target(name: str, max_shared_bytes: int | None = None) -> Target:
    """Return the target of a name such as "cpu" or "cuda:sm_80".

    `max_shared_bytes` is what a real device reports, in place of what its kind usually has.
    """
    backend = backends.find(name) if isinstance(name, str) else None
    if found := backend and backend.target(name, max_shared_bytes):
        return found
    by_name = sorted(backends.installed(), key=lambda backend: backend.name)
    known = (x for backend in by_name for x in backend.target_names())
    raise ValueError(f"there is no target {name!r}; there are {', '.join(known)}")
