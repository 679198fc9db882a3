"""The targets, and the way from a module to an artifact."""

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from xdsl.dialects.builtin import ModuleOp

from pumice.codegen import annotation, library
from pumice.codegen.cpu import emitter as cpu_emitter
from pumice.codegen.cpu import llvm
from pumice.codegen.cuda import emitter as cuda_emitter
from pumice.codegen.cuda import nvrtc, resources
from pumice.codegen.interface import Interface
from pumice.codegen.listing import Binary, Listing
from pumice.codegen.spirv import emitter as spirv_emitter
from pumice.codegen.spirv import toolchain as spirv_toolchain
from pumice.dialects import kernel
from pumice.dialects.function import kernels
from pumice.dialects.text import print_module
from pumice.language import processors
from pumice.language.errors import Location
from pumice.language.signature import CPU_SHARED_BYTES, WARP_SIZE
from pumice.language.vulkan import Features
from pumice.passes.base import Compilation, Library, no_library
from pumice.passes.pipeline import Pipeline, Watch
from pumice.passes.pipelines import cpu_pipeline, cuda_pipeline, stage_pipeline, vulkan_pipeline
from pumice.passes.rewriting import find
from pumice.plan.artifact import Artifact

# The most shared memory that a block can have, in KiB, by compute capability.
_CUDA_SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 88: 99, 89: 99, 90: 227}
_CUDA_SHARED_KIB |= {100: 227, 103: 227, 110: 227, 120: 99, 121: 99}


@dataclass(frozen=True)
class Target:
    name: str
    pipeline: Pipeline
    stage: str
    """Names the operations that the emitter can print."""
    emitter: Callable[[Interface], Listing]
    toolchain: Callable[[Listing, bool], Binary]
    """Its second argument says whether the assembly is wanted."""
    assembly_with_lines: Callable[[Listing], str]
    """Its `.loc` directives name the lines of the listing."""
    measure: Callable[[Artifact], Artifact] | None = None
    """Adds what the code takes of the hardware, to an artifact that has its assembly."""
    library: Library = no_library
    has_lanes: bool = False
    """Whether a warp is one vector of a CPU."""
    warp_size: int = WARP_SIZE
    stage_pipeline: Pipeline | None = None
    """For the stages of drawing and tracing, if it has them."""

    def emit(
        self, module: ModuleOp, context: Compilation, pipeline: Pipeline, watch: Watch | None = None
    ) -> list[tuple[Interface, Listing]]:
        """Whatever the pipeline is, nothing is printed that has not been validated."""
        context.library = self.library
        pipeline.run(module, context, watch, self.stage)
        return [(found, self.emitter(found)) for found in map(Interface.of, kernels(module))]

    def compile(
        self, module: ModuleOp, context: Compilation, pipeline: Pipeline, watch: Watch | None = None
    ) -> Artifact:
        """With `watch`, which first sees the module as it is given, the artifact keeps its assembly
        and the passes' remarks."""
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
        """An artifact's assembly, with the Python behind each line."""
        lines = list(zip(artifact.source.split("\n"), artifact.lines, strict=False))
        listing = Listing(artifact.symbol, "--use_fast_math" in artifact.options, lines)
        listing.contracts = "--fmad=false" not in artifact.options
        return list(annotation.annotate(self.assembly_with_lines(listing), listing))


def _vulkan(features: Features) -> Target:
    return Target(
        features.name,
        vulkan_pipeline(features),
        "spirv",
        partial(spirv_emitter.emit, features),
        spirv_toolchain.build,
        spirv_toolchain.assembly_with_lines,
        lambda made: replace(made, shared_bytes=made.plan.shared_bytes),
        library=partial(library.portable, features.fma),
        warp_size=features.subgroup,
        stage_pipeline=stage_pipeline(features),
    )


def get_target(name: str, max_shared_bytes: int | None = None) -> Target:
    """`max_shared_bytes` is what a real device reports, in place of what its kind usually has."""
    if name in ("cpu", *processors.PROCESSORS):
        processor = processors.PROCESSORS.get(name) or processors.host()
        pipeline = cpu_pipeline(llvm.masked_sizes(processor), max_shared_bytes or CPU_SHARED_BYTES)
        build = partial(llvm.build, processor)
        return Target(
            name,
            pipeline,
            "cpu",
            partial(cpu_emitter.emit, processor),
            build,
            partial(llvm.assembly_with_lines, processor),
            library=library.maths,
            has_lanes=True,
        )
    if str(name).partition(":")[0] == "vulkan":
        return _vulkan(Features.parse(name))
    name = "cuda:sm_90" if name == "cuda" else name
    digits = str(name).removeprefix("cuda:sm_")
    if (
        digits == str(name)
        or not digits.isdecimal()
        or not (max_shared_bytes or int(digits) in _CUDA_SHARED_KIB)
    ):
        known = (
            "cpu",
            *processors.PROCESSORS,
            "cuda",
            *(f"cuda:sm_{x}" for x in _CUDA_SHARED_KIB),
            "vulkan",
        )
        raise ValueError(f"there is no target {name!r}; there are {', '.join(known)}")
    capability = int(digits)
    pipeline = cuda_pipeline(capability, max_shared_bytes or 1024 * _CUDA_SHARED_KIB[capability])
    build = partial(nvrtc.build, f"sm_{capability}")
    annotated = partial(nvrtc.assembly_with_lines, f"sm_{capability}")
    measure = partial(resources.measure, capability)
    return Target(name, pipeline, "cuda", cuda_emitter.emit, build, annotated, measure)
