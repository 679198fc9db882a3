"""NVIDIA GPUs: kernels become CUDA C++, which NVRTC compiles and the CUDA driver runs."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from pumice.cache import environment
from pumice.plan.backends import Backend

if TYPE_CHECKING:
    from pumice.aot.platforms.base import Platform
    from pumice.codegen.target import Target
    from pumice.passes.pipeline import Pipeline
    from pumice.passes.validation.stages import Stage
    from pumice.runtime.drivers.driver import Driver

# The most shared memory that a block can have, in KiB, by compute capability.
SHARED_KIB = {75: 64, 80: 163, 86: 99, 87: 163, 88: 99, 89: 99, 90: 227}
SHARED_KIB |= {100: 227, 103: 227, 110: 227, 120: 99, 121: 99}


class Cuda(Backend):
    name = stage_name = "cuda"
    languages = "CUDA C++", "PTX"

    def device_count(self) -> int:
        from pumice.runtime.drivers.cuda import api

        return api.device_count()

    def open(self, index: int) -> Driver:
        from pumice.runtime.drivers.cuda.driver import CudaDriver

        return CudaDriver(index)

    def toolchain_version(self, target: str) -> object:
        return environment.version_of("nvidia-cuda-nvrtc")

    def target_names(self) -> tuple[str, ...]:
        return "cuda", *(f"cuda:sm_{x}" for x in SHARED_KIB)

    def target(self, name: str, max_shared_bytes: int | None) -> Target | None:
        from pumice.codegen.cuda import emitter, library, nvrtc, resources
        from pumice.codegen.target import Target
        from pumice.passes.pipelines.cuda import cuda_pipeline

        name = "cuda:sm_90" if name == "cuda" else name
        digits = name.removeprefix("cuda:sm_")
        if not digits.isdecimal() or not (max_shared_bytes or int(digits) in SHARED_KIB):
            return None
        capability = int(digits)
        return Target(
            name,
            cuda_pipeline(capability, max_shared_bytes or 1024 * SHARED_KIB[capability]),
            stage="cuda",
            emitter=emitter.emit,
            toolchain=partial(nvrtc.build, f"sm_{capability}"),
            assembly_with_lines=partial(nvrtc.assembly_with_lines, f"sm_{capability}"),
            measure=partial(resources.measure, capability),
            library=library.wrappers,
            chains_blocks=True,
        )

    def stage(self) -> Stage:
        from pumice.passes.pipelines.cuda import STAGE

        return STAGE

    def pipelines(self) -> list[Pipeline]:
        from pumice.passes.pipelines.arrays import array_pipeline
        from pumice.passes.pipelines.cuda import cuda_pipeline

        return [array_pipeline(has_lanes=False, chains_blocks=True), cuda_pipeline(90, 0)]

    def platform(self) -> type[Platform]:
        from pumice.aot.platforms import cuda

        return cuda.Cuda


BACKEND = Cuda()
