"""Vulkan: kernels become SPIR-V, which any Vulkan driver runs."""

from __future__ import annotations

import shutil
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from pumice.language.vulkan import Features
from pumice.plan.backends import Backend

if TYPE_CHECKING:
    from pumice.aot.platforms.base import Platform
    from pumice.codegen.target import Target
    from pumice.passes.pipeline import Pipeline
    from pumice.passes.validation.stages import Stage
    from pumice.runtime.drivers.driver import Driver


class Vulkan(Backend):
    name, stage_name = "vulkan", "spirv"
    languages = "SPIR-V", "SPIR-V"

    def device_count(self) -> int:
        from pumice.runtime.drivers.vulkan.adapters import adapters

        return len(adapters())

    def open(self, index: int) -> Driver:
        from pumice.runtime.drivers.vulkan import adapters, driver

        return driver.VulkanDriver(adapters.usable(index), index)

    def toolchain_version(self, target: str) -> object:
        # Code that nothing has checked is of no use once something can check it.
        return bool(shutil.which("spirv-val"))

    def lacks(self, target: str) -> frozenset[str]:
        features = Features.parse(target)
        has = {name: flag for name, flag in vars(features).items() if isinstance(flag, bool)}
        has |= {
            "warps of 32": features.subgroup == 32,
            "blocks of 1024": features.threads >= 1024,
            "48 KiB of shared memory": features.shared >= 48 << 10,
            # Vulkan does not promise that one queue goes on while another is busy.
            "independent streams": False,
            "progress between blocks": False,
            "memory that DLPack can share": False,
        }
        return frozenset(name for name, flag in has.items() if not flag)

    def remarks(self) -> list[str]:
        if validator := shutil.which("spirv-val"):
            return [f"spirv-val checks the code for Vulkan: {validator}"]
        return [
            "spirv-val is not on PATH, so the code for Vulkan is not checked. SPIRV-Tools has it."
        ]

    def target_names(self) -> tuple[str, ...]:
        return ("vulkan",)

    def target(self, name: str, max_shared_bytes: int | None) -> Target:
        from pumice.codegen import library
        from pumice.codegen.spirv import emitter, toolchain
        from pumice.codegen.target import Target
        from pumice.passes.pipelines.vulkan import stage_pipeline, vulkan_pipeline

        features = Features.parse(name)
        return Target(
            features.name,
            vulkan_pipeline(features),
            stage="spirv",
            emitter=partial(emitter.emit, features),
            toolchain=toolchain.build,
            assembly_with_lines=toolchain.assembly_with_lines,
            measure=lambda made: replace(made, shared_bytes=made.plan.shared_bytes),
            library=partial(library.portable, features.fma),
            warp_size=features.subgroup,
            stage_pipeline=stage_pipeline(features),
        )

    def stage(self) -> Stage:
        from pumice.passes.pipelines.vulkan import STAGE

        return STAGE

    def pipelines(self) -> list[Pipeline]:
        from pumice.passes.pipelines.vulkan import stage_pipeline, vulkan_pipeline

        return [vulkan_pipeline(Features(software=True)), stage_pipeline(Features())]

    def platform(self) -> type[Platform]:
        from pumice.aot.platforms import vulkan

        return vulkan.Vulkan


BACKEND = Vulkan()
