"""The processors that CPU code can be made for, besides the one at hand."""

import platform
from functools import cache
from importlib import import_module
from typing import Any, NamedTuple


class Processor(NamedTuple):
    architecture: str
    name: str
    """LLVM's."""
    features: frozenset[str]
    """At least those that decide which vector instructions there are."""
    flags: str = ""
    """LLVM's list of features, where the name does not imply them."""

    def attribute_with(self, feature: str) -> str:
        """Return the attribute that gives one of LLVM's functions a feature besides these."""
        return f'"target-features"="{",".join(filter(None, (self.flags, feature)))}"'


def _x86(name: str, features: str) -> Processor:
    return Processor("x86_64", name, frozenset(features.split()))


_V2 = "sse3 ssse3 sse4.1 sse4.2 popcnt"
_V3 = f"{_V2} avx avx2 bmi bmi2 f16c fma lzcnt movbe"

PROCESSORS = {
    "cpu:x86-64-v2": _x86("x86-64-v2", _V2),
    "cpu:haswell": _x86("haswell", _V3),
    "cpu:x86-64-v4": _x86("x86-64-v4", f"{_V3} avx512f avx512bw avx512cd avx512dq avx512vl"),
    "cpu:aarch64": Processor("aarch64", "generic", frozenset()),
}


@cache
def host() -> Processor:
    llvm: Any = import_module("llvmlite.binding")  # slow, and of no use to the other targets
    features, machine = llvm.get_host_cpu_features(), platform.machine().lower()
    architecture = {"amd64": "x86_64", "arm64": "aarch64"}.get(machine, machine)
    present = frozenset(name for name, has in features.items() if has)
    return Processor(architecture, llvm.get_host_cpu_name(), present, features.flatten())


def runs_here(processor: Processor) -> bool:
    return processor.architecture == host().architecture and processor.features <= host().features
