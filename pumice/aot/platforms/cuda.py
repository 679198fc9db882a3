"""A CUBIN for each architecture, and its PTX, which the driver compiles for a later GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pumice.aot import names
from pumice.aot.entries import Entry
from pumice.aot.platforms.base import Architecture, Platform, listed
from pumice.codegen.target import Target, get_target
from pumice.plan.artifact import Artifact
from pumice.runtime.drivers.cuda.api import OLDEST_DRIVER


def _capability(target: Target) -> int:
    return int(target.name.removeprefix("cuda:sm_"))


def _with_ptx(target: Target) -> Target:
    return replace(target, toolchain=lambda listing, _: target.toolchain(listing, True))


def _braced(numbers: Sequence[int]) -> str:
    return f"{{{', '.join(map(str, numbers))}}}"


class Cuda(Platform):
    GLUE = "cuda_driver.h", "cuda.h"
    CONSTANTS = {"PM_OLDEST_CUDA": OLDEST_DRIVER}  # noqa: RUF012

    def choose(self, targets: Sequence[str]) -> None:
        found = (get_target(f"cuda:{x}".removesuffix(":")) for x in listed(targets))
        by_capability = {_capability(x): x for x in found}
        self._targets = [by_capability[x] for x in sorted(by_capability, reverse=True)]

    def architectures(self, entries: Sequence[Entry]) -> Iterator[Architecture]:
        for target in self._targets:
            variants = self.compile(entries, _with_ptx(target))
            is_exact = any(x.options[0].endswith("a") for each in variants.values() for x in each)
            if is_exact:
                self.notes.append(f"the code for {target.name} uses wgmma, so no later GPU runs it")
            needs = {"capability": _capability(target), "is_exact": is_exact}
            yield Architecture(target.name, needs, variants)

    def image(self, entry: Entry, artifact: Artifact, stem: str) -> str:
        cubin = self.embed(artifact.binary, f"{stem}.cubin")
        ptx = self.embed(artifact.assembly.encode(), f"{stem}.ptx")
        maps = [
            f"{{{list(entry.arrays).index(x.array)}, {len(x.axes)}, "
            f"{_braced(x.axes)}, {_braced(x.box)}}}"
            for x in artifact.plan.tensor_maps
        ]
        table = f"(const pm_tensor_map[]){{{', '.join(maps)}}}" if maps else "NULL"
        return f"{names.string(artifact.symbol)}, {cubin}, {ptx}, {table}, {len(maps)}"
