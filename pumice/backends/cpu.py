"""The CPU: kernels become LLVM IR, which llvmlite compiles and a pool of threads runs."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from pumice.language import processors
from pumice.language.signature import CPU_SHARED_BYTES
from pumice.plan.backends import Backend

if TYPE_CHECKING:
    from pumice.aot.platforms.base import Platform
    from pumice.codegen.target import Target
    from pumice.passes.pipeline import Pipeline
    from pumice.passes.validation.stages import Stage
    from pumice.runtime.drivers.driver import Driver


def _processor(target: str) -> processors.Processor:
    return processors.PROCESSORS.get(target) or processors.host()


class Cpu(Backend):
    name = stage_name = "cpu"
    is_numbered = False
    languages = "LLVM IR", "Assembly"

    def open(self, index: int) -> Driver:
        from pumice.runtime.drivers.cpu.driver import CpuDriver

        return CpuDriver(interprets=False)

    def toolchain_version(self, target: str) -> object:
        llvm, processor = import_module("llvmlite.binding"), _processor(target)
        return llvm.llvm_version_info, llvm.get_process_triple(), processor.name, processor.flags

    def target_names(self) -> tuple[str, ...]:
        return "cpu", *processors.PROCESSORS

    def target(self, name: str, max_shared_bytes: int | None) -> Target | None:
        from pumice.codegen import library
        from pumice.codegen.cpu import emitter, llvm
        from pumice.codegen.target import Target
        from pumice.passes.pipelines.cpu import cpu_pipeline

        if name not in self.target_names():
            return None
        processor = _processor(name)
        return Target(
            name,
            cpu_pipeline(
                llvm.masked_sizes(processor),
                max_shared_bytes or CPU_SHARED_BYTES,
                llvm.vector_bytes(processor),
                llvm.native_floats(processor),
            ),
            stage="cpu",
            emitter=partial(emitter.emit, processor),
            toolchain=partial(llvm.build, processor),
            assembly_with_lines=partial(llvm.assembly_with_lines, processor),
            library=library.maths,
            has_lanes=True,
        )

    def stage(self) -> Stage:
        from pumice.passes.pipelines.cpu import STAGE

        return STAGE

    def pipelines(self) -> list[Pipeline]:
        from pumice.passes.pipelines.arrays import array_pipeline
        from pumice.passes.pipelines.cpu import cpu_pipeline

        return [array_pipeline(has_lanes=True, chains_blocks=False), cpu_pipeline((), 0)]

    def platform(self) -> type[Platform]:
        from pumice.aot.platforms import cpu

        return cpu.Cpu


BACKEND = Cpu()
