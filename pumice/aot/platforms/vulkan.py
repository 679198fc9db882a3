"""SPIR-V. A kernel whose code depends on the size of a subgroup is compiled for every size."""

import math
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pumice.aot import names
from pumice.aot.entries import Entry
from pumice.aot.platforms.base import Architecture, Platform, Variants
from pumice.codegen.spirv.emitter import WARP_CAPABILITIES
from pumice.codegen.target import Target, get_target
from pumice.dialects.text import print_module
from pumice.language.errors import CompileError
from pumice.language.signature import WARP_SIZES
from pumice.language.vulkan import Features
from pumice.plan.artifact import Artifact
from pumice.runtime.drivers.vulkan import probe

_USES = {
    "float64": "OpCapability Float64",
    "atomic_int64": "OpCapability Int64Atomics",
    "atomic_add_float32": "OpCapability AtomicFloat32AddEXT",
    "atomic_add_float64": "OpCapability AtomicFloat64AddEXT",
    "fma": "OpCapability FMAKHR",
    "denormal32": "OpExecutionMode %main DenormPreserve 32",
    "denormal64": "OpExecutionMode %main DenormPreserve 64",
    "nearest": "OpCapability RoundingModeRTE",
    "reconvergence": "OpExecutionMode %main MaximallyReconvergesKHR",
}
"""For each flag of `Features`, the line of a module that makes use of it."""

_USUAL = "vulkan:atomic_add_float32=1,atomic_add_float64=1,nearest=1,reconvergence=1"
"""Plain "vulkan" is also built with these, for the devices that have those which the code uses."""


def _target(features: Features) -> Target:
    """Any library may meet lavapipe. What guards its reads there costs a GPU nothing."""
    return get_target(replace(features, software=True).name)


def _has_line(artifacts: Sequence[Artifact], line: str) -> bool:
    return any(f"\n{line}\n" in x.source for x in artifacts)


def _depends_on_subgroup(entry: Entry, artifacts: Sequence[Artifact]) -> bool:
    """Through a warp operation, or through `pm.warp.size`, which the front end makes a number."""
    if any(_has_line(artifacts, f"OpCapability {x}") for x in WARP_CAPABILITIES):
        return True
    try:
        made = [entry.arguments.translate(entry.definition, entry.form, n) for n in WARP_SIZES]
    except CompileError:
        return True
    return len(set(map(print_module, made))) > 1


def _architecture(features: Features, variants: Variants, is_pinned: bool) -> Architecture:
    artifacts = [x for each in variants.values() for x in each]
    needs = {
        "subgroup": features.subgroup * is_pinned,
        "threads": max(math.prod(x.plan.block) for x in artifacts),
        "blocks": features.blocks,
        **{flag: True for flag, line in _USES.items() if _has_line(artifacts, line)},
    }
    return Architecture(features.name, needs, variants)


class Vulkan(Platform):
    GLUE = tuple(
        f"vulkan{part}.h" for part in ("_binding", "_loader", "_adapters", "_memory", "_queue", "")
    )
    CONSTANTS = {"PM_PROBE_TRIPS": probe.TRIPS}  # noqa: RUF012

    def choose(self, targets: Sequence[str]) -> None:
        self._asked: dict[Features, bool] = {}
        """With whether it names its size of subgroup."""
        for name in (y for x in targets for y in ((_USUAL, x) if x == "vulkan" else (x,))):
            features = Features.parse(name)
            features = replace(features, float64=features.float64 and self.allows_float64)
            get_target(features.name)  # which refuses limits that no pipeline can work within
            self._asked[features] = "subgroup=" in name
        if not shutil.which("spirv-val"):
            raise ValueError(
                "a build for Vulkan checks its code with spirv-val, which is not on PATH. "
                "SPIRV-Tools has it."
            )
        code = probe.binary()
        words = self.embed(code)
        self.declarations.append(
            "static const pm_image *pm_loop_probe(void) {\n"
            f'  static const pm_image image = {{"k", {words}, {len(code)}, NULL, 0}};\n'
            "  return &image;\n}\n"
        )

    def architectures(self, entries: Sequence[Entry]) -> Iterator[Architecture]:
        for features, is_named in self._asked.items():
            variants = self.compile(entries, _target(features))
            varying = [x for x in entries if _depends_on_subgroup(x, variants[x])]
            yield _architecture(features, variants, bool(varying))
            others = [n for n in WARP_SIZES if n != features.subgroup and not is_named]
            for other in (replace(features, subgroup=n) for n in others if varying):
                try:
                    own = self.compile(varying, _target(other))
                except CompileError as error:
                    why = error.diagnostics[0].message
                    self.notes.append(f"there is no code for subgroups of {other.subgroup}: {why}")
                else:
                    yield _architecture(other, variants | own, True)

    def image(self, entry: Entry, artifact: Artifact, stem: str) -> str:
        code, tables = artifact.binary, artifact.plan.tables
        return (
            f"{names.string(artifact.symbol)}, {self.embed(code, f'{stem}.spv')}, {len(code)}, "
            f"{self.embed(tables) if tables else 'NULL'}, {len(tables)}"
        )
