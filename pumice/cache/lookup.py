"""The ways to find compiled code.

A Python kernel is found by its source and what it captures, which needs no compiler, and so is a
fused function's program. A user's IR is found by the code that its passes emit, which saves only
the toolchain's time.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from pumice.cache import codec, environment, layers
from pumice.cache.disk import Entry
from pumice.cache.environment import digest
from pumice.cache.fingerprint import CapturePath, Fingerprint, Opaque, Span
from pumice.language.captures import Captures
from pumice.language.python.lazy import cached_property
from pumice.language.python.source import Source
from pumice.plan.artifact import Artifact, Plan

_BAD_ENTRY_ERRORS = (Opaque, LookupError, TypeError, ValueError)


def _no_kernel() -> None:
    """Stand in as the root function of a fingerprint that covers only data."""


def _matching_entries(
    group: str, new_fingerprint: Callable[[], Fingerprint], name_of: Callable[[Fingerprint], str]
) -> Iterator[tuple[Entry, Fingerprint, Captures, Callable[[], None]]]:
    """Yield a group's entries whose captured values equal those that the kernel captures now.

    Each comes with its fingerprint, its captures and a function that counts a hit. An entry's name
    is three digests: of the paths that the front end read, of the values that it found at their
    ends, and of whatever else tells entries apart.
    """
    for layer in layers.LAYERS:
        followed: dict[str, tuple[Fingerprint, Captures] | None] = {}
        for name in layer.names(group):
            with suppress(*_BAD_ENTRY_ERRORS):
                paths, values, _ = name.split("-")
                if paths not in followed and (entry := layer.read(group, name)):
                    followed[paths], found = None, new_fingerprint()
                    steps = [CapturePath(*x) for x in entry.data["paths"]]
                    followed[paths] = found, found.follow(steps)
                if (now := followed.get(paths)) and name_of(now[0]) == values:
                    if entry := layer.read(group, name):
                        yield entry, *now, partial(layer.count_hit, group, name, entry)


class KernelLookup:
    """Finds and stores the variants of one kernel, for one target and one set of argument types."""

    def __init__(self, new_fingerprint: Callable[[], Fingerprint], target: str, *rest: Any) -> None:
        """Raise `Opaque` if the kernel's constants cannot be compared between processes."""
        self._new_fingerprint = new_fingerprint
        tools = environment.compiler(), environment.toolchain(target)
        self.group = digest(*tools, new_fingerprint().digest, *rest)

    @staticmethod
    def for_text(text: str, files: Sequence[str], target: str, *rest: Any) -> KernelLookup:
        """Make the lookup for a kernel that is given as IR text.

        The text names the location of each operation, so lines count from the tops of `files`.
        """

        def new_fingerprint() -> Fingerprint:
            found = Fingerprint(_no_kernel, Source.of(_no_kernel), [text])
            found.spans[:] = (Span(file, 0, sys.maxsize) for file in files)
            return found

        return KernelLookup(new_fingerprint, target, *rest)

    def find(self, suits: Callable[[Plan], bool]) -> tuple[Artifact, Captures] | None:
        """Return the first cached variant whose plan `suits` the launch, with its captures."""
        matches = _matching_entries(self.group, self._new_fingerprint, lambda x: x.digest)
        for entry, found, captures, count_hit in matches:
            with suppress(*_BAD_ENTRY_ERRORS):
                if suits((artifact := codec.decode(*entry, found.spans)).plan):
                    count_hit()
                    return artifact, captures
        return None

    def covers(self, captures: Captures) -> bool:
        """Return whether another process could tell that it captures the same values."""
        with suppress(Opaque):
            self._new_fingerprint().trace(captures)
            return True
        return False

    def keep(self, artifact: Artifact, captures: Captures) -> None:
        """Store a variant, unless its captures cannot be compared between processes."""
        with suppress(Opaque):
            found = self._new_fingerprint()
            paths = found.trace(captures)
            data = codec.encode(artifact, found.spans) | {"paths": paths}
            parts = digest(paths)[:16], found.digest, digest(data["requires"], data["lacks"])[:16]
            layers.store(self.group, "-".join(parts), Entry(data, artifact.binary))


class DataLookup:
    """Finds and stores data that was derived from Python functions, and holds for every target."""

    def __init__(self, value: Any) -> None:
        self._new_fingerprint = partial(Fingerprint, _no_kernel, Source.of(_no_kernel), [value])

    @cached_property
    def _group(self) -> str:
        return digest(environment.compiler(), self._new_fingerprint().digest)

    @staticmethod
    def _name_of(found: Fingerprint) -> str:
        """Include the functions' positions in the name, since the data may refer to them."""
        return digest(found.digest, found.spans)

    def find(self) -> tuple[dict[str, Any], Captures] | None:
        with suppress(Opaque):
            matches = _matching_entries(self._group, self._new_fingerprint, self._name_of)
            for entry, _, captures, _ in matches:
                return entry.data, captures
        return None

    def keep(self, data: dict[str, Any], captures: Captures) -> None:
        with suppress(Opaque):
            paths = (found := self._new_fingerprint()).trace(captures)
            name = f"{digest(paths)[:16]}-{self._name_of(found)}-0"
            layers.store(self._group, name, Entry(data | {"paths": paths}, b""))


class TuningLookup(DataLookup):
    """Finds and stores a kernel's autotuning results, which stay valid when its functions move."""

    def __init__(self, new_fingerprint: Callable[[], Fingerprint], target: str, *rest: Any) -> None:
        """Raise `Opaque` if the kernel's constants cannot be compared between processes."""
        self._new_fingerprint = new_fingerprint
        self._group = KernelLookup(new_fingerprint, target, "tuning", *rest).group

    @staticmethod
    def _name_of(found: Fingerprint) -> str:
        return found.digest


def by_emitted_code(target: str, key: object, build: Callable[[], Entry]) -> Entry:
    """Return the toolchain's output for the emitted code in `key`, and `build` it on a miss."""
    name = group = digest(environment.compiler(), environment.toolchain(target), key)
    with layers.compile_lock(group):
        for layer in layers.LAYERS:
            if name in layer.names(group) and (entry := layer.read(group, name)):
                layer.count_hit(group, name, entry)
                return entry
        entry = build()
        layers.counts.compiles += 1
        layers.store(group, name, entry)
        return entry
