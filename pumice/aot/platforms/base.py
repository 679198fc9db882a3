"""What each kind of target provides to a build."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pumice.aot.compiling import compile_variants
from pumice.aot.entries import Entry
from pumice.codegen.target import Target
from pumice.plan.artifact import Artifact

Variants = dict[Entry, list[Artifact]]


@dataclass(frozen=True)
class Architecture:
    name: str
    needs: dict[str, int]
    """The members of its `pm_needs`."""
    variants: Variants


def listed(targets: Sequence[str]) -> list[str]:
    """The architectures of targets such as "cuda:sm_80,sm_90". A bare "cuda" gives ""."""
    parts = (x.partition(":") for x in targets)
    return [x.strip().removeprefix(f"{kind}:") for kind, _, rest in parts for x in rest.split(",")]


class Platform(ABC):
    GLUE: ClassVar[tuple[str, ...]]
    """Its files in `glue`, in the order in which they are included."""
    CONSTANTS: ClassVar[dict[str, int]]
    """The numbers that those share with the Python runtime."""

    def __init__(self, targets: Sequence[str], library: str, allows_float64: bool) -> None:
        """Raises a `ValueError` for a target that there is not."""
        self.library, self.allows_float64 = library, allows_float64
        self.files: dict[str, bytes] = {}
        """The device code, by its path in the output."""
        self.declarations: list[str] = []
        """The C through which the glue reaches it."""
        self.notes: list[str] = []
        self.is_foreign = False
        """Whether the usual C compiler makes code for another processor."""
        self._embedded: dict[bytes, str] = {}
        self.choose(targets)

    @abstractmethod
    def choose(self, targets: Sequence[str]) -> None: ...

    @abstractmethod
    def architectures(self, entries: Sequence[Entry]) -> Iterator[Architecture]:
        """Compile for each, the best first."""

    @abstractmethod
    def image(self, entry: Entry, artifact: Artifact, stem: str) -> str:
        """The members of its `pm_image`. Its files, which begin with `stem`, are added."""

    def compile(self, entries: Sequence[Entry], target: Target) -> Variants:
        return {x: compile_variants(x, target, self.allows_float64) for x in entries}

    def embed(self, data: bytes, file: str | None = None) -> str:
        """The name of an aligned array that has these bytes, and then a zero."""
        if data not in self._embedded:
            self._embedded[data] = name = f"pm_data_{len(self._embedded)}"
            words = [f"{x:#x}" for x in np.frombuffer(data + bytes(8 - len(data) % 8), "<u8")]
            rows = "".join(f"  {', '.join(words[n : n + 5])},\n" for n in range(0, len(words), 5))
            said = f"/* {file} */\n" if file else ""
            self.declarations.append(f"{said}static const uint64_t {name}[] = {{\n{rows}}};\n")
            self.files |= {f"device/{file}": data} if file else {}
        return self._embedded[data]
