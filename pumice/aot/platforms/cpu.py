"""Object files, for each level of processor. The glue picks the highest that it can run."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

from xdsl.dialects.builtin import StringAttr

from pumice.aot.entries import Entry
from pumice.aot.platforms.base import Architecture, Platform, listed
from pumice.codegen.interface import Interface
from pumice.codegen.listing import Listing
from pumice.codegen.target import Target, get_target
from pumice.language import processors
from pumice.language.signature import CPU_SHARED_BYTES
from pumice.plan.artifact import STATE_BYTES, Artifact
from pumice.runtime.drivers.cpu import launch as cpu_launch
from pumice.runtime.drivers.cpu import workers

_LEVELS = {"x86-64-v4": 4, "x86-64-v3": 3, "x86-64-v2": 2, "aarch64": 0}
_USUAL = {"x86_64": ["x86-64-v4", "x86-64-v3", "x86-64-v2"], "aarch64": ["aarch64"]}


def _target_name(level: str) -> str:
    return f"cpu:{level.replace('x86-64-v3', 'haswell')}"


class Cpu(Platform):
    GLUE = "workers.h", "cpu.h"
    CONSTANTS = {  # noqa: RUF012
        "PM_CPU_SHARED_BYTES": CPU_SHARED_BYTES,
        "PM_MAX_THREADS": workers.MAX_THREADS,
        "PM_MAILBOX_BYTES": workers.MAILBOX_BYTES,
        "PM_SLOT_HEADER_BYTES": workers.HEADER_BYTES,
        "PM_STATE_BYTES": STATE_BYTES,
        "PM_SMALL_WORK": cpu_launch.SMALL_WORK,
        "PM_CHUNKS_IN_A_PART": cpu_launch.CHUNKS_IN_A_PART,
        "PM_MAX_SCRATCH_BYTES": cpu_launch.MAX_SCRATCH_BYTES,
    }

    def choose(self, targets: Sequence[str]) -> None:
        usual = _USUAL[processors.host().architecture]
        asked = [x.replace("haswell", "x86-64-v3") for x in listed(targets)]
        wanted = {name for x in asked for name in ([x] if x else usual)}
        if unknown := sorted(wanted - _LEVELS.keys()):
            known = ", ".join(f"cpu:{x}" for x in _LEVELS)
            raise ValueError(f"there is no target 'cpu:{unknown[0]}'; there are cpu, {known}")
        if "aarch64" in wanted and len(wanted) > 1:
            raise ValueError("a library is for x86-64 or for aarch64, not for both")
        self._names, self._symbols = [x for x in _LEVELS if x in wanted], count()
        self.is_foreign = not wanted <= set(usual)

    def _with_own_symbols(self, target: Target) -> Target:
        """All the objects are linked into one program, perhaps with those of other libraries."""

        def emit(interface: Interface) -> Listing:
            name = f"{self.library}_{interface.function.sym_name.data}_{next(self._symbols)}"
            interface.function.sym_name = StringAttr(name)
            return target.emitter(interface)

        return replace(target, emitter=emit)

    def _compile_pool(self) -> bytes:
        """Return the worker pool as an object file, for the lowest level of the library."""
        name, prefix = _target_name(self._names[-1]), f"pumice_{self.library}_pool_"
        host = Path(__file__).with_name("posix_host.ll").read_text()
        listing = Listing(f"{prefix}run")
        listing.add_text(workers.source(host, processors.PROCESSORS[name].architecture, prefix))
        return get_target(name).toolchain(listing, False).code

    def architectures(self, entries: Sequence[Entry]) -> Iterator[Architecture]:
        self.files["device/workers.cpu.o"] = self._compile_pool()
        for name in self._names:
            target = get_target(_target_name(name))
            variants = self.compile(entries, self._with_own_symbols(target))
            yield Architecture(f"cpu:{name}", {"level": _LEVELS[name]}, variants)

    def image(self, entry: Entry, artifact: Artifact, stem: str) -> str:
        self.files[f"device/{stem}.o"] = artifact.binary
        self.declarations.append(
            f'__attribute__((visibility("hidden"))) pm_entry {artifact.symbol}; /* {stem}.o */'
        )
        work = artifact.plan.work  # The C glue takes only a number, and 0 where there is none.
        return f"{artifact.symbol}, {work.args[0] if work and work.head == 'number' else 0}"
